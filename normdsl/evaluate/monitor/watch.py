"""The norms that share one way of grouping steps into histories: by agent, or by one `per` column.

A `Watch` adds each step to its history, judges it, and then forgets what can no longer be read. If no formula walks
back over steps, a history keeps only its latest, whose memory holds all that the time operators need. Otherwise it
keeps those within the `lookback`. An agent that could not be told from a newcomer is dropped altogether. Both searches
are made only when the steps or the agents have doubled, so their amortised cost is constant.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from normdsl.evaluate.monitor.arguments import as_spelt
from normdsl.evaluate.monitor.events import Pattern
from normdsl.evaluate.monitor.finders import Finder
from normdsl.evaluate.monitor.heads import binder
from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.lookback import Lookback, lookback
from normdsl.evaluate.monitor.pending import Agenda
from normdsl.evaluate.monitor.periods import PeriodicDuty, has_spell
from normdsl.evaluate.monitor.population import Population
from normdsl.evaluate.monitor.program import Program, Reading, Site, Start
from normdsl.evaluate.monitor.variables import in_head, may_pend, with_bound_variables
from normdsl.evaluate.monitor.verdicts import BoundSettled, Occasion, Settled
from normdsl.evaluate.monitor.waits import Wait
from normdsl.language import build, core, dates
from normdsl.language.model import Clock, Norm, Verdict

# Fewer agents than this are all kept, so that those who take turns are not dropped and made anew.
FEWEST_TO_FREE = 256

_SATISFIED, _VIOLATED = Verdict.SATISFIED, Verdict.VIOLATED


def _formulas(norm: Norm) -> list[core.Node]:
    """A norm's formulas, made to compare by day any time state that a step gives as a bare date."""
    states = (node for node in norm.nodes if isinstance(node, core.State) and node.type is core.Type.TIME)
    bare = frozenset(state.name for state in states if norm.clock is not Clock.WHOLE)
    return [with_bound_variables(_strict_since(dates.by_day(formula, bare))) for formula in norm.formulas]


@lru_cache(maxsize=1 << 14)
def _strict_since(node: core.Node) -> core.Node:
    """With each `previous (A since B)` over variables as one strict `since`, for which no step has to be kept."""
    if not node.contains([core.Var]):
        return node
    match node := node.map(_strict_since):
        case core.Neighbour(outer, core.Reach(inner, through, goal)) if node.free:
            if inner == core.Window(forward=False) and outer == core.Window(forward=False, strict=True):
                return core.Reach(outer, through, goal)
    return node


def _for_role(condition: core.Node, role: str | None) -> core.Node:
    """A condition at the steps that have this role, with the tests of the role among its conjuncts worked out."""
    parts = build.conjuncts(condition)
    if role is None or not any(map(_tests_role, parts)):
        return condition
    if all(role in _roles_tested(part) for part in parts if _tests_role(part)):
        return build.all_of(part for part in parts if not _tests_role(part))
    return core.FALSE


def _tests_role(node: core.Node) -> bool:
    return all(
        isinstance(test, core.Role) for test in (node.operands if isinstance(node, core.Or) else (node,))
    )


def _roles_tested(node: core.Node) -> set[str]:
    return {role for test in core.walk(node) if isinstance(test, core.Role) for role in test.names}


@dataclass(slots=True)
class _Rule:
    """A norm that is judged at each step. It `is_plain` if it has no `unless` and no `otherwise`."""

    name: str
    condition: Reader
    requirement: Reader
    unless: Reader
    otherwise: Reader
    is_plain: bool


class _Head(NamedTuple):
    """The typed variables of a norm, by their names, and what finds their values at a step."""

    variables: Mapping[str, core.Var]
    bindings: Finder


class Watch:
    """Judges the steps of some norms' histories, and appends each verdict to `settled` when it is final."""

    CHANGING = ("_room",)

    def __init__(
        self,
        norms: Sequence[Norm],
        agenda: Agenda,
        settled: list[Settled],
        start: Start | None,
        roster: Mapping[Hashable, str | None] | None,
    ) -> None:
        self._agenda = agenda
        self._settled = settled
        self.names = frozenset(norm.name for norm in norms)
        self.population = Population(agenda, start, roster)
        program = self._program = self.population.program
        formulas = {norm.name: _formulas(norm) for norm in norms}
        plain = {norm.name: formulas[norm.name] for norm in norms if not (norm.every or norm.variables)}
        tested = (node for norm in norms for node in norm.nodes if isinstance(node, core.Role))
        roles = sorted({role for test in tested for role in test.names})
        # A step is judged only by the rules that its role leaves. Any role that no norm names is like "".
        self._rules = {role: self._rules_for(role, plain) for role in (None, "", *roles)}
        self._duties = [
            PeriodicDuty(norm.name, norm.every.length, formulas[norm.name], program, self._report)
            for norm in norms
            if norm.every
        ]
        read = [formula for own in formulas.values() for formula in own]
        self._bound_rules = [
            (self._head(norm, formulas[norm.name][0], read), rule)
            for norm in norms
            if norm.variables
            for rule in self._rules_for(None, {norm.name: formulas[norm.name]})
        ]
        self._lookback = lookback(read, program)
        self._room = FEWEST_TO_FREE
        # Whether a verdict can come later than its step.
        self.waits = bool(self._duties) or any(map(may_pend, read))

    def fixtures(self) -> Iterator[object]:
        """The objects that compiling the norms made, in a fixed order. See `snapshot`."""
        yield from (self, self.population, *self.population.quantifiers.values(), *self._duties)
        for program in (self._program, self.population.log_program):
            yield from (program, *program.untils, *program.fixtures)

    def step(self, key: Hashable, agent: Hashable, step: Step) -> None:
        """Add a step to the history of `key`. Its verdicts name the `agent`, as the caller spelt it."""
        population, agenda = self.population, self._agenda
        history = population.histories.get(key)
        if history is None:
            if len(population.histories) >= self._room and agenda.undo is None:
                self._free_agents()
            agenda.put(population.histories, key, history := History(agenda, key, step.role))
        log = population.log
        if population.reads_across and (not log.steps or log.steps[-1].time != step.time):
            self._add(log, Step(step.time, step.offset, frozenset(), None, {}), population.log_program)
        self._add(history, step, self._program)
        if population.reads_across:
            population.note(history, step)
        self._judge(history, agent, step)
        for head, rule in self._bound_rules:
            for binding in head.bindings(step, history.scope):
                self._judge_binding(head, rule, binding, history, agent, step)
        for duty in self._duties:
            duty.step(history, agent, step)
        if agenda.ready:
            agenda.run()
        if agenda.undo is not None:  # A trial forgets nothing, since it could not be undone.
            return
        if self._lookback is None:
            history.keep_only(step)
            return
        if len(history.steps) > history.room and population.catch_up(history):
            self._forget(history, self._lookback)
        if len(log.steps) > log.room:
            self._forget(log, self._lookback)

    def has_spell(self) -> bool:
        return any(map(has_spell, self.population.histories.values()))

    def seal(self, key: Hashable | None) -> None:
        """In a trial on whole-number times, settle what waits only for a second step of a history at the present time.

        None can come. This covers all that the verdicts of `key` depend on, or everyone's if `key` is None.
        """
        population, agenda = self.population, self._agenda
        agenda.sealed = agenda.time
        if not agenda.has_due():
            return
        if population.reads_across:
            for history, _ in population.present:
                self._seal_windows(history, self._program)
            self._seal_windows(population.log, population.log_program)
            population.seal()
            histories: Iterable[History] = [history for history, _ in population.present]
        else:
            histories = self._histories(key)
            for history in histories:
                self._seal_windows(history, self._program)
        sealed = {*histories, population.log}
        for wait in [one for one in agenda.due() if isinstance(one, Wait) and one.history in sealed]:
            if wait.history.steps[-1].time == agenda.time:
                wait(False)
        agenda.run()
        for duty in self._duties:
            for history in histories:
                duty.seal(history)
        agenda.run()

    def _seal_windows(self, history: History, program: Program) -> None:
        if history.steps and history.steps[-1].time == self._agenda.time:
            for until in program.untils:
                until.seal(history)
            if history.waiters:
                history.wake()
            self._agenda.run()

    def presume(self, key: Hashable | None) -> None:
        """In a trial, make the running period of each periodic duty an occasion as things stand, and the last one."""
        for duty in self._duties:
            for history in self._histories(key):
                duty.presume(history)
                duty.seal(history)
                duty.run_out(history)
        self._agenda.run()

    def _histories(self, key: Hashable | None) -> Iterable[History]:
        """The history of `key` if it has one, or all of them."""
        histories = self.population.histories
        if key is None:
            return histories.values()
        return [histories[key]] if key in histories else []

    def close(self) -> None:
        """Settle what has no deadline. The agenda has closed, so nothing waits from here on."""
        population, agenda = self.population, self._agenda
        population.close()
        agents = [(history, self._program) for history in population.histories.values()]
        for history, program in [*agents, (population.log, population.log_program)]:
            for until in program.untils if history.steps else ():
                until.close(history)
            history.wake()
        agenda.run()
        for history in population.histories.values():
            for duty in self._duties:
                duty.close(history)
        agenda.run()

    def _rules_for(self, role: str | None, norms: Mapping[str, Sequence[core.Node]]) -> list[_Rule]:
        """The norms, given by name with their four formulas, that can apply to a step with this role."""
        rules, reader = [], self._program.reader
        for name, (condition, requirement, unless, otherwise) in norms.items():
            if (condition := _for_role(condition, role)) is not core.FALSE:
                rule = _Rule(
                    name,
                    reader(condition),
                    reader(requirement),
                    reader(unless),
                    reader(otherwise),
                    is_plain=unless is core.FALSE and otherwise is core.FALSE,
                )
                rules.append(rule)
        return rules

    def _head(self, norm: Norm, condition: core.Node, read: list[core.Node]) -> _Head:
        """Any further formulas that finding the bindings reads are added to `read`."""
        variables = {variable.name: in_head(variable) for variable, _ in norm.variables}
        source = Reading(self._program, Site.LATEST)
        return _Head(variables, binder(condition, list(variables.values()), source, read.append))

    def _add(self, history: History, step: Step, program: Program) -> None:
        steps = history.steps
        if history.waiters:
            history.wake()
        memory = steps[-1].memory if steps else program.memory
        steps.append(step)
        if self._agenda.undo is not None:
            self._agenda.on_undo(steps.pop)
        step.follow(history.dropped + len(steps) - 1, memory, program.updates, history.scope)

    def _judge(self, history: History, agent: Hashable, step: Step) -> None:
        # This is the hottest loop. The two commonest verdicts skip `Occasion` and the constructor of `Settled`.
        scope, time, report, make = history.scope, step.given, self._settled.append, tuple.__new__
        for rule in self._rules[step.role if step.role in self._rules else ""]:
            condition = rule.condition
            applies = condition(step, scope)
            if applies is False:
                continue
            requirement = rule.requirement
            met = requirement(step, scope)
            if applies is True and met is True:
                report(make(Settled, (rule.name, agent, time, _SATISFIED)))
            elif applies is True and met is False and rule.is_plain:
                report(make(Settled, (rule.name, agent, time, _VIOLATED)))
            else:
                parts = applies, met, rule.unless(step, scope), rule.otherwise(step, scope)
                Occasion(self._agenda, history.agent, (rule.name, agent, time), parts, self._report).open()

    def _judge_binding(
        self, head: _Head, rule: _Rule, values: Pattern, history: History, agent: Hashable, step: Step
    ) -> None:
        scope = Environment(history, values)
        applies = rule.condition(step, scope)
        if applies is False:
            return
        binding = {name: as_spelt(values[variable]) for name, variable in head.variables.items()}
        met = rule.requirement(step, scope)
        if applies is True and (met is True or (met is False and rule.is_plain)):
            verdict = _SATISFIED if met else _VIOLATED
            self._settled.append(
                tuple.__new__(BoundSettled, (rule.name, agent, step.given, verdict)).having(binding)
            )
        else:
            parts = applies, met, rule.unless(step, scope), rule.otherwise(step, scope)
            Occasion(
                self._agenda, history.agent, (rule.name, agent, step.given), parts, self._report, binding
            ).open()

    def _report(self, settled: Settled) -> None:
        self._settled.append(settled)

    def _forget(self, history: History, lookback: Lookback) -> None:
        time = self.population.earliest_question(history.steps[-1].time)
        if history.pins:
            time = min(time, *history.pins.values())
        history.forget_before(lookback.first_needed(history, time))

    def _free_agents(self) -> None:
        """Drop the agents that could not be told from newcomers. Doing so as their number doubles costs little."""
        population, (span, hops) = self.population, self._lookback or (0, 0)
        asked = (question.time for question in population.questions())
        earliest = min([self._agenda.time, *asked, *self._agenda.pins.values()]) - span

        def is_needed(history: History) -> bool:
            if not history.steps or history.waiters or (history.spells and has_spell(history)):
                return True
            if history.sleepers or history.pins:
                return True
            if population.quantifiers and population.remembers(history):
                return True
            last = history.steps[-1]
            return last.time >= earliest or not self._program.is_blank(last.memory, earliest - last.time)

        if not hops:  # A reading that hops to the previous step may go back any length of time.
            population.keep_only({key: one for key, one in population.histories.items() if is_needed(one)})
        self._room = max(FEWEST_TO_FREE, 2 * len(population.histories))
