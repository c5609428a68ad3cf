"""The `normdsl` command."""

import atexit
import gc
import sys
import traceback
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from normdsl.cli import check, convert, examples, explain, fmt, init, learn, lint, lsp, run
from normdsl.cli.flags import with_flags
from normdsl.cli.streams import standard_streams
from normdsl.diagnostics import InputError
from normdsl.files import disk_is_full, writing


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as fault:
            # Typer would take these for the user's doing, and exit with 1.
            raise RuntimeError("a library's file or pipe ended early") from fault


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "check": check.check,
    "explain": explain.explain,
    "lint": lint.lint,
    "test": examples.test,
    "learn": learn.learn,
    "init": init.init,
    "convert": convert.convert,
    "fmt": fmt.fmt,
    "lsp": lsp.lsp,
}


def application(words: Collection[str]) -> typer.Typer:
    """The parser of a command line. Building flags takes time, so a command that it does not name is only listed."""
    app = typer.Typer(
        cls=_Commands,
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in COMMANDS.items():
        app.command(name, help=command.__doc__)(with_flags(command) if name in words else lambda: None)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"normdsl {version('normdsl')}")
        raise typer.Exit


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
    # So would the last look for garbage as Python exits, when every file has long been closed.
    atexit.register(gc.freeze)
    with standard_streams():
        try:
            _call(arguments)
        except InputError as problem:
            from normdsl.report.terminal import print_diagnostics

            print_diagnostics(problem.diagnostics)
            sys.exit(2)
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException:  # A Rust library's panic is no `Exception`.
            # Python's own status for a crash is 1, which a script would read as findings.
            traceback.print_exc()
            print("error: this is a fault in normdsl, and not in your input", file=sys.stderr)
            sys.exit(3)


def _call(arguments: list[str] | None) -> None:
    try:
        application(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="normdsl")
    except Exception as fault:
        if not disk_is_full(fault):
            raise
        with writing("a temporary file"):
            raise
    finally:
        sys.stdout.flush()
