"""Single values as text: names, quoted texts, durations, times and shares."""

from __future__ import annotations

import math
from datetime import datetime, timedelta, timezone

from normdsl.language.core import MICROSECONDS
from normdsl.language.model import Clock

RESERVED = frozenset(
    """not and or since until in like mod where forall exists let count sum min max mean latest previous next
    once historically eventually always earlier later true false first last if""".split()  # noqa: SIM905
)


def show_text(text: str) -> str:
    """A text in quotes. The language has no way to write a line break in one."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def is_plain_name(text: str) -> bool:
    """Whether a name can be written without quotes."""
    return text.isidentifier() and text.replace("_", "a").isalnum() and text not in RESERVED


def show_name(text: str) -> str:
    """A member of a sort, or a role, in quotes where it needs them."""
    return text if is_plain_name(text) else show_text(text)


def in_units(microseconds: int) -> tuple[str, str]:
    """A duration's amount and unit, in the largest unit that is exact. Zero has no unit."""
    if not microseconds:
        return "0", ""
    for unit, length in MICROSECONDS.items():
        if unit != "w" and microseconds % length == 0:
            return str(microseconds // length), unit
    return f"{microseconds / 1000:.3f}", "ms"


def show_duration(microseconds: int) -> str:
    """A duration as one literal, such as `90min`."""
    return "".join(in_units(microseconds))


def show_elapsed(length: int, clock: Clock | None) -> str:
    """A length of time for reading, such as `2h 14min`."""
    if clock is not Clock.TIMESTAMPS or length <= 0:
        return str(length) if length >= 0 else f"-{show_elapsed(-length, clock)}"
    parts = []
    for unit in ("d", "h", "min", "s", "ms"):
        amount, length = divmod(length, MICROSECONDS[unit])
        parts += [f"{amount}{unit}"] if amount else []
    return " ".join(parts) or "under 1ms"


def percent(share: float | None) -> str:
    """Rounded down, so that a norm with one breach never shows as 100%."""
    return "-" if share is None else f"{math.floor(share * 1000 + 1e-9) / 10:.1f}%"


def show_time(time: int, clock: Clock | None, offset: int = 0) -> str:
    """A time as it was written in the log."""
    if clock is not Clock.TIMESTAMPS:
        return str(time)
    moment = datetime(1970, 1, 1) + timedelta(seconds=offset, microseconds=time)
    return (moment.replace(tzinfo=timezone(timedelta(seconds=offset))) if offset else moment).isoformat(" ")


def show_date(local_time: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(microseconds=local_time)).date().isoformat()
