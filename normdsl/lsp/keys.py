"""The keys that may be set at a place in a `log` block or a scenario."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel

from normdsl.logs.settings import BLOCKS, KEYS
from normdsl.lsp.context import Context
from normdsl.runner.config.annotations import alternatives, is_list, is_model, words_of
from normdsl.runner.scenario import ScenarioKeys
from normdsl.stages import KINDS


@dataclass(frozen=True)
class Key:
    """`types` are what its value, or an item of it, may be."""

    meaning: str = ""
    types: tuple[Any, ...] = ()

    @property
    def choices(self) -> list[str]:
        """The words that it takes."""
        return words_of(self.types)

    @property
    def inner(self) -> dict[str, Key]:
        return {name: key for kind in self.types if is_model(kind) for name, key in _keys(kind).items()}


def keys_at(context: Context) -> dict[str, Key]:
    path = [bracket.key for bracket in context.brackets if bracket.key]
    if context.declaration == "log" and path and path[-1] in KEYS and context.brackets[-1].key:
        keys = {
            name: Key(option.meaning, tuple(alternatives(option.annotation)))
            for name, option in KEYS[path[-1]].items()
        }
        return keys | dict.fromkeys(BLOCKS[path[-1]], Key())
    return keys_under(path[1:]) if context.declaration == "scenario" and path else {}


def keys_under(path: list[str]) -> dict[str, Key]:
    """Of a scenario, where a path starts with a kind of stage."""
    stages = {kind: KINDS[kind].config_class() for kind in KINDS}
    keys = _keys(ScenarioKeys) | {kind: Key(model.__doc__ or "", (model,)) for kind, model in stages.items()}
    for name in path:
        keys = keys.get(name, Key()).inner
    return keys


def results_of(kind: str) -> dict[str, str]:
    """The first part of the name of each of a stage's results, with its meaning."""
    model = KINDS[kind].config_class()
    return {name.partition(".")[0]: meaning for name, meaning in (model.VALUES | model.METRICS).items()}


def _keys(model: type[BaseModel]) -> dict[str, Key]:
    return {
        info.alias or name: Key(info.description or "", tuple(_types(info.annotation)))
        for name, info in model.model_fields.items()
    }


def _types(annotation: Any) -> list[Any]:
    return [
        found
        for kind in alternatives(annotation)
        for found in (_types(get_args(kind)[0]) if is_list(kind) else [kind])
    ]
