"""Time operators that walk their window at each reading.

Inside a `let`, each reading has values of its own, and inside a quantifier over agents a history of its
own, so no memory can be shared between readings.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.past import NOTHING, Position, aggregate_join, aggregate_result
from normdsl.evaluate.monitor.pending import Listener, Pending, Value, both, current, either, when_settled
from normdsl.language.core import Window


@dataclass(frozen=True)
class Scan:
    """A window to walk. `unlogged` is the latest position before the log's start, if it has one."""

    window: Window
    position: Position
    unlogged: int | None

    @property
    def high(self) -> float:
        return math.inf if self.window.high is None else self.window.high

    def _back(self, step: Step, scope: Environment) -> Iterator[tuple[Step, bool]]:
        """Each step back to the window's far end, and whether it is in the window."""
        now, high, low = self.position(step), self.high, self.window.low
        index = step.index - self.window.strict
        while (other := scope.track.at(index)) is not None and (age := now - self.position(other)) <= high:
            yield other, age >= low
            index -= 1

    def _is_open(self, step: Step) -> bool:
        return self.unlogged is not None and self.position(step) - self.unlogged <= self.high

    def since(self, through: Reader, goal: Reader, step: Step, scope: Environment) -> Value:
        way: Value = True
        hit: Value = False
        for other, inside in self._back(step, scope):
            if inside:
                hit = either(hit, both(way, goal(other, scope)))
            if hit is True or (way := both(way, through(other, scope))) is False:
                return hit
        return either(hit, both(way, None)) if self._is_open(step) else hit

    def aggregate(self, function: str, item: Reader, step: Step, scope: Environment) -> Value:
        join, total = aggregate_join(function), NOTHING
        for other, inside in self._back(step, scope):
            if inside:
                total = when_settled(join, item(other, scope), total)
                if total is None or (
                    function == "latest" and total is not NOTHING and type(total) is not Pending
                ):
                    return total
        if self._is_open(step):
            total = when_settled(join, None, total)
        return when_settled(partial(aggregate_result, function), total)


@dataclass(frozen=True, eq=False)
class ForwardScan:
    """`until`, which walks as far as the history goes, and on from there at each later step."""

    scan: Scan
    through: Reader
    goal: Reader

    def read(self, step: Step, scope: Environment) -> Value:
        return self._walk(scope, self.scan.position(step), step.index + self.scan.window.strict, None)

    def _walk(self, scope: Environment, origin: int, index: int, rest: Pending | None) -> Value:
        """The value from a step on. A `rest` that the steps so far leave as it was goes on waiting."""
        track, position, window = scope.track, self.scan.position, self.scan.window
        opens, ends = origin + window.low, origin + self.scan.high
        way: Value = True
        hit: Value = False
        while (other := track.at(index)) is not None:
            if position(other) > ends:
                return hit
            if position(other) >= opens:
                found = current(self.goal(other, scope))
                hit = either(hit, both(way, found))
                if found is True:
                    return hit
            if (way := both(way, current(self.through(other, scope)))) is False:
                return hit
            index += 1
        if rest is None or way is not True or hit is not False:
            rest = Pending(track.agenda)
            track.agenda.after(ends, window.days, partial(_expire, track.waiters, rest))
        track.agenda.put(track.waiters, rest, partial(self._resume, scope, origin, index, rest))
        return either(hit, both(way, rest))

    def _resume(self, scope: Environment, origin: int, index: int, rest: Pending, _: object) -> None:
        agenda, waiters = rest.agenda, scope.track.waiters
        if agenda.closed:
            _expire(waiters, rest, agenda.beyond(origin + self.scan.high, self.scan.window.days))
        elif not rest.promised and (value := self._walk(scope, origin, index, rest)) is not rest:
            _expire(waiters, rest, value)


def _expire(waiters: dict[Pending, Listener], rest: Pending, value: Value) -> None:
    rest.agenda.remove(waiters, rest)
    rest.settle(value)
