"""The adjusted grid of 33 controls by 20 facts against DoubleML, in CPU time, and its growth with the rows."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cohort_data import settings, two_periods
from benchmarks.measure import show_ratio
from normdsl.cohort.data import Cohort, matrix
from normdsl.cohort.effects import causes, effects
from normdsl.cohort.residuals import covariates


def grid(cases: int, controls: int = 33) -> tuple[Cohort, np.ndarray]:
    """With the two outcomes among the causes, to make the paper's 20."""
    cohort, later = two_periods(7, cases)
    kept = dict(list(cohort.controls.items())[:controls])
    return replace(cohort, controls=kept, process={**cohort.process, **cohort.outcomes}), later


def timed(cohort: Cohort, later: np.ndarray) -> tuple[pl.DataFrame, float]:
    start = time.process_time()
    return effects(cohort, later, settings(), 0, []), time.process_time() - start


def doubleml(python: str, cohort: Cohort, later: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Its effects, standard errors and seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "grid.npz")
        features = covariates(later, matrix(causes(cohort, published=False)))
        np.savez(path, case=cohort.case, covariates=features, controls=matrix(cohort.controls), pairs=pairs)
        command = [python, Path(__file__).with_name("cohort_peer.py"), path]
        return np.array(json.loads(subprocess.check_output(command))).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has DoubleML")
    parser.add_argument("--pairs", type=int, default=12, help="how many of the 660 pairs DoubleML fits")
    options = parser.parse_args()

    timed(*grid(200, 1))  # compiles, or loads what was compiled
    cohort, later = grid(1992)
    found, seconds = timed(cohort, later)
    assert len(found) == 660
    sample = np.random.default_rng(0).permutation(660)[: options.pairs]
    effect, se, peer_seconds = doubleml(options.python, cohort, later, np.column_stack(divmod(sample, 20)))
    show_ratio(f"660 pairs on {len(later)} rows", seconds, 660 * peer_seconds.mean())
    gaps = np.abs(found["effect"].to_numpy()[sample] - effect) / se
    print(f"gap on {len(sample)} pairs: median {np.median(gaps):.2f} standard errors, worst {gaps.max():.2f}")

    small, large = grid(1992, 6), grid(19920, 6)
    rows, growth = len(large[1]) / len(small[1]), timed(*large)[1] / timed(*small)[1]
    print(f"{rows:.1f} times the rows, with 6 controls: {growth:.1f} times the time")


if __name__ == "__main__":
    main()
