"""From the truth of a norm's four parts to its verdict.

`judge` is the rule. `when_judged` applies it to parts that may be pending, by trying every truth value for each of
those: the verdict is reported as soon as all the combinations agree on it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from normdsl.evaluate.monitor.pending import Pending, Scalar, Value, current
from normdsl.language.model import Verdict


class Settled(NamedTuple):
    """A final verdict.

    Attributes:
        norm: The norm's name.
        agent: Whose step or period is judged, spelt as in that step. For a norm with `per`, the value in that column.
        time: The time of the step, or the start of the period: an `int` or a `datetime`, as the monitor's times are.
        verdict: A `Verdict`, which is equal to its name in lower case, such as "violated".
    """

    norm: str
    agent: Hashable
    time: Any
    verdict: Verdict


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


def when_judged(parts: tuple[Value, ...], report: Callable[[Verdict], object]) -> None:
    """Call `report` with the verdict, if there is one, as soon as no pending part can change it."""
    waiting = [part for part in parts if type(part) is Pending and part.listeners is not None]
    occasion = _Occasion(parts, report, Pending(waiting[0].agenda) if waiting else None)
    if not occasion():
        for part in waiting:
            part.then(occasion)


class _Occasion:
    """A listener that looks for the verdict each time a part settles. `judged` keeps it from reporting twice."""

    __slots__ = ("judged", "parts", "report")

    def __init__(
        self, parts: tuple[Value, ...], report: Callable[[Verdict], object], judged: Pending | None
    ) -> None:
        self.parts, self.report, self.judged = parts, report, judged

    def __call__(self, _: object = None) -> bool:
        """Whether this call found the verdict."""
        verdicts = _possible(
            *[Pending if type(part) is Pending else part for part in map(current, self.parts)]
        )
        if len(verdicts) > 1 or (self.judged is not None and self.judged.promised):
            return False
        if self.judged is not None:
            self.judged.settle(True)
        (verdict,) = verdicts
        if verdict is not None:
            self.report(verdict)
        return True
