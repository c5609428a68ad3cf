"""Pieces of English whose scope stays plain when they are put together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

MOST_IN_A_LINE = 3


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


@dataclass(frozen=True)
class NounPhrase:
    """A noun phrase. A `simple` one is a short name or a value, which needs no brackets."""

    text: str
    simple: bool = True

    @property
    def operand(self) -> str:
        return self.text if self.simple else f"({self.text})"


def being(
    subject: str,
    rest: str,
    negated: bool = False,
    *,
    plain: bool = True,
    verb: str = "is",
    modal: str = "must",
) -> Phrase:
    """`modal` is the verb of the duty."""
    no = " not" if negated else ""
    text, must = f"{subject} {verb}{no} {rest}", f"{subject} {modal}{no} be {rest}"
    return Phrase(text, must, plain=plain, closed=plain, negative=negated)


def doing(subject: str, verb: str, rest: str, negated: bool) -> Phrase:
    """`verb` is as it follows "she"."""
    base = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=[xo])es$|s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))
    text = f"{subject} {f'does not {base}' if negated else verb} {rest}"
    must = f"{subject} {'must not' if negated else 'must'} {base} {rest}"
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
