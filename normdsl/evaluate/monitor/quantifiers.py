"""`exists` and `count` over agents, which read each agent only when it could matter.

A `Quantifier` is one such node of the norms, and a `Question` is one reading of it, at one time. It ranges over all who
ever have its role, so the answer is built up case by case: `rest` is a promise of what the agents that are not counted
yet will add. No agent is counted twice.

While the clock is at a question's time, more steps may come at that time, so only a witness to `exists` can answer it.
Once the clock has passed, the question is in one of two states until it is answered.

- It *listens* if its body needs an action near that time (see `analysis.needs`). It counts the agents who act, and is
  done when the need is false of a *stranger*, an agent with no steps. If the need turns out unknown, it waits.
- It *waits* for new members of the role, having counted the present ones. It is done when its body is false of any
  stranger. It then counts the agents of other roles, who could take up the role later.

A history is counted by every open question before any of its steps is forgotten (`Population.catch_up`).
A dict whose values are None is a set that keeps its order, so that verdicts come in the same order in every run.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Protocol

from normdsl.evaluate.monitor.history import Environment, Fork, History, Reader, Step
from normdsl.evaluate.monitor.pending import (
    Agenda,
    Pending,
    Scalar,
    Value,
    both,
    current,
    either,
    plus,
    when_settled,
)
from normdsl.evaluate.monitor.program import Program, Site
from normdsl.language import core
from normdsl.language.analysis.needs import need_of

# Up to this many agents, a question reads them all, and so may learn before its window ends that none is a witness.
FEW_AGENTS = 32


class AgentPool(Protocol):
    """The agents that a quantifier ranges over. `Population` is one, and describes these attributes."""

    agenda: Agenda
    program: Program
    histories: dict[Hashable, History]
    is_fixed: bool
    present: list[tuple[History, Step]]
    watchers: dict[Question, None]


class Quantifier:
    """One quantifier of the norms, with its role's members, its open questions, and who has acted lately."""

    CHANGING = ("members", "listening", "waiting", "acted")

    def __init__(self, node: core.Agents, domain: AgentPool) -> None:
        self.node = node
        self.domain = domain
        self.body = domain.program.reader(node.body, Site.FORKED)
        self.need = need_of(node.body)
        self.needed = domain.program.reader(self.need.formula if self.need else core.TRUE, Site.FORKED)
        self.variables = sorted(node.free, key=lambda variable: (variable.name, variable.type))
        named = {name for part in core.walk(node.body) if isinstance(part, core.Role) for name in part.names}
        self.reads_roles = bool(named)
        # A role that is missing, one that the body does not name, and each that it does.
        self.stranger_roles: list[str | None] = [None, "", *sorted(named)] if named else [None]
        self.members = {
            history: None for history in domain.histories.values() if history.first_role in node.roles
        }
        self.listening: dict[Question, None] = {}
        self.waiting: dict[Question, None] = {}
        # The time of each agent's latest step that meets the need, oldest first.
        self.acted: dict[History, int] = {}

    def note(self, history: History, step: Step) -> None:
        """Have the open questions count an agent whose new step makes it a member, or meets the need."""
        agenda = self.domain.agenda
        if step.role in self.node.roles and history not in self.members:
            agenda.put(self.members, history, None)
            if self in history.memberships:
                history.memberships[self].settle(True)
            for question in list(self.waiting):
                question.count([history])
        if self._meets_need(history, step):
            for question in list(self.listening):
                question.count([history])
            # An undo could not put the order back, so a trial skips this and `active` looks at the present too.
            if agenda.undo is None:
                self.acted.pop(history, None)
                self.acted[history] = step.time

    def active(self, time: int) -> Iterator[History]:
        """Everyone whose steps so far may meet the need at this time, the latest first."""
        assert self.need is not None
        yield from (history for history, step in self.domain.present if self._meets_need(history, step))
        for history, latest in reversed(self.acted.items()):
            if latest < time - self.need.back:
                return
            yield history

    def _meets_need(self, history: History, step: Step) -> bool:
        if self.need is None or (self.domain.is_fixed and history not in self.members):
            return False
        return self.need.actions is None or not self.need.actions.isdisjoint(step.actions)

    def if_member(self, history: History, truth: Scalar) -> Value:
        """The case of an agent that did not have the role when it was read. It counts if the agent takes it up."""
        agenda = self.domain.agenda
        if truth is False or history in self.members:
            return truth
        if agenda.closed:
            return False
        if self not in history.memberships:
            agenda.put(history.memberships, self, Pending(agenda))
        return both(history.memberships[self], truth)


class Question:
    """A quantifier, asked at one time with the values that `let` holds there."""

    def __init__(self, quantifier: Quantifier, step: Step, variables: Mapping[core.Var, Value]) -> None:
        self.quantifier = quantifier
        self.domain = quantifier.domain
        self.agenda = agenda = self.domain.agenda
        self.time, self.offset = step.time, step.offset
        self.variables = variables
        self.answer = self.rest = Pending(agenda)
        # Members are left out of this while the question waits, since it then meets each only once.
        self.counted: dict[Hashable, None] = {}
        self.stranger: History | None = None
        if quantifier.node.function == "exists" and not agenda.closed:
            agenda.ready.append((self._seek_witness, None))
        agenda.after(self.time, None, self.conclude)

    def watch(self, history: History, step: Step) -> None:
        """A witness settles `exists` before the others have had their turn."""
        if not self.answer.promised and history in self.quantifier.members:
            when_settled(self._witness, self.quantifier.body(step, Environment(history, self.variables)))

    def count(self, histories: Iterable[History]) -> None:
        """Add the cases of these agents to the answer, leaving out those that are counted already."""
        if self.rest.promised:
            return
        quantifier = self.quantifier
        exists, listens = quantifier.node.function == "exists", self in quantifier.listening
        total: Value = False
        for history in histories:
            if history.agent in self.counted:
                continue
            is_member = history in quantifier.members
            if not is_member and (self.domain.is_fixed or self.agenda.closed):
                continue
            if listens or not is_member:
                self.agenda.put(self.counted, history.agent, None)
            case = self._read(quantifier.body, history)
            if not is_member:
                case = when_settled(partial(quantifier.if_member, history), case)
            total = either(total, case) if exists else when_settled(plus, total, case)
            if exists and total is True:
                self.rest.settle(True)
                return
        if current(total) not in (False, 0):
            rest, later = self.rest, Pending(self.agenda)
            self.agenda.on_undo(setattr, self, "rest", rest)
            self.rest = later
            rest.settle(either(total, later) if exists else when_settled(plus, total, later))

    def finish(self, _: object = None) -> None:
        """Stop counting: nobody else adds anything."""
        self.agenda.remove(self.quantifier.listening, self)
        self.agenda.remove(self.quantifier.waiting, self)
        self.rest.settle(False)

    def _witness(self, truth: Scalar) -> None:
        if truth is True:
            self.answer.settle(True)

    def _seek_witness(self, _: object) -> None:
        """Watch the steps at the question's own time, both those so far and those to come."""
        if self.answer.promised or self.time != self.agenda.time:
            return
        self.agenda.put(self.domain.watchers, self, None)
        for history, step in self.domain.present:
            self.watch(history, step)

    def conclude(self, _: object = None) -> None:
        """No more steps that matter can come at the question's time, so start to listen or to wait."""
        quantifier, agenda = self.quantifier, self.agenda
        agenda.remove(self.domain.watchers, self)
        if self.answer.promised or self in quantifier.listening:
            return
        self.answer.then(self.finish)
        if quantifier.need is None or len(self.domain.histories) <= FEW_AGENTS:
            self._wait()
            return
        agenda.put(quantifier.listening, self, None)
        self.count(quantifier.active(self.time))
        if not self.rest.promised:
            agenda.on_undo(setattr, self, "stranger", self.stranger)
            self.stranger = stranger = History(agenda, None)
            when_settled(self._stop_listening, self._read(quantifier.needed, stranger))

    def _stop_listening(self, needed: Scalar) -> None:
        if needed is False:
            self.finish()
        elif not self.rest.promised:
            self.agenda.remove(self.quantifier.listening, self)
            self._wait()

    def _wait(self) -> None:
        quantifier, agenda = self.quantifier, self.agenda
        self.count(reversed(quantifier.members))
        if self.rest.promised or self.domain.is_fixed or agenda.closed:
            self.finish()
            return
        agenda.put(quantifier.waiting, self, None)
        # Who a stranger is stays pending, since it may turn out to be anyone.
        strangers = (History(agenda, Pending(agenda), role) for role in quantifier.stranger_roles)
        when_settled(
            self._stop_waiting, reduce(either, [self._read(quantifier.body, one) for one in strangers])
        )

    def _stop_waiting(self, possible: Scalar) -> None:
        if possible is False:
            members = self.quantifier.members
            self.count(history for history in self.domain.histories.values() if history not in members)
            self.finish()

    def _read(self, formula: Reader, history: History) -> Value:
        """A formula of one agent at the question's time: at any of its steps there, or else at an empty one."""
        first = history.index_of(self.time) - history.dropped
        stop = history.index_of(self.time + 1) - history.dropped
        if first < stop:
            scope = Environment(history, self.variables)
            return reduce(either, [formula(step, scope) for step in history.steps[first:stop]])
        fork = Fork(history, self.time, self.offset, self.domain.program)
        return formula(fork.empty, Environment(fork, self.variables))
