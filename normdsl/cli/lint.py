"""`normdsl lint`."""

import enum
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from normdsl.cli import options
from normdsl.diagnostics import InputError, error

if TYPE_CHECKING:
    from normdsl.language.model import NormSet


class LintFormat(enum.StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def lint(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILES...", help=".norm, .decl or .scenario files, or bundled names such as std.vertigo."
        ),
    ],
    diff: Annotated[
        bool, typer.Option("--diff", help="Given OLD and NEW, show what NEW newly forbids or allows.")
    ] = False,
    space: options.SpaceOption = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Silence one kind of finding. May be repeated.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Work on open questions for this long in all. Without it, a first pass has up to 300 seconds, "
            "and what that leaves open has 15 more.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report with the implication graph.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let `--report` replace a file that is no report.")
    ] = False,
    output: Annotated[
        LintFormat, typer.Option("--format", help="json and sarif print one document and nothing else.")
    ] = LintFormat.TEXT,
) -> None:
    """Prove which norms clash, add nothing or can never matter."""
    import normdsl
    from normdsl.linter.report import formats
    from normdsl.report import export

    export.check_target(report, export.REPORT, *files, force=force)
    if diff and len(files) != 2:
        raise error(f"`--diff` takes two files, not {len(files)}", help="write `normdsl lint --diff OLD NEW`")
    if diff:
        old, new = (options.load_norms(file, space) for file in files)
        result = normdsl.lint_diff(old, new, timeout=timeout, allow=allow or ())
    else:
        scopes = [scope.select(*space) if space else scope for scope in _scopes(files)]
        result = normdsl.lint(*scopes, timeout=timeout, allow=allow or ())
    if report:
        from normdsl.linter.report.page import write_report

        export.check_target(report, export.REPORT, *files, force=force)
        write_report(result, report, files, diff=diff)
    if output is LintFormat.TEXT:
        formats.print_findings(result)
    else:
        document = formats.as_json if output is LintFormat.JSON else formats.as_sarif
        print(json.dumps(document(result), indent=2))
    raise typer.Exit(result.status)


def _scopes(files: list[str]) -> "list[NormSet]":
    """Each scenario on its own, and the other files together, unless their names collide."""
    from normdsl.language.loader import load
    from normdsl.report.terminal import print_diagnostics

    if any("." not in file for file in files):
        from normdsl.runner.bundled import bundled_scenarios

        bundled = {name: str(path) for name, path in bundled_scenarios().items() if not Path(name).is_file()}
        files = [bundled.get(file, file) for file in files]
    scenarios = [file for file in files if file.lower().endswith(".scenario")]
    others = [file for file in files if file not in scenarios]
    try:
        scopes = [load(*others)] if others else []
    except InputError as problem:
        scopes = [load(file) for file in others]
        first = problem.diagnostics[0]
        message = f"the files were linted one by one, since together {first.message}"
        print_diagnostics([replace(first, message=message, severity="note")])
    return [*scopes, *map(load, scenarios)]
