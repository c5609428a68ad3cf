"""A table's column, read as the type that is asked for, with errors that name the line and the value."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Diagnostic, InputError, counted, error
from normdsl.logs import cells, times
from normdsl.logs.cells import CellError, Coded, Floats, Mask
from normdsl.logs.histories import Indices, Labels
from normdsl.logs.sheets import Sheet
from normdsl.logs.times import NO_TIME, Times
from normdsl.semantics.core import DAY, Type
from normdsl.semantics.model import Clock

_SHOWN_CHARACTERS = 60
EMPTY = "the empty cell"


@dataclass(frozen=True)
class Column:
    """One column of a sheet, at some of its rows. Row -1 is an empty cell; None is all rows."""

    sheet: Sheet
    place: int
    rows: Indices | None = None

    @property
    def name(self) -> str:
        return self.sheet.columns[self.place]

    def take(self, rows: Indices) -> Column:
        return replace(self, rows=rows if self.rows is None else np.append(self.rows, -1)[rows])

    def locate(self, row: int) -> str:
        source_row = row if self.rows is None else int(self.rows[row])
        return self.sheet.locate(source_row) if source_row >= 0 else self.sheet.name

    def shown(self, row: int) -> str:
        """A cell as it was written, for a message."""
        text = self.take(np.array([row])).coded().texts()[0] or ""
        cut = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:_SHOWN_CHARACTERS])
        return f"`{cut}{'...' * (len(text) > _SHOWN_CHARACTERS)}`" if text.strip() else EMPTY

    def error(self, row: int, problem: str, help: str | None = None) -> InputError:
        """An error about one cell. The problem goes on from its value, as in "is not a number"."""
        return error(f"{self.shown(row)} in column `{self.name}` {problem}", self.locate(row), help)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except CellError as problem:
            raise self.error(problem.row, problem.problem, problem.help) from None

    def _cells(self, kind: Type) -> Coded | pl.Series:
        column = self.sheet.cells(self.place, kind)
        if self.rows is None:
            return column
        if isinstance(column, Coded):
            return column.take(self.rows)
        chosen = pl.Series(self.rows).replace(-1, None)
        if isinstance(column.dtype, pl.Struct):
            pieces = column.gather(chosen).struct.unnest()
            return pieces.with_columns(pl.col(pl.Categorical).cast(pl.String)).to_struct()
        return column.gather(chosen)

    def coded(self) -> Coded:
        """The exact texts, which serve as ids.

        A typed whole number is its plain digits, however it is stored. A float that may have been rounded,
        from 2^53 on (2^24 in single precision), has the form `1.2345678901234568E+18`.
        """
        column = self._cells(Type.TEXT)
        assert isinstance(column, Coded)
        return column

    def texts(self) -> pl.Series:
        """The texts without their surrounding spaces, and null where blank."""
        return self.coded().texts().str.strip_chars().replace("", None).alias(self.name)

    def labels(self) -> Labels:
        """The texts, of which those that differ only in letter case and surrounding spaces are one."""
        return cells.labels(self.coded())

    def blank(self, kind: Type = Type.TEXT) -> Mask:
        column = self._cells(kind)
        if isinstance(column, Coded):
            return column.blank()
        return (column.struct[0] if isinstance(column.dtype, pl.Struct) else column).is_null().to_numpy()

    def all_missing(self) -> bool:
        """Whether a column of times has none."""
        column = self._cells(Type.TIME)
        if isinstance(column, pl.Series):
            return column.count() == 0
        return column.values.len() <= 100 and cells.tidy(column.values).count() == 0

    def numbers(self) -> Floats:
        """The numbers, with NaN where missing."""
        with self._reading():
            return self._numbers(self._cells(Type.NUMBER))

    def _numbers(self, column: Coded | pl.Series) -> Floats:
        if isinstance(column, pl.Series) and column.dtype == pl.Float32:
            # Widened as a number, 0.3 would become 0.30000001.
            column = column.cast(pl.String).cast(pl.Float64)
        if isinstance(column, pl.Series) and (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            values = column.cast(pl.Float64).to_numpy()
        else:
            text = column if isinstance(column, Coded) else self.coded()
            values = cells.numbers(text, self.sheet.form.decimal, self.sheet.semicolons)
        cells.refuse(np.isinf(values), "is not a finite number")
        return values

    def bools(self) -> Floats:
        """1 for true, 0 for false, and NaN where missing."""
        if (column := self._typed_bools()) is not None:
            return column.cast(pl.Float64).to_numpy()
        with self._reading():
            return cells.bools(self.coded())

    def flags(self) -> Mask:
        """Where a bool is true."""
        column = self._typed_bools()
        return (
            self.bools() == 1 if column is None else column.cast(pl.Int8).fill_null(0).to_numpy().view(bool)
        )

    def _typed_bools(self) -> pl.Series | None:
        column = self._cells(Type.BOOL)
        if isinstance(column, Coded):
            return None
        fits = column.dtype == pl.Boolean or (column.dtype.is_integer() and column.is_between(0, 1).all())
        return column if fits else None

    def times(self) -> Times:
        """Whole numbers or timestamps, whichever the column has."""
        with self._reading():
            result, twice = times.in_zone(self._written_times(), self.sheet.form.timezone)
        if twice is not None and twice.any():
            message = (
                f"read {counted(twice.sum(), 'time')} that the clocks showed twice as the first of the two"
            )
            note = Diagnostic(message, self.locate(int(twice.argmax())), "write them with offsets", "warning")
            self.sheet.notes.append(note)
        if result.clock is Clock.TIMESTAMPS and (midnight := result.local() % DAY == 0).any():
            bare = midnight & ~self.texts().str.contains(":").fill_null(True).to_numpy()
            return replace(result, bare=bare if bare.any() else None)
        return result

    def _written_times(self) -> Times:
        column, date_format = self._cells(Type.TIME), self.sheet.form.date_format
        if isinstance(column, pl.Series):
            if column.dtype in (pl.Date, pl.Datetime, pl.Struct):
                with suppress(CellError):
                    result = times.from_typed(column, date_format)
                    # Polars takes a year of two digits for one of the first century.
                    if (
                        not (early := result.values < -900 * 365 * DAY).any()
                        or not (early > result.missing()).any()
                    ):
                        return result
            elif column.dtype.is_numeric() and "%" not in (date_format or ""):
                if column.dtype in (pl.Int32, pl.Int64) and date_format not in times.EPOCHS:
                    return Times(column.cast(pl.Int64).fill_null(NO_TIME).to_numpy(), Clock.WHOLE)
                return times.from_numbers(self._numbers(column), date_format)
            column = self.coded()
        written = cells.tidy(column.values.head(1000)).drop_nulls()
        numeric = written.str.contains(r"^[\d.,e+ -]+$") & ~written.str.contains(times.DATE)
        if 2 * numeric.sum() > written.len() and "%" not in (date_format or ""):
            return times.from_numbers(self._numbers(column), date_format)
        return times.from_text(column, date_format)

    def dates(self) -> NDArray[np.datetime64]:
        """The dates as they were written, with NaT where missing."""
        result = self.times()
        if result.clock is Clock.WHOLE:
            advice = "say how to read it with `date_format`: %Y%m%d, excel or epoch-s, for instance"
            raise self.error(int(result.missing().argmin()), "is not a date", advice)
        return result.local().view("datetime64[us]").astype("datetime64[D]")

    def kind(self) -> Type:
        """The type that the values fit: BOOL, NUMBER, TIME (for dates) or else TEXT."""
        column = self.coded()
        written = cells.tidy(column.values).drop_nulls()
        if written.len() == 0:
            return Type.TEXT
        if written.str.contains(times.DATE).all():
            return Type.TIME
        distinct = Coded(np.arange(column.values.len()), column.values)
        with suppress(CellError):
            cells.bools(distinct)
            return Type.BOOL
        for mark in ("point", "comma"):
            with suppress(CellError):
                cells.numbers(distinct, mark, semicolons=False)
                return Type.NUMBER
        return Type.TEXT
