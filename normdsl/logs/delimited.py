"""CSV and TSV files, whatever their separator and whatever stands above their header."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from normdsl.diagnostics import counted, error
from normdsl.logs.cells import categorical
from normdsl.logs.opening import open_bytes, open_text, reading
from normdsl.logs.sheets import SAMPLE_ROWS, Format, Sheet, Want, find_header, header_notes
from normdsl.semantics.core import Type

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_BATCH_ROWS = 50_000
_BLOCK_BYTES = 1 << 18


def _separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def fitness(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=fitness)


class DelimitedSheet(Sheet):
    """Polars reads a regular file. The standard library reads the rest, and finds the line of a fault."""

    is_text = True

    def __init__(self, path: Path, form: Format, expected: Collection[str]) -> None:
        self._path, self.form = path, form
        with open_text(path, form.encoding) as file:
            lines = file.readlines(_SAMPLE_CHARACTERS)
        self._separator = _separator(lines[:SAMPLE_ROWS])
        self.semicolons = self._separator == ";"
        self._spaced = self._known_regular = False
        with self._records(strict=False) as records:
            top = list(islice(records, SAMPLE_ROWS))
        header = find_header([cells for _, cells in top], expected)
        if header is None:
            raise error("the file is empty", str(path))
        names = top[header][1]
        super().__init__(str(path), names, form)
        self.notes += header_notes(self.name, (cells for _, cells in top[:header]))
        self._header = header
        widths = Counter(len(cells) for _, cells in top[header + 1 :] if any(cells))
        # Some programs end each row, but not the header, with a separator.
        self._usual_width = max([len(names), *(width for width, _ in widths.most_common(1))])
        self._header_lines = top[header + 1][0] - 1 if header + 1 < len(top) else len(lines)
        self._spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
        irregular = self._spaced or form.encoding or any(line.endswith("\r") for line in lines)
        self._frame = self._read_slowly() if irregular or header + 1 == len(top) else None

    @contextmanager
    def _records(self, strict: bool = True) -> Iterator[Iterator[tuple[int, list[str]]]]:
        """The file's rows, each with the line that it starts on."""

        def lines(file: io.TextIOBase) -> Iterator[str]:
            for text in file:
                self._line_ended = text[-1] in "\r\n"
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
                advice = 'close each quoted cell, and write a quote inside one twice: ""'
                raise error(
                    f"this row cannot be read: {problem}", f"{self._path}, line {line}", advice
                ) from None

        with open_text(self._path, self.form.encoding) as file:
            yield numbered(file)

    def _rows(self, records: Iterator[tuple[int, list[str]]]) -> Iterator[list[str | None]]:
        width, all_full = len(self.columns), True
        for line, cells in islice(records, self._header + 1, None):
            if len(cells) != width and any(cell.strip() for cell in cells):
                advice = None
                # A stray separator moves the later cells along, even if the last of them is empty.
                if len(cells) > self._usual_width or any(cell.strip() for cell in cells[width:]):
                    advice = f"put quotes around a cell that holds {self._separator!r}, or remove a stray one"
                elif len(cells) < width and all_full and not self._line_ended:
                    advice = "the file seems cut off; if it is whole, end its last line with a line break"
                if advice:
                    message = f"this row has {counted(len(cells), 'cell')}, but the header has {width}"
                    raise error(message, f"{self.name}, line {line}", advice)
                all_full &= len(cells) > width
            yield [cell or None for cell in cells[:width]] + [None] * (width - len(cells))

    def _read_slowly(self) -> pl.DataFrame:
        schema = dict.fromkeys(map(str, range(len(self.columns))), pl.String)
        batches = [pl.DataFrame(schema=schema)]
        with self._records() as records:
            rows = self._rows(records)
            while batch := list(islice(rows, _BATCH_ROWS)):
                batches.append(pl.DataFrame(batch, schema, orient="row"))
        return pl.concat(batches)

    def _scan(self, types: dict[str, pl.DataType | type[pl.DataType]]) -> pl.LazyFrame:
        # One column more than the header has shows the cells that have no column, which a projection would hide.
        names = [*map(str, range(len(self.columns))), "surplus"]
        return pl.scan_csv(
            self._path.absolute(),
            has_header=False,
            separator=self._separator,
            skip_lines=self._header_lines,
            schema={name: types.get(name, pl.String) for name in names},
            missing_columns="insert",
            glob=False,
        )

    def scan(self, places: Sequence[int]) -> pl.LazyFrame:
        return (self._scan({}) if self._frame is None else self._frame.lazy()).select(map(str, places))

    @cached_property
    def sample(self) -> pl.DataFrame:
        with self._records() as records:
            rows = list(islice(self._rows(records), SAMPLE_ROWS))
        return pl.DataFrame(rows, dict.fromkeys(map(str, range(len(self.columns))), pl.String), orient="row")

    def collect(self, wants: Sequence[Want]) -> list[pl.Series]:
        if self._frame is None:
            for typed in (True, False):
                with reading(self._path), suppress(pl.exceptions.PolarsError):
                    return self._collect(wants, typed)
            self._frame = self._read_slowly()
        return super().collect(wants)

    def _collect(self, wants: Sequence[Want], typed: bool) -> list[pl.Series]:
        """With `typed`, cells are parsed as they stream by, and one that is unlike the first few is an error."""
        types: dict[str, pl.DataType | type[pl.DataType]] = {"surplus": pl.Int8}
        uses = Counter(place for place, _ in wants)
        readers = {}
        for number, (place, kind) in enumerate(wants):
            name = str(place)
            reader = self.quick_times(name, kind, self.sample[name]) if typed else None
            if typed and uses[place] == 1 and (dtype := self.quick_type(kind, self.sample[name])):
                types[name] = dtype
            elif reader is None and (typed or kind is Type.TEXT):
                reader = pl.col(name).cast(categorical())
            readers[str(number)] = pl.col(name) if reader is None else reader
        scan = self._scan(types).select("surplus", **readers)
        surplus, *columns = scan.collect(engine="streaming").get_columns()
        self._known_regular = self._known_regular or self._is_regular(surplus.len())
        if surplus.count() or not self._known_regular:
            self._frame = self._read_slowly()
            return super().collect(wants)
        return [
            self._typed(cells.alias(str(place)), kind) if cells.dtype == pl.String else cells
            for cells, (place, kind) in zip(columns, wants, strict=True)
        ]

    def _is_regular(self, rows: int) -> bool:
        """Whether the file has so many rows, none too long, no unclosed quote, and no last row that stops short.

        Polars sees such faults only in the columns that it is asked to parse.
        """
        usual, pending = self._usual_width - 1, 0
        quoted = unended = spanning = False
        with open_bytes(self._path) as file:
            for _ in range(self._header_lines):
                file.readline()
            while block := file.read(_BLOCK_BYTES) + file.readline():
                data = np.frombuffer(block, np.uint8)
                marks, ends = data == ord(self._separator), data == ord("\n")
                if quoted or b'"' in block:
                    outside = np.logical_xor.accumulate(data == ord('"')) == quoted
                    spanning = spanning or bool((ends > outside).any())
                    marks, ends, quoted = marks & outside, ends & outside, not outside[-1]
                lines, unended = np.count_nonzero(ends), not ends[-1]
                rows -= int(lines)
                if pending or unended or np.count_nonzero(marks) != usual * lines:
                    stops = np.append(np.flatnonzero(ends), len(data))
                    widths = np.diff(np.flatnonzero(marks).searchsorted(stops), prepend=-pending)
                    if widths.max() > usual:
                        return False
                    pending = int(widths[-1])
        if spanning:
            # Two stray quotes look like a cell of several lines, until that cell is parsed.
            self._scan({}).select(pl.all().str.len_bytes().max()).collect(engine="streaming")
        return not quoted and rows == unended and (not unended or pending >= len(self.columns) - 1)

    def locate(self, row: int) -> str:
        with self._records(strict=False) as records:
            line, _ = next(islice(records, self._header + 1 + row, None), (self._header_lines + 1 + row, []))
        return f"{self.name}, line {line}"
