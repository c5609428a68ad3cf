"""Time operators with a memory for each value of their free variables: parametric trace slicing.

An operator keeps a decision tree (see `trees`) in each history, whose leaves are the slices. A step is *neutral* for a
slice if it changes nothing there but the time, as when `through` is true and `goal` false. A finder gives the slices
for which it may not be, and only those are touched. The others catch up with the time when they are next read.

A slice that has become the same as that of an unseen value is dropped. The search for such slices is made once the
work done is twice the number of leaves, so its amortised cost is constant.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Final

from normdsl.evaluate.monitor import trees
from normdsl.evaluate.monitor.events import Pattern
from normdsl.evaluate.monitor.finders import Finder, refined
from normdsl.evaluate.monitor.history import Environment, History, Step
from normdsl.evaluate.monitor.pending import Mark, Value
from normdsl.evaluate.monitor.recurrences import Recurrence
from normdsl.evaluate.monitor.trees import ANY, OTHER, Leaf, Path, Table
from normdsl.evaluate.monitor.variables import actions_needed, bound_in, is_compared
from normdsl.language import core

# A tree is not searched for slices to drop more often than once in this much work.
LEAST_WORK = 32
_UNSEEN = Mark.UNSEEN


class Sliced(ABC):
    """An operator whose slot of the memory has its `Table`, or None until a step touches it.

    `touched` finds the slices that a step may change. `mentions` finds those that its operands can tell apart.
    """

    def __init__(
        self, node: core.Reach | core.Aggregate | core.Matched, slot: int, touched: Finder, mentions: Finder
    ) -> None:
        self.slot = slot
        self.variables = bound_in(node)
        self._actions = actions_needed(node)
        self._touched = touched
        self._mentions = mentions
        # The unseen value equals no argument, and is unknown as a term.
        self._unseen = {one: None if is_compared(one, node) else OTHER for one in self.variables}

    @abstractmethod
    def read(self, step: Step, scope: Environment) -> Value:
        """The operator's value at any step that is kept."""

    @abstractmethod
    def _blank(self) -> Leaf:
        """The slice of a history's start."""

    @abstractmethod
    def _copy(self, leaf: Leaf) -> Leaf:
        """A slice that goes on by itself."""

    @abstractmethod
    def _advance(self, leaf: Leaf, step: Step, scope: Environment) -> None:
        """Add the latest step to a slice, unless that is done already."""

    @abstractmethod
    def _trim(self, leaf: Leaf, history: History) -> None:
        """Forget what no reading of a kept step needs."""

    @abstractmethod
    def _same(self, leaf: Leaf, other: Leaf) -> bool:
        """Whether either of two trimmed slices can stand for both."""

    def _is_live(self, leaf: Leaf, step: Step) -> bool:
        """False only if the slice's value at a step is false or 0."""
        return True

    def _size(self, leaf: Leaf) -> int:
        """How much work it is to trim a slice."""
        return 1

    def update(self, step: Step, scope: Environment) -> None:
        history = scope.history
        assert type(history) is History  # A fork is read by scans.
        table: Table | None = step.memory[self.slot]
        if table is not None and table.work > table.room and history.agenda.undo is None:
            self._prune(table, history)
        if self._actions is not None and self._actions.isdisjoint(step.actions):
            return
        if not (patterns := self._touched(step, scope)):
            return
        variables, agenda = self.variables, history.agenda
        if table is None:
            table = step.memory[self.slot] = Table(self._blank(), len(variables))
        # All the copies are made first, while the slices that they copy have not had the step.
        found: list[tuple[Leaf, Pattern]] = []
        wide: list[Pattern] = []
        for pattern in patterns:
            if len(pattern) == len(variables):
                found.append(
                    (trees.own(table.tree, map(pattern.__getitem__, variables), self._copy, agenda), pattern)
                )
            else:
                wide.append(pattern)
        if wide:
            found += self._split(table, wide, step, scope)
        table.work += len(found)
        for leaf, values in found:
            self._advance(leaf, step, Environment(history, values))

    def _split(
        self, table: Table, patterns: Sequence[Pattern], step: Step, scope: Environment
    ) -> list[tuple[Leaf, Pattern]]:
        """The slices within patterns that lack some variables, once all that the step tells apart have their own."""
        paths, agenda = {self._path(pattern): pattern for pattern in patterns}, scope.history.agenda
        for path, pattern in paths.items():
            trees.split(table.tree, path, self._copy, agenda)
            for finer in refined(pattern, self._mentions, step, scope):
                trees.split(table.tree, self._path(finer), self._copy, agenda)
        return [
            (leaf, dict(zip(self.variables, key, strict=True)))
            for path in paths
            for key, leaf in trees.leaves(table.tree, path)
        ]

    def patterns(
        self, wanted: frozenset[core.Var], live: bool, step: Step, scope: Environment
    ) -> Sequence[Pattern]:
        """The slices that agree with a scope, or only the `live` ones, as patterns over the wanted variables."""
        table: Table = step.memory[self.slot] or Table(self._blank(), len(self.variables))
        path = self._key(scope)
        found = trees.leaves(table.tree, path)
        table.work += len(found)
        places = [
            (place, one) for place, one in enumerate(self.variables) if one in wanted and path[place] is ANY
        ]
        return [
            {variable: key[place] for place, variable in places if key[place] is not OTHER}
            for key, leaf in found
            if not live or self._is_live(leaf, step)
        ]

    def _path(self, pattern: Pattern) -> tuple[Any, ...]:
        return tuple([pattern.get(variable, ANY) for variable in self.variables])

    def _key(self, scope: Environment) -> Path:
        held, key = scope.variables, []
        for variable in self.variables:
            value = held.get(variable, ANY)
            key.append(self._unseen[variable] if value is _UNSEEN else value)
        return key

    def _prune(self, table: Table, history: History) -> None:
        table.tree = trees.pruned(table.tree, lambda leaf: self._trim(leaf, history), self._same)
        size = sum(map(self._size, trees.all_leaves(table.tree, len(self.variables))))
        table.work, table.room = 0, max(LEAST_WORK, 2 * size)


_INDEX: Final = itemgetter(0)
_BEFORE_ALL: Final = -1


class SlicedPast(Sliced):
    """`since` or an aggregate. A slice is a list of versions, so that a scan can read it at any step that is kept.

    A version has a step's index, the value there, and the state after it. The first is from before all kept steps.
    """

    def __init__(
        self,
        node: core.Reach | core.Aggregate,
        slot: int,
        finders: tuple[Finder, Finder],
        recurrence: Recurrence,
    ) -> None:
        super().__init__(node, slot, *finders)
        self._recurrence = recurrence

    def read(self, step: Step, scope: Environment) -> Value:
        table: Table | None = step.memory[self.slot]
        if table is None:
            return self._recurrence.idle(self._recurrence.start, step)[0]
        leaf = trees.find(table.tree, self._key(scope))
        value, state = self._at(leaf, step)
        if state is not leaf[-1][2] and leaf[-1][0] < step.index:
            # The window has moved on, and the next reading need not do that again.
            table.work += 1
            leaf.append((step.index, value, state))
            scope.history.agenda.on_undo(leaf.pop)
        return value

    def _at(self, leaf: Leaf, step: Step) -> tuple[Value, Any]:
        index, value, state = leaf[-1]
        if index > step.index:
            index, value, state = leaf[bisect_right(leaf, step.index, key=_INDEX) - 1]
        return (value, state) if index == step.index else self._recurrence.idle(state, step)

    def _is_live(self, leaf: Leaf, step: Step) -> bool:
        return self._at(leaf, step)[0] != 0

    def _blank(self) -> Leaf:
        return [(_BEFORE_ALL, None, self._recurrence.start)]

    def _copy(self, leaf: Leaf) -> Leaf:
        return leaf.copy()

    def _advance(self, leaf: Leaf, step: Step, scope: Environment) -> None:
        index, _, before = leaf[-1]
        if index != step.index:
            value, after = self._recurrence.advance(before, step, scope)
            leaf.append((step.index, value, after))
            if (agenda := scope.history.agenda).undo is not None:
                agenda.on_undo(leaf.pop)

    def _trim(self, leaf: Leaf, history: History) -> None:
        kept = len(leaf) if leaf[-1][0] < history.dropped else bisect_left(leaf, history.dropped, key=_INDEX)
        leaf[:kept] = [(_BEFORE_ALL, None, self._recurrence.idle(leaf[kept - 1][2], history.steps[0])[1])]

    def _same(self, leaf: Leaf, other: Leaf) -> bool:
        same = self._recurrence.same
        if len(leaf) != len(other) or not same(leaf[0][2], other[0][2]):
            return False
        return len(leaf) == 1 or all(
            one[:2] == two[:2] and same(one[2], two[2]) for one, two in zip(leaf[1:], other[1:], strict=True)
        )


def without_unknown(finder: Finder, variables: Sequence[core.Var]) -> Finder:
    """A finder without the patterns in which one of these variables is unknown."""

    def find(step: Step, scope: Environment) -> Sequence[Pattern]:
        patterns = finder(step, scope)
        for variable in variables if patterns else ():
            patterns = [pattern for pattern in patterns if pattern.get(variable, ANY) is not None]
        return patterns

    return find
