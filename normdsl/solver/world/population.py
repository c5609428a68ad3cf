"""Quantifiers over agents, lowered to formulas about one history with more states.

The history is that of one agent. A count over agents becomes that agent's own part, plus a new state for how many
*others* count. A proof leaves that state free, which covers all that any number of other agents could do.

An example must be real, so there the state is tied to *crowds*. A crowd is any number of agents with one role who act
alike and draw alike. Its size, actions and states are yet more states of the history.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.solver.footprint import footprint

# No name that a user writes has a line break.
_HIDDEN, _COPY = "\n", "\r"


def hidden_state(label: str, type: Type) -> core.State:
    """A state that no file declares."""
    return core.State(_HIDDEN + label, type, False, False)


def copy_name(name: str, role: str) -> str:
    """The name of the state that holds a crowd's action or state."""
    return f"{name}{_COPY}{role}"


def original_name(name: str) -> str:
    return name.partition(_COPY)[0]


def is_hidden(name: str) -> bool:
    return _HIDDEN in name or _COPY in name


def size_of(role: str) -> core.State:
    return hidden_state(f"size of {role}", Type.NUMBER)


class Others(NamedTuple):
    """A `state` that counts other agents with some `roles`, and the term over crowds that it equals in an example."""

    state: core.State
    roles: tuple[str, ...]
    exactly: Node


class _Agent(NamedTuple):
    """The `number`th agent to be singled out in a crowd. The history's own agent has no crowd."""

    crowd: str | None = None
    number: int = 0


@dataclass(frozen=True)
class _Scope:
    """Whose history is read, and which agents the enclosing quantifiers have singled out.

    `held` are the `let`s since the last time operator. Within `crowds`, counts are written out in full.
    """

    agent: _Agent
    singled_out: tuple[_Agent, ...]
    ids: Mapping[core.Var, _Agent] = field(default_factory=dict)
    held: tuple[tuple[core.Var, Node], ...] = ()
    crowds: bool = False


class Population:
    """Lowers formulas that have no draws. `shared` names the states of which crowds need no copies."""

    def __init__(self, shared: Collection[str]) -> None:
        self._shared = shared
        self.others: dict[Node, Others] = {}
        self.action_copies: set[str] = set()

    def own(self, node: Node) -> Node:
        """A node as the history's own agent reads it.

        A count stays opaque if it may be unknown, looks ahead, or reads the network.
        """
        return self._lower(node, _Scope(_Agent(), (_Agent(),)))

    def in_crowd(self, node: Node, role: str) -> Node:
        """A node as each member of a crowd reads it."""
        member = _Agent(role)
        return self._lower(node, _Scope(member, (_Agent(), member), crowds=True))

    def _lower(self, node: Node, scope: _Scope) -> Node:
        crowd = scope.agent.crowd
        match node:
            case core.Action(name) if crowd:
                self.action_copies.add(copy_name(name, crowd))
                return core.State(copy_name(name, crowd), Type.BOOL, False, False)
            case core.State(name, kind, carried, local) if crowd and name not in self._shared:
                return core.State(copy_name(name, crowd), kind, carried, local)
            case core.Role(names) if crowd:
                return core.Const(crowd in names, Type.BOOL)
            case core.Let(variable, value, body) if agent := _identity(value, scope):
                return self._lower(body, replace(scope, ids={**scope.ids, variable: agent}))
            case core.Let(variable, value, body):
                value = self._lower(value, scope)
                ids = {other: agent for other, agent in scope.ids.items() if other is not variable}
                inner = replace(scope, ids=ids, held=(*scope.held, (variable, value)))
                return core.Let(variable, value, self._lower(body, inner))
            case core.Compare("=", left, right, _) if agent := _identity(left, scope):
                return core.Const(agent == _identity(right, scope), Type.BOOL)
            case core.Linked(viewer, seen):
                # Crowds all see each other. Nothing rests on that, since the agent's own reading is opaque.
                return core.Const(_identity(viewer, scope) != _identity(seen, scope), Type.BOOL)
            case core.LogWide(body):
                # Every agent has a step at every time.
                return self._lower(body, scope)
            case core.Agents():
                return self._quantified(node, scope)
        if isinstance(node, core.TEMPORAL):
            scope = replace(scope, held=())
        return node.map(lambda child: self._lower(child, scope))

    def _quantified(self, node: core.Agents, scope: _Scope) -> Node:
        rest = total([self._rest_of_crowd(node, role, scope) for role in node.roles])
        if not scope.crowds:
            exactly = _within(scope.held, rest)
            reads = footprint(exactly)
            if exactly.free or reads.partial or reads.looks_ahead or node.contains([core.Linked]):
                return _within([(one, core.AgentId()) for one in scope.ids if one in node.free], node)
            state = hidden_state(f"others {len(self.others)}", Type.NUMBER)
            rest = self.others.setdefault(exactly, Others(state, node.roles, exactly)).state
        counted = build.all_of([core.Role(node.roles), node.body])
        cases = [self._lower(counted, replace(scope, agent=agent)) for agent in scope.singled_out]
        if node.function == "exists":
            return build.any_of([*cases, core.Compare("<", build.whole(0), rest, True)])
        return total([core.Tally(tuple(cases)), rest])

    def _rest_of_crowd(self, node: core.Agents, role: str, scope: _Scope) -> Node:
        """How many of a crowd count, besides those that are singled out."""
        member = _Agent(role, sum(agent.crowd == role for agent in scope.singled_out))
        inner = replace(scope, agent=member, singled_out=(*scope.singled_out, member), crowds=True)
        left = core.Arithmetic("-", size_of(role), build.whole(member.number))
        return build.choice(self._lower(node.body, inner), left, build.whole(0))


def _identity(node: Node, scope: _Scope) -> _Agent | None:
    """The agent that a term names, if it names one."""
    if isinstance(node, core.Var):
        return scope.ids.get(node)
    return scope.agent if isinstance(node, core.AgentId) else None


def _within(lets: Sequence[tuple[core.Var, Node]], body: Node) -> Node:
    for variable, value in reversed(lets):
        body = core.Let(variable, value, body)
    return body


def total(terms: Iterable[Node]) -> Node:
    return reduce(lambda left, right: core.Arithmetic("+", left, right), terms)
