"""The results of `check` and `explain`, as text and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from normdsl.audit.data_warnings import ungrouped
from normdsl.audit.rates import is_wide
from normdsl.diagnostics import Diagnostic, listed
from normdsl.language.model import Verdict
from normdsl.language.printer import percent
from normdsl.logs.doubts import Cause
from normdsl.report.terminal import Coloured, print_line, print_table

if TYPE_CHECKING:
    import polars as pl

    from normdsl.audit.compliance import Compliance
    from normdsl.audit.explain import Explanation
    from normdsl.audit.result import CheckResult

_COLOURS = dict(zip(Verdict, ("green", "red", "yellow", "blue", "magenta"), strict=True))
_TARGETS = {True: ("meets", "green"), False: ("misses", "red"), None: ("may or may not meet", "yellow")}

Row = Mapping[str, Any]


def all_notes(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> list[Diagnostic]:
    return [*result.notes, *(note for column, table in groups.items() for note in ungrouped(column, table))]


def as_json(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> dict[str, object]:
    norms = [row | {"doubts": result.compliance[row["name"]].causes} for row in result.rows()]
    document: dict[str, object] = {"agents": result.agents, "steps": result.steps, "norms": norms}
    if groups:
        document["by"] = {column: table.to_dicts() for column, table in groups.items()}
    notes = [
        {"code": n.code, "severity": n.severity, "message": n.message, "help": n.help or n.detail}
        for n in all_notes(result, groups)
    ]
    return document | {"notes": notes}


def print_result(result: CheckResult, groups: Mapping[str, pl.DataFrame]) -> None:
    rows, norms = result.rows(), list(result.compliance.values())
    always = (Verdict.SATISFIED, Verdict.VIOLATED)
    verdicts = [str(verdict) for verdict in Verdict if verdict in always or any(row[verdict] for row in rows)]
    columns = _rate_columns(rows) | {verdict: itemgetter(verdict) for verdict in verdicts}
    columns["agents violating"] = lambda row: f"{row['violating_agents']:,} of {row['applicable_agents']:,}"
    print_table(
        ["norm", *columns, ""],
        (
            [row["name"], *(cell(row) for cell in columns.values()), _remark(one, result)]
            for row, one in zip(rows, norms, strict=True)
        ),
        left=(0, len(columns) + 1),
    )
    for column, table in groups.items():
        print_line()
        _print_groups(column, table.to_dicts(), verdicts)
    _print_doubts([one for one in norms if one.norm.name not in result.misspelt])
    outcome = "not kept" if any(norm.target for norm in result.norms) else "violated"
    unsettled = sum(one.is_unsettled and not one.fails for one in norms)
    print_line(
        f"\n{sum(one.fails for one in norms)} of {len(rows)} norms {outcome}",
        f" and {unsettled} unsettled" if unsettled else "",
        f", in {result.steps:,} steps of {result.agents:,} agents",
    )


def _rate_columns(rows: Sequence[Row]) -> dict[str, Callable[[Row], object]]:
    """The rate, and beside it what it leaves open and leaves out, where any row has that."""
    columns: dict[str, Callable[[Row], object]] = {"rate": lambda row: percent(row["rate"])}
    if any(map(_range, rows)):
        columns["could be"] = _range
    if any(row["too_recent"] for row in rows):
        columns["too recent"] = _too_recent
    return columns


def _range(row: Row) -> str:
    least, most = row["rate_min"], row["rate_max"]
    return f"{percent(least)} to {percent(most)}" if is_wide(least, most) else ""


def _too_recent(row: Row) -> str:
    breaches = row["recent_breaches"]
    return f"{row['too_recent']:,}{f' ({breaches:,} breached)' if breaches else ''}"


def _print_groups(column: str, rows: Sequence[Row], verdicts: Sequence[str]) -> None:
    columns = _rate_columns(rows)
    columns["95% interval"] = lambda row: (
        "-" if row["rate"] is None else f"{percent(row['low'])} to {percent(row['high'])}"
    )
    columns |= {verdict: itemgetter(verdict) for verdict in verdicts}
    cells = (
        [
            row["norm"],
            "(missing)" if row["group"] is None else row["group"],
            *(c(row) for c in columns.values()),
        ]
        for row in rows
    )
    print_table(["norm", column, *columns], cells, left=(0, 1))


def _print_doubts(norms: Sequence[Compliance]) -> None:
    """The cause of each range, and the key that settles it."""
    shown = [one for one in norms if one.of_occasions.is_wide or one.is_unsettled]
    rows = [
        [cause.label, cause.remedy, listed(names, 4).replace("`", "")]
        for cause in Cause
        if (names := [one.norm.name for one in shown if one.doubtful[cause]])
    ]
    if rows:
        print_line()
        print_table(["in doubt because of", "to settle it", "norms"], rows, left=(0, 1, 2))


def _remark(one: Compliance, result: CheckResult) -> Coloured:
    name, target, counts = one.norm.name, one.norm.target, one.counts
    if name in result.misspelt:
        return Coloured(f"is `{result.misspelt[name]}` misspelt?", "yellow")
    if counts.total == 0:
        return Coloured("never applied", "yellow")
    if counts.total == counts.too_recent:
        return Coloured("no window has closed yet", "yellow")
    if target and (attained := one.attained).least is not None:
        share = percent(attained.rate)
        if attained.is_wide:
            share = f"{percent(attained.least)} to {percent(attained.most)}"
        of_agents = f" of agents, with {share}" if target.of == "agents" else ""
        verb, colour = _TARGETS[one.target_met]
        return Coloured(f"{verb} its target of {target.share * 100:g}%{of_agents}", colour)
    return Coloured("mostly in doubt" if one.is_mostly_doubtful else "", "yellow")


def print_explanation(explanation: Explanation) -> None:
    from normdsl.semantics.english import english

    norm = explanation.norm
    print_line(norm.text, "\n")
    if norm.vocabulary:
        print_line(english(norm, norm.vocabulary), "\n")
    print_timeline(explanation)
    verdicts = [step.verdict for step in explanation.steps]
    totals = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    period = " in this period" if any(explanation.omitted) else ""
    print_line("\n", ", ".join(totals) or f"The norm never applied to this agent{period}.")


def print_timeline(explanation: Explanation) -> None:
    print_line(f"agent {explanation.agent}", bold=True)
    for step in explanation.steps:
        states = [f"{name} = {value}" for name, value in step.states.items()]
        print_line(f"  {step.time}  ", ", ".join([*step.actions, *states]) or "-")
        if step.verdict:
            print_line("      ", Coloured(step.verdict, _COLOURS[step.verdict]), f": {step.reason}")
