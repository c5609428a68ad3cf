"""Texts as numbers, so that every term is an array of numbers."""

from __future__ import annotations

from threading import Lock

import numpy as np

from normdsl.evaluate.batch.bits import Flags
from normdsl.language.model import fold, matcher
from normdsl.logs import ids
from normdsl.logs.histories import Histories
from normdsl.logs.texts import Texts


class Lexicon:
    """A log's words and ids by their codes, followed by any others that the norms mention."""

    def __init__(self, histories: Histories) -> None:
        self._words, self._ids = Texts.of(histories.words), Texts.of(histories.ids)
        self._others: list[str] = []
        self._lock = Lock()
        self._codes: dict[tuple[str, bool], int] = {}
        self._matches: dict[tuple[str, ...], Flags] = {}

    def __len__(self) -> int:
        return len(self._words) + len(self._ids) + len(self._others)

    def code(self, text: str, is_id: bool = False) -> int:
        """The code of a folded text, or of an id."""
        with self._lock:
            if (text, is_id) not in self._codes:
                if (code := self._find(text, is_id)) is None:
                    code = len(self)
                    self._others.append(text)
                self._codes[text, is_id] = code
            return self._codes[text, is_id]

    def _find(self, text: str, is_id: bool) -> int | None:
        if not is_id:
            return self._words.folded.index_of(text)
        place = self._ids.spelt.index_of(ids.canonical_id(text))
        return None if place is None else len(self._words) + place

    def text(self, code: int) -> str:
        for texts in (self._words, self._ids):
            if code < len(texts):
                return texts[code]
            code -= len(texts)
        return self._others[code]

    def matching(self, patterns: tuple[str, ...]) -> Flags:
        """Whether each code's text matches, with one more entry so that there is always a code 0."""
        with self._lock:
            if len(self._matches.get(patterns, ())) <= len(self):
                match = matcher(patterns).match
                texts = [*self._words.folded, *self._ids.folded, *map(fold, self._others)]
                self._matches[patterns] = np.array([*(match(text) is not None for text in texts), False])
            return self._matches[patterns]
