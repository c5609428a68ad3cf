"""From the truth of a norm's four parts to its verdict.

`judge` is the rule. An `Occasion` applies it to parts that may be pending, by trying every truth value for each of
those: the verdict is reported as soon as all the combinations agree on it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cache
from itertools import product
from types import MappingProxyType
from typing import Any, NamedTuple, Self, TypeAlias

from normdsl.evaluate.monitor.pending import Agenda, Pending, Scalar, Value, current
from normdsl.language.model import Verdict

# The value of each typed variable of a norm's head, by its name.
Binding: TypeAlias = Mapping[str, Any]
NO_BINDING: Binding = MappingProxyType({})


class Settled(NamedTuple):
    """A final verdict.

    Attributes:
        norm: The norm's name.
        agent: Whose step or period is judged, spelt as in that step. For a norm with `per`, the value in that column.
        time: The time of the step, or the start of the period: an `int` or a `datetime`, as the monitor's times are.
        verdict: A `Verdict`, which is equal to its name in lower case, such as "violated".
        binding: The value of each typed variable of the norm's head, by name and as it was spelt. A missing one is
            None. It is not among the tuple's items.
    """

    norm: str
    agent: Hashable
    time: Any
    verdict: Verdict

    @property
    def binding(self) -> Binding:
        return NO_BINDING


class WithBinding:
    """Gives a named tuple or a text a binding, which counts when it is compared with another that has one."""

    binding: Binding = NO_BINDING

    def having(self, binding: Binding) -> Self:
        self.binding = binding
        return self

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.binding == getattr(other, "binding", self.binding)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()


class BoundSettled(WithBinding, Settled):
    def __repr__(self) -> str:
        return f"{repr(Settled(*self))[:-1]}, binding={self.binding!r})"


class Breach(WithBinding, str):
    """The name of a norm that a step would violate, with the `binding` for which it would."""


def judge(condition: Value, requirement: Value, unless: Value, otherwise: Value) -> Verdict | None:
    """The verdict on one occasion, from four settled truths. None if the norm does not apply."""
    if condition is False:
        return None
    if condition and requirement:
        return Verdict.SATISFIED
    if unless:
        return Verdict.EXCUSED
    if condition and requirement is False and unless is False and otherwise is not None:
        return Verdict.REPAIRED if otherwise else Verdict.VIOLATED
    return Verdict.UNDECIDED


@cache
def _possible(*parts: Scalar | type[Pending]) -> frozenset[Verdict | None]:
    """The verdicts that can still come. The class `Pending` stands for any pending part, so that this can be cached."""
    choices = ((True, False, None) if part is Pending else (part,) for part in parts)
    return frozenset(judge(*truths) for truths in product(*choices))


# What a verdict is about: the first three fields of `Settled`.
Subject: TypeAlias = tuple[str, Hashable, Any]
Report: TypeAlias = Callable[[Settled], None]


class Occasion:
    """A step or a period that is judged, in the history of `key`. `parts` are the truths that `judge` takes.

    It listens to the parts that are pending, and is among the agenda's `occasions` until its verdict is found.
    `binding` is None if the norm has no typed variable.
    """

    __slots__ = ("agenda", "binding", "key", "parts", "report", "subject")

    def __init__(
        self,
        agenda: Agenda,
        key: Hashable,
        subject: Subject,
        parts: tuple[Value, ...],
        report: Report,
        binding: Binding | None = None,
    ) -> None:
        self.binding = binding
        self.agenda, self.key, self.subject, self.parts, self.report = agenda, key, subject, parts, report

    def open(self) -> None:
        """Call `report` with the verdict, if there is one, as soon as no pending part can change it."""
        if not self._is_judged():
            self.agenda.put(self.agenda.occasions, self, None)
            for part in self.parts:
                if type(part) is Pending and part.listeners is not None:
                    part.then(self)

    def __call__(self, _: object) -> None:
        if self in self.agenda.occasions and self._is_judged():
            self.agenda.remove(self.agenda.occasions, self)

    def _is_judged(self) -> bool:
        verdicts = _possible(
            *[Pending if type(part) is Pending else part for part in map(current, self.parts)]
        )
        if len(verdicts) > 1:
            return False
        (verdict,) = verdicts
        if verdict is not None and self.binding is None:
            self.report(Settled(*self.subject, verdict))
        elif verdict is not None and self.binding is not None:
            self.report(BoundSettled(*self.subject, verdict).having(self.binding))
        return True
