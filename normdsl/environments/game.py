"""The keywords of `normdsl.environment`, checked, and the model that they ask for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Set
from copy import deepcopy
from datetime import datetime, timedelta
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from normdsl.diagnostics import InputError, error, listed, suggest
from normdsl.environments.fines import Fines
from normdsl.environments.judge import Timeline
from normdsl.game import checks
from normdsl.game.drawn import with_drawn_states
from normdsl.game.model import compile_game
from normdsl.game.setting import NO_ROLE, START, Setting, Timetable
from normdsl.language.model import NormSet


class Keywords(NamedTuple):
    agents: int | Mapping[str, int]
    steps: int
    enforced: Collection[str] | str | None
    states: Mapping[str, object] | None
    stakes: Mapping[str, float] | float | None
    repair_share: float
    tick: timedelta | str | None
    start: datetime | None


class Game:
    """What stays the same from one episode to the next.

    `agents` has each agent's name, `roles` its role, and `role_of` that role's place in the model's setting.
    `enforced` and `stakes` go by the model's norms.
    """

    def __init__(self, scope: NormSet, keywords: Keywords) -> None:
        vocabulary = scope.vocabulary
        checks.check_actions(vocabulary, _refusal)
        enforced = _enforced(scope, keywords.enforced)
        self.norms = norms = scope.with_norms([*scope, *enforced])
        stakes = Fines(norms, keywords.stakes, keywords.repair_share).stakes
        self.repair_share = float(keywords.repair_share)
        self.stakes = np.array(list(stakes.values()), np.float64)
        self.enforced = np.array([norm in enforced.norms for norm in norms], np.bool_)
        self.timeline = Timeline.of(norms, keywords.tick, keywords.start)
        headcount = _headcount(keywords.agents, vocabulary.roles)
        timetable = _timetable(keywords.steps, self.timeline, sum(headcount.values()))
        self.agents = [f"{role or 'agent'}_{k}" for role, size in headcount.items() for k in range(size)]
        names = (role or None for role, size in headcount.items() for _ in range(size))
        self.roles: dict[Any, str | None] = dict(zip(self.agents, names, strict=True))
        self.role_of = np.repeat(np.arange(len(headcount)), list(headcount.values()))
        drawn = _drawn(norms, keywords.states)
        self.model = compile_game(
            with_drawn_states(norms.world, {vocabulary.states[name]: drawn[name] for name in drawn}),
            tuple((state.name, state.type) for state in vocabulary.states.values()),
            norms.norms,
            Setting(tuple(vocabulary.actions), tuple(headcount), len(self.agents), timetable),
            self.repair_share,
        )
        checked = keywords._replace(enforced=[norm.name for norm in enforced], states=drawn)
        self._arguments = scope, deepcopy(checked)

    def __reduce__(self) -> tuple[type[Game], tuple[NormSet, Keywords]]:
        """A circuit is too deep to be pickled, so it is compiled again."""
        return Game, self._arguments

    def __deepcopy__(self, memo: dict[int, Any]) -> Game:
        return self

    def time(self, step: int) -> Any:
        """The time of the step that has so many before it."""
        return self.timeline.start + step * self.timeline.tick

    def action_names(self, move: int) -> tuple[str, ...]:
        return tuple(name for place, name in enumerate(self.model.setting.actions) if move >> place & 1)


def check_known(kind: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        choices = f"the {kind}s are {listed(known)}" if known else f"no {kind} is declared"
        raise error(f"there is no {kind} `{name}`", help=suggest(str(name), known, choices))


def is_whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _refusal(message: str, key: str | None, advice: str | None) -> InputError:
    return error(message, help=advice)


def _enforced(scope: NormSet, given: Collection[str] | str | None) -> NormSet:
    if given is None:
        if scope.known and not scope.norms:
            advice = f"give `enforced=[]`, or list in it some of {listed(scope.spaces or scope.known)}"
            raise error("the file only imports its norms, so it does not say which are enforced", help=advice)
        return scope
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not all(isinstance(name, str) for name in names):
        raise error("`enforced` is a list of the names of norms or spaces", help="give `[]` to enforce none")
    return scope.select(*names)


def _headcount(agents: int | Mapping[str, int], roles: Collection[str]) -> dict[str, int]:
    if isinstance(agents, Mapping):
        for role in agents:
            check_known("role", role, roles)
    elif len(roles) > 1:
        raise error(
            "`agents` needs a number for each role", help=f"give a dict, whose keys are among {listed(roles)}"
        )
    else:
        agents = {next(iter(roles), NO_ROLE): agents}
    for size in agents.values():
        if not is_whole(size, 0):
            raise error(f"`agents` has `{size!r}`, which is no number of agents")
    if not any(agents.values()):
        raise error("the game needs at least one agent")
    return {role: int(size) for role, size in agents.items() if size}


def _timetable(steps: int, timeline: Timeline, agents: int) -> Timetable:
    if not is_whole(steps, 1):
        raise error(f"`steps` is a whole number that is 1 or more, but it is `{steps!r}`")
    steps = int(steps)
    checks.check_size(checks.crowd_limits(agents, steps), _refusal)
    if isinstance(timeline.start, int):
        return Timetable.of(steps, None, START)
    if timeline.start.tzinfo is not None:
        raise error("a world's clock has no time zone, but `start` has one", help="give the local time")
    timetable = Timetable.of(steps, timeline.tick, timeline.start)
    checks.check_years(timetable, _refusal)
    return timetable


def _drawn(norms: NormSet, states: Mapping[str, object] | None) -> dict[str, list[Any]]:
    if not isinstance(states, Mapping | None):
        raise error(
            "`states` is a dict by the state's name", help='as in `{"urgent": 0.3, "load": [1, 2, 2]}`'
        )
    drawn = {}
    for name, given in (states or {}).items():
        check_known("state", name, norms.vocabulary.states)
        drawn[name] = _values(given)
    checks.check_drawn(norms, drawn, _refusal)
    return drawn


def _values(given: object) -> list[Any]:
    """One value or several, as Python's own. A dict counts as one, so that it is refused and not read as its keys."""
    given = _plain(given)
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [given]
    values = [_plain(value) for value in given]
    # A set's order differs from one process to the next, and so would a seed's draws.
    return sorted(values, key=repr) if isinstance(given, Set) else values


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
