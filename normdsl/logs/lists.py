"""The items of a column whose cells may hold lists."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from normdsl.logs.cells.coded import Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import Indices
from normdsl.logs.readers.sheets import FrameSheet


@dataclass(frozen=True)
class Items:
    """`column` has a cell for each item, row after row, and `counts` says how many each row has.

    A cell with no list is one item, even if it is blank. So is an empty list, which `empty` marks.
    """

    column: Column
    counts: Indices
    empty: Mask

    @staticmethod
    def of(column: Column) -> Items:
        lists = column.lists()
        if lists is None:
            return Items(column, np.ones(column.size, np.int64), np.zeros(column.size, bool))
        lengths = lists.list.len().cast(pl.Int64).fill_null(1).to_numpy()
        counts = lengths.clip(1)
        sheet = FrameSheet(
            column.sheet.name,
            lists.explode(empty_as_null=True, keep_nulls=True).to_frame(column.name),
            column.sheet.form,
            lambda item: column.locate(int(counts.cumsum().searchsorted(item, "right"))),
        )
        return Items(Column(sheet, 0), counts, np.repeat(lengths == 0, counts))
