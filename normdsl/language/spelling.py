"""Finding names so alike that one is probably a misspelling of the other."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from itertools import islice

from normdsl.language.model import fold

MOST_COMPARED = 20_000


def letters(name: str) -> str:
    """A name without its letter case, spaces and punctuation. A sign may matter, as in `HIV+`, so it stays."""
    return re.sub(r"[\s_.,;:!'\"()\x00-]", "", fold(name))


def slip_for(name: str, others: Iterable[str]) -> str | None:
    """One of the others of which this name may be a misspelling. `Release A` is none of `Release B`."""

    def marks(text: str) -> list[str]:
        return re.findall(r"\d+|\b\w{1,2}\b", text)

    target = fold(name)
    spellings = {fold(other): other for other in islice(others, MOST_COMPARED)}
    squeezed = {letters(spelling): other for spelling, other in spellings.items()}
    close = difflib.get_close_matches(target, spellings, n=3, cutoff=0.8)
    slips = (spellings[match] for match in close if marks(match) == marks(target))
    return squeezed.get(letters(target)) or next(slips, None)
