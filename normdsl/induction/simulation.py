"""One run of the game, from a configuration and a seed.

Play goes in batches of steps, within which each agent follows a fixed set of norms. After a batch the learners
update their beliefs, and every `resample_every` steps each draws from its beliefs the norms that it will follow
(Thompson sampling). Experts always follow the enforced norms.

Play, the learners and the states have separate random streams. Which norms are enforced reaches a learner only
through its rewards and the others' moves.
"""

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
from normdsl.induction.tables import VERDICT_BY_CODE, VIOLATED
from normdsl.language.model import Vocabulary

_LONGEST_BATCH = 300


@dataclass
class PlayedGame:
    """All that happened in one run."""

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
    """[record, whether experts, role, norm, place in VERDICT_BY_CODE]: counts since the previous record."""
    largest_jump: float = 0.0

    @property
    def mean_belief(self) -> Floats:
        """[step, candidate], over all the learners."""
        mean: Floats = self.role_beliefs.sum(axis=1) / self.game.learners
        return mean


def simulate(config: InductionConfig, vocabulary: Vocabulary, seed: int) -> PlayedGame:
    game = build_game(config, vocabulary)
    play_rng, learner_rng, state_rng = np.random.default_rng(seed).spawn(3)
    learner: Learner = (JointLearner if config.learner == "joint" else PublishedLearner)(game, learner_rng)
    agents, norms = len(game.role_of), len(game.plans)
    learners, candidates = slice(game.learners), slice(game.candidates)
    outcome = _blank_outcome(game, learner.belief, state_rng)

    fines = game.stakes * game.enforced
    follows, probes = np.zeros((2, agents, norms), np.bool_)
    follows[game.learners :] = game.enforced
    memory = game.first_memory()
    weights, scratch = np.empty(len(game.cost)), np.empty((2, norms), np.int64)
    counters = _first_counters(game)

    for start, end in pairwise(_batch_boundaries(config)):
        if start % config.resample_every == 0:
            follows[learners, candidates] = learner.sample()
        uniforms = play_rng.random((end - start, agents, len(game.actions) + 1))
        moves, cells = outcome.moves[start:end], game.draw_offsets(outcome.states, slice(start, end))
        play(game.rules, start, follows, probes, memory, uniforms[:, :, 1:], moves, cells, weights, scratch)
        verdicts = game.rules.verdict.take(cells)
        breaches = verdicts == VIOLATED
        tips = config.tip * (uniforms[:, :, 0] < game.tip_chance[moves])
        outcome.rewards[start:end] = rewards = tips - game.cost[moves] - breaches @ fines

        loss = (game.expected_reward(moves) - rewards)[:, learners]
        seen = np.ascontiguousarray(cells[:, :, candidates])
        batch = Observations(end, moves, seen, breaches[:, learners, candidates], loss)
        before = learner.belief.copy()
        path = learner.learn(batch, follows[learners, candidates], probes[learners, candidates])
        _record(outcome, start, before, path, counters + verdicts)
    return outcome


def _batch_boundaries(config: InductionConfig) -> list[int]:
    """The times at which play stops for the learners to think. In between, what they follow is fixed."""
    periods = [config.resample_every, _LONGEST_BATCH]
    if config.learner == "published":
        periods.append(config.practice_every)
    return sorted({config.steps, *(time for period in periods for time in range(0, config.steps, period))})


def _first_counters(game: Game) -> Ints:
    """[agent, norm]: where its counts by verdict begin, in one flattened record of `PlayedGame.verdicts`."""
    norms, is_expert = len(game.plans), np.arange(len(game.role_of)) >= game.learners
    groups = is_expert * len(game.roles) + game.role_of
    counters: Ints = (groups[:, None] * norms + np.arange(norms)) * len(VERDICT_BY_CODE)
    return counters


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
        verdicts=np.zeros(
            (len(recorded), 2, len(game.roles), len(game.plans), len(VERDICT_BY_CODE)), np.int64
        ),
    )


def _record(outcome: PlayedGame, start: int, before: Floats, path: Floats, counters: Ints) -> None:
    """Add a batch to the outcome. `path` has the beliefs after each of its steps, and `before` those before it."""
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
