"""A sheet is the cells of one file or frame, read a few columns at a time and kept once read."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, counted, error
from normdsl.logs import times
from normdsl.logs.cells import CellError, Coded, Mask
from normdsl.logs.histories import Indices
from normdsl.semantics.core import Type
from normdsl.semantics.model import fold

SAMPLE_ROWS = 200
_HEADER_ROWS = 50

# A column's place, and the type that it is wanted as.
Want = tuple[int, Type]


@dataclass(frozen=True)
class Format:
    """What a user may need to say of how a table is written."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    # Further texts that stand for a missing value, folded.
    missing: tuple[str, ...] | None = None


def loose(name: str) -> str:
    """A column's name, whatever its letter case and whatever stands between its words."""
    return re.sub(r"[\s_-]+", "", fold(name))


def find_header(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> int | None:
    """Which row names the columns, below any titles: the fullest one above the data."""
    rows = rows[:_HEADER_ROWS]
    cells = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    if not any(cells):
        return None
    widths = sorted(len(row) for row in cells if row)
    usual = widths[len(widths) // 2]
    wide = [place for place, row in enumerate(cells) if 2 * len(row) > usual]
    data = [p for p in wide if len(cells[p]) >= usual and any(re.match(r"-?\d", cell) for cell in cells[p])]
    above = [place for place in wide if not data or place < data[0]]
    names = set(map(loose, expected))

    def fitness(place: int) -> tuple[bool, int]:
        # pandas and R leave their row numbers' column unnamed.
        return any(loose(cell) in names for cell in cells[place]), len(cells[place]) + (not rows[place][0])

    return max([*above, *(p for p in data[:1] if fitness(p)[0] or not above)], key=fitness)


def header_notes(name: str, above: Iterable[Sequence[str | None]]) -> list[Diagnostic]:
    titles = sum(any(cell and cell.strip() for cell in row) for row in above)
    message = f"left out {counted(titles, 'row')} above the column names"
    return [Diagnostic(message, name, severity="note")] if titles else []


class Sheet:
    """Columns go by their places, since their names may repeat or be blank."""

    # Whether every cell is text, so that reading a column again as another type gains nothing.
    is_text = False
    semicolons = False

    def __init__(self, name: str, columns: Sequence[str], form: Format) -> None:
        self.name, self.form = name, form
        self.columns = [column.strip() for column in columns]
        self.notes: list[Diagnostic] = []
        self._cells: dict[Want, Coded | pl.Series] = {}

    def scan(self, places: Sequence[int]) -> pl.LazyFrame:
        """Some columns, each named by its place."""
        raise NotImplementedError

    def run(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect()

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def collect(self, wants: Sequence[Want]) -> list[pl.Series]:
        """The wanted columns, typed where that is quick and certain, and else as they stand."""
        frame = self.run(self.scan(sorted({place for place, _ in wants})))
        return [self._typed(frame[str(place)], kind) for place, kind in wants]

    @cached_property
    def sample(self) -> pl.DataFrame:
        return self.run(self.scan(range(len(self.columns))).head(SAMPLE_ROWS))

    @cached_property
    def plain(self) -> list[int]:
        """The columns whose cells can be read as text."""
        odd = (pl.Object, pl.Binary, pl.Duration)
        return [
            place for place, dtype in enumerate(self.sample.dtypes) if not (dtype.is_nested() or dtype in odd)
        ]

    def load(self, wants: Iterable[Want]) -> None:
        """Read these columns in one pass."""
        unread = [want for want in dict.fromkeys(wants) if want not in self._cells]
        for (place, kind), cells in zip(unread, self.collect(unread) if unread else (), strict=True):
            if kind is not Type.TEXT and cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
                self._cells[place, kind] = cells.rechunk()
                continue
            try:
                self._cells[place, kind] = self._cells[place, Type.TEXT] = Coded.of(cells)
            except CellError as problem:
                message = f"a cell of column `{self.columns[place]}` {problem.problem}"
                raise error(message, self.locate(problem.row)) from None

    def cells(self, place: int, kind: Type) -> Coded | pl.Series:
        if self.is_text and (place, kind) not in self._cells and (place, Type.TEXT) in self._cells:
            return self._cells[place, Type.TEXT]
        self.load([(place, kind)])
        return self._cells[place, kind]

    def __len__(self) -> int:
        cells = next(iter(self._cells.values())) if self._cells else self.cells(0, Type.TEXT)
        return len(cells.codes) if isinstance(cells, Coded) else cells.len()

    def quick_type(self, kind: Type, sample: pl.Series) -> type[pl.DataType] | None:
        """The type that Polars can parse these texts as, with no risk of another result than the careful rules'."""
        written = sample.drop_nulls()
        if kind is Type.NUMBER and self.form.decimal != "comma":
            settled = not self.semicolons or written.str.contains(r"\.(\d\d?|\d{4,})$").any()
            return (
                pl.Float64
                if settled and written.cast(pl.Float64, strict=False).count() == written.len()
                else None
            )
        if kind in (Type.TIME, Type.BOOL) and written.len() and written.str.contains(r"^-?[0-9]+$").all():
            return (
                pl.Int8 if kind is Type.BOOL else None if "%" in (self.form.date_format or "") else pl.Int64
            )
        return None

    def quick_times(self, place: str, kind: Type, sample: pl.Series) -> pl.Expr | None:
        return times.quick_reader(pl.col(place), sample, self.form.date_format) if kind is Type.TIME else None

    def _typed(self, cells: pl.Series, kind: Type) -> pl.Series:
        if isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells = cells.cast(pl.String)
        if cells.dtype.is_nested():
            return cells.cast(pl.Null) if cells.count() == 0 else self._refuse_nested(cells)
        if cells.dtype == pl.String and kind is not Type.TEXT:
            sample = cells.head(SAMPLE_ROWS)
            with suppress(pl.exceptions.PolarsError):
                if (dtype := self.quick_type(kind, sample)) is not None:
                    return cells.cast(dtype)
                if (reader := self.quick_times(cells.name, kind, sample)) is not None:
                    return cells.to_frame().select(reader).to_series()
        return cells

    def _refuse_nested(self, cells: pl.Series) -> pl.Series:
        message = f"column `{self.columns[int(cells.name)]}` holds lists or records, not single values"
        raise error(message, self.locate(cells.is_not_null().arg_max() or 0), "give each value its own row")

    def empty_rows(self, suspects: Mask) -> Mask:
        """Which of the suspected rows have nothing in any column."""
        first, stop = int(suspects.argmax()), len(suspects) - int(suspects[::-1].argmax())
        scan = self.scan(range(len(self.columns))).slice(first, stop - first)
        blank = (
            pl.col(name).str.strip_chars().fill_null("") == ""
            if dtype == pl.String
            else pl.col(name).is_null()
            for name, dtype in scan.collect_schema().items()
        )
        empty = np.zeros(len(suspects), bool)
        empty[first:stop] = self.run(scan.select(pl.all_horizontal(blank))).to_series().to_numpy()
        return empty & suspects

    def duplicates(self, rows: Indices) -> Mask:
        """Which of these ascending rows are equal, in every column, to an earlier one of them."""
        if len(rows) == 0:
            return np.zeros(0, bool)
        loaded = {place: cells for (place, _), cells in self._cells.items()}
        columns = [
            pl.Series(cells.codes[rows]) if isinstance(cells, Coded) else cells.gather(rows)
            for cells in loaded.values()
        ]
        unread = [place for place in range(len(self.columns)) if place not in loaded]
        if unread and (not columns or _repeats(columns).any()):
            columns += self.fetch(unread, rows).get_columns()
        return _repeats(columns)

    def fetch(self, places: Sequence[int], rows: Indices) -> pl.DataFrame:
        """Some columns at some ascending rows, without holding the other rows."""
        numbered = self.scan(places).head(int(rows[-1]) + 1).with_row_index("row")
        chosen = pl.col("row").is_in(pl.Series(rows).cast(pl.get_index_type()).implode())
        return self.run(numbered.filter(chosen).drop("row"))


def _repeats(columns: Sequence[pl.Series]) -> Mask:
    comparable = {
        str(place): pl.Series(list(map(repr, cells))) if cells.dtype == pl.Object else cells
        for place, cells in enumerate(columns)
    }
    return ~pl.DataFrame(comparable).to_struct().is_first_distinct().to_numpy()


class FrameSheet(Sheet):
    """A Polars frame, or anything that has been read into one."""

    def __init__(
        self,
        name: str,
        frame: pl.DataFrame | pl.LazyFrame,
        form: Format,
        locate: Callable[[int], str] | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self._frame, self._locate = frame.lazy(), locate
        super().__init__(name, self._frame.collect_schema().names() if columns is None else columns, form)

    def scan(self, places: Sequence[int]) -> pl.LazyFrame:
        return self._frame.select(pl.nth(place).alias(str(place)) for place in places)

    def locate(self, row: int) -> str:
        return self._locate(row) if self._locate else super().locate(row)


class PandasSheet(Sheet):
    """A pandas frame, converted a column at a time. A named index counts as columns."""

    def __init__(self, name: str, frame: Any, form: Format) -> None:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        self._frame = frame.reset_index(levels) if levels else frame.copy(deep=False)
        super().__init__(name, [str(column) for column in self._frame.columns], form)

    def scan(self, places: Sequence[int]) -> pl.LazyFrame:
        return pl.LazyFrame({str(place): _from_pandas(self._frame.iloc[:, place]) for place in places})


def _from_pandas(column: Any) -> pl.Series:
    # Arrow would move objects with different offsets to one, and it fails on mixed types and on zones with no name.
    zone = getattr(column.dtype, "tz", None)
    if (
        column.dtype != object
        and not str(column.dtype).startswith(("period", "interval"))
        and (zone is None or hasattr(zone, "key") or str(zone) == "UTC")
    ):
        with suppress(ImportError, NotImplementedError, pl.exceptions.PolarsError):
            cells = pl.from_pandas(column)
            assert isinstance(cells, pl.Series)
            return cells
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if missing else str(value) for value, missing in pairs], dtype=pl.String)
