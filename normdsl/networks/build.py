"""From a stage's keys to its network."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from normdsl.diagnostics import Diagnostic, listed
from normdsl.networks.config import NetworkKeys
from normdsl.networks.network import Network


def build_network(
    keys: NetworkKeys, names: Sequence[str], rng: np.random.Generator
) -> tuple[Network, list[Diagnostic]]:
    """The network of the agents with these names, in this order, and the notes and warnings on it.

    The ids in `edges` are the agents' names, or else their numbers: from 0 if the file has a 0, and from 1 if
    not. `pairs` gives the complete network, since anyone may meet anyone; `draw_pairs` says who does.
    """
    keys.check_network(len(names))
    if keys.edges is None:
        return generate(keys, len(names), rng), []
    from normdsl.networks.edges import read_edges  # Polars is slow to load.

    notes: list[Diagnostic] = []
    edges = read_edges(keys, notes)
    network = edges.network(edges.ids_of(names, notes))
    if network.isolated:
        alone = [names[agent] for agent in np.flatnonzero(network.degrees == 0).tolist()]
        notes.append(isolation_warning(len(alone), "sees nobody else", listed(alone)))
    return network, notes


def generate(keys: NetworkKeys, agents: int, rng: np.random.Generator) -> Network:
    """A complete, small-world or scale-free network, with the agents seated on it at random."""
    if not keys.is_generated:
        return Network.complete()
    import networkx as nx

    seed = int(rng.integers(2**32))
    if keys.network == "small_world":
        graph = nx.watts_strogatz_graph(agents, keys.degree, keys.rewiring, seed=seed)
    else:
        graph = nx.barabasi_albert_graph(agents, keys.degree // 2, seed=seed)
    edges = np.fromiter(chain.from_iterable(graph.edges), np.int64).reshape(-1, 2)
    return Network.of_edges(agents, rng.permutation(agents)[edges])


def isolation_warning(count: int, outcome: str, detail: str | None = None) -> Diagnostic:
    """`outcome` says what that means for one such agent, as in "hears nothing"."""
    who = "1 agent has no neighbour, and" if count == 1 else f"{count:,} agents have no neighbour; each"
    return Diagnostic(f"{who} {outcome}", severity="warning", code="isolated", detail=detail)
