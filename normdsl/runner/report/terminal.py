"""What `normdsl run` prints."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from normdsl.diagnostics import Diagnostic, listed
from normdsl.report.terminal import Coloured, print_diagnostics, print_line, print_table
from normdsl.runner.report.metrics import print_metrics

if TYPE_CHECKING:
    from normdsl.runner.result import RunResult

MOST_MESSAGES = 10

_COLOURS = {True: "green", False: "red", None: "yellow"}


def print_listing(scenarios: Iterable[Mapping[str, str]]) -> None:
    print_table(["scenario", "title"], [(entry["name"], entry["title"]) for entry in scenarios], left=(0, 1))
    print_line("\nRun one with `normdsl run NAME`. `normdsl run --format json` says where their files are.")


def print_troubles(result: RunResult) -> None:
    """Notes and failures, to standard error. Runs that failed in the same way are reported once."""
    notes = sorted(result.notes, key=lambda note: note.severity == "note")
    # Many notes of one kind must not crowd out the only one of another.
    firsts = {note.code: note for note in reversed(notes)}
    shown = [note for place, note in enumerate(notes) if place < MOST_MESSAGES or firsts[note.code] is note]
    print_diagnostics(shown)
    if len(notes) > len(shown):
        print_line(f"{len(notes) - len(shown):,} more notes are in the report.", error=True)
    causes: dict[tuple[Diagnostic, ...], list[int]] = {}
    for number, failure in result.failures.items():
        causes.setdefault(failure.printed, []).append(number)
    for diagnostics, numbers in list(causes.items())[:MOST_MESSAGES]:
        runs = listed(numbers).replace("`", "")
        print_line(f"{'Runs' if len(numbers) > 1 else 'Run'} {runs} failed:", error=True)
        print_diagnostics(diagnostics)


def print_outcome(result: RunResult) -> None:
    print_line(result.scenario.title, bold=True)
    for stage in result.stages.values():
        print_metrics(stage)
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
            ". The same command tries them again.",
        )
    print_line(f"Report: {result.report}")
