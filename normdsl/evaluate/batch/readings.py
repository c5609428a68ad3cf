"""Readings: the places at which a formula with free variables is read, each a step with a value for every variable.

Such a formula has no one value at a step, so it is worked out only at the readings that its parent asks for. This
module has what all that work shares: small whole numbers for bindings, and a bound on how much is in memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from normdsl.evaluate.batch import ranges
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.language import core
from normdsl.language.arrays import Values
from normdsl.logs.layout import stable_order

T = TypeVar("T")

UNSEEN = np.inf
"""The value of a variable that stands for one which the history does not have."""

PAIRS_AT_ONCE = 500_000
MOST_PAIRS = 500_000_000
_WIDEST_RANKS = 2**30


@dataclass(frozen=True)
class Readings:
    """Reading `k` is at the step `steps[k]`, where each variable `v` has the value `held[v][k]`."""

    steps: Indices
    held: Mapping[core.Var, Floats]

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, chosen: Indices | Flags | slice) -> Readings:
        return Readings(self.steps[chosen], {name: values[chosen] for name, values in self.held.items()})

    @staticmethod
    def joined(parts: Sequence[Readings]) -> Readings:
        if len(parts) == 1:
            return parts[0]
        held = {name: np.concatenate([part.held[name] for part in parts]) for name in parts[0].held}
        return Readings(np.concatenate([part.steps for part in parts]), held)

    def of(self, node: core.Node) -> Readings:
        """With only the variables that a node reads."""
        return Readings(self.steps, {name: values for name, values in self.held.items() if name in node.free})

    def at(self, steps: Indices) -> Readings:
        """The same values at other steps."""
        return Readings(steps, self.held)

    def holding(self, variable: core.Var, values: Floats | float) -> Readings:
        return Readings(self.steps, {**self.held, variable: np.broadcast_to(values, len(self))})

    def order(self, size: int) -> Indices:
        """What sorts them by binding and then by step, in a log of this size."""
        return in_order(self.bindings() * size + self.steps)

    def bindings(self) -> Indices:
        """A number for each reading, which two share just if they hold the same values."""
        return Keys(list(self.held.values()), len(self)).own


class _Ranks:
    """Numbers below `count` for the values of an array, with NaN as one value. Any other value gets `count`."""

    def __init__(self, values: Values) -> None:
        whole, is_whole = _as_whole(values)
        self._distinct: Values | None = None
        self._low, high = (int(whole.min()), int(whole.max())) if len(whole) else (0, 0)
        if high - self._low < _WIDEST_RANKS and is_whole.all():
            self.count, self.own = high - self._low + 1, whole - self._low
        else:
            self._distinct, self.own = np.unique(values, return_inverse=True)
            self.count = len(self._distinct)

    def of(self, values: Values) -> Indices:
        if self._distinct is None:
            whole, is_whole = _as_whole(values)
            whole -= self._low
            # Seen without its sign, a number below the lowest is above the highest.
            whole[~is_whole | (whole.view(np.uint64) > self.count)] = self.count
            return whole
        ranks = self._distinct.searchsorted(values)
        return np.where(self._distinct.take(ranks, mode="clip") == values, ranks, self.count)


def _as_whole(values: Values) -> tuple[Indices, Flags]:
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole, whole == values


class Keys:
    """One small whole number for each row of some columns. `own` has those of the rows that it was made from."""

    def __init__(self, columns: Sequence[Values], length: int) -> None:
        self._ranks = [_Ranks(column) for column in columns]
        self._pairs: list[_Ranks] = []
        self.own: Indices = self._ranks[0].own if columns else np.zeros(length, np.int64)
        for ranks in self._ranks[1:]:
            self._pairs.append(_Ranks(self.own * (ranks.count + 1) + ranks.own))
            self.own = self._pairs[-1].own

    def of(self, columns: Sequence[Values], length: int) -> Indices:
        """The keys of other rows, whose values are known. One that is new gets a key that no own row has."""
        keys = self._ranks[0].of(columns[0]) if columns else np.zeros(length, np.int64)
        for ranks, pairs, column in zip(self._ranks[1:], self._pairs, columns[1:], strict=True):
            keys = pairs.of(keys * (ranks.count + 1) + ranks.of(column))
        return keys


def is_sorted(keys: Indices) -> bool:
    return not (keys[1:] < keys[:-1]).any()


def in_order(keys: Indices) -> Indices:
    """A stable argsort, which is quick where there is nothing to do."""
    return np.arange(len(keys)) if is_sorted(keys) else stable_order(keys)


class TooManyPairs(Exception):
    """`node` would have to be read at more than `MOST_PAIRS` pairs of a value and a step."""

    def __init__(self, node: core.Node) -> None:
        self.node = node


class _OverBudget(Exception):
    def __init__(self, count: int) -> None:
        self.count = count


@dataclass(frozen=True)
class Budget:
    """How many readings one piece of work may make of its own."""

    most: float

    def expand(self, first: Indices, stop: Indices) -> tuple[Indices, Indices]:
        """Each index of some ranges, and before it the number of its range."""
        lengths = np.maximum(stop - first, 0)
        if (count := int(lengths.sum())) > self.most:
            raise _OverBudget(count)
        return np.repeat(np.arange(len(first)), lengths), ranges.joined(first, lengths)


UNLIMITED = Budget(math.inf)


def in_parts(
    node: core.Node, readings: Readings, size: int, work: Callable[[Readings, Budget], T]
) -> Iterator[tuple[Indices | slice, T]]:
    """`work` on all the readings at once or, if that is over its budget, on parts of them, each with its places.

    The budget is enough for any one binding in a log of this `size`. Raises `TooManyPairs` past the limit for data.
    """
    most = max(PAIRS_AT_ONCE, 2 * size)
    waiting: list[Indices | slice] = [slice(None)]
    while waiting:
        part = readings[places := waiting.pop()]
        try:
            result = work(part, Budget(most) if len(part) > 1 else UNLIMITED)
        except _OverBudget as over:
            if over.count > MOST_PAIRS and node.contains(core.OVER_DATA):
                raise TooManyPairs(node) from None
            if isinstance(places, slice):
                places = part.order(size)
            waiting += np.array_split(places, min(len(part), math.ceil(2 * over.count / most)))
        else:
            yield places, result


def values_in_parts(
    node: core.Node, readings: Readings, size: int, work: Callable[[Readings, Budget], Floats]
) -> Floats:
    """The same, for work that gives a value at each reading."""
    values = np.empty(len(readings))
    for places, part in in_parts(node, readings, size, work):
        values[places] = part
    return values
