"""Products and quotients of unknown numbers, which Z3 may never get through in a long unrolling."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.operators import OPERATORS

_MOST_CASES = 128


def linear(node: Node, bounds: Mapping[str, tuple[int, int]], stand_in: Callable[[Node], Node]) -> Node:
    """A node with a case for each value of a bounded factor. Any other product becomes its `stand_in`."""
    if not node.contains([core.Arithmetic]):
        return node
    node = node.map(lambda child: linear(child, bounds, stand_in))
    if not isinstance(node, core.Arithmetic) or node.free or not (factors := _factors(node)):
        return node
    for factor in factors:
        state, *others = _variables(factor)
        if not others and isinstance(state, core.State) and state.name in bounds:
            low, high = bounds[state.name]
            if high - low <= _MOST_CASES:
                return _by_cases(node, state, low, high)
    return stand_in(node)


def _factors(node: core.Arithmetic) -> list[Node]:
    """The operands of which any one, held constant, would make an operation linear. Empty if it already is."""
    if node.operator == "*":
        return [node.left, node.right] if _variables(node.left) and _variables(node.right) else []
    operand = node.left if node.operator == "^" else node.right
    return (
        [operand]
        if (node.operator == "^" or OPERATORS[node.operator].divides) and _variables(operand)
        else []
    )


def _variables(term: Node) -> list[Node]:
    """The largest parts of a term that are neither arithmetic nor constants."""
    if isinstance(term, core.Arithmetic):
        return list(dict.fromkeys([*_variables(term.left), *_variables(term.right)]))
    return [] if isinstance(term, core.Const) else [term]


def _by_cases(term: Node, state: core.State, low: int, high: int) -> Node:
    """A binary search for the state's value, so that the cases nest only a few deep."""
    if low == high:
        return _with_value(term, state, build.whole(low))
    middle = (low + high + 1) // 2
    below = core.Compare("<", state, build.whole(middle), False)
    return core.If(below, _by_cases(term, state, low, middle - 1), _by_cases(term, state, middle, high))


def _with_value(term: Node, state: core.State, value: Node) -> Node:
    if isinstance(term, core.Arithmetic):
        return term.map(lambda child: _with_value(child, state, value))
    return value if term is state else term
