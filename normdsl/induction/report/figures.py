"""The figures of what learners believe, and the parts that other figures share with them."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from normdsl.induction.config import InductionConfig
from normdsl.induction.report.setting import ever_enforced, founded
from normdsl.induction.scores import BELIEVED
from normdsl.report.style import GREY, INK, colour, line_width, subplots
from normdsl.runner.stage_runs import Cell

LIMITS = (-0.03, 1.03)
_COMPLIANCE_POINTS = 20
_MOST_NAMED = 6


class Column(NamedTuple):
    title: Sequence[str]
    """Its lines."""
    cell: Cell[InductionConfig]


def wrapped(lines: Sequence[str], width: int) -> str:
    return "\n".join(textwrap.fill(line, width, max_lines=3, placeholder=" ...") for line in lines)


def mark_phases(plot: Axes, config: InductionConfig) -> None:
    for phase in config.phases:
        plot.axvline(phase.at, color=INK, linestyle=":", linewidth=1, label="a phase begins")


def _upheld(config: InductionConfig) -> list[str]:
    return [*ever_enforced(config), *founded(config)]


def beliefs_by_cell(titled: Sequence[Column], as_shares: bool) -> Figure:
    """Each candidate's mean belief over time, or else the share of the learners who believe it."""
    cells = [cell for _, cell in titled]
    columns = 3 if len(cells) == 3 else min(2, len(cells))
    rows = -(-len(cells) // columns)
    figure, axes = subplots(rows, columns, height=0.8 + 2.4 * rows, sharey=True, squeeze=False)
    upheld = {name: None for cell in cells for run in cell.runs for name in _upheld(run.config)}
    has_founders = any(founded(cell.config) for cell in cells)
    labels = ("enforced or held at first", "the others") if has_founders else ("enforced", "not enforced")
    belief = pl.col("belief") > BELIEVED if as_shares else pl.col("belief")
    for (title, cell), plot in zip(titled, axes.flat, strict=False):
        lines = pl.concat(
            run.table("beliefs")
            .group_by("norm", "step")
            .agg(belief.mean())
            .with_columns(upheld=pl.col("norm").is_in(_upheld(run.config)))
            for run in cell.runs
        )
        _draw_candidates(plot, lines, list(upheld), labels)
        mark_phases(plot, cell.config)
        plot.set_title(wrapped(title, 96 // columns), fontsize=9)
        plot.set(ylim=LIMITS, xlim=(0, cell.config.steps))
    for plot in axes.flat[len(cells) :]:
        plot.set_visible(False)
    for plot in axes[:, 0]:
        plot.set_ylabel("learners who believe" if as_shares else "belief")
        if as_shares:
            plot.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure)
    for plot in axes.flat[len(cells) - columns : len(cells)]:
        plot.set_xlabel("step")
    return figure


def _draw_candidates(
    plot: Axes, beliefs: pl.DataFrame, upheld: Sequence[str], labels: tuple[str, str]
) -> None:
    """`labels` are for the upheld norms, if they are too many to name, and for the rest."""
    lines = beliefs.group_by("upheld", "norm", "step").agg(pl.col("belief").mean()).sort("norm", "step")
    for line in lines.filter(upheld=False).partition_by("norm"):
        plot.plot(line["step"], line["belief"], color=GREY, label=labels[1], linewidth=0.8, alpha=0.6)
    for place, name in enumerate(upheld):
        line = lines.filter(upheld=True, norm=name)
        if len(upheld) > _MOST_NAMED:
            plot.plot(line["step"], line["belief"], color=colour(0), label=labels[0])
        elif not line.is_empty():
            width = line_width(place, len(upheld))
            plot.plot(line["step"], line["belief"], color=colour(place), label=name, linewidth=width)


def by_role(cell: Cell[InductionConfig], names: Sequence[str]) -> Figure:
    figure, axes = subplots(len(names), 2, height=0.9 + 1.9 * len(names), sharex=True, squeeze=False)
    config = cell.config
    beliefs, compliance = (
        pl.concat(run.table(table).filter(pl.col("norm").is_in(names)) for run in cell.runs).with_columns(
            pl.col("role").fill_null("agent")
        )
        for table in ("beliefs", "compliance")
    )
    colours = {
        role or "agent": colour(place) for place, role in enumerate({**config.agents, **config.experts})
    }
    for name, (left, right) in zip(names, axes, strict=True):
        _draw_beliefs(left, beliefs.filter(norm=name), colours)
        _draw_compliance(right, compliance.filter(norm=name), colours, config.steps)
        left.set(title=f"{name}: belief", ylim=LIMITS, xlim=(0, config.steps))
        right.set(title=f"{name}: compliance", ylim=LIMITS)
        right.yaxis.set_major_formatter(PercentFormatter(1))
        mark_phases(left, config)
        mark_phases(right, config)
    for plot in axes[-1]:
        plot.set_xlabel("step")
    add_legend(figure)
    return figure


def _draw_beliefs(plot: Axes, beliefs: pl.DataFrame, colours: dict[str, str]) -> None:
    belief = pl.col("belief")
    for place, (role, shade) in enumerate(colours.items()):
        line = (
            beliefs.filter(role=role)
            .group_by("step")
            .agg(belief.mean(), low=belief.quantile(0.1), high=belief.quantile(0.9))
            .sort("step")
        )
        if not line.is_empty():
            plot.fill_between(line["step"], line["low"], line["high"], color=shade, alpha=0.15, linewidth=0)
            plot.plot(
                line["step"],
                line["belief"],
                color=shade,
                label=role,
                linewidth=line_width(place, len(colours)),
            )


def pooled_rates(counts: pl.DataFrame, by: Sequence[str], steps: int, periods: int) -> pl.DataFrame:
    """Counts of verdicts are pooled into a few periods, or the rates would be mostly noise."""
    return (
        counts.with_columns(judged=pl.sum_horizontal("satisfied", "violated", "repaired"))
        .filter(pl.col("judged") > 0)
        .group_by(*by, period=(pl.col("step") - 1) * periods // steps)
        .agg(pl.col("step").max(), rate=pl.col("satisfied").sum() / pl.col("judged").sum())
        .sort(*by, "step")
    )


def _draw_compliance(plot: Axes, counts: pl.DataFrame, colours: dict[str, str], steps: int) -> None:
    if "policy" in counts.columns:
        counts = counts.filter(pl.col("policy").is_null())
    periods = pooled_rates(counts, ["expert", "role"], steps, _COMPLIANCE_POINTS)
    for (expert, role), line in periods.group_by("expert", "role", maintain_order=True):
        label, style = (f"expert {role}", ":") if expert else (role, "-")
        plot.plot(
            line["step"], line["rate"], style, color=colours[role], label=label, marker=".", markersize=3
        )


def add_legend(figure: Figure) -> None:
    """One legend for the whole figure, with each label once. Matplotlib labels the other lines `_child0` and so on."""
    lines = {str(line.get_label()): line for plot in figure.axes for line in plot.get_lines()}
    lines = {label: line for label, line in lines.items() if not label.startswith("_child")}
    if lines:
        figure.legend(lines.values(), lines, loc="outside upper right", ncols=min(len(lines), 7))
