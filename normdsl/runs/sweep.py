"""All the runs of a scenario, each saved as it finishes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import partial

from normdsl.configs.scenario import Scenario
from normdsl.diagnostics import Diagnostic, InputError
from normdsl.runs.execute import Failure, execute
from normdsl.runs.folder import RunFolder
from normdsl.runs.outcome import RunResult
from normdsl.runs.workers import Lost, map_tasks


def run_sweep(
    scenario: Scenario,
    folder: RunFolder,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> RunResult:
    """Do the runs that the folder lacks, failed ones among them, and write its tables and `results.json`."""
    plan, finished = scenario.plan(), folder.finished()
    waiting = [run for run in plan if run.number not in finished]
    failures: dict[int, Failure] = {}
    reused = len(plan) - len(waiting)
    progress(reused, len(plan))
    work = partial(execute, scenario, jobs=jobs if len(waiting) == 1 and cluster is None else 1)
    with closing(map_tasks(work, waiting, jobs=jobs, cluster=cluster)) as outcomes:
        for done, (run, outcome) in enumerate(outcomes, reused + 1):
            if isinstance(outcome, Lost):
                failures[run.number] = Failure((Diagnostic(outcome.reason),))
            elif isinstance(outcome, Failure):
                failures[run.number] = outcome
            else:
                folder.save(run.number, outcome)
            progress(done, len(plan))
    failures = dict(sorted(failures.items()))
    if len(failures) == len(plan) and all(failure.refused for failure in failures.values()):
        raise InputError(*dict.fromkeys(found for failure in failures.values() for found in failure.printed))
    result = RunResult(scenario, folder, failures, reused)
    result.write()
    return result
