"""One run of the game, from a configuration and a seed."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.config import InductionConfig
from normdsl.induction.game import Game, build_game
from normdsl.induction.joint import JointLearner
from normdsl.induction.learner import Learner, Observations
from normdsl.induction.planning import Floats, Ints
from normdsl.induction.play import play
from normdsl.induction.published import PublishedLearner
from normdsl.induction.tables import VERDICTS, VIOLATED
from normdsl.language.model import Vocabulary

_LONGEST_STRETCH = 300


@dataclass
class PlayedGame:
    game: Game
    moves: Ints
    """[step - 1, agent], as is `rewards`."""
    rewards: Floats
    states: dict[str, NDArray[np.unsignedinteger]]
    """By name, [step - 1, agent]: the place of the value drawn among the state's values."""
    role_beliefs: Floats
    """[step, role, candidate], from step 0: the sum of the beliefs of the role's learners."""
    recorded: Ints
    """The steps of `beliefs` and `verdicts`, from 0 to the last."""
    beliefs: Floats
    """[record, learner, candidate]."""
    verdicts: Ints
    """[record, whether experts, role, norm, place in VERDICTS]: counts since the previous record."""
    largest_jump: float = 0.0

    @property
    def mean_belief(self) -> Floats:
        """[step, candidate], over all the learners."""
        mean: Floats = self.role_beliefs.sum(axis=1) / self.game.learners
        return mean


def simulate(config: InductionConfig, vocabulary: Vocabulary, seed: int) -> PlayedGame:
    game = build_game(config, vocabulary)
    world, mind, circumstance = np.random.default_rng(seed).spawn(3)
    learner: Learner = (JointLearner if config.learner == "joint" else PublishedLearner)(game, mind)
    agents, norms = len(game.role_of), len(game.plans)
    learners, candidates = slice(game.learners), slice(game.candidates)
    outcome = _blank_outcome(game, learner.belief, circumstance)

    fines = game.stakes * game.enforced
    follows, probes = np.zeros((2, agents, norms), np.bool_)
    follows[game.learners :] = game.enforced
    memory = game.first_memory()
    weights, scratch = np.empty(len(game.cost)), np.empty((2, norms), np.int64)
    groups = (np.arange(agents) >= game.learners) * len(game.roles) + game.role_of
    counters = (groups[:, None] * norms + np.arange(norms)) * len(VERDICTS)

    for start, end in pairwise(_pauses(config)):
        if start % config.resample_every == 0:
            follows[learners, candidates] = learner.sample()
        luck = world.random((end - start, agents, len(game.actions) + 1))
        moves, cells = outcome.moves[start:end], game.draw_offsets(outcome.states, slice(start, end))
        play(game.rules, start, follows, probes, memory, luck[:, :, 1:], moves, cells, weights, scratch)
        verdicts = game.rules.verdict.take(cells)
        breaches = verdicts == VIOLATED
        tips = config.tip * (luck[:, :, 0] < game.tip_chance[moves])
        outcome.rewards[start:end] = rewards = tips - game.cost[moves] - breaches @ fines

        loss = (game.expected_reward(moves) - rewards)[:, learners]
        seen = np.ascontiguousarray(cells[:, :, candidates])
        stretch = Observations(end, moves, seen, breaches[:, learners, candidates], loss)
        before = learner.belief.copy()
        path = learner.learn(stretch, follows[learners, candidates], probes[learners, candidates])
        _record(outcome, start, before, path, counters + verdicts)
    return outcome


def _pauses(config: InductionConfig) -> list[int]:
    """The times at which play stops for the learners to think. In between, what they follow is fixed."""
    periods = [config.resample_every, _LONGEST_STRETCH]
    if config.learner == "published":
        periods.append(config.practice_every)
    return sorted({config.steps, *(time for period in periods for time in range(0, config.steps, period))})


def _blank_outcome(game: Game, belief: Floats, random: np.random.Generator) -> PlayedGame:
    config = game.config
    shape = (config.steps, len(game.role_of))
    recorded = np.array([*range(0, config.steps, config.record_gap), config.steps])
    return PlayedGame(
        game=game,
        moves=np.empty(shape, np.int64),
        rewards=np.empty(shape),
        states={
            state.name: random.choice(len(state.values), shape, p=state.chances).astype(
                np.min_scalar_type(len(state.values))
            )
            for state in game.states
        },
        role_beliefs=np.tile(game.learner_roles @ belief, (config.steps + 1, 1, 1)),
        recorded=recorded,
        beliefs=np.tile(belief, (len(recorded), 1, 1)),
        verdicts=np.zeros((len(recorded), 2, len(game.roles), len(game.plans), len(VERDICTS)), np.int64),
    )


def _record(outcome: PlayedGame, start: int, before: Floats, path: Floats, counters: Ints) -> None:
    end = start + len(path)
    outcome.role_beliefs[start + 1 : end + 1] = outcome.game.learner_roles @ path
    jump = max(np.abs(path[0] - before).max(), np.abs(path[1:] - path[:-1]).max(initial=0))
    outcome.largest_jump = max(outcome.largest_jump, float(jump))
    first, last = outcome.recorded.searchsorted([start + 1, end]).tolist()
    for record in range(first, last + 1):
        since, until = outcome.recorded[record - 1 : record + 1].tolist()
        counts = outcome.verdicts[record].reshape(-1)
        counts += np.bincount(counters[max(0, since - start) : until - start].ravel(), minlength=len(counts))
        if until <= end:
            outcome.beliefs[record] = path[until - start - 1]
