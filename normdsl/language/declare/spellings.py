"""Declare tells `a` from `A`, and norms do not, so a model that has both is refused."""

from __future__ import annotations

import re
import unicodedata

from normdsl.diagnostics import Span, error
from normdsl.language.model import fold


class Spellings:
    """The first spelling and place of each name, by its folded form. `what` says what they name."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.first: dict[str, tuple[str, Span]] = {}

    def __contains__(self, name: str) -> bool:
        return fold(name) in self.first

    def add(self, name: str, span: Span) -> str:
        """The name as it was first written."""
        known, place = self.first.setdefault(fold(name), (name, span))
        if _as_seen(name) != _as_seen(known):
            how = "letter case" if name.casefold() == known.casefold() else "the form of a character"
            raise error(
                f"the {self.what} `{name}` and `{known}` (line {place.line}) differ only in {how}, "
                "so they cannot be kept apart",
                span,
                "if they are one, spell them alike; if they are two, rename one in the model and in the log",
            )
        return known


def _as_seen(name: str) -> str:
    """The name without what its writer cannot see: how an accent is stored, and the kind of a space."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name.strip()))
