"""Arithmetic on whole arrays of terms.

A term is an array of floats with NaN for unknown, or of integers where none is unknown. A constant has no axis.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.language.core import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE
from normdsl.logs.cells import look_up

Values = NDArray[Any]

_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "div": np.floor_divide,
    "mod": np.mod,
    "^": np.power,
}
_BLOCK = 32
_SIEVE = 10_000_000


def narrowed(integers: NDArray[np.int64], starts: Indices) -> NDArray[np.signedinteger[Any]]:
    """Numbers that never fall within a history, in the smallest type that holds the difference of any two."""
    largest = max(-int(integers[starts[:-1]].min()), int(integers[starts[1:] - 1].max()))
    return integers.astype(
        np.int16 if largest < 2**14 else np.int32 if largest < 2**30 else np.int64, copy=False
    )


def arithmetic(operator: str, left: Values, right: Values) -> Values:
    whole = left.dtype.kind == right.dtype.kind == "i" and not right.ndim
    if operator in ("div", "mod") and whole and 0 < int(right) <= np.iinfo(left.dtype).max // 2:
        # NumPy divides by a constant with vector instructions, but has none for the remainder.
        quotient: Values = left // int(right)
        if operator == "mod":
            quotient *= -int(right)
            quotient += left
        return np.asarray(quotient)
    with np.errstate(all="ignore"):
        result = np.asarray(_OPERATORS[operator](left, right, dtype=np.float64))
    unknown = np.isinf(result)
    if operator == "^":
        unknown |= np.isnan(left) | np.isnan(right)
    return np.where(unknown, np.nan, result) if unknown.any() else result


def compare(operator: str, left: Values, right: Values, exact: bool) -> Flags:
    """Where the comparison holds, which it does not where a side is unknown."""
    if exact:
        # A Python number leaves the other side in its own narrow type.
        first, second = (side if side.ndim else side.item() for side in (left, right))
        return np.asarray(first == second if operator == "=" else first < second)
    with np.errstate(over="ignore"):
        gap = np.subtract(right, left, dtype=np.float64)
    slack = np.maximum(RELATIVE_TOLERANCE * np.maximum(np.abs(left), np.abs(right)), ABSOLUTE_TOLERANCE)
    if (slack >= 1).any():  # No smaller slack can make two whole numbers equal.
        slack = np.where((left == np.floor(left)) & (right == np.floor(right)), 0, slack)
    return np.asarray(np.abs(gap) <= slack if operator == "=" else gap > slack)


def prime(values: Values) -> Flags:
    if values.dtype.kind == "f":
        values = np.where((values == np.floor(values)) & (np.abs(values) <= 2**53), values, 0).astype(
            np.int64
        )
    largest = max(2, int(values.max()))
    if largest < _SIEVE:
        places = np.atleast_1d(values if values.min() >= 0 else np.maximum(values, 0))
        return look_up(_sieve(largest), places).reshape(values.shape)
    candidates, which = np.unique(values, return_inverse=True)
    return np.array([is_prime(candidate) for candidate in candidates.tolist()])[which]


def _sieve(largest: int) -> Flags:
    sieve = np.ones(largest + 1, dtype=np.bool_)
    sieve[:2] = False
    for factor in range(2, math.isqrt(largest) + 1):
        if sieve[factor]:
            sieve[factor * factor :: factor] = False
    return sieve


def is_prime(number: int) -> bool:
    """Miller and Rabin's test, which these bases make certain below 3e18."""
    bases = (2, 3, 5, 7, 11, 13, 17, 19, 23)
    if number < 2 or any(number % base == 0 for base in bases):
        return number in bases
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(base, odd, number) == 1 or any(pow(base, odd << k, number) == number - 1 for k in range(twos))
        for base in bases
    )


def reduce_ranges(operation: np.ufunc, values: Floats, first: Indices, stop: Indices) -> Floats:
    """`operation` over each of the ranges, which never move backwards and are not empty.

    The work does not grow with their width. Differences of running sums would do that too, but would let one
    huge value spoil every later sum.
    """
    if not len(first):
        return np.empty(0)
    moved = np.ones(len(first), dtype=np.bool_)
    moved[1:] = (first[1:] != first[:-1]) | (stop[1:] != stop[:-1])
    first, last = first[moved], stop[moved] - 1
    padded = np.pad(values, (0, _BLOCK - len(values) % _BLOCK))
    result = np.empty(len(first))
    blocks_apart = last // _BLOCK - first // _BLOCK
    if (short := last - first < _BLOCK).any():
        result[short] = operation.reduceat(padded, np.column_stack([first[short], last[short] + 1]).ravel())[
            ::2
        ]
    if not short.all():
        blocks = padded.reshape(-1, _BLOCK)
        from_start = operation.accumulate(blocks, axis=1)
        to_end = operation.accumulate(blocks[:, ::-1], axis=1)[:, ::-1]
        result[~short] = operation(to_end.ravel()[first[~short]], from_start.ravel()[last[~short]])
        long = blocks_apart > 1
        between = reduce_ranges(operation, from_start[:, -1], first[long] // _BLOCK + 1, last[long] // _BLOCK)
        result[long] = operation(result[long], between)
    return np.asarray(result[moved.cumsum() - 1])


def aggregate(
    function: str, values: Values, used: Flags, unsure: Flags, first: Values, stop: Values
) -> Values:
    """An aggregate of the `used` steps in each range. Steps that are `unsure` to be used make it unknown."""
    rank: Values = np.zeros(len(used) + 1, dtype=np.int32 if len(used) < 2**30 else np.int64)
    np.add.accumulate(used, out=rank[1:], dtype=rank.dtype)
    first, stop = rank.take(first), rank.take(stop)
    if function == "sum" and not values.ndim and values == 1 and not unsure.any():
        return stop - first
    picked = np.broadcast_to(np.where(unsure, np.nan, values) if unsure.any() else values, used.shape)
    picked = (picked if used.all() else picked[used]).astype(np.float64, copy=False)
    result = np.full(len(first), 0.0 if function == "sum" else np.nan)
    some = stop > first
    first, stop = first[some], stop[some]
    if function == "latest":
        result[some] = picked[stop - 1]
    else:
        with np.errstate(all="ignore"):
            reduced = reduce_ranges(
                {"min": np.minimum, "max": np.maximum}.get(function, np.add), picked, first, stop
            )
        reduced[np.isinf(reduced)] = np.nan
        result[some] = reduced / (stop - first) if function == "mean" else reduced
    return result
