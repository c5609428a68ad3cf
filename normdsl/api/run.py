"""`normdsl.run`: from a scenario to its run folder."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from normdsl.language.loader import load
from normdsl.runner.bundled import find_scenario
from normdsl.runner.compiler import compile_scenario

if TYPE_CHECKING:
    from normdsl.runner.result import RunResult


def run(
    scenario: str | Path,
    out: str | Path | None = None,
    *,
    set: Mapping[str, Any] | Sequence[str] = (),
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    force: bool = False,
    progress: bool = False,
) -> RunResult:
    """Run a scenario file, or a bundled scenario by name, going on from the runs that `out` already holds.

    The keywords are the flags of `normdsl run`. `set` is `{"induction.steps": 500}`, where a string is read
    as on the command line, or a list of `KEY=VALUE`. A failed run or `expect` shows in the result's `status`.
    """
    if isinstance(set, Mapping):
        set = [f"{key}={_written(value)}" for key, value in set.items()]
    overrides = [*([set] if isinstance(set, str) else set), *([] if seed is None else [f"seed={seed}"])]
    path = find_scenario(scenario)
    compiled = compile_scenario(load(path), overrides)

    # A mistake in the scenario is reported without waiting for these.
    from normdsl.report.progress import progress_bar
    from normdsl.runner.report.page import write_scenario_report
    from normdsl.runner.study import run_study

    with progress_bar(progress) as advance:
        return run_study(
            compiled,
            None if out is None else Path(out).expanduser(),
            path.stem,
            write_scenario_report,
            force=force,
            jobs=jobs,
            cluster=cluster,
            progress=advance,
        )


def _written(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=lambda item: getattr(item, "tolist", item.__str__)())
