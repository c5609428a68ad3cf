"""The report of a scenario: its outcome, each stage's part, and how to make it again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path

import polars as pl

from normdsl.diagnostics import Diagnostic, counted
from normdsl.language.model import Norm
from normdsl.report.blocks import Block, Callout, Code, Folded, Fragment, Table, Text
from normdsl.report.html import Page, note_blocks, shown
from normdsl.runner.config.base import StageConfig
from normdsl.runner.expect import STATISTICS
from normdsl.runner.folder import REPORT, Manifest
from normdsl.runner.result import RunResult
from normdsl.runner.stage_runs import StageRuns

MOST_NORMS = 50
MOST_VALUES = 12


def scenario_report(result: RunResult) -> dict[str, bytes]:
    """The page and its figures, by their paths in a run folder."""
    scenario, manifest = result.scenario, result.manifest
    subtitle = [
        counted(len(result.plan), "run"),
        f"seed {scenario.keys.seed}",
        manifest["started"][:10],
    ]
    page = Page(scenario.title, " · ".join(subtitle))
    page.add("", outcome_blocks(result))
    kinds = {stage.name: stage.kind for stage in scenario.stages}
    for name, runs in result.stages.items():
        kind = kinds[name]
        heading = kind.name.capitalize() + ("" if name == kind.name else f": {name}")
        with _figure_style() if kind.uses_matplotlib else nullcontext():
            page.add(
                heading,
                [*note_blocks(runs.notes), *kind.report(runs), *_all_metrics(runs), _settings(runs)],
                f"{name}.",
            )
    if scenario.norms.known and any(kind.lists_norms for kind in kinds.values()):
        page.add("The norms", _norms(list(scenario.norms.known.values())))
    page.add("How this was made", _provenance(manifest))
    files = {f"figures/{name}": content for name, content in page.figures.items()}
    return files | {REPORT: page.html().encode(errors="replace")}


def _figure_style() -> AbstractContextManager[None]:
    from normdsl.report.style import styled

    return styled()


def outcome_blocks(result: RunResult) -> Iterator[Block]:
    if result.scenario.keys.about:
        yield Text(result.scenario.keys.about)
    if result.failures:
        again = " Running the scenario again into this folder tries them once more." if result.folder else ""
        yield Callout(
            f"{len(result.failures):,} of {counted(len(result.plan), 'run')} failed, and are left out below.{again}",
            "bad",
        )
        rows = [
            (
                number,
                result.scenario.cells[result.plan[number - 1].cell].label,
                problem.message,
                _place(problem),
            )
            for number, failure in result.failures.items()
            for problem in failure.diagnostics
        ]
        failed = pl.DataFrame(rows, ["run", "cell", "error", "place"], orient="row")
        yield Table(failed if len(result.scenario.cells) > 1 else failed.drop("cell"), most=20)
    if result.expectations:
        yield Fragment(
            "runner/report/templates/expect.html",
            {"outcomes": result.expectations, "swept": len(result.scenario.cells) > 1},
        )


def _place(problem: Diagnostic) -> str:
    return ", ".join(filter(None, [str(problem.place or ""), problem.column and f"column {problem.column}"]))


def _all_metrics(stage: StageRuns[StageConfig]) -> Iterator[Block]:
    repeated = any(len(cell.runs) > 1 for cell in stage.cells)
    rows = []
    for cell in stage.cells:
        for name in dict.fromkeys(name for run in cell.runs for name in run.metrics):
            values = [float(value) for value in cell.metric(name) if value is not None]
            row: dict[str, str | float | None] = {"cell": cell.label} if cell.label else {}
            row["metric"] = f"{stage.name}.{name}"
            if repeated:
                row["runs with a value"] = len(values)
                row |= {
                    label: statistic(values) if values else None for label, statistic in STATISTICS.items()
                }
            else:
                row["value"] = values[0] if values else None
            rows.append(row)
    if rows:
        yield Folded("All metrics", [Table(pl.from_dicts(rows, infer_schema_length=None), most=2000)])


def _settings(stage: StageRuns[StageConfig]) -> Folded:
    """A key whose value differs between cells has each of its values."""
    values: dict[str, dict[str, None]] = {}
    for run in (cell.runs[0] for cell in stage.cells):
        # The report is for sending on, and a whole path says more of its author's machine than of the study.
        names = {key: value.name for key, value in run.config if isinstance(value, Path)}
        for key, value in {**run.settings, **names}.items():
            if value not in ([], {}):
                values.setdefault(key, {})[shown(value)] = None
    rows = [
        (key, " | ".join(islice(texts, MOST_VALUES)) + (" | ..." if len(texts) > MOST_VALUES else ""))
        for key, texts in values.items()
    ]
    title = "Settings of the first repeat" if len(stage.runs) > len(stage.cells) else "Settings"
    return Folded(title, [Table(pl.DataFrame(rows, ["key", "value"], orient="row"))])


def _norms(norms: list[Norm]) -> Iterator[Block]:
    first = f"The first {MOST_NORMS} of " if len(norms) > MOST_NORMS else ""
    wordings = [Fragment("named.html", {"norm": norm}) for norm in norms[:MOST_NORMS]]
    yield Folded(f"{first}{counted(len(norms), 'norm')} in plain English", wordings)


def _provenance(manifest: Manifest) -> Iterator[Block]:
    yield Text(
        "Made with " + ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()) + "."
    )
    if manifest["set"]:
        yield Text(
            "Changed from the file: " + ", ".join(f"`{override}`" for override in manifest["set"]) + "."
        )
    if "using" in manifest:
        yield Table(pl.DataFrame(list(manifest["using"].items()), ["name", "Python object"], orient="row"))
    if manifest["inputs"]:
        rows = [(Path(entry["path"]).name, entry["sha256"][:16]) for entry in manifest["inputs"]]
        yield Table(pl.DataFrame(rows, ["input", "start of its SHA-256"], orient="row"))
    for source in reversed(manifest["sources"]):
        yield Folded(Path(source["name"]).name, [Code(source["text"])])
