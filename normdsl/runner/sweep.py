"""The runs of a scenario, each saved as it finishes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from normdsl.diagnostics import Diagnostic, InputError
from normdsl.runner.execute import Failure, Finished, execute
from normdsl.runner.inputs import Input, code_hash, on_same_inputs
from normdsl.runner.result import Invocation
from normdsl.runner.scenario import PlannedRun, Scenario
from normdsl.runner.supplied import Factories
from normdsl.runner.workers import Lost, map_tasks


@dataclass(frozen=True)
class Sweep:
    """A scenario, the factories that it may name, and where to run it.

    `progress` is called with the number of runs that are done, and their total.
    """

    scenario: Scenario
    using: Factories
    jobs: int | None
    cluster: str | None
    progress: Callable[[int, int], None]

    def run(
        self,
        waiting: Sequence[PlannedRun],
        inputs: Sequence[Input],
        save: Callable[[int, Mapping[str, bytes]], None],
    ) -> Invocation:
        """Do the runs that are `waiting`. Raises `InputError` if all the scenario's runs refuse their input."""
        total = self.scenario.size
        invocation = Invocation(reused=total - len(waiting))
        self.progress(invocation.reused, total)
        jobs = self.jobs if len(waiting) == 1 and self.cluster is None else 1
        one_run = partial(_execute, self.scenario, self._factories(len(waiting)), jobs)
        work = partial(on_same_inputs, inputs, code_hash(), one_run)
        with closing(map_tasks(work, waiting, jobs=self.jobs, cluster=self.cluster)) as outcomes:
            for done, (run, outcome) in enumerate(outcomes, invocation.reused + 1):
                if isinstance(outcome, Lost):
                    invocation.failures[run.number] = Failure((Diagnostic(outcome.reason),))
                elif isinstance(outcome, Failure):
                    invocation.failures[run.number] = outcome
                else:
                    save(run.number, outcome.files)
                    invocation.details[run.number] = outcome.details
                self.progress(done, total)
        failures = [failure for _, failure in sorted(invocation.failures.items())]
        if len(failures) == total and all(failure.refused for failure in failures):
            raise InputError(*dict.fromkeys(found for failure in failures for found in failure.printed))
        return invocation

    def _factories(self, waiting: int) -> Callable[[], Factories]:
        """What gives a run its factories. A scenario's only run gets the user's own, to look into afterwards."""
        own: Callable[[], Factories] = partial(dict, self.using)
        if not self.using or not waiting or (self.scenario.size == 1 and self.cluster is None):
            return own
        from normdsl.runner.copies import Copier

        try:
            return Copier.of(self.using)
        except InputError:
            if self.jobs == 1 and self.cluster is None:
                return own
            raise


def _execute(
    scenario: Scenario, factories: Callable[[], Factories], jobs: int | None, run: PlannedRun
) -> Finished | Failure:
    return execute(scenario, run, factories(), jobs)
