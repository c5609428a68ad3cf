"""A pass of norms over a whole log, a part at a time, so that memory stays small and every core is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from normdsl.evaluate import bits, held
from normdsl.evaluate.batch import Evaluator, Horizon
from normdsl.evaluate.bits import Indices
from normdsl.evaluate.judge import Judgement, judge
from normdsl.evaluate.lexicon import Lexicon
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Clock, Norm

T = TypeVar("T")

STEPS_AT_ONCE = 500_000
NORMS_AT_ONCE = 200
MAX_THREADS = 4


def spans_agents(norm: Norm) -> bool:
    return any(formula.contains([core.Agents]) for formula in norm.formulas)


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

    def tie_dependent(self, norm: Norm, judgement: Judgement) -> int:
        """How many verdicts change when each run of tied rows is reversed."""
        if not _reads_order(norm) or self._reversed is None:
            return 0
        order, evaluator = self._reversed
        other = self.judge(norm, evaluator)
        if judgement.periods is None:
            return int(np.count_nonzero(judgement.codes()[order] != other.codes()))
        keys = [_period_keys(judgement), _period_keys(other)]
        return max(len(np.setdiff1d(*keys)), len(np.setdiff1d(*keys[::-1])))

    @cached_property
    def _reversed(self) -> tuple[Indices, Evaluator] | None:
        histories = self.histories
        if histories.clock is not Clock.TIMESTAMPS:
            return None
        opens_run = np.ones(len(histories) + 1, dtype=np.bool_)
        np.not_equal(histories.time[1:], histories.time[:-1], out=opens_run[1:-1])
        opens_run[histories.starts] = True
        if opens_run.all():
            return None
        runs = np.flatnonzero(opens_run)
        order = np.repeat(runs[:-1] + runs[1:] - 1, np.diff(runs)) - np.arange(len(histories))
        reversed_ties = replace(histories, activity=None, columns={}).take(
            order, histories.starts, histories.agents
        )
        return order, Evaluator(reversed_ties, self.audit.horizon, self.audit.lexicon)


def _reads_order(norm: Norm) -> bool:
    if norm.every or any(formula.contains(held.TEMPORAL.__args__) for formula in norm.formulas):
        return True
    return any(isinstance(node, core.State) and node.carried for node in core.walk(*norm.formulas))


def _period_keys(judgement: Judgement) -> np.ndarray:
    history = np.repeat(np.arange(len(judgement.starts) - 1), np.diff(judgement.starts))
    codes = judgement.codes()
    return np.asarray((history * 8 + codes + 1j * judgement.time)[codes > 0])
