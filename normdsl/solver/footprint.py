"""What can be read off a formula without a solver: what it mentions, and how far it looks."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import assert_never

from normdsl.language import build, core, dates
from normdsl.language.analysis.horizon import Horizon, in_steps, widest
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.language.printer import has_default_filter

_CACHED = 1 << 16
_ONE_STEP = Horizon()


def breach(norm: Norm) -> Node:
    """The formula that is true at exactly the steps where the norm's verdict is `violated`."""
    return build.all_of([norm.condition, *map(build.negate, (norm.requirement, norm.unless, norm.otherwise))])


def is_over_data(norm: Norm) -> bool:
    """Whether a norm reads an action's arguments or ranges over an open sort."""
    return not norm.kinds.isdisjoint(core.OVER_DATA)


@dataclass(frozen=True)
class Footprint:
    """What a formula reads.

    - `states`: with each time state comes the flag that says whether it is a bare date.
    - `optional`: the states that it asks to be `known`, and so expects to be missing at times.
    - `horizon`: at most how many steps away it looks, on whole-number times. `tied_horizon` is the same where
      steps may share a time.
    - `steps`: about how many other steps it takes to make it true or false. This only guides searches.
    - `partial`: it can be unknown although every state is present.
    - `opaque`: it has parts that the solver cannot see into: other agents' histories, a general power, a
      function that has no SMT term, the turns of a `matched`, or data that is not grounded.
    """

    actions: frozenset[str] = frozenset()
    states: frozenset[core.State] = frozenset()
    optional: frozenset[str] = frozenset()
    constants: frozenset[core.Const] = frozenset()
    patterns: frozenset[str] = frozenset()
    windows: frozenset[core.Window] = frozenset()
    horizon: Horizon = _ONE_STEP
    tied_horizon: Horizon = _ONE_STEP
    steps: int = 0
    partial: bool = False
    opaque: bool = False

    @property
    def looks_ahead(self) -> bool:
        return self.tied_horizon.future > 0

    @property
    def looks_back(self) -> bool:
        return self.tied_horizon.past > 0

    @property
    def symbols(self) -> frozenset[str | core.State]:
        return self.actions | self.states

    def reach(self, whole: bool) -> Horizon:
        """The horizon in steps, on `whole`-number times or on timestamps."""
        return self.horizon if whole else self.tied_horizon


def joint(footprints: Iterable[Footprint]) -> Footprint:
    """The footprint of several formulas read at one step."""
    parts = list(footprints)
    if len(parts) < 2:
        return parts[0] if parts else Footprint()
    return Footprint(
        actions=frozenset().union(*(part.actions for part in parts)),
        states=frozenset().union(*(part.states for part in parts)),
        optional=frozenset().union(*(part.optional for part in parts)),
        constants=frozenset().union(*(part.constants for part in parts)),
        patterns=frozenset().union(*(part.patterns for part in parts)),
        windows=frozenset().union(*(part.windows for part in parts)),
        horizon=widest(part.horizon for part in parts),
        tied_horizon=widest(part.tied_horizon for part in parts),
        steps=sum(part.steps for part in parts),
        partial=any(part.partial for part in parts),
        opaque=any(part.opaque for part in parts),
    )


@lru_cache(maxsize=_CACHED)
def footprint(node: Node) -> Footprint:
    """What a formula or a term reads. Answers are remembered, so asking again is cheap."""
    inner = joint(map(footprint, node.children))
    match node:
        case core.Action(name):
            return Footprint(actions=frozenset({name}))
        case core.State(name, core.Type.TIME):
            return Footprint(states=frozenset({node, dates.bare_flag(name)}))
        case core.State():
            return Footprint(states=frozenset({node}))
        case core.Const():
            return Footprint(constants=frozenset({node}))
        case core.Known():
            return replace(inner, optional=frozenset(state.name for state in inner.states))
        case core.Like(_, patterns):
            return replace(inner, patterns=inner.patterns | set(patterns))
        case core.Arithmetic(symbol, _, divisor) if OPERATORS[symbol].divides and not number_in(divisor):
            return replace(inner, partial=True)
        case core.Arithmetic() | core.Apply() if not is_encodable(node):
            return replace(inner, partial=True, opaque=True)
        case core.Compare():
            return replace(inner, steps=inner.steps + _counted(node, inner))
        case core.Agents() | core.LogWide() | core.DataQuantifier():
            return replace(inner, partial=True, opaque=True)
        case core.Event(name):
            return replace(inner, actions=frozenset({name}), partial=True, opaque=True)
        case core.Matched(window):
            return _temporal(node, replace(inner, partial=True, opaque=True), window)
        case core.Prior():
            return _temporal(node, replace(inner, partial=True), core.Window(forward=False))
        case core.Neighbour(window, _) | core.Reach(window, _, _):
            return _temporal(node, inner, window)
        case core.Aggregate(function, window, operand, _):
            # The `known` that stands in for a `where` left out is no test of the author's.
            inner = footprint(operand) if has_default_filter(node) else inner
            return _temporal(node, replace(inner, partial=inner.partial or function != "sum"), window)
        case (
            core.Role()
            | core.Now()
            | core.AgentId()
            | core.Var()
            | core.Let()
            | core.Not()
            | core.And()
            | core.Or()
        ):
            return inner
        case core.Arithmetic() | core.Apply() | core.Prime() | core.Tally() | core.If():
            return inner
        case core.Hour() | core.Weekday() | core.DayNumber():
            return inner
        case core.Chance() | core.Pick() | core.Linked():
            return replace(inner, partial=True, opaque=True)
    assert_never(node)


def _temporal(node: core.Temporal, inner: Footprint, window: core.Window) -> Footprint:
    """The footprint of a time operator, from that of its operands."""
    return replace(
        inner,
        windows=inner.windows | {window},
        horizon=in_steps(node, ties=False),
        tied_horizon=in_steps(node, ties=True),
        steps=inner.steps + 1,
    )


def is_encodable(node: core.Arithmetic | core.Apply) -> bool:
    """Whether the solver can say exactly what an operation gives. If not, it assumes nothing about the result."""
    if isinstance(node, core.Apply):
        return FUNCTIONS[node.function].smt is not None
    return small_power(node.right) > 0 if node.operator == "^" else OPERATORS[node.operator].smt is not None


def small_power(exponent: Node) -> int:
    """An exponent that can be multiplied out, or 0."""
    value = number_in(exponent)
    return int(value) if value is not None and value in range(1, 8) else 0


def number_in(term: Node) -> float | None:
    return term.value if isinstance(term, core.Const) and not isinstance(term.value, str) else None


def is_count(node: Node) -> bool:
    return isinstance(node, core.Aggregate) and node.function == "sum" and node.operand is build.whole(1)


def _counted(comparison: core.Compare, inner: Footprint) -> int:
    """The steps that it takes for a count to pass the number that it is compared with."""
    if not inner.windows or not any(map(is_count, core.walk(comparison))):
        return 0
    return _size(comparison)


def _size(node: Node) -> int:
    """The sum of the constants outside aggregates, with an hour or a weekday at its greatest."""
    if isinstance(node, core.Hour | core.Weekday):
        return 24 if isinstance(node, core.Hour) else 7
    if isinstance(node, core.Aggregate):
        return 0
    return math.ceil(abs(number_in(node) or 0)) + sum(map(_size, node.children))
