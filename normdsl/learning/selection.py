"""Two ways to keep a few of many: evenly spaced values, and the best of each group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Item = TypeVar("_Item", bound=np.generic)

_ENOUGH_FOR_QUANTILES = 50_000


def thinned(values: NDArray[_Item]) -> NDArray[_Item]:
    """Enough of the values for their quantiles."""
    return values[:: 1 + len(values) // _ENOUGH_FOR_QUANTILES]


def rounds(groups: Iterable[Hashable], per_round: int) -> list[int]:
    """The round in which each item is taken, given its group, if each group gives so many items a round."""
    seen: Counter[Hashable] = Counter()
    numbers = []
    for group in groups:
        numbers.append(seen[group] // per_round)
        seen[group] += 1
    return numbers
