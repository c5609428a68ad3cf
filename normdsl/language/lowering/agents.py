"""Formulas over several agents, rewritten so that each core node reads one history.

While a quantifier's body is lowered, what it reads of an outer agent is marked `_Outer`. When the quantifier
closes, each marked part moves out in front of it, into a `Let`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Literal, cast

from normdsl.diagnostics import Span, error
from normdsl.language import core
from normdsl.language.core import Node, Type
from normdsl.language.lowering.terms import type_of


class _Outer(core.NodeBase):
    """A mark that never outlives lowering, and so is left out of `Node`."""

    level: int
    operand: Node


def _marked(level: int, operand: Node) -> Node:
    return cast("Node", _Outer(level, operand))


class AgentLevels:
    """Which agent a time operator follows depends on what is written in it, even if that simplifies away."""

    def __init__(self) -> None:
        self.level = 0
        # For each expression under way, the levels that it names, with None for a quantifier over agents.
        self._named: list[set[int | None]] = [set()]

    def begin(self) -> None:
        self._named.append(set())

    def end(self) -> None:
        inner = self._named.pop()
        self._named[-1] |= inner

    def read(self, level: int, node: Node) -> Node:
        """A node that reads the agent of a level, as seen from the current one."""
        self._named[-1].add(level)
        return node if level == self.level else _marked(level, node)

    def own(self, quantifier: Node, span: Span) -> Node:
        """The quantifier over an open sort that is under way, set to take its values from the agent named in it."""
        if not self._named[-1] - {None}:
            self._named[-1].add(self.level)
        return self.follow(quantifier, span, "a quantifier over an open sort")

    def follow(self, temporal: Node, span: Span, what: str = "a time operator") -> Node:
        """The time operator under way, set to follow the one agent that is free inside it."""
        match [level for level in self._named[-1] if level is not None]:
            case []:
                return core.LogWide(temporal) if self._named[-1] else temporal
            case [level]:
                return (
                    temporal
                    if level == self.level
                    else _marked(level, _rewrite(temporal, lambda part: part.operand))
                )
        advice = "hold what you need of one of them first: `let v = a.x (...)`"
        raise error(f"{what} follows one agent, but two are named inside this one", span, advice)

    @staticmethod
    def unmarked(node: Node) -> Node:
        """A node that reads one agent, as that agent would have it."""
        return node.operand if isinstance(node, _Outer) else node

    def enter(self) -> int:
        self.level += 1
        return self.level

    def leave(self) -> None:
        self._named[-1] = self._named[-1] - {self.level} | {None}
        self.level -= 1

    def quantify(
        self, function: Literal["exists", "count"], roles: tuple[str, ...], body: Node, span: Span
    ) -> Node:
        held: dict[_Outer, core.Var] = {}

        def hold(part: _Outer) -> Node:
            if not part.free <= body.free:
                raise error("a value held inside this quantifier is used in an outer agent's history", span)
            kind = held_type(part.operand)
            return held.setdefault(part, core.Var(f"@{self.level}.{len(held)}", kind))

        node: Node = core.Agents(function, roles, _rewrite(body, hold))
        for part, variable in held.items():
            node = core.Let(variable, self.read(part.level, part.operand), node)
        return node


def _rewrite(root: Node, change: Callable[[_Outer], Node]) -> Node:
    @cache
    def rewritten(node: Node) -> Node:
        return change(node) if isinstance(node, _Outer) else node.map(rewritten)

    return rewritten(root)


def held_type(node: Node) -> Type:
    """The type of the variable that holds a node's value."""
    node = _rewrite(node, lambda part: part.operand)
    if core.is_formula(node):
        return Type.BOOL
    # A recalled bool is a term, of 1 or 0.
    kind = Type.TEXT if isinstance(node, core.AgentId) else type_of(node)
    return Type.WHOLE if kind is Type.BOOL else kind
