"""Right censoring: which occasions a rate may count, because their windows have closed by the log's end.

A recent occasion that went well is decided at once, while one that will go badly is still undecided. Counting the
decided ones would flatter the rate, so all are left out until their whole window lies in the log.

The test is the formula's future horizon, measured back from the log's end as a `Cutoff`. It is a time rather than
a length, because the length of a window of calendar or working days depends on the date.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Indices
from normdsl.language import core
from normdsl.language.analysis.horizon import Look, measure
from normdsl.language.arrays import day_number
from normdsl.language.core import DAY, SECOND, Node, Window
from normdsl.language.model import Clock, Norm
from normdsl.logs.histories import Histories

_FIRST_DAY = -core.MAX_WHOLE // DAY


class Cutoff(NamedTuple):
    """The latest time at which a formula looks no further ahead than the log goes.

    Elapsed windows bound the `instant`, and windows of calendar days the `local` time. Each is infinite where
    nothing bounds it.
    """

    instant: float = math.inf
    local: float = math.inf

    def closed(self, time: Indices, offset: NDArray[np.int32] | None) -> Bits | None:
        """The occasions, at these times, whose windows have closed. None if nothing bounds them."""
        if self == Cutoff():
            return None
        # A whole bound spares NumPy from turning every time into a float.
        instant, local = (int(min(max(bound, -(2**62)), 2**62)) for bound in self)
        if offset is None or self.local == math.inf:
            return bits.pack(time <= min(instant, local))
        return bits.pack((time <= instant) & (time + offset * np.int64(SECOND) <= local))


def cutoff(formulas: Iterable[Node], histories: Histories, open: bool = False) -> Cutoff:
    """The cutoff of some formulas in a log. An endless window counts as closed, unless histories are `open`."""
    cutoff_of = measure(_earliest, partial(_through_look, histories, open))
    return _earliest([cutoff_of(formula) for formula in formulas if formula.contains(core.TEMPORAL)])


def _through_look(histories: Histories, open: bool, look: Look, inner: Cutoff) -> Cutoff:
    """The cutoff of a look at an operand that has the `inner` one."""
    window = look.window
    if not window.forward:
        # The operand is read at least this far back, so its windows have had that much longer to close.
        gain = look.nearest if window.days is None else 0
        return Cutoff(inner.instant + gain, inner.local + gain)
    if window.high is None:
        return Cutoff(-math.inf) if open else inner
    if window.low > window.high or not histories.timed or inner.instant == -math.inf:
        return inner
    instant = min(inner.instant, histories.end)
    if window.days is None:
        return Cutoff(instant - window.high, inner.local - window.high)
    limit = max(int(min(instant + histories.end_offset * SECOND, inner.local)), _FIRST_DAY * DAY)
    return Cutoff(inner.instant, _first_moment(limit, window.high, window.days) - 1)


def norm_cutoff(norm: Norm, histories: Histories, open: bool = False) -> Cutoff:
    """A periodic duty's occasion reaches to the end of its period, however early it is met or cut short."""
    if norm.every is None:
        looks_ahead = not norm.kinds.isdisjoint((core.Reach, core.Neighbour, core.Matched))
        return cutoff(norm.formulas, histories, open) if looks_ahead else Cutoff()
    period = Window(True, 0, norm.every.length - (histories.clock is Clock.WHOLE))
    return cutoff([core.Reach(period, core.TRUE, formula) for formula in norm.formulas], histories, open)


def _earliest(cutoffs: list[Cutoff]) -> Cutoff:
    instant = local = math.inf
    for one in cutoffs:
        instant, local = min(instant, one.instant), min(local, one.local)
    return Cutoff(instant, local)


@lru_cache(maxsize=256)
def _first_moment(local: int, count: int, days: core.Days) -> int:
    """The start of the first date that is at most `count` of these days before a local time."""
    dates = range(_FIRST_DAY, local // DAY + 1)
    wanted = int(day_number(local, days)) - count
    return (_FIRST_DAY + bisect_left(dates, wanted, key=lambda date: int(day_number(date * DAY, days)))) * DAY
