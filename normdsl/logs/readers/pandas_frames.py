"""pandas frames, converted to Polars a column at a time. Neither pandas nor pyarrow is imported here.

Polars converts a column of a plain NumPy type by itself, and needs pyarrow for any other. Without pyarrow, nullable,
categorical and zoned columns are taken apart into NumPy arrays. What is left goes cell by cell.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, tzinfo
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from normdsl.logs.cells import typed
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, reading
from normdsl.logs.readers.frames import any_zone
from normdsl.logs.readers.sheets import Sheet, TableFormat

_PandasSeries = Any


@runtime_checkable
class PandasFrame(Protocol):
    """What marks a pandas frame."""

    @property
    def iloc(self) -> Any: ...

    @property
    def columns(self) -> Any: ...


class PandasSheet(Sheet):
    """A named index counts as columns."""

    def __init__(self, name: str, frame: Any, form: TableFormat) -> None:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
        super().__init__(name, [str(column) for column in self._frame.columns], form)

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        with reading(self.name, "a column cannot be read"), any_zone():
            return [_at(self._frame.iloc[:, place], rows) for place in places]


def _at(column: _PandasSeries, rows: Indices | slice | None) -> pl.Series:
    if rows is None:
        return _converted(column)
    try:
        chosen = column.iloc[rows]
    except (NotImplementedError, ValueError):
        # pandas cannot pick rows of some types, such as Arrow's string views.
        return _converted(column)[rows]
    return _converted(chosen)


def _converted(column: _PandasSeries) -> pl.Series:
    # Arrow would move objects with different offsets to one, and it has no plain type for these others.
    if column.dtype != object and not str(column.dtype).startswith(("period", "interval", "decimal256")):
        with suppress(NotImplementedError, TypeError, ValueError, *POLARS_FAILURES):
            try:
                return typed.usable(pl.Series(pl.from_pandas(column.rename("cells"))))
            except ImportError:
                return typed.usable(_without_arrow(column))
    return _cell_by_cell(column)


def _without_arrow(column: _PandasSeries) -> pl.Series:
    dtype = column.dtype
    if dtype.name.startswith("Sparse"):
        return _converted(column.sparse.to_dense())
    if dtype == np.longdouble and dtype != np.float64:
        return _converted(column.astype(np.float64))
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return _converted(column.cat.categories.to_series()).gather(codes)
    if dtype.kind in "biuf":
        values = column.to_numpy(getattr(dtype, "numpy_dtype", dtype), na_value=0)
        return pl.Series(values).set(pl.Series(column.isna().to_numpy()), None)
    if dtype.kind in "mM":
        # Polars has no unit as coarse as a second.
        column = column.dt.as_unit("ms") if column.dt.unit == "s" else column
        if getattr(dtype, "tz", None) is None:
            return pl.Series(column.to_numpy())
        if zone := _zone_name(dtype.tz):
            utc = pl.Series(column.dt.tz_convert(None).to_numpy())
            return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return _cell_by_cell(column)


def _zone_name(zone: tzinfo) -> str | None:
    """Of a zone of `zoneinfo` or `pytz`, or of UTC. In any other zone, each time keeps its own offset."""
    # A fixed offset may be called `CET` too, so what a zone prints as is no guide.
    name = "UTC" if zone == UTC else getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name if name and typed.is_zone(name) else None


def _cell_by_cell(column: _PandasSeries) -> pl.Series:
    values = column.tolist()
    for row in np.flatnonzero(column.isna().to_numpy()).tolist():
        values[row] = None
    return typed.from_values(values)
