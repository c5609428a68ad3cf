"""The nearest step at which a formula with free variables holds, which is all that `since` and `until` need.

The formula is sliced by its own variables alone, and so is each side of an `or`. For an atom the answer is one search
in its relation. Anything else is read at the points of its `slices`.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from normdsl.evaluate.batch.bits import Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Budget, Readings
from normdsl.evaluate.batch.relations import Nearest, Spans, is_atom, nearer, nearest_on, relation
from normdsl.evaluate.batch.slices import Slices, has_gaps, nearest_support
from normdsl.evaluate.batch.support import is_rigid, support_of, with_keys
from normdsl.language import build, core
from normdsl.language.core import Node

FEW_STEPS = 16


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
    support = support_of(formula)
    # Following a default takes several searches, which cost more than reading a few steps.
    is_short = (spans.stop - spans.first).sum() <= FEW_STEPS * len(readings)
    if support and support.default is not core.FALSE and is_short:
        support = None

    def within(spans: Spans, hasty: bool) -> Nearest:
        slices = Slices(log, readings, spans, budget)
        if support is None:
            points = slices.every_step()
        else:
            axis = slices.matching(support, sure_only=hasty)
            if hasty:
                owners, steps = nearest_support(log, support, readings, spans, forward)
                axis = np.append(axis, slices.base[owners] + steps)
            points = slices.points(_with_default(log, slices, axis, support.default, spans, forward))
        truth = log.read(formula, points.readings)
        sure = nearest_on(points.axis[truth == 1], slices.base, spans, forward)
        if not np.isnan(truth).any():
            return Nearest(sure, sure)
        return Nearest(sure, nearest_on(points.axis[truth != 0], slices.base, spans, forward))

    if support is None or not has_gaps(log, support):
        return within(spans, hasty=False)
    # A row that lacks a value matches every binding. So most such rows are passed over at first, and then only those
    # are read that lie nearer than what was found. They cannot make a formula true whose default is false.
    rough = within(spans, hasty=True)
    limit = rough.possible if support.default is core.FALSE else rough.sure
    closer = within(spans.short_of(limit, forward), hasty=False)
    return Nearest(*(np.where(new == limit, old, new) for old, new in zip(rough, closer, strict=True)))


def _with_default(
    log: Memo, slices: Slices, axis: Indices, default: Node, spans: Spans, forward: bool
) -> Indices:
    """Some places of support, and the nearest at which the default holds: from each reading, and past each of those."""
    if default is core.FALSE:
        return axis
    owners = slices.owners(axis)
    base, (first, stop) = slices.head_base[owners], slices.spans.take(owners)
    past = Spans(axis - base + 1, stop) if forward else Spans(first, axis - base)
    found = [axis]
    for origin, within in ((slices.base, spans), (base, past)):
        for steps in relation(log, default).nearest(Readings(within.first, {}), within, forward):
            found.append((origin + steps)[steps != within.beyond(forward)])
    return np.concatenate(found)
