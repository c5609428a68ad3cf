"""What may explain an action without any norm: the role, the time, the states, and how far a case has come."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Floats
from normdsl.language import core
from normdsl.language.core import Type
from normdsl.language.model import StateDecl
from normdsl.learning.steps import Steps

_TIME_BLOCKS = 12
_MOST_LEVELS = 6


@dataclass(frozen=True)
class Covariate:
    """A value at each step of the log, to the given power. `level_of` names the state that it is one value of."""

    values: NDArray[Any]
    power: int = 1
    level_of: str | None = None

    def at(self, places: NDArray[np.int64] | slice) -> NDArray[np.float32]:
        values = self.values[places].astype(np.float32)
        return values if self.power == 1 else values * values * (values if self.power == 3 else 1)


def roles(steps: Steps) -> list[Covariate]:
    """They add up to a constant, so the regression needs no other."""
    return [Covariate(bits.unpack(row, steps.evaluator.size)) for row in steps.strata]


def circumstances(steps: Steps, states: Sequence[StateDecl]) -> Iterator[Covariate]:
    time, starts = steps.histories.time, steps.histories.starts[:-1]
    blocks = np.searchsorted(np.quantile(_some(time), np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS), time)
    yield from (Covariate(blocks == block) for block in np.unique(_some(blocks))[1:])
    if steps.events:
        # What is done in a case depends on its age, and events come in batches.
        for wait in (
            time - time[steps.evaluator.timeline().first_of],
            np.diff(time, prepend=time[0]).clip(0),
        ):
            values = np.log1p(wait)
            values[starts] = np.nan
            yield from _smooth(values)
    for state in states:
        latest = steps.evaluator.values(core.State(state.name, state.type, True, False))
        if steps.events:
            # An event's own attributes give it away, so take those from before it.
            latest = np.roll(latest, 1)
            latest[starts] = np.nan
        if state.type is Type.NUMBER:
            yield from _smooth(latest)
            recorded = steps.true(core.Known(core.State(state.name, state.type, state.carried, False)))
            if not steps.events and bits.count(recorded) < len(time):
                yield Covariate(bits.unpack(recorded, len(time)))
        elif not (steps.events and state.type is Type.TEXT):
            levels, sizes = np.unique(_some(latest[~np.isnan(latest)]), return_counts=True)
            common = levels[np.argsort(-sizes, kind="stable")[1:_MOST_LEVELS]]
            yield from (Covariate(latest == level, level_of=state.name) for level in common)


def _some(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: 1 + len(values) // 50_000]


def _smooth(values: Floats) -> Iterator[Covariate]:
    """The value, and a cubic in its rank. A missing one counts as the median."""
    known = _some(values[np.isfinite(values)])
    if not len(known) or known.min() == known.max():
        return
    shares = np.linspace(0.005, 0.995, 41)
    grid = np.quantile(known, shares)
    low, middle, high = grid[[0, 20, -1]]
    values = np.where(np.isnan(values), middle, values).clip(low, high)
    yield Covariate((4 * (values - middle) / (high - low or 1)).astype(np.float32))
    rank = np.interp(values, grid, 2 * shares - 1).astype(np.float32)
    yield from (Covariate(rank, power) for power in (1, 2, 3))
