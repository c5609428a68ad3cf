"""The compliance report, for `normdsl check --report` and for the `check` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from normdsl.audit.rates import is_wide
from normdsl.audit.report.charts import funnel, trend
from normdsl.audit.stage import check_tables
from normdsl.diagnostics import counted, listed
from normdsl.files import write_whole
from normdsl.language.model import Norm, Verdict
from normdsl.language.printer import percent
from normdsl.logs.doubts import Cause
from normdsl.report.blocks import Block, Folded, Fragment, Stats, Text
from normdsl.report.html import Page, note_blocks

if TYPE_CHECKING:
    from normdsl.audit.result import CheckResult

MOST_ROWS = 500
MOST_SECTIONS = 50
MOST_GROUPS = 10
FEWEST_FOR_FUNNEL = 5

_VERDICTS = [verdict.value for verdict in Verdict]

_GUIDE = (
    "A norm is judged at every step where its condition holds: an occasion. It is `satisfied` if the "
    "requirement is met, and if not, `excused` by an exception, `repaired` afterwards, or `violated`. It is "
    "`undecided` where a value is missing or a deadline had not come when the log ended.",
    "Compliance is satisfied / (satisfied + violated + repaired), over the occasions whose deadline had passed "
    "when the log ended. More recent ones are left out whichever way they went, since successes show sooner "
    "than failures. Bands and bars are 95% intervals, and the upright line among the bars is the overall rate.",
    "Where the log can be read in more than one way, or lacks values, the rate is of the log as it stands, and "
    "“could be” gives the lowest and the highest rate that those readings allow.",
    "A funnel plot shades where chance would put 95% and 99.8% of the groups if all had the overall rate "
    "and occasions were independent. It takes no account of case mix, so a group outside it is a reason to "
    "look closer, and not a finding of fault.",
)


def write_report(
    result: CheckResult,
    path: str | Path,
    *,
    log_name: str = "",
    samples: int = 3,
    by: Sequence[str] = (),
    identify: bool = False,
) -> None:
    """Write one HTML file. Its sample timelines show no id and no date, unless they may `identify` their agents."""
    sources = result.norms.sources
    against = f"Checked against {Path(sources[-1].name).name} with" if sources else "Checked with"
    title = f"Compliance in {log_name}" if log_name else "Compliance report"
    page = Page(title, f"{against} normdsl {metadata.version('normdsl')} · {date.today()}")
    norms = {norm.name: norm for norm in result.norms}
    blocks = compliance(check_tables(result, samples, by, identify), norms, result.agents, result.steps)
    page.add("", [*note_blocks(result.notes), Text(result.coverage), *blocks])
    write_whole(path, page.html())


def compliance(
    tables: Mapping[str, pl.DataFrame],
    norms: Mapping[str, Norm],
    agents: int,
    steps: int,
    prefix: str = "norm",
) -> Iterator[Block]:
    """The report of one check, from the tables of `check_tables`. Links within it start with `prefix`."""
    yield from overview(tables["norms"], norms, agents, steps, prefix)
    yield Folded("How to read this", [Text(paragraph) for paragraph in _GUIDE])
    for row in _rows(tables["norms"], norms, prefix):
        if row["anchor"]:
            own = {name: tables[name].filter(norm=row["name"]) for name in ("over_time", "groups", "samples")}
            yield _section(row, own)


def _rows(summary: pl.DataFrame, norms: Mapping[str, Norm], prefix: str) -> list[dict[str, Any]]:
    worst = summary.sort("violated", descending=True, maintain_order=True)["name"]
    detailed, kept = set(worst.head(MOST_SECTIONS if prefix else 0)), set(worst.head(MOST_ROWS))
    return [
        row
        | {"norm": norms[row["name"]], "anchor": f"{prefix}-{index}" if row["name"] in detailed else None}
        | {"no_rate": _why_no_rate(row)[0], "range": _range(row), "causes": list(map(Cause, row["doubts"]))}
        for index, row in enumerate(summary.iter_rows(named=True), 1)
        if row["name"] in kept
    ]


def overview(
    summary: pl.DataFrame, norms: Mapping[str, Norm], agents: int, steps: int, prefix: str = ""
) -> Iterator[Block]:
    """The headline figures and a row for each norm. With a `prefix`, the rows link to the norms' sections."""
    rows = _rows(summary, norms, prefix)
    headline: dict[str, str | int] = {"Agents": agents, "Steps": steps}
    headline["Norms violated"] = f"{(summary['violated'] > 0).sum():,} of {len(summary):,}"
    headline["Violations"] = int(summary["violated"].sum())
    if targets := summary["target"].count():
        headline["Targets met"] = f"{summary['target_met'].sum()} of {targets}"
    yield Stats(headline)
    yield Fragment(
        "audit/report/templates/compliance.html", {"rows": rows, "verdicts": _VERDICTS, "targets": targets}
    )
    if len(summary) > (MOST_SECTIONS if prefix else MOST_ROWS):
        listing = f"Of {len(summary):,} norms, the {len(rows):,} with the most violations are listed above"
        yield Text(
            listing + (f", and the {MOST_SECTIONS} with the most have a section below." if prefix else ".")
        )


def _section(row: dict[str, Any], tables: Mapping[str, pl.DataFrame]) -> Fragment:
    periods, groups = tables["over_time"].drop_nulls(["period", "rate"]), tables["groups"].drop_nulls("rate")
    target = row["norm"].target
    share = target.share if target and target.of == "occasions" else None
    # Where every occasion went the same way, there is nothing to compare.
    varies = row["rate"] not in (None, 0, 1)
    drawn = trend(periods.sort("period"), share) if varies and len(periods) > 1 else None
    parts = groups.partition_by("column") if varies else []
    breakdowns = [_breakdown(part, row["rate"]) for part in parts if len(part) > 1]
    drawings = {"over_time": drawn} | {f"by_{entry['column']}": entry["funnel"] for entry in breakdowns}
    samples = [(steps["agent"][0], steps.to_dicts()) for steps in tables["samples"].partition_by("agent")]
    values = {"row": row, "verdicts": _VERDICTS, "summary": _in_words(row), "trend": drawn}
    return Fragment(
        "audit/report/templates/norm.html",
        values | {"breakdowns": breakdowns, "samples": samples},
        {f"{row['name']}.{name}": drawing for name, drawing in drawings.items() if drawing},
    )


def _why_no_rate(row: Mapping[str, Any]) -> tuple[str, str]:
    """In brief, and as a sentence."""
    if row["misspelt"]:
        return (
            "misspelt?",
            f"No rate is given, as the log has no “{row['misspelt']}” but a name much like it.",
        )
    if row["too_recent"]:
        return "too recent", "No occasion that was decided has a window that closed before the log ended."
    if row["excused"] or row["undecided"]:
        return "none judged", "Every occasion was excused or undecided, so there is no compliance rate."
    return "never applied", "Its condition never held in this log, so it says nothing of compliance."


def _range(row: Mapping[str, Any]) -> str | None:
    least, most = row["rate_min"], row["rate_max"]
    return f"{percent(least)} to {percent(most)}" if is_wide(least, most) else None


def _in_words(row: Mapping[str, Any]) -> str:
    recent = ""
    if row["too_recent"]:
        breaches = f", with {row['recent_breaches']:,} already breached" if row["recent_breaches"] else ""
        recent = f" Too recent to count: {counted(row['too_recent'], 'occasion')}{breaches}."
    if row["rate"] is None:
        return _why_no_rate(row)[1] + recent
    met = round(row["rate"] * row["rated"])
    kept = f"Met on {met:,} of {counted(row['rated'], 'occasion')} ({percent(row['rate'])}).{recent}"
    agents = counted(row["applicable_agents"], "agent")
    return f"{kept} Of the {agents} that it applied to, {row['violating_agents']:,} had a violation."


def _breakdown(groups: pl.DataFrame, rate: float) -> dict[str, Any]:
    rows = groups.sort("high", maintain_order=True).head(MOST_GROUPS).sort("rate", maintain_order=True)
    shown = [row | {"range": _range(row)} for row in rows.to_dicts()]
    entry = {"column": groups["column"][0], "count": len(groups), "rows": shown, "funnel": None}
    if len(groups) < FEWEST_FOR_FUNNEL:
        return entry
    drawing, outside = funnel(groups, rate)
    names = pl.col("group").fill_null("(not recorded)")
    sides = {"Below": outside.filter(pl.col("rate") < rate), "Above": outside.filter(pl.col("rate") > rate)}
    findings = [
        f"{side} the 99.8% limit: {listed(found.select(names).to_series(), most=6)}."
        for side, found in sides.items()
        if len(found)
    ]
    return entry | {"funnel": drawing, "finding": " ".join(findings) or "All are within the 99.8% limits."}
