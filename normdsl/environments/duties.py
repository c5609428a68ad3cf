"""The open duties of a world's agents, worked out when someone reads them.

A circuit does not say when a duty falls due, so a monitor follows the norms that can have any. That takes many times as
long as the step itself, and a learner seldom looks. So the steps wait in a backlog until one of their lists is read.
"""

from __future__ import annotations

from collections import UserList, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from normdsl.environments.game import Game
from normdsl.environments.judge import Judge, Move
from normdsl.evaluate.monitor import Duty
from normdsl.game.population import Moves, Population
from normdsl.language import core

States = dict[str, NDArray[Any]]


@dataclass
class _Step:
    moves: Moves
    states: States
    duties: dict[object, list[Duty]] | None = None


class Duties:
    """Follows one episode."""

    def __init__(self, game: Game) -> None:
        self._game, model = game, game.model
        self._places = [
            place
            for place, judgement in enumerate(model.judgements)
            if model.norms[place].every or len(judgement.by_age) > 1
        ]
        nodes = (node for place in self._places for node in model.norms[place].nodes)
        self._read = {node.name for node in nodes if isinstance(node, core.State)}
        self._backlog: deque[_Step] = deque()

    @cached_property
    def _judge(self) -> Judge:
        game = self._game
        norms = game.norms.with_norms(game.model.norms[place] for place in self._places)
        # A `log` block says how files are read, which has no bearing on a world.
        return Judge(replace(norms, log_blocks=()), game.timeline, game.time(0), game.roles)

    def states(self, population: Population) -> States:
        """By agent, the values at the coming step of the states that those norms read."""
        model = population.model
        read = (state for state in model.states if state.name in self._read)
        return {state.name: model.decoded(state, population.read(state.gate)) for state in read}

    def after(self, moves: Moves, states: States) -> Sequence[Sequence[Duty]]:
        """By agent, the duties that are open after these moves."""
        if not self._places:
            return [[] for _ in self._game.agents]
        self._backlog.append(step := _Step(moves.copy(), states))
        lists = [object.__new__(LazyDuties) for _ in self._game.agents]
        for one, agent in zip(lists, self._game.agents, strict=True):
            one.source, one.step, one.agent = self, step, agent
        return lists

    def at(self, step: _Step) -> dict[object, list[Duty]]:
        """The duties of each agent who has any after this step."""
        while step.duties is None:
            self._judge_next(self._backlog.popleft())
        return step.duties

    def _judge_next(self, step: _Step) -> None:
        moves, states = step.moves.tolist(), {name: values.tolist() for name, values in step.states.items()}
        actions = {move: frozenset(self._game.action_names(move)) for move in set(moves)}
        self._judge.play(
            {
                agent: Move(actions[moves[place]], role, {name: states[name][place] for name in states})
                for place, (agent, role) in enumerate(self._game.roles.items())
            }
        )
        step.duties = {}
        for duty in self._judge.duties():
            step.duties.setdefault(duty.agent, []).append(duty)

    def __getstate__(self) -> dict[str, Any]:
        """Otherwise each copy would carry the whole backlog, and judge it again."""
        if self._backlog:
            self.at(self._backlog[-1])
        return vars(self)


class LazyDuties(UserList[Duty]):
    """One agent's duties after one step, whenever it is read. A copy or a pickle of it is a plain list."""

    source: Duties
    step: _Step
    agent: str

    @cached_property
    def data(self) -> list[Duty]:  # type: ignore[override]
        return self.source.at(self.step).get(self.agent, [])

    def __copy__(self) -> list[Duty]:  # type: ignore[override]
        return list(self.data)

    def __reduce__(self) -> tuple[type[list[Duty]], tuple[list[Duty]]]:
        return list, (self.data,)
