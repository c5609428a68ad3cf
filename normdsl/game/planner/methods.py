"""Which method a problem is planned by, so that a plan's work is bounded.

A problem that runs out of effort changes for good. First its tail becomes greedy. Then, if a long tail is what makes
it dear, its plans lose a step at a time, because a few trials, or a shorter tail, would overlook duties. Otherwise
they are sampled, with as much of the tail as the fewest trials can afford.
"""

from __future__ import annotations

import numpy as np

from normdsl.game.kernels import inlined, inner
from normdsl.game.planner.search import plan
from normdsl.game.planner.tables import EXACT, GREEDY_TAIL, TRANSITION, TRIALS, Bench, frame_work
from normdsl.game.planner.trials import FEWEST_TRIALS, sample_plan

_TAIL_STEPS, _LARGEST_RESERVE = 4, 100
"""A problem has a reserve for the whole run: one plan's effort for each so many steps of its tail, up to a limit."""
_DEAREST_STEP = 32
"""A plan of one step may take so many times its effort, to keep the whole of its tail."""
_ENOUGH_TRIALS = 100


@inlined
def try_plan(
    bench: Bench,
    tail_bench: Bench,
    problem: np.void,
    step: int,
    depth: int,
    discount: float,
    transitions: int,
) -> bool:
    """Plan by the problem's method, as `search.plan` does. If that takes too much, ease the problem and give False.

    A long tail makes the first plans dear, and later ones often find it in the cache. So a plan may draw on the
    problem's reserve, of which it leaves half for the next method.
    """
    effort = transitions * TRANSITION
    bench.effort[0] = effort + frame_work(problem)  # No method can do without the first frame.
    if problem["method"] == TRIALS:
        sample_plan(bench, tail_bench, problem, step, depth, discount)
        return True
    tail_step = frame_work(bench.problems[problem["tail"]]) if problem["tail"] >= 0 else 1
    keeps_tail = problem["method"] == GREEDY_TAIL and _keeps_tail(problem, tail_step, effort)
    if keeps_tail and depth == 1:
        bench.effort[0] += _DEAREST_STEP * effort
    plans = problem["tail_length"] // _TAIL_STEPS
    credit = (effort * (plans if plans < _LARGEST_RESERVE else _LARGEST_RESERVE) - problem["overdraft"]) // 2
    bench.effort[0] += credit
    finished = plan(bench, tail_bench, problem, step, depth, discount)
    if bench.effort[0] < credit:
        problem["overdraft"] += credit - bench.effort[0] if finished else credit
    if finished:
        return True
    if problem["method"] == EXACT:
        problem["method"] = GREEDY_TAIL
    elif keeps_tail:
        problem["depth"] = depth - 1
    else:
        problem["method"], affordable = TRIALS, 1 + effort // (FEWEST_TRIALS * tail_step)
        if affordable < problem["tail_length"]:
            problem["tail_length"] = affordable
    return False


@inner
def _keeps_tail(problem: np.void, tail_step: int, effort: int) -> bool:
    """Whether the tail leaves room for few trials, while a plan of one step is sure to finish with all of it."""
    lanes, tail = problem["moves"] * problem["outcomes"], problem["tail_length"] * tail_step
    is_long = lanes <= problem["tail_length"] and _ENOUGH_TRIALS * tail > effort
    return is_long and lanes * tail <= _DEAREST_STEP * effort  # type: ignore[no-any-return]
