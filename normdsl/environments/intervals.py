"""Bounds on a trial's gates, where each count of agents is known only to lie in a range (interval arithmetic)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.environments.probe import Trial
from normdsl.game.gates import Gate, Op
from normdsl.game.interpreter import FUNCTION_NUMBERS, Floats, Ints
from normdsl.game.program import BEFORE_MOVES
from normdsl.language.core import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

FIXED = -1

# These take their extremes where each operand does.
_BY_CORNERS: dict[int, np.ufunc] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.MINIMUM: np.minimum,
    Op.MAXIMUM: np.maximum,
}


class Interval(NamedTuple):
    """Bounds by lane. Those of a value that may be unknown are NaN.

    `blame` is `FIXED` where the value is the same throughout the ranges. Elsewhere it names the widest range that the
    value may depend on, as that range's width times the number of counts, plus its count's place.
    """

    low: Floats
    high: Floats
    blame: Ints


def bound(trial: Trial, given: Floats, moves: Ints, low: Floats, high: Floats) -> list[Interval]:
    """By slot, what holds wherever the total of each count lies from `low[count, lane]` to `high[count, lane]`."""
    program, corner = trial.program, trial.with_totals(given, moves, low)
    blames = np.where(
        low < high, (high - low).astype(np.int64) * len(low) + np.arange(len(low))[:, None], FIXED
    )
    totals = dict(zip(trial.counts.tolist(), map(Interval, low, high, blames), strict=True))
    fixed = np.full(len(moves), FIXED)
    found = [Interval(values, values, fixed) for values in corner[: program.starts[BEFORE_MOVES]]]
    for slot in range(len(found), len(program.gates)):
        gate, value = program.gates[slot], corner[slot]
        operands = [found[program.slot[operand]] for operand in gate.operands]
        if slot in totals:
            operands.insert(0, totals[slot])
        if all(operand.blame is fixed for operand in operands):
            found.append(Interval(value, value, fixed))
            continue
        with np.errstate(all="ignore"):
            least, most, blame = _select(*operands) if gate.op is Op.SELECT else _operate(gate, operands)
        finite = np.isfinite(least) & np.isfinite(most)
        ends = (gate.bounds.low, gate.bounds.high) if gate.bounds.certain else (np.nan, np.nan)
        # A gate's own bounds need not hold at a corner that no moves bring about, from which fixed values are taken.
        least = np.where(finite, least, np.minimum(value, ends[0]))
        most = np.where(finite, most, np.maximum(value, ends[1]))
        is_fixed = (blame == FIXED) | (least == most)
        found.append(
            Interval(
                np.where(is_fixed, value, least),
                np.where(is_fixed, value, most),
                np.where(is_fixed, FIXED, blame),
            )
        )
    return found


def _select(flag: Interval, then: Interval, otherwise: Interval) -> Interval:
    either = (
        np.minimum(then.low, otherwise.low),
        np.maximum(then.high, otherwise.high),
        np.maximum(flag.blame, np.maximum(then.blame, otherwise.blame)),
    )
    is_chosen, holds = flag.blame == FIXED, flag.low != 0
    return Interval(
        *(
            np.where(is_chosen, np.where(holds, first, second), both)
            for first, second, both in zip(then, otherwise, either, strict=True)
        )
    )


def _operate(gate: Gate, operands: list[Interval]) -> Interval:
    x, y = operands[0], operands[-1]
    low, high = _ends(gate, x, y)
    return Interval(low, high, np.maximum(x.blame, y.blame))


def _ends(gate: Gate, x: Interval, y: Interval) -> tuple[Floats, Floats]:
    """NaN where nothing is known."""
    op = Op.SUBTRACT if gate.op is Op.OTHERS else gate.op
    if op in _BY_CORNERS:
        return _corners(_BY_CORNERS[op], x, y)
    if op is Op.CALL and gate.parameter == FUNCTION_NUMBERS["/"]:
        low, high = _corners(np.divide, x, y)
        return np.where((y.low > 0) | (y.high < 0), low, np.nan), high
    if op is Op.FLOOR:
        return np.floor(x.low), np.floor(x.high)
    if op is Op.LESS:
        return _flag(x.high < y.low, x.low >= y.high, x, y)
    gap = np.maximum(x.low - y.high, y.low - x.high)
    if op is Op.EQUAL:
        return _flag(~np.isnan(x.low) & (x is y), gap > 0, x, y)
    if op is Op.CLOSE:
        size = np.abs([x.low, x.high, y.low, y.high]).max(axis=0)
        return _flag(np.zeros(len(gap), np.bool_), gap > ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * size, x, y)
    nothing = np.full(len(x.low), np.nan)
    return nothing, nothing


def _corners(apply: np.ufunc, x: Interval, y: Interval) -> tuple[Floats, Floats]:
    corners = np.array([apply(first, second) for first in x[:2] for second in y[:2]])
    return corners.min(axis=0), corners.max(axis=0)


def _flag(true: NDArray[np.bool_], false: NDArray[np.bool_], *sides: Interval) -> tuple[Floats, Floats]:
    for side in sides:  # A comparison with what is unknown is false.
        false = false | (np.isnan(side.low) & (side.blame == FIXED))
    return true.astype(np.float64), (~false).astype(np.float64)
