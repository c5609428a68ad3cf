"""`Monitor`, the package's public face: it checks each call's input, keeps the clock, and hands steps to the watches.

Each call checks all of its input before it changes anything, which is why an `InputError` leaves no trace.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from datetime import date, datetime, tzinfo
from functools import cache
from typing import Any, NamedTuple, Self, TypeAlias, TypedDict

from normdsl.diagnostics import error, listed
from normdsl.evaluate.monitor import inputs, snapshot
from normdsl.evaluate.monitor.arguments import Action, DeclaredActions
from normdsl.evaluate.monitor.duties import Calendar, Duty, open_duties
from normdsl.evaluate.monitor.history import Step
from normdsl.evaluate.monitor.inputs import WHOLE, GivenTime, TimeKind
from normdsl.evaluate.monitor.pending import Agenda
from normdsl.evaluate.monitor.program import Start
from normdsl.evaluate.monitor.verdicts import Breach, Settled
from normdsl.evaluate.monitor.watch import Watch
from normdsl.language import core
from normdsl.language.model import NormSet, Verdict, refuse_links
from normdsl.logs.missing import NO_TEXT

Time: TypeAlias = int | date | str
# Whose history a step joins under one `per`: the watch, the agent's key, and the agent as it was given.
Owner: TypeAlias = tuple[Watch, Hashable, Hashable]

# A jump of the clock over more periods than this is a slip, such as a time in the wrong unit.
MAX_PERIODS_AT_ONCE = 1_000_000
# The key of the one history under `agent = none`. No agent has it.
_WHOLE_LOG = ""


@cache
def _version() -> str:
    from importlib.metadata import version  # slow to import, and only copies need it

    return version("normdsl")


class _Options(TypedDict):
    open: bool
    start: Time | None
    agents: Mapping[Hashable, str | None] | None
    timezone: str | tzinfo | None


class _Saved(NamedTuple):
    """A monitor as it is copied or pickled. `added` has the attributes that a subclass or the caller set."""

    version: str
    norms: NormSet
    options: _Options
    memory: snapshot.MonitorState
    added: Mapping[str, object]


def _check_norms(norms: object) -> None:
    if not isinstance(norms, NormSet):
        raise error("a monitor takes compiled norms", help="get them from `normdsl.load` or `normdsl.parse`")
    if not norms.norms:
        advice = f"choose among the imported ones with `norms.select`: {listed(norms.spaces or norms.known)}"
        raise error("there are no norms to monitor", help=advice if norms.known else None)
    refuse_links(norms)


def _has_deadline_in_days(norms: NormSet) -> bool:
    return any(
        isinstance(node, core.Neighbour | core.Reach | core.Matched)
        and node.window.forward
        and node.window.days
        for node in core.walk(*(formula for norm in norms for formula in norm.formulas))
    )


class Monitor:
    """Judges steps against norms as they happen, for a live system or an agent in a loop.

    Give it each step with `step`, tell it that time has passed with `advance`, and end the log with `close`. Each of
    these returns the verdicts that it made final. None is ever taken back, and after `close` they are those that
    `normdsl.check` gives for the same steps. `would_violate` asks about a step without taking it, and
    `duties` lists what is still owed.

        monitor = normdsl.Monitor(normdsl.load("ward.norm"))
        for settled in monitor.step("dr7", 1, {"Order"}, states={"dose": 6}):
            print(settled.norm, settled.agent, settled.time, settled.verdict)

    A call that raises `InputError` has changed nothing. A copy or a pickle keeps all that is pending, and goes on by
    itself. A monitor serves one thread.

    Args:
        norms: The norms, from `normdsl.load` or `normdsl.parse`. They are kept as the attribute `norms`.
        open: Whether histories may go on after `close`. If so, what waits without a deadline ends undecided.
        start: The time at which the monitor joins. What came before is then unknown. By default, nothing came before.
        agents: Every agent that will take part, with its role. A quantifier over agents can then settle without
            waiting for newcomers or changes of role, and a step by anyone else is an error.
        timezone: The zone of the local clock, as a name, an offset or a `ZoneInfo`, in place of the `log` block's.

    Raises:
        InputError: If there are no norms, or an option cannot be read.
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
        _check_norms(norms)
        added = set(vars(self))
        self.norms = norms
        self._options: _Options = {
            "open": open,
            "start": start,
            "agents": None if agents is None else dict(agents.items()),
            "timezone": timezone,
        }
        self._zone, missing, self._has_agents = inputs.log_settings(norms, timezone)
        self._actions = inputs.DeclaredNames("action", norms.vocabulary.actions)
        self._roles = inputs.DeclaredNames("role", norms.vocabulary.roles, NO_TEXT | missing)
        cells = inputs.Cells(missing)
        self._states = inputs.DeclaredStates(norms.vocabulary, self._zone, cells)
        self._data = DeclaredActions(norms.vocabulary, self._actions, cells)
        self._roster = None if agents is None else inputs.roster(agents, self._roles)
        self._places = {norm.name: place for place, norm in enumerate(norms)}
        self._agenda = Agenda(open=open)
        self._settled: list[Settled] = []
        self._kind: TimeKind | None = None
        self._latest: int | datetime | None = None
        # Whether there is a zone, and every time so far was a bare date.
        self._dates_only = self._zone is not None
        self._counts_days = _has_deadline_in_days(norms)
        shortest = min((norm.every.length for norm in norms if norm.every), default=math.inf)
        self._longest_jump = shortest * MAX_PERIODS_AT_ONCE
        self._watches: dict[str | None, Watch] = {}
        beginning = None if start is None else self._time(start)
        self._watches = {
            per: Watch(
                [norm for norm in norms if norm.per == per],
                self._agenda,
                self._settled,
                None if beginning is None else Start(beginning.time, beginning.offset),
                self._roster if per is None else None,
            )
            for per in dict.fromkeys(norm.per for norm in norms)
        }
        self._waits = any(watch.waits for watch in self._watches.values())
        if beginning is not None:
            self._move(beginning, start)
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
        actions: Iterable[Action] | Action = (),
        role: str | None = None,
        *,
        states: Mapping[str, object] | None = None,
        per: Mapping[str, Hashable] | None = None,
    ) -> list[Settled]:
        """Move the clock to `time`, and add a step to an agent's history.

        Args:
            agent: Who acts. As in a log, `7`, `7.0` and `"7"` are one agent. Any other hashable object is itself.
                Under `log { agent = none }` all steps join one history, so give None.
            time: A whole number, a `datetime`, a `date` or ISO 8601 text, of the same kind as the earlier times. Times
                never go back, across all agents. An agent has at most one step at a whole-number time.
            actions: The action that is taken, or several. Each is a name in any letter case, or a tuple of the name
                and its data: `[("Open", "a.txt"), "Tick"]`. An argument that is a list gives a tuple for each item.
            role: The agent's role at this step. Without one it is unknown, unless the monitor's `agents` gives it.
            states: The states' values, by name or by column. One that is absent, None or NaN is missing.
            per: The step's value in each column that a norm's `per` clause names.

        Returns:
            The verdicts that became final, for any agent: first those of the deadlines before `time`, and then those
            that the step settles. A verdict on this step that depends on later ones comes from a later call.

        Raises:
            InputError: If an argument cannot be read, the time goes back, or the monitor is closed.
        """
        moment, step, owners = self._read(agent, time, actions, role, states, per)
        self._move(moment, time)
        self._add(step, owners)
        return self._collect()

    def would_violate(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[Action] | Action = (),
        role: str | None = None,
        *,
        states: Mapping[str, object] | None = None,
        per: Mapping[str, Hashable] | None = None,
    ) -> list[Breach]:
        """Ask what a step would violate, without taking it. The arguments and errors are those of `step`.

        Returns:
            The names of the norms, in file order, that this agent is certain to have violated once it takes the step,
            and was not before. That includes a norm whose earlier occasion the step would break, or whose deadline
            passes before `time`. On whole-number times it includes a duty that is due at `time` and that the step
            does not keep, unless another agent still could. On timestamps a tied step could, so it is left out.
            Each name is a `str` with a `binding`, and a norm with typed variables is named once for each binding.
        """
        moment, step, owners = self._read(agent, time, actions, role, states, per)
        sealed = owners if self._waits and moment.kind is WHOLE else ()
        self._agenda.begin_trial()
        try:
            for watch, key, _ in sealed:
                watch.seal(key)
                self._settled.clear()  # What was certain already is not this step's doing.
            self._agenda.move(step.time, step.offset)
            self._add(step, owners)
            for watch, key, _ in sealed:
                watch.seal(key)
            settled, violated = self._collect(), Verdict.VIOLATED
        finally:
            self._agenda.undo_trial()
        broken = [
            one
            for watch, key, given in owners
            for one in settled
            if one.verdict is violated
            and one.norm in watch.names
            and (one.agent is given or key == _WHOLE_LOG or inputs.agent_key(one.agent) == key)
        ]
        return self._breaches(broken) if broken else []

    def _breaches(self, violations: list[Settled]) -> list[Breach]:
        """The norms of some verdicts in file order, each once for each binding."""
        found: dict[object, Breach] = {}
        for one in sorted(violations, key=lambda one: self._places[one.norm]):
            if (key := (one.norm, *map(repr, one.binding.values()))) not in found:
                found[key] = Breach(one.norm).having(one.binding) if one.binding else Breach(one.norm)
        return list(found.values())

    def duties(self, agent: Hashable | None = None) -> list[Duty]:
        """List the open duties: the occasions whose condition is true, and which can still be kept or repaired.

        This changes nothing. The list is as of the clock's time, so call `advance` first if time has passed.

        Args:
            agent: Whose duties to list, or for a norm with `per` the value in that column. By default, everyone's.

        Returns:
            The duties, with the soonest deadline first and those with none last.

        Raises:
            InputError: If `agent` cannot name an agent.
        """
        key = None if agent is None else inputs.agent_key(agent)
        if not self._has_agents and list(self._watches) == [None]:
            key = None
        if self._latest is None or self._agenda.closed:
            return []
        calendar = Calendar.of(self._latest, None if self._dates_only else self._zone)
        alone = None if any(watch.population.reads_across for watch in self._watches.values()) else key
        with self._trial():
            for watch in self._watches.values():
                if self._kind is WHOLE:
                    watch.seal(alone)
                watch.presume(alone)
            if alone is not None:
                self._agenda.keep_only(alone)
            return open_duties(self._agenda, key, self.norms, calendar)

    @contextmanager
    def _trial(self) -> Iterator[None]:
        """Undo all that happens inside, which may be steps at one time and any moves of the clock."""
        self._agenda.begin_trial()
        for name in Monitor.CHANGING:
            self._agenda.on_undo(setattr, self, name, getattr(self, name))
        try:
            yield
        finally:
            self._agenda.undo_trial()
            self._settled.clear()

    def advance(self, time: Time) -> list[Settled]:
        """Move the clock without adding a step. The monitor has no clock of its own, so call this when nothing happens.

        Args:
            time: The time now, in any form that `step` takes. Steps may still come at this very time.

        Returns:
            The verdicts that became final because the clock is now strictly past their deadlines.

        Raises:
            InputError: If the time cannot be read or goes back, or the monitor is closed.
        """
        self._move(self._time(time), time)
        return self._collect()

    def close(self) -> list[Settled]:
        """End the log at the clock's time. The monitor takes no steps after this.

        Returns:
            All the verdicts that were left. One that depends on a deadline that has not come is undecided.
            A second call returns an empty list.
        """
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

    def _move(self, moment: GivenTime, value: Time | None) -> None:
        """Set the clock to a time that `_time` has read from `value`."""
        self._kind, self._latest = moment.kind, moment.given
        if self._dates_only:
            self._dates_only = inputs.is_bare(value)
        if moment.time != self._agenda.time or moment.offset != self._agenda.offset:
            self._agenda.move(moment.time, moment.offset)

    def _add(self, step: Step, owners: list[Owner]) -> None:
        for watch, key, agent in owners:
            watch.step(key, agent, step if len(owners) == 1 else step.copy())

    def _time(self, value: Time) -> GivenTime:
        """Read a time, and check that the clock can move to it."""
        agenda = self._agenda
        if agenda.closed:
            raise error("this monitor is closed", help="make a new one for another log")
        moment = (
            GivenTime(value, 0, WHOLE, value) if type(value) is int else inputs.read_time(value, self._zone)
        )
        if self._dates_only and self._kind and moment.offset != agenda.offset and inputs.is_bare(value):
            # As in a log of dates alone, a day has 24 hours even if the clocks change.
            moment = moment.at_offset(agenda.offset)
        if moment.kind is not self._kind:
            self._check_first_of_kind(moment)
        time, offset, given = moment.time, moment.offset, moment.given
        if time < agenda.time:
            raise error(f"the time {given} is before {self._latest}", help="a monitor's times never go back")
        if self._counts_days and (time + offset) // core.DAY < (agenda.time + agenda.offset) // core.DAY:
            advice = "deadlines in days have passed by then, so give all times in one zone"
            raise error(f"the date of {given} is before that of {self._latest}", help=advice)
        if time - agenda.time > self._longest_jump and any(w.has_spell() for w in self._watches.values()):
            raise error(
                f"more than {MAX_PERIODS_AT_ONCE:,} periods of a duty lie between {self._latest} and {given}"
            )
        return moment

    def _check_first_of_kind(self, moment: GivenTime) -> None:
        """Only the very first time may bring a new kind, and that must be one that the norms can use."""
        statement = f"the time {moment.given} is {moment.kind}"
        if self._kind is not None:
            raise error(f"{statement}, but each earlier one was {self._kind}")
        for norm in self.norms:
            if norm.clock not in (None, inputs.clock_of(moment.kind)):
                raise error(f"`{norm.name}` needs {norm.clock}, but {statement}", norm.clock_span)

    def _read(
        self,
        agent: Hashable,
        time: Time,
        actions: Iterable[Action] | Action,
        role: str | None,
        states: Mapping[str, object] | None,
        per: Mapping[str, Hashable] | None,
    ) -> tuple[GivenTime, Step, list[Owner]]:
        """A step, checked, with its time and the history that it joins under each `per`."""
        moment = self._time(time)
        owners = []
        for column, watch in self._watches.items():
            if column is not None and column not in (per or {}):
                advice = f'give its value with each step: `per={{"{column}": ...}}`'
                raise error(f"some norms follow the histories of `{column}`", help=advice)
            owner, histories = agent if column is None else (per or {})[column], watch.population.histories
            if type(owner) is str and owner in histories:
                key: Hashable = owner
            else:
                key = inputs.agent_key(owner) if self._has_agents or column else _WHOLE_LOG
            history = histories.get(key)
            if moment.kind is WHOLE and history and history.steps and history.steps[-1].time == moment.time:
                advice = "give all the actions of a whole-number time in one step"
                who = "the log" if key == _WHOLE_LOG else f"`{owner}`"
                raise error(f"{who} already has a step at {moment.given}", help=advice)
            owners.append((watch, key, owner))
        if role is not None and (type(role) is not str or role not in self._roles.declared):
            role = self._roles.find(role)
        if self._roster is not None:
            role = self._rostered(agent, role)
        values = {} if states is None else self._states.read(states, moment.kind)
        names, tuples = self._data.read(actions)
        return moment, Step(moment.time, moment.offset, names, role, values, moment.given, tuples), owners

    def _rostered(self, agent: Hashable, role: str | None) -> str | None:
        """The role that `agents` gives an agent, which the step's own role must not contradict."""
        roster = self._roster or {}
        if (key := inputs.agent_key(agent)) not in roster:
            raise error(
                f"`{agent}` is not among this monitor's `agents`", help=f"they are {listed(map(str, roster))}"
            )
        if role not in (None, roster[key]):
            raise error(f"`{agent}` has the role `{roster[key]}` in this monitor's `agents`, not `{role}`")
        return roster[key]
