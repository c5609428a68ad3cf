"""`normdsl learn`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from normdsl.cli import options
from normdsl.diagnostics import error
from normdsl.learning.options import LearnKeywords
from normdsl.logs.options import LogKeywords


def _search(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The search")


def learn(
    log: options.LogArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.norm", help="Write the norms to this file.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Let `--out` replace a file, and `--report` one that is no report."),
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="WRITTEN.norm", help="Show where practice parts from these norms.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that opens offline.")
    ] = None,
    output: options.FormatOption = options.Format.TEXT,
    candidates: Annotated[
        str | None, _search("NORMS", "Choose among this file's norms, and not from the log's vocabulary.")
    ] = None,
    space: Annotated[
        list[str] | None, _search("NAME", "Of `--candidates`, take only this space. May be repeated.")
    ] = None,
    *,
    search: LearnKeywords,
    log_options: LogKeywords,
) -> None:
    """Find the norms that a log follows."""
    import normdsl
    from normdsl.files import write_whole
    from normdsl.learning.report import terminal as terminal_learn
    from normdsl.logs.log import Log
    from normdsl.report import export, terminal

    # Learnt norms are written in order to be edited, so no such file is still ours.
    norm_file = export.OutputKind((".norm",), lambda path: False, "exists already")

    def check_targets() -> None:
        for target, kind in ((out, norm_file), (report, export.REPORT)):
            export.check_target(target, kind, log, *filter(None, (against, candidates)), force=force)

    check_targets()
    if space and not candidates:
        raise error("`--space` names a space of the candidates", help="give their file with `--candidates`")
    result = normdsl.learn(
        Log(log, log_options),
        space=options.load_norms(candidates, space) if candidates else None,
        against=against,
        progress=sys.stderr.isatty(),
        **search,
    )
    check_targets()
    if out and result.norms:
        write_whole(out, result.text)
    if report:
        from normdsl.learning.report.page import write_report

        write_report(result, report, Path(log).name)
    if output is options.Format.JSON:
        print(json.dumps(terminal_learn.as_json(result), indent=2))
    else:
        terminal_learn.print_result(result)
    terminal.print_diagnostics(result.notes)
    if out and result.norms:
        terminal.print_line(f"wrote {out}", error=True)
    elif out:
        terminal.print_line(f"{out} was not written, as there are no norms to put in it", error=True)
    raise typer.Exit(result.status)
