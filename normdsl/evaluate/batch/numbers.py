"""Aggregates of a term over ranges of steps, and the narrow integer types in which times are kept."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.language.arrays import Values

_BLOCK = 32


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
