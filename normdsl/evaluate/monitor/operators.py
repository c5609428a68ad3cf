"""What the language's operators make of single values. None is unknown."""

from __future__ import annotations

import fnmatch
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from normdsl.evaluate.calendar import day_number
from normdsl.semantics import core

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "div": operator.floordiv,
    "mod": operator.mod,
    "^": math.pow,
}
# Miller and Rabin's test is exact below 3e23 with these bases.
_WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)


def operation(node: core.Node) -> Callable[..., Any]:
    """The function that gives a node's value from its children's, where all of those are known."""
    match node:
        case core.Not():
            return operator.not_
        case core.Compare(symbol, _, _, True):
            return operator.eq if symbol == "=" else operator.lt
        case core.Compare(symbol):
            return _close if symbol == "=" else lambda left, right: left < right and not _close(left, right)
        case core.Like(_, patterns):
            shapes = re.compile("|".join(fnmatch.translate(text.replace("[", "[[]")) for text in patterns))
            return lambda text: shapes.match(text) is not None
        case core.Prime():
            return _is_prime
        case core.Arithmetic(symbol):
            return partial(_finite, _ARITHMETIC[symbol])
        case core.Abs():
            return abs
        case core.DayNumber(_, days):
            return partial(day_of, days=days)
        case core.Tally():
            return lambda *truths: sum(truths)
    raise TypeError(f"not an operator on values: {node!r}")


def day_of(local_time: float, days: core.Days) -> int:
    date = int(local_time // core.DAY)
    return _working_day(date, days) if days.working else date


@lru_cache(maxsize=256)
def _working_day(date: int, days: core.Days) -> int:
    return int(day_number(date * core.DAY, days))


def _close(left: float, right: float) -> bool:
    return math.isclose(left, right, rel_tol=core.RELATIVE_TOLERANCE, abs_tol=core.ABSOLUTE_TOLERANCE)


def _finite(function: Callable[[float, float], float], left: float, right: float) -> float | None:
    try:
        result = function(left, right)
        return result if math.isfinite(result) else None
    except (ArithmeticError, ValueError):
        return None


@lru_cache(maxsize=256)
def _is_prime(value: float) -> bool:
    number = int(value)
    if number != value or number < 2 or any(number % base == 0 for base in _WITNESSES):
        return value in _WITNESSES
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(base, odd, number) == 1 or any(pow(base, odd << k, number) == number - 1 for k in range(twos))
        for base in _WITNESSES
    )
