"""A norm's rate, with the range that all plausible readings of the log leave open."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce

from normdsl.audit.counts import Counts, KeptAndBroken
from normdsl.audit.rates import is_wide
from normdsl.language.core import ABSOLUTE_TOLERANCE
from normdsl.language.model import Norm, Verdict
from normdsl.logs.doubts import READINGS, Cause, Reading


@dataclass(frozen=True)
class Range:
    """A rate as the file stands, and the least and most that it may be. Each is None if nothing enters it."""

    rate: float | None
    least: float | None
    most: float | None

    @staticmethod
    def of(tallies: list[KeptAndBroken]) -> Range:
        """The first tally is of the file as it stands."""
        rates = [rate for tally in tallies for rate in tally.extremes]
        return Range(tallies[0].rate, min(rates, default=None), max(rates, default=None))

    @property
    def is_wide(self) -> bool:
        return is_wide(self.least, self.most)

    def reaches(self, share: float) -> bool | None:
        """Whether all of the range does or none of it; None if some does, or there is no range."""
        if self.least is None or self.most is None:
            return None
        least, most = (end >= share - ABSOLUTE_TOLERANCE for end in (self.least, self.most))
        return least if least == most else None


@dataclass(frozen=True)
class Compliance:
    """A norm's counts under each combination of the readings that bear on it, starting with the file as written."""

    norm: Norm
    readings: dict[Reading, Counts]

    def __add__(self, other: Compliance) -> Compliance:
        """Of two files. A reading that only one of them has leaves the other as it is."""
        ours, theirs = (reduce(operator.or_, one.readings) for one in (self, other))
        both = (ours | theirs).combinations()
        return Compliance(self.norm, {r: self.readings[r & ours] + other.readings[r & theirs] for r in both})

    @property
    def counts(self) -> Counts:
        return self.readings[Reading.AS_WRITTEN]

    @cached_property
    def of_occasions(self) -> Range:
        return Range.of([counts.occasions for counts in self.readings.values()])

    @cached_property
    def attained(self) -> Range:
        """The share that the norm's target is about."""
        if self.norm.target and self.norm.target.of == "agents":
            return Range.of([counts.agents for counts in self.readings.values()])
        return self.of_occasions

    @property
    def target_met(self) -> bool | None:
        return None if self.norm.target is None else self.attained.reaches(self.norm.target.share)

    @property
    def fails(self) -> bool:
        return self.counts.violated > 0 if self.norm.target is None else self.target_met is False

    @cached_property
    def doubtful(self) -> Counter[Cause]:
        """How many verdicts each cause puts in doubt, at the least. A reading that moves no rate raises none."""
        doubtful = self.counts.doubtful.copy()
        for cause, departures in READINGS.items() if len(self.readings) > 1 else ():
            for reading, counts in self.readings.items():
                without = self.readings[reading & ~departures]
                if _rates(counts) != _rates(without):
                    doubtful[cause] = max(doubtful[cause], _changed(counts, without))
        return doubtful

    @property
    def causes(self) -> list[Cause]:
        return [cause for cause in Cause if self.doubtful[cause]]

    @property
    def is_mostly_doubtful(self) -> bool:
        return (
            2 * self.doubtful.total() > self.counts.total - self.counts.too_recent
            and self.of_occasions.is_wide
        )

    @property
    def is_unsettled(self) -> bool:
        """Whether the log cannot tell if the norm is kept: by its target, or else by most of its verdicts."""
        if self.norm.target is None:
            return self.is_mostly_doubtful
        return self.target_met is None and (self.attained.least is not None or self.counts.too_recent > 0)


def _rates(counts: Counts) -> tuple[list[float], list[float]]:
    return counts.occasions.extremes, counts.agents.extremes


def _changed(one: Counts, other: Counts) -> int:
    differences = [getattr(one, verdict) - getattr(other, verdict) for verdict in Verdict]
    return max(1, sum(max(0, gain) for gain in differences), sum(max(0, -gain) for gain in differences))
