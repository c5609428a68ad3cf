"""What each Declare template means, as a formula about the case `c`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from normdsl.language.printer import forms
from normdsl.language.printer.forms import Form

CASE = "c"
VERB = "Does"
_HELD = "its_"


def held_name(state: str) -> str:
    """The variable that holds a state's value at the activation."""
    return _HELD + state


class Relation(NamedTuple):
    """One direction of a template of two activities. If it is `reversed`, the second is the activation.

    The target must be found by one of the time `operators`, or by none if it is `negative`. An `alternate` one has
    three instead: the step, the way from there to the target, and the strict operator that bounds its time.
    """

    operators: tuple[str, ...]
    reversed: bool = False
    negative: bool = False
    alternate: bool = False


@dataclass(frozen=True)
class Operands:
    """A constraint's conditions. `held` has the states of the activation that `correlation` reads.

    An `activity` below is a list of alternatives. `window` has the least and the most time, in microseconds.
    """

    activation: Form | None
    correlation: Form | None
    held: tuple[str, ...]
    window: tuple[int, int] | None

    def activated(self, activity: Sequence[str]) -> Form:
        return _both(_does(activity), self.activation)

    def counted(self, activity: Sequence[str]) -> Form:
        """An occurrence, for the templates whose time condition runs from the start of the case."""
        since_start = forms.infix(forms.TIME, "-", forms.aggregate("min", forms.TIME))
        return _both(self.activated(activity), self._within(since_start))

    def related(self, relation: Relation, trigger: Sequence[str], other: Sequence[str]) -> Form:
        """What an activation of `trigger` requires."""
        target = _both(_does(other), self.correlation)
        bindings = {held_name(state): forms.field(CASE, state) for state in self.held}
        if not relation.alternate:
            found = forms.any_of([self._sometime(operator, target) for operator in relation.operators])
        elif self.window is None:
            found = self._alternating(relation, trigger, target)
        elif self.window[0] == 0:
            in_time = self._sometime(relation.operators[2], target)
            found = forms.all_of([self._alternating(relation, trigger, target), in_time])
        else:
            # The nearest target may come too soon, so the time is tested at the target itself.
            start = held_name("time")
            while start in bindings:
                start += "_"
            bindings[start] = forms.TIME
            elapsed = forms.call("abs", forms.infix(forms.TIME, "-", forms.name(start)))
            found = self._alternating(relation, trigger, _both(target, self._within(elapsed)))
        for variable, value in bindings.items():
            found = forms.let(variable, value, found)
        if relation.negative:
            return forms.prefix("not", forms.bracketed(found) if len(relation.operators) > 1 else found)
        return found

    def _sometime(self, operator: str, target: Form) -> Form:
        if self.window is None:
            return forms.prefix(operator, target)
        low, high = map(forms.duration, self.window)
        return forms.prefix(operator, target, forms.window(low, high))

    def _alternating(self, relation: Relation, trigger: Sequence[str], target: Form) -> Form:
        """The target is reached with no other activation on the way."""
        step, way, _ = relation.operators
        return forms.prefix(step, forms.infix(forms.prefix("not", self.activated(trigger)), way, target))

    def _within(self, elapsed: Form) -> Form | None:
        if self.window is None:
            return None
        low, high = self.window
        in_time = forms.infix(elapsed, "<=", forms.duration(high))
        return forms.all_of([forms.infix(elapsed, ">=", forms.duration(low)), in_time]) if low else in_time


def _does(activity: Sequence[str]) -> Form:
    """A variable would hide an activity's bare name, so one that may be a variable's is quoted."""
    members = [
        forms.quoted(name) if name in (CASE, "t") or name.startswith(_HELD) else forms.label(name)
        for name in activity
    ]
    return forms.call(VERB, forms.name(CASE), forms.any_of(members))


def _both(formula: Form, condition: Form | None) -> Form:
    return forms.all_of([formula, condition]) if condition else formula


def _count(event: Form, comparison: str, times: int) -> Form:
    return forms.infix(forms.aggregate("count", event, spaced=True), comparison, forms.number(times))


def _at_least(event: Form, times: int) -> Form:
    return forms.prefix("once", event) if times == 1 else _count(event, ">=", times)


def _only_one(events: Sequence[Form]) -> Form:
    one, other = (forms.prefix("once", forms.bracketed(event)) for event in events)
    return forms.infix(one, "<->", forms.prefix("not", other))


class WholeCase(NamedTuple):
    """A template that is judged once for a case, at the `step` that is its first or its last.

    `requirement` is given an occurrence of each of its `arity` activities, and the template's number.
    """

    arity: int
    requirement: Callable[[list[Form], int], Form]
    step: Form = forms.LAST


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

WHOLE_CASE = {
    "Init": WholeCase(1, lambda events, _: events[0], forms.FIRST),
    "End": WholeCase(1, lambda events, _: events[0]),
    "Existence": WholeCase(1, lambda events, n: _at_least(events[0], n)),
    "Absence": WholeCase(1, lambda events, n: forms.prefix("not", _at_least(events[0], n))),
    "Exactly": WholeCase(1, lambda events, n: _count(events[0], "=", n)),
    "Participation": WholeCase(1, lambda events, _: _at_least(events[0], 1)),
    "At Most One": WholeCase(1, lambda events, _: _count(events[0], "<=", 1)),
    "Choice": WholeCase(2, lambda events, _: forms.prefix("once", forms.any_of(events))),
    "Exclusive Choice": WholeCase(2, lambda events, _: _only_one(events)),
}
NUMBERED = ("Existence", "Absence", "Exactly")
# These are about an event's place alone. Editors write a time condition on them too, and Declare4Py ignores it.
UNTIMED = ("Init", "End")


def formula(template: str, number: int, activities: list[list[str]], operands: Operands) -> Form:
    """A constraint as `condition -> requirement`. One of two directions has an occasion at either activation."""
    if whole := WHOLE_CASE.get(template):
        events = [operands.counted(activity) for activity in activities]
        return forms.implies(whole.step, whole.requirement(events, number))
    activations, rules = [], []
    for relation in RELATIONS[template]:
        trigger, other = activities[::-1] if relation.reversed else activities
        activations.append(operands.activated(trigger))
        rules.append(forms.implies(activations[-1], operands.related(relation, trigger, other)))
    if len(rules) == 1:
        return rules[0]
    return forms.implies(forms.any_of(activations), forms.all_of(rules, broken=True), broken=True)
