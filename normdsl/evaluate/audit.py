"""A pass of norms over a whole log, a part at a time, so that memory stays small and every core is used."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np

from normdsl.evaluate import bits, held, ties
from normdsl.evaluate.batch import Evaluator, Horizon
from normdsl.evaluate.bits import Flags
from normdsl.evaluate.judge import Judgement, judge
from normdsl.evaluate.lexicon import Lexicon
from normdsl.logs.histories import Histories
from normdsl.semantics import core
from normdsl.semantics.model import Clock, Norm, Verdict

T = TypeVar("T")

STEPS_AT_ONCE = 1_500_000
NORMS_AT_ONCE = 200
MAX_THREADS = 4
KEPT_VERDICTS = 400_000_000


def spans_agents(norm: Norm) -> bool:
    return not norm.kinds.isdisjoint((core.Agents, core.LogWide))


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

    @cached_property
    def kept(self) -> dict[tuple[str, int, int], Judgement]:
        """Judgements, as far as memory allows, since a report passes over the log several times."""
        return {}

    def each(self, norms: Sequence[Norm], work: Callable[[Norm, Part], T]) -> dict[str, list[T]]:
        """`work` for each norm on each part of the log, in the log's order."""

        def do(task: tuple[Sequence[Norm], int, int]) -> list[T]:
            part = Part(self, task[1], task[2])
            return [work(norm, part) for norm in task[0]]

        # glibc hands freed memory back until it has seen a block this large freed, and the page faults that follow
        # would take as long as the work. The block is never touched, so it costs nothing.
        np.empty(30_000_000, dtype=np.uint8)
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
        self.evaluator = self._evaluator(self.histories, audit.horizon)

    def judge(self, norm: Norm) -> Judgement:
        kept, key = self.audit.kept, (norm.name, self.first, len(self.histories))
        judgement = kept.get(key) or self._judge(norm, self.evaluator)
        if norm.every is None and len(kept) * len(self.histories) < KEPT_VERDICTS:
            kept[key] = judgement
        return judgement

    def _judge(self, norm: Norm, evaluator: Evaluator) -> Judgement:
        judgement, since, before = judge(norm, evaluator), self.audit.since, self.audit.before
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

    def lacking_values(self, norm: Norm, judgement: Judgement) -> int:
        """How many of the undecided verdicts would be so even with every deadline passed."""
        undecided = judgement.verdicts[Verdict.UNDECIDED]
        concerned = self.segments(judgement).hit(undecided) | spans_agents(norm)
        settled = self._judge(norm, self._evaluator(self._only(concerned), Horizon(closed=True)))
        return min(bits.count(undecided), bits.count(settled.verdicts[Verdict.UNDECIDED]))

    def tie_dependent(self, norm: Norm, judgement: Judgement) -> int:
        """How many verdicts change when each run of tied rows is reversed."""
        if self.histories.clock is Clock.WHOLE or not ties.reads_order(norm) or not self._has_ties.any():
            return 0
        if spans_agents(norm) or self._is_much_tied:
            return ties.differences(judgement, self._judge(norm, self._reversed))
        return ties.differences(*(self._judge(norm, evaluator) for evaluator in self._tied_both_ways))

    @cached_property
    def _has_ties(self) -> Flags:
        return self._segments.hit(ties.tied(self.histories))

    @cached_property
    def _is_much_tied(self) -> bool:
        """Whether the whole part is less work, judged once more, than its tied histories are, judged twice."""
        return bool(3 * np.diff(self.histories.starts)[self._has_ties].sum() > len(self.histories))

    @cached_property
    def _reversed(self) -> Evaluator:
        return self._evaluator(ties.reversed_ties(self.histories), self.audit.horizon)

    @cached_property
    def _tied_both_ways(self) -> list[Evaluator]:
        tied = self._only(self._has_ties)
        return [
            self._evaluator(histories, self.audit.horizon) for histories in (tied, ties.reversed_ties(tied))
        ]

    def _evaluator(self, histories: Histories, horizon: Horizon) -> Evaluator:
        return Evaluator(histories, horizon, self.audit.lexicon)

    def _only(self, chosen: Flags) -> Histories:
        """Some of the histories."""
        histories = self.histories
        if chosen.all():
            return histories
        firsts, lengths = histories.starts[:-1][chosen], np.diff(histories.starts)[chosen]
        starts = np.append(0, lengths.cumsum())
        steps = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        return histories.take(steps, starts, histories.agents.filter(chosen))
