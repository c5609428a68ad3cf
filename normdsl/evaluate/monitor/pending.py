"""Values, promises of values that later steps will settle, and the agenda that settles them.

A `Pending` is a promise: it is settled once, and then calls its listeners. `both` and `either` are Kleene's `and` and
`or`, extended to promises, and `when_settled` extends any other function. Together they build a dataflow graph for the
part of a formula that the log has not decided yet. A value that is already decided builds nothing.

Listeners are never called directly. They are queued on the `Agenda`, so a chain of promises of any length settles
without recursion. The agenda also has the clock, a heap of deadlines, and an undo log for trials.
"""

from __future__ import annotations

import enum
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from heapq import heappop, heappush
from typing import Any, Final, TypeAlias, TypeVar, final

from normdsl.evaluate.monitor.operators import day_of
from normdsl.language.core import Days


class Nothing(enum.Enum):
    """What a step adds to an aggregate that passes over it. That differs from None, which makes the total unknown."""

    NOTHING = enum.auto()


NOTHING: Final = Nothing.NOTHING


class Mark(enum.Enum):
    """What stands in the place of a value of an open sort, and equals none."""

    NO_ITEM = "an argument that was an empty list"
    UNSEEN = "a quantifier's unseen value, which is unknown as a term"
    OTHER = "in a slice, any value that has no slice of its own"
    ANY = "in a path through a tree, every value"

    __hash__ = object.__hash__  # An enum's own is written in Python, and these are looked up at every step.


# A settled value. None is unknown, which is final: no later step changes it.
Scalar: TypeAlias = bool | int | float | str | Nothing | Mark | None
Value: TypeAlias = "Scalar | Pending"
Listener: TypeAlias = Callable[[Scalar], object]
# A time or a day, a number that breaks ties, the call to make once it is past, and the agent whose history waits.
Deadline: TypeAlias = tuple[float, int, Listener, Hashable]
# A heap for times, and one for each way to number days.
Deadlines: TypeAlias = dict[Days | None, list[Deadline]]

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")


class Agenda:
    """The clock, the deadlines that wait for it, and the listeners that are `ready` to be called.

    `time + offset` is the local time. `undo` is None, except during a trial. Whatever outlives a step is changed
    through `put`, `remove` or `on_undo`, so that a trial can be undone. If the log is `open`, it may go on after it
    is closed.

    `occasions` has each `verdicts.Occasion` that waits for its verdict. `sealed` is set only in a trial: it is a
    whole-number time at which a history that has a step is known to have no other (see `Watch.seal`).

    `endless` has listeners that wait for the log's end. `pins` has the times at which something that waits may still
    read any agent's history.
    """

    CHANGING = ("time", "offset", "closed", "occasions", "endless", "pins", "_deadlines", "_order")

    def __init__(self, *, open: bool = False) -> None:
        self.time: float = -math.inf
        self.offset = 0
        self.closed = False
        self.ready: deque[tuple[Listener, Scalar]] = deque()
        self.undo: list[tuple[Callable[..., object], tuple[object, ...]]] | None = None
        self._open = open
        self.occasions: dict[Any, None] = {}
        self.sealed: float = -math.inf
        self.endless: dict[Any, None] = {}
        self.pins: dict[Any, int] = {}
        self._deadlines: Deadlines = {}
        # A trial's own deadlines are kept apart, since a push onto a heap cannot be undone cheaply.
        self._tried: Deadlines = {}
        self._order = 0

    def begin_trial(self) -> None:
        """Log each change from here on, until `undo_trial`."""
        self.undo = [(setattr, (self, "time", self.time)), (setattr, (self, "offset", self.offset))]

    def undo_trial(self) -> None:
        undo, self.undo = self.undo, None
        self.ready.clear()
        self._tried.clear()
        self.sealed = -math.inf
        for function, arguments in reversed(undo or ()):
            function(*arguments)

    def on_undo(self, function: Callable[..., object], *arguments: object) -> None:
        """In a trial, log the call that reverses a change."""
        if self.undo is not None:
            self.undo.append((function, arguments))

    def put(self, mapping: dict[_Key, _Item], key: _Key, value: _Item) -> None:
        if self.undo is not None:
            if key in mapping:
                self.on_undo(mapping.__setitem__, key, mapping[key])
            else:
                self.on_undo(mapping.pop, key)
        mapping[key] = value

    def remove(self, mapping: dict[_Key, _Item], key: _Key) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping.pop(key))

    def after(self, deadline: float, days: Days | None, listener: Listener, agent: Hashable = None) -> None:
        """Call `listener` with `beyond` once the clock is strictly past a time or a day, or the log ends.

        An endless deadline would stay for ever, so its owner keeps it and looks at it when the log ends.
        `agent` is the key of the history that waits, if only one does.
        """
        if self.closed or deadline < self._now(days):
            self.ready.append((listener, self.beyond(deadline, days)))
        elif deadline != math.inf:
            self._order += 1
            heaps = self._deadlines if self.undo is None else self._tried
            heappush(heaps.setdefault(days, []), (deadline, self._order, listener, agent))

    def keep_only(self, agent: Hashable) -> None:
        """For the rest of a trial, pass over the deadlines of all histories but this agent's."""
        self.on_undo(setattr, self, "_deadlines", self._deadlines)
        self._deadlines = {
            days: sorted(entry for entry in heap if entry[3] == agent)
            for days, heap in self._deadlines.items()
        }

    def has_due(self) -> bool:
        """Whether any deadline is at the clock's very time."""
        real, tried = self._deadlines.get(None), self._tried.get(None)
        return bool((real and real[0][0] == self.time) or (tried and tried[0][0] == self.time))

    def due(self) -> Iterator[Listener]:
        """The listeners of the deadlines at the clock's very time, which are at the top of their heaps."""
        for heap in (self._deadlines.get(None, []), self._tried.get(None, [])):
            places = [0]
            for place in places:
                if place < len(heap) and heap[place][0] == self.time:
                    yield heap[place][2]
                    places += 2 * place + 1, 2 * place + 2

    def soonest(self) -> list[tuple[int, Days | None]]:
        """The first deadline of each heap, with the way in which it numbers days."""
        return [(int(heap[0][0]), days) for days, heap in self._heaps() if heap]

    def _heaps(self) -> list[tuple[Days | None, list[Deadline]]]:
        return [*self._deadlines.items(), *self._tried.items()]

    def beyond(self, deadline: float, days: Days | None) -> bool | None:
        """The truth of "a step after the logged ones is in the window that ends at this deadline".

        It is false once the window is over, and unknown if the log ends before that. For an endless window, it is
        unknown only if the log is open.
        """
        if deadline == math.inf:
            return None if self._open else False
        now = self._now(days)
        return None if now < deadline or (days is not None and now == deadline) else False

    def move(self, time: int, offset: int) -> None:
        """Set the clock, and call the listeners of the deadlines that it is now strictly past."""
        self.time, self.offset = time, offset
        for days, deadlines in self._heaps() if self._tried else self._deadlines.items():
            now = self._now(days)
            while deadlines and deadlines[0][0] < now:
                _, _, listener, _ = entry = heappop(deadlines)
                self.on_undo(heappush, deadlines, entry)
                self.ready.append((listener, False))
        if self.ready:
            self.run()

    def close(self) -> None:
        """End the log, and call the listeners of all the deadlines that are left."""
        self.closed = True
        for days, deadlines in self._deadlines.items():
            self.ready.extend(
                (call, self.beyond(deadline, days)) for deadline, _, call, _ in sorted(deadlines)
            )
        self._deadlines.clear()
        self.ready.extend((call, self.beyond(math.inf, None)) for call in self.endless)
        self.run()

    def run(self) -> None:
        """Call the listeners that are ready, and those that they make ready, until none is left."""
        ready = self.ready
        while ready:
            listener, value = ready.popleft()
            listener(value)

    def _now(self, days: Days | None) -> float:
        return self.time if days is None else day_of(self.time + self.offset, days)


@final
class Pending:
    """A promise of a value.

    Once `promised`, it has its value or follows another Pending. Once it has its `value`, `listeners` is None.
    """

    __slots__ = ("agenda", "listeners", "promised", "value")

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.listeners: list[Listener] | None = []
        self.promised = False
        self.value: Scalar = None

    def then(self, listener: Listener) -> None:
        """Have the agenda call `listener` with the value, once there is one."""
        if self.listeners is None:
            self.agenda.ready.append((listener, self.value))
        else:
            self.listeners.append(listener)
            if self.agenda.undo is not None:
                self.agenda.on_undo(self.listeners.pop)

    def settle(self, value: Value) -> None:
        """Take this value, or follow it if it is pending. Only the first call counts."""
        if self.promised:
            return
        self.promised = True
        if self.agenda.undo is not None:
            self.agenda.on_undo(setattr, self, "promised", False)
        value = current(value)
        if type(value) is Pending:
            value.then(self._take)
        else:
            self._take(value)

    def _take(self, value: Scalar) -> None:
        listeners, self.listeners, self.value = self.listeners, None, value
        if self.agenda.undo is not None:
            self.agenda.on_undo(setattr, self, "listeners", listeners)
        for listener in listeners or ():
            self.agenda.ready.append((listener, value))


def current(value: Value) -> Value:
    """The settled value, if there is one by now."""
    return value.value if type(value) is Pending and value.listeners is None else value


class _Gate:
    """An `or` (if `decisive` is true) or an `and` that waits. Each side is pending or unknown, and one is pending.

    It is a class because a closure could not be pickled, and would give the garbage collector more to visit.
    """

    __slots__ = ("decisive", "left", "result", "right")

    def __init__(self, decisive: bool, left: Value, right: Value) -> None:
        self.decisive, self.left, self.right = decisive, left, right
        if type(left) is Pending:
            left.then(self)
            self.result = Pending(left.agenda)
            if type(right) is Pending:
                right.then(self)
        else:
            assert type(right) is Pending
            right.then(self)
            self.result = Pending(right.agenda)

    def __call__(self, value: Scalar) -> None:
        left, right = current(self.left), current(self.right)
        if value is self.decisive:
            self.result.settle(value)
        elif type(left) is not Pending and type(right) is not Pending:
            self.result.settle((either if self.decisive else both)(left, right))


def both(left: Value, right: Value) -> Value:
    """Kleene's `and`. It settles as soon as either side is false."""
    if left is False or right is True or left is right:
        return left
    return right if right is False or left is True else _connect(False, left, right)


def either(left: Value, right: Value) -> Value:
    """Kleene's `or`. It settles as soon as either side is true."""
    if left is True or right is False or left is right:
        return left
    return right if right is True or left is False else _connect(True, left, right)


def _connect(decisive: bool, left: Value, right: Value) -> Value:
    if current(left) is left and current(right) is right:
        return _Gate(decisive, left, right).result
    return (either if decisive else both)(current(left), current(right))


def plus(left: int | None, right: int | None) -> int | None:
    """The sum of two counts or truths, which is unknown if either is."""
    return None if left is None or right is None else left + right


def when_settled(function: Callable[..., Value], *values: Value) -> Value:
    """`function` of the settled values: its result now if none is pending, and else a promise of it."""
    values = tuple(map(current, values))
    for value in values:
        if type(value) is Pending:
            result = Pending(value.agenda)
            value.then(partial(_settle_with, result, function, values))
            return result
    return function(*values)


def _settle_with(
    result: Pending, function: Callable[..., Value], values: tuple[Value, ...], _: Scalar
) -> None:
    result.settle(when_settled(function, *values))
