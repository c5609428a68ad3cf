"""What is reported of each norm. The verdicts are those of `check`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from normdsl.audit.parts import Audit, Part
from normdsl.audit.rates import wilson
from normdsl.audit.standing import standing
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.core import DAY
from normdsl.language.model import Clock, Norm
from normdsl.language.printer import show_time
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps
from normdsl.logs.histories import Histories

_COUNTS = {
    "norm": pl.String,
    **dict.fromkeys(["group", "occasions", "satisfied", "too_recent", "met", "others"], pl.Int64),
}


def rates(norms: Iterable[Norm], steps: Steps, groups: Sequence[Bits]) -> pl.DataFrame:
    """For each norm and each group of steps, by its place: the counts, the rate and its interval.

    `elsewhere` is how often the requirement holds where the condition does not. All but `too_recent` count only
    the steps whose window has closed.
    """
    rows, histories = [], steps.histories
    # With no doubts to span, this gives the rate of the file as it stands.
    part = Part(Audit(histories, OutsideLog()), 0, len(histories.agents))
    evaluator = part.evaluator
    timed = evaluator.everywhere if (strays := histories.strays()) is None else ~bits.pack(strays)
    for norm in norms:
        stands, (met, unmet) = standing(norm, part), evaluator.truth(norm.requirement)
        outside = evaluator.truth(norm.condition).false & steps.closed(*norm.formulas) & timed
        sets = (
            stands.kept | stands.broken,
            stands.kept,
            evaluator.nowhere if stands.too_recent is None else stands.too_recent,
            outside & met,
            outside & (met | unmet),
        )
        rows += [
            (norm.name, place, *(bits.count(one & group) for one in sets))
            for place, group in enumerate(groups)
        ]
    rate = pl.col("satisfied") / pl.col("occasions").replace(0, None)
    low, high = wilson(rate, pl.col("occasions"))
    elsewhere = pl.col("met") / pl.col("others").replace(0, None)
    table = pl.DataFrame(rows, _COUNTS, orient="row").sort("norm", "group")
    return table.with_columns(rate=rate, low=low, high=high, elsewhere=elsewhere).drop("met", "others")


def time_range(histories: Histories) -> tuple[int, int]:
    """The first and the last time, apart from stray ones."""
    return histories.usual or (int(histories.time.min()), int(histories.time.max()))


def even_cuts(histories: Histories, periods: int) -> list[int]:
    """Where to cut a log into periods of equal length: at midnights, if they are long enough."""
    first, last = time_range(histories)
    unit = DAY if histories.clock is Clock.TIMESTAMPS and last - first > 10 * periods * DAY else 1
    return [(first + (last - first + 1) * cut // periods) // unit * unit for cut in range(1, periods)]


def periods_of(histories: Histories, cuts: Sequence[int]) -> dict[str, Bits]:
    """The steps of each period, by when it starts. A step at a stray time is in none."""
    first, last = time_range(histories)
    starts = [first, *cuts]
    labels = [show_time(start, histories.clock) for start in starts]
    dates = [label.partition(" ")[0] for label in labels]
    if all(cut % DAY == 0 for cut in cuts) and len(set(dates)) == len(dates):
        labels = dates
    period = np.searchsorted([*starts, last + 1], histories.time, side="right")
    return {label: bits.pack(period == place) for place, label in enumerate(labels, 1)}


def by_period(
    norms: Sequence[Norm], steps: Steps, periods: Mapping[str, Bits], settings: LearnOptions
) -> pl.DataFrame:
    """`followed` is null where a period has too few occasions, or a rate too near the line, to tell."""
    least = pl.max_horizontal(
        settings.min_compliance, pl.col("elsewhere").fill_null(0) + settings.least_raw_lift
    )
    clear = (pl.col("occasions") >= FEWEST_OCCASIONS) & ((pl.col("rate") >= least) | (pl.col("high") < least))
    return rates(norms, steps, list(periods.values())).select(
        "norm",
        pl.lit(pl.Series(list(periods), dtype=pl.String)).gather(pl.col("group")).alias("period"),
        *("occasions", "rate", "low", "high", "elsewhere"),
        followed=pl.when(clear).then(pl.col("rate") >= least),
    )


def changes(table: pl.DataFrame) -> dict[str, str]:
    """When each norm appeared or faded, from a table `by_period`. A steady one is left out."""
    told: dict[str, list[str]] = {}
    before: dict[str, bool] = {}
    for norm, period, followed in table.select("norm", "period", "followed").drop_nulls().iter_rows():
        if before.get(norm, followed) != followed:
            told.setdefault(norm, []).append(f"{'appeared' if followed else 'faded'} from {period}")
        before[norm] = followed
    return {norm: ", ".join(events) for norm, events in told.items()}
