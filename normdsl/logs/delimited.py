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

import polars as pl

from normdsl.diagnostics import error
from normdsl.logs.cells import categorical
from normdsl.logs.opening import open_text, reading
from normdsl.logs.sheets import SAMPLE_ROWS, Format, Sheet, Want, find_header, header_notes
from normdsl.semantics.core import Type

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 18
_BATCH_ROWS = 50_000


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
        self._spaced = self._quotes_checked = False
        with self._records(strict=False) as records:
            top = list(islice(records, SAMPLE_ROWS))
        header = find_header([cells for _, cells in top], expected)
        if header is None:
            raise error("the file is empty", str(path))
        names = top[header][1]
        super().__init__(str(path), names, form)
        self.notes += header_notes(self.name, (cells for _, cells in top[:header]))
        self._header = header
        self._header_lines = top[header + 1][0] - 1 if header + 1 < len(top) else len(lines)
        self._spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
        irregular = self._spaced or form.encoding or any(line.endswith("\r") for line in lines)
        self._frame = self._read_slowly() if irregular or header + 1 == len(top) else None

    @contextmanager
    def _records(self, strict: bool = True) -> Iterator[Iterator[tuple[int, list[str]]]]:
        """The file's rows, each with the line that it starts on."""

        def numbered(file: io.TextIOBase) -> Iterator[tuple[int, list[str]]]:
            reader = csv.reader(file, delimiter=self._separator, strict=strict, skipinitialspace=self._spaced)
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
        width = len(self.columns)
        for line, cells in islice(records, self._header + 1, None):
            if any(cell.strip() for cell in cells[width:]):
                message = f"this row has {len(cells)} cells, but the header has {width}"
                advice = f"put quotes around a cell that holds {self._separator!r}"
                raise error(message, f"{self.name}, line {line}", advice)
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
        # One column more than the header has shows the rows that are too long, which a projection would hide.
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
        if surplus.count():
            raise pl.exceptions.ComputeError("a row is longer than the header")
        if not self._quotes_checked:
            self._check_quotes(surplus.len())
        return [
            self._typed(cells.alias(str(place)), kind) if cells.dtype == pl.String else cells
            for cells, (place, kind) in zip(columns, wants, strict=True)
        ]

    def _check_quotes(self, rows: int) -> None:
        """An unclosed quote swallows lines, and Polars sees that only in the columns that it is asked to parse."""
        lines = pl.scan_csv(
            self._path.absolute(), has_header=False, quote_char=None, schema={"line": pl.String}, glob=False
        )
        if lines.select(pl.len()).collect().item() != self._header_lines + rows:
            self._scan({}).select(pl.all().str.len_bytes().max()).collect(engine="streaming")
        self._quotes_checked = True

    def locate(self, row: int) -> str:
        with self._records(strict=False) as records:
            line, _ = next(islice(records, self._header + 1 + row, None), (self._header_lines + 1 + row, []))
        return f"{self.name}, line {line}"
