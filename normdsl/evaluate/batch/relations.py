"""Relations: the steps at which a formula holds, each with the values that its variables must have there.

An *atom* is a formula whose relation can be read off the log. It is a conjunction of at most one event with
variables, of equalities between a term and a variable, and of parts with no variable. Its rows are sorted by their
values and then by step, on one axis of whole numbers. So a binary search finds the rows of one binding in any span of
steps, or the nearest of them, whatever else the log holds.

A missing value, in a row or in a reading, may equal anything. So rows and readings are grouped by which values they
lack, and each two groups are matched on the values that both have. Only a match of all values is a sure one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Budget, Keys, Readings, in_order, is_sorted
from normdsl.language import build, core
from normdsl.language.core import Node, Var
from normdsl.logs.histories import NO_ITEM
from normdsl.logs.layout import stable_order

_FAR = 2**62


class Spans(NamedTuple):
    """For each reading, the steps from `first` up to `stop`."""

    first: Indices
    stop: Indices

    def take(self, chosen: Indices | Flags | slice) -> Spans:
        return Spans(self.first[chosen], self.stop[chosen])

    def short_of(self, steps: Indices, forward: bool) -> Spans:
        """The part of each span that is nearer than a step in it, or than the one beyond it."""
        return Spans(self.first, steps) if forward else Spans(steps + 1, self.stop)

    def beyond(self, forward: bool) -> Indices:
        """The step just past each span, seen from its start if `forward`, and else from its end."""
        return self.stop if forward else self.first - 1


class Nearest(NamedTuple):
    """The nearest step of each span at which a formula is `sure`, and is `possible`, or the one `beyond` the span."""

    sure: Indices
    possible: Indices


def nearer(forward: bool) -> np.ufunc:
    """Gives the nearer of two steps."""
    return np.minimum if forward else np.maximum


def search(axis: Indices, needles: Indices) -> Indices:
    """`searchsorted`, with the needles put in order first, since jumping about in memory costs far more."""
    if is_sorted(needles):
        return axis.searchsorted(needles)
    order, found = stable_order(needles), np.empty(len(needles), np.int64)
    found[order] = axis.searchsorted(needles[order])
    return found


def nearest_on(axis: Indices, base: Indices, spans: Spans, forward: bool) -> Indices:
    """For each span, which starts from its `base` on the axis, the nearest step that the axis has."""
    if forward:
        steps = np.append(axis, _FAR).take(search(axis, base + spans.first))
    else:
        steps = np.append(-_FAR, axis).take(search(axis, base + spans.stop))
    steps -= base
    return np.asarray(nearer(forward)(steps, spans.beyond(forward), out=steps))


def is_key(node: Node) -> bool:
    """Whether a formula is an exact equality of a term that has no variable, and a variable."""
    match node:
        case core.Compare("=", term, Var(), True):
            return not term.free
    return False


def is_atom(formula: Node) -> bool:
    match [part for part in build.conjuncts(formula) if part.free and not is_key(part)]:
        case [] | [core.Event()]:
            return True
    return False


class _Index:
    """Some rows, in the order of their keys in some columns and then of their steps."""

    def __init__(self, rows: Indices, columns: Sequence[Floats], steps: Indices, size: int) -> None:
        self._keys, self._stride = Keys(columns, len(rows)), size + 1
        axis = self._keys.own * self._stride + steps
        order = in_order(axis)
        self.rows, self.axis = rows[order], axis[order]

    def base(self, columns: Sequence[Floats], length: int) -> Indices:
        """Where step 0 would lie on the axis, for each binding."""
        return self._keys.of(columns, length) * self._stride


class _Match(NamedTuple):
    """A group of rows, and a group of readings with the `base` of each on the index's axis."""

    rows: _Index
    readings: Indices | slice
    base: Indices
    sure: bool


class Relation:
    """Row `r` is at `steps[r]`, and needs `variables[c]` to be `columns[c][r]`. An `unsure` one needs more."""

    def __init__(
        self, size: int, steps: Indices, variables: Sequence[Var], columns: Sequence[Floats], unsure: Flags
    ) -> None:
        self.steps, self.variables, self.columns, self.unsure = steps, variables, columns, unsure
        self._size = size
        self._indexes: dict[tuple[int, tuple[int, ...]], _Index] = {}

    @cached_property
    def _groups(self) -> dict[int, Indices | slice]:
        return _by_gaps([*map(np.isnan, self.columns), self.unsure])

    @property
    def has_gaps(self) -> bool:
        return any(self._groups)

    def holds(self, readings: Readings) -> Floats:
        """The atom's truth at each reading."""
        if (row_at := self._row_at) is None:
            found = self.nearest(readings, Spans(readings.steps, readings.steps + 1), forward=True)
            return as_truth(found.sure == readings.steps, found.possible == readings.steps)
        rows = row_at.take(readings.steps)
        sure = possible = rows >= 0
        for variable, column in zip(self.variables, self.columns, strict=True):
            own, wanted = column.take(rows), readings.held[variable]
            sure = sure & (own == wanted)
            possible = possible & ~((own < wanted) | (own > wanted))
        return as_truth(sure & ~self.unsure.take(rows), possible)

    @cached_property
    def _row_at(self) -> NDArray[np.int32] | None:
        """The row of each step, or -1, if there are rows and no step has two."""
        if not len(self.steps) or (self.steps[1:] == self.steps[:-1]).any():
            return None
        rows = np.full(self._size, -1, np.int32)
        rows[self.steps] = np.arange(len(self.steps))
        return rows

    def nearest(self, readings: Readings, spans: Spans, forward: bool) -> Nearest:
        """The first step of each span with a matching row if `forward`, and else the last."""
        sure = possible = spans.beyond(forward)
        for match in self._matches(readings):
            found = nearest_on(match.rows.axis, match.base, spans.take(match.readings), forward)
            if not isinstance(match.readings, slice):
                found, some = possible.copy(), found
                found[match.readings] = some
            if match.sure:
                sure = possible = found
            else:
                possible = nearer(forward)(possible, found)
        return Nearest(sure, possible)

    def join(
        self, readings: Readings, spans: Spans, budget: Budget, sure_only: bool = False
    ) -> tuple[Indices, Indices]:
        """Each reading with each row in its span that may match it. A variable that it lacks takes any value."""
        matches = (match for match in self._matches(readings) if match.sure or not sure_only)
        return _joined(matches, spans, budget.expand)

    def rows_at(self, readings: Readings, budget: Budget) -> tuple[Indices, Indices]:
        """The same for the rows of each reading's own step."""
        if self._row_at is None or not readings.held.keys().isdisjoint(self.variables):
            return self.join(readings, Spans(readings.steps, readings.steps + 1), budget)
        rows = self._row_at.take(readings.steps)
        owners = np.flatnonzero(rows >= 0)
        return owners, rows.take(owners).astype(np.int64)

    def nearest_rows(self, readings: Readings, spans: Spans, forward: bool) -> tuple[Indices, Indices]:
        """The same with only the nearest row of each group."""

        def nearest(first: Indices, stop: Indices) -> tuple[Indices, Indices]:
            owners = np.flatnonzero(first < stop)
            return owners, first[owners] if forward else stop[owners] - 1

        return _joined(self._matches(readings), spans, nearest)

    def _matches(self, readings: Readings) -> Iterator[_Match]:
        """The sure match comes first, if there is one."""
        wanted = {c: readings.held[name] for c, name in enumerate(self.variables) if name in readings.held}
        gaps = [np.isnan(wanted[c]) if c in wanted else np.False_ for c in range(len(self.variables))]
        for lacking, chosen in _by_gaps(gaps).items():
            length = len(readings) if isinstance(chosen, slice) else len(chosen)
            for group in self._groups:
                shared = tuple(c for c in wanted if not (lacking | group) >> c & 1)
                index = self._index(group, shared)
                base = index.base([wanted[c][chosen] for c in shared], length)
                yield _Match(index, chosen, base, sure=not lacking | group)

    def _index(self, group: int, shared: tuple[int, ...]) -> _Index:
        if (group, shared) not in self._indexes:
            rows = self._groups[group]
            columns = [self.columns[c][rows] for c in shared]
            self._indexes[group, shared] = _Index(
                np.arange(len(self.steps))[rows], columns, self.steps[rows], self._size
            )
        return self._indexes[group, shared]


def _joined(
    matches: Iterable[_Match], spans: Spans, choose: Callable[[Indices, Indices], tuple[Indices, Indices]]
) -> tuple[Indices, Indices]:
    """Readings and rows, as `choose` takes them from each reading's range of places in an index."""
    found = []
    for index, chosen, base, _ in matches:
        owners, places = choose(*(search(index.axis, base + edge) for edge in spans.take(chosen)))
        found.append((owners if isinstance(chosen, slice) else chosen[owners], index.rows[places]))
    if not found:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    owners, rows = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    return owners, rows


def _by_gaps(gaps: Sequence[Flags | np.bool_]) -> dict[int, Indices | slice]:
    """Rows by which of some flags they have, as the bits of a number, from the lowest."""
    raised = [flags * np.int64(1 << place) for place, flags in enumerate(gaps) if flags.any()]
    if not raised:
        return {0: slice(None)}
    patterns = np.sum(raised, axis=0)
    return {pattern: np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns).tolist()}


def as_truth(sure: Flags, possible: Flags) -> Floats:
    """1 where sure, NaN where only possible, and else 0."""
    truth = sure.astype(np.float64)
    truth[possible > sure] = np.nan
    return truth


def relation(log: Memo, atom: Node) -> Relation:
    """An atom's relation, which the evaluator keeps for a while."""
    return log.kept(atom, lambda: _read_off(log, atom))


def _read_off(log: Memo, atom: Node) -> Relation:
    parts = build.conjuncts(atom)
    event = atom if isinstance(atom, core.Event) else None
    event = next((part for part in parts if part.free and isinstance(part, core.Event)), event)
    rest = [part for part in parts if not part.free and part is not event]
    truth = log.truth(build.all_of([*rest, core.Action(event.name)] if event else rest))
    steps = log.histories.tuples[event.name].steps if event else bits.steps_of(truth.possible)
    kept = bits.at(truth.possible, steps)
    unsure = np.zeros_like(kept) if truth.is_certain else ~bits.at(truth.true, steps)
    variables, columns = [], []
    for position, argument in enumerate(event.arguments if event else ()):
        assert event is not None
        values = log.histories.tuples[event.name].values[position]
        if isinstance(argument, Var):
            variables.append(argument)
            columns.append(values)
            kept &= values != NO_ITEM
        elif argument is not None:
            unsure |= np.isnan(values)
            kept &= np.isnan(values) | (values == log.result(argument))
    for key in filter(is_key, parts):
        term, variable = key.children
        assert isinstance(variable, Var)
        variables.append(variable)
        columns.append(log.values(term)[steps] + 0.0)
    chosen = slice(None) if kept.all() else kept
    return Relation(log.size, steps[chosen], variables, [one[chosen] for one in columns], unsure[chosen])
