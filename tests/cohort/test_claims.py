"""Each cause that docs/papers/cohort.md names, switched off. Run with `-s` to see the figures."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from normdsl.cohort import inference, periods, residuals
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import is_constant, matrix
from normdsl.cohort.effects import causes
from normdsl.cohort.paper_table import PERIOD_STARTS
from normdsl.cohort.propensity import propensities
from normdsl.cohort.reader import load
from normdsl.cohort.synthetic import synthetic_cohort
from normdsl.logs.tables import read_table

CONFIG = CohortConfig(synthetic={}, period_starts=PERIOD_STARTS, effects=(3, 4), method="published")


def unplanted(seed):
    return load(read_table(synthetic_cohort(seed, planted={})), CONFIG).cohort


def test_counting_rows_as_patients_is_what_rejects_true_nulls():
    """Nothing is planted, so no fact is confounded, and the two tests share their residuals."""
    rejected = {inference.by_row: [], inference.by_patient: []}
    for cohort in map(unplanted, range(5)):
        period = periods.assign(cohort, CONFIG, [])
        inside = np.isin(period, (3, 4))
        both = cohort.of_cases(inside)
        later = (period[inside] == 4)[both.case]
        controls = matrix({name: each for name, each in both.controls.items() if not is_constant(each)})
        for rest in residuals.after_period(both.case, later, matrix(causes(both, True)), controls):
            for test, found in rejected.items():
                found.extend(test(rest, 0.05)["p"] < 0.05)
    by_row, by_patient = map(np.mean, rejected.values())
    print(f"rejected by row {by_row:.1%}, by patient {by_patient:.1%}")
    assert by_row > 0.15
    assert by_patient == pytest.approx(0.05, abs=0.015)


def test_dividing_weeks_by_days_is_what_flattens_the_propensities():
    cohort = unplanted(0)
    commonest = matrix(cohort.controls).mean(axis=0).argmax()
    in_weeks = replace(cohort, duration=np.ceil(cohort.duration / 7))
    by_days, by_weeks = (propensities(each, True)[:, commonest].mean() for each in (cohort, in_weeks))
    print(f"the commonest control scores {by_days:.3f} by days, {by_weeks:.3f} by weeks")
    assert by_days < 0.03
    assert by_weeks > 0.4


@pytest.mark.parametrize(("method", "factor"), [("published", -1 / 12), ("corrected", 1)])
def test_only_the_published_net_effect_depends_on_a_unit_and_has_its_sign_reversed(analysed, method, factor):
    """Patients are older in the later period, and the old get more amlodipine."""
    table = synthetic_cohort(2, 1000).select(
        "case",
        "t_point",
        "Amlodipine_stat_control",
        "Age_stat_fact",
        "current_process_duration",
        "admission_date",
    )
    age, later = pl.col("Age_stat_fact"), pl.col("admission_date").cast(str) >= PERIOD_STARTS[3]
    years, months = (
        analysed(table.with_columns((age + 10 * later) * scale), method=method).metrics["net_effect"]
        for scale in (1, 12)
    )
    assert np.sign(years) == np.sign(factor)
    assert months == pytest.approx(abs(factor) * years)
