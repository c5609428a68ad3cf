"""One run: a scenario's stages in order, wherever a worker happens to be."""

from __future__ import annotations

import importlib
import json
import tempfile
import traceback
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from normdsl.configs.base import Invalid
from normdsl.configs.kinds import config_class, keys_of
from normdsl.configs.scenario import PlannedRun, Scenario, Stage
from normdsl.configs.validate import Place, at_key
from normdsl.diagnostics import Diagnostic, InputError
from normdsl.runs.records import RECORD, decode, encode
from normdsl.runs.stage import StageContext, StageResult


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


def execute(scenario: Scenario, run: PlannedRun, jobs: int | None = 1) -> dict[str, bytes] | Failure:
    """The contents of the run's files by name."""
    entries: dict[str, Any] = {}
    files: dict[str, bytes] = {}
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(prefix="normdsl-") as scratch:
        for stage in scenario.stages:
            try:
                result = _run_stage(scenario, stage, run, results, jobs)
                entry, contents = encode(result, stage.name, run.number)
            except Exception as fault:
                return _failure(stage, fault)
            entries[stage.name] = entry
            files |= contents
            if stage is not scenario.stages[-1]:
                for name in entry["files"].values():
                    Path(scratch, name).write_bytes(contents[name])
                results |= decode(entry, Path(scratch)).offered(stage.name)
    return files | {RECORD: json.dumps(entries).encode()}


def _failure(stage: Stage, fault: Exception) -> Failure:
    if isinstance(fault, InputError):
        failure = Failure(fault.diagnostics, refused=True)
    else:
        message = f"the stage `{stage.name}` failed: {type(fault).__name__}: {fault}"
        failure = Failure((Diagnostic(message),), traceback=traceback.format_exc())
    if not config_class(stage.kind).CONFIDENTIAL:
        return failure
    message = f"the stage `{stage.name}` failed; its error may quote the data, so it is printed and not saved"
    frames = failure.traceback and "".join(traceback.format_tb(fault.__traceback__))
    saved = Diagnostic(message, failure.diagnostics[0].place)
    return Failure((saved,), failure.refused, frames, withheld=failure.diagnostics)


def _run_stage(
    scenario: Scenario, stage: Stage, run: PlannedRun, results: dict[str, Any], jobs: int | None
) -> StageResult:
    config = scenario.config(stage, run, results)
    module = importlib.import_module(f"normdsl.runs.stages.{stage.kind}")
    context = StageContext(run.seed, scenario.norms, stage.name, run.repeat, jobs)
    # A sum's last digit depends on how many threads share it, so every run of a sweep has one, on any worker.
    alone = len(scenario.cells) * scenario.keys.repeat == 1
    try:
        with nullcontext() if alone else threadpool_limits(1):
            result: StageResult = module.run(config, context)
    except Invalid as problem:
        raise InputError(at_key(problem, Place((), None, scenario.cells[run.cell].settings(stage)))) from None
    unknown = result.settings.keys() - keys_of(type(config)).keys()
    assert not unknown, f"`settings` has names that are not the stage's keys: {unknown}"
    return result
