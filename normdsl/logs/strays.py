"""Stray times: a few rows far beyond the rest, such as a placeholder 1900-01-01 or a mistyped year.

The times are counted by date. The usual stretch starts as the middle third of the rows, and grows outwards until
it meets a gap that is long by every measure and has only a few rows beyond it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.language.core import DAY
from normdsl.language.model import Clock
from normdsl.logs.cells.placeholders import FAR, are_placeholder_days
from normdsl.logs.histories import Indices

_YEAR = 365 * DAY
# A gap this long is enough in a log that is large beside the rows beyond it; a smaller log needs the longer one.
SHORTEST_GAP, SHORTEST_GAP_IN_A_SMALL_LOG = 2 * _YEAR, FAR
# How many times a gap must exceed the widest among the usual rows, so that a sparse log has no strays; and the
# widest among the last few of them, so that a log which thins out has none.
OVER_OTHER_GAPS, OVER_GAPS_IN_THE_TAIL = 10, 3
# Whole numbers have no years to go by, so there a gap must be this many times the usual stretch.
OVER_A_STRETCH_OF_NUMBERS = 100
# "A few" is one row in so many, beyond the shorter gap and beyond the longer. Or else it is so many lone times.
ROWS_FOR_EACH_STRAY, ROWS_FOR_EACH_FAR_STRAY, FEW_TIMES = 50, 20, 3

_SIGNIFICANT_BITS = 16


@dataclass(frozen=True)
class Stretch:
    """`usual` is the first and last time that is no stray, if there are strays.

    `end` is the log's last time and its offset. It is None in a file of a log whose other files are still unread.
    """

    usual: tuple[int, int] | None = None
    end: tuple[int, int] | None = None


def census(times: Indices, offsets: NDArray[np.int32] | None, clock: Clock) -> pl.DataFrame:
    """The `rows` of each date, with their `first` and `last` time and the last one's `offset`.

    Whole numbers are grouped by their leading bits, so that the table stays small however many there are.
    """
    if clock is Clock.TIMESTAMPS:
        group = times // DAY
    else:
        spare = np.maximum(np.frexp(times)[1] - _SIGNIFICANT_BITS, 0)
        group = times >> spare << spare
    rows = pl.DataFrame({"group": group, "first": times, "last": times})
    offset = pl.lit(0, pl.Int32) if offsets is None else pl.Series(offsets)
    return _by_group(rows.with_columns(rows=pl.lit(1, pl.Int64), offset=offset))


def joined(censuses: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return _by_group(pl.concat(censuses))


def _by_group(rows: pl.DataFrame) -> pl.DataFrame:
    figures = pl.min("first"), pl.max("last"), pl.sum("rows"), pl.col("offset").max_by("last")
    return rows.group_by("group").agg(figures).sort("group")


def may_have_strays(times: Indices, span: int, clock: Clock) -> bool:
    """A quick look that spares most logs the census. The times lie within `span` of each other."""
    if clock is Clock.TIMESTAMPS:
        return span > SHORTEST_GAP
    sample = np.sort(times[:: len(times) // 1009 + 1])
    return span > OVER_A_STRETCH_OF_NUMBERS // 2 * int(
        sample[len(sample) * 2 // 3] - sample[len(sample) // 3]
    )


def whole_stretch(census: pl.DataFrame) -> Stretch:
    """With no time taken for a stray."""
    return Stretch(None, (census["last"][-1], census["offset"][-1]))


def usual_stretch(census: pl.DataFrame, clock: Clock) -> Stretch:
    """The stretch without its strays. A placeholder that is isolated is a stray however many rows have it."""
    real = _without_isolated_placeholders(census) if clock is Clock.TIMESTAMPS else census
    stretch = _without_outliers(real, clock)
    if stretch.usual is None and len(real) < len(census):
        return replace(stretch, usual=(real["first"][0], real["last"][-1]))
    return stretch


def _without_isolated_placeholders(census: pl.DataFrame) -> pl.DataFrame:
    """Leave out the well-known placeholders, at either end, that a long gap cuts off from the other dates.

    The gap is to the next date of any kind, so a log with a row on each New Year since 1880 loses none.
    """
    real = np.flatnonzero(~are_placeholder_days(census["group"].to_numpy()))
    if len(real) == 0:
        return census
    gaps = census["first"].to_numpy()[1:] - census["last"].to_numpy()[:-1]
    cuts = np.flatnonzero(gaps > SHORTEST_GAP_IN_A_SMALL_LOG) + 1
    return census[
        int(cuts[cuts <= real[0]].max(initial=0)) : int(cuts[cuts > real[-1]].min(initial=len(census)))
    ]


def _without_outliers(census: pl.DataFrame, clock: Clock) -> Stretch:
    first, last, rows = (census[name].to_numpy() for name in ("first", "last", "rows"))
    total, groups = int(rows.sum()), len(rows)
    low, high = np.searchsorted(rows.cumsum(), [total // 3, total - total // 3 - 1], "right").tolist()
    while True:
        later = _last_usual(first, last, rows, low, high, clock)
        # The same search with time reversed finds the other end.
        end = groups - 1
        earlier = end - _last_usual(-last[::-1], -first[::-1], rows[::-1], end - later, end - low, clock)
        if (earlier, later) == (low, high):
            break
        low, high = earlier, later
    if not 0 < total - rows[low : high + 1].sum() <= total // 3:
        return whole_stretch(census)
    return Stretch((int(first[low]), int(last[high])), (int(last[high]), census["offset"][high]))


def _last_usual(first: Indices, last: Indices, rows: Indices, low: int, high: int, clock: Clock) -> int:
    """The group, from `high` on, after which the rest are strays to a stretch that starts at group `low`."""
    gaps, spans = first[low + 1 :] - last[low:-1], last[low:-1] - first[low]
    beyond = rows.sum() - rows.cumsum()[low:-1]
    outnumbered = beyond * ROWS_FOR_EACH_STRAY <= rows.sum()
    widest, widest_usual = (
        np.maximum.accumulate(np.append(0, one))[:-1] for one in (gaps, gaps * ~outnumbered)
    )
    stands_out = (gaps // OVER_OTHER_GAPS > widest_usual) & (gaps // OVER_GAPS_IN_THE_TAIL > widest)
    if clock is Clock.TIMESTAMPS:
        # Times that lie together are more like a real history than like slips.
        lone = (first[low + 1 :] == last[low + 1 :]) & (gaps > _YEAR)
        few = np.logical_and.accumulate(lone[::-1])[::-1] & (np.arange(len(gaps), 0, -1) <= FEW_TIMES)
        few |= beyond * ROWS_FOR_EACH_FAR_STRAY <= rows.sum()
        apart = outnumbered & (gaps > np.maximum(spans // 2, SHORTEST_GAP))
        apart |= few & (gaps > np.maximum(spans, SHORTEST_GAP_IN_A_SMALL_LOG))
    else:
        apart = outnumbered & (gaps // OVER_A_STRETCH_OF_NUMBERS > spans + 1)
    cuts = np.flatnonzero((apart & stands_out)[high - low :])
    return high + int(cuts[0]) if len(cuts) else len(rows) - 1
