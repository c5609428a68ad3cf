"""How to read a log: the `log` blocks of the norms, under the flags."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, Span, error, listed, suggest
from normdsl.language.model import fold
from normdsl.language.syntax import ast
from normdsl.logs.cells.times import EPOCHS, ORDERS
from normdsl.logs.cells.typed import fixed_offset, is_zone
from normdsl.logs.doubts import Cause
from normdsl.logs.options import LOG_OPTIONS, FormatOption, OptionTexts, TableOption
from normdsl.logs.readers.sheets import TableFormat
from normdsl.options import Option

_TABLE_ENTRIES = {
    "does": Option("The action that each row of the table stands for."),
    "states": Option('The column of each state, as in `{lactate: "value"}`.'),
    "where": Option("Keep only the rows for which this holds."),
}
_LOOKUP_ENTRIES = {"on": Option("The column, or columns, by which a row finds its row in this table.")}


def _options(kind: type[Option]) -> dict[str, Option]:
    return {name: option for name, option in LOG_OPTIONS.items() if isinstance(option, kind)}


# What each kind of block may hold: its keys, and its inner blocks.
KEYS = {
    "log": {**LOG_OPTIONS, **_TABLE_ENTRIES},
    "table": _options(TableOption) | _TABLE_ENTRIES,
    "lookup": _LOOKUP_ENTRIES | _options(FormatOption),
}
BLOCKS = {"log": ("table", "lookup"), "table": ("lookup",), "lookup": ()}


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
    # Each column's separator, with the place of the column's name.
    lists: Mapping[str, Given] = field(default_factory=dict)

    def settles(self, cause: Cause) -> bool:
        return self.missing is not None if cause.key == "missing" else cause.key in self.values

    def text(self, key: str) -> str | None:
        return self.values[key].text if key in self.values else None

    @property
    def form(self) -> TableFormat:
        texts = {key: self.text(key) for key in _options(FormatOption) if key != "missing"}
        return TableFormat(**texts, missing=self.missing, one_of_many=False)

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
            {**self.lists, **other.lists},
        )


def combine(blocks: Sequence[ast.Block], keywords: OptionTexts) -> LogSettings:
    """The log's settings. Each of its tables has what it does not set itself from them."""
    settings = LogSettings()
    for block in blocks:
        settings = settings.under(_block(block))
    given = {key: _checked(key, Given(text)) for key, text in keywords.items() if isinstance(text, str)}
    missing = tuple(map(fold, keywords["missing"])) if "missing" in keywords else None
    lists = dict(_separator(Given(text)) for text in keywords.get("lists", ()))
    settings = settings.under(LogSettings(values=given, missing=missing, lists=lists))
    shared = replace(settings, tables=())
    return replace(settings, tables=tuple(shared.under(table) for table in settings.tables) or (shared,))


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
                settings = _with_block(settings, entry)
            elif word.text in seen - {"where"}:
                raise error(f"`{word.text}` is set twice", word.span)
            else:
                settings = _with_key(settings, word.text, entry.value)
            seen.add(word.text)
        except InputError as problem:
            problems += problem.diagnostics
    if kind == "lookup" and not problems and not (settings.name and settings.on):
        advice = 'write `lookup TABLE { on = "COLUMN" }`'
        problems.append(Diagnostic("a lookup needs a table and a column to match", block.kind.span, advice))
    if problems:
        raise InputError(*problems)
    return settings


def _with_block(settings: LogSettings, block: ast.Block) -> LogSettings:
    if block.kind.text == "table":
        return replace(settings, tables=(*settings.tables, _block(block)))
    return replace(settings, lookups=(*settings.lookups, _block(block)))


def _with_key(settings: LogSettings, key: str, value: ast.Expr) -> LogSettings:
    items = value.items if isinstance(value, ast.ListOf) else (value,)
    if key == "where":
        return replace(settings, where=(*settings.where, value))
    if key == "states":
        if not isinstance(value, ast.MapOf):
            raise error("`states` maps states to columns", value.span, 'write `states = {lactate: "value"}`')
        states = {name.text: replace(_given(column), span=name.span) for name, column in value.items}
        return replace(settings, states=states)
    if key == "missing":
        return replace(settings, missing=tuple(fold(_given(code).text) for code in items))
    if key == "lists" and isinstance(value, ast.MapOf):
        lists = (_separator(_given(column), _given(mark).text) for column, mark in value.items)
        return replace(settings, lists=dict(lists))
    if key == "lists":
        return replace(settings, lists=dict(_separator(_given(item)) for item in items))
    if key == "on":
        pairs = value.items if isinstance(value, ast.MapOf) else [(item, item) for item in items]
        return replace(settings, on=tuple((_given(ours), _given(theirs)) for ours, theirs in pairs))
    if key == "time" and isinstance(value, ast.ListOf) and items:
        given, *spare = map(_given, items)
        settings = replace(settings, spare_times=tuple(spare))
    elif key == "time" and isinstance(value, ast.Operation) and value.operator == "+":
        given = Given("+".join(_given(operand).text for operand in value.operands), value.span)
    elif key == "blank_agent" and isinstance(value, ast.Call):
        given, settings = Given("skip", value.span), replace(settings, nearest=_nearest(value))
    else:
        given = _checked(key, _given(value))
    return replace(settings, values={**settings.values, key: given})


def _given(value: ast.Expr) -> Given:
    if isinstance(value, ast.Name | ast.Text):
        return Given(value.text, value.span)
    match value:
        case ast.Number() | ast.Operation(operator="-", operands=(ast.Number(),)):
            return Given(value.span.text, value.span)
    raise error("expected a name or a quoted text", value.span, f'write "{value.span.text}"')


def _separator(given: Given, mark: str | None = None) -> tuple[str, Given]:
    """A column and its separator, which are given apart or as `COLUMN=SEPARATOR`."""
    column = given.text
    if mark is None:
        column, _, mark = column.partition("=")
    if not (column and mark):
        form = '`lists = {order: ";"}`' if given.span else "`order=;`"
        raise error(
            f"`lists` needs a column and a separator, and has only `{given.text}`",
            given.span,
            f"write {form}",
        )
    # The language has no way to write a line break in a text.
    mark = mark.replace(r"\n", "\n").replace(r"\t", "\t")
    return column, Given("none" if fold(mark) == "none" else mark, given.span)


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
    """A key's value in its standard spelling, or an error if the key cannot have it."""
    if key == "date_format":
        return _date_format(given)
    if key == "encoding":
        return _encoding(given)
    if key == "timezone":
        return _timezone(given)
    if choices := KEYS["log"][key].choices:
        others = ", or in a `log` block `nearest(COLUMN, LIMIT)`" if key == "blank_agent" else ""
        return _choice(key, given, choices, others)
    return given


def _choice(key: str, given: Given, choices: Sequence[str], others: str) -> Given:
    text = {".": "point", ",": "comma"}.get(given.text, given.text.strip().lower().replace("_", "-"))
    if text not in choices:
        raise error(f"`{key}` cannot be `{given.text}`", given.span, f"choose from {listed(choices)}{others}")
    return replace(given, text=text)


def _date_format(given: Given) -> Given:
    if "%" not in given.text:
        return _choice("date_format", given, (*ORDERS, *EPOCHS), ", or a pattern such as `%d/%m/%y`")
    if re.search(r"%Z|%[:#]?z.", given.text):
        advice = Advice(
            "an offset, `%z`, may end a pattern; for a zone's name, write its letters and give ",
            Mention("timezone"),
        )
        raise error(f"`{given.text}` has a zone that cannot be read", given.span, advice)
    return given


def _encoding(given: Given) -> Given:
    try:
        "".encode(given.text)
    except LookupError:
        raise error(f"there is no encoding `{given.text}`", given.span, "try `cp1252` or `utf-16`") from None
    return replace(given, text="utf-8-sig") if codecs.lookup(given.text).name == "utf-8" else given


def _timezone(given: Given) -> Given:
    if fixed_offset(given.text) is None and not is_zone(given.text):
        import zoneinfo

        usual = "write one such as `Europe/Amsterdam` or `+05:30`"
        advice = suggest(given.text, zoneinfo.available_timezones(), usual)
        raise error(f"there is no time zone `{given.text}`", given.span, advice)
    return given
