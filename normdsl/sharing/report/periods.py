"""Tendencies from data, and how the perceived norm moves from period to period."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy.ndimage import uniform_filter1d

from normdsl.report.blocks import Block, Figure, Folded, Heading, Table, Text
from normdsl.report.style import BLUE, COLOURS, GREY, INK, ORANGE, subplots
from normdsl.sharing.mixtures import Floats
from normdsl.sharing.report.repeats import SharingCell, half_width

_MOST_NAMED = 12
_MOST_LINES = 200
_WINDOW = 0.3


def observed_means(cell: SharingCell) -> pl.DataFrame:
    """The mean `tendency` of each `period`, in order."""
    tendencies = cell.runs[0].table("tendencies")
    return tendencies.group_by("period", maintain_order=True).agg(pl.col("tendency").mean())


def perceived_changes(cell: SharingCell) -> tuple[Floats, Floats]:
    """Times in periods, and for each run how far the perceived mean has moved in the period up to each."""
    runs = [run.table("trace") for run in cell.runs]
    learning = runs[0]["step"].to_numpy() > 0
    index = runs[0]["period"].rle_id().to_numpy()
    time = (index + runs[0]["step"].to_numpy() / cell.config.steps)[learning]
    levels = np.array([run["perceived_mean"].to_numpy() for run in runs])
    first, levels = levels[:, :1], levels[:, learning]
    lag = int((index[learning] == 0).sum())
    return time, levels - np.hstack([np.repeat(first, lag, axis=1), levels[:, :-lag]])


def _period_axis(axes: Axes, periods: pl.Series) -> None:
    ticks = range(0, len(periods), -(-len(periods) // 7))
    axes.set_xticks(ticks, [periods[tick] for tick in ticks])


def data_blocks(cell: SharingCell) -> Iterator[Block]:
    config, run = cell.config, cell.runs[0]
    tendencies = run.table("tendencies")
    if config.value is None:
        measure = "the Shannon diversity of its actions, in nats"
    else:
        measure = (
            f"its `{config.value}` over its `{config.per}`" if config.per else f"its mean `{config.value}`"
        )
    periods = f" in each of {tendencies['period'].n_unique():,} periods" if config.period else ""
    yield Heading("The data")
    yield Text(
        f"There are {tendencies['agent'].n_unique():,} agents. An agent's tendency{periods} is {measure}."
    )
    if config.period:
        yield _trends(cell, tendencies)

    curve, groups = run.table("elbow"), run.metrics["groups"]
    figure, axes = subplots(height=2.6)
    axes.plot(curve["groups"], curve["wcss"], marker="o", ms=4)
    axes.axvline(groups, color=ORANGE, ls="--", lw=1.2, label=f"used: {groups:.0f}")
    axes.set(xlabel="groups", ylabel="sum of squares", title="Elbow", xticks=curve["groups"])
    axes.legend()
    chosen = "Values with no groups bend this curve too, so a BIC that allows for rounding picks the number."
    means = "The spread within exact k-means groups of the tendencies" + (
        ", averaged over periods." if config.period else "."
    )
    yield Figure("elbow", figure, f"{means} {chosen}" if config.groups == "elbow" else means)


def _trends(cell: SharingCell, tendencies: pl.DataFrame) -> Figure:
    means = observed_means(cell)
    agents = tendencies["agent"].unique(maintain_order=True)
    shown = agents.gather_every(-(-len(agents) // _MOST_LINES))
    placed = tendencies.join(means.select("period").with_row_index("x"), on="period").sort("x")
    figure, axes = subplots(height=3.6)
    for number, agent in enumerate(shown):
        own = placed.filter(pl.col("agent") == agent)
        if len(agents) <= _MOST_NAMED:
            dashes, tint = divmod(number, len(COLOURS) - 2)
            look = {"color": COLOURS[tint], "ls": "--" if dashes else "-", "label": f" {agent}"}
            axes.plot(own["x"], own["tendency"], lw=1.1, marker=".", **look)
        else:
            axes.plot(
                own["x"], own["tendency"], color=BLUE, alpha=0.2, lw=0.7, marker="." if len(own) == 1 else ""
            )
    axes.plot(means["tendency"], color=INK, lw=2.4, label=" mean")
    axes.set(ylabel="tendency", title="Each agent's tendency")
    _period_axis(axes, means["period"])
    figure.legend(loc="outside right upper")
    return Figure("tendencies", figure, "" if len(shown) == len(agents) else f"{len(shown)} of the agents.")


def change_blocks(cell: SharingCell, suffix: str) -> Iterator[Block]:
    means = observed_means(cell)
    observed = np.diff(means["tendency"].to_numpy())
    time, changes = perceived_changes(cell)
    # The window trails, so that a period's end is not blurred with the start of the next.
    window = max(round(_WINDOW * len(time) / len(observed)), 1)
    smooth = uniform_filter1d(changes, window, axis=1, mode="nearest", origin=(window - 1) // 2)
    centre, width = smooth.mean(axis=0), half_width(smooth)

    figure, axes = subplots(height=3.4)
    ends = np.arange(1, len(means))
    axes.axhline(0, color=GREY, lw=0.8)
    axes.plot(time, centre, color=BLUE, lw=1.3, label="perceived by the agents")
    if len(cell.runs) > 1:
        axes.fill_between(
            time, centre - width, centre + width, color=BLUE, alpha=0.25, lw=0, label="95% interval"
        )
    axes.plot(ends, observed, "o", color=INK, ms=5 if len(ends) < 20 else 3, label="observed")
    axes.set(ylabel="change", title="Change of the mean tendency since one period before")
    _period_axis(axes, means["period"])
    figure.legend(loc="outside lower center", ncols=3)
    repeats = f"The mean of {len(cell.runs)} repeats" if len(cell.runs) > 1 else "One run"
    caption = (
        f"{repeats}, smoothed over the last {_WINDOW:g} of a period. Up to each dot, agents start from the "
        "mixture of the period before and hear the dot's own tendencies. So the curve shows how well they "
        "follow the data; it is not a forecast."
    )
    yield Figure(f"change{suffix}", figure, caption)

    table = cell.table("periods").group_by("period", maintain_order=True).agg(pl.all().mean())
    frame = table.select(
        "period",
        pl.col("agents").cast(pl.Int64),
        pl.col("observed_mean").alias("observed mean"),
        pl.col("perceived_mean").alias("perceived mean"),
        pl.Series("observed change", observed),
        pl.col("converged_share").alias("converged agents"),
        "floor",
    )
    block = Table(frame, "The means over repeats, at the end of each period.", {"converged agents": ".1%"})
    yield block if len(frame) <= _MOST_NAMED else Folded("Each period", [block])
