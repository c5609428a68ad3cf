"""The norms that share one way of grouping steps into histories, and their verdicts as they settle."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from normdsl.evaluate.monitor.history import History, Step
from normdsl.evaluate.monitor.inputs import time_like
from normdsl.evaluate.monitor.lookback import lookback
from normdsl.evaluate.monitor.pending import Agenda
from normdsl.evaluate.monitor.periods import Duty
from normdsl.evaluate.monitor.population import Population
from normdsl.evaluate.monitor.program import Program
from normdsl.evaluate.monitor.verdicts import Settled, when_judged
from normdsl.semantics import core, dates
from normdsl.semantics.model import Clock, Norm, Verdict


def _by_day(norm: Norm) -> list[core.Node]:
    """Any time state may be given as a bare date."""
    states = (node for node in norm.nodes if isinstance(node, core.State) and node.type is core.Type.TIME)
    bare = frozenset(state.name for state in states if norm.clock is not Clock.WHOLE)
    return [dates.by_day(formula, bare) for formula in norm.formulas]


class Watch:
    """Adds each verdict to `settled`."""

    def __init__(
        self,
        norms: Sequence[Norm],
        agenda: Agenda,
        settled: list[Settled],
        start: tuple[int, int] | None,
        roster: Mapping[Hashable, str | None] | None,
    ) -> None:
        self._agenda = agenda
        self._settled = settled
        self._population = Population(agenda, start, roster)
        self.histories = self._population.histories
        program = self._program = self._population.program
        formulas = {norm.name: _by_day(norm) for norm in norms}
        self._rules: list[tuple[Any, ...]] = [
            (
                norm.name,
                *map(program.reader, formulas[norm.name]),
                norm.unless is norm.otherwise is core.FALSE,
            )
            for norm in norms
            if not norm.every
        ]
        self._duties = [
            Duty(norm.every.length, formulas[norm.name], program, partial(self._report_period, norm.name))
            for norm in norms
            if norm.every
        ]
        self._lookback = lookback([formula for own in formulas.values() for formula in own], program)

    def step(self, agent: Hashable, step: Step) -> None:
        population, agenda = self._population, self._agenda
        history = self.histories.get(agent)
        if history is None:
            agenda.put(self.histories, agent, history := History(agenda, agent, step.role))
        log = population.log
        if population.reads_across and (not log.steps or log.steps[-1].time != step.time):
            self._add(log, Step(step.time, step.offset, frozenset(), None, {}), population.log_program)
        self._add(history, step, self._program)
        if population.reads_across:
            population.note(history, step)
        self._judge(history, step)
        for duty in self._duties:
            duty.step(history, step)
        agenda.run()
        if agenda.undo is None:
            if self._lookback is None:
                history.forget_before(step.index)
            else:
                self._forget(history)
                self._forget(log)

    def has_spell(self) -> bool:
        return any(any(spell) for history in self.histories.values() for spell in history.spells.values())

    def close(self) -> None:
        """Settle what has no deadline. The agenda has closed, so nothing waits from here on."""
        population, agenda = self._population, self._agenda
        population.close()
        tracks = [(history, self._program) for history in self.histories.values()]
        for history, program in [*tracks, (population.log, population.log_program)]:
            for until in program.untils if history.steps else ():
                until.finish(history, math.inf, -1, agenda.beyond(math.inf, None))
            agenda.ready.extend((resume, None) for resume in history.waiters.values())
        agenda.run()
        for history in self.histories.values():
            for duty in self._duties:
                duty.close(history)
        agenda.run()

    def _add(self, history: History, step: Step, program: Program) -> None:
        steps = history.steps
        if history.waiters:
            self._agenda.ready.extend((resume, None) for resume in history.waiters.values())
        memory = steps[-1].memory if steps else program.memory
        steps.append(step)
        self._agenda.on_undo(steps.pop)
        step.follow(history.dropped + len(steps) - 1, memory, program.updates, history.scope)

    def _judge(self, history: History, step: Step) -> None:
        scope, agent, time, report = history.scope, history.agent, step.given, self._settled.append
        satisfied, violated, make = Verdict.SATISFIED, Verdict.VIOLATED, tuple.__new__
        for name, condition, requirement, unless, otherwise, is_plain in self._rules:
            applies = condition(step, scope)
            if applies is False:
                continue
            met = requirement(step, scope)
            if applies is True and met is True:
                report(make(Settled, (name, agent, time, satisfied)))
            elif applies is True and met is False and is_plain:
                report(make(Settled, (name, agent, time, violated)))
            else:
                parts = applies, met, unless(step, scope), otherwise(step, scope)
                when_judged(parts, partial(self._report, name, agent, time))

    def _report(self, norm: str, agent: Hashable, time: object, verdict: Verdict) -> None:
        self._settled.append(Settled(norm, agent, time, verdict))

    def _report_period(
        self, norm: str, history: History, given: object, begin: int, verdict: Verdict
    ) -> None:
        self._report(norm, history.agent, time_like(given, begin), verdict)

    def _forget(self, history: History) -> None:
        if self._lookback is not None and len(history.steps) > history.room:
            time = self._population.earliest_question(history.steps[-1].time)
            history.forget_before(self._lookback.first_needed(history, time))
