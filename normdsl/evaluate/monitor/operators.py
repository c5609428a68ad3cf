"""What the language's operators make of single values. None is unknown."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from normdsl.evaluate.batch.numbers import is_prime
from normdsl.evaluate.calendar import day_number
from normdsl.language import core
from normdsl.language.model import matcher

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "div": operator.floordiv,
    "mod": operator.mod,
    "^": math.pow,
}


def operation(node: core.Node) -> Callable[..., Any]:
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
            return partial(_finite, _ARITHMETIC[symbol])
        case core.Abs():
            return abs
        case core.DayNumber(_, days):
            return partial(day_of, days=days)
        case core.Tally():
            return _tally
    raise TypeError(f"not an operator on values: {node!r}")


def day_of(local_time: float, days: core.Days) -> int:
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


def _clearly_less(left: float, right: float) -> bool:
    return left < right and not _close(left, right)


def _matches(shapes: re.Pattern[str], text: str) -> bool:
    return shapes.match(text) is not None


def _tally(*truths: bool) -> int:
    return sum(truths)


def _finite(function: Callable[[float, float], float], left: float, right: float) -> float | None:
    try:
        result = function(left, right)
        return result if math.isfinite(result) else None
    except (ArithmeticError, ValueError):
        return None


@lru_cache(maxsize=256)
def _is_prime(value: float) -> bool:
    return value == int(value) and is_prime(int(value))
