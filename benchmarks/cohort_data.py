"""Periods 3 and 4 of a synthetic cohort, as the engine takes them."""

import numpy as np

from normdsl.cohort import periods
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import Cohort
from normdsl.cohort.paper_table import PERIOD_STARTS
from normdsl.cohort.reader import load
from normdsl.cohort.synthetic import synthetic_cohort
from normdsl.logs.tables import read_table


def settings(method: str = "corrected") -> CohortConfig:
    return CohortConfig(synthetic={}, period_starts=PERIOD_STARTS, effects=(3, 4), method=method)


def two_periods(seed: int, cases: int = 1992) -> tuple[Cohort, np.ndarray]:
    """The cohort, and which of its rows are in the later period."""
    cohort = load(read_table(synthetic_cohort(seed, cases)), settings()).cohort
    period = periods.assign(cohort, settings(), [])
    inside = np.isin(period, (3, 4))
    both = cohort.of_cases(inside)
    return both, (period[inside] == 4)[both.case]
