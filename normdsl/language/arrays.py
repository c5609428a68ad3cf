"""What the core's operations make of whole NumPy arrays. Norms and row filters are both evaluated with these.

A term is an array of floats with NaN for unknown, or of integers where none is unknown. A constant has no axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, assert_never

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normdsl.language import core
from normdsl.language.core import ABSOLUTE_TOLERANCE, DAY, HOUR, MAX_WHOLE, RELATIVE_TOLERANCE, Days
from normdsl.language.operators import FUNCTIONS, OPERATORS, Function, Operator, finite

# Floats, or integers of any width.
Values = NDArray[Any]

_SIEVE = 10_000_000


def calculate(node: core.Calculation, operands: Sequence[Values]) -> Values:
    """A node's values, from those of its children."""
    match node:
        case core.Arithmetic(symbol):
            return arithmetic(symbol, *operands)
        case core.Apply(function):
            return _apply(FUNCTIONS[function], operands)
        case core.Hour():
            return arithmetic("mod", arithmetic("div", operands[0], np.asarray(HOUR)), np.asarray(24))
        case core.Weekday():
            return np.asarray((_day_numbers(operands[0], Days()) + core.EPOCH_WEEKDAY - 1) % 7 + 1)
        case core.DayNumber(_, days):
            return _day_numbers(operands[0], days)
    assert_never(node)


def choose(true: NDArray[np.bool_], unknown: NDArray[np.bool_], then: Values, otherwise: Values) -> Values:
    """The values of an `If`, given where its condition is true and where it is unknown."""
    chosen = np.where(true, then, otherwise)
    return np.where(unknown, np.nan, chosen) if unknown.any() else chosen


def elementwise(operation: Operator | Function) -> Callable[..., Values]:
    """An operator or a function, for arrays of floats. A result may be infinite, and NumPy may warn of that."""
    if operation.ufunc is None:
        return np.vectorize(partial(finite, operation.scalar), otypes=[np.float64])
    ufunc: np.ufunc = getattr(np, operation.ufunc)
    return ufunc


def arithmetic(symbol: str, left: Values, right: Values) -> Values:
    whole = left.dtype.kind == right.dtype.kind == "i" and not right.ndim
    if symbol in ("div", "mod") and whole and 0 < int(right) <= np.iinfo(left.dtype).max // 2:
        # NumPy divides by a constant with vector instructions, but has none for the remainder.
        quotient: Values = left // int(right)
        if symbol == "mod":
            quotient *= -int(right)
            quotient += left
        return np.asarray(quotient)
    with np.errstate(all="ignore"):
        result = np.asarray(elementwise(OPERATORS[symbol])(left, right, dtype=np.float64))
    # Only a power can make a number of NaN, as in NaN ^ 0.
    return _unknown_unless_finite(result, (left, right) if symbol == "^" else ())


def _apply(function: Function, arguments: Sequence[Values]) -> Values:
    # What is finite at every float cannot outgrow its arguments' type, so integers may stay narrow.
    if not (function.keeps_type and function.total):
        arguments = [argument.astype(np.float64, copy=False) for argument in arguments]
    with np.errstate(all="ignore"):
        result = np.asarray(elementwise(function)(*arguments))
    if function.total and function.ufunc and len(arguments) == 1:
        return result
    return _unknown_unless_finite(result, arguments)


def _unknown_unless_finite(result: Values, operands: Sequence[Values]) -> Values:
    """The result, with NaN where it is infinite or one of these operands is NaN."""
    unknown = np.isinf(result)
    for operand in operands:
        unknown |= np.isnan(operand)
    return np.where(unknown, np.nan, result) if unknown.any() else result


def compare(operator: str, left: Values, right: Values, exact: bool) -> NDArray[np.bool_]:
    """Where the comparison holds, which it does not where a side is unknown."""
    if exact:
        # A Python number leaves the other side in its own narrow type.
        first, second = (side if side.ndim else side.item() for side in (left, right))
        return np.asarray(first == second if operator == "=" else first < second)
    with np.errstate(over="ignore"):
        gap = np.subtract(right, left, dtype=np.float64)
    slack = np.maximum(RELATIVE_TOLERANCE * np.maximum(np.abs(left), np.abs(right)), ABSOLUTE_TOLERANCE)
    if (slack >= 1).any():  # No smaller slack can make two whole numbers equal.
        slack = np.where((left == np.floor(left)) & (right == np.floor(right)), 0, slack)
    return np.asarray(np.abs(gap) <= slack if operator == "=" else gap > slack)


def prime(values: Values) -> NDArray[np.bool_]:
    """Where a number is whole and prime, which it is not where it is unknown."""
    if values.dtype.kind == "f":
        values = np.where((values == np.floor(values)) & (np.abs(values) <= MAX_WHOLE), values, 0).astype(
            np.int64
        )
    largest = max(2, int(values.max(initial=0)))
    if largest < _SIEVE:
        return np.asarray(_sieve(largest).take(values, mode="clip"))
    candidates, which = np.unique(values, return_inverse=True)
    return np.array([is_prime(candidate) for candidate in candidates.tolist()])[which]


def _sieve(largest: int) -> NDArray[np.bool_]:
    sieve = np.ones(largest + 1, dtype=np.bool_)
    sieve[:2] = False
    for factor in range(2, math.isqrt(largest) + 1):
        if sieve[factor]:
            sieve[factor * factor :: factor] = False
    return sieve


def is_prime(number: int) -> bool:
    """Miller and Rabin's test, which these bases make certain below 3e18."""
    bases = (2, 3, 5, 7, 11, 13, 17, 19, 23)
    if number < 2 or any(number % base == 0 for base in bases):
        return number in bases
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    odd = (number - 1) >> twos
    return all(
        pow(base, odd, number) == 1 or any(pow(base, odd << k, number) == number - 1 for k in range(twos))
        for base in bases
    )


def day_number(local_time: ArrayLike, days: Days) -> NDArray[np.int64]:
    """The numbers of the dates of local times. A day off has the number of the working day before it."""
    dates = np.asarray(local_time, dtype=np.int64) // DAY
    if not days.working:
        return dates
    holidays = np.array(days.holidays, dtype="datetime64[D]")
    # Counting from a date before any log keeps the count's direction, and so its ends, the same for all.
    origin = np.datetime64("1600-01-03")
    return np.asarray(np.busday_count(origin, (dates + 1).astype("datetime64[D]"), holidays=holidays))


def _day_numbers(local_times: Values, days: Days) -> Values:
    known = np.abs(local_times) <= MAX_WHOLE
    return np.where(known, day_number(np.where(known, local_times, 0), days), np.nan)
