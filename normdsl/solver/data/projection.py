"""Variables that only say that an argument is there, replaced by `_`.

`exists g: User (once Grants(a, g, u))` is `once Grants(a, _, u)`, since `exists` commutes with `or`, with `once`
and its kin, and with a conjunction that has the variable on one side. The second form needs no values for `g`.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache

from normdsl.language import core
from normdsl.language.core import Node, Var
from normdsl.language.model import HeadVariable, Norm, Vocabulary
from normdsl.language.rewrite import rewritten


def projected(norm: Norm) -> Norm:
    """A norm that is violated at the same steps, with as few variables as this can leave."""
    norm = rewritten(norm, _without_quantifiers)
    for head in norm.variables:
        elsewhere = any(head.variable in part.free for part in norm.formulas[1:])
        if not elsewhere and is_linear(norm.condition, head.variable):
            others = tuple(one for one in norm.variables if one is not head)
            norm = replace(norm, condition=_blanked(norm.condition, head.variable), variables=others)
    return norm


def with_witnesses(norm: Norm, vocabulary: Vocabulary, places: Container[tuple[str, int]]) -> Norm:
    """The reverse: a head variable for each `_` in some places on whose one tuple the norm's condition can rest."""
    head = list(norm.variables)

    def witness(argument: Var | core.Const | None, action: str, position: int) -> Var | core.Const | None:
        sort = vocabulary.actions[action].parameters[position].sort
        if argument or sort.members or (action, position) not in places:
            return argument
        head.append(HeadVariable(Var(f"@witness.{len(head)}", sort.type), sort))
        return head[-1].variable

    def named(node: Node) -> Node:
        match node:
            case core.Action(name) if count := len(vocabulary.actions[name].parameters):
                return named(core.Event(name, (None,) * count))
            case core.Event(name, arguments):
                return core.Event(name, tuple(witness(one, name, at) for at, one in enumerate(arguments)))
            case core.And() | core.Or() | core.Neighbour():
                return node.map(named)
            case core.Reach(window, through, goal):
                return core.Reach(window, through, named(goal))
        return node

    condition = named(norm.condition)
    return replace(norm, condition=condition, variables=tuple(head))


@lru_cache(maxsize=1 << 12)
def _without_quantifiers(node: Node) -> Node:
    if not node.contains([core.DataQuantifier]):
        return node
    match node := node.map(_without_quantifiers):
        case core.DataQuantifier("exists", variable, body=body) if is_linear(body, variable):
            return _blanked(body, variable)
    return node


def is_linear(formula: Node, variable: Var) -> bool:
    """Whether each way for a formula to be true rests on one tuple that has the variable, in one place."""
    reading = [child for child in formula.children if variable in child.free]
    match formula:
        case core.Event(_, arguments):
            return arguments.count(variable) == 1
        case core.Or(operands):
            return all(is_linear(operand, variable) for operand in operands)
        case core.And() | core.Neighbour() | core.DataQuantifier("exists"):
            return len(reading) == 1 and is_linear(reading[0], variable)
        case core.Reach(_, other, part) | core.Let(_, other, part):
            return variable not in other.free and is_linear(part, variable)
    return False


def _blanked(node: Node, variable: Var) -> Node:
    if variable not in node.free:
        return node
    if isinstance(node, core.Event):
        return core.Event(node.name, tuple(None if one is variable else one for one in node.arguments))
    return node.map(lambda child: _blanked(child, variable))
