"""What an agent must do near a time, for a formula about it not to be false there.

A quantifier over agents uses this to pass over everyone who has not. It is a necessary condition, found by
weakening the formula: of a conjunction only the part with the shortest horizon is kept, and of `since`, `until` or
a count only that the goal occurs in the window. So its horizon may be much shorter than the formula's own.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.analysis.horizon import measure, widest
from normdsl.language.core import Compare, Const, Node, Window


class Need(NamedTuple):
    """`formula` is false only where the original one is. It is made of actions, `or` and windows alone.

    It cannot tell an agent from one with no steps, unless the agent has one from `back` before to `ahead` after,
    with one of the `actions`. Those are None where any step may count, as when a window opens another.
    """

    formula: Node
    actions: frozenset[str] | None
    back: float
    ahead: float


_in_time = measure(widest, lambda look, inner: inner.extended(look.window, width(look.window)))


def _need(formula: Node, actions: frozenset[str] | None) -> Need:
    horizon = _in_time(formula)
    return Need(formula, actions, horizon.past, horizon.future)


@lru_cache(maxsize=1 << 12)
def need_of(node: Node) -> Need | None:
    """None if the formula may hold of an agent that does nothing."""
    match node:
        case core.Action(name) | core.Event(name):
            return _need(core.Action(name), frozenset({name}))
        case core.Let(body=body):
            return need_of(body)
        case core.Not(core.And() | core.Or()):
            return need_of(build.not_moved_in(node))
        case core.Not(core.Let(body=body)):
            return need_of(build.negate(body))
        case core.And(operands):
            return min(
                filter(None, map(need_of, operands)), key=lambda need: need.back + need.ahead, default=None
            )
        case core.Or(operands):
            return _either(operands)
        case core.Reach(window, _, goal) | core.Neighbour(window, goal):
            return _within(window, goal)
        case Compare("<", Const(int(fewer)), core.Aggregate("sum", window, Const(1), where)) if fewer >= 0:
            return _within(window, where)
        case core.Not(Compare("<", core.Aggregate("sum", window, Const(1), where), Const(int(least)))) if (
            least > 0
        ):
            return _within(window, where)
    return None


def _either(operands: tuple[Node, ...]) -> Need | None:
    needs = [need for operand in operands if (need := need_of(operand))]
    if len(needs) < len(operands):
        return None
    known = [need.actions for need in needs if need.actions is not None]
    actions = frozenset().union(*known) if len(known) == len(needs) else None
    return _need(build.any_of(need.formula for need in needs), actions)


def _within(window: Window, goal: Node) -> Need | None:
    if (inner := need_of(goal)) is None:
        return None
    actions = None if inner.formula.contains([core.Reach]) else inner.actions
    return _need(build.sometime(window, inner.formula), actions)


def width(window: Window) -> float:
    """At most how much time a window spans."""
    if window.high is None:
        return math.inf
    if window.days is None:
        return window.high
    # A working day may have a weekend after it, and offsets move a date by less than two days.
    return (3 * (window.high + 1 + len(window.days.holidays)) + 2) * core.DAY
