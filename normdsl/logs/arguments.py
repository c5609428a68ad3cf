"""Actions' data arguments: from the cells of the rows that have an action, to the tuples of its steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from normdsl.diagnostics import Diagnostic, InputError, listed, suggest
from normdsl.language.model import ActionDecl, Parameter, Sort
from normdsl.logs.cells.coded import Floats, Mask
from normdsl.logs.histories import NO_ITEM, Indices, Tuples
from normdsl.logs.layout import Layout
from normdsl.logs.lists import Items
from normdsl.logs.parts import TablePart, part_of
from normdsl.logs.rows import Rows, joined
from normdsl.logs.values import Cells

MAX_TUPLES = 1_000_000
"""The most tuples that the lists of one row may give by their product."""


class _Argument:
    """One column as one sort, at the rows whose actions take it. Its other rows may hold anything."""

    def __init__(self, parts: Sequence[TablePart], parameter: Parameter, used: Mask) -> None:
        items = []
        for part, own in zip(parts, _shares(parts, used), strict=True):
            if own.any():
                column = part.table.attribute(parameter.column)
                assert column is not None
                items.append(Items.of(column if own.all() else column.take(np.flatnonzero(own))))
        self.cells = Cells([one.column for one in items], parameter.sort)
        self.empty = joined([one.empty for one in items]) if items else np.zeros(0, bool)
        self.counts = np.zeros(len(used), np.int64)
        if items:
            self.counts[used] = joined([one.counts for one in items])
        self.firsts = self.counts.cumsum() - self.counts
        self.has_lists = len(self.empty) > used.sum()


class Arguments:
    """The arguments of some actions. `done` marks the rows that have each."""

    def __init__(self, rows: Rows, actions: Sequence[ActionDecl], done: Mapping[str, Mask]) -> None:
        self._parts, self._actions, self._done = rows.parts, actions, done
        self._check_columns(rows.name)
        takers: dict[tuple[str, Sort], list[tuple[Parameter, Mask]]] = {}
        for action in actions:
            for parameter in action.parameters:
                takers.setdefault(_key(parameter), []).append((parameter, done[action.name]))
        self._arguments = {
            key: _Argument(rows.parts, uses[0][0], reduce(np.logical_or, (mask for _, mask in uses)))
            for key, uses in takers.items()
        }

    def _check_columns(self, log: str) -> None:
        """An argument's column must be in each table that has its action, or else in any."""
        problems = []
        for action in self._actions:
            shares = zip(self._parts, _shares(self._parts, self._done[action.name]), strict=True)
            doing = [part.table for part, own in shares if own.any()]
            for parameter in action.parameters:
                tables = doing or [part.table for part in self._parts]
                lacking = [table for table in tables if not table.attribute(parameter.column)]
                if lacking and (doing or len(lacking) == len(tables)):
                    names = lacking[0].columns
                    advice = f'name one with `from "COLUMN"`: there are {listed(names, 40)}'
                    message = f"{lacking[0].name if doing else log} has no column `{parameter.column}`"
                    problems.append(
                        Diagnostic(message, parameter.span, suggest(parameter.column, names, advice))
                    )
        if problems:
            raise InputError(*problems)

    @property
    def cells(self) -> list[Cells]:
        return [argument.cells for argument in self._arguments.values()]

    def tuples(self, layout: Layout, values: Sequence[Floats]) -> dict[str, Tuples]:
        """Each action's tuples, given the values of `cells`."""
        of_items = {
            key: np.where(argument.empty, NO_ITEM, own) if argument.empty.any() else own
            for (key, argument), own in zip(self._arguments.items(), values, strict=True)
        }
        found = {}
        for action in self._actions:
            keys = list(map(_key, action.parameters))
            places = np.flatnonzero(layout.ordered(self._done[action.name]))
            steps, items = self._product(action, layout.steps_at(places), layout.rows_at(places))
            columns = (of_items[key].take(own) for key, own in zip(keys, items, strict=True))
            found[action.name] = Tuples(steps, tuple(columns))
        return found

    def _product(self, action: ActionDecl, steps: Indices, rows: Indices) -> tuple[Indices, list[Indices]]:
        """For each choice of an item from each of a row's arguments: the row's step, and the items' places."""
        arguments = [self._arguments[_key(parameter)] for parameter in action.parameters]
        if not any(argument.has_lists for argument in arguments):
            return steps, [argument.firsts.take(rows) for argument in arguments]
        counts = np.array([argument.counts.take(rows) for argument in arguments])
        sizes = counts.prod(axis=0, dtype=np.float64)
        if (excess := (sizes > MAX_TUPLES) & (sizes > counts.max(axis=0))).any():
            part, row = part_of(self._parts, int(rows[excess].min()))
            message = f"the lists in this row give `{action.name}` more than {MAX_TUPLES:,} tuples"
            advice = "each item is paired with every item of the other lists; declare fewer arguments"
            raise InputError(Diagnostic(message, self._parts[part].table.place(row), advice))
        owners = np.repeat(np.arange(len(rows)), sizes.astype(np.int64))
        turns = np.arange(len(owners)) - (sizes.cumsum() - sizes).astype(np.int64).take(owners)
        items = []
        for argument, count in zip(arguments[::-1], counts[::-1], strict=True):
            turns, item = np.divmod(turns, count.take(owners))
            items.append(argument.firsts.take(rows).take(owners) + item)
        return steps.take(owners), items[::-1]


def _key(parameter: Parameter) -> tuple[str, Sort]:
    return parameter.column, parameter.sort


def _shares(parts: Sequence[TablePart], rows: Mask) -> list[Mask]:
    return [rows[first:stop] for first, stop in pairwise(accumulate(map(len, parts), initial=0))]
