"""Tables whose columns have types: Parquet files, Polars queries and pandas frames."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import polars as pl

from normdsl.logs import typed
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, File, reading
from normdsl.logs.readers.sheets import SAMPLE_ROWS, Sheet, TableFormat, at_rows

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def _any_zone() -> Iterator[None]:
    """Polars panics at a zone such as `+05:30` unless it is told to let it pass. `typed.usable` then reads it."""
    if _ANY_ZONE in os.environ:
        yield
        return
    os.environ[_ANY_ZONE] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ANY_ZONE, None)


class _LazySheet(Sheet):
    """A query that runs, and so may fail, each time that cells are read."""

    failure: str

    def __init__(self, name: str, query: pl.LazyFrame, form: TableFormat) -> None:
        self._query = query
        with reading(name, self.failure), _any_zone():
            super().__init__(name, query.collect_schema().names(), form)

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        query = self._query.select(pl.nth(place).alias(str(place)) for place in places)
        with reading(self.name, self.failure), _any_zone():
            return list(map(typed.usable, at_rows(query, rows).collect().get_columns()))


class ParquetSheet(_LazySheet):
    failure = "the file is damaged, is not a Parquet file, or has a column of a type that cannot be read"

    def __init__(self, file: File, form: TableFormat) -> None:
        with reading(str(file), self.failure), _any_zone():
            query = pl.scan_parquet(file.source, glob=False)
            try:
                query.collect_schema()
            except pl.exceptions.PanicException:
                query = _through_arrow(file).lazy()
        super().__init__(str(file), query, form)


def _through_arrow(file: File) -> pl.DataFrame:
    """Polars opens no file that has a list view, even in a column that is not read."""
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    table = pq.read_table(pa.BufferReader(file.read_bytes()))
    return pl.DataFrame(
        {
            name: typed.from_values(cells.to_pylist()) if pa.types.is_nested(cells.type) else pl.Series(cells)
            for name, cells in zip(table.column_names, table.columns, strict=True)
        }
    )


class QuerySheet(_LazySheet):
    failure = "its query failed"

    @cached_property
    def sample(self) -> dict[int, pl.Series]:
        # The query may be too slow to run for each column.
        return dict(enumerate(self.read(range(len(self.columns)), slice(SAMPLE_ROWS))))


class PandasSheet(Sheet):
    """A pandas frame, converted a column at a time. A named index counts as columns."""

    def __init__(self, name: str, frame: Any, form: TableFormat) -> None:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
        super().__init__(name, [str(column) for column in self._frame.columns], form)

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        with reading(self.name, "a column cannot be read"), _any_zone():
            return [_at(self._frame.iloc[:, place], rows) for place in places]


def _at(column: Any, rows: Indices | slice | None) -> pl.Series:
    try:
        chosen = column if rows is None else column.iloc[rows]
    except (NotImplementedError, ValueError):
        # pandas cannot pick rows of some types, such as Arrow's string views.
        return _from_pandas(column)[rows]  # type: ignore[index]
    return _from_pandas(chosen)


def _from_pandas(column: Any) -> pl.Series:
    # Arrow would move objects with different offsets to one, and it has no plain type for these others.
    if column.dtype != object and not str(column.dtype).startswith(("period", "interval", "decimal256")):
        with suppress(ImportError, NotImplementedError, TypeError, ValueError, *POLARS_FAILURES):
            cells = pl.from_pandas(column.rename("cells"))
            assert isinstance(cells, pl.Series)
            return typed.usable(cells)
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return typed.from_values([None if missing else value for value, missing in pairs])
