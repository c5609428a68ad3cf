"""Hash indexes for the scans, by the values of their variables: of the past steps, and of the readings that wait.

They only have to find all that may matter, so unlike slices they can serve any operands, and numbers that are equal
within a tolerance.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from normdsl.evaluate.monitor.finders import Finder
from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.operators import near_key
from normdsl.evaluate.monitor.pending import Listener, Mark
from normdsl.evaluate.monitor.trees import ANY, Table
from normdsl.language.core import Var


class Keys(NamedTuple):
    """An index's variables, those of them that are `near` (see `Finders`), and what finds the keys of a new step."""

    variables: Sequence[Var]
    near: frozenset[Var]
    touched: Finder

    def of(self, scope: Environment) -> list[Any]:
        """A reading's key. Every step that could concern the unseen value also concerns an unknown one."""
        key: list[Any] = []
        for variable in self.variables:
            value: Any = scope.variables[variable]
            if value is None or value is Mark.UNSEEN:
                key.append(None)
            else:
                key.append(near_key(value) if variable in self.near else value)
        return key


class StepIndex:
    """The kept steps that a scan cannot pass over. Its slot has a `Table` of their indices, by path."""

    def __init__(self, slot: int, keys: Keys) -> None:
        self._slot = slot
        self._keys = keys

    def update(self, step: Step, scope: Environment) -> None:
        if not (patterns := self._keys.touched(step, scope)):
            return
        history = scope.history.whole
        agenda = history.agenda
        table = step.memory[self._slot] = step.memory[self._slot] or Table({}, 0)
        if table.work > table.room and agenda.undo is None:
            kept = ((path, own[bisect_left(own, history.dropped) :]) for path, own in table.tree.items())
            table.tree = {path: own for path, own in kept if own}
            table.work, table.room = 0, sum(map(len, table.tree.values()))
        for path in {
            tuple([one.get(variable, ANY) for variable in self._keys.variables]) for one in patterns
        }:
            if path not in table.tree:
                agenda.put(table.tree, path, [])
            table.tree[path].append(step.index)
            agenda.on_undo(table.tree[path].pop)
            table.work += 1

    def back_from(self, last: int, scope: Environment) -> Iterator[int]:
        """The indices up to `last` that concern a reading, the latest first."""
        lists = self._lists(scope)
        backwards = [map(own.__getitem__, range(bisect_right(own, last) - 1, -1, -1)) for own in lists]
        for index in backwards[0] if len(lists) == 1 else heapq.merge(*backwards, reverse=True):
            if index <= last:
                yield index
                last = index - 1

    def after(self, index: int, scope: Environment) -> int:
        """The next step that concerns a reading. The history's latest always counts, and so does the one to come."""
        latest = scope.history.whole.steps[-1]
        if index + 1 >= latest.index:
            return index + 1
        later = (own[bisect_right(own, index)] for own in self._lists(scope) if own[-1] > index)
        return min(later, default=latest.index)

    def _lists(self, scope: Environment) -> list[list[int]]:
        steps = scope.history.whole.steps
        table: Table | None = steps[-1].memory[self._slot] if steps else None
        paths = product(*[(value, ANY) for value in self._keys.of(scope)])
        return [own for path in paths if table and (own := table.tree.get(path))]


class Sleepers:
    """The listeners that wait in each history for a step that has their values.

    A history has them in nested dicts, with a level for each variable. A listener is called with the step's index.
    """

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def add(self, history: History, scope: Environment, listener: Listener) -> None:
        agenda, branch = history.agenda, history.sleepers
        for value in (self, *self._keys.of(scope)):
            if value not in branch:
                agenda.put(branch, value, {})
            branch = branch[value]
        agenda.put(branch, listener, None)

    def remove(self, history: History, scope: Environment, listener: Listener) -> None:
        way, branch = [], history.sleepers
        for value in (self, *self._keys.of(scope), listener):
            if value not in branch:
                return
            way.append((branch, value))
            branch = branch[value]
        for branch, value in reversed(way):
            history.agenda.remove(branch, value)
            if branch:
                return

    def update(self, step: Step, scope: Environment) -> None:
        """Wake the listeners that a new step may concern."""
        history = scope.history
        assert type(history) is History
        if (tree := history.sleepers.get(self)) is None:
            return
        woken: dict[int, dict[Listener, None]] = {}
        for pattern in self._keys.touched(step, scope):
            branches = [tree]
            for variable in self._keys.variables:
                if variable in pattern:
                    branches = [
                        branch[pattern[variable]] for branch in branches if pattern[variable] in branch
                    ]
                else:
                    branches = [child for branch in branches for child in branch.values()]
            woken.update(zip(map(id, branches), branches, strict=True))
        for listeners in woken.values():
            history.agenda.ready.extend([(listener, step.index) for listener in listeners])
