"""What a game fixes before its norms are compiled: who plays, and what time its steps have."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import datetime, timedelta

from normdsl.language.model import Clock

NO_ROLE = ""
MOST_ACTIONS = 16
START = datetime(2024, 1, 1)
"""The first step's timestamp, unless another is given. It is a Monday."""


@dataclass(frozen=True)
class Timetable:
    """Every agent has a step at each of `steps` times, which begin at `start` and are `tick` apart.

    With timestamps, both are in microseconds.
    """

    steps: int
    clock: Clock = Clock.WHOLE
    start: int = 1
    tick: int = 1

    @staticmethod
    def of(steps: int, tick: timedelta | None, start: datetime) -> Timetable:
        """Whole-number times if there is no `tick`. `start` has no zone."""
        if tick is None:
            return Timetable(steps)
        microsecond = timedelta(microseconds=1)
        return Timetable(
            steps, Clock.TIMESTAMPS, (start - datetime(1970, 1, 1)) // microsecond, tick // microsecond
        )

    def time(self, step: int) -> int:
        """The time of a step. The first is step 1."""
        return self.start + (step - 1) * self.tick


class Topology(enum.Enum):
    """What kind of network `linked` reads."""

    NONE = enum.auto()
    COMPLETE = enum.auto()
    FIXED = enum.auto()
    CHANGING = enum.auto()


@dataclass(frozen=True)
class Setting:
    """A move is a set of `actions`, held as the bits of a number. `roles` are those that have a player."""

    actions: tuple[str, ...]
    roles: tuple[str, ...]
    agents: int
    timetable: Timetable
    topology: Topology = Topology.NONE
