import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.tree import DecisionTreeRegressor

from normdsl.cohort import forest, inference, mixtures
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.residuals import Residuals
from normdsl.cohort.synthetic import PLANTED, synthetic_cohort


def test_shared_trees_are_those_that_scikit_learn_grows_without_each_feature():
    rng = np.random.default_rng(0)
    features = rng.integers(8, size=(4000, 5)).astype(float)
    target = features[:, 0] * features[:, 1] + 3 * features[:, 2] + rng.standard_normal(4000)
    draws, rows = forest.bootstrap(np.ones(4000, bool), 1, rng), np.arange(4000)
    binned = forest.Binned.of(features)
    ours, _ = forest.grow(binned, target, draws, rows, np.arange(5), 4)
    for left_out in range(5):
        others = np.delete(features, left_out, axis=1)
        tree = DecisionTreeRegressor(max_depth=4).fit(others, target, sample_weight=draws[0])
        np.testing.assert_allclose(ours[:, left_out], tree.predict(others), atol=1e-2)
    _, decrease = forest.grow(binned, target, draws, rows, np.array([forest.NONE]), 4)
    tree = DecisionTreeRegressor(max_depth=4).fit(features, target, sample_weight=draws[0])
    np.testing.assert_allclose(decrease / decrease.sum(), tree.feature_importances_, atol=1e-3)


def test_the_interval_ends_where_the_score_test_starts_to_reject():
    rng = np.random.default_rng(1)
    case, fact = np.repeat(np.arange(60), 3), rng.standard_t(4, 180)
    control = 0.3 * fact + rng.standard_normal(60)[case]

    def z(effect):
        sums = np.bincount(case, fact * (control - effect * fact))
        return sums.sum() / np.linalg.norm(sums)

    found = inference.by_patient(Residuals(case, fact, control[:, None]), 0.05)
    assert found["p"][0] == pytest.approx(2 * norm.sf(abs(z(0))))
    assert [z(found[end][0]) for end in ("low", "high")] == pytest.approx(norm.ppf([0.975, 0.025]))


def test_a_fact_that_one_patient_dominates_has_an_unbounded_interval():
    fact = np.array([1000.0, *[1, -1] * 10])
    found = inference.by_patient(Residuals(np.arange(21), fact, fact[:, None] + 1), 0.05)
    assert (found["low"][0], found["high"][0]) == (-np.inf, np.inf)


def test_planted_effects_are_found_and_confounded_ones_are_not(analysed):
    table = synthetic_cohort(2, 6000).select(pl.exclude("^.*_control$"), "Prednisolone_dinam_control")
    planted = {fact: effect for (control, fact), effect in PLANTED.items() if control == "Prednisolone"}
    corrected, published = (analysed(table, method=method) for method in ("corrected", "published"))
    found = corrected.tables["effects"].filter(pl.col("p_adjusted") < 0.01)
    assert {fact.split("_")[0] for fact in found["fact"]} == set(planted)
    for fact, effect, se in found.select("fact", "effect", "se").rows():
        assert abs(effect - planted[fact.split("_")[0]]) < 3 * se
    assert not corrected.tables["effects"]["fact"].str.ends_with("_tar").any()
    assert published.metrics["drivers"] > len(planted)

    # Age rose and raises the chance of the drug, whatever unit it is in.
    in_days = analysed(table.with_columns(pl.col("Age_stat_fact") * 365))
    assert corrected.tables["contributions"].filter(fact="Age_stat_fact")["term"].item() > 0
    assert in_days.metrics["net_effect"] == pytest.approx(corrected.metrics["net_effect"], rel=1e-3)


def test_propensity_is_the_weighted_share_of_rows(analysed):
    given = {"a": [1], "b": [1, 0], "c": [0, 0, 1]}
    rows = [(case, t, x, "2020-06-01") for case in given for t, x in enumerate(given[case])]
    table = pl.DataFrame(rows, ["case", "t_point", "drug_control", "admission_date"], orient="row")
    cases = analysed(table, effects=None, period_starts=["2020-01-01"], keep_cases=True).tables["cases"]
    assert cases["case"].to_list() == list(given)
    np.testing.assert_allclose(cases["propensity"], expit(10 * (np.array([1, 1 / 1.5, 0.5 / 2.25]) - 0.5)))


def test_a_mixture_is_recovered_despite_constant_and_identical_columns_and_outliers():
    rng = np.random.default_rng(2)
    covariance = np.array([[4, 3], [3, 4]]) * 1e-4
    points = rng.multivariate_normal([0, 0], covariance, 1000) + np.repeat([0.2, 0.7], [700, 300])[:, None]
    points[0] = [0.95, 0.05]
    scores = np.column_stack([points, points[:, 0], np.full(1000, 0.5)])
    config = CohortConfig(synthetic={}, period_starts=["2020-01-01"], starts=2, max_components=3)
    found = mixtures.fit(scores, list("abcd"), 1, config, 0)
    assert found.cases.min() > 2
    assert found.weights[0] == pytest.approx(0.7, abs=0.02)
    np.testing.assert_allclose(found.means[0], [0.2, 0.2, 0.2, 0.5], atol=0.01)
    np.testing.assert_allclose(found.covariances[0, 0], [4e-4, 3e-4, 4e-4, 0], atol=6e-5)
    assert [note.message.split(": ")[1] for note in found.notes] == ["`d`", "`a`, `c`"]
