"""Write the files of a synthetic clinic of ten doctors into scenarios/data.

sharing_doctors.csv has their first diversities, and sharing_teaching.csv how often each hears each at a meeting.
sharing_clinic.csv is a log of the tests that they used.

In the log, the assistants start narrow and broaden, fastest in 2018, and the chiefs narrow a little. That is the story
that the paper tells of its clinic; no real record was used.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import entropy

TESTS = ["Romberg", "Hallpike", "StepTest", "Headshake", "Saccade", "Halmagyi", "BabinskiWeil"]
FIRST_DIVERSITY = {"chief 1": 1.85, "chief 2": 1.8} | {
    f"assistant {number}": diversity
    for number, diversity in enumerate([1.45, 1.4, 1.15, 1.1, 1.05, 0.75, 0.7, 0.35], 1)
}
COMMON_DIVERSITY = 1.68
PROGRESS = {2016: 0.0, 2017: 0.17, 2018: 0.52, 2019: 0.7, 2020: 0.76}
TESTS_A_YEAR = 60
# Tuned so that the chiefs move far less than the assistants do.
CHIEF_WEIGHT = 16


def habits(diversity: float) -> np.ndarray:
    """Shares of the tests that fall by rank, and have this Shannon index."""
    ranks = -np.arange(len(TESTS))
    return softmax(ranks * brentq(lambda slope: entropy(softmax(ranks * slope)) - diversity, 0, 10))


def main() -> None:
    rng = np.random.default_rng(2016)
    parts = []
    for doctor, first in FIRST_DIVERSITY.items():
        favourites = rng.permutation(TESTS)
        for year, progress in PROGRESS.items():
            shares = habits(first + progress * (COMMON_DIVERSITY - first))
            tests = np.repeat(favourites, np.round(shares * TESTS_A_YEAR).astype(int))
            dates = np.datetime64(f"{year}-01-01") + rng.integers(365, size=len(tests))
            parts.append(pl.DataFrame({"date": dates, "doctor": doctor, "test": tests}))
    folder = Path(__file__).parents[1] / "scenarios" / "data"
    pl.concat(parts).sort("date", "doctor", "test").write_csv(folder / "sharing_clinic.csv")
    doctors = pl.DataFrame({"doctor": list(FIRST_DIVERSITY), "diversity": list(FIRST_DIVERSITY.values())})
    doctors.write_csv(folder / "sharing_doctors.csv")
    links = [
        {"source": source, "target": target, "weight": CHIEF_WEIGHT if source.startswith("chief") else 1}
        for source in FIRST_DIVERSITY
        for target in FIRST_DIVERSITY
    ]
    pl.DataFrame(links).write_csv(folder / "sharing_teaching.csv")


if __name__ == "__main__":
    main()
