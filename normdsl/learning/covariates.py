"""The covariates for which a rule's effect is adjusted: what may explain an action without any norm.

They are the role, the block of time, the states and, among events, a case's age and the time since its last event.
A covariate has a value at every step of the log. A category is dummy-coded, less one level for reference. A number is
winsorised, and enters as a line and as a cubic in its rank.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.language import core
from normdsl.language.core import Type
from normdsl.language.model import StateDecl
from normdsl.learning.selection import thinned
from normdsl.learning.steps import Steps

_TIME_BLOCKS = 12
_MOST_LEVELS = 6


@dataclass(frozen=True)
class Covariate:
    """A value at each step of the log, to the given power. `level_of` names the state that it is one value of."""

    values: Flags | NDArray[np.float32]
    power: int = 1
    level_of: str | None = None

    def at(self, places: Indices | slice) -> NDArray[np.float32]:
        values = self.values[places].astype(np.float32)
        return values if self.power == 1 else values * values * (values if self.power == 3 else 1)


def roles(steps: Steps) -> list[Covariate]:
    """An indicator for each role. They add up to 1, so the regression needs no intercept."""
    return [Covariate(bits.unpack(row, steps.evaluator.size)) for row in steps.strata]


def confounders(steps: Steps, states: Sequence[StateDecl]) -> Iterator[Covariate]:
    """All the covariates but the roles."""
    yield from _time_blocks(steps.histories.time)
    if steps.events:
        yield from _waits(steps)
    for state in states:
        yield from _of_state(steps, state)


def _time_blocks(time: Indices) -> Iterator[Covariate]:
    blocks = np.searchsorted(np.quantile(thinned(time), np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS), time)
    return (Covariate(blocks == block) for block in np.unique(thinned(blocks))[1:])


def _waits(steps: Steps) -> Iterator[Covariate]:
    """What is done in a case depends on its age, and events come in batches."""
    time = steps.histories.time
    age, gap = time - time[steps.evaluator.timeline().first_of], np.diff(time, prepend=time[0]).clip(0)
    for wait in (age, gap):
        values = np.log1p(wait)
        values[steps.histories.starts[:-1]] = np.nan
        yield from _smooth(values)


def _of_state(steps: Steps, state: StateDecl) -> Iterator[Covariate]:
    latest = steps.evaluator.values(core.State(state.name, state.type, True, False))
    if steps.events:
        # An event's own attributes would leak which event it is, so take those from before it.
        latest = np.roll(latest, 1)
        latest[steps.histories.starts[:-1]] = np.nan
    if state.type is Type.NUMBER:
        yield from _smooth(latest)
        recorded = steps.true(core.Known(core.State(state.name, state.type, state.carried, False)))
        if not steps.events and bits.count(recorded) < steps.evaluator.size:
            yield Covariate(bits.unpack(recorded, steps.evaluator.size))
    elif not (steps.events and state.type is Type.TEXT):
        levels, sizes = np.unique(thinned(latest[~np.isnan(latest)]), return_counts=True)
        common = levels[np.argsort(-sizes, kind="stable")[1:_MOST_LEVELS]]
        yield from (Covariate(latest == level, level_of=state.name) for level in common)


def _smooth(values: Floats) -> Iterator[Covariate]:
    """The value, and a cubic in its rank. A missing one counts as the median."""
    known = thinned(values[np.isfinite(values)])
    if not len(known) or known.min() == known.max():
        return
    shares = np.linspace(0.005, 0.995, 41)
    grid = np.quantile(known, shares)
    low, middle, high = grid[[0, 20, -1]]
    values = np.where(np.isnan(values), middle, values).clip(low, high)
    yield Covariate((4 * (values - middle) / (high - low or 1)).astype(np.float32))
    rank = np.interp(values, grid, 2 * shares - 1).astype(np.float32)
    yield from (Covariate(rank, power) for power in (1, 2, 3))
