"""All that a monitor remembers, as bytes, for copying and pickling.

A monitor's *fixtures* are the objects that compiling its norms makes. They hold closures, so they are never
pickled: a new monitor makes the same ones in the same order, and the bytes refer to them by number. A fixture names
the attributes that change, if it has any, in `CHANGING`. Whatever those lead to must hold no closure.

Objects that the caller gave, such as agents, stay outside the bytes. A copy can then share them, and a pickle of a
larger object keeps their identity.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from normdsl.evaluate.monitor.history import History, Step
from normdsl.evaluate.monitor.pending import Pending
from normdsl.evaluate.monitor.trees import Table
from normdsl.evaluate.monitor.waits import Wait

# Chains of these are as long as a history, and pickle would follow one until its stack overflowed.
_LINKS = (Pending, Step, History, Table, Wait)
_OWN_PACKAGES = ("builtins", "collections", "functools", "normdsl")
# Most of a snapshot is of these types, which no fixture has.
_PLAIN = frozenset({type(None), bool, int, float, str, tuple, list, dict})


class MonitorState(NamedTuple):
    """The bytes, and the caller's objects to which they refer by number."""

    data: bytes
    given: list[object]


def take(fixtures: Sequence[object]) -> MonitorState:
    """The state of these fixtures and of all that they lead to.

    The bytes are a series of pickles, which keeps each one shallow. A pickle writes any promise, step or history that
    it meets as an empty object, and the next one gives the attributes of those.
    """
    stream = io.BytesIO()
    writer = _Writer(stream, fixtures)
    batch = [(one, {name: getattr(one, name) for name in getattr(one, "CHANGING", ())}) for one in fixtures]
    written: set[int] = set()
    while batch:
        writer.dump((list(_innermost_first(batch, written)), batch))
        batch = [(link, {name: getattr(link, name) for name in _slots(type(link))}) for link in writer.empty]
        writer.empty.clear()
    writer.dump(([], []))
    return MonitorState(stream.getvalue(), writer.outside[len(fixtures) :])


def _slots(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]


def restore(snapshot: MonitorState, fixtures: Sequence[object]) -> None:
    """Put a snapshot into the fixtures of a new monitor of the same norms."""
    reader = _Reader(io.BytesIO(snapshot.data), [*fixtures, *snapshot.given])
    while batch := reader.load()[1]:
        for owner, attributes in batch:
            for name, value in attributes.items():
                setattr(owner, name, value)


def _innermost_first(root: object, written: set[int]) -> Iterator[object]:
    """The tuples under some containers, each after those that it holds.

    A queue is a long chain of tuples. In this order each link finds the next already pickled, so nothing recurses.
    """
    todo: list[tuple[object, bool]] = [(root, False)]
    while todo:
        value, is_finished = todo.pop()
        if is_finished:
            yield value
        elif isinstance(value, tuple | list | dict) and id(value) not in written:
            written.add(id(value))
            if isinstance(value, tuple):
                todo.append((value, True))
            todo += ((part, False) for part in (value.values() if isinstance(value, dict) else value))


class _Writer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, fixtures: Sequence[object]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.empty: list[Any] = []
        self.outside = list(fixtures)
        self._numbers = {id(fixture): number for number, fixture in enumerate(fixtures)}

    def persistent_id(self, value: object) -> int | None:
        """The number of a fixture or of a caller's object. Anything else has none, and is pickled."""
        if type(value) in _PLAIN:
            return None
        kind = value if isinstance(value, type) else type(value)
        is_given = kind is object or kind.__module__.partition(".")[0] not in _OWN_PACKAGES
        if is_given and id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.outside)
            self.outside.append(value)
        return self._numbers.get(id(value))

    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, _LINKS):
            return NotImplemented
        self.empty.append(value)
        return _empty, (type(value),)


class _Reader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, outside: Sequence[object]) -> None:
        super().__init__(stream)
        self._outside = outside

    def persistent_load(self, number: int) -> object:
        return self._outside[number]


def _empty(kind: type) -> object:
    return object.__new__(kind)
