"""The numerics, held against scikit-learn, SciPy and brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from normdsl.sharing.fits import fit_all
from normdsl.sharing.grouping import elbow, elbow_curve
from normdsl.sharing.mixtures import density_kl, em_step, log_likelihood, points, weight_kl

NORM = np.array([[0.1, 0.2, 0.3, 0.3, 0.1], [0.6, 1.1, 1.5, 1.9, 2.4], [0.08] * 5])
seeds = st.integers(0, 2**32 - 1)


def random_start(rng, groups, tied):
    sds = rng.uniform(0.7, 2, groups)
    return np.array(
        [rng.dirichlet([5] * groups), rng.uniform(-2, 2, groups), sds[[0] * groups] if tied else sds]
    )


@given(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=40), st.integers(1, 5), st.booleans(), seeds)
def test_em_never_lowers_the_likelihood_and_its_weights_sum_to_one(values, groups, tied, seed):
    cells, mixture = points(values), random_start(np.random.default_rng(seed), groups, tied)
    for _ in range(8):
        before = log_likelihood(cells, mixture)
        em_step(cells, mixture, tied, 1e-3)
        assert log_likelihood(cells, mixture) >= before - 1e-9 * (1 + abs(before))
        assert mixture[0].sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=50)
@given(st.integers(60, 300), st.integers(1, 5), st.booleans(), st.integers(1, 6), seeds)
def test_em_matches_scikit_learn_from_the_same_start(size, groups, tied, steps, seed):
    rng = np.random.default_rng(seed)
    values, mixture = rng.normal(rng.choice([-2, 0, 1.5], size)), random_start(rng, groups, tied)
    precisions = mixture[2, :, None] ** -2
    peer = GaussianMixture(
        groups,
        covariance_type="tied" if tied else "diag",
        max_iter=steps,
        tol=0,
        reg_covar=0,
        init_params="random",
        weights_init=mixture[0].copy(),
        means_init=mixture[1, :, None].copy(),
        precisions_init=precisions[:1] if tied else precisions,
    ).fit(values[:, None])
    for _ in range(steps):
        em_step(points(values), mixture, tied, 0.0)
    sds = np.broadcast_to(np.sqrt(peer.covariances_.ravel()), groups)
    np.testing.assert_allclose(mixture, [peer.weights_, peer.means_.ravel(), sds], rtol=0, atol=1e-9)
    assert log_likelihood(points(values), mixture) / size == pytest.approx(
        peer.score(values[:, None]), abs=1e-9
    )


@given(st.lists(st.integers(-30, 30), min_size=1, max_size=11))
def test_k_means_finds_the_best_of_all_splits(values):
    ordered = np.sort(np.array(values, float))
    for cuts, found in enumerate(elbow_curve(ordered, 4)):
        splits = (np.split(ordered, at) for at in combinations(range(1, len(ordered)), cuts))
        best = min(sum(len(part) * part.var() for part in split) for split in splits)
        assert found == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("means", [[0], [0, 5], [0, 4, 9], [0, 3, 6, 9, 12]])
def test_the_elbow_finds_clear_groups(means):
    rng = np.random.default_rng(0)
    assert elbow(elbow_curve(rng.normal(np.repeat(means, 60), 0.4)), 60 * len(means)) == len(means)


@settings(max_examples=30)
@given(seeds, st.sampled_from([0.05, 0.3, 1.5]))
def test_density_kl_matches_a_very_fine_grid(seed, error):
    rng = np.random.default_rng(seed)
    perceived = NORM + np.outer([0, 0.2, 0], rng.normal(0, error, 5))
    perceived[2] *= np.exp(rng.uniform(-2 * error, error, 5))
    x = np.linspace(-4, 7, 20_001)
    p, q = (logsumexp(stats.norm.logpdf(x[:, None], m[1], m[2]), b=m[0], axis=1) for m in (perceived, NORM))
    expected = np.trapezoid(np.exp(p) * (p - q), x)
    assert density_kl(perceived[None], NORM)[0] == pytest.approx(expected, rel=0.01, abs=5e-4)


def test_eq_10_is_blind_to_a_shift_and_to_the_order_of_components():
    shifted = np.ascontiguousarray((NORM + np.array([[0], [0.25], [0]]))[None, :, ::-1])
    assert weight_kl(shifted, NORM)[0] == 0
    assert density_kl(shifted, NORM)[0] == pytest.approx(1.90, abs=0.02)
    shifted[0, 0] = 0.2
    assert weight_kl(shifted, NORM)[0] == pytest.approx(stats.entropy([0.2] * 5, NORM[0]))


def test_fits_are_as_likely_as_scipys_on_censored_times():
    times = np.random.default_rng(0).lognormal(6, 0.4, 80)
    censored = stats.CensoredData.right_censored(np.minimum(times, 500), times > 500)
    assert 15 < censored.num_censored() < 40
    for fit in fit_all(np.minimum(times, 501), 500, 1, bootstraps=19):
        family = fit.family.distribution
        fixed = {} if fit.family.name == "Gumbel" else {"floc": 0}
        if fit.family.name == "Pareto":
            fixed["fscale"] = times.min() - 1e-9
        ours, theirs = (
            found.logpdf(times[times <= 500]).sum() + censored.num_censored() * found.logsf(500)
            for found in (family(**fit.arguments), family(*family.fit(censored, **fixed)))
        )
        assert ours >= theirs - 1e-3, fit.family.name
        assert fit.aic == pytest.approx(2 * fit.family.parameters - 2 * ours)


def test_the_bootstrap_keeps_the_true_family_and_rejects_a_false_one():
    times = np.ceil(200 * (1 + np.random.default_rng(0).pareto(2, 80)))
    fits = {fit.family.name: fit for fit in fit_all(times, 10_000, 1, bootstraps=99)}
    assert next(iter(fits)) in ("Pareto", "Burr")
    assert fits["Pareto"].p > 0.05 > fits["Gumbel"].p
