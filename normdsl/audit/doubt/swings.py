"""How far the arrangements of a log can move a norm's counts.

Verdicts are compared by *moment*: an agent and a time, as the file has them, and any binding. So a verdict that
only passes to another row of the same moment has not changed. Each moment may have had its own order or time of day,
so the extremes are taken moment by moment, and changes for the better never hide changes for the worse.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.audit.doubt.arrangements import Arrangement, Excerpt
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.evaluate.batch.judge import VERDICTS, Judgement, judge
from normdsl.language.model import Norm, Verdict
from normdsl.logs.cells.coded import Codes
from normdsl.logs.histories import Histories
from normdsl.logs.layout import changes


class Moments(NamedTuple):
    """For each moment, one of its steps in the log, its time, a row of the head's values, and a row of `counts`."""

    steps: Indices
    time: Indices
    binding: Floats
    counts: NDArray[np.int32]

    @staticmethod
    def joined(parts: Iterable[Moments]) -> Moments:
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Flags | Indices) -> Moments:
        return Moments(self.steps[chosen], self.time[chosen], self.binding[chosen], self.counts[chosen])


@dataclass(frozen=True)
class Swings:
    """The moments whose verdicts can change, and by how many at most."""

    moments: Moments

    @property
    def changed(self) -> NDArray[np.int32]:
        return self.moments.counts[:, 0]

    @property
    def bounds(self) -> dict[str, NDArray[np.int32]]:
        """What each moment adds to these fields of a `KeptAndBroken`."""
        _, fewer_kept, more_broken, more_kept, fewer_broken = self.moments.counts.T
        return {
            "kept_at_worst": -fewer_kept,
            "broken_at_worst": more_broken,
            "kept_at_best": more_kept,
            "broken_at_best": -fewer_broken,
        }


@dataclass(frozen=True)
class SwingSearch:
    """Compares a norm's `judgement` of a log as it stands with its judgements of the log's arrangements.

    With `undecided_count`, an undecided verdict counts as broken at worst and as kept at best. With a code for
    each step's group, the groups of one moment are compared apart.
    """

    norm: Norm
    log: Histories
    judgement: Judgement
    undecided_count: bool
    groups: Codes | None

    def swings(self, arrangements: Iterable[tuple[Excerpt, Arrangement]]) -> Swings | None:
        """None if no verdict changes."""
        judged: dict[Excerpt, Judgement] = {}
        found = []
        for excerpt, arrangement in arrangements:
            if excerpt not in judged:
                judged[excerpt] = (
                    self.judgement if excerpt.steps is None else judge(self.norm, excerpt.evaluator)
                )
            if self.groups is not None and arrangement.origin is not None:
                # The same verdict in the same place may now be another group's.
                arrangement = replace(arrangement, moved=None)
            if (moments := _differences(excerpt, judged[excerpt], arrangement, self.norm)) is not None:
                net = self._merged(moments, np.add)
                if (changed := np.count_nonzero(net.counts, axis=1) > 0).any():
                    net = net.take(changed)
                    found.append(net._replace(counts=_extents(net.counts, self.undecided_count)))
        return self.widest(found)

    def widest(self, found: list[Moments]) -> Swings | None:
        """For each moment, the most that any of these finds can move each count."""
        if len(found) < 2:
            return Swings(found[0]) if found else None
        return Swings(self._merged(Moments.joined(found), np.maximum))

    def _merged(self, moments: Moments, how: np.ufunc) -> Moments:
        """With one entry for each moment."""
        keys = [moments.time, np.searchsorted(self.log.starts, moments.steps, "right")]
        keys += [] if self.groups is None else [self.groups[moments.steps]]
        keys += list(np.nan_to_num(moments.binding.T, nan=np.inf))
        order = np.lexsort(keys)
        heads = np.flatnonzero(reduce(np.logical_or, (changes(key[order]) for key in keys)))
        return moments.take(order[heads])._replace(counts=how.reduceat(moments.counts[order], heads, axis=0))


def _extents(net: NDArray[np.int32], undecided_count: bool) -> NDArray[np.int32]:
    """From the change in each verdict: how many changed, and how far each of the four bounds is widened."""
    change = dict(zip(VERDICTS, net.T, strict=True))
    kept, broken = change[Verdict.SATISFIED], change[Verdict.VIOLATED] + change[Verdict.REPAIRED]
    either = change[Verdict.UNDECIDED] if undecided_count else 0
    changed = np.maximum(np.maximum(net, 0).sum(axis=1), np.maximum(-net, 0).sum(axis=1))
    extents = np.column_stack([changed, -kept, broken + either, kept + either, -broken])
    return np.asarray(np.maximum(extents, 0), np.int32)


def _differences(excerpt: Excerpt, ours: Judgement, arrangement: Arrangement, norm: Norm) -> Moments | None:
    """Each verdict that is lost, as -1, and each that is gained, as 1. Many of them will cancel."""
    # An order in which a duty that did end never does, as with a discharge before its admission, is no plausible one.
    theirs = judge(norm, arrangement.evaluator, None if ours.periods is None else ~ours.periods.left_running)
    lost, gained = (_any(one.verdicts.values()) for one in (ours, theirs))
    if norm.variables:
        lost, gained = _at_changed_steps(norm, ours, theirs, arrangement.origin, len(excerpt.histories))
    elif ours.periods is None and arrangement.moved is not None:
        differing = _any(here ^ theirs.verdicts[verdict] for verdict, here in ours.verdicts.items())
        lost, gained = (side & (differing | arrangement.moved) for side in (lost, gained))
    if bits.is_empty(lost) and bits.is_empty(gained):
        return None
    before = _verdicts(norm, excerpt, ours, lost, excerpt.histories, None)
    after = _verdicts(norm, excerpt, theirs, gained, arrangement.evaluator.histories, arrangement.origin)
    return Moments.joined([before._replace(counts=-before.counts), after])


def _at_changed_steps(
    norm: Norm, ours: Judgement, theirs: Judgement, origin: Indices | None, size: int
) -> tuple[Bits, Bits]:
    """The occasions of each, at the steps whose bindings and verdicts are not the same in both, by a checksum."""
    here, there = ours.all_steps, theirs.all_steps if origin is None else origin[theirs.all_steps]
    sums, codes = np.zeros(size, np.uint64), (ours.codes(), theirs.codes())
    np.add.at(sums, here, _hashes(ours.bound(norm)) * codes[0])
    np.subtract.at(sums, there, _hashes(theirs.bound(norm)) * codes[1])
    return bits.pack((sums[here] != 0) & (codes[0] > 0)), bits.pack((sums[there] != 0) & (codes[1] > 0))


def _hashes(rows: Floats) -> NDArray[np.uint64]:
    return pl.DataFrame([pl.Series(column) for column in rows.T]).hash_rows().to_numpy()


def _any(sets: Iterable[Bits]) -> Bits:
    return reduce(np.bitwise_or, sets)


def _verdicts(
    norm: Norm,
    excerpt: Excerpt,
    judgement: Judgement,
    chosen: Bits,
    judged: Histories,
    origin: Indices | None,
) -> Moments:
    """Some occasions, at the steps and times that they have in the log as it stands."""
    occasions = bits.steps_of(chosen)
    # A period is known by how long after its spell's opening it starts.
    steps = judgement.steps(occasions)
    anchors = steps if judgement.periods is None else judgement.periods.opening[occasions]
    since_anchor = judgement.time[occasions] - judged.time[anchors]
    if origin is not None:
        steps, anchors = origin[steps], origin[anchors]
    words, shifts = occasions >> 6, (occasions & 63).astype(np.uint64)
    counts = np.column_stack([judgement.verdicts[verdict][words] >> shifts & 1 for verdict in VERDICTS])
    return Moments(
        steps if excerpt.steps is None else excerpt.steps[steps],
        excerpt.histories.time[anchors] + since_anchor,
        judgement.bound(norm, occasions),
        counts.astype(np.int32),
    )
