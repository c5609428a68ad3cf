"""Cases sorted into periods by their date of admission."""

from __future__ import annotations

from datetime import timedelta

import numpy as np
import polars as pl

from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import Cohort, Ints, warning
from normdsl.diagnostics import Diagnostic
from normdsl.runner.config.base import Invalid


def assign(cohort: Cohort, config: CohortConfig, notes: list[Diagnostic]) -> Ints:
    """Each case's period, from 1, or 0 for a case that is left out."""
    admissions = cohort.admissions
    period = np.searchsorted(np.array(config.period_starts, "datetime64[D]"), admissions, side="right")
    if early := (period == 0).sum():
        notes.append(warning(f"cases left out as admitted before {config.period_starts[0]}: {early}"))
    if config.period_end is not None and (late := admissions > np.datetime64(config.period_end)).any():
        period[late] = 0
        notes.append(warning(f"cases left out as admitted after {config.period_end}: {late.sum()}"))

    first, last = (str(day)[:7] for day in (admissions.min(), admissions.max()))
    span = f"the table's admissions run from {first} to {last}"
    for number, start in enumerate(config.period_starts, 1):
        cases = (period == number).sum()
        if cases >= config.min_cases:
            continue
        fault = f"period {number}, from {start}, is empty: no case was admitted in it"
        advice = "check `period_starts`"
        if cases:
            fault = f"period {number}, from {start}, has too few cases to describe: {cases}"
            advice = f"merge it with a neighbour, or lower `min_cases` from {config.min_cases}"
        for key, pair in config.named_pairs:
            if number in pair:
                raise Invalid(fault, key, f"{span}; {advice}")
        period[period == number] = 0
        notes.append(warning(f"{fault}; it is left out", advice, span))
    if not period.any():
        raise Invalid(f"no period has {config.min_cases} cases or more", "period_starts", span)
    return period


def tables(cohort: Cohort, period: Ints, config: CohortConfig) -> dict[str, pl.DataFrame]:
    slots = len(config.period_starts) + 1
    periods = pl.DataFrame(
        {
            "period": range(1, slots),
            "start": config.period_starts,
            "cases": np.bincount(period, minlength=slots)[1:],
            "rows": np.bincount(period[cohort.case], minlength=slots)[1:],
        }
    )
    return {"periods": periods, "admissions": _admissions(cohort, config)}


def _admissions(cohort: Cohort, config: CohortConfig) -> pl.DataFrame:
    """The cases of each week. Weeks with few are pooled, since a week of one case would date its admission."""
    first = config.period_starts[0] - timedelta(config.period_starts[0].weekday())
    counts = np.bincount((cohort.admissions - np.datetime64(first)) // np.timedelta64(7, "D"))
    ends, held = [0], 0
    for end, count in enumerate(counts, 1):
        held += count
        if held >= config.min_cases:
            ends.append(end)
            held = 0
    ends[-1] = len(counts)
    weeks = [first + timedelta(weeks=start) for start in ends[:-1]]
    return pl.DataFrame({"week": weeks, "cases": np.add.reduceat(counts, ends[:-1]), "weeks": np.diff(ends)})
