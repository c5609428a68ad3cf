"""How each of a norm's occasions enters its rate: not yet, as it stands, or in doubt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.audit import Part, spans_agents
from normdsl.evaluate.bits import Bits, Flags
from normdsl.evaluate.censoring import Cutoff, norm_cutoff
from normdsl.evaluate.doubt import dates, strays, ties
from normdsl.evaluate.doubt.arrangements import Arrangement, Excerpt
from normdsl.evaluate.doubt.swings import Moments, Swings, swings, widest
from normdsl.evaluate.judge import Judgement
from normdsl.logs.doubts import Cause
from normdsl.semantics import core
from normdsl.semantics.model import Clock, Norm, Verdict


@dataclass(frozen=True)
class Standing:
    """`kept` and `broken` are the occasions that enter the rate, and `too_recent` those that do not yet.

    Two kinds are in doubt. The `lacking` ones are undecided for want of a value, and `swings` has those that
    another order or time of the steps would change. `doubtful` counts both, by cause. A set is None if empty.
    """

    judgement: Judgement
    kept: Bits
    broken: Bits
    too_recent: Bits | None
    lacking: Bits | None
    swings: Swings | None
    doubtful: dict[Cause, int]


def standing(norm: Norm, part: Part) -> Standing:
    judgement, nowhere = part.judge(norm), part.evaluator.nowhere
    verdicts = judgement.verdicts
    kept, broken, undecided = (
        verdicts[Verdict.SATISFIED],
        verdicts[Verdict.VIOLATED],
        verdicts[Verdict.UNDECIDED],
    )
    if verdicts[Verdict.REPAIRED] is not nowhere:
        broken = broken | verdicts[Verdict.REPAIRED]
    cutoff, too_recent = norm_cutoff(norm, part.histories, part.audit.horizon.open), None
    if (closed := part.closed(cutoff, judgement)) is not None:
        too_recent = reduce(np.bitwise_or, verdicts.values()) & ~closed
        kept, broken, undecided = kept & closed, broken & closed, undecided & closed
    doubtful: dict[Cause, int] = {}
    lacking = None
    if undecided is not nowhere and not bits.is_empty(undecided):
        if (waiting := _waiting(norm, part, undecided)) is not None:
            undecided, too_recent = (
                undecided ^ waiting,
                waiting if too_recent is None else too_recent | waiting,
            )
        if Cause.VALUES in part.audit.doubts:
            lacking, doubtful = undecided, _why_lacking(norm, part, undecided)
    moved, changed = part.remembered(norm, lambda: _swings(norm, part, cutoff))
    return Standing(judgement, kept, broken, too_recent, lacking, moved, doubtful | changed)


def _waiting(norm: Norm, part: Part, undecided: Bits) -> Bits | None:
    """Those that wait for a deadline after all, as one inside an endless window may."""
    windows = (node.window for node in norm.nodes if isinstance(node, core.Reach | core.Neighbour))
    if not (norm.every or any(window.forward and window.high is None for window in windows)):
        return None
    return _decided(norm, part, undecided, closed=True, start=part.audit.horizon.start)


def _why_lacking(norm: Norm, part: Part, lacking: Bits) -> dict[Cause, int]:
    unextracted = 0
    if part.audit.horizon.start is not None:
        unextracted = bits.count(_decided(norm, part, lacking, closed=True, start=None))
    counts = {Cause.VALUES: bits.count(lacking) - unextracted, Cause.EXTRACT: unextracted}
    return {cause: count for cause, count in counts.items() if count}


def _decided(norm: Norm, part: Part, undecided: Bits, closed: bool, start: int | None) -> Bits:
    """Which undecided occasions another horizon decides."""
    other = part.judge_within(norm, replace(part.audit.horizon, closed=closed, start=start))
    if not np.array_equal(other.starts, part.judge(norm).starts):
        # A spell has opened or closed elsewhere, so the periods are other ones.
        return np.zeros_like(undecided)
    return undecided & ~other.verdicts[Verdict.UNDECIDED]


def _swings(norm: Norm, part: Part, cutoff: Cutoff) -> tuple[Swings | None, dict[Cause, int]]:
    """The swings of the occasions that a rate counts, and how many verdicts each cause can change."""
    found, changed = [], {}
    for cause, arrangements in _arrangements(norm, part):
        counts_undecided = Cause.VALUES in part.audit.doubts
        own = swings(norm, part.histories, arrangements, lambda: part.judge(norm), counts_undecided)
        if own is None:
            continue
        reported = part.audit.reports(own.moments.time)
        rated = reported & _closed(own.moments, part, cutoff)
        # An order can decide a breach that is too recent for the rate, but sets the exit status.
        if count := int(own.changed[reported if cause is Cause.TIES else rated].sum()):
            changed[cause] = count
        if rated.any():
            found.append(Swings(own.moments.take(rated)))
    return widest(part.histories, found) if len(found) > 1 else next(iter(found), None), changed


def _closed(moments: Moments, part: Part, cutoff: Cutoff) -> Flags:
    offsets = part.histories.offset
    closed = cutoff.closed(moments.time, None if offsets is None else offsets[moments.steps])
    return np.ones(len(moments.time), bool) if closed is None else bits.unpack(closed, len(moments.time))


def _arrangements(norm: Norm, part: Part) -> Iterator[tuple[Cause, Iterable[tuple[Excerpt, Arrangement]]]]:
    histories, doubts, together = part.histories, part.audit.doubts, spans_agents(norm)
    if Cause.TIES in doubts and histories.clock is Clock.TIMESTAMPS and ties.reads_order(norm):
        yield Cause.TIES, part.ties(together).arrangements(norm)
    if Cause.DATES in doubts and histories.bare is not None:
        yield Cause.DATES, dates.arrangements(norm, part.evaluator, together)
    if histories.usual and (ties.reads_order(norm) or together or core.Now in norm.kinds):
        yield Cause.STRAYS, strays.arrangements(part.evaluator, together)
