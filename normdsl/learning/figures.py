"""What is reported of each norm. The verdicts are those of `check`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from normdsl.evaluate import bits
from normdsl.evaluate.batch import Evaluator
from normdsl.evaluate.bits import Bits
from normdsl.evaluate.breakdown import totals
from normdsl.evaluate.judge import judge
from normdsl.learning.settings import FEWEST_OCCASIONS, Settings
from normdsl.logs.histories import Histories
from normdsl.semantics.core import DAY
from normdsl.semantics.model import Clock, Norm, Verdict
from normdsl.semantics.show import show_time

_COUNTS = {
    "norm": pl.String,
    **dict.fromkeys(["group", *map(str, Verdict), "met_elsewhere", "steps_elsewhere"], pl.Int64),
}


def rates(norms: Iterable[Norm], evaluator: Evaluator, groups: Sequence[Bits]) -> pl.DataFrame:
    """For each norm and each group of steps, by its place: the verdicts, the rate and its interval.

    `elsewhere` is how often the requirement holds where the condition does not.
    """
    rows = []
    for norm in norms:
        verdicts = judge(norm, evaluator).verdicts.values()
        outside, (met, unmet) = evaluator.truth(norm.condition).false, evaluator.truth(norm.requirement)
        sets = (*verdicts, outside & met, outside & (met | unmet))
        rows += [
            (norm.name, place, *(bits.count(one & group) for one in sets))
            for place, group in enumerate(groups)
        ]
    table = totals(pl.DataFrame(rows, _COUNTS, orient="row"), "group", any_case=False)
    return table.with_columns(
        occasions=pl.sum_horizontal("satisfied", "violated", "repaired"),
        elsewhere=pl.col("met_elsewhere") / pl.col("steps_elsewhere").replace(0, None),
    ).drop("met_elsewhere", "steps_elsewhere")


def even_cuts(histories: Histories, periods: int) -> list[int]:
    """Where to cut a log into periods of equal length: at midnights, if they are long enough."""
    first, last = int(histories.time.min()), int(histories.time.max())
    unit = DAY if histories.clock is Clock.TIMESTAMPS and last - first > 10 * periods * DAY else 1
    return [(first + (last - first + 1) * cut // periods) // unit * unit for cut in range(1, periods)]


def periods_of(histories: Histories, cuts: Sequence[int]) -> dict[str, Bits]:
    """The steps of each period, by when it starts."""
    starts = [int(histories.time.min()), *cuts]
    labels = [show_time(start, histories.clock) for start in starts]
    dates = [label.partition(" ")[0] for label in labels]
    if all(cut % DAY == 0 for cut in cuts) and len(set(dates)) == len(dates):
        labels = dates
    period = np.searchsorted(cuts, histories.time, side="right")
    return {label: bits.pack(period == place) for place, label in enumerate(labels)}


def by_period(
    norms: Sequence[Norm], evaluator: Evaluator, periods: Mapping[str, Bits], settings: Settings
) -> pl.DataFrame:
    """`followed` is null where a period has too few occasions, or a rate too near the line, to tell."""
    least = pl.max_horizontal(
        settings.min_compliance, pl.col("elsewhere").fill_null(0) + settings.least_raw_lift
    )
    clear = (pl.col("occasions") >= FEWEST_OCCASIONS) & ((pl.col("rate") >= least) | (pl.col("high") < least))
    return rates(norms, evaluator, list(periods.values())).select(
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
