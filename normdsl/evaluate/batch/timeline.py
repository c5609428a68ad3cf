"""The metric time operators on plain bit sets: which steps lie in a window of which others.

`reach` is two-valued `since` and `until`. It takes one of three ways, so that its cost does not grow with the
window's length.

- A window from 0 with no end is one long addition, in which a goal is carried along the way (`bits.spread`).
- If no window holds more than `NARROW` other steps, the goals are shifted by each distance in turn, and masked
  with the pairs of steps that are that many places apart and near enough in time.
- Otherwise one scan finds each step's nearest goal and the nearest break in the way.

A window never crosses from one history into the next.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.language.core import Window

NARROW = 16


class Timeline:
    """Histories laid end to end, on an axis (times or day numbers) that never falls within one."""

    def __init__(self, axis: NDArray[np.signedinteger[Any]], starts: Indices) -> None:
        self.axis = axis
        self.starts = starts
        self.size = len(axis)
        self._same_history: dict[tuple[int, int | None], Bits] = {}
        self._within: dict[tuple[int, int | None], Bits] = {}
        self._wrapped: dict[np.dtype[np.generic], NDArray[np.unsignedinteger[Any]]] = {}

    @cached_property
    def mirror(self) -> Timeline:
        """The same with time reversed, on which a forward window is a backward one."""
        return Timeline(-self.axis[::-1], self.size - self.starts[::-1])

    @cached_property
    def first_of(self) -> Indices:
        """The first step of each step's history."""
        return np.repeat(self.starts[:-1], np.diff(self.starts))

    def adjacent(self, window: Window, operand: Bits) -> Bits:
        """Where the adjacent step is in the window and in `operand`."""
        return self._across(window, 1, operand)

    def reach(self, window: Window, through: Bits | None, goal: Bits) -> Bits:
        """Where the window has a step in `goal`, with the way there all in `through` (None is everywhere)."""
        if window.high is not None and window.low > window.high:
            return np.zeros_like(goal)
        if (window.low, window.high) == (0, None):
            return self._endless(window, through, goal)
        if not bits.is_empty(self._pairs(NARROW + 1, window.high)):
            return self._scan(window, through, goal)
        return self._shifted(window, through, goal)

    def bounds_at(self, window: Window, steps: Indices | slice) -> tuple[Indices, Indices]:
        """For some steps, each window's first step and the step after its last. They are equal if it is empty."""
        if window.forward:
            mirrored = self.size - 1 - (np.arange(self.size) if isinstance(steps, slice) else steps)
            first, stop = self.mirror.bounds_at(replace(window, forward=False), mirrored)
            return self.size - stop, self.size - first
        first = self.first_of[steps] if window.high is None else self._first_within(window.high, steps)
        return first, np.maximum(first, self._stops(window, steps))

    def _shifted(self, window: Window, through: Bits | None, goal: Bits) -> Bits:
        found = goal.copy() if window.low == 0 and not window.strict else np.zeros_like(goal)
        way = None if window.strict else through
        for distance in range(1, NARROW + 1):
            if bits.is_empty(self._pairs(distance, window.high)):
                break
            reached = self._across(window, distance, goal)
            found |= reached if way is None else reached & way
            if through is not None:
                passed = (bits.from_later if window.forward else bits.from_earlier)(through, distance)
                way = passed if way is None else way & passed
        return found

    def _endless(self, window: Window, through: Bits | None, goal: Bits) -> Bits:
        joined = self._has_later if window.forward else self._pairs(1, None)
        found = bits.spread(goal, joined if through is None else joined & through, window.forward)
        return self.adjacent(window, found) if window.strict else found

    @cached_property
    def _has_later(self) -> Bits:
        return bits.from_later(self._pairs(1, None), 1)

    def _across(self, window: Window, distance: int, operand: Bits) -> Bits:
        """The steps whose window holds the step `distance` places away, where that step is in `operand`."""
        pairs = self._pairs(distance, window.high)
        if window.low:
            pairs = pairs & ~self._pairs(distance, window.low - 1)
        if window.forward:
            return bits.from_later(operand & pairs, distance)
        return bits.from_earlier(operand, distance) & pairs

    def _pairs(self, distance: int, high: int | None) -> Bits:
        """The steps whose history has a step `distance` steps earlier, at most `high` away."""
        known = self._same_history if high is None else self._within
        if (distance, high) not in known:
            if len(self._within) > 2 * NARROW:
                self._within.clear()
            known[distance, high] = self._find_pairs(distance, high)
        return known[distance, high]

    def _find_pairs(self, distance: int, high: int | None) -> Bits:
        if high is None and distance == 1:
            has_earlier = np.ones(self.size, dtype=np.bool_)
            has_earlier[self.starts[:-1]] = False
            return bits.pack(has_earlier)
        if high is None:
            half = distance // 2
            return self._pairs(half, None) & bits.from_earlier(self._pairs(distance - half, None), half)
        shortest, longest = self._gaps
        same_history = self._pairs(distance, None)
        if distance * longest <= high:
            return same_history
        if distance * shortest > high or distance >= self.size:
            return np.zeros_like(same_history)
        # Differences come out right in any unsigned type that holds them, though the axis wraps round in it.
        kind = np.min_scalar_type(distance * longest)
        if kind not in self._wrapped:
            self._wrapped[kind] = self.axis.astype(kind)
        axis, apart = self._wrapped[kind], np.empty(self.size, dtype=kind)
        np.subtract(axis[distance:], axis[:-distance], out=apart[distance:])
        return same_history & bits.pack(apart <= high)

    @cached_property
    def _gaps(self) -> tuple[int, int]:
        """The least and the greatest distance between adjacent steps."""
        gaps = np.ediff1d(self.axis, to_begin=self.axis[:1])
        gaps[self.starts[:-1]] = 0
        gaps[self.starts[:-1]] = longest = gaps.max()
        return int(gaps.min()), int(longest)

    def _scan(self, window: Window, through: Bits | None, goal: Bits) -> Bits:
        order = slice(None, None, -1 if window.forward else 1)
        timeline = self.mirror if window.forward else self
        broken = None if through is None else ~bits.unpack(through, self.size)[order]
        found = timeline._scan_back(window, broken, bits.unpack(goal, self.size)[order])
        return bits.pack(np.ascontiguousarray(found[order]))

    def _scan_back(self, window: Window, broken: Flags | None, goal: Flags) -> Flags:
        """Only the nearest goal that is far enough away matters: the others are further, and on the same way."""
        this = slice(0, -1) if window.strict else slice(1, None)
        nearest = latest_before(goal)[self._stops(window, slice(None)) if window.low else this]
        found: Flags = nearest >= self.first_of
        if broken is not None:
            found &= nearest >= latest_before(broken)[this]
        if window.high is not None:
            found &= self.axis - self.axis.take(nearest, mode="clip") <= window.high
        return found

    def _stops(self, window: Window, steps: Indices | slice) -> Indices:
        """For each step, the step after the last one of its backward window."""
        if window.low:
            return self._first_within(window.low - 1, steps)
        return (np.arange(self.size) if isinstance(steps, slice) else steps) + (not window.strict)

    def _first_within(self, distance: int, steps: Indices | slice) -> Indices:
        """The earliest step of each step's history that is at most `distance` before it."""
        earliest = self._order[steps] - distance * (1j if self._order.dtype.kind == "c" else 1)
        return np.asarray(np.maximum(np.searchsorted(self._order, earliest), self.first_of[steps]))

    @cached_property
    def _order(self) -> NDArray[np.int64 | np.complex128]:
        """A key that rises through all the histories and has the axis's distances within each."""
        history = ranges.owners(self.starts)
        stride = int(self.axis.max()) - int(self.axis.min()) + 1
        if stride * len(self.starts) < 2**62:
            return history * stride + self.axis
        # Complex numbers sort by their real part first, and are slower but cannot overflow.
        return history + 1j * self.axis


def latest_before(flags: Flags) -> Indices:
    """For each step, and for one past the last, the latest earlier step that is flagged, or -1."""
    latest = np.arange(len(flags) + 1, dtype=np.int64)
    latest[1:] *= flags
    np.maximum.accumulate(latest, out=latest)
    latest -= 1
    return latest
