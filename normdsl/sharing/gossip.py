"""The messages that pass at each step, by random gossip on a network.

They depend on the agents' tendencies and never on what anyone perceives. So while the tendencies stand still,
many steps' messages can be drawn before any is heard.
"""

import numpy as np
from numpy.typing import NDArray

from normdsl.jit import njit
from normdsl.networks.network import Weights
from normdsl.sharing.mixtures import Floats, Ints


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
    paired: bool = False,
) -> tuple[Floats, Ints]:
    """What each agent hears in some steps: a row of messages for each, and how many the row holds.

    At each step a random half receives, and the rest send. A message is a draw from the tendency (Eq. 2)
    of a neighbour who is sending or, as often as of any one neighbour, from the receiver's own.

    With weights, the draw is among all neighbours, so that each is heard in proportion to its weight. Among
    the senders alone, the faintest link would be heard whenever the strong ones were receiving.

    If `paired`, each receiver has a sender to itself for the step, and hears no other.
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
        # The senders are not shuffled, so without this the same one would most often be the odd one out.
        turn = _below(rng, agents - receivers) if paired else 0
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
                elif paired:
                    source = order[receivers + (i + turn) % (agents - receivers)]
                else:
                    source = order[receivers + _below(rng, agents - receivers)]
                inbox[agent, counts[agent]] = tendencies[source] + individual_sd * rng.standard_normal()
                counts[agent] += 1
                left -= 1
    return inbox, counts
