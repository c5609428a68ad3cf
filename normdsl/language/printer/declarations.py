"""Records for what a `.norm` file declares, and the file's text.

The names of states, verbs, norms and keys must be identifiers. Every other name or text may be anything that a user
wrote: it is quoted where it needs to be, and a comment is kept to its line.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from normdsl.diagnostics import Span
from normdsl.language.core import DAY, Type
from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form
from normdsl.language.printer.literals import show_date, show_name, show_text
from normdsl.language.record import record

WIDTH = 100
_INDENT = "  "


@record
class Comment:
    text: str


@record
class BlankLine:
    pass


@record
class Copied:
    """A declaration that a user wrote, with its own layout and comments."""

    span: Span


@record
class Setting:
    """`key = value`, in a block. A plain value is a text, or a list of texts."""

    key: str
    value: Form | str | tuple[str, ...]
    comment: str | None = None


@record
class TableBlock:
    """A `table` of the `log` block. It takes one line, so its settings' comments are left out."""

    name: str
    settings: Sequence[Setting]
    where: Form | None = None


@record
class LogBlock:
    entries: Sequence[Setting | TableBlock | Comment | BlankLine]


class MemberLayout(enum.Enum):
    """Of a sort's members: as many on a line as fit in `WIDTH`, or a line each."""

    FILLED = enum.auto()
    TALL = enum.auto()


@record
class Sort:
    """A closed sort. An `ordered` one takes one line."""

    name: str
    members: Sequence[str]
    layout: MemberLayout = MemberLayout.FILLED
    ordered: bool = False


@record
class OpenSort:
    """Its values match as their `kind`. With no `column`, it has the column of its own name."""

    name: str
    kind: str
    column: str | None = None


@record
class RoleDeclaration:
    name: str
    below: Sequence[str] = ()


@record
class ActionDeclaration:
    """A verb. Its objects are the members of a `sort`, or are listed, or it has none. `arguments` are sorts."""

    verb: str
    sort: str | None = None
    objects: Sequence[str] = ()
    arguments: Sequence[str] = ()


@record
class StateDeclaration:
    """Its `type` may be a sort's name. With no `column`, it reads the column of its own name."""

    name: str
    type: Type | str
    column: str | None = None
    carried: bool = False
    comment: str | None = None


@record
class Holidays:
    """In days from 1970-01-01."""

    days: Sequence[int]


@record
class NormDeclaration:
    """`rule` is from `forms.rule`. Each `unless` is a condition, and what is asked instead if anything is.

    `may_clash` names the norms with which the linter is to allow a conflict.
    """

    name: str
    title: str
    rule: Form
    unless: Sequence[Sequence[Form]] = ()
    otherwise: Form | None = None
    may_clash: Sequence[str] = ()


Declaration = (
    Comment
    | Copied
    | LogBlock
    | Sort
    | OpenSort
    | RoleDeclaration
    | ActionDeclaration
    | StateDeclaration
    | Holidays
    | NormDeclaration
)
Paragraph = Sequence[Declaration]


def show_file(paragraphs: Iterable[Paragraph]) -> str:
    """A declaration a line or more, and a blank line between paragraphs. Empty paragraphs are left out."""
    texts = ("\n".join(line for item in paragraph for line in _lines(item)) for paragraph in paragraphs)
    return "\n\n".join(filter(None, texts)) + "\n"


def show_setting(setting: Setting) -> str:
    """Without its comment."""
    value = setting.value
    if isinstance(value, str):
        value = forms.quoted(value)
    elif isinstance(value, tuple):
        value = forms.list_of([forms.quoted(text) for text in value])
    return f"{setting.key} = {value.text}"


def _lines(item: Declaration | Setting | TableBlock | BlankLine) -> list[str]:
    match item:
        case Comment(text):
            return [_comment(text)]
        case BlankLine():
            return [""]
        case Copied(span):
            return [span.text]
        case Setting():
            return [_beside(show_setting(item), item.comment)]
        case TableBlock(name, settings, where):
            entries = [show_setting(setting) for setting in settings]
            if where:
                entries.append(f"where ({where.text})")
            return [f"table {show_name(name)} {{ {'  '.join(entries)} }}"]
        case LogBlock(block):
            return _braced("log", (line for entry in block for line in _lines(entry)))
        case Sort():
            return _sort(item)
        case RoleDeclaration(name, below):
            return [f"role {show_name(name)} = {_set(below)}" if below else f"role {show_name(name)}"]
        case OpenSort(name, kind, column):
            source = "" if column is None else f" from {show_text(column)}"
            return [f"sort {show_name(name)}{source}{'' if kind == 'text' else f' as {kind}'}"]
        case ActionDeclaration(verb, sort, objects, arguments):
            parameters = [sort or _set(objects), *arguments] if sort or objects else arguments
            return [f"action {verb}({', '.join(parameters)})" if parameters else f"action {verb}"]
        case StateDeclaration():
            return [_state(item)]
        case Holidays(days):
            return [f"holidays = {_set([show_date(day * DAY) for day in days])}"]
        case NormDeclaration():
            return _braced(f"norm {item.name} {show_text(item.title)}", _norm_body(item))
    assert_never(item)


def _comment(text: str) -> str:
    return f"# {' '.join(text.splitlines())}"


def _beside(line: str, comment: str | None) -> str:
    return f"{line}  {_comment(comment)}" if comment else line


def _braced(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(_INDENT + line if line else "" for line in body), "}"]


def _set(names: Sequence[str]) -> str:
    return forms.set_of([forms.label(name) for name in names]).text


def _sort(sort: Sort) -> list[str]:
    if sort.ordered:
        return [f"sort {show_name(sort.name)} = {{{' < '.join(map(show_name, sort.members))}}}"]
    head, filled = f"sort {show_name(sort.name)} =", sort.layout is MemberLayout.FILLED
    if filled and len(line := f"{head} {_set(sort.members)}") <= WIDTH:
        return [line]
    rows: list[str] = []
    for member in sort.members:
        entry = f"{show_name(member)},"
        if filled and rows and len(f"{_INDENT}{rows[-1]} {entry}") <= WIDTH:
            rows[-1] += f" {entry}"
        else:
            rows.append(entry)
    return _braced(head, rows)


def _state(state: StateDeclaration) -> str:
    line = f"state {state.name}: {state.type}"
    if state.column is not None:
        line += f" from {show_text(state.column)}"
    if state.carried:
        line += " carried"
    return _beside(line, state.comment)


def _norm_body(norm: NormDeclaration) -> Iterator[str]:
    yield norm.rule.text
    for exception in norm.unless:
        yield "unless " + " then ".join(part.text for part in exception)
    if norm.otherwise:
        yield f"otherwise {norm.otherwise.text}"
    if norm.may_clash:
        yield "allow " + ", ".join(f"conflict with {other}" for other in norm.may_clash)
