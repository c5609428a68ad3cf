"""A pass of norms over a whole log, a part at a time, so that memory stays small and every core is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from normdsl.evaluate import bits, held, ties
from normdsl.evaluate.batch import Evaluator, Horizon
from normdsl.evaluate.judge import Judgement, judge
from normdsl.evaluate.lexicon import Lexicon
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Norm

T = TypeVar("T")

STEPS_AT_ONCE = 1_500_000
NORMS_AT_ONCE = 200
MAX_THREADS = 4


def spans_agents(norm: Norm) -> bool:
    return any(formula.contains([core.Agents, core.LogWide]) for formula in norm.formulas)


@dataclass(frozen=True)
class Audit:
    """A log and the terms of its audit. Only occasions from `since` and before `before` are reported."""

    histories: Histories
    horizon: Horizon
    since: int | None = None
    before: int | None = None

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.histories.words)

    def each(self, norms: Sequence[Norm], work: Callable[[Norm, Part], T]) -> dict[str, list[T]]:
        """`work` for each norm on each part of the log, in the log's order."""

        def do(task: tuple[Sequence[Norm], int, int]) -> list[T]:
            part = Part(self, task[1], task[2])
            return [work(norm, part) for norm in task[0]]

        tasks = list(self._tasks(norms))
        results: dict[str, list[T]] = {norm.name: [] for norm in norms}
        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
            for task, done in zip(
                tasks, pool.map(do, tasks) if len(tasks) > 1 else map(do, tasks), strict=True
            ):
                for norm, result in zip(task[0], done, strict=True):
                    results[norm.name].append(result)
        return results

    def _tasks(self, norms: Sequence[Norm]) -> Iterator[tuple[Sequence[Norm], int, int]]:
        starts = self.histories.starts
        equal_parts = -(-len(self.histories) // -(-len(self.histories) // STEPS_AT_ONCE))
        for whole, cuts in ((True, [0, len(starts) - 1]), (False, held.cuts(starts, equal_parts))):
            alike = [norm for norm in norms if spans_agents(norm) is whole]
            for place in range(0, len(alike), NORMS_AT_ONCE):
                yield from (
                    (alike[place : place + NORMS_AT_ONCE], first, stop) for first, stop in pairwise(cuts)
                )


Audits = Mapping[str | None, Audit]


def each_part(norms: Iterable[Norm], audits: Audits, work: Callable[[Norm, Part], T]) -> dict[str, list[T]]:
    """`work` for each norm, in their order, on each part of the log as that norm groups it."""
    results: dict[str, list[T]] = {norm.name: [] for norm in norms}
    for per, audit in audits.items():
        results |= audit.each([norm for norm in norms if norm.per == per], work)
    return results


class Part:
    """The histories from `first` up to `stop`."""

    def __init__(self, audit: Audit, first: int, stop: int) -> None:
        self.audit = audit
        self.first = first
        self.histories = audit.histories.part(first, stop)
        self.evaluator = Evaluator(self.histories, audit.horizon, audit.lexicon)

    def judge(self, norm: Norm, evaluator: Evaluator | None = None) -> Judgement:
        judgement, since, before = (
            judge(norm, evaluator or self.evaluator),
            self.audit.since,
            self.audit.before,
        )
        if since is not None:
            judgement = judgement.among(bits.pack(judgement.time >= since))
        if before is not None:
            judgement = judgement.among(bits.pack(judgement.time < before))
        return judgement

    def segments(self, judgement: Judgement) -> bits.Segments:
        return self._segments if judgement.periods is None else bits.Segments(judgement.starts)

    @cached_property
    def _segments(self) -> bits.Segments:
        return bits.Segments(self.histories.starts)

    @cached_property
    def with_deadlines_passed(self) -> Evaluator:
        return Evaluator(self.histories, Horizon(closed=True), self.audit.lexicon)

    @cached_property
    def with_ties_reversed(self) -> Evaluator | None:
        order = ties.reversing_order(self.histories)
        if order is None:
            return None
        histories = replace(self.histories, activity=None, columns={})
        return Evaluator(
            histories.take(order, histories.starts, histories.agents), self.audit.horizon, self.audit.lexicon
        )
