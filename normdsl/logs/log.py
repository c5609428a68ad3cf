"""Files and frames to histories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from normdsl.diagnostics import Advice, InputError, Mention, error
from normdsl.language import core
from normdsl.language.model import Clock, NormSet, fold
from normdsl.language.syntax import ast
from normdsl.logs.doubts import Cause, Reading, Suspects
from normdsl.logs.grouping import Grouping
from normdsl.logs.histories import Histories
from normdsl.logs.needs import Needs
from normdsl.logs.options import LogKeywords, OptionTexts, option_texts
from normdsl.logs.parts import TablePart
from normdsl.logs.readers.formats import SUFFIXES, suffix
from normdsl.logs.rows import Rows
from normdsl.logs.settings import LogSettings, combine
from normdsl.logs.sources import LogSource, Sources
from normdsl.logs.strays import Stretch
from normdsl.options import documented

if TYPE_CHECKING:
    from normdsl.logs.proposal import Proposal


class Log:
    """An event log, with the options that it is read by. `read_log` makes one.

    How rows make histories depends on the norms: their `log` block names columns and tables, their vocabulary says
    which columns are states, and `per` groups the rows in another way. So `histories` takes the norms. A log reads
    a column when it is first needed and keeps it, so a second check of the same log reads nothing again.
    """

    def __init__(
        self, source: LogSource, options: Mapping[str, object], stretch: Stretch | None = None
    ) -> None:
        """`options` are those of `LogKeywords`. A `stretch` is that of the whole log, of which this is one file."""
        self._sources = Sources(source, one_of_many=stretch is not None)
        self._keywords, self._stretch = option_texts(options), stretch
        self._rows: dict[tuple[ast.Block, ...], Rows] = {}
        self._groupings: dict[tuple[Rows, str | None], Grouping] = {}
        self._blocks: tuple[ast.Block, ...] = ()

    def __repr__(self) -> str:
        return f"<Log of {self.name}>"

    @property
    def name(self) -> str:
        return self._sources.name

    @property
    def keywords(self) -> OptionTexts:
        """The options that the log is read with."""
        return self._keywords

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that have been read."""
        return tuple(self._sources.paths)

    def histories(
        self,
        norms: NormSet,
        *,
        per: str | None = None,
        columns: Sequence[str] = (),
        reading: Reading = Reading.AS_WRITTEN,
    ) -> Histories:
        """The histories of the log's agents, or of the values of the column `per`, with what the norms read."""
        needs = Needs.of(norms)
        self._blocks = norms.log_blocks
        grouping = self._grouping(self._read(needs, [per, *columns]), per)
        histories = grouping.histories(needs, norms.vocabulary, columns, reading)
        _check_clocks(norms, histories, self.name)
        return histories

    def doubts(self, norms: NormSet, *, per: str | None = None) -> dict[Cause, Suspects | None]:
        """The causes of doubt that no key has settled, with the rows that raise each where the file shows them."""
        needs = Needs.of(norms)
        self._blocks = norms.log_blocks
        return self._grouping(self._read(needs, [per]), per).doubts(needs, norms.vocabulary)

    def settings(self, norms: NormSet) -> LogSettings:
        """The norms' `log` blocks, under the log's options."""
        return combine(norms.log_blocks, self._keywords)

    def unread(self, stretch: Stretch) -> Log:
        """A fresh copy, as one file of a log that has this stretch. A log keeps all that it has read."""
        return Log(self._sources.source, self._keywords, stretch)

    def partitions(self, norms: NormSet) -> list[Log]:
        """An unread log for each file, if this is a folder and the norms name no tables in it."""
        sources = self._sources
        if not (sources.path and sources.is_folder) or self.settings(norms).tables[0].name:
            return []
        agent = self.settings(norms).values.get("agent")
        if agent and fold(agent.text) == "none" and any(norm.per is None for norm in norms):
            message = (
                f"`agent = none` makes one history, but the files of {self.name} are checked one at a time"
            )
            raise error(message, agent.span, "join them, or name each in a `table` block")
        return [Log(file, self._keywords) for file in sources.files() if suffix(file) in SUFFIXES]

    def other_files(self) -> list[str]:
        """The names of a folder's files that are no partitions, because their endings are not a table's."""
        return [file.name for file in self._sources.files() if suffix(file) not in SUFFIXES]

    def instant(self, value: str | int | date) -> int:
        """A time that is given as a flag, read as the log's own times were for the latest norms."""
        return self._read(None).instant(value)

    def vocabulary(self, **defaults: str) -> str:
        """Declarations for the log's actions, roles and states, as the text of a `.norm` file."""
        return self.proposal(**defaults).declarations

    def proposal(self, **defaults: str) -> Proposal:
        """The same as records. The log's own options override the `defaults`."""
        from normdsl.logs.propose import propose

        return propose(self._sources, {**defaults, **self._keywords})

    def _read(self, needs: Needs | None, texts: Iterable[str | None] = ()) -> Rows:
        """The rows under the latest norms' `log` block. With no needs, every column is read."""
        if self._blocks not in self._rows:
            settings = combine(self._blocks, self._keywords)
            others = dict.fromkeys(
                [*filter(None, texts), *([settings.nearest.key.text] if settings.nearest else [])],
                core.Type.TEXT,
            )
            parts = [
                TablePart(
                    self._sources,
                    table,
                    others | needs.columns(table) if needs else None,
                    needs.declared if needs else (),
                )
                for table in settings.tables
            ]
            self._rows[self._blocks] = Rows(self.name, settings, parts, self._stretch)
        return self._rows[self._blocks]

    def _grouping(self, rows: Rows, per: str | None) -> Grouping:
        if (rows, per) not in self._groupings:
            self._groupings[rows, per] = Grouping(rows, per)
        return self._groupings[rows, per]

    def _prepare_for(self, norms: NormSet) -> None:
        """Read what the norms need in one pass, and group the rows in each way that they ask for."""
        groupings = dict.fromkeys(norm.per for norm in norms) or {None: None}
        self._blocks = norms.log_blocks
        self._read(Needs.of(norms), groupings)
        for per in groupings:
            self.histories(norms.with_norms(norm for norm in norms if norm.per == per), per=per)

    def _prepare(self) -> None:
        """Do all that needs no norms. An error that their `log` block could mend is left until they are given."""
        table = combine((), self._keywords).tables[0]
        if self._sources.is_folder:
            return
        path = self._sources.path
        if not (self._sources.is_workbook and path and path.is_file()):
            self._sources.open(table, TablePart.expected(table))
        with suppress(InputError):
            contents = self._grouping(self._read(None), None).contents
            contents.roles(read=False)
            _ = contents.activity


def _check_clocks(norms: NormSet, histories: Histories, name: str) -> None:
    for norm in norms:
        if norm.clock not in (None, histories.clock):
            advice: str
            if not histories.timed:
                has, advice = "no times", Advice("name their column with ", Mention("time"))
            elif histories.clock is Clock.WHOLE:
                has = histories.clock
                advice = Advice(
                    "write whole numbers here, or read the log's as dates with ",
                    Mention("date_format", "epoch-s"),
                    " or the like",
                )
            else:
                has, advice = histories.clock, "write durations, such as `30min` or `2d`"
            raise error(
                f"norm `{norm.name}` needs {norm.clock}, but {name} has {has}", norm.clock_span, advice
            )


@documented(LogKeywords)
def read_log(source: LogSource, *, norms: NormSet | None = None, **options: Unpack[LogKeywords]) -> Log:
    """Read an event log, for `check`, `explain` or `learn`.

    `source` is the path of a file (CSV, TSV, Parquet, XES, a workbook or JSON) or of a folder of them, a Polars or
    pandas frame, or a dict of frames by name. Columns of usual names, such as `agent`, `time` and `action`, are
    found without being named. The options are the command line's flags, and override the norms' `log` block.

    With `norms`, only the columns that they need are read, and any fault raises `InputError` at once. Without
    them, a fault that a `log` block could mend is raised when the log is used.
    """
    log = Log(source, options)
    if norms is None:
        log._prepare()
    elif not log.partitions(norms):
        log._prepare_for(norms)
    return log
