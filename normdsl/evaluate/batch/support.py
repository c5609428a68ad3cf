"""Where a formula depends on its variables: only at the steps at which one of its atoms may match them.

Everywhere else it is a formula with no variables, its *default*, which is worked out once for the whole log. So a
time operator has to read it only at its *support*, and that is what keeps the cost to the matching rows.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch.bits import Floats
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Readings
from normdsl.evaluate.batch.relations import is_atom
from normdsl.language import arrays, build, core
from normdsl.language.core import FALSE, TRUE, Node, Var

_RIGID = core.Var | core.Const | core.Not | core.And | core.Or | core.Known | core.Compare | core.Like
_CONNECTIVES = core.Not | core.And | core.Or


class Support(NamedTuple):
    """The formula equals `default` at each step where all the `atoms` are false."""

    atoms: tuple[Node, ...]
    default: Node


@lru_cache(maxsize=1 << 12)
def is_rigid(node: Node) -> bool:
    """Whether a node reads only variables and constants, and so is the same at every step."""
    return isinstance(node, _RIGID | core.Prime | core.Calculation) and all(map(is_rigid, node.children))


@lru_cache(maxsize=1 << 12)
def support_of(formula: Node) -> Support | None:
    """None if the formula may depend on its variables at any step."""
    if not formula.free:
        return Support((), formula)
    if is_atom(formula):
        return Support((formula,), FALSE)
    match formula:
        case core.Not(operand) if inner := support_of(operand):
            return Support(inner.atoms, build.negate(inner.default))
        case core.And(operands) | core.Or(operands):
            joined, deciding = (
                (build.all_of, FALSE) if isinstance(formula, core.And) else (build.any_of, TRUE)
            )
            parts = [part for part in map(support_of, operands) if part]
            if enough := [part for part in parts if part.default is deciding]:
                # Atoms that have more of the variables match fewer rows.
                return max(enough, key=lambda part: min((len(one.free) for one in part.atoms), default=0))
            if len(parts) == len(operands):
                atoms = dict.fromkeys(atom for part in parts for atom in part.atoms)
                return Support(tuple(atoms), joined(part.default for part in parts))
        case core.Let(body=body) if inner := support_of(body):
            return inner
        case core.DataQuantifier("exists", body=body) if (
            inner := support_of(body)
        ) and inner.default is FALSE:
            return inner
    return None


def with_keys(log: Memo, formula: Node, readings: Readings) -> tuple[Node, Readings]:
    """The formula with each `=` between a term of the step and a rigid one as a key, whose value the readings hold.

    That is how a `let` that is compared by `=` becomes a lookup.
    """
    held, changed = dict(readings.held), dict[Node, Node]()

    def keyed(node: Node) -> Node:
        if node not in changed:
            is_open = node.free and isinstance(node, _CONNECTIVES)
            changed[node] = node.map(keyed) if is_open else as_key(node) or node
        return changed[node]

    def as_key(node: Node) -> Node | None:
        if not (isinstance(node, core.Compare) and node.operator == "=" and node.free):
            return None
        term, rigid = (node.right, node.left) if node.left.free else (node.left, node.right)
        if term.free or not is_rigid(rigid) or is_rigid(term):
            return None
        values = log.read(rigid, readings)
        wanted = values if node.exact else _snapped(log, term, values)
        if wanted is None:
            return None
        key = Var(f"@key{len(held)}.{formula.depth}", core.Type.NUMBER)
        held[key] = wanted
        return core.Compare("=", term, key, True)

    formula = keyed(formula)
    return formula, Readings(readings.steps, held).of(formula)


def _snapped(log: Memo, term: Node, wanted: Floats) -> Floats | None:
    """Each wanted number as the value of the term that it equals within the tolerances. None if one equals two."""
    distinct = log.kept((term, "distinct"), lambda: np.unique(log.values(term)))
    after, snapped = distinct.searchsorted(wanted), wanted
    matches = np.zeros(len(wanted), np.int64)
    for places in (after - 2, after - 1, after, after + 1):
        near = distinct.take(places, mode="clip")
        equal = arrays.compare("=", near, wanted, False) & (places >= 0) & (places < len(distinct))
        snapped, matches = np.where(equal, near, snapped), matches + equal
    # A whole number equals no other whole one, so one that is not whole may lie beyond those next to it.
    is_vast = np.abs(wanted) * core.RELATIVE_TOLERANCE >= 1
    is_mixed = is_vast.any() and (np.nan_to_num(distinct) % 1).any()
    return None if is_mixed or (matches > 1).any() else snapped
