"""Other times of day for bare dates, which stand at midnight but may be anywhere in their day.

Only the times that could matter to the norm are tried, in three families.

- *Together*: all bare dates at one time of day. Two of them then still compare by day, so this is all that is
  tried while the norm's bounds are whole days.
- *Apart*, where a bound has a part of a day: bare dates as near to and as far from each other as they can be.
- *Beside* the rows that have a time of day, where a history has both kinds.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations

import numpy as np

from normdsl.audit.doubt.arrangements import Arrangement, Excerpt, elapsed_windows, telling_distances
from normdsl.audit.doubt.ties import reads_order
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.core import DAY, HOUR
from normdsl.language.model import Norm
from normdsl.logs.layout import changes

MOST_ARRANGEMENTS = 100

_LAST = DAY - 1


class _Sensitivity:
    """Which features of a time of day a norm can see."""

    def __init__(self, norm: Norm) -> None:
        windows = elapsed_windows(norm)
        self.starts_of_windows = [window.low % DAY for window in windows]
        self.distances = telling_distances(norm)
        lengths = [length for window in windows for length in (window.low, window.high) if length]
        lengths += [norm.every.length] if norm.every else []
        lengths += [
            int(node.value)
            for node in norm.nodes
            if isinstance(node, core.Const) and node.type is core.Type.DURATION
        ]
        self.parts_of_days = any(length % DAY for length in lengths)
        self.under_a_day = any(0 < length < DAY for length in lengths)
        self.whole_days = bool(lengths) and not self.parts_of_days
        readers = [
            node
            for node in norm.nodes
            if not isinstance(node, core.DayNumber | core.Weekday)
            and any(isinstance(one, core.Now) for one in node.children)
        ]
        self.clock = bool(readers)
        self.hours = (self.clock and self.parts_of_days) or any(_is_irregular(node) for node in norm.nodes)
        self.actions = list(
            {
                core.Action(node.name): None
                for node in norm.nodes
                if isinstance(node, core.Action | core.Event)
            }
        )


def _is_irregular(node: core.Node) -> bool:
    """Whether a node may round, turn or wrap around, so that the ends of a day do not show all that it can be."""
    if isinstance(node, core.Arithmetic):
        return node.operator in ("div", "mod")
    if isinstance(node, core.Apply):
        return node.function != "abs"
    return isinstance(node, core.Hour | core.Weekday)


def arrangements(
    norm: Norm, log: Evaluator, together: bool, in_order: bool
) -> Iterator[tuple[Excerpt, Arrangement]]:
    """With `in_order`, the bare rows of one day are known to be in their true order, and keep it."""
    if log.histories.bare is None:
        return
    sees, segments = _Sensitivity(norm), bits.Segments(log.histories.starts)
    dated, exact = (segments.hit(bits.pack(flags)) for flags in (log.histories.bare, ~log.histories.bare))
    mixed = dated & (exact.any() if together else exact) & reads_order(norm)
    concerned = dated if sees.clock or sees.parts_of_days else mixed
    if concerned.any():
        days = _Days(Excerpt(log, concerned | together), in_order)
        for arrangement in islice(days.arrangements(sees, bool(mixed.any())), MOST_ARRANGEMENTS):
            yield days.excerpt, arrangement


class _Days:
    def __init__(self, excerpt: Excerpt, in_order: bool) -> None:
        assert excerpt.histories.bare is not None
        self.excerpt, self._bare, self._in_order = excerpt, excerpt.histories.bare, in_order
        # A day more, or the move alone would leave the last deadlines open.
        self._histories = replace(excerpt.histories, end=excerpt.histories.end + _LAST)
        self._steps = np.flatnonzero(self._bare)
        self._opens_day = changes(self._histories.time[self._steps]) | changes(excerpt.owners[self._steps])

    def arrangements(self, sees: _Sensitivity, mixed: bool) -> Iterator[Arrangement]:
        yield self._at(_LAST)
        if mixed and not self._in_order and not self._opens_day.all():
            yield self._last_and_reversed()
        doing = [bits.unpack(self.excerpt.evaluator.truth(one).true, len(self._bare)) for one in sees.actions]
        if sees.parts_of_days:
            yield from self._apart(sees, doing)
        if mixed and not sees.whole_days:
            yield from self._beside_exact_rows(sees, doing)
        if sees.clock or mixed:
            stride = HOUR if sees.clock and sees.hours else 6 * HOUR
            yield from map(self._at, range(stride, DAY, stride))

    def _at(self, clock: int | Indices) -> Arrangement:
        """With each bare step at a time of day, or as soon after it as the order of its day's rows allows."""
        time = self._histories.time.copy()
        if self._in_order and isinstance(clock, np.ndarray):
            lift = self._opens_day.cumsum() * DAY
            clock = np.maximum.accumulate(clock + lift) - lift
        time[self._steps] += clock
        return self.excerpt.retimed(replace(self._histories, time=time))

    def _turns(self) -> tuple[Indices, Indices]:
        """Each bare step's place among those of its day, and their number."""
        heads = np.flatnonzero(self._opens_day)
        sizes = np.diff(heads, append=len(self._steps))
        return np.arange(len(self._steps)) - np.repeat(heads, sizes), np.repeat(sizes, sizes)

    def _last_and_reversed(self) -> Arrangement:
        """With a day's bare steps after its exact ones, and in the opposite order."""
        (turn, count), histories = self._turns(), self._histories
        origin = np.arange(len(self._bare))
        origin[self._steps] = self._steps[np.arange(len(turn)) + count - 1 - 2 * turn]
        turned = histories.take(origin, histories.starts, histories.agents)
        return self.excerpt.retimed(replace(turned, time=turned.time + self._bare * _LAST), origin)

    def _apart(self, sees: _Sensitivity, doing: list[Flags]) -> Iterator[Arrangement]:
        """Steps as far from and as near to each other as their dates allow, and at the start of each window."""
        turn, count = self._turns()
        yield self._at(turn * (_LAST // np.maximum(count - 1, 1)))
        yield self._at((2 * turn + 1) * (DAY // (2 * count)))
        clocks = dict.fromkeys([0, _LAST, *sees.starts_of_windows])
        shared = (np.sum(doing, axis=0) > 1) & self._bare & sees.under_a_day
        for own, rest in permutations(clocks, 2):
            yield self._at(np.where(self._opens_day.cumsum() % 2, own, rest))
            for action, done in zip(sees.actions, doing, strict=True):
                yield self._at(np.where(done[self._steps], own, rest))
                if (done & shared).any():
                    yield self._split(action, done & shared, own, rest)

    def _split(self, action: core.Action, split: Flags, own: int, rest: int) -> Arrangement:
        """With an action taken out of some steps that have others too, and given a time of day of its own."""
        histories = self._histories
        origin = np.repeat(np.arange(len(split)), split + 1)
        copies = ~changes(origin)
        apart = histories.take(origin, np.searchsorted(origin, histories.starts), histories.agents)
        plane, bit = divmod(histories.actions.index(action.name), 8)
        apart.action_bits[plane, split[origin]] &= ~np.uint8(1 << bit)
        apart.action_bits[:, copies] = 0
        apart.action_bits[plane, copies] = 1 << bit
        apart.time[:] += self._bare[origin] * np.where(copies, own, rest)
        return self.excerpt.retimed(apart, origin)

    def _beside_exact_rows(self, sees: _Sensitivity, doing: list[Flags]) -> Iterator[Arrangement]:
        """Next to a row that has a time of day, and in the middle of each window around it."""
        time = self._histories.time
        for anchors in (np.flatnonzero(done & ~self._bare) for done in (*doing, ~self._bare)):
            for distance in sees.distances if len(anchors) else ():
                nearest = self._first_from(anchors, time[self._steps] - distance)
                yield self._at((time[nearest] + distance - time[self._steps]).clip(0, _LAST))

    def _first_from(self, anchors: Indices, times: Indices) -> Indices:
        """For each bare step, the first of some steps that is in its history and not before a time, if any is."""
        owners = self.excerpt.owners
        # Complex numbers sort by their real part first, so one search goes by history and then by time.
        keys = owners[anchors] + 1j * self._histories.time[anchors]
        return anchors.take(np.searchsorted(keys, owners[self._steps] + 1j * times), mode="clip")
