"""One run of the game, from a configuration and a seed.

Play goes in batches of steps, within which each agent follows a fixed set of norms. After a batch the learners
update their beliefs, and every `resample_every` steps each draws from its beliefs the norms that it will follow
(Thompson sampling).

Play, the learners, the world and each policy have separate random streams. Which norms are enforced reaches a
learner only through its rewards and the others' moves.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.planner.problems import Problem
from normdsl.game.planner.tables import Shortcut
from normdsl.game.population import Population, Record
from normdsl.induction.beliefs import Beliefs
from normdsl.induction.config import InductionConfig
from normdsl.induction.game import Game, build_game
from normdsl.induction.joint import JointLearner
from normdsl.induction.learner import Choices, Learner, Observations
from normdsl.induction.planners import Planners
from normdsl.induction.play import Batch
from normdsl.induction.policy import Policy, View, ask
from normdsl.induction.published import PublishedLearner
from normdsl.language.model import NormSet

Using = Mapping[str, Callable[[], object]]
_Kind = TypeVar("_Kind")

_LONGEST_BATCH = 300
_LARGEST_BATCH = 1 << 16
"""In agents times steps, which keeps a batch's random numbers in the processor's cache."""
_BUILT_IN: dict[str, Callable[[Game], Learner]] = {"joint": JointLearner, "published": PublishedLearner}


@dataclass(frozen=True)
class PlayedGame:
    """All that happened in one run. In the `record`, pay includes costs and tips."""

    game: Game
    record: Record
    recorded: Ints
    """The steps of the tables, from 0 to the last."""
    verdicts: Ints
    """[record - 1, team, norm, place in `VERDICTS`]: counts of the occasions since the previous record."""
    beliefs: Beliefs
    shortcuts: list[tuple[Problem, Shortcut]]
    """What `Planner.shortcuts` gives."""

    @property
    def rewards(self) -> Floats:
        """[step - 1, agent]."""
        return self.record.pay - self.record.fines

    @cached_property
    def team_totals(self) -> tuple[Floats, Floats]:
        """[step - 1, team]: the sums of the pay and of the fines."""
        starts = np.cumsum([0, *(team.size for team in self.game.teams[:-1])])
        return np.add.reduceat(self.record.pay, starts, axis=1), np.add.reduceat(
            self.record.fines, starts, axis=1
        )


def simulate(config: InductionConfig, scope: NormSet, seed: int, using: Using | None = None) -> PlayedGame:
    """`using` makes the learner and the policies that the config names."""
    return _Run(build_game(config, scope), seed, using or {}).play()


class _Run:
    def __init__(self, game: Game, seed: int, using: Using) -> None:
        self._game, self._config = game, game.config
        config = game.config
        self._random, learner_random, world_random, policy_random = np.random.default_rng(seed).spawn(4)
        self._population = Population(
            game.model,
            game.role_of,
            game.stakes * game.enforced,
            world_random,
            lately=config.lately if game.planners else 0,
            ahead=config.depth + game.problems.longest_tail if game.planners else 0,
            teams=[team.size for team in game.teams],
            period=config.record_gap,
        )
        self._planners = Planners(game, self._population) if game.planners else None
        self._learner = self._new_learner(using, learner_random) if game.learners else None
        self._policies = self._new_policies(using, policy_random)
        self._has_extras = bool(config.tip or game.cost.any())
        self._recorded = np.array([*range(0, config.steps, config.record_gap), config.steps])
        prior = self._belief() if self._learner else np.zeros((0, 0))
        self._beliefs = Beliefs(game, self._recorded, prior)

    def _new_learner(self, using: Using, random: np.random.Generator) -> Learner:
        game, name = self._game, self._config.learner
        learner = _BUILT_IN[name](game) if name in _BUILT_IN else _made(name, using, Learner)
        learner.game, learner.random = game.briefing(), random
        learner.belief = np.full((game.learners, game.candidates), self._config.first_belief)
        learner.probes = np.zeros(learner.belief.shape, np.bool_)
        learner.start()
        return learner

    def _new_policies(
        self, using: Using, random: np.random.Generator
    ) -> list[tuple[str, Policy, View, slice]]:
        policies, first = [], self._game.planners
        streams = random.spawn(len(self._config.policies))
        for (name, headcount), stream in zip(self._config.policies.items(), streams, strict=True):
            if size := sum(headcount.values()):
                policy, agents = _made(name, using, Policy), slice(first, first + size)
                policy.game, policy.random, policy.agents, policy.size = (
                    self._game.briefing(),
                    stream,
                    agents,
                    size,
                )
                policy.start()
                policies.append((name, policy, View(self._population, agents), agents))
                first += size
        return policies

    def play(self) -> PlayedGame:
        for start, end in pairwise(self._batch_boundaries()):
            if self._learner and self._planners:
                if start % self._config.resample_every == 0:
                    self._planners.follow(
                        self._checked("`sample`", self._learner.sample(), 2).astype(np.bool_)
                    )
                self._planners.players.probes[:] = self._checked("`probes`", self._learner.probes, 2)
            batch, luck = self._play_batch(start, end)
            if self._learner and self._planners:
                self._learn(self._learner, self._planners, batch, luck)
            if self._planners:
                self._planners.planner.tidy()
        population, shortcuts = (
            self._population,
            list(self._planners.planner.shortcuts()) if self._planners else [],
        )
        return PlayedGame(
            self._game, population.record, self._recorded, population.verdicts(), self._beliefs, shortcuts
        )

    def _batch_boundaries(self) -> list[int]:
        """The times at which play stops for the learners to think. In between, what they follow is fixed."""
        config = self._config
        periods = [min(_LONGEST_BATCH, max(1, _LARGEST_BATCH // len(self._game.role_of)))]
        if self._learner:
            periods = [config.resample_every, _LONGEST_BATCH]
        if self._learner and config.learner == "published":
            periods.append(config.practice_every)
        return sorted(
            {config.steps, *(time for period in periods for time in range(0, config.steps, period))}
        )

    def _play_batch(self, start: int, end: int) -> tuple[Batch, Floats]:
        """Also gives `[step, learner]`: how far each tip was above what the move earns on average."""
        game, population, steps = self._game, self._population, end - start
        drawing = len(game.role_of) if self._config.tip else game.planners
        batch = Batch(
            start=start,
            uniforms=self._random.random((steps, drawing, len(game.actions) + 1)),
            draws=population.uniforms(steps),
            cells=np.empty((steps, len(game.watched), len(game.watched_problems)), np.int32),
            losses=np.empty((steps, game.learners, game.candidates)),
        )
        luck, at_once = np.zeros((steps, game.learners)), 1 if self._policies else steps
        for at in range(0, steps, at_once):
            for name, policy, view, agents in self._policies:
                ask(name, policy, view, population.record.moves[start + at, agents])
            if self._planners:
                self._planners.play(batch, at_once)
            else:
                population.play(batch.draws[at], batch.losses[at])
            if self._has_extras:
                luck[at : at + at_once] = self._pay_extras(
                    start + at, batch.uniforms[at : at + at_once, :, 0]
                )
        return batch, luck

    def _pay_extras(self, start: int, uniforms: Floats) -> Floats:
        """Add the costs and tips of some steps to their pay, and give the learners' luck."""
        game, record, steps = self._game, self._population.record, slice(start, start + len(uniforms))
        moves, tip = record.moves[steps], self._config.tip
        chances = game.tip_chance.take(moves)
        tips = tip * (uniforms < chances) if tip else np.zeros_like(chances)
        record.pay[steps] += tips - game.cost.take(moves)
        return (tips - tip * chances)[:, : game.learners]

    def _learn(self, learner: Learner, planners: Planners, batch: Batch, luck: Floats) -> None:
        record, rows, end = self._population.record, planners.planner.rows, self._population.step
        learner.probes = planners.players.probes.copy()
        # The planner's rows would tell a user's learner what the experts know.
        values = (
            (rows.scores, rows.log_ratios)
            if self._config.learner in _BUILT_IN
            else (np.zeros(0), np.zeros(0))
        )
        seen = Observations(
            end=end,
            breaches=batch.losses,
            loss=record.fines[batch.start : end, : self._game.learners] - luck,
            follows=planners.follows.copy(),
            moves=record.moves[batch.start : end].copy(),
            action_names=self._game.actions,
            choices=Choices(batch.cells, *values),
        )
        path = learner.learn(seen)
        path = self._belief()[None] if path is None else self._checked("`learn`", path, 3, len(luck))
        self._beliefs.add(batch.start, end, path)

    def _belief(self) -> Floats:
        assert self._learner is not None
        return self._checked("`belief`", self._learner.belief, 2).astype(np.float64, copy=False)

    def _checked(self, source: str, answer: object, axes: int, steps: int = 0) -> NDArray[Any]:
        """What a learner gave, if it is chances or flags by step (where it has three axes), learner and candidate."""
        array, name = np.asarray(answer), self._config.learner
        if name in _BUILT_IN:
            return array
        shape = (steps, self._game.learners, self._game.candidates)[-axes:]
        if array.shape != shape or array.dtype.kind not in "biuf":
            advice = f"it must be numbers or bools by {'step, ' * (axes == 3)}learner and candidate: the shape {shape}"
            raise error(
                f"{source} of the learner `{name}` gave {array.dtype} of shape {array.shape}", help=advice
            )
        if not ((array >= 0) & (array <= 1)).all():
            raise error(f"{source} of the learner `{name}` gave a value that is not from 0 to 1")
        return array


def _made(name: str, using: Using, kind: type[_Kind]) -> _Kind:
    made = using[name]()
    if not isinstance(made, kind):
        advice = f"derive its class from `normdsl.{kind.__name__}`"
        raise error(f"`{name}` makes a {type(made).__name__}, which is no {kind.__name__}", help=advice)
    return made
