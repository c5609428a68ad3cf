"""The agents who plan their moves: which problems each has, given the norms that it follows."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.game.planner.planner import Planner, Planning
from normdsl.game.planner.problems import Problem
from normdsl.game.population import Population
from normdsl.induction.briefing import Flags
from normdsl.induction.game import Game
from normdsl.induction.play import Batch, Players, play

_FINES_PER_DOUBLING = 4


class Planners:
    """Experts always follow the enforced norms, whose detection they know. Learners follow what `follow` gave them."""

    def __init__(self, game: Game, population: Population) -> None:
        config = game.config
        self._game, self._population = game, population
        planning = Planning(config.depth, config.discount, config.temperature, config.effort)
        self.planner = Planner(game.problems, population, planning)
        self._by_norms: dict[bytes, Ints] = {}
        # No agent has more problems than its norms and the world have, and a -1 ends them.
        width = len(game.actions) + 1 + len(config.norms) * (config.learner == "published")
        self.follows = np.zeros((game.learners, game.candidates), np.bool_)
        probed = range(game.candidates if game.learners else 0)
        self.players = Players(
            problems=np.full((game.planners, width), -1),
            probes=np.zeros_like(self.follows),
            breach_problems=self._numbers([game.problems.breach(norm) for norm in probed]),
            watched_problems=self._numbers(game.watched_problems),
            first_watched=game.watched.start,
            depth=config.depth,
            replan_every=min(config.replan_every, config.steps),
            omission=np.exp(-np.logaddexp(0, game.problems.gains / config.temperature)),
            heeded=np.empty((width, 3), np.int64),
            weights=np.empty(1 << len(game.actions)),
        )
        assign = self._add_up if config.learner == "published" else self._assign
        if game.learners:
            assign(slice(game.learners), self.follows[0])
        if game.planners > game.learners:
            assign(slice(game.learners, None), game.enforced)
            self.planner.expect(slice(game.learners, game.planners), game.stakes * game.detection)

    def _numbers(self, problems: list[Problem]) -> Ints:
        return np.array([self.planner.number(problem) for problem in problems], np.int64)

    def _add_up(self, agents: slice, follows: Flags) -> None:
        """The paper's way: the bare world's problems, and each norm's by itself."""
        world, alone = self._apart
        followed = -np.sort(np.where(follows, -alone[: follows.shape[-1]], 1))
        self.players.problems[agents, : len(world)] = world
        self.players.problems[agents, len(world) : len(world) + follows.shape[-1]] = followed

    @cached_property
    def _apart(self) -> tuple[Ints, Ints]:
        problems = self._game.problems
        alone = [problems.alone(norm) for norm in range(len(self._game.stakes))]
        return self._numbers(problems.bare_world), self._numbers(alone)

    def _assign(self, agents: int | slice, follows: Flags) -> None:
        if (key := follows.tobytes()) not in self._by_norms:
            problems = self._game.problems.together(follows.nonzero()[0].tolist())
            self._by_norms[key] = np.array([*map(self.planner.number, problems), -1], np.int64)
        self.players.problems[agents, : len(self._by_norms[key])] = self._by_norms[key]

    def follow(self, follows: Flags, fines: Floats) -> None:
        """`fines` are what each learner expects a breach to cost. They are rounded, so that learners share plans."""
        if self._game.config.learner == "published":
            self._add_up(slice(self._game.learners), follows)
            self.follows = follows
            return
        stakes = self._game.stakes[: self._game.candidates]
        unit = np.where(stakes > 0, stakes, 1)
        with np.errstate(divide="ignore"):
            rounded = unit * np.exp2(
                np.round(np.log2(fines / unit) * _FINES_PER_DOUBLING) / _FINES_PER_DOUBLING
            )
        self.planner.expect(slice(self._game.learners), rounded)
        for learner in np.flatnonzero((follows != self.follows).any(axis=1)).tolist():
            self._assign(learner, follows[learner])
        self.follows = follows

    def play(self, batch: Batch, steps: int) -> None:
        """Play so many steps of the batch. The moves of any other agents are already in the record."""
        population, stop = self._population, self._population.step + steps
        while True:
            state = (self.planner.rows, population.machine, population.record, self.players)
            population.step = play(*state, batch, population.step, stop)
            if population.step == stop:
                return
            self.planner.make_room()
