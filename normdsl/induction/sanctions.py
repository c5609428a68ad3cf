"""Peer punishment: an agent who holds a norm may see a neighbour break it, and then fines it at a cost.

A sanction names its norm. An agent who is seen is fined for all its breaches of that norm at that step.
"""

from __future__ import annotations

import numpy as np

from normdsl.game.interpreter import Floats
from normdsl.induction.briefing import Flags
from normdsl.induction.links import Links
from normdsl.jit import njit


def draw_sanctions(
    breaches: Floats, holds: Flags, links: Links, seen: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """How many sanctions each agent gets, as `breaches[step, agent, norm]` is, and how many it gives at each step.

    `holds[agent, norm]` has the norms that each would sanction. On a complete network the givers are not drawn one
    by one, and each counts its expected share.
    """
    if not links.is_complete:
        return _among_neighbours(breaches, holds, links, seen, random)
    steps, agents, norms = np.nonzero(breaches * holds.any(axis=0))
    watchers = holds.sum(axis=0)[norms] - holds[agents, norms]
    received, shares = np.zeros((2, *breaches.shape))
    received[steps, agents, norms] = counts = random.binomial(watchers, seen) * breaches[steps, agents, norms]
    shares[steps, agents, norms] = counts / np.maximum(watchers, 1)
    return received, ((shares.sum(axis=1, keepdims=True) - shares) * holds).sum(axis=2)


def watchers(holds: Flags, links: Links, in_pairs: bool) -> Floats:
    """[agent, norm]: how many who hold the norm could see its breach, on average. `links` are the fixed ones."""
    if links.is_complete:
        return np.asarray((holds.sum(axis=0) - holds) / (len(holds) - 1 if in_pairs else 1))
    seers, counts = np.arange(len(holds)).repeat(np.diff(links.starts[0])), np.zeros(holds.shape)
    for norm in np.flatnonzero(holds.any(axis=0)):
        counts[:, norm] = np.bincount(links.neighbours[0], holds[seers, norm] * links.strengths, len(holds))
    return counts


@njit(cache=True)
def _among_neighbours(
    breaches: Floats, holds: Flags, links: Links, seen: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    received, given = np.zeros_like(breaches), np.zeros(breaches.shape[:2])
    for step in range(len(breaches)):
        row = step if len(links.starts) > 1 else 0
        for agent in range(len(holds)):
            for norm in range(holds.shape[1]):
                if holds[agent, norm]:
                    for link in range(links.starts[row, agent], links.starts[row, agent + 1]):
                        other = links.neighbours[row, link]
                        if breaches[step, other, norm] and random.random() < seen * links.strengths[link]:
                            received[step, other, norm] += breaches[step, other, norm]
                            given[step, agent] += breaches[step, other, norm]
    return received, given
