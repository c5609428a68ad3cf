"""A *row* is what one problem adds to the score of each move, for one agent at one step.

A score is a move's value over the temperature. A row leaves out the actions' steady gains, which need no plan, and
its highest entry is 0. Rows lie end to end in arrays whose entries are called cells, each at a multiple of its own
length. A cell's place in its row is the move's bits at the problem's actions, packed together.

The others are taken to go on as they lately have: a plan is made for each of their last few steps, as if they
repeated it, and the values are averaged.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Floats, Ints
from normdsl.game.kernels import entry, inlined, inner
from normdsl.game.planner.methods import try_plan
from normdsl.game.planner.tables import (
    FIRST,
    LANES,
    REGISTERS,
    Bench,
    Cache,
    expected,
    look_out,
    mix,
    mix_number,
    recall,
    remember,
    set_lanes,
)
from normdsl.game.population import Machine, fill

FULL = -1
"""Stands for a row that there is no room for."""
_SAME = 1e-10
"""Values this close, beside their size, are equal but for rounding."""


class Rows(NamedTuple):
    """The rows so far, with all that it takes to plan another."""

    scores: Floats
    log_ratios: Floats
    """By cell: the log of how much likelier the move is with this row than on the steady gains alone."""
    matters: NDArray[np.int32]
    """At a row's first cell: the actions on which its scores depend."""
    used: Ints
    """One number: how many cells are taken."""
    starts: Cache
    preference: Floats
    """By move: its steady gains, over the temperature."""
    bench: Bench
    tail_bench: Bench
    temperature: float
    discount: float
    effort: int


@inner
def next_subset(subset: int, group: int) -> int:
    """The subsets of a group of bits in increasing order. After the last one comes 0."""
    return (subset - group) & group


@inner
def place_of(move: int, actions: int) -> int:
    """A move's place in a row over these actions."""
    place, bit = 0, 1
    while actions:
        place |= bit if move & actions & -actions else 0
        actions &= actions - 1
        bit <<= 1
    return place


@inlined
def find_row(rows: Rows, machine: Machine, number: int, agent: int, step: int, depth: int) -> int:
    """The first cell of an agent's row, where its plan has `depth` steps left, or `FULL`."""
    problem, code, clock = rows.bench.problems[number], rows.bench.code, machine.clock
    slots, recent = machine.slots, machine.recent
    if problem["outlook_at"] != step:
        steps = depth if depth < problem["depth"] else problem["depth"]
        key = mix(mix(0, number), steps)
        for later in range(steps + problem["tail_length"] if problem["clock"] > problem["fixed"] else 0):
            key = look_out(key, problem, code, clock, step + later)
        problem["outlook_at"], problem["outlook"] = step, key
    key = problem["outlook"]
    for gate in range(problem["first"], problem["first"] + problem["fixed"]):
        if gate < problem["first"] + problem["registers"] or code[gate, 2] < 0:
            key = mix_number(key, slots[code[gate, 1], agent])
        else:
            for past in range(_forecasts(recent, step)):
                key = mix_number(key, recent[past, code[gate, 2], agent])
    cached = recall(rows.starts, key)
    row = new_row(rows, machine, number, agent, step, depth) if np.isnan(cached) else int(cached)
    if np.isnan(cached) and row != FULL:
        remember(rows.starts, key, float(row))
    return row


@entry
def plan_row(rows: Rows, machine: Machine, number: int, agent: int, step: int, depth: int) -> int:
    """`new_row`, for Python."""
    return new_row(rows, machine, number, agent, step, depth)


@inner
def _forecasts(recent: Floats, step: int) -> int:
    return len(recent) if step >= len(recent) else step if step else 1


@inner
def new_row(rows: Rows, machine: Machine, number: int, agent: int, step: int, depth: int) -> int:
    """Plan an agent's row, and give its first cell or `FULL`."""
    bench, problem = rows.bench, rows.bench.problems[number]
    moves, stride = problem["moves"], REGISTERS + problem["registers"]
    row = (rows.used[0] + moves - 1) & -moves
    if row + moves > len(rows.scores):
        return FULL
    for slot in range(problem["registers"]):
        bench.frames[REGISTERS + slot] = machine.slots[bench.code[problem["first"] + slot, 1], agent]
    values = rows.scores[row : row + moves]
    fill(values, 0.0, moves)
    forecasts = _forecasts(machine.recent, step) if problem["has_forecast"] else 1
    past = FIRST
    while past < forecasts:
        depth = depth if depth < problem["depth"] else problem["depth"]
        key = mix(0, problem["method"])
        if problem["tail"] >= 0:
            tail, length = problem["tail"], problem["tail_length"]
            key = _prepare(rows.tail_bench, machine, tail, agent, past, step + depth, length, key)
        _prepare(bench, machine, number, agent, past, step, depth, key)
        if not try_plan(bench, rows.tail_bench, problem, step, depth, rows.discount, rows.effort):
            continue
        for move in range(moves):
            first = stride + move * problem["outcomes"] * stride
            values[move] += expected(bench.frames, first, problem["outcomes"], stride) / forecasts
        past += 1
    _finish(rows, problem, row)
    rows.used[0] = row + moves
    return row  # type: ignore[no-any-return]


@inner
def _prepare(
    bench: Bench, machine: Machine, number: int, agent: int, past: int, step: int, steps: int, key: int
) -> int:
    """Set all that stays the same through a plan or a tail, and the outlook of each step. Gives the first outlook."""
    problem = bench.problems[number]
    code, lanes = bench.code[problem["first"] :], problem["moves"] * problem["outcomes"]
    lanes = lanes if lanes < LANES else LANES
    set_lanes(bench, problem, FIRST, lanes)
    for slot in range(problem["drawn"], problem["constants"]):
        fill(bench.slots[slot], bench.constants[problem["first"] + slot], lanes)
    key = mix(key, number)
    for slot in range(problem["registers"], problem["fixed"]):
        forecast = code[slot, 2]
        value = machine.slots[code[slot, 1], agent] if forecast < 0 else machine.recent[past, forecast, agent]
        fill(bench.slots[slot], value, lanes)
        key = mix_number(key, value)
    for level in range(steps - 1, -1, -1):
        key = bench.outlooks[level] = look_out(key, problem, bench.code, bench.clock, step + level)
    return key


@inner
def _finish(rows: Rows, problem: np.void, row: int) -> None:
    """Turn a row's values into scores. In a row of breaches, all moves but the likeliest to break are barred."""
    moves, actions = problem["moves"], problem["actions"]
    scores = rows.scores[row : row + moves]
    move, top, size = 0, -np.inf, 1.0
    for place in range(moves):
        if np.inf > abs(scores[place]) > size:
            size = abs(scores[place])
        if not problem["is_breach"]:
            scores[place] -= rows.preference[move] * rows.temperature
        top = scores[place] if scores[place] > top else top
        move = next_subset(move, actions)
    matters, bit, rest, varies = 0, 1, actions, False
    while rest:
        for place in range(moves):
            if abs(scores[place] - scores[place ^ bit]) > _SAME * size:
                matters |= rest & -rest
            varies |= -np.inf < scores[place] < top - _SAME
        rest, bit = rest & (rest - 1), bit << 1
    rows.matters[row] = matters if varies or not problem["is_breach"] else 0
    with_row = without = -np.inf
    for place in range(moves):
        if problem["is_breach"]:
            scores[place] = 0.0 if scores[place] >= top - _SAME else -np.inf
        else:
            scores[place] = (scores[place] - top) / rows.temperature
        with_row = np.logaddexp(with_row, rows.preference[move] + scores[place])
        without = np.logaddexp(without, rows.preference[move])
        move = next_subset(move, actions)
    for place in range(moves):
        rows.log_ratios[row + place] = scores[place] - with_row + without
