"""Periodic duties, whose periods pass whether or not a step falls in them.

A *spell* runs from a step at which the duty's start holds to one at which its stop does. It is cut into periods of one
length, and each gets a verdict. A period's requirement, `unless` and `otherwise` each hold if they do at any of its
steps, so each is a promise that the steps add to and the period's end settles.

A step's start or stop may be pending, and until it settles nobody knows which period the later steps are in. So each
step is read when it arrives, joins a backlog, and leaves that in order. The agenda ends a period that no step ends.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.inputs import time_like
from normdsl.evaluate.monitor.pending import Pending, Value, both, current, either
from normdsl.evaluate.monitor.program import Program
from normdsl.evaluate.monitor.queues import Queue, oldest, pop, push
from normdsl.evaluate.monitor.verdicts import Occasion, Report
from normdsl.language import build
from normdsl.language.core import Node, Var
from normdsl.language.periodic import split_condition


class Period(NamedTuple):
    """A running period of the spell that the step `opening` opened.

    `agent` is as that step spelt it. `held` has the parts of the condition: the carried states as of the spell's
    latest step, and the others as of its first.
    `rests` are promises of what its steps to come add to its requirement, `unless` and `otherwise`.
    """

    begin: int
    opening: Step
    agent: Hashable
    held: Mapping[Var, Value]
    condition: Pending
    rests: tuple[Pending, ...]


class _Entry(NamedTuple):
    """What a duty read at one step. `held` has the parts of the condition, and `parts` the norm's other three.

    A step that starts a spell stops it too only if it is its history's last, which is what `stops_at_once` says.
    """

    step: Step
    agent: Hashable
    held: Mapping[Var, Value]
    parts: Sequence[Value]
    start: Value
    stop: Value
    stops_at_once: Value


class Spell(NamedTuple):
    """A duty's state in one history: its running period, and the steps that a pending start or stop holds up."""

    period: Period | None
    backlog: Queue[_Entry] | None


_NO_SPELL = Spell(None, None)


def has_spell(history: History) -> bool:
    """Whether any duty is running in a history, or may turn out to be."""
    return any(spell != _NO_SPELL for spell in history.spells.values())


class PeriodicDuty:
    """One periodic norm, whose state in each history is a `Spell`.

    `formulas` are the condition, requirement, `unless`, `otherwise`, start and stop.
    """

    def __init__(
        self,
        name: str,
        length: int,
        formulas: Sequence[Node],
        program: Program,
        report: Report,
    ) -> None:
        self._name = name
        self._length = length
        formula, standing, opening = split_condition(formulas[0])
        self._condition = program.reader(formula)
        self._standing = {variable: program.reader(node) for variable, node in standing.items()}
        self._parts = self._standing | {variable: program.reader(node) for variable, node in opening.items()}
        *self._consequences, self._start, self._stop = map(program.reader, formulas[1:])
        self._is_last = program.reader(build.LAST)
        self._report = report

    def step(self, history: History, agent: Hashable, step: Step) -> None:
        """Take in a history's new step."""
        spell: Spell = history.spells.get(self, _NO_SPELL)
        scope = history.scope
        if spell.period is None and spell.backlog is None and self._start(step, scope) is False:
            return
        backlog = push(spell.backlog, step.time, self._read(agent, step, scope))
        if spell.backlog is None:
            self._catch_up(history, spell.period, backlog)
        else:
            history.agenda.put(history.spells, self, Spell(spell.period, backlog))

    def close(self, history: History) -> None:
        """End the running period with the log. What its remaining time would have brought is unknown."""
        spell: Spell = history.spells.get(self, _NO_SPELL)
        if spell.period is not None:
            beyond = False if self._is_over(spell.period, history.agenda.time) else None
            self._end(history, spell.period, beyond, beyond)

    def seal(self, history: History) -> None:
        """End the running period if the history's latest step is at its last whole-number time."""
        period, backlog = history.spells.get(self, _NO_SPELL)
        if period is not None and backlog is None:
            latest = history.steps[-1].time
            if latest == history.agenda.sealed and self._is_over(period, latest):
                self._end(history, period, False, False)

    def presume(self, history: History) -> None:
        """For a trial, take things as they stand: a pending start or stop is false, and carried states stay."""
        spell: Spell = history.spells.get(self, _NO_SPELL)
        if spell.backlog is not None:
            self._catch_up(history, *spell, presume=True)
            spell = history.spells[self]
        if spell.period is not None:
            self._read_condition(history, spell.period)

    def run_out(self, history: History) -> None:
        """For a trial that has presumed, let the running period come to its end, and begin no other."""
        period, _ = history.spells.get(self, _NO_SPELL)
        if period is not None:
            history.agenda.put(history.spells, self, _NO_SPELL)
            end = partial(self._end, history, period, False)
            history.agenda.after(period.begin + self._length - 1, None, end, history.agent)

    def _read(self, agent: Hashable, step: Step, scope: Environment) -> _Entry:
        held = {variable: read(step, scope) for variable, read in self._parts.items()}
        parts = [read(step, scope) for read in self._consequences]
        start, stop = self._start(step, scope), self._stop(step, scope)
        may_do_both = start is not False and (stop is True or type(stop) is Pending)
        stops_at_once = both(stop, self._is_last(step, scope)) if may_do_both else False
        return _Entry(step, agent, held, parts, start, stop, stops_at_once)

    def _catch_up(
        self, history: History, period: Period | None, backlog: Queue[_Entry] | None, presume: bool = False
    ) -> None:
        """Put steps into their periods, up to the first whose start or stop is pending, and store the spell."""
        while backlog is not None:
            entry = oldest(backlog)
            if period is not None:
                period = self._roll(history, period, entry.step.time)
            running = period is not None or current(entry.start)
            stops = running is True and current(entry.stops_at_once if period is None else entry.stop)
            awaited = stops if running is True else running
            if type(awaited) is Pending and not presume:
                awaited.then(partial(self._resume, history))
                break
            backlog = pop(backlog)
            if running is True:
                period = self._add(history, period, entry)
                if stops is True:  # A period that is cut short is excused.
                    self._end(history, period, False, not self._is_over(period, entry.step.time))
                    period = None
        if backlog is None and period is not None:
            period = self._roll(history, period, history.agenda.time)
        history.agenda.put(history.spells, self, Spell(period, backlog))

    def _resume(self, history: History, _: object) -> None:
        spell: Spell = history.spells[self]
        self._catch_up(history, spell.period, spell.backlog)

    def _tick(self, history: History, _: object) -> None:
        """Bring the periods up to the clock, unless a backlog holds them back."""
        spell: Spell = history.spells[self]
        if spell.backlog is None:
            self._catch_up(history, spell.period, None)

    def _is_over(self, period: Period, time: float) -> bool:
        """A whole-number time is all of its unit, so there a period is over at its last time."""
        end = period.begin + self._length
        return time >= (end - 1 if isinstance(period.opening.given, int) else end)

    def _roll(self, history: History, period: Period, time: float) -> Period:
        """End each period that is over by this time, and give the one that is running."""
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
        rests = Pending(agenda), Pending(agenda), Pending(agenda)
        period = Period(begin, opening, agent, held, Pending(agenda), rests)
        if not self._standing:
            self._read_condition(history, period)
        elif agenda.time == begin and not agenda.closed:
            # A step may still come at the period's very start, and change a carried state.
            agenda.after(begin, None, partial(self._tick, history), history.agent)
        subject = self._name, agent, time_like(opening.given, begin)
        Occasion(agenda, history.agent, subject, (period.condition, *rests), self._report).open()
        if agenda.time < begin + self._length and not agenda.closed:
            agenda.after(begin + self._length - 1, None, partial(self._tick, history), history.agent)
        return period

    def _read_condition(self, history: History, period: Period) -> None:
        if not period.condition.promised:
            period.condition.settle(self._condition(period.opening, Environment(history, period.held)))

    def _add(self, history: History, period: Period | None, entry: _Entry) -> Period:
        """The period with one more step. If there is none, the step opens a spell."""
        step, held = entry.step, entry.held
        if period is None:
            period = self._begin(history, step.time, step, entry.agent, held)
        elif self._standing:
            held = {**period.held, **{variable: held[variable] for variable in self._standing}}
        else:
            held = period.held
        rests = list(period.rests)
        for place, part in enumerate(entry.parts):
            if part is not False:
                rests[place] = Pending(history.agenda)
                period.rests[place].settle(either(part, rests[place]))
        period = Period(period.begin, period.opening, period.agent, held, period.condition, tuple(rests))
        if isinstance(step.given, int):  # No other step of this history can share a whole-number time.
            self._read_condition(history, period)
        return period

    def _end(self, history: History, period: Period, beyond: bool | None, unless: bool | None) -> None:
        """Settle a period's rests: that of its `unless` with `unless`, and the other two with `beyond`."""
        self._read_condition(history, period)
        for rest, value in zip(period.rests, (beyond, unless, beyond), strict=True):
            rest.settle(value)
