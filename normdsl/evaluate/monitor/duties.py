"""The open duties and their deadlines.

A deadline cannot be read off a formula, since windows nest and steps open new ones. So it is found by a trial in which
no step comes: the clock goes from each of the agenda's deadlines to the next, and a duty's own is the one that settles
it. If that settles it as false, the duty is an obligation, and if as true, a prohibition.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from normdsl.evaluate.monitor.inputs import read_time, time_like
from normdsl.evaluate.monitor.operators import day_of
from normdsl.evaluate.monitor.pending import Agenda, Pending, Scalar, current
from normdsl.evaluate.monitor.variables import looks_ahead
from normdsl.evaluate.monitor.verdicts import NO_BINDING, Binding, Occasion, WithBinding
from normdsl.language import core
from normdsl.language.model import Norm, NormSet

_LAST_DAY = (date(9999, 1, 1) - date(1970, 1, 1)).days
"""A `datetime` cannot show much later days, so no step can come after a deadline there."""


class Duty(NamedTuple):
    """An occasion on which a norm applies, and which can still be kept or repaired.

    Attributes:
        norm: The norm's name.
        agent: Whose duty it is, as its verdict will give it.
        time: The time of the step that brought the duty, or the start of the period.
        deadline: For an obligation, the last time at which a step can keep it. For a prohibition, the last time at
            which a step can break it. None if the passing of time alone never settles it.
        kind: An "obligation" fails if nothing more is done, and a "prohibition" is then kept.
        repair: Whether the requirement has failed, so that `deadline` and `kind` are those of the `otherwise` clause.
        binding: That of its verdict. It is not among the tuple's items.
    """

    norm: str
    agent: Hashable
    time: Any
    deadline: Any
    kind: Literal["obligation", "prohibition"]
    repair: bool

    @property
    def binding(self) -> Binding:
        return NO_BINDING


class BoundDuty(WithBinding, Duty):
    def __repr__(self) -> str:
        return f"{repr(Duty(*self))[:-1]}, binding={self.binding!r})"


@dataclass(frozen=True)
class Calendar:
    """The local clock in times to come: that of the `zone`, or else the offset that the `latest` time had."""

    latest: int | datetime
    zone: tzinfo | None

    @classmethod
    def of(cls, latest: int | datetime, zone: tzinfo | None) -> Calendar:
        """Where the monitor has no zone, times to come are taken to be in that of the latest, if it names one."""
        own = latest.tzinfo if isinstance(latest, datetime) else None
        return cls(latest, zone or (own if isinstance(own, ZoneInfo) else None))

    def shown(self, time: int) -> int | datetime:
        moment = time_like(self.latest, time)
        return moment.astimezone(self.zone) if self.zone and isinstance(moment, datetime) else moment

    def offset(self, time: int, present: int) -> int:
        """The offset to the local time, at a time to come."""
        return read_time(self.shown(time), self.zone).offset if self.zone else present

    def end_of(self, day: int, days: core.Days, agenda: Agenda) -> float:
        """The last instant that has this day number. A working day lasts through the days off that follow it."""
        today = int(agenda.time + agenda.offset) // core.DAY
        weeks = day - day_of(today * core.DAY, days) + len(days.holidays) + 1
        dates = range(today, today + 7 * weeks)
        after = today + bisect_right(dates, day, key=lambda number: day_of(number * core.DAY, days))
        if after > _LAST_DAY:
            return math.inf
        if self.zone is None:
            return after * core.DAY - agenda.offset - 1
        return read_time(date(1970, 1, 1) + timedelta(after), self.zone).time - 1


class _Awaited:
    """The part of an occasion that has to come true, and when and how it settles if no step comes."""

    def __init__(self, occasion: Occasion, part: Pending, repair: bool, unsettled: set[_Awaited]) -> None:
        self.occasion, self.repair, self._unsettled = occasion, repair, unsettled
        self.deadline: float = math.inf
        self.truth: Scalar = None
        unsettled.add(self)
        part.then(self._settle)

    def _settle(self, truth: Scalar) -> None:
        self.deadline, self.truth = self.occasion.agenda.time - 1, truth
        self._unsettled.remove(self)

    def as_duty(self, norms: Mapping[str, Norm], calendar: Calendar) -> Duty:
        name, agent, time = self.occasion.subject
        formula = norms[name].otherwise if self.repair else norms[name].requirement
        needs_step = _needs_step(formula) if self.truth is None else not self.truth
        deadline = None if self.deadline == math.inf else calendar.shown(int(self.deadline))
        duty = Duty(name, agent, time, deadline, "obligation" if needs_step else "prohibition", self.repair)
        return duty if self.occasion.binding is None else BoundDuty(*duty).having(self.occasion.binding)


def open_duties(agenda: Agenda, key: Hashable | None, norms: NormSet, calendar: Calendar) -> list[Duty]:
    """The duties of the history `key`, or of all, in order. This moves the clock, so call it in a trial."""
    unsettled: set[_Awaited] = set()
    found = []
    for occasion in agenda.occasions:
        if key is None or occasion.key == key:
            condition, requirement, unless, otherwise = map(current, occasion.parts)
            repair = requirement is False
            part = otherwise if repair else requirement
            if condition is True and unless is not True and type(part) is Pending:
                found.append(_Awaited(occasion, part, repair, unsettled))
    while unsettled and (soonest := agenda.soonest()):
        last = min(due if days is None else calendar.end_of(due, days, agenda) for due, days in soonest)
        if last == math.inf:
            break
        agenda.move(int(last) + 1, calendar.offset(int(last) + 1, agenda.offset))
    by_name = {norm.name: norm for norm in norms}
    places = {name: place for place, name in enumerate(by_name)}

    def order(one: _Awaited) -> tuple[float, int, int, str]:
        name, agent, time = one.occasion.subject
        return one.deadline, read_time(time, None).time, places[name], str(agent)

    return [one.as_duty(by_name, calendar) for one in sorted(found, key=order)]


def _needs_step(node: core.Node, wanted: bool = True) -> bool:
    """Whether a formula's outermost forward windows ask for a step: the kind of a duty that waiting leaves unknown."""
    if looks_ahead(node):
        return wanted
    return any(_needs_step(child, wanted != isinstance(node, core.Not)) for child in node.children)
