"""A step's actions with their data arguments, checked and put in canonical form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, TypeAlias

import numpy as np

from normdsl.diagnostics import counted, error
from normdsl.evaluate.monitor.events import NO_ITEM, Arguments
from normdsl.evaluate.monitor.history import NO_TUPLES, Tuples
from normdsl.evaluate.monitor.inputs import Cells, DeclaredNames, is_missing, is_several
from normdsl.language.model import Sort, Vocabulary

# An action's name, or its name and then its arguments.
Action: TypeAlias = str | tuple[Any, ...]

# The most tuples that the lists of one action may give by their product.
MAX_TUPLES = 1_000_000
# The usual types of an argument, which are never lists.
_SINGLE = frozenset({str, int, float})


class Spelt(str):
    """A value in canonical form, which remembers the `spelling` that it was given in."""

    spelling: object


def as_spelt(value: object) -> object:
    return value.spelling if type(value) is Spelt else value


class DeclaredActions:
    """Reads the `actions` of a step. One that is not declared is let through, as in a log."""

    def __init__(self, vocabulary: Vocabulary, names: DeclaredNames, cells: Cells) -> None:
        self._names = names
        self._cells = cells
        self._sorts = {
            name: [parameter.sort for parameter in action.parameters]
            for name, action in vocabulary.actions.items()
        }
        self._owners = {name: f"an argument of `{name}`" for name in self._sorts}
        self._plain = frozenset(name for name, sorts in self._sorts.items() if not sorts)

    def read(self, given: Any) -> tuple[frozenset[str], Tuples]:
        """The declared actions among those given, and the tuples of each that has any."""
        kind = type(given)
        if (kind is set or kind is frozenset) and given <= self._plain:
            return frozenset(given), NO_TUPLES
        if kind is str and given in self._plain:
            return frozenset((given,)), NO_TUPLES
        if kind is not list and self._is_one(given):
            given = [given]
        names = []
        tuples: Tuples = {}
        for action in given:
            # A list of one name is more likely nested by mistake.
            has_parts = len(action) > 1 if isinstance(action, list) else isinstance(action, tuple) and action
            name, *arguments = action if has_parts else (action,)
            if type(name) is not str or name not in self._sorts:
                name = self._names.find(name, depth=5)
            if name in self._sorts:
                names.append(name)
                if arguments or name not in self._plain:
                    tuples.setdefault(name, []).extend(self._tuples(name, arguments))
        return frozenset(names), tuples

    def _is_one(self, given: object) -> bool:
        """Whether this is one action, and not several.

        A tuple is one if it starts with an action that takes data, or goes on with what can be no action.
        """
        if isinstance(given, tuple) and given and isinstance(given[0], str):
            takes_data = self._sorts.get(self._names.find(given[0], depth=6) or "")
            return bool(takes_data) or not all(map(_may_be_action, given))
        if isinstance(given, Mapping):
            advice = (
                'leave out those that were not taken, and give data in a tuple: `{("Open", "a.txt"), "Tick"}`'
            )
            raise error("actions are given as a set of names", help=advice)
        return isinstance(given, str) or not isinstance(given, Iterable)

    def _tuples(self, name: str, arguments: Sequence[Any]) -> Iterable[Arguments]:
        sorts = self._sorts[name]
        if len(arguments) != len(sorts):
            form = f'("{name}", {", ".join(sort.name.lower() for sort in sorts)})' if sorts else f'"{name}"'
            advice = f"give `{form}`" + (
                ", without the agent and with None for a missing value" if sorts else ""
            )
            raise error(
                f"`{name}` takes {counted(len(sorts), 'argument')}, not {len(arguments)}", help=advice
            )
        owner = self._owners[name]
        values = []
        for place, argument in enumerate(arguments):
            if type(argument) not in _SINGLE:
                return self._combinations(name, arguments)
            values.append(self._value(owner, sorts[place], argument))
        return (tuple(values),)

    def _combinations(self, name: str, arguments: Sequence[Any]) -> Iterable[Arguments]:
        """The tuples of arguments that may be lists."""
        owner, sorts = self._owners[name], self._sorts[name]
        columns = [
            [self._value(owner, sort, item) for item in _items(argument)] or [NO_ITEM]
            for sort, argument in zip(sorts, arguments, strict=True)
        ]
        if (size := prod(map(len, columns))) > MAX_TUPLES and size > max(map(len, columns)):
            advice = "each item is paired with every item of the other lists; give just the tuples that occur"
            raise error(f"the lists in this step give `{name}` more than {MAX_TUPLES:,} tuples", help=advice)
        return product(*columns)

    def _value(self, owner: str, sort: Sort, given: object) -> object:
        value = self._cells.of_sort(owner, sort, given)
        if not isinstance(value, str) or (type(given) is str and value == given):
            return value
        spelt = Spelt(value)
        spelt.spelling = given
        return spelt


def _may_be_action(item: object) -> bool:
    if isinstance(item, tuple | list):
        return bool(item) and isinstance(item[0], str)
    return isinstance(item, str) or is_missing(item)


def _items(argument: Any) -> Iterable[object]:
    if isinstance(argument, set | frozenset):
        return sorted(argument, key=str)  # The verdicts then come in the same order in every run.
    if hasattr(argument, "__array__"):
        return list(argument) if np.ndim(argument) == 1 else (argument,)
    return list(argument) if is_several(argument) and not isinstance(argument, Mapping) else (argument,)
