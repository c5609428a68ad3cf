"""Texts as numbers, so that every term is an array of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import numpy as np

from normdsl.evaluate.batch.bits import Flags
from normdsl.language.model import fold, matcher


class Lexicon:
    """A log's words by their codes, followed by any others that the norms mention."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self._lock = Lock()
        self._matches: dict[tuple[str, ...], Flags] = {}

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {fold(word): code for code, word in enumerate(self.words)}

    def code(self, text: str) -> int:
        with self._lock:
            return self._codes.setdefault(text, len(self._codes))

    def text(self, code: int) -> str:
        return self.words[code] if code < len(self.words) else list(self._codes)[code]

    def matching(self, patterns: tuple[str, ...]) -> Flags:
        """Whether each code's text matches, with one more entry so that there is always a code 0."""
        with self._lock:
            if len(self._matches.get(patterns, ())) <= len(self._codes):
                match = matcher(patterns).match
                self._matches[patterns] = np.array(
                    [*(match(text) is not None for text in self._codes), False]
                )
            return self._matches[patterns]
