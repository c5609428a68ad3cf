"""What causes the results of the paper's sharing experiments: `python -m benchmarks.sharing_controls`.

Each line turns a supposed cause up, down or off, with the norm and the prior of the bundled scenarios.
"""

from importlib.resources import files

import numpy as np

from benchmarks.sharing_quality import FIRST_SEED, NEAR, NORM
from normdsl.language.loader import parse
from normdsl.runner.stage_kind import StageContext, StageResult
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.fits import fit_all
from normdsl.sharing.stage import run

STEPS = 1500
USUAL = {"objective": NORM, "prior": NEAR, "individual_sd": 0.05, "steps": STEPS, "measure_every": STEPS}


def result(seed: int, **keys: object) -> StageResult:
    return run(SharingConfig.model_validate(keys), StageContext(FIRST_SEED + seed, parse("")))


def measured(metric: str, seeds: int, **keys: object) -> np.ndarray:
    return np.array([result(seed, **USUAL | keys).metrics[metric] for seed in range(seeds)])


def shares() -> None:
    for learner in (
        {"learner": "stepwise"},
        {"learner": "published"},
        {"learner": "published", "warm_up": 50},
    ):
        for keys in (
            {"agents": 80, "capacity": 8},
            {"agents": 110, "capacity": 8},
            {"agents": 110, "capacity": 11},
            {"agents": 80, "steps": 300},
            {"agents": 110, "steps": 300},
        ):
            print(
                learner, keys, f"{measured('converged_share', 20, **learner, **keys).mean():.1%}", flush=True
            )


def warm_ups() -> None:
    keys = {"learner": "published", "agents": 20, "measure_every": 2, "stop_early": True}
    for warm_up in (50, 100, 200, 500):
        steps = measured("convergence_step", 50, warm_up=warm_up, **keys)
        fits = {fit.family.name: round(fit.p, 3) for fit in fit_all(steps, STEPS, 2)}
        print(f"warm-up {warm_up}: least step {steps.min()}, median {np.median(steps)}; p by AIC: {fits}")


def floors() -> None:
    for keys in (
        {},
        {"individual_sd": 0.01},
        {"individual_sd": 0.15},
        {"placement": "random"},
        {"placement": "random", "agents": 110},
        {"network": "small_world", "agents": 110, "degree": 20},
        {"network": "small_world", "agents": 500, "degree": 20},
        {"network": "small_world", "agents": 500, "degree": 200},
    ):
        found = measured("floor", 20, **{"agents": 20, "steps": 1} | keys)
        print(
            keys, f"median floor {np.median(found):.3f}; {(found >= 0.1).sum()} of 20 above 0.1", flush=True
        )


def years() -> None:
    """Agents start from 2017's norm, and hear either the next year's tendencies or that year's again."""
    data = files("normdsl.scenarios") / "data" / "sharing_clinic.csv"
    keys = {"data": data, "agent": "doctor", "action": "test", "time": "date", "period": "year", "groups": 5}
    for heard in ("2018", "2017"):
        traces = [
            result(seed, prior_period="2017", objective_period=heard, **keys).tables["trace"]
            for seed in range(20)
        ]
        change = np.mean([trace["perceived_mean"][-1] - trace["perceived_mean"][0] for trace in traces])
        print(f"hearing {heard}: the perceived mean changes by {change:.3f}")


if __name__ == "__main__":
    shares()
    warm_ups()
    floors()
    years()
