"""Periodic duties, whose periods pass whether or not a step falls in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from normdsl.evaluate.monitor.history import History, Reader, Step
from normdsl.evaluate.monitor.pending import Pending, Value, current, either
from normdsl.evaluate.monitor.queues import oldest, pop, push
from normdsl.evaluate.monitor.verdicts import when_judged
from normdsl.semantics.model import Verdict


class Period(NamedTuple):
    """A running period. `rests` are what its steps to come add to its requirement, unless and otherwise."""

    begin: int
    given: object
    condition: Value
    rests: tuple[Pending, ...]


class Duty:
    """One norm's spells. A history holds its running period, and the steps whose start or stop is pending.

    `readers` are those of the norm's six formulas. `report` takes the history, the opening step's time as
    it was given, the period's start and the verdict.
    """

    def __init__(
        self, length: int, readers: Sequence[Reader], report: Callable[[History, object, int, Verdict], None]
    ) -> None:
        self._length = length
        self._readers = readers
        self._report = report

    def step(self, history: History, step: Step) -> None:
        period, backlog = history.spells.get(self, (None, None))
        if period is None and backlog is None and self._readers[4](step, history.scope) is False:
            return
        truths = [read(step, history.scope) for read in self._readers]
        history.agenda.put(history.spells, self, (period, push(backlog, step.time, (step, truths))))
        if backlog is None:
            self._catch_up(history)

    def close(self, history: History) -> None:
        period, _ = history.spells.get(self, (None, None))
        if period is not None:
            beyond = False if self._is_over(period, history.agenda.time) else None
            self._end(period, beyond, beyond)

    def _catch_up(self, history: History, _: object = None) -> None:
        period, backlog = history.spells[self]
        while backlog is not None:
            step, (condition, *parts, start, stop) = oldest(backlog)
            period = period and self._roll(history, period, step.time)
            switch = current(stop if period else start)
            if type(switch) is Pending:
                switch.then(partial(self._catch_up, history))
                break
            backlog = pop(backlog)
            if period is not None:
                period = self._add(period, parts)
                if switch is True:
                    self._end(period, False, not self._is_over(period, step.time))
                    period = None
            elif switch is True:
                period = self._add(self._begin(history, step.time, step.given, condition), parts)
        if backlog is None and period is not None:
            period = self._roll(history, period, history.agenda.time)
        history.agenda.put(history.spells, self, (period, backlog))

    def _tick(self, history: History, _: object) -> None:
        if history.spells[self][1] is None:
            self._catch_up(history)

    def _is_over(self, period: Period, time: float) -> bool:
        """A whole-number time is all of its unit, so there a period is over at its last time."""
        return time + isinstance(period.given, int) >= period.begin + self._length

    def _roll(self, history: History, period: Period, time: float) -> Period:
        while (begin := period.begin + self._length) <= time:
            self._end(period, False, False)
            period = self._begin(history, begin, period.given, period.condition)
        return period

    def _begin(self, history: History, begin: int, given: object, condition: Value) -> Period:
        agenda = history.agenda
        rests = tuple(Pending(agenda) for _ in range(3))
        when_judged((condition, *rests), partial(self._report, history, given, begin))
        if agenda.time < begin + self._length and not agenda.closed:
            agenda.after(begin + self._length - 1, None, partial(self._tick, history))
        return Period(begin, given, condition, rests)

    @staticmethod
    def _add(period: Period, parts: Sequence[Value]) -> Period:
        rests = list(period.rests)
        for place, part in enumerate(parts):
            if part is not False:
                rests[place] = Pending(period.rests[place].agenda)
                period.rests[place].settle(either(part, rests[place]))
        return period._replace(rests=tuple(rests))

    @staticmethod
    def _end(period: Period, beyond: bool | None, unless: bool | None) -> None:
        for rest, value in zip(period.rests, (beyond, unless, beyond), strict=True):
            rest.settle(value)
