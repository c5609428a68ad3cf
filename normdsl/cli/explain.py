"""`normdsl explain`."""

import json
from typing import Annotated

import typer

from normdsl.audit.options import ExplainKeywords
from normdsl.cli import options
from normdsl.logs.options import LogKeywords

_ABOUT_COUNTS = ("never-applied", "missing-values", "before-extract", "tied-rows", "unclosed-duty")


def explain(
    source: options.NormsArgument,
    log: options.LogArgument,
    norm: Annotated[str, typer.Argument(metavar="NORM", help="The norm's name.")],
    who: Annotated[
        str | None,
        typer.Argument(
            metavar="AGENT", help="The agent's id, exactly as in the log, if the log has several."
        ),
    ] = None,
    output: options.FormatOption = options.Format.TEXT,
    *,
    covered: ExplainKeywords,
    log_options: LogKeywords,
) -> None:
    """Show one agent's timeline, and why each of a norm's verdicts came out as it did."""
    import normdsl
    from normdsl.audit.report import terminal as terminal_check
    from normdsl.report import terminal
    from normdsl.semantics.english import english

    norms = normdsl.load(source)
    norms = norms.with_norms([norms[norm]])
    rows = normdsl.read_log(log, norms=norms, **log_options)
    result = normdsl.check(norms, rows, **covered)
    explanation = result.explain(norm, who)
    if output is options.Format.JSON:
        heading = {
            "norm": norm,
            "english": english(norms[norm], norms.vocabulary),
            "agent": who or explanation.agent,
        }
        print(json.dumps(heading | {"steps": [vars(step) for step in explanation.steps]}, indent=2))
    else:
        terminal_check.print_explanation(explanation)
    # Rows that were left out, or a misspelt name, may be the real reason for a verdict.
    terminal.print_diagnostics(note for note in result.notes if note.code not in _ABOUT_COUNTS)
