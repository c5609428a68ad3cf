"""Options that are declared once, and offered as flags, Python keywords and keys.

A set of options is a `TypedDict`, so that mypy checks the callers of a function that takes `**Unpack[...]` of it.
Each entry is annotated with an `Option`:

    class Keywords(TypedDict, total=False):
        most: Annotated[int, Option("The most norms to keep.", "N", default=30, bounds=(1, 1000))]

The entry's type says the rest: a `Literal` lists the choices, and a `Sequence` lets the option be repeated.
`cli/flags.py` makes flags of a set, and `runner/config/option_keys.py` makes a stage's keys. Every command loads
the sets as it starts, so a module that declares one must import no heavy library.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from normdsl.diagnostics import error, flag_for, listed, suggest

F = TypeVar("F", bound=Callable[..., object])


@dataclass(frozen=True)
class Option:
    """What there is to say of an option besides its name and its type."""

    meaning: str
    """Whole sentences that suit a flag, a keyword and a key alike."""
    metavar: str = ""
    """What stands for the value in `--help`, if the option has no choices."""
    default: object = None
    bounds: tuple[float, float] | None = None
    """The least and the greatest value."""
    heading: str | None = None
    """The part of `--help` that lists it."""
    flag: str = ""
    """By default the name, with hyphens."""
    annotation: object = None
    """The entry's type, which `declared` fills in."""

    @property
    def choices(self) -> tuple[str, ...]:
        literals = (kind for kind in _members(self.annotation) if get_origin(kind) is Literal)
        return tuple(choice for literal in literals for choice in get_args(literal))

    @property
    def is_repeated(self) -> bool:
        return any(get_origin(kind) is Sequence for kind in _members(self.annotation))

    @property
    def types(self) -> list[type]:
        """What one value may be, of the types that can be typed in a shell or a file. Text comes first."""
        kinds = set(_members(self.annotation))
        return [kind for kind in (str, bool, int, float) if kind in kinds]


def _members(annotation: object) -> Iterator[object]:
    """The members of a union, and those of the items of any sequence in it."""
    origin = get_origin(annotation)
    if origin not in (Union, UnionType):
        yield annotation
    if origin in (Union, UnionType, Sequence):
        for inner in get_args(annotation):
            yield from _members(inner)


def declared(keywords: type) -> Mapping[str, Option]:
    """The options of a set by their names, in the order of declaration."""
    options = {}
    for name, hint in get_type_hints(keywords, include_extras=True).items():
        annotation, option = get_args(hint)
        options[name] = replace(option, annotation=annotation, flag=option.flag or flag_for(name))
    return options


def check_keywords(call: str, keywords: type, given: Mapping[str, object], otherwise: str = "") -> None:
    """Refuse a keyword that is not in the set, or a number that is out of bounds.

    `otherwise` is the advice for an unknown keyword that resembles no known one.
    """
    options = declared(keywords)
    for name, value in given.items():
        if name not in options:
            advice = suggest(name, options, otherwise or f"its options are {listed(options, len(options))}")
            raise TypeError(f"`{call}` has no option `{name}`; {advice}")
        if bounds := options[name].bounds:
            _check_bounds(name, value, *bounds)


def _check_bounds(name: str, value: Any, low: float, high: float) -> None:
    if not low <= value <= high:
        raise error(f"`{name}` must be from {low} to {high:,}, not {value}")


def documented(keywords: type) -> Callable[[F], F]:
    """Spell out a function's `**options` in its signature and its docstring, for `help` and for notebooks."""

    def document(function: F) -> F:
        options, signature = declared(keywords), inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.items()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        entries = (_entry(name, option) for name, option in options.items())
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *entries])
        return function

    return document


def _entry(name: str, option: Option) -> str:
    if option.choices:
        name += f" ({' or '.join(map(repr, option.choices))})"
    elif option.bounds:
        name += f" (from {option.bounds[0]} to {option.bounds[1]:,})"
    return f"    {name}: {option.meaning}"
