"""JSON records: one a line, an array of them, or an object that wraps such an array."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

import polars as pl
from pydantic_core import from_json

from normdsl.diagnostics import Diagnostic, InputError, error, listed, suggest
from normdsl.logs import typed
from normdsl.logs.headers import loose
from normdsl.logs.opening import File
from normdsl.logs.sheets import SAMPLE_ROWS, Format, FrameSheet, Sheet

_Record = dict[str, Any]
_ROW_HELP = 'write a row as {"column": value}; in pandas, use `to_json(orient="records")`'


def read_json(file: File, form: Format, expected: Collection[str]) -> Sheet:
    """A row for each record. A nested key is the column `outer.inner`."""
    values = _values(file.read_text(form.encoding).rstrip(), file)
    notes: list[Diagnostic] = []
    if all(isinstance(value, list) for value in values):
        records = list(chain.from_iterable(values))
    elif len(values) == 1 and isinstance(values[0], dict):
        records = _unwrapped(values[0], file, form, expected, notes)
    else:
        records = values
    count, are_values = len(records), len(records) == len(values) and records[0] is values[0]

    def where(row: int) -> str:
        lines = list(islice(_lines(file.read_text(form.encoding)), count + 1)) if are_values else []
        return f"{file}, line {lines[row][0]}" if len(lines) == count else f"{file}, record {row + 1}"

    if set(map(type, records)) - {dict}:
        row = next(row for row, record in enumerate(records) if not isinstance(record, dict))
        raise error("this is not a JSON object", where(row), _ROW_HELP)
    columns = _merged(_columns(records, ""))
    frame = pl.DataFrame({str(place): typed.from_values(cells) for place, (_, cells) in enumerate(columns)})
    sheet = FrameSheet(str(file), frame, form, where, [name for name, _ in columns])
    sheet.notes += notes
    return sheet


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _values(text: str, file: File) -> list[Any]:
    """The file's values. Within one, no closing bracket has an opening one next, so that is where they part."""
    if not text:
        raise error("the file is empty", str(file))
    parted = text
    for closing, opening in ("}{", "]["):
        parted = re.sub(rf"\{closing}(?=[ \t]*\n\s*\{opening})", f"{closing},", parted)
    try:
        values: list[Any] = from_json(f"[{parted}]")
    except ValueError as problem:
        raise _fault(text, problem, file) from None
    return values


def _fault(text: str, problem: ValueError, file: File) -> InputError:
    """In JSON Lines a line that is cut short would be blamed on a later one, so each is tried by itself."""
    first = 1
    for place, (number, line) in enumerate(_lines(text)):
        try:
            value = from_json(line)
        except ValueError as own:
            first, problem = (number, own) if place else (first, problem)
            break
        if not isinstance(value, dict):
            return error("this is not a JSON object", f"{file}, line {number}", _ROW_HELP)
    cause, _, position = str(problem).rpartition(" at line ")
    at = f"{file}, line {first + int(position.split()[0]) - 1}" if cause else str(file)
    if cause.startswith(("recursion", "number out of range")):
        return error("this JSON is nested too deeply, or has too long a number", at)
    return error(f"this is not JSON: {cause or problem}", at)


def _unwrapped(
    top: _Record, file: File, form: Format, expected: Collection[str], notes: list[Diagnostic]
) -> list[Any]:
    """The records of a file that is one object: those of an array in it, or else the object itself."""
    if "ocel:events" in top or {"eventTypes", "objectTypes"} <= top.keys():
        advice = "flatten it by one object type, to CSV or XES, so that each event has one case"
        raise error("this is an object-centric (OCEL) log, which normdsl does not read", str(file), advice)
    names = set(map(loose, expected))
    own = (key for key, value in top.items() if not isinstance(value, dict | list))
    arrays = dict(_arrays(top, ""))
    fitting = [
        key for key, records in arrays.items() if names & {loose(k) for r in records[:SAMPLE_ROWS] for k in r}
    ]
    if form.sheet is not None and arrays:
        fitting = [key for key in arrays if loose(key) == loose(form.sheet)]
        if not fitting:
            fix = suggest(form.sheet, arrays, f"it has {listed(arrays)}")
            raise error(f"this JSON has no array of records `{form.sheet}`", str(file), fix)
    if not fitting and not names.isdisjoint(map(loose, own)):
        return [top]
    if len(choices := fitting or list(arrays)) > 1:
        raise error(
            f"this JSON has several arrays of records: {listed(choices)}",
            str(file),
            "choose one with `--sheet`",
        )
    if choices:
        if len(top) > 1 or len(arrays) > 1:
            notes.append(Diagnostic(f"read only the records in `{choices[0]}`", str(file), severity="note"))
        return arrays[choices[0]]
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
        elif isinstance(value, list) and set(map(type, value)) == {dict}:
            yield prefix + key, value


def _columns(records: Sequence[_Record], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key in dict.fromkeys(chain.from_iterable(records)):
        values = list(map(dict.get, records, repeat(key)))
        types = set(map(type, values))
        if dict not in types:
            yield prefix + key, values
            continue
        if types - {dict, type(None)}:
            yield prefix + key, [None if isinstance(value, dict) else value for value in values]
        yield from _columns([value if isinstance(value, dict) else {} for value in values], f"{prefix}{key}.")


def _merged(columns: Iterator[tuple[str, list[Any]]]) -> list[tuple[str, list[Any]]]:
    """Keys that differ only in letter case are one column, unless a record has both."""
    merged: list[tuple[str, list[Any]]] = []
    places: dict[str, int] = {}
    for name, values in columns:
        place = places.setdefault(name.strip().casefold(), len(merged))
        pairs = list(zip(merged[place][1], values, strict=True)) if place < len(merged) else []
        if pairs and all(old is None or new is None for old, new in pairs):
            merged[place][1][:] = [new if old is None else old for old, new in pairs]
        else:
            merged.append((name, values))
    return merged
