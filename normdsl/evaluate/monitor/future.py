"""`until`, and so `eventually`, `always` and `next`, in amortised constant time for each step.

A reading that its own step does not decide gets a promise, its `rest`, of what the later steps will add. The open
readings of one history are not moved on one by one. They share a queue of the steps since the oldest of them, whose
total (see `queues`) gives a reading's value when it is finished.

A reading is *early* until its window begins, and then *inside* it. It is finished when its window is over, a goal in it
is true, or `through` is false, since no later step can change it then. Each of these finishes the oldest readings
first, so the queues only ever drop from the front.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.past import Position, Stretch
from normdsl.evaluate.monitor.pending import Pending, Scalar, Value, both, current, either
from normdsl.evaluate.monitor.queues import KEY, TOTAL, Queue, drop_before, oldest, pop, push
from normdsl.language.core import Window

# An index before that of any step.
_NO_STEP = -1


def join_forward(older: Stretch, newer: Stretch) -> Stretch:
    """Two adjacent runs as one, seen from an earlier step."""
    (older_way, older_hit), (newer_way, newer_hit) = older, newer
    return both(older_way, newer_way), either(older_hit, both(older_way, newer_hit))


@dataclass(slots=True)
class _Early:
    """A reading, made at the position `origin`, whose window has not begun."""

    origin: int
    rest: Pending


@dataclass(slots=True)
class _Inside:
    """A reading whose window began at the step `first`. `lead` is whether `through` held on the way to that step."""

    origin: int
    first: int
    lead: Value
    rest: Pending


class _Readings(NamedTuple):
    """The open readings of one history. All four queues are keyed by step index.

    `early_way` has `through` at the steps since the oldest `early` reading, and `stretch` has the steps since the
    oldest `inside` reading's window began. Both leave out the steps that change no total.
    """

    early: Queue[_Early] | None
    early_way: Queue[Value] | None
    inside: Queue[_Inside] | None
    stretch: Queue[Stretch] | None


_NO_READINGS = _Readings(None, None, None, None)


class Until:
    """`through until goal`. Its slot of the memory has the open `_Readings`, or None if there are none."""

    def __init__(self, slot: int, window: Window, position: Position, through: Reader, goal: Reader) -> None:
        self.slot = slot
        self.window = window
        self.high = math.inf if window.high is None else window.high
        self.position = position
        self.through = through
        self.goal = goal

    def read(self, step: Step, scope: Environment) -> Value:
        """The value at a history's latest step. It is only made when asked for."""
        if self.slot not in step.values:
            step.values[self.slot] = self._begin(step, scope)
        return step.values[self.slot]

    def _begin(self, step: Step, scope: Environment) -> Value:
        way: Value = True
        hit: Value = False
        if not self.window.strict:
            way, hit = self.through(step, scope), False if self.window.low else self.goal(step, scope)
            if hit is True or way is False:
                return hit
        history = scope.history
        assert type(history) is History  # A fork is read by scans.
        rest, origin = Pending(history.agenda), self.position(step)
        readings: _Readings = step.memory[self.slot] or _NO_READINGS
        early = push(readings.early, step.index, _Early(origin, rest))
        step.memory[self.slot] = _Readings(early, readings.early_way, readings.inside, readings.stretch)
        expire = partial(self._finish, history, step.index, _NO_STEP)
        history.agenda.after(origin + self.high, self.window.days, expire, history.agent)
        return either(hit, both(way, rest))

    def update(self, step: Step, scope: Environment) -> None:
        """Add a new step to the open readings, and finish those that it decides."""
        readings: _Readings | None = step.memory[self.slot]
        if readings is None:
            return
        early, early_way, inside, stretch = readings
        index, now = step.index, self.position(step)
        while early is not None and now - (reading := oldest(early)).origin >= self.window.low:
            early_way = drop_before(early_way, early[KEY] + 1, both)
            lead = True if early_way is None else early_way[TOTAL]
            inside = push(inside, early[KEY], _Inside(reading.origin, index, lead, reading.rest))
            early = pop(early)
        way = current(self.through(step, scope))
        hit = False if inside is None else current(self.goal(step, scope))
        if early is None:
            early_way = None
        elif way is not True:
            early_way = push(early_way, index, way, both)
        if way is True and hit is False:
            if early is not readings.early:
                step.memory[self.slot] = _Readings(early, early_way, inside, stretch)
            return
        if inside is not None:
            stretch = push(stretch, index, (way, hit), join_forward)
        step.memory[self.slot] = _Readings(early, early_way, inside, stretch)
        assert type(scope.history) is History
        self._finish_decided(scope.history, index, way, hit)

    def seal(self, history: History) -> None:
        """Finish the readings whose windows end at the history's latest step, after which no other can be in them."""
        latest = history.steps[-1]
        while (readings := latest.memory[self.slot]) is not None:
            queue = readings.inside or readings.early
            if oldest(queue).origin + self.high > latest.time:
                return
            self._finish(history, queue[KEY], _NO_STEP, False)

    def close(self, history: History) -> None:
        """Settle the readings that are left when the log ends, which are those with no deadline."""
        self._finish(history, math.inf, _NO_STEP, history.agenda.beyond(math.inf, None))

    def _finish_decided(self, history: History, index: int, way: Value, hit: Value) -> None:
        """Finish the readings that a false `through` or a true `goal` at this step decides, now or once it settles."""
        if way is False or hit is True:
            self._finish(history, index - 1 if way is False else _NO_STEP, index, False)
        if type(way) is Pending:
            way.then(partial(self._finish_if, False, history, index - 1, _NO_STEP))
        if type(hit) is Pending:
            hit.then(partial(self._finish_if, True, history, _NO_STEP, index))

    def _finish_if(self, wanted: bool, history: History, made_by: int, inside_by: int, value: Scalar) -> None:
        if value is wanted:
            self._finish(history, made_by, inside_by, False)

    def _finish(self, history: History, made_by: float, inside_by: float, beyond: Scalar) -> None:
        """Settle the readings that were made by the step `made_by`, or whose window began by the step `inside_by`.

        `beyond` is whether a goal comes after the steps so far.
        """
        memory = history.steps[-1].memory
        readings: _Readings | None = memory[self.slot]
        if readings is None:
            return
        early, early_way, inside, stretch = readings
        while inside is not None:
            reading = oldest(inside)
            if inside[KEY] > made_by and reading.first > inside_by:
                break
            stretch = drop_before(stretch, reading.first, join_forward)
            way, hit = (True, False) if stretch is None else stretch[TOTAL]
            reading.rest.settle(both(reading.lead, either(hit, both(way, beyond))))
            inside = pop(inside)
        while early is not None and early[KEY] <= made_by:
            early_way = drop_before(early_way, early[KEY] + 1, both)
            oldest(early).rest.settle(beyond if early_way is None else both(early_way[TOTAL], beyond))
            early = pop(early)
        if early is readings.early and inside is readings.inside:
            return
        history.agenda.on_undo(memory.__setitem__, self.slot, readings)
        if early is None and inside is None:
            memory[self.slot] = None
        else:
            memory[self.slot] = _Readings(
                early, None if early is None else early_way, inside, None if inside is None else stretch
            )
