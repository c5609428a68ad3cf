"""All the histories of one `Watch`, and the readers of the nodes that cross between them.

A quantifier over agents is answered by a `quantifiers.Question`. All who ask the same one at the same time, with the
same `let` values, share its answer. A formula that names no agent is read in the log's own history, which has an empty
step at each time that has any step.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.pending import Agenda, Value
from normdsl.evaluate.monitor.program import Program, Site, Start
from normdsl.evaluate.monitor.quantifiers import Quantifier, Question
from normdsl.language import core


class Population:
    """The agents' `histories`, by their keys, and the `log`'s own, with a `Program` for each kind.

    A quantifier ranges over all who ever have its role. With a `roster` those are known, and the population `is_fixed`.
    Without one, an answer also waits for whoever could still change it, by arriving or by taking up the role.

    `present` has the steps at the latest time that has any, and `watchers` the questions that look for a witness among
    them. These and the log's history are only kept up if some formula `reads_across` histories.
    """

    CHANGING = ("histories", "log", "present", "watchers", "_asked")

    def __init__(
        self, agenda: Agenda, start: Start | None, roster: Mapping[Hashable, str | None] | None
    ) -> None:
        self.agenda = agenda
        self.program = Program(self._reader, start)
        self.log_program = Program(self._reader, start)
        self.log = History(agenda, None)
        self.histories = {agent: History(agenda, agent, role) for agent, role in (roster or {}).items()}
        self.is_fixed = roster is not None
        self.quantifiers: dict[core.Agents, Quantifier] = {}
        self.reads_across = False
        self._nests = False
        self.present: list[tuple[History, Step]] = []
        self._asked: dict[object, Question] = {}
        self.watchers: dict[Question, None] = {}

    def questions(self) -> Iterator[Question]:
        """The questions whose time has passed, and which may still count an agent."""
        for quantifier in self.quantifiers.values():
            yield from (*quantifier.listening, *quantifier.waiting)

    def earliest_question(self, time: float) -> float:
        """The earliest time, up to this one, at which any history may still be read.

        That is earlier only if quantifiers nest: counting an agent for an old question asks a new one at its time,
        and so may trying a new value of a sort.
        """
        if self.agenda.pins:
            time = min(time, *self.agenda.pins.values())
        return min([time, *(question.time for question in self.questions())]) if self._nests else time

    def catch_up(self, history: History) -> bool:
        """Have the open questions count a history, so that it can forget its steps. False if that is put off.

        It is put off until there are more steps than questions, which keeps the work per step constant on average.
        """
        quantifiers = self.quantifiers.values()
        if len(history.steps) <= sum(len(one.listening) + len(one.waiting) for one in quantifiers):
            return False
        for one in quantifiers:
            for question in [*one.listening, *(() if history in one.members else one.waiting)]:
                question.count([history])
        self.agenda.run()
        return True

    def remembers(self, history: History) -> bool:
        """Whether a quantifier could tell this agent from a newcomer, by the roles that it has had."""
        return bool(history.memberships) or any(
            quantifier.reads_roles or history in quantifier.members
            for quantifier in self.quantifiers.values()
        )

    def keep_only(self, histories: dict[Hashable, History]) -> None:
        """Forget all agents but these."""
        self.histories = histories
        for one in self.quantifiers.values():
            one.acted = {history: time for history, time in one.acted.items() if history.agent in histories}

    def note(self, history: History, step: Step) -> None:
        """Tell the open questions of a step that has just been added."""
        agenda = self.agenda
        if self.present and self.present[0][1].time != step.time:
            for name in ("present", "_asked"):
                agenda.on_undo(setattr, self, name, getattr(self, name))
            # The step's own updates have run, and may have asked questions of the new time.
            self._asked = {key: one for key, one in self._asked.items() if one.time == step.time}
            self.present = []
        self.present.append((history, step))
        agenda.on_undo(self.present.pop)
        for quantifier in self.quantifiers.values():
            quantifier.note(history, step)
        for question in list(self.watchers):
            question.watch(history, step)

    def seal(self) -> None:
        """Conclude the questions of the present whole-number time whose members are known, and have all stepped."""
        stepped = {history for history, _ in self.present}
        ready = {one for one in self.quantifiers.values() if self.is_fixed and one.members.keys() <= stepped}
        seen = 0
        while ready and (questions := list(self._asked.values())[seen:]):  # One question may ask others.
            seen += len(questions)
            for question in questions:
                if question.time == self.agenda.time and question.quantifier in ready:
                    question.conclude()
            self.agenda.run()

    def close(self) -> None:
        """The log has ended, so nobody else arrives or takes up a role."""
        for question in self.questions():
            if question.stranger is not None:
                question.stranger.wake()
        self.agenda.run()
        for question in self.questions():
            question.finish()
        for history in self.histories.values():
            for membership in history.memberships.values():
                membership.settle(False)

    def _reader(self, node: core.Node, place: Site) -> Reader:
        self.reads_across = True
        if isinstance(node, core.Agents):
            self._nests |= node.body.contains((core.Agents, core.LogWide))
            if node not in self.quantifiers:
                self.quantifiers[node] = Quantifier(node, self)
            return partial(self._ask, self.quantifiers[node])
        assert isinstance(node, core.LogWide)
        return partial(self._read_log, self.log_program.reader(node.body, Site.KEPT))

    def _read_log(self, body: Reader, step: Step, scope: Environment) -> Value:
        log = self.log
        return body(log.steps[log.index_of(step.time) - log.dropped], Environment(log, scope.variables))

    def _ask(self, quantifier: Quantifier, step: Step, scope: Environment) -> Value:
        key = (quantifier, step.time, *(scope.variables[variable] for variable in quantifier.variables))
        if key not in self._asked:
            self.agenda.put(self._asked, key, Question(quantifier, step, scope.variables))
        return self._asked[key].answer
