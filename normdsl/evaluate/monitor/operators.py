"""What the language's operators make of single values. None is unknown."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import assert_never

from normdsl.language import core
from normdsl.language.arrays import day_number, is_prime
from normdsl.language.model import fold, matcher
from normdsl.language.operators import FUNCTIONS, OPERATORS, finite

# How many tolerances wide a bucket of numbers is. A number's neighbours lie in at most two.
_BUCKET = 8

# The nodes that are unknown if a child is.
Strict = core.Not | core.Compare | core.Like | core.Prime | core.Calculation | core.Tally


def operation(node: Strict) -> Callable[..., bool | float | None]:
    """The function that gives a node's value from its children's, where all of those are known."""
    match node:
        case core.Not():
            return operator.not_
        case core.Compare(symbol, _, _, True):
            return operator.eq if symbol == "=" else operator.lt
        case core.Compare(symbol):
            return _close if symbol == "=" else _clearly_less
        case core.Like(_, patterns):
            return partial(_matches, matcher(patterns))
        case core.Prime():
            return _is_prime
        case core.Arithmetic(symbol):
            return partial(finite, OPERATORS[symbol].scalar)
        case core.Apply(name):
            function = FUNCTIONS[name]
            return function.scalar if function.total else partial(finite, function.scalar)
        case core.Hour():
            return lambda local_time: local_time // core.HOUR % 24
        case core.Weekday():
            return lambda local_time: (int(local_time // core.DAY) + core.EPOCH_WEEKDAY - 1) % 7 + 1
        case core.DayNumber(_, days):
            return partial(day_of, days=days)
        case core.Tally():
            return _tally
    assert_never(node)


def day_of(local_time: float, days: core.Days) -> int:
    """The number of a local time's date, counting all days or only working days."""
    date = int(local_time // core.DAY)
    return _working_day(date, days) if days.working else date


@lru_cache(maxsize=256)
def _working_day(date: int, days: core.Days) -> int:
    return int(day_number(date * core.DAY, days))


def _close(left: float, right: float) -> bool:
    """Equal within the tolerances, which do not apply between two whole numbers."""
    if math.isclose(left, right, rel_tol=core.RELATIVE_TOLERANCE, abs_tol=core.ABSOLUTE_TOLERANCE):
        return left == right or bool(left % 1 or right % 1)
    return False


def near_key(number: float) -> object:
    """A key for a number, which is among the `keys_near` each number that is close to it."""
    return (_in_tolerances(number) // _BUCKET,) if number % 1 else number


def keys_near(number: float) -> set[object] | None:
    """The `near_key` of all the numbers that are close to this one. None if too many whole numbers are."""
    if number % 1 and abs(number) * core.RELATIVE_TOLERANCE > 0.25:
        return None
    place = _in_tolerances(number)
    keys: set[object] = {((place - 2) // _BUCKET,), ((place + 2) // _BUCKET,)}
    return keys | {round(number)} if _close(number, round(number)) else keys


def _in_tolerances(number: float) -> float:
    """A scale on which two close numbers are at most about 1 apart."""
    return math.asinh(number * (core.RELATIVE_TOLERANCE / core.ABSOLUTE_TOLERANCE)) / core.RELATIVE_TOLERANCE


def _clearly_less(left: float, right: float) -> bool:
    return left < right and not _close(left, right)


def _matches(shapes: re.Pattern[str], text: str) -> bool:
    # An id is the one text that is not folded already.
    return shapes.match(fold(text)) is not None


def _tally(*truths: bool) -> int:
    return sum(truths)


@lru_cache(maxsize=256)
def _is_prime(value: float) -> bool:
    return value == int(value) and is_prime(int(value))
