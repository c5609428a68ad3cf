"""Between a time zone's clocks and instants, both in microseconds since 1970."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.language.core import DAY, SECOND
from normdsl.logs.cells.coded import Mask
from normdsl.logs.cells.typed import fixed_offset

NO_TIME = np.iinfo(np.int64).min
NO_OFFSET = np.iinfo(np.int32).min


def microseconds(stamps: pl.Series) -> NDArray[np.int64]:
    counts = stamps.to_physical() if stamps.dtype == pl.Datetime("us") else stamps.dt.epoch("us")
    return (counts.fill_null(NO_TIME) if counts.has_nulls() else counts).to_numpy()


def as_datetimes(values: NDArray[np.int64]) -> pl.Series:
    """With null for NO_TIME."""
    counts = pl.Series(values)
    return (counts.replace(NO_TIME, None) if counts.min() == NO_TIME else counts).cast(pl.Datetime("us"))


def offsets_at(values: NDArray[np.int64], zone: str) -> NDArray[np.int32]:
    """How many seconds the zone's clocks were ahead at these instants."""
    if (offset := fixed_offset(zone)) is not None:
        return np.full(len(values), offset, np.int32)
    local = as_datetimes(values).dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return ((microseconds(local) - values) // SECOND).astype(np.int32)


def instants(local: NDArray[np.int64], zone: str, bare: Mask) -> tuple[NDArray[np.int64], Mask]:
    """When the zone's clocks first showed these times, or NO_TIME if never; and which they showed twice.

    A midnight stands for the first instant of its day, even if the clocks skipped it. A `bare` date is never twice.
    """
    if (offset := fixed_offset(zone)) is not None:
        return np.where(local == NO_TIME, NO_TIME, local - offset * SECOND), np.zeros(len(local), bool)
    shown = as_datetimes(local).dt
    first, last = (
        microseconds(shown.replace_time_zone(zone, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    twice = (first != last) & ~bare
    gaps = np.flatnonzero((first == NO_TIME) & (local != NO_TIME))
    if (gaps := gaps[local[gaps] % DAY == 0]).size:
        # The day began when it would have by the offset of the day before.
        first = first.copy()
        first[gaps] = local[gaps] - offsets_at(local[gaps] - DAY, zone) * np.int64(SECOND)
    return first, twice


def skipped(zone: str) -> str:
    return f"never came in {zone}, where the clocks went forward"
