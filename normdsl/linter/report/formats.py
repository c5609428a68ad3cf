"""Findings as text, as JSON and as SARIF."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import metadata
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from normdsl.diagnostics import Span
from normdsl.language.loader import bundled_norms
from normdsl.linter.finding import RULES, Finding, LintResult, Witness
from normdsl.report.terminal import print_diagnostics, print_line, print_table
from normdsl.solver.history import Row


def witness_table(finding: Finding) -> tuple[list[str], list[list[str]]]:
    """A witness for reading: a header, and a line for each step. Columns that say nothing are left out."""
    rows = finding.witness or Witness()
    columns = [name for name in rows.columns if any(row[name] is not None for row in rows)]
    lines = []
    labelled = (row | {"action": label} for row, label in zip(rows, rows.labels, strict=True))
    own = (row for row in (labelled if rows.labels else rows) if row["agent"] == rows[0]["agent"])
    for _, group in groupby(enumerate(own), lambda item: _step_of(*item)):
        step = [row for _, row in group]
        actions = ", ".join(str(row["action"]) for row in step if row["action"]) or "none"
        time = str(step[0]["t"]).replace("T", " ").removesuffix("+00:00")
        lines.append([time, actions, *(_cell(step[0][name]) for name in columns)])
    if finding.code in ("conflict", "dead-end", "unproved", "unsettled"):
        lines[-1][1] = "(any)" if lines[-1][1] == "none" else f"{lines[-1][1]}, (any)"
    return ["t", "actions", *columns], lines


def _step_of(number: int, row: Row) -> object:
    """A key that the rows of one step share. With timestamps each row is a step, unless it has a `step`."""
    return row["t"] if isinstance(row["t"], int) else row.get("step", number)


def _cell(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def print_findings(result: LintResult) -> None:
    for finding in result:
        print_diagnostics([finding.diagnostic], error=False)
        if finding.witness:
            header, lines = witness_table(finding)
            print_table(["  example:", *header], [["", *line] for line in lines], left=range(len(header) + 1))
        print_line()
    print_line(result.summary, bold=True)


def as_json(result: LintResult) -> dict[str, object]:
    return {
        "findings": [
            {
                "code": finding.code,
                "severity": finding.severity,
                "norms": finding.norms,
                "message": finding.message,
                "help": finding.help,
                "file": finding.place.source.name,
                "line": finding.place.line,
                "column": finding.place.column,
                "witness": finding.witness,
            }
            | ({"world": list(map(_json_line, finding.world_lines))} if finding.world_lines else {})
            for finding in result
        ],
        "silenced": result.silenced,
    }


def _json_line(line: Span) -> dict[str, object]:
    return {"file": line.source.name, "line": line.line, "column": line.column, "text": line.text}


def as_sarif(result: LintResult) -> dict[str, object]:
    """SARIF 2.1.0."""
    rules = [
        {
            "id": code,
            "shortDescription": {"text": rule.summary},
            "defaultConfiguration": {"level": rule.severity},
        }
        for code, rule in RULES.items()
    ]
    uris = {name: path.as_uri() for name, path in bundled_norms().items()}
    results = [
        {
            "ruleId": finding.code,
            "ruleIndex": list(RULES).index(finding.code),
            "level": finding.severity,
            "message": {"text": ". ".join(filter(None, (finding.message, finding.help)))},
            "locations": [_sarif_location(finding.place, uris)],
            "relatedLocations": [
                {"id": number, **_sarif_location(span, uris), "message": {"text": text}}
                for number, (span, text) in enumerate(_related(finding), 1)
            ],
            "properties": {"norms": finding.norms, "witness": finding.witness},
        }
        for finding in result
    ]
    driver = {"name": "normdsl", "version": metadata.version("normdsl"), "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _related(finding: Finding) -> list[tuple[Span, str]]:
    norms = [(norm.span, norm.name) for norm in finding.involved[1:]]
    return [*norms, *((line, line.text) for line in finding.world_lines)]


def _sarif_location(span: Span, bundled: Mapping[str, str]) -> dict[str, object]:
    """`bundled` has the URI of each bundled file, whose name is not a path."""
    path = Path(span.source.name)
    uri = bundled.get(span.source.name) or (path.as_uri() if path.is_absolute() else quote(path.as_posix()))
    end = Span(span.source, span.end, span.end)
    region = {
        "startLine": span.line,
        "startColumn": span.column,
        "endLine": end.line,
        "endColumn": end.column,
    }
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
