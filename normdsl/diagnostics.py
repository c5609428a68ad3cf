"""The one type that every message for a user is made of."""

from __future__ import annotations

import difflib
import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

Severity = Literal["error", "warning", "note"]

MAX_ERRORS = 30

_QUOTED_WIDTH = 160


@dataclass(frozen=True, slots=True)
class Source:
    """A text that a user wrote, and the name that it goes by in messages."""

    name: str
    text: str = field(repr=False)
    _line_starts: list[int] = field(default_factory=list, init=False, repr=False, compare=False)

    def line_at(self, offset: int) -> int:
        if not self._line_starts:
            self._line_starts[:] = [0, *(end.end() for end in re.finditer("\n", self.text))]
        return bisect_right(self._line_starts, offset)


@dataclass(frozen=True, slots=True)
class Span:
    """The characters from `start` up to `end` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.line_at(self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def underlined(self) -> list[str]:
        """The span's first line, and under it a line of carets."""
        text, end = self.source.text, self.source.text.find("\n", self.start)
        line = text[self.start - self.column + 1 : len(text) if end < 0 else end].replace("\t", " ").rstrip()
        skipped = max(0, self.column - 1 - _QUOTED_WIDTH // 2) if len(line) > _QUOTED_WIDTH else 0
        line, indent = line[skipped : skipped + _QUOTED_WIDTH], self.column - 1 - skipped
        carets = "^" * max(1, min(self.end - self.start, len(line) - indent))
        number = str(self.line)
        return [f" {number} | {line}", f" {' ' * len(number)} | {' ' * indent}{carets}"]


def flag_for(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True, slots=True)
class Mention:
    """An option that some advice names, perhaps with a value. A shell needs a `quoted` value in quotes."""

    option: str
    value: str | None = None
    quoted: bool = False

    @property
    def as_flag(self) -> str:
        if self.value is None:
            return f"`{flag_for(self.option)}`"
        value = f"'{self.value}'" if self.quoted else self.value
        return f"`{flag_for(self.option)} {value}`"

    @property
    def as_key(self) -> str:
        if self.value is None:
            return f"`{self.option}`"
        return f"`{self.option} = {json.dumps(self.value, ensure_ascii=False)}`"


class Advice(str):
    """Help that names options: `Advice("name its zone with ", Mention("timezone"))`.

    As a text it spells them as flags, for commands and for Python. It keeps its parts, so that a scenario can spell
    them as keys. Join it to more words by making another `Advice`, since `+` or an f-string gives a plain text.
    """

    parts: tuple[str | Mention, ...]

    def __new__(cls, *parts: str | Mention) -> Self:
        advice = super().__new__(
            cls, "".join(part if isinstance(part, str) else part.as_flag for part in parts)
        )
        advice.parts = parts
        return advice

    @property
    def with_keys(self) -> str:
        return "".join(map(_with_keys, self.parts))


def _with_keys(part: str | Mention) -> str:
    if isinstance(part, Mention):
        return part.as_key
    return part.with_keys if isinstance(part, Advice) else part


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One line that says what is wrong, with its place, and advice kept apart as help.

    The place is a span of a source, or plain words for data, such as `visits.csv, line 12`. It never
    quotes a cell. For a problem with one cell, `column` is the name of its column.

    Reports and run folders are sent on, so they get less than the terminal does:

    - Of a note or a warning, they get all but `detail`. So an agent's id, a cell or a row goes in `detail`, and
      the message and the help must make sense without it:
      `Diagnostic("2 ids differ only by spaces", place, severity="warning", detail="`A 1` and `A1`")`.
    - Of an error that stops a stage which reads data, they get only `place`, `column` and `code`. So an
      error's message and help may quote whatever helps.
    """

    message: str
    place: Span | str | None = None
    help: str | None = None
    severity: Severity = "error"
    code: str | None = None
    detail: str | None = field(default=None, kw_only=True)
    column: str | None = field(default=None, kw_only=True)

    def with_keys(self) -> Diagnostic:
        """The same for a stage of a scenario, where the options that the help names are keys."""
        return replace(self, help=self.help.with_keys) if isinstance(self.help, Advice) else self

    def __str__(self) -> str:
        label = f"{self.severity}[{self.code}]" if self.code else self.severity
        lines = [f"{label}: {self.message}"]
        if self.place is not None:
            lines.append(f"  --> {self.place}")
        if isinstance(self.place, Span):
            lines += self.place.underlined()
        if self.detail:
            lines.append(f"  detail: {self.detail}")
        if self.help:
            lines.append(f"  help: {self.help}")
        return "\n".join(lines)


class InputError(Exception):
    """Input that cannot be used, with everything that was found wrong in it."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def error(
    message: str, place: Span | str | None = None, help: str | None = None, *, column: str | None = None
) -> InputError:
    """An error of one diagnostic, ready to raise."""
    return InputError(Diagnostic(message, place, help, column=column))


def enough(problems: list[Diagnostic]) -> bool:
    """Drops repeats, and tells whether to stop looking for more: each suggestion costs a pass over all names."""
    problems[:] = dict.fromkeys(problems)
    return len(problems) >= MAX_ERRORS


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is probably a slip for."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.7)
    return spellings[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str], otherwise: str | None = None) -> str | None:
    """Help for an unknown name: the likely fix, or else `otherwise`."""
    match = closest(name, known)
    return otherwise if match is None else f"did you mean `{match}`?"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    quoted = [f"`{name}`" for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
