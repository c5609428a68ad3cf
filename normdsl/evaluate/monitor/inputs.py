"""What a caller gives the monitor, checked and put in the form in which it is read."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Hashable, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from normdsl.diagnostics import closest, error, listed, suggest
from normdsl.language import dates
from normdsl.language.core import MAX_WHOLE, Type
from normdsl.language.model import Clock, NormSet, StateDecl, Vocabulary, fold
from normdsl.logs.missing import NO_TEXT, NO_VALUE

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_BOOLS = {
    "true": True,
    "yes": True,
    "1": True,
    "1.0": True,
    "false": False,
    "no": False,
    "0": False,
    "0.0": False,
}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:[.,]0+)?")
_SPELLINGS_KEPT = 4096
_NEVER_MISSING = frozenset({str, int, bool, datetime, date})
_PLAIN = _NEVER_MISSING | {float}
_SHORT_FLOATS = (np.float16, np.float32)

# The kinds of time, which one monitor cannot mix.
WHOLE, PLAIN, ZONED = "a whole number", "a timestamp with no offset", "a timestamp with an offset"


def read_time(value: Any, zone: tzinfo | None) -> tuple[int, int, str, int | datetime]:
    """A time as a count, its offset, its kind, and the form in which verdicts give it back."""
    if not isinstance(value, (date, str)) and _is_whole(value):
        whole = int(value)
        return whole, 0, WHOLE, whole
    moment = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else value
    if isinstance(moment, str) and not moment.strip().isdigit():
        try:
            moment = datetime.fromisoformat(moment.strip())
        except ValueError:
            moment = None
    # pandas's missing time is a datetime that is not equal to itself.
    if not isinstance(moment, date) or moment != moment:
        advice = 'give a whole number, a datetime, or a text such as "2024-03-01T14:30:00+01:00"'
        raise error(f"`{value!r}` is not a time", help=advice)
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if zone is None:
        on_clock = moment
    elif moment.tzinfo is None:
        on_clock = moment = moment.replace(tzinfo=zone)
        if _was_skipped(moment) and not is_bare(value):
            message = f"the time {value} never came in {zone}, where the clocks went forward"
            raise error(message, help="check `timezone`, or give times with their offsets")
    else:
        on_clock = moment.astimezone(zone)
    shift = on_clock.utcoffset()
    offset = 0 if shift is None else shift // _MICROSECOND
    local = ((on_clock if shift is None else on_clock.replace(tzinfo=None)) - _EPOCH) // _MICROSECOND
    return local - offset, offset, PLAIN if shift is None else ZONED, moment


def _was_skipped(moment: datetime) -> bool:
    # In a gap, the offset from before the change is the lesser. In an hour that repeats, it is the greater.
    before, after = (moment.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return before < after


def at_offset(time: int, offset: int, wanted: int) -> tuple[int, int, datetime]:
    """The same local time with another offset: its count, that offset, and the form in which verdicts give it."""
    local = _EPOCH + (time + offset) * _MICROSECOND
    return time + offset - wanted, wanted, local.replace(tzinfo=timezone(wanted * _MICROSECOND))


def log_settings(norms: NormSet, zone: str | tzinfo | None) -> tuple[tzinfo | None, frozenset[str]]:
    """The zone of the local clock, and the further texts that stand for a missing value."""
    if not norms.log_blocks and zone is None:
        return None, frozenset()
    from normdsl.logs.settings import combine  # slow to import, and most monitors never need it

    # A fixed offset prints as "UTC+02:00".
    given = re.sub(r"^UTC(?=[+-])", "", str(zone)) if isinstance(zone, tzinfo) else zone
    form = combine(norms.log_blocks, {"timezone": str(given)} if given else {}).form
    name, missing = form.timezone, frozenset(form.missing or ())
    if not name:
        return None, missing
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name), missing


def clock_of(kind: str) -> Clock:
    return Clock.WHOLE if kind == WHOLE else Clock.TIMESTAMPS


def time_like(given: object, time: int) -> int | datetime:
    """A time in the form, and the zone, of one that was given."""
    if not isinstance(given, datetime):
        return time
    moment = _EPOCH + time * _MICROSECOND
    return moment if given.utcoffset() is None else moment.replace(tzinfo=UTC).astimezone(given.tzinfo)


def is_missing(value: Any) -> bool:
    if type(value) in _NEVER_MISSING:
        return False
    # Only missing values differ from themselves, and pandas's NA will not even say that.
    return value is None or str(value != value) != "False"


def _unwrapped(value: Any) -> Any:
    """The scalar in an array or a tensor of one value, in its own precision."""
    if isinstance(value, np.generic) or not hasattr(value, "__array__"):
        return value
    try:
        array = np.asanyarray(value)
    except (RuntimeError, TypeError):  # A tensor on a GPU, or with a gradient, still gives a float.
        return value
    if array.size != 1:
        raise error(f"a state has one value, but one was given {array.size:,}")
    return array.reshape(())[()]


def _is_whole(value: Any) -> bool:
    if not isinstance(value, Real | Decimal) or isinstance(value, bool):
        return False
    return math.isfinite(value) and value == math.floor(value)


def _as_text(value: Any) -> str:
    """A value as it reads in a log's cell, where a whole number has no point."""
    return value if type(value) is str else str(int(value) if _is_whole(value) else value)


def _as_float(value: Any) -> float:
    if isinstance(value, str) and "_" in value:  # Python alone reads "1_3" as 13.
        return math.nan
    # Widened as a number, a single-precision 1.3 would become 1.29999995.
    return float(str(value) if isinstance(value, _SHORT_FLOATS) else value)


def agent_key(agent: Any) -> Hashable:
    """What all the spellings of one agent share. A text or a number is its text, and any other object is itself."""
    if type(agent) is int:
        return str(agent)
    if isinstance(agent, Hashable) and not is_missing(agent):
        if not isinstance(agent, str | Real | Decimal):
            return agent
        text = str.strip(agent) if isinstance(agent, str) else _as_text(agent)
        if text:
            return whole[1] if (whole := _WHOLE.fullmatch(text)) else text
    raise error(f"`{agent!r}` cannot name an agent", help="give a text or a number")


def roster(agents: Mapping[Any, str | None], roles: DeclaredNames) -> dict[Hashable, str | None]:
    found: dict[Hashable, str | None] = {}
    for agent, given in agents.items():
        role = roles.find(given)
        if found.setdefault(agent_key(agent), role) != role:
            raise error(f"`{agent}` is in `agents` twice, with different roles")
    return found


class DeclaredNames:
    """Declared names, found whatever their letter case. Others are let through, as in a log."""

    def __init__(self, noun: str, declared: Iterable[str], missing: frozenset[str] = frozenset()) -> None:
        self._noun = noun
        self.declared = frozenset(name for name in declared if fold(name) not in missing)
        self._folded = {fold(name): name for name in self.declared} | dict.fromkeys(missing)
        self._spellings: dict[str, str | None] = {}

    def find(self, name: object, depth: int = 4) -> str | None:
        """The declared spelling. Any other name is folded, and a missing one is None. The caller is `depth` up."""
        if not isinstance(name, str):
            if is_missing(name):
                return None
            raise error(f"the name of an action or a role is a text, but `{name!r}` is not")
        if name not in self._spellings:
            if len(self._spellings) >= _SPELLINGS_KEPT:
                self._spellings.clear()
            if fold(name) not in self._folded and (meant := closest(name, sorted(self.declared))):
                message = (
                    f"the {self._noun} `{name}` is not declared, so no norm sees it; did you mean `{meant}`?"
                )
                warnings.warn(message, stacklevel=depth)
            self._spellings[name] = self._folded.get(fold(name), fold(name) or None)
        return self._spellings[name]

    def find_all(self, names: Any) -> frozenset[str]:
        if type(names) in (set, frozenset) and names <= self.declared:
            return frozenset(names)
        if type(names) is str and names in self.declared:
            return frozenset((names,))
        if isinstance(names, Mapping):
            raise error("actions are given as a set of names", help="leave out those that were not taken")
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [names]
        return self.declared.intersection(map(partial(self.find, depth=5), names))


class DeclaredStates:
    """The declared states, by name or by column."""

    def __init__(self, vocabulary: Vocabulary, zone: tzinfo | None, missing: frozenset[str]) -> None:
        self._zone = zone
        self._no_text, self._no_value = NO_TEXT | missing | {""}, NO_VALUE | missing
        self._no_number = {float(code) for code in missing if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", code)}
        self._names = list(vocabulary.states)
        self._flags = {name: dates.bare_flag(name).name for name in vocabulary.states}
        self._by_key: dict[str, list[StateDecl]] = {}
        for state in vocabulary.states.values():
            for key in {fold(state.name), fold(state.column)}:
                self._by_key.setdefault(key, []).append(state)

    def read(self, given: Mapping[str, Any], kind: str) -> dict[Any, Any]:
        if not hasattr(given, "items"):
            raise error(
                "`states` maps the names of states to their values", help='write `states={"lactate": 2.4}`'
            )
        values: dict[Any, Any] = {}
        for key, value in given.items():
            states = self._by_key.get(key) or self._by_key.get(fold(str(key)))
            if states is None:
                choices = f"the states are {listed(self._names)}" if self._names else "the norms declare none"
                raise error(f"there is no state `{key}`", help=suggest(str(key), self._names, choices))
            if type(value) not in _PLAIN:
                value = _unwrapped(value)
            for state in () if is_missing(value) else states:
                if state.type is Type.TEXT:
                    text = fold(_as_text(value))
                    values[state.name] = None if text in self._no_text else text
                elif isinstance(value, str) and fold(value) in self._no_value:
                    continue
                elif state.type is Type.TIME:
                    time, offset, own_kind, _ = read_time(value, self._zone)
                    bare = is_bare(value)
                    # A bare date is compared on the local clock, so it needs no offset.
                    if own_kind != kind and not (bare and kind != WHOLE):
                        raise error(f"the state `{state.name}` is {own_kind}, but the step's time is {kind}")
                    values[state.name], values[state.name, "local"] = time, time + offset
                    values[self._flags[state.name]] = bare
                elif not (self._no_number and _as_text(value) in self._no_value):
                    number = _bool_or_number(state, value)
                    values[state.name] = (
                        None if type(number) is float and number in self._no_number else number
                    )
        return values


def is_bare(time: object) -> bool:
    if isinstance(time, date):
        return not isinstance(time, datetime)
    if isinstance(time, np.datetime64):
        return is_bare(time.item())
    return isinstance(time, str) and ":" not in time and dates.is_bare_date(time)


def _bool_or_number(state: StateDecl, value: Any) -> bool | float:
    try:
        result = _BOOLS[fold(_as_text(value))] if state.type is Type.BOOL else _as_float(value)
    except (KeyError, OverflowError, TypeError, ValueError):
        result = math.nan
    if abs(result) < MAX_WHOLE:
        return result
    if not math.isfinite(result):
        wanted = "true or false" if state.type is Type.BOOL else "a finite number"
        raise error(f"the state `{state.name}` is {wanted}, but it was given `{value!r}`")
    if (digits := _WHOLE.fullmatch(str(value).strip())) and int(digits[1]) != result:
        message = (
            f"the state `{state.name}` was given `{value}`, which is too long a whole number to hold exactly"
        )
        raise error(message, help="if it is an id or a code, declare the state as `text`")
    return result
