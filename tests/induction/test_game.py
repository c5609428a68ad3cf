import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

import normdsl
from normdsl.game.planner.planner import subsets
from normdsl.induction.game import build_game
from normdsl.induction.stage import run
from normdsl.runner.stage_kind import StageContext

VERDICT_BY_CODE = ["satisfied", "violated", "repaired", "excused", "undecided"]

UNUSUAL = """
action Does({A, B, C})
norm Since { forall a (Does(a, A) -> (not Does(a, B) since[0, 6] Does(a, C))) }
norm Quota { forall a (Does(a, A) -> count (Does(a, A)) <= 20) }
norm Ration { forall a (Does(a, B) -> count[0, 20] (Does(a, {A, B})) <= 2) }
norm Lagging { forall a (count[2, 7] (Does(a, C)) = 2) }
norm Share { forall a, t (count[0, 5] (Does(a, A)) > 0 -> mean[0, 5] (t mod 2 where Does(a, A)) < 0.6) }
norm Moving { forall a, t (count[0, 3] (Does(a, B)) >= t mod 3) }
norm Opening { forall a (first -> Does(a, {A, C})) }
norm Echo { forall a, t (earlier[2, 2] (prime(t) and Does(a, C)) -> not Does(a, A)) }
norm Unknown { forall a, t (prior(t) mod 4 = 1 -> Does(a, B)) }
norm Clockwork { forall a, t (t mod 2 = 0 -> t < 50) }
norm Lenient { forall a (Does(a, A) -> Does(a, B)) unless previous Does(a, C) otherwise Does(a, C) }
"""


STATEFUL = """
action Does({A, B, C})
state urgent: bool
state load: number from "work load"
state ward: text carried
norm Rush { forall a (a.urgent -> Does(a, A)) }
norm Rising { forall a, t (a.load > prior(a.load) and t mod 2 = 0 -> Does(a, B)) }
norm Place { forall a (a.ward = "icu" and previous a.urgent -> Does(a, C)) unless a.load = 0 }
norm Heavy { forall a (sum[0, 2] (a.load where Does(a, A)) < 4) }
norm Idle { forall a (not a.urgent -> Does(a, A)) }
"""
STATES = {"ward": ["ICU", "General"], "urgent": 0.3, "load": [0, 1, 1, 2.5]}


def assert_check_agrees(norms, config):
    result = run(config, StageContext(1, norms))
    ours = (
        result.tables["compliance"].group_by("norm", maintain_order=True).agg(pl.col(VERDICT_BY_CODE).sum())
    )
    log = normdsl.read_log(result.files["history.parquet"])
    checked = normdsl.check(norms.with_norms(config.norms), log)
    assert checked.steps == config.steps * (sum(config.agents.values()) + sum(config.experts.values()))
    assert ours.rows() == checked.summary.select("name", *VERDICT_BY_CODE).rows()
    return ours


@pytest.mark.parametrize("learner", ["joint", "published"])
def test_check_reads_the_history_and_gives_the_games_verdicts(clinic, learner):
    assert_check_agrees(clinic.norms, clinic.config(learner=learner, experts={"Chief": 1}, record_every=7))


def test_unusual_norms_get_the_verdicts_of_check(world_of):
    game = world_of(UNUSUAL)
    counts = assert_check_agrees(game.norms, game.config(experts=2, enforced=["Since", "Quota"]))
    assert all(counts[verdict].sum() for verdict in VERDICT_BY_CODE)


def test_norms_that_read_states_get_the_verdicts_of_check(world_of):
    game = world_of(STATEFUL)
    counts = assert_check_agrees(game.norms, game.config(states=STATES, experts=2, enforced=["Rush"]))
    assert counts["satisfied"].min() > 0 and counts["violated"].min() > 0
    assert counts["satisfied"][0] + counts["violated"][0] == pytest.approx(0.3 * 5 * 200, rel=0.15)


@pytest.mark.parametrize("evidence", ["rewards", "behaviour"])
def test_norms_that_read_states_are_learnt(world_of, evidence):
    keys = {"states": STATES, "experts": 5, "evidence": evidence, "temperature": 1, "steps": 600}
    belief = world_of(STATEFUL).play(enforced=["Rush", "Place"], **keys).beliefs.mean[-1]
    assert belief == pytest.approx([1, 0, 1, 0, 0], abs=0.05)


@pytest.mark.parametrize(("chance", "share"), [(0.2, 0), (0.4, 1)])
def test_agents_prepare_for_a_state_by_its_chance(world_of, chance, share):
    game = world_of("action A state urgent: bool norm N { forall a (a.urgent -> previous A(a)) }")
    keys = {"cost": 0.5, "tip": 0, "temperature": 0.001, "replan_every": 1}
    # Preparing costs 0.5, and saves 0.9 x 2 x the chance.
    assert (
        game.play(experts=1, enforced=["N"], states={"urgent": chance}, **keys).record.moves[:, -1].mean()
        == share
    )


def test_moves_follow_boltzmann_over_all_subsets(world):
    game = world(Either="Does(a, A or B)", Never="not Does(a, {B, C})")
    keys = {"enforced": ["Either", "Never"], "costs": {"A": 1, "C": -0.5}, "stakes": {"Never": 3}}
    outcome = game.play(agents=1, experts=50, temperature=2, evidence=[], **keys)
    a, b, c = subsets(3).T
    reward = -a - 0.1 * b + 0.5 * c + 0.25 * (a + b + c) / 3 - 2 * (1 - a) * (1 - b) - 3 * b * c
    moves = outcome.record.moves[:, 1:].ravel()
    counts = np.bincount(moves, minlength=8)
    assert chisquare(counts, softmax(reward / 2) * len(moves)).pvalue > 0.01
    assert np.bincount(moves, outcome.rewards[:, 1:].ravel()) / counts == pytest.approx(reward, abs=0.05)


@pytest.mark.parametrize(("depth", "replan_every", "prepares"), [(3, 2, True), (2, 1, False), (3, 3, None)])
def test_published_agents_prepare_only_for_what_their_plan_reaches(world, depth, replan_every, prepares):
    game = world(Ready="t mod 4 = 3 -> earlier[2, 2] Does(a, A)")
    keys = {
        "depth": depth,
        "replan_every": replan_every,
        "temperature": 0.01,
        "cost": 0.5,
        "learner": "published",
    }
    moves = game.play(experts=1, enforced=["Ready"], **keys).record.moves[:, -1]
    planned_afresh = np.arange(200) % replan_every == 0
    expected = (np.arange(1, 201) % 4 == 1) & (planned_afresh if prepares is None else prepares)
    assert moves.tolist() == expected.astype(int).tolist()


def test_the_clinics_defaults_are_the_papers(clinic):
    game = build_game(clinic.config(), clinic.norms)
    teaching, tests = 1 << game.actions.index("TeachingActivity"), 0b1111111
    assert game.stakes[:3].tolist() == [4, 2, 2]
    assert game.cost[[teaching, tests]] == pytest.approx([0, 0.7])
    assert game.tip_chance[[teaching, 1, tests]] == pytest.approx([0, 0.5 / 7, 0.5])


def test_actions_past_the_eighth_are_played(world_of):
    names = ", ".join(f"X{number}" for number in range(16))
    game = world_of(f"action Does({{{names}}}) norm Pair {{ forall a (Does(a, {{X2, X15}})) }}")
    counts = assert_check_agrees(game.norms, game.config(enforced=["Pair"], temperature=0.2))
    assert counts["satisfied"][0] > 5 * counts["violated"][0]
