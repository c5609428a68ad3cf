"""The options of `learn`: flags of the command, keywords of the call and keys of the stage."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, TypedDict

from normdsl.options import Option

MOST_PERIODS = 24

_SEARCH = "The search"


class LearnKeywords(TypedDict, total=False):
    ignore: Annotated[
        str | Sequence[str],
        Option("Columns that no norm should mention.", "COLUMN", default=(), heading=_SEARCH),
    ]
    periods: Annotated[
        int,
        Option(
            "Also search so many periods of equal length, and say when each norm appeared or faded.",
            "N",
            default=1,
            bounds=(1, MOST_PERIODS),
        ),
    ]
    split: Annotated[
        str | int | date | Sequence[str | int | date],
        Option("Times at which to cut the log into periods, in place of equal ones.", "TIME", default=()),
    ]
    min_compliance: Annotated[
        float,
        Option(
            "The least share of its occasions on which a norm is kept.",
            "SHARE",
            default=0.6,
            bounds=(0.5, 1),
            heading=_SEARCH,
        ),
    ]
    min_lift: Annotated[
        float,
        Option(
            "The least that a norm must add to its compliance, all else being equal.",
            "SHARE",
            default=0.15,
            bounds=(0, 1),
            heading=_SEARCH,
        ),
    ]
    most: Annotated[
        int, Option("The most norms to keep.", "N", default=30, bounds=(1, 1000), heading=_SEARCH)
    ]
    held_out: Annotated[
        float,
        Option(
            "The share of agents that the search does not see.",
            "SHARE",
            default=0.2,
            bounds=(0, 0.5),
            heading=_SEARCH,
        ),
    ]
    seed: Annotated[
        int,
        Option("Chooses the agents that are held out.", "N", default=0, bounds=(0, 2**32), heading=_SEARCH),
    ]
