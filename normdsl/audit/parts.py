"""A pass of norms over a whole log, a part at a time, so that memory stays small and every core is used.

A part is a run of whole histories with an evaluator of its own, which all the norms of one task share. Tasks run
on threads, since NumPy releases the interpreter's lock. A norm that reads other agents gets the log as one part.
"""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from normdsl.audit.censoring import Cutoff
from normdsl.audit.doubt.swings import Swings
from normdsl.audit.doubt.ties import Ties
from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.judge import Judgement, judge
from normdsl.evaluate.batch.lexicon import Lexicon
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.evaluate.batch.readings import Readings
from normdsl.language import build, core
from normdsl.language.model import Norm
from normdsl.logs.doubts import READINGS, Cause, Reading, Suspects
from normdsl.logs.histories import Histories

T = TypeVar("T")

STEPS_AT_ONCE = 1_500_000
NORMS_AT_ONCE = 200
MAX_THREADS = 4
KEPT_VERDICTS = 400_000_000
# A binding takes about this many times the memory of a verdict.
_BINDING_IN_VERDICTS = 50


def spans_agents(norm: Norm) -> bool:
    return not norm.kinds.isdisjoint(core.ACROSS_HISTORIES)


def _counts_repeats(norm: Norm) -> bool:
    """Whether it can matter how many times a step has an action, which is all that merging its rows loses."""
    is_triggered = any(isinstance(one, core.Action | core.Event) for one in build.conjuncts(norm.condition))
    if is_triggered and not norm.kinds.isdisjoint(core.TEMPORAL):
        return True
    return core.Matched in norm.kinds or any(
        (isinstance(node, core.Aggregate) and node.function in ("sum", "mean"))
        or (isinstance(node, core.Reach) and node.window.strict and not node.window.low)
        for node in norm.nodes
    )


def _bears_on(cause: Cause, norm: Norm) -> bool:
    if cause is Cause.MERGES:
        return _counts_repeats(norm)
    if cause is Cause.CODES:
        texts = (isinstance(node, core.State) and node.type is core.Type.TEXT for node in norm.nodes)
        return any(texts) or not norm.kinds.isdisjoint((core.Role, core.Agents, core.Event))
    return True


class _Task(NamedTuple):
    """Some norms, on the histories from `first` up to `stop`."""

    norms: Sequence[Norm]
    first: int
    stop: int


# A norm's name, a part's first history, and the part's number of steps.
_Key = tuple[str, int, int]
# A norm's swings in a part, and how many verdicts each cause can change.
FoundSwings = tuple[Swings | None, dict[Cause, int]]


@dataclass(frozen=True)
class Audit:
    """A log and the terms of its audit. Only occasions from `since` and before `before` are reported.

    `doubts` are the causes of doubt that no key has settled, and `reread` gives the log under another reading.
    """

    histories: Histories
    outside: OutsideLog
    since: int | None = None
    before: int | None = None
    doubts: Mapping[Cause, Suspects | None] = field(default_factory=dict)
    reread: Callable[[Reading], Histories | None] = lambda reading: None

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.histories)

    @cached_property
    def kept(self) -> dict[_Key, Judgement]:
        """Judgements, as far as memory allows, since a report passes over the log several times."""
        return {}

    @cached_property
    def kept_swings(self) -> dict[_Key, FoundSwings]:
        """Swings, which are all kept, since they are small and costly to find."""
        return {}

    def reports(self, times: Indices) -> Flags:
        """Which of these times lie in the reporting period."""
        flags = np.ones(len(times), bool) if self.since is None else times >= self.since
        return flags if self.before is None else flags & (times < self.before)

    def readings(self, norm: Norm) -> Reading:
        """The other readings of the log that may change this norm's verdicts."""
        causes = (cause for cause in READINGS if cause in self.doubts and _bears_on(cause, norm))
        return Reading(sum(READINGS[cause] for cause in causes))

    def each(self, norms: Sequence[Norm], work: Callable[[Norm, Part], T]) -> dict[str, list[T]]:
        """`work` for each norm on each part of the log, in the log's order."""

        def do(task: _Task) -> list[T]:
            part = Part(self, task.first, task.stop)
            return [work(norm, part) for norm in task.norms]

        # glibc hands freed memory back until it has seen a block this large freed, and the page faults that follow
        # would take as long as the work. The block is never touched, so it costs nothing.
        np.empty(30_000_000, dtype=np.uint8)
        tasks = list(self._tasks(norms))
        results: dict[str, list[T]] = {norm.name: [] for norm in norms}
        with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
            finished = pool.map(do, tasks) if len(tasks) > 1 else map(do, tasks)
            for task, done in zip(tasks, finished, strict=True):
                for norm, result in zip(task.norms, done, strict=True):
                    results[norm.name].append(result)
        return results

    def _tasks(self, norms: Sequence[Norm]) -> Iterator[_Task]:
        starts, steps = self.histories.starts, len(self.histories)
        equal_size = math.ceil(steps / math.ceil(steps / STEPS_AT_ONCE))
        for whole, cuts in ((True, [0, len(starts) - 1]), (False, ranges.cuts(starts, equal_size))):
            alike = [norm for norm in norms if spans_agents(norm) is whole]
            for place in range(0, len(alike), NORMS_AT_ONCE):
                some = alike[place : place + NORMS_AT_ONCE]
                yield from (_Task(some, first, stop) for first, stop in pairwise(cuts))


Audits = Mapping[str | None, Audit]


def each_part(norms: Iterable[Norm], audits: Audits, work: Callable[[Norm, Part], T]) -> dict[str, list[T]]:
    """`work` for each norm, in their order, on each part of the log as that norm groups it."""
    results: dict[str, list[T]] = {norm.name: [] for norm in norms}
    for per, audit in audits.items():
        results |= audit.each([norm for norm in norms if norm.per == per], work)
    return results


def each_reading(
    norms: Iterable[Norm], audits: Audits, work: Callable[[Norm, Part], T]
) -> dict[str, dict[Reading, list[T]]]:
    """The same under each combination of the readings that bear on a norm. One that leaves no rows has no parts."""
    results = {name: {Reading.AS_WRITTEN: parts} for name, parts in each_part(norms, audits, work).items()}
    for per, audit in audits.items():
        if READINGS.keys().isdisjoint(audit.doubts):
            continue
        own = [norm for norm in norms if norm.per == per]
        open_to = list(map(audit.readings, own))
        for reading in reduce(operator.or_, open_to, Reading.AS_WRITTEN).combinations()[1:]:
            concerned = [norm for norm, readings in zip(own, open_to, strict=True) if reading in readings]
            histories = audit.reread(reading) if concerned else None
            done = {} if histories is None else replace(audit, histories=histories).each(concerned, work)
            for norm in concerned:
                results[norm.name][reading] = done.get(norm.name, [])
    return results


class Part:
    """The histories from `first` up to `stop`, with all that their norms share."""

    def __init__(self, audit: Audit, first: int, stop: int) -> None:
        self.audit = audit
        self.first = first
        self.histories = audit.histories.part(first, stop)
        self.evaluator = Evaluator(self.histories, audit.outside, audit.lexicon)
        self._within = {audit.outside: self.evaluator}
        self._closed: dict[Cutoff, Bits | None] = {}
        self._ties: dict[bool, Ties] = {}
        self._latest: tuple[Norm, Judgement] | None = None

    def judge(self, norm: Norm) -> Judgement:
        """A norm's verdicts in the reporting period."""
        if self._latest is None or self._latest[0] is not norm:
            kept, key = self.audit.kept, self._key(norm)
            self._latest = norm, kept.get(key) or self.judge_within(norm, self.audit.outside)
            size = len(self.histories) * (_BINDING_IN_VERDICTS if norm.variables else 1)
            if norm.every is None and len(kept) * size < KEPT_VERDICTS:
                kept[key] = self._latest[1]
        return self._latest[1]

    def judge_within(self, norm: Norm, outside: OutsideLog, bindings: Readings | None = None) -> Judgement:
        """The same, on other assumptions about what lies outside the log, and on these `bindings` if any are given."""
        if outside not in self._within:
            self._within[outside] = Evaluator(self.histories, outside, self.audit.lexicon)
        judgement = judge(norm, self._within[outside], bindings=bindings)
        if self.audit.since is None and self.audit.before is None:
            return judgement
        return judgement.among(bits.pack(self.audit.reports(judgement.time)))

    def swings(self, norm: Norm, search: Callable[[], FoundSwings]) -> FoundSwings:
        """What `search` finds for a norm on this part, which later passes get from memory."""
        kept, key = self.audit.kept_swings, self._key(norm)
        if key not in kept:
            kept[key] = search()
        return kept[key]

    def _key(self, norm: Norm) -> _Key:
        return norm.name, self.first, len(self.histories)

    def closed(self, cutoff: Cutoff, judgement: Judgement) -> Bits | None:
        """The occasions whose windows have closed; None if all must have."""
        offset = self.histories.offset
        if not judgement.is_by_step:
            return cutoff.closed(judgement.time, None if offset is None else offset[judgement.all_steps])
        if cutoff not in self._closed:
            self._closed[cutoff] = cutoff.closed(judgement.time, offset)
        return self._closed[cutoff]

    def ties(self, together: bool) -> Ties:
        if together not in self._ties:
            self._ties[together] = Ties(self.evaluator, together)
        return self._ties[together]

    def segments(self, judgement: Judgement) -> bits.Segments:
        return self._segments if judgement.is_by_step else bits.Segments(judgement.starts)

    @cached_property
    def _segments(self) -> bits.Segments:
        return bits.Segments(self.histories.starts)
