"""The result of `learn`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from normdsl.diagnostics import counted
from normdsl.language.printer import percent
from normdsl.learning.against import FOLLOWED, NOT_FOLLOWED
from normdsl.learning.result import LearnResult
from normdsl.report.terminal import Coloured, print_line, print_table


def as_json(result: LearnResult) -> dict[str, Any]:
    notes = [
        {"code": n.code, "severity": n.severity, "message": n.message, "help": n.help} for n in result.notes
    ]
    return {
        **result.totals,
        **{name: table.to_dicts() for name, table in result.tables.items()},
        "notes": notes,
    }


def interval(row: Mapping[str, Any]) -> str:
    return f"{percent(row['low'])} to {percent(row['high'])}"


def print_result(result: LearnResult) -> None:
    if result.too_small and result.written.is_empty():
        return
    norms = result.summary.to_dicts()
    if norms:
        header = ["applied", "kept", "95% interval", "elsewhere", "held out", "score", "norm"]
        print_table(header, (line for row in norms for line in _lines(row)), left=(6,))
        if recent := result.summary["too_recent"].sum():
            print_line(f"left out of these rates as too recent to judge: {counted(int(recent), 'occasion')}")
        print_line()
    if len(result.habits):
        rows = ([row["occasions"], percent(row["rate"]), _called(row)] for row in result.habits.to_dicts())
        print_table(["applied", "kept", "habit, which always applies"], rows, left=(2,))
        print_line()
    if len(result.periods):
        _print_periods(result)
    if len(result.written):
        _print_written(result)
    print_line(
        f"{len(norms) or 'no'} norm{'s' * (len(norms) != 1)} among {result.candidates:,} candidates, "
        f"in {result.steps:,} steps of {result.agents:,} agents ({result.held_out_agents:,} held out)"
    )


def _called(row: Mapping[str, Any]) -> str:
    """A candidate of the user's own goes by its name as well."""
    return f"{row['name']}: {row['title']}" if row["given"] else str(row["title"])


def _lines(row: Mapping[str, Any]) -> list[list[object]]:
    rates = [percent(row["rate"]), interval(row), percent(row["elsewhere"]), percent(row["held_out"])]
    rivals: list[list[object]] = [[*[""] * 6, Coloured(f"  or: {rival}", "cyan")] for rival in row["rivals"]]
    return [[row["occasions"], *rates, f"{row['posterior']:.2f}", _called(row)], *rivals]


def _print_periods(result: LearnResult) -> None:
    labels = result.periods["period"].unique(maintain_order=True).to_list()
    rows = []
    for name, title, change in result.summary["name", "title", "change"].rows():
        rates = map(percent, result.periods.filter(norm=name)["rate"])
        rows.append([*rates, title, Coloured(change or "", "yellow")])
    print_table(
        [*(f"from {label}" for label in labels), "norm", ""], rows, left=(len(labels), len(labels) + 1)
    )
    print_line()


def _print_written(result: LearnResult) -> None:
    titles = dict([*result.summary["name", "title"].rows(), *result.habits["name", "title"].rows()])
    colours = {FOLLOWED: "green", NOT_FOLLOWED: "red"}
    rows = []
    for row in result.written.to_dicts():
        recent = f" ({row['too_recent']:,} too recent)" if row["too_recent"] else ""
        status = Coloured(row["status"] + recent, colours.get(row["status"], "yellow"))
        practice = "; ".join(titles[name] for name in row["practice"])
        rows.append([row["name"], row["occasions"], percent(row["rate"]), status, practice])
    print_table(["written norm", "applied", "kept", "", "in practice"], rows, left=(0, 3, 4))
    if unwritten := [title for title, written in result.summary["title", "written"].rows() if not written]:
        print_line("\nfollowed, but not written", bold=True)
        for title in unwritten:
            print_line(f"  {title}")
    print_line()
