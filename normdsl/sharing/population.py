"""The agents' tendencies (MedT), their first perceptions, and the best that they can hope to learn.

Agents hear each other, and not the objective norm. So even with endless messages a perception stays some way
from the norm, and that KL divergence is called the floor. It is found without simulation: Gauss-Hermite
quadrature stands in for each speaker's messages, and a mixture is fitted to the weighted nodes.
"""

import numpy as np
from scipy.special import ndtri

from normdsl.networks.network import Network
from normdsl.sharing.histograms import likeliest
from normdsl.sharing.mixtures import MEAN, SD, WEIGHT, Floats, Ints, density_kl

_OFFSETS, _SHARES = np.polynomial.hermite_e.hermegauss(16)
_FLOOR_SAMPLE = 101
_LEAST_MEMBERS = 0.01


def _quantiles(n: int) -> Floats:
    return np.asarray(ndtri((np.arange(n) + 0.5) / n))


def group_sizes(weights: Floats, agents: int) -> Ints:
    """Whole sizes as near to the weights as can be, with no group left empty."""
    wanted = weights * agents
    sizes = np.maximum(wanted.astype(np.int64), 1)
    while sizes.sum() < agents:
        sizes[np.argmax(wanted - sizes)] += 1
    while sizes.sum() > agents:
        sizes[np.argmax(np.where(sizes > 1, sizes - wanted, -np.inf))] -= 1
    return sizes


def place(objective: Floats, agents: int, at_random: bool, rng: np.random.Generator) -> Floats:
    """Tendencies, group after group: drawn from each group's Gaussian, or set at its quantiles."""
    sizes = group_sizes(objective[WEIGHT], agents)
    z = rng.standard_normal(agents) if at_random else np.concatenate([_quantiles(size) for size in sizes])
    return np.asarray(np.repeat(objective[MEAN], sizes) + z * np.repeat(objective[SD], sizes))


def own_priors(tendencies: Floats, groups: int, sd: float) -> Floats:
    """Each agent takes all to be like itself. The components sit a little apart, so that EM can part them."""
    priors = np.empty((len(tendencies), 3, groups))
    priors[:, WEIGHT] = 1 / groups
    priors[:, MEAN] = tendencies[:, None] + 0.5 * sd * _quantiles(groups)
    priors[:, SD] = sd
    return priors


def best_fit(
    tendencies: Floats, often: Floats, individual_sd: float, start: Floats, tied: bool, least_sd: float
) -> Floats:
    """The likeliest mixture for endless messages from these tendencies, each heard so `often`."""
    values = (tendencies[:, None] + individual_sd * _OFFSETS).ravel()
    return likeliest(values, np.outer(often, _SHARES).ravel(), start, tied, least_sd)


def current_norm(
    tendencies: Floats, individual_sd: float, last: Floats, tied: bool, least_sd: float
) -> Floats:
    """The norm of a community that moves: the best fit to what all its members would now say.

    EM leaves a group that all have left where it was, with no weight. Such a group joins the largest.
    """
    norm = best_fit(tendencies, np.ones(len(tendencies)), individual_sd, last, tied, least_sd)
    largest = norm[WEIGHT].argmax()
    joined = norm[WEIGHT] * len(tendencies) < _LEAST_MEMBERS
    joined[largest] = True
    norm[WEIGHT, joined] = norm[WEIGHT, joined].mean()
    norm[MEAN, joined], norm[SD, joined] = norm[MEAN, largest], norm[SD, largest]
    return norm


def floor(
    objective: Floats,
    tendencies: Floats,
    individual_sd: float,
    network: Network,
    hear_self: bool,
    tied: bool,
    least_sd: float,
) -> float:
    """The KL that endless listening would leave: that of the best fit to the people whom an agent hears.

    Where agents hear different people, it is the median over an even sample of agents.
    """
    agents = len(tendencies)
    if network.is_complete and (hear_self or agents > _FLOOR_SAMPLE):
        heard = [(np.arange(agents), np.ones(agents))]
    else:
        sample = np.unique(np.linspace(0, agents - 1, _FLOOR_SAMPLE).astype(int))
        heard = [network.sources(agent, agents, hear_self) for agent in sample]
    fits = [
        best_fit(tendencies[who], often, individual_sd, objective, tied, least_sd) for who, often in heard
    ]
    return float(np.median(density_kl(np.array(fits), objective)))
