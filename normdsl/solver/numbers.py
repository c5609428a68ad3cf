"""Arithmetic, primes and calendars in SMT-LIB. Numbers are exact here: nothing is rounded."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import isqrt

from normdsl.language.core import DAY, EPOCH_WEEKDAY, HOUR, Days
from normdsl.language.operators import Function, Operator
from normdsl.solver import smt
from normdsl.solver.smt import Value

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


def alike(left: Value, right: Value) -> tuple[Value, Value]:
    """Two terms in one sort."""
    return (left, right) if left.sort == right.sort else (left.real(), right.real())


def arithmetic(entry: Operator, left: Value, right: Value, divisor: float | None) -> Value:
    """An operator that SMT-LIB has. `divisor` is the right side's value, if that is a constant."""
    operator = entry.smt
    left, right = (left.real(), right.real()) if operator == "/" else alike(left, right)
    a, b, known = left.text, right.text, smt.both(left.known, right.known)
    if not entry.divides:
        return Value(f"({operator} {a} {b})", left.sort, known)
    if not divisor:
        known = smt.both(known, f"(distinct {b} 0)")
    if operator == "/":
        return Value(f"(/ {a} {b})", "Real", known)
    if left.sort == "Real":
        floor = f"(to_int (/ {a} {b}))"
        if operator == "div":
            return Value(floor, "Int", known)
        return Value(f"(- {a} (* {b} (to_real {floor})))", "Real", known)
    # SMT-LIB's remainder is never negative, whereas ours has the divisor's sign.
    positive = f"(> {b} 0)" if divisor is None else smt.YES if divisor > 0 else smt.NO
    mirrored = f"({operator} (- {a}) (- {b}))"
    negative = mirrored if operator == "div" else f"(- {mirrored})"
    return Value(smt.choose(positive, f"({operator} {a} {b})", negative), "Int", known)


def apply(function: Function, arguments: Sequence[Value]) -> Value:
    """A function that has an SMT term."""
    assert function.smt is not None
    if not function.keeps_type or any(argument.sort == "Real" for argument in arguments):
        arguments = [argument.real() for argument in arguments]
    text = function.filled(function.smt, [argument.text for argument in arguments])
    return Value(text, arguments[0].sort, smt.both(*(argument.known for argument in arguments)))


def prime(number: str, oracle: str) -> str:
    """Exact for small numbers. A larger one with no small factor is prime if the function `oracle` says so."""
    sieve = (f"(or (= {number} {p}) (> (mod {number} {p}) 0))" for p in _SMALL_PRIMES)
    large = f"(or (< {number} {_FIRST_MISSED_COMPOSITE}) ({oracle} {number}))"
    return smt.both(f"(> {number} 1)", *sieve, large)


def smallest_factor(number: int) -> int | None:
    """None below 2. A huge number with no factor in reach passes for prime, until a replay refutes it."""
    if number < 2:
        return None
    factors = range(2, min(isqrt(number), _LARGEST_FACTOR) + 1)
    return next((factor for factor in factors if number % factor == 0), number)


def hour(time: str) -> str:
    return f"(mod (div {time} {HOUR}) 24)"


def weekday(time: str) -> str:
    return f"(+ (mod (+ {day_number(time, Days())} {EPOCH_WEEKDAY - 1}) 7) 1)"


def day_number(time: str, days: Days) -> str:
    date = f"(div {time} {DAY})"
    if not days.working:
        return date
    elapsed = f"(- {date} {smt.integer(_MONDAY)})"
    this_week = f"(ite (< (mod {elapsed} 7) 5) (+ (mod {elapsed} 7) 1) 5)"
    on_weekdays = sorted({day for day in days.holidays if (day - _MONDAY) % 7 < 5})
    off = (f"(ite (>= {date} {smt.integer(day)}) (- 1) 0)" for day in on_weekdays)
    return smt.total([f"(* 5 (div {elapsed} 7))", this_week, *off])
