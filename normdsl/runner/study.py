"""A scenario's results: opened, resumed or replaced in its run folder, or else kept in memory."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from normdsl.diagnostics import Diagnostic, listed
from normdsl.files import writing
from normdsl.runner import first_release
from normdsl.runner.folder import RunFolder
from normdsl.runner.inputs import Input
from normdsl.runner.locking import locked_folder
from normdsl.runner.manifest import manifest_of
from normdsl.runner.memory import RunMemory
from normdsl.runner.result import STATUS_NAMES, Draw, FolderResult, MemoryResult, RunResult
from normdsl.runner.supplied import stamp_of
from normdsl.runner.sweep import Sweep


def run_in_memory(sweep: Sweep, draw: Draw) -> RunResult:
    """Do every run, and leave no file behind."""
    scenario, memory = sweep.scenario, RunMemory()
    inputs = [Input.of(path) for path in scenario.inputs]
    manifest = manifest_of(scenario, inputs, sweep.using)
    return MemoryResult(scenario, memory, manifest, sweep.run(scenario.plan(), inputs, memory.save), draw)


def run_in_folder(sweep: Sweep, draw: Draw, out: Path | None, name: str, *, force: bool) -> RunResult:
    """Bring the folder `out`, or else `results/NAME`, up to date with the scenario.

    Runs that are already there are reused. With `force`, all are done again in a staging folder, and the old
    results stay until every new run has finished.
    """
    scenario, using = sweep.scenario, sweep.using
    if (
        out is not None
        and not force
        and not using
        and (old := first_release.opened(scenario, RunFolder(out)))
    ):
        return old
    inputs = [Input.of(path) for path in scenario.inputs]
    stamp = stamp_of(using) if using else None
    manifest = manifest_of(scenario, inputs, using, stamp.sha256 if stamp else None)
    with writing(f"to `{out or 'results'}`"), locked_folder(out, name, manifest, force=force) as home:
        staging = home.staging(manifest["fingerprint"])
        folder = staging if force or (staging.manifest and not home.is_occupied()) else home
        # The staging folder is private, since the files that it will replace may be.
        folder.path.mkdir(0o700, exist_ok=True)
        try:
            folder.begin(manifest)
            result = _completed(sweep, inputs, folder)
            result.invocation.remarks += stamp.notes if stamp else []
            result.write()
            files = draw(result)
            folder.declare_outputs(files)
            for file, content in files.items():
                with folder.output(file) as draft:
                    draft.write_bytes(content)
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
        return FolderResult(scenario, home, result.invocation)


def _completed(sweep: Sweep, inputs: Sequence[Input], folder: RunFolder) -> FolderResult:
    """Do the runs that are missing, failed or damaged."""
    waiting = [run for run in sweep.scenario.plan() if not folder.is_intact(run.number)]
    damaged = [run.number for run in waiting if folder.has_files_of(run.number)]
    invocation = sweep.run(waiting, inputs, folder.save)
    if damaged:
        message = f"runs that were damaged, and so were done again: {listed(damaged)}"
        invocation.remarks.append(Diagnostic(message, str(folder.path), severity="note", code="damaged-run"))
    return FolderResult(sweep.scenario, folder, invocation)
