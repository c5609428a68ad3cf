"""Who can hear or see whom.

A network is an adjacency list in compressed sparse row (CSR) form, with a row for each listener. It has no
loops and no repeated links.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Weights(NamedTuple):
    """How often each source is heard.

    `cumulative[link + 1] - cumulative[link]` is a link's share of what its listener hears from others, and
    `own[agent]` is the share of all its messages that an agent who hears itself takes from itself.
    """

    cumulative: Floats
    own: Floats


@dataclass(frozen=True)
class Network:
    """Agent a's neighbours, whom it hears or sees, are neighbours[starts[a]:starts[a + 1]].

    A complete network lists nothing, and one whose links are all as strong has no `weights`.
    """

    starts: Ints
    neighbours: Ints
    weights: Weights | None = None

    @classmethod
    def complete(cls) -> Network:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def of_edges(cls, agents: int, edges: Ints) -> Network:
        """An undirected network from pairs of agent numbers."""
        return cls.of_arcs(agents, np.concatenate([edges, edges[:, ::-1]]))

    @classmethod
    def of_arcs(cls, agents: int, arcs: Ints, weights: Floats | None = None) -> Network:
        """A directed network from (speaker, listener) pairs, with positive weights. A repeat counts once.

        A loop is no link, but sets the weight that an agent gives itself: by default, the mean of its links'.
        """
        keys, is_link = arcs[:, 1] * agents + arcs[:, 0], arcs[:, 0] != arcs[:, 1]
        if weights is None or len(np.unique(weights)) < 2:
            links = np.unique(keys[is_link])
            return cls(np.searchsorted(links, np.arange(agents + 1) * agents), links % agents)
        plain = cls.of_arcs(agents, arcs)
        firsts = np.unique(keys, return_index=True)[1]
        listeners, is_link, weights = arcs[firsts, 1], is_link[firsts], weights[firsts] / weights.max()
        totals = np.bincount(listeners[is_link], weights[is_link], agents)
        degrees = plain.degrees
        own = np.divide(totals, degrees, out=np.ones(agents), where=degrees > 0)
        own[listeners[~is_link]] = weights[~is_link]
        cumulative = np.append(0, np.cumsum(weights[is_link] / totals[listeners[is_link]]))
        return replace(plain, weights=Weights(cumulative, own / (own + totals)))

    @property
    def is_complete(self) -> bool:
        return len(self.starts) == 0

    @property
    def degrees(self) -> Ints:
        """How many neighbours each agent has. Empty for a complete network."""
        return np.diff(self.starts)

    @property
    def isolated(self) -> int:
        return int((self.degrees == 0).sum())

    def of(self, agent: int) -> Ints:
        return self.neighbours[self.starts[agent] : self.starts[agent + 1]]

    def sources(self, agent: int, agents: int, hear_self: bool) -> tuple[Ints, Floats]:
        """Whom an agent hears, and how often, with a mean of 1. One who hears nobody has only itself."""
        others = np.delete(np.arange(agents), agent) if self.is_complete else self.of(agent)
        heard = np.append(others, agent) if hear_self or not len(others) else others
        if self.weights is None or not len(others):
            return heard, np.ones(len(heard))
        shares = np.diff(self.weights.cumulative[self.starts[agent] : self.starts[agent + 1] + 1])
        if hear_self:
            own = self.weights.own[agent]
            shares = np.append((1 - own) * shares, own)
        return heard[shares > 0], len(heard) * shares[shares > 0]


def draw_pairs(agents: int, rng: np.random.Generator) -> Ints:
    """Each agent's partner in a uniformly random matching. The odd one out has -1."""
    order, half = rng.permutation(agents), agents // 2
    left, right = order[:half], order[half : 2 * half]
    partners = np.full(agents, -1, np.int64)
    partners[left], partners[right] = right, left
    return partners
