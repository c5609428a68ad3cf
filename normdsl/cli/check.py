"""`normdsl check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from normdsl.audit.options import CheckKeywords
from normdsl.cli import options
from normdsl.diagnostics import error
from normdsl.logs.options import LogKeywords


def check(
    source: options.NormsArgument,
    log: options.LogArgument,
    space: options.SpaceOption = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every verdict to a .csv or .parquet file.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report that opens offline.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let `--verdicts` and `--report` replace a file of another kind.")
    ] = False,
    samples: Annotated[int, typer.Option(min=0, metavar="N", help="Timelines per norm in the report.")] = 3,
    identify: Annotated[
        bool,
        typer.Option("--identify", help="Name agents and give real times in the report's sample timelines."),
    ] = False,
    output: options.FormatOption = options.Format.TEXT,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Files at once, for a folder split by agent; all cores by default."
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler for those files.")
    ] = None,
    *,
    check_options: CheckKeywords,
    log_options: LogKeywords,
) -> None:
    """Judge a log: who broke which norm, and how often."""
    import normdsl
    from normdsl.audit.report import terminal as terminal_check
    from normdsl.audit.report.verdicts import VERDICT_FILE, write_tables
    from normdsl.logs.readers.formats import SUFFIXES, suffix
    from normdsl.report import export, terminal

    if suffix(Path(source)) in SUFFIXES:
        raise error(f"`{source}` looks like a log", help="the norms come first: `normdsl check NORMS LOG`")

    def check_targets() -> None:
        export.check_target(verdicts, VERDICT_FILE, source, log, force=force)
        export.check_target(report, export.REPORT, source, log, force=force)

    check_targets()
    norms = options.load_norms(source, space)
    rows = normdsl.read_log(log, norms=norms, **log_options)
    result = normdsl.check(norms, rows, jobs=jobs, cluster=cluster, **check_options)
    by = check_options.get("by", ())
    groups = {column: result.by(column) for column in by}
    check_targets()
    if verdicts:
        write_tables(result.verdicts_by_file(), verdicts)
    if report:
        from normdsl.audit.report.page import write_report

        write_report(result, report, log_name=Path(log).name, by=by, samples=samples, identify=identify)
    if output is options.Format.JSON:
        print(json.dumps(terminal_check.as_json(result, groups), indent=2))
    else:
        terminal_check.print_result(result, groups)
    terminal.print_diagnostics(terminal_check.all_notes(result, groups))
    raise typer.Exit(result.status)
