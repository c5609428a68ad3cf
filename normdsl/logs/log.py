"""Files and frames to histories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from normdsl.diagnostics import InputError, error, suggest
from normdsl.logs.contents import Contents
from normdsl.logs.formats import SUFFIXES, suffix
from normdsl.logs.histories import Histories
from normdsl.logs.parts import Part
from normdsl.logs.rows import Rows
from normdsl.logs.settings import KEYWORDS, Settings, combine
from normdsl.logs.sources import Sources
from normdsl.semantics import core
from normdsl.semantics.model import Clock, NormSet, StateDecl, Vocabulary
from normdsl.syntax import ast


@dataclass(frozen=True)
class _Needs:
    """What a set of norms asks of a log."""

    declared: tuple[str, ...]
    actions: frozenset[str]
    states: tuple[StateDecl, ...]
    roles: bool

    @staticmethod
    def of(norms: NormSet) -> _Needs:
        nodes = {node for norm in norms for node in norm.nodes}
        states = {node.name for node in nodes if isinstance(node, core.State)}
        return _Needs(
            tuple(norms.vocabulary.actions),
            frozenset(node.name for node in nodes if isinstance(node, core.Action)),
            tuple(state for state in norms.vocabulary.states.values() if state.name in states),
            any(isinstance(node, core.Role | core.Agents) for node in nodes),
        )

    def columns(self, table: Settings) -> dict[str, core.Type]:
        return {
            table.states[state.name].text if state.name in table.states else state.column: state.type
            for state in self.states
        }


class Log:
    """A log as it was read. How its rows make histories depends on the norms, so `histories` takes them."""

    def __init__(self, source: Any, keywords: Mapping[str, str]) -> None:
        self._sources, self._keywords = Sources(source), keywords
        self._rows: dict[tuple[ast.Block, ...], Rows] = {}
        self._contents: dict[tuple[Rows, str | None], Contents] = {}
        self._histories: dict[tuple[object, ...], Histories] = {}
        self._blocks: tuple[ast.Block, ...] = ()

    def __repr__(self) -> str:
        return f"<Log of {self.name}>"

    @property
    def name(self) -> str:
        return self._sources.name

    @property
    def keywords(self) -> Mapping[str, str]:
        """The flags that the log is read with."""
        return self._keywords

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that have been read."""
        return tuple(self._sources.paths)

    def histories(self, norms: NormSet, *, per: str | None = None, columns: Sequence[str] = ()) -> Histories:
        """The histories of the log's agents, or of the values of the column `per`, with what the norms read."""
        needs = _Needs.of(norms)
        self._blocks = norms.log_blocks
        key = (norms.log_blocks, needs, per)
        if key not in self._histories:
            self._histories[key] = self._build(
                self._read(needs, [per, *columns]), norms.vocabulary, needs, per
            )
        histories = self._histories[key]
        _check_clocks(norms, histories, self.name)
        if not columns:
            return histories
        contents = self._contents_of(self._read(needs), per)
        return replace(
            histories, columns={name: contents.breakdown(name, norms.vocabulary) for name in columns}
        )

    def partitions(self, norms: NormSet) -> list[Log]:
        """An unread log for each file, if this is a folder and the norms name no tables in it."""
        sources = self._sources
        if (
            not (sources.is_path and sources.is_folder)
            or combine(norms.log_blocks, self._keywords).tables[0].name
        ):
            return []
        return [Log(file, self._keywords) for file in sources.files() if suffix(file) in SUFFIXES]

    def other_files(self) -> list[str]:
        """The names of a folder's files that are no partitions, because their endings are not a table's."""
        return [file.name for file in self._sources.files() if suffix(file) not in SUFFIXES]

    def instant(self, value: str | int | date) -> int:
        """A time that is given as a flag, read as the log's own times were for the latest norms."""
        return self._read(None).instant(value)

    def vocabulary(self, **defaults: str) -> str:
        """Declarations for the log's actions, roles and states, as the text of a `.norm` file."""
        from normdsl.logs.propose import propose

        return propose(self._sources, {**defaults, **self._keywords}).declarations

    def _read(self, needs: _Needs | None, texts: Iterable[str | None] = ()) -> Rows:
        """The rows under the latest norms' `log` block. With no needs, every column is read."""
        if self._blocks not in self._rows:
            settings = combine(self._blocks, self._keywords)
            others = dict.fromkeys(
                [*filter(None, texts), *([settings.nearest.key.text] if settings.nearest else [])],
                core.Type.TEXT,
            )
            parts = [
                Part(
                    self._sources,
                    table,
                    others | needs.columns(table) if needs else None,
                    needs.declared if needs else (),
                )
                for table in settings.tables
            ]
            self._rows[self._blocks] = Rows(self.name, settings, parts)
        return self._rows[self._blocks]

    def _contents_of(self, rows: Rows, per: str | None) -> Contents:
        if (rows, per) not in self._contents:
            self._contents[rows, per] = Contents(rows, rows.grouped(per)[0])
        return self._contents[rows, per]

    def _prepare_for(self, norms: NormSet) -> None:
        """Read what the norms need in one pass, and group the rows in each way that they ask for."""
        groupings = dict.fromkeys(norm.per for norm in norms) or {None: None}
        self._blocks = norms.log_blocks
        self._read(_Needs.of(norms), groupings)
        for per in groupings:
            self.histories(norms.with_norms(norm for norm in norms if norm.per == per), per=per)

    def _prepare(self) -> None:
        """Do all that needs no norms. A fault waits for them, if their `log` block may mend it."""
        table = combine((), self._keywords).tables[0]
        if self._sources.is_folder:
            return
        if not (self._sources.is_workbook and self._sources.source.is_file()):
            self._sources.open(table, Part.expected(table))
        with suppress(InputError):
            contents = self._contents_of(self._read(None), None)
            contents.roles(read=False)
            _ = contents.activity

    def _build(self, rows: Rows, vocabulary: Vocabulary, needs: _Needs, per: str | None) -> Histories:
        for part in rows.parts:
            for name, given in part.settings.states.items():
                if name not in vocabulary.states:
                    raise error(f"there is no state `{name}`", given.span, suggest(name, vocabulary.states))
        layout, grouping_notes = rows.grouped(per)
        contents = self._contents_of(rows, per)
        states = contents.states(needs.states)
        end, end_offset = rows.end or (int(layout.time.values.max()), 0)
        offset = layout.time.offset
        return Histories(
            agents=layout.agents,
            starts=layout.starts,
            time=layout.time.values,
            clock=layout.time.clock,
            end=end,
            actions=needs.declared,
            action_bits=contents.action_bits(vocabulary, needs.actions),
            timed=rows.time is not None,
            offset=offset if offset is not None and offset.any() else None,
            end_offset=end_offset,
            roles=contents.roles(needs.roles),
            bare=layout.time.bare,
            states=states.values,
            state_offsets=states.offsets,
            state_bare=states.bare,
            words=states.words,
            activity=contents.activity,
            zoned=offset is not None,
            lifecycle=rows.parts[0].lifecycle,
            notes=(
                *dict.fromkeys(note for part in rows.parts for note in (*part.table.notes, *part.notes)),
                *grouping_notes,
            ),
        )


def _check_clocks(norms: NormSet, histories: Histories, name: str) -> None:
    for norm in norms:
        if norm.clock not in (None, histories.clock):
            if not histories.timed:
                has, advice = "no times", "name their column with `--time`"
            elif histories.clock is Clock.WHOLE:
                has = histories.clock
                advice = "write whole numbers here, or read the log's as dates with `--date-format epoch-s` or the like"
            else:
                has, advice = histories.clock, "write durations, such as `30min` or `2d`"
            raise error(
                f"norm `{norm.name}` needs {norm.clock}, but {name} has {has}", norm.clock_span, advice
            )


def read_log(
    source: Any,
    *,
    norms: NormSet | None = None,
    agent: str | None = None,
    time: str | None = None,
    action: str | None = None,
    role: str | None = None,
    step: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    as_of: str | int | date | None = None,
    lifecycle: str | None = None,
    lifecycle_column: str | None = None,
    blank_agent: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Log:
    """Read a file, a Polars or pandas frame, a folder of tables, or a dict of frames.

    The keywords are the command line's flags, and override the norms' `log` block. With `norms`, only the
    columns that they need are read, and any fault shows at once.
    """
    given = locals()
    log = Log(source, {key: str(given[key]) for key in KEYWORDS if given[key] is not None})
    if norms is None:
        log._prepare()
    elif not log.partitions(norms):
        log._prepare_for(norms)
    return log
