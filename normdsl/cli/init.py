"""`normdsl init`."""

from normdsl.cli import options
from normdsl.logs.options import LogKeywords


def init(log: options.LogArgument, *, log_options: LogKeywords) -> None:
    """Print a starter .norm file with a log's columns and vocabulary."""
    from normdsl.logs.log import Log
    from normdsl.report.terminal import print_diagnostics

    proposal = Log(log, log_options).proposal()
    print(proposal.text, end="", flush=True)
    print_diagnostics(proposal.notes)
