"""What the planner's compiled functions share: the layout of a problem, its transitions, and the hash tables.

A *frame* holds the transitions out of one state, a lane for each move and outcome. A lane is its reward, its weight
and then the registers of the state that it leads to. A state is named by where its lane begins.

A state is cached under a 64-bit hash of all that its value depends on: the problem, its registers, the agent's role,
the forecast of the others, and the *outlook*, which is what the clock's gates will be for the rest of the plan. The
tables forget old entries when they are crowded, which costs time and changes no exact value.
"""

from __future__ import annotations

import enum
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Code, Floats, Ints, run
from normdsl.game.kernels import inner
from normdsl.game.population import fill

LANES = 128
"""How many transitions are worked out at once."""
REWARD, WEIGHT, REGISTERS = range(3)
FIRST = cast("int", np.int64(0))
"""The first lane. Numba would compile a function once more for a plain 0."""

EXACT, GREEDY_TAIL, TRIALS = range(3)
"""How a problem is planned. `methods` says when it moves down this list."""


class Shortcut(enum.Enum):
    """A way in which a problem's plans were not exact."""

    OUTCOMES = "a step's outcomes were sampled"
    LAST_CHANCE = "the tail took the cheapest move at each step"
    SHALLOW = "the plan covered fewer steps"
    TRIALS = "the plan was sampled"
    SHORT_TAIL = "the tail was cut short"


# Work is counted in operations: one gate in one lane. These are about what other things take beside that.
TRANSITION = 200
"""A transition of a small game, which is the unit of the `effort` that users give."""
_DISPATCH = 12
_LOOK_UP, _REGISTER = 40, 8

_PROBES = 4

# Where its gates begin in the code and its outcomes in their table, and where each section of its slots ends.
_PLACES = ("first", "table", "registers", "fixed", "clock", "moved", "drawn", "constants", "size")
_SHAPE = ("reward", "weight", "actions", "moves", "outcomes", "depth", "tail", "tail_length")
_OTHER = ("is_breach", "has_forecast", "method", "overdraft", "outlook_at", "outlook")
PROBLEM = np.dtype([(name, np.int64) for name in (*_PLACES, *_SHAPE, *_OTHER)])


class Cache(NamedTuple):
    """A hash table with open addressing. Its length is a power of two, and a key of 0 is an empty place."""

    keys: Ints
    values: Floats


class Bench(NamedTuple):
    """Room to work on one problem, with an entry in `outlooks`, `keys`, `cursors` and `bounds` for each step.

    In `code`, an input's row has where its value comes from: a slot of the population, a gate of the clock, or a bit
    of the move. A register's row then has the slot that it takes next and, in a tail, its slot in the plan.
    """

    problems: NDArray[np.void]
    code: Code
    constants: Floats
    outcomes: Floats
    clock: Floats
    cache: Cache
    effort: Ints
    """One number: how many more operations this plan may take."""
    slots: Floats
    frames: Floats
    outlooks: Ints
    keys: Ints
    cursors: Ints
    bounds: Floats


def shortcuts_of(problem: np.void, sampled: bool, full_depth: int, full_tail: int) -> list[Shortcut]:
    """Those taken so far, for a problem whose plan and tail began with so many steps."""
    taken = {
        Shortcut.OUTCOMES: sampled,
        Shortcut.LAST_CHANCE: problem["method"] != EXACT and full_tail > 0,
        Shortcut.SHALLOW: problem["depth"] < full_depth,
        Shortcut.TRIALS: problem["method"] == TRIALS,
        Shortcut.SHORT_TAIL: problem["tail_length"] < full_tail,
    }
    return [shortcut for shortcut, is_taken in taken.items() if is_taken]


@inner
def mix(key: int, value: int) -> int:
    """A hash of both, by the last steps of SplitMix64."""
    bits = np.uint64(key) + np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inner
def mix_number(key: int, value: float) -> int:
    return mix(key, np.float64(value).view(np.int64))  # type: ignore[arg-type]


@inner
def key_of(key: int, frames: Floats, state: int, registers: int) -> int:
    for place in range(state + REGISTERS, state + REGISTERS + registers):
        key = mix_number(key, frames[place])
    return key


@inner
def recall(cache: Cache, key: int) -> float:
    """The value under a key, or NaN."""
    for probe in range(_PROBES):
        place = (key + probe) & (len(cache.keys) - 1)
        if cache.keys[place] == key:
            return cache.values[place]  # type: ignore[no-any-return]
        if cache.keys[place] == 0:
            break
    return np.nan


@inner
def remember(cache: Cache, key: int, value: float) -> None:
    place = (key + (key >> 40 & (_PROBES - 1))) & (len(cache.keys) - 1)
    for probe in range(_PROBES):
        nearby = (key + probe) & (len(cache.keys) - 1)
        if cache.keys[nearby] == key or cache.keys[nearby] == 0:
            place = nearby
            break
    cache.keys[place], cache.values[place] = key, value


@inner
def look_out(key: int, problem: np.void, code: Code, clock: Floats, step: int) -> int:
    """A key, extended by what the problem reads of the clock at a step."""
    for slot in range(problem["fixed"], problem["clock"]):
        key = mix_number(key, clock[step, code[problem["first"] + slot, 1]])
    return mix(key, 0)


@inner
def set_lanes(bench: Bench, problem: np.void, start: int, lanes: int) -> None:
    """Give the lanes their moves and outcomes, from the one numbered `start`."""
    draws = problem["drawn"] - problem["moved"]
    for lane in range(lanes):
        move = (start + lane) // problem["outcomes"]
        row = problem["table"] + (start + lane - move * problem["outcomes"]) * draws
        for slot in range(problem["clock"], problem["moved"]):
            bench.slots[slot, lane] = 1.0 if move & bench.code[problem["first"] + slot, 1] else 0.0
        for draw in range(draws):
            bench.slots[problem["moved"] + draw, lane] = bench.outcomes[row + draw]


@inner
def look_up_work(problem: np.void) -> int:
    """The operations that it takes to look up each state that a frame leads to."""
    return problem["moves"] * problem["outcomes"] * (_LOOK_UP + _REGISTER * problem["registers"])  # type: ignore[no-any-return]


@inner
def frame_work(problem: np.void) -> int:
    """The operations that it takes to fill a frame and go through it."""
    return problem["size"] * (_DISPATCH + problem["moves"] * problem["outcomes"]) + look_up_work(problem)  # type: ignore[no-any-return]


@inner
def expand(bench: Bench, problem: np.void, state: int, frame: int, step: int) -> None:
    """Fill a frame with the transitions out of a state at a step."""
    code, slots, frames = bench.code[problem["first"] :], bench.slots, bench.frames
    total, registers = problem["moves"] * problem["outcomes"], problem["registers"]
    bench.effort[0] -= frame_work(problem)
    lanes = total if total < LANES else LANES
    for slot in range(registers):
        fill(slots[slot], frames[state + REGISTERS + slot], lanes)
    for slot in range(problem["fixed"], problem["clock"]):
        fill(slots[slot], bench.clock[step, code[slot, 1]], lanes)
    for start in range(0, total, LANES):
        if total > LANES:
            lanes = total - start if total - start < LANES else LANES
            set_lanes(bench, problem, start, lanes)
        run(code, problem["constants"], problem["size"], slots, lanes)
        for lane in range(lanes):
            at = frame + (start + lane) * (REGISTERS + registers)
            frames[at + REWARD] = slots[problem["reward"], lane]
            frames[at + WEIGHT] = slots[problem["weight"], lane]
            for slot in range(registers):
                frames[at + REGISTERS + slot] = slots[code[slot, 2], lane]


@inner
def expected(frames: Floats, first: int, outcomes: int, stride: int) -> float:
    """The weighted mean reward of one move's lanes, or NaN if none of them has any weight."""
    total = weights = 0.0
    for outcome in range(outcomes):
        at = first + outcome * stride
        if frames[at + WEIGHT] > 0:
            total += frames[at + WEIGHT] * frames[at + REWARD]
            weights += frames[at + WEIGHT]
    return total / weights


@inner
def best_move(frames: Floats, frame: int, moves: int, outcomes: int, stride: int) -> int:
    """Where the lanes of the move with the highest expected reward begin, or -1 if no open move has any weight."""
    best, highest = -1, -np.inf
    for move in range(moves):
        first = frame + move * outcomes * stride
        value = expected(frames, first, outcomes, stride)
        if value > highest:
            best, highest = first, value
    return best
