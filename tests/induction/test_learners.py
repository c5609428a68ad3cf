from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from scipy.stats import multivariate_normal

from normdsl.induction import scores
from normdsl.induction.posterior import STRENGTH_SD, Evidence, search

WATCHERS = {
    "agents": {"Chief": 1, "Assistant": 1},
    "experts": {"Chief": 2, "Assistant": 8},
    "evidence": ["behaviour"],
    "temperature": 1,
}
LEARNERS = pytest.mark.parametrize("learner", ["joint", "published"])


@LEARNERS
@pytest.mark.parametrize("blind", [{"practice": False}, {"evidence": ["behaviour"]}])
def test_without_rewards_or_experts_the_enforced_norms_leave_no_trace(clinic, learner, blind):
    games = [
        clinic.play(learner=learner, candidates=["N1", "N2", "C05"], enforced=enforced, **blind)
        for enforced in ([], ["core"], ["C05", "C15"])
    ]
    for game in games[1:]:
        assert np.array_equal(game.record.moves, games[0].record.moves)
        assert np.array_equal(game.beliefs.by_learner, games[0].beliefs.by_learner)
        assert not np.array_equal(game.rewards, games[0].rewards)


@LEARNERS
@pytest.mark.parametrize("experts", [0, 3])
def test_with_rewards_or_experts_a_norm_leaves_no_trace_until_it_applies(world, learner, experts):
    game = world(Late="t > 150 -> Does(a, A)", Early="Does(a, B)")
    with_it, without = (
        game.play(learner=learner, enforced=enforced, experts=experts, steps=300)
        for enforced in (["Late", "Early"], ["Early"])
    )
    assert np.array_equal(with_it.record.moves[:150], without.record.moves[:150])
    assert np.array_equal(with_it.beliefs.mean[:151], without.beliefs.mean[:151])
    assert with_it.beliefs.mean[-1, 0] > without.beliefs.mean[-1, 0]


@pytest.mark.parametrize("smoothing", [True, False])
def test_published_beliefs_follow_the_equations(world, smoothing):
    keys = {"learner": "published", "practice": False, "smoothing": smoothing, "record_every": 1}
    outcome = world(Always="Does(a, A)").play(cost=0, tip=0, **keys)
    chance = expit(2 / 5)
    support = np.log(np.where(outcome.record.moves & 1, chance, 1 - chance) / 0.5)
    belief, mean, square = np.full(3, 0.125), 0, 0
    for step, seen in enumerate(support, 1):
        posterior = expit(logit(belief) + seen.sum() - seen)
        mean = 0.9 * mean + 0.1 * (posterior - belief)
        square = 0.999 * square + 0.001 * (posterior - belief) ** 2
        belief = (belief + 0.001 * mean / (np.sqrt(square) + 1e-8) if smoothing else posterior).clip(
            0.01, 0.99
        )
        assert outcome.beliefs.by_learner[step, :, 0] == pytest.approx(belief)


def test_practice_moves_the_odds_by_its_factor_over_a_round(world):
    game = world(Real="Does(a, A)", Idle="Does(a, B)")
    path = game.play(learner="published", observation=False, enforced=["Real"]).beliefs.mean
    assert path[100] == pytest.approx([0.125, 0.125])
    assert np.exp(logit(path[200]) - logit(path[100])) == pytest.approx([1 / 0.7, 0.7])


def test_published_reaches_the_papers_figures(clinic):
    candidates = ["core", "C24", "C25", "C09", "C18", "C12", "C02"]
    found = scores.metrics(clinic.play(learner="published", candidates=candidates, steps=5000))
    assert found["belief.N1"] > 0.8667 and found["belief.N2"] > 0.8023 and found["best_other"] < 0.2989
    assert 0 < found["largest_jump"] <= 0.01


@pytest.mark.parametrize("seed", range(5))
def test_the_search_agrees_with_scoring_every_set(seed):
    random = np.random.default_rng(seed)
    breaches = (random.random((12, 7)) < 0.4).astype(float)
    breaches[:, 1], breaches[:, 6] = breaches[:, 0], 0
    loss = breaches[:, [0, 2]].sum(axis=1) + random.normal(0, 0.4, 12)
    sets = np.array(list(product([False, True], repeat=7)))
    exact = [
        multivariate_normal.logpdf(loss, x.sum(axis=1), 0.4**2 * np.eye(12) + STRENGTH_SD**2 * x @ x.T)
        + x.shape[1] * logit(0.05)
        for x in (breaches[:, members] for members in sets)
    ]
    evidence = Evidence(breaches.T @ breaches / 0.4**2, loss @ breaches / 0.4**2)
    belief = search(evidence, 0.05, ()).belief
    assert belief == pytest.approx(softmax(exact) @ sets, abs=0.03)
    assert belief[6] == pytest.approx(0.05)


@pytest.mark.parametrize("temperature", [5, 1])
def test_joint_explains_away_the_controls_that_n1_implies(clinic, temperature):
    found = scores.metrics(clinic.play(temperature=temperature))
    assert found["settled"] <= 150
    assert found["compliance.N1"] == pytest.approx(0.88 if temperature == 1 else 0.24, abs=0.06)


@pytest.mark.parametrize("keys", [{}, WATCHERS, {"agents": {"Chief": 20}, "temperature": 0.5}])
def test_joint_believes_nothing_when_nothing_is_enforced(clinic, keys):
    outcome = clinic.play(enforced=[], steps=1000, **keys)
    belief = scores.concerned_belief(outcome)[-1]
    # A norm that applied a few times may have been kept by chance, which leaves an honest doubt.
    assert belief.max() < scores.REACHED
    assert belief[scores.occasions(outcome) >= scores.FEW_OCCASIONS].max() < 0.1


def test_joint_learns_from_watching_alone(clinic):
    found = scores.metrics(clinic.play(enforced=["core", "C05", "C16", "C30"], steps=1000, **WATCHERS))
    assert found["exact"] == 1 and found["best_other"] < 0.1


def test_watchers_find_a_norm_that_shows_only_in_preparation(world):
    game = world(Ready="t mod 4 = 0 -> previous Does(a, A)", Now="t mod 4 = 0 -> Does(a, A)")
    belief = game.play(experts=5, enforced=["Ready"], evidence=["behaviour"], temperature=1).beliefs.mean[-1]
    assert belief[0] > 0.95 and belief[1] < 0.05


def test_equivalent_norms_share_the_belief(world):
    game = world(One="Does(a, A)", Twin="not not Does(a, A)", Other="Does(a, B)")
    belief = game.play(enforced=["One"], tip=0).beliefs.mean[-1]
    assert belief[0] == pytest.approx(belief[1]) and 0.45 < belief[0] < 0.6 and belief[2] < 0.01


def test_probing_finds_a_norm_that_agents_would_keep_anyway(world):
    game = world(Costly="not Does(a, A)")
    keys = {"enforced": ["Costly"], "costs": {"A": 30}, "temperature": 1}
    assert game.play(**keys).beliefs.mean[-1, 0] > 0.95
    assert game.play(probing=False, **keys).beliefs.mean[-1, 0] == pytest.approx(0.05)


def test_one_roles_norm_is_scored_among_that_role(clinic):
    found = scores.metrics(clinic.play(enforced=["C02"]))
    assert found["belief.C02"] == pytest.approx((2 + 4 * 0.05) / 6, abs=0.01)
    assert found["exact"] == 1


def test_a_norm_that_ties_many_actions_together_is_learnt_by_watching(world_of):
    names = ", ".join(f"X{number}" for number in range(10))
    game = world_of(
        f"sort S = {{{names}}} action Does(S)"
        "space Few for k in {2, 4, 6} { forall a (count x: S (Does(a, x)) <= k) }"
    )
    outcome = game.play(enforced=["Few_4"], experts=5, evidence="behaviour", temperature=1)
    assert outcome.beliefs.mean[-1] == pytest.approx([0, 1, 0], abs=0.05)
