"""Excel and OpenDocument workbooks.

Calamine reads a sheet's rows as Python values, and each cell keeps its own type. The workbook's XML supplies what
calamine does not tell, such as which dates are shown with a time of day. A merged cell fills its rows.
"""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, time
from operator import itemgetter
from typing import Any, NamedTuple

import polars as pl
from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, CellErrorType

from normdsl.diagnostics import Advice, Diagnostic, Mention, error, listed, suggest
from normdsl.logs.cells import typed
from normdsl.logs.opening import File, first_line
from normdsl.logs.readers.headers import (
    Headers,
    cell_text,
    find_header,
    header_notes,
    later_header_notes,
    loose,
)
from normdsl.logs.readers.sheets import SAMPLE_ROWS, RowsSheet, Sheet, TableFormat
from normdsl.logs.readers.workbook_xml import Cell, WorkbookXml

_FAILURES = (CalamineError, zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, OSError, OverflowError)
_NUMBERS = {float, date, datetime}
_DAY_ZERO, _LAST_ORIGIN = date(1899, 12, 31), 1904

# A cell is a text, a number, a bool, a date, a time, a duration, a formula's error or None.
_Row = list[Any]


class _Candidate(NamedTuple):
    """A sheet, with the texts of its `top` rows. It `fits` if its header has an expected name."""

    fits: bool
    height: int
    sheet: CalamineSheet
    top: list[list[str | None]]
    header: int


def read_workbook(file: File, form: TableFormat, expected: Collection[str]) -> Sheet:
    """The sheet that is named, or else the longest of those that have an expected column."""
    data = file.read_bytes()
    with _reading(file):
        book, xml = CalamineWorkbook.from_filelike(io.BytesIO(data)), WorkbookXml(data)
        titles = _titles(book.sheet_names, file, form)
        sheets = (
            book.get_sheet_by_name(title, load_merged_cells=xml.may_have_merges(title)) for title in titles
        )
        found = [candidate for sheet in sheets if (candidate := _candidate(sheet, expected))]
        chosen = _chosen(found, file)
        sheet, top, header = chosen.sheet, chosen.top, chosen.header
        rows = _rows(sheet)
        _restore_midnights(rows, xml.midnights(sheet.name))
        merged = sheet.merged_cell_ranges if xml.may_have_merges(sheet.name) else None
        merged = merged or list(xml.ods_merges(sheet.name))

    if form.date_format == "excel" and xml.counts_from_1904:
        form = replace(form, date_format="excel-1904")
    _fill(rows, (cells for cells in merged if cells[0][0] > header))
    start = sheet.start[1] if sheet.start else 0
    names = [(cell or "").strip() for cell in top[header]]
    name = f"{file}, sheet {sheet.name}" if len(book.sheet_names) > 1 else str(file)

    def locate(row: int) -> str:
        return f"{name}, row {header + row + 2}"

    headers = Headers(names, expected)
    body = _arranged(rows[header + 1 :], start, headers, locate)
    if headers.count:
        body = [cells + [None] * (len(names) - len(cells)) for cells in body]
    result = RowsSheet(name, names, body, _column, form, locate)
    result.notes += header_notes(name, top[:header]) + later_header_notes(name, headers.count)
    if len(found) > 1:
        advice = Advice("choose another with ", Mention("sheet"))
        result.notes.append(Diagnostic(f"read only the sheet `{sheet.name}`", str(file), advice, "note"))
    return result


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except BaseException as problem:
        # Each Rust library has a class of its own for a panic, and exports none.
        known = isinstance(problem, _FAILURES)
        if not (known or type(problem).__name__ == "PanicException"):
            raise
        raise error(f"the workbook cannot be read: {first_line(problem)}", str(file)) from None


def _titles(titles: list[str], file: File, form: TableFormat) -> list[str]:
    wanted = [title for title in titles if form.sheet is None or loose(title) == loose(form.sheet)]
    if not wanted:
        advice = suggest(form.sheet or "", titles, f"it has {listed(titles)}")
        raise error(f"the workbook has no sheet `{form.sheet}`", str(file), advice)
    return wanted


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[_Row]:
    """The cells from A1 on."""
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True, empty_as_none=True)


def _candidate(sheet: CalamineSheet, expected: Collection[str]) -> _Candidate | None:
    start = sheet.start[1] if sheet.start else 0
    top = [list(map(cell_text, _plain(row[start:]))) for row in _rows(sheet, SAMPLE_ROWS)]
    if (header := find_header(top, expected)) is None:
        return None
    fits = not set(map(loose, expected)).isdisjoint(loose(cell or "") for cell in top[header])
    return _Candidate(fits, sheet.total_height, sheet, top, header)


def _chosen(found: list[_Candidate], file: File) -> _Candidate:
    if not found:
        raise error("the workbook is empty", str(file))
    rivals = [candidate.sheet.name for candidate in found if candidate.fits]
    if len(rivals) > 1:
        raise error(
            f"the sheets {listed(rivals)} all fit", str(file), Advice("choose one with ", Mention("sheet"))
        )
    return max(found, key=lambda candidate: (candidate.fits, candidate.height))


def _restore_midnights(rows: list[_Row], cells: Iterable[Cell]) -> None:
    """Calamine gives a date for any whole number of days, even if the cell shows 00:00."""
    for row, place in cells:
        if row < len(rows) and place < len(rows[row]) and type(day := rows[row][place]) is date:
            rows[row][place] = datetime.combine(day, time.min)


def _fill(rows: list[_Row], merged: Iterable[tuple[Cell, Cell]]) -> None:
    """A cell that spans columns too stays in the first of them, or a note across a row would be its every value."""
    for (first, place), (last, _) in merged:
        if first < len(rows) and place < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                # A row with nothing of its own only makes the one above taller.
                if row.count(None) < len(row):
                    row[place] = rows[first][place]


def _arranged(rows: list[_Row], start: int, headers: Headers, locate: Callable[[int], str]) -> list[_Row]:
    """The cells from column `start` on, under the names of the header above them. A later header is an empty row."""
    if start:
        rows = [cells[start:] for cells in rows]
    # A header has no number or date, so one column of those rules out most rows.
    place = next((at for cells in rows[:1] for at, cell in enumerate(cells) if type(cell) in _NUMBERS), 0)
    for number, cells in enumerate(rows):
        if type(cells[place]) not in _NUMBERS and headers.is_header(cells):
            while not cells[-1]:
                cells.pop()
            headers.follow(list(map(cell_text, cells)), locate(number))
            rows[number] = []
        elif headers.count:
            rows[number] = headers.arranged(cells)
    return rows


def _column(place: int, rows: Sequence[_Row]) -> pl.Series:
    cells = _plain(list(map(itemgetter(place), rows)))
    if time.min in cells and any(isinstance(cell, date) and cell.year > _LAST_ORIGIN for cell in cells):
        # Among dates, the number 0 is a placeholder and no time of day.
        cells = [_DAY_ZERO if cell == time.min else cell for cell in cells]
    return typed.from_values(cells)


def _plain(cells: Sequence[object]) -> Sequence[object]:
    """A formula's error is its text, as in a CSV file, but `#N/A` is an empty cell."""
    if CellError not in set(map(type, cells)):
        return cells
    return [_error_text(cell) if type(cell) is CellError else cell for cell in cells]


def _error_text(cell: CellError) -> str | None:
    return None if cell.type == CellErrorType.NA else cell.value
