import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.networks.build import generate
from normdsl.networks.network import Network
from normdsl.runner.config.base import Mixture
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.gossip import exchange
from normdsl.sharing.population import group_sizes, place
from normdsl.sharing.simulation import MOST_TRACE_ROWS, Community, as_array, simulate

NORM = Mixture(weights=[0.1, 0.2, 0.3, 0.3, 0.1], means=[0.6, 1.1, 1.5, 1.9, 2.4], sds=0.08)
NEAR = Mixture(weights=[0.2] * 5, means=[0.7, 1.0, 1.4, 2.0, 2.3], sds=0.15)
WRONG = Mixture(weights=[0.6, 0.1, 0.1, 0.1, 0.1], means=[3, 3.2, 3.4, 3.6, 3.8], sds=0.3)


def outcome_of(objective=NORM, seed=0, **keys):
    config = SharingConfig(objective=objective, **{"agents": 20, "measure_every": 50} | keys)
    rng, norm = np.random.default_rng(seed), as_array(objective)
    tendencies = place(norm, config.agents, config.placement == "random", rng)
    links = generate(config, config.agents, rng)
    return simulate(config, Community(norm, tendencies, links, config.prior and as_array(config.prior)), rng)


def heard_from(network, agents, steps, messages=1, capacity=10**6, hear_self=True):
    """Each agent's tendency is its number, so a message names its source."""
    rng, links = np.random.default_rng(0), (network.starts, network.neighbours)
    inbox, counts = exchange(
        rng,
        np.arange(agents, dtype=float),
        0.0,
        *links,
        steps,
        messages,
        capacity,
        hear_self,
        network.weights,
    )
    return [row[:count].astype(int) for row, count in zip(inbox, counts, strict=True)]


@pytest.mark.parametrize("variances", ["tied", "free"])
def test_every_agent_recovers_from_a_wrong_prior(variances):
    outcome = outcome_of(agents=110, prior=WRONG, individual_sd=0.05, steps=1000, variances=variances)
    assert outcome.trace[0]["kl_min"] > 10
    assert outcome.kl.max() < 0.1
    assert outcome.convergence_step >= outcome.converged_at.max() > 0


def test_the_published_learner_needs_a_near_prior_and_a_warm_up():
    keys = {"learner": "published", "steps": 600, "individual_sd": 0.05}
    assert outcome_of(prior=NEAR, **keys).converged_share == 1
    assert outcome_of(prior=NEAR, warm_up=1, **keys).converged_share < 0.5
    assert outcome_of(prior=WRONG, **keys).convergence_step is None


@settings(max_examples=25)
@given(st.floats(-1e4, 1e4), st.floats(-9, 9), st.sampled_from(["stepwise", "published"]), st.integers(0, 99))
def test_results_follow_a_shift_and_a_scaling(shift, power, learner, seed):
    scale = 10**power

    def moved(mixture):
        means = [(mean + shift) * scale for mean in mixture.means]
        return Mixture(weights=mixture.weights, means=means, sds=mixture.sds[0] * scale)

    keys = {"seed": seed, "agents": 9, "steps": 150, "learner": learner, "warm_up": 40}
    plain, other = outcome_of(prior=NEAR, **keys), outcome_of(moved(NORM), prior=moved(NEAR), **keys)
    back = other.perceptions / [[1], [scale], [scale]] - [[0], [shift], [0]]
    np.testing.assert_allclose(back, plain.perceptions, atol=1e-6)
    np.testing.assert_allclose([*other.kl, other.floor], [*plain.kl, plain.floor], atol=1e-6)
    np.testing.assert_allclose(other.perceptions[:, 0].sum(axis=1), 1, atol=1e-9)


@settings(max_examples=60)
@given(
    st.integers(3, 9),
    st.sampled_from([[0, 0, 0], [0, 1, 2], [0, 1, 1e6]]),
    st.sampled_from([0.0, 0.1, 100.0]),
    st.sampled_from(["stepwise", "published"]),
    st.sampled_from(["tied", "free"]),
)
def test_awkward_communities_give_no_nan(agents, means, individual_sd, learner, variances):
    norm = Mixture(weights=[0.98, 0.01, 0.01], means=means, sds=0.1)
    keys = {"individual_sd": individual_sd, "learner": learner, "variances": variances}
    outcome = outcome_of(norm, agents=agents, steps=60, warm_up=1, **keys)
    for array in (outcome.perceptions, outcome.kl, outcome.weight_kl, outcome.floor):
        assert np.isfinite(array).all()
    np.testing.assert_allclose(outcome.perceptions[:, 0].sum(axis=1), 1, atol=1e-9)


def test_a_far_group_does_not_blur_the_near_ones():
    assert outcome_of(Mixture(weights=[0.4, 0.4, 0.2], means=[0, 1, 1e5], sds=0.1)).converged_share == 1


def test_a_group_of_one_converges_only_by_hearing_itself():
    keys = {
        "agents": 5,
        "objective": Mixture(weights=[0.2, 0.8], means=[0, 2], sds=0.1),
        "individual_sd": 0.06,
    }
    assert outcome_of(**keys).converged_share == 1
    assert outcome_of(hear_self=False, **keys).kl[0] > 0.1


@pytest.mark.parametrize(
    "keys", [{"placement": "random", "agents": 7}, {"network": "small_world", "degree": 6}]
)
def test_long_listening_ends_at_the_floor(keys):
    outcome = outcome_of(steps=20_000, measure_every=20_000, **keys)
    assert outcome.floor > 0.1
    assert np.median(outcome.kl) == pytest.approx(outcome.floor, rel=0.1)


def test_measuring_does_not_change_what_is_learnt_and_the_trace_is_bounded():
    often, seldom = (outcome_of(agents=5, steps=1203, measure_every=every) for every in (1, 700))
    np.testing.assert_array_equal(often.perceptions, seldom.perceptions)
    assert len(often.trace) <= MOST_TRACE_ROWS
    assert [row["step"] for row in seldom.trace] == [0, 700, 1203]


def test_stopping_early_keeps_the_convergence_step():
    assert outcome_of(stop_early=True).trace[-1]["step"] == outcome_of().convergence_step < 1500


def test_half_receive_and_everyone_is_heard_equally():
    heard = heard_from(Network.complete(), 7, 4000, messages=2)
    assert sum(map(len, heard)) == 3 * 4000 * 2
    for sources in heard:
        np.testing.assert_allclose(np.bincount(sources) / len(sources), 1 / 7, atol=0.03)


def test_capacity_bounds_the_messages_of_a_step():
    assert sum(map(len, heard_from(Network.complete(), 20, 50, messages=2, capacity=5))) == 250


def test_agents_hear_only_their_neighbours():
    path = Network.of_edges(4, np.array([[0, 1], [1, 0], [1, 2], [3, 3]]))
    assert [set(row) for row in heard_from(path, 4, 300)] == [{0, 1}, {0, 1, 2}, {1, 2}, {3}]
    assert [set(row) for row in heard_from(path, 4, 300, hear_self=False)] == [{1}, {0, 2}, {1}, set()]


@pytest.mark.parametrize("scale", [1, 1e-300, 1e307])
@pytest.mark.parametrize(
    ("loop", "hear_self", "expected"),
    [([], True, [4, 3, 9, 0]), ([], False, [0, 3, 9, 0]), ([12], True, [12, 3, 9, 0])],
)
def test_sources_are_heard_in_proportion_to_their_weights(scale, loop, hear_self, expected):
    arcs = np.array([[2, 0], [1, 0], [3, 0], [1, 0], [0, 3], *[[0, 0]] * len(loop)])
    star = Network.of_arcs(4, arcs, np.array([9, 3, 1e-6, 3, 5, *loop]) * scale)
    heard, shares = heard_from(star, 4, 8000, hear_self=hear_self), np.divide(expected, sum(expected))
    np.testing.assert_allclose(np.bincount(heard[0], minlength=4) / len(heard[0]), shares, atol=0.03)
    sources, often = star.sources(0, 4, hear_self)
    np.testing.assert_allclose(np.bincount(sources, often) / often.sum(), shares, atol=1e-6)
    assert set(heard[1]) == ({1} if hear_self else set())
    assert set(heard[3]) == ({0, 3} if hear_self else {0})


def test_the_share_falls_with_fewer_messages_each_and_further_with_the_warm_up():
    def share(agents, capacity, **keys):
        usual = {"prior": NEAR, "individual_sd": 0.05, "measure_every": 1500, "learner": "published"}
        runs = [outcome_of(seed=seed, agents=agents, capacity=capacity, **usual, **keys) for seed in range(4)]
        return np.mean([run.converged_share for run in runs])

    assert min(share(80, 8), share(110, 11)) > 0.9 > share(110, 8, warm_up=50) > share(110, 8) + 0.05


def test_the_published_learner_converges_no_sooner_than_its_warm_up_ends():
    keys = {"learner": "published", "prior": NEAR, "individual_sd": 0.05, "stop_early": True}
    assert outcome_of(**keys).convergence_step < 400 < outcome_of(warm_up=200, **keys).convergence_step


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=8), st.integers(0, 200))
def test_every_group_has_a_member(weights, spare):
    sizes = group_sizes(np.array(weights) / sum(weights), len(weights) + spare)
    assert sizes.sum() == len(weights) + spare
    assert sizes.min() >= 1


def test_in_pairs_a_receiver_hears_one_sender_whom_nobody_else_hears():
    rng, links, heard = np.random.default_rng(0), Network.complete(), []
    for _ in range(2000):
        inbox, counts = exchange(
            rng, np.arange(5.0), 0.0, links.starts, links.neighbours, 1, 3, 99, False, None, True
        )
        (one,), (other,) = map(set, inbox[counts > 0])
        assert len({one, other, *np.flatnonzero(counts)}) == 4
        heard += [int(one), int(other)]
    assert np.bincount(heard) == pytest.approx([800] * 5, rel=0.08)


def test_pairs_reach_the_floor_of_a_complete_network():
    pairs, complete = outcome_of(network="pairs", messages=3), outcome_of(messages=3)
    assert pairs.floor == complete.floor
    assert pairs.converged_share == 1 and pairs.kl.mean() > complete.kl.mean()
