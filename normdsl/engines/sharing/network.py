"""Who can hear whom, and the messages that pass at each step."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np

from normdsl.engines.jit import njit
from normdsl.engines.sharing.mixtures import Floats, Ints


@dataclass(frozen=True)
class Network:
    """Agent a's neighbours are neighbours[starts[a]:starts[a + 1]]. A complete network lists nothing."""

    starts: Ints
    neighbours: Ints

    @classmethod
    def complete(cls) -> Network:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def of_edges(cls, agents: int, edges: Ints) -> Network:
        """An undirected network from pairs of agent numbers. Loops and repeats count for nothing."""
        one, other = edges[edges[:, 0] != edges[:, 1]].T
        links = np.unique(np.concatenate([one * agents + other, other * agents + one]))
        return cls(np.searchsorted(links, np.arange(agents + 1) * agents), links % agents)

    @property
    def is_complete(self) -> bool:
        return len(self.starts) == 0

    @property
    def isolated(self) -> int:
        return int((np.diff(self.starts) == 0).sum())

    def of(self, agent: int) -> Ints:
        return self.neighbours[self.starts[agent] : self.starts[agent + 1]]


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
) -> tuple[Floats, Ints]:
    """What each agent hears in some steps: a row of messages for each, and how many the row holds.

    At each step a random half receives, and the rest send. A message is a draw from the tendency (Eq. 2)
    of a neighbour who is sending or, as often as of any one neighbour, from the receiver's own.
    """
    agents = len(tendencies)
    receivers = agents // 2
    inbox = np.empty((agents, steps * messages))
    counts = np.zeros(agents, np.int64)
    order = np.empty(agents, np.int64)
    sending = np.empty(agents, np.bool_)
    for _ in range(steps):
        for agent in range(agents):
            order[agent], sending[agent] = agent, True
        for i in range(receivers):
            j = i + _below(rng, agents - i)
            order[i], order[j] = order[j], order[i]
            sending[order[i]] = False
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
                if hear_self and _below(rng, degree + 1) == 0:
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
