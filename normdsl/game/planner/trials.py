"""Real-time dynamic programming (RTDP), for a problem whose plan is too large to work out in full.

Each trial walks from the present state to the plan's depth, drawing the outcomes, and backs its values up on the way
home. A move's future is the mean over those of its outcomes that some trial has reached (a partial Bellman backup), so
with enough trials the values are the exact ones. A trial takes a move that none has taken, if there is one. If not,
it takes the best so far, but for a share of random ones, and the first step's moves take turns.
"""

from __future__ import annotations

import numpy as np

from normdsl.game.interpreter import Floats
from normdsl.game.kernels import inlined, inner
from normdsl.game.planner.search import owed
from normdsl.game.planner.tables import (
    FIRST,
    REGISTERS,
    REWARD,
    WEIGHT,
    Bench,
    best_move,
    expand,
    expected,
    key_of,
    look_up_work,
    mix,
    recall,
    remember,
)

EXPLORATION = 0.25
"""The share of random moves. Without them, a move whose first trial went badly would never get another."""
FEWEST_TRIALS = 8
"""However small the effort, each first move of up to three actions is tried."""
_SURE = 1 << 30


@inlined
def sample_plan(
    bench: Bench, tail_bench: Bench, problem: np.void, step: int, depth: int, discount: float
) -> None:
    """As `search.plan`, with as many trials as the effort allows. Their random numbers follow from the state."""
    frames, stride, outcomes = bench.frames, REGISTERS + problem["registers"], problem["outcomes"]
    size = problem["moves"] * outcomes * stride
    random = key_of(bench.outlooks[0], frames, FIRST, problem["registers"])
    for level in range(depth + 1):
        bench.outlooks[level] = mix(random, level)
    trial = 0
    while trial < FEWEST_TRIALS or bench.effort[0] >= 0:
        lane = FIRST
        for level in range(depth):
            frame = stride + level * size
            bench.keys[level] = key_of(bench.outlooks[level], frames, lane, problem["registers"])
            expand(bench, problem, lane, frame, step + level)
            bench.effort[0] -= 3 * look_up_work(problem)  # Once to choose, and twice to back up.
            random = mix(random, trial)
            first = _choose(bench, problem, frame, level, discount, trial if level == 0 else -1, random)
            lane = _draw(frames, first, outcomes, stride, (random >> 32 & (_SURE - 1)) / _SURE)
        value = owed(bench, tail_bench, problem, lane, step + depth) if problem["tail"] >= 0 else 0.0
        remember(bench.cache, key_of(bench.outlooks[depth], frames, lane, problem["registers"]), value)
        for level in range(depth - 1, -1, -1):
            frame = stride + level * size
            _back_up(bench, problem, frame, level, discount)
            best = best_move(frames, frame, problem["moves"], outcomes, stride)
            remember(bench.cache, bench.keys[level], expected(frames, best, outcomes, stride))
        trial += 1


@inner
def _future(bench: Bench, problem: np.void, first: int, level: int) -> float:
    """The mean value of the states that an open move leads to, among those that have one. NaN if none has."""
    frames, stride = bench.frames, REGISTERS + problem["registers"]
    total = weights = 0.0
    for outcome in range(problem["outcomes"]):
        lane = first + outcome * stride
        value = recall(bench.cache, key_of(bench.outlooks[level + 1], frames, lane, problem["registers"]))
        if not np.isnan(value):
            total += frames[lane + WEIGHT] * value
            weights += frames[lane + WEIGHT]
    return total / weights


@inner
def _choose(
    bench: Bench, problem: np.void, frame: int, level: int, discount: float, turn: int, random: int
) -> int:
    """Where the lanes of a trial's move begin. `turn` is negative but at the first step."""
    stride = REGISTERS + problem["registers"]
    explores = turn >= 0 or (random & (_SURE - 1)) < EXPLORATION * _SURE
    chosen, highest, any_new = frame, -np.inf, False
    for move in range(problem["moves"]):
        first = frame + move * problem["outcomes"] * stride
        score = expected(bench.frames, first, problem["outcomes"], stride)
        future = _future(bench, problem, first, level)
        is_new = np.isnan(future)
        if score == -np.inf or (any_new and not is_new):
            continue
        if not is_new:
            rank = (move - turn - 1) % problem["moves"] if turn >= 0 else mix(random, move)
            score = float(rank) if explores else score + discount * future
        if score > highest or is_new != any_new:
            chosen, highest, any_new = first, score, is_new
    return chosen


@inner
def _draw(frames: Floats, first: int, outcomes: int, stride: int, uniform: float) -> int:
    drawn = first
    for outcome in range(outcomes):
        lane = first + outcome * stride
        if frames[lane + WEIGHT] > 0 and uniform >= 0:
            drawn = lane
            uniform -= frames[lane + WEIGHT]
    return drawn


@inner
def _back_up(bench: Bench, problem: np.void, frame: int, level: int, discount: float) -> None:
    """Add to each lane its move's discounted future. A move that no trial took has the worst of the others'."""
    stride, worst = REGISTERS + problem["registers"], np.inf
    span = problem["outcomes"] * stride
    for move in range(problem["moves"]):
        future = _future(bench, problem, frame + move * span, level)
        if future < worst:
            worst = future
    for move in range(problem["moves"]):
        future = _future(bench, problem, frame + move * span, level)
        if np.isnan(future):
            future = worst if worst < np.inf else 0.0
        for outcome in range(problem["outcomes"]):
            bench.frames[frame + move * span + outcome * stride + REWARD] += discount * future
