"""A scenario's results in its run folder: opened, resumed or replaced."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from normdsl.diagnostics import Diagnostic
from normdsl.files import writing
from normdsl.runner import first_release
from normdsl.runner.claim import claimed
from normdsl.runner.folder import RunFolder
from normdsl.runner.inputs import Input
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
    **options: Any,
) -> RunResult:
    """Bring `out`, or a default folder after `name`, up to date. The options are those of `run_sweep`."""
    if out is not None and not force and (old := first_release.opened(scenario, RunFolder(out))):
        return old
    inputs = [Input.of(path) for path in scenario.inputs]
    manifest = manifest_of(scenario, inputs)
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
