"""The times that a check covers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from normdsl.audit.parts import Audit
from normdsl.evaluate.batch.evaluator import Horizon
from normdsl.language.model import Clock
from normdsl.language.printer import show_time


@dataclass(frozen=True)
class Extent:
    """`first` and `end` are each a time and its offset. `latest` is the last step's, which `--as-of` may be after.

    Stray times count for none of them.
    """

    clock: Clock
    timed: bool
    first: tuple[int, int]
    latest: int
    end: tuple[int, int]
    outside: Horizon
    since: int | None
    before: int | None

    @staticmethod
    def of(audit: Audit) -> Extent:
        log = audit.histories
        steps = np.append(log.starts[:-1], log.starts[1:] - 1)
        if (strays := log.strays()) is not None:
            steps = np.flatnonzero(~strays)
        end = log.end, log.end_offset
        first, latest = end, min(log.end, log.usual[0]) if log.usual else log.end
        if len(steps):
            step, latest = steps[log.time[steps].argmin()], int(log.time[steps].max())
            first = int(log.time[step]), 0 if log.offset is None else int(log.offset[step])
        return Extent(log.clock, log.timed, first, latest, end, audit.outside, audit.since, audit.before)

    def __or__(self, other: Extent) -> Extent:
        return replace(self, first=min(self.first, other.first), latest=max(self.latest, other.latest))

    def __str__(self) -> str:
        def when(time: int, offset: int = self.first[1]) -> str:
            return show_time(time, self.clock, offset).removesuffix(" 00:00:00")

        def roughly(time: int, offset: int) -> str:
            """The first and the last row's exact times are some patient's."""
            return show_time(time, self.clock, offset).partition(" ")[0]

        end = roughly(*self.end) if self.end[0] == self.latest else when(*self.end)
        extent = f"runs from {roughly(*self.first)} to {end}"
        sentences = [f"The log {extent if self.timed else 'has no times, so its rows are taken in order'}."]
        bounds = {"from": self.since, "before": self.before}
        if period := [f"{word} {when(time)}" for word, time in bounds.items() if time is not None]:
            sentences.append(f"Only occasions {' and '.join(period)} are counted.")
        if self.outside.start is not None:
            sentences.append(f"What came before {when(self.outside.start)} is taken as unknown.")
        if self.outside.open:
            sentences.append("Histories may go on after the log ends.")
        return " ".join(sentences)
