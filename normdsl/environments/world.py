"""A world and its norms as a PettingZoo `ParallelEnv`, which the engine's `Population` steps."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from normdsl.diagnostics import InputError, error
from normdsl.environments.duties import Duties
from normdsl.environments.game import Game, check_known, is_whole
from normdsl.environments.mask import Masker
from normdsl.environments.observations import Observer
from normdsl.environments.verdicts import Given, Verdicts
from normdsl.game.gates import Op
from normdsl.game.interpreter import Floats
from normdsl.game.population import Population
from normdsl.language.model import fold

ByAgent = dict[str, Any]
_RENDER_MODES = ["ansi", "human"]
_WHOLE = (int, np.integer)
_NO_LOSSES = np.empty((0, 0))


class _Parts:
    """What works out the observations and the infos. Copies of an environment share it."""

    def __init__(self, game: Game, mask: bool, verdicts: bool, duties: bool) -> None:
        self._arguments = game, mask, verdicts, duties
        self.observer = Observer(game)
        self.masker = Masker(game) if mask else None
        self.verdicts = Verdicts(game) if verdicts else None
        self.duties = duties

    def __reduce__(self) -> tuple[type[_Parts], tuple[Game, bool, bool, bool]]:
        return _Parts, self._arguments

    def __deepcopy__(self, memo: dict[int, Any]) -> _Parts:
        return self


@dataclass
class _Episode:
    """All that changes in an episode, besides the population. The lists are those of the last step."""

    given: Given | None
    duties: Duties | None
    moves: list[int]
    pay: list[float]
    fines: list[float]


class WorldEnv(ParallelEnv):  # type: ignore[misc]
    """What `normdsl.environment` gives. An action is a *move*: a set of the declared actions, as the bits of a number.

    Attributes:
        action_names: The declared actions. The first is the lowest bit of a move.
        observation_names: What each number of an observation is.
        roles: Each agent's role, or None if no role is declared.
    """

    metadata = {"name": "normdsl_world_v0", "render_modes": _RENDER_MODES, "is_parallelizable": True}  # noqa: RUF012

    def __init__(self, game: Game, mask: bool, verdicts: bool, duties: bool, render_mode: str | None) -> None:
        if render_mode is not None:
            check_known("render mode", render_mode, _RENDER_MODES)
        self._game, self._parts, self.render_mode = game, _Parts(game, mask, verdicts, duties), render_mode
        setting = game.model.setting
        self.possible_agents = list(game.agents)
        self.agents: list[str] = []
        self.roles = dict(game.roles)
        self.action_names, self.observation_names = setting.actions, self._parts.observer.names
        self._moves = 1 << len(setting.actions)
        self._action_spaces: dict[str, Discrete[Any]] = {}
        self._observation_spaces: dict[str, Space[Any]] = {}
        self._random = np.random.default_rng()
        self._population = self._new_population()
        self._episode: _Episode | None = None

    def _new_population(self) -> Population:
        game = self._game
        fines, steps = game.stakes * game.enforced, game.model.setting.timetable.steps
        return Population(game.model, game.role_of, fines, self._random, ahead=1, period=steps)

    def __copy__(self) -> WorldEnv:
        return deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        """Of the population, only the present step is kept, and not its record."""
        return vars(self) | {"_population": (self._population.step, self._population.machine.slots)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        drawn = deepcopy(self._random.bit_generator.state)
        self._population = self._new_population()
        self._population.step, self._population.machine.slots[:] = saved["_population"]
        self._random.bit_generator.state = drawn

    # Spaces are made when they are asked for, since a large crowd's would take seconds.

    def action_space(self, agent: str) -> Discrete[Any]:
        if agent not in self._action_spaces:
            check_known("agent", agent, self.roles)
            self._action_spaces[agent] = Discrete(self._moves)
        return self._action_spaces[agent]

    def observation_space(self, agent: str) -> Space[Any]:
        if agent not in self._observation_spaces:
            check_known("agent", agent, self.roles)
            space: Space[Any] = Box(self._parts.observer.low, self._parts.observer.high)
            if self._parts.masker:
                space = Dict(observation=space, action_mask=Box(0, 1, (self._moves,), np.int8))
            self._observation_spaces[agent] = space
        return self._observation_spaces[agent]

    @cached_property
    def action_spaces(self) -> dict[str, Discrete[Any]]:
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    @cached_property
    def observation_spaces(self) -> dict[str, Space[Any]]:
        return {agent: self.observation_space(agent) for agent in self.possible_agents}

    @cached_property
    def state_space(self) -> Box[np.float32]:
        observer, agents = self._parts.observer, len(self.roles)
        low, high = (self._flattened(np.tile(ends, (agents, 1))) for ends in (observer.low, observer.high))
        return Box(low, high)

    def move(self, *actions: str) -> int:
        """The move that takes these actions and no others. With none, it is 0."""
        spellings = {fold(name): name for name in self.action_names}
        names = {spellings.get(fold(name), name) if isinstance(name, str) else str(name) for name in actions}
        for name in names:
            check_known("action", name, self.action_names)
        return sum(1 << self.action_names.index(name) for name in names)

    def actions_of(self, move: int) -> tuple[str, ...]:
        """The names of the actions that a move takes."""
        return self._game.action_names(self._checked(move, "the move"))

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Begin an episode, in which no agent has a past or a duty. Without a `seed`, the draws go on from the last."""
        if seed is not None:
            if not is_whole(seed, 0):
                raise error(f"`seed` is a whole number that is 0 or more, but it is `{seed!r}`")
            self._random = np.random.default_rng(seed)
        self._population.restart(self._random)
        self.agents, parts = list(self._game.agents), self._parts
        self._episode = _Episode(
            parts.verdicts.none_given() if parts.verdicts else None,
            Duties(self._game) if parts.duties else None,
            [0] * len(self.agents),
            [0.0] * len(self.agents),
            [0.0] * len(self.agents),
        )
        lists = [key for key, part in (("verdicts", parts.verdicts), ("duties", parts.duties)) if part]
        return self._inform(self._episode, {key: [[] for _ in self.agents] for key in lists})

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play a move of every agent, less any closed action. If a move is no good, nothing is changed."""
        episode, population, parts, agents = self._begun(), self._population, self._parts, self._game.agents
        if self._is_over:
            raise error("this episode is over", help="call `reset` to begin another")
        step, record = population.step, population.record
        record.moves[step] = self._read(actions)
        registers, states = (
            self._registers().copy(),
            episode.duties.states(population) if episode.duties else {},
        )
        population.play(population.uniforms(1)[0], _NO_LOSSES)
        moves, pay, fines = record.moves[step], record.pay[step], record.fines[step]
        episode.moves, episode.pay, episode.fines = moves.tolist(), pay.tolist(), fines.tolist()
        reports: dict[str, Any] = {}
        if parts.verdicts and episode.given:
            reports["verdicts"] = parts.verdicts.settle(episode.given, registers, step, moves)
        if episode.duties:
            reports["duties"] = episode.duties.after(moves, states)
        if is_over := self._is_over:
            self.agents = []
            population.look_past_end()  # A learner bootstraps from the last observation.
        observations, infos = self._inform(episode, reports)
        rewards = dict(zip(agents, (pay - fines).tolist(), strict=True))
        return observations, rewards, dict.fromkeys(agents, False), dict.fromkeys(agents, is_over), infos

    def state(self) -> NDArray[np.float32]:
        """All the observations in one array: first the numbers that are the same for all, and then each agent's."""
        self._begun()
        return self._flattened(self._parts.observer.observe(self._registers(), self._population.step))

    def states(self) -> dict[str, Any]:
        """The world's states as they are written: one value for a shared state, and else a dict by agent."""
        self._begun()
        model, found = self._game.model, {}
        for state in model.states:
            values = model.decoded(state, self._population.read(state.gate)).tolist()
            found[state.name] = values[0] if state.shared else dict(zip(self.roles, values, strict=True))
        return found

    def render(self) -> str | None:
        """The states, and each agent's last move with its pay and fine, as a text. The mode "human" prints it."""
        episode, states, step = self._begun(), self.states(), self._population.step
        own = {name: values for name, values in states.items() if isinstance(values, dict)}
        shared = [_shown(name, value) for name, value in states.items() if name not in own]
        lines = [", ".join([f"after step {step} of {len(self._population.record.moves)}", *shared])]
        for agent, move, pay, fine in zip(self.roles, episode.moves, episode.pay, episode.fines, strict=True):
            did = (
                [" + ".join(self.actions_of(move)) or "idle", f"pay {pay:g}", f"fine {fine:g}"]
                if step
                else []
            )
            parts = [*did, *(_shown(name, values[agent]) for name, values in own.items())]
            lines.append(f"{agent}: {', '.join(parts)}" if parts else agent)
        if self.render_mode != "human":
            return "\n".join(lines)
        print(*lines, sep="\n")
        return None

    @property
    def _is_over(self) -> bool:
        return self._population.step == len(self._population.record.moves)

    def _begun(self) -> _Episode:
        if self._episode is None:
            raise error("this environment has not been reset", help="call `reset` first")
        return self._episode

    def _registers(self) -> Floats:
        return self._population.machine.slots[: self._game.model.program.starts[Op.ROLE]]

    def _flattened(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        shared = self._parts.observer.shared
        return np.concatenate([observations[0, shared], observations[:, ~shared].ravel()])

    def _read(self, actions: Mapping[str, Any]) -> list[Any]:
        if not isinstance(actions, Mapping):
            raise error(
                f"`step` takes a dict with a move for each agent, and not a `{type(actions).__name__}`"
            )
        if actions.keys() != self.roles.keys():
            for agent in actions:
                check_known("agent", agent, self.roles)
            missing = next(agent for agent in self.roles if agent not in actions)
            raise error(f"there is no move for `{missing}`", help="give 0 for an agent who stands idle")
        moves = self._moves
        return [
            move
            if isinstance(move := actions[agent], _WHOLE) and 0 <= move < moves
            else self._checked(move, f"the move of `{agent}`")
            for agent in self.roles
        ]

    def _checked(self, move: Any, subject: str) -> int:
        number = move.item() if getattr(move, "shape", None) in ((), (1,)) else move
        if not isinstance(number, _WHOLE) or not 0 <= number < self._moves:
            raise error(
                f"{subject} is `{move!r}`, but a move is a whole number from 0 to {self._moves - 1}",
                help=f'`env.move("{self.action_names[0]}")` gives the number for some actions',
            )
        return int(number)

    def _inform(self, episode: _Episode, reports: dict[str, Any]) -> tuple[ByAgent, ByAgent]:
        """The observations and the infos. `reports` has further entries of the infos, each by agent."""
        agents, parts, population = self._game.agents, self._parts, self._population
        seen: Any = parts.observer.observe(self._registers(), population.step)
        if parts.masker:
            try:
                masks = list(parts.masker.mask(population.machine.slots))
            except InputError:  # The step's results are lost, so the episode cannot go on.
                self.agents, self._episode = [], None
                raise
            seen = [{"observation": one, "action_mask": mask} for one, mask in zip(seen, masks, strict=True)]
            reports = reports | {"action_mask": masks}
        infos = [{"pay": pay, "fine": fine} for pay, fine in zip(episode.pay, episode.fines, strict=True)]
        for key, values in reports.items():
            for info, value in zip(infos, values, strict=True):
                info[key] = value
        if self.render_mode == "human":
            self.render()
        return dict(zip(agents, seen, strict=True)), dict(zip(agents, infos, strict=True))


def _shown(name: str, value: object) -> str:
    return f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}"
