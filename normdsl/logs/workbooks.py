"""Excel and OpenDocument workbooks. Each cell keeps its own type, and a merged cell fills its rows."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time
from itertools import zip_longest
from typing import Any, NamedTuple

import polars as pl
from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, CellErrorType

from normdsl.diagnostics import Diagnostic, error, listed, suggest
from normdsl.logs import typed
from normdsl.logs.headers import Headers, find_header, header_notes, later_header_notes, loose
from normdsl.logs.opening import File, first_line
from normdsl.logs.sheets import SAMPLE_ROWS, Format, FrameSheet, Sheet

# The first and the last cell of a range, each as a row and a column.
_Range = tuple[tuple[int, int], tuple[int, int]]
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class _Candidate(NamedTuple):
    fits: bool
    height: int
    sheet: CalamineSheet
    top: list[list[str | None]]
    header: int


def read_workbook(file: File, form: Format, expected: Collection[str]) -> Sheet:
    """The sheet that is named, or else the longest of those that have an expected column."""
    data = file.read_bytes()
    try:
        is_ods = data.startswith(b"PK") and _is_ods(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = _titles(book.sheet_names, file, form)
        sheets = (book.get_sheet_by_name(title, load_merged_cells=not is_ods) for title in titles)
        found = [candidate for sheet in sheets if (candidate := _candidate(sheet, expected))]
        _, _, sheet, top, header = _chosen(found, file)
        rows = _rows(sheet)
        merged = list(_ods_ranges(data, sheet.name)) if is_ods else sheet.merged_cell_ranges
    except BaseException as problem:
        # Each Rust library has a class of its own for a panic, and exports none.
        known = isinstance(problem, CalamineError | zipfile.BadZipFile | etree.XMLSyntaxError | OSError)
        if not (known or type(problem).__name__ == "PanicException"):
            raise
        raise error(f"the workbook cannot be read: {first_line(problem)}", str(file)) from None

    _fill(rows, (cells for cells in merged if cells[0][0] > header))
    start = sheet.start[1] if sheet.start else 0
    names = [(cell or "").strip() for cell in top[header]]
    headers = Headers(names)
    body = list(_arranged(rows[header + 1 :], start, headers))
    columns = list(zip_longest(*body))
    columns += [(None,) * len(body)] * (len(names) - len(columns))
    frame = pl.DataFrame(
        {str(place): typed.from_values(_plain(cells)) for place, cells in enumerate(columns)}
    )

    name = f"{file}, sheet {sheet.name}" if len(book.sheet_names) > 1 else str(file)
    result = FrameSheet(name, frame, form, lambda row: f"{name}, row {header + row + 2}", names)
    result.notes += header_notes(name, top[:header]) + later_header_notes(name, headers.count)
    if len(found) > 1:
        advice = "choose another with `--sheet`"
        result.notes.append(Diagnostic(f"read only the sheet `{sheet.name}`", str(file), advice, "note"))
    return result


def _titles(titles: list[str], file: File, form: Format) -> list[str]:
    wanted = [title for title in titles if form.sheet is None or loose(title) == loose(form.sheet)]
    if not wanted:
        advice = suggest(form.sheet or "", titles, f"it has {listed(titles)}")
        raise error(f"the workbook has no sheet `{form.sheet}`", str(file), advice)
    return wanted


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[list[Any]]:
    """The cells from A1 on."""
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True, empty_as_none=True)


def _candidate(sheet: CalamineSheet, expected: Collection[str]) -> _Candidate | None:
    start = sheet.start[1] if sheet.start else 0
    top = [
        [None if cell is None else str(cell).removesuffix(".0") for cell in _plain(row[start:])]
        for row in _rows(sheet, SAMPLE_ROWS)
    ]
    if (header := find_header(top, expected)) is None:
        return None
    fits = not set(map(loose, expected)).isdisjoint(loose(cell or "") for cell in top[header])
    return _Candidate(fits, sheet.total_height, sheet, top, header)


def _chosen(found: list[_Candidate], file: File) -> _Candidate:
    if not found:
        raise error("the workbook is empty", str(file))
    rivals = [candidate.sheet.name for candidate in found if candidate.fits]
    if len(rivals) > 1:
        raise error(f"the sheets {listed(rivals)} all fit", str(file), "choose one with `--sheet`")
    return max(found, key=lambda candidate: (candidate.fits, candidate.height))


def _fill(rows: list[list[Any]], merged: Iterator[_Range]) -> None:
    """A cell that spans columns too stays in the first of them, or a note across a row would be its every value."""
    for (first, place), (last, _) in merged:
        if first < len(rows) and place < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[place] = rows[first][place]


def _arranged(rows: list[list[Any]], start: int, headers: Headers) -> Iterator[list[Any]]:
    """The cells from column `start` on, under the names of the header above them. A later header is an empty row."""
    for cells in rows:
        del cells[:start]
        if headers.is_header(cells):
            while not cells[-1]:
                cells.pop()
            headers.follow(cells)
            yield []
        else:
            yield headers.arranged(cells)


def _plain(cells: Sequence[Any]) -> Sequence[Any]:
    """A formula's error is its text, as in a CSV file, but `#N/A` is an empty cell. A midnight is a date."""
    types = set(map(type, cells))
    if CellError in types:
        cells = [_error_text(cell) if type(cell) is CellError else cell for cell in cells]
    if datetime in types:
        cells = [
            cell.date() if type(cell) is datetime and cell.time() == time.min else cell for cell in cells
        ]
    return cells


def _error_text(cell: CellError) -> str | None:
    return None if cell.type == CellErrorType.NA else cell.value


def _is_ods(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return "content.xml" in archive.namelist()


def _ods_ranges(data: bytes, title: str) -> Iterator[_Range]:
    """The cells that are merged over several rows, which calamine does not report for OpenDocument."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        content = archive.read("content.xml")
    if b"number-rows-spanned" not in content:
        return
    row = 0
    for _, element in etree.iterparse(io.BytesIO(content), tag=f"{_TABLE}table-row", resolve_entities=False):
        if next(element.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name") == title:
            place = 0
            for cell in element.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
                if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    yield (row, place), (row + span - 1, place)
                place += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
        element.clear()
