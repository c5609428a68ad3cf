"""The result of `test`, as text and as JSON."""

from __future__ import annotations

from normdsl.audit.examples import ExamplesResult, UnmetExpectation
from normdsl.audit.report.terminal import print_timeline
from normdsl.diagnostics import listed
from normdsl.report.terminal import Coloured, print_diagnostics, print_line

MOST_NAMED = 40


def print_result(result: ExamplesResult) -> None:
    for outcome in result.outcomes:
        word = Coloured("failed", "red") if outcome.failures else Coloured("passed", "green")
        print_line(word, f": {outcome.example.title}")
    for outcome in result.outcomes:
        for failure in outcome.failures:
            print_line(f"\n{outcome.example.title}", bold=True)
            print_diagnostics([failure.diagnostic], error=False)
            for timeline in failure.timelines:
                print_timeline(timeline)
    if result.outcomes:
        print_line()
    for lack, names in result.gaps.items():
        print_line(Coloured(lack, "yellow"), f" {listed(names, MOST_NAMED)}.")
    print_line(result.summary, bold=True)


def as_json(result: ExamplesResult) -> dict[str, object]:
    examples = [
        {
            "title": outcome.example.title,
            "file": outcome.example.span.source.name,
            "line": outcome.example.span.line,
            "passed": not outcome.failures,
            "failures": list(map(_failure, outcome.failures)),
        }
        for outcome in result.outcomes
    ]
    return {
        "examples": examples,
        "never_satisfied": result.never_satisfied,
        "never_violated": result.never_violated,
    }


def _failure(failure: UnmetExpectation) -> dict[str, object]:
    return {
        "norm": failure.expectation.norm.name,
        "line": failure.expectation.span.line,
        "expected": failure.expected,
        "found": failure.found,
        "help": failure.help,
        "timelines": {timeline.agent: list(map(vars, timeline.steps)) for timeline in failure.timelines},
    }
