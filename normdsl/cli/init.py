"""`normdsl init`."""

from normdsl.cli import options
from normdsl.cli.flags import with_flags
from normdsl.logs.options import LogKeywords, option_texts


@with_flags
def init(log: options.LogArgument, *, log_options: LogKeywords) -> None:
    """Print a starter .norm file with a log's columns and vocabulary."""
    from normdsl.logs.propose import propose
    from normdsl.logs.sources import Sources
    from normdsl.report.terminal import print_diagnostics

    proposal = propose(Sources(log), option_texts(log_options))
    print(proposal.text, end="", flush=True)
    print_diagnostics(proposal.notes)
