"""What `normdsl run` prints."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from normdsl.diagnostics import Diagnostic, listed
from normdsl.report.terminal import Coloured, print_diagnostics, print_line, print_table

if TYPE_CHECKING:
    from normdsl.runs.outcome import RunResult
    from normdsl.runs.results import Cell, StageRuns

MOST_METRICS = 14
MOST_CELLS = 24
MOST_MESSAGES = 10

_COLOURS = {True: "green", False: "red", None: "yellow"}


def print_listing(scenarios: Iterable[Mapping[str, str]]) -> None:
    print_table(["scenario", "title"], [(entry["name"], entry["title"]) for entry in scenarios], left=(0, 1))
    print_line("\nRun one with `normdsl run NAME`. `normdsl run --format json` says where their files are.")


def print_troubles(result: RunResult) -> None:
    """Notes and failures, to standard error. Runs that failed in the same way are reported once."""
    notes = sorted(result.notes, key=lambda note: note.severity == "note")
    print_diagnostics(notes[:MOST_MESSAGES])
    if len(notes) > MOST_MESSAGES:
        print_line(f"{len(notes) - MOST_MESSAGES:,} more notes are in the report.", error=True)
    causes: dict[tuple[Diagnostic, ...], list[int]] = {}
    for number, failure in result.failures.items():
        causes.setdefault(failure.diagnostics, []).append(number)
    for diagnostics, numbers in list(causes.items())[:MOST_MESSAGES]:
        runs = listed(numbers).replace("`", "")
        print_line(f"{'Runs' if len(numbers) > 1 else 'Run'} {runs} failed:", error=True)
        print_diagnostics(diagnostics)


def print_outcome(result: RunResult) -> None:
    print_line(result.scenario.title, bold=True)
    for stage in result.stages.values():
        print_line()
        _print_metrics(stage)
    if result.expectations:
        print_line()
    for outcome in result.expectations:
        where = f", where {outcome.label}" if outcome.label else ""
        word = Coloured(outcome.word, _COLOURS[outcome.passed])
        print_line(word, f": expect {outcome.text} (found {outcome.found}{where})")
    print_line()
    if result.reused:
        print_line(f"{result.reused:,} of {len(result.plan):,} runs were already in the folder.")
    if result.failures:
        failed = f"{len(result.failures):,} of {len(result.plan):,} runs failed"
        print_line(
            Coloured(failed, "red"),
            ". Their errors are in results.json, and the same command tries them again.",
        )
    print_line(f"Report: {result.report}")


def _print_metrics(stage: StageRuns[Any]) -> None:
    """The first metrics that the stage lists, with a column for each cell unless those are many."""
    order = {pattern.partition(".")[0]: place for place, pattern in enumerate(stage.runs[0].config.METRICS)}
    everywhere = [name for name in stage.runs[0].metrics if all(name in run.metrics for run in stage.runs)]
    names = sorted(everywhere, key=lambda name: order.get(name.partition(".")[0], len(order)))
    heading = stage.name + (" (medians)" if len(stage.runs) > len(stage.cells) else "")
    if len(stage.cells) <= 3:
        shown, cells = names[:MOST_METRICS], stage.cells
        rows = [(name, *(_median(cell, name) for cell in cells)) for name in shown]
        print_table([heading, *(cell.label for cell in cells)], rows)
    else:
        shown, cells = names[:4], stage.cells[:MOST_CELLS]
        print_table(
            [heading, *shown], [(cell.label, *(_median(cell, name) for name in shown)) for cell in cells]
        )
    if len(shown) < len(names) or len(cells) < len(stage.cells):
        print_line("... and more in the report")


def _median(cell: Cell[Any], name: str) -> float | str:
    """Blank unless every run has a value, as leaving out the others would flatter the result."""
    values = [value for value in cell.metric(name) if value is not None]
    if len(values) < len(cell.runs):
        return "-"
    median = statistics.median(values)
    return round(median) if 1000 <= abs(median) < 1e12 else median
