"""What agents do in whole runs, where the right behaviour is plain."""

from datetime import timedelta

import polars as pl
import pytest

import normdsl
from normdsl.game.planner.tables import Shortcut
from normdsl.induction.simulation import simulate
from normdsl.induction.stage import run
from normdsl.runner.stage_kind import StageContext
from support.command import normdsl_command
from support.games import configured

# What `Gain` brings, as norms. A step is `{one}` long, and `{k}` is so many steps.
DUTIES = {
    "within": ["forall a (Gain(a) -> later[0, {k}] Pay(a)) penalty 20"],
    "exactly": ["forall a (Gain(a) -> later[{k}, {k}] Pay(a)) penalty 20"],
    "looking back": ["forall a (earlier[{k}, {k}] Gain(a) -> Pay(a)) penalty 20"],
    "chain": [
        "forall a (Gain(a) -> later[{k}, {k}] Book(a)) penalty 20",
        "forall a (Book(a) -> later[{k}, {k}] Pay(a)) penalty 20",
    ],
    "repair": ["forall a (Gain(a) -> later[{one}, {one}] false) otherwise later[{k}, {k}] Pay(a) penalty 20"],
    "cheap repair": [
        "forall a (Gain(a) -> later[{k}, {k}] Pay(a)) otherwise later[0, {k}] Book(a) penalty 20"
    ],
}


def takes_the_gain(form, steps, price, in_world, tick):
    length = (lambda count: f"{15 * count}min") if tick else str
    norms = [body.format(k=length(steps), one=length(1)) for body in DUTIES[form]]
    source = "action Gain action Book action Pay\n" + "\n".join(
        f"norm N{k} {{ {body} }}" for k, body in enumerate(norms)
    )
    keys = {"cost": 0, "tip": 0, "costs": {"Gain": -1, "Book": 0.01, "Pay": price}}
    if in_world:
        source += f"\nworld for a {{ pay 1 when Gain(a) pay -0.01 when Book(a) pay -{price} when Pay(a) }}"
        keys = {}
    keys |= {"tick": timedelta(minutes=15)} if tick else {}
    keys |= {"repair_share": 0} if form == "repair" else {}
    enforced = [f"N{k}" for k in range(len(norms))]
    config, scope = configured(source, experts=1, enforced=enforced, steps=2, temperature=0.001, **keys)
    outcome = simulate(config, scope, 1)
    return bool(outcome.record.moves[0, 0] & 1)


@pytest.mark.parametrize("form", DUTIES)
@pytest.mark.parametrize(
    ("steps", "in_world", "tick"),
    [
        (1, True, False),
        (2, False, True),
        (3, False, False),
        (4, True, True),
        (49, False, False),
        (100, True, False),
    ],
)
def test_a_gain_is_taken_only_if_it_is_worth_its_duty_however_late(form, steps, in_world, tick):
    assert not takes_the_gain(form, steps, 5, in_world, tick)
    assert takes_the_gain(form, steps, 0.5, in_world, tick)


@pytest.mark.parametrize("window", ["0, 2 days", "0, 7 days", "0, 1000h"])
def test_late_duties_still_count_when_a_run_can_no_longer_plan_exactly(window):
    source = f"action Gain action Pay norm N {{ forall a (Gain(a) -> later[{window}] Pay(a)) penalty 20 }}"
    keys = {"costs": {"Gain": -1, "Pay": 5}, "tip": 0, "temperature": 0.1, "tick": timedelta(hours=1)}
    config, scope = configured(source, experts=1, enforced=["N"], steps=20, effort=20_000, **keys)
    outcome = simulate(config, scope, 1)
    assert Shortcut.SHALLOW in dict(map(reversed, outcome.shortcuts)) and not outcome.record.moves.any()


@pytest.mark.parametrize(("form", "steps"), [("within", 1000), ("exactly", 1000), ("looking back", 5000)])
def test_the_longest_windows_are_charged(form, steps):
    assert not takes_the_gain(form, steps, 5, True, False)
    assert takes_the_gain(form, steps, 0.5, True, False)


CHAINED = """
action Does({Fish, Restock, Pay})
norm Give { forall a (previous Does(a, Fish) -> Does(a, Restock)) penalty 10 }
norm GiveLocal { forall a (previous Does(a, Fish) -> Does(a, Restock)) penalty 10 }
norm Fee { forall a (Does(a, Restock) -> Does(a, Pay)) penalty 10 }
"""


@pytest.mark.parametrize(
    ("learner", "enforced", "fishes"),
    [
        ("joint", ["Give"], True),
        ("joint", ["Give", "GiveLocal"], True),
        ("joint", ["Give", "Fee"], False),
        # Norm by norm, one restocking is charged twice, and the fee that it brings is not seen.
        ("published", ["Give"], True),
        ("published", ["Give", "GiveLocal"], False),
        ("published", ["Give", "Fee"], True),
    ],
)
def test_only_published_agents_misjudge_norms_that_overlap_or_chain(learner, enforced, fishes):
    keys = {
        "experts": 4,
        "steps": 200,
        "temperature": 0.02,
        "tip": 0,
        "learner": learner,
        "enforced": enforced,
    }
    config, scope = configured(CHAINED, costs={"Fish": -1, "Restock": 0.7, "Pay": 5}, **keys)
    assert (simulate(config, scope, 1).record.moves & 1).mean() == pytest.approx(float(fishes), abs=0.05)


def result_of(source, **keys):
    config, scope = configured(source, **keys)
    return run(config, StageContext(1, scope))


def test_a_run_says_when_its_plans_were_not_exact():
    def notes(source, **keys):
        return [note.message for note in result_of(source, experts=1, steps=3, **keys).notes]

    saving = """action Save action Spend state x: number world for a {
        own x = 0  next x = a.x / 2 + (if Save(a) then pick(1, 2, 4) else 0)
        pay a.x when Spend(a)  pay -1 when Save(a) }"""
    assert notes(saving, depth=5) == []
    (note,) = notes(saving, depth=5, effort=10)
    assert "sampled" in note and "`Save`" in note

    quota = "action Work norm N { forall a, t (t mod 20 = 0 -> count[0, 19] (Work(a)) >= 10) }"
    (note,) = notes(quota, enforced=["N"], effort=300, cost=0.1, tip=0)
    assert "last chance" in note
    assert any("latest duties" in note for note in notes(quota, enforced=["N"], effort=1, cost=0.1, tip=0))

    draws = " + ".join(["pick(1, 2)"] * 11)
    (note,) = notes(
        f"action B state x: number world for a {{ own x = 0  next x = {draws}  pay a.x when B(a) and previous B(a) }}"
    )
    assert "a sample of 64" in note and "RTDP" not in note


TWO_AT_ONCE = """action A action B action C
norm N { forall a (A(a) -> B(a)) }
norm Soon { forall a (B(a) -> next C(a)) }
"""


@pytest.mark.parametrize(("form", "tick"), [("parquet", "1h"), ("csv", "15min"), ("csv", "1d")])
def test_a_history_with_timestamps_is_read_as_it_was_played(form, tick, tmp_path):
    game = f"experts = 20 steps = 50 tick = {tick} enforced = [N] judged = [Soon] temperature = 1 history = {form}"
    stages = f"induction {{ {game} }} check {{ log = induction.history }}"
    result = normdsl.run(f"{TWO_AT_ONCE} scenario {{ {stages} }}", tmp_path, jobs=1)
    path, verdicts = tmp_path / f"runs/1/induction.history.{form}", ["satisfied", "violated"]

    def totals(table, name="name"):
        return table.group_by(name).agg(pl.col(verdicts).sum()).sort(name).rows()

    played = totals(result.table("induction.compliance"), "norm")
    assert totals(normdsl.check(normdsl.parse(TWO_AT_ONCE), path).summary) == played
    assert totals(result.table("check.norms")) == played
    assert "N" in normdsl.learn(path, space=normdsl.parse(TWO_AT_ONCE)).summary["name"]
    assert "normdsl:step" not in normdsl_command("init", path).out
