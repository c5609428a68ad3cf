"""Works out a program's gates, each for many lanes at once (vectorised interpretation).

A lane is an agent, or one move and outcome of a plan. `slots[gate, lane]` holds the values. Choosing the operation
costs a few nanoseconds a gate, and the loop over lanes runs on vector instructions, so this is about as fast as code
written for the one model, and nothing has to be compiled for a new one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from normdsl.game.gates import LARGEST, Op
from normdsl.game.kernels import entry, inlined, inner
from normdsl.language.core import ABSOLUTE_TOLERANCE, MAX_WHOLE, RELATIVE_TOLERANCE
from normdsl.language.operators import FUNCTIONS, OPERATORS, Function, Operator

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Code = NDArray[np.int32]
"""A row for each gate: its `Op`, and three slots or other numbers."""

_OPERATIONS: dict[str, Operator | Function] = {**OPERATORS, **FUNCTIONS}
_UFUNCS: dict[str, np.ufunc] = {
    name: getattr(np, operation.ufunc)
    for name, operation in _OPERATIONS.items()
    if operation.ufunc and name not in ("+", "-", "*")
}
_BASES = (2, 3, 5, 7, 11, 13, 17, 19, 23)
FUNCTION_NUMBERS = {name: number for number, name in enumerate(_UFUNCS)}


def _switch(ufuncs: Sequence[np.ufunc]) -> Callable[[int, float, float], float]:
    """A compiled function that applies the ufunc of a given number, to one argument or to two."""
    *earlier, last = ufuncs
    place, is_unary = len(earlier), last.nin == 1
    others = _switch(earlier) if earlier else None

    def apply(number: int, first: float, second: float) -> float:
        if others is not None and number != place:
            return others(number, first, second)
        return last(first) if is_unary else last(first, second)  # type: ignore[no-any-return]

    return inlined(apply)


_apply = _switch(list(_UFUNCS.values()))


@entry
def run(code: Code, start: int, stop: int, slots: Floats, lanes: int) -> None:
    """Work out the gates from `start` up to `stop`, in the first so many lanes."""
    for gate in range(start, stop):
        op, out, x, y = code[gate, 0], slots[gate], slots[code[gate, 1]], slots[code[gate, 2]]
        if op == Op.MULTIPLY:
            for i in range(lanes):
                value = x[i] * y[i]
                out[i] = value if abs(value) <= LARGEST else np.nan
        elif op == Op.ADD or op == Op.SUBTRACT:
            sign = 1.0 if op == Op.ADD else -1.0
            for i in range(lanes):
                value = x[i] + sign * y[i]
                out[i] = value if abs(value) <= LARGEST else np.nan
        elif op == Op.SELECT:
            z = slots[code[gate, 3]]
            for i in range(lanes):
                then, otherwise = y[i], z[i]
                out[i] = then if x[i] != 0 else otherwise
        elif op == Op.LESS:
            for i in range(lanes):
                out[i] = 1.0 if x[i] < y[i] else 0.0
        elif op == Op.EQUAL:
            for i in range(lanes):
                out[i] = 1.0 if x[i] == y[i] else 0.0
        elif op == Op.MAXIMUM or op == Op.MINIMUM:
            sign = 1.0 if op == Op.MAXIMUM else -1.0
            for i in range(lanes):
                left, right = x[i], y[i]
                out[i] = left if (sign * left > sign * right) | (left != left) else right
        elif op == Op.BIT:
            for i in range(lanes):
                whole = np.floor(x[i] * y[i])
                out[i] = whole - 2 * np.floor(whole * 0.5)
        elif op == Op.FLOOR:
            for i in range(lanes):
                out[i] = np.floor(x[i])
        elif op == Op.OTHERS:
            total = 0
            for i in range(lanes):
                total += x[i] != 0
            for i in range(lanes):
                out[i] = total - x[i]
        else:
            for i in range(lanes):
                out[i] = _rare(op, code[gate, 3], x[i], y[i])


@inner
def _rare(op: int, function: int, x: float, y: float) -> float:
    if x != x or y != y:
        return np.nan if op == Op.CALL else 0.0
    if op == Op.CALL:
        value = _apply(function, x, y)
        return value if abs(value) <= LARGEST else np.nan
    if op == Op.CLOSE:
        if x == np.floor(x) and y == np.floor(y):
            return 1.0 if x == y else 0.0
        gap = abs(x - y)
        near = (
            gap <= ABSOLUTE_TOLERANCE
            or gap <= RELATIVE_TOLERANCE * abs(x)
            or gap <= RELATIVE_TOLERANCE * abs(y)
        )
        return 1.0 if near else 0.0
    if x < 2 or x > MAX_WHOLE or x != np.floor(x):
        return 0.0
    return 1.0 if _is_prime(int(x)) else 0.0


@inner
def _is_prime(number: int) -> bool:
    """As `arrays.is_prime`, in machine integers, for a number from 2 to 2^53."""
    for base in _BASES:
        if base * base > number:
            return True
        if number % base == 0:
            return False
    odd, twos = number - 1, 0
    while odd % 2 == 0:
        odd, twos = odd // 2, twos + 1
    for base in _BASES:
        power, square, exponent = 1, base, odd
        while exponent:
            power = _times(power, square, number) if exponent & 1 else power
            square, exponent = _times(square, square, number), exponent >> 1
        passes = power == 1
        for _ in range(twos):
            passes, power = passes or power == number - 1, _times(power, power, number)
        if not passes:
            return False
    return True


@inner
def _times(left: int, right: int, modulus: int) -> int:
    """The product's remainder. Floats give nearly the quotient, so what is left fits though the products wrap."""
    quotient = np.uint64(float(left) * right / modulus)
    return int(np.int64(np.uint64(left) * np.uint64(right) - quotient * np.uint64(modulus))) % modulus
