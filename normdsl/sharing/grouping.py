"""Exact one-dimensional k-means, and the mixtures that its groups make.

On a line, the best groups are runs of the sorted values. So dynamic programming finds the global optimum, with
no random starts (the method is also known as Fisher-Jenks natural breaks). Divide and conquer brings its cost
down to k n log n, and one table serves every number of groups up to k, which the elbow curve needs.

Data and mixtures are laid out as in `mixtures`. The cells must be in order of their means, and none may be
empty.
"""

import math

import numpy as np

from normdsl.jit import njit
from normdsl.sharing.mixtures import (
    CENTRE,
    COUNT,
    MEAN,
    SCATTER,
    SD,
    WEIGHT,
    Floats,
    Ints,
    points,
)

MOST_ELBOW_GROUPS = 10


@njit(cache=True, error_model="numpy")
def best_splits(cells: Floats, groups: int) -> Ints:
    """Where the last group starts, in the best split of the first i sorted cells into k + 1 groups: [k, i].

    That start never falls as i grows, so solving ever finer strides of i takes n log n for each k.
    """
    n = len(cells)
    counts, sums = np.zeros(n + 1), np.zeros(n + 1)
    gains = np.zeros((groups, n + 1))
    for i in range(n):
        counts[i + 1] = counts[i] + cells[i, COUNT]
        sums[i + 1] = sums[i] + cells[i, COUNT] * (cells[i, CENTRE] - cells[n // 2, CENTRE])
        gains[0, i + 1] = sums[i + 1] * sums[i + 1] / counts[i + 1]
    starts = np.zeros((groups, n + 1), np.int64)
    widest = 1
    while 2 * widest <= n:
        widest *= 2
    for k in range(1, groups):
        stride = widest
        while stride:
            for i in range(stride, n + 1, 2 * stride):
                low = max(starts[k, i - stride], k)
                high = min(starts[k, i + stride] if i + stride <= n else n, i - 1)
                gains[k, i] = -1.0
                for start in range(low, high + 1):
                    total = sums[i] - sums[start]
                    gain = gains[k - 1, start] + total * total / (counts[i] - counts[start])
                    if gain > gains[k, i]:
                        gains[k, i], starts[k, i] = gain, start
            stride //= 2
    return starts


@njit(cache=True, error_model="numpy")
def grouped(cells: Floats, starts: Ints, groups: int) -> Floats:
    """The share, mean and sd of each group in the best split into `groups`."""
    mixture = np.empty((3, groups))
    whole = cells[:, COUNT].sum()
    end = len(cells)
    for k in range(groups - 1, -1, -1):
        start = starts[k, end]
        count = total = scatter = 0.0
        for i in range(start, end):
            count += cells[i, COUNT]
            total += cells[i, COUNT] * (cells[i, CENTRE] - cells[start, CENTRE])
        mean = cells[start, CENTRE] + total / count
        for i in range(start, end):
            gap = cells[i, CENTRE] - mean
            scatter += cells[i, SCATTER] + cells[i, COUNT] * gap * gap
        mixture[WEIGHT, k], mixture[MEAN, k], mixture[SD, k] = count / whole, mean, math.sqrt(scatter / count)
        end = start
    return mixture


@njit(cache=True, error_model="numpy")
def with_pair_joined(groups: Floats) -> Floats:
    """The groups with two neighbours merged: the pair whose merging leaves the likeliest grouping."""
    count, pooled = groups.shape[1], 0.0
    for k in range(count):
        pooled += groups[WEIGHT, k] * groups[SD, k] ** 2
    best, pair, spread = -math.inf, 0, 0.0
    for k in range(count - 1):
        left, right = groups[WEIGHT, k], groups[WEIGHT, k + 1]
        both = left + right
        added = left * right / both * (groups[MEAN, k + 1] - groups[MEAN, k]) ** 2
        score = -left * math.log(left / both) - right * math.log(right / both) - math.log(pooled + added) / 2
        if score > best:
            best, pair, spread = score, k, added
    joined = np.empty((3, count - 1))
    for k in range(count - 1):
        for row in range(3):
            joined[row, k] = groups[row, k + (k > pair)]
    left, right = groups[WEIGHT, pair], groups[WEIGHT, pair + 1]
    spread += left * groups[SD, pair] ** 2 + right * groups[SD, pair + 1] ** 2
    joined[WEIGHT, pair] = left + right
    joined[MEAN, pair] = (left * groups[MEAN, pair] + right * groups[MEAN, pair + 1]) / (left + right)
    joined[SD, pair] = math.sqrt(spread / (left + right))
    return joined


def _distinct_cells(values: Floats) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    cells = points(distinct)
    cells[:, COUNT] = counts
    return cells


def _pooled_variance(mixture: Floats) -> float:
    return float(mixture[WEIGHT] @ mixture[SD] ** 2)


def k_means_mixture(values: Floats, groups: int) -> Floats:
    """Eq. 1 from data: the k-means groups, sharing their pooled sd. Needs `groups` distinct values."""
    cells = _distinct_cells(values)
    mixture = grouped(cells, best_splits(cells, groups), groups)
    mixture[SD] = math.sqrt(_pooled_variance(mixture))
    return mixture


def elbow_curve(values: Floats, most: int = MOST_ELBOW_GROUPS) -> Floats:
    """The within-group sum of squares for 1, 2, ... groups."""
    cells = _distinct_cells(values)
    starts = best_splits(cells, min(most, len(cells)))
    variances = [_pooled_variance(grouped(cells, starts, k + 1)) for k in range(len(starts))]
    return np.asarray(np.multiply(variances, len(values)))


def elbow(curve: Floats, size: int) -> int:
    """The number of groups at the elbow of a curve from `size` values.

    Splitting values that have no groups still lowers the sum of squares as 1 / k², so the elbow is where
    k² times the sum is least. A few values fall into groups by chance, which the penalty of BIC offsets.
    """
    groups = np.arange(1, len(curve) + 1)
    return int(np.argmin(curve * groups**2 * size ** (2 * groups / size))) + 1
