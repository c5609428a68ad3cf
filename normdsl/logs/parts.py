"""One table's share of a log: which of its rows are steps, and what its columns mean."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, Severity, counted, error, listed
from normdsl.language.core import MAX_WHOLE, Type
from normdsl.language.model import Clock, fold
from normdsl.logs import ids
from normdsl.logs.cells import parsing, stamps, times
from normdsl.logs.cells.coded import Mask
from normdsl.logs.cells.times import Times
from normdsl.logs.columns import Column
from normdsl.logs.filters import Filter, columns_in
from normdsl.logs.histories import STEP_COLUMN, Indices, Labels
from normdsl.logs.lists import Items
from normdsl.logs.objects import attribute_columns
from normdsl.logs.readers.sheets import FrameSheet
from normdsl.logs.settings import LogSettings
from normdsl.logs.sources import Sources
from normdsl.logs.tables import Table

USUAL_NAMES = {
    "agent": ("case:concept:name", "agent", "case", "case id"),
    "time": ("time:timestamp", "t", "time", "timestamp", "complete timestamp", "ocel:timestamp"),
    "action": ("concept:name", "action", "activity", "ocel:activity"),
    "role": ("role", "org:role"),
    "lifecycle_column": ("lifecycle:transition", "lifecycle"),
    "step": (STEP_COLUMN,),
}


def _names(settings: LogSettings, key: str) -> Collection[str]:
    return (settings.values[key].text,) if key in settings.values else USUAL_NAMES[key]


def usual_column(table: Table, key: str) -> Column | None:
    """The column that a key stands for if it is not given."""
    found = filter(None, map(table.attribute if key == "role" else table.get, USUAL_NAMES[key]))
    return next((column for column in found if column.sheet.may_serve(column.place, key)), None)


def sample_of(table: Table) -> Table:
    """The first rows of a sheet's table, to guess from."""
    sheet = next(iter(table)).sheet
    plain = sheet.plain
    names = [sheet.columns[place] for place in plain]
    sample = FrameSheet(
        sheet.name, pl.DataFrame([sheet.sample[place] for place in plain]), sheet.form, columns=names
    )
    return Table(sheet.name, [Column(sample, place) for place in range(len(plain))])


def date_columns(table: Table) -> list[str]:
    """The columns whose first cells are mostly dates."""
    texts = [(column.name, parsing.tidy(column.coded().values)) for column in sample_of(table)]
    return [name for name, text in texts if 2 * text.str.contains(stamps.DATE).sum() > text.count()]


class TablePart:
    """`wanted` and `actions` name the other columns that may be read, so that one pass reads them all."""

    def __init__(
        self,
        sources: Sources,
        settings: LogSettings,
        wanted: Mapping[str, Type] | None,
        actions: Collection[str] = (),
    ) -> None:
        self.settings = settings
        self.notes: list[Diagnostic] = []
        self.lifecycle: str | None = None
        self._members: Column | None = None
        self.table = Table.of(sources.open(settings, self.expected(settings)))
        self.table = self.table.filled(self._uses(wanted, actions))
        self._join_time()
        self._is_timed = self._check_time()
        for lookup in settings.lookups:
            self._look_up(sources, lookup)
        for formula in settings.where:
            row_filter = Filter(self.table, len(self), self.column("time"))
            truth = row_filter.truth(formula)
            self.notes += row_filter.notes
            unknown = f" ({truth.null_count():,} for a missing value)" if truth.has_nulls() else ""
            self._keep(
                truth.fill_null(False).to_numpy(), f"the row filter on line {formula.span.line}", unknown
            )
        self._keep_lifecycle()

    def __len__(self) -> int:
        return len(self.table)

    @staticmethod
    def expected(settings: LogSettings) -> list[str]:
        """Names that mark the header among the rows above the data."""
        return [*_names(settings, "agent"), *_names(settings, "action")]

    def _find(self, key: str) -> Column | None:
        if key == "action" and "does" in self.settings.values:
            return None
        given = self.settings.values.get(key)
        return self.table.attribute(given.text) if given else usual_column(self.table, key)

    def column(self, key: str) -> Column | None:
        """The column that a key such as `agent` names, or else one of the usual names."""
        column, given = self._find(key), self.settings.values.get(key)
        if (
            column
            or not given
            or fold(given.text) == "none"
            or (key == "action" and self.settings.text("does"))
        ):
            return column
        return self.table.column(given.text, given.span)

    @property
    def is_wide(self) -> bool:
        """Whether its only way to name actions is a 0/1 column for each."""
        return not (self.column("action") or self.settings.text("does"))

    def no_column(self, key: str, problem: str, more: str = "") -> InputError:
        advice = Advice(
            "name it with ", Mention(key, "COLUMN"), f', or with `log {{ {key} = "COLUMN" }}`{more}'
        )
        return error(f"{problem}; the columns are {listed(self.table.columns, 40)}", self.table.name, advice)

    def items(self, column: Column, rows: Indices | None = None, as_ids: bool = False) -> Items:
        """The items of one of the table's columns, at some rows. `ids = exact` takes no id for a list."""
        marks = (
            mark.text for name, mark in self.settings.lists.items() if self.table.attribute(name) is column
        )
        separator = next(marks, "none" if as_ids and self.settings.text("ids") == "exact" else None)
        return Items.of(column if rows is None else column.take(rows), separator)

    def agents(self, per: str | None) -> Column | None:
        """The column of agents, or else the column `per`. None if the table is one history."""
        if self._members is not None:
            return self._members
        if per is not None:
            return self.table.attribute(per) or self.table.column(per)
        column = self.column("agent")
        if column is None and "agent" not in self.settings.values:
            problem = "no column has a usual name for the agent"
            raise self.no_column("agent", problem, "; `none` makes the log one history")
        return column

    def for_each_agent(self, per: str | None) -> TablePart:
        """The same, with a row once for each agent that it lists, and beside it what the file says of that agent."""
        column = self.agents(per)
        items = column and self.items(column, as_ids=True)
        if not (column and items and items.are_lists):
            return self
        rows, members = items.distinct(self.settings.text("ids") == "caseless")
        part = copy(self)
        part.notes, part._members, part.table = list(self.notes), members, self.table.take(rows)
        part.time = self.time and self.time.take(rows)
        if part.time is not None:
            attributes = attribute_columns(self.table, column, members, part.time)
            part.table = part.table.beside(Table(self.table.name, list(attributes)))
        if left := int(np.sum(np.bincount(rows, minlength=len(self)) == 0)):
            part._note(f"left out {counted(left, 'row')} with an empty list in `{column.name}`")
        return part

    def _uses(
        self, wanted: Mapping[str, Type] | None, actions: Collection[str]
    ) -> Iterator[tuple[Column, Type]]:
        keyed = {key: column for key in USUAL_NAMES if (column := self._find(key))}
        if keyed.get("step") == keyed.get("time"):
            keyed.pop("step", None)
        yield from ((column, Type.TIME if key == "time" else Type.TEXT) for key, column in keyed.items())
        if wanted is None:
            kinds = {column.name: column.kind() for column in sample_of(self.table)}
            others = (
                column for column in self.table if column not in keyed.values() and column.name in kinds
            )
            yield from ((column, kinds[column.name]) for column in others)
            return
        if "action" not in keyed and "does" not in self.settings.values:
            yield from ((column, Type.BOOL) for column in map(self.table.get, actions) if column)
        texts = (self.settings.text("time") or "").split("+") if "time" not in keyed else []
        yield from (
            (column, Type.TIME)
            for given in self.settings.spare_times
            if (column := self.table.get(given.text))
        )
        texts += [name for formula in self.settings.where for name in columns_in(formula)]
        texts += [ours.text for lookup in self.settings.lookups for ours, _ in lookup.on]
        for name, kind in (*wanted.items(), *((name, Type.TEXT) for name in texts)):
            if column := self.table.attribute(name):
                yield column, kind

    def _note(self, message: str, help: str | None = None, severity: Severity = "note") -> None:
        self.notes.append(Diagnostic(message, self.table.name, help, severity))

    def _keep(self, keep: Mask, reason: str, detail: str = "", help: str | None = None) -> None:
        if not keep.all():
            message = f"{reason} leaves out {len(keep) - keep.sum():,} of {counted(len(keep), 'row')}{detail}"
            self._note(message, help, "note" if keep.any() else "warning")
            self.table = self.table.filter(keep)

    def _join_time(self) -> None:
        """Add the column `date+time`, if that names two columns."""
        given = self.settings.values.get("time")
        if given is None or given.text.count("+") != 1 or self._find("time"):
            return
        day, clock = (self.table.column(name, given.span) for name in given.text.split("+"))
        joined = FrameSheet(
            self.table.name, day.with_clock(clock).to_frame(given.text), day.sheet.form, day.locate
        )
        self.table = self.table.beside(Table.of(joined))

    def stray(self, column: Column, row: int, lacks: str, advice: str) -> InputError:
        """The error for a row that has no agent or no time."""
        holds = f"the row holds {self.table.shown_row(row)}; remove it if it is a total, units or a note"
        return column.error(row, f"leaves its row with no {lacks}", Advice(f"{holds}. ", advice))

    def _check_time(self) -> bool:
        if "time" in self.settings.values:
            return fold(self.settings.values["time"].text) != "none"
        column = self.column("time")
        if column and not column.all_missing():
            return True
        if dates := date_columns(self.table):
            advice = Advice(
                "use ",
                Mention("time", dates[0], quoted=True),
                ", or ",
                Mention("time", "none"),
                " to take the rows in file order",
            )
            raise error(
                f"no time column has a usual name, but there are dates in {listed(dates)}",
                self.table.name,
                advice,
            )
        if len(self):
            problem = f"column `{column.name}` holds no times" if column else "found no time column"
            self._note(
                f"{problem}, so each agent's rows are steps 1, 2, 3 in file order",
                Advice("name one with ", Mention("time")),
            )
        return False

    def _look_up(self, sources: Sources, lookup: LogSettings) -> None:
        """Add another table's columns to the rows that match it."""
        shared = {key: given for key, given in self.settings.values.items() if key != "sheet"}
        sheet = sources.open(
            replace(lookup, values=shared | dict(lookup.values)), [key.text for _, key in lookup.on]
        )
        other = Table.of(sheet).filled([])
        pairs = [(self.table.column(a.text, a.span), other.column(b.text, b.span)) for a, b in lookup.on]
        codes = [
            parsing.merge_labels([parsing.labels(ids.keys(side.coded())) for side in pair]) for pair in pairs
        ]
        ours, theirs = (
            pl.DataFrame({str(place): pair[side].codes for place, pair in enumerate(codes)})
            for side in (0, 1)
        )
        keys = ours.columns
        theirs = theirs.with_row_index("row").filter(pl.min_horizontal(keys) >= 0)
        matches = theirs.group_by(keys).agg(first=pl.col("row").min(), last=pl.col("row").max())
        found = ours.join(matches, keys, "left", maintain_order="left")
        if (repeats := found.filter(pl.col("first") != pl.col("last"))).height:
            problem = f"is also in {other.place(repeats['first'][0])}"
            raise pairs[0][1].error(repeats["last"][0], problem, "a lookup needs one row for each key")
        if unmatched := found["first"].null_count():
            self._note(
                f"{counted(unmatched, 'row')} {'matches' if unmatched == 1 else 'match'} no row of {other.name}",
                severity="warning",
            )
        self.table = self.table.beside(other.take(found["first"].cast(pl.Int64).fill_null(-1).to_numpy()))

    def _keep_lifecycle(self) -> None:
        chosen = self.settings.text("lifecycle")
        column = self.column("lifecycle_column")
        if column is None or fold(chosen or "") == "all":
            if column is None and chosen and fold(chosen) != "all":
                raise error(
                    "`lifecycle` is set, but there is no lifecycle column",
                    self.table.name,
                    Advice("name it with ", Mention("lifecycle_column")),
                )
            return
        labels = column.labels()
        value, folded = fold(chosen or "complete"), [fold(name) for name in labels.names]
        if chosen is None and len(folded) < 2:
            self.lifecycle = next(iter(folded), None)
            return
        self.lifecycle = value
        # By the XES standard, an event with no transition is a complete one.
        keep = (labels.codes < 0) & (value == "complete")
        if value in folded:
            keep |= labels.codes == folded.index(value)
        elif not keep.any():
            advice = Advice(
                "give ", Mention("lifecycle"), f" one of {listed(labels.names)}, or `all` to keep every row"
            )
            message = f"no row has `{value}` in column `{column.name}`"
            raise InputError(Diagnostic(message, self.table.name, advice, code="empty-log"))
        reason = f"taking only `{value}` rows of column `{column.name}` as steps"
        self._keep(keep, reason, help=Advice(Mention("lifecycle", "all"), " keeps every row"))

    @cached_property
    def time(self) -> Times | None:
        column = self.column("time") if self._is_timed else None
        if column is None:
            return None
        result = column.times()
        for given in self.settings.spare_times:
            spare = self.table.column(given.text, given.span).times()
            both = times.concatenate([result, spare], f"the time columns of {self.table.name}")
            result = both.take(np.arange(len(self)) + len(self) * result.missing())
        if len(self) and result.values.min() == times.NO_TIME:
            advice = f'To leave all such rows out, write `log {{ where (known(column("{column.name}"))) }}`'
            raise self.stray(column, int(result.missing().argmax()), "time", advice)
        if result.clock is Clock.WHOLE and (far := np.abs(result.values) >= MAX_WHOLE).any():
            raise column.error(int(far.argmax()), "is out of range", "times lie within 2^53 of 0")
        return result

    def labels(self, column: Column | None, otherwise: str | None = None) -> Labels:
        """A column's texts as written, or else one text, or none, for every row."""
        if column is None:
            return Labels(
                np.full(len(self), 0 if otherwise else -1, np.int8), [otherwise] if otherwise else []
            )
        coded = column.coded()
        return Labels(coded.codes, coded.names)


def shares(parts: Sequence[TablePart], rows: Mask) -> list[Mask]:
    """Each part's share of a mask over the rows of all, as a view."""
    return np.split(rows, np.cumsum([len(part) for part in parts])[:-1])


def part_of(parts: Sequence[TablePart], row: int) -> tuple[int, int]:
    """For a row that is counted through all the parts: the place of its part, and its place within that part."""
    for place, part in enumerate(parts):
        if row < len(part):
            return place, row
        row -= len(part)
    raise IndexError(row)
