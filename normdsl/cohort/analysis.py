"""The whole cohort analysis, from a cohort to tidy tables."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl

from normdsl.cohort import comparisons, mixtures, periods, propensity
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import Cohort, Floats, Ints, first_twins, is_constant, matrix, note, warning
from normdsl.diagnostics import Diagnostic, listed


@dataclass(frozen=True)
class Analysis:
    """`period` has an entry for each of the cohort's cases, and `scores` a row for each that is in one."""

    period: Ints
    scores: Floats
    compared: list[tuple[int, int]]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[Diagnostic] = field(default_factory=list)


def analyse(cohort: Cohort, config: CohortConfig, seed: int) -> Analysis:
    """Sort the cases into periods, and find the propensities, the facts' shifts and effects, and the mixtures.

    The tables hold aggregates only. The seed decides the mixtures' starts and the forests' samples.
    """
    notes: list[Diagnostic] = []
    every_period = periods.assign(cohort, config, notes)
    cohort, period = cohort.of_cases(every_period > 0), every_period[every_period > 0]
    cohort = _without_redundant_facts(cohort, config.published, notes)
    scores = propensity.propensities(cohort, config.published)
    treated = np.maximum.reduceat(matrix(cohort.controls), cohort.starts)
    ranked = propensity.rankings(scores, treated, period, list(cohort.controls))

    pairs = list(pairwise(np.unique(period).tolist()) if config.compare is None else config.compare)
    pairs = list(dict.fromkeys(pairs if config.effects is None else [*pairs, config.effects]))
    result = Analysis(every_period, scores, pairs, periods.tables(cohort, period, config), notes)
    result.tables.update(propensity=ranked, rank_changes=propensity.rank_changes(ranked))
    _add_comparisons(result, cohort, period, config)
    if config.effects is not None:
        _add_effects(result, cohort, period, config.effects, config, seed)
    _add_mixtures(result, list(cohort.controls), period, config, seed)
    return replace(result, notes=list(dict.fromkeys(notes)))


def _without_redundant_facts(cohort: Cohort, published: bool, notes: list[Diagnostic]) -> Cohort:
    """Drop constant facts, and unless `published` duplicates too: they would only dilute the adjusted p-values."""
    facts = {name: values for name, values in cohort.facts.items() if not is_constant(values)}
    if constant := [name for name in cohort.facts if name not in facts]:
        notes.append(warning(f"left out as constant: {listed(constant)}"))
    for name, first in first_twins(facts).items():
        if name != first:
            fate = "`published` counts both" if published else "it is left out"
            notes.append(warning(f"`{name}` is a duplicate of `{first}`; {fate}"))
            if not published:
                del facts[name]
    static = {name: values for name, values in cohort.static_facts.items() if name in facts}
    dynamic = {name: values for name, values in cohort.dynamic_facts.items() if name in facts}
    return replace(cohort, static_facts=static, dynamic_facts=dynamic)


def _add_mixtures(
    result: Analysis, controls: list[str], period: Ints, config: CohortConfig, seed: int
) -> None:
    parts: dict[str, list[pl.DataFrame]] = {}
    for number in np.unique(period).tolist():
        found = mixtures.fit(result.scores[period == number], controls, number, config, seed)
        result.notes.extend(found.notes)
        for name, table in mixtures.tables(found, controls, config.min_cases).items():
            parts.setdefault(name, []).append(
                table.select(pl.lit(number, pl.Int64).alias("period"), pl.all())
            )
    result.tables.update({name: pl.concat(tables) for name, tables in parts.items()})
    if tiny := result.tables["selection"].filter("tiny")["period"].unique().sort().to_list():
        where = ", ".join(map(str, tiny))
        message = f"fits with a component too small to have a covariance were passed over in periods: {where}"
        result.notes.append(note(message))
    if hidden := result.tables["mixtures"]["mean"].null_count():
        message = f"components of under {config.min_cases} cases, which show only their weight: {hidden}"
        result.notes.append(note(message, "their means would give patients away; see `min_cases`"))


def _add_comparisons(result: Analysis, cohort: Cohort, period: Ints, config: CohortConfig) -> None:
    pairs = result.compared
    table = result.tables["comparisons"] = comparisons.compare(cohort, period, pairs, config.min_cases)
    for before, after in pairs:
        compared = set(table.filter(before=before, after=after)["fact"])
        if missing := [name for name in cohort.facts if name not in compared]:
            message = f"too few values to compare periods {before} and {after}: {listed(missing)}"
            result.notes.append(warning(message))


def _add_effects(
    result: Analysis, cohort: Cohort, period: Ints, pair: tuple[int, int], config: CohortConfig, seed: int
) -> None:
    from normdsl.cohort import effects  # loads numba, which nothing else here needs

    before, after = pair
    inside = np.isin(period, pair)
    both = cohort.of_cases(inside)
    found = effects.effects(both, (period[inside] == after)[both.case], config, seed, result.notes)
    shifts = result.tables["comparisons"].filter(before=before, after=after)
    terms = effects.contributions(found, shifts, both.facts, config)
    change = result.scores[period == after].mean(axis=0) - result.scores[period == before].mean(axis=0)
    changes = pl.DataFrame({"control": list(cohort.controls), "mean_change": change})
    net = effects.net_effects(found, terms, changes, config.alpha)
    result.tables.update(effects=found, contributions=terms, net_effects=net)
