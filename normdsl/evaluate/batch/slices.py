"""Parametric trace slicing: a *slice* is a history as one binding sees it.

A time operator reads an operand at *points* of the slices: at its support if it has one, and else at every step in
reach. The readings of one binding share their points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch.bits import Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Budget, Readings, in_order
from normdsl.evaluate.batch.relations import Spans, relation
from normdsl.evaluate.batch.support import Support, support_of
from normdsl.language import core
from normdsl.language.core import Node


class Points(NamedTuple):
    """Readings in the slices, with their places on the slices' `axis`, which rise."""

    readings: Readings
    axis: Indices


class Slices:
    """The spans of some readings, merged for each binding and laid along one axis.

    Step `s` of reading `k`'s slice lies at `base[k] + s`. `order` sorts the readings by binding and then by step.
    The merged spans are `spans`, and `heads` has a reading for each.
    """

    def __init__(self, log: Memo, readings: Readings, spans: Spans, budget: Budget) -> None:
        self._log, self._budget = log, budget
        self.base = readings.bindings() * (log.size + 1)
        self.order = order = in_order(self.base + readings.steps)
        base = self.base[order]
        low = np.minimum.accumulate((base + spans.first[order])[::-1])[::-1]
        high = np.maximum.accumulate(base + spans.stop[order])
        opens = np.flatnonzero(np.append(True, low[1:] > high[:-1]))
        self.heads, self.head_base, self._low = readings[order[opens]], base[opens], low[opens]
        self.spans = Spans(self._low - self.head_base, high[np.append(opens[1:], 0) - 1] - self.head_base)

    def every_step(self) -> Points:
        owners, steps = self._budget.expand(*self.spans)
        return Points(self.heads[owners].at(steps), self.head_base[owners] + steps)

    def matching(self, support: Support, sure_only: bool = False) -> Indices:
        """The places on the axis at which an atom may match. Some may come twice."""
        found = [np.empty(0, np.int64)]
        for atom in support.atoms:
            rows = relation(self._log, atom)
            owners, matched = rows.join(self.heads, self.spans, self._budget, sure_only)
            found.append(self.head_base[owners] + rows.steps[matched])
        return np.concatenate(found)

    def owners(self, axis: Indices) -> Indices:
        """The merged span of each place."""
        return self._low.searchsorted(axis, "right") - 1

    def points(self, axis: Indices) -> Points:
        axis = np.sort(axis)
        axis = axis[np.diff(axis, prepend=-1) > 0]
        owners = self.owners(axis)
        return Points(self.heads[owners].at(axis - self.head_base[owners]), axis)

    def where_possible(self, formula: Node) -> Points:
        """Points that include all those at which a formula is not false."""
        support = support_of(formula)
        if support is None:
            return self.every_step()
        if support.default is not core.FALSE:
            support = Support((*support.atoms, support.default), core.FALSE)
        return self.points(self.matching(support))


def has_gaps(log: Memo, support: Support) -> bool:
    """Whether some rows lack a value, and so would be points of every slice."""
    return any(relation(log, atom).has_gaps for atom in support.atoms)


def nearest_support(
    log: Memo, support: Support, readings: Readings, spans: Spans, forward: bool
) -> tuple[Indices, Indices]:
    """A few of each reading's nearest steps of support, and before each the number of its reading."""
    found = []
    for atom in support.atoms:
        rows = relation(log, atom)
        owners, matched = rows.nearest_rows(readings, spans, forward)
        found.append((owners, rows.steps[matched]))
    owners, steps = map(np.concatenate, zip(*found, strict=True))
    return owners, steps
