"""Synthetic cohorts shaped like the paper's table, with planted effects. They hold no real patient."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr

from normdsl.cohort import paper_table

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# (control, fact): the change in the chance of the control per unit of the fact.
PLANTED: Final[Mapping[tuple[str, str], float]] = {
    ("Prednisolone", "Age"): 0.005,
    ("Prednisolone", "Lymphocytes#"): 0.04,
    ("Prednisolone", "CT severity"): -0.05,
    ("Nadroparin calcium", "Lymphocytes%"): -0.004,
    ("Amlodipine", "Age"): 0.007,
    ("Oxygen therapy", "RR"): 0.015,
    ("Oxygen therapy", "Lactate dehydrogenase"): 0.0003,
}

# Spread on a log scale, correlation with the patient's severity, bounds, and the decimals recorded.
_MEASURED: Final = {
    "Temperature": (0.004, 0.3, 35, 41, 1),
    "Lymphocytes#": (0.45, -0.4, 0.1, 8, 2),
    "AST": (0.5, 0.4, 3, 3000, 1),
    "HR": (0.14, 0.3, 30, 190, 0),
    "RR": (0.11, 0.6, 13, 40, 0),
    "Total bilirubin": (0.45, 0.2, 1, 400, 1),
    "MPV": (0.13, 0.1, 4, 16, 1),
    "PCT": (0.38, -0.1, 0.01, 1.5, 3),
    "Lymphocytes%": (0.5, -0.6, 1, 60, 1),
    "Lactate dehydrogenase": (0.33, 0.6, 80, 1500, 0),
    "PDW": (0.17, 0.1, 7, 30, 1),
}
_TWINS: Final = ("Mebrofenin", "Technetium", "Mometasone")  # identical to Domperidone, as in the paper
_STYLES: Final = 3


def synthetic_cohort(
    seed: int, cases: int = sum(paper_table.CASES), planted: Mapping[tuple[str, str], float] = PLANTED
) -> pl.DataFrame:
    """A row per patient and week. Within a period, a control depends on no fact but those planted for it."""
    rng = np.random.default_rng(seed)
    share = np.cumsum(paper_table.CASES) / sum(paper_table.CASES)
    period = np.searchsorted(share, (np.arange(cases) + 0.5) / cases)
    bounds = np.array([*paper_table.PERIOD_STARTS, paper_table.LAST_ADMISSION], "datetime64[D]")
    admitted = bounds[period] + rng.integers(np.diff(bounds).astype(int)[period])
    severity = rng.standard_normal(cases)
    stay = np.clip(np.rint(16 * np.exp(0.2 * severity + 0.5 * rng.standard_normal(cases))), 1, 90).astype(int)
    weeks = (stay - 1) // 7 + 1
    case = np.repeat(np.arange(cases), weeks)
    week = np.arange(len(case)) - (np.cumsum(weeks) - weeks)[case]
    facts = _facts(rng, case, period, severity)
    last = week == weeks[case] - 1
    return pl.DataFrame(
        {
            "case": np.array([f"synthetic-{number:07}" for number in range(cases)])[case],
            "t_point": week,
            **_controls(rng, case, period, facts, planted),
            **{f"{name}_{'stat' if name == 'Age' else 'dinam'}_fact": facts[name] for name in facts},
            "long_observation_tar": stay[case],
            "outcome_tar": (severity + rng.standard_normal(cases) > 2.2).astype(int)[case],
            "process_stages": rng.integers(1, 5, len(case)),
            "current_process_duration": np.minimum(7 * (week + 1), stay[case]),
            "admission_date": admitted[case],
            "end_epizode": last.astype(int),
        },
        nan_to_null=True,
    )


def _patient_noise(rng: np.random.Generator, case: Ints, share: float) -> Floats:
    """Standard normal noise, of which `share` of the variance stays with the patient."""
    own: Floats = rng.standard_normal(case[-1] + 1)[case]
    return share**0.5 * own + (1 - share) ** 0.5 * rng.standard_normal(len(case))  # type: ignore[no-any-return]


def _facts(rng: np.random.Generator, case: Ints, period: Ints, severity: Floats) -> dict[str, Floats]:
    """Facts that move together through the patient's severity, with log-t tails and gaps."""
    facts = {}
    for name, (_, medians, missing) in paper_table.FACTS.items():
        median = np.array(medians)[period][case]
        if name == "Age":
            values = np.clip(np.rint(median + 4 * severity[case] + 12 * _patient_noise(rng, case, 1)), 18, 99)
        elif name == "CT severity":
            values = np.clip(
                np.rint(median - 0.5 + severity[case] + 1.5 * _patient_noise(rng, case, 0.8)), 0, 5
            )
        elif name == "Decreased consciousness":
            values = (severity[case] + _patient_noise(rng, case, 0.5) > 2.4).astype(float)
        else:
            spread, loading, low, high, decimals = _MEASURED[name]
            score = loading * severity[case] + (1 - loading**2) ** 0.5 * _patient_noise(rng, case, 0.6)
            score *= np.sqrt(6 / rng.chisquare(6, len(period)))[case]
            values = np.clip(median * np.exp(spread * score), low, high).round(decimals)
        gaps = ndtr(_patient_noise(rng, case, 0.3)) < np.array(missing)[period][case] / 100
        facts[name] = np.where(gaps, np.nan, values)
    return facts


def _controls(
    rng: np.random.Generator,
    case: Ints,
    period: Ints,
    facts: Mapping[str, Floats],
    planted: Mapping[tuple[str, str], float],
) -> dict[str, Ints]:
    """Controls that go together through each patient's style of treatment, which no fact affects."""
    style = rng.integers(_STYLES, size=len(period))[case]
    given: dict[str, Ints] = {}
    for index, (name, (column, percentages)) in enumerate(paper_table.CONTROLS.items()):
        drivers = {fact: effect for (control, fact), effect in planted.items() if control == name}
        chance = np.array(percentages)[period][case] / 100
        for fact, effect in drivers.items():  # doctors act on what is recorded
            chance += effect * np.nan_to_num(facts[fact] - np.nanmedian(facts[fact]))
        weekly = "_dinam_" in column or bool(drivers.keys() - {"Age"})
        # Both draws are uniform over patients, so the chance of the control is exactly `chance`.
        draw = ndtr(_patient_noise(rng, case, 0.7 if weekly else 1))
        styled = (rng.random(len(period)) < 0.85)[case] & (index % 4 < _STYLES)
        draw = np.where(styled, ((style + index % 4) % _STYLES + draw) / _STYLES, draw)
        twin = name in _TWINS and not drivers and "Domperidone_stat_control" in given
        values = given["Domperidone_stat_control"] if twin else (draw < chance).astype(int)
        given[f"{name}_{'dinam' if weekly else 'stat'}_control"] = values
    return given
