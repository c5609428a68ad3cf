"""Which cells a row filter takes to be missing. No declaration gives a column's type there, so its values do."""

from __future__ import annotations

import numpy as np
import polars as pl

from normdsl.language.core import Type
from normdsl.logs.cells import parsing, stamps
from normdsl.logs.cells.coded import Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import Labels
from normdsl.logs.missing import NO_TEXT


def are_missing(texts: pl.Series, column: Column, spellings: frozenset[str]) -> Mask:
    """Which texts are blank, or are among these spellings of a missing value or those that the table lists."""
    return parsing.spelt_as(texts, ["", *spellings, *(column.sheet.form.missing or ())])


def known(column: Column) -> Mask:
    """Which cells have a value, given the type that the column's values fit."""
    text, kind, missing = column.coded(), column.kind(), column.sheet.form.missing
    if kind is Type.TEXT:
        return ~text.spread(are_missing(text.values, column, NO_TEXT), True)
    written = parsing.tidy(text.values, missing)
    known = written.is_not_null().to_numpy()
    if kind is Type.TIME and missing:
        known = known & ~column.are_placeholders(
            stamps.parse(text.values, column.sheet.form.date_format).local
        )
    return text.spread(known, False)


def known_labels(column: Column) -> Labels:
    """A column's texts, less those that stand for a missing value."""
    labels = column.labels()
    missing = are_missing(pl.Series(labels.names, dtype=pl.String), column, NO_TEXT)
    if not missing.any():
        return labels
    return Labels(np.where(np.append(missing, True)[labels.codes], -1, labels.codes), labels.names)
