"""The `normdsl` command."""

import gc
import sys
import traceback
from typing import Annotated

import typer

from normdsl.cli import check, convert, examples, explain, fmt, init, learn, lint, lsp, run
from normdsl.diagnostics import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(check.check)
app.command()(explain.explain)
app.command()(lint.lint)
app.command()(examples.test)
app.command()(learn.learn)
app.command()(init.init)
app.command()(convert.convert)
app.command()(fmt.fmt)
app.command()(lsp.lsp)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"normdsl {version('normdsl')}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Write norms, prove them sound, check logs against them, learn them and simulate them.

    Exit status: 0 nothing to report, 1 findings, 2 bad input, 3 not settled.
    """


def main(arguments: list[str] | None = None) -> None:
    # Imports make many objects and no garbage, and looking for some would be a tenth of a short command.
    gc.set_threshold(200_000)
    try:
        app(arguments, prog_name="normdsl")
    except InputError as problem:
        from normdsl.report.terminal import print_diagnostics

        print_diagnostics(problem.diagnostics)
        sys.exit(2)
    except Exception:
        # Python's own status for a crash is 1, which a script would read as findings.
        traceback.print_exc()
        print("error: this is a fault in normdsl, and not in your input", file=sys.stderr)
        sys.exit(3)
