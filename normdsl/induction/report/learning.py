"""The part of the report that is about learners: what they came to believe, by cell, by role and by norm."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

import polars as pl

from normdsl.induction.config import InductionConfig
from normdsl.induction.report.figures import Column, beliefs_by_cell, by_role
from normdsl.induction.report.setting import (
    at_the_end,
    enforcement,
    ever_enforced,
    founded,
    has_society_keys,
    is_left_to_peers,
)
from normdsl.induction.scores import BELIEVED
from normdsl.report.blocks import Block, Claim, Claims, Figure, Folded, Heading, Table
from normdsl.runner.stage_runs import Cell

_PAPER = "Multi-Agent Norm Perception and Induction in Distributed Healthcare"
_MOST_SHOWN = 4


def has_learners(cell: Cell[InductionConfig]) -> bool:
    return all("beliefs" in run.tables for run in cell.runs)


def can_settle(config: InductionConfig) -> bool:
    return not config.lifetime and not is_left_to_peers(config)


def beliefs(columns: Sequence[Column]) -> Figure:
    configs = [cell.config for _, cell in columns]
    as_shares = any(map(is_left_to_peers, configs))
    caption = "Mean belief in each candidate, over runs and over the learners of every role."
    if as_shares:
        caption = (
            f"The share of the learners of every role whose belief in each candidate is over {BELIEVED}, "
            "as a mean over runs."
        )
    if any(map(founded, configs)):
        caption += " Norms that are ever enforced, or that some hold at first, are in colour."
    elif any(map(ever_enforced, configs)):
        caption += " Norms that are ever enforced are in colour."
    return Figure("beliefs", beliefs_by_cell(columns, as_shares), caption)


def _median(cell: Cell[InductionConfig], metric: str, missing: float = float("nan")) -> float:
    return statistics.median(missing if value is None else value for value in cell.metric(metric))


def _median_step(cell: Cell[InductionConfig], metric: str) -> str:
    step = _median(cell, metric, missing=float("inf"))
    return "never" if step == float("inf") else f"step {step:,.0f}"


def _runs_with(cell: Cell[InductionConfig], metric: str) -> str:
    return _runs(cell, sum(value == 1 for value in cell.metric(metric)))


def _runs(cell: Cell[InductionConfig], count: int) -> str:
    return f"{count} of {len(cell.runs)} runs" if len(cell.runs) > 1 else "yes" if count else "no"


def headline(cell: Cell[InductionConfig]) -> dict[str, str | float | None]:
    median = " (median)" if len(cell.runs) > 1 else ""
    if is_left_to_peers(cell.config):
        return _peers_headline(cell, median)
    return {
        "found the exact set": _runs_with(cell, "exact"),
        **({f"settled{median}": _median_step(cell, "settled")} if can_settle(cell.config) else {}),
        f"strongest false belief{median}": f"{_median(cell, 'best_other'):.2f}",
    }


def _peers_headline(cell: Cell[InductionConfig], median: str) -> dict[str, str | float | None]:
    """Where agents keep norms up themselves, a belief in one that the world does not enforce is no error."""
    first = founded(cell.config)
    items: dict[str, str | float | None] = {}
    if at_the_end(cell.config).enforced:
        items["found the enforced norms"] = _runs_with(cell, "recall")
    for name in first[:_MOST_SHOWN]:
        items[f"believe {name}{median}"] = f"{_median(cell, f'believers.{name}'):.0%}"
    others = []
    for run in cell.runs:
        upheld = {*first, *(norm.name for norm in at_the_end(run.config).enforced)}
        names = [norm.name for norm in run.config.candidates if norm.name not in upheld]
        others.append([run.metrics[f"believers.{name}"] or 0 for name in names])
    other = "other " if items else ""
    # A norm takes hold in some runs and not at all in the rest, so a median would hide it.
    spread = [sum(share > 0.5 for share in shares) for shares in others]
    strongest = max(max(shares, default=0) for shares in others)
    in_runs = highest = ""
    if len(cell.runs) > 1 and any(spread):
        in_runs = f", in {_runs(cell, sum(map(bool, spread)))}"
    if len(cell.runs) > 1:
        highest = " (highest run)"
    up_to = "up to " if len(set(spread) - {0}) > 1 else ""
    return items | {
        f"{other}norms that most believe": f"{up_to}{max(spread)}{in_runs}",
        f"believe the commonest {other}norm{highest}": f"{strongest:.0%}",
    }


def details(cell: Cell[InductionConfig], suffix: str) -> Iterator[Block]:
    norms = _norms(cell)
    upheld = (pl.col("enforced") != "no") | pl.col("norm").is_in(founded(cell.config))
    shown = norms.filter(upheld).head(_MOST_SHOWN)["norm"].to_list() or [norms["norm"][0]]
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
    if not cell.config.sees_everyone:
        caption += " Its neighbours' moves are not counted."
    notable = upheld | (pl.col("belief") >= 0.3) | (pl.len() <= 10)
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
    rows = [(run, name) for run in cell.runs for name in run.table("norms")["norm"]]
    enforced = pl.col("enforced")
    return (
        cell.table("norms")
        .with_columns(
            compliance=pl.Series(
                [run.metrics.get(f"compliance.{name}") for run, name in rows], dtype=pl.Float64
            ),
            enforced=pl.Series([enforcement(run.config, name) for run, name in rows]),
        )
        .group_by("norm", maintain_order=True)
        .agg(
            pl.col("norm").first().replace_strict(titles).alias("says"),
            pl.when(enforced.n_unique() == 1).then(enforced.first()).otherwise(pl.lit("in some runs")),
            pl.col("belief", "compliance", "occasions").mean(),
            pl.col("conclusion").mode().sort().first(),
        )
        .sort(pl.col("enforced") == "no", -pl.col("belief").round(3), nulls_last=True, maintain_order=True)
    )


def _is_the_papers_experiment(config: InductionConfig) -> bool:
    enforced = {(norm.name, norm.source) for norm in config.enforced}
    whole = config.learner == "published" and config.practises and config.watches and config.smoothing
    as_set = config.temperature == 5 and not any(config.experts.values()) and not has_society_keys(config)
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
