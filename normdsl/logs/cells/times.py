"""Cells as times: whole numbers, or timestamps with their offsets."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Advice, Mention, Span, error
from normdsl.language.core import DAY, MAX_WHOLE, SECOND
from normdsl.language.model import Clock
from normdsl.logs.cells import stamps, zones
from normdsl.logs.cells.coded import CellError, Floats, Mask, refuse
from normdsl.logs.cells.placeholders import far_placeholders
from normdsl.logs.cells.stamps import Stamps

NO_TIME = zones.NO_TIME
NO_OFFSET = zones.NO_OFFSET
# Placeholders such as 9999-12-31 are read, whatever their offset, though no history can hold them.
_YEAR_10001 = 2_933_263 * DAY
# Access, spreadsheets and strptime keep a time of day alone as one on these days.
_DAYS_ZERO = np.array(["1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01"], "datetime64[D]").view(
    np.int64
)

# The share of midnights that makes a column one of dates, to which a few times of day were added.
_NEARLY_ALL = 0.9

# Timestamps that are written as numbers: the microseconds in their unit, and their value at 1970-01-01.
EPOCHS = {"epoch-s": (SECOND, 0), "epoch-ms": (1000, 0), "excel": (DAY, 25569), "excel-1904": (DAY, 24107)}
ORDERS = tuple(stamps.ORDERS)


@dataclass(frozen=True)
class Times:
    """Whole numbers or microseconds since 1970, with NO_TIME where missing.

    `offset` is in seconds, with NO_OFFSET where none was written; it is None if none was anywhere.
    `bare` marks the dates that have no time of day, and stand as their first instant; it is None if none does.
    """

    values: NDArray[np.int64]
    clock: Clock
    offset: NDArray[np.int32] | None = None
    bare: Mask | None = None

    def missing(self) -> Mask:
        missing: Mask = self.values == NO_TIME
        return missing

    def floats(self) -> Floats:
        return np.where(self.missing(), np.nan, self.values)

    def take(self, rows: NDArray[np.int64] | slice | None) -> Times:
        if rows is None:
            return self
        offset = None if self.offset is None else self.offset[rows]
        return Times(self.values[rows], self.clock, offset, None if self.bare is None else self.bare[rows])

    def local(self) -> NDArray[np.int64]:
        """The times as they were written."""
        return self.values if self.offset is None else _shift(self.values, self.offset, +1)


def _shift(values: NDArray[np.int64], offset: NDArray[np.int32], sign: int) -> NDArray[np.int64]:
    moves = (offset != NO_OFFSET) & (values != NO_TIME)
    shifted: NDArray[np.int64] = (offset * moves) * np.int64(sign * SECOND)
    shifted += values
    return shifted


def _marked(rows: Mask) -> Mask | None:
    return rows if rows.any() else None


def from_stamps(parsed: Stamps, date_format: str | None, text_at: Callable[[int], str]) -> Times:
    """Of parsed texts. `text_at` gives a row's text, should it be at fault."""
    local, offset = parsed.settled(date_format, text_at), parsed.offset
    values = local if offset is None else _shift(local, offset, -1)
    return Times(values, Clock.TIMESTAMPS, offset, _marked(parsed.has(stamps.BARE)))


def from_typed(cells: pl.Series) -> Times:
    """Of dates or datetimes."""
    values = zones.microseconds(cells)
    far = (np.abs(values) >= _YEAR_10001) & (values != NO_TIME)
    refuse(far, "is too large for a time")
    if not isinstance(cells.dtype, pl.Datetime):
        return Times(values, Clock.TIMESTAMPS, None, _marked(values != NO_TIME))
    zone = cells.dtype.time_zone
    return Times(values, Clock.TIMESTAMPS, zones.offsets_at(values, zone) if zone else None)


def from_numbers(values: Floats, date_format: str | None) -> Times:
    missing = np.isnan(values)
    unit, origin = EPOCHS.get(date_format or "", (1, 0))
    scaled = (np.where(missing, origin, values) - origin) * unit
    refuse(np.abs(scaled) >= (_YEAR_10001 if date_format in EPOCHS else MAX_WHOLE), "is too large for a time")
    if date_format not in EPOCHS:
        advice = Advice(
            "if these are timestamps, use ", Mention("date_format"), " with epoch-s, epoch-ms or excel"
        )
        refuse(scaled != np.floor(scaled), "is neither a whole number nor a date", advice)
        return Times(np.where(missing, NO_TIME, scaled.astype(np.int64)), Clock.WHOLE)
    # A spreadsheet's fraction of a day is only meant to the second.
    grain = SECOND if unit == DAY else 1
    rounded = np.where(missing, NO_TIME, np.round(scaled / grain).astype(np.int64) * grain)
    if unit == DAY:
        return Times(rounded, Clock.TIMESTAMPS, None, _bare_day_numbers(values, rounded))
    return Times(rounded, Clock.TIMESTAMPS, np.zeros(len(values), np.int32))


def _bare_day_numbers(numbers: Floats, values: NDArray[np.int64]) -> Mask | None:
    """Which of a spreadsheet's day numbers are dates with no time of day.

    The whole ones are, unless some other time of day is as common: then they are real midnights.
    """
    whole = numbers == np.floor(numbers)
    others = values[~whole & (values != NO_TIME)] % DAY // SECOND
    return whole if np.count_nonzero(whole) > np.bincount(others).max(initial=0) else None


def overlaid(layers: Sequence[Times]) -> Times:
    """The times of a mixed column, from those of each of its types."""
    filled = [layer for layer in layers if not layer.missing().all()] if len(layers) > 1 else layers
    if len(filled) < 2:
        return (filled or layers)[0]
    count = len(filled[0].values)
    offset, bare = np.full(count, NO_OFFSET, np.int32), np.zeros(count, bool)
    for layer in filled:
        known = ~layer.missing()
        if layer.clock is Clock.WHOLE and any(other.clock is not Clock.WHOLE for other in filled):
            refuse(
                known,
                "is a number among dates",
                Advice("if it is a day's number, use ", Mention("date_format", "excel")),
            )
        if layer.offset is not None:
            offset[known] = layer.offset[known]
        if layer.bare is not None:
            bare |= layer.bare
    values = np.maximum.reduce([layer.values for layer in filled])
    return Times(values, filled[0].clock, offset if (offset != NO_OFFSET).any() else None, _marked(bare))


def without(times: Times, rows: Mask) -> Times:
    """With these rows missing."""
    bare = None if times.bare is None else _marked(times.bare & ~rows)
    return replace(times, values=np.where(rows, NO_TIME, times.values), bare=bare)


def are_mostly_midnights(times: Times) -> bool:
    """Whether nine in ten timestamps are at midnight, as in a column of dates that was stored as timestamps.

    Placeholders such as 9999-12-31 23:59:59 do not count. A sample is tried first, and rules out most columns.
    """
    if times.clock is Clock.WHOLE:
        return False
    sample = times.take(slice(None, None, len(times.values) // 1009 + 1))
    for part, least in ((sample, _NEARLY_ALL / 2), (times, _NEARLY_ALL)):
        local = part.local()[~part.missing()]
        at_midnight = local % DAY == 0
        if not at_midnight.all() and (
            not at_midnight.any() or at_midnight[~far_placeholders(local)].mean() < least
        ):
            return False
    return len(local) > 0


def refuse_dateless(times: Times) -> None:
    """A time of day alone is no timestamp, though a program may have given it its day 0."""
    if times.clock is Clock.WHOLE:
        return
    # The first few usually tell.
    for part in (times.take(slice(100)), times):
        local = part.local()[~part.missing()]
        if not np.isin(local // DAY, _DAYS_ZERO).all():
            return
    if (local % DAY).any():
        refuse(~times.missing(), *stamps.NO_DATE)


def in_zone(times: Times, zone: str | None) -> tuple[Times, Mask | None]:
    """The timestamps on a zone's clocks. Also, which of those that had no offset its clocks showed twice.

    A time with an offset keeps its instant. A time without one, and a bare date, keep what was written.
    """
    if times.clock is Clock.WHOLE:
        return times, None
    if zone is None and (times.offset is None or times.offset.min(initial=0) != NO_OFFSET):
        return times, None
    known = ~times.missing()
    floating = known if times.offset is None else known & (times.offset == NO_OFFSET)
    if zone is None:
        assert times.offset is not None
        refuse(
            floating,
            "has no offset, though other times have one",
            Advice("name its zone with ", Mention("timezone")),
        )
        return replace(times, offset=np.where(known, times.offset, np.int32(0))), None
    bare = np.zeros(len(known), bool) if times.bare is None else times.bare
    floating = floating | bare
    values, twice = times.values, None
    offset, moved = np.zeros(len(known), np.int32), known & (bare | ~floating)
    if floating.any():
        local = np.where(floating, times.local(), NO_TIME)
        first, twice = zones.instants(local, zone, bare)
        refuse(floating & (first == NO_TIME), zones.skipped(zone), Advice("check ", Mention("timezone")))
        values, offset = np.where(floating, first, values), ((local - first) // SECOND).astype(np.int32)
    offset[moved] = zones.offsets_at(values[moved], zone)
    return replace(times, values=values, offset=offset), twice


def literal(text: str, date_format: str | None, zone: str | None, place: Span | None = None) -> Times:
    """One time that the user typed: as the log writes its own, or year first."""
    text = text.strip()
    try:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) and "%" not in (date_format or ""):
            result = from_numbers(np.array([float(text)]), date_format)
        else:
            result = from_stamps(stamps.parse(pl.Series([text]), date_format), date_format, lambda _: text)
        refuse(result.missing(), "is not a time")
        result = in_zone(result, zone)[0]
        return replace(result, values=result.values.clip(1 - MAX_WHOLE, MAX_WHOLE - 1))
    except CellError as problem:
        raise error(f"`{text}` {problem.problem}", place, "write a time as `2024-01-31 08:00`") from None


def concatenate(columns: Sequence[Times], subject: str, place: Span | None = None) -> Times:
    """Times from several columns, which must be comparable."""
    if len(columns) == 1:
        return columns[0]
    filled = [column for column in columns if not column.missing().all()] or columns[:1]
    if len({column.clock for column in filled}) > 1:
        raise error(f"{subject} mix whole-number times and timestamps", place)
    if len({column.offset is None for column in filled}) > 1:
        advice = Advice("name the zone of those that have none, with ", Mention("timezone"))
        raise error(f"{subject} mix times with offsets and times without", place, advice)
    values = np.concatenate([column.values for column in columns])
    bare = None
    if any(column.bare is not None for column in columns):
        bare = np.concatenate([np.zeros(len(c.values), bool) if c.bare is None else c.bare for c in columns])
    if filled[0].offset is None:
        return Times(values, filled[0].clock, None, bare)
    offsets = [np.zeros(len(c.values), np.int32) if c.offset is None else c.offset for c in columns]
    return Times(values, filled[0].clock, np.concatenate(offsets), bare)
