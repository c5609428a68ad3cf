"""The rows of all a log's tables, one after another, and their grouping into histories."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

import numpy as np

from normdsl.diagnostics import Diagnostic, InputError, counted, error
from normdsl.logs import cells, layout, times
from normdsl.logs.cells import Coded, Codes, Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import Labels
from normdsl.logs.layout import Layout
from normdsl.logs.parts import Part
from normdsl.logs.settings import Settings
from normdsl.logs.times import Times
from normdsl.semantics.core import SECOND
from normdsl.semantics.model import Clock, fold

# Seconds since 1970 have been above this since 1973, and a count of steps hardly is.
_LIKE_AN_EPOCH = 100_000_000
_LIKE_A_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"


class Rows:
    def __init__(self, name: str, settings: Settings, parts: Sequence[Part]) -> None:
        self.name, self.settings, self.parts = name, settings, parts
        self._stops = np.cumsum([len(part) for part in parts])
        self._layouts: dict[str | None, tuple[Layout, list[Diagnostic]]] = {}
        if self._stops[-1] == 0:
            left_out = [note.message for part in parts for note in part.notes]
            raise InputError(
                Diagnostic("the log has no rows", name, next(iter(left_out), None), code="empty-log")
            )

    def __len__(self) -> int:
        return int(self._stops[-1])

    def part_of(self, row: int) -> tuple[int, int]:
        """Which table a row is from, and which of its rows it is."""
        place = int(np.searchsorted(self._stops, row, "right"))
        return place, row - int(self._stops[place]) + len(self.parts[place])

    @cached_property
    def time(self) -> Times | None:
        timed = [part.time for part in self.parts if part.time is not None]
        if timed and len(timed) < len(self.parts):
            untimed = next(part for part in self.parts if part.time is None)
            raise untimed.no_column("time", "this table has no time, though the log's others have")
        return times.concatenate(timed, f"the tables of {self.name}") if timed else None

    @cached_property
    def end(self) -> tuple[int, int] | None:
        """The log's last time, and its offset. It is the same however the rows are grouped."""
        if (as_of := self.settings.values.get("as_of")) is not None:
            end = self._instant(as_of.text)
        elif self.time is not None:
            end = self.time.take(np.array([self.time.values.argmax()]))
        else:
            return None
        return int(end.values[0]), 0 if end.offset is None else int(end.offset[0])

    def instant(self, value: str | int | date) -> int:
        return int(self._instant(str(value)).values[0])

    def _instant(self, text: str) -> Times:
        if self.time is None:
            raise error(
                f"the log has no times to compare `{text}` with", self.name, "name their column with `--time`"
            )
        form = self.settings.tables[0].form
        zone = form.timezone if self.time.offset is not None else None
        result = times.literal(text, form.date_format, zone)
        if result.clock is not self.time.clock:
            raise error(f"`{text}` is not a time of this log, which has {self.time.clock}", self.name)
        if self.time.offset is None and result.offset is not None:
            advice = "leave the offset out, or name the log's zone with `--timezone`"
            raise error(f"`{text}` has an offset, but the log's times have none", self.name, advice)
        if self.time.offset is not None and result.offset is None:
            # It is meant on the clock that the log was keeping then.
            offset = self.time.offset[[np.abs(self.time.local() - result.values[0]).argmin()]]
            return Times(result.values - offset.astype(np.int64) * SECOND, result.clock, offset)
        return result

    def labels(self, columns: Sequence[Column | None], otherwise: Sequence[str | None] = ()) -> Labels:
        """The texts of a column from each table."""
        fixed = otherwise or [None] * len(columns)
        merged = cells.merge_labels(list(map(Part.labels, self.parts, columns, fixed)))
        return (
            merged[0]
            if len(merged) == 1
            else Labels(np.concatenate([part.codes for part in merged]), merged[0].names)
        )

    def grouped(self, per: str | None) -> tuple[Layout, list[Diagnostic]]:
        """The histories of the log's agents, or of the values of another column."""
        if per not in self._layouts:
            notes: list[Diagnostic] = []
            agents, keep = self._agents(per, notes)
            if self.time is not None and self.end is not None and "as_of" in self.settings.values:
                later = self.time.values > self.end[0]
                if later.any():
                    message = f"left out {counted(later.sum(), 'row')} after {self.settings.text('as_of')}"
                    notes.append(Diagnostic(message, self.name, severity="note"))
                    keep = ~later if keep is None else keep & ~later
            if keep is not None and not keep.any():
                raise InputError(
                    Diagnostic("no rows are left in the log", self.name, notes[-1].message, code="empty-log")
                )
            visits, merge_ties = self._visits()
            kept = None if keep is None else np.flatnonzero(keep)
            self._layouts[per] = (
                layout.lay_out(agents, self.time, visits, merge_ties, kept),
                notes + self._doubts(agents),
            )
        return self._layouts[per]

    def _agents(self, per: str | None, notes: list[Diagnostic]) -> tuple[Coded, Mask | None]:
        columns = []
        for part in self.parts:
            column = (
                part.column("agent") if per is None else part.table.attribute(per) or part.table.column(per)
            )
            if column is None:
                raise part.no_column("agent", "no column has a usual name for the agent")
            columns.append(column)
        agents = layout.concatenate([column.coded() for column in columns])
        blank = agents.blank()
        if not blank.any():
            return agents, None
        if self.settings.text("blank_agent") != "skip":
            place, row = self.part_of(int(blank.argmax()))
            advice = (
                f"Leave out such rows ({blank.sum():,} in all) with `--blank-agent skip`, or give each to the nearest"
                ' history that shares a column with it: `log { blank_agent = nearest("patient", 24h) }`'
            )
            raise self.parts[place].stray(columns[place], row, "agent", advice)
        left, outcome = blank, "left them out"
        if self.settings.nearest is not None:
            agents = replace(agents, codes=self._nearest(np.where(blank, -1, agents.codes)))
            left = agents.codes < 0
            key = self.settings.nearest.key.text
            given = (blank & ~left).sum()
            outcome = f"gave {given:,} to the nearest history of their `{key}`, and left out {left.sum():,}"
        message = f"found {counted(blank.sum(), 'row')} with no `{columns[0].name}`: {outcome}"
        notes.append(Diagnostic(message, self.name, severity="note"))
        return agents, ~left

    def _nearest(self, agents: Codes) -> Codes:
        nearest = self.settings.nearest
        assert nearest is not None
        if self.time is None or (
            nearest.within and nearest.is_duration != (self.time.clock is Clock.TIMESTAMPS)
        ):
            has = "no times" if self.time is None else self.time.clock
            raise error(f"this limit does not fit the log, which has {has}", nearest.key.span)
        keys = layout.concatenate(
            [part.table.column(nearest.key.text, nearest.key.span).coded() for part in self.parts]
        )
        return layout.nearest_agents(
            agents, np.where(keys.blank(), -1, keys.codes), self.time.values, nearest.within
        )

    def _visits(self) -> tuple[Codes | None, bool]:
        """Each row's visit, if `step` names a column; or else whether it asks to merge tied rows."""
        steps = [part.settings.text("step") for part in self.parts]
        ties = [
            bool(step)
            and self.time is not None
            and (fold(step or "") == "time" or part.column("step") == part.column("time"))
            for part, step in zip(self.parts, steps, strict=True)
        ]
        if any(ties) or not any(steps):
            return None, any(ties)
        return self.labels([part.column("step") for part in self.parts]).codes, False

    def _doubts(self, agents: Coded) -> list[Diagnostic]:
        doubts = []
        trimmed = agents.values.str.strip_chars()
        padded = (trimmed != agents.values) & (trimmed != "")
        if padded.any() and (twins := agents.values.filter(padded & trimmed.is_duplicated())).len():
            message = (
                f"the agent {twins.min()!r} differs from another only in spaces, and has a history of its own"
            )
            doubts.append(
                Diagnostic(message, self.name, "remove the spaces if they are one agent", "warning")
            )
        first = int(self.time.values[0]) if self.time is not None and self.time.clock is Clock.WHOLE else 0
        if first > _LIKE_AN_EPOCH or re.fullmatch(_LIKE_A_DATE, str(first)):
            forms = "epoch-s` or `epoch-ms" if first > _LIKE_AN_EPOCH else "%Y%m%d"
            advice = f"if they are timestamps, use `--date-format {forms}`"
            message = f"times such as {first} are read as whole numbers, so tied rows are one step"
            doubts.append(Diagnostic(message, self.name, advice, "warning"))
        return doubts
