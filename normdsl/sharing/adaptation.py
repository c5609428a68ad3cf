"""Tendencies that move towards the norm that each agent perceives, and the record of how they moved.

The rule is partial adjustment: a listener closes a fixed share of the gap between its tendency and a target. With
the perceived mean as the target it is DeGroot averaging, over remembered messages in place of true tendencies.
With the mean of the agent's own perceived group it acts like bounded confidence, as the groups that it has told apart
from its own have no pull.
"""

import numpy as np

from normdsl.jit import njit
from normdsl.sharing.mixtures import MEAN, WEIGHT, Floats, Ints, responsibilities

MOST_PATHS = 100


@njit(cache=True, error_model="numpy")
def adapt(tendencies: Floats, perceptions: Floats, counts: Ints, rate: float, to_own_group: bool) -> None:
    """Move, in place, the tendency of each agent that has just heard a message.

    An agent that may belong to several groups weighs their means by its chance of being in each.
    """
    shares = np.empty(perceptions.shape[2])
    for agent in range(len(tendencies)):
        if counts[agent] == 0:
            continue
        mixture = perceptions[agent]
        if to_own_group:
            responsibilities(tendencies[agent], mixture, shares)
        gap = 0.0
        for k in range(len(shares)):
            share = shares[k] if to_own_group else mixture[WEIGHT, k]
            gap += share * (mixture[MEAN, k] - tendencies[agent])
        tendencies[agent] += rate * gap


class History:
    """The spread of all the tendencies at some steps, and the paths of up to `MOST_PATHS` agents.

    Those agents, `followed`, are evenly spaced in order of their first tendencies, from the least to the greatest.
    """

    def __init__(self, first: Floats) -> None:
        ranks = np.unique(np.linspace(0, len(first) - 1, MOST_PATHS).round().astype(int))
        self.followed = np.sort(np.argsort(first, kind="stable")[ranks])
        self.paths: list[Floats] = []
        self.spread: list[dict[str, float]] = []

    def record(self, step: int, tendencies: Floats) -> None:
        self.paths.append(tendencies[self.followed])
        quartiles = np.quantile(tendencies, np.linspace(0, 1, 5)).tolist()
        moments = {"step": step, "mean": float(tendencies.mean()), "sd": float(tendencies.std())}
        self.spread.append(moments | dict(zip(("min", "q1", "median", "q3", "max"), quartiles, strict=True)))
