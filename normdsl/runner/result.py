"""The results of a scenario, read from its run folder or from memory, and the tables and JSON made from them."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import polars as pl

from normdsl.diagnostics import Diagnostic, error, listed, suggest
from normdsl.display import Displayed
from normdsl.files import write_whole
from normdsl.runner.config.base import StageConfig
from normdsl.runner.config.values import references
from normdsl.runner.execute import Failure
from normdsl.runner.expect import compare
from normdsl.runner.folder import REPORT, RESULTS, RUNS_TABLE, Manifest, RunFolder
from normdsl.runner.frames import is_frame, scan, stacked
from normdsl.runner.held import RunFile
from normdsl.runner.memory import RunMemory
from normdsl.runner.records import diagnostic_json
from normdsl.runner.scenario import PlannedRun, Scenario
from normdsl.runner.stage_runs import Cell, Parameter, Run, StageRuns

STATUS_NAMES = {0: "passed", 1: "expect failed", 3: "runs failed"}


class ExpectJson(TypedDict):
    """One `expect` in one cell, in `results.json`."""

    expect: str
    parameters: Mapping[str, Parameter]
    left: float | None
    right: float | None
    passed: bool | None


class RunJson(TypedDict):
    """One run in `results.json`. Only a failed run has `errors` and `traceback`."""

    run: int
    repeat: int
    seed: int
    parameters: Mapping[str, Parameter]
    status: str
    metrics: dict[str, float | None]
    settings: dict[str, Mapping[str, object]]
    notes: list[Mapping[str, object]]
    errors: NotRequired[list[Mapping[str, object]]]
    traceback: NotRequired[str | None]


class ResultsJson(TypedDict):
    """The whole of `results.json`."""

    title: str
    status: str
    using: NotRequired[dict[str, str]]
    expect: list[ExpectJson]
    runs: list[RunJson]


@dataclass(frozen=True)
class ExpectResult:
    """One `expect` in one cell. `passed` is None where some of the cell's runs failed."""

    text: str
    label: str
    parameters: Mapping[str, Parameter]
    left: float | None
    right: float | None
    right_is_literal: bool
    passed: bool | None

    @property
    def word(self) -> str:
        """The outcome in words."""
        return {True: "passed", False: "failed", None: "not settled"}[self.passed]

    @property
    def found(self) -> str:
        """The left side, and the right one too unless it was written as a number."""
        # Four digits, or as many more as it takes to tell the sides apart.
        for digits in range(4, 18):
            left, right = (_rounded(side, digits) for side in (self.left, self.right))
            if left != right or self.left == self.right:
                break
        return left if self.right_is_literal else f"{left} against {right}"


def _rounded(value: float | None, digits: int) -> str:
    if value is None:
        return "no value"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


@dataclass
class Invocation:
    """What one call of `normdsl.run` knows of a sweep, beyond what the folder holds.

    `failures` and `details` are by run number. `details` has, by stage, the `detail` of each note, which may
    quote the data and so is never saved.
    """

    reused: int = 0
    failures: dict[int, Failure] = field(default_factory=dict)
    details: dict[int, Mapping[str, Sequence[str | None]]] = field(default_factory=dict)
    remarks: list[Diagnostic] = field(default_factory=list)
    """Notes about the folder itself."""


class RunResult(Displayed, ABC):
    """The results of a scenario, as `normdsl.run` returns them.

    Start with `metrics`, `table(name)`, `expectations` and `save_report(path)`. Where there is a run folder,
    tables are read from it when they are asked for, so it must still hold these results then.
    """

    folder: Path | None = None
    """The run folder, with the report, `results.json`, the tables and each run's files. None for memory."""
    report: Path | None = None
    """The path of the HTML report in the run folder. None for memory."""

    def __init__(
        self, scenario: Scenario, store: RunFolder | RunMemory, manifest: Manifest, invocation: Invocation
    ) -> None:
        self.manifest = manifest
        """What the results were made from, as in `manifest.json`."""
        self.scenario = scenario
        """The scenario as it was run, after any overrides."""
        self.invocation = invocation
        """What this call found out that the folder does not keep."""
        self.failures = dict(sorted(invocation.failures.items()))
        """Why each failed run gave nothing, by run number. The next call on the folder tries them again."""
        self.reused = invocation.reused
        """How many runs were already in the folder, and so were not done again."""
        self.plan = scenario.plan()
        """Every run in order, finished or not, with its number, cell, repeat and seed."""
        self._resolved = (self.folder or Path()).resolve()
        with self._reading():
            self._runs = {
                run.number: self._load(store, run) for run in self.plan if run.number not in self.failures
            }

    def _reading(self) -> AbstractContextManager[None]:
        """Surrounds each reading of the runs' files."""
        return nullcontext()

    def _load(self, store: RunFolder | RunMemory, run: PlannedRun) -> dict[str, Run[StageConfig]]:
        saved, loaded = store.load(run.number), {}
        results: dict[str, object] = {}
        for stage in self.scenario.stages:
            config, own = self.scenario.config(stage, run, results), saved[stage.name]
            details = self.invocation.details.get(run.number, {}).get(stage.name, ())
            loaded[stage.name] = Run(
                number=run.number,
                repeat=run.repeat,
                seed=run.seed,
                config=config,
                metrics=own.metrics,
                values=own.values,
                notes=[replace(note, detail=detail) for note, detail in zip_longest(own.notes, details)],
                tables=own.tables,
                files=own.files,
                settings=_settings(config, own.settings, self._resolved),
            )
            results |= own.offered(stage.name)
        return loaded

    def __repr__(self) -> str:
        return (
            f"<RunResult {self.scenario.title!r}: {STATUS_NAMES[self.status]}, in {self.folder or 'memory'}>"
        )

    @abstractmethod
    def report_html(self) -> str:
        """The report, as one page that holds its own figures."""

    def save_report(self, path: str | Path) -> Path:
        """Write the report to an HTML file, and return its path."""
        target = Path(path).expanduser()
        write_whole(target, self.report_html())
        return target

    @property
    def status(self) -> int:
        """The exit status of `normdsl run`: 3 if a run failed, or else 1 if an `expect` failed, or else 0."""
        if self.failures:
            return 3
        return 0 if all(outcome.passed for outcome in self.expectations) else 1

    @cached_property
    def _finished_by_cell(self) -> list[list[int]]:
        numbers: list[list[int]] = [[] for _ in self.scenario.cells]
        for run in self.plan:
            if run.number in self._runs:
                numbers[run.cell].append(run.number)
        return numbers

    @cached_property
    def stages(self) -> dict[str, StageRuns[StageConfig]]:
        """Each stage's finished runs, grouped by the cells of the sweep, by its name. Empty if no run finished."""
        stages: dict[str, StageRuns[StageConfig]] = {}
        if not self._runs:
            return stages
        for stage in self.scenario.stages:
            cells = [
                Cell(cell.parameters, cell.label, [self._runs[number][stage.name] for number in numbers])
                for cell, numbers in zip(self.scenario.cells, self._finished_by_cell, strict=True)
                if numbers
            ]
            stages[stage.name] = StageRuns(stage.name, self.scenario.norms, cells, dict(stages))
        return stages

    def _metrics(self, number: int) -> dict[str, float | None]:
        stages = self._runs.get(number, {}).items()
        return {f"{stage}.{name}": value for stage, run in stages for name, value in run.metrics.items()}

    @cached_property
    def expectations(self) -> list[ExpectResult]:
        """The outcome of each `expect` in each cell of the sweep, in the scenario's order."""
        outcomes = []
        for expect in self.scenario.expects:
            text = " ".join(expect.span.text.split()).removeprefix("expect").strip()
            literal = not any(references(expect.right))
            for cell, numbers in zip(self.scenario.cells, self._finished_by_cell, strict=True):
                found = compare(expect, [self._metrics(number) for number in numbers])
                passed = found.holds if len(numbers) == self.scenario.keys.repeat else None
                outcomes.append(
                    ExpectResult(text, cell.label, cell.parameters, found.left, found.right, literal, passed)
                )
        return outcomes

    @property
    def notes(self) -> list[Diagnostic]:
        """The warnings and notes about the folder, and then those of all the runs, each once."""
        of_runs = (note for stage in self.stages.values() for note in stage.notes)
        return list(dict.fromkeys([*self.invocation.remarks, *of_runs]))

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row for each run: `run`, `repeat`, `seed`, `finished`, the swept keys, and every metric."""
        parameters = [cell.parameters for cell in self.scenario.cells]
        rows = []
        for run in self.plan:
            metrics = self._metrics(run.number)
            row = {
                "run": run.number,
                "repeat": run.repeat,
                "seed": run.seed,
                "finished": run.number in self._runs,
            }
            # A metric may have the name of a swept key, and then both are kept.
            swept = parameters[run.cell]
            rows.append(
                row
                | swept
                | {f"{name} (metric)" if name in swept else name: metrics[name] for name in metrics}
            )
        return pl.from_dicts(rows, infer_schema_length=None, strict=False)

    def table(self, name: str) -> pl.DataFrame:
        """The table `STAGE.TABLE` of all finished runs, one below another, told apart by the column `run`.

        A file that holds a frame, such as `induction.history`, is read in the same way. Raises `InputError` if
        there is no such table, or if the folder now holds other results.
        """
        files = {
            name: of_runs for name, of_runs in self._files.items() if all(map(is_frame, of_runs.values()))
        }
        self._check_name(name, "table", self._tables | files)
        with self._reading():
            if name in self._tables:
                return stacked(map(scan, self._tables[name].values())).collect()
            return stacked(
                scan(file).select(pl.lit(number, pl.Int64).alias("run"), pl.exclude("run"))
                for number, file in files[name].items()
            ).collect()

    def file(self, name: str, run: int | None = None) -> pl.DataFrame | str:
        """One run's own file `STAGE.FILE`: a frame, as for `induction.history`, or text, as for `learn.file`.

        `run` is its number in `metrics`, and may be left out if the scenario has only one. Raises `InputError` if
        there is no such file, or if the folder now holds other results.
        """
        self._check_name(name, "file", self._files)
        number = 1 if run is None and len(self.plan) == 1 else run
        if number is None or number not in self._files[name]:
            problem = (
                f"say which run's `{name}`, with `run=`" if run is None else f"run {run!r} has no `{name}`"
            )
            raise error(problem, help=f"the runs that have one are {listed(self._files[name])}")
        file = self._files[name][number]
        with self._reading():
            return scan(file).collect() if is_frame(file) else file.read_text(encoding="utf-8")

    def _check_name(self, name: str, noun: str, known: Collection[str]) -> None:
        if name in known:
            return
        if self._runs:
            advice = suggest(name, known, f"the {noun}s are {listed(known)}" if known else None)
        else:
            advice = f"every run failed; in the first, {self.failures[1].printed[0].message}"
        raise error(f"there is no {noun} `{name}`", help=advice)

    @cached_property
    def _tables(self) -> dict[str, dict[int, RunFile]]:
        return self._by_name(lambda run: run.tables)

    @cached_property
    def _files(self) -> dict[str, dict[int, RunFile]]:
        return self._by_name(lambda run: {name.partition(".")[0]: file for name, file in run.files.items()})

    def _by_name(
        self, files_of: Callable[[Run[StageConfig]], Mapping[str, RunFile]]
    ) -> dict[str, dict[int, RunFile]]:
        """By `STAGE.NAME`, and then by the run's number."""
        parts: dict[str, dict[int, RunFile]] = {}
        for number, stages in self._runs.items():
            for stage, run in stages.items():
                for name, file in files_of(run).items():
                    parts.setdefault(f"{stage}.{name}", {})[number] = file
        return parts

    def as_json(self) -> ResultsJson:
        """The contents of `results.json`: each `expect`, and each run's settings, metrics, notes and errors."""
        expects: list[ExpectJson] = [
            {
                "expect": outcome.text,
                "parameters": outcome.parameters,
                "left": _finite(outcome.left),
                "right": _finite(outcome.right),
                "passed": outcome.passed,
            }
            for outcome in self.expectations
        ]
        runs = [self._run_json(run) for run in self.plan]
        contents: ResultsJson = {
            "title": self.scenario.title,
            "status": STATUS_NAMES[self.status],
            "expect": expects,
            "runs": runs,
        }
        if "using" in self.manifest:
            contents["using"] = self.manifest["using"]
        return contents

    def _run_json(self, run: PlannedRun) -> RunJson:
        stages, failure = self._runs.get(run.number, {}), self.failures.get(run.number)
        entry: RunJson = {
            "run": run.number,
            "repeat": run.repeat,
            "seed": run.seed,
            "parameters": self.scenario.cells[run.cell].parameters,
            "status": "failed" if failure else "finished",
            "metrics": {name: _finite(value) for name, value in self._metrics(run.number).items()},
            "settings": {name: stage.settings for name, stage in stages.items()},
            "notes": [diagnostic_json(note) for stage in stages.values() for note in stage.notes],
        }
        if failure:
            entry["errors"] = [diagnostic_json(problem) for problem in failure.diagnostics]
            entry["traceback"] = failure.traceback
        return entry


class MemoryResult(RunResult):
    """Results that have no folder. The report is drawn by `draw`, when it is first asked for."""

    def __init__(
        self, scenario: Scenario, memory: RunMemory, manifest: Manifest, invocation: Invocation, draw: Draw
    ) -> None:
        super().__init__(scenario, memory, manifest, invocation)
        self._draw = draw

    def report_html(self) -> str:
        return self._html

    @cached_property
    def _html(self) -> str:
        return self._draw(self)[REPORT].decode()


class FolderResult(RunResult):
    """Results in a run folder."""

    folder: Path
    report: Path

    def __init__(self, scenario: Scenario, folder: RunFolder, invocation: Invocation) -> None:
        assert folder.manifest
        self._folder, self.folder, self.report = folder, folder.path, folder.path / REPORT
        super().__init__(scenario, folder, folder.manifest, invocation)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A result outlives the folder's lock, and must not pass off a later command's files as its own."""
        try:
            yield
        finally:
            if RunFolder(self._resolved).fingerprint != self._folder.fingerprint:
                advice = "run the scenario again, into a folder of its own"
                raise error(f"`{self.folder}` no longer holds these results", help=advice) from None

    def report_html(self) -> str:
        with self._reading():
            return (self._resolved / REPORT).read_text(encoding="utf-8")

    def write(self) -> None:
        """Write the combined tables and `results.json`. `normdsl.run` does this while it holds the folder's lock."""
        tables = {
            f"tables/{name}.parquet": stacked(map(scan, files.values()))
            for name, files in self._tables.items()
        }
        tables[RUNS_TABLE] = self.metrics.lazy()
        self._folder.declare_outputs([*tables, RESULTS])
        for name, table in tables.items():
            with self._folder.output(name) as draft:
                table.sink_parquet(draft)
        with self._folder.output(RESULTS) as draft:
            draft.write_text(json.dumps(self.as_json(), indent=2) + "\n", encoding="utf-8")


Draw = Callable[[RunResult], Mapping[str, bytes]]
"""Makes the report and its figures, by their paths in a run folder."""


def _settings(config: StageConfig, in_effect: Mapping[str, object], folder: Path) -> dict[str, object]:
    given = json.loads(config.model_dump_json(by_alias=True, warnings=False, fallback=str))
    # An earlier stage's file is named from the run folder, which may move.
    own_files = {
        key: value.relative_to(folder).as_posix()
        for key, value in config
        if isinstance(value, Path) and value.is_relative_to(folder / "runs")
    }
    settings: dict[str, object] = _without_nulls(given | own_files | dict(in_effect))
    return settings


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
