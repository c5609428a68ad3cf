"""CSV and TSV files, whatever their separator and whatever stands above their header.

Polars parses the file. Only if it fails, or a row looks wrong, does the standard library go through the rows.
That names the line of the fault, or else finds a harmless oddity, such as an inch mark, and writes the rows out
plainly for Polars.
"""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from normdsl.diagnostics import counted, error
from normdsl.language.core import Type
from normdsl.logs.cells.coded import Coded, concatenate
from normdsl.logs.cells.stamps import Stamps
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, File, reading
from normdsl.logs.readers.headers import Headers, find_header, header_notes, later_header_notes
from normdsl.logs.readers.quotes import RowForm
from normdsl.logs.readers.sheets import SAMPLE_ROWS, Cells, Sheet, Store, TableFormat, Want, at_rows, narrowed
from normdsl.logs.readers.survey import survey

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_BATCH_ROWS = 1_000_000
_QUOTE_HELP = 'close each quoted cell, and write a quote inside one twice: ""'

# A row's cells, after the line that it starts on.
_Record = tuple[int, list[str]]


class _Irregular(Exception):
    """Some row seems too long or too short, or to have swallowed others."""


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def fitness(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=fitness)


class DelimitedSheet(Sheet):
    """The separator and the header are found from the first rows. The first load also checks every row's width.

    A file that Polars cannot scan as it stands is rewritten in memory, and scanned from there on.
    """

    is_text = True

    def __init__(self, file: File, form: TableFormat, expected: Collection[str]) -> None:
        self._file, self.name, self.form = file, str(file), form
        with file.open_text(form.encoding, newline="") as text:
            lines = text.readlines(_SAMPLE_CHARACTERS)
        self._separator = _separator(lines[:SAMPLE_ROWS])
        self.semicolons = self._separator == ";"
        self._spaced = self._checked = self._spanning = False
        with self._records(strict=False) as records:
            top = list(islice(records, SAMPLE_ROWS))
        header = find_header([cells for _, cells in top], expected)
        if header is None:
            raise error("the file is empty", str(file))
        names = top[header][1]
        super().__init__(str(file), names, form)
        self.notes += header_notes(self.name, (cells for _, cells in top[:header]))
        self._header, self._names, self._expected = header, list(self.columns), expected
        self._header_lines = top[header + 1][0] - 1 if header + 1 < len(top) else len(lines)
        widths = Counter(len(cells) for _, cells in top[header + 1 :] if any(cells))
        # Some programs end each row, but not the header, with a separator.
        self._width = max([len(names), *(width for width, _ in widths.most_common(1))])
        self._spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
        self._plain: bytes | None = None
        if self._spaced or form.encoding or header + 1 == len(top) or any(line[-1] == "\r" for line in lines):
            self._rewrite()

    def _scan(self, flags: Collection[int] = ()) -> pl.LazyFrame:
        plain = self._plain is not None
        width = len(self.columns) if plain else self._width
        return pl.scan_csv(
            self._file.source if self._plain is None else self._plain,
            has_header=False,
            separator=self._separator,
            skip_lines=1 if plain else self._header_lines,
            schema={str(place): pl.Int8 if place in flags else pl.String for place in range(width)},
            missing_columns="insert",
            glob=False,
        )

    def _check(self) -> None:
        if not self._checked:
            self.load([(0, Type.TEXT)])

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        self._check()
        with reading(self.name):
            return at_rows(self._scan().select(map(str, places)), rows).collect().get_columns()

    @cached_property
    def sample(self) -> dict[int, pl.Series]:
        headers = Headers(self.columns, self._expected)
        with self._records() as records:
            rows = [cells for _, cells in islice(self._rows(records, headers), SAMPLE_ROWS)]
        if headers.count:
            self._rewrite()
        return {
            place: pl.Series(
                str(place), [(row[place : place + 1] or [""])[0] or None for row in rows], pl.String
            )
            for place in range(len(self.columns))
        }

    def _collect(self, wants: Sequence[Want]) -> list[Cells | None]:
        stores = [(place, self._store(kind, self.sample[place])) for place, kind in wants]
        with reading(self.name):
            if not self._checked:
                with suppress(*POLARS_FAILURES, _Irregular):
                    return self._first_parsed(stores)
                self._rewrite()
            return self._parsed(stores, every_column=False)[0]

    def _first_parsed(self, stores: Sequence[tuple[int, Store]]) -> list[Cells | None]:
        """The cells, if no row of the file is at fault.

        Polars sees a long row or a stray quote only if it parses every column. Where most are not wanted and
        there are no quotes, it is quicker to count the separators.
        """
        few = 2 * len(stores) <= self._width
        with self._file.open_bytes() as file:
            for _ in range(self._header_lines):
                file.readline()
            found = survey(file, self._separator, count_cells=few)
        # Polars passes a last row with no line break, even if it is too long or was cut off.
        last = re.sub(rb'"[^"]*"', b"", found.ending).count(self._separator.encode()) + 1
        if found.widest > self._width or (found.ending and last not in self._row_form.widths):
            raise _Irregular
        cells, rows = self._parsed(stores, every_column=found.quoted or not few)
        self._spanning = found.quoted and rows != found.lines
        if self._spanning or found.lone_quote:
            self._look_for_swallowed()
        self._checked = True
        return cells

    def _parsed(
        self, stores: Sequence[tuple[int, Store]], every_column: bool
    ) -> tuple[list[Cells | None], int]:
        """Parse the file a batch at a time, and count its rows."""
        # Many columns of 0 and 1 are read much faster if they never become text.
        others = {place for place, store in stores if self._checked or store is not pl.Int8}
        flags = {place for place, _ in stores} - others
        cells: dict[str, pl.Expr] = {}
        for number, (place, store) in enumerate(stores):
            texts = pl.col(str(place))
            cells[f"cells {number}"] = narrowed(texts, store)
            if store in (pl.Float64, pl.Int64, pl.Int8) and place not in flags:
                cells[f"filled {number}"] = texts.is_not_null()
        if not self._checked and self._width > len(self._names):
            cells["surplus"] = pl.any_horizontal(pl.nth(range(len(self._names), self._width)).is_not_null())
        query = self._scan(flags).select(**cells)
        options = pl.QueryOptFlags(projection_pushdown=not every_column)
        columns: list[list[Any]] = [[] for _ in stores]
        rows, surplus = 0, False
        for batch in chain(
            [pl.DataFrame(schema=query.collect_schema())],
            query.collect_batches(chunk_size=_BATCH_ROWS, optimizations=options),
        ):
            rows, surplus = rows + batch.height, surplus or ("surplus" in cells and batch["surplus"].any())
            for number, (_, store) in enumerate(stores):
                filled = int(batch[name].sum()) if (name := f"filled {number}") in cells else 0
                columns[number].append(self._stored(batch[f"cells {number}"], filled, store))
        if surplus:
            raise _Irregular
        # Each column's batches are let go as soon as they are joined.
        return [_joined(columns.pop(0)) for _ in stores], rows

    @property
    def _row_form(self) -> RowForm:
        return RowForm(self._separator, range(len(self._names), self._width + 1), self._spaced)

    def _look_for_swallowed(self) -> None:
        form = self._row_form
        odd = pl.all().str.contains("\n", literal=True) | pl.all().str.starts_with(self._separator)
        for batch in self._scan().filter(pl.any_horizontal(odd)).collect_batches():
            for cells in batch.filter(pl.any_horizontal(form.may_swallow(pl.all()))).iter_rows():
                # Polars has filled a short row with empty cells.
                row = [cell or "" for cell in cells]
                shortest = max(place for place, cell in enumerate(row) if cell) + 1
                if any(form.swallowing(row[:width]) is not None for width in range(shortest, len(row) + 1)):
                    raise _Irregular

    @contextmanager
    def _records(self, strict: bool = True) -> Iterator[Iterator[_Record]]:
        def lines(file: io.TextIOBase) -> Iterator[str]:
            for text in file:
                self._line_ended = text[-1] == "\n"
                yield text

        def numbered(file: io.TextIOBase) -> Iterator[_Record]:
            reader = csv.reader(
                lines(file), delimiter=self._separator, strict=strict, skipinitialspace=self._spaced
            )
            line = 1
            try:
                for cells in reader:
                    self._last_line = reader.line_num
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as problem:
                raise error(
                    f"this row cannot be read: {problem}", f"{self.name}, line {line}", _QUOTE_HELP
                ) from None

        with self._file.open_text(self.form.encoding) as file:
            yield numbered(file)

    def _rows(self, records: Iterator[_Record], headers: Headers) -> Iterator[_Record]:
        """Each row's cells, in the columns that the header above it names. A later header is an empty row."""
        width, usual, all_full = len(self._names), self._width, True
        for line, cells in islice(records, self._header + 1, None):
            if len(cells) < width or line != self._last_line:
                self._refuse_swallowed(cells, line, range(width, usual + 1))
            if headers.is_header(cells):
                headers.follow(cells, f"{self.name}, line {line}")
                width, usual, cells = len(cells), len(cells) + self._width - len(self._names), []
            elif len(cells) != width and any(cell.strip() for cell in cells):
                advice = None
                # A stray separator moves the later cells along, even if the last of them is empty.
                if len(cells) > usual or any(cell.strip() for cell in cells[width:]):
                    advice = f"put quotes around a cell that holds {self._separator!r}, or remove a stray one"
                elif len(cells) < width and all_full and not self._line_ended:
                    advice = "the file seems cut off; if it is whole, end its last line with a line break"
                if advice:
                    message = f"this row has {counted(len(cells), 'cell')}, but the header has {width}"
                    raise error(message, f"{self.name}, line {line}", advice)
                all_full &= len(cells) > width
            yield line, headers.arranged(cells[:width])

    def _refuse_swallowed(self, cells: list[str], line: int, widths: range) -> None:
        place = RowForm(self._separator, widths, self._spaced).swallowing(cells)
        if place is not None:
            first = line + "".join(cells[:place]).count("\n")
            last = first + cells[place].count("\n")
            message = f"a lone quote here and another on line {last} make one cell of all between them"
            advice = f"write out a ditto mark's value; {_QUOTE_HELP}"
            raise error(message, f"{self.name}, line {first}", advice)

    def _rewrite(self) -> None:
        """Raise the fault of the first row that has one, or else keep the rows in the plainest form."""
        if self._plain is not None:
            return
        headers, plain, lines = Headers(self.columns, self._expected), io.BytesIO(), array("q")
        with self._records() as records, io.TextIOWrapper(plain, "utf-8", newline="") as text:
            writer = csv.writer(text, delimiter=self._separator, lineterminator="\n")
            writer.writerow(["skipped"])
            for line, cells in self._rows(records, headers):
                lines.append(line)
                writer.writerow(cells)
            text.flush()
            self._plain = plain.getvalue()
        self._lines, self._spanning, self._checked = np.asarray(lines), True, True
        self.notes += later_header_notes(self.name, headers.count)
        vars(self).pop("sample", None)

    def _follow_headers(self, row: int) -> None:
        self._rewrite()

    @cached_property
    def _lines(self) -> Indices:
        """The line that each row starts on, in a file with cells of several lines."""
        heights = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)) + 1
        with reading(self.name):
            counts = self._scan().select(heights).collect(engine="streaming").to_series().to_numpy()
        lines: Indices = self._header_lines + 1 + counts.cumsum(dtype=np.int64) - counts
        return lines

    def locate(self, row: int) -> str:
        self._check()
        return f"{self.name}, line {self._lines[row] if self._spanning else self._header_lines + 1 + row}"


def _joined(parts: list[Any]) -> Cells | None:
    if any(part is None for part in parts):
        return None
    if isinstance(parts[0], Stamps):
        return Stamps.concatenate(parts)
    if isinstance(parts[0], Coded):
        return concatenate([part for part in parts if len(part.codes)] or parts)
    if isinstance(parts[0].dtype, pl.Categorical):
        return Coded.of(pl.concat(parts, rechunk=False))
    cells: pl.Series = pl.concat(parts, rechunk=True)
    return cells
