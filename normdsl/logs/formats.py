"""Which reader a file or a frame gets, and the readers of Parquet, workbooks and JSON."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from normdsl.diagnostics import Diagnostic, error, listed, suggest
from normdsl.logs.cells import as_text
from normdsl.logs.delimited import DelimitedSheet
from normdsl.logs.opening import open_text, reading
from normdsl.logs.sheets import (
    SAMPLE_ROWS,
    Format,
    FrameSheet,
    PandasSheet,
    Sheet,
    find_header,
    header_notes,
    loose,
)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".xes", *_PARQUET, *_JSON, *WORKBOOKS)


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_sheet(source: Any, form: Format, expected: Collection[str] = (), name: str = "the frame") -> Sheet:
    """The sheet of a path or a frame. Names that are `expected` help to find its header."""
    if isinstance(source, pl.DataFrame):
        return FrameSheet(name, source, form)
    if isinstance(source, pl.LazyFrame):
        return _LazySheet(name, source, form, "its query failed")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return PandasSheet(name, source, form)
    if not isinstance(source, str | os.PathLike):
        raise error(f"a table is a path, or a Polars or pandas frame, not a {type(source).__name__}")
    path = Path(source)
    with reading(path):
        if not path.exists():
            nearby = [file.name for file in islice(path.parent.glob("*"), 1000)]
            raise error("there is no such file", str(path), suggest(path.name, nearby))
        if not path.is_file():
            raise error("this is not a regular file", str(path), "name one table's file")
    kind = suffix(path)
    if kind == ".xes":
        from normdsl.logs.xes import XesSheet

        return XesSheet(path, form)
    if kind in _PARQUET:
        scan = pl.scan_parquet(path.absolute(), glob=False)
        return _LazySheet(str(path), scan, form, "the file is damaged, or is not a Parquet file")
    if kind in WORKBOOKS:
        return _workbook(path, form, expected)
    if kind in _JSON:
        return _json(path, form)
    return DelimitedSheet(path, form, expected)


class _LazySheet(FrameSheet):
    """A query that runs, and so may fail, each time that cells are read."""

    def __init__(self, name: str, query: pl.LazyFrame, form: Format, failure: str) -> None:
        self.name, self._failure = name, failure
        with self._failing():
            super().__init__(name, query, form)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            with reading(Path(self.name)):
                yield
        except pl.exceptions.PolarsError as problem:
            raise error(f"{self._failure}: {_first_line(problem)}", self.name) from None

    def run(self, query: pl.LazyFrame) -> pl.DataFrame:
        with self._failing():
            return query.collect()


def _first_line(problem: Exception) -> str:
    return str(problem).partition("\n")[0]


def _workbook(path: Path, form: Format, expected: Collection[str]) -> Sheet:
    """The sheet that is named, or else the longest of those that have an expected column."""
    import logging

    import fastexcel

    # It would report each empty column on standard error.
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)
    try:
        book = fastexcel.read_excel(path)
        titles = [
            title for title in book.sheet_names if form.sheet is None or loose(title) == loose(form.sheet)
        ]
        if not titles:
            advice = suggest(form.sheet or "", book.sheet_names, f"it has {listed(book.sheet_names)}")
            raise error(f"the workbook has no sheet `{form.sheet}`", str(path), advice)
        found = []
        for title in titles:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
            top = pl.DataFrame(sheet).rows() if sheet.width else []
            if (header := find_header(top, expected)) is not None:
                fits = not set(map(loose, expected)).isdisjoint(loose(cell or "") for cell in top[header])
                found.append((fits, sheet.total_height, title, top, header))
        if not found:
            raise error("the workbook is empty", str(path))
        _, _, title, top, header = max(found, key=lambda entry: entry[:2])
        rivals = [entry[2] for entry in found if entry[0]]
        if len(rivals) > 1:
            raise error(f"the sheets {listed(rivals)} all fit", str(path), "choose one with `--sheet`")
        frame = _with_errors(book.load_sheet(title, header_row=header, schema_sample_rows=None))
    except fastexcel.FastExcelError as problem:
        raise error(f"the workbook cannot be read: {_first_line(problem)}", str(path)) from None
    name = f"{path}, sheet {title}" if len(book.sheet_names) > 1 else str(path)
    result = FrameSheet(
        name, frame, form, lambda row: f"{name}, row {header + row + 2}", [cell or "" for cell in top[header]]
    )
    result.notes += header_notes(name, top[:header])
    if len(found) > 1:
        advice = "choose another with `--sheet`"
        result.notes.append(Diagnostic(f"read only the sheet `{title}`", str(path), advice, "note"))
    return result


def _with_errors(sheet: Any) -> pl.DataFrame:
    """A formula's error is its text, as in a CSV file, so that it is not taken for an empty cell. `#N/A` is one."""
    cells, unread = sheet.to_arrow_with_errors()
    frame = pl.DataFrame(cells)
    errors: dict[int, dict[int, str]] = {}
    for cell in unread.errors if unread else ():
        if (kind := re.search(r"Error\((\w+)\)", cell.detail)) and kind[1] != "NA":
            row, place = cell.offset_position
            errors.setdefault(place, {})[row] = f"#{kind[1].upper()}!".replace("V0", "V/0")
    return frame.with_columns(
        as_text(frame[:, place]).scatter(list(texts), list(texts.values())).alias(frame.columns[place])
        for place, texts in errors.items()
    )


def _json(path: Path, form: Format) -> Sheet:
    """JSON Lines, or one array of records. A nested key is the column `outer.inner`."""
    with open_text(path, form.encoding) as file:
        text = file.read()
    if not text.strip():
        raise error("the file is empty", str(path))
    array = text.lstrip().startswith("[")

    def lines() -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())

    def where(row: int) -> str:
        return f"{path}, record {row + 1}" if array else f"{path}, line {next(islice(lines(), row, None))[0]}"

    if "\n" not in text:
        text = text.replace("\r", "\n")
    try:
        frame = (pl.read_json if array else pl.read_ndjson)(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        frame = None
    # Polars refuses the NaN that Python writes, does not say where a fault is, and rounds very long ids.
    if frame is None or any((cells.abs() > 2**53).any() for cells in frame if cells.dtype.is_float()):
        parts = [(1, text)] if array else lines()
        records = [record for number, part in parts for record in _records(part, path, number)]
        frame = pl.from_dicts(records, infer_schema_length=None)
    while nested := [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")
    spellings: dict[str, list[pl.Expr]] = {}
    for place, name in enumerate(frame.columns):
        spellings.setdefault(name.strip().casefold(), []).append(pl.nth(place))
    # Keys that differ only in letter case are one column, unless a record has both.
    columns = []
    for same in spellings.values():
        apart = (
            len(same) > 1
            and frame.select(pl.sum_horizontal(key.is_not_null() for key in same).max()).item() > 1
        )
        columns += same if apart else [pl.coalesce(same)]
    return FrameSheet(str(path), frame.select(columns), form, where)


def _records(text: str, path: Path, line: int) -> list[dict[str, str | None]]:
    def flat(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
        for key, value in record.items():
            if isinstance(value, dict):
                yield from flat(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value if value is None or isinstance(value, str) else json.dumps(value)

    try:
        value = json.loads(text, parse_constant=lambda name: None if name == "NaN" else name)
        records = value if isinstance(value, list) else [value]
        if not all(isinstance(record, dict) for record in records):
            raise error(
                "this is not a JSON object", f"{path}, line {line}", 'write a row as {"column": value}'
            )
        return [dict(flat(record, "")) for record in records]
    except json.JSONDecodeError as problem:
        raise error(f"this is not JSON: {problem.msg}", f"{path}, line {line + problem.lineno - 1}") from None
    except (RecursionError, ValueError):
        raise error(
            "this JSON is nested too deeply, or has too long a number", f"{path}, line {line}"
        ) from None
