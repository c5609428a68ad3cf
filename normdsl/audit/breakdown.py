"""Verdicts as tables: one row each, or counted by a column or by period."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from normdsl.audit.counts import tallied
from normdsl.audit.parts import Audits, Part, each_part, each_reading
from normdsl.audit.rates import wilson
from normdsl.audit.standing import Standing, standing
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Floats, Indices
from normdsl.evaluate.batch.judge import VERDICTS
from normdsl.language.analysis.guards import guards
from normdsl.language.core import DAY, SECOND, Type, Var
from normdsl.language.model import Clock, Norm, NormSet, fold
from normdsl.logs.doubts import Reading
from normdsl.logs.histories import Histories, Labels

MOST_PERIODS = 40
BINDING = "binding."
"""What comes before a variable's name, in the name of its column."""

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

_FIGURES = ("rate", "low", "high", "rate_min", "rate_max", "rated", "too_recent", "recent_breaches")

# The group of each of some occasions, from their steps and times.
GroupOf = Callable[[Histories, Indices, Indices], pl.Series]


def verdict_table(norms: NormSet, zone: str | None, audits: Audits) -> pl.DataFrame:
    names, columns = pl.Enum([norm.name for norm in norms]), _binding_columns(norms)

    def rows(norm: Norm, part: Part) -> pl.DataFrame:
        judgement = part.judge(norm)
        codes = judgement.codes()
        occasions = np.flatnonzero(codes)
        time = pl.Series(judgement.time[occasions])
        bound = {
            variable.name: _spelt(variable, values, part.histories)
            for (variable, _), values in zip(norm.variables, judgement.bound(norm, occasions).T, strict=True)
        }
        return pl.select(
            norm=pl.repeat(norm.name, len(occasions), dtype=names),
            agent=agent_of(part.histories, judgement.steps(occasions), judgement.time[occasions]),
            time=time.cast(pl.Datetime("us", zone)) if part.histories.clock is Clock.TIMESTAMPS else time,
            verdict=pl.Series(_NAMES, dtype=pl.Enum(_NAMES)).gather(codes[occasions] - 1),
        ).with_columns(
            bound.get(name, pl.lit(None)).cast(kind).alias(BINDING + name) for name, kind in columns.items()
        )

    return pl.concat([frame for frames in each_part(norms, audits, rows).values() for frame in frames])


def _binding_columns(norms: NormSet) -> dict[str, type[pl.DataType]]:
    """The variables of the norms' heads. One that is a text in any norm is a text in all."""
    variables = [head.variable for norm in norms for head in norm.variables]
    texts = {variable.name for variable in variables if variable.type is Type.TEXT}
    return {variable.name: pl.String if variable.name in texts else pl.Float64 for variable in variables}


def _spelt(variable: Var, values: Floats, histories: Histories) -> pl.Series:
    """A variable's values as the log spells them."""
    column = pl.Series(values, nan_to_null=True)
    return histories.spellings(column.cast(pl.Int64)) if variable.type is Type.TEXT else column


def grouped(
    norms: NormSet, readings: Mapping[str, Sequence[Reading]], name: str, grouping: GroupOf, audits: Audits
) -> pl.DataFrame:
    """Counts by norm, reading and group, for each part of a file. `readings` are those of the whole log."""
    names = pl.Enum([norm.name for norm in norms])

    def counted(norm: Norm, part: Part) -> pl.DataFrame:
        histories, labels, place = part.histories, None, None
        if isinstance(grouping, ByLabel) and (place := grouping.place_in_head(norm)) is None:
            labels = grouping.labels(histories)

        def groups(steps: Indices, times: Indices, bound: Floats) -> pl.Series:
            if place is None:
                return grouping(histories, steps, times).alias(name)
            values = _spelt(variable := norm.variables[place].variable, bound[:, place], histories)
            is_text = variable.type is Type.TEXT
            return (values if is_text else values.cast(pl.String).str.strip_suffix(".0")).alias(name)

        return _counted(norm, standing(norm, part, None if labels is None else labels.codes), name, groups)

    frames = []
    for norm, found in each_reading(norms, audits, counted).items():
        own = reduce(operator.or_, found)
        for reading in readings[norm]:
            labels = {"norm": pl.lit(norm, names), "reading": pl.lit(int(reading))}
            frames += [frame.with_columns(**labels) for frame in found[reading & own]]
    return pl.concat(frames)


def _counted(
    norm: Norm, stands: Standing, name: str, groups: Callable[[Indices, Indices, Floats], pl.Series]
) -> pl.DataFrame:
    judgement = stands.judgement
    codes = judgement.codes()
    sets = {
        label: np.zeros(len(codes), bool) if where is None else bits.unpack(where, len(codes))
        for label, where in {
            "too_recent": stands.too_recent,
            "recent_breaches": stands.recent_breaches,
            "kept": stands.kept,
            "broken": stands.broken,
            "either_way": stands.either_way,
        }.items()
    }
    occasions = np.flatnonzero(codes | sets["either_way"])
    rows = pl.DataFrame(
        {"code": codes[occasions], **{label: flags[occasions] for label, flags in sets.items()}}
    )
    rows = rows.with_columns(
        groups(judgement.steps(occasions), judgement.time[occasions], judgement.bound(norm, occasions))
    )
    verdicts = {verdict: (pl.col("code") == code).sum() for code, verdict in enumerate(_NAMES, 1)}
    tally = tallied(pl.sum("kept"), pl.sum("broken"), pl.sum("either_way"))
    counts = rows.group_by(name).agg(pl.sum("too_recent", "recent_breaches"), **verdicts, **tally)
    counts = counts.with_columns(pl.exclude(name).cast(pl.Int64))
    if stands.swings is None:
        return counts
    moments = stands.swings.moments
    bounds = pl.DataFrame(stands.swings.bounds).cast(pl.Int64)
    bounds = bounds.with_columns(groups(moments.steps, moments.time, moments.binding))
    return pl.concat([counts, bounds.group_by(name).sum()], how="diagonal")


def totals(counts: pl.DataFrame, name: str, any_case: bool) -> pl.DataFrame:
    """The parts' counts added up, with the rate, its 95% Wilson interval, and its range under all readings."""
    if any_case:
        labels = counts[name].drop_nulls().unique().sort().to_list()
        spellings = {fold(label): label for label in reversed(labels)}
        counts = counts.with_columns(
            pl.col(name).replace({label: spellings[fold(label)] for label in labels})
        )

    def share(which: str = "") -> pl.Expr:
        return pl.col(f"kept{which}") / pl.sum_horizontal(f"kept{which}", f"broken{which}").replace(0, None)

    extremes, rated = (share("_at_worst"), share("_at_best")), pl.col("kept") + pl.col("broken")
    low, high = wilson(share(), rated)
    return (
        counts.group_by("norm", name, "reading")
        .sum()
        .with_columns(
            rate_min=pl.min_horizontal(extremes).min().over("norm", name),
            rate_max=pl.max_horizontal(extremes).max().over("norm", name),
        )
        .filter(pl.col("reading") == 0, pl.sum_horizontal(_NAMES) > 0)
        .sort("norm", name, nulls_last=True)
        .with_columns(pl.col("norm").cast(pl.String), rate=share(), low=low, high=high, rated=rated)
        .select("norm", name, *_NAMES, *_FIGURES)
    )


def agent_of(histories: Histories, steps: Indices, times: Indices) -> pl.Series:
    return histories.agents.cast(pl.String).gather(np.searchsorted(histories.starts, steps, "right") - 1)


@dataclass(frozen=True)
class ByLabel:
    """By a column's value at the occasion's step, or by role."""

    column: str | None

    def place_in_head(self, norm: Norm) -> int | None:
        """Which of a norm's variables this column binds, if any. One that is bound at the judged step comes first.

        Its values are the groups then, since a step may have several.
        """
        if self.column is None or norm.vocabulary is None:
            return None
        actions, found = norm.vocabulary.actions, []
        for place, (variable, _) in enumerate(norm.variables):
            own = guards(norm.condition, variable) or ()
            columns = {
                fold(parameter.column)
                for event, _ in own
                for argument, parameter in zip(event.arguments, actions[event.name].parameters, strict=False)
                if argument is variable
            }
            if columns == {fold(self.column)}:
                found.append((any(guard.legs for guard in own), place))
        return min(found)[1] if found else None

    def labels(self, histories: Histories) -> Labels | None:
        return histories.roles if self.column is None else histories.columns[self.column]

    def __call__(self, histories: Histories, steps: Indices, times: Indices) -> pl.Series:
        if (labels := self.labels(histories)) is None:
            return pl.repeat(None, len(steps), dtype=pl.String, eager=True)
        return pl.Series([None, *labels.names], dtype=pl.String).gather(
            labels.codes[steps].astype(np.int64) + 1
        )


def period_of(clock: Clock, span: int) -> GroupOf:
    """By the start of the round period that an occasion falls in, on the clock that the log was written by.

    An occasion with a stray time falls in none.
    """
    widths = (width * 10**power for power in range(17) for width in (1, 2, 5))
    width = next(width for width in widths if span < width * MOST_PERIODS)
    unit = next((unit for unit, days in _PERIOD_DAYS.items() if span < days * DAY * MOST_PERIODS), "5y")

    def grouping(histories: Histories, steps: Indices, times: Indices) -> pl.Series:
        if clock is not Clock.TIMESTAMPS:
            periods = pl.Series(times // width * width)
        else:
            local = times if histories.offset is None else times + histories.offset[steps] * np.int64(SECOND)
            periods = pl.Series(local).cast(pl.Datetime("us")).dt.truncate(unit)
        return periods.set(pl.Series(histories.are_stray(times)), None) if histories.usual else periods

    return grouping
