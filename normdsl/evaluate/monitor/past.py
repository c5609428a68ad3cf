"""Backward operators, each kept up to date from step to step in constant time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeAlias

from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.pending import Value, both, either, when_settled
from normdsl.evaluate.monitor.queues import KEY, TOTAL, Join, Queue, drop_before, entries, oldest, pop, push
from normdsl.language.core import Window

# Where a step lies, as a window measures it: its time, or its day number.
Position: TypeAlias = Callable[[Step], int]

# A run of steps, for `since` and `until`: whether the way leads through it, and whether it reaches a goal.
Stretch: TypeAlias = tuple[Value, Value]

# What a step adds to an aggregate that passes over it.
NOTHING: Any = ...


def join_back(older: Stretch, newer: Stretch) -> Stretch:
    return both(older[0], newer[0]), either(newer[1], both(newer[0], older[1]))


def contribution(where: Value, value: Value) -> Value:
    return value if where is True else None if where is None else NOTHING


def aggregate_join(function: str) -> Join:
    combiners: dict[str, Join] = {"sum": operator.add, "min": min, "max": max}
    return partial(_join, combiners.get(function))


def _join(combine: Join | None, older: Value, newer: Value) -> Value:
    if newer is NOTHING:
        return older
    if older is NOTHING or combine is None:
        return newer
    return None if older is None or newer is None else combine(older, newer)


def aggregate_result(function: str, total: Value) -> Value:
    if total is NOTHING:
        return 0 if function == "sum" else None
    return None if type(total) is float and not math.isfinite(total) else total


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
        self.update = carry if carried else hand_on

    def freeze(self, memory: list[Any], now: int) -> Hashable:
        value: Hashable = memory[self.slot]
        return value

    def thaw(self, frozen: Any, memory: list[Any], now: int) -> None:
        memory[self.slot] = frozen


class Sliding:
    """A backward window, as two queues: at `slot` the steps in it, and next the steps still too near."""

    update: Reader

    def __init__(self, slot: int, window: Window, join: Join) -> None:
        self.slot = slot
        self.low = window.low
        self.high = math.inf if window.high is None else window.high
        self.join = join

    def enter(self, inside: Queue, key: float, item: Any) -> Queue:
        if inside is not None and self.high == math.inf:
            return push(None, key, self.join(inside[TOTAL], item))
        return push(inside, key, item, self.join)

    def slide(self, memory: list[Any], now: int) -> None:
        inside, near = memory[self.slot], memory[self.slot + 1]
        while near is not None and now - near[KEY] >= self.low:
            inside = self.enter(inside, near[KEY], oldest(near))
            near = pop(near, self.join)
        memory[self.slot], memory[self.slot + 1] = drop_before(inside, now - self.high, self.join), near

    def freeze(self, memory: list[Any], now: int) -> Any:
        """Each remembered step's age and item, oldest first. In an endless window, all have one age."""
        self.slide(memory, now)
        inside, near = (
            [(now - key, item) for key, item in entries(queue)] for queue in memory[self.slot : self.slot + 2]
        )
        return (*((self.low if self.high == math.inf else age, item) for age, item in inside), *near)

    def thaw(self, frozen: Any, memory: list[Any], now: int) -> None:
        for age, item in frozen:
            slot = self.slot + (age < self.low)
            memory[slot] = push(memory[slot], now - age, item, self.join)


class Since(Sliding):
    """A backward Reach. `through` is None where it is always true."""

    def __init__(
        self, slot: int, window: Window, position: Position | None, through: Reader | None, goal: Reader
    ) -> None:
        super().__init__(slot, window, join_back)
        low, high, strict = self.low, self.high, window.strict

        def update(step: Step, scope: Environment) -> None:
            memory = step.memory
            now = step.time if position is None else position(step)
            inside = memory[slot]
            if low or (inside is not None and now - inside[0] > high):
                self.slide(memory, now)
                inside = memory[slot]
            value = False if inside is None else inside[1][1]
            if low and memory[slot + 1] is not None:
                value = both(memory[slot + 1][TOTAL][0], value)
            way = True if through is None else through(step, scope)
            hit = goal(step, scope)
            if way is not True or hit is not False:
                if not strict:
                    value = both(way, value) if low else either(hit, both(way, value))
                self._add(memory, now, way, hit)
            step.values[slot] = value

        self.update = update

    def _add(self, memory: list[Any], now: int, way: Value, hit: Value) -> None:
        slot = self.slot
        if way is False:
            memory[slot] = memory[slot + 1] = None
            if hit is False:
                return
            way = True
        if self.low:
            memory[slot + 1] = push(memory[slot + 1], now, (way, hit), join_back)
        else:
            memory[slot] = self.enter(memory[slot], now, (way, hit))

    def enter(self, inside: Queue, key: float, item: Stretch) -> Queue:
        if item[1] is True or inside is None:  # a true goal outlasts every older one
            return None if item[1] is False else push(None, key, (True, item[1]))
        if self.high == math.inf:
            return push(None, key, (True, join_back(inside[TOTAL], item)[1]))
        return push(inside, key, item, join_back)

    def freeze(self, memory: list[Any], now: int) -> Any:
        """Goals whose time in the window their neighbours cover are left out, which keeps the states few."""
        steps = super().freeze(memory, now)
        if any(item != (True, True) for _, item in steps):
            return steps
        if self.high == math.inf:
            return steps[:1]
        kept: list[Any] = []
        for step in steps:
            if len(kept) > 1 and kept[-2][0] - step[0] <= self.high - self.low + 1:
                kept.pop()
            kept.append(step)
        return tuple(kept)


class Totals(Sliding):
    """A `sum`, `min`, `max` or `latest` over a backward window. `item` reads a step's `contribution`."""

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
            inside = memory[slot]
            if low or (inside is not None and now - inside[0] > high):
                self.slide(memory, now)
                inside = memory[slot]
            total = NOTHING if inside is None else inside[1]
            step.values[slot] = when_settled(result, total) if waits else result(total)

        self.update = update

    def enter(self, inside: Queue, key: float, item: Value) -> Queue:
        return super().enter(None if self.latest else inside, key, item)
