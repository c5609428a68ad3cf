"""The time operators over formulas with free variables, at some readings.

Each operand is sliced by its own variables alone, so in `not Logout(u) since Use(u, f)` a user's logouts are never
copied for each file.
"""

from __future__ import annotations

import numpy as np

from normdsl.evaluate.batch import bits, numbers
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.nearest import nearest
from normdsl.evaluate.batch.readings import Budget, Readings
from normdsl.evaluate.batch.relations import Spans, as_truth
from normdsl.evaluate.batch.slices import Slices, has_gaps, nearest_support
from normdsl.evaluate.batch.support import support_of, with_keys
from normdsl.language import build, core
from normdsl.language.core import Node, Window


def window_at(log: Memo, window: Window, steps: Indices) -> Spans:
    return Spans(*log.timeline(window.days).bounds_at(window, steps))


def is_open(log: Memo, window: Window, steps: Indices) -> Flags:
    """Whether the window of each step may hold steps that the log does not have."""
    unsettled = log.kept((window, "open"), lambda: log.open_at(window))
    return np.zeros(len(steps), np.bool_) if unsettled is None else bits.at(unsettled, steps)


def reach(log: Memo, node: core.Reach, readings: Readings, budget: Budget) -> Floats:
    """`since` and `until` hold if the nearest goal comes no later than the nearest break."""
    # In this order, all the searches run through their indexes from one end to the other.
    order, values = readings.order(log.size), np.empty(len(readings))
    values[order] = _reach(log, node, readings[order], budget)
    return values


def _reach(log: Memo, node: core.Reach, readings: Readings, budget: Budget) -> Floats:
    window, forward, steps = node.window, node.window.forward, readings.steps
    spans, unsettled = window_at(log, window, steps), is_open(log, window, steps)
    goal = nearest(log, node.goal, readings, spans, forward, budget)
    sure, possible = (found != spans.beyond(forward) for found in goal)
    if node.through is core.TRUE:
        return as_truth(sure, possible | unsettled)
    # The way has to be searched only as far as the goal, or to the history's end if a goal may lie beyond that.
    endless = Window(forward, strict=window.strict)
    rest = spans if window == endless else window_at(log, endless, steps)
    end = np.where(possible, goal.possible, steps)
    np.copyto(end, goal.sure, where=sure)
    np.copyto(end, rest.beyond(forward), where=unsettled)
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
    spans, values = window_at(log, node.window, readings.steps), np.full(len(readings), np.nan)
    if node.function == "latest":
        sure, possible = nearest(log, node.where, readings, spans, False, budget)
        found = (sure == possible) & (sure >= spans.first)
        values[found] = log.read(node.operand, readings[found].at(sure[found]))
        return values
    where, keyed = with_keys(log, node.where, readings)
    readings = Readings(keyed.steps, {**keyed.held, **readings.of(node.operand).held})
    wanted = ~is_open(log, node.window, readings.steps)
    if (support := support_of(where)) and has_gaps(log, support):
        # A row that lacks a value matches every binding, but one such row is enough to make the result unknown.
        owners, steps = nearest_support(log, support, readings, spans, False)
        wanted[owners[np.isnan(log.read(where, readings[owners].at(steps)))]] = False
    if wanted.any():
        values[wanted] = _over_points(log, node, where, readings[wanted], spans.take(wanted), budget)
    return values


def _over_points(
    log: Memo, node: core.Aggregate, where: Node, readings: Readings, spans: Spans, budget: Budget
) -> Floats:
    slices = Slices(log, readings, spans, budget)
    points, order, values = slices.where_possible(where), slices.order, np.empty(len(readings))
    used, terms = (log.read(part, points.readings) for part in (where, node.operand))
    first, stop = (points.axis.searchsorted((slices.base + edge)[order]) for edge in spans)
    values[order] = numbers.aggregate(node.function, terms, used != 0, np.isnan(used), first, stop)
    return values
