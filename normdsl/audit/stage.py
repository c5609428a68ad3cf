"""The `check` stage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from normdsl.audit.check import check
from normdsl.audit.config import CheckConfig
from normdsl.audit.explain import Explanation
from normdsl.audit.options import CheckKeywords
from normdsl.audit.result import CheckResult
from normdsl.logs.log import read_log
from normdsl.logs.options import LogKeywords
from normdsl.runner.config.option_keys import keywords_of
from normdsl.runner.stage_kind import StageContext, StageResult

MOST_SAMPLED_NORMS = 50

_SAMPLES = {
    **dict.fromkeys(["norm", "agent"], pl.String),
    **dict.fromkeys(["step", "steps"], pl.Int64),
    **dict.fromkeys(["time", "actions", "states", "verdict", "reason"], pl.String),
}


def run(config: CheckConfig, context: StageContext) -> StageResult:
    norms = context.norms.with_norms(config.metric_norms(context.norms))
    log = read_log(config.log, norms=norms, **keywords_of(config, LogKeywords))
    options = keywords_of(config, CheckKeywords)
    result = check(norms, log, jobs=context.jobs, **options)
    metrics: dict[str, float | None] = {"agents": result.agents, "steps": result.steps}
    # A misspelt name must not let an `expect` pass.
    metrics["violations"] = None if result.misspelt else int(result.summary["violated"].sum())
    columns = [name.removesuffix(".NORM") for name in config.METRICS if name.endswith(".NORM")]
    for row in result.summary.iter_rows(named=True):
        trusted = row["name"] not in result.misspelt
        metrics |= {f"{column}.{row['name']}": row[column] if trusted else None for column in columns}
    tables = check_tables(result, config.samples, options["by"], config.identify)
    if config.verdicts:
        tables["verdicts"] = result.verdicts
    return StageResult(
        metrics,
        tables,
        {"coverage": result.coverage},
        result.notes,
        settings={"norms": [norm.name for norm in norms]},
    )


def check_tables(
    result: CheckResult, samples: int, by: Sequence[str] = (), identify: bool = False
) -> dict[str, pl.DataFrame]:
    """All that a report shows of a check, with `samples` timelines for each of the most violated norms.

    Groups are by role and by each column that was read for the check. `by` may add `agent`. Nothing else
    names an agent, unless the timelines may `identify` theirs.
    """
    over_time = result.over_time().with_columns(pl.col("norm").cast(pl.String))
    no_groups = over_time.clear().rename({"period": "group"}).with_columns(column=pl.lit(""))
    columns = dict.fromkeys([*result.columns, *by])
    groups = [no_groups, *(result.by(column).with_columns(column=pl.lit(column)) for column in columns)]
    labels = pl.col("norm", "column", "group").cast(pl.String)
    worst = result.summary.filter(pl.col("violated") > 0).sort(
        "violated", descending=True, maintain_order=True
    )
    sampled = (
        result.samples(worst["name"].head(MOST_SAMPLED_NORMS).to_list(), samples, identify) if samples else {}
    )
    steps = [
        row for explanations in sampled.values() for sample in explanations for row in timeline_rows(sample)
    ]
    return {
        "norms": norms_table(result),
        "over_time": over_time,
        "groups": pl.concat(part.select(labels, *over_time.columns[2:]) for part in groups),
        "samples": pl.DataFrame(steps, _SAMPLES, orient="row"),
    }


def norms_table(result: CheckResult) -> pl.DataFrame:
    misspelt = [result.misspelt.get(name) for name in result.summary["name"]]
    causes = [list(map(str, one.causes)) for one in result.compliance.values()]
    return result.summary.with_columns(
        misspelt=pl.Series(misspelt, dtype=pl.String), doubts=pl.Series(causes, dtype=pl.List(pl.String))
    )


def timeline_rows(sample: Explanation) -> Iterator[dict[str, str | int | None]]:
    before, after = sample.omitted
    place = sample.norm.name, sample.agent
    for number, step in enumerate(sample.steps, before + 1):
        states = ", ".join(f"{name} = {value}" for name, value in step.states.items())
        told = step.time, ", ".join(step.actions), states, step.verdict and step.verdict.value, step.reason
        yield dict(zip(_SAMPLES, (*place, number, before + len(sample.steps) + after, *told), strict=True))
