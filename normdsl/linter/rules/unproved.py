"""What lies outside the reach of the solver, so that it never passes for clean."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from normdsl.language import core
from normdsl.language.model import Norm, NormSet
from normdsl.linter.finding import Finding, about, named
from normdsl.solver.footprint import breach, footprint, is_encodable
from normdsl.solver.space import comparable


def find(norms: NormSet) -> Iterator[Finding]:
    for norm in norms:
        if norm.every:
            claim = (
                f"`{norm.name}` is a periodic duty: whether it is implied, or in a conflict, was not checked"
            )
            yield about(
                [norm], "unproved", claim, "it was checked only for never applying, and for being a copy"
            )
        elif part := _opaque_part(breach(norm)):
            claim = f"`{norm.name}` {part}: whether it is in a conflict was not checked"
            yield about(
                [norm],
                "unproved",
                claim,
                "other findings are made only if they hold whatever that part comes to",
            )
    for first, second in combinations(comparable(norms.norms), 2):
        ours, theirs = _apart(first, second), _apart(second, first)
        if ours and theirs:
            why = (
                "group their steps by different columns"
                if ours[0].per != theirs[0].per
                else "need different kinds of time"
            )
            verb = "was" if len(theirs) == 1 else "were"
            claim = f"{named(theirs, 3)} {verb} not compared with {named(ours, 3)}: they {why}"
            yield about([*theirs, *ours], "unproved", claim)


def _opaque_part(formula: core.Node) -> str | None:
    if formula.contains([core.Agents, core.LogWide]):
        return "reads other agents"
    if formula.contains([core.Matched]):
        return "uses `matched`"
    for node in core.walk(formula):
        if isinstance(node, core.Apply) and not is_encodable(node):
            return f"uses `{node.function}`, which the solver cannot reason about"
        if isinstance(node, core.Arithmetic) and node.operator == "^" and not is_encodable(node):
            return "has a power that cannot be multiplied out"
    return None


def _apart(group: list[Norm], other: list[Norm]) -> list[Norm]:
    """The norms of one group that are not in another, but share an action or a state with it."""
    names = {norm.name for norm in other}
    symbols = frozenset().union(*(footprint(part).symbols for norm in other for part in norm.formulas))
    sharing = (norm for norm in group if any(symbols & footprint(part).symbols for part in norm.formulas))
    return [norm for norm in sharing if norm.name not in names]
