"""What societies show, over 100 seeds that no setting was tuned on. `python -m benchmarks.society_quality FIRST COUNT`
takes other seeds."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import normdsl
from benchmarks.induction_clinic import play as play_clinic
from normdsl.induction import scores
from normdsl.induction.config import InductionConfig
from normdsl.induction.simulation import PlayedGame, Using, simulate
from normdsl.language.model import DEFAULT_STAKE, NormSet
from normdsl.runner.config.base import ConfigContext
from normdsl.scenarios import society_tipping

WARD = normdsl.parse("""
action Does({Mask, Wash, Gloves})
norm mask { forall a (Does(a, Mask)) }
norm gloves { forall a (Does(a, Gloves)) }
norm wash { forall a (Does(a, Wash)) }
norm mask_before { forall a, t (t < 1000 -> Does(a, Mask)) }
norm gloves_after { forall a, t (t >= 1000 -> Does(a, Gloves)) }
""")
SPOT_CHECKS = normdsl.parse("""
action Does({Mask, Wash, Gloves})
state caught: bool
norm when_caught { forall a (a.caught -> Does(a, Mask)) }
norm mask { forall a (Does(a, Mask)) }
norm wash { forall a (Does(a, Wash)) }
""")
CUSTOMS = normdsl.parse("""
action Does({Greet, Queue, Share, Sweep, Tip})
space custom for x in {Greet, Queue, Share, Sweep, Tip}, k in {1, 2, 3, 5} { forall a, t (t mod k = 0 -> Does(a, x)) }
""")
NAMES = normdsl.parse(society_tipping.SCENARIO, scenario=True)

STAFF = {"agents": 8, "candidates": ["mask", "gloves", "wash"], "cost": 0.5, "temperature": 0.5}
RING = {"network": "small_world", "degree": 6, "rewiring": 0}
VILLAGE = {"agents": 60, "candidates": ["custom"], "lifetime": 300, "cost": 0.5, "tip": 0, "temperature": 0.5}
FOUNDERS = {"believers": {"custom_Greet_1": 1}}


def games(scope: NormSet, seeds: range, using: Using | None = None, **keys: object) -> Iterator[PlayedGame]:
    config = InductionConfig.model_validate(keys, context=ConfigContext(scope))
    return (simulate(config, scope, seed, using) for seed in seeds)


def measure(played: Iterable[PlayedGame], *names: str) -> np.ndarray:
    """[metric, run], with NaN where a metric has no value."""
    return np.array([[run[name] for name in names] for run in map(scores.metrics, played)], float).T


def count(flags: Sequence[bool] | np.ndarray) -> str:
    return f"{np.sum(flags)} of {len(flags)}"


def spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})"


def repeal(seeds: range) -> None:
    by_phase = {"enforced": ["mask"], "phases": [{"at": 1000, "enforced": ["gloves"]}], "steps": 1500}
    cases = {
        "by a phase": by_phase,
        "by a phase, temperature 0.05": by_phase | {"temperature": 0.05},
        "by a phase, temperature 0.05, no probing": by_phase | {"temperature": 0.05, "probing": False},
        "written into the norms": {"enforced": ["mask_before", "gloves_after"], "steps": 5000},
        "none": {"enforced": ["mask"], "steps": 1500},
    }
    for label, keys in cases.items():
        paths = np.array([game.beliefs.mean[1000:, :2] for game in games(WARD, seeds, **STAFF | keys)])
        is_right = (paths[..., 0] < 0.2) & (paths[..., 1] > 0.9)
        waits = np.where(is_right.any(axis=1), is_right.argmax(axis=1), np.inf)
        print(
            f"repeal, {label}: old norm over 0.9 at step 1,000 in {count(paths[:, 0, 0] > 0.9)}; changed over at step "
            f"1,500 in {count(is_right[:, 500])} and at the end in {count(is_right[:, -1])}; "
            f"median wait {np.median(waits)}"
        )


def spot_checks(seeds: range) -> None:
    """The fines are rare because the enforced norm, which is no candidate, seldom applies."""
    keys = STAFF | {"enforced": ["when_caught"], "candidates": ["mask", "wash"], "steps": 3000}
    for caught in (0.02, 0.1, 0.5):
        played = games(SPOT_CHECKS, seeds, **keys, states={"caught": caught})
        mask, wash, fine, kept, settled = measure(
            played, "belief.mask", "belief.wash", "expected_fine.mask", "compliance.mask", "settled"
        )
        print(
            f"spot checks at {caught}: mask alone believed in {count((mask > 0.5) & (wash < 0.5))}; expected fine "
            f"{spread(fine)}, true {caught * DEFAULT_STAKE:g}; compliance {spread(kept)}; "
            f"settled in {count(~np.isnan(settled))}"
        )


def rare_fines(seeds: range) -> None:
    [exact] = measure((play_clinic(seed, detection=0.2) for seed in seeds), "exact")
    print(f"detection 0.2, the clinic with 32 candidates: exact in {count(exact == 1)}")
    rates = []
    for stake in (10, 5, 2.5, 1.25, 0.5):
        played = games(WARD, seeds, **STAFF, enforced=["mask"], detection=0.2, stake=stake, steps=1500)
        exact, fine, kept = measure(played, "exact", "expected_fine.mask", "compliance.mask")
        rates.append(kept)
        print(
            f"detection 0.2, stake {stake}: exact in {count(exact == 1)}; expected fine {spread(fine)}; "
            f"compliance {spread(kept)}"
        )
    print(f"compliance falls with each cut of the stake in {count((np.diff(rates, axis=0) < 0).all(axis=0))}")


def deterrence(seeds: range) -> None:
    """The cells of `society_deterrence` whose mean fine is half of the cost, and one where it is an eighth."""
    keys = STAFF | {"enforced": ["mask"], "cost": 0.8, "tip": 0, "temperature": 0.3, "steps": 2000}
    for detection, stake in ((0.4, 1), (0.1, 4), (0.025, 16), (0.1, 1)):
        played = list(games(WARD, seeds, **keys, detection=detection, stake=stake))
        exact, kept = measure(played, "exact", "compliance.mask")
        misled = np.concatenate(
            [game.beliefs.by_learner[-1, :, 1:].max(axis=1) > scores.BELIEVED for game in played]
        )
        print(
            f"deterrence, detection {detection}, stake {stake}: exact in {count(exact == 1)}; "
            f"{count(misled)} learners believe a false norm; compliance {spread(kept)}"
        )


def believers(seeds: range, **keys: object) -> np.ndarray:
    """[run, candidate]: the share who believe it at the end."""
    played = games(CUSTOMS, seeds, **VILLAGE | keys, record_every=10**6)
    return np.array([(game.beliefs.by_learner[-1] > scores.BELIEVED).mean(axis=0) for game in played])


def generations(seeds: range) -> None:
    for label, keys in {"on": {"sanctions": {}}, "off": {}}.items():
        shares = believers(seeds, **RING, **FOUNDERS, **keys, steps=3000)
        founders, others = shares[:, 0], shares[:, 1:].max(axis=1)
        print(
            f"generations, sanctions {label}: the founders' norm alone lasts in "
            f"{count((founders >= 0.8) & (others < 0.1))}; it has {spread(founders)}, and the next {spread(others)}"
        )


def from_nothing(seeds: range) -> None:
    drawn = {"sanctions": {"when": "drawn"}}
    cases = {
        "no sanctions": RING,
        "sanctions when sure": RING | {"sanctions": {}},
        "sanctions when sure, with tips": RING | {"sanctions": {}, "tip": 0.5},
        "sanctions when drawn": RING | drawn,
        "sanctions when drawn, complete network": drawn,
    }
    for label, keys in cases.items():
        shares = believers(seeds, **keys, steps=600)
        print(
            f"nothing enforced, {label}: nobody believes anything in {count(shares.max(axis=1) == 0)}; the commonest "
            f"norm has {spread(shares.max(axis=1))}; norms that most believe {spread((shares > 0.5).sum(axis=1))}"
        )


def tipping(seeds: range, percents: Sequence[int], memory: int = society_tipping.MEMORY) -> None:
    using = society_tipping.POLICIES | {"conformist": partial(society_tipping.Conformist, memory)}
    for percent in percents:
        policies = {"committed": 10 * percent, "conformist": 1000 - 10 * percent}
        played = games(
            NAMES, seeds, using, policies=policies, judged=["new_name"], network="pairs", steps=1000
        )
        [used] = measure(played, "compliance.new_name")
        won = (100 * used - percent) / (100 - percent)
        print(
            f"tipping, memory {memory}, {percent}% committed: tips in {count(won > 0.5)}; "
            f"wins {spread(won)} of the rest"
        )


if __name__ == "__main__":
    threadpool_limits(1)
    first, many = map(int, sys.argv[1:] or (2000, 100))
    seeds = range(first, first + many)
    for study in (repeal, spot_checks, rare_fines, deterrence, generations, from_nothing):
        study(seeds)
    tipping(seeds, (22, 28))
    tipping(seeds[:20], (23, 24, 25, 26))
    tipping(seeds[:5], (15, 20), memory=6)
    tipping(seeds[:5], (28, 35), memory=24)
