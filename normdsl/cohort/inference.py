"""The second stage of double machine learning: effects, tests and intervals from residuals.

An effect is the slope of a control's residual on the fact's, with a sandwich standard error. A patient's rows
are not independent, so `by_patient` sums over each patient first (clustering). It uses the score test, which
keeps its level better than Wald's when a few patients weigh heavily, and inverts it for the interval, as in
Fieller's method. That interval need not be symmetric, and may be unbounded. Each result has an entry for each
control.
"""

from __future__ import annotations

import warnings

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import jarque_bera

from normdsl.cohort.data import Floats
from normdsl.cohort.residuals import Residuals

_SMALLEST_P = 1e-300


def by_row(residuals: Residuals, alpha: float) -> dict[str, Floats]:
    """The Wald test with robust errors, as if every row were another patient."""
    fact = residuals.fact[:, None]
    effect, se = _estimate(fact * residuals.controls, fact**2)
    reach = -ndtri(alpha / 2) * se
    return _columns(residuals, effect, se, _ratio(effect, se), effect - reach, effect + reach)


def by_patient(residuals: Residuals, alpha: float) -> dict[str, Floats]:
    """The score test clustered by patient, and the interval of the effects that it does not reject."""
    fact, starts = residuals.fact[:, None], np.flatnonzero(np.diff(residuals.case, prepend=-1))
    a, b = np.add.reduceat(fact * residuals.controls, starts), np.add.reduceat(fact**2, starts)
    effect, se = _estimate(a, b)
    z = _ratio(a.sum(axis=0), np.sqrt((a * a).sum(axis=0)))
    # With r = a - effect b, the effect plus d is kept if (d sum b)^2 <= critical^2 sum (r - d b)^2.
    critical, r = ndtri(alpha / 2) ** 2, a - effect * b
    curve = b.sum() ** 2 - critical * (b * b).sum()
    if curve <= 0:  # a few patients hold nearly all of the fact's variation
        return _columns(residuals, effect, se, z, np.full_like(z, -np.inf), np.full_like(z, np.inf))
    shift = -critical * (r * b).sum(axis=0) / curve
    reach = np.sqrt(shift**2 + critical * (r * r).sum(axis=0) / curve)
    return _columns(residuals, effect, se, z, effect + shift - reach, effect + shift + reach)


def _estimate(products: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """The slope and its sandwich error, from the sums over each independent unit."""
    effect = products.sum(axis=0) / squares.sum()
    return effect, np.sqrt(((products - effect * squares) ** 2).sum(axis=0)) / squares.sum()


def _ratio(value: Floats, spread: Floats) -> Floats:
    return value / np.maximum(spread, 1e-150)


def _columns(
    residuals: Residuals, effect: Floats, se: Floats, z: Floats, low: Floats, high: Floats
) -> dict[str, Floats]:
    p = np.maximum(2 * ndtr(-np.abs(z)), _SMALLEST_P)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a perfect fit has no shape: NaN
        normality = jarque_bera(residuals.controls - effect * residuals.fact[:, None], axis=0)
    estimates = {"effect": effect, "se": se, "p": p, "low": low, "high": high}
    return {**estimates, "jarque_bera": normality.statistic, "jarque_bera_p": normality.pvalue}
