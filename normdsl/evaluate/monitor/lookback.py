"""How far back a reading may walk, and so which steps a history has to keep."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from normdsl.evaluate.monitor.history import History
from normdsl.evaluate.monitor.program import Program, Site, Timed
from normdsl.language import core
from normdsl.language.analysis.needs import width

_ACROSS = (core.Agents, core.LogWide)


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
    """None if no reading ever leaves its own step."""
    walks = False

    @cache
    def reach(node: core.Node, place: Site) -> Lookback:
        nonlocal walks
        scans = isinstance(node, Timed) and program.scans(node, place)
        walks |= scans or isinstance(node, _ACROSS)
        if isinstance(node, _ACROSS):
            place = Site.FORKED if isinstance(node, core.Agents) else Site.KEPT
        span, hops = _furthest(reach(child, place) for child in node.children)
        if (
            not scans
            or not isinstance(node, Timed)
            or (not isinstance(node, core.Prior) and node.window.forward)
        ):
            return Lookback(span, hops)
        if isinstance(node, core.Prior | core.Neighbour) and not node.contains(_ACROSS):
            return Lookback(span, hops + 1)
        return Lookback(math.inf if isinstance(node, core.Prior) else span + width(node.window), hops)

    furthest = _furthest(reach(formula, Site.LATEST) for formula in formulas)
    return furthest if walks else None


def _furthest(lookbacks: Iterable[Lookback]) -> Lookback:
    spans, hops = zip(Lookback(0, 0), *lookbacks, strict=True)
    return Lookback(max(spans), max(hops))
