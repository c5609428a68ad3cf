"""What a config's annotations say of each key."""

from __future__ import annotations

import enum
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types that an annotation allows, without `Annotated` and unions around them."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif origin in (Union, types.UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    else:
        yield annotation


def is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def is_list(annotation: Any) -> bool:
    return get_origin(annotation) in (tuple, list, frozenset, set)


def words_of(kinds: Iterable[Any]) -> list[str]:
    """The words that a value of one of these types may be."""
    words: list[object] = []
    for kind in kinds:
        if kind is bool:
            words += ["true", "false"]
        elif get_origin(kind) is Literal:
            words += get_args(kind)
        elif isinstance(kind, type) and issubclass(kind, enum.Enum):
            words += [choice.value for choice in kind]
    return [word for word in words if isinstance(word, str)]


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """Each key as a scenario spells it, with its annotation."""
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def types_at(model: type[BaseModel], path: Sequence[str | int]) -> list[Any]:
    """What may stand at a path of keys and list positions. Empty if there is no such place."""
    found: list[Any] = [model]
    for part in path:
        inner = []
        for annotation in found:
            if is_model(annotation) and part in keys_of(annotation):
                inner.append(keys_of(annotation)[str(part)])
            elif is_list(annotation):
                inner += [item for item in get_args(annotation) if item is not Ellipsis]
            elif len(get_args(annotation)) == 2 and get_origin(annotation) is not Literal:
                inner.append(get_args(annotation)[1])
        found = [option for annotation in inner for option in alternatives(annotation)]
    return found
