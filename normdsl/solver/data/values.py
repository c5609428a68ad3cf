"""The few values that stand for all those of a pool: its constants, and some that no norm names."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count, islice, zip_longest

from normdsl.language.core import RELATIVE_TOLERANCE, Const, Type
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
    """Round numbers: whole ones where there is room, and else with as few decimals as will do."""
    ranks = range(1, number + 1)
    exact = [Fraction(str(mark)) for mark in marks]
    for low, high in zip_longest(exact or [Fraction(0)], exact[1:]):
        step = _step_beside(low)
        while high is not None and (low // step + number) * step >= high:
            step /= 10
        yield from (float((low // step + rank) * step) for rank in ranks)
    if exact:
        step = _step_beside(exact[0])
        yield from (float((math.ceil(exact[0] / step) - rank) * step) for rank in ranks)


def _step_beside(mark: Fraction) -> Fraction:
    """1, or beside a large number a power of ten that the evaluator's tolerance does not hide."""
    step = Fraction(1)
    while step < 10 * RELATIVE_TOLERANCE * abs(mark):
        step *= 10
    return step
