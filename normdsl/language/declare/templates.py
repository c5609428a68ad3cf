"""What each Declare template means, as a formula about the case `c`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from normdsl.language.printer import show_duration


@dataclass(frozen=True)
class Operands:
    """A constraint's conditions as text. `held` has the states of the activation that `correlation` reads."""

    activation: str | None
    correlation: str | None
    held: tuple[str, ...]
    window: tuple[int, int] | None

    def activated(self, activity: str) -> str:
        return _both(f"Does(c, {activity})", self.activation)

    def counted(self, activity: str) -> str:
        """An occurrence, for the templates whose time condition runs from the start of the case."""
        return _both(self.activated(activity), self._within("t - min(t)"))

    def related(self, relation: Relation, trigger: str, other: str) -> str:
        """What an activation of `trigger` requires."""
        window = "" if self.window is None else f"[{', '.join(map(show_duration, self.window))}]"
        target, held = _both(f"Does(c, {other})", self.correlation), dict.fromkeys(self.held)
        bindings = {f"its_{name}": f"c.{name}" for name in held}
        if relation.alternate:
            step, way, strict = relation.operators
            timed = self.window is not None and self.window[0] > 0
            if timed:
                target, bindings["its_time"] = _both(target, self._within("abs(t - its_time)")), "t"
            text = f"{step} (not {_grouped(self.activated(trigger))} {way} {_grouped(target)})"
            text += f" and {strict}{window} {_grouped(target)}" if window and not timed else ""
        else:
            text = " or ".join(f"{operator}{window} {_grouped(target)}" for operator in relation.operators)
        for variable, value in bindings.items():
            text = f"let {variable} = {value} ({text})"
        return f"not {f'({text})' if len(relation.operators) > 1 else text}" if relation.negative else text

    def _within(self, elapsed: str) -> str | None:
        if self.window is None:
            return None
        low, high = map(show_duration, self.window)
        return f"{elapsed} >= {low} and {elapsed} <= {high}" if self.window[0] else f"{elapsed} <= {high}"


class Relation(NamedTuple):
    """One direction of a template of two activities. If it is `reversed`, the second is the activation."""

    operators: tuple[str, ...]
    reversed: bool = False
    negative: bool = False
    alternate: bool = False


def _both(formula: str, condition: str | None) -> str:
    return f"{formula} and {condition}" if condition else formula


def _grouped(formula: str) -> str:
    return f"({formula})" if " and " in formula else formula


def _at_least(event: str, times: int) -> str:
    return f"once {_grouped(event)}" if times == 1 else f"count ({event}) >= {times}"


_ANYWHERE = Relation(("once", "eventually"))
_NOWHERE = Relation(("earlier", "later"), negative=True)

_HALVES = {
    "": (Relation(("eventually",)), Relation(("once",), reversed=True)),
    "Chain ": (Relation(("next",)), Relation(("previous",), reversed=True)),
    "Alternate ": (
        Relation(("next", "until", "later"), alternate=True),
        Relation(("previous", "since", "earlier"), reversed=True, alternate=True),
    ),
    "Not ": (Relation(("later",), negative=True), Relation(("earlier",), reversed=True, negative=True)),
    "Not Chain ": (Relation(("next",), negative=True), Relation(("previous",), reversed=True, negative=True)),
}

RELATIONS: dict[str, tuple[Relation, ...]] = {
    "Responded Existence": (_ANYWHERE,),
    "Co-Existence": (_ANYWHERE, _ANYWHERE._replace(reversed=True)),
    "Not Responded Existence": (_NOWHERE,),
    "Not Co-Existence": (_NOWHERE, _NOWHERE._replace(reversed=True)),
    **{f"{kind}Response": halves[:1] for kind, halves in _HALVES.items()},
    **{f"{kind}Precedence": halves[1:] for kind, halves in _HALVES.items()},
    **{f"{kind}Succession": halves for kind, halves in _HALVES.items()},
}

# Templates about a whole case, by their number of activities. Each is given their occurrences, and its number.
WHOLE_CASE: dict[str, tuple[int, Callable[[list[str], int], str]]] = {
    "Init": (1, lambda events, _: f"first -> {events[0]}"),
    "End": (1, lambda events, _: f"last -> {events[0]}"),
    "Existence": (1, lambda events, n: f"last -> {_at_least(events[0], n)}"),
    "Absence": (1, lambda events, n: f"last -> not {_at_least(events[0], n)}"),
    "Exactly": (1, lambda events, n: f"last -> count ({events[0]}) = {n}"),
    "Participation": (1, lambda events, _: f"last -> {_at_least(events[0], 1)}"),
    "At Most One": (1, lambda events, _: f"last -> count ({events[0]}) <= 1"),
    "Choice": (2, lambda events, _: f"last -> once ({events[0]} or {events[1]})"),
    "Exclusive Choice": (2, lambda events, _: f"last -> (once ({events[0]}) <-> not once ({events[1]}))"),
}
NUMBERED = ("Existence", "Absence", "Exactly")
# These are about an event's place alone. Editors write a time condition on them too, and Declare4Py ignores it.
UNTIMED = ("Init", "End")


def formula(template: str, number: int, activities: list[str], terms: Operands) -> str:
    if template in WHOLE_CASE:
        return WHOLE_CASE[template][1]([terms.counted(activity) for activity in activities], number)
    halves = []
    for relation in RELATIONS[template]:
        trigger, other = activities[::-1] if relation.reversed else activities
        halves.append((terms.activated(trigger), terms.related(relation, trigger, other)))
    rules = [f"{trigger} -> {requirement}" for trigger, requirement in halves]
    if len(rules) == 1:
        return rules[0]
    return f"{halves[0][0]} or {halves[1][0]} ->\n    ({rules[0]})\n    and ({rules[1]})"
