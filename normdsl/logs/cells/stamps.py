"""Texts as timestamps.

Polars parses every cell, by a strptime pattern. Patterns are found from examples: first the commonest in a sample,
then one for each shape among the cells that are left. Nothing is refused then, since a row may yet be filtered out.
What only the whole column can tell, such as whether the day or the month comes first, waits for `Stamps.settled`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Advice, Mention
from normdsl.language.core import DAY, SECOND
from normdsl.logs.cells.coded import CellError, Coded, Mask, look_up, refuse
from normdsl.logs.cells.parsing import tidy
from normdsl.logs.cells.typed import is_zone
from normdsl.logs.cells.zones import NO_OFFSET, NO_TIME, as_datetimes, instants, microseconds, skipped
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, first_line

# A cell's flags. One that reads 24:00 stands as 00:00 until it is known which of its numbers is the day.
BARE, DAY_FIRST, MONTH_FIRST, UNDOTTED, END_OF_DAY, TWICE, UNREAD = (np.uint8(1 << bit) for bit in range(7))
ORDERS = {"day-first": DAY_FIRST, "month-first": MONTH_FIRST}

NUMERIC_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
_DATE_WITH_MONTH_NAME = r"\d{1,2}[-/. ]+[a-z]{3,9}[-/., ]+\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4}"
# A text in lower case that starts with a date.
DATE = f"^(?:{NUMERIC_DATE}|{_DATE_WITH_MONTH_NAME})"
_CLOCK = r"[t ,:_]+\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,](?P<fraction>\d+))?)?(?P<half> ?[ap]m)?"
_ZONE = (
    r" ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>[01]\d|2[0-3]|\d(?=:)|(?<=[ct].)\d)"
    r"(?::?(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?)?(?: [a-z]{3,5})?)?"
    r"(?: ?[\[(]!?(?P<name>[^\])]+)[\])](?:\[[^\]]*\])*)?$"
)
_FLAGS = re.IGNORECASE | re.ASCII
_STAMP = re.compile(f"(?P<date>{DATE})(?P<clock>{_CLOCK})?(?P<zone>{_ZONE})", _FLAGS)
_HOUR = re.compile(r"%[-_0]?[HIklTRrXcs]")
# A date with no space in it, and a clock that has few distinct values.
_DAY_AND_CLOCK = re.compile(r"(\S+) (%-?[HI].%M(?:.%S)?(?: ?%p)?)")
_24_00 = r"(\d[Tt ,_]+|\d{4}:|^\d{8})24([:.]?00(?:[:.]?00(?:[.,]0+)?)?(?:$| ?[-+A-Za-z\[(]))"
# Spellings that strptime does not know, and the same in those that it does.
_RESPELLINGS = {
    "−": "-",
    r"(\d\d[:.]?\d\d[:.]?\d\d),(\d)": "${1}.${2}",
    r"(?i)\bsept\b": "sep",
    r"(?i)([t ])0?0([:.][\d:.]+ ?[ap]m)": "${1}12${2}",
    _24_00: "${1}00${2}",
}
_YEAR_1000 = -354_285 * DAY
_EXAMPLES, _WIDTH_EXAMPLES = 16, 5000
# One row in so many usually settles the order of day and month.
_STRIDE = 101
_FORMAT_HELP = Advice(
    "correct it, or give its pattern, as in ", Mention("date_format", "%d/%m/%y %H:%M", quoted=True)
)
NO_DATE = "has no date", Advice("join it to the column of dates, as in ", Mention("time", "date+time"))


class _Layout(NamedTuple):
    """A pattern for all but the last characters of a text, which give its zone."""

    pattern: str
    zone_length: int
    flags: np.uint8


@dataclass(frozen=True)
class Stamps:
    """Each cell's time on its own clock, its offset (None if no cell has one) and its flags."""

    local: NDArray[np.int64]
    offset: NDArray[np.int32] | None
    flags: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.local)

    def offsets(self) -> NDArray[np.int32]:
        return np.full(len(self), NO_OFFSET, np.int32) if self.offset is None else self.offset

    def has(self, flags: np.uint8) -> Mask:
        marked: Mask = self.flags & flags != 0
        return marked

    def fit_one_order(self) -> bool:
        """Whether any date with its year last has a day above 12, and so could not be read in the other order."""
        ordered = self.local[self.has(DAY_FIRST | MONTH_FIRST)]
        return bool((as_datetimes(ordered).dt.day() > 12).any())

    def blank(self) -> Mask:
        blank: Mask = (self.local == NO_TIME) & ~self.has(UNREAD)
        return blank

    def take(self, rows: NDArray[np.signedinteger]) -> Stamps:
        """Some of the rows. Row -1 is empty."""
        return Stamps(
            look_up(np.append(self.local, NO_TIME), rows),
            None if self.offset is None else look_up(np.append(self.offset, np.int32(NO_OFFSET)), rows),
            look_up(np.append(self.flags, np.uint8(0)), rows),
        )

    @staticmethod
    def concatenate(parts: Sequence[Stamps]) -> Stamps:
        zoned = any(part.offset is not None for part in parts)
        return Stamps(
            np.concatenate([part.local for part in parts]),
            np.concatenate([part.offsets() for part in parts]) if zoned else None,
            np.concatenate([part.flags for part in parts]),
        )

    def settled(self, date_format: str | None, text_at: Callable[[int], str]) -> NDArray[np.int64]:
        """The local times, with all dates in one order. The column must settle which, unless `date_format` does."""
        seen = np.bitwise_or.reduce(self.flags)
        if seen & UNREAD:
            row = int(self.has(UNREAD).argmax())
            raise CellError(row, *_fault(text_at(row), date_format))
        local = self.local
        if seen & (DAY_FIRST | MONTH_FIRST) and date_format not in ORDERS and not is_pattern(date_format):
            local = self._in_one_order(seen)
        return local + self.has(END_OF_DAY) * DAY if seen & END_OF_DAY else local

    def _in_one_order(self, seen: np.uint8) -> NDArray[np.int64]:
        is_mixed = seen & DAY_FIRST and seen & MONTH_FIRST
        if not is_mixed and Stamps(self.local[::_STRIDE], None, self.flags[::_STRIDE]).fit_one_order():
            return self.local
        dates = as_datetimes(self.local)
        days = dates.dt.day().fill_null(0).to_numpy()
        certain = {name: self.has(flag) & (days > 12) for name, flag in ORDERS.items()}
        order, other = sorted(ORDERS, key=lambda name: -np.count_nonzero(certain[name]))
        refuse(certain[other], f"is not a {order} date", "write all of a column's dates in one order")
        # Only the day is ever written first between points.
        if seen & UNDOTTED and not certain[order].any():
            advice = Advice(
                "say which, with ",
                Mention("date_format", "day-first"),
                " or ",
                Mention("date_format", "month-first"),
            )
            differ = self.has(DAY_FIRST | MONTH_FIRST) & (days != dates.dt.month().fill_null(0).to_numpy())
            refuse(differ, "may have the day or the month first", advice)
        if not seen & ORDERS[other]:
            return self.local
        local, rows = self.local.copy(), np.flatnonzero(self.has(ORDERS[other]))
        wrong = dates.gather(rows)
        local[rows] = microseconds(wrong.dt.replace(month=wrong.dt.day(), day=wrong.dt.month()))
        return local


def is_pattern(date_format: str | None) -> bool:
    return "%" in (date_format or "")


def are_dates(texts: pl.Series, date_format: str | None, missing: Collection[str] | None) -> bool | None:
    """Whether a sample of a column of times has dates rather than numbers, or None if it has neither."""
    written = tidy(texts, missing).drop_nulls()
    if written.len() == 0:
        return None
    numeric = written.str.contains(r"^[\d.,e+ -]+$") & ~written.str.contains(DATE)
    return is_pattern(date_format) or 2 * numeric.sum() <= written.len()


def parse(texts: pl.Series, date_format: str | None, missing: Collection[str] | None = None) -> Stamps:
    """Timestamps in any usual spelling, or by the pattern that `date_format` gives."""
    written = texts.drop_nulls() if texts.has_nulls() else texts
    examples = written.gather_every(written.len() // _EXAMPLES + 1)
    usual = Counter(layout for text in examples for layout in _layouts(text, date_format)).most_common(1)
    stamps = _by_layout(texts, usual[0][0] if usual else None)
    if len(stamps) == 0 or stamps.local.min() > NO_TIME:
        return stamps
    rows = np.flatnonzero((stamps.local == NO_TIME) & texts.is_not_null().to_numpy())
    return _with_the_rest(stamps, rows, texts.gather(rows), date_format, missing) if len(rows) else stamps


def _with_the_rest(
    stamps: Stamps, rows: Indices, texts: pl.Series, date_format: str | None, missing: Collection[str] | None
) -> Stamps:
    distinct = Coded.of(texts)
    written = distinct.values.str.normalize("NFKC").str.strip_chars()
    rest = _by_shape(written, tidy(written, missing).is_not_null(), date_format).take(distinct.codes)
    local, offset, flags = stamps.local.copy(), stamps.offsets().copy(), stamps.flags.copy()
    local[rows], offset[rows], flags[rows] = rest.local, rest.offsets(), rest.flags
    return Stamps(local, offset if (offset != NO_OFFSET).any() else None, flags)


def _by_shape(written: pl.Series, filled: pl.Series, date_format: str | None) -> Stamps:
    """Texts that differ only in their digits are parsed together."""
    texts = written
    for spelling, known in _RESPELLINGS.items():
        texts = texts.str.replace(spelling, known)
    local, offset = np.full(texts.len(), NO_TIME), np.full(texts.len(), NO_OFFSET, np.int32)
    flags = filled.to_numpy() * UNREAD
    table = pl.DataFrame({"shape": texts.str.replace_many(list("123456789"), ["0"] * 9)}).with_row_index()
    table = table.with_columns(ends_day=written.str.contains(_24_00))
    dated = texts.str.contains(r"\d" if is_pattern(date_format) else f"(?i){DATE}")
    for shape, ends_day, group in (
        table.filter(filled & dated).group_by("shape", "ends_day").all().iter_rows()
    ):
        rows = np.array(group)
        for layout in _layouts(shape, date_format):
            part = _by_layout(texts.gather(rows), layout._replace(flags=layout.flags | END_OF_DAY * ends_day))
            read = part.local != NO_TIME
            done, rows = rows[read], rows[~read]
            local[done], offset[done], flags[done] = part.local[read], part.offsets()[read], part.flags[read]
            if len(rows) == 0:
                break
    return Stamps(local, offset, flags)


def _layouts(text: str, date_format: str | None) -> list[_Layout]:
    """The ways to read texts like this one, the likelier first."""
    found = _found_layouts(text)
    if date_format in ORDERS:
        (other,) = (flag for name, flag in ORDERS.items() if name != date_format)
        return [layout for layout in found if not layout.flags & other]
    if date_format is None or not is_pattern(date_format):
        return found
    pattern = re.sub("[.,]%f", "%.f", date_format.replace("%+", "%Y-%m-%dT%H:%M:%S.%f%z"))
    pattern, zoned = re.subn(r" ?(%[:#]?z|Z|UTC|GMT)$", "", pattern.replace("%f", "%6f"))
    zone = re.search(_ZONE, text, _FLAGS) if zoned else None
    hour = _HOUR.search(pattern)
    order = DAY_FIRST if re.match(r"%-?[dem]\W*%-?[dem]", pattern) else np.uint8(0)
    layouts = [_Layout(pattern, len(zone[0]) if zone else 0, order if hour else order | BARE)]
    if hour and (date := pattern[: hour.start()].rstrip("T ,:_")):
        layouts.append(_Layout(date, 0, order | BARE))
    # Other columns may be written year first, which needs no pattern and cannot be mistaken.
    if not re.match(r"%Y\W%d", pattern):
        layouts += [layout for layout in found if layout.pattern.startswith("%Y-")]
    return layouts


def _found_layouts(text: str) -> list[_Layout]:
    if not (match := _STAMP.fullmatch(text)):
        return []
    fraction = len(match["fraction"] or "")
    clock = ["%I" if match["half"] else "%H", "%M", "%S", f"%{fraction}f" if fraction in (3, 6, 9) else "%f"]
    # Polars is much faster on a fraction of a fixed length.
    time = _filled(r"\d+", match["clock"] or "", clock).replace(".%f", "%.f")
    if ",%f" in time:
        # Polars would count nanoseconds, so such a text waits to be respelt.
        return []
    time = re.sub("(?i)[ap]m", "%p", time)
    first, second, third = re.findall(r"\d+|[A-Za-z]+", match["date"])
    month = "%m" if (first + second).isdigit() else "%b" if 3 in (len(first), len(second)) else "%B"
    undotted = np.uint8(0) if "." in match["date"] else UNDOTTED
    orders: list[tuple[list[str], np.uint8]] = []
    if first.isdigit() and len(first) == 4:
        orders = [(["%Y", "%m", "%d"], np.uint8(0))]
    elif len(third) == 4 and month != "%m":
        orders = [([month, "%d", "%Y"] if first.isalpha() else ["%d", month, "%Y"], np.uint8(0))]
    elif len(third) == 4:
        if int(second) <= 12:
            orders.append((["%d", "%m", "%Y"], DAY_FIRST | undotted))
        if int(first) <= 12:
            orders.append((["%m", "%d", "%Y"], MONTH_FIRST | undotted))
    return [
        _Layout(
            _filled(r"\d+|[A-Za-z]+", match["date"], order) + time,
            len(match["zone"]),
            flags if time else flags | BARE,
        )
        for order, flags in orders
    ]


def _filled(field: str, text: str, directives: Sequence[str]) -> str:
    """The text with a directive in the place of each field."""
    unused = iter(directives)
    return re.sub(field, lambda _: next(unused), text)


def _strptime(texts: pl.Series, pattern: str) -> pl.Series:
    parsed = pl.first().str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return texts.to_frame().lazy().select(parsed).collect().to_series()


def _local_times(texts: pl.Series, pattern: str) -> NDArray[np.int64]:
    """Polars is slow on fields of no fixed width, so there it gets each distinct date and clock only once."""
    halves = _DAY_AND_CLOCK.fullmatch(pattern)
    widths = texts.head(_WIDTH_EXAMPLES).str.len_bytes()
    if not halves or widths.min() == widths.max():
        return microseconds(_strptime(texts, pattern))
    days, clocks = map(Coded.of, texts.str.splitn(" ", 2).struct.unnest())
    midnights = days.spread(microseconds(_strptime(days.values, halves[1])), NO_TIME)
    since = clocks.spread(microseconds(_strptime("1970-01-01 " + clocks.values, f"%F {halves[2]}")), NO_TIME)
    return np.where(np.minimum(midnights, since) == NO_TIME, NO_TIME, midnights + since)


def _by_layout(texts: pl.Series, layout: _Layout | None) -> Stamps:
    """The cells that fit a layout, and NO_TIME for the others."""
    local = None
    if layout:
        with suppress(*POLARS_FAILURES):
            heads = texts.str.head(-layout.zone_length) if layout.zone_length else texts
            if ".%M" in layout.pattern:
                # A spreadsheet takes 8.30 for a number and saves 8.3, which Polars would read as 8:03.
                heads = heads.set(heads.str.contains(r"[T ]\d\d?\.\d$").fill_null(False), None)
            local = _local_times(heads, layout.pattern)
    if layout is None or local is None:
        return Stamps(np.full(texts.len(), NO_TIME), None, np.zeros(texts.len(), np.uint8))
    offset = np.zeros(texts.len(), np.int32) if re.search("%s|UTC|GMT", layout.pattern) else None
    flags = np.full(texts.len(), layout.flags)
    if local.min(initial=0) < _YEAR_1000:
        # Polars takes a year of two digits for one of the first century, and no year for the year 1.
        local, early = local.copy(), np.flatnonzero((local < _YEAR_1000) & (local != NO_TIME))
        years = as_datetimes(local[early]).dt.year().cast(pl.String).str.zfill(4)
        spelt = pl.select(pl.lit(texts.gather(early)).str.contains(pl.lit(years), literal=True)).to_series()
        local[early[~spelt.to_numpy()]] = NO_TIME
    if layout.zone_length:
        offset = _offsets(Coded.of(texts.str.tail(layout.zone_length)), local, flags)
        if offset.min(initial=0) == NO_OFFSET:
            local = np.where(offset == NO_OFFSET, NO_TIME, local)
    if local.min(initial=0) == NO_TIME:
        flags[local == NO_TIME] = 0
        offset = None if offset is None else np.where(local == NO_TIME, np.int32(NO_OFFSET), offset)
    return Stamps(local, offset, flags)


def _offsets(zones: Coded, local: NDArray[np.int64], flags: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Each cell's offset, or NO_OFFSET if it has no zone or a time that its zone skipped. It adds the flag TWICE."""
    fixed, named = np.full(zones.values.len(), NO_OFFSET, np.int32), {}
    for code, text in enumerate(zones.values):
        zone = re.match(_ZONE, text, _FLAGS)
        if zone and zone["name"] and not (zone["utc"] or zone["sign"]):
            zone = re.match(_ZONE, zone["name"], _FLAGS) or zone
        if zone and (zone["utc"] or zone["sign"]):
            hours, minutes, seconds = (int(zone[unit] or 0) for unit in ("hours", "minutes", "seconds"))
            fixed[code] = ((hours * 60 + minutes) * 60 + seconds) * (-1 if zone["sign"] == "-" else 1)
        elif zone and zone["name"] and _is_one_zone(zone["name"]):
            named[code] = zone["name"]
    offset: NDArray[np.int32] = zones.spread(fixed, NO_OFFSET)
    for code, name in named.items():
        rows = np.flatnonzero((zones.codes == code) & (local != NO_TIME))
        meant = local[rows] + (flags[rows] & END_OF_DAY != 0) * DAY
        first, twice = instants(meant, name, flags[rows] & BARE != 0)
        offset[rows] = np.where(first == NO_TIME, NO_OFFSET, (meant - first) // SECOND)
        flags[rows[twice]] |= TWICE
    return offset


def _is_one_zone(name: str) -> bool:
    """An abbreviation alone, such as CST, may be any of several zones."""
    return not name.isupper() and is_zone(name)


def _fault(text: str, date_format: str | None) -> tuple[str, str | None]:
    """Why a text could not be read, and what to do."""
    text = text.strip()
    if re.match(r"\d\d?:\d\d", text) and not re.match("%[HI].*%[dYy]", date_format or ""):
        return NO_DATE
    if date_format and is_pattern(date_format):
        try:
            _strptime(pl.Series([text]), _layouts(text, date_format)[0].pattern)
        except POLARS_FAILURES as problem:
            return f"cannot be read with `{date_format}`", first_line(problem)
        return f"does not fit the date format `{date_format}`", None
    if not (date := re.match(DATE, text, _FLAGS)):
        return "is not a date or a time", _FORMAT_HELP
    if not re.search(r"\d{4}", date[0]):
        return "has no four-digit year", _FORMAT_HELP
    if _is_unread(date[0], None):
        return "is not a date in the calendar", None
    if _is_unread(date[0], date_format):
        return f"is not a {date_format} date", "write all of a column's dates in one order"
    if (
        (stamp := _STAMP.fullmatch(text))
        and stamp["name"]
        and not _is_unread(text[: stamp.start("zone")], None)
    ):
        if _is_one_zone(stamp["name"]):
            return skipped(stamp["name"]), None
        advice = "write its offset, or a name such as `[Europe/Paris]`"
        if stamp["name"].isupper():
            return "has only a zone's abbreviation, which may stand for several", advice
        return "names no known time zone", advice
    return "has no readable time of day", _FORMAT_HELP


def _is_unread(text: str, date_format: str | None) -> bool:
    return bool(parse(pl.Series([text]), date_format).has(UNREAD)[0])
