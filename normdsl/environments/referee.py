"""One episode under norms: each step's verdicts, fines and duties, and the moves that make no breach certain.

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
from normdsl.game.checks import check_norms
from normdsl.language import core
from normdsl.language.model import NormSet


class Rules:
    """What stays the same from one episode to the next: the norms by whom they read, their fines and the time."""

    def __init__(self, norms: NormSet, fines: Fines, timeline: Timeline) -> None:
        check_norms(norms)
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

    def best_moves(
        self, choices: Mapping[Hashable, Sequence[Move]], asking: Collection[Hashable]
    ) -> dict[Hashable, list[bool]]:
        """For each move of each agent who is `asking`, whether it makes no breach certain.

        If every move does, the best are those whose fine can be least, since a policy needs one to choose.
        """
        rescues = None if self._social is None else Rescues(self._social, choices, self._roles)
        found = {}
        for agent in asking:
            best = self._best_actions(agent, {move.actions: move for move in choices[agent]}, rescues)
            found[agent] = [move.actions in best for move in choices[agent]]
        return found

    def _best_actions(
        self, agent: Hashable, moves: Mapping[frozenset[str], Move], rescues: Rescues | None
    ) -> set[frozenset[str]]:
        rules, total = self._rules, self._rules.fines.total
        own: dict[frozenset[str], list[str]] = {}
        social: dict[frozenset[str], list[str]] = {}
        for actions, move in moves.items():
            own[actions] = self._judges[agent].breaches({agent: move}).get(agent, []) if rules.own else []
            social[actions] = [
                name
                for one in rules.influences
                if rescues
                for name in rescues.unavoidable(agent, actions, one)
            ]
        spared = {actions for actions in moves if not own[actions] and not social[actions]}
        # What rescues it from one norm may breach another, so each norm's own least is only a floor.
        if rescues and len(rules.influences) > 1:
            joint = rules.joint_influence
            spared = {actions for actions in spared if not rescues.unavoidable(agent, actions, joint)}
            for actions in () if spared else moves:
                social[actions] = rescues.unavoidable(agent, actions, joint, total, total(social[actions]))
        if spared:
            return spared
        fines = {actions: total(own[actions] + social[actions]) for actions in moves}
        least = min(fines.values())
        return {actions for actions in moves if fines[actions] == least}

    def _outcomes(self, settled: list[Settled], duties: list[Duty]) -> dict[Hashable, Outcome]:
        fines, violated = self._rules.fines, violations(settled)
        agents = [one.agent for one in settled] + [one.agent for one in duties]
        outcomes = {agent: Outcome([], fines.total(violated.get(agent, ())), []) for agent in agents}
        for verdict in settled:
            if verdict.norm in fines.names:
                outcomes[verdict.agent].verdicts.append(verdict)
        for duty in sorted(
            (duty for duty in duties if duty.norm in fines.names),
            key=lambda duty: (duty.deadline is None, duty.deadline, duty.time, fines.names.index(duty.norm)),
        ):
            outcomes[duty.agent].duties.append(duty)
        return outcomes
