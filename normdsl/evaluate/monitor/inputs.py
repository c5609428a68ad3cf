"""What a caller gives the monitor, checked and put in canonical form.

Times, agents, names and states are read as they are from a log's cells, so that the monitor and `check` agree.
Python's own types take a short path. NumPy, pandas and tensor values are recognised without importing pandas or torch.
"""

from __future__ import annotations

import enum
import math
import re
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, SupportsInt, TypeGuard
from zoneinfo import ZoneInfo

import numpy as np

from normdsl.diagnostics import closest, error, listed, suggest
from normdsl.evaluate.monitor.history import StateKey
from normdsl.evaluate.monitor.pending import Scalar
from normdsl.language import dates
from normdsl.language.core import MAX_WHOLE, Type
from normdsl.language.model import Clock, NormSet, Sort, StateDecl, Vocabulary, fold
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
_BOOL, _TEXT, _TIME = Type.BOOL, Type.TEXT, Type.TIME


class TimeKind(enum.StrEnum):
    """The kinds of time, which one monitor cannot mix, as messages name them."""

    WHOLE = "a whole number"
    PLAIN = "a timestamp with no offset"
    ZONED = "a timestamp with an offset"


# Looking a member up in its class is slow, and each step needs one.
WHOLE, PLAIN, ZONED = TimeKind.WHOLE, TimeKind.PLAIN, TimeKind.ZONED


class GivenTime:
    """A time that has been read.

    `time` is the whole number itself, or a timestamp's microseconds since 1970, in UTC if it has an offset.
    `time + offset` is the local time. `given` is the form in which verdicts and messages give it back.
    """

    __slots__ = ("given", "kind", "offset", "time")

    def __init__(self, time: int, offset: int, kind: TimeKind, given: int | datetime) -> None:
        self.time = time
        self.offset = offset
        self.kind = kind
        self.given = given

    def at_offset(self, offset: int) -> GivenTime:
        """The same local time with another offset."""
        local = self.time + self.offset
        given = (_EPOCH + local * _MICROSECOND).replace(tzinfo=timezone(offset * _MICROSECOND))
        return GivenTime(local - offset, offset, self.kind, given)


def read_time(value: object, zone: tzinfo | None) -> GivenTime:
    """A whole number or a timestamp. `zone` gives the local clock, and the offset of a timestamp that has none."""
    if type(value) is datetime:
        given = value
    elif not isinstance(value, (date, str)) and _is_whole(value):
        whole = int(value)
        return GivenTime(whole, 0, WHOLE, whole)
    else:
        given = _as_datetime(value)
    if zone is None:
        on_clock = given
    elif given.tzinfo is None:
        on_clock = given = given.replace(tzinfo=zone)
        if _was_skipped(given) and not is_bare(value):
            message = f"the time {value} never came in {zone}, where the clocks went forward"
            raise error(message, help="check `timezone`, or give times with their offsets")
    else:
        on_clock = given.astimezone(zone)
    shift = on_clock.utcoffset()
    if shift is None:
        return GivenTime((on_clock - _EPOCH) // _MICROSECOND, 0, PLAIN, given)
    local, offset = (on_clock.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, shift // _MICROSECOND
    return GivenTime(local - offset, offset, ZONED, given)


def _as_datetime(value: object) -> datetime:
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
    return moment if isinstance(moment, datetime) else datetime(moment.year, moment.month, moment.day)


def _was_skipped(moment: datetime) -> bool:
    # In a gap, the offset from before the change is the lesser. In an hour that repeats, it is the greater.
    before, after = (moment.replace(fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return before < after


class Settings(NamedTuple):
    """The zone of the local clock, the further texts that stand for a missing value, and whether there are agents."""

    zone: tzinfo | None = None
    missing: frozenset[str] = frozenset()
    has_agents: bool = True


def log_settings(norms: NormSet, zone: str | tzinfo | None) -> Settings:
    """What the monitor takes from the norms' `log` blocks."""
    if not norms.log_blocks and zone is None:
        return Settings()
    from normdsl.logs.settings import combine  # slow to import, and most monitors never need it

    # A fixed offset prints as "UTC+02:00".
    given = re.sub(r"^UTC(?=[+-])", "", str(zone)) if isinstance(zone, tzinfo) else zone
    settings = combine(norms.log_blocks, {"timezone": str(given)} if given else {})
    name, clock = settings.form.timezone, None
    if name:
        clock = datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    return Settings(
        clock, frozenset(settings.form.missing or ()), fold(settings.text("agent") or "") != "none"
    )


def clock_of(kind: TimeKind) -> Clock:
    return Clock.WHOLE if kind == WHOLE else Clock.TIMESTAMPS


def time_like(given: object, time: int) -> int | datetime:
    """A time in the form, and the zone, of one that was given."""
    if not isinstance(given, datetime):
        return time
    moment = _EPOCH + time * _MICROSECOND
    return moment if given.utcoffset() is None else moment.replace(tzinfo=UTC).astimezone(given.tzinfo)


def is_missing(value: object) -> bool:
    if type(value) in _NEVER_MISSING:
        return False
    # Only missing values differ from themselves, and pandas's NA will not even say that.
    return value is None or str(value != value) != "False"


def is_several(value: object) -> bool:
    """Whether this is a collection or an iterator, other than a text or an array."""
    if isinstance(value, str | bytes | bytearray) or hasattr(value, "__array__"):
        return False
    return isinstance(value, Collection | Iterator)


def _unwrapped(value: object, owner: str = "a state") -> object:
    """The scalar in an array or a tensor of one value, in its own precision."""
    if isinstance(value, np.generic) or not hasattr(value, "__array__"):
        return value
    try:
        array = np.asanyarray(value)
    except (RuntimeError, TypeError):  # A tensor on a GPU, or with a gradient, still gives a float.
        return value
    if array.size != 1:
        raise error(f"{owner} has one value, but was given {array.size:,}")
    return array.reshape(())[()]


def _is_whole(value: object) -> TypeGuard[SupportsInt]:
    if not isinstance(value, Real | Decimal) or isinstance(value, bool):
        return False
    return math.isfinite(value) and value == math.floor(value)


def _as_text(value: object) -> str:
    """A value as it reads in a log's cell, where a whole number has no point."""
    return value if type(value) is str else str(int(value) if _is_whole(value) else value)


def _as_float(value: Any) -> float:
    if isinstance(value, str) and "_" in value:  # Python alone reads "1_3" as 13.
        return math.nan
    # Widened as a number, a single-precision 1.3 would become 1.29999995.
    return float(str(value) if isinstance(value, _SHORT_FLOATS) else value)


def _as_id(text: str) -> str:
    text = str.strip(text)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def agent_key(agent: object) -> Hashable:
    """What all the spellings of one agent share. A text or a number is its text, and any other object is itself."""
    if type(agent) is int:
        return str(agent)
    if isinstance(agent, Hashable) and not is_missing(agent):
        if not isinstance(agent, str | Real | Decimal):
            return agent
        if text := _as_id(agent if isinstance(agent, str) else _as_text(agent)):
            return text
    raise error(f"`{agent!r}` cannot name an agent", help="give a text or a number")


def roster(agents: Mapping[Any, str | None], roles: DeclaredNames) -> dict[Hashable, str | None]:
    """The role of each of a monitor's `agents`, by its key."""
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
        """The declared spelling. Any other name is folded, and a missing one is None.

        A name that is close to a declared one gives a warning, whose stack level is `depth`.
        """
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


class Cells:
    """Reads single values as a log's cells are read. `missing` has further texts that stand for no value."""

    def __init__(self, missing: frozenset[str]) -> None:
        self._no_text, self.no_value = NO_TEXT | missing | {""}, NO_VALUE | missing
        self._no_number = {float(code) for code in missing if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", code)}
        self._members: dict[str, frozenset[str]] = {}

    def text(self, value: object) -> str | None:
        text = fold(value if type(value) is str else _as_text(value))
        return None if text in self._no_text else text

    def number(self, owner: str, kind: Type, value: object) -> bool | float | None:
        """A bool or a number. `owner` is what a message calls the state or the argument."""
        if type(value) is float and kind is not _BOOL and abs(value) < MAX_WHOLE and not self._no_number:
            return value
        if isinstance(value, str) and fold(value) in self.no_value:
            return None
        if self._no_number and _as_text(value) in self.no_value:
            return None
        number = _bool_or_number(owner, kind, value)
        return None if type(number) is float and number in self._no_number else number

    def of_sort(self, owner: str, sort: Sort, value: object) -> float | str | None:
        """A value of a sort, in the form in which all its spellings are equal."""
        if type(value) is str and sort.kind == "text" and not sort.members:
            return self.text(value)
        if type(value) not in _PLAIN:
            if isinstance(value, bytes | bytearray) or is_several(value):
                raise error(
                    f"{owner} is a `{sort.name}`, but it was given `{value!r}`",
                    help="give a text or a number",
                )
            value = _unwrapped(value, owner)
        if type(value) is not str and is_missing(value):
            return None
        if sort.kind == "number":
            return self.number(owner, Type.NUMBER, value)
        text = self.text(value)
        if text is not None and sort.kind == "id":
            return _as_id(_as_text(value))
        if text is not None and sort.members:
            if sort.name not in self._members:
                self._members[sort.name] = frozenset(map(fold, sort.members))
            if text not in self._members[sort.name]:
                advice = suggest(text, sort.members, f"its members are {listed(sort.members)}")
                raise error(
                    f"{owner} was given `{value}`, which is not a member of `{sort.name}`", help=advice
                )
        return text


class DeclaredStates:
    """The declared states, by name or by column."""

    def __init__(self, vocabulary: Vocabulary, zone: tzinfo | None, cells: Cells) -> None:
        self._zone = zone
        self._cells = cells
        self._owners = {name: f"the state `{name}`" for name in vocabulary.states}
        self._names = list(vocabulary.states)
        self._flags = {name: dates.bare_flag(name).name for name in vocabulary.states}
        self._by_key: dict[str, list[StateDecl]] = {}
        for state in vocabulary.states.values():
            for key in {fold(state.name), fold(state.column)}:
                self._by_key.setdefault(key, []).append(state)

    def read(self, given: Mapping[str, object], kind: TimeKind) -> dict[StateKey, Scalar]:
        """The states of a step whose time is of this kind. A missing value is left out or is None."""
        if not hasattr(given, "items"):
            raise error(
                "`states` maps the names of states to their values", help='write `states={"lactate": 2.4}`'
            )
        values: dict[StateKey, Scalar] = {}
        cells = self._cells
        for key, value in given.items():
            states = self._by_key.get(key) or self._by_key.get(fold(str(key)))
            if states is None:
                choices = f"the states are {listed(self._names)}" if self._names else "the norms declare none"
                raise error(f"there is no state `{key}`", help=suggest(str(key), self._names, choices))
            if type(value) not in _PLAIN:
                value = _unwrapped(value)
            for state in () if is_missing(value) else states:
                name = state.name
                if state.sort:
                    values[name] = cells.of_sort(self._owners[name], state.sort, value)
                elif state.type is _TEXT:
                    values[name] = cells.text(value)
                elif state.type is not _TIME:
                    values[name] = cells.number(self._owners[name], state.type, value)
                elif not (isinstance(value, str) and fold(value) in cells.no_value):
                    self._put_time(values, name, value, kind)
        return values

    def _put_time(self, values: dict[StateKey, Scalar], name: str, value: object, kind: TimeKind) -> None:
        """A time state has three entries: the instant, the local time, and whether it is a bare date."""
        moment, bare = read_time(value, self._zone), is_bare(value)
        # A bare date is compared on the local clock, so it needs no offset.
        if moment.kind is not kind and not (bare and kind is not WHOLE):
            raise error(f"the state `{name}` is {moment.kind}, but the step's time is {kind}")
        values[name], values[name, "local"] = moment.time, moment.time + moment.offset
        values[self._flags[name]] = bare


def is_bare(time: object) -> bool:
    """Whether a time is a date with no time of day."""
    if isinstance(time, date):
        return not isinstance(time, datetime)
    if isinstance(time, np.datetime64):
        return is_bare(time.item())
    return isinstance(time, str) and ":" not in time and dates.is_bare_date(time)


def _bool_or_number(owner: str, kind: Type, value: object) -> bool | float:
    try:
        result = _BOOLS[fold(_as_text(value))] if kind is _BOOL else _as_float(value)
    except (KeyError, OverflowError, TypeError, ValueError):
        result = math.nan
    if abs(result) < MAX_WHOLE:
        return result
    if not math.isfinite(result):
        wanted = "true or false" if kind is _BOOL else "a finite number"
        raise error(f"{owner} is {wanted}, but it was given `{value!r}`")
    if (digits := _WHOLE.fullmatch(str(value).strip())) and int(digits[1]) != result:
        message = f"{owner} was given `{value}`, which is too long a whole number to hold exactly"
        raise error(message, help="if it is an id or a code, declare it as `text`")
    return result
