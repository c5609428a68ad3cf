"""Dictionary-encoded texts, and the error that names a cell.

A column of texts is kept as its distinct values and a small whole number for each row. Work is done on the values,
and then spread over the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.logs.cells.typed import as_text
from normdsl.logs.texts import Texts

Codes = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Item = TypeVar("Item", bound=np.generic)

MANY = 50_000
"""More distinct texts than this are too many for a hash table in the cache, or to be worth sorting."""
_SAMPLE = 2000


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
    # With the entry of -1 in front, no branch depends on whether a cell is empty.
    result, shifted = np.empty(len(codes), table.dtype), np.append(table[-1:], table)
    for start in range(0, len(codes), 1 << 16):
        block = slice(start, start + (1 << 16))
        shifted.take(np.add(codes[block], 1, dtype=np.intp), out=result[block], mode="clip")
    return result


def categorical() -> pl.Categorical:
    """A categorical type whose codes count from 0, whatever other columns hold."""
    return pl.Categorical(pl.Categories.random())


def first_equal(texts: pl.Series) -> NDArray[np.int64]:
    """For each text, the place of the first that equals it.

    Each place is packed under the high bits of its text's hash, and one sort brings equal hashes together. Where
    most texts differ, that is several times faster than a hash table. The few that collide go through one.
    """
    places, low = np.arange(texts.len()), (1 << texts.len().bit_length()) - 1
    packed = texts.hash().to_numpy().view(np.int64) & ~low
    packed |= places
    packed.sort()
    hashes = packed & ~low
    opens = np.append(True, hashes[1:] != hashes[:-1])[: len(packed)]
    if opens.all():
        return places
    packed &= low
    heads = np.flatnonzero(opens)
    firsts = np.empty_like(places)
    firsts[packed] = np.repeat(packed.take(heads), np.diff(heads, append=len(packed)))
    collided = texts.ne_missing(texts.gather(firsts)).arg_true().to_numpy()
    if len(collided):
        rest = pl.DataFrame({"text": texts.gather(collided), "place": collided})
        firsts[collided] = rest.select(pl.col("place").first().over("text")).to_series().to_numpy()
    return firsts


def numbered(firsts: NDArray[np.int64], known: Mask) -> tuple[Codes, Mask]:
    """Codes from 0 for the `known` among the groups that `first_equal` found, and the first member of each."""
    leads = (firsts == np.arange(len(firsts))) & known
    codes = leads.cumsum(dtype=code_type(int(np.count_nonzero(leads)))) - 1
    codes[~known] = -1
    return codes.take(firsts), leads


def _are_many(texts: pl.Series) -> bool:
    """Whether a long column seems to have so many distinct texts that a table of them would outgrow the cache."""
    if texts.len() <= MANY:
        return False
    sample = texts.gather(np.arange(0, texts.len(), texts.len() // _SAMPLE)).drop_nulls()
    # Among so many, this is the share of a sample that would repeat.
    return sample.n_unique() > (1 - _SAMPLE / MANY / 2) * sample.len()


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
            cells = as_text(cells)
            if _are_many(cells):
                cells = cells.rechunk()
                numbers, leads = numbered(first_equal(cells), cells.is_not_null().to_numpy())
                return Coded(numbers, cells.filter(leads))
            cells = cells.cast(categorical())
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

    @cached_property
    def names(self) -> Texts:
        """The values as texts that compare, which are folded only once."""
        return Texts.of(self.values)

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


def concatenate(columns: Sequence[Coded]) -> Coded:
    if len(columns) == 1:
        return columns[0]
    merged = Coded.of(pl.concat([column.values.alias("") for column in columns]))
    tables = np.split(merged.codes, np.cumsum([column.values.len() for column in columns])[:-1])
    return replace(
        merged,
        codes=np.concatenate(
            [column.spread(table, -1) for column, table in zip(columns, tables, strict=True)]
        ),
    )
