"""A window, in the steps of a game's timetable."""

from __future__ import annotations

from functools import cache

import numpy as np

from normdsl.game.gates import LARGEST, Bounds, Circuit, Gate
from normdsl.game.interpreter import FUNCTION_NUMBERS
from normdsl.game.setting import Timetable
from normdsl.language import arrays, build, core
from normdsl.language.analysis.horizon import Horizon, Look, measure, widest
from normdsl.language.core import DAY, Days, Node, Window

MOST_STEPS = 5_000
"""How far a formula may look ahead."""
MOST_STEPS_BACK = 300_000

NEXT_STEP_EXISTS = build.negate(build.LAST)


class Unplayable(Exception):
    """Why a formula cannot be compiled. `reason` completes the sentence "it ..."."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason)
        self.reason, self.advice = reason, advice


class Windows:
    """An *age* is how many steps ago a formula is read. A negative one is still to come."""

    def __init__(self, circuit: Circuit, timetable: Timetable) -> None:
        self._circuit, self._timetable = circuit, timetable
        self.is_last = self.was_last(0)
        self.horizon = measure(widest, self._extend)
        self.steps = cache(self._steps)

    def _extend(self, look: Look, inner: Horizon) -> Horizon:
        """What an endless look back needs is in a register, so it counts as one step."""
        if look.node is NEXT_STEP_EXISTS:  # A game knows its last step.
            return inner
        if look.adjacent:
            return inner.extended(look.window, 1)
        low, high = self.steps(look.window)
        if high is None and look.window.forward:
            advice = "a game fines a breach when it is certain: give the window an end, as in `later[0, 10]`"
            raise Unplayable("looks ahead with no deadline", advice)
        return inner.extended(look.window, low + 1 if high is None else high)

    def wait(self, *nodes: Node) -> int:
        """After how many steps these have their final values."""
        return int(widest(map(self.horizon, nodes)).future)

    def reach(self, *nodes: Node) -> int:
        """At most how many steps lie between a cause and the verdict that it brings."""
        past, future = widest(map(self.horizon, nodes))
        for steps, most in ((future, MOST_STEPS), (past, MOST_STEPS_BACK)):
            if steps > most:
                message = f"looks {int(steps):,} steps away, and the limit is {most:,}"
                raise Unplayable(message, "shorten its windows, or lengthen the `tick`")
        return int(past + future)

    def _steps(self, window: Window) -> tuple[int, int | None]:
        """The nearest and the furthest step that may lie in the window."""
        tick = self._timetable.tick
        if window.days is None:
            low, high = -(-window.low // tick), None if window.high is None else window.high // tick
            return max(low, window.strict), high
        if window.high is None:
            raise Unplayable("has a window in days with no end", "give the window an end")
        return int(window.strict), (_longest_dates(window.high, window.days) * DAY - 1) // tick

    def was_last(self, age: int) -> Gate:
        return self._circuit.equal(self._circuit.step, self._circuit.constant(self._timetable.steps + age))

    def time(self, age: int) -> Gate:
        circuit, timetable = self._circuit, self._timetable
        return circuit.add(
            circuit.scale(circuit.step, timetable.tick), circuit.constant(timetable.time(-age))
        )

    def within(self, window: Window, age: int, distance: int) -> Gate:
        """Whether the step so far from the one at this age lies in its window."""
        circuit = self._circuit
        low, high = self.steps(window)
        if distance < low or (high is not None and distance > high):
            return circuit.false
        if window.days is None:
            return circuit.true
        days = self._days_apart(window, age, distance)
        return circuit.both(
            circuit.less(circuit.constant(window.low - 1), days), circuit.negate(self._beyond(window, days))
        )

    def closed(self, window: Window, age: int) -> Gate:
        """Whether no step to come can lie in a forward window that opened at this age.

        As in a log, one that ends after the game's last step stays open, even if no further step would be in it.
        """
        circuit, goes_on = self._circuit, self._circuit.negate(self.is_last)
        if window.high is None:
            return self.is_last
        if window.days is not None:
            now, soon = (self._beyond(window, self._days_apart(window, age, age + k)) for k in (0, 1))
            return circuit.either(now, circuit.both(soon, goes_on))
        left = window.high - age * self._timetable.tick
        return circuit.true if left <= 0 else goes_on if left < self._timetable.tick else circuit.false

    def _days_apart(self, window: Window, age: int, distance: int) -> Gate:
        assert window.days is not None
        ages = (age - distance, age) if window.forward else (age, age + distance)
        later, earlier = (self.day_number(self.time(one), window.days) for one in ages)
        return self._circuit.subtract(later, earlier)

    def _beyond(self, window: Window, days: Gate) -> Gate:
        assert window.high is not None
        return self._circuit.less(self._circuit.constant(window.high), days)

    def quotient(self, gate: Gate, divisor: int) -> Gate:
        bounds = Bounds(-LARGEST, LARGEST, True, gate.bounds.certain)
        return self._circuit.call(FUNCTION_NUMBERS["div"], (gate, self._circuit.constant(divisor)), bounds)

    def remainder(self, gate: Gate, divisor: int) -> Gate:
        bounds = Bounds(0, divisor - gate.bounds.whole, gate.bounds.whole, gate.bounds.certain)
        return self._circuit.call(FUNCTION_NUMBERS["mod"], (gate, self._circuit.constant(divisor)), bounds)

    def days_from_monday(self, time: Gate) -> Gate:
        """The dates since the Monday before 1970 began."""
        return self._circuit.add(self.quotient(time, DAY), self._circuit.constant(core.EPOCH_WEEKDAY - 1))

    def day_number(self, time: Gate, days: Days) -> Gate:
        """As `arrays.day_number`."""
        circuit, date = self._circuit, self.quotient(time, DAY)
        if not days.working:
            return date
        count = self.days_from_monday(time)
        this_week = circuit.minimum(self.remainder(count, 7), circuit.constant(4))
        monday = int(arrays.day_number((1 - core.EPOCH_WEEKDAY) * DAY, Days(True)))
        days_off = [day for day in days.holidays if np.is_busday(np.datetime64(day, "D"))]
        passed = circuit.sum(circuit.less(circuit.constant(day - 1), date) for day in days_off)
        weeks = circuit.scale(self.quotient(count, 7), 5)
        return circuit.subtract(circuit.sum([circuit.constant(monday), weeks, this_week]), passed)


def _longest_dates(high: int, days: Days) -> int:
    """At most how many dates have day numbers within `high` of one another."""
    if not days.working or high > MOST_STEPS:
        return high + 1
    room = 3 * (high + 2 + len(days.holidays)) + 7
    dates = np.unique([np.arange(day - room, day + room) for day in days.holidays or (0,)])
    numbers = arrays.day_number(dates * DAY, days)
    return int((dates[numbers.searchsorted(numbers + high, "right") - 1] - dates).max()) + 1
