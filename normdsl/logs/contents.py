"""What the steps hold: actions, roles, states and the columns to break results down by."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, error, listed, suggest
from normdsl.language.core import Type
from normdsl.language.model import Sort, StateDecl, Vocabulary, fold
from normdsl.logs.arguments import Arguments
from normdsl.logs.cells import parsing, times
from normdsl.logs.cells.coded import Codes, Floats, Mask, look_up
from normdsl.logs.cells.times import Times
from normdsl.logs.columns import Column
from normdsl.logs.histories import Indices, Labels, Tuples
from normdsl.logs.layout import Layout
from normdsl.logs.lists import cell_codes
from normdsl.logs.missing import NO_TEXT, PERHAPS_NO_TEXT
from normdsl.logs.needs import Needs
from normdsl.logs.objects import owner_of
from normdsl.logs.parts import part_of, shares
from normdsl.logs.readers.headers import loose
from normdsl.logs.rows import Rows, joined
from normdsl.logs.texts import Texts
from normdsl.logs.values import Cells, read_values

Columns = Sequence[Column | None]


class States(NamedTuple):
    """The states and the arguments of each step, as `Histories` describes them."""

    values: dict[str, Floats]
    offsets: dict[str, NDArray[np.int32]]
    bare: dict[str, Mask]
    words: Sequence[str]
    ids: Sequence[str]
    tuples: dict[str, Tuples]


def _refuse_two_spellings(columns: Columns, among: Collection[str] | None) -> None:
    """Declare tells `a` from `A`, and we would merge them. `among` holds the folded names that matter."""
    spellings: dict[str, str] = {}
    for column in filter(None, columns):
        coded = column.coded()
        for code, written in sorted(enumerate(coded.values), key=lambda entry: entry[1]):
            name = written.strip()
            other = spellings.setdefault(fold(name), name)
            if (
                name != other
                and name.casefold() == other.casefold()
                and (among is None or fold(name) in among)
            ):
                problem = f"differs only in letter case from `{other}`, and a Declare model would merge them"
                advice = (
                    "rename one; or, if they are one, check the `.norm` file that `normdsl convert` prints"
                )
                raise column.error(int((coded.codes == code).argmax()), problem, advice)


def _on_any_clock(written: Times) -> Times:
    """Dates alone compare with a time's local date, so they need no zone to stand beside times with offsets."""
    if written.offset is None and written.bare is not None and (written.bare | written.missing()).all():
        return replace(written, offset=np.zeros(len(written.values), np.int32))
    return written


class Contents:
    """Of one grouping of a log's rows. What does not depend on the norms is worked out once.

    The texts in `missing` are no value of a text state, and no role.
    """

    def __init__(self, rows: Rows, layout: Layout, missing: Collection[str] = NO_TEXT) -> None:
        self._missing = missing
        self._rows, self._layout, self._parts = rows, layout, rows.parts
        self._read_arguments: dict[Needs, Arguments] = {}

    @cached_property
    def _row_activity(self) -> Labels | None:
        columns = [part.column("action") for part in self._parts]
        fixed = [part.settings.text("does") for part in self._parts]
        return self._rows.labels(columns, fixed) if any(columns) or any(fixed) else None

    @cached_property
    def activity(self) -> Labels | None:
        labels = self._row_activity
        return labels and Labels(self._layout.first(labels.codes), labels.names)

    def row_actions(self, vocabulary: Vocabulary) -> Codes:
        """A code for what each row does, or -1 for nothing. A wide row goes by the first of its actions."""
        labels, flags = self._row_activity, self._wide_columns(vocabulary.actions)
        codes = labels.codes if labels else np.full(len(self._rows), -1, np.int8)
        codes = codes.astype(np.int32) if flags else codes
        for code, columns in enumerate(flags.values(), len(labels.names) if labels else 0):
            for rows, column in columns:
                codes[rows][column.flags() & (codes[rows] < 0)] = code
        return codes

    def action_bits(self, vocabulary: Vocabulary, read: Collection[str]) -> NDArray[np.uint8]:
        actions = list(vocabulary.actions)
        places = {fold(name): place for place, name in enumerate(actions)}
        for part in self._parts:
            if (does := part.settings.values.get("does")) and fold(does.text) not in places:
                advice = suggest(does.text, actions, "declare it with `action`")
                raise error(f"there is no action `{does.text}`", does.span, advice)
        if exact := {fold(name) for name in read if vocabulary.actions[name].exact}:
            _refuse_two_spellings([part.column("action") for part in self._parts], exact)
        labels = self._row_activity
        names = labels.names if labels else ()
        table = np.zeros((-(-len(actions) // 8), len(names) + 1), np.uint8)
        for code, name in enumerate(names):
            if (place := places.get(fold(name))) is not None:
                table[place // 8, code] = 1 << place % 8
        flags = self._wide_columns(actions)
        self._check_wide_columns(vocabulary, read, flags)
        bits = np.empty((len(table), self._layout.starts[-1]), np.uint8)
        for plane, of_codes in enumerate(table):
            of_rows = look_up(of_codes, labels.codes) if labels else np.zeros(len(self._rows), np.uint8)
            for bit, action in enumerate(actions[8 * plane : 8 * plane + 8]):
                for rows, column in flags.get(action, ()):
                    of_rows[rows] |= column.flags().view(np.uint8) * np.uint8(1 << bit)
            bits[plane] = self._layout.merged(of_rows, np.bitwise_or)
        return bits

    def _wide_columns(self, actions: Collection[str]) -> dict[str, list[tuple[slice, Column]]]:
        """Each action's 0/1 columns, in the tables that have no other way to name actions."""
        found: dict[str, list[tuple[slice, Column]]] = {}
        start = 0
        for part in self._parts:
            if part.is_wide:
                for action in actions:
                    if column := part.table.get(action):
                        found.setdefault(action, []).append((slice(start, start + len(part)), column))
            start += len(part)
        return found

    def _check_wide_columns(
        self, vocabulary: Vocabulary, read: Collection[str], found: Collection[str]
    ) -> None:
        wide = [part for part in self._parts if part.is_wide]
        absent = [action for action in vocabulary.actions if action in read and action not in found]
        if absent and len(wide) == len(self._parts):
            if not found:
                problem = "no column has a usual name for the action, and none is named after an action"
                raise wide[0].no_column("action", problem)
            table = wide[0].table
            raise InputError(
                *(
                    Diagnostic(
                        f"{table.name} has a column for each action, but none for `{action}`",
                        vocabulary.actions[action].span,
                        suggest(
                            action, set(table.columns) - set(found), "add it, with 0 where it is not done"
                        ),
                    )
                    for action in absent
                )
            )

    @cached_property
    def _roles(self) -> tuple[Labels, InputError | None] | None:
        columns = [part.column("role") for part in self._parts]
        if not any(columns):
            return None
        labels = self._rows.values(columns, self._missing)
        clash = self._clash(labels.codes, labels.codes < 0, columns)
        return self._filled(labels), clash

    def roles(self, read: bool) -> Labels | None:
        if self._roles is None:
            if read:
                raise self._parts[0].no_column("role", "a norm reads roles, but no column is called `role`")
            return None
        labels, clash = self._roles
        if read and clash:
            raise clash
        return labels

    def _filled(self, labels: Labels) -> Labels:
        """Each step's label, from any of its rows that has one."""
        gaps = self._layout.firsts is not None and labels.codes.min() < 0
        return Labels(
            self._layout.merged(labels.codes, np.maximum) if gaps else self._layout.first(labels.codes),
            labels.names,
        )

    def breakdown(self, name: str, vocabulary: Vocabulary) -> Labels:
        """A column or a state, as text. It is carried if it is declared so."""
        columns: Columns = [part.table.attribute(name) for part in self._parts]
        states = [state for state in vocabulary.states.values() if loose(state.column) == loose(name)]
        if not any(columns):
            if name not in vocabulary.states:
                self._parts[0].table.column(name)
            states = [vocabulary.states[name]]
            columns = self._state_columns(states[0])
        labels = self._filled(self._rows.values(columns, self._missing))
        if not any(state.carried for state in states):
            return labels
        sources = np.where(labels.codes < 0, 0, np.arange(len(labels.codes)))
        firsts = self._layout.starts[:-1]
        sources[firsts] = firsts
        return labels[np.maximum.accumulate(sources)]

    def _state_columns(self, state: StateDecl) -> Columns:
        """A state comes from the tables that map it, if any does, and else from all that have its column."""
        mapped = [part.settings.states.get(state.name) for part in self._parts]
        if any(mapped):
            pairs = zip(self._parts, mapped, strict=True)
            return [part.table.column(given.text, given.span) if given else None for part, given in pairs]
        columns = [part.table.attribute(state.column) for part in self._parts]
        if not any(columns):
            names = list(dict.fromkeys(name for part in self._parts for name in part.table.columns))
            advice = suggest(
                state.column, names, f'name one with `from "COLUMN"`: there are {listed(names, 40)}'
            )
            if owner := owner_of(state.column, self._parts[0].table):
                advice = f'it is an attribute of objects: read it with `log {{ agent = "{owner}" }}` or `per "{owner}"`'
            raise error(f"{self._rows.name} has no column `{state.column}`", state.span, advice)
        return columns

    def _columns_of(self, states: Sequence[StateDecl]) -> dict[str, Columns]:
        """Each state's column in each table. All the states that lack one are reported together."""
        columns: dict[str, Columns] = {}
        problems: list[Diagnostic] = []
        for state in states:
            try:
                columns[state.name] = self._state_columns(state)
            except InputError as problem:
                problems += problem.diagnostics
        if problems:
            raise InputError(*problems)
        return columns

    def _doing(self, action: str) -> Mask:
        """The rows that have an action."""
        labels = self._row_activity
        code = Texts.of(labels.names).folded.index_of(fold(action)) if labels else None
        done = labels.codes == code if labels and code is not None else np.zeros(len(self._rows), bool)
        for rows, column in self._wide_columns([action]).get(action, ()):
            done[rows] |= column.flags()
        return done

    def _arguments(self, needs: Needs) -> Arguments:
        if needs not in self._read_arguments:
            done = {action.name: self._doing(action.name) for action in needs.events}
            self._read_arguments[needs] = Arguments(self._rows, needs, done)
        return self._read_arguments[needs]

    def argument_keys(self, vocabulary: Vocabulary, rows: Indices) -> Iterator[Codes]:
        """For each column of arguments, a code for the cell of each of these rows whose action takes it."""
        takers: dict[tuple[str, Sort], Mask] = {}
        for action in vocabulary.actions.values():
            for key in ((parameter.column, parameter.sort) for parameter in action.parameters):
                takers[key] = takers.get(key, False) | self._doing(action.name)[rows]
        for (name, sort), taken in takers.items():
            columns = [part.table.attribute(name) for part in self._parts]
            pairs = zip(self._parts, columns, strict=True)
            codes = joined(
                [cell_codes(column, sort) if column else np.full(len(part), -1) for part, column in pairs]
            )
            yield np.where(taken, codes[rows], -1)

    def states(self, needs: Needs) -> States:
        """Each state's value at each step, and the actions' tuples. The rows of one step must agree in a state."""
        states = needs.states
        columns = self._columns_of(states)
        arguments = self._arguments(needs)
        cells = [
            Cells(list(filter(None, columns[state.name])), state.sort)
            for state in states
            if state.type is Type.TEXT
        ]
        coded = read_values(
            [*cells, *arguments.cells], self._missing, needs.named, self._rows.settings.text("ids")
        )
        texts = iter(coded.columns)
        values, offsets, bare = {}, {}, {}
        for state in states:
            own = columns[state.name]
            if state.type is Type.TEXT:
                if state.exact:
                    _refuse_two_spellings(own, None)
                of_rows = next(texts)
                if not all(own):
                    known, of_rows = of_rows, np.full(len(self._rows), np.nan)
                    of_rows[np.repeat(list(map(bool, own)), list(map(len, self._parts)))] = known
            elif state.type is Type.TIME:
                written = self._times(state, own)
                of_rows = written.floats()
                if written.bare is not None:
                    bare[state.name] = self._layout.merged(written.bare, np.logical_or)
                if written.offset is not None:
                    given = np.where(written.missing(), np.int32(times.NO_OFFSET), written.offset)
                    merged = self._layout.merged(given, np.maximum)
                    offsets[state.name] = np.where(merged == times.NO_OFFSET, np.int32(0), merged)
            else:
                read = Column.bools if state.type is Type.BOOL else Column.numbers
                pairs = zip(self._parts, own, strict=True)
                of_rows = joined(
                    [read(column) if column else np.full(len(part), np.nan) for part, column in pairs]
                )
            if self._layout.firsts is not None and (clash := self._clash(of_rows, np.isnan(of_rows), own)):
                raise clash
            values[state.name] = self._layout.merged(of_rows, np.fmax)
        return States(
            values, offsets, bare, coded.words, coded.ids, arguments.tuples(self._layout, list(texts))
        )

    def perhaps_missing(self, needs: Needs) -> Indices:
        """The rows where a text state, an argument or the role is a code such as `NA`, which no norm names."""
        spellings = PERHAPS_NO_TEXT.difference(needs.named)

        def suspects(column: Column) -> Mask:
            coded = column.coded()
            codes = parsing.spelt_as(coded.names, spellings if column.sheet.form.missing is None else ())
            return coded.spread(codes, False)

        groups = [self._state_columns(state) for state in needs.states if state.type is Type.TEXT]
        groups += [[part.column("role") for part in self._parts]] * needs.roles
        found = self._arguments(needs).rows_with(suspects)
        for columns in groups:
            for rows, column in zip(shares(self._parts, found), columns, strict=True):
                if column:
                    rows |= suspects(column)
        return np.flatnonzero(found)

    def _times(self, state: StateDecl, columns: Columns) -> Times:
        own = self._layout.time.take(np.array([0]))
        written = [
            self._rows.levelled(column.times())
            if column
            else Times(np.full(len(part), times.NO_TIME), own.clock)
            for part, column in zip(self._parts, columns, strict=True)
        ]
        if own.offset is not None:
            written = list(map(_on_any_clock, written))
        # One of the log's own times goes in front, so that the state's are checked against its kind.
        subject = f"state `{state.name}` and the log"
        return times.concatenate([own, *written], subject, state.span).take(slice(1, None))

    def _clash(self, values: NDArray[np.generic], missing: Mask, columns: Columns) -> InputError | None:
        pair = self._layout.clash(values, missing)
        if pair is None:
            return None
        (first_part, first_row), (part, row) = map(partial(part_of, self._rows.parts), pair)
        first, second = columns[first_part], columns[part]
        assert first and second
        problem = f"differs from {first.shown(first_row)} in the same step ({first.locate(first_row)})"
        advice = Advice(
            "the rows that make one step must agree, or leave the cell empty; with ",
            Mention("duplicates", "keep"),
            ", a row that repeats an action is a step of its own",
        )
        return second.error(row, problem, advice)
