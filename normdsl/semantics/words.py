"""The words for names, lists, comparisons, aggregates and calendar terms, which every register of English shares."""

from __future__ import annotations

from collections.abc import Sequence

from normdsl.language import core
from normdsl.language.printer.formulas import function_name

ORDER = {"<": "less than ", "<=": "at most ", ">": "more than ", ">=": "at least ", "=": "", "!=": ""}
TIME_ORDER = ORDER | {"<": "before ", "<=": "no later than ", ">": "after ", ">=": "no earlier than "}
COUNT_ORDER = ORDER | {"<": "fewer than ", "=": "exactly "}
RANK = ORDER | {"<": "below ", ">": "above "}
RANK_OF_TERMS = {"<": "lower than ", "<=": "no higher than ", ">": "higher than ", ">=": "no lower than "}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
AGGREGATES = {"sum": "total", "min": "lowest", "max": "highest", "mean": "mean", "latest": "latest"}

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_CALENDAR = {
    "hour": "the hour of the day",
    "weekday": f"the day of the week ({_WEEKDAYS[0]} is 1)",
    "day": "the number of the date",
    "workday": "the number of the working day",
}


def series(words: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]


def quoted(text: str) -> str:
    return f"“{text}”"


def named(text: str) -> str:
    return text if text.isalnum() and not text.islower() else quoted(text)


def state_noun(name: str) -> str:
    return name if name.isalnum() else quoted(name.replace("_", " "))


def with_article(name: str) -> str:
    return f"{'an' if name[0].upper() in 'AEIO' else 'a'} {named(name)}"


def how_many(comparison: str, amount: object) -> str:
    """A bound on a count, such as "fewer than 3"."""
    return f"{COUNT_ORDER[comparison]}{amount}"


def multiple_of(divisor: object) -> str:
    return f"a multiple of {divisor}"


def calendar_term(node: core.Hour | core.Weekday | core.DayNumber) -> str:
    return _CALENDAR[function_name(node)]


def weekday(number: int) -> str:
    """Monday is 1."""
    return _WEEKDAYS[number - 1]


def role_is(role: str) -> str:
    return f"the role is {role}"


def done(actions: Sequence[str], negated: bool) -> str:
    """That a step has these actions, or has none of them."""
    return (
        f"{' and '.join(actions)} {'is' if len(actions) == 1 else 'are'} {'not done' if negated else 'done'}"
    )
