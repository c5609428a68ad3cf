"""JSON records: one a line, an array of them, or an object that wraps such an array.

The whole file is parsed into Python values. Each path of keys that leads to a value is a column, which is made only
when it is read. Each cell keeps its own type.
"""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice, repeat
from typing import Any, cast

import polars as pl
from pydantic_core import from_json

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, error, listed, suggest
from normdsl.logs.cells import typed
from normdsl.logs.opening import File
from normdsl.logs.readers.headers import loose
from normdsl.logs.readers.ocel import OcelSheet
from normdsl.logs.readers.ocel_json import is_ocel, read_ocel
from normdsl.logs.readers.sheets import SAMPLE_ROWS, RowsSheet, Sheet, TableFormat

_Record = dict[str, Any]
# The keys that lead to a column's values.
_Path = tuple[str, ...]
_ROW_HELP = 'write a row as {"column": value}; in pandas, use `to_json(orient="records")`'


def read_json(file: File, form: TableFormat, expected: Collection[str]) -> Sheet:
    """A row for each record. A nested key is the column `outer.inner`."""
    text = file.read_text(form.encoding)
    values = _values(text, file)
    notes: list[Diagnostic] = []
    if all(isinstance(value, list) for value in values):
        records = list(chain.from_iterable(values))
    elif len(values) == 1 and isinstance(values[0], dict):
        if is_ocel(values[0]):
            return OcelSheet(str(file), read_ocel(values[0], str(file)), form)
        records = _unwrapped(values[0], file, form, expected, notes)
    else:
        records = values
    if not records:
        raise error("this JSON has no records", str(file))
    count, are_values = len(records), len(records) == len(values) and records[0] is values[0]

    def where(row: int) -> str:
        lines = list(islice(_lines(file.read_text(form.encoding)), count + 1)) if are_values else []
        return f"{file}, line {lines[row][0]}" if len(lines) == count else f"{file}, record {row + 1}"

    if set(map(type, records)) - {dict}:
        row = next(row for row, record in enumerate(records) if not isinstance(record, dict))
        raise error("this is not a JSON object", where(row), _ROW_HELP)
    # With one brace a record, none is nested, and the columns that are not read need no look.
    columns = _merged(_paths(records, nested=text.count("{") > count), records)

    def column(place: int, rows: Sequence[_Record]) -> pl.Series:
        return typed.from_values(_cells(rows, columns[place]))

    sheet = RowsSheet(str(file), [".".join(paths[0]) for paths in columns], records, column, form, where)
    sheet.notes += notes
    return sheet


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _values(text: str, file: File) -> list[Any]:
    """The file's values. Within one, no closing bracket has an opening one next, so that is where they part."""
    if not text or text.isspace():
        raise error("the file is empty", str(file))
    with suppress(ValueError):
        return cast(list[Any], from_json("".join(["[", text.replace("}\n{", "},{"), "]"])))
    # The standard library also takes half of a surrogate pair, as in a text that was cut within an emoji.
    parted = re.sub(r"\}(?=[ \t]*\n\s*\{)|\](?=[ \t]*\n\s*\[)", r"\g<0>,", text)
    try:
        values: list[Any] = json.loads(f"[{parted}]")
    except (ValueError, RecursionError) as problem:
        raise _fault(text, problem, file) from None
    return values


def _fault(text: str, problem: Exception, file: File) -> InputError:
    """In JSON Lines a line that is cut short would be blamed on a later one, so each is tried by itself."""
    at = min(getattr(problem, "lineno", 0), text.rstrip().count("\n") + 1)
    for place, (number, line) in enumerate(_lines(text)):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as own:
            at, problem = (number, own) if place else (at, problem)
            break
        if not isinstance(value, dict):
            return error("this is not a JSON object", f"{file}, line {number}", _ROW_HELP)
    where = f"{file}, line {at}" if at else str(file)
    if not isinstance(problem, json.JSONDecodeError):
        return error("this JSON is nested too deeply, or has too long a number", where)
    return error(f"this is not JSON: {problem.msg.removesuffix(' at')}", where)


def _unwrapped(
    top: _Record, file: File, form: TableFormat, expected: Collection[str], notes: list[Diagnostic]
) -> list[Any]:
    """The records of a file that is one object: those of an array in it, or else the object itself."""
    names = set(map(loose, expected))
    own = (key for key, value in top.items() if not isinstance(value, dict | list))
    arrays = dict(_arrays(top, ""))
    own_names = len(names.intersection(map(loose, own)))
    # An array fits if its records have some of the log's names, and no fewer than the object has itself.
    fitting = [
        key
        for key, records in arrays.items()
        if len(names & {loose(k) for r in records[:SAMPLE_ROWS] for k in r or ()}) >= max(own_names, 1)
    ]
    if form.sheet is not None and arrays:
        fitting = [key for key in arrays if loose(key) == loose(form.sheet)]
        if not fitting:
            fix = suggest(form.sheet, arrays, f"it has {listed(arrays)}")
            raise error(f"this JSON has no array of records `{form.sheet}`", str(file), fix)
    if not fitting and own_names:
        return [top]
    if len(choices := fitting or list(arrays)) > 1:
        raise error(
            f"this JSON has several arrays of records: {listed(choices)}",
            str(file),
            Advice("choose one with ", Mention("sheet")),
        )
    if choices:
        if len(top) > 1 or len(arrays) > 1:
            notes.append(Diagnostic(f"read only the records in `{choices[0]}`", str(file), severity="note"))
        return arrays[choices[0]]
    if [] in top.values():
        return []
    if any(isinstance(value, list) for value in top.values()) or _is_by_row_numbers(top):
        raise error("this JSON is one object, with no array of records in it", str(file), _ROW_HELP)
    return [top]


def _is_by_row_numbers(top: _Record) -> bool:
    """Whether it is keyed as pandas writes a frame by default, or by its index."""
    return all(
        isinstance(value, dict) and (key.isdigit() or "".join(value).isdigit()) for key, value in top.items()
    )


def _arrays(record: _Record, prefix: str) -> Iterator[tuple[str, list[_Record]]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{key}.")
        elif isinstance(value, list) and set(map(type, value)) - {type(None)} == {dict}:
            yield prefix + key, value


def _paths(records: Sequence[_Record], nested: bool) -> Iterator[_Path]:
    keys: _Record = {}
    deque(map(keys.update, records), 0)
    for key in keys:
        types = set(map(type, map(dict.get, records, repeat(key)))) if nested else set()
        if dict not in types or types - {dict, type(None)}:
            yield (key,)
        if dict in types:
            yield from ((key, *path) for path in _paths(_inner(records, key), True))


def _inner(records: Sequence[_Record], key: str) -> list[_Record]:
    return [value if type(value) is dict else {} for value in map(dict.get, records, repeat(key))]


def _cells(records: Sequence[_Record], paths: Sequence[_Path]) -> list[object]:
    """Each record's value at the first of these paths that has one."""
    keys, *others = paths
    values = list(map(dict.get, reduce(_inner, keys[:-1], records), repeat(keys[-1])))
    if others:
        values = [
            new if old is None else old for old, new in zip(values, _cells(records, others), strict=True)
        ]
    return values


def _merged(paths: Iterator[_Path], records: Sequence[_Record]) -> list[list[_Path]]:
    """Each column's paths. Keys that differ only in letter case are one column, unless a record has both."""
    columns: list[list[_Path]] = []
    by_name: dict[str, list[_Path]] = {}
    for path in paths:
        alike = by_name.setdefault(".".join(path).strip().casefold(), [])
        if alike and any(
            old is not None and new is not None
            for old, new in zip(_cells(records, alike), _cells(records, [path]), strict=True)
        ):
            alike = []
        if not alike:
            columns.append(alike)
        alike.append(path)
    return columns
