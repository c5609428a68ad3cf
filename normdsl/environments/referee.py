"""One episode under norms: each step's verdicts, fines and duties, and the fine that each move makes certain.

Each agent has a judge of its own for the norms that read only its own history. So a move can be tried without the
others, and the history can end when the agent leaves. One more judge has the norms about other agents.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from normdsl.diagnostics import error
from normdsl.environments.fines import Fines
from normdsl.environments.judge import Judge, Move, Timeline, violations
from normdsl.environments.rescue import Influence, Rescues
from normdsl.evaluate.monitor import Duty, Monitor, Settled
from normdsl.language import core
from normdsl.language.model import NormSet


class Rules:
    """What stays the same from one episode to the next: the norms by whom they read, their fines and the time."""

    def __init__(self, norms: NormSet, fines: Fines, timeline: Timeline) -> None:
        Monitor(norms)  # It refuses a set with no norms.
        for norm in norms:
            if norm.per is not None:
                message = f'`{norm.name}` follows the histories of "{norm.per}", but a fine needs an agent'
                raise error(message, norm.span, "leave out its `per`, or leave it out with `norms.select`")
        self.fines, self.timeline = fines, timeline
        social = [norm for norm in fines.watched if not norm.kinds.isdisjoint(core.ACROSS_HISTORIES)]
        self.social = norms.with_norms(social)
        self.own = norms.with_norms(norm for norm in fines.watched if norm not in social)
        self.influences = [Influence([norm]) for norm in social]
        self.joint_influence = Influence(social)


class Outcome(NamedTuple):
    """What a step brought one agent."""

    verdicts: list[Settled]
    fine: float
    duties: list[Duty]


class Referee:
    """Judges one episode. `roles` has every agent that may take part, if any norm is about other agents."""

    def __init__(self, rules: Rules, roles: Mapping[Hashable, str | None]) -> None:
        self._rules, self._roles = rules, roles
        self._now = rules.timeline.start
        self._judges: dict[Hashable, Judge] = {}
        self._social = Judge(rules.social, rules.timeline, self._now, roles) if rules.social else None

    def admit(self, agents: Collection[Hashable]) -> None:
        """Begin the history of each of these agents that has none."""
        for agent in agents if self._rules.own else ():
            if agent not in self._judges:
                self._judges[agent] = Judge(self._rules.own, self._rules.timeline, self._now)

    def play(
        self,
        moves: Mapping[Hashable, Move],
        ended: Collection[Hashable],
        cut_short: Collection[Hashable],
        is_over: bool,
    ) -> dict[Hashable, Outcome]:
        """Take a step, after which some agents have `ended` for good and some are `cut_short`.

        An agent that the result leaves out has no verdict, fine or duty.
        """
        settled: list[Settled] = []
        duties: list[Duty] = []
        for agent, judge in self._judges.items():
            settled += judge.play({agent: moves[agent]} if agent in moves else {})
            settled += judge.finish() if agent in ended else []
            duties += judge.duties()
        if self._social is not None:
            settled += self._social.play(moves)
            settled += self._social.finish() if is_over and not cut_short else []
            duties += self._social.duties()
        for agent in (*ended, *cut_short):
            self._judges.pop(agent, None)
        self._now = self._rules.timeline.after(self._now, self._rules.timeline.tick)
        return self._outcomes(settled, duties)

    def certain_fines(
        self, choices: Mapping[Hashable, Sequence[Move]], asking: Collection[Hashable]
    ) -> dict[Hashable, list[float | None]]:
        """For each move of each agent who is `asking`, the fine that it makes certain, or None if no breach is."""
        rescues = None if self._social is None else Rescues(self._social, choices, self._roles)
        found = {}
        for agent in asking:
            distinct = {move.actions: move for move in choices[agent]}
            fines = {actions: self._certain_fine(agent, move, rescues) for actions, move in distinct.items()}
            found[agent] = [fines[move.actions] for move in choices[agent]]
        return found

    def _certain_fine(self, agent: Hashable, move: Move, rescues: Rescues | None) -> float | None:
        rules = self._rules
        violated = self._judges[agent].breaches({agent: move}).get(agent, []) if rules.own else []
        if rescues is not None:
            social = [
                name for one in rules.influences for name in rescues.unavoidable(agent, move.actions, one)
            ]
            if not social and len(rules.influences) > 1:  # What rescues it from one norm may breach another.
                social = rescues.unavoidable(agent, move.actions, rules.joint_influence)
            violated += social
        return rules.fines.total(violated) if violated else None

    def _outcomes(self, settled: list[Settled], duties: list[Duty]) -> dict[Hashable, Outcome]:
        fines, violated = self._rules.fines, violations(settled)
        agents = [one.agent for one in settled] + [one.agent for one in duties]
        outcomes = {agent: Outcome([], fines.total(violated.get(agent, ())), []) for agent in agents}
        for verdict in settled:
            if verdict.norm in fines.names:
                outcomes[verdict.agent].verdicts.append(verdict)
        for duty in sorted(duties, key=lambda duty: (duty.deadline is None, duty.deadline)):
            if duty.norm in fines.names:
                outcomes[duty.agent].duties.append(duty)
        return outcomes
