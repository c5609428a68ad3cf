"""Pieces of English whose scope stays plain when they are put together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from normdsl.diagnostics import counted
from normdsl.language.core import Window
from normdsl.language.model import Clock
from normdsl.language.syntax.transformer import MICROSECONDS

HERE = "this step"
MOST_IN_A_LINE = 3

_UNITS = {"d": "day", "h": "hour", "min": "minute", "s": "second", "ms": "millisecond"}


@dataclass(frozen=True)
class Phrase:
    """A statement as a fact (`text`) and as a duty (`must`). Its `items` are listed under it.

    A `plain` one is a single clause, so a time may follow it. A `closed` one may also stand beside another in
    a line. Any other runs to the end of its line, which is where its scope ends.
    """

    text: str
    must: str
    items: tuple[Phrase, ...] = ()
    plain: bool = False
    closed: bool = False
    negative: bool = False

    def lines(self, depth: int = 0) -> Iterator[str]:
        yield f"{'  ' * (depth - 1)}- {self.text}" if depth else self.text
        for item in self.items:
            yield from item.lines(depth + 1)

    @property
    def inline(self) -> str:
        """With brackets in place of a list."""
        return f"{self.text} ({'; '.join(item.inline for item in self.items)})" if self.items else self.text

    def then(self, words: str) -> Phrase:
        return Phrase(f"{self.text} {words}", f"{self.must} {words}")


def being(subject: str, rest: str, negated: bool = False, *, plain: bool = True, verb: str = "is") -> Phrase:
    no = " not" * negated
    text, must = f"{subject} {verb}{no} {rest}", f"{subject} must{no} be {rest}"
    return Phrase(text, must, plain=plain, closed=plain, negative=negated)


def doing(subject: str, verb: str, rest: str, negated: bool) -> Phrase:
    """`verb` is as it follows "she"."""
    base = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=[xo])es$|s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))
    text = f"{subject} {f'does not {base}' if negated else verb} {rest}"
    must = f"{subject} must{' not' * negated} {base} {rest}"
    return Phrase(text, must, plain=True, closed=True, negative=negated)


def lead(words: str, phrase: Phrase, must: str | None = None) -> Phrase:
    """Words in front of a phrase. The duty falls on the phrase, unless `must` gives the words as a duty."""
    duty = f"{words} {phrase.must}" if must is None else f"{must} {phrase.text}"
    return Phrase(f"{words} {phrase.text}", duty, phrase.items)


def untrue(where: str, phrase: Phrase) -> Phrase:
    return lead(f"it is not true {where}that", phrase, f"it must not be true {where}that")


def there_is(thing: str, phrase: Phrase) -> Phrase:
    return lead(f"there is {thing}", phrase, f"there must be {thing}")


def all_of(parts: Sequence[Phrase]) -> Phrase:
    if len(parts) <= MOST_IN_A_LINE and all(part.closed for part in parts):
        return Phrase(" and ".join(part.text for part in parts), " and ".join(part.must for part in parts))
    these = "both of these" if len(parts) == 2 else "all of these"
    return Phrase(f"{these} hold:", f"{these} must hold:", tuple(parts))


def any_of(parts: Sequence[Phrase]) -> Phrase:
    if len(parts) <= MOST_IN_A_LINE and all(part.closed for part in parts):
        text = " or ".join(part.text for part in parts)
        return Phrase(text, f"it must be true that {text}")
    return Phrase("at least one of these holds:", "at least one of these must hold:", tuple(parts))


def unjoinable(phrase: Phrase) -> Phrase:
    """For a clause that has an "and" or an "or" of its own."""
    return replace(phrase, closed=False)


def series(words: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]


def quoted(text: str) -> str:
    return f"“{text}”"


def named(text: str) -> str:
    return text if text.isalnum() and not text.islower() else quoted(text)


def with_article(name: str) -> str:
    return f"{'an' if name[0].upper() in 'AEIO' else 'a'} {named(name)}"


def length(amount: int, clock: Clock | None) -> str:
    """A step's time may be more than 1 after the last one's, so whole-number times are not called steps."""
    if clock is not Clock.TIMESTAMPS:
        return counted(amount, "time unit")
    for unit, noun in _UNITS.items():
        # "1 day" would be read as a date, and "48 hours" is how a protocol puts it.
        if amount % MICROSECONDS[unit] == 0 and (unit != "d" or amount > 3 * MICROSECONDS[unit]):
            return counted(amount // MICROSECONDS[unit], noun)
    return counted(amount, "microsecond")


def distance(window: Window, clock: Clock | None) -> str:
    """How far away a window's steps are. Empty if it has no bounds."""
    unit = "" if window.days is None else "working day" if window.days.working else "calendar day"

    def bound(amount: int) -> str:
        return counted(amount, unit) if unit else length(amount, clock)

    if window.high is None:
        return f"at least {bound(window.low)}" if window.low else ""
    if window.low == window.high:
        return f"exactly {bound(window.low)}" if window.low else f"in the same {unit or 'instant'}"
    return f"{bound(window.low)} to {bound(window.high)}" if window.low else f"within {bound(window.high)}"


def steps(
    which: Literal["some", "any", "every", "no"], window: Window, clock: Clock | None, here: str
) -> str:
    """Steps of a window, such as "this or a later step within 1 hour". "No" is for one that leaves `here` out."""
    far = distance(window, clock)
    order, side = ("later", "after") if window.forward else ("earlier", "before")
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
    far = distance(window, clock)
    if window.low:
        return f"in the stretch {far} before {here}"
    if not far:
        return "so far" if here == HERE else f"up to and including {here}"
    return f"{far.replace('within', 'in the')} up to and including {here}"
