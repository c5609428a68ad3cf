"""A sheet is the cells of one file or frame, read a few columns at a time and kept once read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, InputError, error
from normdsl.language.core import MAX_WHOLE, Type
from normdsl.logs.cells import stamps, typed
from normdsl.logs.cells.coded import Coded, Mask, categorical
from normdsl.logs.cells.stamps import Stamps
from normdsl.logs.histories import Indices
from normdsl.logs.opening import reading
from normdsl.logs.readers.headers import Headers, are_among, later_header_notes, loose

SAMPLE_ROWS = 200
_ROWS_FOR_EACH_TEXT = 5

Row = TypeVar("Row")

# A column's place, and the type that it is wanted as.
Want = tuple[int, Type]
# Texts, typed cells, or texts that were parsed as timestamps.
Cells = Coded | pl.Series | Stamps
# The type that a column of texts is kept in.
Store = type[Coded] | type[Stamps] | type[pl.DataType]


@dataclass(frozen=True)
class TableFormat:
    """What a user may need to say of how a table is written."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    # Further texts that stand for a missing value, folded.
    missing: tuple[str, ...] | None = None
    # Whether the table is one file of a log, and so may hold a single day.
    one_of_many: bool = False


class Changes(NamedTuple):
    """The values that an attribute of some objects takes, and from what times on. An initial value has no time."""

    objects: pl.Series
    times: pl.Series
    values: pl.Series


def is_exact(cells: pl.Series) -> bool:
    """Whether these are numbers, and none is so large that a float might round it."""
    if not cells.dtype.is_numeric():
        return False
    floats = cells.cast(pl.Float64)
    return all(abs(end) < MAX_WHOLE for end in (floats.min(), floats.max()) if isinstance(end, float))


def narrowed(texts: pl.Expr, store: Store) -> pl.Expr:
    """Texts in a type that takes less room, and null where one does not fit. Those of stamps wait for their parser."""
    if issubclass(store, pl.DataType):
        return texts.cast(store, strict=False)
    return texts.cast(categorical()) if store is Coded else texts


class Sheet:
    """The base of every format's reader, which supplies `read`, and `locate` if its rows have line numbers.

    Callers `load` the columns that they want in one pass, and then take their `cells`. Columns go by their places,
    since their names may repeat or be blank.
    """

    # Whether every cell is text, so that reading a column again as another type gains nothing.
    is_text = False
    semicolons = False

    def __init__(self, name: str, columns: Sequence[str], form: TableFormat) -> None:
        self.name, self.form = name, form
        self.columns = [column.strip() for column in columns]
        self.notes: list[Diagnostic] = []
        self._cells: dict[Want, Cells] = {}
        self._later_headers: Indices | None = None

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        """Some columns, at some ascending rows or at the first few."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def may_serve(self, place: int, key: str) -> bool:
        """Whether the format lets a usual name make a column that of a key, such as `time`."""
        return True

    def attributes(self, place: int) -> Mapping[str, Changes]:
        """What the file says of the objects that a column lists, by the name of the attribute."""
        return {}

    def __len__(self) -> int:
        if not self._cells:
            return self.read([0])[0].len()
        cells = next(iter(self._cells.values()))
        return len(cells.codes if isinstance(cells, Coded) else cells)

    @cached_property
    def sample(self) -> dict[int, pl.Series]:
        """The first rows of each column that can be read at all."""
        found = {}
        for place in range(len(self.columns)):
            with suppress(InputError):
                found[place] = self.read([place], slice(SAMPLE_ROWS))[0].alias(str(place))
        return found

    @property
    def plain(self) -> list[int]:
        """The columns whose cells can be read as text."""
        return [place for place, cells in self.sample.items() if not typed.unreadable(cells)]

    def is_mixed(self, place: int) -> bool:
        cells = None if self.is_text else self.cells(place, Type.NUMBER)
        return isinstance(cells, pl.Series) and bool(typed.fields(cells))

    def cells(self, place: int, kind: Type) -> Cells:
        if self.is_text and (place, kind) not in self._cells and (place, Type.TEXT) in self._cells:
            return self._cells[place, Type.TEXT]
        self.load([(place, kind)])
        cells = self._cells[place, kind]
        if isinstance(cells, pl.Series) and typed.lists(cells) is not None:
            self._refuse_unreadable(place, cells)
        return cells

    def lists(self, place: int) -> pl.Series | None:
        """Each cell of a column as a list, if its type holds lists."""
        cells = None if self.is_text else self.as_loaded(place)
        return typed.lists(cells) if isinstance(cells, pl.Series) else None

    def has_texts(self, place: int) -> bool:
        """False if a column is known to hold only numbers."""
        cells = self.as_loaded(place)
        return not (isinstance(cells, pl.Series) and cells.dtype.is_numeric())

    def as_loaded(self, place: int) -> Cells:
        """A column in whichever type it was first wanted."""
        if not any(own == place for own, _ in self._cells):
            self.load([(place, Type.TEXT)])
        return next(cells for (own, _), cells in self._cells.items() if own == place)

    def load(self, wants: Iterable[Want]) -> None:
        """Read these columns in one pass. One that turns out to need all its texts takes a second."""
        unread = [want for want in dict.fromkeys(wants) if want not in self._cells]
        found = dict(zip(unread, self._collect(unread) if unread else (), strict=True))
        for (place, kind), cells in found.items():
            if isinstance(cells, Coded):
                self._cells[place, Type.TEXT] = cells
            if cells is not None:
                self._cells[place, kind] = cells
        if unfit := [want for want, cells in found.items() if cells is None]:
            self.load((place, Type.TEXT) for place, _ in unfit)
            self._cells |= {(place, kind): self._cells[place, Type.TEXT] for place, kind in unfit}

    def _collect(self, wants: Sequence[Want]) -> Iterable[Cells | None]:
        places = sorted({place for place, _ in wants})
        columns = dict(zip(places, self.read(places), strict=True))
        for place, kind in wants:
            cells = columns[place]
            if cells.count() and typed.lists(cells) is not None:
                yield cells
                continue
            self._refuse_unreadable(place, cells)
            with reading(self.name, f"column `{self.columns[place]}` cannot be read"):
                yield self._kept(cells, kind)

    def _refuse_unreadable(self, place: int, cells: pl.Series) -> None:
        if fault := typed.unreadable(cells):
            name, advice = self.columns[place], "give each row one text, number, bool or time"
            raise error(f"column `{name}` holds {fault[1]}", self.locate(fault[0]), advice, column=name)

    def _kept(self, cells: pl.Series, kind: Type) -> Cells | None:
        if kind is Type.TEXT or cells.count() == 0:
            return Coded.of(cells)
        if cells.dtype != pl.String:
            return cells.rechunk()
        if (store := self._store(kind, cells.head(SAMPLE_ROWS))) is Coded:
            return Coded.of(cells)
        return self._stored(
            cells.to_frame().select(narrowed(pl.first(), store)).to_series(), cells.count(), store
        )

    def _store(self, kind: Type, sample: pl.Series) -> Store:
        """How to keep texts that are like this sample. Numbers stay text unless their spelling is Polars' own."""
        written, form = sample.drop_nulls(), self.form
        if kind is Type.NUMBER and form.decimal != "comma":
            settled = not self.semicolons or written.str.contains(r"\.(\d\d?|\d{4,})$").any()
            if settled and not written.cast(pl.Float64, strict=False).has_nulls():
                return pl.Float64
        if kind is Type.TIME and stamps.are_dates(written, form.date_format, form.missing):
            return Stamps
        if kind is Type.TIME and written.len() and written.str.contains(r"^-?[0-9]+$").all():
            return pl.Int64
        if kind is Type.BOOL and written.is_in(["0", "1"]).all():
            return pl.Int8
        # Texts that may be nearly all distinct wait for `Coded.of`, which then has a quicker way.
        return pl.String if written.n_unique() * _ROWS_FOR_EACH_TEXT > SAMPLE_ROWS else Coded

    def _stored(self, cells: pl.Series, filled: int, store: Store) -> Cells | None:
        """What to keep of the cells that `narrowed` made of so many texts, or None if it lost one."""
        if store is pl.String:
            return Coded.of(cells)
        if store is Stamps:
            return stamps.parse(cells, self.form.date_format, self.form.missing)
        return None if cells.count() < filled or (store is pl.Float64 and not is_exact(cells)) else cells

    def later_headers(self, wants: Sequence[Want]) -> Indices:
        """The rows that name the columns again, as these columns show. The rows below one go by its names."""
        if self._later_headers is None:
            headers, suspects = Headers(self.columns), self._named_twice(wants)
            names = self._texts(suspects) if len(suspects) else []
            found = {
                row: cells for row, cells in zip(suspects, names, strict=True) if headers.is_header(cells)
            }
            moved = [row for row, cells in found.items() if not headers.is_in_order(cells)]
            if moved:
                self._follow_headers(moved[0])
                self._cells.clear()
                self.load(wants)
            self._later_headers = np.array([] if moved else list(found), np.int64)
            self.notes += later_header_notes(self.name, len(self._later_headers))
        return self._later_headers

    def _follow_headers(self, row: int) -> None:
        advice = "join the tables by the names of their columns"
        raise error("this row names the columns again, in another order", self.locate(row), advice)

    def _named_twice(self, wants: Sequence[Want]) -> Indices:
        """The rows in which two of these columns hold a column's name, or a text that is no time."""
        names = list(set(map(loose, self.columns)) - {""})
        columns = {place: self._cells[place, kind] for place, kind in wants}.values()
        marks = [cells.has(stamps.UNREAD) for cells in columns if isinstance(cells, Stamps)]
        marks = [mark for mark in marks if mark.any()]
        texts = sorted((cells for cells in columns if isinstance(cells, Coded)), key=lambda c: c.values.len())
        for cells in texts:
            # The longest list of values, such as the agents', matters only if another column has a name.
            if marks or cells is not texts[-1]:
                named = are_among(cells.values, names)
                marks += [cells.spread(named, False)] if named.any() else []
        return np.flatnonzero(np.sum(marks, axis=0) >= 2) if len(marks) >= 2 else np.zeros(0, np.int64)

    def _texts(self, rows: Indices) -> Iterator[Sequence[str | None]]:
        plain = self.plain
        columns = dict(zip(plain, self.read(plain, rows), strict=True))
        texts = {place: typed.as_text(cells).to_list() for place, cells in columns.items()}
        return zip(*(texts.get(place, [None] * len(rows)) for place in range(len(self.columns))), strict=True)

    def empty_rows(self, suspects: Indices) -> Indices:
        """Those of these ascending rows that have nothing in any column."""
        empty = np.ones(len(suspects), bool)
        for cells in self.read(list(self.sample), suspects) if len(suspects) else ():
            for part in typed.fields(cells).values() or [cells]:
                blank = (
                    part.str.strip_chars().fill_null("") == "" if part.dtype == pl.String else part.is_null()
                )
                empty &= blank.to_numpy()
        return suspects[empty]

    def duplicates(self, rows: Indices) -> Mask:
        """Which of these ascending rows are equal, in every column, to an earlier one of them."""
        if len(rows) == 0:
            return np.zeros(0, bool)
        loaded = {place: cells for (place, _), cells in self._cells.items()}
        columns = [part for cells in loaded.values() for part in _comparable(cells, rows)]
        if columns and not _repeats(columns).any():
            return np.zeros(len(rows), bool)
        unread = (
            []
            if len(loaded) == len(self.columns)
            else [place for place in self.sample if place not in loaded]
        )
        return _repeats([*columns, *(self.read(unread, rows) if unread else ()), *self._beside_columns(rows)])

    def _beside_columns(self, rows: Indices) -> list[pl.Series]:
        """What these rows hold that is in no column."""
        return []


def _comparable(cells: Cells, rows: Indices) -> list[pl.Series]:
    if isinstance(cells, Coded):
        return [pl.Series(cells.codes[rows])]
    if isinstance(cells, Stamps):
        return [
            pl.Series(part[rows]) for part in (cells.local, cells.offset, cells.flags) if part is not None
        ]
    return [cells.gather(rows)]


def _repeats(columns: Sequence[pl.Series]) -> Mask:
    frame = pl.DataFrame({str(place): cells.to_physical() for place, cells in enumerate(columns)})
    return ~frame.to_struct().is_first_distinct().to_numpy()


def at_rows(query: pl.LazyFrame, rows: Indices | slice | None) -> pl.LazyFrame:
    """A query at some ascending rows or at the first few, so that the others are never held."""
    if rows is None:
        return query
    if isinstance(rows, slice):
        return query.head(rows.stop)
    chosen = pl.col("row").is_in(pl.Series(rows).cast(pl.get_index_type()).implode())
    return query.head(int(rows[-1]) + 1).with_row_index("row").filter(chosen).drop("row")


class FrameSheet(Sheet):
    """A Polars frame, or anything that has been read into one."""

    def __init__(
        self,
        name: str,
        frame: pl.DataFrame,
        form: TableFormat,
        locate: Callable[[int], str] | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self._series, self._locate = frame.get_columns(), locate
        super().__init__(name, frame.columns if columns is None else columns, form)

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        columns = (self._series[place] for place in places)
        with reading(self.name, "a column cannot be read"):
            return [typed.usable(cells if rows is None else cells[rows]) for cells in columns]

    def locate(self, row: int) -> str:
        return self._locate(row) if self._locate else super().locate(row)


class RowsSheet(Sheet, Generic[Row]):
    """Rows of Python objects. A column is made only when it is read, by `column(place, rows)`."""

    def __init__(
        self,
        name: str,
        columns: Sequence[str],
        rows: Sequence[Row],
        column: Callable[[int, Sequence[Row]], pl.Series],
        form: TableFormat,
        locate: Callable[[int], str],
    ) -> None:
        super().__init__(name, columns, form)
        self._rows, self._column, self._locate = rows, column, locate

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        chosen = self._rows
        if rows is not None:
            chosen = chosen[rows] if isinstance(rows, slice) else [chosen[row] for row in rows.tolist()]
        with reading(self.name, "a column cannot be read"):
            return [self._column(place, chosen) for place in places]

    def locate(self, row: int) -> str:
        return self._locate(row)
