"""SMT terms as immutable trees, and the smart constructors that build them.

Build terms only with the functions here. They keep three invariants:

- `TRUE` and `FALSE` are the only Boolean constants, so `term is TRUE` tests for one.
- The connectives, `ite` and `total` fold constants away. Comparisons and arithmetic are left for Z3 to simplify.
- Nothing that a user wrote becomes part of a term but a number. Actions, states and texts are numbered.

Wherever a number is expected, a Python `int` will do. `smtlib` writes terms out for Z3.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Final, Literal, NamedTuple

Sort = Literal["Bool", "Int", "Real"]


class Term:
    """An operator or function applied to arguments. With none, `head` is a name or a literal."""

    # Fields are `Final` rather than frozen, because a frozen dataclass is slower to build and terms are many.
    __slots__ = ("arguments", "head", "sort")

    def __init__(self, head: str, arguments: tuple[Term, ...], sort: Sort) -> None:
        self.head: Final = head
        self.arguments: Final = arguments
        self.sort: Final = sort

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Term)
            and self.head == other.head
            and self.arguments == other.arguments
            and self.sort == other.sort
        )

    def __hash__(self) -> int:
        return hash((self.head, self.arguments))

    def __repr__(self) -> str:
        return f"Term({self.head!r}, {self.arguments!r}, {self.sort!r})"


Number = Term | int

TRUE, FALSE = Term("true", (), "Bool"), Term("false", (), "Bool")


class Symbol(NamedTuple):
    """A declared or defined function, with the sort of its result. Call it to apply it."""

    name: str
    sort: Sort

    def __call__(self, *arguments: Number) -> Term:
        return Term(self.name, _terms(arguments), self.sort)


def variable(name: str, sort: Sort) -> Term:
    return Term(name, (), sort)


def boolean(value: object) -> Term:
    return TRUE if value else FALSE


@lru_cache(maxsize=1 << 12)
def integer(value: int) -> Term:
    return Term(str(value), (), "Int") if value >= 0 else minus(-value)


def real(value: int) -> Term:
    """A whole number, in the sort of the reals."""
    return Term(f"{value}.0", (), "Real") if value >= 0 else minus(real(-value))


def rational(value: Fraction) -> Term:
    size = divide(real(abs(value.numerator)), real(value.denominator))
    return size if value >= 0 else minus(size)


def _terms(numbers: Iterable[Number]) -> tuple[Term, ...]:
    return tuple([integer(one) if isinstance(one, int) else one for one in numbers])


# Connectives


def not_(formula: Term) -> Term:
    if formula is TRUE:
        return FALSE
    if formula is FALSE:
        return TRUE
    return formula.arguments[0] if formula.head == "not" else Term("not", (formula,), "Bool")


def and_(*formulas: Term) -> Term:
    return _connective("and", formulas, TRUE, FALSE)


def or_(*formulas: Term) -> Term:
    return _connective("or", formulas, FALSE, TRUE)


def _connective(head: str, formulas: Iterable[Term], neutral: Term, absorbing: Term) -> Term:
    parts = []
    for formula in formulas:
        if formula is absorbing:
            return absorbing
        if formula is not neutral:
            parts.append(formula)
    if len(parts) > 1:
        return Term(head, tuple(parts), "Bool")
    return parts[0] if parts else neutral


def implies(condition: Term, consequence: Term) -> Term:
    return TRUE if condition == consequence else or_(not_(condition), consequence)


def guarded(condition: Term, consequence: Term) -> Term:
    """An implication that reaches Z3 as one, where `implies` gives a disjunction."""
    return Term("=>", (condition, consequence), "Bool")


def ite(condition: Term, then: Number, otherwise: Number) -> Term:
    """If, then, else."""
    first, second = _terms((then, otherwise))
    if condition is TRUE or first == second:
        return first
    if condition is FALSE:
        return second
    return Term("ite", (condition, first, second), "Real" if second.sort == "Real" else first.sort)


def at_most(bound: int, formulas: Iterable[Term]) -> Term:
    """At most so many of the formulas are true."""
    return Term("at-most", (integer(bound), *formulas), "Bool")


def for_all(variables: Sequence[Term], claim: Term, triggers: Sequence[Term], weight: int = 1) -> Term:
    """A claim that Z3 instantiates wherever terms match all the `triggers`, at a cost of `weight`."""
    lists = Term("variables", tuple(variables), "Bool"), Term("triggers", tuple(triggers), "Bool")
    return Term("forall", (*lists, claim, integer(weight)), "Bool")


# Comparisons. With more than two operands, each is compared with the next.


def compare(relation: str, *operands: Number) -> Term:
    return Term(relation, _terms(operands), "Bool")


def eq(left: Number, right: Number) -> Term:
    return compare("=", left, right)


def lt(left: Number, right: Number) -> Term:
    return compare("<", left, right)


def le(*operands: Number) -> Term:
    return Term("<=", _terms(operands), "Bool")


def gt(left: Number, right: Number) -> Term:
    return compare(">", left, right)


def ge(*operands: Number) -> Term:
    return Term(">=", _terms(operands), "Bool")


def is_int(number: Term) -> Term:
    return TRUE if number.sort == "Int" else Term("is_int", (number,), "Bool")


# Arithmetic


def arithmetic(operator: str, *operands: Number) -> Term:
    """An operator of SMT-LIB whose result is real if any operand is, and otherwise whole."""
    terms = _terms(operands)
    for term in terms:
        if term.sort == "Real":
            return Term(operator, terms, "Real")
    return Term(operator, terms, "Int")


def add(left: Number, right: Number) -> Term:
    return arithmetic("+", left, right)


def sub(left: Number, right: Number) -> Term:
    return arithmetic("-", left, right)


def minus(number: Number) -> Term:
    return arithmetic("-", number)


def mul(*factors: Number) -> Term:
    return arithmetic("*", *factors)


def divide(left: Term, right: Term) -> Term:
    return Term("/", (left, right), "Real")


def div(left: Number, right: Number) -> Term:
    return arithmetic("div", left, right)


def mod(left: Number, right: Number) -> Term:
    """SMT-LIB's remainder, which is never negative."""
    return arithmetic("mod", left, right)


def maximum(left: Term, right: Term) -> Term:
    """The larger of two numbers of one sort."""
    return Term("ite", (lt(left, right), right, left), left.sort)


def zero(sort: Sort) -> Term:
    return real(0) if sort == "Real" else integer(0)


def total(terms: Iterable[Term], sort: Sort = "Int") -> Term:
    nothing = zero(sort)
    parts = [term for term in terms if term != nothing]
    if len(parts) > 1:
        return Term("+", tuple(parts), sort)
    return parts[0] if parts else nothing


def count(formulas: Iterable[Term]) -> Term:
    """How many of the formulas are true."""
    return total(ite(formula, 1, 0) for formula in formulas)


def to_real(number: Term) -> Term:
    return number if number.sort == "Real" else Term("to_real", (number,), "Real")


def floor(number: Term) -> Term:
    return number if number.sort == "Int" else Term("to_int", (number,), "Int")


# Three-valued logic


class Value(NamedTuple):
    """A formula or a number that may be unknown. `term` means nothing unless `known` holds."""

    term: Term
    known: Term = TRUE

    @property
    def sort(self) -> Sort:
        return self.term.sort

    @property
    def true(self) -> Term:
        return self.term if self.known is TRUE else and_(self.known, self.term)

    @property
    def possible(self) -> Term:
        """True or unknown."""
        return self.term if self.known is TRUE else or_(not_(self.known), self.term)

    def only_if(self, condition: Term) -> Value:
        """This value, but unknown where the condition fails."""
        return Value(self.term, and_(condition, self.known))


def kleene(true: Term, possible: Term) -> Value:
    """The formula that is true where `true` holds, false where `possible` does not, and else unknown."""
    return Value(true, implies(possible, true))
