"""The results of `check` and `explain`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from normdsl.diagnostics import Diagnostic
from normdsl.evaluate.doubts import ungrouped
from normdsl.report.terminal import Coloured, print_line, print_table
from normdsl.semantics.english import english
from normdsl.semantics.model import Norm, Verdict
from normdsl.semantics.show import percent

if TYPE_CHECKING:
    import polars as pl

    from normdsl.evaluate.explain import Explanation
    from normdsl.evaluate.result import CheckResult

_MOSTLY_UNDECIDED = "mostly undecided: values are missing"
_COLOURS = dict(zip(Verdict, ("green", "red", "yellow", "blue", "magenta"), strict=True))


def all_notes(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> list[Diagnostic]:
    return [*result.notes, *(note for column, table in groups.items() for note in ungrouped(column, table))]


def as_json(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    document = {"agents": result.agents, "steps": result.steps, "norms": result.rows()}
    if groups:
        document["by"] = {column: table.to_dicts() for column, table in groups.items()}
    notes = [
        {"code": n.code, "severity": n.severity, "message": n.message, "help": n.help}
        for n in all_notes(result, groups)
    ]
    return document | {"notes": notes}


def print_result(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> None:
    all_counts = result.counts.values()
    always = (Verdict.SATISFIED, Verdict.VIOLATED)
    shown = [str(v) for v in Verdict if v in always or any(getattr(counts, v) for counts in all_counts)]
    ties = ["tie_dependent"] if any(counts.tie_dependent for counts in all_counts) else []
    rows = []
    for norm in result.norms:
        counts = result.counts[norm.name]
        numbers = [getattr(counts, column) for column in shown + ties]
        agents = f"{counts.violating_agents:,} of {counts.applicable_agents:,}"
        rate = "-" if norm.name in result.misspelt else percent(counts.rate)
        rows.append([norm.name, rate, *numbers, agents, _remark(norm, result)])
    header = ["norm", "rate", *shown, *["rest on ties"] * len(ties), "agents violating", ""]
    print_table(header, rows, left=(0, len(header) - 1))
    for column, table in groups.items():
        print_line()
        header = ["norm", column, "rate", "95% interval", *shown]
        print_table(
            header, ([*_group(row), *(row[name] for name in shown)] for row in table.to_dicts()), left=(0, 1)
        )
    failing = sum(result.counts[norm.name].fails(norm) for norm in result.norms)
    outcome = "not kept" if any(norm.target for norm in result.norms) else "violated"
    print_line(
        f"\n{failing} of {len(rows)} norms {outcome}, in {result.steps:,} steps of {result.agents:,} agents"
    )


def _group(row: dict[str, Any]) -> list[str]:
    interval = "-" if row["rate"] is None else f"{percent(row['low'])} to {percent(row['high'])}"
    return [
        row["norm"],
        "(missing)" if row["group"] is None else row["group"],
        percent(row["rate"]),
        interval,
    ]


def _remark(norm: Norm, result: CheckResult) -> Coloured:
    counts = result.counts[norm.name]
    if norm.name in result.misspelt:
        return Coloured(f"is `{result.misspelt[norm.name]}` misspelt?", "yellow")
    if counts.total == 0:
        return Coloured("never applied", "yellow")
    if counts.mostly_lacking_values and not counts.fails(norm):
        return Coloured(_MOSTLY_UNDECIDED, "yellow")
    if norm.target and (met := counts.target_met(norm)) is not None:
        of_agents = f" of agents, with {percent(counts.attained(norm))}" if norm.target.of == "agents" else ""
        remark = f"{'meets' if met else 'misses'} its target of {norm.target.share * 100:g}%{of_agents}"
        return Coloured(remark, "green" if met else "red")
    return Coloured(_MOSTLY_UNDECIDED if counts.mostly_lacking_values else "", "yellow")


def print_explanation(explanation: Explanation) -> None:
    norm = explanation.norm
    print_line(norm.text, "\n")
    if norm.vocabulary:
        print_line(english(norm, norm.vocabulary), "\n")
    print_timeline(explanation)
    verdicts = [step.verdict for step in explanation.steps]
    totals = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    print_line("\n", ", ".join(totals) or "The norm never applied to this agent.")


def print_timeline(explanation: Explanation) -> None:
    print_line(f"agent {explanation.agent}", bold=True)
    for step in explanation.steps:
        states = [f"{name} = {value}" for name, value in step.states.items()]
        print_line(f"  {step.time}  ", ", ".join([*step.actions, *states]) or "-")
        if step.verdict:
            print_line("      ", Coloured(step.verdict, _COLOURS[step.verdict]), f": {step.reason}")
