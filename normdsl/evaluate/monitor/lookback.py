"""Which past steps the monitor has to keep: the past horizon of the operators that scan.

Most time operators keep a summary of the past, and need no earlier step. One that cannot be sliced, or is
read for another agent, may have to walk over the steps of its window instead (`Program.scans`). Only such looks
count here. An adjacent step may be any length of time away, so moves to one are counted apart from windows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from normdsl.evaluate.monitor.history import History
from normdsl.evaluate.monitor.program import Program, Site
from normdsl.language import core
from normdsl.language.analysis.horizon import Look, measure
from normdsl.language.analysis.needs import width


class Lookback(NamedTuple):
    """A walk covers at most `span` of time in its windows, and makes at most `hops` moves of one step."""

    span: float
    hops: int

    def first_needed(self, history: History, time: float) -> int:
        """The earliest step that a reading at this time or later can come to."""
        index = history.dropped
        for _ in range(self.hops + 1):
            index = history.index_of(time - self.span) - 1
            if (step := history.at(index)) is None:
                break
            time = step.time
        return index


def lookback(formulas: Iterable[core.Node], program: Program) -> Lookback | None:
    """How far back a reading of these formulas may walk. None if no reading ever leaves its own step."""

    def across(node: core.Agents | core.LogWide) -> Lookback:
        site = Site.FORKED if isinstance(node, core.Agents) else Site.KEPT
        return read_at[site](node.body) or Lookback(0, 0)

    read_at: dict[Site, Callable[[core.Node], Lookback | None]] = {
        site: measure(_furthest, partial(_further, program, site), across) for site in Site
    }
    pinned = Lookback(0, 0) if program.searched else None
    return _furthest([pinned, *(read_at[Site.LATEST](formula) for formula in formulas)])


def _further(program: Program, site: Site, look: Look, inner: Lookback | None) -> Lookback | None:
    if not program.scans(look.node, site):
        return inner
    span, hops = inner or Lookback(0, 0)
    if look.window.forward:
        return Lookback(span, hops)
    # An adjacent step at which other histories are read needs their steps too, so it counts as its whole window.
    if look.adjacent and not look.node.contains(core.ACROSS_HISTORIES):
        return Lookback(span, hops + 1)
    return Lookback(span + width(look.window), hops)


def _furthest(lookbacks: list[Lookback | None]) -> Lookback | None:
    walks = [one for one in lookbacks if one is not None]
    return Lookback(max(one.span for one in walks), max(one.hops for one in walks)) if walks else None
