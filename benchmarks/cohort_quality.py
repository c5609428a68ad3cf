"""False rejections and coverage on synthetic cohorts, whose true effects are known."""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.cohort_data import settings, two_periods
from normdsl.cohort.effects import effects
from normdsl.cohort.names import stem
from normdsl.cohort.synthetic import PLANTED


def one_cohort(seed: int) -> pl.DataFrame:
    """The controls that have planted effects, and four others at random."""
    cohort, later = two_periods(seed)
    driven = [name for name in cohort.controls if any(stem(name) == control for control, _ in PLANTED)]
    others = np.random.default_rng(seed).choice(
        [n for n in cohort.controls if n not in driven], 4, replace=False
    )
    cohort = replace(cohort, controls={name: cohort.controls[name] for name in [*driven, *others.tolist()]})
    tables = []
    for method in ("corrected", "published"):
        found = effects(cohort, later, settings(method), seed, [])
        truth = [PLANTED.get((stem(c), stem(f)), 0.0) for c, f in found.select("control", "fact").rows()]
        tables.append(found.with_columns(truth=pl.Series(truth), method=pl.lit(method), seed=seed))
    return pl.concat(tables)


def show(label: str, rows: pl.DataFrame, event: pl.Expr) -> None:
    """A cohort's tests are not independent, so the error is taken over cohorts."""
    rates = rows.group_by("seed").agg(rate=event.mean())["rate"].to_numpy()
    print(f"{label}: {rates.mean():.1%} ± {rates.std(ddof=1) / len(rates) ** 0.5:.1%} of {len(rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000, help="the first cohort's seed")
    options = parser.parse_args()
    results = pl.concat(one_cohort(seed) for seed in range(options.seed, options.seed + options.cohorts))
    for (method,), rows in results.group_by("method", maintain_order=True):
        null, planted = rows.filter(pl.col("truth") == 0), rows.filter(pl.col("truth") != 0)
        show(f"{method}, false rejections at 5%", null, pl.col("p") < 0.05)
        show(f"{method}, planted effects covered", planted, pl.col("truth").is_between("low", "high"))
        show(f"{method}, planted effects found", planted, pl.col("p_adjusted") < 0.05)
        families = null.group_by("seed", "control").agg(pl.col("p_adjusted").min())
        show(f"{method}, controls with a false finding", families, pl.col("p_adjusted") < 0.05)


if __name__ == "__main__":
    main()
