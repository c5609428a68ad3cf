"""A period's patterns of treatment: a Gaussian mixture over its cases' propensities, chosen by BIC.

A case is a point with a coordinate for each control. The points are standardised, scikit-learn's EM fits
mixtures with full covariances for each number of components and each random start, and the fit with the lowest
Bayesian information criterion (BIC) is mapped back to the units of propensity. `published` has one fixed start,
and keeps only the diagonal of each covariance.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import Floats, Ints, first_twins, is_constant, note
from normdsl.diagnostics import Diagnostic, listed

_PUBLISHED_SEED = 42


@dataclass(frozen=True)
class MixtureFit:
    """A mixture in the units of propensity, and how it was chosen."""

    weights: Floats
    cases: Ints
    means: Floats
    covariances: Floats
    selection: pl.DataFrame
    notes: Sequence[Diagnostic]


def fit(scores: Floats, controls: Sequence[str], period: int, config: CohortConfig, seed: int) -> MixtureFit:
    """The mixture of one period, whose `scores` have a row for each case and a column for each control."""
    if config.published:
        scaler = StandardScaler().fit(scores)
        best, cases, selection = _select(scaler.transform(scores), [_PUBLISHED_SEED], 0, config)
        variances = np.diagonal(best.covariances_, axis1=1, axis2=2) * scaler.scale_**2
        covariances = variances[:, :, None] * np.eye(len(controls))
        return MixtureFit(
            best.weights_, cases, scaler.inverse_transform(best.means_), covariances, selection, ()
        )

    # A constant or repeated column has no spread of its own, and would give any fit a boundless likelihood.
    columns = dict(zip(controls, scores.round(12).T, strict=True))
    twins = first_twins({name: values for name, values in columns.items() if not is_constant(values)})
    kept = list(dict.fromkeys(twins.values()))
    spread = np.zeros((max(len(kept), 1), len(controls)))  # from the kept, scaled columns to all of them
    for index, name in enumerate(controls):
        if name in twins:
            spread[kept.index(twins[name]), index] = columns[name].std()
    points = StandardScaler().fit_transform(np.column_stack([columns[name] for name in kept or controls[:1]]))
    seeds = np.random.default_rng([seed, period]).integers(2**31, size=config.starts).tolist()
    # With no more cases than dimensions, a component's covariance is singular.
    best, cases, selection = _select(points, seeds, max(len(kept) + 1, config.min_cases), config)
    means, covariances = scores.mean(axis=0) + best.means_ @ spread, spread.T @ best.covariances_ @ spread
    order = np.argsort(-best.weights_, kind="stable")
    notes = list(_notes(period, controls, twins))
    return MixtureFit(best.weights_[order], cases[order], means[order], covariances[order], selection, notes)


def _notes(period: int, controls: Sequence[str], twins: dict[str, str]) -> Iterator[Diagnostic]:
    if constant := [name for name in controls if name not in twins]:
        yield note(f"constant in period {period}, so kept out of its mixture's fit: {listed(constant)}")
    for first in dict.fromkeys(first for name, first in twins.items() if name != first):
        same = [name for name in twins if twins[name] == first]
        yield note(f"identical, so fitted as one in mixtures: {listed(same)}")


def _select(
    points: Floats, seeds: Sequence[int], least: int, config: CohortConfig
) -> tuple[GaussianMixture, Ints, pl.DataFrame]:
    """The fit of lowest BIC among those with no component under `least` cases, and a table of all fits."""
    most = min(config.max_components, len(np.unique(points, axis=0)), max(len(points) // max(least, 1), 1))
    fits, rows = [], []
    for start, seed in enumerate(seeds, 1):
        for components in range(1, most + 1):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # kept in the table
                model = GaussianMixture(components, covariance_type="full", random_state=seed)
                cases = np.bincount(model.fit_predict(points), minlength=components)
            fits.append((model, cases))
            tiny = components > 1 and bool(cases.min() < least or cases.max() < config.min_cases)
            rows.append(
                (start, components, model.bic(points), int(cases.min()), tiny, bool(model.converged_))
            )
    names = ["start", "components", "bic", "smallest", "tiny", "converged"]
    selection, score = pl.DataFrame(rows, names, orient="row"), pl.when(~pl.col("tiny")).then("bic")
    best = selection.select(score.arg_min()).item()
    chosen = (pl.int_range(pl.len()) == score.arg_min()).over("start")
    model, cases = fits[best]
    return model, cases, selection.with_columns(chosen=chosen)


def tables(found: MixtureFit, controls: Sequence[str], min_cases: int) -> dict[str, pl.DataFrame]:
    """A component of under `min_cases` cases shows its weight alone: its means would be a patient's row."""
    count = len(found.weights)
    number, shown = np.arange(1, count + 1), found.cases >= min_cases
    means, sds = found.means, np.sqrt(np.diagonal(found.covariances, axis1=1, axis2=2))
    described = pl.DataFrame(
        {
            "component": number,
            "sharpness": np.abs(2 * means - 1).mean(axis=1),
            "coherence": 1 - sds.mean(axis=1),
            "mean": means.mean(axis=1),
            "key_controls": [[controls[i] for i in np.argsort(-row, kind="stable")[:3]] for row in means],
        }
    )
    sizes = pl.DataFrame({"component": number, "weight": found.weights, "cases": found.cases})
    along = (
        sizes.drop("cases")
        .filter(shown)
        .join(pl.DataFrame({"control": controls}), how="cross", maintain_order="left_right")
    )
    pairs = along.drop("weight").join(
        pl.DataFrame({"other": controls}), how="cross", maintain_order="left_right"
    )
    return {
        "mixtures": sizes.join(described.filter(shown), on="component", how="left", maintain_order="left"),
        "projections": along.with_columns(mean=means[shown].ravel(), sd=sds[shown].ravel()),
        "covariances": pairs.with_columns(covariance=found.covariances[shown].ravel()),
        "selection": found.selection,
    }
