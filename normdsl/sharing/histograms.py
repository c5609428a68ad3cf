"""Histograms whose bins keep their values' mean and spread, and the likeliest mixture for one.

A histogram is an array of the cells of `mixtures`, one for each bin, kept up to date by Welford's method. It
takes fixed memory however many values it has seen, and loses nothing of their overall mean and variance. EM on
it treats the values of one bin as having the same responsibilities (binned EM).
"""

import numpy as np

from normdsl.jit import njit
from normdsl.sharing.grouping import best_splits, grouped, with_pair_joined
from normdsl.sharing.mixtures import CENTRE, COUNT, SCATTER, SD, WEIGHT, Floats, em, log_likelihood

BINS = 128

# The second start is there to find another optimum. A smaller gain in log-likelihood only fits noise.
_CLEAR_GAIN = 1.0
_FINE_BINS = 512
_FINE_TOLERANCE = 1e-3


def bin_edges(tendencies: Floats, reach: float, bins: int = BINS) -> Floats:
    """Inner edges of equal bins over all that lies within reach of a tendency.

    Empty stretches get no bins, so one far outlier does not squeeze the other groups into a single bin.
    """
    ordered = np.unique(tendencies)
    gaps = np.flatnonzero(np.diff(ordered) > 2 * reach)
    lows = ordered[np.append(0, gaps + 1)] - reach
    highs = ordered[np.append(gaps, -1)] + reach
    covered = np.append(0, np.cumsum(highs - lows))
    along = covered[-1] * np.arange(1, bins) / bins
    stretch = np.searchsorted(covered, along) - 1
    return np.asarray(lows[stretch] + along - covered[stretch])


@njit(cache=True, error_model="numpy", inline="always")
def add(histogram: Floats, edges: Floats, x: float, count: float) -> None:
    """Add `count` values at x to their bin, which is found by a binary search without branches."""
    cell, span = 0, len(edges) + 1
    while span > 1:
        half = span // 2
        cell += half * (edges[cell + half - 1] <= x)
        span -= half
    histogram[cell, COUNT] += count
    gap = x - histogram[cell, CENTRE]
    histogram[cell, CENTRE] += gap * (count / histogram[cell, COUNT])
    histogram[cell, SCATTER] += count * gap * (x - histogram[cell, CENTRE])


@njit(cache=True)
def fade(histogram: Floats, kept: float) -> None:
    """Multiply the weight of all that was added so far by `kept`."""
    for cell in range(len(histogram)):
        histogram[cell, COUNT] *= kept
        histogram[cell, SCATTER] *= kept


@njit(cache=True)
def _histogram_of(values: Floats, counts: Floats, edges: Floats) -> Floats:
    histogram = np.zeros((len(edges) + 1, 3))
    for i in range(len(values)):
        add(histogram, edges, values[i], counts[i])
    return histogram


@njit(cache=True)
def refit(histogram: Floats, mixture: Floats, tied: bool, least_sd: float, tolerance: float) -> None:
    """Fit afresh by exact k-means and then EM, and put the result in `mixture` if it is likelier.

    K-means would sooner halve a large group than part two small ones, and EM cannot undo that. So a second
    start takes one group more and joins two of them.
    """
    cells = np.empty_like(histogram)
    filled = 0
    for i in range(len(histogram)):
        if histogram[i, COUNT] > 0:
            for column in range(3):
                cells[filled, column] = histogram[i, column]
            filled += 1
    cells = cells[:filled]
    groups = mixture.shape[1]
    if filled < groups:
        return
    splits = best_splits(cells, min(groups + 1, filled))
    fresh = grouped(cells, splits, groups)
    other = with_pair_joined(grouped(cells, splits, groups + 1)) if filled > groups else fresh
    differs = False
    for k in range(groups):
        differs |= abs(other[WEIGHT, k] - fresh[WEIGHT, k]) > tolerance
    _keep_if_likelier(cells, fresh, mixture, tied, least_sd, tolerance, 0.0)
    if differs:
        _keep_if_likelier(cells, other, mixture, tied, least_sd, tolerance, _CLEAR_GAIN)


@njit(cache=True)
def _keep_if_likelier(
    cells: Floats,
    fresh: Floats,
    mixture: Floats,
    tied: bool,
    least_sd: float,
    tolerance: float,
    margin: float,
) -> None:
    for k in range(fresh.shape[1]):
        fresh[SD, k] = max(fresh[SD, k], least_sd)
    em(cells, fresh, tied, least_sd, tolerance)
    if log_likelihood(cells, fresh) > log_likelihood(cells, mixture) + margin:
        for k in range(fresh.shape[1]):
            for row in range(3):
                mixture[row, k] = fresh[row, k]


def likeliest(values: Floats, counts: Floats, start: Floats, tied: bool, least_sd: float) -> Floats:
    """The likelier of two fits to some weighted values: EM from `start`, and the fresh fit of `refit`."""
    histogram = _histogram_of(values, counts, bin_edges(values, start[SD].min(), _FINE_BINS))
    mixture = start.copy()
    em(histogram[histogram[:, COUNT] > 0], mixture, tied, least_sd, _FINE_TOLERANCE)
    refit(histogram, mixture, tied, least_sd, _FINE_TOLERANCE)
    return mixture
