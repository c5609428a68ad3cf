"""The linter's findings as a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from importlib import metadata
from pathlib import Path

import polars as pl

from normdsl.diagnostics import counted
from normdsl.files import write_whole
from normdsl.linter.finding import RULES, Finding, LintResult
from normdsl.linter.report.formats import witness_table
from normdsl.linter.report.graph import drawings
from normdsl.report.blocks import Block, Callout, Folded, Fragment, Heading, Stats, Table, Text
from normdsl.report.html import Page, note_blocks

_IN_A_TABLE = ("implied", "equivalent", "unused")
_MOST_ROWS = 2000
_ASSUMPTIONS = (
    "Each finding holds for histories of any length, which may start at any time and have gaps. It assumes that "
    "every deadline has passed, that an agent has one role, that clocks do not change, and that a state is "
    "present unless a norm asks whether it is `known`. Each argument of an action has one value."
)
_IN_A_WORLD = (
    "A finding that names the world is about the histories that the world allows, which have no gaps."
)
_LEGEND = (
    "An arrow runs from a norm to one that it implies; arrows that follow from others are left out. No norm "
    "implies a blue one, and a red one is in a conflict. `=` joins equivalent norms, and `and` joins norms that "
    "imply another only together."
)


def write_report(result: LintResult, path: Path, files: Sequence[str], *, diff: bool = False) -> None:
    names = [Path(file).name for file in files]
    title = f"From {names[0]} to {names[1]}" if diff else f"Findings in {', '.join(names)}"
    page = Page(title, f"Linted with normdsl {metadata.version('normdsl')} · {date.today()}")
    counts = Counter(finding.severity for finding in result)
    figures = {
        "norms": len(result.norms),
        "errors": counts["error"],
        "warnings": counts["warning"],
        "notes": counts["note"],
        "silenced": result.silenced,
    }
    clean = "The two files forbid the same histories." if diff else "There is nothing to report."
    in_world = [Text(_IN_A_WORLD)] if any(finding.world_lines for finding in result) else []
    page.add(
        "",
        [
            Stats(figures),
            Text(_ASSUMPTIONS),
            *in_world,
            *([] if result.findings else [Callout(clean, "good")]),
        ],
    )
    if graph := list(drawings(result.findings)):
        page.add("What follows from what", [Text(_LEGEND), *graph])
    if result.findings:
        page.add("Findings", finding_blocks(result.findings))
    write_whole(path, page.html())


def finding_blocks(findings: Sequence[Finding]) -> Iterator[Block]:
    for code, rule in RULES.items():
        alike = [finding for finding in findings if finding.code == code]
        if not alike:
            continue
        yield Heading(f"{code} ({len(alike):,})")
        yield Text(rule.summary)
        if code in _IN_A_TABLE:
            rows = {
                "finding": [one.message.replace("`", "") for one in alike],
                "place": [str(one.place) for one in alike],
            }
            yield Table(pl.DataFrame(rows), most=_MOST_ROWS)
        else:
            for finding in alike:
                yield from _in_full(finding)


def _in_full(finding: Finding) -> Iterator[Block]:
    yield from note_blocks([finding.diagnostic])
    claims = {finding.claim.ban.name: finding.claim} if finding.claim else {}
    written = (norm for norm in finding.involved if norm.text)
    texts = [Fragment("named.html", {"norm": norm, "claim": claims.get(norm.name)}) for norm in written]
    if finding.severity == "note" and texts and not finding.claim:
        yield Folded(counted(len(texts), "norm"), texts)
    else:
        yield from texts
    if finding.witness:
        header, lines = witness_table(finding)
        yield Table(
            pl.DataFrame(lines, schema=header, orient="row"), "An example, replayed through the evaluator."
        )
