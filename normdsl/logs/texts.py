"""Distinct texts, kept in a Polars series: a log may have as many as it has rows."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import overload

import polars as pl

from normdsl.language.model import fold

# What `str.strip` strips. The last of them is the ideographic space.
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def _fold_stripped(texts: pl.Series) -> pl.Series:
    lowered = texts.str.to_lowercase()
    others = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()
    if others.len() == 0:
        return lowered
    # Polars has no case folding, which makes ss of ß. So Python does all that are not ASCII as one long text.
    unusual = texts.gather(others)
    whole = unicodedata.normalize("NFKC", unusual.str.join("\0").item()).casefold()
    parts = pl.Series([whole]).str.split("\0")[0].str.strip_chars(_SPACES)
    return lowered.scatter(others, parts if parts.len() == others.len() else list(map(fold, unusual)))


class Texts(Sequence[str]):
    """Texts as a log spells them, less their surrounding spaces. `spelt` and `folded` serve for work on all at once."""

    def __init__(self, spelt: pl.Series, folded: pl.Series | None = None) -> None:
        self.spelt, self._folded = spelt, folded

    @staticmethod
    def of(texts: Sequence[str] | pl.Series) -> Texts:
        if isinstance(texts, Texts):
            return texts
        return Texts(pl.Series("", texts, pl.String).str.strip_chars(_SPACES))

    @property
    def folded(self) -> pl.Series:
        """`fold` of each text."""
        if self._folded is None:
            self._folded = _fold_stripped(self.spelt)
        return self._folded

    def __len__(self) -> int:
        return self.spelt.len()

    def __iter__(self) -> Iterator[str]:
        return iter(self.spelt)

    @overload
    def __getitem__(self, place: int) -> str: ...

    @overload
    def __getitem__(self, place: slice) -> Texts: ...

    def __getitem__(self, place: int | slice) -> str | Texts:
        return Texts(self.spelt[place]) if isinstance(place, slice) else self.spelt[int(place)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Texts({self.spelt.to_list()})"
