"""A backward operator as a function from one state to the next, so that each slice can have a state of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.past import Position, Since, Totals
from normdsl.evaluate.monitor.pending import Value, both, current, either
from normdsl.evaluate.monitor.queues import TOTAL, same_items


class Recurrence(Protocol):
    """States are immutable, and `start` is the one before the first step."""

    start: Any

    def advance(self, state: Any, step: Step, scope: Environment) -> tuple[Value, Any]:
        """The operator's value at the next step, and the state after it."""

    def idle(self, state: Any, step: Step) -> tuple[Value, Any]:
        """The same, for a step that is known to be neutral, like any that were passed over."""

    def same(self, state: Any, other: Any) -> bool:
        """Whether two states that are as of one step will give the same values."""


class EndlessSince:
    """`since` with no bounds. Its state is its value, but for a strict one's being a step behind."""

    def __init__(self, start: Value, through: Reader, goal: Reader, strict: bool) -> None:
        self.start = start
        self._through, self._goal, self._strict = through, goal, strict

    def advance(self, state: Any, step: Step, scope: Environment) -> tuple[Value, Any]:
        after = self._goal(step, scope)
        if after is not True and state is not False and state is not after:
            after = either(after, both(self._through(step, scope), state))
        return state if self._strict else after, after

    def idle(self, state: Any, step: Step) -> tuple[Value, Any]:
        return state, state

    def same(self, state: Any, other: Any) -> bool:
        return current(state) is current(other)


def operand(place: int) -> Reader:
    """How the operator of a `Windowed` reads an operand. Its own slot is 0, and its position is the time."""
    return lambda step, scope: step.values[1 + place]


class Windowed:
    """An operator of `past`, whose two queues are the state. It is run on a scratch step.

    `operands` read what it takes from a step, and `neutral` is what they give at a neutral one.
    """

    def __init__(
        self,
        operator: Since | Totals,
        start: Sequence[object],
        position: Position,
        operands: Sequence[Reader],
        neutral: Sequence[Value],
    ) -> None:
        self.start = start
        self._operator = operator
        self._position = position
        self._operands = list(enumerate(operands, 1))
        self._neutral = dict(enumerate(neutral, 1))
        self._scratch = Step(0, 0, frozenset(), None, {})

    def advance(self, state: Any, step: Step, scope: Environment) -> tuple[Value, Any]:
        return self._run(state, step, {place: read(step, scope) for place, read in self._operands})

    def idle(self, state: Any, step: Step) -> tuple[Value, Any]:
        return self._run(state, step, self._neutral)

    def _run(self, state: Any, step: Step, values: dict[int, Value]) -> tuple[Value, Any]:
        scratch = self._scratch
        scratch.time, scratch.values, scratch.memory = self._position(step), values, [*state]
        self._operator.update(scratch, None)  # type: ignore[arg-type]
        inside, near = scratch.memory
        return values[0], state if inside is state[0] and near is state[1] else (inside, near)

    def same(self, state: Any, other: Any) -> bool:
        if not same_items(state[1], other[1]):
            return False
        # An endless window has only a total, and it does not matter how old that is.
        if self._operator.high == float("inf") and state[0] and other[0]:
            return bool(state[0][TOTAL] == other[0][TOTAL])
        return same_items(state[0], other[0])
