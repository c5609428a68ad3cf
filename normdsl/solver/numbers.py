"""Arithmetic, primes and calendars as SMT terms. Numbers are exact here: nothing is rounded."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import isqrt

from normdsl.language.core import DAY, EPOCH_WEEKDAY, HOUR, Days
from normdsl.language.operators import Function, Operator
from normdsl.solver import smt, smtlib
from normdsl.solver.smt import Term, Value, add, div, eq, ge, gt, ite, lt, minus, mod, mul, or_, sub

_SMALL_PRIMES = (2, 3, 5, 7)
_FIRST_MISSED_COMPOSITE = 121
_LARGEST_FACTOR = 10**6
_MONDAY = -135_138  # 1600-01-03, from which `arrays.day_number` counts working days


def exact(number: float) -> Fraction:
    """The number that was meant: a tenth for 0.1, and three tenths for 0.1 + 0.2."""
    if number == int(number):
        return Fraction(number)
    simple = Fraction(number).limit_denominator(10**6)
    return simple if abs(simple - Fraction(number)) <= 1e-14 * abs(number) else Fraction(repr(number))


def in_one_sort(*numbers: Term) -> Sequence[Term]:
    """The same terms, all made real if any is."""
    if any(number.sort == "Real" for number in numbers):
        return [smt.to_real(number) for number in numbers]
    return numbers


def arithmetic(entry: Operator, left: Value, right: Value, divisor: float | None) -> Value:
    """An operator that SMT-LIB has. `divisor` is the right side's value, if that is a constant."""
    operator = entry.smt
    assert operator is not None
    a, b = in_one_sort(smt.to_real(left.term) if operator == "/" else left.term, right.term)
    known = smt.and_(left.known, right.known)
    if entry.divides and not divisor:
        known = smt.and_(known, smt.compare("distinct", b, 0))
    if operator in ("div", "mod"):
        return Value(_floor_division(operator, a, b, divisor), known)
    return Value(smt.arithmetic(operator, a, b), known)


def _floor_division(operator: str, a: Term, b: Term, divisor: float | None) -> Term:
    """The quotient rounded down for `div`, and its remainder for `mod`."""
    if a.sort == "Real":
        quotient = smt.floor(smt.divide(a, b))
        return quotient if operator == "div" else sub(a, mul(b, smt.to_real(quotient)))
    # SMT-LIB's remainder is never negative, whereas ours has the divisor's sign.
    positive = gt(b, 0) if divisor is None else smt.boolean(divisor > 0)
    mirrored = smt.arithmetic(operator, minus(a), minus(b))
    return ite(positive, smt.arithmetic(operator, a, b), mirrored if operator == "div" else minus(mirrored))


def apply(function: Function, arguments: Sequence[Term]) -> Term:
    """A function that has an SMT term."""
    assert function.smt is not None
    arguments = in_one_sort(*arguments) if function.keeps_type else [smt.to_real(one) for one in arguments]
    named = dict(zip(function.parameters, arguments, strict=True))
    return smtlib.from_template(function.smt, named, arguments[0].sort)


def prime(number: Term, oracle: smt.Symbol) -> Term:
    """Exact for small numbers. A larger one with no small factor is prime if the function `oracle` says so."""
    sieve = (is_no_proper_multiple(number, factor) for factor in _SMALL_PRIMES)
    return smt.and_(gt(number, 1), *sieve, or_(lt(number, _FIRST_MISSED_COMPOSITE), oracle(number)))


def is_no_proper_multiple(number: Term, factor: int) -> Term:
    return or_(eq(number, factor), gt(mod(number, factor), 0))


def smallest_factor(number: int) -> int | None:
    """None below 2. A huge number with no factor in reach passes for prime, until a replay refutes it."""
    if number < 2:
        return None
    factors = range(2, min(isqrt(number), _LARGEST_FACTOR) + 1)
    return next((factor for factor in factors if number % factor == 0), number)


def hour(time: Term) -> Term:
    return mod(div(time, HOUR), 24)


def weekday(time: Term) -> Term:
    return add(mod(add(day_number(time, Days()), EPOCH_WEEKDAY - 1), 7), 1)


def day_number(time: Term, days: Days) -> Term:
    """The number of a time's calendar day or working day, as `arrays.day_number` gives it."""
    date = div(time, DAY)
    if not days.working:
        return date
    elapsed = sub(date, _MONDAY)
    this_week = ite(lt(mod(elapsed, 7), 5), add(mod(elapsed, 7), 1), 5)
    on_weekdays = sorted({day for day in days.holidays if (day - _MONDAY) % 7 < 5})
    off = (ite(ge(date, day), -1, 0) for day in on_weekdays)
    return smt.total([mul(5, div(elapsed, 7)), this_week, *off])
