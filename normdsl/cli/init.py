"""`normdsl init`."""

from normdsl.cli import options
from normdsl.cli.log_options import LogOptions, with_log_options


@with_log_options
def init(log: options.LogArgument, *, log_options: LogOptions) -> None:
    """Print a starter .norm file with a log's columns and vocabulary."""
    from normdsl.logs.propose import propose
    from normdsl.logs.sources import Sources
    from normdsl.report.terminal import print_diagnostics

    proposal = propose(Sources(log), log_options)
    print(proposal.text, end="", flush=True)
    print_diagnostics(proposal.notes)
