"""The stage's keys, as a game: who plays, what is at stake, and the compiled world and norms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.game.drawn import with_drawn_states
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.model import Model, compile_game
from normdsl.game.planner.planner import subsets
from normdsl.game.planner.problems import Problem, Problems
from normdsl.game.setting import Setting, Topology
from normdsl.induction.briefing import Briefing
from normdsl.induction.config import InductionConfig
from normdsl.language.model import NormSet


class Team(NamedTuple):
    """The agents of one role among the learners, the experts, or the agents of a `policy`."""

    role: str
    size: int
    expert: bool = False
    policy: str | None = None

    @property
    def learns(self) -> bool:
        return not self.expert and self.policy is None

    @property
    def name(self) -> str:
        return f"{self.policy or 'expert' * self.expert} {self.role or 'agent'}".lstrip()


@dataclass(frozen=True)
class Game:
    """Agents are numbered by team: the learners, the experts, and then each policy's.

    The candidates are the first norms. A move is a set of actions, held as the bits of a number.
    """

    config: InductionConfig
    has_world: bool
    columns: dict[str, str]
    """Each state's column in the history."""
    below: Mapping[str, tuple[str, ...]]
    """Each declared role, with those below it."""
    model: Model
    problems: Problems
    teams: tuple[Team, ...]
    enforced: NDArray[np.bool_]
    """By norm, as are `stakes` and `detection`. No learner reads it, nor that."""
    stakes: Floats
    detection: Floats
    cost: Floats
    """By move, as is `tip_chance`."""
    tip_chance: Floats

    @property
    def actions(self) -> tuple[str, ...]:
        return self.model.setting.actions

    @property
    def roles(self) -> tuple[str, ...]:
        return self.model.setting.roles

    @property
    def candidates(self) -> int:
        return len(self.config.candidates)

    @property
    def agents(self) -> int:
        return self.model.setting.agents

    @cached_property
    def names(self) -> list[str]:
        """The first agents' names, such as `Chief 2`, `expert Chief 1` and `greedy Chief 1`."""
        return [f"{team.name} {number}" for team in self.teams for number in range(1, team.size + 1)]

    @cached_property
    def certain_fines(self) -> Floats:
        """By norm, the fine that every breach brings, or 0. The other enforced norms are `sometimes_fined`."""
        return np.asarray(self.stakes * self.enforced * (self.detection == 1))

    @cached_property
    def sometimes_fined(self) -> list[int]:
        return [int(norm) for norm in np.flatnonzero(self.enforced & (self.detection < 1))]

    @cached_property
    def has_costs(self) -> bool:
        return bool(self.cost.any())

    @cached_property
    def learners(self) -> int:
        return sum(self.config.agents.values())

    @cached_property
    def planners(self) -> int:
        """How many agents plan their moves: the learners and the experts."""
        return self.learners + sum(self.config.experts.values())

    @cached_property
    def role_of(self) -> Ints:
        return np.repeat(
            [self.roles.index(team.role) for team in self.teams], [team.size for team in self.teams]
        )

    @cached_property
    def learner_roles(self) -> Floats:
        """[role, learner]: 1 where the learner has the role."""
        return np.eye(len(self.roles))[:, self.role_of[: self.learners]]

    @property
    def watches_experts(self) -> bool:
        """Whether the joint learner fits its model of the experts, which it does where all see all of them."""
        config = self.config
        return (
            config.learner == "joint"
            and config.watches
            and config.sees_everyone
            and self.planners > self.learners
        )

    @property
    def watches_neighbours(self) -> bool:
        config = self.config
        return config.watches and (
            config.learner == "published" or (config.learner == "joint" and config.is_society)
        )

    @cached_property
    def watched(self) -> range:
        """The agents whose moves a built-in learner weighs."""
        if self.learners and self.watches_neighbours:
            return range(self.agents)
        return range(self.learners, self.planners) if self.learners and self.watches_experts else range(0)

    @cached_property
    def watched_problems(self) -> list[Problem]:
        """What a watcher holds each move against: each candidate alone and, for the joint learner, the bare world."""
        if not self.watched:
            return []
        world = self.problems.bare_world if self.watches_experts else []
        return [*map(self.problems.alone, range(self.candidates)), *world]

    def briefing(self) -> Briefing:
        return Briefing(
            actions=self.actions,
            roles=np.array(self.roles)[self.role_of],
            learners=slice(0, self.learners),
            experts=slice(self.learners, self.planners),
            candidates=tuple(norm.name for norm in self.config.candidates),
            stakes=self.stakes[: self.candidates].copy(),
            prior=self.config.first_belief,
            steps=self.config.steps,
        )


def build_game(config: InductionConfig, scope: NormSet) -> Game:
    vocabulary = scope.vocabulary
    actions = tuple(vocabulary.actions)
    everyone = [
        *(Team(role, size) for role, size in config.agents.items()),
        *(Team(role, size, expert=True) for role, size in config.experts.items()),
        *(
            Team(role, size, policy=name)
            for name, heads in config.policies.items()
            for role, size in heads.items()
        ),
    ]
    teams = tuple(team for team in everyone if team.size)
    model = compile_game(
        with_drawn_states(
            scope.world, {vocabulary.states[name]: config.states[name] for name in config.states}
        ),
        tuple((state.name, state.type) for state in vocabulary.states.values()),
        config.norms,
        Setting(actions, config.roles, sum(team.size for team in teams), config.timetable, _topology(config)),
        config.repair_share,
    )
    services = config.services_in(vocabulary)
    costs = np.array([config.costs.get(action, config.cost * (action in services)) for action in actions])
    chances = np.array([action in services for action in actions]) * config.tip_chance / max(1, len(services))
    stakes = tuple(map(config.stake_of, config.norms))
    gains = tuple((config.tip * chances - costs).tolist())
    enforced, moves = {norm.name for norm in config.enforced}, subsets(len(actions))
    return Game(
        config=config,
        has_world=scope.world is not None,
        columns={state.name: state.column for state in vocabulary.states.values()},
        below=vocabulary.roles,
        model=model,
        problems=_problems(model, stakes, gains, config.learner != "published"),
        teams=teams,
        enforced=np.array([norm.name in enforced for norm in config.norms], np.bool_),
        stakes=np.array(stakes, np.float64),
        detection=np.array([config.detection_of(norm) for norm in config.norms], np.float64),
        cost=moves @ costs,
        tip_chance=moves @ chances,
    )


def _topology(config: InductionConfig) -> Topology:
    if config.network == "pairs":
        return Topology.CHANGING
    return Topology.COMPLETE if config.sees_everyone else Topology.FIXED


# The repeats of a scenario meet the same problems.
_problems = lru_cache(maxsize=16)(Problems)
