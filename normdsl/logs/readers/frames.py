"""Tables whose columns have types: Parquet files and Polars queries."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from normdsl.diagnostics import error
from normdsl.logs.cells import typed
from normdsl.logs.histories import Indices
from normdsl.logs.opening import File, reading
from normdsl.logs.readers.sheets import SAMPLE_ROWS, Sheet, TableFormat, at_rows

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def any_zone() -> Iterator[None]:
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
        with reading(name, self.failure), any_zone():
            super().__init__(name, query.collect_schema().names(), form)

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        query = self._query.select(pl.nth(place).alias(str(place)) for place in places)
        with reading(self.name, self.failure), any_zone():
            return list(map(typed.usable, at_rows(query, rows).collect().get_columns()))


class ParquetSheet(_LazySheet):
    failure = "the file is damaged, is not a Parquet file, or has a column of a type that cannot be read"

    def __init__(self, file: File, form: TableFormat) -> None:
        with reading(str(file), self.failure), any_zone():
            query = pl.scan_parquet(file.source, glob=False)
            try:
                query.collect_schema()
            except pl.exceptions.PanicException:
                query = _through_arrow(file).lazy()
        super().__init__(str(file), query, form)


def _through_arrow(file: File) -> pl.DataFrame:
    """Polars opens no file that has a list view, even in a column that is not read."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        message = "this Parquet file has a column of a rare type, such as a list view, which needs pyarrow"
        advice = "pip install 'normdsl[arrow]', or save the file without that column"
        raise error(message, str(file), advice) from None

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
