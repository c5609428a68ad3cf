"""Logistic regression with a random intercept for each agent: the posterior mode under normal priors (a ridge).

The method is Newton's, with step halving. The agents' block of the Hessian is diagonal and is eliminated by its Schur
complement, so the matrix that is inverted has only a row for each variable, however many agents there are. Standard
errors come from that inverse. The design is in single precision, for speed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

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
    """Variables that are not `used` have a slope of 0. `errors` are the slopes' standard errors.

    `effects` are the intercepts of the sample's agents, and `score` is the log posterior, up to a constant.
    """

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


class _NewtonStep(NamedTuple):
    """The change to the slopes and to the intercepts, and the slopes' covariance before it."""

    slopes: Floats
    effects: Floats
    covariance: Floats


class _Posterior:
    """The log posterior of a sample, under the variables that are used. `heads` are the agents' first steps."""

    def __init__(self, sample: Sample, used: Flags) -> None:
        self._sample, self._design = sample, sample.design[used]
        self._heads = np.flatnonzero(np.diff(sample.agent, prepend=-1))
        self._sizes = np.diff(self._heads, append=len(sample.agent))
        self._by_agent = _sums_by_agent(self._design, self._heads)
        self._ridge = _SLOPES * np.eye(len(self._design))

    def first_guess(self) -> tuple[Floats, Floats]:
        """Slopes and intercepts. Least squares on softened log odds starts near enough to save half the steps."""
        design = self._design
        soft = (np.where(self._sample.done, 2, -2) - self._sample.offsets).astype(np.float32)
        return np.linalg.solve(design @ design.T + 16 * self._ridge, design @ soft), np.zeros(
            len(self._heads)
        )

    def at(self, slopes: Floats, effects: Floats) -> tuple[Floats, float]:
        """Each step's log odds, and the log posterior."""
        odds = (
            slopes.astype(np.float32) @ self._design + np.repeat(effects, self._sizes) + self._sample.offsets
        )
        odds = odds.clip(-30, 30)
        prior = _SLOPES * slopes @ slopes + _AGENTS * effects @ effects
        return odds, float(odds @ self._sample.done - np.log1p(np.exp(odds)).sum() - prior / 2)

    def newton_step(self, slopes: Floats, effects: Floats, odds: Floats) -> _NewtonStep:
        design, heads = self._design, self._heads
        chance = (1 / (1 + np.exp(-odds))).astype(np.float32)
        residual, weight = self._sample.done - chance, chance * (1 - chance)
        # The Hessian's blocks of agents with agents, and of variables with agents.
        diagonal, cross = np.add.reduceat(weight, heads) + _AGENTS, self._by_agent(weight)
        agents_alone = ((np.add.reduceat(residual, heads) - _AGENTS * effects) / diagonal).astype(np.float32)
        # A product with its own transpose takes half the work.
        rooted, shared = design * np.sqrt(weight), cross / np.sqrt(diagonal)
        covariance = np.linalg.inv(rooted @ rooted.T - shared @ shared.T + self._ridge)
        move = covariance @ (design @ residual - _SLOPES * slopes - cross @ agents_alone)
        return _NewtonStep(move, agents_alone - move.astype(np.float32) @ cross / diagonal, covariance)


def fit(sample: Sample, used: Flags, start: LogisticFit | None = None) -> LogisticFit:
    """The model of the variables that are `used`. An earlier fit to the same sample makes a warm `start`."""
    posterior = _Posterior(sample, used)
    slopes, effects = (start.slopes[used], start.effects) if start else posterior.first_guess()
    odds, score = posterior.at(slopes, effects)
    for _ in range(_MOST_STEPS):
        step = posterior.newton_step(slopes, effects, odds)
        for length in 0.5 ** np.arange(12):
            odds, new_score = posterior.at(slopes + length * step.slopes, effects + length * step.effects)
            if new_score >= score:
                break
        gain, score = new_score - score, new_score
        slopes, effects = slopes + length * step.slopes, effects + length * step.effects
        if gain < _SETTLED:
            break
    all_slopes, errors = np.zeros(len(used)), np.full(len(used), np.inf)
    all_slopes[used], errors[used] = slopes, np.sqrt(np.abs(np.diag(step.covariance)))
    return LogisticFit(used, all_slopes, errors, effects, odds, score)
