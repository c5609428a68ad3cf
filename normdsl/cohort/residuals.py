"""The first stage of double machine learning: what the other facts leave unexplained.

For each fact, forests predict both that fact and every control from the period and the other facts, and the
predictions are subtracted (partialling out). The forests are cross-fitted: patients are dealt into folds, and a
row is predicted only by trees that saw none of its patient's rows. Otherwise overfitting would shrink the
residuals and bias the effect.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normdsl.cohort import forest
from normdsl.cohort.config import Forest
from normdsl.cohort.data import Floats, Ints


@dataclass(frozen=True)
class Residuals:
    """Of one fact and of every control, on the rows where the fact has a value."""

    case: Ints
    fact: Floats
    controls: Floats


def after_period(
    case: Ints, later: NDArray[np.bool_], facts: Floats, controls: Floats
) -> Iterator[Residuals]:
    """Partial out the period alone, with missing values as 0. Any learner then gives the period's mean."""

    def centred(values: Floats) -> Floats:
        means: Floats = np.where(later[:, None], values[later].mean(axis=0), values[~later].mean(axis=0))
        return values - means

    rest = centred(controls)
    return (Residuals(case, fact, rest) for fact in centred(np.nan_to_num(facts)).T)


def covariates(later: NDArray[np.bool_], facts: Floats) -> Floats:
    """The facts with gaps filled by the median, then a flag for each pattern of gaps, then the period."""
    missing = np.isnan(facts)
    flags = {flag.tobytes(): flag for flag in missing.T if flag.any()}
    return np.column_stack([np.where(missing, np.nanmedian(facts, axis=0), facts), *flags.values(), later])


def after_other_facts(
    case: Ints, later: NDArray[np.bool_], facts: Floats, controls: Floats, settings: Forest, seed: int
) -> Iterator[Residuals]:
    """Partial out the period and the other facts, by forests that never saw the row's patient."""
    rng = np.random.default_rng(seed)
    binned, each = forest.Binned.of(covariates(later, facts)), np.arange(facts.shape[1])
    expected_facts = np.zeros(facts.shape)
    expected_controls = np.zeros((controls.shape[1], *facts.shape), np.float32)
    for draws, held in _splits(case, settings, rng):
        share = len(draws) / settings.trees
        for index, fact in enumerate(facts.T):
            predicted, _ = forest.grow(binned, fact, draws, held, each[index : index + 1], settings.depth)
            expected_facts[held, index] += share * predicted[:, 0]
        for expected, control in zip(expected_controls, controls.T, strict=True):
            expected[held] += share * forest.grow(binned, control, draws, held, each, settings.depth)[0]
    for index in each.tolist():
        rows = ~np.isnan(facts[:, index])
        rest = facts[rows, index] - expected_facts[rows, index]
        yield Residuals(case[rows], rest, controls[rows] - expected_controls[:, rows, index].T)


def _splits(
    case: Ints, settings: Forest, rng: np.random.Generator
) -> Iterator[tuple[NDArray[np.uint8], Ints]]:
    """Trees' samples, and the rows that they predict. Several deals of folds even out the luck of one."""
    for trees in np.array_split(np.arange(settings.trees), min(settings.deals, settings.trees)):
        fold = (rng.permutation(case[-1] + 1) % settings.folds)[case]
        for number in range(settings.folds):
            yield forest.bootstrap(fold != number, len(trees), rng), np.flatnonzero(fold == number)


def importances(
    later: NDArray[np.bool_], facts: Floats, controls: Floats, settings: Forest, seed: int
) -> Floats:
    """A row per control: each fact's share of the impurity that the facts remove in a forest on all rows."""
    binned = forest.Binned.of(covariates(later, facts))
    draws = forest.bootstrap(np.ones(len(later), bool), settings.trees, np.random.default_rng(seed))
    no_rows, no_feature = np.arange(0), np.array([forest.NONE])
    decrease = [forest.grow(binned, c, draws, no_rows, no_feature, settings.depth)[1] for c in controls.T]
    of_facts = np.array(decrease)[:, : facts.shape[1]]
    shares: Floats = of_facts / np.maximum(of_facts.sum(axis=1, keepdims=True), 1e-300)
    return shares
