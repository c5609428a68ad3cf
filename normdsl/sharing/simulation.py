"""One community shares its tendencies, and its perceptions are measured against the objective norm.

The loop alternates between measuring every agent's KL divergence from the norm, and some steps of passing
messages. A run converges at the first measurement at which all agents are below the threshold, and is censored
if there is none. All the work is done in units in which the norm has a mean of 0 and a least standard deviation
of 1. The results are in the data's own units.

Under `adaptation` the tendencies move after every step. The norm is then fitted afresh at each measurement, to
what the whole community would say at that step.
"""

from dataclasses import dataclass

import numpy as np

from normdsl.networks.network import Network
from normdsl.runner.config.base import Invalid, Mixture
from normdsl.sharing import population
from normdsl.sharing.adaptation import History, adapt
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.gossip import exchange
from normdsl.sharing.histograms import BINS, bin_edges
from normdsl.sharing.learners import NO_FORGETTING, MixtureLearner, Published, Stepwise
from normdsl.sharing.mixtures import (
    MEAN,
    SD,
    WEIGHT,
    Floats,
    Ints,
    by_mean,
    density_kl,
    mean_of,
    weight_kl,
)

MOST_TRACE_ROWS = 500

# All of these are in units of the objective's least sd.
_LEAST_SD = 1e-3
_LEAST_REACH = 0.25
_WIDEST = 1e12

_INBOX_SIZE = 2_500_000


@dataclass(frozen=True)
class Community:
    """The objective norm, the agents' tendencies, their links and, if they share one, their prior."""

    objective: Floats
    tendencies: Floats
    network: Network
    prior: Floats | None = None


@dataclass(frozen=True)
class SharingRun:
    """Arrays are by agent, at the last step. `converged_at` is the first step below the threshold, or -1.

    `convergence_step` is the first step at which all agents were below it, and None in a censored run.
    `individual_sd` is the one in effect. `history` is kept only if `adaptation` is set.
    """

    objective: Floats
    tendencies: Floats
    perceptions: Floats
    heard: Ints
    kl: Floats
    weight_kl: Floats
    converged_at: Ints
    convergence_step: int | None
    floor: float
    individual_sd: float
    trace: list[dict[str, float]]
    history: History | None

    @property
    def converged_share(self) -> float:
        return self.trace[-1]["converged_share"]

    @property
    def perceived_mean(self) -> float:
        return self.trace[-1]["perceived_mean"]


def as_array(mixture: Mixture) -> Floats:
    return np.array([mixture.weights, mixture.means, mixture.sds], dtype=np.float64)


def as_mixture(mixture: Floats) -> Mixture:
    weights = mixture[WEIGHT] / mixture[WEIGHT].sum()
    return Mixture(weights=weights.tolist(), means=mixture[MEAN].tolist(), sds=mixture[SD].tolist())


def _rescaled(mixtures: Floats, origin: float, unit: float) -> Floats:
    result = mixtures.copy()
    result[..., MEAN, :] -= origin
    result[..., [MEAN, SD], :] /= unit
    return result


def _priors(community: Community, origin: float, unit: float, individual_sd: float) -> Floats:
    """Each agent's first perception, in the objective's units."""
    if community.prior is None:
        tendencies, groups = (community.tendencies - origin) / unit, community.objective.shape[1]
        return population.own_priors(tendencies, groups, max(individual_sd, _LEAST_REACH))
    priors = np.tile(_rescaled(community.prior, origin, unit), (len(community.tendencies), 1, 1))
    priors[:, SD] = np.maximum(priors[:, SD], _LEAST_SD)
    return priors


def _share(
    config: SharingConfig,
    network: Network,
    tendencies: Floats,
    individual_sd: float,
    learner: MixtureLearner,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Pass some steps' messages to the learner, in blocks that keep the inbox small, and adapt `tendencies`."""
    agents, messages = len(tendencies), config.messages
    capacity = agents * messages if config.capacity == "unlimited" else config.capacity
    block = 1 if config.adaptation else max(1, _INBOX_SIZE // (agents * messages))
    for done in range(0, steps, block):
        inbox, counts = exchange(
            rng,
            tendencies,
            individual_sd,
            network.starts,
            network.neighbours,
            min(block, steps - done),
            messages,
            capacity,
            config.hear_self,
            network.weights,
            config.network == "pairs",
        )
        learner.hear(inbox, counts)
        if config.adaptation:
            adapt(tendencies, learner.perceptions, counts, config.adaptation, config.reference_group == "own")


def _learner(
    config: SharingConfig, priors: Floats, tendencies: Floats, individual_sd: float
) -> MixtureLearner:
    tied = config.variances == "tied"
    if config.learner == "published":
        return Published(priors, config.warm_up, tied, _LEAST_SD)
    reach = 4 * max(individual_sd, _LEAST_REACH)
    if config.adaptation:
        # Agents will cross the empty stretches between groups, so half of the bins span those too.
        span = np.linspace(tendencies.min() - reach, tendencies.max() + reach, BINS // 2)
        edges = np.union1d(bin_edges(tendencies, reach, BINS // 2), span)
    else:
        edges = bin_edges(tendencies, reach)
    memory = NO_FORGETTING if config.memory_in_effect == "unlimited" else config.memory_in_effect
    # No group's messages can be narrower than one agent's, and every agent knows its own spread.
    return Stepwise(priors, edges, tied, max(individual_sd, _LEAST_SD), memory)


def simulate(config: SharingConfig, community: Community, rng: np.random.Generator) -> SharingRun:
    """Run the community for `config.steps`, or with `stop_early` until it converges."""
    agents, network = len(community.tendencies), community.network
    # Working in the objective's own units makes the results follow any shift or scaling of the data.
    origin, unit = float(mean_of(community.objective)), float(community.objective[SD].min())
    objective = _rescaled(community.objective, origin, unit)
    tendencies = (community.tendencies - origin) / unit
    individual_sd = 0.5 if config.individual_sd is None else config.individual_sd / unit
    priors = _priors(community, origin, unit, individual_sd)
    if not max(np.abs(priors).max(), np.abs(tendencies).max(), individual_sd) < _WIDEST:
        raise Invalid(
            f"the norm's least sd, {unit:.3g}, is too small beside the other values to compute with"
        )
    learner = _learner(config, priors, tendencies, individual_sd)
    tied, least_sd = config.variances == "tied", max(individual_sd, _LEAST_SD)
    first = tendencies.copy()
    history = None if config.adaptation is None else History(community.tendencies)

    def in_own_units(now: Floats) -> Floats:
        # Adding the change leaves an agent who has not moved with exactly its first value.
        return community.tendencies + unit * (now - first)

    interval = config.interval(agents)
    traced = interval * -(-config.steps // (interval * (MOST_TRACE_ROWS - 2)))
    converged_at = np.full(agents, -1, np.int64)
    convergence_step, trace, step = None, [], 0
    while True:
        if config.adaptation:
            objective = population.current_norm(tendencies, individual_sd, objective, tied, least_sd)
        kl, by_weights = density_kl(learner.perceptions, objective), weight_kl(learner.perceptions, objective)
        below = (kl if config.divergence == "density" else by_weights) < config.threshold
        converged_at[below & (converged_at < 0)] = step
        if convergence_step is None and below.all():
            convergence_step = step
        finished = step == config.steps or (config.stop_early and convergence_step is not None)
        if finished or step % traced == 0:
            mean = origin + unit * mean_of(learner.perceptions).mean()
            trace.append(_summary(step, kl, by_weights, below.mean(), mean))
            if history is not None:
                history.record(step, in_own_units(tendencies))
        if finished:
            break
        steps = min(interval, config.steps - step)
        _share(config, network, tendencies, individual_sd, learner, steps, rng)
        step += steps

    floor = population.floor(objective, tendencies, individual_sd, network, config.hear_self, tied, least_sd)
    perceptions = by_mean(_rescaled(learner.perceptions, -origin / unit, 1 / unit))
    spread = individual_sd * unit if config.individual_sd is None else config.individual_sd
    norm = (
        by_mean(_rescaled(objective, -origin / unit, 1 / unit)) if config.adaptation else community.objective
    )
    return SharingRun(
        norm,
        in_own_units(tendencies),
        perceptions,
        learner.heard,
        kl,
        by_weights,
        converged_at,
        convergence_step,
        floor,
        spread,
        trace,
        history,
    )


def _summary(step: int, kl: Floats, by_weights: Floats, share: float, mean: float) -> dict[str, float]:
    return {
        "step": step,
        "kl_min": float(kl.min()),
        "kl_median": float(np.median(kl)),
        "kl_max": float(kl.max()),
        "weight_kl_max": float(by_weights.max()),
        "converged_share": float(share),
        "perceived_mean": float(mean),
    }
