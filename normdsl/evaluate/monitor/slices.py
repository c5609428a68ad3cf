"""Time operators with a memory for each value of their free variables: parametric trace slicing.

An operator keeps a decision tree (see `trees`) in each history, whose leaves are the slices. A step is *neutral* for a
slice if it changes nothing there but the time, as when `through` is true and `goal` false. A finder gives the slices
for which it may not be, and only those are touched. The others catch up with the time when they are next read.

A slice that has become the same as that of an unseen value is dropped. The search for such slices is made once as
much work has been done as the tree has leaves, so its amortised cost is constant.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Final

from normdsl.evaluate.monitor import trees
from normdsl.evaluate.monitor.events import Pattern
from normdsl.evaluate.monitor.finders import Finder, refined
from normdsl.evaluate.monitor.history import Environment, History, Reader, Step
from normdsl.evaluate.monitor.past import Position, Since, Totals
from normdsl.evaluate.monitor.pending import Mark, Pending, Value
from normdsl.evaluate.monitor.queues import TOTAL, same_items
from normdsl.evaluate.monitor.trees import ANY, OTHER, Leaf, Path, Table
from normdsl.evaluate.monitor.variables import bound_in, is_compared
from normdsl.language import core

# A tree is not searched for slices to drop more often than once in this much work.
LEAST_WORK = 32


class Sliced(ABC):
    """An operator whose slot of the memory has its `Table`, or None until a step touches it.

    `touched` finds the slices that a step may change. `mentions` finds those that its operands can tell apart.
    """

    def __init__(self, node: core.Temporal, slot: int, touched: Finder, mentions: Finder) -> None:
        self.slot = slot
        self.variables = bound_in(node)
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
        patterns = self._touched(step, scope)
        if not patterns:
            return
        if table is None:
            table = step.memory[self.slot] = Table(self._blank(), len(self.variables))
        variables, paths = self.variables, {}
        # All the copies are made first, while the slices that they copy have not had the step.
        for pattern in patterns:
            if (path := self._path(pattern)) not in paths:
                paths[path] = None
                trees.split(table.tree, path, self._copy, history.agenda)
                for finer in refined(pattern, self._mentions, step, scope) if ANY in path else ():
                    trees.split(table.tree, self._path(finer), self._copy, history.agenda)
        for path in paths:
            for key, leaf in trees.leaves(table.tree, path):
                table.work += 1
                self._advance(leaf, step, Environment(history, dict(zip(variables, key, strict=True))))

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
        held = scope.variables
        return [
            unseen if (value := held.get(variable, ANY)) is Mark.UNSEEN else value
            for variable, unseen in self._unseen.items()
        ]

    def _prune(self, table: Table, history: History) -> None:
        for leaf in trees.all_leaves(table.tree):
            self._trim(leaf, history)
        table.tree = trees.pruned(table.tree, self._same)
        table.work, table.room = 0, max(LEAST_WORK, sum(map(self._size, trees.all_leaves(table.tree))))


# A leaf of `SlicedPast` is a list of versions. Each has a step's index, the value there, and the two queues after it.
_INDEX: Final = itemgetter(0)
_BEFORE_ALL: Final = -1


def operand(place: int) -> Reader:
    """How the operator that a `SlicedPast` runs reads an operand. Its own slot is 0, and its position is the time."""
    return lambda step, scope: step.values[1 + place]


class SlicedPast(Sliced):
    """`since` or an aggregate. A slice has the queues of an operator of `past`, which is run on a scratch step.

    A slice keeps a version for each kept step that touched it, so that a scan can read it at an earlier step.
    `operands` read what the operator takes from a step, which is `neutral` wherever the step does not touch.
    """

    def __init__(
        self,
        node: core.Reach | core.Aggregate,
        slot: int,
        finders: tuple[Finder, Finder],
        position: Position,
        operator: Since | Totals,
        queues: Sequence[object],
        operands: Sequence[Reader],
        neutral: Sequence[Value],
    ) -> None:
        super().__init__(node, slot, *finders)
        self._position = position
        self._operator = operator
        self._start = (_BEFORE_ALL, None, *queues)
        self._operands = list(enumerate(operands, 1))
        self._neutral = dict(enumerate(neutral, 1))
        self._is_endless = node.window.high is None
        self._scratch = Step(0, 0, frozenset(), None, {})

    def read(self, step: Step, scope: Environment) -> Value:
        table: Table | None = step.memory[self.slot]
        if table is None:
            return self._after(self._start, step, self._neutral)[1]  # type: ignore[no-any-return]
        leaf = trees.find(table.tree, self._key(scope))
        version = self._version(leaf, step)
        last = leaf[-1]
        if last[0] < step.index and (version[2] is not last[2] or version[3] is not last[3]):
            # The window has moved on, and the next reading need not do that again.
            table.work += 1
            leaf.append(version)
            scope.history.agenda.on_undo(leaf.pop)
        return version[1]  # type: ignore[no-any-return]

    def _version(self, leaf: Leaf, step: Step) -> tuple[Any, ...]:
        version = leaf[-1]
        if version[0] > step.index:
            version = leaf[bisect_right(leaf, step.index, key=_INDEX) - 1]
        return version if version[0] == step.index else self._after(version, step, self._neutral)  # type: ignore[no-any-return]

    def _after(self, version: tuple[Any, ...], step: Step, operands: dict[int, Value]) -> tuple[Any, ...]:
        scratch = self._scratch
        scratch.time, scratch.values = self._position(step), operands
        scratch.memory = queues = [version[2], version[3]]
        self._operator.update(scratch, None)  # type: ignore[arg-type]
        return step.index, operands[0], queues[0], queues[1]

    def _is_live(self, leaf: Leaf, step: Step) -> bool:
        value = self._version(leaf, step)[1]
        return type(value) is Pending or value != 0

    def _blank(self) -> Leaf:
        return [self._start]

    def _copy(self, leaf: Leaf) -> Leaf:
        return leaf.copy()

    def _advance(self, leaf: Leaf, step: Step, scope: Environment) -> None:
        if leaf[-1][0] != step.index:
            operands = {place: read(step, scope) for place, read in self._operands}
            leaf.append(self._after(leaf[-1], step, operands))
            scope.history.agenda.on_undo(leaf.pop)

    def _trim(self, leaf: Leaf, history: History) -> None:
        kept = bisect_left(leaf, history.dropped, key=_INDEX)
        queues = [*leaf[kept - 1][2:]]
        self._operator.slide(queues, self._position(history.steps[0]))
        leaf[:kept] = [(_BEFORE_ALL, None, *queues)]

    def _same(self, leaf: Leaf, other: Leaf) -> bool:
        return len(leaf) == len(other) and all(map(self._same_version, leaf, other))

    def _same_version(self, one: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
        if one[:2] != other[:2] or not same_items(one[3], other[3]):
            return False
        # An endless window has only a total, and it does not matter how old that is.
        if self._is_endless and one[2] and other[2]:
            return bool(one[2][TOTAL] == other[2][TOTAL])
        return same_items(one[2], other[2])


def without_unknown(finder: Finder, variables: Sequence[core.Var]) -> Callable[..., Sequence[Pattern]]:
    """A finder without the patterns in which one of these variables is unknown."""

    def find(step: Step, scope: Environment) -> Sequence[Pattern]:
        patterns = finder(step, scope)
        for variable in variables if patterns else ():
            patterns = [pattern for pattern in patterns if pattern.get(variable, ANY) is not None]
        return patterns

    return find
