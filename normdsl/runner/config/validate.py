"""Settings to a config, with each of pydantic's complaints as a diagnostic at its place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from normdsl.diagnostics import Diagnostic, InputError, closest, listed, suggest
from normdsl.language.syntax import ast
from normdsl.runner.config.annotations import is_model, keys_of, types_at, words_of
from normdsl.runner.config.base import Config, ConfigContext, Invalid
from normdsl.runner.config.settings import Key, items_of
from normdsl.runner.config.values import ValueReader

C = TypeVar("C", bound=Config)

# Each is weighed against every other, and nobody reads so many.
_MOST_COMPLAINTS = 200
_WANTED = {
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "`true` or `false`"),
    **dict.fromkeys(["tuple_type", "list_type", "frozen_set_type", "set_type"], "a list in `[ ]`"),
    **dict.fromkeys(["dict_type", "model_type", "model_attributes_type"], "a map such as `{key: value}`"),
    **dict.fromkeys(["time_delta_type", "time_delta_parsing"], "a duration such as `24h`"),
    "string_type": "a name, or text in quotes",
}
_WRONG_KIND = {*_WANTED, "literal_error", "enum", "formula_type", "is_instance_of"}


@dataclass(frozen=True)
class KeyPlace:
    """As far as a path leads into the settings: the keys followed, and the last key and its value."""

    path: tuple[str | int, ...]
    key: Key | None
    value: ast.Expr

    def follow(self, parts: Sequence[str | int]) -> KeyPlace:
        """Parts that lead nowhere are passed over, as pydantic puts the names of a union's members there."""
        place = self
        for part in parts:
            items = {key.text: (key, value) for key, value in items_of(place.value)}
            if isinstance(place.value, ast.ListOf) and str(part).isdigit():
                if int(part) < len(place.value.items):
                    place = KeyPlace((*place.path, int(part)), place.key, place.value.items[int(part)])
            elif part in items:
                place = KeyPlace((*place.path, part), *items[str(part)])
        return place

    @property
    def subject(self) -> str:
        if self.key is None:
            return "this"
        return f"each item of `{self.key.text}`" if isinstance(self.path[-1], int) else f"`{self.key.text}`"


def validate(model: type[C], settings: ast.Expr, reader: ValueReader, scope: ConfigContext) -> C | None:
    """The config, or None if nothing is wrong so far but it must wait for earlier stages to run."""
    root, reader = KeyPlace((), None, settings), replace(reader, failures={})
    problems = list(_switches_for_numbers(model, root))
    config = None
    try:
        config = model.model_validate(reader.value(settings), context=scope)
    except ValidationError as failure:
        problems += _explained(model, root, failure.errors()[:_MOST_COMPLAINTS], reader)
    problems += [problem for failure in reader.failures.values() for problem in failure.diagnostics]
    if problems:
        problems.sort(key=lambda problem: getattr(problem.place, "start", 0))
        raise InputError(*dict.fromkeys(problems))
    return config


def at_key(problem: Invalid, place: KeyPlace) -> Diagnostic:
    span = problem.span or place.follow(problem.key.split(".") if problem.key else ()).value.span
    return Diagnostic(str(problem), span, problem.help)


def _switches_for_numbers(model: type[Config], root: KeyPlace) -> Iterator[Diagnostic]:
    """Pydantic would take `true` for 1."""
    for key, value in items_of(root.value):
        allowed = set(types_at(model, [key.text])) - {type(None)}
        if (
            isinstance(value, ast.Name)
            and value.text in ("true", "false")
            and allowed
            and allowed <= {int, float}
        ):
            yield Diagnostic(f"`{key.text}` must be a number", value.span)


def _explained(
    model: type[Config], root: KeyPlace, errors: list[ErrorDetails], reader: ValueReader
) -> Iterator[Diagnostic]:
    located = [(root.follow(detail["loc"]), detail) for detail in errors]
    unknown = [str(detail["loc"][-1]) for _, detail in located if detail["type"] == "extra_forbidden"]
    wanted: dict[KeyPlace, list[ErrorDetails]] = {}
    for place, detail in located:
        kind, name = detail["type"], str(detail["loc"][-1]) if detail["loc"] else ""
        cause = detail.get("ctx", {}).get("error")
        # Each member of a union complains. The one that got furthest in is the one that was meant.
        outdone = any(
            other.path[: len(place.path)] == place.path
            and (other.path != place.path or (kind in _WRONG_KIND and theirs["type"] not in _WRONG_KIND))
            for other, theirs in located
        )
        if kind == "extra_forbidden":
            yield _unknown_key(model, place)
        elif kind == "missing" and not name.isdigit():
            if closest(name, unknown) is None:
                yield Diagnostic(f"`{name}` is missing", place.value.span, _about(model, place, name))
        elif outdone or reader.is_incomplete(place.value):
            continue
        elif isinstance(cause, Invalid):
            yield at_key(cause, place)
        elif kind in ("value_error", "assertion_error"):
            yield Diagnostic(str(cause), place.value.span)
        else:
            wanted.setdefault(place, []).append(detail)
    for place, details in wanted.items():
        yield _bad_value(model, place, details)


def _unknown_key(model: type[Config], place: KeyPlace) -> Diagnostic:
    assert place.key is not None
    keys = [key for option in types_at(model, place.path[:-1]) if is_model(option) for key in keys_of(option)]
    advice = suggest(place.key.text, keys, f"the keys here are {listed(keys, most=40)}")
    return Diagnostic(f"there is no key `{place.key.text}`", place.key.span, advice)


def _about(model: type[Config], place: KeyPlace, name: str) -> str | None:
    for option in types_at(model, place.path):
        if is_model(option) and name in option.model_fields and option.model_fields[name].description:
            return f"add `{name} = ...`: " + " ".join(option.model_fields[name].description.split())
    return None


def _bad_value(model: type[Config], place: KeyPlace, details: list[ErrorDetails]) -> Diagnostic:
    options = " or ".join(dict.fromkeys(map(_wanted, details)))
    problem = Diagnostic(f"{place.subject} must be {options}", place.value.span)
    if isinstance(place.value, ast.Name | ast.Text):
        return replace(problem, help=suggest(place.value.text, words_of(types_at(model, place.path))))
    return problem


def _wanted(detail: ErrorDetails) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if context.get("class_name") == "Mixture":
        return "a mixture, written `mixture(weights = [...], means = [...], sds = ...)`"
    if kind in ("too_short", "string_too_short"):
        return (
            "given at least one item"
            if context["min_length"] == 1
            else f"at least {context['min_length']} long"
        )
    if kind == "too_long":
        return f"at most {context['max_length']} long"
    if kind == "missing":
        return "a longer list"
    return _WANTED.get(kind) or detail["msg"].removeprefix("Input should be ").replace("'", "`")
