"""Cells as times: whole numbers, or timestamps that keep the offsets they were written with."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Span, error
from normdsl.logs.cells import CellError, Coded, Floats, Mask, categorical, refuse, tidy
from normdsl.semantics.core import DAY, SECOND
from normdsl.semantics.model import Clock

NO_TIME = np.iinfo(np.int64).min
NO_OFFSET = np.iinfo(np.int32).min
LARGEST = 2**53
# Placeholders such as 9999-12-31 are read, whatever their offset, though no history can hold them.
_YEAR_10001 = 2_933_263 * DAY

# Timestamps that are written as numbers: the microseconds in their unit, and their value at 1970-01-01.
EPOCHS = {"epoch-s": (SECOND, 0), "epoch-ms": (1000, 0), "excel": (DAY, 25569)}
ORDERS = ("day-first", "month-first")

_MONTHS = "january february march april may june july august september october november december"
DATE = r"^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[-/. ]+[a-z]{3,9}[-/., ]+\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})"
_ZONE = r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)?$"
_CLOCK = (
    r"(?-u)^(?P<matched>)(?:[t ,:_]+(?P<hour>\d\d?)[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d)(?:[.,](?P<part>\d+))?)?)?"
    r" ?(?P<half>am|pm)? ?" + _ZONE
)
_YEAR_FIRST = re.compile(r"\d{4}([-/])\d\d\1\d\d(?:([ T])\d\d:\d\d(:\d\d)?)?")
_FORMAT_HELP = "correct it, or give its pattern, as in `--date-format '%d/%m/%y %H:%M'`"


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


def _from_local(local: NDArray[np.int64], offset: NDArray[np.int32]) -> Times:
    if (offset == NO_OFFSET).all():
        return Times(local, Clock.TIMESTAMPS)
    return Times(_shift(local, offset, -1), Clock.TIMESTAMPS, offset)


def _microseconds(stamps: pl.Series) -> NDArray[np.int64]:
    return stamps.dt.epoch("us").fill_null(NO_TIME).to_numpy()


def quick_reader(cells: pl.Expr, sample: pl.Series, date_format: str | None) -> pl.Expr | None:
    """A fast way to read timestamps that are written like the first few. It may raise on one that is not.

    What Polars reads slowly (fractions and offsets) or cannot settle (day or month first) is kept as text,
    cut into pieces of which few are distinct.
    """
    written = sample.drop_nulls()
    if written.len() == 0:
        return None
    if date_format and "%" in date_format:
        plain = not re.search("%[.:#]?[fzZ+]", date_format)
        return cells.str.to_datetime(date_format, time_unit="us", cache=False) if plain else None
    match = _YEAR_FIRST.match(written[0])
    if match is None:
        pieces = cells.str.splitn(" ", 2).cast(
            pl.Struct({"field_0": categorical(), "field_1": categorical()})
        )
        return pieces if written.str.contains(r"^\d\d?[-/.]\w+[-/.]\d{4} ").all() else None
    mark, gap, seconds = match.groups()
    layout = f"%Y{mark}%m{mark}%d" + (f"{gap}%H:%M" if gap else "") + (":%S" if seconds else "")
    if (written.str.len_bytes() == match.end()).all():
        return cells.str.to_datetime(layout, time_unit="us", cache=False)
    if not seconds or written.str.contains("(?i)[ap]m").any():
        return None
    head = cells.str.slice(0, match.end()).str.to_datetime(layout, time_unit="us", cache=False)
    return pl.struct(head=head, tail=cells.str.slice(match.end()).cast(categorical()))


def from_typed(cells: pl.Series, date_format: str | None) -> Times:
    """Of dates, datetimes, or what `quick_reader` gave."""
    if isinstance(cells.dtype, pl.Struct):
        heads, tails = cells.struct[0], Coded.of(cells.struct[1])
        if heads.dtype == pl.Datetime:
            start, lead = _microseconds(heads), "t0:00:00"
        else:
            dates = Coded.of(heads)
            dates = replace(dates, values=dates.values.str.to_lowercase())
            dates.refuse(~dates.values.str.contains(f"{DATE}$"), "is not a date")
            start, lead = _midnights(dates, date_format), " "
        return _with_clocks(
            start, Coded(tails.codes, lead + tails.values.str.to_lowercase().str.strip_chars_end())
        )
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        offsets = (cells.dt.base_utc_offset() + cells.dt.dst_offset()).dt.total_seconds()
        return Times(_microseconds(cells), Clock.TIMESTAMPS, offsets.cast(pl.Int32).fill_null(0).to_numpy())
    return Times(_microseconds(cells), Clock.TIMESTAMPS)


def from_numbers(values: Floats, date_format: str | None) -> Times:
    missing = np.isnan(values)
    unit, origin = EPOCHS.get(date_format or "", (1, 0))
    scaled = (np.where(missing, origin, values) - origin) * unit
    refuse(np.abs(scaled) >= (_YEAR_10001 if date_format in EPOCHS else LARGEST), "is too large for a time")
    if date_format not in EPOCHS:
        advice = "if these are timestamps, use `--date-format` with epoch-s, epoch-ms or excel"
        refuse(scaled != np.floor(scaled), "is neither a whole number nor a date", advice)
        return Times(np.where(missing, NO_TIME, scaled.astype(np.int64)), Clock.WHOLE)
    # A spreadsheet's fraction of a day is only meant to the second.
    grain = SECOND if date_format == "excel" else 1
    stamps = np.where(missing, NO_TIME, np.round(scaled / grain).astype(np.int64) * grain)
    return Times(
        stamps, Clock.TIMESTAMPS, None if date_format == "excel" else np.zeros(len(values), np.int32)
    )


def from_text(cells: Coded, date_format: str | None) -> Times:
    """Timestamps in any usual spelling. The column must settle day or month first, unless `date_format` does."""
    text = tidy(cells.values)
    if date_format and "%" in date_format:
        return _by_pattern(cells, text, date_format)
    dates = text.str.extract(DATE, 0)
    advice = "join it to the column of dates, as in `--time date+time`"
    cells.refuse(text.str.contains(r"^\d\d?:\d\d").fill_null(False), "has no date", advice)
    cells.refuse(dates.is_null() & text.is_not_null(), "is not a date or a time", _FORMAT_HELP)

    def per_row(texts: pl.Series) -> Coded:
        distinct = Coded.of(texts)
        return Coded(cells.spread(distinct.codes, -1), distinct.values)

    return _with_clocks(_midnights(per_row(dates), date_format), per_row(text.str.strip_prefix(dates)))


def _by_pattern(cells: Coded, text: pl.Series, pattern: str) -> Times:
    written = cells.values.str.strip_chars()
    offset = np.full(written.len(), NO_OFFSET, np.int32)
    layout, zoned = re.subn(r" ?%[:#]?z$", "", re.sub("[.,]%f", "%.f", pattern).replace("%f", "%6f"))
    if zoned:
        offset = _offsets(text.str.extract_groups(_ZONE).struct.unnest())
        written = written.str.replace(f"(?i) ?{_ZONE}", "")
    if ",%f" in pattern:
        written = written.str.replace(r",(\d+)$", ".$1")
    try:
        stamps = written.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as problem:
        raise CellError(0, f"cannot be read with `{pattern}`", str(problem).splitlines()[0]) from None
    # Other columns may be written year first, which needs no pattern and cannot be mistaken.
    unread = stamps.is_null() & text.is_not_null()
    if stamps.count() == 0 and text.str.contains(r"^\d{4}-").all():
        return from_text(cells, None)
    cells.refuse(unread, f"does not fit the date format `{pattern}`")
    return _from_local(cells.spread(_microseconds(stamps), NO_TIME), cells.spread(offset, NO_OFFSET))


def _midnights(dates: Coded, order: str | None) -> NDArray[np.int64]:
    parts = [re.findall(r"\d+|[a-z]+", text) for text in dates.values]
    short = np.array([all(len(part) != 4 or part.isalpha() for part in triple) for triple in parts], bool)
    dates.refuse(short, "has no four-digit year", _FORMAT_HELP)
    readings = {name: np.array([_midnight(triple, name) for triple in parts], np.int64) for name in ORDERS}
    unread = {name: days == NO_TIME for name, days in readings.items()}
    dates.refuse(unread["day-first"] & unread["month-first"], "is not a date in the calendar")
    if order not in ORDERS:
        order = min(ORDERS, key=lambda name: unread[name].sum())
        # Only the day is ever written first between points.
        dotted = dates.values.str.contains(".", literal=True).all()
        if not dotted and not any(mask.any() for mask in unread.values()):
            advice = "say which, with `--date-format day-first` or `--date-format month-first`"
            differ = readings["day-first"] != readings["month-first"]
            dates.refuse(differ, "may have the day or the month first", advice)
    dates.refuse(unread[order], f"is not a {order} date", "write all of a column's dates in one order")
    return dates.spread(readings[order], NO_TIME)


def _midnight(parts: list[str], order: str) -> int:
    day, month, year = reversed(parts) if len(parts[0]) == 4 and parts[0].isdigit() else parts
    if day.isalpha() or (order == "month-first" and month.isdigit() and year is parts[2]):
        day, month = month, day
    named = [number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)]
    try:
        return (date(int(year), named[0] if named else int(month), int(day)) - date(1970, 1, 1)).days * DAY
    except ValueError:
        return NO_TIME


def _with_clocks(starts: NDArray[np.int64], rests: Coded) -> Times:
    """Dates with the time of day and the offset that follow each."""
    parts = rests.values.str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second = (
        parts[name].cast(pl.Int64, strict=False).fill_null(0) for name in ("hour", "minute", "second")
    )
    twelve = parts["half"].is_not_null()
    unread = parts["matched"].is_null() | (hour > 23) | (twelve & (hour > 12))
    rests.refuse(unread, "has no readable time of day", _FORMAT_HELP)
    hour = (hour % 12 + (parts["half"] == "pm").cast(pl.Int64) * 12).zip_with(twelve, hour)
    fraction = parts["part"].str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64, strict=False).fill_null(0)
    clock = ((hour * 60 + minute) * 60 + second) * SECOND + fraction
    offsets = _offsets(parts)
    values = rests.spread(_shift(clock.to_numpy(), offsets, -1), 0)
    values += starts
    return Times(
        values, Clock.TIMESTAMPS, None if (offsets == NO_OFFSET).all() else rests.spread(offsets, NO_OFFSET)
    )


def _offsets(parts: pl.DataFrame) -> NDArray[np.int32]:
    hours, minutes = (pl.col(name).cast(pl.Int32, strict=False).fill_null(0) for name in ("hours", "minutes"))
    seconds = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-60).otherwise(60)
    written = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
    return (
        parts.select(pl.when(written).then(seconds).otherwise(NO_OFFSET).cast(pl.Int32))
        .to_series()
        .to_numpy()
    )


def in_zone(times: Times, zone: str | None) -> tuple[Times, Mask | None]:
    """Give the timestamps that have no offset that of a zone. Also, which of them its clocks showed twice."""
    if times.clock is Clock.WHOLE or (times.offset is None and zone is None):
        return times, None
    if times.offset is not None and times.offset.min(initial=0) != NO_OFFSET:
        return times, None
    offset = np.full(len(times.values), NO_OFFSET, np.int32) if times.offset is None else times.offset
    bare = (offset == NO_OFFSET) & ~times.missing()
    if zone is None or not bare.any():
        refuse(bare, "has no offset, though other times have one", "name its zone with `--timezone`")
        return replace(times, offset=np.where(offset == NO_OFFSET, np.int32(0), offset)), None
    local = pl.Series(np.where(bare, times.values, 0)).cast(pl.Datetime("us"))
    first, last = (
        _microseconds(local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    refuse(first == NO_TIME, f"never came in {zone}, where the clocks went forward", "check `--timezone`")
    offset = np.where(bare, (times.values - first) // SECOND, np.where(offset == NO_OFFSET, 0, offset))
    return Times(np.where(bare, first, times.values), times.clock, offset.astype(np.int32)), first != last


def literal(text: str, date_format: str | None, zone: str | None, place: Span | None = None) -> Times:
    """One time that the user typed: as the log writes its own, or year first."""
    text = text.strip()
    try:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) and "%" not in (date_format or ""):
            result = from_numbers(np.array([float(text)]), date_format)
        else:
            result = from_text(Coded.of(pl.Series([text])), date_format)
        refuse(result.missing(), "is not a time")
        result = in_zone(result, zone)[0]
        return replace(result, values=result.values.clip(1 - LARGEST, LARGEST - 1))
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
        advice = "name the zone of those that have none, with `--timezone`"
        raise error(f"{subject} mix times with offsets and times without", place, advice)
    values = np.concatenate([column.values for column in columns])
    bare = None
    if any(column.bare is not None for column in columns):
        bare = np.concatenate([np.zeros(len(c.values), bool) if c.bare is None else c.bare for c in columns])
    if filled[0].offset is None:
        return Times(values, filled[0].clock, None, bare)
    offsets = [np.zeros(len(c.values), np.int32) if c.offset is None else c.offset for c in columns]
    return Times(values, filled[0].clock, np.concatenate(offsets), bare)
