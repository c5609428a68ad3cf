"""Actions' data arguments: from the cells of the rows that have an action, to the tuples of its steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from normdsl.diagnostics import Diagnostic, InputError, error, listed, suggest
from normdsl.language.model import ActionDecl, Parameter, Sort
from normdsl.logs.cells.coded import Floats, Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import NO_ITEM, Indices, Tuples
from normdsl.logs.layout import Layout
from normdsl.logs.lists import runs
from normdsl.logs.needs import Needs
from normdsl.logs.parts import TablePart, part_of, shares
from normdsl.logs.rows import Rows, joined
from normdsl.logs.values import Cells

MAX_TUPLES = 50_000_000
"""The most tuples that an action may have in a log, where lists multiply them."""


class _Argument:
    """One column as one sort, at the rows whose actions take it. Its other rows may hold anything.

    Row `r` has `counts[r]` items among the `cells`, from `firsts[r]` on. With no `counts` it has one, and with no
    `firsts` that is cell `r`.
    """

    def __init__(self, parts: Sequence[TablePart], parameter: Parameter, used: Mask) -> None:
        self.used, found = used.copy(), []
        for part, own in zip(parts, shares(parts, self.used), strict=True):
            if own.any():
                column = part.table.attribute(parameter.column)
                assert column is not None
                own |= column.is_empty_at(~own)
                rows = None if own.all() else np.flatnonzero(own)
                found.append(part.items(column, rows, parameter.sort.kind == "id"))
        self.cells = Cells([items.column for items in found], parameter.sort)
        self.empty = np.concatenate([np.zeros(0, bool), *(items.empty for items in found)])
        self.firsts: Indices | None = None
        self.counts: Indices | None = None
        if any(items.are_lists for items in found):
            self.firsts, self.counts = np.zeros((2, len(used)), np.int64)
            starts = accumulate((len(items.empty) for items in found), initial=0)
            self.firsts[self.used] = joined(
                [items.firsts + start for items, start in zip(found, starts, strict=False)]
            )
            self.counts[self.used] = joined([items.counts for items in found])
        elif not self.used.all():
            self.firsts = self.used.cumsum() - self.used

    def rows_with(self, items: Mask) -> Mask:
        firsts = np.arange(len(self.used)) if self.firsts is None else self.firsts
        before = np.append(0, items.cumsum())
        return before[firsts + (self.used if self.counts is None else self.counts)] > before[firsts]


class Arguments:
    """The arguments that some norms need. `done` marks the rows that have each of their actions."""

    def __init__(self, rows: Rows, needs: Needs, done: Mapping[str, Mask]) -> None:
        self._parts, self._size, self._done = rows.parts, len(rows), done
        self._needs, self._actions = needs, needs.events
        self._check_columns(rows.name)
        takers: dict[tuple[str, Sort], list[tuple[Parameter, Mask]]] = {}
        for action in self._actions:
            for parameter in needs.parameters(action).values():
                takers.setdefault(_key(parameter), []).append((parameter, done[action.name]))
        self._arguments = {
            key: _Argument(rows.parts, uses[0][0], reduce(np.logical_or, (mask for _, mask in uses)))
            for key, uses in takers.items()
        }

    def _check_columns(self, log: str) -> None:
        """An argument's column must be in each table that has its action, or else in any."""
        problems = []
        for action in self._actions:
            done = zip(self._parts, shares(self._parts, self._done[action.name]), strict=True)
            doing = [part.table for part, own in done if own.any()]
            for parameter in self._needs.parameters(action).values():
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
            keys = {place: _key(one) for place, one in self._needs.parameters(action).items()}
            places = np.flatnonzero(layout.ordered(self._done[action.name]))
            arguments = [self._arguments[key] for key in keys.values()]
            steps, items = self._product(action, arguments, layout.steps_at(places), layout.rows_at(places))
            columns = [np.full(len(steps), np.nan)] * len(action.parameters)
            for (place, key), own in zip(keys.items(), items, strict=True):
                columns[place] = of_items[key].take(own)
            found[action.name] = Tuples(steps, tuple(columns))
        return found

    def _product(
        self, action: ActionDecl, arguments: Sequence[_Argument], steps: Indices, rows: Indices
    ) -> tuple[Indices, list[Indices]]:
        """For each choice of an item from each of a row's arguments: the row's step, and the items' places."""
        items = [rows if one.firsts is None else one.firsts.take(rows) for one in arguments]
        counts = {
            place: argument.counts.take(rows)
            for place, argument in enumerate(arguments)
            if argument.counts is not None
        }
        if not counts:
            return steps, items
        sizes = np.prod(list(counts.values()), axis=0, dtype=np.float64)
        if sizes.sum() > max(MAX_TUPLES, *(len(argument.empty) for argument in arguments)):
            part, row = part_of(self._parts, int(rows[sizes.argmax()]))
            message = f"lists give `{action.name}` over {MAX_TUPLES:,} tuples, and this row gives {sizes.max():,.0f}"
            advice = "each item is paired with all of the row's other items; write `_` for those that do not matter"
            raise error(message, self._parts[part].table.place(row), advice)
        owners, turns = runs(sizes.astype(np.int64))
        items = [firsts.take(owners) for firsts in items]
        for place in reversed(counts):
            turns, item = np.divmod(turns, counts[place].take(owners))
            items[place] += item
        return steps.take(owners), items

    def rows_with(self, test: Callable[[Column], Mask]) -> Mask:
        """The rows in which a text or an id passes a test."""
        found = np.zeros(self._size, bool)
        for argument in self._arguments.values():
            cells = argument.cells
            if (
                cells.kind != "number"
                and cells.columns
                and (passed := joined(list(map(test, cells.columns)))).any()
            ):
                found |= argument.rows_with(passed)
        return found


def _key(parameter: Parameter) -> tuple[str, Sort]:
    return parameter.column, parameter.sort
