"""Formulas over several agents, rewritten so that each core node reads one history.

While a quantifier's body is lowered, what it reads of an outer agent is marked `_Outer`. When the quantifier
closes, each marked part moves out in front of it, into a `Let`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Literal

from normdsl.diagnostics import Span, error
from normdsl.semantics import core
from normdsl.semantics.core import Node, Type
from normdsl.semantics.terms import type_of


class _Outer(Node):
    level: int
    operand: Node


class AgentLevels:
    def __init__(self) -> None:
        self.level = 0
        self.any_quantifier = False

    def read(self, level: int, node: Node) -> Node:
        """A node that reads the agent of a level, as seen from the current one."""
        return node if level == self.level else _Outer(level, node)

    def follow(self, temporal: Node, span: Span) -> Node:
        """A time operator, set to follow the one agent that is free inside it."""
        if not self.any_quantifier:
            return temporal
        parts = _outermost(temporal)
        levels = {
            part.level if isinstance(part, _Outer) else self.level for part in parts if not _is_shared(part)
        }
        if len(levels) > 1:
            advice = "hold what you need of one of them first: `let v = a.x (...)`"
            raise error("a time operator follows one agent, but two are named inside this one", span, advice)
        if levels:
            level = levels.pop()
            return (
                temporal
                if level == self.level
                else _Outer(level, _rewrite(temporal, lambda part: part.operand))
            )
        return core.LogWide(temporal) if parts else temporal

    def enter(self) -> int:
        self.level += 1
        self.any_quantifier = True
        return self.level

    def leave(self) -> None:
        self.level -= 1

    def quantify(
        self, function: Literal["exists", "count"], roles: tuple[str, ...], body: Node, span: Span
    ) -> Node:
        held: dict[_Outer, core.Var] = {}

        def hold(part: _Outer) -> Node:
            if not part.free <= body.free:
                raise error("a value held inside this quantifier is used in an outer agent's history", span)
            kind = _held_type(part.operand)
            return held.setdefault(part, core.Var(f"@{self.level}.{len(held)}", kind))

        node: Node = core.Agents(function, roles, _rewrite(body, hold))
        for part, variable in held.items():
            node = core.Let(variable, self.read(part.level, part.operand), node)
        return node


def _is_shared(node: Node) -> bool:
    return isinstance(node, core.Agents | core.LogWide)


def _outermost(root: Node) -> list[Node]:
    """The parts that read an agent, or that range over all of them."""
    found, seen, pending = [], {root}, [root]
    while pending:
        node = pending.pop()
        if _is_shared(node) or isinstance(node, _Outer | core.Action | core.Role | core.State | core.AgentId):
            found.append(node)
        else:
            pending += [child for child in node.children if child not in seen]
            seen.update(node.children)
    return found


def _rewrite(root: Node, change: Callable[[_Outer], Node]) -> Node:
    @cache
    def rewritten(node: Node) -> Node:
        return change(node) if isinstance(node, _Outer) else node.map(rewritten)

    return rewritten(root)


def _held_type(node: Node) -> Type:
    if core.is_formula(node):
        return Type.BOOL
    # A recalled bool is a term, of 1 or 0.
    kind = Type.TEXT if isinstance(node, core.AgentId) else type_of(node)
    return Type.WHOLE if kind is Type.BOOL else kind
