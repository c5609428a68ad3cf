"""The scale that tied values lie on, as those of a questionnaire or of a rounded measurement do.

Rounded values heap on a few points, and each heap would look like a group with no spread. This finds the grid
that they heap on, so that the choice of the number of groups can put back the variance that rounding hid: step²
/ 12 for each value, as in Sheppard's correction. The grid is found by rules of thumb, which `scale_of` states.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from normdsl.sharing.mixtures import Floats, Ints

_MOST_HEAPS = 10
# In steps of the scale. It lets 0.33, 0.67 and 1 be evenly spaced.
_TOLERANCE = 0.04


@dataclass(frozen=True)
class Scale:
    """The distance between its points, and how many values lie on each point that has any."""

    step: float
    counts: Ints

    @property
    def hidden_scatter(self) -> float:
        """The sum of squares that rounding would have removed: step² / 12 for each value on a point."""
        return float(self.counts.sum() * self.step**2 / 12)

    @property
    def evident_groups(self) -> int:
        """How many groups the points alone suggest, where the elbow finds just one.

        Two points are two groups. Three are three, unless their counts rise to the middle as steeply as 1, 2,
        1.
        """
        if len(self.counts) == 3:
            left, middle, right = self.counts
            return 1 if middle**2 >= 4 * left * right else 3
        return 2 if len(self.counts) == 2 else 1


def tally(values: Floats) -> tuple[Floats, Ints]:
    """The values that differ by more than floating-point error, in order, and how often each occurs."""
    ordered = np.sort(values)
    firsts = np.flatnonzero(np.append(True, np.diff(ordered) > 1e-12 * np.abs(ordered[1:])))
    return ordered[firsts], np.diff(firsts, append=len(ordered))


def scale_of(values: Floats) -> Scale:
    """The coarsest grid that the values are heaped on, or else that of their least gap, if it holds them all.

    A grid is proposed by any three evenly spaced values among the commonest. It is taken if it holds most of
    the values, and those three are each commoner than any value off it. Values with no ties have step 0.
    """
    distinct, counts = tally(values)
    if len(distinct) in (1, len(values)):
        return Scale(0.0, counts)
    heaps = np.sort(np.argsort(-counts, kind="stable")[:_MOST_HEAPS])
    best = Scale(_common_step(np.diff(distinct)), counts)
    for left, middle, right in combinations(heaps, 3):
        step = float(distinct[right] - distinct[left]) / 2
        if step > best.step and abs((distinct[middle] - distinct[left]) / step - 1) < _TOLERANCE:
            places = (distinct - distinct[middle]) / step
            on_grid = _offsets(places) < _TOLERANCE
            rest = counts[~on_grid]
            is_heaped = (
                2 * rest.sum() < len(values) and rest.max(initial=1) < counts[[left, middle, right]].min()
            )
            if is_heaped and not _keep_close(places[~on_grid], rest):
                points = np.unique(places[on_grid].round(), return_inverse=True)[1]
                best = Scale(step, np.bincount(points, counts[on_grid]).astype(np.int64))
    return best


def _offsets(places: Floats) -> Floats:
    return np.asarray(np.abs(places - places.round()))


def _common_step(gaps: Floats) -> float:
    """The least gap if every gap is a multiple of it, or else 0."""
    return float(gaps.min()) if _offsets(gaps / gaps.min()).max() < _TOLERANCE else 0.0


def _keep_close(places: Floats, counts: Ints) -> bool:
    """Whether the values off a grid keep close to its three middle points, as real groups do to their centres.

    Those that careless rounding has spared lie anywhere between the points.
    """
    middle = np.abs(places) < 1.5
    close = _offsets(places[middle]) < 0.25 + _TOLERANCE
    return bool(middle.sum() >= 3 and np.average(close, weights=counts[middle]) >= 0.9)
