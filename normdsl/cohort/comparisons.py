"""Whether the facts differ between two periods.

Each case counts once, by the median of its values. The periods are compared by a two-sided Mann-Whitney U test,
with Cliff's delta, 2 U / (n1 n2) - 1, as the size of the shift. The Benjamini-Hochberg procedure controls the
false discovery rate within each pair of periods, for the static and the dynamic facts apart.
"""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control, mannwhitneyu

from normdsl.cohort.data import Cohort, Floats, Ints

_SCHEMA = {
    "before": pl.Int64,
    "after": pl.Int64,
    "fact": pl.String,
    "kind": pl.String,
    "u": pl.Float64,
    "p": pl.Float64,
    "n_before": pl.Int64,
    "n_after": pl.Int64,
    "median_before": pl.Float64,
    "median_after": pl.Float64,
}


def case_medians(cohort: Cohort, values: Floats) -> Floats:
    """Each case's median, once its gaps are interpolated and its ends filled. NaN where it has no value."""
    rows, present = np.arange(len(values)), ~np.isnan(values)
    if not present.any():
        return values[cohort.starts]
    first = np.minimum.reduceat(np.where(present, rows, len(rows)), cohort.starts)
    last = np.maximum.reduceat(np.where(present, rows, -1), cohort.starts)
    # Keeping a row between its case's first and last value keeps other cases out of the interpolation.
    filled = np.interp(rows.clip(first[cohort.case], last[cohort.case]), rows[present], values[present])
    ordered = filled[np.lexsort((filled, cohort.case))]
    low, high = cohort.starts + (cohort.lengths - 1) // 2, cohort.starts + cohort.lengths // 2
    return np.where(last < 0, np.nan, (ordered[low] + ordered[high]) / 2)


def compare(cohort: Cohort, period: Ints, pairs: list[tuple[int, int]], min_cases: int) -> pl.DataFrame:
    """A row per pair of periods and fact, where both periods have `min_cases` cases with a value."""
    medians = {name: case_medians(cohort, values) for name, values in cohort.facts.items()}
    rows = []
    for pair in pairs:
        for name, values in medians.items():
            before, after = (values[(period == number) & ~np.isnan(values)] for number in pair)
            if min(len(before), len(after)) >= min_cases:
                u, p = mannwhitneyu(before, after)
                kind = "static" if name in cohort.static_facts else "dynamic"
                sizes, middles = (len(before), len(after)), (np.median(before), np.median(after))
                rows.append((*pair, name, kind, u, 1.0 if np.isnan(p) else p, *sizes, *middles))
    return with_deltas(pl.DataFrame(rows, schema=_SCHEMA, orient="row"))


def with_deltas(tests: pl.DataFrame) -> pl.DataFrame:
    """Add Cliff's delta, which is positive where the fact was higher before, and the adjusted p."""
    delta = 2 * pl.col("u") / (pl.col("n_before") * pl.col("n_after")) - 1
    direction = delta.sign().replace_strict({1: "fell", 0: "level", -1: "rose"}, return_dtype=pl.String)
    return with_adjusted(tests, "before", "after", "kind").with_columns(delta=delta, direction=direction)


def with_adjusted(tests: pl.DataFrame, *family: str) -> pl.DataFrame:
    """Add `p_adjusted`: Benjamini-Hochberg among the rows that agree in the `family` columns."""
    p, adjusted = tests["p"].to_numpy(), np.empty(len(tests))
    for rows in tests.with_row_index().group_by(family).agg("index")["index"]:
        adjusted[rows] = false_discovery_control(p[rows])
    return tests.with_columns(p_adjusted=adjusted)
