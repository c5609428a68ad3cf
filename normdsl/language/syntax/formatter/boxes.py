"""Words in nested boxes, and the printing of them within a width, in the manner of Wadler's "A prettier printer".

Comments are no part of the boxes: each hangs on the word that follows it, so that no layout can lose one.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

WIDTH = 110
INDENT = 2
CLOSERS = (")", "]", "}")


@dataclass(slots=True)
class Word:
    """A token, and what stood between it and the one before.

    `aside` is the comment that ended the line of the word before. `above` has the comments on lines of their
    own, with "" for a blank line. A word that is `joined` must stay on the line of the word before.
    """

    text: str
    aside: str = ""
    above: list[str] = field(default_factory=list)
    starts_line: bool = False
    joined: bool = False


@dataclass(frozen=True, slots=True)
class Break:
    """A place where a line may end, with `ending`. Where it does not, `flat` is written."""

    flat: str = " "
    ending: str = ""
    keeps_blank: bool = False


class Box:
    """Parts in a row. The breaks of a `group` are all taken, unless it fits on the line and is not `tall`.

    Any other box follows the group around it.
    """

    __slots__ = ("breaks", "first", "group", "head", "indent", "parts", "tall", "width")

    def __init__(self, parts: Iterable[Part], *, group: bool = False, indent: int = 0, tall: bool = False):
        self.parts, self.group, self.indent, self.tall = list(parts), group, indent, tall
        self.first: Word | None = None
        self.width, self.head, self.breaks = 0, 0, False
        for part in self.parts:
            width, head, breaks = _measure(part)
            self.width += width
            if not self.breaks:
                self.head, self.breaks = self.head + head, breaks
            word = first_word(part)
            if (isinstance(part, Box) and part.tall) or (self.first and word and word.starts_line):
                self.tall = True
            self.first = self.first or word


Part = str | Word | Break | Box


def first_word(part: Part) -> Word | None:
    return part.first if isinstance(part, Box) else part if isinstance(part, Word) else None


def _measure(part: Part) -> tuple[int, int, bool]:
    """The width on one line, the width up to where a line may first end, and whether one may."""
    if isinstance(part, Word):
        return len(part.text), 0 if part.starts_line else len(part.text), part.starts_line
    if isinstance(part, Box):
        return part.width, part.head, part.breaks
    if isinstance(part, Break):
        return len(part.flat), len(part.ending), True
    return len(part), len(part), False


def render(box: Box) -> str:
    printer = _Printer()
    printer.box(box, indent=0, tail=0, broken=True)
    return printer.text()


@dataclass(slots=True)
class _Line:
    code: str
    comment: str = ""


class _Printer:
    def __init__(self) -> None:
        self.lines: list[_Line] = []
        # A break waits for the next word, which may bring comments or refuse to leave the line.
        self.waiting: tuple[Break, int, bool] | None = None

    @property
    def column(self) -> int:
        written = len(self.lines[-1].code) if self.lines else 0
        if self.waiting is None:
            return written
        place, indent, taken = self.waiting
        return indent if taken else written + len(place.flat)

    def box(self, box: Box, indent: int, tail: int, broken: bool) -> None:
        """`tail` is the width of what must follow on the box's last line."""
        if box.group and broken:
            broken = box.tall or self.column + box.width + tail > WIDTH
        indent += box.indent
        tails = [tail] * len(box.parts)
        for place in range(len(box.parts) - 1, 0, -1) if broken else ():
            _, head, breaks = _measure(box.parts[place])
            tails[place - 1] = head if breaks else head + tails[place]
        for part, rest in zip(box.parts, tails, strict=True):
            if isinstance(part, Word):
                self._word(part, indent)
            elif isinstance(part, Box):
                self.box(part, indent, rest, broken)
            elif isinstance(part, Break):
                self.waiting = part, indent, broken
            else:
                self.lines[-1].code += part

    def _word(self, word: Word, indent: int) -> None:
        closes = word.text in CLOSERS
        place, indent, taken = self.waiting or (Break(""), indent if closes else indent + INDENT, False)
        self.waiting = None
        if not self.lines:
            indent = 0
        elif word.joined or not (taken or word.starts_line):
            self.lines[-1].code += place.flat + word.text
            return
        else:
            self.lines[-1] = _Line(self.lines[-1].code.rstrip(" ") + place.ending, word.aside)
        if place.keeps_blank or any(word.above):
            margin = " " * (indent + INDENT * closes)
            self.lines += [_Line(comment and margin + comment) for comment in word.above]
        self.lines.append(_Line(" " * indent + word.text))

    def text(self) -> str:
        """With the comments of neighbouring lines in one column, where there is room."""
        written = []
        for commented, run in groupby(self.lines, key=lambda line: bool(line.comment)):
            lines = list(run)
            column = max(len(line.code) for line in lines)
            if column + 2 + max(len(line.comment) for line in lines) > WIDTH:
                column = 0
            written += [f"{line.code:{column}}  {line.comment}" if commented else line.code for line in lines]
        return "\n".join(written)
