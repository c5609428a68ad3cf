"""The words for lengths of time and for windows.

A norm in full spells its units out ("within 2 hours"). A reason for a verdict stands beside the norm's own text, so
it writes them as the language does ("within 2h after"), and a title writes them for reading ("1h 30min").
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from normdsl.diagnostics import counted
from normdsl.language.core import MICROSECONDS, Days, Window
from normdsl.language.model import Clock
from normdsl.language.printer import show_elapsed
from normdsl.language.printer.formulas import length_form

HERE = "this step"

_UNITS = {"d": "day", "h": "hour", "min": "minute", "s": "second", "ms": "millisecond"}


class Direction(NamedTuple):
    """The words for one side of a step: the `adjacent` step, an `order` of steps, and a `side` of something."""

    adjacent: str
    order: str
    side: str


def direction(forward: bool) -> Direction:
    return Direction("next", "later", "after") if forward else Direction("previous", "earlier", "before")


def _day_unit(days: Days) -> str:
    return "working day" if days.working else "calendar day"


def length(amount: int, clock: Clock | None) -> str:
    """A step's time may be more than 1 after the last one's, so whole-number times are not called steps."""
    if clock is not Clock.TIMESTAMPS:
        return counted(amount, "time unit")
    for unit, noun in _UNITS.items():
        # "1 day" would be read as a date, and "48 hours" is how a protocol puts it.
        if amount % MICROSECONDS[unit] == 0 and (unit != "d" or amount > 3 * MICROSECONDS[unit]):
            return counted(amount // MICROSECONDS[unit], noun)
    return counted(amount, "microsecond")


def distance(window: Window, clock: Clock | None, within: str = "within") -> str:
    """How far away a window's steps are. Empty if it has no bounds. `within` leads a window that starts at 0."""
    unit = _day_unit(window.days) if window.days else ""

    def bound(amount: int) -> str:
        return counted(amount, unit) if unit else length(amount, clock)

    if window.high is None:
        return f"at least {bound(window.low)}" if window.low else ""
    if window.low == window.high:
        return f"exactly {bound(window.low)}" if window.low else f"in the same {unit or 'instant'}"
    return f"{bound(window.low)} to {bound(window.high)}" if window.low else f"{within} {bound(window.high)}"


def steps(
    which: Literal["some", "any", "every", "no"], window: Window, clock: Clock | None, here: str
) -> str:
    """Steps of a window, such as "this or a later step within 1 hour". "No" is for one that leaves `here` out."""
    far = distance(window, clock)
    _, order, side = direction(window.forward)
    if window.low:
        noun = f"step {far} {order if here == HERE else f'{side} {here}'}"
    elif here == HERE:
        noun = f"{order} step {far}".strip()
    else:
        noun = f"step {side} {here}" + (f" and {far} {'of' if window.high else 'as'} it" if far else "")
    others = f"{which} {noun}" if which != "some" else f"{'an' if noun[0] == 'e' else 'a'} {noun}"
    if window.low or window.strict:
        return others
    return f"{'this' if here == HERE else here} {'and' if which == 'every' else 'or'} {others}"


def period(window: Window, clock: Clock | None, here: str) -> str:
    """The stretch that an aggregate covers."""
    far = distance(window, clock, within="in the")
    if window.low:
        return f"in the stretch {far} before {here}"
    if not far:
        return "so far" if here == HERE else f"up to and including {here}"
    return f"{far} up to and including {here}"


def adjacent_step(forward: bool, here: str) -> str:
    if here != HERE:
        return f"step just {direction(forward).side} {here}"
    return "very next step" if forward else "previous step"


def short_length(amount: int, clock: Clock | None, in_steps: bool) -> str:
    """For a title. A whole-number time is counted `in_steps` if the log's steps are all 1 apart."""
    if clock is Clock.TIMESTAMPS:
        return show_elapsed(amount, clock)
    return counted(amount, "step") if in_steps else length(amount, clock)


def extent(window: Window, clock: Clock | None, time: str | None = None) -> str:
    """For a reason: where a window lies, such as "from 1h to 2h after", seen from this step or another `time`."""

    def bound(amount: int) -> str:
        return counted(amount, _day_unit(window.days)) if window.days else length_form(amount, clock).text

    side = direction(window.forward).side + (f" {time}" if time else "")
    if window.high is not None:
        start = f"from {bound(window.low)} to" if window.low else "within"
        return f"{start} {bound(window.high)} {side}"
    if window.low:
        return f"{bound(window.low)} or more {side}"
    if window.strict:
        return side if time else f"{side} it"
    return f"from {time or 'then'} on" if window.forward else f"up to {time or 'then'}"
