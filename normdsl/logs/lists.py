"""The items of a column whose cells may hold lists."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Mention
from normdsl.language.model import Sort
from normdsl.logs import ids
from normdsl.logs.cells import list_texts
from normdsl.logs.cells.coded import Coded, Codes, Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import Indices
from normdsl.logs.readers.sheets import FrameSheet


def runs(lengths: Indices) -> tuple[Indices, Indices]:
    """For each member of runs of these lengths: its run, and its place in that run."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (lengths.cumsum() - lengths).take(owners)


@dataclass(frozen=True)
class Items:
    """Row `r` has the `counts[r]` cells of `column` from `firsts[r]` on. Rows with the same list may share them.

    A cell with no list is one item, even if it is blank. So is an empty list, which `empty` marks.
    """

    column: Column
    empty: Mask
    spans: tuple[Indices, Indices] | None = None

    @staticmethod
    def of(column: Column, separator: str | None = None) -> Items:
        """With the separator `none`, no text is a list. With any other, a blank cell is an empty one."""
        size = column.size
        if column.sheet.lists(column.place) is not None:
            rows, cells = _distinct(np.arange(size) if column.rows is None else column.rows)
            own = column.take(rows).lists()
            assert own is not None
            return _items(column, rows, cells, own, _flat(own))
        items = None if separator == "none" else _of_texts(column, separator)
        return items or Items(column, np.zeros(size, bool))

    @property
    def are_lists(self) -> bool:
        return self.spans is not None

    @property
    def firsts(self) -> Indices:
        return self.spans[0] if self.spans else np.arange(len(self.empty))

    @property
    def counts(self) -> Indices:
        return self.spans[1] if self.spans else np.ones(len(self.empty), np.int64)

    def distinct(self, caseless: bool = False) -> tuple[Indices, Column]:
        """The ids of each row in turn, each once however it is spelt, with their rows. An empty list has none."""
        coded = self.column.coded()
        spellings = ids.canonical(coded.values)
        coded = ids.respelt(coded, ids.caseless(spellings) if caseless else spellings)
        rows, turns = runs(self.counts)
        items = self.firsts.take(rows) + turns
        pairs = pl.DataFrame({"row": rows, "id": coded.codes.take(items)})
        kept = pairs.to_struct().is_first_distinct().to_numpy() & ~self.empty.take(items)
        return rows[kept], self.column.take(items[kept])


def _distinct(keys: Codes) -> tuple[Indices, Indices]:
    """The first row with each key, in order, and each row's place among those."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[places]


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=True, keep_nulls=True)


def _items(column: Column, rows: Indices, cells: Indices, lists: pl.Series, flat: pl.Series) -> Items:
    """`lists` are those at the `rows`, and `cells` has each row's place among them."""
    lengths = lists.list.len().cast(pl.Int64).fill_null(1).to_numpy()
    counts = lengths.clip(1)
    stops = counts.cumsum()
    sheet = FrameSheet(
        column.sheet.name,
        flat.to_frame(column.name),
        column.sheet.form,
        lambda item: column.locate(int(rows[stops.searchsorted(item, "right")])),
    )
    sheet.semicolons = column.sheet.semicolons
    return Items(Column(sheet, 0), np.repeat(lengths == 0, counts), ((stops - counts)[cells], counts[cells]))


def _of_texts(column: Column, separator: str | None) -> Items | None:
    if separator is None and not column.sheet.has_texts(column.place):
        return None
    coded = column.coded()
    if separator is None and not list_texts.may_be_lists(coded.values):
        return None
    rows, cells = _distinct(coded.codes)
    texts = Coded(coded.codes[rows], coded.values).texts().fill_null("")
    written = list_texts.parse(texts)
    if separator is None and (unclear := list_texts.unclear(texts, written)).any():
        advice = Advice(
            "if it is one, put its items in quotes, or name their separator with ",
            Mention("lists", f"{column.name}=,", quoted=True),
            "; if not, say so with ",
            Mention("lists", f"{column.name}=none", quoted=True),
        )
        raise column.error(
            int(rows[unclear.arg_true()[0]]), "looks like a list, but cannot be read as one", advice
        )
    if separator is None and written.count() == 0:
        return None
    rest = texts.set(written.is_not_null(), "")
    others = rest.reshape((-1, 1)).arr.to_list() if separator is None else list_texts.split(rest, separator)
    lists = written.zip_with(written.is_not_null(), others)
    flat = _flat(lists)
    in_notation = written.is_not_null().repeat_by(lists.list.len().clip(1)).explode()
    flat = list_texts.unquoted(flat.set(~in_notation, None)).zip_with(in_notation, flat)
    items = _items(column, rows, cells, lists, flat)
    if (written.is_not_null() | (texts == "")).all():
        # These notations have a decimal point, whatever the file has.
        items.column.sheet.form = replace(column.sheet.form, decimal="point")
    return items


def cell_codes(column: Column, sort: Sort) -> Codes:
    """A code for each cell, which is the same for those that hold the same value of a sort, or the same list."""
    lists = column.lists()
    if lists is None:
        return (column.labels() if sort.kind == "text" else ids.keys(column.coded())).codes
    numbered = pl.DataFrame({"cell": lists.to_physical()}).with_row_index()
    return numbered.select(pl.col("index").first().over("cell").cast(pl.Int64)).to_series().to_numpy()
