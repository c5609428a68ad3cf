"""Cells as texts, numbers and bools.

Text is cleaned and parsed once per distinct value, so the forgiving rules here cost little on a long column.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Advice, Mention
from normdsl.language.model import fold
from normdsl.logs.histories import Labels
from normdsl.logs.missing import NO_VALUE
from normdsl.logs.typed import as_text

Codes = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Item = TypeVar("Item", bound=np.generic)

# A float holds every whole number below this.
EXACT_BELOW = 2**53

_BOOLS = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}
_BOOLS |= {"1,0": 1.0, "0,0": 0.0}
_NUMBER = {
    "point": r"^[+-]?(?:[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$",
    "comma": r"^[+-]?(?:[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d*)?|\d+,?\d*|,\d+)(?:e[+-]?\d+)?$",
}


class CellError(Exception):
    """A cell that cannot be read. Its column puts the place and the value in front of `problem`."""

    def __init__(self, row: int, problem: str, help: str | None = None) -> None:
        self.row, self.problem, self.help = row, problem, help


def refuse(bad: Mask, problem: str, help: str | None = None) -> None:
    if bad.any():
        raise CellError(int(bad.argmax()), problem, help)


def code_type(count: int) -> np.dtype[np.signedinteger[Any]]:
    """The smallest type that holds -1 and the places of `count` names."""
    return np.min_scalar_type(-count - 1)


def look_up(table: NDArray[Item], codes: Codes) -> NDArray[Item]:
    """`table[codes]`, a block at a time: NumPy widens its indices to 64 bits, which then stay in the cache."""
    result = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), 1 << 16):
        block = slice(start, start + (1 << 16))
        table.take(codes[block], out=result[block], mode="wrap")
    return result


def categorical() -> pl.Categorical:
    """A categorical type whose codes count from 0, whatever other columns hold."""
    return pl.Categorical(pl.Categories.random())


@dataclass(frozen=True)
class Coded:
    """Exact texts, each row's as a place in `values`, or -1 for an empty cell. Every value occurs."""

    codes: Codes
    values: pl.Series

    @staticmethod
    def of(cells: pl.Series) -> Coded:
        """Of any cells. Categorical ones must be a whole column of the type that `categorical` gives."""
        if cells.dtype.is_numeric() and cells.len() > 1000:
            distinct = cells.unique()
            places = cells.replace_strict(distinct, pl.int_range(distinct.len(), eager=True))
            texts = Coded.of(as_text(distinct))
            return Coded(look_up(texts.codes, places.to_numpy()), texts.values)
        if not isinstance(cells.dtype, pl.Categorical):
            cells = as_text(cells).cast(categorical())
        assert isinstance(cells.dtype, pl.Categorical)
        places = cells.to_physical()
        count = places.to_frame().select(pl.first().max() + 1).item() or 0
        values = pl.int_range(count, dtype=pl.UInt32, eager=True).cat.to(cells.dtype).cast(pl.String)
        codes, start = np.empty(cells.len(), code_type(count)), 0
        for chunk in places.get_chunks():
            known = chunk.cast(pl.Int32).fill_null(-1) if chunk.has_nulls() else chunk
            codes[start : start + chunk.len()] = known.to_numpy()
            start += chunk.len()
        return Coded(codes, values)

    def spread(self, per_value: NDArray[Any] | pl.Series, empty: float) -> NDArray[Any]:
        """Each row's entry of an array that has one for each distinct value."""
        entries = per_value.to_numpy() if isinstance(per_value, pl.Series) else per_value
        return look_up(np.append(entries, np.array(empty, entries.dtype)), self.codes)

    def refuse(self, bad: pl.Series | Mask, problem: str, help: str | None = None) -> None:
        if bad.any():
            refuse(self.spread(bad, False), problem, help)

    def take(self, rows: NDArray[np.int64]) -> Coded:
        """Some of the rows. Row -1 is empty."""
        codes = np.append(self.codes, np.int8(-1))[rows]
        occurs = np.zeros(self.values.len() + 1, bool)
        occurs[codes] = True
        places = (np.cumsum(occurs[:-1]) - 1).astype(codes.dtype)
        return Coded(Coded(codes, self.values).spread(places, -1), self.values.filter(occurs[:-1]))

    def blank(self) -> Mask:
        spaces = self.values.str.strip_chars() == ""
        return self.spread(spaces, True) if spaces.any() else self.codes < 0

    def texts(self) -> pl.Series:
        return self.values.extend_constant(None, 1).gather(self.codes.astype(np.int64))


def _lowered(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def spelt_as(texts: pl.Series, spellings: Collection[str]) -> Mask:
    """Which texts are among some folded spellings."""
    lowered = _lowered(texts)
    found = lowered.is_in(set(spellings)).to_numpy(writable=True)
    # Outside ASCII, folding is more than lowering: it makes ss of ß.
    others = np.flatnonzero((lowered.str.len_bytes() > lowered.str.len_chars()).to_numpy())
    found[others] = [fold(text) in spellings for text in texts.gather(others)]
    return found


def tidy(values: pl.Series, missing: Collection[str] | None = None) -> pl.Series:
    """Numbers, bools or times in one spelling, and null for the usual `missing` texts and for these."""
    text = _lowered(values).str.replace_all("−", "-")
    # A blank makes floats of pandas' whole numbers, and so -999.0 of -999.
    further = {name.replace("−", "-") + end for name in missing or () for end in ("", ".0")}
    return text.set(text.is_in(NO_VALUE | further), None)


def merge_labels(parts: Sequence[Labels]) -> list[Labels]:
    """The same labels over one list of names, in which blanks are missing and no two names fold alike."""
    spellings: dict[str, str] = {}
    folded = [[fold(name) for name in part.names] for part in parts]
    for part, keys in zip(parts, folded, strict=True):
        for name, key in zip(part.names, keys, strict=True):
            # Threads find the values in no fixed order, so which spelling is shown must not depend on it.
            spellings[key] = min(name.strip(), spellings.get(key, name.strip()))
    spellings.pop("", None)
    places = {key: place for place, key in enumerate(sorted(spellings))}
    names = [spellings[key] for key in places]
    tables = [
        np.array([*(places.get(key, -1) for key in keys), -1], code_type(len(names))) for keys in folded
    ]
    return [Labels(look_up(table, part.codes), names) for table, part in zip(tables, parts, strict=True)]


def labels(cells: Coded) -> Labels:
    return merge_labels([Labels(cells.codes, cells.values.to_list())])[0]


def bools(cells: Coded, missing: Collection[str] | None = None) -> Floats:
    text = tidy(cells.values, missing)
    values = text.replace_strict(_BOOLS, default=None, return_dtype=pl.Float64)
    cells.refuse(values.is_null() & text.is_not_null(), "is not a bool", "write true/false, yes/no or 1/0")
    return cells.spread(values, np.nan)


def numbers(
    cells: Coded, decimal: str | None, semicolons: bool, missing: Collection[str] | None = None
) -> Floats:
    """Numbers with either decimal mark. The column must settle which, unless `decimal` does.

    Files with semicolons often come from places where 1.234 is over a thousand, so there it settles nothing.
    """
    text = tidy(cells.values, missing)
    fits = {mark: text.str.contains(f"(?-u){pattern}").fill_null(True) for mark, pattern in _NUMBER.items()}
    cells.refuse(~(fits["point"] | fits["comma"]), "is not a number", "correct it, or leave the cell empty")
    if decimal is None:
        decimal = "comma" if fits["comma"].sum() > fits["point"].sum() else "point"
        if fits["point"].all() and fits["comma"].all():
            advice = Advice(
                "say which is the decimal mark, with ",
                Mention("decimal", "point"),
                " or ",
                Mention("decimal", "comma"),
            )
            unsure = text.str.contains("[.,]" if semicolons else ",").fill_null(False)
            cells.refuse(unsure, "may have a decimal mark or a thousands separator", advice)
    cells.refuse(~fits[decimal], f"is not a number with a decimal {decimal}", "use one mark in a column")
    digits = text.str.replace_all("[, ']" if decimal == "point" else "[. ']", "").str.replace(",", ".")
    values = digits.cast(pl.Float64).to_numpy()
    as_an_id = "if it is an id or a code, declare the state as `text`"
    cells.refuse(_rounded(digits, values), "is too long a whole number to hold exactly", as_an_id)
    return cells.spread(values, np.nan)


def _rounded(digits: pl.Series, values: Floats) -> Mask:
    """Where a whole number that is written out in full differs from its float."""
    rounded = np.zeros(len(values), bool)
    for row in np.flatnonzero(np.isfinite(values) & (np.abs(values) >= EXACT_BELOW)).tolist():
        written = Decimal(digits[row])
        rounded[row] = "e" not in digits[row] and written == int(written) != int(values[row])
    return rounded
