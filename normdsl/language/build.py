"""Core formulas, built in their simplest form."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from normdsl.language.core import (
    FALSE,
    TRUE,
    And,
    Apply,
    Const,
    If,
    Neighbour,
    Node,
    Not,
    Or,
    Reach,
    Type,
    Window,
)


def whole(value: int) -> Const:
    return Const(value, Type.WHOLE)


def negate(formula: Node) -> Node:
    if isinstance(formula, Const):
        return FALSE if formula.value else TRUE
    return formula.operand if isinstance(formula, Not) else Not(formula)


def all_of(formulas: Iterable[Node]) -> Node:
    return _joined(And, formulas, neutral=TRUE)


def any_of(formulas: Iterable[Node]) -> Node:
    return _joined(Or, formulas, neutral=FALSE)


def _joined(kind: type[And | Or], formulas: Iterable[Node], neutral: Const) -> Node:
    flat = (
        part
        for formula in formulas
        for part in (formula.operands if isinstance(formula, kind) else (formula,))
    )
    parts = tuple(dict.fromkeys(part for part in flat if part is not neutral))
    if negate(neutral) in parts:
        return negate(neutral)
    return kind(parts) if len(parts) > 1 else parts[0] if parts else neutral


def conjuncts(formula: Node) -> tuple[Node, ...]:
    return formula.operands if isinstance(formula, And) else () if formula is TRUE else (formula,)


def not_moved_in(formula: Node) -> Node:
    """The same formula, with a `not` around an `and` or an `or` moved one level in, by De Morgan's laws."""
    match formula:
        case Not(And(operands)):
            return any_of(map(negate, operands))
        case Not(Or(operands)):
            return all_of(map(negate, operands))
    return formula


def implies(condition: Node, requirement: Node) -> Node:
    return any_of([negate(condition), requirement])


def iff(left: Node, right: Node) -> Node:
    return any_of([all_of([left, right]), all_of([negate(left), negate(right)])])


def either_way(condition: Node, then: Node, otherwise: Node) -> Node:
    """`if` with formulas for its branches."""
    return all_of([implies(condition, then), implies(negate(condition), otherwise)])


def choice(condition: Node, then: Node, otherwise: Node) -> Node:
    """`if` with terms for its branches."""
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    return If(condition, then, otherwise)


def sometime(window: Window, formula: Node) -> Node:
    """`once` or `eventually`; with a strict window, `earlier` or `later`."""
    return Reach(window, TRUE, formula)


def throughout(window: Window, formula: Node) -> Node:
    """`historically` or `always`."""
    return negate(sometime(window, negate(formula)))


def neighbour(window: Window, formula: Node) -> Node:
    """`previous` or `next`."""
    return Neighbour(replace(window, strict=True), formula)


def absolute(term: Node) -> Node:
    return Apply("abs", (term,))


FIRST = negate(neighbour(Window(forward=False), TRUE))
LAST = negate(neighbour(Window(forward=True), TRUE))
