"""A game over time: a column for each cell, and a row for each state, for welfare and for each norm."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from normdsl.induction.config import InductionConfig
from normdsl.induction.report.figures import LIMITS, Column, add_legend, mark_phases, pooled_rates, wrapped
from normdsl.induction.report.setting import enforcement, ever_enforced
from normdsl.language.core import Type
from normdsl.language.model import NormSet
from normdsl.report.style import COLOURS, GREY, INK, colour, line_width, subplots
from normdsl.runner.stage_runs import Cell

MOST_STATES, MOST_NORMS = 6, 4
_MOST_COLUMNS = 4
_PERIODS = 40
_OTHER_VALUES = "(others)"
_STATUS = {"yes": "enforced", "no": "not enforced", "in some phases": "enforced in some phases"}


def measured(cells: Sequence[Cell[InductionConfig]]) -> list[str]:
    """The norms that some cell ever enforces, or judges."""
    names = ((*ever_enforced(cell.config), *(norm.name for norm in cell.config.judged)) for cell in cells)
    return list({name: None for of_cell in names for name in of_cell})


def over_time(titled: Sequence[Column], scope: NormSet) -> Iterator[Figure]:
    """A figure for every few columns. A row has the same scale in all of them."""
    cells = [cell for _, cell in titled]
    states = [state.name for state in scope.world.states][:MOST_STATES] if scope.world else []
    norms = measured(cells)[:MOST_NORMS]
    labels = [*states, "welfare", *(f"{name}\ncompliance" for name in norms)]
    sheets = -(-len(cells) // _MOST_COLUMNS)
    width = -(-len(cells) // sheets)
    figures, columns = [], []
    for _ in range(sheets):
        figure, axes = subplots(
            len(labels), width, height=1 + 1.35 * len(labels), sharex="col", squeeze=False
        )
        figure.set_layout_engine("constrained", wspace=0.05)
        figures.append(figure)
        columns += list(axes.T)

    welfare = [_with_teams(cell.table("welfare")) for cell in cells]
    teams = list({team: None for table in welfare for team in table["team"].unique(maintain_order=True)})
    means = [cell.table("states") for cell in cells]
    for place, (cell, column) in enumerate(zip(cells, columns, strict=False)):
        for name, plot in zip(states, column, strict=False):
            kind = scope.vocabulary.states[name].type
            if kind is Type.TEXT:
                values = _commonest(pl.concat(means).filter(state=name))
                _draw_text(plot, means[place].filter(state=name), values, legend=place % width == 0)
            else:
                _draw_number(plot, means[place].filter(state=name), is_share=kind is Type.BOOL)
        _draw_welfare(column[len(states)], welfare[place], teams, cell.config.steps)
        _draw_compliance(dict(zip(norms, column[len(states) + 1 :], strict=True)), cell, teams)
        for plot in column:
            mark_phases(plot, cell.config)
        column[0].set_title(wrapped(titled[place].title, 90 // width), loc="left", fontsize=9)
        column[-1].set(xlabel="step", xlim=(0, cell.config.steps))
        column[-1].xaxis.set_major_locator(MaxNLocator(4, integer=True))

    for label, *plots in zip(labels, *columns, strict=True):
        lows, highs = zip(*(plot.get_ylim() for plot in plots[: len(cells)]), strict=True)
        for place, plot in enumerate(plots):
            plot.set(ylim=(min(lows), max(highs)), visible=place < len(cells))
            plot.tick_params(labelleft=place % width == 0)
            if place % width == 0:
                plot.set_ylabel(textwrap.fill(label, 20, replace_whitespace=False), fontsize=9)
    for figure in figures:
        figure.align_ylabels()
        if len(teams) > 1 or any(cell.config.phases for cell in cells):
            add_legend(figure)
        yield figure


def _with_teams(table: pl.DataFrame) -> pl.DataFrame:
    """Names each row's `team`, such as `expert Fisher`."""
    kind = pl.when("expert").then(pl.lit("expert")).otherwise(pl.lit("learner"))
    if "policy" in table.columns:
        kind = pl.coalesce("policy", kind)
    return table.with_columns(team=pl.concat_str(kind, "role", separator=" ", ignore_nulls=True))


def _draw_number(plot: Axes, means: pl.DataFrame, is_share: bool) -> None:
    mean = pl.col("mean")
    line = means.group_by("step").agg(mean.mean(), low=mean.quantile(0.1), high=mean.quantile(0.9))
    line = line.sort("step")
    plot.fill_between(line["step"], line["low"], line["high"], color=GREY, alpha=0.25, linewidth=0)
    plot.plot(line["step"], line["mean"], color=INK, linewidth=1.2)
    _include_zero(plot)
    if is_share:
        _as_percent(plot)


def _commonest(shares: pl.DataFrame) -> list[str]:
    """As many of a text state's values as there are colours, less one for all the rest."""
    totals = shares.group_by("value").agg(pl.col("mean").sum()).sort("mean", "value", descending=True)
    return totals["value"].head(len(COLOURS) - 1).to_list()


def _draw_text(plot: Axes, shares: pl.DataFrame, values: Sequence[str], legend: bool) -> None:
    """A value that a run never met has no rows there, so shares are summed and then divided by the runs."""
    share = pl.col("mean") / pl.col("run").n_unique()
    value, named = pl.col("value"), pl.col("value").is_in(values).fill_null(False)
    parts = [value == text for text in values] + [~named]
    layers = shares.group_by("step").agg(
        share.filter(part).sum().alias(str(place)) for place, part in enumerate(parts)
    )
    steps, *layers_by_value = layers.sort("step").get_columns()
    areas = plot.stackplot(steps, *layers_by_value, colors=COLOURS, alpha=0.55, linewidth=0)
    _as_percent(plot)
    if legend:
        texts = [*values, _OTHER_VALUES] if len(values) == len(COLOURS) - 1 else values
        plot.legend(areas[: len(texts)], texts, fontsize=8, ncols=2, frameon=True, loc="upper right")


def _draw_welfare(plot: Axes, welfare: pl.DataFrame, teams: Sequence[str], steps: int) -> None:
    """Rows are pooled into periods, each weighed by the steps that it covers."""
    step, weight = pl.col("step"), pl.col("weight")
    periods = (
        welfare.with_columns(weight=(step - step.shift(fill_value=0)).over("run", "team"))
        .group_by("team", period=(step - 1) * _PERIODS // steps)
        .agg(step.max(), (pl.col("pay", "reward") * weight).sum() / weight.sum())
        .sort("step")
    )
    for place, team in enumerate(teams):
        line = periods.filter(team=team)
        if (line["pay"] != line["reward"]).any():
            plot.plot(line["step"], line["pay"], "--", color=colour(place), linewidth=1)
        _draw_team(plot, line, "reward", place, teams)
    _include_zero(plot)


def _draw_compliance(plots: Mapping[str, Axes], cell: Cell[InductionConfig], teams: Sequence[str]) -> None:
    config, counts = cell.config, cell.table("compliance")
    for name, plot in plots.items():
        _as_percent(plot)
        status = "not measured"
        if any(norm.name == name for norm in config.norms):
            rates = pooled_rates(_with_teams(counts.filter(norm=name)), ["team"], config.steps, _PERIODS)
            for place, team in enumerate(teams):
                _draw_team(plot, rates.filter(team=team), "rate", place, teams)
            status = _STATUS[enforcement(config, name)]
            status += ", and never applied" if rates.is_empty() else ""
        plot.set_title(status, loc="right", fontsize=8, fontweight="normal", color=GREY, pad=2)


def _draw_team(plot: Axes, line: pl.DataFrame, column: str, place: int, teams: Sequence[str]) -> None:
    if not line.is_empty():
        shade, width = colour(place), line_width(place, len(teams))
        plot.plot(line["step"], line[column], ".-", label=teams[place], color=shade, lw=width, markersize=2)


def _include_zero(plot: Axes) -> None:
    plot.axhline(0, color=GREY, linewidth=0.6)


def _as_percent(plot: Axes) -> None:
    plot.set_ylim(LIMITS)
    plot.yaxis.set_major_formatter(PercentFormatter(1))
