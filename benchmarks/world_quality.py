"""What the bundled worlds show, over 100 seeds that no setting was tuned on."""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

import normdsl
from normdsl.induction import scores
from normdsl.induction.config import InductionConfig
from normdsl.induction.simulation import PlayedGame, simulate
from normdsl.runner.config.base import ConfigContext

SEEDS = range(2000, 2100)
COMMONS = normdsl.load("std.commons")
ENFORCED = ["give_back_3", "take_turns_6", "closed_7"]
NEWCOMERS = {"enforced": ENFORCED, "candidates": ["customs"], "temperature": 0.5, "steps": 500}
AMONG_EXPERTS = {"agents": {"Fisher": 4}, "experts": {"Fisher": 6}}


def games(seeds: range, **keys: object) -> Iterator[PlayedGame]:
    config = InductionConfig.model_validate(keys, context=ConfigContext(COMMONS))
    return (simulate(config, COMMONS, seed) for seed in seeds)


def commons() -> None:
    """The two stages of `world_commons`."""
    welfare = []
    for enforced in ([], ["give_back_3"]):
        played = games(SEEDS, experts={"Fisher": 10}, enforced=enforced, temperature=0.05, steps=100)
        runs = [scores.metrics(game) for game in played]
        stock, reward = (np.array([run[name] for run in runs]) for name in ("state.stock", "welfare"))
        welfare.append(reward)
        print(
            f"commons, enforced {enforced}: late stock {stock.min():.1f} to {stock.max():.1f}, "
            f"welfare {reward.min():.3f} to {reward.max():.3f}",
            flush=True,
        )
    print(f"welfare is higher with the norm in {(welfare[1] > welfare[0]).sum()} of {len(SEEDS)}")


def telling_crowds(game: PlayedGame) -> int:
    """The steps at which the first learner saw just 5 others fish, or just 6, whichever are fewer.

    Only these tell `take_turns_6` from its two neighbours.
    """
    fished = game.record.moves[:, 1:] >> game.game.actions.index("Fish") & 1
    return int(np.bincount(fished.sum(axis=1).astype(int), minlength=7)[5:7].min())


def newcomers(label: str, seeds: range, **keys: object) -> None:
    start, runs, each, crowds, misses = time.process_time(), [], [], [], Counter[str]()
    for game in games(seeds, **NEWCOMERS | keys):
        runs.append(scores.metrics(game))
        wrong = (game.beliefs.by_learner[-1] > scores.BELIEVED) != game.game.enforced
        each.extend(~wrong.any(axis=1))
        crowds.append(telling_crowds(game))
        beliefs = zip(game.game.config.candidates, game.beliefs.mean[-1], strict=True)
        misses.update(
            norm.name for norm, belief in beliefs if (belief > scores.BELIEVED) != (norm.name in ENFORCED)
        )
    settled = np.array([np.inf if run["settled"] is None else run["settled"] for run in runs])
    print(
        f"newcomers, {label}: exact in {sum(run['exact'] == 1 for run in runs)} of {len(runs)}; "
        f"{sum(each)} of {len(each)} learners exact; settled in {np.isfinite(settled).sum()}, median step "
        f"{np.median(settled)}; median telling crowds {np.median(crowds)}; wrong: {misses.most_common(8)}; "
        f"{time.process_time() - start:.0f} s",
        flush=True,
    )


if __name__ == "__main__":
    threadpool_limits(1)
    commons()
    newcomers("rewards alone", SEEDS, agents={"Fisher": 10}, evidence=["rewards"])
    newcomers("rewards and watching", SEEDS, **AMONG_EXPERTS)
    newcomers("watching alone", SEEDS, **AMONG_EXPERTS, evidence=["behaviour"])
    newcomers("published", SEEDS, **AMONG_EXPERTS, learner="published")
    few = SEEDS[:20]
    newcomers(
        "rewards alone, temperature 0.2", few, agents={"Fisher": 10}, evidence=["rewards"], temperature=0.2
    )
    newcomers("rewards and watching, temperature 0.2", few, **AMONG_EXPERTS, temperature=0.2)
    newcomers("rewards and watching, temperature 5", few, **AMONG_EXPERTS, temperature=5)
