"""`normdsl init`."""

import sys

from normdsl.cli import options
from normdsl.cli.log_options import LogOptions, with_log_options


@with_log_options
def init(log: options.LogArgument, *, log_options: LogOptions) -> None:
    """Print a starter .norm file with a log's columns and vocabulary."""
    from normdsl.logs.propose import propose
    from normdsl.logs.sources import Sources
    from normdsl.report.terminal import print_diagnostics

    proposal = propose(Sources(log), log_options)
    # A .norm file is UTF-8, whatever the terminal's encoding is.
    sys.stdout.buffer.write(proposal.text.encode())
    sys.stdout.flush()
    print_diagnostics(proposal.notes)
