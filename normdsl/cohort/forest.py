"""Random forests on binned features, grown for many leave-one-feature-out models at once.

Each tree is a regression tree on a bootstrap sample, and every split considers every feature (bagged trees).
Splits are found from histograms, as in histogram-based gradient boosting: each feature is cut into at most
`BINS` quantile bins, and a node needs only the count and the target's sum in each.

A model is the forest that may not use one of the features. Two such forests agree until a node's best split
uses the feature that one leaves out. So one tree serves all the models, and a model branches off only at such a
node.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normdsl.jit import njit

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Rows = NDArray[np.uint32]

BINS = 64
NONE = -1  # the model that leaves no feature out


@dataclass(frozen=True, slots=True)
class Binned:
    """Features as quantile bins, laid out once for splitting rows and once for filling histograms."""

    columns: NDArray[np.uint8]  # feature, row
    cells: NDArray[np.uint16]  # row, feature: the place in a flat (bin, feature) histogram

    @classmethod
    def of(cls, features: Floats) -> Binned:
        columns = np.array([np.searchsorted(_edges(column), column) for column in features.T], np.uint8)
        width = len(columns)
        cells = columns.T.astype(np.uint16) * width + np.arange(width, dtype=np.uint16)
        return cls(columns, np.ascontiguousarray(cells))


def _edges(column: Floats) -> Floats:
    distinct = np.unique(column)
    if len(distinct) <= BINS:
        return distinct[:-1]
    return np.unique(np.quantile(column, np.arange(1, BINS) / BINS, method="lower"))


def bootstrap(rows: NDArray[np.bool_], trees: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """How often each tree draws each row, when it samples the marked rows with replacement."""
    pool = np.flatnonzero(rows)
    draws = np.empty((trees, len(rows)), np.uint8)
    for tree in draws:
        tree[:] = np.bincount(rng.choice(pool, len(pool)), minlength=len(rows))
    return draws


def grow(
    features: Binned, target: Floats, draws: NDArray[np.uint8], held_out: Ints, left_out: Ints, depth: int
) -> tuple[Floats, Floats]:
    """Predictions for the held-out rows, a column per left-out feature, and each feature's impurity decrease.

    Rows whose target is NaN are not learnt from.
    """
    centre = np.nanmedian(target)
    predictions, decrease = _forest(
        features.columns, features.cells, target - centre, draws, held_out, left_out, depth
    )
    return predictions + centre, decrease


# A histogram cell is one integer: the target's fixed-point sum in the high half and the count in the low
# half. A row then costs one addition per feature, and a sibling's histogram is an exact difference.
@njit(inline="always")
def _sum(cell: int) -> np.float32:
    return np.float32(np.int32(cell >> 32))


@njit(inline="always")
def _count(cell: int) -> np.float32:
    return np.float32(np.int32(cell & 0xFFFFFFFF))


@njit(cache=True)
def _pack(target: Floats, draws: NDArray[np.uint8], packed: Ints, rows: Rows) -> tuple[int, int, float]:
    """List and pack a tree's rows. Gives their number, their total and the fixed-point scale."""
    used, size = 0, 1e-200
    for row in range(len(target)):
        rows[used] = row
        used += (draws[row] > 0) & (target[row] == target[row])
    for row in rows[:used]:
        size += draws[row] * abs(target[row])
    scale, total = 2.0**30 / size, 0
    for row in rows[:used]:
        packed[row] = draws[row] * ((np.int64(target[row] * scale) << 32) + 1)
        total += packed[row]
    return used, total, scale


@njit(cache=True)
def _fill(histogram: Ints, cells: NDArray[np.uint16], packed: Ints, rows: Rows) -> None:
    for place in range(len(histogram)):
        histogram[place] = 0
    for row in rows:
        value = packed[row]
        for feature in range(cells.shape[1]):
            histogram[cells[row, feature]] += value


# No fastmath: features often tie, and its rounding differs between freshly compiled and cached code.
@njit(cache=True, error_model="numpy")
def _scan(histogram: Ints, total: int, below: Ints, gains: NDArray[np.float32], cuts: Rows) -> None:
    """Each feature's best cut, and its fall in squared error per row."""
    width, count = len(gains), _count(total)
    mean = _sum(total) / count
    for feature in range(width):
        below[feature], gains[feature] = 0, 0
    for cut in range(BINS - 1):
        level = histogram[cut * width : (cut + 1) * width]
        for feature in range(width):
            below[feature] += level[feature]
            left = _count(below[feature])
            excess = _sum(below[feature]) - left * mean
            pairs = left * (count - left)
            gain = excess * excess / pairs if pairs > 0 else np.float32(0)
            better = gain > gains[feature]
            cuts[feature] = np.uint32(cut) if better else cuts[feature]
            gains[feature] = gain if better else gains[feature]


@njit(cache=True)
def _partition(rows: Rows, column: NDArray[np.uint8], cut: int) -> int:
    """Move the rows at or below the cut to the front, without branches, and count them."""
    front = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[place] = rows[front]
        rows[front] = row
        front += np.uint64(column[row] <= cut)
    return int(front)


@njit(cache=True)
def _models_by_feature(left_out: Ints, width: int) -> Ints:
    """For each feature, the model that leaves it out, or `NONE`."""
    model_without = np.full(width, NONE)
    for model, feature in enumerate(left_out):
        if feature != NONE:
            model_without[feature] = model
    return model_without


@njit(cache=True)
def _add_leaf(
    predictions: Floats, tests: Rows, start: int, end: int, served: Floats, node: int, value: np.floating
) -> None:
    """Add a leaf's value to its held-out rows' predictions, in the models that it serves."""
    for row in tests[start:end]:
        for model in range(served.shape[1]):
            predictions[row, model] += served[node, model] * value


@njit(cache=True)
def _leave_behind(served: Floats, node: int, model: int) -> None:
    """Keep a node for one model, and hand its other models to the next slot of the stack."""
    for other in range(served.shape[1]):
        served[node + 1, other] = served[node, other] * (other != model)
        served[node, other] = other == model


@njit(cache=True)
def _total_up_to(histogram: Ints, feature: int, cut: int, width: int) -> int:
    """The packed total of a feature's bins, up to and including the cut."""
    total = 0
    for place in range(feature, (cut + 1) * width, width):
        total += histogram[place]
    return total


@njit(cache=True)
def _forest(
    columns: NDArray[np.uint8],
    cells: NDArray[np.uint16],
    target: Floats,
    draws: NDArray[np.uint8],
    held_out: Ints,
    left_out: Ints,
    depth: int,
) -> tuple[Floats, Floats]:
    """Grow each tree depth first. No tree is stored: the held-out rows are split along with the training rows."""
    width, models, slots = len(columns), len(left_out), 2 * depth + 3
    predictions, decrease = np.zeros((len(target), models)), np.zeros(width)
    rows, tests = np.empty(len(target), np.uint32), held_out.astype(np.uint32)
    packed, below = np.empty(len(target), np.int64), np.empty(width, np.int64)
    gains, cuts = np.empty(width, np.float32), np.zeros(width, np.uint32)
    model_without = _models_by_feature(left_out, width)
    # The stack of open nodes. `served` marks the models that a node belongs to.
    histograms, served = np.empty((slots, BINS * width), np.int64), np.empty((slots, models))
    nodes = [(0, 0, 0, 0, 0, 0)] * slots  # level, packed total, and the spans in `rows` and `tests`

    for tree in draws:
        used, total, scale = _pack(target, tree, packed, rows)
        if used == 0:
            continue
        _fill(histograms[0], cells, packed, rows[:used])
        top, nodes[0], served[0] = 0, (0, total, 0, used, 0, len(tests)), 1.0
        while top >= 0:
            level, total, start, end, test_start, test_end = nodes[top]
            mean, best, branches = _sum(total) / _count(total), 0, False
            if level < depth:
                _scan(histograms[top], total, below, gains, cuts)
                best = int(gains.argmax())
                model = model_without[best]
                if model != NONE and served[top, model]:
                    branches = served[top].sum() > 1
                    if not branches:
                        gains[best] = 0
                        best = int(gains.argmax())
            if level == depth or gains[best] <= (1e-4 * mean) ** 2:  # no more than rounding noise
                _add_leaf(predictions, tests, test_start, test_end, served, top, mean / scale)
                top -= 1
                continue
            parent = histograms[top]
            if branches:  # the node stays on the stack for the one model that may not split here
                _leave_behind(served, top, model)
                top += 1

            cut = cuts[best]
            decrease[best] += gains[best] * _count(total) / scale**2
            left_total = _total_up_to(parent, best, cut, width)
            test_middle = test_start + _partition(tests[test_start:test_end], columns[best], cut)
            middle = start + _partition(rows[start:end], columns[best], cut) if level + 1 < depth else start
            small = (level + 1, left_total, start, middle, test_start, test_middle)
            large = (level + 1, total - left_total, middle, end, test_middle, test_end)
            if middle - start > end - middle:
                small, large = large, small
            if level + 1 < depth:  # only the smaller child is counted; the larger one is the difference
                smaller, larger = histograms[top + 1], histograms[top]
                _fill(smaller, cells, packed, rows[small[2] : small[3]])
                for place in range(len(parent)):
                    larger[place] = parent[place] - smaller[place]
            nodes[top], nodes[top + 1] = large, small
            for other in range(models):
                served[top + 1, other] = served[top, other]
            top += 1
    return predictions[held_out] / len(draws), decrease
