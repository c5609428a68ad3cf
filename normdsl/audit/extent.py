"""The times that a check covers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from normdsl.audit.parts import Audit
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import Clock
from normdsl.language.printer import show_time


class Stamp(NamedTuple):
    """A time, and the offset in seconds with which the log wrote it."""

    time: int
    offset: int


@dataclass(frozen=True)
class Extent:
    """The times of the `first` and the `latest` step, and the log's `end`, which `--as-of` may put later.

    Stray times count for none of them.
    """

    clock: Clock
    timed: bool
    first: Stamp
    latest: int
    end: Stamp
    outside: OutsideLog
    since: int | None
    before: int | None

    @staticmethod
    def of(audit: Audit) -> Extent:
        log = audit.histories
        steps = np.append(log.starts[:-1], log.starts[1:] - 1)
        if (strays := log.strays()) is not None:
            steps = np.flatnonzero(~strays)
        end = Stamp(log.end, log.end_offset)
        first, latest = end, min(log.end, log.usual[0]) if log.usual else log.end
        if len(steps):
            step, latest = steps[log.time[steps].argmin()], int(log.time[steps].max())
            first = Stamp(int(log.time[step]), 0 if log.offset is None else int(log.offset[step]))
        return Extent(log.clock, log.timed, first, latest, end, audit.outside, audit.since, audit.before)

    def __or__(self, other: Extent) -> Extent:
        return replace(self, first=min(self.first, other.first), latest=max(self.latest, other.latest))

    def __str__(self) -> str:
        def when(time: int, offset: int = self.first.offset) -> str:
            return show_time(time, self.clock, offset).removesuffix(" 00:00:00")

        def roughly(stamp: Stamp) -> str:
            """The date alone, since the exact time of the first or the last row could identify its agent."""
            return show_time(stamp.time, self.clock, stamp.offset).partition(" ")[0]

        end = roughly(self.end) if self.end.time == self.latest else when(self.end.time, self.end.offset)
        extent = f"runs from {roughly(self.first)} to {end}"
        sentences = [f"The log {extent if self.timed else 'has no times, so its rows are taken in order'}."]
        bounds = {"from": self.since, "before": self.before}
        if period := [f"{word} {when(time)}" for word, time in bounds.items() if time is not None]:
            sentences.append(f"Only occasions {' and '.join(period)} are counted.")
        if self.outside.start is not None:
            sentences.append(f"What came before {when(self.outside.start)} is taken as unknown.")
        if self.outside.open:
            sentences.append("Histories may go on after the log ends.")
        return " ".join(sentences)
