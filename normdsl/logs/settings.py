"""How to read a log: the `log` blocks of the norms, under the flags."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from normdsl.diagnostics import Diagnostic, InputError, Span, error, listed, suggest
from normdsl.language.model import fold
from normdsl.language.printer import show_text
from normdsl.language.syntax import ast
from normdsl.logs.doubts import Cause
from normdsl.logs.readers.sheets import TableFormat
from normdsl.logs.times import EPOCHS, ORDERS
from normdsl.logs.typed import fixed_offset, is_zone

_FORMAT_KEYS = tuple(
    entry.name for entry in fields(TableFormat) if entry.name not in ("missing", "one_of_many")
)
_COLUMN_KEYS = ("agent", "time", "action", "role", "step", "lifecycle_column")
_TABLE_KEYS = (*_COLUMN_KEYS, *_FORMAT_KEYS, "missing", "lifecycle", "does", "states", "where")
# What a user may say of the things that a file leaves open.
_RULINGS = {
    "ids": ("exact", "caseless"),
    "ties": ("file",),
    "duplicates": ("keep", "drop"),
    "dates": ("midnight",),
    "stray": ("keep", "drop"),
    "pooled": ("keep", "drop"),
    "incomplete": ("skip",),
}
KEYWORDS = (*_COLUMN_KEYS, *_FORMAT_KEYS, "missing", "lifecycle", "as_of", "blank_agent", *_RULINGS)
KEYS = {
    "log": (*KEYWORDS, "does", "states", "where"),
    "table": _TABLE_KEYS,
    "lookup": ("on", "sheet", "encoding", "decimal", "date_format", "timezone", "missing"),
}
BLOCKS = {"log": ("table", "lookup"), "table": ("lookup",), "lookup": ()}

# Flags and keywords, by their keys. Only `missing` is a list.
Keywords = Mapping[str, str | tuple[str, ...]]


@dataclass(frozen=True)
class Given:
    """A text that the user gave, and where, if it was in a file."""

    text: str
    span: Span | None = None


@dataclass(frozen=True)
class Nearest:
    """Give a row with no agent to the nearest history that has the same `key`, if that is `within` reach."""

    key: Given
    within: int | None
    is_duration: bool


@dataclass(frozen=True)
class LogSettings:
    """Of the whole log, of one of its tables, or of a table to look up."""

    name: Given | None = None
    values: Mapping[str, Given] = field(default_factory=dict)
    spare_times: tuple[Given, ...] = ()
    states: Mapping[str, Given] = field(default_factory=dict)
    where: tuple[ast.Expr, ...] = ()
    on: tuple[tuple[Given, Given], ...] = ()
    nearest: Nearest | None = None
    lookups: tuple[LogSettings, ...] = ()
    tables: tuple[LogSettings, ...] = ()
    missing: tuple[str, ...] | None = None

    def settles(self, cause: Cause) -> bool:
        return self.missing is not None if cause.key == "missing" else cause.key in self.values

    def text(self, key: str) -> str | None:
        return self.values[key].text if key in self.values else None

    @property
    def form(self) -> TableFormat:
        return TableFormat(
            **{key: self.text(key) for key in _FORMAT_KEYS}, missing=self.missing, one_of_many=False
        )

    def under(self, other: LogSettings) -> LogSettings:
        """These settings, with the other's in their place wherever it has them."""
        return LogSettings(
            other.name,
            {**self.values, **other.values},
            other.spare_times if "time" in other.values else self.spare_times,
            {**self.states, **other.states},
            self.where + other.where,
            other.on,
            other.nearest if "blank_agent" in other.values else self.nearest,
            self.lookups + other.lookups,
            other.tables or self.tables,
            self.missing if other.missing is None else other.missing,
        )


def combine(blocks: Sequence[ast.Block], keywords: Keywords) -> LogSettings:
    """The log's settings. Each of its tables has what it does not set itself from them."""
    settings = LogSettings()
    for block in blocks:
        settings = settings.under(_block(block))
    given = {key: _checked(key, Given(text)) for key, text in keywords.items() if isinstance(text, str)}
    missing = tuple(map(fold, keywords["missing"])) if "missing" in keywords else None
    settings = settings.under(LogSettings(values=given, missing=missing))
    shared = replace(settings, tables=())
    return replace(settings, tables=tuple(shared.under(table) for table in settings.tables) or (shared,))


def show_setting(key: str, value: str | tuple[str, ...]) -> str:
    """A keyword as a line of a `log` block."""
    if isinstance(value, str):
        return f"{key} = {show_text(value)}"
    return f"{key} = [{', '.join(map(show_text, value))}]"


def checked_format(**keywords: str | None) -> TableFormat:
    return combine((), {key: text for key, text in keywords.items() if text is not None}).form


def _block(block: ast.Block) -> LogSettings:
    kind = block.kind.text
    settings = LogSettings(name=Given(block.name.text, block.name.span) if block.name else None)
    problems: list[Diagnostic] = []
    seen: set[str] = set()
    for entry in block.entries:
        try:
            word = entry.kind if isinstance(entry, ast.Block) else entry.key
            known = BLOCKS[kind] if isinstance(entry, ast.Block) else KEYS[kind]
            if word.text not in known:
                advice = suggest(word.text, known, f"it may hold {listed([*KEYS[kind], *BLOCKS[kind]], 30)}")
                raise error(f"a `{kind}` block has no `{word.text}`", word.span, advice)
            if isinstance(entry, ast.Block):
                plural = f"{word.text}s"
                changes = {plural: (*getattr(settings, plural), _block(entry))}
            elif word.text in seen - {"where"}:
                raise error(f"`{word.text}` is set twice", word.span)
            else:
                changes = _setting(word.text, entry.value, settings)
            seen.add(word.text)
            settings = replace(settings, **changes)  # type: ignore[arg-type]
        except InputError as problem:
            problems += problem.diagnostics
    if kind == "lookup" and not problems and not (settings.name and settings.on):
        advice = 'write `lookup TABLE { on = "COLUMN" }`'
        problems.append(Diagnostic("a lookup needs a table and a column to match", block.kind.span, advice))
    if problems:
        raise InputError(*problems)
    return settings


def _setting(key: str, value: ast.Expr, settings: LogSettings) -> dict[str, Any]:
    if key == "where":
        return {"where": (*settings.where, value)}
    if key == "states":
        if not isinstance(value, ast.MapOf):
            raise error("`states` maps states to columns", value.span, 'write `states = {lactate: "value"}`')
        return {
            "states": {name.text: replace(_given(column), span=name.span) for name, column in value.items}
        }
    if key == "missing":
        codes = value.items if isinstance(value, ast.ListOf) else (value,)
        return {"missing": tuple(fold(_given(code).text) for code in codes)}
    if key == "on":
        items = value.items if isinstance(value, ast.ListOf) else (value,)
        pairs = value.items if isinstance(value, ast.MapOf) else [(item, item) for item in items]
        return {"on": tuple((_given(ours), _given(theirs)) for ours, theirs in pairs)}
    changes: dict[str, Any] = {}
    if key == "time" and isinstance(value, ast.ListOf) and value.items:
        given, *spare = map(_given, value.items)
        changes["spare_times"] = tuple(spare)
    elif key == "time" and isinstance(value, ast.Operation) and value.operator == "+":
        given = Given("+".join(_given(operand).text for operand in value.operands), value.span)
    elif key == "blank_agent" and isinstance(value, ast.Call):
        given, changes["nearest"] = Given("skip", value.span), _nearest(value)
    else:
        given = _checked(key, _given(value))
    return changes | {"values": {**settings.values, key: given}}


def _given(value: ast.Expr) -> Given:
    if isinstance(value, ast.Name | ast.Text):
        return Given(value.text, value.span)
    match value:
        case ast.Number() | ast.Operation(operator="-", operands=(ast.Number(),)):
            return Given(value.span.text, value.span)
    raise error("expected a name or a quoted text", value.span, f'write "{value.span.text}"')


def _nearest(call: ast.Call) -> Nearest:
    match call:
        case ast.Call(name=ast.Name(text="nearest"), keywords=(), arguments=(key,)):
            return Nearest(_given(key), None, False)
        case ast.Call(name=ast.Name(text="nearest"), keywords=(), arguments=(key, ast.Duration() as limit)):
            return Nearest(_given(key), limit.microseconds, True)
        case ast.Call(name=ast.Name(text="nearest"), keywords=(), arguments=(key, ast.Number() as steps)):
            return Nearest(_given(key), int(steps.value), False)
    raise error("`blank_agent` is `error`, `skip` or `nearest(COLUMN, LIMIT)`", call.span)


def _checked(key: str, given: Given) -> Given:
    text = given.text
    choices = {
        "decimal": ("point", "comma"),
        "blank_agent": ("error", "skip"),
        "date_format": (*ORDERS, *EPOCHS),
        **_RULINGS,
    }
    if key in choices and not (key == "date_format" and "%" in text):
        text = {".": "point", ",": "comma"}.get(text, text.strip().lower().replace("_", "-"))
        if text not in choices[key]:
            others = {
                "date_format": ", or a pattern such as `%d/%m/%y`",
                "blank_agent": ", or in a `log` block `nearest(COLUMN, LIMIT)`",
            }
            advice = f"choose from {listed(choices[key])}{others.get(key, '')}"
            raise error(f"`{key}` cannot be `{given.text}`", given.span, advice)
    if key == "date_format" and re.search(r"%Z|%[:#]?z.", text):
        advice = (
            "an offset, `%z`, may end a pattern; for a zone's name, write its letters and give `--timezone`"
        )
        raise error(f"`{text}` has a zone that cannot be read", given.span, advice)
    if key == "encoding":
        try:
            "".encode(text)
        except LookupError:
            raise error(f"there is no encoding `{text}`", given.span, "try `cp1252` or `utf-16`") from None
        text = "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text
    if key == "timezone" and fixed_offset(text) is None and not is_zone(text):
        import zoneinfo

        fix = suggest(
            text, zoneinfo.available_timezones(), "write one such as `Europe/Amsterdam` or `+05:30`"
        )
        raise error(f"there is no time zone `{text}`", given.span, fix)
    return replace(given, text=text)
