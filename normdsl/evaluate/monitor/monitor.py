"""The monitor: verdicts for a live system, or for an agent in a loop."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from datetime import date
from typing import Any, TypeAlias

from normdsl.diagnostics import error, listed
from normdsl.evaluate.monitor import inputs
from normdsl.evaluate.monitor.history import Step
from normdsl.evaluate.monitor.pending import Agenda
from normdsl.evaluate.monitor.verdicts import Settled
from normdsl.evaluate.monitor.watch import Watch
from normdsl.semantics import core
from normdsl.semantics.model import NormSet, Verdict

Time: TypeAlias = int | date | str

# A jump of the clock over more periods than this is a slip, such as a time in the wrong unit.
MAX_PERIODS_AT_ONCE = 1_000_000


class Monitor:
    """Judges steps as they happen. No verdict is taken back, and after `close` they are those of `check`.

    `open` and `start` mean what they do for `check`. `agents` maps every agent that will take part to its
    role, which lets a quantifier over agents settle without waiting for newcomers or changes of role.
    A call that raises `InputError` has changed nothing.
    """

    def __init__(
        self,
        norms: NormSet,
        *,
        open: bool = False,
        start: Time | None = None,
        agents: Mapping[Any, str | None] | None = None,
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
        self.norms = norms
        self._actions = inputs.Names("action", norms.vocabulary.actions)
        self._roles = inputs.Names("role", norms.vocabulary.roles)
        self._zone = inputs.zone_of(norms)
        self._states = inputs.States(norms.vocabulary, self._zone)
        self._roster = (
            None if agents is None else {who: self._roles.find(role) for who, role in agents.items()}
        )
        self._agenda = Agenda(open=open)
        self._settled: list[Settled] = []
        self._kind: str | None = None
        self._latest: object = None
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
            broken = {(v.norm, v.agent) for v in self._collect() if v.verdict is Verdict.VIOLATED}
        return [norm.name for norm in self.norms if (norm.name, owners[norm.per]) in broken] if broken else []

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

    def _move(self, time: int, offset: int, kind: str, given: object) -> None:
        self._kind, self._latest = kind, given
        if time != self._agenda.time or offset != self._agenda.offset:
            self._agenda.move(time, offset)

    def _add(self, step: Step, owners: Mapping[str | None, Hashable]) -> None:
        for per, watch in self._watches.items():
            watch.step(owners[per], step if per is None else step.copy())

    def _time(self, value: Time) -> tuple[int, int, str, object]:
        agenda = self._agenda
        if agenda.closed:
            raise error("this monitor is closed", help="make a new one for another log")
        time, offset, kind, given = (
            (value, 0, inputs.WHOLE, value) if type(value) is int else inputs.read_time(value, self._zone)
        )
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
        return time, offset, kind, given

    def _read(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[str] | str,
        role: str | None,
        states: Mapping[str, Any] | None,
        per: Mapping[str, Hashable] | None,
    ) -> tuple[tuple[int, int, str, object], Step, dict[str | None, Hashable]]:
        """A step, checked, with its time and the history that it joins under each `per`."""
        moment = count, offset, kind, given = self._time(time)
        owners: dict[str | None, Hashable] = {None: agent}
        for column, watch in self._watches.items():
            if column is not None:
                if column not in (per or {}):
                    advice = f'give its value with each step: `per={{"{column}": ...}}`'
                    raise error(f"some norms follow the histories of `{column}`", help=advice)
                owners[column] = (per or {})[column]
            owner = owners[column]
            history = watch.histories.get(owner) if isinstance(owner, Hashable) else None
            if history is None:
                if not isinstance(owner, Hashable) or inputs.is_missing(owner) or not str(owner).strip():
                    raise error(f"`{owner!r}` cannot name an agent", help="give a text or a number")
            elif kind is inputs.WHOLE and history.steps and history.steps[-1].time == count:
                advice = "give all the actions of a whole-number time in one step"
                raise error(f"`{owner}` already has a step at {given}", help=advice)
        if type(role) is not str or role not in self._roles.declared:
            role = self._roles.find(role)
        if self._roster is not None:
            role = self._rostered(agent, role)
        values = {} if states is None else self._states.read(states, kind)
        return moment, Step(count, offset, self._actions.find_all(actions), role, values, given), owners

    def _rostered(self, agent: Hashable, role: str | None) -> str | None:
        roster = self._roster or {}
        if agent not in roster:
            raise error(f"`{agent}` is not among this monitor's `agents`", help=f"they are {listed(roster)}")
        if role not in (None, roster[agent]):
            raise error(f"`{agent}` has the role `{roster[agent]}` in this monitor's `agents`, not `{role}`")
        return roster[agent]
