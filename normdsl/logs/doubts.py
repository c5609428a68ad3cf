"""What a file leaves open: the causes of doubt, and the other ways in which it may be read."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product


class Cause(enum.StrEnum):
    """Why a verdict may be other than it seems. Each value is the code of the note that reports it."""

    VALUES = "missing-values"
    EXTRACT = "before-extract"
    TIES = "tied-rows"
    DATES = "bare-dates"
    STRAYS = "stray-times"
    DUPLICATES = "duplicate-rows"
    MERGES = "merged-rows"
    POOLED = "pooled-id"
    CODES = "missing-code"

    @property
    def key(self) -> str:
        """The key of the `log` block that settles it."""
        return _REMEDIES[self][0]

    @property
    def remedy(self) -> str:
        """That key, with its values."""
        return " = ".join(_REMEDIES[self][:2])

    @property
    def label(self) -> str:
        return _REMEDIES[self][2]


_REMEDIES = {
    Cause.VALUES: ("incomplete", "skip", "missing values"),
    Cause.EXTRACT: ("incomplete", "skip", "the time before the extract"),
    Cause.TIES: ("ties", "file", "tied rows"),
    Cause.DATES: ("dates", "midnight", "dates with no time of day"),
    Cause.STRAYS: ("stray", "keep or drop", "stray times"),
    Cause.DUPLICATES: ("duplicates", "keep or drop", "duplicate rows"),
    Cause.MERGES: ("duplicates", "keep or drop", "repeated rows that were merged"),
    Cause.POOLED: ("pooled", "keep or drop", "rows pooled under one id"),
    Cause.CODES: ("missing", "[...]", "codes that may mean missing"),
}


class Reading(enum.IntFlag):
    """Departures from the file as it stands, each of which holds for the whole file or not at all."""

    AS_WRITTEN = 0
    DUPLICATES_DROPPED = enum.auto()
    REPEATS_COUNTED = enum.auto()
    POOLED_DROPPED = enum.auto()
    POOLED_APART = enum.auto()
    CODES_MISSING = enum.auto()

    def combinations(self) -> list[Reading]:
        """Every way to make some of these departures, starting with none. Each cause gives at most one."""
        choices = ([Reading.AS_WRITTEN, *(self & readings)] for readings in READINGS.values())
        return [Reading(sum(chosen)) for chosen in product(*choices)]


READINGS = {
    Cause.DUPLICATES: Reading.DUPLICATES_DROPPED,
    Cause.MERGES: Reading.REPEATS_COUNTED,
    Cause.POOLED: Reading.POOLED_DROPPED | Reading.POOLED_APART,
    Cause.CODES: Reading.CODES_MISSING,
}


@dataclass(frozen=True)
class Suspects:
    """The rows that raise a doubt. Finding the first one's line may take a pass over the file, so it waits."""

    count: int
    locate: Callable[[], str]
