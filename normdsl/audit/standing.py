"""How each of a norm's occasions enters its rate: not yet, as it stands, or in doubt.

Occasions are set aside in this order, so that none is counted twice: those at a stray time, those that are right
censored, and those that are undecided for want of a value or of the past. Then `doubt` searches for other orders
and times of the steps that would change a verdict.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from normdsl.audit.censoring import Cutoff, norm_cutoff
from normdsl.audit.doubt import dates, strays, ties
from normdsl.audit.doubt.arrangements import Arrangement, Excerpt
from normdsl.audit.doubt.swings import Moments, Swings, SwingSearch
from normdsl.audit.parts import FoundSwings, Part, spans_agents
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags
from normdsl.evaluate.batch.judge import Judgement, judge
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language import core
from normdsl.language.model import Clock, Norm, Verdict
from normdsl.logs.cells.coded import Codes
from normdsl.logs.doubts import Cause


@dataclass
class Standing:
    """`kept` and `broken` are the occasions that enter the rate, and `too_recent` those that do not yet.

    Two kinds are in doubt. Those that may go `either_way` lack a value or a time, and `swings` has those that
    another order or time of the steps would change. `doubtful` counts both, by cause. A set is None if empty.
    """

    judgement: Judgement
    kept: Bits
    broken: Bits
    undecided: Bits
    doubtful: Counter[Cause]
    too_recent: Bits | None = None
    either_way: Bits | None = None
    swings: Swings | None = None

    def set_aside(self, occasions: Bits) -> None:
        rest = ~occasions
        self.kept, self.broken, self.undecided = self.kept & rest, self.broken & rest, self.undecided & rest

    def put_off(self, occasions: Bits) -> None:
        self.set_aside(occasions)
        self.too_recent = occasions if self.too_recent is None else self.too_recent | occasions

    def doubt(self, occasions: Bits, cause: Cause) -> None:
        if count := bits.count(occasions):
            self.set_aside(occasions)
            self.either_way = occasions if self.either_way is None else self.either_way | occasions
            self.doubtful[cause] += count

    @property
    def recent_breaches(self) -> Bits | None:
        verdicts = self.judgement.verdicts
        if self.too_recent is None:
            return None
        return self.too_recent & (verdicts[Verdict.VIOLATED] | verdicts[Verdict.REPAIRED])


def standing(norm: Norm, part: Part, groups: Codes | None = None) -> Standing:
    """With a code for each step's group, a verdict that passes to a tied row of another group is in doubt too."""
    judgement, nowhere = part.judge(norm), part.evaluator.nowhere
    verdicts = judgement.verdicts
    broken = verdicts[Verdict.VIOLATED]
    if verdicts[Verdict.REPAIRED] is not nowhere:
        broken = broken | verdicts[Verdict.REPAIRED]
    stands = Standing(judgement, verdicts[Verdict.SATISFIED], broken, verdicts[Verdict.UNDECIDED], Counter())
    if (untimed := _at_stray_times(norm, part)) is not None:
        stands.doubt(untimed, Cause.STRAYS)
    cutoff = norm_cutoff(norm, part.histories, part.audit.outside.open)
    if (closed := part.closed(cutoff, judgement)) is not None:
        recent = _occasions(judgement) & ~closed
        stands.put_off(recent if untimed is None else recent & ~untimed)
    if stands.undecided is not nowhere and not bits.is_empty(stands.undecided):
        _sort_undecided(norm, part, stands)
    if groups is None:
        stands.swings, changed = part.swings(norm, lambda: _swings(norm, part, cutoff, None))
    else:
        stands.swings, changed = _swings(norm, part, cutoff, groups)
    stands.doubtful.update(changed)
    return stands


def _occasions(judgement: Judgement) -> Bits:
    return reduce(np.bitwise_or, judgement.verdicts.values())


def _reads_time(norm: Norm) -> bool:
    return ties.reads_order(norm) or spans_agents(norm) or core.Now in norm.kinds


def _at_stray_times(norm: Norm, part: Part) -> Bits | None:
    """The occasions whose own time is lost, and with it their window and their place in a reporting period."""
    has_period = part.audit.since is not None or part.audit.before is not None
    strays = part.histories.strays()
    if strays is None or norm.every or not (has_period or _reads_time(norm)):
        return None
    judgement = judge(norm, part.evaluator, bindings=part.judge(norm).bindings)
    return _occasions(judgement) & bits.pack(strays[judgement.all_steps])


def _sort_undecided(norm: Norm, part: Part, stands: Standing) -> None:
    """An undecided occasion waits for a deadline inside an endless window, or for the past, or lacks a value."""

    def decided_with(start: int | None) -> Bits:
        other = part.judge_within(norm, OutsideLog(closed=True, start=start), stands.judgement.bindings)
        if not np.array_equal(other.starts, stands.judgement.starts):
            # A spell has opened or closed elsewhere, so the periods are other ones.
            return np.zeros_like(stands.undecided)
        return stands.undecided & ~other.verdicts[Verdict.UNDECIDED]

    windows = (
        node.window for node in norm.nodes if isinstance(node, core.Reach | core.Neighbour | core.Matched)
    )
    if norm.every or any(window.forward and window.high is None for window in windows):
        stands.put_off(decided_with(part.audit.outside.start))
    if Cause.VALUES in part.audit.doubts:
        if part.audit.outside.start is not None:
            stands.doubt(decided_with(None), Cause.EXTRACT)
        stands.doubt(stands.undecided, Cause.VALUES)


def _swings(norm: Norm, part: Part, cutoff: Cutoff, groups: Codes | None) -> FoundSwings:
    """The swings of the occasions that a rate counts, and how many verdicts each cause can change."""
    search = SwingSearch(norm, part.histories, part.judge(norm), Cause.VALUES in part.audit.doubts, groups)
    found, changed = [], {}
    for cause, arrangements in _arrangements(norm, part):
        if (own := search.swings(arrangements)) is None:
            continue
        reported, rated = _counted(norm, part, cutoff, own.moments)
        # An order can decide a breach that is too recent for the rate, but sets the exit status.
        if count := int(own.changed[reported if cause is Cause.TIES else rated].sum()):
            changed[cause] = count
        if rated.any():
            found.append(own.moments.take(rated))
    return search.widest(found), changed


def _counted(norm: Norm, part: Part, cutoff: Cutoff, moments: Moments) -> tuple[Flags, Flags]:
    """Which moments lie in the reporting period, and which of those have a closed window."""
    histories, reported = part.histories, part.audit.reports(moments.time)
    closed = cutoff.closed(
        moments.time, None if histories.offset is None else histories.offset[moments.steps]
    )
    rated = reported if closed is None else reported & bits.unpack(closed, len(reported))
    stray = histories.are_stray(moments.time)
    # A stray step's own occasion goes either way already. The periods that it would open may lie anywhere.
    return (reported, rated | stray) if norm.every else (reported & ~stray, rated & ~stray)


def _arrangements(norm: Norm, part: Part) -> Iterator[tuple[Cause, Iterable[tuple[Excerpt, Arrangement]]]]:
    histories, doubts, together = part.histories, part.audit.doubts, spans_agents(norm)
    if Cause.TIES in doubts and histories.clock is Clock.TIMESTAMPS and ties.reads_order(norm):
        yield Cause.TIES, part.ties(together).arrangements(norm)
    if Cause.DATES in doubts and histories.bare is not None:
        yield Cause.DATES, dates.arrangements(norm, part.evaluator, together, Cause.TIES not in doubts)
    if histories.usual and _reads_time(norm):
        yield Cause.STRAYS, strays.arrangements(norm, part.evaluator, together)
