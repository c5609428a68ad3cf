"""The periods of a periodic duty, whether or not a step falls in them.

`model.Every` gives the rules. The spells of all histories are found first, then cut into periods, which are
numbered in the log's order. A set of periods is a bit set, as a set of steps is, so verdicts follow in the same way.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from normdsl.diagnostics import Span, error
from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.readings import Readings
from normdsl.evaluate.batch.timeline import latest_before
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core, dates
from normdsl.language.model import Clock, Every
from normdsl.language.periodic import split_condition

MAX_PERIODS = 20_000_000


class _Spells(NamedTuple):
    """For each spell: its `opening` and `last` steps, its `history`, whether it was `stopped`, and its `end` time.

    `steps` are all those that lie in a spell, and `spell_of` has the spell of each.
    """

    opening: Indices
    last: Indices
    history: Indices
    stopped: Flags
    end: Indices
    steps: Indices
    spell_of: Indices


class Periods:
    """For each period: its start `time`, the last `step` up to then, and the `opening` step of its spell.

    History `k` has the periods from `starts[k]` up to `starts[k + 1]`. `condition` is the truth of the norm's condition
    for each. Of those that are unfinished, `cut_short` has the ones whose spell was stopped, and `pending` the ones
    that may go on. `left_running` marks the histories whose last spell has no end, which none that has `ended` does.
    """

    def __init__(
        self, every: Every, condition: core.Node, evaluator: Evaluator, span: Span, ended: Flags | None = None
    ) -> None:
        histories, spells = evaluator.histories, _spells(every, evaluator, ended)
        self._size, self._in_spell = evaluator.size, spells.steps
        self.left_running = (
            np.bincount(spells.history[~spells.stopped], minlength=len(histories.starts) - 1) > 0
        )
        opened_at = histories.time[spells.opening]
        heads = ranges.starts_of(_count_periods(spells.end - opened_at, every, span))
        spell = ranges.owners(heads)
        self.opening = spells.opening[spell]
        self.time = opened_at[spell] + (np.arange(len(spell)) - heads[spell]) * every.length
        self.starts = heads[np.searchsorted(spells.opening, histories.starts)]
        self.everywhere = bits.full(len(spell))

        # Each step lies in one period, and is in time for the start of the first that is not before it.
        since_opening = histories.time[spells.steps] - opened_at[spells.spell_of]
        self._period_of = heads[spells.spell_of] + since_opening // every.length
        in_time_for = self._period_of + (since_opening % every.length > 0)
        latest = spells.steps[np.searchsorted(in_time_for, np.arange(len(spell)), side="right") - 1]
        self.step = latest.clip(self.opening, spells.last[spell])

        # A whole-number time is all of its unit, so a period is over at its last time.
        unfinished = spells.end[spell] + (histories.clock is Clock.WHOLE) < self.time + every.length
        self.cut_short = bits.pack(unfinished & spells.stopped[spell])
        self.pending = bits.pack(unfinished & ~spells.stopped[spell] & (not evaluator.outside.closed))
        self.condition = self._applying(condition, evaluator)

    def steps_in(self, period: int) -> Indices:
        first, stop = np.searchsorted(self._period_of, [period, period + 1])
        return self._in_spell[first:stop]

    def _applying(self, condition: core.Node, evaluator: Evaluator) -> Truth:
        formula, standing, opening = split_condition(dates.by_day(condition, evaluator.bare_states))
        if not standing or not len(self.time):
            return evaluator.truth(condition).take(self.opening)
        values = {variable: evaluator.values(node)[self.step] for variable, node in standing.items()}
        values |= {variable: evaluator.values(node)[self.opening] for variable, node in opening.items()}

        return evaluator.at(Readings(self.step, values)).truth(formula)

    def at_any_step(self, truth: Truth) -> Truth:
        """For each period, whether a formula holds at any of its steps. A pending period may still get one."""
        true, possible = (self._any(bits.unpack(side, self._size)) for side in (truth.true, truth.possible))
        return Truth(self.everywhere, true, possible | self.pending)

    def _any(self, steps: Flags) -> Bits:
        found = np.zeros(len(self.time), dtype=np.bool_)
        found[self._period_of[steps[self._in_spell]]] = True
        return bits.pack(found)


def _count_periods(lengths: Indices, every: Every, span: Span) -> Indices:
    """How many periods each spell has, up to the one that holds its end."""
    counts = lengths // every.length + 1
    if counts.sum(dtype=np.float64) > MAX_PERIODS:
        advice = "is the period too short, or does the `until` never come?"
        raise error(f"this duty has more than {MAX_PERIODS:,} periods in the log", span, advice)
    return counts


def _spells(every: Every, evaluator: Evaluator, ended: Flags | None) -> _Spells:
    histories = evaluator.histories
    running, was_running = _running(every, evaluator)
    opening = np.flatnonzero(running & ~was_running)
    steps = np.flatnonzero(running | was_running)
    spell_of = np.searchsorted(opening, steps, side="right") - 1
    last = steps[np.searchsorted(spell_of, np.arange(len(opening)), side="right") - 1]
    history = np.searchsorted(histories.starts, last, side="right") - 1
    closes_history = bits.unpack(evaluator.truth(build.all_of([every.stop, build.LAST])).true, evaluator.size)
    stopped = ~running[last] | closes_history[last]
    if ended is not None:
        stopped |= ended[history]
    end = np.where(stopped | (not histories.timed), histories.time[last], histories.end)
    return _Spells(opening, last, history, stopped, end, steps, spell_of)


def _running(every: Every, evaluator: Evaluator) -> tuple[Flags, Flags]:
    """Whether a spell is running after each step, and before it."""
    start, stop = (
        bits.unpack(evaluator.truth(node).true, evaluator.size) for node in (every.start, every.stop)
    )
    firsts, strays = evaluator.histories.starts[:-1], evaluator.histories.strays()
    if strays is not None:
        start, stop = start & ~strays, stop & ~strays
    # A step with only one of the two settles the matter, as a first step does. One with both flips it.
    settles, flips = start ^ stop, start & stop
    settles[firsts], flips[firsts] = True, False
    settled, flipped = latest_before(settles)[1:], flips.cumsum()
    running = start[settled] ^ ((flipped - flipped[settled]) % 2 == 1)
    was_running = np.roll(running, 1)
    was_running[firsts] = False
    return (running, was_running) if strays is None else (running & ~strays, was_running & ~strays)
