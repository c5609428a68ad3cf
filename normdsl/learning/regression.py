"""Logistic regression with an effect for each agent, by Newton's method.

The agents' block of the Hessian is diagonal and is eliminated, so a step costs the same for any number of agents.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from normdsl.evaluate.bits import Flags, Floats, Indices

# The precisions of the normal priors.
_SLOPES, _AGENTS = 1 / 4**2, 1.0
_MOST_STEPS = 30


@dataclass(frozen=True)
class Sample:
    """Steps in the log's order, so that each agent's are side by side."""

    design: Floats
    done: Flags
    offsets: Floats
    agent: Indices


@dataclass(frozen=True)
class Fit:
    """Columns that are not `used` have a slope of 0. `score` is the log posterior, up to a constant."""

    used: Flags
    slopes: Floats
    errors: Floats
    effects: Floats
    log_odds: Floats
    score: float

    def without(self, column: int) -> Flags:
        return self.used & (np.arange(len(self.used)) != column)


def fit(sample: Sample, used: Flags, start: Fit | None = None) -> Fit:
    design = sample.design if used.all() else sample.design[:, used]
    heads = np.flatnonzero(np.diff(sample.agent, prepend=-1))
    sizes = np.diff(heads, append=len(design))
    slopes = start.slopes[used] if start else np.zeros(design.shape[1])
    effects = start.effects if start else np.zeros(len(heads))

    def scored(slopes: Floats, effects: Floats) -> tuple[Floats, float]:
        odds = (design @ slopes + np.repeat(effects, sizes) + sample.offsets).clip(-30, 30)
        prior = _SLOPES * slopes @ slopes + _AGENTS * effects @ effects
        return odds, float(odds @ sample.done - np.log1p(np.exp(odds)).sum() - prior / 2)

    odds, score = scored(slopes, effects)
    for _ in range(_MOST_STEPS):
        chance = 1 / (1 + np.exp(-odds))
        residual, weight = sample.done - chance, chance * (1 - chance)
        weighted = design * weight[:, None]
        own, cross = np.add.reduceat(weight, heads) + _AGENTS, np.add.reduceat(weighted, heads)
        own_pull = np.add.reduceat(residual, heads) - _AGENTS * effects
        scaled = cross / own[:, None]
        covariance = np.linalg.inv(weighted.T @ design - scaled.T @ cross + _SLOPES * np.eye(len(slopes)))
        move = covariance @ (residual @ design - _SLOPES * slopes - own_pull @ scaled)
        own_move = own_pull / own - scaled @ move
        for length in 0.5 ** np.arange(12):
            new_odds, new_score = scored(slopes + length * move, effects + length * own_move)
            if new_score >= score:
                break
        gain = new_score - score
        slopes, effects, odds, score = (
            slopes + length * move,
            effects + length * own_move,
            new_odds,
            new_score,
        )
        if gain < 0.05:
            break
    all_slopes, errors = np.zeros(len(used)), np.full(len(used), np.inf)
    all_slopes[used], errors[used] = slopes, np.sqrt(np.diag(covariance))
    return Fit(used, all_slopes, errors, effects, odds, score)
