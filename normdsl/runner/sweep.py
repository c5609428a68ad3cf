"""All the runs of a scenario, each saved as it finishes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from normdsl.diagnostics import Diagnostic, InputError, listed
from normdsl.runner.execute import Failure, execute
from normdsl.runner.folder import RunFolder
from normdsl.runner.inputs import Input, code_hash, on_same_inputs
from normdsl.runner.result import Invocation, RunResult
from normdsl.runner.scenario import Scenario
from normdsl.runner.workers import Lost, map_tasks


def run_sweep(
    scenario: Scenario,
    inputs: Sequence[Input],
    folder: RunFolder,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> RunResult:
    """Do the runs that are missing, failed or damaged, and write the folder's tables and `results.json`."""
    plan = scenario.plan()
    waiting = [run for run in plan if not folder.is_intact(run.number)]
    invocation = Invocation(reused=len(plan) - len(waiting))
    if damaged := [run.number for run in waiting if folder.has_files_of(run.number)]:
        message = f"runs that were damaged, and so were done again: {listed(damaged)}"
        invocation.remarks.append(Diagnostic(message, str(folder.path), severity="note", code="damaged-run"))
    progress(invocation.reused, len(plan))
    one_run = partial(execute, scenario, jobs=jobs if len(waiting) == 1 and cluster is None else 1)
    work = partial(on_same_inputs, inputs, code_hash(), one_run)
    with closing(map_tasks(work, waiting, jobs=jobs, cluster=cluster)) as outcomes:
        for done, (run, outcome) in enumerate(outcomes, invocation.reused + 1):
            if isinstance(outcome, Lost):
                invocation.failures[run.number] = Failure((Diagnostic(outcome.reason),))
            elif isinstance(outcome, Failure):
                invocation.failures[run.number] = outcome
            else:
                folder.save(run.number, outcome.files)
                invocation.details[run.number] = outcome.details
            progress(done, len(plan))
    result = RunResult(scenario, folder, invocation)
    failures = result.failures.values()
    if len(failures) == len(plan) and all(failure.refused for failure in failures):
        raise InputError(*dict.fromkeys(found for failure in failures for found in failure.printed))
    result.write()
    return result
