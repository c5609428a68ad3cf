"""Cells that have types of their own, as those of workbooks, JSON and frames do.

A column of several types is a struct with a field for each, of which a row fills at most one. So each cell is read
by its own type, and the number 1.125 stays that beside the text `2,5`.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.logs.opening import POLARS_FAILURES

# Polars cannot write a date that is much further from 1970.
_CALENDAR_DAYS = 90_000_000
_UUID_BYTES = 16
_LISTS = (list, tuple, set, frozenset, np.ndarray)
_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


class Field(enum.StrEnum):
    """The fields of a mixed column. No user's record has keys like these."""

    TEXT = "\0text"
    BOOL = "\0bool"
    WHOLE = "\0whole"
    FLOAT = "\0float"
    DATE = "\0date"
    DATETIME = "\0datetime"
    TIME = "\0time"
    DURATION = "\0duration"
    # Timestamps in ISO 8601, since Polars has no type that keeps an offset.
    MOMENT = "\0moment"
    # What is not one value, such as a list. It serves only to compare rows.
    OTHER = "\0other"
    # Beside the others, if some cells are lists: every cell as a list.
    LIST = "\0list"


class _Moment(str):
    pass


class _Other(str):
    pass


_FIELDS: dict[type, tuple[Field, pl.DataType | type[pl.DataType]]] = {
    str: (Field.TEXT, pl.String),
    bool: (Field.BOOL, pl.Boolean),
    int: (Field.WHOLE, pl.Int64),
    float: (Field.FLOAT, pl.Float64),
    date: (Field.DATE, pl.Date),
    datetime: (Field.DATETIME, pl.Datetime("us")),
    time: (Field.TIME, pl.Time),
    timedelta: (Field.DURATION, pl.Duration("us")),
    _Moment: (Field.MOMENT, pl.String),
    _Other: (Field.OTHER, pl.String),
}


def mixed(fields: Mapping[Field, pl.Series]) -> pl.Series:
    return pl.DataFrame({field.value: cells for field, cells in fields.items()}).to_struct()


def fields(cells: pl.Series) -> dict[Field, pl.Series]:
    """A mixed column's cells of each type. Any other column has none."""
    names = cells.struct.fields if isinstance(cells.dtype, pl.Struct) else []
    return {
        Field(name): cells.struct.field(name)
        for name in names
        if name.startswith("\0") and name != Field.LIST
    }


def from_values(values: Sequence[object]) -> pl.Series:
    """A column of Python objects, with None for an empty cell."""
    types = set(map(type, values)) - {type(None)}
    if not any(issubclass(kind, _LISTS) for kind in types):
        return _single(values, types)
    as_lists = _lists(values)
    if all(issubclass(kind, _LISTS) for kind in types):
        return as_lists
    return mixed(fields(_single(values, types)) | {Field.LIST: as_lists})


def _lists(values: Sequence[object]) -> pl.Series:
    """A single value is a list of one."""
    cells = [_items(value) for value in values]
    items = list(chain.from_iterable(cells))
    owners = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    found = grouped(_single(items, set(map(type, items)) - {type(None)}), owners, len(cells))
    return found.gather(pl.Series([None if value is None else row for row, value in enumerate(values)]))


def _items(value: object) -> Sequence[object]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, np.ndarray):
        return list(np.atleast_1d(value))
    return value if isinstance(value, list | tuple) else [value]


def grouped(items: pl.Series, owners: NDArray[np.integer[Any]], size: int) -> pl.Series:
    """`size` lists, of which each has the items that it owns, in their order."""
    lists = pl.DataFrame({"owner": owners, "items": items}).group_by("owner").agg("items")
    places = np.full(size, lists.height)
    places[lists["owner"].to_numpy()] = np.arange(lists.height)
    return pl.concat([lists["items"], items.clear().implode().alias("items")]).gather(places)


def _single(values: Sequence[object], types: set[type]) -> pl.Series:
    aware = datetime in types and any(map(getattr, values, repeat("tzinfo"), repeat(None)))
    if not aware and types <= _FIELDS.keys():
        # Polars holds neither a very long integer nor half of a surrogate pair.
        with suppress(OverflowError, TypeError, UnicodeError):
            return _by_type(values, types)
    values = list(map(_basic, values))
    return _by_type(values, set(map(type, values)) - {type(None)})


def _by_type(values: Sequence[object], types: set[type]) -> pl.Series:
    if len(types) < 2 and types.isdisjoint((_Moment, _Other)):
        return pl.Series(values, dtype=_FIELDS[next(iter(types), str)][1])
    return mixed(
        {
            field: pl.Series([value if type(value) is kind else None for value in values], dtype=dtype)
            for kind, (field, dtype) in _FIELDS.items()
            if kind in types
        }
    )


def _basic(value: object) -> object:
    """The same value in one of the types that have a field."""
    match value:
        case None | bool() | time():
            return value
        case np.datetime64() | np.timedelta64():
            return value.astype(f"{value.dtype.char}8[us]").item()
        case np.floating():
            return float(str(value))
        case np.bool_() | np.integer():
            return _basic(value.item())
        case int():
            return int(value) if value.bit_length() < 64 else str(value)
        case Decimal() if value.is_finite() and value == int(value):
            return _basic(int(value))
        case float() | Decimal():
            return float(value)
        case datetime() if value.tzinfo:
            return _Moment(value.isoformat())
        case datetime():
            return datetime.combine(value.date(), value.time())
        case date():
            return value
        case timedelta():
            return timedelta(value.days, value.seconds, value.microseconds)
        case np.ndarray():
            return _Other(value.tolist())
        case Collection() if not isinstance(value, str):
            return _Other(repr(value))
    return str(value).encode(errors="backslashreplace").decode()


@cache
def is_zone(name: str) -> bool:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(name)
    except POLARS_FAILURES:
        return False
    return True


def fixed_offset(zone: str) -> int | None:
    """The seconds of a zone such as `+05:30`, which Polars does not know."""
    parts = re.fullmatch(r"([+-])([01]\d|2[0-3]):?([0-5]\d)", zone)
    return None if parts is None else int(parts[1] + parts[2]) * 3600 + int(parts[1] + parts[3]) * 60


def usable(cells: pl.Series) -> pl.Series:
    """The same cells, in a type that Polars can work with."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum) or dtype == pl.Null:
        return cells.cast(pl.String)
    if dtype == pl.Object:
        return from_values(cells.to_list())
    if dtype == pl.Binary:
        # Older Parquet writers store texts so, and UUIDs come as their 16 bytes.
        with suppress(pl.exceptions.PolarsError):
            return cells.cast(pl.String)
        if (cells.bin.size() == _UUID_BYTES).all():
            return cells.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    if isinstance(dtype, pl.BaseExtension):
        stored = cells.ext.storage()
        return stored if stored.dtype == pl.String else mixed({Field.OTHER: stored})
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    if zone and (offset := fixed_offset(zone)) is not None:
        assert isinstance(dtype, pl.Datetime)
        local = cells.to_physical().cast(pl.Datetime(dtype.time_unit)) + timedelta(seconds=offset)
        return mixed({Field.MOMENT: local.dt.to_string("%Y-%m-%d %H:%M:%S%.6f") + zone})
    return cells


def lists(cells: pl.Series) -> pl.Series | None:
    """Each cell as a list, if the column holds any."""
    if isinstance(cells.dtype, pl.Array):
        return cells.arr.to_list()
    if isinstance(cells.dtype, pl.Struct) and Field.LIST in cells.struct.fields:
        return cells.struct.field(Field.LIST)
    return cells if isinstance(cells.dtype, pl.List) else None


def are_timestamps(cells: pl.Series) -> bool:
    return cells.dtype == pl.Datetime or not fields(cells).keys().isdisjoint((Field.MOMENT, Field.DATETIME))


def unreadable(cells: pl.Series) -> tuple[int, str] | None:
    """The first row that is not one text, number, bool or time, and what its column holds."""
    dtype, parts = cells.dtype, fields(cells)
    if Field.OTHER in parts or (not parts and (dtype.is_nested() or dtype == pl.Binary)):
        odd, what = parts.get(Field.OTHER, cells).is_not_null(), "lists, records or bytes, not single values"
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone and not is_zone(dtype.time_zone):
        odd, what = cells.is_not_null(), f"times in the unknown zone `{dtype.time_zone}`"
    elif isinstance(dtype, pl.Datetime | pl.Date):
        per_day = _PER_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        limit = min(_CALENDAR_DAYS * per_day, 2**63 - 1)
        odd, what = ~cells.to_physical().is_between(-limit, limit), "a time that is beyond the calendar"
    else:
        return None
    return (odd.arg_true()[0], what) if odd.any() else None


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as they would be written. A whole number has no point: one blank makes floats of pandas' ids.

    A float that is too large to tell whole numbers apart has an exponent, as in `1.2345678901234568E+18`.
    """
    if cells.dtype == pl.String:
        return cells
    if cells.count() == 0:
        return pl.repeat(None, cells.len(), dtype=pl.String, eager=True)
    if parts := fields(cells):
        return pl.select(pl.coalesce(as_text(part) for part in parts.values())).to_series()
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$", "")
    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        plain = cells.fill_nan(None).cast(pl.String)
        texts = whole.cast(pl.String).zip_with((whole == cells).fill_null(False), plain)
        floats = cells.to_numpy()
        rounded = np.flatnonzero(np.isfinite(floats) & (np.abs(floats) >= 2 / np.finfo(floats.dtype).eps))
        written = [np.format_float_scientific(value, trim="0").upper() for value in floats[rounded]]
        return texts.scatter(rounded, written) if written else texts
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    if cells.dtype == pl.Datetime(time_zone=None):
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if cells.dtype == pl.Duration:
        size = cells.abs()
        rest = as_text((size.dt.total_microseconds() % 3_600_000_000 * 1000).cast(pl.Time)).str.slice(2)
        sign = (cells < size).replace_strict({True: "-", False: ""})
        return sign + size.dt.total_hours().cast(pl.String).str.zfill(2) + rest
    return cells.cast(pl.String)
