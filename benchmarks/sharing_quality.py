"""How soon every agent converges from a wrong prior: `python -m benchmarks.sharing_quality [--large]`.

`--large` runs only the community of 100,000 agents, through the command line, and gives its peak memory.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import NORMDSL, run_command
from normdsl.language.loader import parse
from normdsl.runner.config.base import Mixture
from normdsl.runner.stage_kind import StageContext
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.stage import run

FIRST_SEED = 1000
NORM = Mixture(weights=[0.1, 0.2, 0.3, 0.3, 0.1], means=[0.6, 1.1, 1.5, 1.9, 2.4], sds=0.08)
NEAR = Mixture(weights=[0.2] * 5, means=[0.7, 1.0, 1.4, 2.0, 2.3], sds=0.15)


def wrong_prior(groups: int, rng: np.random.Generator) -> Mixture:
    """Random weights, means and sd, which owe nothing to the norm."""
    weights, means = rng.dirichlet(np.ones(groups)), rng.uniform(-1, 4, groups)
    return Mixture(weights=weights.tolist(), means=means.tolist(), sds=rng.uniform(0.03, 0.5))


def random_norm(rng: np.random.Generator) -> Mixture:
    """Two to eight groups, which may overlap or be small."""
    groups = rng.integers(2, 9)
    weights, means = rng.dirichlet(np.full(groups, 3)), rng.uniform(0, 3, groups)
    return Mixture(weights=weights.tolist(), means=means.tolist(), sds=rng.uniform(0.03, 0.2))


def study(label: str, seeds: int, norm: Mixture | None = NORM, **keys: object) -> None:
    """The agents' spread is 5/8 of the groups', which is 0.05 for the usual norm."""
    results = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        rng = np.random.default_rng([seed, 1])
        objective = norm or random_norm(rng)
        usual = {
            "prior": wrong_prior(len(objective.weights), rng),
            "individual_sd": 0.625 * objective.sds[0],
            "measure_every": 20,
        }
        config = SharingConfig(objective=objective, **usual | keys)
        results.append(run(config, StageContext(seed, parse(""))).metrics)
    steps = np.sort([result["convergence_step"] for result in results])
    low, median, high = (
        f"{step:.0f}" if step <= config.steps else "censored" for step in steps[[0, seeds // 2, -1]]
    )
    shares = np.array([result["converged_share"] for result in results])
    print(
        f"{label}: {(steps <= config.steps).sum()} of {seeds} runs converge by step {config.steps} "
        f"(least {low}, median {median}, most {high}); at that step {(shares == 1).sum()} have every agent "
        f"below, and {shares.mean():.1%} of all agents are; "
        f"highest floor {max(result['floor'] for result in results):.3f}",
        flush=True,
    )


def command_run(agents: int, steps: int, measure_every: int = 100) -> tuple[float, float, dict[str, float]]:
    """Seconds, peak MB and metrics of `normdsl run`, from a wrong prior."""
    norm, prior = (
        f"mixture(weights = {list(m.weights)}, means = {list(m.means)}, sds = {m.sds[0]})"
        for m in (NORM, wrong_prior(5, np.random.default_rng(FIRST_SEED)))
    )
    with tempfile.TemporaryDirectory() as folder:
        scenario, out = Path(folder, "large.scenario"), Path(folder, "out")
        scenario.write_text(
            f'scenario "Large" {{ seed = {FIRST_SEED} sharing {{ agents = {agents} steps = {steps} '
            f"measure_every = {measure_every} individual_sd = 0.05 objective = {norm} prior = {prior} }} }}"
        )
        seconds, peak = run_command([*NORMDSL, "run", scenario, "--out", out, "--jobs", "1"], statuses=[0])
        return seconds, peak, json.loads((out / "results.json").read_text())["runs"][0]["metrics"]


def main() -> None:
    if "--large" in sys.argv:
        seconds, peak, metrics = command_run(100_000, 1500)
        print(f"100,000 agents, 1,500 steps: {seconds:.0f} s, {peak:.0f} MB, {metrics}")
        return
    study("110 agents", 100, agents=110, steps=1000)
    study("1,000 agents", 20, agents=1000, steps=1500)
    study("110 agents, random mixtures", 100, None, agents=110, steps=2500, measure_every=50)
    published = {"agents": 50, "steps": 1000, "learner": "published"}
    study("published, wrong prior", 10, **published)
    study("published, near prior, no warm-up", 10, prior=NEAR, warm_up=1, **published)
    study("published, near prior", 10, prior=NEAR, **published)


if __name__ == "__main__":
    main()
