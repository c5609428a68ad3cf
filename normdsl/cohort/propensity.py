"""How strongly each case was given each control, and how the controls rank in each period.

A propensity here is the paper's score of how much of a stay a treatment covered. It is not the propensity score
of causal inference. It is the logistic function of 10 (share - 1/2), where the share is a weighted mean over
the case's rows. `published` divides the weighted count of rows by the stay's duration instead. With weekly rows
and durations in days, its scores are far too low.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from normdsl.cohort.data import Cohort, Floats, Ints, matrix


def propensities(cohort: Cohort, published: bool) -> Floats:
    """A row per case and a column per control. A case's last row weighs half as much as its first."""
    position = np.arange(len(cohort.case)) - cohort.starts[cohort.case]
    weights = 1 - 0.5 * position / np.maximum(cohort.lengths - 1, 1)[cohort.case]
    given = np.add.reduceat(matrix(cohort.controls) * weights[:, None], cohort.starts)
    if published:
        assert cohort.duration is not None
        length = np.fmax.reduceat(cohort.duration, cohort.starts)
        length = np.where(length > 0, length, 1)
    else:
        length = np.add.reduceat(weights, cohort.starts)
    scores: Floats = expit(10 * (given / length[:, None] - 0.5))
    return scores


def rankings(scores: Floats, treated: Floats, period: Ints, controls: Sequence[str]) -> pl.DataFrame:
    """The mean propensity, its rank and the share of cases treated. Ties rank in column order."""
    tables = []
    for number in np.unique(period):
        mean = scores[period == number].mean(axis=0)
        rank = np.argsort(np.argsort(-mean, kind="stable")) + 1
        share = treated[period == number].mean(axis=0)
        columns = {"period": int(number), "control": controls, "mean": mean, "rank": rank, "treated": share}
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables).cast({"period": pl.Int64})


def rank_changes(ranked: pl.DataFrame) -> pl.DataFrame:
    """Each control between every two periods, largest move first. A rise is towards rank 1."""
    return (
        ranked.join(ranked, on="control", suffix="_after", maintain_order="left_right")
        .filter(pl.col("period") < pl.col("period_after"))
        .select(
            before="period",
            after="period_after",
            control="control",
            rank_before="rank",
            rank_after="rank_after",
            rise=pl.col("rank") - pl.col("rank_after"),
            mean_change=pl.col("mean_after") - pl.col("mean"),
        )
        .sort("before", "after", -pl.col("rise").abs(), maintain_order=True)
    )
