"""The rows of all a log's tables, one after another, and their grouping into histories."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, counted, error
from normdsl.language.core import DAY, MAX_WHOLE, SECOND
from normdsl.language.model import Clock, fold
from normdsl.logs import ids, layout, strays
from normdsl.logs.agents import AgentColumn
from normdsl.logs.cells import parsing, times
from normdsl.logs.cells.coded import Coded, Codes, Item, Mask
from normdsl.logs.cells.placeholders import are_placeholder_days
from normdsl.logs.cells.times import Times
from normdsl.logs.columns import Column
from normdsl.logs.doubts import Reading, Suspects
from normdsl.logs.histories import Indices, Labels
from normdsl.logs.layout import Layout
from normdsl.logs.parts import TablePart, part_of
from normdsl.logs.settings import LogSettings
from normdsl.logs.strays import Stretch

# Seconds since 1970 have been above this since 1973, and a count of steps hardly is.
_LIKE_AN_EPOCH = 100_000_000
_YYYYMMDD = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"


class Rows:
    """The rows of the `parts`, numbered through from 0, with their times on one clock.

    It applies the options that leave rows out by their time or their agent, such as `as_of` and `stray`.
    `stretch` is the whole log's, where these are the rows of one of its files.
    """

    def __init__(
        self, name: str, settings: LogSettings, parts: Sequence[TablePart], stretch: Stretch | None = None
    ) -> None:
        self.name, self.settings, self.parts = name, settings, parts
        self._given_stretch = stretch
        self._agents: dict[str | None, AgentColumn] = {}
        self._stops = np.cumsum([len(part) for part in parts])
        for column, given in (entry for part in parts for entry in part.settings.lists.items()):
            if not any(part.table.attribute(column) for part in parts):
                parts[0].table.column(column, given.span)
        if self._stops[-1] == 0:
            left_out = [note.message for part in parts for note in part.notes]
            raise InputError(
                Diagnostic("the log has no rows", name, next(iter(left_out), None), code="empty-log")
            )

    def __len__(self) -> int:
        return int(self._stops[-1])

    def for_each_agent(self, per: str | None) -> Rows:
        """The same log, in which a row that lists several agents, or values of `per`, stands once for each."""
        parts = [part.for_each_agent(per) for part in self.parts]
        if parts == list(self.parts):
            return self
        if not any(map(len, parts)):
            reason = next(
                part.notes[-1].message for part, own in zip(parts, self.parts, strict=True) if len(own)
            )
            raise InputError(Diagnostic("no rows are left in the log", self.name, reason, code="empty-log"))
        return Rows(self.name, self.settings, parts, self._stretch)

    def suspects(self, rows: Indices) -> Suspects:
        place, row = part_of(self.parts, int(rows.min()))
        return Suspects(len(rows), partial(self.parts[place].table.place, row))

    def duplicates(self, rows: Indices) -> Mask:
        """Which of these ascending rows equal an earlier one of their table, in every column of its file."""
        shares = np.split(rows, np.searchsorted(rows, self._stops[:-1]))
        tables = zip(self.parts, shares, self._stops, strict=True)
        return np.concatenate([part.table.duplicates(own - stop + len(part)) for part, own, stop in tables])

    @cached_property
    def _written_time(self) -> Times | None:
        timed = [part.time for part in self.parts if part.time is not None]
        if timed and len(timed) < len(self.parts):
            untimed = next(part for part in self.parts if part.time is None)
            raise untimed.no_column("time", "this table has no time, though the log's others have")
        return times.concatenate(timed, f"the tables of {self.name}") if timed else None

    @cached_property
    def _extremes(self) -> tuple[int, int]:
        """The earliest time, and the row of the latest."""
        assert self._written_time is not None
        return int(self._written_time.values.min()), int(self._written_time.values.argmax())

    @cached_property
    def _stretch(self) -> Stretch:
        time = self._written_time
        if self._given_stretch is not None or time is None:
            return self._given_stretch or Stretch()
        earliest, latest = self._extremes
        time = self.levelled(time)
        end = int(time.values[latest]), 0 if time.offset is None else int(time.offset[latest])
        if self.settings.text("stray") == "keep" or not strays.may_have_strays(
            time.values, end[0] - earliest, time.clock
        ):
            return Stretch(None, end)
        return strays.usual_stretch(strays.census(time.values, time.offset, time.clock), time.clock)

    @property
    def usual(self) -> tuple[int, int] | None:
        return self._stretch.usual

    @cached_property
    def strays(self) -> Mask | None:
        """The rows whose times lie far beyond the rest, if there are any that `as_of` does not leave out."""
        if self._written_time is None or self.usual is None:
            return None
        values = self.levelled(self._written_time).values
        far: Mask = (values < self.usual[0]) | (values > self.usual[1])
        if self._as_of is not None:
            # A placeholder says that a time is unknown, and not that it is late.
            unknown = self._written_time.clock is Clock.TIMESTAMPS and are_placeholder_days(
                values[far] // DAY
            )
            far[far] = (values[far] <= self._as_of[0]) | unknown
        return far if far.any() else None

    @cached_property
    def time(self) -> Times | None:
        """Each row's time. A placeholder that is out of range, such as 9999-12-31, is put at the range's end."""
        if self._written_time is None:
            return None
        time, (earliest, latest) = self.levelled(self._written_time), self._extremes
        if max(-earliest, time.values[latest]) < MAX_WHOLE:
            return time
        first, last = self.usual or (earliest, int(time.values[latest]))
        keeps_all = self.settings.text("stray") == "keep"
        if self._stretch.end is not None and not keeps_all and max(-first, last) >= MAX_WHOLE:
            place, row = part_of(self.parts, int(np.abs(time.values.clip(first, last)).argmax()))
            column = self.parts[place].column("time")
            assert column is not None
            raise column.error(row, "is out of range", "timestamps run from 1685 to 2254")
        return replace(time, values=time.values.clip(1 - MAX_WHOLE, MAX_WHOLE - 1))

    @cached_property
    def _offset_of_dates(self) -> np.int32 | None:
        time = self._written_time
        if time is None or time.offset is None or time.bare is None or not time.bare.all():
            return None
        return time.offset.min()  # type: ignore[no-any-return]

    def levelled(self, time: Times) -> Times:
        """In a log of dates alone, all dates get one offset, so that a day is 24 hours even if the clocks change."""
        if self._offset_of_dates is None or time.offset is None or time.bare is None:
            return time
        midnights = time.local() // DAY * DAY - int(self._offset_of_dates) * SECOND
        offset = np.where(time.bare, self._offset_of_dates, time.offset)
        return replace(time, values=np.where(time.bare, midnights, time.values), offset=offset)

    @cached_property
    def _as_of(self) -> tuple[int, int] | None:
        if (as_of := self.settings.text("as_of")) is None:
            return None
        end = self._instant(as_of)
        return int(end.values[0]), 0 if end.offset is None else int(end.offset[0])

    @property
    def end(self) -> tuple[int, int] | None:
        """The log's last time, and its offset. It is the same however the rows are grouped."""
        end = self._as_of or self._stretch.end
        return end and (min(end[0], MAX_WHOLE - 1), end[1])

    def instant(self, value: str | int | date) -> int:
        return int(self._instant(str(value)).values[0])

    def _instant(self, text: str) -> Times:
        own = self._written_time
        if own is None:
            raise error(
                f"the log has no times to compare `{text}` with",
                self.name,
                Advice("name their column with ", Mention("time")),
            )
        form = self.settings.tables[0].form
        result = times.literal(text, form.date_format, form.timezone if own.offset is not None else None)
        if result.clock is not own.clock:
            raise error(f"`{text}` is not a time of this log, which has {own.clock}", self.name)
        if own.offset is None and result.offset is not None:
            advice = Advice("leave the offset out, or name the log's zone with ", Mention("timezone"))
            raise error(f"`{text}` has an offset, but the log's times have none", self.name, advice)
        if own.offset is not None and result.offset is None:
            # It is meant on the clock that the log was keeping then.
            offset = own.offset[[np.abs(own.local() - result.values[0]).argmin()]]
            result = replace(result, values=result.values - offset.astype(np.int64) * SECOND, offset=offset)
        return self.levelled(result)

    def labels(self, columns: Sequence[Column | None], otherwise: Sequence[str | None] = ()) -> Labels:
        """The texts of a column from each table."""
        fixed = otherwise or [None] * len(columns)
        merged = parsing.merge_labels(list(map(TablePart.labels, self.parts, columns, fixed)))
        return Labels(joined([part.codes for part in merged]), merged[0].names)

    def values(self, columns: Sequence[Column | None], missing: Collection[str]) -> Labels:
        """The same, without the texts that stand for a missing value: these, and those that a table lists."""
        pairs = zip(self.parts, columns, strict=True)
        written = [column.known_texts(missing) if column else part.labels(None) for part, column in pairs]
        merged = parsing.merge_labels(written)
        return Labels(joined([part.codes for part in merged]), merged[0].names)

    def agents(self, per: str | None) -> AgentColumn:
        if per not in self._agents:
            self._agents[per] = AgentColumn(self.name, self.settings, self.parts, per, lambda: self.time)
        return self._agents[per]

    def grouped(
        self, per: str | None, reading: Reading = Reading.AS_WRITTEN, duplicates: Indices | None = None
    ) -> tuple[Layout, list[Diagnostic]]:
        """The histories of the log's agents, or of the values of another column, less some duplicate rows."""
        agents = self.agents(per)
        coded, keep, notes = agents.coded, agents.keep, list(agents.notes)

        def leave_out(rows: Mask | None, which: str) -> None:
            nonlocal keep
            if rows is not None and rows.any():
                message = f"left out {counted(rows.sum(), 'row')} {which}"
                notes.append(Diagnostic(message, self.name, severity="note"))
                keep = ~rows if keep is None else keep & ~rows

        if self.time is not None and self._as_of is not None:
            leave_out(self._too_late(coded), f"after {self.settings.text('as_of')}")
        if self.settings.text("stray") == "drop":
            leave_out(self.strays, "with a stray time")
        if self.settings.text("pooled") == "drop" or Reading.POOLED_DROPPED in reading:
            leave_out(agents.pooled, "with an id that stands for nobody")
        if duplicates is not None:
            leave_out(np.bincount(duplicates, minlength=len(self)) > 0, "equal to an earlier row")
        if keep is not None and not keep.any():
            raise InputError(
                Diagnostic("no rows are left in the log", self.name, notes[-1].message, code="empty-log")
            )
        if agents.pooled is not None and Reading.POOLED_APART in reading:
            coded = ids.each_apart(coded, agents.pooled)
        kept = None if keep is None else np.flatnonzero(keep)
        return layout.lay_out(coded, self.time, *self._visits(), kept), notes + self._epoch_warnings()

    def _too_late(self, agents: Coded) -> Mask:
        """The rows after `as_of`. A placeholder is one of them only if its history had not begun by then."""
        assert self.time is not None and self._as_of is not None
        later: Mask = self.time.values > self._as_of[0]
        if self._stretch.end is None and self.time.clock is Clock.TIMESTAMPS:
            # Only a census of all the log's files can tell whether they are strays.
            assert self._written_time is not None
            later[later] = ~are_placeholder_days(self._written_time.values[later] // DAY)
        elif self.strays is not None:
            begun = np.isin(agents.codes, agents.codes[~later])
            later &= ~(self.strays & begun)
        return later

    def _visits(self) -> tuple[Codes | None, bool]:
        """Each row's visit, if there is a column of steps; or else whether it asks to merge tied rows."""
        steps = [part.settings.text("step") for part in self.parts]
        ties = [
            bool(step)
            and self.time is not None
            and (fold(step or "") == "time" or part.column("step") == part.column("time"))
            for part, step in zip(self.parts, steps, strict=True)
        ]
        if any(ties):
            return None, True
        columns = [part.column("step") for part in self.parts]
        return self.labels(columns).codes if any(steps) or any(columns) else None, False

    def _epoch_warnings(self) -> list[Diagnostic]:
        first = int(self.time.values[0]) if self.time is not None and self.time.clock is Clock.WHOLE else 0
        if first <= _LIKE_AN_EPOCH and not re.fullmatch(_YYYYMMDD, str(first)):
            return []
        forms: list[str | Mention] = [Mention("date_format", "%Y%m%d")]
        if first > _LIKE_AN_EPOCH:
            forms = [Mention("date_format", "epoch-s"), " or `epoch-ms`"]
        advice = Advice("if they are timestamps, use ", *forms)
        message = "the times look like timestamps but are read as whole numbers, so tied rows are one step"
        return [Diagnostic(message, self.name, advice, "warning")]


def joined(arrays: Sequence[NDArray[Item]]) -> NDArray[Item]:
    """The tables' values, one after another."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
