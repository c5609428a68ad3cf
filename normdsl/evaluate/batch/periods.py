"""The periods of a periodic duty, whether or not a step falls in them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from normdsl.diagnostics import Span, error
from normdsl.evaluate.batch import bits, let_binding
from normdsl.evaluate.batch.bits import Bits, Flags
from normdsl.evaluate.batch.timeline import latest_before
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core, dates
from normdsl.language.model import Clock, Every
from normdsl.language.periodic import split_condition

if TYPE_CHECKING:
    from normdsl.evaluate.batch.evaluator import Evaluator

MAX_PERIODS = 20_000_000


class Periods:
    """Each period has its start `time`, the last `step` up to then, and the step that opened its spell.

    `condition` is the truth of the norm's condition for each. `left_running` marks the histories whose last spell
    has no end, which none that has `ended` does.
    """

    def __init__(
        self, every: Every, condition: core.Node, evaluator: Evaluator, span: Span, ended: Flags | None = None
    ) -> None:
        histories, self._size = evaluator.histories, evaluator.size
        time, starts = histories.time, histories.starts
        running, was_running = _spells(every, evaluator)
        openings = np.flatnonzero(running & ~was_running)
        self._in_spell = np.flatnonzero(running | was_running)
        spell = np.searchsorted(openings, self._in_spell, side="right") - 1
        last = self._in_spell[np.searchsorted(spell, np.arange(len(openings)), side="right") - 1]
        owners = np.searchsorted(starts, last, side="right") - 1
        closes_history = bits.unpack(evaluator.truth(build.all_of([every.stop, build.LAST])).true, self._size)
        stopped = ~running[last] | closes_history[last] | (False if ended is None else ended[owners])
        self.left_running = np.bincount(owners[~stopped], minlength=len(starts) - 1) > 0
        ends = np.where(stopped | (not histories.timed), time[last], histories.end)
        counts = (ends - time[openings]) // every.length + 1
        if counts.sum(dtype=np.float64) > MAX_PERIODS:
            advice = "is the period too short, or does the `until` never come?"
            raise error(f"this duty has more than {MAX_PERIODS:,} periods in the log", span, advice)
        heads = np.append(0, counts.cumsum())
        own_spell = np.repeat(np.arange(len(openings)), counts)
        self.opening = openings[own_spell]
        self.time = time[self.opening] + (np.arange(heads[-1]) - heads[own_spell]) * every.length
        self.starts = heads[np.searchsorted(openings, starts)]
        self.everywhere = bits.pack(np.ones(len(self.time), dtype=np.bool_))
        since_opening = time[self._in_spell] - time[openings[spell]]
        self._period_of = heads[spell] + since_opening // every.length
        due = heads[spell] - (-since_opening // every.length)
        self.step = np.maximum(
            self.opening, self._in_spell[np.searchsorted(due, np.arange(heads[-1]), side="right") - 1]
        )
        self.step = np.minimum(self.step, last[own_spell])
        # A whole-number time is all of its unit, so a period is over at its last time.
        unfinished = ends[own_spell] + (histories.clock is Clock.WHOLE) < self.time + every.length
        self.cut_short = bits.pack(unfinished & stopped[own_spell])
        self.pending = bits.pack(unfinished & ~stopped[own_spell] & (not evaluator.horizon.closed))
        self.condition = self._applying(condition, evaluator)

    def steps_in(self, period: int) -> bits.Indices:
        return self._in_spell[slice(*np.searchsorted(self._period_of, [period, period + 1]))]

    def _applying(self, condition: core.Node, evaluator: Evaluator) -> Truth:
        formula, standing, opening = split_condition(dates.by_day(condition, evaluator.bare_states))
        if not standing or not len(self.time):
            return evaluator.truth(condition).take(self.opening)
        values = {variable: evaluator.values(node)[self.step] for variable, node in standing.items()}
        values |= {variable: evaluator.values(node)[self.opening] for variable, node in opening.items()}

        def lookup(node: core.Node) -> Truth | bits.Floats | None:
            if not isinstance(node, core.Var):
                return None
            return Truth.of_floats(values[node]) if core.is_formula(node) else values[node]

        periods = let_binding.only_times(evaluator.histories, self.step, np.array([0, len(self.step)]))
        return evaluator.derive(periods, lookup).truth(formula)

    def at_any_step(self, truth: Truth) -> Truth:
        true, possible = (self._any(bits.unpack(side, self._size)) for side in (truth.true, truth.possible))
        return Truth(self.everywhere, true, possible | self.pending)

    def _any(self, steps: Flags) -> Bits:
        found = np.zeros(len(self.time), dtype=np.bool_)
        found[self._period_of[steps[self._in_spell]]] = True
        return bits.pack(found)


def _spells(every: Every, evaluator: Evaluator) -> tuple[Flags, Flags]:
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
