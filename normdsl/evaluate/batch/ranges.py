"""Many ranges of indices at once, with no loop in Python.

Ranges that lie end to end, as a log's histories do, are given by their `starts`: range `k` runs from `starts[k]` up
to `starts[k + 1]`, and the last entry is their total length. This is the offset array of a compressed sparse row.
"""

from __future__ import annotations

import numpy as np

from normdsl.evaluate.batch.bits import Indices


def starts_of(lengths: Indices) -> Indices:
    """The starts of ranges of these lengths, laid end to end from 0."""
    return np.append(0, lengths.cumsum())


def joined(firsts: Indices, lengths: Indices) -> Indices:
    """The indices of some ranges, one range after another: firsts 2, 7 with lengths 3, 1 give 2, 3, 4, 7."""
    indices = np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
    indices += np.arange(len(indices))
    return indices


def owners(starts: Indices) -> Indices:
    """For each index, the number of the range that it lies in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def cuts(starts: Indices, size: int) -> list[int]:
    """The numbers of the ranges at which to cut, ends included, so that each part has about `size` indices."""
    inner = np.searchsorted(starts, np.arange(size, starts[-1], size))
    return sorted({0, *inner.tolist(), len(starts) - 1})
