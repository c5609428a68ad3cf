"""One grouping of a log's rows into histories: as the file stands, or under another reading of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from normdsl.diagnostics import Diagnostic, counted, error, suggest
from normdsl.language.model import Vocabulary
from normdsl.logs import repeats
from normdsl.logs.contents import Contents
from normdsl.logs.doubts import READINGS, Cause, Reading, Suspects
from normdsl.logs.histories import Histories, Indices
from normdsl.logs.layout import Layout
from normdsl.logs.missing import NO_TEXT, PERHAPS_NO_TEXT
from normdsl.logs.needs import Needs
from normdsl.logs.rows import Rows


class Grouping:
    """The rows by agent, or by the column `per`. Only what is read as written is kept, to spare memory."""

    def __init__(self, rows: Rows, per: str | None) -> None:
        rows = rows.for_each_agent(per)
        self._rows, self._per, self._settings = rows, per, rows.settings
        self._layout, self._notes = rows.grouped(per)
        self.contents = Contents(rows, self._layout)
        self._histories: dict[Needs, tuple[Histories, Contents]] = {}
        self._doubts: dict[Needs, dict[Cause, Suspects | None]] = {}
        self._duplicate_rows: Indices | None = None

    def histories(
        self, needs: Needs, vocabulary: Vocabulary, columns: Sequence[str], reading: Reading
    ) -> Histories:
        if reading:
            histories, contents = self._build(needs, vocabulary, reading)
        else:
            if needs not in self._histories:
                self._histories[needs] = self._build(needs, vocabulary, reading)
            histories, contents = self._histories[needs]
        if not columns:
            return histories
        return replace(histories, columns={name: contents.breakdown(name, vocabulary) for name in columns})

    def doubts(self, needs: Needs, vocabulary: Vocabulary) -> dict[Cause, Suspects | None]:
        if needs not in self._doubts:
            open_causes = [cause for cause in Cause if not self._settings.settles(cause)]
            found = {cause: self._suspects(cause, needs, vocabulary) for cause in open_causes}
            self._doubts[needs] = {
                cause: None if rows is None else self._rows.suspects(rows)
                for cause, rows in found.items()
                if rows is None or len(rows)
            }
        return self._doubts[needs]

    def _suspects(self, cause: Cause, needs: Needs, vocabulary: Vocabulary) -> Indices | None:
        """The rows that raise a doubt, or None for one that shows only when the norms are judged."""
        rows, layout, none = self._rows, self._layout, np.zeros(0, np.int64)
        match cause:
            case Cause.DUPLICATES:
                return self._duplicates(vocabulary)
            case Cause.MERGES:
                return none if layout.firsts is None else layout.rows_at(self._repeats(layout, vocabulary)[0])
            case Cause.POOLED:
                pooled = rows.agents(self._per).pooled
                return none if pooled is None else np.flatnonzero(pooled)
            case Cause.CODES:
                return self.contents.perhaps_missing(needs)
        return None

    def _duplicates(self, vocabulary: Vocabulary) -> Indices:
        if self._layout.firsts is not None:
            return np.zeros(0, np.int64)
        if self._duplicate_rows is None:
            self._duplicate_rows = repeats.duplicates(
                self._layout, lambda: self.contents.row_actions(vocabulary), self._rows.duplicates
            )
        return self._duplicate_rows

    def _repeats(self, layout: Layout, vocabulary: Vocabulary) -> tuple[Indices, Indices]:
        arguments = partial(self.contents.argument_keys, vocabulary)
        return repeats.repeats(
            layout, self.contents.row_actions(vocabulary), arguments, self._rows.duplicates
        )

    def _arranged(self, vocabulary: Vocabulary, reading: Reading) -> tuple[Layout, list[Diagnostic]]:
        layout, notes, ruling = self._layout, self._notes, self._settings.text("duplicates")
        drops = ruling == "drop" or Reading.DUPLICATES_DROPPED in reading
        if drops or reading & READINGS[Cause.POOLED]:
            duplicates = self._duplicates(vocabulary) if drops else None
            layout, notes = self._rows.grouped(self._per, reading, duplicates)
        if layout.firsts is not None and (ruling == "keep" or Reading.REPEATS_COUNTED in reading):
            places, turns = self._repeats(layout, vocabulary)
            layout = repeats.with_steps_for(layout, places, turns) if len(places) else layout
        return layout, notes

    def _build(self, needs: Needs, vocabulary: Vocabulary, reading: Reading) -> tuple[Histories, Contents]:
        rows = self._rows
        for part in rows.parts:
            for name, given in part.settings.states.items():
                if name not in vocabulary.states:
                    raise error(f"there is no state `{name}`", given.span, suggest(name, vocabulary.states))
        layout, notes = self._arranged(vocabulary, reading)
        contents = self.contents if layout is self._layout else Contents(rows, layout)
        if Reading.CODES_MISSING in reading:
            contents = Contents(rows, layout, NO_TEXT | (PERHAPS_NO_TEXT - needs.named))
        action_bits = contents.action_bits(vocabulary, needs.actions)
        states = contents.states(needs)
        end, end_offset = rows.end or (int(layout.time.values.max()), 0)
        offset = layout.time.offset
        histories = Histories(
            agents=layout.agents,
            starts=layout.starts,
            time=layout.time.values,
            clock=layout.time.clock,
            end=end,
            actions=needs.declared,
            action_bits=action_bits,
            timed=rows.time is not None,
            offset=offset if offset is not None and offset.any() else None,
            end_offset=end_offset,
            bare=layout.time.bare,
            usual=rows.usual if rows.strays is not None and self._settings.text("stray") is None else None,
            roles=contents.roles(needs.roles),
            states=states.values,
            state_offsets=states.offsets,
            state_bare=states.bare,
            words=states.words,
            ids=states.ids,
            tuples=states.tuples,
            activity=contents.activity,
            zoned=offset is not None,
            lifecycle=rows.parts[0].lifecycle,
            notes=() if reading else (*self._reading_notes(), *notes),
        )
        return histories, contents

    def _reading_notes(self) -> list[Diagnostic]:
        rows = self._rows
        notes = list(dict.fromkeys(note for part in rows.parts for note in (*part.table.notes, *part.notes)))
        if rows.strays is not None and not self._settings.settles(Cause.STRAYS):
            strays = rows.suspects(np.flatnonzero(rows.strays))
            message = (
                f"found {counted(strays.count, 'row')} with a time far beyond the rest,"
                " which neither ends the log nor opens a periodic duty"
            )
            advice = "`stray = keep` takes such times as they are, and `stray = drop` leaves their rows out"
            notes.append(Diagnostic(message, strays.locate(), advice, "warning", Cause.STRAYS))
        return notes
