"""A table's column, read as the type that is asked for, with errors that name the line and the value."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Diagnostic, InputError, counted, error
from normdsl.language.core import DAY, Type
from normdsl.language.model import Clock
from normdsl.logs.cells import parsing, stamps, times, typed, zones
from normdsl.logs.cells.coded import CellError, Coded, Floats, Mask, refuse
from normdsl.logs.cells.placeholders import are_placeholder_days
from normdsl.logs.cells.stamps import Stamps
from normdsl.logs.cells.times import NO_TIME, Times
from normdsl.logs.cells.typed import Field
from normdsl.logs.histories import Indices, Labels
from normdsl.logs.opening import reading
from normdsl.logs.readers.sheets import Cells, Sheet, is_exact
from normdsl.logs.texts import Texts

_SHOWN_CHARACTERS = 60
_LEAST_DATES = 3
# Three real dates in five have a day above 12, and no swapped one has. A few may have been typed in later.
_SHARE_ABOVE_12 = 0.2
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

    @property
    def size(self) -> int:
        return len(self.sheet if self.rows is None else self.rows)

    def take(self, rows: Indices) -> Column:
        return replace(self, rows=rows if self.rows is None else np.append(self.rows, -1)[rows])

    def locate(self, row: int) -> str:
        source_row = row if self.rows is None else int(self.rows[row])
        return self.sheet.locate(source_row) if source_row >= 0 else self.sheet.name

    def _text(self, row: int) -> str:
        return self.take(np.array([row])).coded().texts()[0] or ""

    def shown(self, row: int) -> str:
        """A cell as it was written, for a message."""
        text = self._text(row)
        cut = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:_SHOWN_CHARACTERS])
        return f"`{cut}{'...' if len(text) > _SHOWN_CHARACTERS else ''}`" if text.strip() else EMPTY

    def error(self, row: int, problem: str, help: str | None = None) -> InputError:
        """An error about one cell. The problem goes on from its value, as in "is not a number"."""
        return error(
            f"{self.shown(row)} in column `{self.name}` {problem}", self.locate(row), help, column=self.name
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with reading(self.sheet.name, f"column `{self.name}` cannot be read"):
                yield
        except CellError as problem:
            raise self.error(problem.row, problem.problem, problem.help) from None

    def _cells(self, kind: Type) -> Cells:
        column = self.sheet.cells(self.place, kind)
        if isinstance(column, pl.Series):
            return self._at_rows(column)
        return column if self.rows is None else column.take(self.rows)

    def _at_rows(self, cells: pl.Series) -> pl.Series:
        return cells if self.rows is None else cells.gather(pl.Series(self.rows).replace(-1, None))

    def lists(self) -> pl.Series | None:
        """Each cell as a list, if the column is of a type that holds lists."""
        cells = self.sheet.lists(self.place)
        return None if cells is None else self._at_rows(cells)

    def _layers(self, kind: Type) -> dict[Field | None, Cells]:
        """The cells of each type in a mixed column, or else all the cells."""
        column = self._cells(kind)
        parts = typed.fields(column) if isinstance(column, pl.Series) else {}
        layers: dict[Field | None, Cells] = {
            field: Coded.of(part) if part.dtype == pl.String else part for field, part in parts.items()
        }
        return layers or {None: column}

    def _coded(self, layer: Cells) -> Coded:
        if isinstance(layer, Stamps):
            return self.coded()
        return layer if isinstance(layer, Coded) else Coded.of(layer)

    def coded(self) -> Coded:
        """The exact texts, which serve as ids.

        A typed whole number is its plain digits, however it is stored. A float that may have been rounded,
        from 2^53 on (2^24 in single precision), has the form `1.2345678901234568E+18`.
        """
        return self._texts

    @cached_property
    def _texts(self) -> Coded:
        column = self._cells(Type.TEXT)
        assert isinstance(column, Coded)
        return column

    def texts(self) -> pl.Series:
        """The texts without their surrounding spaces, and null where blank."""
        return self.coded().texts().str.strip_chars().replace("", None).alias(self.name)

    def labels(self) -> Labels:
        """The texts, of which those that differ only in letter case and surrounding spaces are one."""
        return parsing.labels(self.coded())

    def known_texts(self, missing: Collection[str]) -> Labels:
        """The texts, with a blank for those that stand for a missing value: these, and those the table lists."""
        coded = self.coded()
        texts = coded.names
        gaps = texts.folded.is_in({*missing, *(self.sheet.form.missing or ())})
        return Labels(
            coded.codes, Texts(texts.spelt.set(gaps, ""), texts.folded.set(gaps, "")) if gaps.any() else texts
        )

    def blank(self, kind: Type = Type.TEXT) -> Mask:
        first, *others = (
            layer.is_null().to_numpy() if isinstance(layer, pl.Series) else layer.blank()
            for layer in self._layers(kind).values()
        )
        return reduce(np.logical_and, others, first)

    def is_empty_at(self, rows: Mask) -> bool:
        """Whether it is known, with no look at any text, that these rows have nothing."""
        cells = self.sheet.as_loaded(self.place)
        return self.rows is None and isinstance(cells, Coded) and not (rows & (cells.codes >= 0)).any()

    def all_missing(self) -> bool:
        """Whether a column of times has none."""
        column = self._cells(Type.TIME)
        if not isinstance(column, Coded):
            return bool(self.blank(Type.TIME).all())
        return (
            column.values.len() <= 100 and parsing.tidy(column.values, self.sheet.form.missing).count() == 0
        )

    def numbers(self) -> Floats:
        """The numbers, with NaN where missing."""
        with self._reading():
            return reduce(np.fmax, map(self._numbers, self._layers(Type.NUMBER).values()))

    def _numbers(self, layer: Cells) -> Floats:
        form = self.sheet.form
        if not isinstance(layer, pl.Series):
            values = parsing.numbers(self._coded(layer), form.decimal, self.sheet.semicolons, form.missing)
        elif layer.dtype == pl.Float32:
            # Widened as a number, 0.3 would become 0.30000001.
            values = layer.cast(pl.String).cast(pl.Float64).to_numpy()
        elif layer.dtype.is_float() or layer.dtype == pl.Boolean or is_exact(layer):
            values = layer.cast(pl.Float64).to_numpy()
        else:
            values = parsing.numbers(Coded.of(layer), "point", False, form.missing)
        if form.missing:
            codes = parsing.tidy(pl.Series(form.missing)).str.replace(",", ".").cast(pl.Float64, strict=False)
            values = np.where(np.isin(values, codes.to_numpy()), np.nan, values)
        refuse(np.isinf(values), "is not a finite number")
        return values

    def bools(self) -> Floats:
        """1 for true, 0 for false, and NaN where missing."""
        if (column := self._typed_bools()) is not None:
            return column.cast(pl.Float64).to_numpy()
        with self._reading():
            return parsing.bools(self.coded(), self.sheet.form.missing)

    def flags(self) -> Mask:
        """Where a bool is true."""
        column = self._typed_bools()
        return (
            self.bools() == 1 if column is None else column.cast(pl.Int8).fill_null(0).to_numpy().view(bool)
        )

    def _typed_bools(self) -> pl.Series | None:
        column = self._cells(Type.BOOL)
        if not isinstance(column, pl.Series) or {"0", "1"} & set(self.sheet.form.missing or ()):
            return None
        fits = column.dtype == pl.Boolean or (
            column.dtype.is_integer() and {column.min(), column.max()} <= {0, 1}
        )
        return column if fits else None

    def times(self) -> Times:
        """Whole numbers or timestamps, whichever the column has."""
        zone = self.sheet.form.timezone
        with self._reading():
            written = self._written_times()
            # Dates are often stored as midnights in UTC, and must not move to the day before.
            written = self._with_dates(written, zone is None or written.offset is None)
            result, twice = times.in_zone(written, zone)
        self._note_twice(twice)
        return (
            result if zone is None or written.offset is None else self._with_dates(result, self.rows is None)
        )

    def _with_dates(self, result: Times, by_type: bool) -> Times:
        """A column of midnights is one of bare dates. A few in text, or left by a filter, may be real times."""
        all_bare = result.bare is not None and (result.bare | result.missing()).all()
        if all_bare or not times.are_mostly_midnights(result):
            return result
        known = ~result.missing() & (result.local() % DAY == 0)
        is_slice_of_dates = self.sheet.form.one_of_many and self.rows is None and known.sum() > 1
        if not is_slice_of_dates and pl.Series(result.local()[known]).n_unique() < _LEAST_DATES:
            whole = self.sheet.cells(self.place, Type.TIME)
            if not (by_type and isinstance(whole, pl.Series) and typed.are_timestamps(whole)):
                return result
            if self.rows is not None and not times.are_mostly_midnights(
                replace(self, rows=None)._written_times()
            ):
                return result
        return replace(result, bare=known)

    def _note_twice(self, twice: Mask | None) -> None:
        if twice is not None and twice.any():
            message = (
                f"read {counted(twice.sum(), 'time')} that the clocks showed twice as the first of the two"
            )
            note = Diagnostic(message, self.locate(int(twice.argmax())), "write them with offsets", "warning")
            self.sheet.notes.append(note)

    def _written_times(self) -> Times:
        form, layers = self.sheet.form, self._layers(Type.TIME)
        read = {field: self._layer_times(self._parsed(layer, field)) for field, layer in layers.items()}
        if Field.TEXT in read:
            self._refuse_half_converted()
        result = times.overlaid(list(read.values()))
        times.refuse_dateless(result)
        if form.missing and result.clock is Clock.TIMESTAMPS:
            return times.without(result, self.are_placeholders(result.local()))
        return result

    def are_placeholders(self, local: NDArray[np.int64]) -> Mask:
        """Which of these local times the table lists as `missing`."""
        form = self.sheet.form
        listed = stamps.parse(
            pl.Series(form.missing, dtype=pl.String).str.to_uppercase(), form.date_format
        ).local
        return np.isin(local, listed[listed != NO_TIME])

    def _parsed(self, layer: Cells, field: Field | None) -> Cells:
        """Texts of dates as stamps. Typed dates, and numbers however they are stored, stay as they are."""
        form = self.sheet.form
        date_format = None if field is Field.MOMENT else form.date_format
        if isinstance(layer, Stamps):
            return layer
        if isinstance(layer, pl.Series) and (
            layer.dtype in (pl.Date, pl.Datetime)
            or (layer.dtype.is_numeric() and not stamps.is_pattern(date_format))
        ):
            return layer
        texts = self._coded(layer)
        if stamps.are_dates(texts.values.head(1000), date_format, form.missing) is False:
            return texts
        return stamps.parse(texts.values, date_format, form.missing).take(texts.codes)

    def _layer_times(self, layer: Cells) -> Times:
        form = self.sheet.form
        if isinstance(layer, Stamps):
            self._note_twice(layer.has(stamps.TWICE))
            return times.from_stamps(layer, form.date_format, self._text)
        if isinstance(layer, pl.Series) and layer.dtype in (pl.Date, pl.Datetime):
            return times.from_typed(layer)
        is_whole = isinstance(layer, pl.Series) and layer.dtype in (pl.Int32, pl.Int64)
        if is_whole and form.date_format not in times.EPOCHS and not form.missing:
            assert isinstance(layer, pl.Series)
            return Times(layer.cast(pl.Int64).fill_null(NO_TIME).to_numpy(), Clock.WHOLE)
        return times.from_numbers(self._numbers(layer), form.date_format)

    def _refuse_half_converted(self) -> None:
        """A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text.

        The signs of that are sought in the whole column, since a filter may have left none.
        """
        layers = replace(self, rows=None)._layers(Type.TIME)
        texts = self._parsed(layers.pop(Field.TEXT), Field.TEXT)
        if not (isinstance(texts, Stamps) and texts.fit_one_order() and layers):
            return
        read = (self._parsed(layer, field) for field, layer in layers.items())
        local = np.maximum.reduce([self._local_times(layer) for layer in read])
        days = np.unique(local[local != NO_TIME] // DAY)
        real = zones.as_datetimes(days[~are_placeholder_days(days)] * DAY)
        # Swapped dates are spread over the months.
        share = _SHARE_ABOVE_12 if real.dt.month().n_unique() > 2 else 0
        if (real.dt.day() > 12).sum() <= share * real.len():
            dates = zones.as_datetimes(
                local if self.rows is None else np.append(local, NO_TIME)[self.rows]
            ).dt
            refuse(
                ((dates.day() != dates.month()) & (dates.day() <= 12)).fill_null(False).to_numpy(),
                "is a date cell among dates that are text, so a spreadsheet may have swapped its day and month",
                "use the original export, or import it again with this column as text",
            )

    def _local_times(self, layer: Cells) -> NDArray[np.int64]:
        """A layer's timestamps as written. It has none if it has a fault, which matters only in a row that is kept."""
        with suppress(CellError):
            if (read := replace(self, rows=None)._layer_times(layer)).clock is Clock.TIMESTAMPS:
                return read.local()
        return np.full(len(self.sheet), NO_TIME)

    def with_clock(self, clock: Column) -> pl.Series:
        """This column of dates, each with the time of day beside it. A date that has none stays bare."""
        with clock._reading():
            clock._refuse_fractions()
        # Access writes a time of day as one on its day 0.
        hours = " " + clock.texts().str.replace(r"^1899-12-3\d[ T]", "")
        # A spreadsheet keeps 24:00 as its day 1.
        hours = hours.str.replace(r"^ (1900-01-01|1904-01-02)( 00:00:00)?$", " 24:00")
        hours = hours.set(parsing.tidy(hours, self.sheet.form.missing).is_null(), "")
        column = self._cells(Type.TIME)
        parts = typed.fields(column) if isinstance(column, pl.Series) else {}
        days = self.texts().str.replace(r"[ T]00:00(:00[.0]*)?([+-]\d\d:\d\d|Z)?$", "")
        texts = days.set(parsing.tidy(days, self.sheet.form.missing).is_null(), None) + hours
        if Field.TEXT not in parts:
            return texts
        written = parts[Field.TEXT].is_not_null()
        return typed.mixed({Field.TEXT: texts.set(~written, None), Field.MOMENT: texts.set(written, None)})

    def _refuse_fractions(self) -> None:
        """The number 0.25 may be a quarter of a day, or 25 minutes past midnight."""
        for layer in () if self.sheet.is_text else self._layers(Type.NUMBER).values():
            if isinstance(layer, pl.Series) and layer.dtype.is_float():
                advice = "format the column as times, or write them as `08:30`"
                refuse(layer.to_numpy() % 1 > 0, "is a number, not a time of day", advice)

    def dates(self) -> NDArray[np.datetime64]:
        """The dates as they were written, with NaT where missing."""
        result = self.times()
        if result.clock is Clock.WHOLE:
            advice = "say how to read it with `date_format`: %Y%m%d, excel or epoch-s, for instance"
            raise self.error(int(result.missing().argmin()), "is not a date", advice)
        return result.local().view("datetime64[us]").astype("datetime64[D]")

    def kind(self) -> Type:
        """The type that the values fit: BOOL, NUMBER, TIME (for dates) or else TEXT."""
        column, missing = self.coded(), self.sheet.form.missing
        written = parsing.tidy(column.values, missing).drop_nulls()
        if written.len() == 0:
            return Type.TEXT
        if written.str.contains(stamps.DATE).all():
            return Type.TIME
        distinct = Coded(np.arange(column.values.len()), column.values)
        with suppress(CellError):
            parsing.bools(distinct, missing)
            return Type.BOOL
        for mark in ("point", "comma"):
            with suppress(CellError):
                parsing.numbers(distinct, mark, False, missing)
                return Type.NUMBER
        if self.sheet.is_mixed(self.place):
            with suppress(InputError):
                self.numbers()
                return Type.NUMBER
        return Type.TEXT
