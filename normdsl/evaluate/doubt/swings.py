"""How far the arrangements of a log can move a norm's counts.

Verdicts are compared by *moment*: an agent and a time, as the file has them. So a verdict that only passes to
another row of the same moment has not changed. Each moment may have had its own order or time of day, so the
extremes are taken moment by moment, and changes for the better never hide changes for the worse.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate import bits
from normdsl.evaluate.bits import Bits, Indices
from normdsl.evaluate.doubt.arrangements import Arrangement, Excerpt
from normdsl.evaluate.judge import VERDICTS, Judgement, judge
from normdsl.logs.histories import Histories
from normdsl.logs.layout import changes
from normdsl.semantics.model import Norm, Verdict


class Moments(NamedTuple):
    """For each moment, one of its steps in the log, its time, and a row of `counts`."""

    steps: Indices
    time: Indices
    counts: NDArray[np.int32]

    @staticmethod
    def joined(parts: Iterable[Moments]) -> Moments:
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray[Any]) -> Moments:
        return Moments(self.steps[chosen], self.time[chosen], self.counts[chosen])

    def merged(self, log: Histories, how: np.ufunc) -> Moments:
        """With one entry for each moment."""
        owners = np.searchsorted(log.starts, self.steps, "right")
        order = np.lexsort([self.time, owners])
        heads = np.flatnonzero(changes(owners[order]) | changes(self.time[order]))
        firsts = order[heads]
        return Moments(self.steps[firsts], self.time[firsts], how.reduceat(self.counts[order], heads, axis=0))


@dataclass(frozen=True)
class Swings:
    """The moments whose verdicts can change, and by how many at most."""

    moments: Moments

    @property
    def changed(self) -> NDArray[np.int32]:
        return self.moments.counts[:, 0]

    @property
    def bounds(self) -> NDArray[np.int32]:
        """What each moment adds to the occasions kept and broken at worst, and to those at best."""
        return self.moments.counts[:, 1:] * np.array([-1, 1, 1, -1], np.int32)


def swings(
    norm: Norm,
    log: Histories,
    arrangements: Iterable[tuple[Excerpt, Arrangement]],
    as_it_stands: Callable[[], Judgement],
    undecided_count: bool,
) -> Swings | None:
    """None if no verdict changes. With `undecided_count`, an undecided one counts against and for."""
    judged: dict[Excerpt, Judgement] = {}
    found = []
    for excerpt, arrangement in arrangements:
        if excerpt not in judged:
            judged[excerpt] = as_it_stands() if excerpt.steps is None else judge(norm, excerpt.evaluator)
        if (moments := _differences(excerpt, judged[excerpt], arrangement, norm)) is not None:
            net = moments.merged(log, np.add)
            net = net.take(np.count_nonzero(net.counts, axis=1) > 0)
            found.append(net._replace(counts=_extents(net.counts, undecided_count)))
    if not any(len(moments.steps) for moments in found):
        return None
    return Swings(found[0] if len(found) == 1 else Moments.joined(found).merged(log, np.maximum))


def widest(log: Histories, of_causes: list[Swings]) -> Swings:
    return Swings(Moments.joined(one.moments for one in of_causes).merged(log, np.maximum))


def _extents(net: NDArray[np.int32], undecided_count: bool) -> NDArray[np.int32]:
    """From the change in each verdict: how many changed, and how far each of the four bounds is widened."""
    change = dict(zip(VERDICTS, net.T, strict=True))
    kept, broken = change[Verdict.SATISFIED], change[Verdict.VIOLATED] + change[Verdict.REPAIRED]
    either = change[Verdict.UNDECIDED] * undecided_count
    changed = np.maximum(np.maximum(net, 0).sum(axis=1), np.maximum(-net, 0).sum(axis=1))
    extents = np.column_stack([changed, -kept, broken + either, kept + either, -broken])
    return np.asarray(np.maximum(extents, 0), np.int32)


def _differences(excerpt: Excerpt, ours: Judgement, arrangement: Arrangement, norm: Norm) -> Moments | None:
    """Each verdict that is lost, as -1, and each that is gained, as 1. Many of them will cancel."""
    theirs = judge(norm, arrangement.evaluator)
    lost, gained = (_any(one.verdicts.values()) for one in (ours, theirs))
    if ours.periods is None and arrangement.moved is not None:
        differing = _any(here ^ theirs.verdicts[verdict] for verdict, here in ours.verdicts.items())
        lost, gained = (side & (differing | arrangement.moved) for side in (lost, gained))
    if bits.is_empty(lost) and bits.is_empty(gained):
        return None
    before = _verdicts(excerpt, ours, lost, excerpt.histories, None)
    after = _verdicts(excerpt, theirs, gained, arrangement.evaluator.histories, arrangement.origin)
    return Moments.joined([before._replace(counts=-before.counts), after])


def _any(sets: Iterable[Bits]) -> Bits:
    return reduce(np.bitwise_or, sets)


def _verdicts(
    excerpt: Excerpt, judgement: Judgement, chosen: Bits, judged: Histories, origin: Indices | None
) -> Moments:
    """Some occasions, at the steps and times that they have in the log as it stands."""
    occasions = bits.steps_of(chosen)
    # A period is known by how long after its spell's opening it starts.
    anchors = occasions if judgement.periods is None else judgement.periods.opening[occasions]
    steps, since_anchor = judgement.steps(occasions), judgement.time[occasions] - judged.time[anchors]
    if origin is not None:
        steps, anchors = origin[steps], origin[anchors]
    words, shifts = occasions >> 6, (occasions & 63).astype(np.uint64)
    counts = np.column_stack([judgement.verdicts[verdict][words] >> shifts & 1 for verdict in VERDICTS])
    return Moments(
        steps if excerpt.steps is None else excerpt.steps[steps],
        excerpt.histories.time[anchors] + since_anchor,
        counts.astype(np.int32),
    )
