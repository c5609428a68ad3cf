"""A monitor of a game in which all move at once, and nothing happens between one step and the next."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from normdsl.diagnostics import error
from normdsl.evaluate.monitor import Monitor, Settled
from normdsl.game.setting import START
from normdsl.language import core
from normdsl.language.analysis.horizon import Look, measure
from normdsl.language.analysis.needs import width
from normdsl.language.model import Clock, Norm, NormSet, Verdict

_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(core.MICROSECONDS)})")


@dataclass(frozen=True)
class Timeline:
    """The time of each step: 1, 2, 3 and so on, or timestamps that are a `tick` apart."""

    start: Any = 1
    tick: Any = 1

    @classmethod
    def of(cls, norms: NormSet, tick: timedelta | str | None, start: datetime | None) -> Timeline:
        """The timeline that `tick` and `start` ask for, if the norms can use it."""
        for norm in norms:
            if norm.clock is Clock.TIMESTAMPS and tick is None:
                advice = 'say how long a step takes, as in `tick="15min"`'
                raise error(f"`{norm.name}` needs timestamps", norm.clock_span, advice)
            if norm.clock is Clock.WHOLE and tick is not None:
                raise error(f"`{norm.name}` counts in steps", norm.clock_span, "leave out `tick`")
        if tick is None:
            if start is not None:
                raise error("`start` needs a `tick`", help="without one, the steps are numbered from 1")
            return cls()
        length = tick
        if isinstance(tick, str) and (written := _DURATION.fullmatch(tick.strip())):
            with suppress(OverflowError):
                length = timedelta(microseconds=float(written[1]) * core.MICROSECONDS[written[2]])
        if not isinstance(length, timedelta) or length <= timedelta():
            raise error(
                f"`{tick!r}` is not a length of time", help='give a timedelta, or a text such as "15min"'
            )
        if not isinstance(start, datetime | None):
            raise error(f"`start` is a datetime, but it is `{start!r}`")
        return cls(start or START, length)

    def after(self, time: Any, length: Any) -> Any:
        """A later time. Python would add on the local clock, which a change to summer time moves."""
        if isinstance(time, int) or time.tzinfo is None:
            return time + length
        return (time.astimezone(UTC) + length).astimezone(time.tzinfo)


class Move(NamedTuple):
    """One agent's part in a step, in the norms' words."""

    actions: frozenset[str]
    role: str | None
    states: Mapping[str, object] | None


class Judge(Monitor):
    """A monitor whose clock is always at the time of the step to come, which is `now`."""

    def __init__(
        self,
        norms: NormSet,
        timeline: Timeline,
        now: Any,
        agents: Mapping[Hashable, str | None] | None = None,
    ) -> None:
        super().__init__(norms, agents=agents)
        self.timeline, self.now = timeline, now
        self.advance(now)

    def play(self, moves: Mapping[Hashable, Move]) -> list[Settled]:
        """Take a step, and give the verdicts that are certain before the next."""
        settled = self._played(moves)
        self.now = self.timeline.after(self.now, self.timeline.tick)
        return settled

    def breaches(self, moves: Mapping[Hashable, Move]) -> dict[Hashable, list[str]]:
        """The norms that `play` would find each agent to have violated, once for each occasion. It changes nothing."""
        with self._trial():
            return violations(self._played(moves))

    def finish(self) -> list[Settled]:
        """End the histories for good: every deadline passes with no further step."""
        reach = max(_reach(norm) for norm in self.norms)
        wait = reach if isinstance(self.now, int) else timedelta(microseconds=reach)
        settled = self.advance(self.timeline.after(self.now, wait))
        # A period that begins after the end is nobody's duty.
        return [one for one in settled + self.close() if one.time < self.now]

    def _played(self, moves: Mapping[Hashable, Move]) -> list[Settled]:
        settled: list[Settled] = []
        for agent, (actions, role, states) in moves.items():
            settled += self.step(agent, self.now, actions, role, states=states)
        return settled + self.advance(self.timeline.after(self.now, self.timeline.tick))


def _reach(norm: Norm) -> int:
    """At most how long after a step the last deadline that it brings can be."""
    return int(max(map(_bounded_reach, norm.formulas))) + (norm.every.length if norm.every else 0)


def _further(look: Look, inner: float) -> float:
    return inner + width(look.window) if look.window.forward and look.window.high is not None else inner


_bounded_reach = measure(partial(max, default=0.0), _further)


def violations(settled: list[Settled]) -> dict[Hashable, list[str]]:
    """For each agent with any, the norm of each violation."""
    found: dict[Hashable, list[str]] = {}
    for one in settled:
        if one.verdict is Verdict.VIOLATED:
            found.setdefault(one.agent, []).append(one.norm)
    return found
