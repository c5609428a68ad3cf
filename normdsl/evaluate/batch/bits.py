"""Sets of steps as bits, so that one machine operation handles 64 steps.

Step `i` is bit `i % 64` of word `i // 64`. The bits past the last step are always 0, so a set is complemented by
`^` with the `full` set, and `~` is safe only inside an `&`.
"""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def pack(flags: Flags | NDArray[np.uint8]) -> Bits:
    """The steps at which an array of bools or bytes is not 0."""
    packed = np.packbits(flags, bitorder="little")
    words = np.empty((len(flags) + 63) // 64, dtype=np.uint64)
    words[-1:] = 0
    words.view(np.uint8)[: len(packed)] = packed
    return words


def full(size: int) -> Bits:
    """Every one of so many steps."""
    return pack(np.ones(size, dtype=np.bool_))


def unpack(bits: Bits, size: int) -> Flags:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def steps_of(bits: Bits) -> Indices:
    """The steps in a set, in order."""
    return np.flatnonzero(unpack(bits, 64 * len(bits)))


def has(bits: Bits, step: int) -> bool:
    return bool(int(bits[step >> 6]) >> (step & 63) & 1)


def at(bits: Bits, steps: Indices) -> Flags:
    """Which of some steps are in a set."""
    if 8 * len(steps) > 64 * len(bits):
        return unpack(bits, 64 * len(bits)).take(steps)
    return np.asarray(bits[steps >> 6] >> (steps & 63).astype(np.uint64) & np.uint64(1), np.bool_)


def is_empty(bits: Bits) -> bool:
    return not np.count_nonzero(bits)


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum(dtype=np.uint32 if len(bits) < 2**26 else np.uint64))


def from_earlier(bits: Bits, distance: int) -> Bits:
    """At each step, the bit from `distance` (1 to 63) steps before it. The caller clears what moves past the end."""
    moved = bits << np.uint64(distance)
    moved[1:] |= bits[:-1] >> np.uint64(64 - distance)
    return moved


def from_later(bits: Bits, distance: int) -> Bits:
    """At each step, the bit from `distance` (1 to 63) steps after it."""
    moved = bits >> np.uint64(distance)
    moved[:-1] |= bits[1:] << np.uint64(64 - distance)
    return moved


def spread(sources: Bits, carriers: Bits, to_earlier: bool) -> Bits:
    """The sources, and each carrier that an unbroken run of carriers joins to one before it (or after it).

    That is how a carry runs through a sum, so it is one addition of Python's long integers.
    """
    order: Literal["big", "little"] = "big" if to_earlier else "little"
    turn = _BITS_REVERSED if to_earlier else None
    source, either = (
        int.from_bytes(side.tobytes().translate(turn), order) for side in (sources, sources | carriers)
    )
    carried = ((source + either) ^ source ^ either) >> 1
    return np.frombuffer(carried.to_bytes(sources.nbytes, order).translate(turn), dtype=np.uint64)


class Segments:
    """Counts a set's steps in each segment, from `starts[k]` up to `starts[k + 1]`, without unpacking it.

    A count is the difference of two ranks. The rank of a step, the number of set bits before it, is the running
    population count up to its word, less the bits of that word from the step on.
    """

    def __init__(self, starts: Indices) -> None:
        # The last start may lie just past the last word, so each is found from the step before it.
        last = starts - 1
        self._words = np.maximum(last, 0) >> 6
        self._beyond = ~np.where(
            last < 0, np.uint64(0), ~np.uint64(0) >> (63 - (last & 63)).astype(np.uint64)
        )

    def counts(self, bits: Bits) -> NDArray[np.uint32]:
        """How many steps of the set lie in each segment."""
        if not len(bits):
            return np.zeros(len(self._words) - 1, dtype=np.uint32)
        ranks = np.add.accumulate(np.bitwise_count(bits), dtype=np.uint32).take(self._words)
        ranks -= np.bitwise_count(bits.take(self._words) & self._beyond)
        return ranks[1:] - ranks[:-1]

    def hit(self, bits: Bits) -> Flags:
        """Which segments have a step of the set."""
        return self.counts(bits) > 0
