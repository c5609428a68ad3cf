"""Time operators that walk their window at each reading, straight from their definitions.

The operators of `past` and `future` share one memory among all their readings. That fails where an operator reads a
variable and cannot be sliced by it, since each reading has values of its own. It also fails where a value that may be
pending is read inside a quantifier over agents, since each reading may have a `Fork` of its own. A scan costs time in
proportion to the steps in its window, and `lookback` sees that the history keeps them.

A walk carries a `way` and a `hit`, as a `past.Stretch` does, and stops once they decide the value. A forward walk that
comes to the latest step leaves a promise, and waits in the history's `waiters` to go on from there. If only steps
with its own values can change it, it waits among the `sleepers` instead.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.indexes import Sleepers, StepIndex
from normdsl.evaluate.monitor.past import Position, aggregate_join, aggregate_result
from normdsl.evaluate.monitor.pending import (
    NOTHING,
    Listener,
    Mark,
    Pending,
    Value,
    both,
    current,
    either,
    when_settled,
)
from normdsl.evaluate.monitor.waits import Wait
from normdsl.language.core import Var, Window


def has_unknown(needed: Sequence[Var], scope: Environment) -> bool:
    """Whether a goal is never true, given the variables of which it needs to know the values.

    A reading of the unseen value does not count: it must stay pending for as long as a new value could make it true.
    """
    held = scope.variables
    return any(held[variable] is None for variable in needed) and Mark.UNSEEN not in held.values()


def prior(operand: Reader, step: Step, scope: Environment) -> Value:
    """A term at the previous step, and unknown at the first."""
    if not step.index:
        return None
    previous = scope.history.at(step.index - 1)
    assert previous is not None
    return operand(previous, scope)


@dataclass(frozen=True)
class Scan:
    """A window to walk. `unlogged` is the latest position before the log's start, if steps may be missing there.

    With an `index`, a walk passes over the steps that cannot concern its variables' values, and a fork's empty one.
    """

    window: Window
    position: Position
    unlogged: int | None
    index: StepIndex | None = None

    @property
    def high(self) -> float:
        return math.inf if self.window.high is None else self.window.high

    def _back(self, step: Step, scope: Environment) -> Iterator[tuple[Step, bool]]:
        """Each step back to the window's far end, and whether it is in the window."""
        now, high, low = self.position(step), self.high, self.window.low
        last = step.index - 1 if self.window.strict else step.index
        for other in self.steps_back(last, scope):
            if (age := now - self.position(other)) > high:
                return
            yield other, age >= low

    def steps_back(self, last: int, scope: Environment) -> Iterator[Step]:
        """The kept steps that may concern a reading, from the index `last` back."""
        history = scope.history
        indices: Iterable[int] = range(last, -1, -1)
        if self.index:
            indices = self.index.back_from(history.index_in_whole(last + 1) - 1, scope)
            history = history.whole
        for index in indices:
            if (step := history.at(index)) is None:
                return
            yield step

    def after(self, index: int, scope: Environment) -> int:
        """The index of the next step that may concern a reading."""
        return self.index.after(index, scope) if self.index else index + 1

    def around(self, adjacent: bool, step: Step, scope: Environment) -> Iterator[Step]:
        """A step, and then those so far on the window's side of it that an operand may be read at."""
        now, direction = self.position(step), 1 if self.window.forward else -1
        yield step
        index = step.index + direction
        while (other := scope.history.at(index)) is not None and abs(now - self.position(other)) <= self.high:
            yield other
            if adjacent:
                return
            index += direction

    def previous(self, operand: Reader, step: Step, scope: Environment) -> Value:
        other = scope.history.at(step.index - 1)
        if other is None:
            return None if self.is_open(step) else False
        return self.window.low <= self.position(step) - self.position(other) <= self.high and operand(
            other, scope
        )

    def is_open(self, step: Step) -> bool:
        """Whether the window reaches back before the log's start."""
        return self.unlogged is not None and self.position(step) - self.unlogged <= self.high

    def since(
        self, through: Reader, goal: Reader, needed: Sequence[Var], step: Step, scope: Environment
    ) -> Value:
        way: Value = True
        hit: Value = False
        for other, inside in self._back(step, scope):
            if inside:
                hit = either(hit, both(way, goal(other, scope)))
            if hit is True or (hit is None and has_unknown(needed, scope)):
                return hit
            if (way := both(way, through(other, scope))) is False:
                return hit
        return either(hit, both(way, None)) if self.is_open(step) else hit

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
        if self.is_open(step):
            total = when_settled(join, None, total)
        return when_settled(partial(aggregate_result, function), total)


@dataclass(frozen=True, eq=False)
class ForwardScan:
    """`until`, which walks as far as the history goes, and on from there at each later step."""

    scan: Scan
    through: Reader
    goal: Reader
    needed: Sequence[Var]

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
                if found is True or (hit is None and has_unknown(self.needed, scope)):
                    return hit
            if (way := both(way, current(self.through(other, scope)))) is False:
                return hit
            index = self.scan.after(index, scope)
        if ends == history.agenda.sealed and (last := history.at(index - 1)) and last.time == ends:
            return hit
        is_unchanged = way is True and hit is False
        return either(hit, both(way, self._wait(scope, origin, index, rest if is_unchanged else None)))

    def _wait(self, scope: Environment, origin: int, index: int, rest: Pending | None) -> Pending:
        """A promise of what the steps from `index` on will add: the `rest` that waits already, or a new one."""
        history = scope.history
        if rest is None:
            rest = Pending(history.agenda)
            expire = partial(_expire, history.waiters, rest)
            history.agenda.after(origin + self.scan.high, self.scan.window.days, expire, history.agent)
        history.agenda.put(history.waiters, rest, partial(self._resume, scope, origin, index, rest))
        return rest

    def _resume(self, scope: Environment, origin: int, index: int, rest: Pending, _: object) -> None:
        agenda, waiters = rest.agenda, scope.history.waiters
        if agenda.closed:
            _expire(waiters, rest, agenda.beyond(origin + self.scan.high, self.scan.window.days))
        elif not rest.promised and (value := self._walk(scope, origin, index, rest)) is not rest:
            _expire(waiters, rest, value)


@dataclass(frozen=True, eq=False)
class IndexedScan(ForwardScan):
    """A forward scan whose readings sleep through the steps that do not have their values. It leaves any fork."""

    sleepers: Sleepers

    def _walk(self, scope: Environment, origin: int, index: int, rest: Pending | None) -> Value:
        history = scope.history
        whole = Environment(history.whole, scope.variables)
        return super()._walk(whole, origin, history.index_in_whole(index), rest)

    def _wait(self, scope: Environment, origin: int, index: int, rest: Pending | None) -> Pending:
        return rest or _Sleeper(self, scope, origin, index).rest


class _Sleeper(Wait):
    """A reading that was made at the position `origin`, and had read the steps before `index` when it fell asleep."""

    __slots__ = ("index", "operator", "origin", "rest", "scope")

    def __init__(self, operator: IndexedScan, scope: Environment, origin: int, index: int) -> None:
        self.history = history = scope.history.whole
        self.operator, self.scope, self.origin, self.index = operator, scope, origin, index
        self.rest = Pending(history.agenda)
        operator.sleepers.add(history, scope, self._wake)
        self.until(origin + operator.scan.high, operator.scan.window.days)

    def __call__(self, value: Value) -> None:
        if not self.rest.promised:
            self.release()
            self.operator.sleepers.remove(self.history, self.scope, self._wake)
            self.rest.settle(value)

    def _wake(self, index: Any) -> None:
        if not self.rest.promised:
            value = self.operator._walk(self.scope, self.origin, max(index, self.index), self.rest)
            if value is not self.rest:
                self(value)


def _expire(waiters: dict[Pending, Listener], rest: Pending, value: Value) -> None:
    rest.agenda.remove(waiters, rest)
    rest.settle(value)
