"""Checking a log that is split by agent over a folder of files, with one file in memory for each worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from normdsl.audit.in_memory import prepare
from normdsl.audit.options import CheckKeywords
from normdsl.audit.parts import Audits, spans_agents
from normdsl.audit.result import CheckResult
from normdsl.diagnostics import Advice, Diagnostic, InputError, Mention, counted, error, listed
from normdsl.language.core import FALSE
from normdsl.language.model import Clock, Norm, NormSet
from normdsl.logs import ids, strays
from normdsl.logs.log import Log
from normdsl.logs.strays import Stretch
from normdsl.runner.workers import Lost, map_tasks

T = TypeVar("T")


def check_partitions(
    norms: NormSet, log: Log, files: list[Log], options: CheckKeywords, jobs: int | None, cluster: str | None
) -> CheckResult:
    """Judge each of a log's files by itself, once it is known that no agent is in two of them."""
    folder = _Folder(norms, log, files, options, jobs, cluster)
    result = CheckResult(norms, folder, folder.notes)
    result.notes = tuple(_of_folder(note, log.name) for note in result.notes)
    return result


def _of_folder(note: Diagnostic, folder: str) -> Diagnostic:
    """A file's name may be its patient's, so it is printed, but not put in a report."""
    if not isinstance(note.place, str) or note.place == folder:
        return note
    return replace(note, place=folder, detail="; ".join(filter(None, [note.place, note.detail])))


@dataclass(frozen=True)
class _Outline:
    """What must be known of every file before any is judged."""

    clock: Clock
    timed: bool
    zoned: bool
    lifecycle: str | None
    census: pl.DataFrame
    agents: Mapping[str | None, pl.Series]

    @staticmethod
    def of(audits: Audits) -> _Outline:
        logs = {per: audit.histories for per, audit in audits.items()}
        one = next(iter(logs.values()))
        census = strays.joined(strays.census(log.time, log.offset, log.clock) for log in logs.values())
        return _Outline(
            one.clock,
            one.timed,
            one.zoned,
            one.lifecycle,
            census,
            {per: log.agents.cast(pl.String) for per, log in logs.items()},
        )


class _Folder:
    """A `Visit` of each file that has rows. Making one reads every file's outline, and checks that they fit."""

    def __init__(
        self,
        norms: NormSet,
        log: Log,
        files: list[Log],
        options: CheckKeywords,
        jobs: int | None,
        cluster: str | None,
    ) -> None:
        for norm in filter(spans_agents, norms):
            message = f"`{norm.name}` reads other agents, who may be in other files of {log.name}"
            raise error(message, norm.span, "check it on the log as one file")
        self.norms, self.files, self.options, self.jobs, self.cluster = norms, files, options, jobs, cluster
        self.stretch = Stretch()
        # Only agents and times are read for the outlines.
        blank = norms.with_norms(Norm(norm.name, FALSE, FALSE, norm.span, per=norm.per) for norm in norms)
        found = list(self._map(blank, _Outline.of))
        outlines = [(file, outline) for file, outline in found if isinstance(outline, _Outline)]
        empty = [reason for _, reason in found if isinstance(reason, Diagnostic)]
        if not outlines:
            raise InputError(empty[0])
        self.notes = _left_out(log, empty)
        settings = log.settings(norms)
        _check_agreement(outlines)
        _check_apart(outlines, ids_accepted=settings.text("ids") == "exact")
        self.files = [file for file, _ in outlines]
        census, clock = strays.joined(outline.census for _, outline in outlines), outlines[0][1].clock
        keeps_strays = settings.text("stray") == "keep"
        self.stretch = strays.whole_stretch(census) if keeps_strays else strays.usual_stretch(census, clock)

    def __call__(self, work: Callable[[Audits], T], /) -> Iterator[T]:
        return (result for _, result in self._map(self.norms, work) if not isinstance(result, Diagnostic))

    def _map(self, norms: NormSet, work: Callable[[Audits], T]) -> Iterator[tuple[Log, T | Diagnostic]]:
        """The result for each file, in order. An empty file gives the reason that it is."""
        options, stretch = self.options, self.stretch

        def on_file(task: tuple[int, Log]) -> T | Diagnostic:
            _, file = task
            try:
                audits = prepare(norms, file.unread(stretch), options)
            except InputError as problem:
                if problem.diagnostics[0].code == "empty-log":
                    return problem.diagnostics[0]
                raise
            return work(audits)

        waiting: dict[int, T | Diagnostic] = {}
        place = 0
        for (done, file), result in map_tasks(
            on_file, list(enumerate(self.files)), jobs=self.jobs, cluster=self.cluster
        ):
            if isinstance(result, Lost):
                raise error(f"this file could not be checked: {result.reason}", file.name, "split it further")
            waiting[done] = result
            while place in waiting:
                yield self.files[place], waiting.pop(place)
                place += 1


def _left_out(log: Log, empty: list[Diagnostic]) -> list[Diagnostic]:
    """Notes on the files of a folder that are not checked. `empty` has the reason for each that gave no steps."""
    notes = [
        replace(reason, message=f"left out this file: {reason.message}", severity="note")
        for reason in empty
        if reason.help  # it had rows, and the help says what became of them
    ]
    if others := log.other_files():
        message = f"left out {counted(len(others), 'file')} whose ending is not a table's"
        advice = "if they are CSV, let them end in `.csv`"
        notes.append(Diagnostic(message, log.name, advice, "warning", detail=listed(others, 4)))
    return notes


def _check_agreement(outlines: list[tuple[Log, _Outline]]) -> None:
    """All files must have been read in the same way."""
    first, example = outlines[0]
    for file, outline in outlines:
        if (outline.clock, outline.timed) != (example.clock, example.timed):
            raise error(f"this file's times are of another kind than those of {first.name}", file.name)
        if outline.zoned != example.zoned:
            advice = Advice("name the zone of those that have none, with ", Mention("timezone"))
            raise error(f"only one of {first.name} and {file.name} has times with offsets", help=advice)
    lifecycles = {outline.lifecycle: file.name for file, outline in outlines if outline.lifecycle}
    if len(lifecycles) > 1:
        rows = " and ".join(f"the `{value}` rows of {name}" for value, name in lifecycles.items())
        raise error(
            f"the steps would be {rows}",
            help=Advice(
                "choose with ", Mention("lifecycle", "complete"), " or ", Mention("lifecycle", "all")
            ),
        )


def _check_apart(outlines: list[tuple[Log, _Outline]], ids_accepted: bool) -> None:
    """Each history must lie in one file."""
    for per in outlines[0][1].agents:
        tables = (
            pl.DataFrame({"id": outline.agents[per], "file": place})
            for place, (_, outline) in enumerate(outlines)
        )
        everyone = pl.concat(tables)
        shared = everyone.filter(pl.col("id").is_duplicated())
        advice = (
            f"keep each {per or 'agent'}'s rows in one file, or name the files as tables in the `log` block"
        )
        if len(shared):
            shared = shared.filter(id=shared["id"][0])
            if shared["id"][0] in everyone["id"].filter(ids.pooled(everyone["id"])):
                advice = Advice(
                    "if it stands for nobody, ", Mention("pooled", "drop"), " leaves its rows out"
                )
        elif not ids_accepted and (twins := ids.case_twins(everyone["id"])):
            shared = everyone.filter(pl.col("id").is_in(twins))
            advice = Advice(
                advice, ". The two ids differ in letter case; if they are two agents, ", ids.ACCEPT
            )
        if len(shared):
            one, other = (outlines[place][0].name for place in shared["file"][:2])
            raise error(f"`{shared['id'][0]}` has rows in both {one} and {other}", help=advice)
