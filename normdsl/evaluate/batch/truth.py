"""Bit-parallel Kleene logic: a formula's truth at every step, as true, false or unknown.

The three values are kept in two bit sets, a lower and an upper bound (a dual-rail encoding). `true` is always a
subset of `possible`. `and` and `or` act on each bound by itself, and `not` complements and swaps them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from normdsl.evaluate.batch.bits import Bits, Floats, Indices, at, full, pack, unpack


class Truth:
    """Where a formula is `true`, and where it is `possible`, which is there and wherever it is unknown.

    Most formulas are never unknown. Then the two are one array, and each operation on them is done once.
    """

    __slots__ = ("everywhere", "possible", "true")

    def __init__(self, everywhere: Bits, true: Bits, possible: Bits | None = None) -> None:
        self.everywhere = everywhere
        self.true = true
        self.possible = true if possible is None else possible

    @staticmethod
    def of_floats(values: Floats) -> Truth:
        """From 1, 0, or NaN where unknown."""
        true, possible = pack(values == 1), pack(values != 0)
        return Truth(full(len(values)), true, None if np.array_equal(true, possible) else possible)

    def as_floats(self, size: int) -> Floats:
        return np.where(unpack(self.unknown, size), np.nan, unpack(self.true, size))

    @property
    def is_certain(self) -> bool:
        """Whether it is known to have no unknown step. It may have none even so."""
        return self.possible is self.true

    @property
    def false(self) -> Bits:
        return self.everywhere ^ self.possible

    @property
    def unknown(self) -> Bits:
        return self.possible ^ self.true

    def __iter__(self) -> Iterator[Bits]:
        """Where it is true, and then where it is false."""
        return iter((self.true, self.false))

    def __invert__(self) -> Truth:
        return Truth(self.everywhere, self.false, None if self.is_certain else self.everywhere ^ self.true)

    def __and__(self, other: Truth) -> Truth:
        certain = self.is_certain and other.is_certain
        return Truth(
            self.everywhere, self.true & other.true, None if certain else self.possible & other.possible
        )

    def __or__(self, other: Truth) -> Truth:
        certain = self.is_certain and other.is_certain
        return Truth(
            self.everywhere, self.true | other.true, None if certain else self.possible | other.possible
        )

    def take(self, steps: Indices) -> Truth:
        """The truth at these steps, as the steps of a new log."""
        possible = None if self.is_certain else pack(at(self.possible, steps))
        return Truth(full(len(steps)), pack(at(self.true, steps)), possible)
