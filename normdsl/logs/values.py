"""The cells of text states and of arguments as numbers that compare: a text or an id becomes its code."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Mention, listed, suggest
from normdsl.language.model import Sort, fold
from normdsl.logs import ids
from normdsl.logs.cells import parsing
from normdsl.logs.cells.coded import Coded, Floats, concatenate, look_up
from normdsl.logs.columns import Column
from normdsl.logs.histories import Labels
from normdsl.logs.missing import PERHAPS_NO_TEXT
from normdsl.logs.rows import joined
from normdsl.logs.texts import Texts


class Cells(NamedTuple):
    """Some columns, one after another, and the sort of their values. A plain text has none."""

    columns: Sequence[Column]
    sort: Sort | None

    @property
    def kind(self) -> str:
        return self.sort.kind if self.sort else "text"


class Values(NamedTuple):
    """The values of each of some `Cells`, with the `words` and `ids` that `Histories` describes."""

    columns: list[Floats]
    words: Sequence[str]
    ids: Sequence[str]


def read_values(
    wanted: Sequence[Cells], missing: Collection[str], named: Collection[str], id_rule: str | None
) -> Values:
    """The texts in `missing` are no values, and those that a norm has `named` stay as they are spelt."""
    texts, words = _texts([cells for cells in wanted if cells.kind == "text"], missing, named)
    of_ids = [column for cells in wanted if cells.kind == "id" for column in cells.columns]
    codes, spellings = _ids(of_ids, missing, named, id_rule)
    read = {"text": iter(texts), "id": (own + len(words) for own in codes)}
    columns = [
        joined([c.numbers() if cells.kind == "number" else next(read[cells.kind]) for c in cells.columns])
        if cells.columns
        else np.zeros(0)
        for cells in wanted
    ]
    return Values(columns, words, spellings)


def _floats(labels: Labels) -> Floats:
    return look_up(np.append(np.arange(len(labels.names)), np.nan), labels.codes)


def _texts(
    wanted: Sequence[Cells], missing: Collection[str], named: Collection[str]
) -> tuple[list[Floats], Sequence[str]]:
    """Each column's codes in one list of words, in which a member of staff is one word however its number is stored."""
    groups = [[column.known_texts(missing) for column in cells.columns] for cells in wanted]
    spelt = [[Texts.of(labels.names).spelt for labels in group] for group in groups]
    every = [one for own in spelt for one in own]
    written = []
    for cells, group, own in zip(wanted, groups, spelt, strict=True):
        members = cells.sort.members if cells.sort else ()
        kept = {*named, *members}
        numbers = ids.as_one_number([*every, Texts.of(members).spelt], own, kept) if own else None
        for column, labels in zip(cells.columns, group, strict=True):
            written.append(_respelt(labels, *numbers) if numbers else labels)
            if cells.sort and members:
                _check_members(column, written[-1], cells.sort)
    merged = parsing.merge_labels(written)
    return list(map(_floats, merged)), merged[0].names if merged else ()


def _respelt(labels: Labels, old: pl.Series, new: pl.Series) -> Labels:
    return Labels(labels.codes, Texts(Texts.of(labels.names).spelt.replace(old, new)))


def _check_members(column: Column, labels: Labels, sort: Sort) -> None:
    names = Texts.of(labels.names)
    foreign = ~names.folded.is_in(["", *map(fold, sort.members)])
    if foreign.any():
        row = int(Coded(labels.codes, names.spelt).spread(foreign, False).argmax())
        value = names[labels.codes[row]]
        members = f"its members are {listed(sort.members, 40)}"
        guess = suggest(value, sort.members)
        advice = f"{members}; {guess}" if guess else members
        if fold(value) in PERHAPS_NO_TEXT:
            advice = Advice(
                f"{members}; if it means that the value is missing, say so with ", Mention("missing", value)
            )
        raise column.error(row, f"is not a member of `{sort.name}`", advice)


def _ids(
    columns: Sequence[Column], missing: Collection[str], named: Collection[str], rule: str | None
) -> tuple[list[Floats], Sequence[str]]:
    """Each column's codes in one list of ids."""
    if not columns:
        return [], ()
    known = [column.known_texts(missing) for column in columns]
    coded = concatenate([Coded(one.codes, Texts.of(one.names).spelt) for one in known])
    spellings = ids.canonical(coded.values)
    if rule == "caseless":
        # A norm's constant is found by its spelling.
        constants = {text.lower(): text for text in sorted(named)}
        spellings = spellings.str.to_lowercase().replace_strict(
            constants, default=ids.caseless(spellings), return_dtype=pl.String
        )
    coded = ids.respelt(coded, spellings.replace("", None))
    stops = np.cumsum([column.size for column in columns])[:-1]
    if rule != "exact" and (rounded := ids.rounded(coded.values)).any():
        for column, rows in zip(columns, np.split(coded.spread(rounded, False), stops), strict=True):
            if rows.any():
                raise column.error(int(rows.argmax()), ids.ROUNDED, ids.accepting(ids.EXPORT_AGAIN))
    [labels] = parsing.in_fixed_order([Labels(coded.codes, Texts(coded.values))])
    return np.split(_floats(labels), stops), labels.names
