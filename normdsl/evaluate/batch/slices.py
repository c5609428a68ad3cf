"""The time operators over formulas with free variables, by parametric trace slicing.

A *slice* is a history as one binding sees it. Each operand is sliced by its own variables alone, so in
`not Logout(u) since Use(u, f)` a user's logouts are never copied for each file. `since` and `until` need only the
nearest goal and the nearest break, and for an atom that is one search in its relation. Any other operand is read at
*points*: its support, if it has one, and else every step in reach. Readings of one binding share their points.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits, numbers
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Budget, Readings, in_order
from normdsl.evaluate.batch.relations import Nearest, Spans, as_truth, is_atom, nearer, nearest_on, relation
from normdsl.evaluate.batch.support import Support, is_rigid, support_of, with_keys
from normdsl.language import build, core
from normdsl.language.core import Node, Window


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

    def matching(self, support: Support) -> Indices:
        """The places on the axis at which an atom may match. Some may come twice."""
        found = [np.empty(0, np.int64)]
        for atom in support.atoms:
            rows = relation(self._log, atom)
            owners, matched = rows.join(self.heads, self.spans, self._budget)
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


def window_at(log: Memo, window: Window, steps: Indices) -> Spans:
    return Spans(*log.timeline(window.days).bounds_at(window, steps))


def is_open(log: Memo, window: Window, steps: Indices) -> Flags:
    """Whether the window of each step may hold steps that the log does not have."""
    unsettled = log.kept((window, "open"), lambda: log.open_at(window))
    return np.zeros(len(steps), np.bool_) if unsettled is None else bits.at(unsettled, steps)


def nearest(
    log: Memo, formula: Node, readings: Readings, spans: Spans, forward: bool, budget: Budget
) -> Nearest:
    """The first step of each span at which a formula holds if `forward`, and else the last."""
    formula, readings = with_keys(log, build.not_moved_in(formula), readings)
    if is_atom(formula) or not len(readings):
        return relation(log, formula if len(readings) else core.FALSE).nearest(readings, spans, forward)
    if isinstance(formula, core.Or):
        found = [nearest(log, part, readings, spans, forward, budget) for part in formula.operands]
        return Nearest(*(reduce(nearer(forward), side) for side in zip(*found, strict=True)))
    if rigid := [part for part in build.conjuncts(formula) if part.free and is_rigid(part)]:
        rest = build.all_of(part for part in build.conjuncts(formula) if part not in rigid)
        (sure, possible), beyond = nearest(log, rest, readings, spans, forward, budget), spans.beyond(forward)
        truth = log.read(build.all_of(rigid), readings)
        return Nearest(np.where(truth == 1, sure, beyond), np.where(truth == 0, beyond, possible))
    slices, support = Slices(log, readings, spans, budget), support_of(formula)
    points = _telling(log, slices, support, spans, forward) if support else slices.every_step()
    truth = log.read(formula, points.readings)
    sure = nearest_on(points.axis[truth == 1], slices.base, spans, forward)
    if not np.isnan(truth).any():
        return Nearest(sure, sure)
    return Nearest(sure, nearest_on(points.axis[truth != 0], slices.base, spans, forward))


def _telling(log: Memo, slices: Slices, support: Support, spans: Spans, forward: bool) -> Points:
    """The support, and the nearest step at which the default holds, from each reading and past each of those steps."""
    axis = slices.matching(support)
    if support.default is core.FALSE:
        return slices.points(axis)
    owners = slices.owners(axis)
    base, (first, stop) = slices.head_base[owners], slices.spans.take(owners)
    past = Spans(axis - base + 1, stop) if forward else Spans(first, axis - base)
    found = [axis]
    for origin, within in ((slices.base, spans), (base, past)):
        for steps in relation(log, support.default).nearest(Readings(within.first, {}), within, forward):
            found.append((origin + steps)[steps != within.beyond(forward)])
    return slices.points(np.concatenate(found))


def reach(log: Memo, node: core.Reach, readings: Readings, budget: Budget) -> Floats:
    """`since` and `until` hold if the nearest goal comes no later than the nearest break."""
    window, forward, steps = node.window, node.window.forward, readings.steps
    spans, unsettled = window_at(log, window, steps), is_open(log, window, steps)
    goal = nearest(log, node.goal, readings, spans, forward, budget)
    sure, possible = (found != spans.beyond(forward) for found in goal)
    if node.through is core.TRUE:
        return as_truth(sure, possible | unsettled)
    # The way has to be searched only as far as the goal, or to the history's end if a goal may lie beyond that.
    rest = window_at(log, Window(forward, strict=window.strict), steps)
    end = np.where(sure, goal.sure, np.where(possible, goal.possible, steps))
    end = np.where(unsettled, rest.beyond(forward), end)
    if forward:
        way = Spans(rest.first, np.maximum(end, rest.first))
    else:
        way = Spans(np.minimum(end + 1, rest.stop), rest.stop)
    broken = nearest(log, build.negate(node.through), readings, way, forward, budget)
    no_later = np.less_equal if forward else np.greater_equal
    sure &= no_later(goal.sure, broken.possible)
    possible &= no_later(goal.possible, broken.sure)
    return as_truth(sure, possible | unsettled & (broken.sure == way.beyond(forward)))


def neighbour(log: Memo, node: core.Neighbour | core.Prior, readings: Readings) -> Floats:
    """The operand at the adjacent step, where there is one in the window."""
    window = node.window if isinstance(node, core.Neighbour) else Window(False, strict=True)
    exists = log.read(core.Neighbour(window, core.TRUE), readings)
    values = exists.copy() if isinstance(node, core.Neighbour) else np.full(len(readings), np.nan)
    some = readings[chosen := exists == 1]
    values[chosen] = log.read(node.operand, some.at(some.steps + (1 if window.forward else -1)))
    return values


def aggregate(log: Memo, node: core.Aggregate, readings: Readings, budget: Budget) -> Floats:
    spans = window_at(log, node.window, readings.steps)
    where, keyed = with_keys(log, node.where, readings)
    slices = Slices(
        log, Readings(keyed.steps, {**keyed.held, **readings.of(node.operand).held}), spans, budget
    )
    points, order = slices.where_possible(where), slices.order
    used = log.read(where, points.readings)
    first, stop = (points.axis.searchsorted((slices.base + edge)[order]) for edge in spans)
    terms = log.read(node.operand, points.readings)
    values = np.empty(len(readings))
    values[order] = numbers.aggregate(node.function, terms, used != 0, np.isnan(used), first, stop)
    if node.function != "latest":
        values[is_open(log, node.window, readings.steps)] = np.nan
    return values
