"""The figures of a `cohort` stage's report."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from scipy.special import ndtr

from normdsl.cohort.data import Floats
from normdsl.report import style

_MOST_NAMES = 60  # along one side of a figure; the tables hold the rest
_PANELS = 3


def timeline(admissions: pl.DataFrame, periods: pl.DataFrame, events: Mapping[str, date]) -> Figure:
    figure, axes = style.subplots(height=3.2)
    figure.set_figwidth(9)
    weeks, starts = admissions["week"].to_list(), periods["start"].to_list()
    lengths = admissions["weeks"]
    axes.bar(weeks, admissions["cases"] / lengths, 7 * lengths - 1, align="edge", color=style.BLUE, zorder=2)
    ends = [*starts[1:], max(weeks[-1] + timedelta(weeks=lengths[-1]), starts[-1] + timedelta(7))]
    along = axes.get_xaxis_transform()
    for (period, start, cases, _), end in zip(periods.rows(), ends, strict=True):
        axes.axvspan(start, end, color=style.PALE, alpha=0.7 if period % 2 else 0.15, linewidth=0)
        axes.text(
            start + (end - start) / 2, 1.02, f"P{period}\n{cases:,}", transform=along, ha="center", size=9
        )
    for name, day in events.items():
        axes.axvline(day, color=style.ORANGE, linewidth=1.2, zorder=3)
        place = {"xytext": (3, 0), "xycoords": along, "textcoords": "offset points", "va": "top"}
        axes.annotate(name, (date2num(day), 0.98), rotation=90, color=style.ORANGE, size=8.5, **place)
    axes.margins(x=0.025, y=0.9 if events else 0.1)
    axes.grid(axis="x", visible=False)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator(), show_offset=False))
    axes.set_ylabel("cases a week")
    return figure


def _grid(table: pl.DataFrame, rows: str, columns: str, values: str) -> tuple[list[str], list[str], Floats]:
    wide = table.pivot(columns, index=rows, values=values).head(_MOST_NAMES)
    shown = wide.columns[1 : _MOST_NAMES + 1]
    return wide[rows].to_list(), shown, wide.drop(rows)[:, :_MOST_NAMES].to_numpy()


def _heat_map(
    rows: list[str], columns: list[str], values: Floats, top: float, **options: Any
) -> tuple[Figure, Axes]:
    figure, axes = style.subplots(height=top + 0.21 * len(rows))
    axes.imshow(values, aspect="auto", **options)
    axes.set_yticks(range(len(rows)), rows, size=9)
    axes.set_xticks(range(len(columns)), columns, size=9)
    axes.tick_params(length=0, labelcolor=style.INK, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.grid(visible=False)
    return figure, axes


def propensity(ranked: pl.DataFrame, control: str) -> Figure:
    ranked = ranked.sort(-pl.col("mean").mean().over("control"), maintain_order=True)
    controls, periods, means = _grid(ranked, "control", "period", "mean")
    ranks = _grid(ranked, "control", "period", "rank")[2]
    figure, axes = _heat_map(controls, [f"period {p}" for p in periods], means, 0.6, cmap="Blues", vmin=0)
    digits = 4 if means.max() < 0.1 else 2
    for (row, column), mean in np.ndenumerate(means if len(periods) <= 8 else []):
        ink = "white" if mean > 0.6 * means.max() else style.INK
        text = f"{mean:.{digits}f} ({ranks[row, column]})"
        axes.text(column, row, text, ha="center", va="center", size=8, color=ink)
    if len(periods) > 8:
        axes.set_xticks(range(len(periods)), periods)
        figure.colorbar(axes.images[0], shrink=0.5)
    if control in controls:
        axes.get_yticklabels()[controls.index(control)].set(weight="bold", color=style.ORANGE)
    return figure


def _panels(count: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4 if count == 4 else _PANELS)
    rows = -(-count // columns)
    figure, axes = style.subplots(rows, columns, height=0.4 + height * rows, squeeze=False, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, list(axes.flat[:count])


def projections(along: pl.DataFrame, control: str) -> Figure:
    """Each component's mass in narrow bins, so that one narrower than a line still shows its weight."""
    low, high = (along["mean"] - 3 * along["sd"]).to_numpy(), (along["mean"] + 3 * along["sd"]).to_numpy()
    major = along["weight"].to_numpy() >= min(0.05, along["weight"].to_numpy().max())
    margin = 0.05 * (high[major].max() - low[major].min()) + 1e-3
    edges = np.linspace(max(low[major].min() - margin, -0.5), min(high[major].max() + margin, 1.5), 121)
    parts = along.partition_by("period")
    figure, panels = _panels(len(parts), 2.1)
    for axes, part in zip(panels, parts, strict=True):
        total = np.zeros(len(edges) - 1)
        for number, weight, mean, sd in part.select("component", "weight", "mean", "sd").rows():
            density = weight * np.diff(ndtr((edges - mean) / max(sd, 1e-9))) / np.diff(edges)
            centres, colour = (edges[1:] + edges[:-1]) / 2, style.colour(number - 1)
            axes.fill_between(centres, total, total + density, alpha=0.85, color=colour, linewidth=0)
            total += density
        shares = ", ".join(f"{100 * weight:.0f}" for weight in part["weight"][:6])
        more = ", …" if len(part) > 6 else ""
        axes.set_title(f"P{part['period'][0]}: {shares}{more}%", size=9)
        axes.set(ylim=(0, None), xlim=(edges[0], edges[-1]))
    figure.supxlabel(f"propensity for {control}", size=10)
    figure.supylabel("density", size=10)
    return figure


def deltas(tests: pl.DataFrame, alpha: float) -> Figure:
    facts = tests["fact"].unique(maintain_order=True).to_list()[:_MOST_NAMES]
    parts = tests.filter(pl.col("fact").is_in(facts)).partition_by("before", "after")
    figure, panels = _panels(len(parts), 0.6 + 0.22 * len(facts), sharex=True, sharey=True)
    for axes, part in zip(panels, parts, strict=True):
        rows = part.select("delta", "p_adjusted").rows()
        colours = [
            "#b9c1cb" if p >= alpha else style.BLUE if delta > 0 else style.ORANGE for delta, p in rows
        ]
        axes.barh([facts.index(fact) for fact in part["fact"]], -part["delta"], color=colours, height=0.7)
        axes.axvline(0, color=style.GREY, linewidth=0.8)
        axes.set_yticks(range(len(facts)), facts, size=9)
        axes.tick_params(axis="y", length=0, labelcolor=style.INK)
        axes.set(title=f"Period {part['before'][0]} to {part['after'][0]}", ylim=(len(facts) - 0.4, -0.6))
        axes.set_xlabel("← fell    rose →")
    return figure


def effect_grid(effects: pl.DataFrame, alpha: float) -> Figure:
    effects = effects.with_columns(z=pl.col("effect") / pl.col("se"))
    controls, facts, z = _grid(effects, "control", "fact", "z")
    figure, axes = _heat_map(controls, facts, z, 2, cmap=style.DIVERGING, vmin=-8, vmax=8)
    figure.set_figwidth(9)
    axes.set_xticks(range(len(facts)), facts, rotation=50, ha="left", rotation_mode="anchor")
    rows, columns = np.nonzero(_grid(effects, "control", "fact", "p_adjusted")[2] < alpha)
    axes.scatter(columns, rows, s=22, color=style.INK, edgecolors="white", linewidths=0.8)
    figure.colorbar(axes.images[0], shrink=min(1, 12 / len(controls)), label="effect / standard error")
    return figure
