"""All the histories, and the formulas that read across them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial, reduce

from normdsl.evaluate.monitor.history import Fork, History, Reader, Scope, Step
from normdsl.evaluate.monitor.pending import Agenda, Pending, Value, both, either, when_settled
from normdsl.evaluate.monitor.program import Place, Program
from normdsl.semantics import core


@dataclass(frozen=True, eq=False)
class Question:
    """A quantifier over agents, asked at one time with the values that `let` holds there."""

    node: core.Agents
    body: Reader
    time: int
    offset: int
    variables: Mapping[core.Var, Value]

    def join(self, total: Value, case: Value) -> Value:
        if self.node.function == "exists":
            return either(total, case)
        return when_settled(lambda a, b: None if a is None or b is None else a + b, total, case)


class Population:
    """The agents' histories and the log's own.

    A quantifier ranges over all who ever have its role. With a `roster` those are known. Without one, an
    answer also waits for whoever could still change it, by arriving or by taking up the role.
    """

    def __init__(
        self, agenda: Agenda, start: tuple[int, int] | None, roster: Mapping[Hashable, str | None] | None
    ) -> None:
        self.agenda = agenda
        self.program = Program(self._reader, start)
        self.log_program = Program(self._reader, start)
        self.log = History(agenda, None)
        self.histories = {agent: History(agenda, agent, role) for agent, role in (roster or {}).items()}
        self.reads_across = False
        self._nests = False
        self._fixed = roster is not None
        # What belongs to the clock's present time: its steps, its answers, and who wants its next steps.
        self._present: list[tuple[History, Step]] = []
        self._answers: dict[object, Pending] = {}
        self._watchers: dict[Pending, Callable[[History, Step], None]] = {}
        self._awaiting_newcomers: dict[Question, Pending] = {}

    def earliest_question(self, time: float) -> float:
        """The earliest time, up to this one, at which others may have to be read for a newcomer's sake."""
        return min([time, *(question.time for question in self._awaiting_newcomers)]) if self._nests else time

    def note(self, history: History, step: Step) -> None:
        """Tell the open questions of a step that has just been added."""
        agenda = self.agenda
        if self._present and self._present[0][1].time != step.time:
            for name in ("_present", "_answers"):
                agenda.on_undo(setattr, self, name, getattr(self, name))
            self._present, self._answers = [], {}
        self._present.append((history, step))
        agenda.on_undo(self._present.pop)
        if step.role not in history.roles:
            agenda.put(history.roles, step.role, True)
            for roles, membership in history.memberships.items():
                if step.role in roles:
                    membership.settle(True)
        for question, rest in list(self._awaiting_newcomers.items()) if step.index == 0 else ():
            agenda.put(self._awaiting_newcomers, question, later := Pending(agenda))
            rest.settle(question.join(self._case(question, history), later))
        for watch in list(self._watchers.values()):
            watch(history, step)

    def close(self) -> None:
        for rest in self._awaiting_newcomers.values():
            rest.settle(False)
        for history in self.histories.values():
            for membership in history.memberships.values():
                membership.settle(False)

    def _reader(self, node: core.Node, place: Place) -> Reader:
        self.reads_across = True
        if isinstance(node, core.Agents):
            self._nests |= node.body.contains((core.Agents, core.LogWide))
            return partial(self._ask, node, self.program.reader(node.body, Place.FORKED))
        assert isinstance(node, core.LogWide)
        body, log = self.log_program.reader(node.body, Place.KEPT), self.log
        return lambda step, scope: body(
            log.steps[log.index_of(step.time) - log.dropped], Scope(log, scope.variables)
        )

    def _ask(self, node: core.Agents, body: Reader, step: Step, scope: Scope) -> Value:
        key = (node, step.time, *(scope.variables[variable] for variable in node.free))
        if key in self._answers:
            return self._answers[key]
        agenda, answer = self.agenda, Pending(self.agenda)
        question = Question(node, body, step.time, step.offset, scope.variables)
        agenda.put(self._answers, key, answer)

        def watch(history: History, witness: Step) -> None:
            """A witness settles `exists` before the others have had their turn."""
            if not answer.promised and self._member(history, node.roles) is True:
                truth = body(witness, Scope(history, scope.variables))
                when_settled(lambda value: answer.settle(True) if value is True else None, truth)

        def look(_: object) -> None:
            if not answer.promised and step.time == agenda.time:
                agenda.put(self._watchers, answer, watch)
                for history, witness in self._present:
                    watch(history, witness)

        def conclude(_: object) -> None:
            agenda.remove(self._watchers, answer)
            if not answer.promised:
                cases = [self._case(question, history) for history in self.histories.values()]
                answer.settle(reduce(question.join, cases, self._newcomers(question, answer)))

        if node.function == "exists" and not agenda.closed:
            agenda.ready.append((look, None))
        agenda.after(step.time, None, conclude)
        return answer

    def _member(self, history: History, roles: tuple[str, ...]) -> Value:
        if history.first_role in roles or any(role in roles for role in history.roles):
            return True
        if self._fixed or self.agenda.closed:
            return False
        if roles not in history.memberships:
            self.agenda.put(history.memberships, roles, Pending(self.agenda))
        return history.memberships[roles]

    def _case(self, question: Question, history: History) -> Value:
        member = self._member(history, question.node.roles)
        return member is not False and both(member, self._read(question, history))

    def _read(self, question: Question, history: History) -> Value:
        first, stop = (history.index_of(question.time + later) - history.dropped for later in (0, 1))
        if first < stop:
            scope = Scope(history, question.variables)
            return reduce(either, [question.body(step, scope) for step in history.steps[first:stop]])
        fork = Fork(history, question.time, question.offset, self.program.memory, self.program.past_updates)
        return question.body(fork.empty, Scope(fork, question.variables))

    def _newcomers(self, question: Question, answer: Pending) -> Value:
        """What the agents that have not arrived yet add: nothing, once the body is false of any stranger."""
        agenda = self.agenda
        if self._fixed or agenda.closed:
            return False
        named = {
            name
            for node in core.walk(question.node.body)
            if isinstance(node, core.Role)
            for name in node.names
        }
        roles: list[str | None] = [None, "", *named] if named else [None]
        strangers = [self._read(question, History(agenda, Pending(agenda), role)) for role in roles]
        possible = reduce(either, strangers)
        if possible is False:
            return False

        def give_up(_: object = None) -> None:
            if question in self._awaiting_newcomers:
                self._awaiting_newcomers[question].settle(False)
                agenda.remove(self._awaiting_newcomers, question)

        agenda.put(self._awaiting_newcomers, question, rest := Pending(agenda))
        when_settled(lambda value: give_up() if value is False else None, possible)
        answer.then(give_up)
        return rest
