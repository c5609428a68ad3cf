"""Other times for stray rows, whose real times are lost.

They are tried at both ends of their histories, and around the occasions that they could settle.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from normdsl.audit.doubt.arrangements import Arrangement, Excerpt, telling_distances
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.judge import judge
from normdsl.language.model import Norm, Verdict

MOST_OCCASIONS = 10


def arrangements(norm: Norm, log: Evaluator, together: bool) -> Iterator[tuple[Excerpt, Arrangement]]:
    strays = log.histories.strays()
    if strays is None or not strays.any():
        return
    excerpt = Excerpt(log, bits.Segments(log.histories.starts).hit(bits.pack(strays)) | together)
    histories = excerpt.histories
    strays = histories.are_stray(histories.time)
    for times in (*_ends(excerpt, strays), *_around_occasions(norm, excerpt, together)):
        time = np.where(strays, times[excerpt.owners], histories.time)
        yield excerpt, excerpt.retimed(replace(histories, time=time, usual=None, end=histories.end + 1))


def _ends(excerpt: Excerpt, strays: bits.Flags) -> tuple[Indices, Indices]:
    """Just before and just after each history's other rows, or at the log's ends if it has none."""
    histories = excerpt.histories
    assert histories.usual is not None
    first, last = histories.usual
    earliest = np.minimum.reduceat(np.where(strays, last + 1, histories.time), histories.starts[:-1])
    latest = np.maximum.reduceat(np.where(strays, first - 1, histories.time), histories.starts[:-1])
    alone = earliest > latest
    return np.where(alone, first, earliest - 1), np.where(alone, last, latest + 1)


def _around_occasions(norm: Norm, excerpt: Excerpt, together: bool) -> Iterator[Indices]:
    """For each history, a time beside its first occasion, then its second, and so on, with breaches first."""
    histories, judgement = excerpt.histories, judge(norm, excerpt.evaluator)
    occasions = np.flatnonzero(judgement.codes() * ~histories.are_stray(judgement.time))
    if not len(occasions):
        return
    owners = np.searchsorted(judgement.starts, occasions, "right") - 1
    is_kept = bits.unpack(judgement.verdicts[Verdict.SATISFIED], len(judgement.time))[occasions]
    times = judgement.time[occasions[np.lexsort([is_kept, owners])]]
    firsts = np.searchsorted(owners, np.arange(len(histories.starts)))
    # Across agents each try is a pass over the whole log.
    for turn in range(min(int(np.diff(firsts).max()), 1 if together else MOST_OCCASIONS)):
        beside = times.take(np.minimum(firsts[:-1] + turn, firsts[1:] - 1), mode="clip")
        yield from (np.minimum(beside + distance, histories.end) for distance in telling_distances(norm))
