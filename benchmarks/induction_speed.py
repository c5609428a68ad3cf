"""The induction game's speed: against a plain Python loop, between its learners, and as it grows."""

import os
import tempfile
import time
from functools import partial

from benchmarks.induction_clinic import WATCHERS, play
from benchmarks.induction_plain import PlainGame
from benchmarks.measure import NORMDSL, best_time, run_command, show_ratio

SEED = 2000


def seconds(controls: int, **keys: object) -> float:
    return best_time(partial(play, SEED, controls, **keys))


def against_plain_python() -> None:
    outcome = play(SEED, 6, learner="published")
    peer = PlainGame(outcome.game)
    peer.play(SEED)
    start = time.perf_counter()
    beliefs = peer.play(SEED)
    elapsed = time.perf_counter() - start
    show_ratio("published, 8 candidates", seconds(6, learner="published"), elapsed)
    for who, (n1, n2, *others) in (("normdsl", outcome.beliefs.mean[-1]), ("peer", beliefs)):
        print(f"  {who}: N1 {n1:.3f}, N2 {n2:.3f}, strongest control {max(others):.3f}")


def between_learners() -> None:
    for label, controls, keys in (
        ("8 candidates", 6, {}),
        ("32 candidates", 30, {}),
        ("32 candidates and 10 experts", 30, {"experts": WATCHERS["experts"]}),
        ("2 newcomers watch 10 experts", 30, WATCHERS),
    ):
        joint, published = (seconds(controls, learner=learner, **keys) for learner in ("joint", "published"))
        print(f"{label}: joint {joint:.3f} s, published {published:.3f} s, ratio {joint / published:.2f}")


def growth() -> None:
    for learner in ("published", "joint"):
        for agents, steps in ((20, 5000), (80, 5000), (320, 5000), (20, 20_000), (20, 80_000)):
            roles = {"Chief": agents // 5, "Assistant": agents // 5 * 4}
            taken = best_time(partial(play, SEED, learner=learner, agents=roles, steps=steps), repeats=2)
            each = taken / agents / steps * 1e6
            print(
                f"{learner}, {agents} agents, {steps} steps: {taken:.2f} s, {each:.2f} µs per agent and step"
            )


def first_command() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = f"{folder}/compiled"
        for state in ("compiling", "compiled"):
            command = [*NORMDSL, "run", "induction_quickstart", "--out", f"{folder}/{state}-run"]
            taken, memory = run_command(command, statuses=(0,))
            print(f"normdsl run induction_quickstart, {state}: {taken:.2f} s, {memory:.0f} MB")


if __name__ == "__main__":
    first_command()
    against_plain_python()
    between_learners()
    growth()
