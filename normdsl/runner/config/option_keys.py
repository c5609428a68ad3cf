"""A stage's keys that are made from a declared set of options."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from functools import reduce
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, create_model

from normdsl.options import Option, declared
from normdsl.runner.config.base import StageConfig

C = TypeVar("C", bound=StageConfig)
K = TypeVar("K")


def with_keys(*sets: type, without: Collection[str] = ()) -> Callable[[type[C]], type[C]]:
    """Give a config a key for each option of these sets, after its own keys. `keywords_of` reads them."""

    def extend(config: type[C]) -> type[C]:
        fields: dict[str, Any] = {
            name: (_annotation(option), _field(option))
            for keywords in sets
            for name, option in declared(keywords).items()
            if name not in without
        }
        return create_model(
            config.__name__, __base__=config, __module__=config.__module__, __doc__=config.__doc__, **fields
        )

    return extend


def keywords_of(config: StageConfig, keywords: type[K]) -> K:
    """The values of the keys that a config has from one set, ready to be passed on as keywords."""
    names = declared(keywords)
    return keywords(**{name: value for name, value in config if name in names})


def _annotation(option: Option) -> object:
    kind: Any = Literal[option.choices] if option.choices else reduce(operator.or_, option.types)
    if option.is_repeated:
        kind = Annotated[tuple[kind, ...], BeforeValidator(_as_list)]
    return kind | None if option.default is None else kind


def _field(option: Option) -> object:
    low, high = option.bounds or (None, None)
    return Field(option.default, description=option.meaning, ge=low, le=high)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int) else value
