"""The monitor: verdicts for a live system, or for an agent in a loop."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from datetime import date, tzinfo
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias

from normdsl.diagnostics import error, listed
from normdsl.evaluate.monitor import inputs, snapshot
from normdsl.evaluate.monitor.history import Step
from normdsl.evaluate.monitor.pending import Agenda
from normdsl.evaluate.monitor.verdicts import Settled
from normdsl.evaluate.monitor.watch import Watch
from normdsl.language import core
from normdsl.language.model import NormSet, Verdict
from normdsl.logs.missing import NO_TEXT

Time: TypeAlias = int | date | str
# A time's count, offset and kind, its form in verdicts, and whether it and all before it are bare dates in a zone.
Moment: TypeAlias = tuple[int, int, str, object, bool]
# Whose history a step joins under one `per`: the watch, the agent's key, and the agent as it was given.
Owner: TypeAlias = tuple[Watch, Hashable, Hashable]

# A jump of the clock over more periods than this is a slip, such as a time in the wrong unit.
MAX_PERIODS_AT_ONCE = 1_000_000


@cache
def _version() -> str:
    from importlib.metadata import version  # slow to import, and only copies need it

    return version("normdsl")


class _Saved(NamedTuple):
    version: str
    norms: NormSet
    options: Mapping[str, Any]
    memory: snapshot.Snapshot
    added: Mapping[str, Any]


class Monitor:
    """Judges steps as they happen. No verdict is taken back, and after `close` they are those of `check`.

    `open` and `start` mean what they do for `check`. `agents` maps every agent that will take part to its
    role, which lets a quantifier over agents settle without waiting for newcomers or changes of role.
    `timezone` names the zone of the local clock, in place of the `log` block's.

    A call that raises `InputError` has changed nothing. A copy or a pickle keeps all that is pending.
    """

    CHANGING = ("_kind", "_latest", "_dates_only")

    def __init__(
        self,
        norms: NormSet,
        *,
        open: bool = False,
        start: Time | None = None,
        agents: Mapping[Any, str | None] | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        if not isinstance(norms, NormSet):
            raise error(
                "a monitor takes compiled norms", help="get them from `normdsl.load` or `normdsl.parse`"
            )
        if not norms.norms:
            advice = (
                f"choose among the imported ones with `norms.select`: {listed(norms.spaces or norms.known)}"
            )
            raise error("there are no norms to monitor", help=advice if norms.known else None)
        added = set(vars(self))
        self.norms = norms
        self._options = {
            "open": open,
            "start": start,
            "agents": None if agents is None else dict(agents.items()),
            "timezone": timezone,
        }
        self._zone, missing = inputs.log_settings(norms, timezone)
        self._actions = inputs.DeclaredNames("action", norms.vocabulary.actions)
        self._roles = inputs.DeclaredNames("role", norms.vocabulary.roles, NO_TEXT | missing)
        self._states = inputs.DeclaredStates(norms.vocabulary, self._zone, missing)
        self._roster = None if agents is None else inputs.roster(agents, self._roles)
        self._agenda = Agenda(open=open)
        self._settled: list[Settled] = []
        self._kind: str | None = None
        self._latest: object = None
        self._dates_only = self._zone is not None
        self._counts_days = any(
            isinstance(node, core.Neighbour | core.Reach) and node.window.forward and node.window.days
            for node in core.walk(*(formula for norm in norms for formula in norm.formulas))
        )
        shortest = min((norm.every.length for norm in norms if norm.every), default=math.inf)
        self._longest_jump = shortest * MAX_PERIODS_AT_ONCE
        self._watches: dict[str | None, Watch] = {}
        beginning = None if start is None else self._time(start)
        self._watches = {
            per: Watch(
                [norm for norm in norms if norm.per == per],
                self._agenda,
                self._settled,
                beginning and beginning[:2],
                self._roster if per is None else None,
            )
            for per in dict.fromkeys(norm.per for norm in norms)
        }
        if beginning:
            self._move(*beginning)
        # A copy makes these anew. Any others are a subclass's or the caller's, and are copied as usual.
        self._own = {*vars(self), "_own"} - added

    def __getstate__(self) -> _Saved:
        added = {name: value for name, value in vars(self).items() if name not in self._own}
        return _Saved(_version(), self.norms, self._options, snapshot.take(self._fixtures()), added)

    def __setstate__(self, saved: _Saved) -> None:
        if saved.version != _version():
            message = f"this monitor was pickled by normdsl {saved.version}, and this is {_version()}"
            raise error(message, help="load it with that version, or give its steps to a new monitor")
        Monitor.__init__(self, saved.norms, **saved.options)
        snapshot.restore(saved.memory, self._fixtures())
        vars(self).update(saved.added)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Norms never change, so the copy shares them."""
        twin = memo[id(self)] = object.__new__(type(self))
        memo.setdefault(id(self.norms), self.norms)
        twin.__setstate__(deepcopy(self.__getstate__(), memo))
        return twin

    def _fixtures(self) -> list[object]:
        return [self, self._agenda, *(one for watch in self._watches.values() for one in watch.fixtures())]

    def step(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[str] | str = (),
        role: str | None = None,
        *,
        states: Mapping[str, Any] | None = None,
        per: Mapping[str, Hashable] | None = None,
    ) -> list[Settled]:
        """Add a step, and give the verdicts that it settles, with those of all deadlines before its time.

        `per` gives the step's value in each column that a norm's `per` clause names.
        """
        moment, step, owners = self._read(agent, time, actions, role, states, per)
        self._move(*moment)
        self._add(step, owners)
        return self._collect()

    def would_violate(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[str] | str = (),
        role: str | None = None,
        *,
        states: Mapping[str, Any] | None = None,
        per: Mapping[str, Hashable] | None = None,
    ) -> list[str]:
        """The norms, in file order, that `step` would report this agent to have violated. Nothing changes."""
        _, step, owners = self._read(agent, time, actions, role, states, per)
        with self._agenda.trial():
            self._agenda.move(step.time, step.offset)
            self._add(step, owners)
            settled, violated = self._collect(), Verdict.VIOLATED
        broken = {
            norm
            for watch, key, given in owners
            for norm, who, _, verdict in settled
            if verdict is violated and norm in watch.names and (who is given or inputs.agent_key(who) == key)
        }
        return [norm.name for norm in self.norms if norm.name in broken] if broken else []

    def advance(self, time: Time) -> list[Settled]:
        """Let time pass, and give the verdicts of the deadlines that the clock is now strictly past."""
        self._move(*self._time(time))
        return self._collect()

    def close(self) -> list[Settled]:
        """End the log at the clock's time, and give all the verdicts that were left."""
        if not self._agenda.closed and self._kind is not None:
            self._agenda.close()
            for watch in self._watches.values():
                watch.close()
        self._agenda.closed = True
        return self._collect()

    def _collect(self) -> list[Settled]:
        settled = self._settled.copy()
        self._settled.clear()
        return settled

    def _move(self, time: int, offset: int, kind: str, given: object, dates_only: bool) -> None:
        self._kind, self._latest, self._dates_only = kind, given, dates_only
        if time != self._agenda.time or offset != self._agenda.offset:
            self._agenda.move(time, offset)

    def _add(self, step: Step, owners: list[Owner]) -> None:
        for watch, key, agent in owners:
            watch.step(key, agent, step if len(owners) == 1 else step.copy())

    def _time(self, value: Time) -> Moment:
        agenda = self._agenda
        if agenda.closed:
            raise error("this monitor is closed", help="make a new one for another log")
        time, offset, kind, given = (
            (value, 0, inputs.WHOLE, value) if type(value) is int else inputs.read_time(value, self._zone)
        )
        dates_only = self._dates_only and inputs.is_bare(value)
        if dates_only and self._kind is not None and offset != agenda.offset:
            # As in a log of dates alone, a day has 24 hours even if the clocks change.
            time, offset, given = inputs.at_offset(time, offset, agenda.offset)
        if kind != self._kind:
            if self._kind is not None:
                raise error(f"the time {given} is {kind}, but each earlier one was {self._kind}")
            for norm in self.norms:
                if norm.clock not in (None, inputs.clock_of(kind)):
                    raise error(
                        f"`{norm.name}` needs {norm.clock}, but the time {given} is {kind}", norm.clock_span
                    )
        if time < agenda.time:
            raise error(f"the time {given} is before {self._latest}", help="a monitor's times never go back")
        if self._counts_days and (time + offset) // core.DAY < (agenda.time + agenda.offset) // core.DAY:
            advice = "deadlines in days have passed by then, so give all times in one zone"
            raise error(f"the date of {given} is before that of {self._latest}", help=advice)
        if time - agenda.time > self._longest_jump and any(w.has_spell() for w in self._watches.values()):
            raise error(
                f"more than {MAX_PERIODS_AT_ONCE:,} periods of a duty lie between {self._latest} and {given}"
            )
        return time, offset, kind, given, dates_only

    def _read(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[str] | str,
        role: str | None,
        states: Mapping[str, Any] | None,
        per: Mapping[str, Hashable] | None,
    ) -> tuple[Moment, Step, list[Owner]]:
        """A step, checked, with its time and the history that it joins under each `per`."""
        moment = count, offset, kind, given, _ = self._time(time)
        owners = []
        for column, watch in self._watches.items():
            if column is not None and column not in (per or {}):
                advice = f'give its value with each step: `per={{"{column}": ...}}`'
                raise error(f"some norms follow the histories of `{column}`", help=advice)
            owner, histories = agent if column is None else (per or {})[column], watch.population.histories
            key = owner if type(owner) is str and owner in histories else inputs.agent_key(owner)
            history = histories.get(key)
            if kind is inputs.WHOLE and history and history.steps and history.steps[-1].time == count:
                advice = "give all the actions of a whole-number time in one step"
                raise error(f"`{owner}` already has a step at {given}", help=advice)
            owners.append((watch, key, owner))
        if role is not None and (type(role) is not str or role not in self._roles.declared):
            role = self._roles.find(role)
        if self._roster is not None:
            role = self._rostered(agent, role)
        values = {} if states is None else self._states.read(states, kind)
        return moment, Step(count, offset, self._actions.find_all(actions), role, values, given), owners

    def _rostered(self, agent: Hashable, role: str | None) -> str | None:
        roster = self._roster or {}
        if (key := inputs.agent_key(agent)) not in roster:
            raise error(
                f"`{agent}` is not among this monitor's `agents`", help=f"they are {listed(map(str, roster))}"
            )
        if role not in (None, roster[key]):
            raise error(f"`{agent}` has the role `{roster[key]}` in this monitor's `agents`, not `{role}`")
        return roster[key]
