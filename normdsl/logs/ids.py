"""Agents' ids: which spellings are one agent, and which show that the ids have been damaged."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Mention
from normdsl.language.core import MAX_WHOLE
from normdsl.logs.cells.coded import Coded, Mask
from normdsl.logs.missing import NO_TEXT, NO_VALUE

ACCEPT = Advice(Mention("ids", "exact"), " or `log { ids = exact }` accepts the ids as they are")
ROUNDED = "looks like an id that a spreadsheet or a float has rounded, so it may stand for several"
EXPORT_AGAIN = "export the ids again, as text"

# A spreadsheet keeps this many digits of a number, and shows an exponent from this size on.
_SPREADSHEET_DIGITS, _SPREADSHEET_EXPONENT = 15, 11
# So many zeros at the ends of long ids are no accident.
_TELLING_ZEROS = 3
# An id is like the others if one in so many has its form.
_IDS_FOR_EACH_ALIKE = 4
# Java writes a float from ten million on with no plus, and with all its digits: `1.0000001E7`.
_EXPONENT = r"^-?[1-9](?:(?:[.,]\d+)?[eE]\+\d\d?|\.\d+E(?:[7-9]|[12]\d))$"
_NOBODY = NO_VALUE | NO_TEXT | {"none", "nil", "unknown", "missing", "undefined", "-"}


def accepting(advice: str) -> Advice:
    return Advice(advice, "; ", ACCEPT)


def are_plain(ids: pl.Series) -> bool:
    """Whether all are short runs of digits, which need no further look."""
    return ids.str.contains(rf"^[0-9]{{1,{_SPREADSHEET_DIGITS}}}$").all()


def canonical(ids: pl.Series) -> pl.Series:
    """Without surrounding spaces, and each whole number as its digits: `101.0` is `101`, but `007` is not `7`."""
    if not ids.str.contains(r"^\s|\s$|[.,]0*$|\+|\.\d+E").any():
        return ids
    ids = ids.str.strip_chars()
    digits = ids.str.replace(r"^(-?(?:0|[1-9][0-9]*))[.,]0+$", "$1")
    ids = ids.zip_with(_have_thousands(ids), digits)
    whole = {text: _expanded(text) for text in ids.filter(ids.str.contains(_EXPONENT))}
    return ids.replace({text: digits for text, digits in whole.items() if digits})


def canonical_id(text: str) -> str:
    """The same for one id."""
    return str(canonical(pl.Series([text]))[0])


def _have_thousands(ids: pl.Series) -> pl.Series:
    """The ids such as `1,000`. Only where several ids end in `.000`, and no other is grouped, are those decimals."""
    grouped = ids.str.contains(r"^[1-9][0-9]{0,2}(?:[.,][0-9]{3})+$")
    zeros = ids.str.contains(r"^[0-9]+\.000$")
    are_decimals = zeros.sum() > 1 and zeros.filter(grouped).all()
    return grouped & (not are_decimals)


def _expanded(text: str) -> str | None:
    """The digits of a number with an exponent, if none was lost. R writes 100000 as `1e+05`."""
    number = Decimal(text.replace(",", "."))
    complete = len(number.as_tuple().digits) > number.adjusted()
    # A typed float has an upper-case exponent just where it may have been rounded.
    exact = number.adjusted() < _SPREADSHEET_EXPONENT if "e" in text else False
    exact |= complete and _SPREADSHEET_EXPONENT <= number.adjusted() < _SPREADSHEET_DIGITS
    exact |= "+" not in text and number < MAX_WHOLE
    return str(int(number)) if exact and number == int(number) else None


def respelt(ids: Coded, spellings: pl.Series) -> Coded:
    """The same rows with a new spelling for each distinct id. Those that now agree become one."""
    if spellings is ids.values:
        return ids
    merged = Coded.of(spellings)
    return Coded(ids.spread(merged.codes, -1), merged.values)


def as_one_number(
    words: Sequence[pl.Series], own: Sequence[pl.Series], named: Collection[str]
) -> tuple[pl.Series, pl.Series] | None:
    """Those of a text state's `own` words that are one of all `words` stored as a float, as `101.0`, and their digits.

    A state that also has a real decimal holds codes, among which `250.0` is not `250`. What a norm has `named` stays.
    """
    texts = pl.concat(one.filter(one.str.contains(r"^[0-9]+\.[0-9]")).alias("") for one in own).unique()
    if texts.is_empty() or texts.str.contains(r"^[0-9]+\.[0-9]*[1-9]").any():
        return None
    floats = texts.filter(texts.str.contains(r"^[0-9]+\.0+$") & ~texts.is_in(set(named)))
    digits = canonical(floats)
    meant = digits.is_in(pl.concat(one.alias("") for one in words).implode())
    return floats.filter(meant), digits.filter(meant)


def keys(ids: Coded) -> Coded:
    """Ids to join rows by. `NULL` and its like match nothing."""
    spellings = canonical(ids.values)
    nothing = spellings.str.to_lowercase().is_in(NO_TEXT | {""})
    return respelt(ids, spellings.set(nothing, None) if nothing.any() else spellings)


def each_apart(ids: Coded, rows: Mask) -> Coded:
    """Each of these rows as an agent of its own, under the id that it had."""
    codes = ids.codes.astype(np.int64)
    values = pl.concat([ids.values, ids.values.gather(codes[rows])])
    codes[rows] = np.arange(ids.values.len(), values.len())
    return Coded(codes, values).take(np.arange(len(codes)))


def caseless(ids: pl.Series) -> pl.Series:
    """One spelling for the ids that differ only in letter case."""
    return ids.to_frame("id").select(pl.col("id").min().over(pl.col("id").str.to_lowercase())).to_series()


def case_twins(ids: pl.Series) -> list[str]:
    """Two of these distinct ids that differ only in letter case, or else none."""
    lower = ids.str.to_lowercase()
    if lower.n_unique() == ids.len():
        return []
    return ids.filter(lower == lower.filter(lower.is_duplicated()).min()).sort().head(2).to_list()


def rounded(ids: pl.Series) -> Mask:
    """The canonical ids that have lost digits: to an exponent, or to zeros after a spreadsheet's fifteenth."""
    long = ids.str.contains(rf"^[1-9][0-9]{{{_SPREADSHEET_DIGITS},}}$")
    ends = ids.filter(long).str.slice(_SPREADSHEET_DIGITS)
    zeroed = ends.str.len_bytes().sum() >= _TELLING_ZEROS and ends.str.contains("^0+$").all()
    return (ids.str.contains(_EXPONENT) | (long & zeroed)).to_numpy()


def pooled(ids: pl.Series) -> Mask:
    """The ids that spell "nobody", such as `NULL`, and are unlike the others. Among `A` to `ZZ`, `NA` is a name."""
    suspects = ids.str.to_lowercase().is_in(_NOBODY - {""}).to_numpy().copy()
    others = ids.filter(~suspects) if suspects.any() else ids
    for place in np.flatnonzero(suspects).tolist():
        lengths = others.filter(others.str.contains(_form(ids[place]))).str.len_chars().to_numpy()
        if len(lengths) * _IDS_FOR_EACH_ALIKE >= max(others.len(), 1) and lengths.min() <= len(
            ids[place]
        ) <= max(2, lengths.max()):
            suspects[place] = False
    return suspects


def _form(text: str) -> str:
    """A pattern for the texts that have capitals and small letters where this has, in runs of any length."""
    runs = re.findall(r"[A-Z]+|[a-z]+|.", text)
    classes = (
        "[A-Z]+" if run.isupper() else "[a-z]+" if run.islower() else pl.escape_regex(run) for run in runs
    )
    return f"^{''.join(classes)}$"
