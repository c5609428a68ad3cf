"""One run of the game, from a configuration and a seed.

Play goes in batches of steps, within which each agent follows a fixed set of norms. After a batch the learners
update their beliefs, and every `resample_every` steps each draws from its beliefs the norms that it will follow
(Thompson sampling). That is also when some give way to newcomers.

Play, the learners, the world, the policies, punishment and the network have separate random streams. Which norms are
enforced reaches a learner only through its rewards and the others' moves.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from normdsl.diagnostics import Diagnostic, error
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.planner.problems import Problem
from normdsl.game.planner.tables import Shortcut
from normdsl.game.population import Population, Record
from normdsl.game.ties import NO_TIES, Ties
from normdsl.induction.answers import ask
from normdsl.induction.beliefs import Beliefs
from normdsl.induction.briefing import Flags
from normdsl.induction.config import InductionConfig
from normdsl.induction.game import Game, build_game
from normdsl.induction.joint import JointLearner
from normdsl.induction.learner import Choices, Learner, Observations
from normdsl.induction.learners import Learners
from normdsl.induction.links import Links
from normdsl.induction.payoffs import Payoffs
from normdsl.induction.planners import Planners
from normdsl.induction.play import Batch
from normdsl.induction.policy import Policy, View
from normdsl.induction.published import PublishedLearner
from normdsl.induction.sanctions import watchers
from normdsl.language.model import NormSet
from normdsl.networks.build import build_network

Using = Mapping[str, Callable[[], object]]
_Kind = TypeVar("_Kind")

_LONGEST_BATCH = 300
_LARGEST_BATCH = 1 << 16
"""In agents times steps, which keeps a batch's random numbers in the processor's cache."""
_BUILT_IN: dict[str, Callable[[Game], Learner]] = {"joint": JointLearner, "published": PublishedLearner}


@dataclass(frozen=True)
class PlayedGame:
    """All that happened in one run. In the `record`, pay includes costs and tips, and fines include sanctions."""

    phases: Mapping[int, Game]
    """The game from each step on, counting from 0."""
    record: Record
    recorded: Ints
    """The steps of the tables, from 0 to the last."""
    verdicts: Ints
    """[record - 1, team, norm, place in `VERDICTS`]: counts of the occasions since the previous record."""
    beliefs: Beliefs
    learners: Learners | None
    sanctions: float
    """How many were given."""
    shortcuts: list[tuple[Problem, Shortcut]]
    """What `Planner.shortcuts` gives."""
    notes: list[Diagnostic]

    @property
    def game(self) -> Game:
        """As it stood at the end."""
        return self.phases[max(self.phases)]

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
    phases = {step: build_game(settings, scope) for step, settings in config.timeline().items()}
    return _Run(phases, seed, using or {}).play()


class _Run:
    def __init__(self, phases: Mapping[int, Game], seed: int, using: Using) -> None:
        self._phases, self._game = phases, phases[0]
        game, config = self._game, self._game.config
        self._random, for_learners, for_world, for_policies, *more = np.random.default_rng(seed).spawn(7)
        self._for_punishment, self._for_network, self._for_errors = more
        network, self._notes = build_network(
            config, game.names if config.edges else [""] * game.agents, self._for_network
        )
        self._links = Links.fixed(network)
        self._population = Population(
            game.model,
            game.role_of,
            game.certain_fines,
            for_world,
            lately=config.lately if game.planners else 0,
            ahead=config.depth + game.problems.longest_tail if game.planners else 0,
            teams=[team.size for team in game.teams],
            period=config.record_gap,
            ties=self._ties(0, 0) if game.model.reads_links else NO_TIES,
        )
        self._planners = Planners(game, self._population) if game.planners else None
        self._learners = None
        if game.learners:
            name = config.learner
            learner = _BUILT_IN[name](game) if name in _BUILT_IN else _made(name, using, Learner)
            self._learners = Learners(game, learner, for_learners)
        self._policies = self._new_policies(using, for_policies)
        self._recorded = np.array([*range(0, config.steps, config.record_gap), config.steps])
        self._beliefs = Beliefs(
            game, self._recorded, self._learners.belief if self._learners else np.zeros((0, 0))
        )
        self._sanctions = 0.0
        self._shortcuts: list[tuple[Problem, Shortcut]] = []

    def _new_policies(
        self, using: Using, random: np.random.Generator
    ) -> list[tuple[str, Policy, View, slice]]:
        policies, first, given = [], self._game.planners, self._game.config.policies
        for (name, headcount), stream in zip(given.items(), random.spawn(len(given)), strict=True):
            if size := sum(headcount.values()):
                policy, agents = _made(name, using, Policy), slice(first, first + size)
                policy.game, policy.random, policy.agents, policy.size = (
                    self._game.briefing(),
                    stream,
                    agents,
                    size,
                )
                policy.start()
                policies.append((name, policy, View(self._population, agents, self._links), agents))
                first += size
        return policies

    def play(self) -> PlayedGame:
        population, resample_every = self._population, self._game.config.resample_every
        for start, end in pairwise(self._batch_boundaries()):
            if start and start in self._phases:
                self._enter(self._phases[start], start)
            if self._learners and self._planners:
                if start % resample_every == 0:
                    if start and self._game.config.lifetime:
                        population.renew(self._learners.turn_over(start - resample_every, start))
                        self._beliefs.replace(self._learners.belief)
                    self._planners.follow(self._learners.sample(), self._learners.fines)
                self._planners.players.probes[:] = self._learners.probes
            self._expect_sanctions()
            self._play_batch(start, end)
            if self._planners:
                self._planners.planner.tidy()
        return PlayedGame(
            phases=self._phases,
            record=population.record,
            recorded=self._recorded,
            verdicts=population.verdicts(),
            beliefs=self._beliefs,
            learners=self._learners,
            sanctions=self._sanctions,
            shortcuts=[*self._shortcuts, *(self._planners.planner.shortcuts() if self._planners else ())],
            notes=self._notes,
        )

    def _enter(self, game: Game, step: int) -> None:
        self._game = game
        self._population.machine.fines[:] = game.certain_fines
        for _, policy, _, _ in self._policies:
            policy.game = game.briefing()
        if before := self._planners:
            self._shortcuts += before.planner.shortcuts()
            self._planners = Planners(game, self._population)
            if self._learners:
                self._learners.enter(game, step)
                self._planners.follow(before.follows, self._learners.fines)

    def _batch_boundaries(self) -> list[int]:
        """The times at which play stops for the learners to think. In between, what they follow is fixed."""
        config = self._game.config
        periods = [min(_LONGEST_BATCH, max(1, _LARGEST_BATCH // self._game.agents))]
        if self._learners:
            periods = [config.resample_every, _LONGEST_BATCH]
        if self._learners and config.learner == "published":
            periods.append(config.practice_every)
        times = (time for period in periods for time in range(0, config.steps, period))
        return sorted({config.steps, *self._phases, *times})

    def _play_batch(self, start: int, end: int) -> None:
        game, population, steps = self._game, self._population, end - start
        config, batch = game.config, self._new_batch(start, steps)
        if config.network == "pairs" and game.model.reads_links:
            population.relink(self._ties(start, steps))
        links = (
            Links.pairs(game.agents, steps, self._for_network) if config.network == "pairs" else self._links
        )
        payoffs = Payoffs(game, population.record, batch, links, self._holds(), self._for_punishment)
        at_once = 1 if self._policies else steps
        for at in range(0, steps, at_once):
            for name, policy, view, agents in self._policies:
                ask(name, policy, view, population.record.moves[start + at, agents])
                view.links = links.part(at, at + 1)
            if self._planners:
                self._planners.play(batch, at_once)
            else:
                population.play(batch.draws[at], batch.losses[at])
            payoffs.settle(at, at + at_once)
        self._sanctions += payoffs.sanctions_given
        if self._learners and self._planners:
            rows = self._planners.planner.rows
            # The planner's rows would tell a user's learner what the experts know.
            values = (
                (rows.scores, rows.log_ratios) if config.learner in _BUILT_IN else (np.zeros(0), np.zeros(0))
            )
            seen = Observations(
                end=end,
                breaches=np.ascontiguousarray(batch.losses[:, : game.learners, : game.candidates]),
                loss=payoffs.loss,
                sanctions=payoffs.sanctions,
                follows=self._planners.follows.copy(),
                moves=population.record.moves[start:end].copy(),
                action_names=game.actions,
                choices=Choices(batch.cells, *values, links),
            )
            self._beliefs.add(start, end, self._learners.learn(seen, self._planners.players.probes))

    def _ties(self, start: int, steps: int) -> Ties:
        """What `linked` reads at some steps that are to come, and at the one after them."""
        if self._game.config.network != "pairs":
            return Ties.fixed(self._links.starts[0], self._links.neighbours[0])
        # A copy of the stream foresees the very pairs that the batches will draw.
        pairs = Links.pairs(self._game.agents, steps + 1, deepcopy(self._for_network))
        return Ties.mutual(pairs.starts, pairs.neighbours, start)

    def _new_batch(self, start: int, steps: int) -> Batch:
        game, config = self._game, self._game.config
        judged = (game.learners, game.candidates)
        if config.sanctions or game.sometimes_fined:
            judged = (game.agents, len(game.stakes))
        slips = np.zeros((steps, 0), np.int64)
        if config.expert_error:
            shape = (steps, game.planners - game.learners)
            moves = self._for_errors.integers(1 << len(game.actions), size=shape)
            slips = np.where(self._for_errors.random(shape) < config.expert_error, moves, -1)
        return Batch(
            start=start,
            uniforms=self._random.random(
                (steps, game.agents if config.tip else game.planners, len(game.actions) + 1)
            ),
            draws=self._population.uniforms(steps),
            slips=slips,
            cells=np.empty((steps, len(game.watched), len(game.watched_problems)), np.int32),
            losses=np.empty((steps, *judged)),
        )

    def _expect_sanctions(self) -> None:
        """Experts and the committed know who would sanction them. Other learners find out by experience."""
        game, config = self._game, self._game.config
        if not (config.sanctions and self._planners and (config.committed or game.planners > game.learners)):
            return
        seen_by = watchers(self._holds(), self._links, config.network == "pairs")
        sanctions = config.sanctions.fine * config.sanctions.seen * seen_by
        experts = slice(game.learners, game.planners)
        self._planners.planner.expect(experts, game.stakes * game.detection + sanctions[experts])
        if self._learners and config.committed:
            fines = self._learners.fines_with(sanctions[: game.learners, : game.candidates])
            self._planners.follow(self._planners.follows, fines)

    def _holds(self) -> Flags:
        """[agent, norm]: the norms that each would sanction. Experts are sure of the enforced ones."""
        game, sanctions = self._game, self._game.config.sanctions
        holds = np.zeros((game.agents if sanctions else 0, len(game.stakes)), np.bool_)
        holds[game.learners : game.planners] = game.enforced
        if sanctions and self._learners and self._planners:
            held = self._learners.convinced if sanctions.when == "sure" else self._planners.follows
            holds[: game.learners, : game.candidates] = held
        return holds


def _made(name: str, using: Using, kind: type[_Kind]) -> _Kind:
    made = using[name]()
    if not isinstance(made, kind):
        advice = f"derive its class from `normdsl.{kind.__name__}`"
        raise error(f"`{name}` makes a {type(made).__name__}, which is no {kind.__name__}", help=advice)
    return made
