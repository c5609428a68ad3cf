"""A user's own candidates: their kinds, their habits, and the file that is written for them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import normdsl

VOCABULARY = """
role Doctor = {Chief, Intern}
action Does({Order, Scan, Sign, Stop, Wash})
state risk: number from "risk score" carried
holidays = {"2024-01-02", "2024-12-25"}
"""
ORDER, SCAN, SIGN, STOP, WASH = (f"Does(a, {name})" for name in ("Order", "Scan", "Sign", "Stop", "Wash"))


@pytest.fixture(scope="module")
def log():
    """A step a day. An Order has a Scan, and a Sign a day later. Nobody Washes for 2 days after a Stop."""
    draw, shape = np.random.default_rng(0), (10, 300)

    def after(flags, days):
        return np.pad(flags, ((0, 0), (days, 0)))[:, :-days]

    order, stop = draw.random(shape) < 0.1, draw.random(shape) < 0.1
    columns = {
        "agent": np.arange(10)[:, None],
        "time": np.array([datetime(2024, 1, 1, 9) + timedelta(day) for day in range(300)], "M8[us]"),
        "role": np.array(["Chief", "Intern"] * 5)[:, None],
        "risk score": draw.random(shape),
        "Order": order,
        "Scan": draw.random(shape) < np.where(order, 0.9, 0.2),
        "Sign": after(order, 1),
        "Stop": stop,
        "Wash": (draw.random(shape) < 0.9) & ~after(stop, 1) & ~after(stop, 2),
    }
    return pl.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


def space(**bodies):
    return normdsl.parse(VOCABULARY + "".join(f"norm {name} {{ {body} }}\n" for name, body in bodies.items()))


@pytest.mark.parametrize(
    ("formula", "clauses", "kind"),
    [
        (f"{ORDER} -> {SCAN}", f"unless a.risk > 0.9  otherwise {WASH}", "duty"),
        (f"{ORDER} and Role(a, Doctor) -> later[0, 1d] {SIGN}", "", "deadline"),
        (f"{STOP} -> not later[0, 2d] {WASH}", "", "ban"),
        (f"previous {STOP} -> not {WASH}", "", "prohibition"),
        (f"{SIGN} -> earlier[0, 1 workdays] {ORDER}", "", "precondition"),
    ],
)
def test_a_chosen_candidate_is_written_so_that_it_gives_the_same_verdicts(log, formula, clauses, kind):
    given = space(mine=f"forall a ({formula}) {clauses}", idle=f"forall a ({STOP} -> not {SCAN})")
    result = normdsl.learn(log, space=given)
    assert result.summary["name", "kind", "given"].rows() == [("mine", kind, True)]
    assert result.candidates == 2
    assert ('holidays = {"2024-01-02", "2024-12-25"}' in result.text) == ("workdays" in formula)
    ours, theirs = (normdsl.check(norms, log) for norms in (given.select("mine"), normdsl.parse(result.text)))
    assert ours.verdicts.equals(theirs.verdicts)
    assert result.summary["rate", "occasions", "too_recent"].row(0) == ours.summary[
        "rate", "rated", "too_recent"
    ].row(0)


def test_candidates_that_always_apply_are_habits_if_they_are_usually_kept(log):
    given = space(
        washes=f"forall a (Role(a, Chief) -> {WASH})",
        scans=f"forall a ({SCAN})",
        grouped=f'forall a ({ORDER} -> {SCAN}) per "role"',
        daily=f"forall a ({WASH}) every 7d from first until last",
    )
    result = normdsl.learn(log, space=given)
    chiefs = log.filter(role="Chief")["Wash"]
    assert result.summary.is_empty()
    assert result.habits["name", "satisfied", "occasions"].rows() == [("washes", chiefs.sum(), len(chiefs))]
    assert f"(kept on {chiefs.sum():,} of 1,500 occasions)" in result.text
    [warning] = [note.message for note in result.notes if note.severity == "warning"]
    assert "`grouped`" in warning and "`daily`" in warning


def test_hundreds_of_echoes_of_one_norm_do_not_crowd_out_a_weaker_one(log):
    echoes = {f"echo{n}": f"forall a, t ({ORDER} and a.risk > {n / 5000} -> {SCAN})" for n in range(410)}
    given = space(**echoes, weaker=f"forall a (a.risk > 0.95 -> {SCAN})")
    risky = log.with_columns(Scan=pl.col("Scan") | (pl.col("risk score") > 0.95))
    assert "weaker" in normdsl.learn(risky, space=given).summary["name"]


@pytest.mark.parametrize("bodies", [{}, {"n": f'forall a ({WASH}) per "role"'}])
def test_a_file_with_no_usable_candidate_is_refused(log, bodies):
    with pytest.raises(normdsl.InputError, match=r"defines no norms|cannot be candidates"):
        normdsl.learn(log, space=space(**bodies))


def test_the_stage_counts_what_is_written_followed_and_found(log, tmp_path):
    log.write_csv(tmp_path / "log.csv")
    norms = {
        "scan": f"{ORDER} -> {SCAN}",
        "sign": f"{ORDER} -> later[0, 1d] {SIGN}",
        "stop": f"{ORDER} -> {STOP}",
        "wash": WASH,
    }
    (tmp_path / "s.scenario").write_text(
        VOCABULARY
        + "".join(f"norm {name} {{ forall a ({formula}) }}\n" for name, formula in norms.items())
        + "space mine = {scan, sign, wash}\nspace protocol = {scan, stop}\n"
        + 'scenario "s" { learn { log = "log.csv"  space = mine  against = protocol  periods = 2 } }'
    )
    [run] = normdsl.run(tmp_path / "s.scenario", tmp_path / "out", jobs=1).stages["learn"].runs
    assert run.metrics == {
        "norms": 2,
        "habits": 1,
        "candidates": 3,
        "unwritten": 1,
        "not_followed": 1,
        "changed": 0,
        **{f"found.{name}": int(name in ("scan", "sign")) for name in norms},
        **{f"habit.{name}": int(name == "wash") for name in norms},
    }
