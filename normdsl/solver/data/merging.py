"""The quantifiers that keep their truth when all values but a few are merged into one spare value.

Dropping other values, as `cutoff` does, can make `Login(u) -> exists g (g != u and once Grants(g, u))` violated.
Merging them does not, as long as `u` is none of them. The tests of `g` then come out alike for every merged value, and
what is left has `g` in one tuple, like a `_`. So there is a second grounding, in which only `_` and such variables take
the spare value. It over-approximates: every history gives one of its histories, but its examples show nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from normdsl.language import core
from normdsl.language.core import DataQuantifier, Node, Var
from normdsl.language.model import Norm
from normdsl.solver.data.projection import is_linear


def mergeable(norms: Iterable[Norm]) -> frozenset[DataQuantifier]:
    """The quantifiers that may range over the spare value, wherever they stand in these norms."""
    verdicts: dict[DataQuantifier, bool] = {}

    @cache
    def visit(node: Node, unmerged: frozenset[Var]) -> None:
        if isinstance(node, DataQuantifier):
            body = _without_tests(node.body, node.variable, unmerged)
            merges = node.function == "exists" and is_linear(body, node.variable)
            verdicts[node] = merges and verdicts.get(node, True)
            unmerged = unmerged if merges else unmerged | {node.variable}
        for child in node.children:
            visit(child, unmerged)

    for norm in norms:
        for formula in norm.formulas:
            visit(formula, frozenset(variable for variable, _ in norm.variables))
    return frozenset(quantifier for quantifier, merges in verdicts.items() if merges)


def _without_tests(node: Node, variable: Var, unmerged: frozenset[Var]) -> Node:
    """A formula with a constant in place of each test of whether a variable equals a value that is not merged."""
    if variable not in node.free:
        return node
    if isinstance(node, core.Compare) and node.operator == "=":
        others = [side for side in node.children if side is not variable]
        if all(isinstance(side, core.Const) or side in unmerged for side in others):
            return core.TRUE
    return node.map(lambda child: _without_tests(child, variable, unmerged))
