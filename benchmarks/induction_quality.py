"""What the induction learners find, over 100 seeds that no setting was tuned on."""

import random

import numpy as np

from benchmarks.induction_clinic import WATCHERS, clinic, play
from normdsl.induction import scores

SEEDS = range(10_000, 10_100)


def column(runs: list[dict[str, float | None]], metric: str) -> np.ndarray:
    """A step that never came counts as infinite."""
    return np.array([np.inf if run[metric] is None else run[metric] for run in runs])


def published() -> None:
    for label, seeds, keys in (
        ("as published", SEEDS, {}),
        ("no practice", SEEDS[:30], {"practice": False}),
        ("no smoothing", SEEDS[:30], {"smoothing": False}),
        ("no observation", SEEDS[:30], {"observation": False}),
        ("temperature 1", SEEDS[:30], {"temperature": 1}),
    ):
        runs = [scores.metrics(play(seed, 6, learner="published", **keys)) for seed in seeds]
        n1, n2, other = (column(runs, metric) for metric in ("belief.N1", "belief.N2", "best_other"))
        reached = np.array([column(runs, "reached.N1"), column(runs, "reached.N2")])
        print(
            f"published, {label}: {((n1 > 0.8667) & (n2 > 0.8023) & (other < 0.2989)).sum()} of {len(runs)} beat "
            f"the paper; mean N1 {n1.mean():.3f}, N2 {n2.mean():.3f}, strongest control {other.mean():.3f}; "
            f"largest jump {column(runs, 'largest_jump').max():.4f}; median step of 0.8 for N1 and N2 "
            f"{np.median(reached, axis=1)}, for both {np.median(reached.max(axis=0))}; "
            f"N1 compliance {column(runs, 'compliance.N1').mean():.3f}",
            flush=True,
        )


def published_pace() -> None:
    """The step of 0.8 varies so much from seed to seed that its median needs more seeds."""
    for agents, count in (({"Chief": 4, "Assistant": 16}, 1000), ({"Chief": 2, "Assistant": 8}, 400)):
        keys = {"learner": "published", "agents": agents, "steps": 1800}
        runs = [scores.metrics(play(SEEDS[0] + number, 6, **keys)) for number in range(count)]
        reached = np.array([column(runs, "reached.N1"), column(runs, "reached.N2")])
        both, margin = np.sort(reached.max(axis=0)), round(0.98 * count**0.5)
        print(
            f"published, {agents}, {count} seeds: median step of 0.8 for N1 and N2 {np.median(reached, axis=1)}, "
            f"for both {np.median(both)}, with a 95% interval of {both[[count // 2 - margin, count // 2 + margin]]}",
            flush=True,
        )


def joint() -> None:
    for keys in ({"temperature": 5}, {"temperature": 1}, {"temperature": 5, "probing": False}):
        runs = [scores.metrics(play(seed, **keys)) for seed in SEEDS]
        settled, compliance = column(runs, "settled"), column(runs, "compliance.N1")
        print(
            f"joint, {keys}: settled for good by step 150 in {(settled <= 150).sum()}, by 300 in "
            f"{(settled <= 300).sum()}, median {np.median(settled)}, latest {settled.max()}; "
            f"N1 compliance {compliance.mean():.3f}, least {compliance.min():.3f}",
            flush=True,
        )
    for label, keys in (
        ("rewards", {}),
        ("watching", WATCHERS),
        ("watching, prior 0.01", WATCHERS | {"prior": 0.01}),
    ):
        paths = (scores.concerned_belief(play(seed, enforced=[], **keys)) for seed in SEEDS)
        ever, last = np.array([(path.max(), path[-1].max()) for path in paths]).T
        print(
            f"joint, nothing enforced, {label}: highest belief at the end {last.max():.3f}, at any step "
            f"{ever.max():.3f}, over 0.5 at some step in {(ever > 0.5).sum()} runs",
            flush=True,
        )


def watching(**keys: object) -> None:
    beliefs, truths, occasions = [], [], []
    for seed in SEEDS:
        draws = random.Random(seed)
        enforced = draws.sample(list(clinic().known), draws.randint(1, 5))
        outcome = play(seed, enforced=enforced, **WATCHERS | keys)
        beliefs.append(outcome.beliefs.mean[-1])
        truths.append(outcome.game.enforced)
        occasions.append(
            scores.judged(outcome.verdicts[:, [team.expert for team in outcome.game.teams]].sum(axis=(0, 1)))
        )
    belief, truth, frequent = np.array(beliefs), np.array(truths), np.array(occasions) >= 100
    believed = belief > 0.5
    gaps = np.bincount(np.minimum(belief * 10, 9).astype(int).ravel(), (belief - truth).ravel())
    print(
        f"watching, {keys}: precision {truth[believed].mean():.3f}; recall {believed[truth & frequent].mean():.3f} "
        f"of the {(truth & frequent).sum()} norms that applied 100 times, {believed[truth].mean():.3f} of all "
        f"{truth.sum()}; calibration error {np.abs(gaps).sum() / belief.size:.4f}; "
        f"exact sets {(believed == truth).all(axis=1).sum()}",
        flush=True,
    )


if __name__ == "__main__":
    published()
    published_pace()
    joint()
    for temperature in (1, 5, 0.3, 0.05):
        watching(temperature=temperature)
    watching(temperature=1, prior=0.01)
    watching(learner="published")
