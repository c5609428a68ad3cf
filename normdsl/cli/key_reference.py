"""The reference of scenario keys, made from the configs.

To regenerate it: `python -m normdsl.cli.key_reference docs/scenario-keys.md`.
"""

from __future__ import annotations

import datetime
import enum
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, NaiveDatetime
from pydantic.fields import FieldInfo

from normdsl.diagnostics import listed
from normdsl.language.model import Norm
from normdsl.runner.config.annotations import alternatives, is_list, is_model
from normdsl.runner.config.base import Formula, Mixture
from normdsl.runner.scenario import ScenarioKeys
from normdsl.stages import KINDS

_HEAD = """# Scenario keys

Every key of every stage, and what each stage gives back. [Scenarios](scenarios.md) says how they are written.
This page is generated from the configs: `python -m normdsl.cli.key_reference docs/scenario-keys.md`.

A key shown as `a.b` is `b` in the map or inner block `a`. In a result's name, `NORM` stands for the name of a
norm and `*` for any text.
"""
_NOUNS: Mapping[object, str] = {
    bool: "`true` or `false`",
    int: "whole number",
    float: "number",
    str: "text",
    Path: "path",
    datetime.date: "date",
    datetime.timedelta: "duration",
    NaiveDatetime: "time",
    Formula: "formula",
    Mixture: "mixture",
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def scenario_keys() -> str:
    lines = [_HEAD, "## The scenario\n", *_keys_table(ScenarioKeys)]
    for kind in KINDS:
        model = KINDS[kind].config_class()
        lines += [f"## `{kind}`\n", inspect.cleandoc(model.__doc__ or "") + "\n", *_keys_table(model)]
        for heading, results in (
            ("Metric", model.METRICS),
            ("For later stages", model.VALUES),
            ("Table", model.TABLES),
        ):
            if results:
                rows = (_row(f"`{kind}.{name}`", text) for name, text in results.items())
                lines += [_row(heading, "Meaning"), "|---|---|", *rows, ""]
    return "\n".join(lines)


def _keys_table(model: type[BaseModel]) -> list[str]:
    return [
        _row("Key", "Value", "Default", "Meaning"),
        "|---|---|---|---|",
        *_key_rows(model, "", {model: ""}),
        "",
    ]


def _key_rows(model: type[BaseModel], prefix: str, seen: dict[type[BaseModel], str]) -> Iterator[str]:
    stage = next(iter(seen)).model_fields if prefix else {}
    shared = [
        name
        for name, info in model.model_fields.items()
        if name in stage and stage[name].description == info.description
    ]
    if shared:
        yield _row(f"`{prefix}*`", "", "", f"As for the stage: {listed(shared, most=len(shared))}.")
    for name, info in model.model_fields.items():
        if name in shared:
            continue
        key, inner = prefix + (info.alias or name), list(_models(info.annotation))
        again = [f"Its keys are those of `{seen[known]}`." for known in inner if known in seen]
        value = _kind(info.annotation) + _bounds(info.metadata)
        yield _row(f"`{key}`", value, _default(info), " ".join([info.description or "", *again]))
        for group in inner:
            if group not in seen:
                seen[group] = key
                yield from _key_rows(group, f"{key}.", seen)


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if is_model(annotation) and annotation is not Mixture:
        yield annotation
    for inner in get_args(annotation):
        yield from _models(inner)


def _kind(annotation: Any) -> str:
    if get_origin(annotation) is Annotated:
        return _kind(get_args(annotation)[0]) + _bounds(get_args(annotation)[1:])
    options = get_args(annotation) if len(list(alternatives(annotation))) > 1 else ()
    if options:
        return " or ".join(dict.fromkeys(_kind(option) for option in options if option is not type(None)))
    inner = get_args(annotation)
    if get_origin(annotation) is Literal:
        return " or ".join(f"`{_written(choice)}`" for choice in inner)
    if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
        return " or ".join(f"`{_written(choice.value)}`" for choice in annotation)
    if is_list(annotation):
        if inner[0] is Norm:
            return "norms"
        return "[" + ", ".join("..." if item is Ellipsis else _kind(item) for item in inner) + "]"
    if len(inner) == 2:
        return f"{{name: {_kind(inner[1])}}}"
    return _NOUNS.get(annotation, "map" if is_model(annotation) else "formula")


def _bounds(metadata: Any) -> str:
    limits = [limit for item in metadata for limit in getattr(item, "metadata", [item])]
    bounds = [
        (sign, getattr(limit, name))
        for name, sign in _BOUNDS.items()
        for limit in limits
        if hasattr(limit, name)
    ]
    # Bounds that only guard against overflow and underflow would crowd out those that matter.
    found = [
        "> 0" if 0 < bound <= 1e-12 else f"{sign} {bound:,g}" for sign, bound in bounds if abs(bound) < 1e6
    ]
    return f" {', '.join(found)}" if found else ""


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    default = info.get_default(call_default_factory=True)
    if info.annotation is Formula:
        return f"`{default}`"
    untouched = isinstance(default, BaseModel) and not default.model_fields_set
    return "" if untouched or default in (None, (), {}, "") else f"`{_written(default)}`"


def _written(value: Any) -> str:
    """A value as a scenario spells it."""
    match value:
        case str() if value.isidentifier():
            return str(value)
        case Formula():
            return value.text
        case datetime.timedelta():
            return f"{value.total_seconds():g}s"
        case Mixture():
            return "mixture(" + ", ".join(f"{key} = {_written(item)}" for key, item in value) + ")"
        case BaseModel():
            return _written({key: item for key, item in value if key in value.model_fields_set})
        case Mapping():
            return "{" + ", ".join(f"{_written(key)}: {_written(item)}" for key, item in value.items()) + "}"
        case tuple() | list():
            return "[" + ", ".join(map(_written, value)) + "]"
        case frozenset() | set():
            return _written(sorted(value))
    return json.dumps(value, default=str)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(scenario_keys(), encoding="utf-8")
