"""CSV and TSV files, whatever their separator and whatever stands above their header.

Polars parses the file. Only if it fails does the standard library go through the rows. That names the line of the
fault, or else finds a harmless oddity, such as an inch mark, and writes the rows out plainly for Polars.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

import polars as pl

from normdsl.diagnostics import counted, error
from normdsl.logs.cells import Coded
from normdsl.logs.headers import Headers, find_header, header_notes, later_header_notes
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, File, reading
from normdsl.logs.sheets import SAMPLE_ROWS, Cells, Format, Sheet, Store, Want, at_rows, narrowed
from normdsl.logs.stamps import Stamps
from normdsl.semantics.core import Type

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_BATCH_ROWS = 250_000
_BLOCK_BYTES = 1 << 18
_QUOTE_HELP = 'close each quoted cell, and write a quote inside one twice: ""'


class _Irregular(Exception):
    """The parsed table shows that some row is too long or too short."""


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def fitness(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=fitness)


class DelimitedSheet(Sheet):
    is_text = True

    def __init__(self, file: File, form: Format, expected: Collection[str]) -> None:
        self._file, self.name, self.form = file, str(file), form
        with file.open_text(form.encoding, newline="") as text:
            lines = text.readlines(_SAMPLE_CHARACTERS)
        self._separator = _separator(lines[:SAMPLE_ROWS])
        self.semicolons = self._separator == ";"
        self._spaced = self._checked = False
        with self._records(strict=False) as records:
            top = list(islice(records, SAMPLE_ROWS))
        header = find_header([cells for _, cells in top], expected)
        if header is None:
            raise error("the file is empty", str(file))
        names = top[header][1]
        super().__init__(str(file), names, form)
        self.notes += header_notes(self.name, (cells for _, cells in top[:header]))
        self._header, self._names = header, list(self.columns)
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

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        if not self._checked:
            self.load([(0, Type.TEXT)])
        with reading(self.name):
            return at_rows(self._scan().select(map(str, places)), rows).collect().get_columns()

    @cached_property
    def sample(self) -> dict[int, pl.Series]:
        headers = Headers(self.columns)
        with self._records() as records:
            rows = list(islice(self._rows(records, headers), SAMPLE_ROWS))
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
            if self._plain is None and not self._checked:
                # Many columns of 0 and 1 are read much faster if they never become text.
                flags = {place for place, _ in stores} - {
                    place for place, store in stores if store is not pl.Int8
                }
                with suppress(*POLARS_FAILURES, _Irregular):
                    return self._parsed(stores, flags)
                self._rewrite()
            return self._parsed(stores)

    def _parsed(self, stores: Sequence[tuple[int, Store]], flags: Collection[int] = ()) -> list[Cells | None]:
        """Parse the file a batch at a time. The first pass takes every column, or Polars would miss their faults."""
        cells: dict[str, pl.Expr] = {}
        for number, (place, store) in enumerate(stores):
            texts = pl.col(str(place))
            cells |= {f"cells {number}": narrowed(texts, store), f"filled {number}": texts.is_not_null()}
        checks = {} if self._checked else self._checks()
        query = self._scan(flags).select(**cells, **checks)
        options = pl.QueryOptFlags(projection_pushdown=self._checked)
        columns: list[list[Any]] = [[] for _ in stores]
        failed: set[str] = set()
        for batch in chain(
            [pl.DataFrame(schema=query.collect_schema())],
            query.collect_batches(chunk_size=_BATCH_ROWS, optimizations=options),
        ):
            failed.update(name for name in checks if batch[name].any())
            for number, (_, store) in enumerate(stores):
                filled = int(batch[f"filled {number}"].sum())
                columns[number].append(self._stored(batch[f"cells {number}"], filled, store))
        if "surplus" in failed:
            raise _Irregular
        if "spanning" in failed:
            self._refuse_swallowed()
        self._checked = True
        # Each column's batches are let go as soon as they are joined.
        return [_joined(columns.pop(0)) for _ in stores]

    def _checks(self) -> dict[str, pl.Expr]:
        """The rows that have a cell under no name, and those that have a cell of several lines."""
        quoted, last = False, b""
        with self._file.open_bytes() as file:
            while block := file.read(_BLOCK_BYTES):
                quoted, last = quoted or b'"' in block, (last + block if len(block) < _BLOCK_BYTES else block)
        # Polars passes a last row with no line break, even if it is too long or was cut off.
        ending = last.rpartition(b"\n")[2].decode(errors="replace")
        if ending and self._plain is None:
            cells = re.sub(r'"[^"]*"', "", ending).count(self._separator) + 1
            if not len(self._names) <= cells <= self._width:
                raise _Irregular
        checks = {}
        if self._plain is None and self._width > len(self._names):
            checks["surplus"] = pl.any_horizontal(pl.nth(range(len(self._names), self._width)).is_not_null())
        if quoted:
            checks["spanning"] = pl.any_horizontal(pl.col(pl.String).str.contains("\n", literal=True))
        return checks

    def _refuse_swallowed(self) -> None:
        """Two stray quotes, such as ditto marks, make one cell of all that lies between them."""
        cells, least = pl.exclude("row").str, len(self._names) - 1
        suspects = (
            self._scan()
            .with_row_index("row")
            .filter(pl.any_horizontal(cells.contains("\n", literal=True)))
            .filter(pl.any_horizontal(cells.count_matches(self._separator, literal=True) >= least))
            .collect()
        )
        for number, *row in suspects.iter_rows():
            texts = [cell or "" for cell in row]
            for place, text in enumerate(texts):
                if "\n" in text and _holds_rows(texts, place, self._separator, len(self._names)):
                    line = self._line(number) + "".join(texts[:place]).count("\n")
                    last = line + text.count("\n")
                    message = (
                        f"a lone quote here and another on line {last} make one cell of the rows between"
                    )
                    raise error(
                        message, f"{self.name}, line {line}", f"write out a ditto mark's value; {_QUOTE_HELP}"
                    )

        # Polars also drops any other stray quotes within such a cell, which the standard library refuses.
        if suspects.height and self._plain is None:
            with self._records() as records:
                deque(records, 0)

    @contextmanager
    def _records(self, strict: bool = True) -> Iterator[Iterator[tuple[int, list[str]]]]:
        """The file's rows, each with the line that it starts on."""

        def lines(file: io.TextIOBase) -> Iterator[str]:
            for text in file:
                self._line_ended = text[-1] == "\n"
                yield text

        def numbered(file: io.TextIOBase) -> Iterator[tuple[int, list[str]]]:
            reader = csv.reader(
                lines(file), delimiter=self._separator, strict=strict, skipinitialspace=self._spaced
            )
            line = 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as problem:
                raise error(
                    f"this row cannot be read: {problem}", f"{self.name}, line {line}", _QUOTE_HELP
                ) from None

        with self._file.open_text(self.form.encoding) as file:
            yield numbered(file)

    def _rows(self, records: Iterator[tuple[int, list[str]]], headers: Headers) -> Iterator[list[str]]:
        """Each row's cells, in the columns that the header above it names. A later header is an empty row."""
        width, usual, all_full = len(self._names), self._width, True
        for line, cells in islice(records, self._header + 1, None):
            if headers.is_header(cells):
                headers.follow(cells)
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
            yield headers.arranged(cells[:width])

    def _rewrite(self) -> None:
        """Raise the fault of the first row that has one, or else keep the rows in the plainest form."""
        if self._plain is not None:
            return
        headers, plain = Headers(self.columns), io.BytesIO()
        with self._records() as records, io.TextIOWrapper(plain, "utf-8", newline="") as text:
            rows = chain([["skipped"]], self._rows(records, headers))
            csv.writer(text, delimiter=self._separator, lineterminator="\n").writerows(rows)
            text.flush()
            self._plain = plain.getvalue()
        self.notes += later_header_notes(self.name, headers.count)
        vars(self).pop("sample", None)

    def _follow_headers(self, row: int) -> None:
        self._rewrite()

    def _line(self, row: int) -> int:
        with self._records(strict=False) as records:
            return next(islice(records, self._header + 1 + row, None), (self._header_lines + 1 + row, []))[0]

    def locate(self, row: int) -> str:
        return f"{self.name}, line {self._line(row)}"


def _joined(parts: list[Any]) -> Cells | None:
    if any(part is None for part in parts):
        return None
    if isinstance(parts[0], Stamps):
        return Stamps.concatenate(parts)
    if isinstance(parts[0].dtype, pl.Categorical):
        return Coded.of(pl.concat(parts, rechunk=False))
    cells: pl.Series = pl.concat(parts, rechunk=True)
    return cells


def _holds_rows(row: Sequence[str], place: int, separator: str, width: int) -> bool:
    """Whether a cell of several lines is rows of the file: its quotes stood alone, or a line is like its own row."""
    text = row[place]
    if text.count(separator) < width - 1:
        return False
    *inner, last = (line.split(separator) for line in text.split("\n")[1:])
    whole = [cells for cells in inner if len(cells) >= width]
    opens_alone, closes_alone = text.lstrip(" ")[0] in f"{separator}\r\n", not last[-1].strip()
    if opens_alone and len(last) == place + 1 and (closes_alone or 0 < len(whole) == len(inner)):
        return True
    shapes = [
        (other, _shape(cell)) for other, cell in enumerate(row) if other != place and "0" in _shape(cell)
    ]
    lines = whole + [last[:-1]] * (len(last) == place + 1)
    return any(
        other < len(cells) and _shape(cells[other]) == shape for cells in lines for other, shape in shapes
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())
