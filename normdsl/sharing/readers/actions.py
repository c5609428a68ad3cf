"""The actions in a sharing stage's data. Nothing declares them, so a stray spelling would be a new one."""

import re

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic
from normdsl.language.model import fold
from normdsl.language.spelling import letters, slip_for
from normdsl.logs.columns import Column
from normdsl.logs.missing import NO_TEXT

# Punctuation that carries meaning: that of a number, as in `1.5 mg` or `-2`, and a closing sign, as in `HIV-`.
_MEANINGFUL = re.compile(r"(?:(?<!\w)[-.]+)?\d+(?:[-.,:]\d+)*|-$")
_MOST_SHOWN = 5
_MOST_COMPARED = 100
# A name may be a slip for one that is this many times as common.
_RARITY = 10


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
