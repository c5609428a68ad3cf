"""The names in a sharing stage's tables. Nothing declares them, so a stray spelling would be a new one."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, listed
from normdsl.language.model import fold
from normdsl.language.spelling import letters, slip_for
from normdsl.logs.columns import Column
from normdsl.logs.missing import NO_TEXT
from normdsl.logs.table_ids import distinct_ids, id_error, read_ids

# Punctuation that carries meaning: that of a number, as in `1.5 mg` or `-2`, and a closing sign, as in `HIV-`.
_MEANINGFUL = re.compile(r"(?:(?<!\w)[-.]+)?\d+(?:[-.,:]\d+)*|-$")
_MOST_SHOWN = 5
_MOST_COMPARED = 100
# A name may be a slip for one that is this many times as common.
_RARITY = 10


def agent_names(columns: Sequence[Column], strict: bool, notes: list[Diagnostic]) -> list[pl.Series]:
    """Each column's agents. Two names that differ only in case or a closing mark may be one agent or two."""
    if not strict:
        return [column.texts() for column in columns]
    texts, nobody = read_ids(columns)
    if nobody:
        message, advice = (
            "took names that spell a missing value as blank",
            "`spellings = keep` makes them agents",
        )
        notes.append(
            Diagnostic(message, columns[0].sheet.name, advice, "warning", "nobody", detail=listed(nobody))
        )
    names = distinct_ids(texts)
    keys = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(" .,;\0")
    if len(repeats := (~keys.is_first_distinct()).arg_true()):
        name, other = names[repeats[0]], names.filter(keys == keys[repeats[0]])[0]
        advice = "spell them alike if they are one agent, or set `spellings = keep` if they are two"
        raise id_error(columns, texts, name, f"is nearly the agent `{other}`", advice)
    return texts


def action_codes(column: Column, merge: bool, notes: list[Diagnostic]) -> pl.Series:
    """A number for each row's action, and null where it has none."""
    labels = column.labels()
    codes = pl.Series(labels.codes).replace(-1, None)
    if not merge:
        return codes
    names, counts = labels.names, np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.names))
    commonest: dict[tuple[str, ...], int] = {}
    meant = list(range(len(names)))
    for code in np.argsort(-counts, kind="stable").tolist():
        meant[code] = commonest.setdefault(_key(names[code]), code)

    merged = [
        f"`{name}` as `{names[code]}`" for name, code in zip(names, meant, strict=True) if name != names[code]
    ]
    if merged:
        message = (
            f"actions counted as a commoner one that differs only in spaces and punctuation: {len(merged):,}"
        )
        advice = "`spellings = keep` counts them apart"
        notes.append(
            Diagnostic(message, column.sheet.name, advice, "note", "spellings", detail=_some(merged))
        )
    if slips := _slips({names[code]: counts[code] for code in commonest.values()}):
        message = f"counted as actions of their own what may be slips: {len(slips):,}"
        advice = "correct them in the data, or set `spellings = keep` if they are right"
        notes.append(
            Diagnostic(message, column.sheet.name, advice, "warning", "spellings", detail=_some(slips))
        )
    is_missing = pl.Series([fold(name) in NO_TEXT for name in names], dtype=pl.Boolean)
    return pl.Series(meant, dtype=pl.Int64).set(is_missing, None).gather(codes)


def _key(name: str) -> tuple[str, ...]:
    return letters(name) or name, *_MEANINGFUL.findall(fold(name))


def _slips(counts: dict[str, int]) -> list[str]:
    """The rarest names that are nearly one of the commonest. `counts` has the commonest first."""
    names, found = list(counts), []
    for name in names[-_MOST_COMPARED:]:
        common = (other for other in names[:_MOST_COMPARED] if counts[other] >= _RARITY * counts[name])
        if (other := slip_for(name, common)) and _key(other)[1:] == _key(name)[1:]:
            found.append(f"`{name}` for `{other}`")
    return found


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_SHOWN
    return ", ".join(items[:_MOST_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
