"""The few values that stand for all those of a pool: its constants, and some that no norm names."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice, pairwise

from normdsl.language.core import Const, Type
from normdsl.language.model import fold
from normdsl.solver.data.usage import Pool


def unnamed(pool: Pool, number: int) -> list[Const]:
    """So many texts, such as `file1`. Of numbers there are so many in each range that the constants mark off."""
    sort = min(pool.sorts, key=lambda sort: bool(sort.members))
    if sort.kind == "number":
        numbers = _between([float(constant.value) for constant in pool.constants], number)
        return [Const(value, Type.NUMBER) for value in numbers]
    taken = {fold(str(constant.value)) for constant in pool.constants}
    texts = (text for index in count(1) if (text := f"{fold(sort.name)}{index}") not in taken)
    return [Const(text, Type.ID if sort.kind == "id" else Type.TEXT) for text in islice(texts, number)]


def _between(marks: Sequence[float], number: int) -> Iterator[float]:
    """Whole numbers, where there is room for them."""
    ranks = range(1, number + 1)
    yield from (math.floor(max(marks, default=0)) + rank for rank in ranks)
    if marks:
        yield from (math.ceil(marks[0]) - rank for rank in ranks)
    for low, high in pairwise(marks):
        roomy = math.floor(low) + number < high
        yield from (
            math.floor(low) + rank if roomy else low + (high - low) * rank / (number + 1) for rank in ranks
        )
