"""`normdsl lsp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from normdsl.diagnostics import error


# Some editors add --stdio to any server's command.
def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Serve an editor over standard input and output: diagnostics, hovers, completion and formatting."""
    if find_spec("pygls") is None:
        raise error("the language server needs pygls", help="install it with `pip install 'normdsl[lsp]'`")
    from normdsl.lsp.server import Server

    Server().start_io()
