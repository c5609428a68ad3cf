"""Sliding-window aggregates of a term, and the narrow integer types in which times are kept.

The steps that an aggregate uses are packed together, and each window becomes a range of them, by their ranks. A
count is then the range's length. Sums, minima and maxima use block decomposition, as in van Herk's and Gil and
Werman's filter: a long range is the end of one block, some whole blocks and the start of another, and the whole
blocks are the same problem on a shorter array.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.language.arrays import Values
from normdsl.language.core import AggregateFunction

_BLOCK = 32
_OPERATIONS: dict[str, np.ufunc] = {"sum": np.add, "mean": np.add, "min": np.minimum, "max": np.maximum}


def narrowed(integers: NDArray[np.int64], starts: Indices) -> NDArray[np.signedinteger[Any]]:
    """Numbers that never fall within a history, in the smallest type that holds the difference of any two."""
    largest = max(-int(integers[starts[:-1]].min()), int(integers[starts[1:] - 1].max()))
    return integers.astype(
        np.int16 if largest < 2**14 else np.int32 if largest < 2**30 else np.int64, copy=False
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
    if (short := last - first < _BLOCK).any():
        # `reduceat` also reduces the gap between one range and the next, which is dropped.
        edges = np.column_stack([first[short], last[short] + 1]).ravel()
        result[short] = operation.reduceat(padded, edges)[::2]
    if not short.all():
        result[~short] = _reduce_by_blocks(operation, padded.reshape(-1, _BLOCK), first[~short], last[~short])
    return np.asarray(result[moved.cumsum() - 1])


def _reduce_by_blocks(operation: np.ufunc, blocks: Floats, first: Indices, last: Indices) -> Floats:
    """The same for ranges whose `first` and `last` values lie in different blocks."""
    from_start = operation.accumulate(blocks, axis=1)
    to_end = operation.accumulate(blocks[:, ::-1], axis=1)[:, ::-1]
    result: Floats = operation(to_end.ravel()[first], from_start.ravel()[last])
    first_whole, stop_whole = first // _BLOCK + 1, last // _BLOCK
    long = first_whole < stop_whole
    between = reduce_ranges(operation, from_start[:, -1], first_whole[long], stop_whole[long])
    result[long] = operation(result[long], between)
    return result


def aggregate(
    function: AggregateFunction, values: Values, used: Flags, unsure: Flags, first: Values, stop: Values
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
            reduced = reduce_ranges(_OPERATIONS[function], picked, first, stop)
        reduced[np.isinf(reduced)] = np.nan
        result[some] = reduced / (stop - first) if function == "mean" else reduced
    return result
