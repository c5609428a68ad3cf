"""The part of the report that is about learners: what they came to believe, by cell, by role and by norm."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

import polars as pl

from normdsl.induction.config import InductionConfig
from normdsl.induction.report.figures import beliefs_by_cell, by_role
from normdsl.report.blocks import Block, Claim, Claims, Figure, Folded, Heading, Table
from normdsl.runner.stage_runs import Cell

_PAPER = "Multi-Agent Norm Perception and Induction in Distributed Healthcare"


def has_learners(cell: Cell[InductionConfig]) -> bool:
    return all("beliefs" in run.tables for run in cell.runs)


def beliefs(cells: Sequence[Cell[InductionConfig]]) -> Figure:
    caption = (
        "Mean belief in each candidate, over runs and over the learners of every role. "
        "Enforced norms are in colour."
    )
    return Figure("beliefs", beliefs_by_cell(cells), caption)


def _median(cell: Cell[InductionConfig], metric: str, missing: float = float("nan")) -> float:
    return statistics.median(missing if value is None else value for value in cell.metric(metric))


def _median_step(cell: Cell[InductionConfig], metric: str) -> str:
    step = _median(cell, metric, missing=float("inf"))
    return "never" if step == float("inf") else f"step {step:,.0f}"


def headline(cell: Cell[InductionConfig]) -> dict[str, str | float | None]:
    exact = sum(value == 1 for value in cell.metric("exact"))
    several = len(cell.runs) > 1
    median = " (median)" if several else ""
    return {
        "found the exact set": f"{exact} of {len(cell.runs)} runs" if several else "yes" if exact else "no",
        f"settled{median}": _median_step(cell, "settled"),
        f"strongest false belief{median}": f"{_median(cell, 'best_other'):.2f}",
    }


def details(cell: Cell[InductionConfig], suffix: str) -> Iterator[Block]:
    norms = _norms(cell)
    shown = norms.filter(pl.col("enforced") != "no").head(4)["norm"].to_list() or [norms["norm"][0]]
    caption = (
        "Belief and compliance by role. A band spans the middle 80% of the learners of all runs. Choice is "
        "random, so at a high temperature even an agent who is sure of a norm often breaks it."
    )
    yield Heading("By role")
    yield Figure(f"roles{suffix}", by_role(cell, shown), caption)
    yield Heading("The norms at the last step")
    formats = {"belief": ".3f", "compliance": ".0%", "occasions": ",.0f"}
    caption = (
        "Belief is the mean over the learners whom the norm concerns; compliance is theirs over the last "
        "fifth of the run; occasions are those on which it applied within one learner's evidence."
    )
    notable = (pl.col("enforced") != "no") | (pl.col("belief") >= 0.3) | (pl.len() <= 10)
    if not (leading := norms.filter(notable)).is_empty():
        yield Table(leading, caption, formats)
    if not (others := norms.filter(~notable)).is_empty():
        summary = f"{len(others)} candidates that are neither enforced nor believed"
        yield Folded(summary, [Table(others, formats=formats)])
    if _is_the_papers_experiment(cell.config):
        yield Heading("Beside the paper")
        yield _claims(cell)


def _norms(cell: Cell[InductionConfig]) -> pl.DataFrame:
    titles = {norm.name: norm.title or "" for run in cell.runs for norm in run.config.norms}
    rates = [
        run.metrics.get(f"compliance.{name}") for run in cell.runs for name in run.table("norms")["norm"]
    ]
    enforced = pl.col("enforced")
    return (
        cell.table("norms")
        .with_columns(compliance=pl.Series(rates, dtype=pl.Float64))
        .group_by("norm", maintain_order=True)
        .agg(
            pl.col("norm").first().replace_strict(titles).alias("says"),
            pl.when(enforced.all())
            .then(pl.lit("yes"))
            .when(enforced.any())
            .then(pl.lit("in some runs"))
            .otherwise(pl.lit("no"))
            .alias("enforced"),
            pl.col("belief", "compliance", "occasions").mean(),
            pl.col("conclusion").mode().sort().first(),
        )
        .sort(pl.col("enforced") == "no", -pl.col("belief").round(3), nulls_last=True, maintain_order=True)
    )


def _is_the_papers_experiment(config: InductionConfig) -> bool:
    enforced = {(norm.name, norm.source) for norm in config.enforced}
    whole = config.learner == "published" and config.practises and config.watches and config.smoothing
    as_set = config.temperature == 5 and not any(config.experts.values())
    return whole and as_set and enforced == {("N1", "Table 3"), ("N2", "Table 3")}


def _claims(cell: Cell[InductionConfig]) -> Claims:
    n1, n2, other = (_median(cell, name) for name in ("belief.N1", "belief.N2", "best_other"))
    jump = max(value or 0 for value in cell.metric("largest_jump"))
    claims = [
        Claim("Belief in N1 (Table C.1)", "0.8667", f"{n1:.4f}", n1 >= 0.8667),
        Claim("Belief in N2 (Table C.1)", "0.8023", f"{n2:.4f}", n2 >= 0.8023),
        Claim("The strongest control (Table C.1)", "0.2989", f"{other:.4f}", other <= 0.2989),
        *(
            Claim(
                f"{name} is learnt (Figure 7), read as a belief of 0.8",
                "in about 1,500 steps",
                _median_step(cell, f"reached.{name}"),
                _median(cell, f"reached.{name}", missing=float("inf")) <= 1500,
            )
            for name in ("N1", "N2")
        ),
        Claim("Beliefs move smoothly (Figure 7)", "no steps", f"largest jump {jump:.4f}", jump <= 0.01),
    ]
    caption = (
        f"Medians of these runs beside “{_PAPER}”; doing better counts as agreeing. The paper leaves parts "
        "of its learner open, and the readings used here were chosen because they reach its figures."
    )
    return Claims(claims, caption)
