"""One run: a scenario's stages in order, wherever a worker happens to be."""

from __future__ import annotations

import json
import tempfile
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from normdsl.diagnostics import Diagnostic, InputError
from normdsl.files import disk_is_full, writing
from normdsl.runner.config.annotations import keys_of
from normdsl.runner.config.base import Invalid, StageConfig
from normdsl.runner.config.validate import KeyPlace, at_key
from normdsl.runner.records import RECORD, decode, encode
from normdsl.runner.scenario import PlannedRun, Scenario, Stage
from normdsl.runner.stage_kind import C, StageContext, StageResult
from normdsl.runner.supplied import Factories


@dataclass(frozen=True)
class Failure:
    """Why a run gave nothing. `refused` is true where the fault is in the input.

    `diagnostics` and `traceback` are saved. `withheld` holds the errors that may only be printed.
    """

    diagnostics: tuple[Diagnostic, ...]
    refused: bool = False
    traceback: str | None = None
    withheld: tuple[Diagnostic, ...] = ()

    @property
    def printed(self) -> tuple[Diagnostic, ...]:
        return self.withheld or self.diagnostics


@dataclass(frozen=True)
class Finished:
    """The contents of a run's files by name, and by stage the `detail` of each note, which is not among them."""

    files: dict[str, bytes]
    details: dict[str, list[str | None]]


def execute(scenario: Scenario, run: PlannedRun, using: Factories, jobs: int | None) -> Finished | Failure:
    entries: dict[str, Any] = {}
    files: dict[str, bytes] = {}
    details: dict[str, list[str | None]] = {}
    results: dict[str, Any] = {}
    with (
        writing("temporary files or Numba's cache"),
        tempfile.TemporaryDirectory(prefix="normdsl-") as scratch,
    ):
        for stage in scenario.stages:
            read: set[Path] = set()
            try:
                config = scenario.config(stage, run, results, read)
                result = _run_stage(scenario, stage, config, run, using, jobs)
                entry, contents = encode(result, stage.name, run.number)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as fault:  # A Rust library's panic is no `Exception`.
                if disk_is_full(fault):
                    raise
                failure = _failure(stage, fault)
                return _without_data(stage, fault, failure) if read else failure
            entries[stage.name] = entry
            files |= contents
            details[stage.name] = [note.detail for note in result.notes]
            if stage is not scenario.stages[-1]:
                for name in entry["files"].values():
                    Path(scratch, name).write_bytes(contents[name])
                results |= decode(entry, Path(scratch).joinpath).offered(stage.name)
    return Finished(files | {RECORD: json.dumps(entries).encode()}, details)


def _failure(stage: Stage, fault: BaseException) -> Failure:
    if isinstance(fault, InputError):
        return Failure(fault.diagnostics, refused=True)
    message = f"the stage `{stage.name}` failed: {type(fault).__name__}: {fault}"
    return Failure((Diagnostic(message),), traceback="".join(traceback.format_exception(fault)))


def _without_data(stage: Stage, fault: BaseException, failure: Failure) -> Failure:
    """Any message may quote a cell, so what is saved is built from places and names, and from no message."""
    what = "refused its input" if failure.refused else f"failed with {type(fault).__name__}"
    message = f"the stage `{stage.name}` {what}; its error may quote the data, so it is printed and not saved"
    saved = (
        Diagnostic(message, told.place, code=told.code, column=told.column) for told in failure.diagnostics
    )
    frames = (
        None
        if failure.refused
        else "".join([*traceback.format_tb(fault.__traceback__), type(fault).__name__])
    )
    return Failure(tuple(dict.fromkeys(saved)), failure.refused, frames, withheld=failure.diagnostics)


def _run_stage(
    scenario: Scenario, stage: Stage, config: StageConfig, run: PlannedRun, using: Factories, jobs: int | None
) -> StageResult:
    context = StageContext(run.seed, scenario.norms, stage.name, run.repeat, jobs, using)
    # A sum's last digit depends on how many threads share it, so every run of a sweep has one, on any worker.
    try:
        with nullcontext() if scenario.size == 1 else threadpool_limits(1):
            result = run_as_stage(stage.kind.run, config, context)
    except Invalid as problem:
        raise InputError(
            at_key(problem, KeyPlace((), None, scenario.cells[run.cell].settings(stage)))
        ) from None
    unknown = result.settings.keys() - keys_of(type(config)).keys()
    assert not unknown, f"`settings` has names that are not the stage's keys: {unknown}"
    return result


def run_as_stage(
    run: Callable[[C, StageContext], StageResult], config: C, context: StageContext
) -> StageResult:
    """Call a stage's `run`. The options that its errors and notes name are spelt as a scenario's keys."""
    try:
        result = run(config, context)
    except InputError as problem:
        raise InputError(*(told.with_keys() for told in problem.diagnostics)) from None
    return replace(result, notes=[note.with_keys() for note in result.notes])
