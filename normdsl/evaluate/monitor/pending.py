"""Values that later steps will settle, and the agenda that settles them."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from heapq import heappop, heappush
from typing import Any, TypeAlias

from normdsl.evaluate.monitor.operators import day_of
from normdsl.language.core import Days

# True, False, a number or a text; None for unknown; or a Pending that will become one of those.
Value: TypeAlias = Any
Listener: TypeAlias = Callable[[Value], object]


class Agenda:
    """The clock, the deadlines that wait for it, and the work that is ready to run.

    Whatever outlives a step is changed through `put`, `remove` or `on_undo`, so that a `trial` can be undone.
    It holds no closure, so that it can be pickled.
    """

    CHANGING = ("time", "offset", "closed", "_deadlines", "_order")

    def __init__(self, *, open: bool = False) -> None:
        self.time: float = -math.inf
        self.offset = 0
        self.closed = False
        self.ready: deque[tuple[Listener, Value]] = deque()
        self.undo: list[tuple[Any, ...]] | None = None
        self._open = open
        self._deadlines: dict[Days | None, list[tuple[float, int, Listener]]] = {}
        self._order = 0

    def on_undo(self, *call: Any) -> None:
        if self.undo is not None:
            self.undo.append(call)

    def put(self, mapping: dict[Any, Any], key: object, value: object) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping[key])
        else:
            self.on_undo(mapping.pop, key)
        mapping[key] = value

    def remove(self, mapping: dict[Any, Any], key: object) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping.pop(key))

    @contextmanager
    def trial(self) -> Iterator[None]:
        undo = self.undo = [(setattr, self, "time", self.time), (setattr, self, "offset", self.offset)]
        try:
            yield
        finally:
            self.undo = None
            self.ready.clear()
            for function, *arguments in reversed(undo):
                function(*arguments)

    def after(self, deadline: float, days: Days | None, listener: Listener) -> None:
        """Call `listener` with `beyond` once the clock is strictly past a time or a day, or the log ends.

        An endless deadline would stay for ever, so its owner keeps it and looks at it when the log ends.
        """
        if self.closed or deadline < self._reading(days):
            self.ready.append((listener, self.beyond(deadline, days)))
        elif self.undo is None and deadline != math.inf:  # in a trial, the clock does not move again
            self._order += 1
            heappush(self._deadlines.setdefault(days, []), (deadline, self._order, listener))

    def beyond(self, deadline: float, days: Days | None) -> bool | None:
        """Whether a step that is not logged falls in a finished window: False, or unknown if it is open."""
        if deadline == math.inf:
            return None if self._open else False
        now = self._reading(days)
        return None if now < deadline or (days is not None and now == deadline) else False

    def move(self, time: int, offset: int) -> None:
        self.time, self.offset = time, offset
        for days, deadlines in self._deadlines.items():
            now = self._reading(days)
            while deadlines and deadlines[0][0] < now:
                entry = heappop(deadlines)
                self.on_undo(heappush, deadlines, entry)
                self.ready.append((entry[2], False))
        if self.ready:
            self.run()

    def close(self) -> None:
        self.closed = True
        for days, deadlines in self._deadlines.items():
            self.ready.extend((call, self.beyond(deadline, days)) for deadline, _, call in sorted(deadlines))
        self._deadlines.clear()
        self.run()

    def run(self) -> None:
        ready = self.ready
        while ready:
            listener, value = ready.popleft()
            listener(value)

    def _reading(self, days: Days | None) -> float:
        return self.time if days is None else day_of(self.time + self.offset, days)


class Pending:
    """A value that is not settled yet. Once `promised`, it has its value or follows another Pending."""

    __slots__ = ("agenda", "listeners", "promised", "value")

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.listeners: list[Listener] | None = []
        self.promised = False
        self.value: Value = None

    def then(self, listener: Listener) -> None:
        if self.listeners is None:
            self.agenda.ready.append((listener, self.value))
        else:
            self.listeners.append(listener)
            self.agenda.on_undo(self.listeners.pop)

    def settle(self, value: Value) -> None:
        """Only the first call counts."""
        if self.promised:
            return
        self.promised = True
        self.agenda.on_undo(setattr, self, "promised", False)
        value = current(value)
        if type(value) is Pending:
            value.then(self._take)
        else:
            self._take(value)

    def _take(self, value: Value) -> None:
        listeners, self.listeners, self.value = self.listeners, None, value
        self.agenda.on_undo(setattr, self, "listeners", listeners)
        for listener in listeners or ():
            self.agenda.ready.append((listener, value))


def current(value: Value) -> Value:
    """The settled value, if there is one by now."""
    return value.value if type(value) is Pending and value.listeners is None else value


class _Gate:
    """An `and` or an `or` that waits. It is no closure, which would give the garbage collector more to visit."""

    __slots__ = ("decisive", "left", "result", "right")

    def __init__(self, decisive: bool, left: Value, right: Value) -> None:
        self.decisive, self.left, self.right = decisive, left, right
        self.result = Pending((right if left is None else left).agenda)
        for side in (left, right):
            if side is not None:
                side.then(self)

    def __call__(self, value: Value) -> None:
        left, right = current(self.left), current(self.right)
        if value is self.decisive:
            self.result.settle(value)
        elif type(left) is not Pending and type(right) is not Pending:
            self.result.settle((either if self.decisive else both)(left, right))


def both(left: Value, right: Value) -> Value:
    if left is False or right is True or left is right:
        return left
    return right if right is False or left is True else _connect(False, left, right)


def either(left: Value, right: Value) -> Value:
    if left is True or right is False or left is right:
        return left
    return right if right is True or left is False else _connect(True, left, right)


def _connect(decisive: bool, left: Value, right: Value) -> Value:
    if current(left) is left and current(right) is right:
        return _Gate(decisive, left, right).result
    return (either if decisive else both)(current(left), current(right))


def when_settled(function: Callable[..., Value], *values: Value) -> Value:
    """`function` of the values, at once if none is pending."""
    values = tuple(map(current, values))
    for value in values:
        if type(value) is Pending:
            result = Pending(value.agenda)
            value.then(partial(_settle_with, result, function, values))
            return result
    return function(*values)


def _settle_with(
    result: Pending, function: Callable[..., Value], values: tuple[Value, ...], _: Value
) -> None:
    result.settle(when_settled(function, *values))
