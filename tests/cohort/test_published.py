"""`method = published` against a literal reading of the paper, in pandas, and against its printed tables."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import false_discovery_control, jarque_bera, mannwhitneyu, norm
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from normdsl.cohort.comparisons import with_deltas
from normdsl.cohort.paper_table import PERIOD_STARTS

PREDNISOLONE = "преднизолон_stat_control"


@pytest.fixture(scope="module")
def result(analysed, paper_like):
    shuffled = paper_like.sample(fraction=1, shuffle=True, seed=0)
    return analysed(shuffled, method="published", max_components=5, control="prednisolone", min_cases=1)


@pytest.fixture(scope="module")
def rows(paper_like):
    rows = pd.DataFrame(paper_like.to_dict(as_series=False))
    rows["admission_date"] = pd.to_datetime(rows["admission_date"])
    return rows.assign(
        period=pd.to_datetime(PERIOD_STARTS).searchsorted(rows["admission_date"], side="right")
    )


def literal_propensities(rows):
    scores = []
    for _, case in rows.groupby("case"):
        weights = np.array([1 - 0.5 * t / max(len(case) - 1, 1) for t in range(len(case))])
        ratio = weights @ case.filter(regex="_control$").to_numpy() / case["current_process_duration"].max()
        scores.append(1 / (1 + np.exp(-10 * (ratio - 0.5))))
    return np.array(scores)


def test_the_test_table_has_the_real_columns(paper_like, test_data):
    real = json.loads((test_data / "cohort/aggregates.json").read_text(encoding="utf-8"))["columns"]
    assert sorted(paper_like.columns) == sorted(real)


def test_deltas_and_adjusted_p_values_are_the_printed_ones(test_data):
    printed = pl.read_csv(test_data / "cohort/published_comparisons.csv", schema_overrides={"U": pl.Float64})
    ours = with_deltas(
        printed.select("kind", "p", before="table", after="table", u="U", n_before="n1", n_after="n2")
    )
    assert len(ours) == 42
    assert (ours["delta"] - printed["delta"]).abs().max() <= 5e-4
    assert (ours["p_adjusted"] - printed["p_corr"]).abs().max() <= 1e-4


def test_propensities_and_ranks(result, rows):
    means = pd.Series(literal_propensities(rows[rows.period == 2]).mean(axis=0))
    ours = result.tables["propensity"].filter(period=2)
    np.testing.assert_allclose(ours["mean"], means, rtol=1e-12)
    assert ours["rank"].to_list() == means.rank(ascending=False, method="first").to_list()


def test_mixture(result, rows):
    scores = literal_propensities(rows[rows.period == 3])
    scaler = StandardScaler().fit(scores)
    points = scaler.transform(scores)
    fits = [GaussianMixture(k, random_state=42).fit(points) for k in range(1, 6)]
    best = min(fits, key=lambda fit: fit.bic(points))
    at = list(rows.filter(regex="_control$")).index(PREDNISOLONE)
    ours = result.values["mixture.period3"]
    np.testing.assert_allclose(
        result.tables["selection"].filter(period=3)["bic"], [f.bic(points) for f in fits]
    )
    np.testing.assert_allclose(ours.weights, best.weights_)
    np.testing.assert_allclose(ours.means, scaler.inverse_transform(best.means_)[:, at])
    np.testing.assert_allclose(ours.sds, scaler.scale_[at] * np.sqrt(best.covariances_[:, at, at]))


def test_comparisons(result, rows):
    rows = rows[rows.period.isin([3, 4])]
    facts = rows.filter(regex="_fact$").astype(float).groupby([rows.period, rows.case])
    medians = facts.apply(lambda case: case.interpolate(limit_direction="both").median())
    ours = result.tables["comparisons"].filter(before=3)
    assert len(ours) == 14
    for row in ours.iter_rows(named=True):
        before, after = (medians.loc[period, row["fact"]].dropna() for period in (3, 4))
        assert (row["u"], row["p"]) == tuple(mannwhitneyu(before, after))
        assert (row["n_before"], row["n_after"]) == (len(before), len(after))


def test_effects_are_robust_regressions_on_the_period(result, rows):
    rows = rows[rows.period.isin([3, 4])]
    rows = rows.assign(
        process_stages=pd.to_numeric(rows.process_stages, errors="coerce"),
        days_since_pandemic_start=(rows.admission_date - rows.admission_date.min()).dt.days,
    )
    ours = result.tables["effects"].filter(control=PREDNISOLONE)
    assert len(ours) == 20
    for row in ours.iter_rows(named=True):
        design = np.column_stack([rows[row["fact"]].fillna(0), rows.period == 3, rows.period == 4]).astype(
            float
        )
        solver = np.linalg.pinv(design)
        slopes = solver @ rows[PREDNISOLONE].to_numpy()
        rest = rows[PREDNISOLONE].to_numpy() - design @ slopes
        se = np.linalg.norm(solver[0] * rest)
        expected = (slopes[0], se, 2 * norm.sf(abs(slopes[0] / se)), jarque_bera(rest).statistic)
        assert (row["effect"], row["se"], row["p"], row["jarque_bera"]) == pytest.approx(expected)
    np.testing.assert_allclose(ours["p_adjusted"], false_discovery_control(ours["p"]))


def test_net_effect(result):
    significant = result.tables["effects"].filter(pl.col("p_adjusted") < 0.05, control=PREDNISOLONE)
    terms = significant.join(result.tables["comparisons"].filter(before=3), on="fact")
    assert len(terms)
    assert result.metrics["drivers"] == len(significant)
    assert result.metrics["net_effect"] == pytest.approx((terms["effect"] * terms["delta"]).sum())
