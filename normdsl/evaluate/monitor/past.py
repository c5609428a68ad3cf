"""The backward operators, each kept up to date from step to step in amortised constant time.

`previous` and `prior` are a `Latch`. `since` (and so `once` and `historically`) and the aggregates are sliding-window
aggregations, over the queues of `queues`. For `since` the items are `Stretch`es: joining two is associative, so the
total of the steps in the window is the operator's value, and it works as well with unknown and pending truths.

A window `[low, high]` has two queues, keyed by position: the steps `inside` it, and the steps still too `near`, less
than `low` ago. Steps pass from the second to the first, and are dropped when they are more than `high` ago. A step
that cannot change the total is never queued. An endless window drops nothing, so its `inside` is just the total.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Final, Generic, Protocol, TypeAlias

from normdsl.evaluate.monitor.history import Environment, Memory, Reader, Step, Update
from normdsl.evaluate.monitor.pending import NOTHING, Scalar, Value, both, either, when_settled
from normdsl.evaluate.monitor.queues import (
    KEY,
    TOTAL,
    Item,
    Join,
    Queue,
    drop_before,
    oldest,
    pop,
    push,
)
from normdsl.language.core import Window

# Where a step lies, as a window measures it: its time, or its day number.
Position: TypeAlias = Callable[[Step], int]

# What `since` or `until` needs to know of a run of steps. The *way* is whether `through` holds at all of them. The
# *hit* is whether `goal` holds at one, and `through` at all those between it and the step that is being read.
Stretch: TypeAlias = tuple[Value, Value]
WAY: Final = 0
HIT: Final = 1

# The steps that a window remembers, oldest first: each one's age and item.

_COMBINERS: dict[str, Callable[..., Scalar]] = {"sum": operator.add, "min": min, "max": max}


def join_back(older: Stretch, newer: Stretch) -> Stretch:
    """Two adjacent runs as one, seen from a later step."""
    (older_way, older_hit), (newer_way, newer_hit) = older, newer
    return both(older_way, newer_way), either(newer_hit, both(newer_way, older_hit))


def contribution(where: Scalar, value: Scalar) -> Scalar:
    """What a step adds to an aggregate, given the aggregate's condition and term there."""
    return value if where is True else None if where is None else NOTHING


def aggregate_join(function: str) -> Join[Value]:
    """The join of two settled contributions to a `sum`, `min`, `max` or `latest`."""
    return partial(_join, _COMBINERS.get(function))


def _join(combine: Callable[..., Scalar] | None, older: Value, newer: Value) -> Value:
    if newer is NOTHING:
        return older
    if older is NOTHING or combine is None:
        return newer
    return None if older is None or newer is None else combine(older, newer)


def aggregate_result(function: str, total: Value) -> Value:
    """An aggregate's value, from the settled total of its contributions."""
    if total is NOTHING:
        return 0 if function == "sum" else None
    return None if type(total) is float and not math.isfinite(total) else total


class PastOperator(Protocol):
    """A backward operator. `update` puts its value at each step into `step.values[slot]`."""

    slot: int
    update: Update


class Latch:
    """A value from an earlier step: the previous one's, or if `carried` the latest that was known."""

    def __init__(self, slot: int, operand: Reader, *, carried: bool = False) -> None:
        def hand_on(step: Step, scope: Environment) -> None:
            memory = step.memory
            step.values[slot] = memory[slot]
            memory[slot] = operand(step, scope)

        def carry(step: Step, scope: Environment) -> None:
            value = operand(step, scope)
            if value is not None:
                step.memory[slot] = value
            step.values[slot] = step.memory[slot]

        self.slot = slot
        self.update: Update = carry if carried else hand_on


class Sliding(Generic[Item]):
    """A backward window. Its `inside` queue is at `slot` of the memory, and its `near` queue at the next."""

    update: Update

    def __init__(self, slot: int, window: Window, join: Join[Item]) -> None:
        self.slot = slot
        self.low = window.low
        self.high = math.inf if window.high is None else window.high
        self.join: Join[Item] = join

    def enter(self, inside: Queue[Item] | None, key: float, item: Item) -> Queue[Item] | None:
        """The `inside` queue with one more step."""
        if inside is not None and self.high == math.inf:
            return push(None, key, self.join(inside[TOTAL], item))
        return push(inside, key, item, self.join)

    def slide(self, memory: Memory, now: int) -> None:
        """Move the window to this position."""
        inside: Queue[Item] | None = memory[self.slot]
        near: Queue[Item] | None = memory[self.slot + 1]
        while near is not None and now - near[KEY] >= self.low:
            inside = self.enter(inside, near[KEY], oldest(near))
            near = pop(near, self.join)
        memory[self.slot], memory[self.slot + 1] = drop_before(inside, now - self.high, self.join), near


class Since(Sliding[Stretch]):
    """`through since goal`. `through` is None where it is always true, and `position` where it is the time."""

    def __init__(
        self, slot: int, window: Window, position: Position | None, through: Reader | None, goal: Reader
    ) -> None:
        super().__init__(slot, window, join_back)
        low, high, strict = self.low, self.high, window.strict

        def update(step: Step, scope: Environment) -> None:
            memory = step.memory
            now = step.time if position is None else position(step)
            inside: Queue[Stretch] | None = memory[slot]
            if low or (inside is not None and now - inside[KEY] > high):
                self.slide(memory, now)
                inside = memory[slot]
            value = False if inside is None else inside[TOTAL][HIT]
            if low and memory[slot + 1] is not None:
                value = both(memory[slot + 1][TOTAL][WAY], value)
            way = True if through is None else through(step, scope)
            hit = goal(step, scope)
            if way is not True or hit is not False:
                if not strict:
                    value = both(way, value) if low else either(hit, both(way, value))
                self._add(memory, now, way, hit)
            step.values[slot] = value

        self.update = update

    def _add(self, memory: Memory, now: int, way: Value, hit: Value) -> None:
        slot = self.slot
        if way is False:  # No older goal can be reached again.
            memory[slot] = memory[slot + 1] = None
            if hit is False:
                return
            way = True
        if self.low:
            memory[slot + 1] = push(memory[slot + 1], now, (way, hit), join_back)
        else:
            memory[slot] = self.enter(memory[slot], now, (way, hit))

    def enter(self, inside: Queue[Stretch] | None, key: float, item: Stretch) -> Queue[Stretch] | None:
        _, hit = item
        if hit is True or inside is None:  # A true goal outlasts every older one.
            return None if hit is False else push(None, key, (True, hit))
        if self.high == math.inf:
            return push(None, key, (True, join_back(inside[TOTAL], item)[HIT]))
        return push(inside, key, item, join_back)


class Totals(Sliding[Value]):
    """A `sum`, `min`, `max` or `latest` over a backward window.

    `item` reads a step's `contribution`, which may be pending only if the aggregate `waits`.
    """

    def __init__(
        self, slot: int, window: Window, position: Position | None, function: str, item: Reader, waits: bool
    ) -> None:
        join, result = aggregate_join(function), partial(aggregate_result, function)
        super().__init__(slot, window, partial(when_settled, join) if waits else join)
        self.latest = function == "latest" and not waits
        low, high = self.low, self.high

        def update(step: Step, scope: Environment) -> None:
            memory = step.memory
            now = step.time if position is None else position(step)
            value = item(step, scope)
            if value is not NOTHING:
                if low:
                    memory[slot + 1] = push(memory[slot + 1], now, value, self.join)
                else:
                    memory[slot] = self.enter(memory[slot], now, value)
            inside: Queue[Value] | None = memory[slot]
            if low or (inside is not None and now - inside[KEY] > high):
                self.slide(memory, now)
                inside = memory[slot]
            total = NOTHING if inside is None else inside[TOTAL]
            step.values[slot] = when_settled(result, total) if waits else result(total)

        self.update = update

    def enter(self, inside: Queue[Value] | None, key: float, item: Value) -> Queue[Value] | None:
        return super().enter(None if self.latest else inside, key, item)
