"""A text's tokens as words, each with the comments and blank lines that came before it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lark import Token

from normdsl.language.syntax.formatter.boxes import CLOSERS, Word

# Such a comment silences the lint findings of its own line, so that line is neither split nor added to.
_ALLOWING = re.compile(r"#\s*allow\s")


def words_of(text: str, tokens: Sequence[Token]) -> dict[int, Word]:
    """By where they start. There are none for commas, which the layout writes; an empty one ends the text."""
    words: dict[int, Word] = {}
    line: list[Word] = []
    end = 0
    starts = [(token.start_pos or 0, str(token)) for token in tokens if token != ","]
    for start, spelling in [*starts, (len(text), "")]:
        word = words[start] = Word(spelling)
        gap = text[end:start] if spelling else text[end:] + "\n"
        end = start + len(spelling)
        if "\n" not in gap:
            line.append(word)
            continue
        between = gap.split("\n")[:-1]
        if line:
            word.aside = _comment(between.pop(0))
        word.above = _above(between, opens=not line or line[-1].text in ("(", "[", "{"))
        if word.above[-1:] == [""] and spelling in (*CLOSERS, ""):
            word.above.pop()
        word.starts_line = bool(word.aside) or any(word.above)
        if _ALLOWING.search(word.aside):
            line[0].starts_line = True
            for other in line[1:]:
                other.joined = True
        line = [word]
    return words


def _above(lines: list[str], opens: bool) -> list[str]:
    """The comments, with at most one blank line in a row, and none straight after an opening bracket."""
    above: list[str] = []
    for line in lines:
        if "#" in line:
            above.append(_comment(line))
        elif not line.strip() and (above[-1] if above else not opens):
            above.append("")
    return above


def _comment(line: str) -> str:
    return "".join(line.partition("#")[1:]).rstrip()
