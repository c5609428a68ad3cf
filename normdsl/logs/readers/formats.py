"""Which reader a file or a frame gets."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from normdsl.diagnostics import error
from normdsl.logs.opening import File
from normdsl.logs.readers.delimited import DelimitedSheet
from normdsl.logs.readers.frames import ParquetSheet, QuerySheet
from normdsl.logs.readers.pandas_frames import PandasFrame, PandasSheet
from normdsl.logs.readers.sheets import FrameSheet, Sheet, TableFormat

TableSource = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON = (".jsonl", ".ndjson", ".json", ".jsonocel")
_SQLITE = ".sqlite"
_DELIMITED = (".csv", ".tsv", ".tab")
SUFFIXES = (*_DELIMITED, ".xes", *_PARQUET, *_JSON, *WORKBOOKS)

# How the formats start, for a pipe or a file whose ending does not tell.
_STARTS = {
    ".parquet": rb"PAR1\x15",
    ".xlsx": rb"(?s)PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0",
    ".xes": rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!--|log[\s>])",
    ".json": rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:',
}
# How other files start, what they are, and what to do.
_UNREAD = {
    rb"ARROW1\0": ("an Arrow or Feather file", "save it as Parquet, or pass it from Python as a frame"),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": ("a packed file", "unpack it first"),
}
_START_BYTES = 256


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_sheet(
    source: TableSource | File, form: TableFormat, expected: Collection[str] = (), name: str = "the frame"
) -> Sheet:
    """The sheet of a path or a frame. Names that are `expected` help to find its header."""
    if isinstance(source, pl.DataFrame):
        return FrameSheet(name, source, form)
    if isinstance(source, pl.LazyFrame):
        return QuerySheet(name, source, form)
    if isinstance(source, PandasFrame):
        return PandasSheet(name, source, form)
    if not isinstance(source, str | os.PathLike | File):
        raise error(f"a table is a path, or a Polars or pandas frame, not a {type(source).__name__}")
    file = source if isinstance(source, File) else File.at(Path(source))
    kind = _kind(file)
    if kind == ".xes":
        from normdsl.logs.readers.xes import XesSheet

        return XesSheet(file, form)
    if kind == _SQLITE:
        from normdsl.logs.readers.ocel import OcelSheet
        from normdsl.logs.readers.ocel_sqlite import read_ocel

        return OcelSheet(str(file), read_ocel(file), form)
    if kind in WORKBOOKS:
        from normdsl.logs.readers.workbooks import read_workbook

        return read_workbook(file, form, expected)
    if kind in _JSON:
        from normdsl.logs.readers.records import read_json

        return read_json(file, form, expected)
    return ParquetSheet(file, form) if kind in _PARQUET else DelimitedSheet(file, form, expected)


def _kind(file: File) -> str:
    kind, start = suffix(file.path), file.read_bytes(_START_BYTES)
    if start.startswith(b"SQLite format 3\0"):
        return _SQLITE
    if suffix(file.path) == ".xmlocel" or re.search(rb"<log>\s*<(?:object|event)-types", start):
        raise error(
            "this is an OCEL log in XML, which normdsl does not read", str(file), "save it as JSON or SQLite"
        )
    for pattern, (what, advice) in _UNREAD.items():
        if re.match(pattern, start):
            raise error(f"this is {what}, which normdsl does not read", str(file), advice)
    if kind in SUFFIXES and kind not in _DELIMITED:
        return kind
    found = next((ending for ending, pattern in _STARTS.items() if re.match(pattern, start)), None)
    if found is None and start.startswith(b"PK\x03\x04"):
        raise error("this is a zip archive, not a table", str(file), "unpack it first")
    return found or ".csv"
