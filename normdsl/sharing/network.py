"""Who can hear whom, and the messages that pass at each step.

A network is an adjacency list in compressed sparse row (CSR) form, with a row for each listener. It has no
loops and no repeated links. It is complete, Watts-Strogatz (small world), Barabási-Albert (scale free) or the
user's own. Messages spread by random gossip, and never depend on what anyone perceives, so many steps' messages
can be drawn before any is heard.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.jit import njit
from normdsl.sharing.mixtures import Floats, Ints


class Weights(NamedTuple):
    """How often each source is heard.

    `cumulative[link + 1] - cumulative[link]` is a link's share of what its listener hears from others, and
    `own[agent]` is the share of all its messages that an agent who hears itself takes from itself.
    """

    cumulative: Floats
    own: Floats


@dataclass(frozen=True)
class Network:
    """Agent a's neighbours, whom it hears, are neighbours[starts[a]:starts[a + 1]].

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
        degrees = np.diff(plain.starts)
        own = np.divide(totals, degrees, out=np.ones(agents), where=degrees > 0)
        own[listeners[~is_link]] = weights[~is_link]
        cumulative = np.append(0, np.cumsum(weights[is_link] / totals[listeners[is_link]]))
        return replace(plain, weights=Weights(cumulative, own / (own + totals)))

    @property
    def is_complete(self) -> bool:
        return len(self.starts) == 0

    @property
    def isolated(self) -> int:
        return int((np.diff(self.starts) == 0).sum())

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


def generate(kind: str, agents: int, degree: int, rewiring: float, rng: np.random.Generator) -> Network:
    """A complete, small-world or scale-free network, with the agents seated on it at random."""
    if kind == "complete":
        return Network.complete()
    import networkx as nx

    seed = int(rng.integers(2**32))
    if kind == "small_world":
        graph = nx.watts_strogatz_graph(agents, degree, rewiring, seed=seed)
    else:
        graph = nx.barabasi_albert_graph(agents, degree // 2, seed=seed)
    edges = np.fromiter(chain.from_iterable(graph.edges), np.int64).reshape(-1, 2)
    return Network.of_edges(agents, rng.permutation(agents)[edges])


@njit(cache=True, inline="always")
def _below(rng: np.random.Generator, n: int) -> int:
    return int(rng.random() * n)


@njit(cache=True, inline="always")
def _weighted_link(rng: np.random.Generator, cumulative: Floats, start: int, stop: int) -> int:
    place = cumulative[start] + rng.random() * (cumulative[stop] - cumulative[start])
    return start + int(np.searchsorted(cumulative[start + 1 : stop], place, side="right"))


@njit(cache=True, inline="always")
def _choose_receivers(
    rng: np.random.Generator, receivers: int, order: Ints, sending: NDArray[np.bool_]
) -> None:
    """Put a random choice of agents first in `order` (a partial Fisher-Yates shuffle), and mark the rest as sending."""
    agents = len(order)
    for agent in range(agents):
        order[agent], sending[agent] = agent, True
    for i in range(receivers):
        j = i + _below(rng, agents - i)
        order[i], order[j] = order[j], order[i]
        sending[order[i]] = False


@njit(cache=True)
def exchange(
    rng: np.random.Generator,
    tendencies: Floats,
    individual_sd: float,
    starts: Ints,
    neighbours: Ints,
    steps: int,
    messages: int,
    capacity: int,
    hear_self: bool,
    weights: Weights | None = None,
) -> tuple[Floats, Ints]:
    """What each agent hears in some steps: a row of messages for each, and how many the row holds.

    At each step a random half receives, and the rest send. A message is a draw from the tendency (Eq. 2)
    of a neighbour who is sending or, as often as of any one neighbour, from the receiver's own.

    With weights, the draw is among all neighbours, so that each is heard in proportion to its weight. Among
    the senders alone, the faintest link would be heard whenever the strong ones were receiving.
    """
    agents = len(tendencies)
    receivers = agents // 2
    inbox = np.empty((agents, steps * messages))
    counts = np.zeros(agents, np.int64)
    order = np.empty(agents, np.int64)
    sending = np.empty(agents, np.bool_)
    for _ in range(steps):
        _choose_receivers(rng, receivers, order, sending)
        left = capacity
        for i in range(receivers):
            agent = order[i]
            degree, reachable = agents - 1, True
            if len(starts):
                degree = starts[agent + 1] - starts[agent]
                reachable = degree == 0 and hear_self
                for link in range(starts[agent], starts[agent + 1]):
                    if sending[neighbours[link]]:
                        reachable = True
                        break
            for _ in range(min(messages, left) if reachable else 0):
                if weights is not None:
                    source = agent
                    if not (hear_self and rng.random() < weights.own[agent]):
                        link = _weighted_link(rng, weights.cumulative, starts[agent], starts[agent + 1])
                        source = neighbours[link]
                elif hear_self and _below(rng, degree + 1) == 0:
                    source = agent
                elif len(starts):
                    source = agent
                    while not sending[source]:
                        source = neighbours[starts[agent] + _below(rng, degree)]
                else:
                    source = order[receivers + _below(rng, agents - receivers)]
                inbox[agent, counts[agent]] = tendencies[source] + individual_sd * rng.standard_normal()
                counts[agent] += 1
                left -= 1
    return inbox, counts
