"""Logistic regression with an effect for each agent, by Newton's method.

The agents' block of the Hessian is diagonal and is eliminated, so a step costs the same for any number of agents.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch.bits import Flags, Floats, Indices

Singles = NDArray[np.float32]

# The precisions of the normal priors.
_SLOPES, _AGENTS = 1 / 4**2, 1.0
_MOST_STEPS = 30
_MANY_AGENTS = 5_000
# In nats. Once a step gains so little, the next would gain far less.
_SETTLED = 1.0


@dataclass(frozen=True)
class Sample:
    """Steps in the log's order, so that each agent's are side by side. `design` has a row for each variable."""

    design: Singles
    done: Flags
    offsets: Floats
    agent: NDArray[np.int32]


@dataclass(frozen=True)
class LogisticFit:
    """Variables that are not `used` have a slope of 0. `score` is the log posterior, up to a constant."""

    used: Flags
    slopes: Floats
    errors: Floats
    effects: Floats
    log_odds: Floats
    score: float

    def without(self, *variables: int) -> Flags:
        return self.used & ~np.isin(np.arange(len(self.used)), variables)


def _sums_by_agent(design: Singles, heads: Indices) -> Callable[[Singles], Singles]:
    """Gives a function from a weight for each step to each agent's weighted sum of each variable."""
    if len(heads) < _MANY_AGENTS:
        return lambda weight: np.add.reduceat(design * weight, heads, axis=1)
    # NumPy is slow on many short runs, by more than it takes to import this.
    from scipy.sparse import csr_array

    by_step = np.ascontiguousarray(design.T)
    layout = np.arange(len(by_step)), np.append(heads, len(by_step))
    return lambda weight: np.asarray(csr_array((weight, *layout)) @ by_step).T


def fit(sample: Sample, used: Flags, start: LogisticFit | None = None) -> LogisticFit:
    design = sample.design[used]
    heads = np.flatnonzero(np.diff(sample.agent, prepend=-1))
    sizes = np.diff(heads, append=len(sample.agent))
    by_agent = _sums_by_agent(design, heads)
    ridge = _SLOPES * np.eye(len(design))

    def scored(slopes: Floats, effects: Floats) -> tuple[Floats, float]:
        odds = (slopes.astype(np.float32) @ design + np.repeat(effects, sizes) + sample.offsets).clip(-30, 30)
        prior = _SLOPES * slopes @ slopes + _AGENTS * effects @ effects
        return odds, float(odds @ sample.done - np.log1p(np.exp(odds)).sum() - prior / 2)

    if start:
        slopes, effects = start.slopes[used], start.effects
    else:
        # Least squares on softened log odds starts near enough to save half the steps.
        soft = (np.where(sample.done, 2, -2) - sample.offsets).astype(np.float32)
        slopes, effects = np.linalg.solve(design @ design.T + 16 * ridge, design @ soft), np.zeros(len(heads))
    odds, score = scored(slopes, effects)
    for _ in range(_MOST_STEPS):
        chance = (1 / (1 + np.exp(-odds))).astype(np.float32)
        residual, weight = sample.done - chance, chance * (1 - chance)
        own, cross = np.add.reduceat(weight, heads) + _AGENTS, by_agent(weight)
        own_step = ((np.add.reduceat(residual, heads) - _AGENTS * effects) / own).astype(np.float32)
        # A product with its own transpose takes half the work.
        rooted, shared = design * np.sqrt(weight), cross / np.sqrt(own)
        covariance = np.linalg.inv(rooted @ rooted.T - shared @ shared.T + ridge)
        move = covariance @ (design @ residual - _SLOPES * slopes - cross @ own_step)
        own_move = own_step - move.astype(np.float32) @ cross / own
        for length in 0.5 ** np.arange(12):
            odds, new_score = scored(slopes + length * move, effects + length * own_move)
            if new_score >= score:
                break
        gain, score = new_score - score, new_score
        slopes, effects = slopes + length * move, effects + length * own_move
        if gain < _SETTLED:
            break
    all_slopes, errors = np.zeros(len(used)), np.full(len(used), np.inf)
    all_slopes[used], errors[used] = slopes, np.sqrt(np.abs(np.diag(covariance)))
    return LogisticFit(used, all_slopes, errors, effects, odds, score)
