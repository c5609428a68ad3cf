"""Stray times: a few rows far beyond the rest, such as a placeholder 1900-01-01 or a mistyped year.

The times are counted by date. The usual stretch starts as the middle third of the rows, and grows outwards until
it meets a gap that is long by every measure and has only a few rows beyond it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from normdsl.logs.histories import Indices
from normdsl.semantics.core import DAY
from normdsl.semantics.model import Clock

_YEAR = 365 * DAY
# A gap this long is enough in a log that is large beside the rows beyond it; a smaller log needs the longer one.
SHORTEST_GAP, SHORTEST_GAP_IN_A_SMALL_LOG = 2 * _YEAR, 9 * _YEAR
# How many times a gap must exceed the widest among the usual rows, so that a sparse log has no strays.
OVER_OTHER_GAPS = 10
# Whole numbers have no years to go by, so there a gap must be this many times the usual stretch.
OVER_A_STRETCH_OF_NUMBERS = 100
# "A few" is one row in so many, or else the rows of so many dates.
ROWS_FOR_EACH_STRAY, FEW_DATES = 50, 3

_SIGNIFICANT_BITS = 16
# Systems write 1970-01-01 for "unknown" or "not yet", or the turn of a year up to 1900 or from 2099 on.
_LAST_OF_1900, _LAST_OF_2099 = -25_203, 47_481


@dataclass(frozen=True)
class Stretch:
    """`usual` is the first and last time that is no stray, if there are strays.

    `end` is the log's last time and its offset. It is None in a file of a log whose other files are still unread.
    """

    usual: tuple[int, int] | None = None
    end: tuple[int, int] | None = None


def census(times: Indices, offsets: np.ndarray | None, clock: Clock) -> pl.DataFrame:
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
    real = _without_placeholders(census) if clock is Clock.TIMESTAMPS else census
    stretch = _without_outliers(real, clock)
    if stretch.usual is None and len(real) < len(census):
        return replace(stretch, usual=(real["first"][0], real["last"][-1]))
    return stretch


def _without_placeholders(census: pl.DataFrame) -> pl.DataFrame:
    """A well-known placeholder is a stray however many rows have it, if it lies far from all the other dates."""
    day = pl.col("group")
    round_year = day.cast(pl.Date).dt.ordinal_day().is_in([1, 365, 366])
    known = (day <= _LAST_OF_1900) & (round_year | (day.cast(pl.Date).dt.year() == 1899))
    known |= (day == 0) | ((day >= _LAST_OF_2099) & round_year)
    early = pl.col("last") < pl.col("first").filter(~known).min() - SHORTEST_GAP_IN_A_SMALL_LOG
    late = pl.col("first") > pl.col("last").filter(~known).max() + SHORTEST_GAP_IN_A_SMALL_LOG
    return census.filter(~(known & (early | late)).fill_null(False))


def _without_outliers(census: pl.DataFrame, clock: Clock) -> Stretch:
    first, last, rows = (census[name].to_numpy() for name in ("first", "last", "rows"))
    total, groups = int(rows.sum()), len(rows)
    low, high = np.searchsorted(rows.cumsum(), [total // 3, total - total // 3 - 1], "right").tolist()
    while True:
        later = _last_usual(first, last, rows, low, high, clock)
        # The same search with time reversed finds the other end.
        mirrored = -last[::-1], -first[::-1], rows[::-1], groups - 1 - later, groups - 1 - low
        earlier = groups - 1 - _last_usual(*mirrored, clock)
        if (earlier, later) == (low, high):
            break
        low, high = earlier, later
    if not 0 < total - rows[low : high + 1].sum() <= total // 3:
        return whole_stretch(census)
    return Stretch((int(first[low]), int(last[high])), (int(last[high]), census["offset"][high]))


def _last_usual(first: Indices, last: Indices, rows: Indices, low: int, high: int, clock: Clock) -> int:
    """The group, from `high` on, after which the rest are strays to a stretch that starts at group `low`."""
    gaps, spans = first[low + 1 :] - last[low:-1], last[low:-1] - first[low]
    widest = np.maximum.accumulate(np.append(0, gaps))[:-1]
    beyond = rows.sum() - rows.cumsum()[low:-1]
    outnumbered = beyond * ROWS_FOR_EACH_STRAY <= rows.sum()
    if clock is Clock.TIMESTAMPS:
        few = outnumbered | (np.arange(len(gaps), 0, -1) <= FEW_DATES)
        long = gaps > np.maximum(spans, np.where(outnumbered, SHORTEST_GAP, SHORTEST_GAP_IN_A_SMALL_LOG))
    else:
        few, long = outnumbered, gaps // OVER_A_STRETCH_OF_NUMBERS > spans + 1
    cuts = np.flatnonzero((few & long & (gaps // OVER_OTHER_GAPS > widest))[high - low :])
    return high + int(cuts[0]) if len(cuts) else len(rows) - 1
