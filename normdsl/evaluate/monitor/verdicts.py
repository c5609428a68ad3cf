"""From the truth of a norm's four parts to its verdict."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from normdsl.evaluate.monitor.pending import Pending, Value, current
from normdsl.language.model import Verdict


class Settled(NamedTuple):
    """A final verdict, on the step or the period that `agent` had at `time`."""

    norm: str
    agent: Hashable
    time: Any
    verdict: Verdict


def judge(
    condition: bool | None, requirement: bool | None, unless: bool | None, otherwise: bool | None
) -> Verdict | None:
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
def _possible(*parts: Any) -> frozenset[Verdict | None]:
    choices = ((True, False, None) if part is Pending else (part,) for part in parts)
    return frozenset(judge(*truths) for truths in product(*choices))


def when_judged(parts: tuple[Value, ...], report: Callable[[Verdict], object]) -> None:
    """Call `report` with the verdict, if there is one, as soon as no pending part can change it."""
    waiting = [part for part in map(current, parts) if type(part) is Pending]
    occasion = _Occasion(parts, report, Pending(waiting[0].agenda) if waiting else None)
    if not occasion():
        for part in waiting:
            part.then(occasion)


class _Occasion:
    """A verdict that is looked for each time a part settles. Once it is found, `judged` is settled."""

    __slots__ = ("judged", "parts", "report")

    def __init__(
        self, parts: tuple[Value, ...], report: Callable[[Verdict], object], judged: Pending | None
    ) -> None:
        self.parts, self.report, self.judged = parts, report, judged

    def __call__(self, _: object = None) -> bool:
        verdicts = _possible(
            *(Pending if type(part) is Pending else part for part in map(current, self.parts))
        )
        if len(verdicts) > 1 or (self.judged is not None and self.judged.promised):
            return False
        if self.judged is not None:
            self.judged.settle(True)
        (verdict,) = verdicts
        if verdict is not None:
            self.report(verdict)
        return True
