"""An update beside scikit-learn, and how time and memory grow: `python -m benchmarks.sharing_speed`."""

import warnings

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from benchmarks.measure import best_time, show_ratio
from benchmarks.sharing_quality import NEAR, NORM, command_run
from normdsl.networks.network import Network
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.histograms import bin_edges
from normdsl.sharing.learners import Published, Stepwise
from normdsl.sharing.population import place
from normdsl.sharing.simulation import Community, as_array, simulate

MESSAGES = 500
INDIVIDUAL_SD = 0.05


def updates() -> None:
    """Seconds per message over an agent's first 500, with the default learner's refits included."""
    rng = np.random.default_rng(0)
    tendencies, prior = place(as_array(NORM), 1000, False, rng), as_array(NEAR)
    inbox = rng.normal(rng.choice(tendencies, (1000, MESSAGES)), INDIVIDUAL_SD)
    edges = bin_edges(tendencies, 4 * INDIVIDUAL_SD)

    def ours(agents: int, learner, *settings) -> float:
        priors, counts = np.tile(prior, (agents, 1, 1)), np.full(agents, MESSAGES)
        return best_time(lambda: learner(priors, *settings).hear(inbox[:agents], counts)) / counts.sum()

    def peer() -> None:
        # At its fastest: one EM iteration a message, no k-means start, and no checks of its input.
        model = GaussianMixture(
            5,
            covariance_type="diag",
            warm_start=True,
            max_iter=1,
            init_params="random",
            weights_init=prior[0],
            means_init=prior[1, :, None],
            precisions_init=prior[2, :, None] ** -2,
        )
        for heard in range(5, MESSAGES):
            model.fit(inbox[0, :heard, None])

    with (
        warnings.catch_warnings(),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        # Turn about, so that both sides meet the same spells of a busy machine.
        turns = [
            (best_time(peer, 1) / (MESSAGES - 5), ours(300, Stepwise, edges, True, INDIVIDUAL_SD))
            for _ in range(8)
        ]
    theirs, stepwise = np.min(turns, axis=0)
    show_ratio("stepwise update", stepwise, theirs)
    show_ratio("published update", ours(20, Published, 5, False, 1e-3), theirs)


def growth() -> None:
    def seconds(agents: int, steps: int) -> float:
        config = SharingConfig(
            objective=NORM, agents=agents, steps=steps, individual_sd=INDIVIDUAL_SD, measure_every=100
        )
        rng, objective = np.random.default_rng(0), as_array(NORM)
        community = Community(objective, place(objective, agents, False, rng), Network.complete())
        return best_time(lambda: simulate(config, community, rng), 2)

    for agents, steps in ((100, 1000), (1000, 1000), (10_000, 1000), (1000, 4000), (1000, 16_000)):
        took = seconds(agents, steps)
        print(f"{agents:,} agents, {steps:,} steps: {took:.3g} s, {took / agents / steps * 1e9:.0f} ns each")


def memory() -> None:
    for steps in (1000, 30_000):
        took, peak, _ = command_run(1000, steps)
        print(f"normdsl run, 1,000 agents, {steps:,} steps: {took:.1f} s, {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    # First, since a child process reports its parent's peak memory if that is higher than its own.
    memory()
    updates()
    growth()
