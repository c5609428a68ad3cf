"""The `cohort` stage: a table in; tables, metrics and the `field` stage's inputs out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import polars as pl

from normdsl.cohort import names
from normdsl.cohort.analysis import analyse
from normdsl.cohort.config import CohortConfig
from normdsl.cohort.data import warning
from normdsl.cohort.reader import header_names, load
from normdsl.cohort.synthetic import synthetic_cohort
from normdsl.diagnostics import listed, suggest
from normdsl.logs.tables import Table, read_table
from normdsl.runner.config.base import Invalid, Mixture
from normdsl.runner.stage_kind import StageContext, StageResult

_NARROWEST = 1e-6  # a constant control has no spread, and a `Mixture` must have some


def run(config: CohortConfig, context: StageContext) -> StageResult:
    loaded = load(_table(config, context.seed), config)
    controls = list(loaded.cohort.controls)
    control = None if config.control is None else _matching(config.control, controls)
    result = analyse(loaded.cohort, config, context.seed)
    tables = dict(result.tables)
    control = control or _most_moved(tables, config) or controls[0]
    if config.keep_cases:
        cases = pl.DataFrame({"case": loaded.ids, "period": result.period}).filter(pl.col("period") > 0)
        scores = pl.DataFrame({"control": controls * len(cases), "propensity": result.scores.ravel()})
        tables["cases"] = cases.select(pl.all().gather(pl.int_range(len(scores)) // len(controls))).hstack(
            scores
        )
    notes = [*loaded.notes, *result.notes]
    if config.table is None:
        notes.insert(
            0, warning("the cohort is synthetic: it holds no real patient, and its effects are planted")
        )
    values = {"control": control, **_mixtures(tables["projections"].filter(control=control))}
    settings = {"control": control, "compare": result.compared}
    return StageResult(_metrics(tables, control, config.alpha), tables, values, notes, settings=settings)


def _table(config: CohortConfig, seed: int) -> Table:
    if config.table is None:
        assert config.synthetic is not None
        return read_table(synthetic_cohort(seed, config.synthetic.cases))
    options = config.model_dump(include={"sheet", "encoding", "decimal", "date_format", "timezone"})
    return read_table(config.table, expect=header_names(config.columns), **options)


def _matching(name: str, controls: list[str]) -> str:
    found = names.matching(name, controls)
    if len(found) > 1:
        raise Invalid(f"`{name}` could be any of {listed(found)}", "control", "write the column's full name")
    if not found:
        known = names.labels(controls).values()
        advice = suggest(name, known, f"the controls are {listed(known)}")
        raise Invalid(f"the table has no control `{name}`", "control", advice)
    return found[0]


def _most_moved(tables: Mapping[str, pl.DataFrame], config: CohortConfig) -> str | None:
    changes = tables["rank_changes"]
    if config.effects is not None:
        changes = changes.filter(before=min(config.effects), after=max(config.effects))
    ordered = changes.sort(pl.col("rise", "mean_change").abs(), descending=True, maintain_order=True)
    return next(iter(ordered["control"]), None)


def _mixtures(projections: pl.DataFrame) -> dict[str, Any]:
    return {
        f"mixture.period{period}": Mixture(
            weights=tuple(part["weight"] / part["weight"].sum()),
            means=tuple(part["mean"]),
            sds=tuple(part["sd"].clip(_NARROWEST)),
        )
        for (period,), part in projections.group_by("period", maintain_order=True)
    }


def _metrics(tables: Mapping[str, pl.DataFrame], control: str, alpha: float) -> dict[str, float | None]:
    def by_period(name: str, table: pl.DataFrame, column: str) -> dict[str, float]:
        return {f"{name}.period{period}": value for period, value in table.select("period", column).rows()}

    def significant(name: str) -> int:
        return len(tables[name].filter(pl.col("p_adjusted") < alpha))

    metrics: dict[str, float | None] = {"cases": int(tables["periods"]["cases"].sum())}
    metrics["shifted_facts"] = significant("comparisons")
    if "effects" in tables:
        own = tables["net_effects"].filter(control=control)  # empty for a control that never varies
        metrics["findings"] = significant("effects")
        metrics |= {name: own[name].item() if len(own) else 0 for name in ("drivers", "net_effect")}
    ranked = tables["propensity"].filter(control=control)
    sizes = tables["mixtures"].group_by("period", maintain_order=True).len()
    return {
        **metrics,
        **by_period("cases", tables["periods"], "cases"),
        **by_period("components", sizes, "len"),
        **by_period("propensity", ranked, "mean"),
        **by_period("rank", ranked, "rank"),
    }
