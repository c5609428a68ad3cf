"""Readers for the nodes that look at one step alone, by closure compilation.

Each node becomes a closure that calls its children's. The node is inspected once, when it is compiled, and common
shapes, such as an `or` of actions or a comparison with a constant, get a closure of their own to save calls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from normdsl.evaluate.monitor.events import event_reader
from normdsl.evaluate.monitor.history import Environment, Reader, Step
from normdsl.evaluate.monitor.operators import Strict, operation
from normdsl.evaluate.monitor.pending import Mark, Pending, Value, both, either, when_settled
from normdsl.evaluate.monitor.variables import Bound
from normdsl.language import core

_UNSEEN = Mark.UNSEEN
_Plain = core.Leaf | Strict | core.And | core.Or | core.Known | core.If | core.Let


def plain(node: _Plain, reader: Callable[[core.Node], Reader], waits: bool) -> Reader:
    """A node's reader, given a way to get its children's. If it `waits`, their values may be pending."""
    match node:
        case core.Const(value):
            return lambda step, scope: value
        case core.Action(name):
            return lambda step, scope: name in step.actions
        case core.Not(core.Action(name)):
            return lambda step, scope: name not in step.actions
        case core.Or() | core.And() | core.Tally() if wanted := _distinct_actions(node.children):
            if isinstance(node, core.Tally):
                return lambda step, scope: len(wanted & step.actions)
            test = wanted.issubset if isinstance(node, core.And) else lambda done: not wanted.isdisjoint(done)
            return lambda step, scope: test(step.actions)
        case core.Role(names):
            return lambda step, scope: None if step.role is None else step.role in names
        case core.State(name, _, _, local):
            key = (name, "local") if local else name
            return lambda step, scope: step.states.get(key)
        case core.Now(local):
            return (lambda step, scope: step.time + step.offset) if local else lambda step, scope: step.time
        case core.Compare(
            "=", core.Arithmetic("mod", core.Now(False), core.Const(int(period))), core.Const(phase), True
        ) if period:
            return lambda step, scope: step.time % period == phase
        case core.AgentId():
            # A key is any hashable object. It is only ever compared for equality, so it can pass for a value.
            return cast("Reader", lambda step, scope: scope.history.agent)
        case Bound():
            return lambda step, scope: None if (value := scope.variables[node]) is _UNSEEN else value
        case core.Event():
            return event_reader(node)
        case core.Var():
            return lambda step, scope: scope.variables[node]
        case core.Let(variable, term, body):
            held, read = reader(term), reader(body)
            return lambda step, scope: read(
                step, Environment(scope.history, {**scope.variables, variable: held(step, scope)})
            )
        case core.And(operands) | core.Or(operands):
            return _connected([reader(operand) for operand in operands], decisive=isinstance(node, core.Or))
        case core.If():
            return _conditional(*map(reader, node.children))
        case core.Not(operand) if not waits:
            read = reader(operand)
            return lambda step, scope: None if (value := read(step, scope)) is None else not value
        case core.Known(operand):
            read = reader(operand)
            if waits:
                return lambda step, scope: when_settled(_is_known, read(step, scope))
            return lambda step, scope: read(step, scope) is not None
    return _strict(node, [reader(child) for child in node.children], waits)


def _strict(node: Strict, parts: Sequence[Reader], waits: bool) -> Reader:
    """The reader of a node that is unknown if a child is. `parts` are the children's readers."""
    function = operation(node)
    if waits or len(parts) > 2:
        return _applied(function, parts, waits)
    first, last = parts[0], parts[-1]
    if len(parts) == 1:
        return lambda step, scope: None if (value := first(step, scope)) is None else function(value)
    if isinstance(node.children[1], core.Const):
        constant = node.children[1].value
        return lambda step, scope: (
            None if (value := first(step, scope)) is None else function(value, constant)
        )

    def apply(step: Step, scope: Environment) -> Value:
        left, right = first(step, scope), last(step, scope)
        return None if left is None or right is None else function(left, right)

    return apply


def _conditional(condition: Reader, then: Reader, otherwise: Reader) -> Reader:
    def read(step: Step, scope: Environment) -> Value:
        truth = condition(step, scope)
        if type(truth) is Pending:
            # The branches must be read now, but only the chosen one is waited for.
            return when_settled(partial(_chosen, then(step, scope), otherwise(step, scope)), truth)
        return None if truth is None else (then if truth else otherwise)(step, scope)

    return read


def _chosen(then: Value, otherwise: Value, truth: Value) -> Value:
    return None if truth is None else then if truth else otherwise


def _distinct_actions(nodes: Sequence[core.Node]) -> frozenset[str] | None:
    """The actions' names, if the nodes are all actions and no two are the same."""
    names = frozenset(node.name for node in nodes if isinstance(node, core.Action))
    return names if len(names) == len(nodes) else None


def _is_known(value: Value) -> bool:
    return value is not None


def _if_known(function: Callable[..., Value], *values: Value) -> Value:
    return None if None in values else function(*values)


def _applied(function: Callable[..., Value], parts: Sequence[Reader], waits: bool) -> Reader:
    if_known = partial(_if_known, function)
    if waits:
        return lambda step, scope: when_settled(if_known, *[part(step, scope) for part in parts])
    return lambda step, scope: if_known(*[part(step, scope) for part in parts])


def _connected(parts: Sequence[Reader], decisive: bool) -> Reader:
    """An `or` (if `decisive` is true) or an `and`, as a balanced tree that stops at a decisive part."""
    connect, neutral = either if decisive else both, not decisive

    first, second = (
        half[0] if len(half) == 1 else _connected(half, decisive)
        for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    )

    def read(step: Step, scope: Environment) -> Value:
        left = first(step, scope)
        if left is decisive:
            return left
        return second(step, scope) if left is neutral else connect(left, second(step, scope))

    return read
