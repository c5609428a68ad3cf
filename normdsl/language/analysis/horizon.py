"""How far a formula looks back and ahead: its past and future horizon, as in metric temporal logic.

A time operator reads its operands at other steps, and each such reading is a `Look`. Looks add up as operators
nest, and the horizon is the furthest that any chain of them goes: `eventually[0, 3] (A and always[1, 4] B)` looks 7
ahead. The promise is that no step beyond the horizon can change the formula's value. The horizon is an upper bound,
so a step inside it need not matter. Three things lie outside the promise. A `carried` state counts as part of its
step, though its value may have been recorded at any earlier one. Quantifiers over agents take from the whole
log which agents have a role, and at which times anyone has a step. And a quantifier over an open sort that has no
guards takes its values from the whole history.

`looks` is the one place that says how each node reads its operands, and `measure` is the one traversal. Their
users differ in the unit in which they need the answer:

- the solver unrolls a number of steps (`in_steps`);
- a quantifier over agents passes over those with no step within a span of time (`needs`);
- the monitor keeps a span of time and some steps more, for the operators that scan (`monitor.lookback`);
- a rate needs the latest time whose windows close before the log ends (`audit.censoring`).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar, assert_never

from normdsl.language import core
from normdsl.language.core import Node, Window

T = TypeVar("T")

_CACHED = 1 << 16
_BEFORE = Window(forward=False)
_AtOneTime = core.SameStep | core.Leaf | core.Draw | core.Linked | core.Agents | core.LogWide


class Look(NamedTuple):
    """The time operator `node` reads `operand` on the side of `window`, at most `window.high` away.

    An `adjacent` look reads only the next step on that side. The operand is never read nearer than `nearest`,
    which is the window's start for the goal of `since` and `until`, and 0 for all else.
    """

    node: core.Temporal
    operand: Node
    window: Window
    adjacent: bool = False
    nearest: int = 0


class Horizon(NamedTuple):
    """How far a formula looks to each side, in steps or in time. Either may be infinite."""

    past: float = 0
    future: float = 0

    def extended(self, window: Window, distance: float) -> Horizon:
        """This horizon, as seen from `distance` away through a window."""
        if window.forward:
            return Horizon(self.past, self.future + distance)
        return Horizon(self.past + distance, self.future)


def widest(horizons: Iterable[Horizon]) -> Horizon:
    """The horizon of several formulas that are read at one step."""
    past: float = 0
    future: float = 0
    for horizon in horizons:
        past, future = max(past, horizon.past), max(future, horizon.future)
    return Horizon(past, future)


def looks(node: Node) -> tuple[Look, ...]:
    """How a node reads its operands at other times. It is empty if the node reads them all at its own time."""
    match node:
        case core.Reach(window, through, goal):
            end = Look(node, goal, window, nearest=window.low)
            return (end,) if through is core.TRUE else (Look(node, through, window), end)
        case core.Matched(window, trigger, reply):
            # Who takes a reply depends on every earlier trigger, and on what those have taken.
            return Look(node, trigger, _BEFORE), Look(node, reply, _BEFORE), Look(node, reply, window)
        case core.Neighbour(window, operand):
            return (Look(node, operand, window, adjacent=True),)
        case core.Prior(operand):
            return (Look(node, operand, _BEFORE, adjacent=True),)
        case core.Aggregate(_, window, operand, where):
            return Look(node, operand, window), Look(node, where, window)
    if isinstance(node, _AtOneTime):
        return ()
    assert_never(node)


def measure(
    join: Callable[[list[T]], T],
    extend: Callable[[Look, T], T],
    across: Callable[[core.Agents | core.LogWide], T] | None = None,
) -> Callable[[Node], T]:
    """A function that gives a node's horizon in some unit, and remembers its answers.

    `join` gives the widest of some horizons, and that of a single step if there are none. `extend` gives an
    operand's horizon as seen through a look. `across` measures a node that reads other histories; without it, such
    a node has the horizon of its body.
    """
    one_step = join([])

    @lru_cache(maxsize=_CACHED)
    def horizon_of(node: Node) -> T:
        if not node.children:
            return one_step
        if across is not None and isinstance(node, core.ACROSS_HISTORIES):
            return across(node)
        if own := looks(node):
            return join([extend(look, horizon_of(look.operand)) for look in own])
        return join([horizon_of(child) for child in node.children])

    return horizon_of


def in_steps(node: Node, *, ties: bool) -> Horizon:
    """At most how many steps away a formula looks.

    Without `ties`, a history's times are distinct whole numbers, so a window holds no more steps than its length.
    With them, any number of steps may share a time, and only adjacent looks are bounded.
    """
    return _IN_STEPS[ties](node)


def _steps_further(ties: bool, look: Look, inner: Horizon) -> Horizon:
    window = look.window
    if look.adjacent:
        return inner.extended(window, 1)
    return inner.extended(window, math.inf if ties or window.high is None or window.days else window.high)


_IN_STEPS = {ties: measure(widest, partial(_steps_further, ties)) for ties in (False, True)}
