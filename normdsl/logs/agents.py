"""Whose history each row of a log belongs to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, counted, error
from normdsl.language.model import Clock
from normdsl.logs import ids, layout
from normdsl.logs.cells.coded import Coded, Codes, Mask, concatenate
from normdsl.logs.cells.times import Times
from normdsl.logs.columns import Column
from normdsl.logs.parts import TablePart, part_of
from normdsl.logs.settings import LogSettings

# Tables that share no more than one id in so many were not meant to be joined as they stand.
IDS_FOR_EACH_SHARED = 20
WHOLE_LOG = "log"
"""The agent of a log that is one history."""


class AgentColumn:
    """The log's agents, or the values of the column `per`.

    `coded` has each row's id. `keep` marks the rows that have one and `pooled` those under an id such as `NULL`;
    they are None where that is all rows, and none.
    """

    def __init__(
        self,
        name: str,
        settings: LogSettings,
        parts: Sequence[TablePart],
        per: str | None,
        time: Callable[[], Times | None],
    ) -> None:
        """`time` gives each row's time. It is called only if rows with no agent go to the nearest history."""
        self._name, self._settings, self._parts, self._time = name, settings, parts, time
        self._columns = [part.agents(per) for part in parts]
        self.notes: list[Diagnostic] = []
        self.keep: Mask | None = None
        self.pooled: Mask | None = None
        self.coded = concatenate(list(map(_ids, parts, self._columns)))
        if any(self._columns) and not all(self._columns):
            table = parts[self._columns.index(None)].table
            raise error("this table has `agent = none`, though the log's others have agents", table.name)
        accepted = self._settings.text("ids") == "exact"
        if not ids.are_plain(self.coded.values):
            self.coded = ids.respelt(self.coded, ids.canonical(self.coded.values))
            if not accepted:
                self._check_spellings()
            if (suspects := ids.pooled(self.coded.values)).any():
                self.pooled = self.coded.spread(suspects, False)
        if not accepted and len(self._columns) > 1 and all(self._columns):
            self._check_overlap()
        if (blank := self.coded.blank()).any():
            self._place_blanks(blank)

    def _column(self, place: int) -> Column:
        column = self._columns[place]
        assert column is not None
        return column

    def _refusal(self, rows: Mask, problem: str, advice: str) -> InputError:
        place, row = part_of(self._parts, int(rows.argmax()))
        return self._column(place).error(row, problem, ids.accepting(advice))

    def _check_spellings(self) -> None:
        coded = self.coded
        if (rounded := ids.rounded(coded.values)).any():
            raise self._refusal(coded.spread(rounded, False), ids.ROUNDED, ids.EXPORT_AGAIN)
        if twins := ids.case_twins(coded.values):
            if self._settings.text("ids") != "caseless":
                rows = coded.spread(coded.values == twins[1], False)
                problem = "differs from another id only in letter case"
                raise self._refusal(
                    rows, problem, Advice(Mention("ids", "caseless"), " takes the two for one agent")
                )
            self.coded = ids.respelt(coded, ids.caseless(coded.values))

    def _check_overlap(self) -> None:
        """Tables whose ids match none of the others' have them in another form, or from another column."""
        parts = self._parts
        has = np.zeros((len(parts), self.coded.values.len() + 1), bool)
        for place, (first, stop) in enumerate(pairwise(accumulate(map(len, parts), initial=0))):
            has[place, self.coded.codes[first:stop]] = True
        has, joined = has[:, :-1], {0}

        def belongs(place: int) -> bool:
            ours = has[list(joined)].any(axis=0)
            shared, fewer = np.sum(has[place] & ours), min(np.sum(has[place]), np.sum(ours))
            alike = any(_are_alike(parts[place], parts[other]) for other in joined)
            return alike or not fewer or shared * IDS_FOR_EACH_SHARED > fewer

        while more := set(filter(belongs, set(range(len(parts))) - joined)):
            joined |= more
        if len(joined) < len(parts):
            place, others = min(set(range(len(parts))) - joined), has[list(joined)].sum(axis=0) > 0
            shared = np.sum(has[place] & others)
            message = (
                f"of the {counted(has[place].sum(), 'id')} in column `{self._column(place).name}`,"
                f" {shared:,} {'is' if shared == 1 else 'are'} in {parts[0].table.name} or a table that it joins"
            )
            own, other = (self.coded.values.filter(side).min() for side in (has[place] > others, others))
            advice = f"this table has ids such as `{own!s}`, and those have such as `{other!s}`"
            raise error(message, parts[place].table.name, Advice(advice, "; if that is right, ", ids.ACCEPT))

    def _place_blanks(self, blank: Mask) -> None:
        nearest = self._settings.nearest
        if self._settings.text("blank_agent") != "skip":
            place, row = part_of(self._parts, int(blank.argmax()))
            advice = Advice(
                f"Leave out such rows ({blank.sum():,} in all) with ",
                Mention("blank_agent", "skip"),
                ", or give each to the nearest history that shares a column with it:"
                ' `log { blank_agent = nearest("patient", 24h) }`',
            )
            raise self._parts[place].stray(self._column(place), row, "agent", advice)
        left, outcome = blank, "left them out"
        if nearest is not None:
            self.coded = replace(self.coded, codes=self._nearest(np.where(blank, -1, self.coded.codes)))
            left = self.coded.codes < 0
            given = f"gave {(blank & ~left).sum():,} to the nearest history of their `{nearest.key.text}`"
            outcome = f"{given}, and left out {left.sum():,}"
        message = f"found {counted(blank.sum(), 'row')} with no `{self._column(0).name}`: {outcome}"
        self.notes.append(Diagnostic(message, self._name, severity="note"))
        self.keep = ~left

    def _nearest(self, agents: Codes) -> Codes:
        nearest, time = self._settings.nearest, self._time()
        assert nearest is not None
        if time is None or (nearest.within and nearest.is_duration != (time.clock is Clock.TIMESTAMPS)):
            has = "no times" if time is None else time.clock
            raise error(f"this limit does not fit the log, which has {has}", nearest.key.span)
        columns = [part.table.column(nearest.key.text, nearest.key.span) for part in self._parts]
        keys = ids.keys(concatenate([column.coded() for column in columns])).codes
        return layout.nearest_agents(agents, keys, time.values, nearest.within)


def _ids(part: TablePart, column: Column | None) -> Coded:
    if column is None:
        return Coded(np.zeros(len(part), np.int8), pl.Series([WHOLE_LOG]).head(len(part)))
    return column.coded()


def _are_alike(one: TablePart, other: TablePart) -> bool:
    """Whether two tables need share no ids: they are one file, or have the same columns, as months or sites do."""
    if next(iter(one.table)).sheet is next(iter(other.table)).sheet:
        return True
    return one.table.columns == other.table.columns and one.settings.text("does") == other.settings.text(
        "does"
    )
