"""Quantifiers over agents, which read each agent only when it could matter.

A quantifier ranges over all who ever have its role, so its answer is built up case by case: `rest` stands for
what the agents that are not counted yet will add. Once the clock has passed its time, a question is in one of two
states, until it is answered.

- It *listens* if its body needs an action near that time (see `needs`). It counts the agents who act, and is done
  when the need is false of a stranger, an agent with no steps. If the need turns out unknown, it waits.
- It *waits* for new members of the role, having counted the present ones. It is done when its body is false of any
  stranger. It then counts the agents of other roles, who could take up the role later.

A history is counted by every open question before any of its steps is forgotten (`Population.catch_up`).
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import TYPE_CHECKING

from normdsl.evaluate.monitor.history import Environment, Fork, History, Reader, Step
from normdsl.evaluate.monitor.pending import Pending, Value, both, current, either, when_settled
from normdsl.evaluate.monitor.program import Site
from normdsl.language import core
from normdsl.language.analysis.needs import need_of

if TYPE_CHECKING:
    from normdsl.evaluate.monitor.population import Population

# Among so few agents, all are read. That can show that nobody will do before the window is over.
FEW_AGENTS = 32


class Quantifier:
    """One quantifier of the norms, with its role's members, its open questions, and who has acted lately."""

    CHANGING = ("members", "listening", "waiting", "acted")

    def __init__(self, node: core.Agents, population: Population) -> None:
        self.node = node
        self.population = population
        self.body = population.program.reader(node.body, Site.FORKED)
        self.need = need_of(node.body)
        self.needed = population.program.reader(self.need.formula if self.need else core.TRUE, Site.FORKED)
        self.variables = sorted(node.free, key=lambda variable: (variable.name, variable.type))
        named = {name for part in core.walk(node.body) if isinstance(part, core.Role) for name in part.names}
        self.reads_roles = bool(named)
        self.stranger_roles: list[str | None] = [None, "", *sorted(named)] if named else [None]
        self.members = {
            history: None for history in population.histories.values() if history.first_role in node.roles
        }
        self.listening: dict[Question, None] = {}
        self.waiting: dict[Question, None] = {}
        # The time of each agent's latest step that meets the need, oldest first.
        self.acted: dict[History, int] = {}

    def note(self, history: History, step: Step) -> None:
        agenda = self.population.agenda
        if step.role in self.node.roles and history not in self.members:
            agenda.put(self.members, history, None)
            if self in history.memberships:
                history.memberships[self].settle(True)
            for question in list(self.waiting):
                question.count([history])
        if self._meets_need(history, step):
            for question in list(self.listening):
                question.count([history])
            if (
                agenda.undo is None
            ):  # An undo could not put the order back, so `active` looks at the present too.
                self.acted.pop(history, None)
                self.acted[history] = step.time

    def active(self, time: int) -> Iterator[History]:
        """Everyone whose steps so far may meet the need at this time, the latest first."""
        assert self.need is not None
        yield from (history for history, step in self.population.present if self._meets_need(history, step))
        for history, latest in reversed(self.acted.items()):
            if latest < time - self.need.back:
                return
            yield history

    def _meets_need(self, history: History, step: Step) -> bool:
        if self.need is None or (self.population.is_fixed and history not in self.members):
            return False
        return self.need.actions is None or not self.need.actions.isdisjoint(step.actions)

    def if_member(self, history: History, truth: Value) -> Value:
        """The case of an agent that did not have the role when it was read."""
        agenda = self.population.agenda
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
        self.population = quantifier.population
        self.agenda = agenda = self.population.agenda
        self.time, self.offset = step.time, step.offset
        self.variables = variables
        self.answer = self.rest = Pending(agenda)
        # Members are left out of this while the question waits, since it then meets each only once.
        self.counted: dict[Hashable, None] = {}
        self.stranger: History | None = None
        if quantifier.node.function == "exists" and not agenda.closed:
            agenda.ready.append((self._look, None))
        agenda.after(self.time, None, self._conclude)

    def watch(self, history: History, step: Step) -> None:
        """A witness settles `exists` before the others have had their turn."""
        if not self.answer.promised and history in self.quantifier.members:
            when_settled(self._witness, self.quantifier.body(step, Environment(history, self.variables)))

    def count(self, histories: Iterable[History]) -> None:
        quantifier = self.quantifier
        exists, listens = quantifier.node.function == "exists", self in quantifier.listening
        total: Value = False
        for history in histories if not self.rest.promised else ():
            if history.agent in self.counted:
                continue
            is_member = history in quantifier.members
            if not is_member and (self.population.is_fixed or self.agenda.closed):
                continue
            if listens or not is_member:
                self.agenda.put(self.counted, history.agent, None)
            case = self._read(quantifier.body, history)
            if not is_member:
                case = when_settled(partial(quantifier.if_member, history), case)
            total = either(total, case) if exists else when_settled(_plus, total, case)
            if exists and total is True:
                self.rest.settle(True)
                return
        if current(total) not in (False, 0):
            rest, later = self.rest, Pending(self.agenda)
            self.agenda.put(vars(self), "rest", later)
            rest.settle(either(total, later) if exists else when_settled(_plus, total, later))

    def finish(self, _: object = None) -> None:
        """Nobody else adds anything."""
        self.agenda.remove(self.quantifier.listening, self)
        self.agenda.remove(self.quantifier.waiting, self)
        self.rest.settle(False)

    def _witness(self, truth: Value) -> None:
        if truth is True:
            self.answer.settle(True)

    def _look(self, _: object) -> None:
        if self.answer.promised or self.time != self.agenda.time:
            return
        self.agenda.put(self.population.watchers, self, None)
        for history, step in self.population.present:
            self.watch(history, step)

    def _conclude(self, _: object) -> None:
        quantifier, agenda = self.quantifier, self.agenda
        agenda.remove(self.population.watchers, self)
        if self.answer.promised:
            return
        self.answer.then(self.finish)
        if quantifier.need is None or len(self.population.histories) <= FEW_AGENTS:
            self._wait()
            return
        agenda.put(quantifier.listening, self, None)
        self.count(quantifier.active(self.time))
        if not self.rest.promised:
            agenda.put(vars(self), "stranger", stranger := History(agenda, None))
            when_settled(self._stop_listening, self._read(quantifier.needed, stranger))

    def _stop_listening(self, needed: Value) -> None:
        if needed is False:
            self.finish()
        elif not self.rest.promised:
            self.agenda.remove(self.quantifier.listening, self)
            self._wait()

    def _wait(self) -> None:
        quantifier, agenda = self.quantifier, self.agenda
        self.count(reversed(quantifier.members))
        if self.rest.promised or self.population.is_fixed or agenda.closed:
            self.finish()
            return
        agenda.put(quantifier.waiting, self, None)
        # Who a stranger is stays pending, since it may turn out to be anyone.
        strangers = (History(agenda, Pending(agenda), role) for role in quantifier.stranger_roles)
        when_settled(
            self._stop_waiting, reduce(either, [self._read(quantifier.body, one) for one in strangers])
        )

    def _stop_waiting(self, possible: Value) -> None:
        if possible is False:
            members = self.quantifier.members
            self.count(history for history in self.population.histories.values() if history not in members)
            self.finish()

    def _read(self, formula: Reader, history: History) -> Value:
        first, stop = (history.index_of(self.time + later) - history.dropped for later in (0, 1))
        if first < stop:
            scope = Environment(history, self.variables)
            return reduce(either, [formula(step, scope) for step in history.steps[first:stop]])
        fork = Fork(history, self.time, self.offset, self.population.program)
        return formula(fork.empty, Environment(fork, self.variables))


def _plus(left: int | None, right: int | None) -> int | None:
    return None if left is None or right is None else left + right
