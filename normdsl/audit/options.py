"""The options of `check`: flags of the command, keywords of the call and keys of the stage."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, TypedDict

from normdsl.options import Option

_TIMES = "What the log covers"


class ExplainKeywords(TypedDict, total=False):
    """Those that decide which verdicts there are, which the `explain` command takes too."""

    open: Annotated[
        bool,
        Option(
            "Histories may go on, so `last` and endless windows stay undecided.",
            default=False,
            heading=_TIMES,
        ),
    ]
    start: Annotated[
        str | int | date | None,
        Option(
            "The log was cut at this time: what came earlier is unknown.",
            "TIME",
            heading=_TIMES,
            flag="--extract-start",
        ),
    ]
    since: Annotated[
        str | int | date | None,
        Option("Report occasions from this time on, with the whole log in view.", "TIME", heading=_TIMES),
    ]
    before: Annotated[
        str | int | date | None,
        Option("Report occasions before this time, with the whole log in view.", "TIME", heading=_TIMES),
    ]


class CheckKeywords(ExplainKeywords, total=False):
    by: Annotated[
        str | Sequence[str],
        Option("Columns to break the results down by. `role` and `agent` serve too.", "COLUMN", default=()),
    ]
