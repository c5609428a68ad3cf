"""How well `learn` finds planted norms, and that it finds none where there are none.

python -m benchmarks.learn_quality [planted] [mended] [unseen] [choices] [million] [empty] [induction] [shuffled]
"""

import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

import normdsl
from benchmarks.induction_clinic import WATCHERS, clinic, play
from benchmarks.learn_logs import MENDED, REPORTED, UNSEEN
from benchmarks.learn_score import BANDS, SAME, likeness, score
from benchmarks.measure import data_folder
from normdsl.induction.history import history
from normdsl.learning.steps import Steps

# The learner was tuned and mended on lower seeds.
FIRST_SEED = 84_000


def _line(label: str, counts: Counter) -> str:
    shares = {name: counts[name] / max(1, counts["planted"]) for name in ("found", "exact")}
    found = f"recall {shares['found']:.3f} ({counts['found']} of {counts['planted']}; {shares['exact']:.2f} exactly)"
    false = f"{counts['false'] / counts['logs']:.2f} false per log in {counts['logs']} logs"
    return f"  {label}: {found + ', ' if counts['planted'] else ''}{false} of {counts['rows'] // counts['logs']:,} rows"


def planted(seeds: int = 15, worlds: dict = REPORTED, **options) -> None:
    for noisy in (False, True):
        print("with habit, drift, agent differences and confounding" if noisy else "plain")
        total, rates = Counter(), []
        for place, (name, world) in enumerate(worlds.items()):
            counts = Counter()
            for seed in range(seeds):
                one, own_rates = score(world, FIRST_SEED + 100 * place + seed, True, noisy=noisy, **options)
                counts, rates = counts + one, rates + own_rates
            total += counts
            print(_line(name, counts), flush=True)
        print(_line("all", total))
        choices = f"{total['choices found']} of {total['choices']} found, {total['false choices']} false"
        bands = (f"{band}: {total[f'right {band}']} of {total[f'scored {band}']}" for band in BANDS)
        print(f"  deadlines with alternatives: {choices}; right, by score: {', '.join(bands)}")
        if rates:
            print(
                "  planted compliance at 0, 5, 50, 95, 100%:",
                np.quantile(rates, [0, 0.05, 0.5, 0.95, 1]).round(2),
            )


def induction(seeds: int = 20) -> None:
    """N1, N2 and two controls that are about other tests than N1's, and about one each."""
    about = {
        "Saccade": ["C02", "C05", "C16"],
        "Halmagyi": ["C07", "C12", "C13"],
        "BabinskiWeil": ["C03", "C08", "C22", "C24"],
        "Headshake": ["C09", "C15", "C20", "C26"],
    }
    counts, missed = Counter(), []
    for seed in range(FIRST_SEED + 100, FIRST_SEED + 100 + seeds):
        draw = random.Random(seed)
        enforced = clinic().select(
            "N2", *(draw.choice(names) for names in draw.sample(list(about.values()), 2))
        )
        log = normdsl.read_log(
            history(play(seed, enforced=["N1", *(norm.name for norm in enforced)], **WATCHERS))
        )
        result = normdsl.learn(log, against=clinic().select("N1"))
        vocabulary = replace(clinic().vocabulary, states=result.norms.vocabulary.states)
        both = replace(enforced, norms=(*enforced, *result.norms), vocabulary=vocabulary)
        steps = Steps.of(log.histories(both), vocabulary)
        found = [n.name for n in enforced if any(likeness(n, other, steps) >= SAME for other in result.norms)]
        applied = {name: one.counts for name, one in normdsl.check(enforced, log).compliance.items()}
        missed += [
            f"{n.name}, which applied {applied[n.name].total} times" for n in enforced if n.name not in found
        ]
        habit = any(
            all(test in title for test in ("Romberg", "Hallpike", "StepTest"))
            for title in result.habits["title"]
        )
        counts.update(
            found=len(found), enforced=len(enforced), false=len(result.norms) - len(found), habit=habit
        )
    print(f"induction, {seeds} runs: {dict(counts)}; missed {missed}")


def shuffled(seeds: int = 3) -> None:
    for name in ("sepsis", "bpic2012"):
        log = normdsl.read_log(data_folder() / "logs" / f"{name}.xes.gz")
        declared = normdsl.parse(log.vocabulary())
        states = [state for state in declared.vocabulary.states.values() if state.type in ("bool", "number")]
        known = " and ".join(f"known(a.{state.name})" for state in states)
        histories = log.histories(normdsl.parse(f"{log.vocabulary()}norm reads {{ forall a ({known}) }}"))
        frame = pl.DataFrame(
            {
                "agent": histories.agents.gather(
                    np.repeat(range(len(histories.agents)), np.diff(histories.starts))
                ),
                "time": pl.Series(histories.time).cast(pl.Datetime("us")),
                "action": pl.Series(histories.activity.names).gather(histories.activity.codes),
                **{
                    state.name: pl.Series(histories.states[state.name], nan_to_null=True).cast(
                        pl.Boolean if state.type == "bool" else pl.Float64
                    )
                    for state in states
                },
            }
        )
        found = [
            len(normdsl.learn(frame.with_columns(pl.col("action").shuffle(FIRST_SEED + seed))).norms)
            for seed in range(seeds)
        ]
        print(f"{name}: {len(normdsl.learn(frame).norms)} norms; with actions shuffled across rows, {found}")


PARTS = {
    "planted": planted,
    "mended": lambda: planted(worlds=MENDED),
    "unseen": lambda: planted(worlds=UNSEEN),
    "choices": lambda: planted(seeds=10, worlds=UNSEEN, choice=True),
    "million": lambda: planted(seeds=3, rows=1_000_000),
    "empty": lambda: planted(seeds=5, norms=0),
    "induction": induction,
    "shuffled": shuffled,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"== {part}")
        PARTS[part]()
