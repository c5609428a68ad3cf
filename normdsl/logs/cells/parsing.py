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
from normdsl.logs.cells.coded import (
    MANY,
    Coded,
    Codes,
    Floats,
    Mask,
    code_type,
    first_equal,
    look_up,
    numbered,
)
from normdsl.logs.histories import Indices, Labels
from normdsl.logs.missing import NO_VALUE
from normdsl.logs.texts import Texts

_BOOLS = {"true": 1.0, "yes": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "0.0": 0.0}
_BOOLS |= {"1,0": 1.0, "0,0": 0.0}
_NUMBER = {
    "point": r"^[+-]?(?:[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$",
    "comma": r"^[+-]?(?:[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d*)?|\d+,?\d*|,\d+)(?:e[+-]?\d+)?$",
}


def _lowered(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def spelt_as(texts: pl.Series | Texts, spellings: Collection[str]) -> Mask:
    """Which texts are among some folded spellings."""
    return Texts.of(texts).folded.is_in(set(spellings)).to_numpy()


def tidy(values: pl.Series, missing: Collection[str] | None = None) -> pl.Series:
    """Numbers, bools or times in one spelling, and null for the usual `missing` texts and for these."""
    text = _lowered(values).str.replace_all("−", "-")
    # A blank makes floats of pandas' whole numbers, and so -999.0 of -999.
    further = {name.replace("−", "-") + end for name in missing or () for end in ("", ".0")}
    return text.set(text.is_in(NO_VALUE | further), None)


def merge_labels(parts: Sequence[Labels]) -> list[Labels]:
    """The same labels over one list of names, in which blanks are missing and no two names fold alike.

    Threads find a column's values in no fixed order, so neither the names' order nor their spelling may depend on
    it. Each has its least spelling.
    """
    if not parts:
        return []
    are_many = sum(len(part.names) for part in parts) > MANY
    parts = [in_fixed_order([part])[0] for part in parts] if are_many else parts
    texts = [Texts.of(part.names) for part in parts]
    keys = pl.concat([own.folded.alias("") for own in texts], rechunk=True)
    spellings = pl.concat([own.spelt.alias("") for own in texts], rechunk=True)
    places, leads = numbered(first_equal(keys), (keys != "").to_numpy())
    names = Texts(_least(spellings, places, leads), keys.filter(leads))
    tables = np.split(places, np.cumsum([len(own) for own in texts])[:-1])
    merged = [Labels(table, names) for table in tables]
    merged = merged if len(names) > MANY else in_fixed_order(merged)
    return [
        Labels(_recoded(part.codes, own.codes), own.names) for own, part in zip(merged, parts, strict=True)
    ]


def in_fixed_order(parts: Sequence[Labels]) -> list[Labels]:
    """Labels that share their names, with those sorted, or in the order of their first rows if they are many."""
    names, codes = Texts.of(parts[0].names), [part.codes for part in parts]
    if len(names) > MANY:
        order = _by_first_row(codes, len(names))
    else:
        both = pl.DataFrame({"folded": names.folded, "spelt": names.spelt})
        order = both.select(pl.arg_sort_by("folded", "spelt")).to_series().to_numpy()
    if order is None:
        return list(parts)
    ranks = np.argsort(order).astype(code_type(len(names)))
    names = Texts(names.spelt.gather(order), names.folded.gather(order))
    return [Labels(_recoded(own, ranks), names) for own in codes]


def _recoded(codes: Codes, table: Codes) -> Codes:
    return look_up(np.append(table, np.int8(-1)), codes)


def _least(spellings: pl.Series, places: Codes, leads: Mask) -> pl.Series:
    least, others = spellings.filter(leads), np.flatnonzero(~leads & (places >= 0))
    rivals = pl.DataFrame({"place": places[others], "name": spellings.gather(others)})
    lower = rivals.filter(rivals["name"] < least.gather(places[others])).group_by("place").min()
    return least.scatter(lower["place"], lower["name"]) if lower.height else least


def _by_first_row(codes: Sequence[Codes], count: int) -> Indices | None:
    """The order in which some codes first occur, or None if it is their own."""
    rows = np.concatenate(codes)
    highest = np.maximum.accumulate(rows)
    if (highest[:1] <= 0).all() and (np.diff(highest) <= 1).all():
        return None
    firsts = np.full(count + 1, len(rows))
    np.minimum.at(firsts, rows, np.arange(len(rows)))
    return np.argsort(firsts[:-1], kind="stable")


def labels(cells: Coded) -> Labels:
    return merge_labels([Labels(cells.codes, cells.names)])[0]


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
