"""A scenario's results in its run folder: opened, resumed or replaced."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from normdsl.configs.scenario import Scenario
from normdsl.diagnostics import Diagnostic
from normdsl.files import writing
from normdsl.runs.claim import claimed
from normdsl.runs.folder import Manifest, RunFolder
from normdsl.runs.inputs import Input
from normdsl.runs.manifest import manifest_of, study_of
from normdsl.runs.outcome import STATUS_NAMES, RunResult, Sitting
from normdsl.runs.sweep import run_sweep


def run_study(
    scenario: Scenario,
    out: Path | None,
    name: str,
    write_report: Callable[[RunResult, RunFolder], None],
    *,
    force: bool,
    **options: Any,
) -> RunResult:
    """Bring `out`, or a default folder after `name`, up to date. The options are those of `run_sweep`."""
    inputs = [Input.of(path) for path in scenario.inputs]
    manifest = manifest_of(scenario, inputs)
    if out is not None and not force and (opened := _of_unrecorded_code(scenario, manifest, RunFolder(out))):
        return opened
    with writing(f"to `{out or 'results'}`"), claimed(out, name, manifest, force=force) as home:
        successor = home.successor(manifest["fingerprint"])
        folder = successor if force or (successor.manifest and not home.is_occupied()) else home
        # The successor is private, since the files that it will replace may be.
        folder.path.mkdir(0o700, exist_ok=True)
        try:
            folder.begin(manifest)
            result = run_sweep(scenario, inputs, folder, **options)
            write_report(result, folder)
            folder.end(STATUS_NAMES[result.status])
        except BaseException:
            with suppress(OSError):
                if not folder.is_occupied():
                    folder.abandon()
            raise
        if folder is home:
            return result
        if result.failures and home.is_occupied():
            message = f"what `{home.path}` held is kept, since not every new run finished"
            advice = "the same command tries the failed runs again, and replaces it once they finish"
            result.sitting.remarks.append(Diagnostic(message, None, advice, "warning", "not-replaced"))
            return result
        home.replace_with(successor)
        return RunResult(scenario, home, result.sitting)


def _of_unrecorded_code(scenario: Scenario, manifest: Manifest, folder: RunFolder) -> RunResult | None:
    """A finished folder of the first release, as it stands. Nothing in it is changed."""
    if not folder.manifest or "code" in folder.manifest or study_of(folder.manifest) != study_of(manifest):
        return None
    plan, stages = scenario.plan(), [stage.name for stage in scenario.stages]
    if not all(folder.is_intact(run.number, stages) for run in plan):
        return None
    message = "these results were made by an earlier release of normdsl, and this one's may differ"
    advice = "to work them out again, choose another folder with `--out`, or replace them with `--force`"
    remark = Diagnostic(message, str(folder.path), advice, "warning", "earlier-release")
    return RunResult(scenario, folder, Sitting(reused=len(plan), remarks=[remark]))
