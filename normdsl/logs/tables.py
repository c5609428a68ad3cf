"""Any table, as people save it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from normdsl.diagnostics import Diagnostic, Span, error, listed, suggest
from normdsl.language.core import Type
from normdsl.language.model import fold
from normdsl.logs.cells.coded import Mask
from normdsl.logs.columns import EMPTY, Column
from normdsl.logs.histories import Indices
from normdsl.logs.readers.formats import TableSource, open_sheet
from normdsl.logs.readers.headers import loose
from normdsl.logs.readers.sheets import Sheet
from normdsl.logs.settings import checked_format

_SHOWN_CELLS = 6


class Table:
    """Columns of one length. They are found whatever their letter case, and read when they are first used."""

    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        self.name = name
        self._columns = list(columns)

    @staticmethod
    def of(sheet: Sheet) -> Table:
        if not any(sheet.columns):
            raise error("the table has no columns", sheet.name)
        return Table(sheet.name, [Column(sheet, place) for place in range(len(sheet.columns))])

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns if column.name]

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return tuple(dict.fromkeys(note for column in self._columns for note in column.sheet.notes))

    def __iter__(self) -> Iterator[Column]:
        return (column for column in self._columns if column.name)

    def __len__(self) -> int:
        return self._columns[0].size

    def place(self, row: int) -> str:
        return self._columns[0].locate(row)

    def shown_row(self, row: int) -> str:
        """A row's first filled cells, for a message."""
        plain = (
            column.shown(row) for column in self._columns[:_SHOWN_CELLS] if column.place in column.sheet.plain
        )
        return ", ".join(cell for cell in plain if cell != EMPTY)

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[str], str], dict[str, list[Column]]]]:
        found: list[tuple[Callable[[str], str], dict[str, list[Column]]]] = [
            (str, {}),
            (fold, {}),
            (loose, {}),
        ]
        for spelling, columns in found:
            for column in self:
                columns.setdefault(spelling(column.name), []).append(column)
        return found

    def get(self, name: str) -> Column | None:
        """The column of this name. An exact match comes first, then any letter case, then any word breaks."""
        for spelling, columns in self._spellings:
            matches = columns.get(spelling(name), [])
            # A table's own column hides that of a table that it looks up.
            matches = [column for column in matches if column.sheet is matches[0].sheet]
            if len(matches) > 1:
                raise error(f"{len(matches)} columns are called `{name}`", self.name, "rename all but one")
            if matches:
                return matches[0]
        return None

    def attribute(self, name: str) -> Column | None:
        """That column, or else the one that holds a trace's attribute of this name."""
        return self.get(name) or self.get(f"case:{name}")

    def find(self, name: str) -> str | None:
        """The name of that column as the table spells it."""
        column = self.get(name)
        return column.name if column else None

    def column(self, name: str, asked_at: Span | None = None) -> Column:
        column = self.get(name)
        if column is None:
            advice = suggest(name, self.columns, f"its columns are {listed(self.columns, 40)}")
            raise error(f"{self.name} has no column `{name}`", asked_at, advice)
        return column

    def __getitem__(self, name: str) -> Column:
        return self.column(name)

    def take(self, rows: Indices) -> Table:
        taken: dict[int, Indices | None] = {}
        for column in self._columns:
            if id(column.rows) not in taken:
                taken[id(column.rows)] = column.take(rows).rows
        return Table(self.name, [replace(column, rows=taken[id(column.rows)]) for column in self._columns])

    def filter(self, keep: Mask) -> Table:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def duplicates(self, rows: Indices) -> Mask:
        """Which of these ascending rows equal an earlier one of them, in every column of the table's own file."""
        own = self._columns[0]
        if own.rows is None:
            return own.sheet.duplicates(rows)
        # A row that lists several agents stands once for each, and is no duplicate of itself.
        distinct, places = np.unique(own.rows[rows], return_inverse=True)
        return own.sheet.duplicates(distinct)[places]

    def beside(self, other: Table) -> Table:
        return Table(self.name, [*self._columns, *other._columns])

    def filled(self, uses: Iterable[tuple[Column, Type]]) -> Table:
        """A sheet's whole table without its empty rows and later headers. It reads the columns in use, in one pass."""
        sheet = self._columns[0].sheet
        wants = [(column.place, kind) for column, kind in uses if column.sheet is sheet]
        if len(wants) < 2:
            # It takes two names to know a header.
            wants += [(place, Type.TEXT) for place in sheet.plain[:2]]
        sheet.load(wants)
        headers = sheet.later_headers(wants)
        suspects = np.ones(len(sheet), bool)
        for place, kind in wants:
            if suspects.any():
                lists = sheet.lists(place)
                suspects &= Column(sheet, place).blank(kind) if lists is None else lists.is_null().to_numpy()
        # A later header may have added columns.
        table = Table.of(sheet)
        if not (len(headers) or suspects.any()):
            return table
        keep = np.ones(len(sheet), bool)
        keep[headers] = keep[sheet.empty_rows(np.flatnonzero(suspects))] = False
        return table.filter(keep)


def read_table(
    source: TableSource,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    expect: Collection[str] = (),
) -> Table:
    """Read a file or a frame, without its empty rows. Column names to `expect` help to find the header."""
    form = checked_format(
        sheet=sheet, encoding=encoding, decimal=decimal, date_format=date_format, timezone=timezone
    )
    return Table.of(open_sheet(source, form, expect)).filled([])
