"""Who sees whom in a batch of steps, and sums over each agent's neighbours."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.jit import njit
from normdsl.networks.network import Network, draw_pairs


class Links(NamedTuple):
    """At a step, agent a sees `neighbours[step, starts[step, a] : starts[step, a + 1]]`.

    A network that stays the same has one row for all steps, and a complete one has none. `strengths` has a mean
    of 1 over one agent's links.
    """

    starts: Ints
    neighbours: Ints
    strengths: Floats

    @staticmethod
    def fixed(network: Network) -> Links:
        if network.is_complete:
            return Links(np.zeros((0, 0), np.int64), np.zeros((0, 0), np.int64), np.zeros(0))
        degrees, weights = np.diff(network.starts), network.weights
        strengths = (
            np.diff(weights.cumulative) * degrees.repeat(degrees) if weights else np.ones(degrees.sum())
        )
        return Links(
            network.starts[None].astype(np.int64), network.neighbours[None].astype(np.int64), strengths
        )

    @staticmethod
    def pairs(agents: int, steps: int, random: np.random.Generator) -> Links:
        partners = np.array([draw_pairs(agents, random) for _ in range(steps)], np.int64)
        starts = np.pad((partners >= 0).cumsum(axis=1), ((0, 0), (1, 0)))
        return Links(starts, partners[partners >= 0].reshape(steps, -1), np.ones(agents))

    @property
    def is_complete(self) -> bool:
        return len(self.starts) == 0

    def part(self, start: int, stop: int) -> Links:
        """Those of some of the batch's steps."""
        if len(self.starts) <= 1:
            return self
        return Links(self.starts[start:stop], self.neighbours[start:stop], self.strengths)

    def sums(self, values: Floats) -> Floats:
        """[step, agent, k]: the sum of the values over the agent's neighbours, each weighed by its link's strength."""
        if self.is_complete:
            return np.asarray(values.sum(axis=1, keepdims=True) - values)
        return _sums(self, np.ascontiguousarray(values, np.float64))


@njit(cache=True)
def _sums(links: Links, values: Floats) -> Floats:
    sums = np.zeros_like(values)
    for step in range(len(values)):
        row = step if len(links.starts) > 1 else 0
        for agent in range(values.shape[1]):
            for link in range(links.starts[row, agent], links.starts[row, agent + 1]):
                seen, strength = values[step, links.neighbours[row, link]], links.strengths[link]
                for k in range(len(seen)):
                    sums[step, agent, k] += strength * seen[k]
    return sums
