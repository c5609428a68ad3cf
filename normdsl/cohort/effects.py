"""Each fact's effect on each control across two periods, and what the effects add up to.

The model is partially linear: control = effect x fact + g(period, other facts) + noise, with g unknown. Double
machine learning estimates it in two stages. `residuals` takes out of both the fact and the control whatever the
rest predicts, and `inference` regresses the one residual on the other. Under `published`, g depends on the
period alone. A fact with no variation of its own is left out, with a warning. P-values are adjusted by
Benjamini-Hochberg within each control.
"""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.cohort import inference, residuals
from normdsl.cohort.comparisons import with_adjusted
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import Cohort, Columns, Floats, is_constant, matrix, warning
from normdsl.diagnostics import Diagnostic, listed
from normdsl.runner.config.base import Invalid

MOST_FACTS = 400  # with their flags, the forests' 16-bit histogram places would hold 511


def effects(
    cohort: Cohort, later: NDArray[np.bool_], config: CohortConfig, seed: int, notes: list[Diagnostic]
) -> pl.DataFrame:
    """A row per control and fact. `cohort` holds the two periods, and `later` marks the second one's rows."""
    drivers = _estimable(causes(cohort, config.published), cohort, later, config, notes)
    controls = {name: values for name, values in cohort.controls.items() if not is_constant(values)}
    if constant := [name for name in cohort.controls if name not in controls]:
        notes.append(warning(f"constant in the periods of `effects`, so nothing drives: {listed(constant)}"))
    if not drivers or not controls:
        raise Invalid(f"no {'control' if drivers else 'fact'} varies within these two periods", "effects")
    if len(drivers) > MOST_FACTS:
        advice = "choose among them with `columns`"
        raise Invalid(f"there are {len(drivers)} facts, and effects take {MOST_FACTS}", "effects", advice)

    facts, given = matrix(drivers), matrix(controls)
    if config.published:
        rests, test = residuals.after_period(cohort.case, later, facts, given), inference.by_row
    else:
        rests = residuals.after_other_facts(cohort.case, later, facts, given, config.forest, seed)
        test = inference.by_patient
    shares = residuals.importances(later, facts, given, config.forest, seed)
    tables = [
        pl.DataFrame(
            {"control": list(controls), "fact": name, **test(rest, config.alpha), "importance": share}
        )
        for name, rest, share in zip(drivers, rests, shares.T, strict=True)
    ]
    by_control = pl.concat(tables).sort(pl.col("control").cast(pl.Enum(list(controls))), maintain_order=True)
    return with_adjusted(by_control, "control").fill_nan(None)


def causes(cohort: Cohort, published: bool) -> Columns:
    """The columns whose effects are estimated. `published` includes the outcomes, and reads a gap as 0."""
    days = (cohort.admitted - cohort.admitted.min()) / np.timedelta64(1, "D")
    if not published:
        return {**cohort.facts, **cohort.process, "days_since_first_admission": days}
    every = {**cohort.facts, **cohort.outcomes, **cohort.process, "days_since_pandemic_start": days}
    return {name: np.nan_to_num(values) for name, values in every.items()}


def _estimable(
    possible: Columns, cohort: Cohort, later: NDArray[np.bool_], config: CohortConfig, notes: list[Diagnostic]
) -> Columns:
    """The causes that have variation of their own, once what they are adjusted for is held still."""
    kept: dict[str, Floats] = {}
    dropped: dict[str, list[str]] = {}
    basis = _unit(later - later.mean())[:, None]
    for name, values in possible.items():
        present = ~np.isnan(values)
        if np.logical_or.reduceat(present, cohort.starts).sum() < config.min_cases:
            reason = f"has values for under {config.min_cases} cases in these periods"
        elif is_constant(values[later]) and is_constant(values[~later]):
            reason = "is constant within each period"
        else:
            filled = np.where(present, values, np.nanmedian(values))
            own = _unit(filled - filled.mean())
            own -= basis @ (basis.T @ own)
            if config.published or own @ own > 1e-4:
                kept[name] = values
                basis = basis if config.published else np.column_stack([basis, _unit(own)])
                continue
            reason = "follows from earlier facts, which take its effect"
        dropped.setdefault(reason, []).append(name)
    for reason, names in dropped.items():
        notes.append(warning(f"no effect is estimated for a fact that {reason}: {listed(names)}"))
    return kept


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)


def contributions(
    found: pl.DataFrame, shifts: pl.DataFrame, facts: Columns, config: CohortConfig
) -> pl.DataFrame:
    """The terms of the net effects: one for each significant effect whose fact has a delta in `shifts`.

    The paper multiplies the effect by delta, which makes the term depend on the fact's unit and, since
    delta is positive for a fall, reverses its sign.
    """
    sds = pl.Series([np.nanstd(facts[name], ddof=1) for name in shifts["fact"]], dtype=pl.Float64)
    term = pl.col("effect") * pl.col("delta")
    return (
        found.filter(pl.col("p_adjusted") < config.alpha)
        .join(shifts.select("fact", "delta", sd=sds), on="fact", maintain_order="left")
        .select(
            "control",
            "fact",
            "effect",
            "delta",
            "sd",
            term=term if config.published else -term * pl.col("sd"),
        )
    )


def net_effects(
    found: pl.DataFrame, terms: pl.DataFrame, changes: pl.DataFrame, alpha: float
) -> pl.DataFrame:
    """Each control's count of drivers and net effect, beside its change in mean propensity."""
    sums = terms.group_by("control").agg(net_effect=pl.col("term").sum())
    return (
        found.group_by("control", maintain_order=True)
        .agg(drivers=(pl.col("p_adjusted") < alpha).sum().cast(pl.Int64))
        .join(sums, on="control", how="left", maintain_order="left")
        .with_columns(pl.col("net_effect").fill_null(0.0))
        .join(changes, on="control", maintain_order="left")
    )
