"""What an agent must do near a time, for a formula about it not to be false there.

A quantifier over agents uses this to pass over everyone who has not.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import Compare, Const, Node, Window


class Need(NamedTuple):
    """`formula` is false only where the original one is. It is made of actions, `or` and windows alone.

    It cannot tell an agent from one with no steps, unless the agent has one from `back` before to `ahead` after,
    with one of the `actions`. Those are None where any step may count, as when a window opens another.
    """

    formula: Node
    actions: frozenset[str] | None
    back: float = 0
    ahead: float = 0


@lru_cache(maxsize=1 << 12)
def need_of(node: Node) -> Need | None:
    """None if the formula may hold of an agent that does nothing."""
    match node:
        case core.Action(name):
            return Need(node, frozenset({name}))
        case core.Let(body=body):
            return need_of(body)
        case core.Not(core.And(operands) | core.Or(operands) as inner):
            joined = build.any_of if isinstance(inner, core.And) else build.all_of
            return need_of(joined(map(build.negate, operands)))
        case core.Not(core.Let(body=body)):
            return need_of(build.negate(body))
        case core.And(operands):
            return min(
                filter(None, map(need_of, operands)), key=lambda need: need.back + need.ahead, default=None
            )
        case core.Or(operands) if all(needs := list(map(need_of, operands))):
            formulas, actions, backs, aheads = zip(*filter(None, needs), strict=True)
            either = None if None in actions else frozenset().union(*actions)
            return Need(build.any_of(formulas), either, max(backs), max(aheads))
        case core.Reach(window, _, goal) | core.Neighbour(window, goal):
            return _within(window, goal)
        case Compare("<", Const(int(fewer)), core.Aggregate("sum", window, Const(1), where)) if fewer >= 0:
            return _within(window, where)
        case core.Not(Compare("<", core.Aggregate("sum", window, Const(1), where), Const(int(least)))) if (
            least > 0
        ):
            return _within(window, where)
    return None


def _within(window: Window, goal: Node) -> Need | None:
    if (inner := need_of(goal)) is None:
        return None
    actions = None if inner.formula.contains([core.Reach]) else inner.actions
    back, ahead = (0, width(window)) if window.forward else (width(window), 0)
    return Need(build.sometime(window, inner.formula), actions, inner.back + back, inner.ahead + ahead)


def width(window: Window) -> float:
    """At most how much time a window spans."""
    if window.high is None:
        return math.inf
    if window.days is None:
        return window.high
    # A working day may have a weekend after it, and offsets move a date by less than two days.
    return (3 * (window.high + 1 + len(window.days.holidays)) + 2) * core.DAY
