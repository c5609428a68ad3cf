"""A periodic duty's condition, split by when each part of it is read."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import Node, Type


class Condition(NamedTuple):
    """`formula` reads nothing but variables.

    Those in `standing` hold a carried state as it stands at the period's start. Those in `opening` hold the
    other parts, which are read at the step that opened the spell.
    """

    formula: Node
    standing: Mapping[core.Var, Node]
    opening: Mapping[core.Var, Node]


def split_condition(condition: Node) -> Condition:
    """Time operators, events and quantifiers stay whole, with any carried state that they read."""
    standing: dict[Node, core.Var] = {}
    opening: dict[Node, core.Var] = {}

    def hold(parts: dict[Node, core.Var], node: Node) -> Node:
        kind = Type.BOOL if core.is_formula(node) else Type.NUMBER
        return parts.setdefault(node, core.Var(f"@part{len(standing) + len(opening)}", kind))

    @cache
    def split(node: Node, lets: tuple[core.Let, ...]) -> Node:
        match node:
            case core.Const():
                return node
            case core.State(carried=True):
                return hold(standing, node)
            case core.Let(body=body):
                return split(body, (*lets, node))
            case core.Var():
                place = max(place for place, let in enumerate(lets) if let.variable is node)
                return split(lets[place].value, lets[:place])
        is_whole = isinstance(node, core.OtherSteps | core.DataQuantifier | core.Event)
        if not is_whole and (node.free or _reads_carried(node)):
            return node.map(lambda child: split(child, lets))
        for let in reversed(lets):
            node = core.Let(let.variable, let.value, node) if let.variable in node.free else node
        return hold(opening, node)

    formula = split(condition, ())
    if not standing:
        whole = core.Var("@condition", Type.BOOL)
        return Condition(whole, {}, {whole: condition})
    return Condition(
        formula,
        standing={variable: node for node, variable in standing.items()},
        opening={variable: node for node, variable in opening.items()},
    )


def conjuncts(condition: Node) -> tuple[Node, Node, Node]:
    """What a condition asks of the opening step alone, of the period's start alone, and of the two together."""
    fixed: list[Node] = []
    standing: list[Node] = []
    mixed: list[Node] = []
    for part in build.conjuncts(condition):
        split = split_condition(part)
        (fixed if not split.standing else mixed if split.opening else standing).append(part)
    return build.all_of(fixed), build.all_of(standing), build.all_of(mixed)


def _reads_carried(node: Node) -> bool:
    return any(isinstance(part, core.State) and part.carried for part in core.walk(node))
