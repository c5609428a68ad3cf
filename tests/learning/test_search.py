"""What is found in logs whose norms are known."""

from importlib.resources import files
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import build, core
from normdsl.learning.grammar import conjunct_key
from normdsl.learning.regression import Sample, fit
from normdsl.learning.steps import Steps
from support.learning import events, formulas

PLANTED = {
    "forall a (Does(a, Order) -> later[0, 3] Does(a, Scan))",
    "forall a (a.fever > 39 -> not Does(a, Discharge))",
    "forall a, t (Role(a, Chief) and t mod 7 = 0 -> Does(a, Teach))",
}
WARD = files("normdsl.scenarios") / "data" / "ward_log.csv"


def test_planted_norms_are_found_and_nothing_else(make_clinic):
    result = normdsl.learn(make_clinic())
    assert formulas(result) == PLANTED
    assert result.habits["formula"].to_list() == ["forall a (Does(a, Wash))"]
    assert result.held_out_agents == 4
    assert (result.summary["posterior"] > 0.9).all()


def test_a_deadline_and_a_ban_are_found_among_timestamped_events():
    assert formulas(normdsl.learn(events())) == {
        "forall a (Does(a, Bill) -> later[0, 2h] Does(a, Pay))",
        "forall a (Does(a, Hold) -> not later[0, 6h] Does(a, Ship))",
    }


def test_a_deadline_that_is_met_at_the_last_moment_has_no_echo():
    draw, shape = np.random.default_rng(0), (80, 365)
    done = {name: draw.random(shape) < 0.15 for name in ("Order", "Scan", "Call", "Note", "Wash")}
    who, when = np.nonzero(done["Order"][:, :-2] & (draw.random((shape[0], shape[1] - 2)) < 0.8))
    done["Scan"][who, when + draw.choice([1, 2], len(who), p=[0.2, 0.8])] = True
    columns = dict(zip(("agent", "t"), np.indices(shape), strict=True)) | done
    log = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    assert formulas(normdsl.learn(log)) == {"forall a (Does(a, Order) -> later[0, 2] Does(a, Scan))"}


@pytest.mark.parametrize("log", [events(), pl.read_csv(WARD).drop("lactate")], ids=["events", "cases"])
def test_shuffled_actions_follow_no_norm(log):
    column = "action" if "action" in log.columns else "activity"
    assert formulas(normdsl.learn(log.with_columns(pl.col(column).shuffle(1)))) == set()


def test_a_smooth_confounder_habit_and_agent_differences_are_no_norms():
    draw, shape = np.random.default_rng(0), (30, 400)
    load, keenness = draw.normal(size=shape), draw.normal(0, 1.2, (shape[0], 1))
    first, second = (draw.random(shape) < 1 / (1 + np.exp(0.5 - 2.5 * load - keenness)) for _ in range(2))
    sticky = ((draw.random(shape) < 0.1).cumsum(axis=1) + draw.integers(2, size=(shape[0], 1))) % 2 == 0
    agent, time = np.indices(shape)
    columns = {"agent": agent, "t": time, "load": load.round(2), "A": first, "B": second, "C": sticky}
    log = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    assert second[first].mean() > 0.65 > 0.3 > second[~first].mean()
    assert formulas(normdsl.learn(log)) == set()
    # Without the column, nothing can tell the confounder from a norm. One direction is reported, not both.
    (link,) = formulas(normdsl.learn(log, ignore="load"))
    assert link in ("forall a (Does(a, A) -> Does(a, B))", "forall a (Does(a, B) -> Does(a, A))")


@pytest.mark.parametrize("keen_start", [False, True])
def test_making_up_for_a_lapse_is_not_taken_for_habit(keen_start):
    draw, done = np.random.default_rng(0), np.full((10, 300), keen_start)
    for step in range(1, 300):
        done[:, step] = draw.random(10) < np.where(done[:, step - 1], 0.5, 0.88)
    agent, time = np.indices(done.shape)
    log = pl.DataFrame(
        {"agent": agent.ravel(), "t": time.ravel(), "A": done.ravel(), "B": draw.random(3000) < 0.3}
    )
    assert formulas(normdsl.learn(log)) == {"forall a (previous not Does(a, A) -> Does(a, A))"}


def test_what_only_held_out_agents_do_is_not_found(make_clinic):
    log = make_clinic()
    read = normdsl.read_log(log)
    declared = normdsl.parse(read.vocabulary())
    steps = Steps.of(read.histories(declared), declared.vocabulary)
    hidden = pl.col("agent").cast(str).is_in(steps.held_out(0.5, 0).cast(str).to_list())
    log = log.with_columns(Sign=hidden & (pl.col("t") % 5 == 0))
    assert "Sign" not in " ".join(formulas(normdsl.learn(log, held_out=0.5, min_compliance=0.5)))
    assert "Sign" in " ".join(formulas(normdsl.learn(log, held_out=0, min_compliance=0.5)))


def test_a_norm_that_appears_is_dated(make_clinic):
    log = make_clinic(agents=40, start=201)
    assert not any("Teach" in formula for formula in formulas(normdsl.learn(log)))
    result = normdsl.learn(log, periods=3)
    assert formulas(result) == PLANTED
    assert result.summary.drop_nulls("change")["name", "change"].rows() == [
        ("teach_when_chief_every_7", "appeared from 201")
    ]
    faded = normdsl.learn(
        log.with_columns(t=308 - pl.col("t")).select("agent", "t", "role", "Teach"), split=108
    )
    assert faded.summary["change"].to_list() == ["faded from 108"]


def test_a_space_gives_its_best_members_and_not_their_echoes(make_clinic):
    space = normdsl.parse("""
        role Staff = {Chief, Intern}
        action Does({Order, Scan, Teach, Wash})
        state absent: number
        space periodic for r in {Staff, Chief, Intern}, m in 2..30 {
          forall a, t (t mod m = 0 and Role(a, r) -> Does(a, Teach))
        }
        space deadlines for d in 1..8 { forall a (Does(a, Order) -> later[0, d] Does(a, Scan)) unless first }
        norm clean { forall a (Role(a, Staff) -> Does(a, Wash)) }
        norm clean_chiefs { forall a (Role(a, Chief) -> Does(a, Wash)) }
        norm by_ward { forall a (Does(a, Scan)) per "role" }
    """)
    log = normdsl.read_log(make_clinic())
    result = normdsl.learn(log, space=space)
    assert set(result.summary["name"]) == {"periodic_Chief_7", "deadlines_3"}
    assert result.habits["name"].to_list() == ["clean"]
    assert result.norms["deadlines_3"].unless is build.FIRST
    assert any("by_ward" in note.message for note in result.notes)
    assert normdsl.check(result.norms, log).summary["rate"].to_list() == result.summary["rate"].to_list()


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("strict", [False, True])
def test_one_scan_for_many_windows_agrees_with_the_evaluator(forward, strict):
    declared = normdsl.parse("action Does({Bill, Pay})")
    log = events(agents=3).with_columns(pl.col("time").dt.truncate("1h"))
    histories = normdsl.read_log(log).histories(declared)
    steps, through, goal = (
        Steps.of(histories, declared.vocabulary),
        core.Not(core.Action("Pay")),
        core.Action("Bill"),
    )
    windows = [core.Window(forward, 0, high, strict) for high in (0, core.DAY // 24, core.DAY, None)]
    for window, ours in zip(
        windows, steps.reach(windows, steps.true(through), steps.true(goal)), strict=True
    ):
        assert (ours == Evaluator(histories).truth(core.Reach(window, through, goal)).true).all()


@pytest.mark.parametrize("clock", [core.Hour, core.Weekday])
def test_a_condition_names_its_action_its_role_the_time_and_then_a_state(clock):
    state, five = core.State("load", core.Type.NUMBER, False, False), core.Const(5, core.Type.WHOLE)
    parts = [
        core.Action("Order"),
        core.Role(("Chief",)),
        core.Compare("<", clock(core.Now(True)), five, True),
        core.Compare("<", five, state, False),
        core.Compare("<", state, five, False),
    ]
    assert all(conjunct_key(one) < conjunct_key(other) for one, other in pairwise(parts))


@pytest.mark.parametrize("many_agents", [10, 1000])
def test_the_regression_agrees_with_scikit_learn(many_agents, monkeypatch):
    from sklearn.linear_model import LogisticRegression

    monkeypatch.setattr("normdsl.learning.regression._MANY_AGENTS", many_agents)
    draw = np.random.default_rng(0)
    design, agent = (
        draw.normal(size=(3, 2000)).astype(np.float32),
        np.repeat(np.arange(20, dtype=np.int32), 100),
    )
    done = draw.random(2000) < 1 / (
        1 + np.exp(-np.array([1, -0.5, 0]) @ design - draw.normal(size=20)[agent])
    )
    ours = fit(Sample(design, done, np.zeros(2000), agent), np.ones(3, dtype=bool))
    # A column scaled by 4 has a prior of standard deviation 4.
    theirs = (
        LogisticRegression(fit_intercept=False)
        .fit(np.hstack([4 * design.T, np.eye(20)[agent]]), done)
        .coef_[0]
    )
    assert ours.slopes == pytest.approx(4 * theirs[:3], abs=0.01)
    assert ours.effects == pytest.approx(theirs[3:], abs=0.02)


def test_lint_settles_the_long_chains_of_bpic(test_data):
    result = normdsl.learn(normdsl.read_log(test_data / "logs" / "bpic2012.xes.gz"))
    assert {finding.code for finding in normdsl.lint(result.norms)} <= {"unproved"}


def test_helpdesk_has_no_norm_that_is_kept_as_often_elsewhere(test_data):
    summary = normdsl.learn(normdsl.read_log(test_data / "logs" / "helpdesk.xes.gz")).summary
    assert len(summary) > 8
    assert (summary["rate"] - summary["elsewhere"]).min() > 0.075


def test_sepsis_has_triage_after_registration(test_data):
    log = normdsl.read_log(test_data / "logs" / "sepsis.csv")
    result = normdsl.learn(log)
    assert 10 <= len(result.norms) <= 30
    assert "ER Triage follows ER Registration within 30min" in result.summary["title"].to_list()
    assert any("IV Antibiotics follows ER Sepsis Triage" in title for title in result.summary["title"])
    assert result.summary["posterior"].min() > 0.5
    assert normdsl.check(result.norms, log).summary["rate"].to_list() == result.summary["rate"].to_list()
