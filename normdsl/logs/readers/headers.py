"""The row that names a table's columns, and the later ones of exports that were joined end to end."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import polars as pl

from normdsl.diagnostics import Diagnostic, counted, error
from normdsl.language.model import fold
from normdsl.logs.cells.coded import Mask

# What may stand between a name's words. Joining files leaves their byte order marks, which hide a first quote.
_GAP = '\\s_"\ufeff\\-'
GAPS = f"[{_GAP}]+"
_HEADER_ROWS = 50
# Three numbers with marks between them, as in a date or a time of day. No column is named so.
_DATE_OR_CLOCK = re.compile(r"\d+[-/.:]\d+[-/.: ]\d")


def loose(name: str) -> str:
    """A column's name, whatever its letter case and whatever stands between its words."""
    return re.sub(GAPS, "", fold(name))


def are_among(texts: pl.Series, names: Collection[str]) -> Mask:
    """Which texts are among some `loose` names. Most have a character that no name has, and need no closer look."""
    letters = pl.escape_regex("".join(sorted(set("".join(names)))))
    found = texts.str.contains(f"(?i)^[{letters}{_GAP}]*$").to_numpy(writable=True)
    found[found] = (
        texts.filter(found).str.to_lowercase().str.replace_all(GAPS, "").is_in(list(names)).to_numpy()
    )
    return found


def cell_text(cell: object) -> str | None:
    """A workbook's cell as a name, in which a year is no float."""
    return cell if cell is None or isinstance(cell, str) else str(cell).removesuffix(".0")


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

    best = max([*above, *(p for p in data[:1] if fitness(p)[0] or not above)], key=fitness)
    # That may be the header of a second export, with more columns than the first.
    headers = Headers(cells[best])
    return next((p for p in range(best) if headers.is_header(cells[p]) and any(cells[p + 1 : best])), best)


def header_notes(name: str, above: Iterable[Sequence[str | None]]) -> list[Diagnostic]:
    titles = sum(any(cell and cell.strip() for cell in row) for row in above)
    message = f"left out {counted(titles, 'row')} above the column names"
    return [Diagnostic(message, name, severity="note")] if titles else []


def later_header_notes(name: str, count: int) -> list[Diagnostic]:
    message = f"left out {counted(count, 'more row')} of column names, and read the rows below by those names"
    return [Diagnostic(message, name, severity="note")] if count else []


class Headers:
    """Puts the cells below a later header in the columns that it names. New names are added to `columns`.

    A later header must keep the first one's `expected` names, such as that of the actions.
    """

    def __init__(self, columns: list[str], expected: Collection[str] = ()) -> None:
        self._columns, self._expected = columns, set(map(loose, expected))
        self._names = set(map(loose, columns)) - {""}
        self._places: list[int] | None = None
        self.count = 0

    def is_header(self, cells: Sequence[object]) -> bool:
        """Whether a row is mostly the names of columns, and has no date. A new name may be a number, as a year is."""
        numbers = 0
        for cell in cells:
            if cell and (not isinstance(cell, str) or (cell[0].isdigit() and cell not in self._columns)):
                numbers += 1
                if (
                    2 * numbers >= len(cells)
                    or not isinstance(cell, str | float)
                    or _DATE_OR_CLOCK.match(str(cell))
                ):
                    return False
        written = [loose(cell_text(cell) or "") for cell in cells]
        names = set(written) - {""}
        known = len(names & self._names)
        if known < 2 or 2 * known <= min(len(names), len(self._names)):
            return False
        # A form's ticked boxes repeat their columns' names too, each in its place and after the row's own id.
        pairs = [pair for pair in zip(written, map(loose, self._columns), strict=False) if all(pair)]
        return not pairs or pairs[0][0] == pairs[0][1] or known > sum(own == name for own, name in pairs)

    def is_in_order(self, cells: Sequence[str | None]) -> bool:
        return all(
            loose(cell or "") in ("", loose(name)) for cell, name in zip(cells, self._columns, strict=True)
        )

    def follow(self, header: Sequence[str | None], place: str) -> None:
        """Read the next rows by this header. Columns of one name keep their order."""
        free: list[str | None] = list(map(loose, self._columns))
        self._places = []
        for cell in header:
            if (name := loose(cell or "")) not in free:
                free.append(name)
                self._columns.append((cell or "").strip('\ufeff"').strip())
            self._places.append(free.index(name))
            free[self._places[-1]] = None
        for column, left_out in zip(self._columns, free, strict=True):
            if left_out in self._expected & self._names:
                advice = "give the column one name in every header"
                raise error(
                    f"this row names the columns again, but has no `{column}`", place, advice, column=column
                )
        self.count += 1

    def arranged(self, cells: list[Any]) -> list[Any]:
        if self._places is None:
            return cells
        row = [None] * len(self._columns)
        for place, cell in zip(self._places, cells, strict=False):
            row[place] = cell
        return row
