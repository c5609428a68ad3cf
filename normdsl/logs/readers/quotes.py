"""Stray quotes in a CSV file. Two of them, such as ditto marks, make one cell of all that lies between.

Such a file is valid CSV, so only the cell's text can tell it from a note of several lines.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from normdsl.logs.cells.stamps import NUMERIC_DATE

# A cell is taken for rows if this share of its lines are as wide as rows, since a few rows may be short.
_SHARE_OF_ROWS = 0.75


@dataclass(frozen=True)
class RowForm:
    """How a file's rows look: their separator, their usual numbers of cells, and whether a space follows each."""

    separator: str
    widths: range
    spaced: bool = False

    def may_swallow(self, texts: pl.Expr) -> pl.Expr:
        """A quick test that every cell which `swallowing` names will pass, in a file that is not `spaced`."""
        marks, prose = (texts.str.count_matches(self.separator + end, literal=True) for end in ("", " "))
        return texts.str.starts_with(self.separator) | (
            texts.str.contains("\n", literal=True) & (marks > 2 * prose)
        )

    def swallowing(self, row: Sequence[str]) -> int | None:
        """The place of a cell that holds other cells of the file, if the row has one."""
        return next((place for place in range(len(row)) if self._swallows(row, place)), None)

    def _swallows(self, row: Sequence[str], place: int) -> bool:
        text, separator = row[place], self.separator
        marks = text.count(separator)
        # In prose, a space follows a comma.
        if not marks or (not self.spaced and marks <= 2 * text.count(f"{separator} ")):
            return False
        # How many cells each line would have if the quotes were no quotes.
        lines = text.split("\n")
        widths = [line.count(separator) + 1 for line in lines]
        widths[0] += place
        closes_at = widths[-1] - 1
        widths[-1] += len(row) - place - 1
        opens_alone = text[0] == separator or (place > 0 and text[0] in "\r\n")
        closes_alone = not lines[-1].rpartition(separator)[2].strip()
        if len(lines) == 1:
            return opens_alone and closes_alone and len(row) < self.widths.start <= widths[0]
        if opens_alone and closes_alone and closes_at >= place:
            return True
        # Rows of a log with dates have dates, and a list of codes has none.
        if not re.search(NUMERIC_DATE, text) and any(re.match(NUMERIC_DATE, cell) for cell in row):
            return False
        inner = [
            width in self.widths
            for width, line in zip(widths[1:-1], lines[1:-1], strict=True)
            if line.strip()
        ]
        fits = [widths[0] in self.widths, *inner, widths[-1] in self.widths]
        return marks > 1 and (sum(fits) >= _SHARE_OF_ROWS * len(fits) or (opens_alone and any(inner)))
