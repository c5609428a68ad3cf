"""The default learner where fines are rare, norms change, or only peers punish."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from normdsl.induction import scores
from normdsl.induction.rates import CHANGE, RATE_PRIOR, RATES, Rates
from normdsl.induction.stage import run
from normdsl.runner.stage_kind import StageContext

HABITS = {"Mask": "Does(a, A)", "Gloves": "Does(a, B)", "Wash": "Does(a, C)"}
REPEAL = {"enforced": ["Mask"], "phases": [{"at": 1000, "enforced": ["Gloves"]}], "steps": 1500, "cost": 0.5}
RING = {"agents": 30, "network": "small_world", "degree": 4, "cost": 0.5, "temperature": 0.5}


def one_step(breaches, loss):
    breaches = np.array([[breaches]], float)
    return SimpleNamespace(
        breaches=breaches, loss=np.array([[loss]], float), sanctions=np.zeros_like(breaches)
    )


@pytest.mark.parametrize("loss", [0, 2, 3, 4, 5, 7])
def test_one_step_gives_the_exact_posterior(loss):
    stakes, before = np.array([2.0, 2, 3]), np.array([0.3, 0.6, 0.2])
    rates = Rates(before[None], 0.05, stakes)
    rates.add(one_step([1, 1, 1], loss), tip=0)
    prior = before + CHANGE * (0.05 - before)
    joint = np.zeros((2, 2, 2))
    for exists, fined in product(product([0, 1], repeat=3), repeat=2):
        chance = np.array(exists) * (RATE_PRIOR @ RATES)
        likelihood = np.where(fined, chance, 1 - chance).prod() * (stakes @ fined == loss)
        joint[exists] += np.where(exists, prior, 1 - prior).prod() * likelihood
    exact = np.array([joint[1].sum(), joint[:, 1].sum(), joint[:, :, 1].sum()]) / joint.sum()
    assert rates.belief[0] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    "keys",
    [
        {"temperature": 0.5},
        {"temperature": 0.01},
        {"temperature": 0.5, "experts": 4},
        {"temperature": 0.5, "detection": 0.2},
    ],
    ids=["slips show it", "only a fresh test shows it", "with experts", "rare fines"],
)
def test_a_repeal_and_its_successor_are_found_within_500_steps(world, keys):
    path = world(**HABITS).play(agents=8, **REPEAL | keys).beliefs.mean
    assert path[999] == pytest.approx([1, 0, 0], abs=0.1)
    assert path[-1] == pytest.approx([0, 1, 0], abs=0.1)


def test_watchers_notice_that_the_experts_have_changed_their_ways(world):
    game = world(Old="t mod 2 = 0 -> Does(a, A)", New="t mod 3 = 0 -> Does(a, B)")
    phases = [{"at": 4000, "enforced": ["New"]}]
    keys = {"experts": 8, "evidence": "behaviour", "temperature": 1, "steps": 5000}
    path = game.play(enforced=["Old"], phases=phases, **keys).beliefs.mean
    assert path[200:4000, 0].min() > 0.95
    assert path[4400] == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize(("detection", "kept"), [(0.05, 0), (0.1, 0), (0.5, 1), (1, 1)])
def test_learners_act_on_the_fine_that_they_expect(world, detection, kept):
    keys = {"detection": detection, "cost": 0.5, "tip": 0, "temperature": 0.1, "steps": 1500}
    found = scores.metrics(world(**HABITS).play(agents=8, enforced=["Mask"], **keys))
    assert found["exact"] == 1
    assert sum(found[f"expected_fine.{norm}"] for norm in HABITS) == pytest.approx(2 * detection, rel=0.25)
    assert found["compliance.Mask"] == pytest.approx(kept, abs=0.15)


def test_rare_fines_for_a_candidate_are_not_put_down_to_something_else(clinic):
    found = scores.metrics(clinic.play(detection=0.2, steps=2000))
    assert found["exact"] == 1 and found["unexplained"] < 0.02


def test_fines_that_no_candidates_explain_are_called_so(world):
    game = world(Real="t mod 2 = 0 -> Does(a, A)", Part="t mod 4 = 0 -> Does(a, A)", Other="Does(a, B)")
    config = game.config(
        enforced=["Real"], candidates=["Part", "Other"], agents=10, temperature=1, steps=1000
    )
    result = run(config, StageContext(1, game.norms))
    assert result.metrics["unexplained"] > 0.9 and result.metrics["settled"] is None
    assert result.metrics["belief.Other"] < scores.REACHED
    assert result.tables["norms"]["conclusion"][0] == "may be a look-alike"
    assert "unexplained" in [note.code for note in result.notes]


@pytest.mark.parametrize(("seen", "share"), [(0.3, 1), (0, 0)])
def test_sanctions_carry_a_norm_through_the_generations(world, seen, share):
    keys = {"believers": {"Mask": 1}, "sanctions": {"seen": seen}, "lifetime": 150, "steps": 1500}
    found = scores.metrics(world(**HABITS).play(**RING, **keys))
    assert found["believers.Mask"] == pytest.approx(share, abs=0.2)
    assert found["believers.Gloves"] == found["believers.Wash"] == 0


def test_learners_expect_what_sanctions_come_to_and_not_the_stake(world):
    keys = {"committed": {"Mask": 0.5}, "sanctions": {"seen": 1, "fine": 0.01}, "steps": 600}
    outcome = world(**HABITS).play(agents=10, cost=0.5, tip=0, temperature=0.05, **keys)
    assert outcome.beliefs.mean[-1, 0] > 0.99
    assert scores.metrics(outcome)["compliance.Mask"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("when", "believed"), [("sure", 0), ("drawn", 1)])
def test_guesses_make_themselves_true_only_if_they_are_sanctioned(world, when, believed):
    outcome = world(**HABITS).play(sanctions={"when": when}, lifetime=150, steps=600, **RING)
    assert outcome.beliefs.mean[-1] == pytest.approx([believed] * 3, abs=0.15)


def test_neighbours_moves_raise_a_belief_but_never_make_it_sure(world):
    keys = {
        "committed": {"Mask": 0.9},
        "evidence": "behaviour",
        "temperature": 0.5,
        "agents": 10,
        "steps": 600,
    }
    last = world(**HABITS).play(**keys).beliefs.by_learner[-1]
    assert last[:, 0].min() == pytest.approx(0.45, abs=0.01) and last[:, 1:].max() < 0.3


@pytest.mark.parametrize("learner", ["joint", "published"])
def test_a_learner_sees_only_its_neighbours(world, learner, tmp_path):
    (tmp_path / "links.csv").write_text("source,target\n1,3\n1,4\n2,\n")
    keys = {"agents": 2, "experts": 2, "evidence": "behaviour", "temperature": 0.5, "steps": 600}
    outcome = world(**HABITS).play(enforced=["Mask"], edges=tmp_path / "links.csv", learner=learner, **keys)
    linked, alone = outcome.beliefs.by_learner[-1, :, 0]
    assert linked > 0.4 and alone == pytest.approx(outcome.game.config.first_belief)


def test_norms_that_are_always_broken_together_do_not_share_one_norms_fines(world):
    keys = {"detection": 0.1, "stake": 1, "cost": 0.8, "tip": 0, "temperature": 0.3, "steps": 2000}
    last = world(**HABITS).play(agents=60, enforced=["Mask"], **keys).beliefs.by_learner[-1]
    assert (last[:, 0] > 0.5).mean() > 0.9 and (last[:, 1:] > 0.9).any(axis=1).mean() < 0.06


def test_one_learners_early_mistake_does_not_spread_by_sanctions(world):
    keys = {"agents": 60, "detection": 0.8, "sanctions": {}, "cost": 0.5, "temperature": 0.5, "steps": 400}
    for seed in range(5):
        last = world(**HABITS).play(seed, enforced=["Mask"], **keys).beliefs.mean[-1]
        assert last == pytest.approx([1, 0, 0], abs=0.1)


@pytest.mark.parametrize("network", ["complete", "pairs", "small_world"])
@pytest.mark.parametrize("players", [{"agents": 0, "experts": 12}, {"agents": 12, "committed": {"Mask": 1}}])
def test_those_who_do_not_learn_still_plan_on_sanctions(world, network, players):
    keys = {
        "enforced": ["Mask"],
        "detection": 0,
        "stake": 0.1,
        "cost": 0.5,
        "temperature": 0.05,
        "network": network,
    }
    for seen, kept in ((1, 1), (0, 0)):
        outcome = world(**HABITS).play(sanctions={"seen": seen}, **keys, **players)
        assert scores.metrics(outcome)["compliance.Mask"] == pytest.approx(kept, abs=0.05)


def test_the_published_learner_counts_sanctions_as_losses(world):
    keys = {
        "agents": 10,
        "committed": {"Mask": 0.5},
        "evidence": "rewards",
        "learner": "published",
        "steps": 2000,
    }
    with_them, without = (world(**HABITS).play(sanctions={"seen": seen}, **keys) for seen in (1, 0))
    assert with_them.beliefs.mean[-1, 0] > 0.95 and without.beliefs.mean[-1, 0] < 0.55
