"""SMT-LIB expressions as text, with constants folded.

Z3 parses text many times faster than its Python API builds terms. Nothing that a user wrote becomes a
name here: symbols and texts are numbered.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

Sort = Literal["Bool", "Int", "Real"]
YES, NO = "true", "false"


class Value(NamedTuple):
    """A formula or a term that may be unknown. `text` means nothing unless `known` holds."""

    text: str
    sort: Sort = "Bool"
    known: str = YES

    @property
    def true(self) -> str:
        return both(self.known, self.text)

    @property
    def false(self) -> str:
        return both(self.known, negate(self.text))

    @property
    def possible(self) -> str:
        """True or unknown."""
        return either(negate(self.known), self.text)

    def real(self) -> Value:
        return self if self.sort == "Real" else Value(f"(to_real {self.text})", "Real", self.known)


def kleene(true: str, possible: str) -> Value:
    """The formula that is true where `true` holds, false where `possible` does not, and else unknown."""
    return Value(true, "Bool", implies(possible, true))


def negate(formula: str) -> str:
    if formula in (YES, NO):
        return NO if formula == YES else YES
    return formula[5:-1] if formula.startswith("(not ") else f"(not {formula})"


def _joined(operator: str, formulas: Iterable[str], neutral: str, deciding: str) -> str:
    parts = [formula for formula in formulas if formula != neutral]
    if deciding in parts:
        return deciding
    return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else neutral


def both(*formulas: str) -> str:
    return _joined("and", formulas, YES, NO)


def either(*formulas: str) -> str:
    return _joined("or", formulas, NO, YES)


def implies(condition: str, consequence: str) -> str:
    return YES if condition == consequence else either(negate(condition), consequence)


def choose(condition: str, then: str, otherwise: str) -> str:
    if condition == YES or then == otherwise:
        return then
    return otherwise if condition == NO else f"(ite {condition} {then} {otherwise})"


def total(terms: Iterable[str], zero: str = "0") -> str:
    parts = [term for term in terms if term != zero]
    return f"(+ {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else zero


def integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def rational(value: Fraction) -> str:
    text = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return text if value >= 0 else f"(- {text})"


def call(name: str, *arguments: str) -> str:
    return f"({name} {' '.join(arguments)})" if arguments else name
