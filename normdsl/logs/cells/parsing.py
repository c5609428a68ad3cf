"""Texts as labels, numbers and bools.

Text is cleaned and parsed once per distinct value, so the forgiving rules here cost little on a long column.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Mention
from normdsl.language.core import MAX_WHOLE
from normdsl.logs.cells.coded import Coded, Floats, Mask, code_type, look_up
from normdsl.logs.histories import Labels
from normdsl.logs.missing import NO_VALUE
from normdsl.logs.texts import Texts, fold_all, stripped

_BOOLS = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}
_BOOLS |= {"1,0": 1.0, "0,0": 0.0}
_NUMBER = {
    "point": r"^[+-]?(?:[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$",
    "comma": r"^[+-]?(?:[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d*)?|\d+,?\d*|,\d+)(?:e[+-]?\d+)?$",
}


def _lowered(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def spelt_as(texts: pl.Series, spellings: Collection[str]) -> Mask:
    """Which texts are among some folded spellings."""
    return fold_all(texts).is_in(set(spellings)).to_numpy()


def tidy(values: pl.Series, missing: Collection[str] | None = None) -> pl.Series:
    """Numbers, bools or times in one spelling, and null for the usual `missing` texts and for these."""
    text = _lowered(values).str.replace_all("−", "-")
    # A blank makes floats of pandas' whole numbers, and so -999.0 of -999.
    further = {name.replace("−", "-") + end for name in missing or () for end in ("", ".0")}
    return text.set(text.is_in(NO_VALUE | further), None)


def merge_labels(parts: Sequence[Labels]) -> list[Labels]:
    """The same labels over one list of names, in which blanks are missing and no two names fold alike."""
    if not parts:
        return []
    texts = [Texts.of(part.names) for part in parts]
    written = pl.concat(pl.DataFrame({"key": own.folded, "name": stripped(own.spelt)}) for own in texts)
    # Threads find the values in no fixed order, so which spelling is shown must not depend on it.
    found = written.with_row_index().filter(pl.col("key") != "").sort("key", "name")
    opens = found["key"].ne_missing(found["key"].shift())
    names = Texts(found["name"].filter(opens), found["key"].filter(opens))
    places = np.full(written.height, -1, code_type(len(names)))
    places[found["index"].to_numpy()] = opens.cum_sum().to_numpy() - 1
    tables = np.split(places, np.cumsum([len(own) for own in texts])[:-1])
    return [
        Labels(look_up(np.append(table, np.int8(-1)), part.codes), names)
        for table, part in zip(tables, parts, strict=True)
    ]


def labels(cells: Coded) -> Labels:
    return merge_labels([Labels(cells.codes, Texts(cells.values))])[0]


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
    for row in np.flatnonzero(np.isfinite(values) & (np.abs(values) >= MAX_WHOLE)).tolist():
        written = Decimal(digits[row])
        rounded[row] = "e" not in digits[row] and written == int(written) != int(values[row])
    return rounded
