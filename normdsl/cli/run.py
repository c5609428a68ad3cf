"""`normdsl run`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from normdsl.cli.options import Format, FormatOption


def run(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="[SCENARIO]", help="A .scenario file or a bundled name. Leave it out to list those."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. By default, results/NAME.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change a key, such as induction.steps=500. May be repeated."
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="In place of the scenario's seed.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", metavar="N", min=1, help="Runs at a time. By default, one per core."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Start again, and replace the folder's results once every run has finished."
        ),
    ] = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Run a scenario and write its report. Run it again to go on from the finished runs."""
    from normdsl.runner.report import terminal

    if scenario is None:
        from normdsl.runner.bundled import bundled_scenarios, describe

        listing = [{"name": name, **describe(path)} for name, path in bundled_scenarios().items()]
        if format is Format.JSON:
            print(json.dumps({"scenarios": listing}, indent=2))
        else:
            terminal.print_listing(listing)
        return

    from normdsl.api import run
    from normdsl.runner.bundled import find_scenario

    try:
        result = run(
            find_scenario(scenario),
            out,
            set=overrides or (),
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            force=force,
            progress=sys.stderr.isatty(),
        )
    except KeyboardInterrupt:
        typer.echo("Stopped. The finished runs are saved, and the same command goes on from them.", err=True)
        raise typer.Exit(130) from None
    terminal.print_troubles(result)
    if format is Format.JSON:
        print(
            json.dumps(
                {"folder": str(result.folder), "report": str(result.report), **result.as_json()}, indent=2
            )
        )
    else:
        terminal.print_outcome(result)
    raise typer.Exit(result.status)
