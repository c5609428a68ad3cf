"""A stage's settings as one tree of maps and lists, which `--set` and `sweep` edit before it is read."""

from __future__ import annotations

import datetime
import enum
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from normdsl.diagnostics import Diagnostic, InputError, Source, Span, error
from normdsl.language.syntax import ast
from normdsl.language.syntax.parser import parse_value
from normdsl.runner.config.annotations import alternatives, is_list, types_at

Key = ast.Name | ast.Text


def as_map(
    block: ast.Block, model: type[BaseModel], problems: list[Diagnostic], path: tuple[str | int, ...] = ()
) -> ast.MapOf:
    """A block as a map. Inner blocks are maps too, gathered in a list where the config wants several."""
    items: list[tuple[Key, ast.Expr]] = []
    if path and block.name:
        items.append((ast.Name(block.name.span, "name"), ast.Text(block.name.span, block.name.text)))
    lists: dict[str, tuple[Key, list[ast.Expr]]] = {}
    for entry in block.entries:
        if isinstance(entry, ast.Setting):
            items.append((entry.key, entry.value))
        elif any(map(is_list, types_at(model, here := (*path, entry.kind.text)))):
            members = lists.setdefault(entry.kind.text, (entry.kind, []))[1]
            members.append(as_map(entry, model, problems, (*here, len(members))))
        else:
            items.append((entry.kind, as_map(entry, model, problems, here)))
    items += [(key, ast.ListOf(key.span, tuple(members))) for key, members in lists.values()]
    return ast.MapOf(block.kind.span, without_repeats(items, problems))


def without_repeats(
    items: Sequence[tuple[Key, ast.Expr]], problems: list[Diagnostic]
) -> tuple[tuple[Key, ast.Expr], ...]:
    kept: dict[str, tuple[Key, ast.Expr]] = {}
    for key, value in items:
        first, _ = kept.setdefault(key.text, (key, value))
        if first is not key:
            advice = f"it is also on line {first.span.line}"
            problems.append(Diagnostic(f"`{key.text}` is set twice", key.span, advice))
    return tuple(kept.values())


def items_of(tree: ast.Expr | None) -> tuple[tuple[Key, ast.Expr], ...]:
    """The keys and values of a map, or the keywords of a call."""
    if isinstance(tree, ast.Call):
        return tuple((keyword.key, keyword.value) for keyword in tree.keywords)
    return tree.items if isinstance(tree, ast.MapOf) else ()


def edited(tree: ast.Expr | None, path: Sequence[ast.Name], value: ast.Expr) -> ast.Expr:
    """The tree with a value at a path of keys. In a list, a key is a block's name, or a position from 1."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(tree, ast.ListOf):
        for index, item in enumerate(tree.items):
            names = [getattr(named, "text", None) for label, named in items_of(item) if label.text == "name"]
            if key.text in (str(index + 1), *names):
                changed = edited(item, rest, value)
                return replace(tree, items=(*tree.items[:index], changed, *tree.items[index + 1 :]))
        raise error(f"the list has no item `{key.text}`", key.span, "give a name, or a position from 1")
    items = {label.text: (label, item) for label, item in items_of(tree)}
    items[key.text] = (key, edited(items[key.text][1] if key.text in items else None, rest, value))
    if isinstance(tree, ast.Call):
        keywords = (
            ast.Setting(label.span, ast.Name(label.span, label.text), item) for label, item in items.values()
        )
        return replace(tree, keywords=tuple(keywords))
    return ast.MapOf(tree.span if isinstance(tree, ast.MapOf) else key.span, tuple(items.values()))


def split_override(text: str) -> tuple[list[ast.Name], Source]:
    """The parts of the key in `KEY=VALUE`, and the value's text."""
    key, equals, value = text.partition("=")
    source = Source("--set", text)
    if not equals or not value.strip() or not all(part.strip() for part in key.split(".")):
        advice = "such as `--set induction.steps=500`"
        raise error("`--set` takes KEY=VALUE", Span(source, 0, len(text)), advice)
    path, start = [], 0
    for part in key.split("."):
        path.append(ast.Name(Span(source, start, start + len(part)), part.strip()))
        start += len(part) + 1
    return path, Source("--set", value.strip())


def override_value(source: Source, allowed: Sequence[Any], stages: Collection[str]) -> ast.Expr:
    """The value of a `--set`. A shell strips quotes, so a key that takes text takes it as it was typed."""
    allowed = [
        kind
        for option in allowed
        for kind in alternatives(get_args(option)[0] if is_list(option) else option)
    ]
    as_typed = ast.Text(Span(source, 0, len(source.text)), source.text)
    takes_text = any(map(_is_text, allowed)) and not source.text.startswith(('"', "[", "{"))
    try:
        value = parse_value(source)
    except InputError:
        if takes_text:
            return as_typed
        raise
    if not takes_text or isinstance(value, ast.Name):
        return value
    if isinstance(value, ast.Dotted):
        # With a stage called `visits`, `visits.csv` is still the file of that name.
        return value if value.parts[0].text in stages and not Path(source.text).exists() else as_typed
    only_text = all(_is_text(option) or option is type(None) for option in allowed)
    only_words = _is_words(value)
    return as_typed if only_text or only_words or Path in allowed or _is_date(source.text) else value


def _is_words(value: ast.Expr) -> bool:
    """`N/A` is no division, and `not-a-number` no subtraction."""
    return (
        all(map(_is_words, value.operands))
        if isinstance(value, ast.Operation)
        else isinstance(value, ast.Name)
    )


def _is_text(annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return all(isinstance(choice, str) for choice in annotation.__args__)
    return isinstance(annotation, type) and issubclass(annotation, str | Path | datetime.date | enum.Enum)


def _is_date(text: str) -> bool:
    """A date would otherwise be read as a subtraction or a division."""
    return text[0].isdigit() and 2 in (text.count("-"), text.count("/"))
