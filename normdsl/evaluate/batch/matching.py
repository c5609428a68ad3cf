"""`matched`: each trigger gets a reply of its own, first come, first served.

The windows of later triggers never start or end earlier, so taking the first free reply gives a largest matching
(Glover's rule for convex bipartite graphs). All replies before a pointer are then used up or out of reach. A trigger
whose window has the replies from `low` up to `high` moves the pointer from `p` to `min(max(p, low) + 1, high)`. Less
the number of triggers so far, that is a clamp. Clamps compose to clamps, so a parallel prefix scan finds all pointers.
"""

from __future__ import annotations

import numpy as np

from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Budget, Readings
from normdsl.evaluate.batch.relations import Spans, as_truth, search
from normdsl.evaluate.batch.slices import Slices
from normdsl.evaluate.batch.support import with_keys
from normdsl.evaluate.batch.temporal import is_open, window_at
from normdsl.language import core
from normdsl.language.core import Window


def matched(log: Memo, node: core.Matched, readings: Readings, budget: Budget) -> Floats:
    """True if the trigger is served at worst, and false if it is not served at best."""
    values = log.read(node.trigger, readings).copy()
    if len(readings := readings[asking := values != 0]):
        values[asking] = _served(log, node, readings, values[asking] == 1, budget)
    return values


def _served(log: Memo, node: core.Matched, readings: Readings, triggered: Flags, budget: Budget) -> Floats:
    window, steps = node.window, readings.steps
    own = window_at(log, window, steps)
    # One formula, so that both sides are sliced by the same keys.
    both, readings = with_keys(log, core.And((node.trigger, node.reply)), readings)
    slices = Slices(
        log, readings, Spans(log.timeline().first_of[steps], np.maximum(own.stop, steps + 1)), budget
    )
    triggers, replies = (slices.where_possible(side) for side in both.children)
    wants, gives = log.read(both.children[0], triggers.readings), log.read(both.children[1], replies.readings)
    base = triggers.axis - triggers.readings.steps
    theirs = Spans(*(base + edge for edge in window_at(log, window, triggers.readings.steps)))

    def is_served(competing: Flags, free: Flags) -> Flags:
        axis = replies.axis[free]
        pointers = _pointers(*(axis.searchsorted(edge) for edge in theirs.take(competing)))
        before = pointers[search(triggers.axis[competing], slices.base + steps)]
        low, high = (search(axis, slices.base + edge) for edge in own)
        return np.asarray(np.maximum(before, low) < high)

    claimed = is_open(log, Window(False, 0, window.high, days=window.days), replies.readings.steps)
    at_worst = at_best = is_served(wants != 0, (gives == 1) & ~claimed)
    if claimed.any() or np.isnan(wants).any() or np.isnan(gives).any():
        at_best = is_served(wants == 1, gives != 0)
    return as_truth(triggered & at_worst, at_best | is_open(log, window, steps))


def _pointers(low: Indices, high: Indices) -> Indices:
    """The first reply that is still free, before each trigger's turn and after the last."""
    turns = np.arange(len(low))
    least, most = low - turns, high - turns - 1
    distance = 1
    # A clamp whose ends have met no longer depends on what came before it.
    while distance < len(low) and (least[distance:] < most[distance:]).any():
        most[distance:] = np.minimum(np.maximum(most[:-distance], least[distance:]), most[distance:])
        least[distance:] = np.maximum(least[:-distance], least[distance:])
        distance *= 2
    return np.append(0, np.minimum(np.maximum(least, 0), most) + turns + 1)
