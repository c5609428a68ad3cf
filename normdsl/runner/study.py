"""A scenario's results in its run folder: opened, resumed or replaced."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from normdsl.diagnostics import Diagnostic
from normdsl.files import writing
from normdsl.runner import first_release
from normdsl.runner.folder import RunFolder
from normdsl.runner.inputs import Input
from normdsl.runner.locking import locked_folder
from normdsl.runner.manifest import manifest_of
from normdsl.runner.result import STATUS_NAMES, RunResult
from normdsl.runner.scenario import Scenario
from normdsl.runner.sweep import run_sweep


def run_study(
    scenario: Scenario,
    out: Path | None,
    name: str,
    write_report: Callable[[RunResult, RunFolder], None],
    *,
    force: bool,
    jobs: int | None,
    cluster: str | None,
    progress: Callable[[int, int], None],
) -> RunResult:
    """Bring the folder `out`, or else `results/NAME`, up to date with the scenario.

    Runs that are already there are reused. With `force`, all are done again in a staging folder, and the old
    results stay until every new run has finished. `jobs`, `cluster` and `progress` are those of `run_sweep`.
    """
    if out is not None and not force and (old := first_release.opened(scenario, RunFolder(out))):
        return old
    inputs = [Input.of(path) for path in scenario.inputs]
    manifest = manifest_of(scenario, inputs)
    with writing(f"to `{out or 'results'}`"), locked_folder(out, name, manifest, force=force) as home:
        staging = home.staging(manifest["fingerprint"])
        folder = staging if force or (staging.manifest and not home.is_occupied()) else home
        # The staging folder is private, since the files that it will replace may be.
        folder.path.mkdir(0o700, exist_ok=True)
        try:
            folder.begin(manifest)
            result = run_sweep(scenario, inputs, folder, jobs=jobs, cluster=cluster, progress=progress)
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
            result.invocation.remarks.append(Diagnostic(message, None, advice, "warning", "not-replaced"))
            return result
        home.replace_with(staging)
        return RunResult(scenario, home, result.invocation)
