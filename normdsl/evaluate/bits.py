"""Sets of steps as bits, 64 to a word. The bits past the last step are always 0."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


class Truth(NamedTuple):
    """Where a formula is true and where it is false. It is unknown at the other steps."""

    true: Bits
    false: Bits

    def as_floats(self, size: int) -> Floats:
        """1, 0, or NaN where unknown."""
        return np.where(unpack(self.true | self.false, size), unpack(self.true, size), np.nan)

    @staticmethod
    def of_floats(values: Floats) -> Truth:
        return Truth(pack(values == 1), pack(values == 0))


def pack(flags: NDArray[Any]) -> Bits:
    """The steps at which an array of bools or bytes is not 0."""
    packed = np.packbits(flags, bitorder="little")
    words = np.empty((len(flags) + 63) // 64, dtype=np.uint64)
    words[-1:] = 0
    words.view(np.uint8)[: len(packed)] = packed
    return words


def unpack(bits: Bits, size: int) -> Flags:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def steps_of(bits: Bits) -> Indices:
    return np.flatnonzero(unpack(bits, 64 * len(bits)))


def has(bits: Bits, step: int) -> bool:
    return bool(int(bits[step >> 6]) >> (step & 63) & 1)


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum(dtype=np.uint32 if len(bits) < 2**26 else np.uint64))


def from_earlier(bits: Bits, distance: int) -> Bits:
    """At each step, the bit from under 64 steps before it. The caller clears what moves past the last step."""
    moved = bits << np.uint64(distance)
    moved[1:] |= bits[:-1] >> np.uint64(64 - distance)
    return moved


def from_later(bits: Bits, distance: int) -> Bits:
    moved = bits >> np.uint64(distance)
    moved[:-1] |= bits[1:] << np.uint64(64 - distance)
    return moved


class Segments:
    """Counts set bits in each run of steps from `starts[k]` up to `starts[k + 1]`."""

    def __init__(self, starts: Indices) -> None:
        # The last start may lie just past the last word, so each is found from the step before it.
        last = starts[1:] - 1
        self._words = np.maximum(last, 0) >> 6
        self._masks = np.where(last < 0, np.uint64(0), ~np.uint64(0) >> (63 - (last & 63)).astype(np.uint64))

    def counts(self, bits: Bits) -> Indices:
        if not len(bits):
            return np.zeros(len(self._words), dtype=np.int64)
        up_to: Indices = np.bitwise_count(bits).cumsum(dtype=np.int64)[self._words]
        up_to -= np.bitwise_count(bits[self._words] & ~self._masks)
        up_to[1:] -= up_to[:-1].copy()
        return up_to
