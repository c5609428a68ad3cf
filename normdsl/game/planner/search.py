"""The exact plan, and the tail that follows it. Both search depth first, with a frame for each step of the path."""

from __future__ import annotations

import numpy as np

from normdsl.game.interpreter import Floats
from normdsl.game.kernels import inlined, inner
from normdsl.game.planner.tables import (
    EXACT,
    FIRST,
    REGISTERS,
    REWARD,
    TRIALS,
    WEIGHT,
    Bench,
    best_move,
    expand,
    expected,
    key_of,
    recall,
    remember,
)

_FLOOR, _BEST, _TOTAL, _WEIGHTS = range(4)
"""The columns of `Bench.bounds`. The last two add up the outcomes of the move that is being tried."""


@inlined
def plan(bench: Bench, tail_bench: Bench, problem: np.void, step: int, depth: int, discount: float) -> bool:
    """Expectimax from the state at the start of the frames. False if it ran out of effort.

    It leaves in each lane of the first frame its reward plus the discounted value of the state that it leads to.
    """
    frames, stride = bench.frames, REGISTERS + problem["registers"]
    size = problem["moves"] * problem["outcomes"] * stride
    level, lane = 0, stride
    expand(bench, problem, FIRST, stride, step)
    while bench.effort[0] >= 0:
        frame = stride + level * size
        if lane == frame + size:
            if level == 0:
                return True
            best = best_move(frames, frame, problem["moves"], problem["outcomes"], stride)
            value = expected(frames, best, problem["outcomes"], stride)
            remember(bench.cache, bench.keys[level], value)
            level -= 1
            lane = bench.cursors[level]
        elif frames[lane + WEIGHT] == 0 or frames[lane + REWARD] == -np.inf:
            value = 0.0
        elif level + 1 == depth:
            value = owed(bench, tail_bench, problem, lane, step + depth) if problem["tail"] >= 0 else 0.0
        else:
            key = key_of(bench.outlooks[level + 1], frames, lane, problem["registers"])
            value = recall(bench.cache, key)
            if np.isnan(value):
                bench.cursors[level] = lane
                level += 1
                bench.keys[level] = key
                expand(bench, problem, lane, frame + size, step + level)
                lane = frame + size
                continue
        frames[lane + REWARD] += discount * value
        lane += stride
    return False


@inner
def owed(planned: Bench, bench: Bench, plan: np.void, state: int, step: int) -> float:
    """The tail's value from a state of the plan: minus the least that its costs and fines can add up to, on average.

    This is expectimax with branch and bound. No reward in a tail is positive, so a move is passed over once it
    alone is no better than the best path so far, or than the `floor` below which the steps before have no use for
    it. A value at or under its floor is only an upper bound, and is cached apart. The cheapest move is tried first,
    and is the only one tried, with only its likeliest outcome, if the problem is no longer planned exactly. Once the
    effort is spent, the value means nothing, except in a trial, whose tail is short enough to finish.
    """
    problem, frames, bounds = bench.problems[plan["tail"]], bench.frames, bench.bounds
    stride = REGISTERS + problem["registers"]
    outcomes, is_exact = problem["outcomes"], plan["method"] == EXACT
    size = problem["moves"] * outcomes * stride
    for slot in range(problem["registers"]):
        frames[REGISTERS + slot] = planned.frames[state + REGISTERS + bench.code[problem["first"] + slot, 3]]
    level, lane, floor = -1, FIRST, -np.inf
    while bench.effort[0] >= 0 or plan["method"] == TRIALS:
        # Enter the state of `lane`, unless its value is known.
        value = 0.0
        if level + 1 < plan["tail_length"]:
            key = key_of(bench.outlooks[level + 1], frames, lane, problem["registers"])
            value = recall(bench.cache, key)
            if np.isnan(value):
                value = recall(bench.cache, ~key)
                if not value <= floor:
                    level += 1
                    bench.keys[level], bounds[level, _FLOOR], bounds[level, _BEST] = key, floor, -np.inf
                    expand(bench, problem, lane, stride + level * size, step + level)
                    value = np.nan

        # Hand values back, until a frame has a move that is worth trying.
        while True:
            if level < 0:
                return value
            floor, best, is_new = bounds[level, _FLOOR], bounds[level, _BEST], np.isnan(value)
            if not is_new:
                first = bench.cursors[level]
                lane = _next_outcome(frames, first, outcomes, stride)
                bounds[level, _TOTAL] += frames[lane + WEIGHT] * (frames[lane + REWARD] + value)
                bounds[level, _WEIGHTS] += frames[lane + WEIGHT]
                frames[lane + WEIGHT] = 0.0
                lane = _next_outcome(frames, first, outcomes, stride)
                if lane >= 0:
                    floor = -np.inf
                    break
                if bounds[level, _TOTAL] / bounds[level, _WEIGHTS] > best:
                    best = bounds[level, _BEST] = bounds[level, _TOTAL] / bounds[level, _WEIGHTS]
            first = (
                best_move(frames, stride + level * size, problem["moves"], outcomes, stride)
                if is_new or is_exact
                else -1
            )
            if first >= 0:
                reward, needed = expected(frames, first, outcomes, stride), best if best > floor else floor
                if reward > needed:
                    if not is_exact:
                        _keep_likeliest(frames, first, outcomes, stride, reward)
                    bench.cursors[level], bounds[level, _TOTAL], bounds[level, _WEIGHTS] = first, 0.0, 0.0
                    lane = _next_outcome(frames, first, outcomes, stride)
                    floor = needed - reward if outcomes == 1 else -np.inf
                    break
                best = reward if reward > best else best
            remember(bench.cache, bench.keys[level] if best > floor else ~bench.keys[level], best)
            level, value = level - 1, best
    return 0.0


@inner
def _next_outcome(frames: Floats, first: int, outcomes: int, stride: int) -> int:
    """The first of a move's lanes that still has a weight, or -1."""
    for outcome in range(outcomes):
        if frames[first + outcome * stride + WEIGHT] > 0:
            return first + outcome * stride
    return -1


@inner
def _keep_likeliest(frames: Floats, first: int, outcomes: int, stride: int, reward: float) -> None:
    """Leave a move with one outcome, which has the mean reward of them all."""
    likeliest, highest = first, 0.0
    for outcome in range(outcomes):
        lane = first + outcome * stride
        if frames[lane + WEIGHT] > highest:
            likeliest, highest = lane, frames[lane + WEIGHT]
        frames[lane + WEIGHT] = 0.0
    frames[likeliest + WEIGHT], frames[likeliest + REWARD] = 1.0, reward
