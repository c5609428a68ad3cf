"""Verdicts as tables: one row each, or counted by a column or by period."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl

from normdsl.evaluate.audit import Audits, Part, each_part
from normdsl.evaluate.bits import Indices
from normdsl.evaluate.judge import VERDICTS, Judgement
from normdsl.evaluate.rates import wilson
from normdsl.semantics.core import DAY, SECOND
from normdsl.semantics.model import Clock, Norm, NormSet, fold

MOST_PERIODS = 40

_NAMES = [str(verdict) for verdict in VERDICTS]
_PERIOD_DAYS = {
    "1m": 1 / 1440,
    "10m": 1 / 144,
    "1h": 1 / 24,
    "6h": 0.25,
    "1d": 1,
    "1w": 7,
    "1mo": 30,
    "1q": 91,
    "1y": 365,
}

# The group of each of some occasions.
Grouping = Callable[[Part, Judgement, Indices], pl.Series]


def verdict_table(norms: NormSet, zone: str | None, audits: Audits) -> pl.DataFrame:
    names = pl.Enum([norm.name for norm in norms])

    def rows(norm: Norm, part: Part) -> pl.DataFrame:
        judgement = part.judge(norm)
        codes = judgement.codes()
        occasions = np.flatnonzero(codes)
        time = pl.Series(judgement.time[occasions])
        return pl.select(
            norm=pl.repeat(norm.name, len(occasions), dtype=names),
            agent=agent_of(part, judgement, occasions),
            time=time.cast(pl.Datetime("us", zone)) if part.histories.clock is Clock.TIMESTAMPS else time,
            verdict=pl.Series(_NAMES, dtype=pl.Enum(_NAMES)).gather(codes[occasions] - 1),
        )

    return pl.concat([frame for frames in each_part(norms, audits, rows).values() for frame in frames])


def grouped(norms: NormSet, name: str, grouping: Grouping, audits: Audits) -> pl.DataFrame:
    """Counts by norm and group, for each part of the log."""
    names = pl.Enum([norm.name for norm in norms])

    def counted(norm: Norm, part: Part) -> pl.DataFrame:
        judgement = part.judge(norm)
        codes = judgement.codes()
        occasions = np.flatnonzero(codes)
        frame = pl.DataFrame({name: grouping(part, judgement, occasions), "code": codes[occasions]})
        counts = {
            verdict: (pl.col("code") == code).sum().cast(pl.Int64) for code, verdict in enumerate(_NAMES, 1)
        }
        return frame.group_by(name).agg(**counts).with_columns(norm=pl.lit(norm.name, names))

    return pl.concat(frame for frames in each_part(norms, audits, counted).values() for frame in frames)


def totals(counts: pl.DataFrame, name: str, any_case: bool) -> pl.DataFrame:
    """The parts' counts added up, with the rate and its 95% Wilson interval."""
    if any_case:
        labels = counts[name].drop_nulls().unique().sort().to_list()
        spellings = {fold(label): label for label in reversed(labels)}
        counts = counts.with_columns(
            pl.col(name).replace({label: spellings[fold(label)] for label in labels})
        )
    counts = counts.group_by("norm", name).sum().sort("norm", name, nulls_last=True)
    counts = counts.with_columns(pl.col("norm").cast(pl.String))
    rated = pl.sum_horizontal("satisfied", "violated", "repaired").replace(0, None)
    rate = pl.col("satisfied") / rated
    low, high = wilson(rate, rated)
    return counts.with_columns(rate=rate, low=low, high=high)


def agent_of(part: Part, judgement: Judgement, occasions: Indices) -> pl.Series:
    history = np.repeat(
        np.arange(len(judgement.starts) - 1), np.diff(np.searchsorted(occasions, judgement.starts))
    )
    return part.histories.agents.cast(pl.String).gather(history)


def label_of(column: str | None) -> Grouping:
    """By a column's value at the occasion's step, or by role."""

    def grouping(part: Part, judgement: Judgement, occasions: Indices) -> pl.Series:
        labels = part.histories.roles if column is None else part.histories.columns[column]
        if labels is None:
            return pl.repeat(None, len(occasions), dtype=pl.String, eager=True)
        names = pl.Series([None, *labels.names], dtype=pl.String)
        return names.gather(labels.codes[judgement.steps(occasions)].astype(np.int64) + 1)

    return grouping


def period_of(clock: Clock, span: int) -> Grouping:
    """By the start of the round period that an occasion falls in, on the clock that the log was written by."""
    widths = (width * 10**power for power in range(17) for width in (1, 2, 5))
    width = next(width for width in widths if span < width * MOST_PERIODS)
    unit = next((unit for unit, days in _PERIOD_DAYS.items() if span < days * DAY * MOST_PERIODS), "5y")

    def grouping(part: Part, judgement: Judgement, occasions: Indices) -> pl.Series:
        time = judgement.time[occasions]
        if clock is not Clock.TIMESTAMPS:
            return pl.Series(time // width * width)
        if part.histories.offset is not None:
            time = time + part.histories.offset[judgement.steps(occasions)] * np.int64(SECOND)
        return pl.Series(time).cast(pl.Datetime("us")).dt.truncate(unit)

    return grouping
