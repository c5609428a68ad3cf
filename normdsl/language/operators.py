"""The arithmetic operators and the functions of numbers: the one table that every back end reads.

An entry says how an operation is spelt, typed and put into words, and how it is applied to single values (the
monitor, scenario values), to NumPy arrays (`check`, `where`, field formulas) and to SMT terms (`lint`). So a new
function of numbers is one more entry in `FUNCTIONS`. A file's own action or definition of that name hides it.

In every back end, a result is unknown if an operand is, or if it would not be finite. NumPy's functions are only
named here, so that reading the table does not load NumPy; `arrays` applies them.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from normdsl.language.core import Type


class Precedence(enum.IntEnum):
    """How tightly a form binds, from loosest to tightest, as in the grammar."""

    IF = enum.auto()
    IFF = enum.auto()
    IMPLIES = enum.auto()
    OR = enum.auto()
    AND = enum.auto()
    SINCE = enum.auto()
    PREFIX = enum.auto()
    COMPARISON = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    POWER = enum.auto()
    ATOM = enum.auto()


@dataclass(frozen=True)
class Operator:
    """An infix operator of two numbers.

    - `english`, `sign`, `latex`: what stands between the operands in words, in Unicode and in LaTeX.
    - `scalar`, `ufunc`, `smt`: the Python function, the name of NumPy's, and SMT-LIB's, or None if it has none.
    - `keeps_whole`: two whole numbers give a whole number.
    - `divides`: there is no result where the right operand is 0.
    - `timed`: the result's type for each pair of types that has a time or a duration and makes sense.
    """

    spelling: str
    precedence: Precedence
    english: str
    sign: str
    latex: str
    scalar: Callable[[float, float], float]
    ufunc: str
    smt: str | None
    keeps_whole: bool = True
    divides: bool = False
    groups_right: bool = False
    timed: Mapping[tuple[Type, Type], Type] = field(default_factory=dict)


@dataclass(frozen=True)
class Function:
    """A function of one or more numbers.

    - `english`: a noun phrase, with each parameter's name in braces. An editor's hover shows it too.
    - `scalar`, `ufunc`: the Python function, and the name of NumPy's. With no `ufunc`, `scalar` is applied to each
      element of an array, which is much slower.
    - `smt`: an SMT-LIB term, with the parameters in braces. With none, the solver assumes nothing about the result.
    - `total`: the result is finite wherever the arguments are. Only such a function may have an `smt` term.
    - `keeps_type`: whole numbers give a whole number, and durations a duration. Other functions take plain numbers.
    """

    name: str
    english: str
    scalar: Callable[..., float]
    ufunc: str | None = None
    parameters: tuple[str, ...] = ("x",)
    smt: str | None = None
    total: bool = False
    keeps_type: bool = False

    def __post_init__(self) -> None:
        if self.smt and not self.total:
            raise ValueError(f"the solver would take `{self.name}` to have a value everywhere")

    def filled(self, template: str, arguments: list[str]) -> str:
        """`english`, with the arguments in the parameters' places."""
        return template.format_map(dict(zip(self.parameters, arguments, strict=True)))


_TIME, _DURATION = Type.TIME, Type.DURATION
_SHIFTED = {(_TIME, _DURATION): _TIME, (_DURATION, _DURATION): _DURATION}
_SCALED = {(_DURATION, Type.WHOLE): _DURATION, (_DURATION, Type.NUMBER): _DURATION}

# fmt: off
OPERATORS = {entry.spelling: entry for entry in (
    Operator("+", Precedence.SUM, "plus", "+", "+", operator.add, "add", "+",
             timed=_SHIFTED | {(_DURATION, _TIME): _TIME}),
    Operator("-", Precedence.SUM, "minus", "−", "-", operator.sub, "subtract", "-",
             timed=_SHIFTED | {(_TIME, _TIME): _DURATION}),
    Operator("*", Precedence.PRODUCT, "times", "⋅", r"\cdot", operator.mul, "multiply", "*",
             timed=_SCALED | {(Type.WHOLE, _DURATION): _DURATION, (Type.NUMBER, _DURATION): _DURATION}),
    Operator("/", Precedence.PRODUCT, "divided by", "/", "/", operator.truediv, "divide", "/",
             keeps_whole=False, divides=True, timed=_SCALED | {(_DURATION, _DURATION): Type.NUMBER}),
    Operator("mod", Precedence.PRODUCT, "modulo", "mod", r"\bmod", operator.mod, "mod", "mod",
             divides=True, timed={(_DURATION, _DURATION): _DURATION}),
    # The grammar has no `div`. Lowering uses it to round a scaled duration.
    Operator("div", Precedence.PRODUCT, "divided, and rounded down, by", "div", r"\mathbin{\mathrm{div}}",
             operator.floordiv, "floor_divide", "div", divides=True),
    Operator("^", Precedence.POWER, "to the power of", "↑", r"\uparrow", math.pow, "power", None,
             keeps_whole=False, groups_right=True),
)}

FUNCTIONS = {entry.name: entry for entry in (
    Function("exp", "the exponential of {x}", math.exp, "exp"),
    Function("log", "the natural logarithm of {x}", math.log, "log"),
    Function("sqrt", "the square root of {x}", math.sqrt, "sqrt"),
    Function("sin", "the sine of {x}", math.sin, "sin", total=True),
    Function("cos", "the cosine of {x}", math.cos, "cos", total=True),
    Function("tanh", "the hyperbolic tangent of {x}", math.tanh, "tanh", total=True),
    Function("abs", "the absolute value of {x}", abs, "absolute", smt="(abs {x})", total=True, keeps_type=True),
)}
# fmt: on

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
AGGREGATES = ("count", "sum", "min", "max", "mean", "latest")
DRAWS = ("chance", "pick")
CLOCK_FUNCTIONS = ("hour", "weekday", "day", "workday")
# No file may declare these. The list must not grow, or it would refuse files that work today: a file's own
# declaration hides any other function.
RESERVED_FUNCTIONS = ("Role", "known", "prior", "prime", "abs", "hour", "weekday", "day", "workday")


def function_names() -> list[str]:
    """All that a formula may call without declaring it."""
    return list(dict.fromkeys((*RESERVED_FUNCTIONS, *FUNCTIONS, *DRAWS, "linked")))


def finite(scalar: Callable[..., float], *operands: float) -> float | None:
    """An entry's `scalar` applied to known values, or None if that has no finite result."""
    try:
        result = scalar(*operands)
        return result if math.isfinite(result) else None
    except (ArithmeticError, ValueError):
        return None
