"""Time operators that walk their window at each reading, straight from their definitions.

The operators of `past` and `future` share one memory among all their readings. That fails where an operator reads a
`let` variable, since each reading has values of its own. It also fails where a value that may be pending is read
inside a quantifier over agents, since each reading may have a `Fork` of its own. A scan costs time in proportion to the
steps in its window, and `lookback` sees that the history keeps them.

A walk carries a `way` and a `hit`, as a `past.Stretch` does, and stops once they decide the value. A forward walk that
comes to the latest step leaves a promise, and waits in the history's `waiters` to go on from there.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.past import Position, aggregate_join, aggregate_result
from normdsl.evaluate.monitor.pending import (
    NOTHING,
    Listener,
    Pending,
    Value,
    both,
    current,
    either,
    when_settled,
)
from normdsl.language.core import Window


def prior(operand: Reader, step: Step, scope: Environment) -> Value:
    """A term at the previous step, and unknown at the first."""
    if not step.index:
        return None
    previous = scope.history.at(step.index - 1)
    assert previous is not None
    return operand(previous, scope)


@dataclass(frozen=True)
class Scan:
    """A window to walk. `unlogged` is the latest position before the log's start, if steps may be missing there."""

    window: Window
    position: Position
    unlogged: int | None

    @property
    def high(self) -> float:
        return math.inf if self.window.high is None else self.window.high

    def _back(self, step: Step, scope: Environment) -> Iterator[tuple[Step, bool]]:
        """Each step back to the window's far end, and whether it is in the window."""
        now, high, low = self.position(step), self.high, self.window.low
        index = step.index - 1 if self.window.strict else step.index
        while (other := scope.history.at(index)) is not None and (age := now - self.position(other)) <= high:
            yield other, age >= low
            index -= 1

    def _is_open(self, step: Step) -> bool:
        """Whether the window reaches back before the log's start."""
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
        join = aggregate_join(function)
        total: Value = NOTHING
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
        first = step.index + 1 if self.scan.window.strict else step.index
        return self._walk(scope, self.scan.position(step), first, None)

    def _walk(self, scope: Environment, origin: int, index: int, rest: Pending | None) -> Value:
        """The value of the reading made at `origin`, from the step `index` on.

        If the new steps change nothing, that is the `rest` that was waiting for them, so no chain of promises grows.
        """
        history, position, window = scope.history, self.scan.position, self.scan.window
        opens, ends = origin + window.low, origin + self.scan.high
        way: Value = True
        hit: Value = False
        while (other := history.at(index)) is not None:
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
        if ends == history.agenda.sealed and (last := history.at(index - 1)) and last.time == ends:
            return hit
        if rest is None or way is not True or hit is not False:
            rest = Pending(history.agenda)
            history.agenda.after(ends, window.days, partial(_expire, history.waiters, rest), history.agent)
        resume: Listener = partial(self._resume, scope, origin, index, rest)
        history.agenda.put(history.waiters, rest, resume)
        return either(hit, both(way, rest))

    def _resume(self, scope: Environment, origin: int, index: int, rest: Pending, _: object) -> None:
        agenda, waiters = rest.agenda, scope.history.waiters
        if agenda.closed:
            _expire(waiters, rest, agenda.beyond(origin + self.scan.high, self.scan.window.days))
        elif not rest.promised and (value := self._walk(scope, origin, index, rest)) is not rest:
            _expire(waiters, rest, value)


def _expire(waiters: dict[Pending, Listener], rest: Pending, value: Value) -> None:
    rest.agenda.remove(waiters, rest)
    rest.settle(value)
