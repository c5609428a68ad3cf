"""Periodic duties, whose periods pass whether or not a step falls in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.pending import Pending, Value, both, current, either
from normdsl.evaluate.monitor.program import Program
from normdsl.evaluate.monitor.queues import oldest, pop, push
from normdsl.evaluate.monitor.verdicts import when_judged
from normdsl.language import build
from normdsl.language.core import Node, Var
from normdsl.language.model import Verdict
from normdsl.language.periodic import split_condition


class Period(NamedTuple):
    """A running period of the spell that the step `opening` opened.

    `agent` is as that step spelt it. `held` has the parts of the condition: the carried states as of the spell's
    latest step, and the others as of its first.
    `rests` are what its steps to come add to its requirement, unless and otherwise.
    """

    begin: int
    opening: Step
    agent: Hashable
    held: Mapping[Var, Value]
    condition: Pending
    rests: tuple[Pending, ...]


class Duty:
    """One norm's spells. A history holds its running period, and the steps whose start or stop is pending.

    `formulas` are the norm's six. `report` takes the opening step's agent and time as
    they were given, the period's start and the verdict.
    """

    def __init__(
        self,
        length: int,
        formulas: Sequence[Node],
        program: Program,
        report: Callable[[Hashable, object, int, Verdict], None],
    ) -> None:
        self._length = length
        formula, standing, opening = split_condition(formulas[0])
        self._condition = program.reader(formula)
        self._standing = {variable: program.reader(node) for variable, node in standing.items()}
        self._parts = self._standing | {variable: program.reader(node) for variable, node in opening.items()}
        *self._consequences, self._start, self._stop = map(program.reader, formulas[1:])
        self._is_last = program.reader(build.LAST)
        self._report = report

    def step(self, history: History, agent: Hashable, step: Step) -> None:
        period, backlog = history.spells.get(self, (None, None))
        if period is None and backlog is None and self._start(step, history.scope) is False:
            return
        held = {variable: read(step, history.scope) for variable, read in self._parts.items()}
        truths = [read(step, history.scope) for read in (*self._consequences, self._start, self._stop)]
        *_, start, stop = truths
        may_do_both = start is not False and (stop is True or type(stop) is Pending)
        truths.append(both(stop, self._is_last(step, history.scope)) if may_do_both else False)
        history.agenda.put(
            history.spells, self, (period, push(backlog, step.time, (step, agent, held, truths)))
        )
        if backlog is None:
            self._catch_up(history)

    def close(self, history: History) -> None:
        period, _ = history.spells.get(self, (None, None))
        if period is not None:
            beyond = False if self._is_over(period, history.agenda.time) else None
            self._end(history, period, beyond, beyond)

    def _catch_up(self, history: History, _: object = None) -> None:
        period, backlog = history.spells[self]
        while backlog is not None:
            step, agent, held, (*parts, start, stop, closes_history) = oldest(backlog)
            period = period and self._roll(history, period, step.time)
            running = period is not None or current(start)
            closes = running is True and current(closes_history if period is None else stop)
            awaited = closes if running is True else running
            if type(awaited) is Pending:
                awaited.then(partial(self._catch_up, history))
                break
            backlog = pop(backlog)
            if period is not None:
                standing = {variable: held[variable] for variable in self._standing}
                period = self._add(history, period, {**period.held, **standing}, parts, step)
            elif running is True:
                period = self._add(
                    history, self._begin(history, step.time, step, agent, held), held, parts, step
                )
            if period is not None and closes is True:
                self._end(history, period, False, not self._is_over(period, step.time))
                period = None
        if backlog is None and period is not None:
            period = self._roll(history, period, history.agenda.time)
        history.agenda.put(history.spells, self, (period, backlog))

    def _tick(self, history: History, _: object) -> None:
        if history.spells[self][1] is None:
            self._catch_up(history)

    def _is_over(self, period: Period, time: float) -> bool:
        """A whole-number time is all of its unit, so there a period is over at its last time."""
        return time + isinstance(period.opening.given, int) >= period.begin + self._length

    def _roll(self, history: History, period: Period, time: float) -> Period:
        while (begin := period.begin + self._length) <= time:
            self._end(history, period, False, False)
            period = self._begin(history, begin, period.opening, period.agent, period.held)
        if period.begin < time:
            self._read_condition(history, period)
        return period

    def _begin(
        self, history: History, begin: int, opening: Step, agent: Hashable, held: Mapping[Var, Value]
    ) -> Period:
        agenda = history.agenda
        rests = tuple(Pending(agenda) for _ in range(3))
        period = Period(begin, opening, agent, held, Pending(agenda), rests)
        if not self._standing:
            self._read_condition(history, period)
        elif agenda.time == begin and not agenda.closed:
            # A step may still come at the period's very start, and change a carried state.
            agenda.after(begin, None, partial(self._tick, history))
        when_judged((period.condition, *rests), partial(self._report, agent, opening.given, begin))
        if agenda.time < begin + self._length and not agenda.closed:
            agenda.after(begin + self._length - 1, None, partial(self._tick, history))
        return period

    def _read_condition(self, history: History, period: Period) -> None:
        if not period.condition.promised:
            period.condition.settle(self._condition(period.opening, Environment(history, period.held)))

    def _add(
        self, history: History, period: Period, held: Mapping[Var, Value], parts: Sequence[Value], step: Step
    ) -> Period:
        rests = list(period.rests)
        for place, part in enumerate(parts):
            if part is not False:
                rests[place] = Pending(history.agenda)
                period.rests[place].settle(either(part, rests[place]))
        period = Period(period.begin, period.opening, period.agent, held, period.condition, tuple(rests))
        if isinstance(step.given, int):  # No other step of this history can share a whole-number time.
            self._read_condition(history, period)
        return period

    def _end(self, history: History, period: Period, beyond: bool | None, unless: bool | None) -> None:
        self._read_condition(history, period)
        for rest, value in zip(period.rests, (beyond, unless, beyond), strict=True):
            rest.settle(value)
