"""Norms as duties and bans.

Most norms say "when this, then (not) that within a time". Such a norm is kept by a simple *policy*: do what its open
duties ask for as soon as that counts, and nothing that it bans. Demands may ask for more than their norm does, and
never for less.
"""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.solver.footprint import footprint
from normdsl.solver.polarity import polarity
from normdsl.solver.triggers import Case, cases, conjuncts


class Timing(enum.Enum):
    INSTANT = "it is about the step at which it arises"
    ANY_STEP = "that step will do, and so will a later one that is in time"
    LATE = "only a later step will do"
    LASTING = "it is about that step or later ones in some other way"


@dataclass(frozen=True)
class Demand:
    """A duty to do an action, if it is `wanted`, or else a ban on it. It comes from the norm's `case`.

    It arises only at a step where all its `guards` are true. Each is about states and time, or joins actions of that
    step with `and` and `or`. A ban is `exact` if no other action could make up for breaking it.
    """

    case: Case
    action: str
    wanted: bool
    timing: Timing = Timing.INSTANT
    guards: tuple[Node, ...] = ()
    exact: bool = True

    @property
    def triggers(self) -> frozenset[str]:
        """If there are any, it arises only at a step that has one of them."""
        return frozenset().union(*(footprint(guard).actions for guard in self.guards))


def demands(norm: Norm, optional: Collection[str]) -> list[Demand] | None:
    """The demands whose policy keeps a norm, or None if it has no such form. `optional` states may be missing."""
    found: list[Demand] = []
    for case in cases(norm):
        reader = _Reader(case, case.forbidden, optional)
        own = reader.averting_one(conjuncts(case.violation), True)
        if own is None and (own := reader.avoiding()) is None:
            return None
        found += own
    return found


@dataclass(frozen=True)
class _Reader:
    case: Case
    forbidden: Collection[str]
    optional: Collection[str]

    def averting(self, node: Node, value: bool) -> list[Demand] | None:
        """The demands that keep a formula from coming to a truth value, unless it has done so already."""
        match node:
            case core.Action():
                return self._about(node, value, Timing.INSTANT)
            case core.Not(operand):
                return self.averting(operand, not value)
            case core.Reach(core.Window(True) as window, core.TRUE, goal) if _is_plain(goal):
                if value:
                    return self._about(goal, value, Timing.LASTING)
                if window.strict or window.low:
                    return self._about(goal, value, Timing.LATE) if _has_room(window) else None
                return self._about(
                    goal, value, Timing.LASTING if goal.contains([core.And]) else Timing.ANY_STEP
                )
            case core.Reach(core.Window(False, 0, _, False), _, goal) if _is_plain(goal) and not value:
                return self._about(goal, value, Timing.INSTANT)
            case core.Neighbour(core.Window(True, 0) as window, goal) if _is_plain(goal) and _has_room(
                window
            ):
                return self._about(goal, value, Timing.LASTING if value else Timing.LATE)
            case core.And(operands) | core.Or(operands):
                if isinstance(node, core.And) == value:
                    return self.averting_one(operands, value)
                parts = [self.averting(operand, value) for operand in operands]
                return None if None in parts else [demand for part in parts for demand in part or ()]
        return None

    def averting_one(self, operands: Sequence[Node], value: bool) -> list[Demand] | None:
        """The demands that keep some formulas from all coming to a truth value."""
        parts = {operand: self.averting(operand, value) for operand in operands}
        # One is enough. But of those that look ahead, any may be the last that is still open.
        needed = [one for one in parts if footprint(one).looks_ahead]
        needed = needed or [one for one in parts if parts[one] is not None][:1]
        if not needed or any(parts[one] is None for one in needed):
            return None
        others = [one if value else build.negate(one) for one in parts if one not in needed]
        guards = tuple(one for one in others if _is_plain(one) or self._is_fact(one))
        exact = len(needed) == 1 and len(guards) == len(others)
        return [
            replace(demand, guards=demand.guards + guards, exact=demand.exact and exact)
            for one in needed
            for demand in parts[one] or ()
        ]

    def avoiding(self) -> list[Demand] | None:
        """Bans on the triggers of a precondition. Once they have occurred, nothing that is done changes its verdict."""
        violation = self.case.violation
        signs = sorted(polarity(violation).signs_now)
        if footprint(violation).looks_ahead or any(helps for _, helps in signs):
            return None
        if not any(map(_is_plain, conjuncts(violation))):
            return None
        facts = tuple(filter(self._is_fact, conjuncts(violation)))
        return [Demand(self.case, name, False, guards=facts) for name, _ in signs]

    def _about(self, goal: Node, banned: bool, timing: Timing) -> list[Demand] | None:
        names = sorted(footprint(goal).actions)
        if banned and not all(name in self.forbidden for name in names):
            return None
        return [Demand(self.case, name, not banned, timing, exact=len(names) == 1) for name in names]

    def _is_fact(self, node: Node) -> bool:
        """Whether no action changes a formula, and it is true or false. An unknown one would raise both branches."""
        reads = footprint(node)
        missing = any(state.name in self.optional for state in reads.states)
        return not (reads.actions or reads.partial or missing)


def _is_plain(goal: Node) -> bool:
    """Whether a formula is made of actions with `and` and `or`."""
    return all(isinstance(node, core.Action | core.And | core.Or) for node in core.walk(goal))


def _has_room(window: core.Window) -> bool:
    """Whether a window is sure to hold a later time."""
    return not window.days and (window.high is None or window.high >= max(1, window.low))
