"""How the tendencies move, in the cells that set `adaptation`."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from normdsl.report.blocks import Block, Figure, Heading, Table
from normdsl.report.style import INK, SEQUENTIAL, colour, subplots
from normdsl.sharing.report.repeats import SharingCell, agents_of, values_of

_MOST_PANELS = 3
_MOST_NAMED = 12
_MOST_CURVES = 8
# The palest end of the colour map is hard to see on white.
_PALEST = 0.85


def blocks(cells: Sequence[SharingCell]) -> Iterator[Block]:
    yield Heading("Tendencies over time")
    yield _figure(cells)
    rows = [
        {
            "cell": cell.label or "all runs",
            "runs": len(cell.runs),
            "last mean": values_of(cell, "tendency_mean").mean(),
            "change of the mean": values_of(cell, "mean_shift").mean(),
            "last sd": values_of(cell, "tendency_sd").mean(),
            "share of the first sd": values_of(cell, "spread_ratio").mean(),
        }
        for cell in cells
    ]
    yield Table(pl.DataFrame(rows), "The means over repeats.", {"share of the first sd": ".0%"})


def _figure(cells: Sequence[SharingCell]) -> Figure:
    panels = cells if len(cells) <= _MOST_PANELS else [cells[0], cells[-1]]
    figure, (*lefts, right) = subplots(1, len(panels) + 1, height=4.2)
    for axes, cell in zip(lefts, panels, strict=True):
        _paths(axes, cell)
    for axes in lefts[1:]:
        axes.sharey(lefts[0])
        axes.autoscale()
    lefts[0].set_ylabel("tendency")
    # A panel's agents have names in the legend only where every panel has the same ones.
    legends = [axes.get_legend_handles_labels() for axes in lefts]
    handles, labels = legends[0]
    if any(other != labels for _, other in legends):
        handles, labels = handles[-1:], labels[-1:]
    figure.legend(handles, labels, loc="outside lower center", ncols=6)

    curves = cells[:: -(-len(cells) // _MOST_CURVES)]
    _spreads(right, curves)
    if len(curves) > 1:
        figure.legend(*right.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    for axes in (*lefts, right):
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    caption = "Each thin line is an agent" + (", in the first run." if len(cells[0].runs) > 1 else ".")
    if any(cell.runs[0].table("paths")["agent"].n_unique() < agents_of(cell) for cell in panels):
        caption += " They are an even sample, by first tendency."
    if len(cells[0].runs) > 1:
        caption += " The spread is the median over repeats, in a band that holds 90% of them."
    if len(curves) < len(cells):
        caption += f" It is shown for {len(curves)} of the {len(cells)} cells."
    return Figure("adaptation", figure, caption)


def _paths(axes: Axes, cell: SharingCell) -> None:
    run = cell.runs[0]
    paths = sorted(run.table("paths").partition_by("agent"), key=lambda path: -path["tendency"][0])
    named = len(paths) <= _MOST_NAMED
    for path, tint in zip(paths, colormaps[SEQUENTIAL](np.linspace(0, _PALEST, len(paths))), strict=True):
        look = {"lw": 1.3, "label": f" {path['agent'][0]}"} if named else {"lw": 0.7, "alpha": 0.5}
        axes.plot(path["step"], path["tendency"], color=tint, **look)
    spread = run.table("spread")
    axes.plot(spread["step"], spread["mean"], color=INK, lw=2.2, ls="--", label=" mean")
    axes.set_title(cell.label.replace(", ", "\n") or "Each agent's tendency")


def _spreads(axes: Axes, cells: Sequence[SharingCell]) -> None:
    shares = {"low": 0.05, "middle": 0.5, "high": 0.95}
    quantiles = {name: pl.col("sd").quantile(share, "linear") for name, share in shares.items()}
    for place, cell in enumerate(cells):
        band = cell.table("spread").group_by("step").agg(**quantiles).sort("step")
        axes.plot(band["step"], band["middle"], color=colour(place), label=cell.label)
        axes.fill_between(band["step"], band["low"], band["high"], color=colour(place), alpha=0.2, lw=0)
    axes.set(title="Spread of the tendencies", ylabel="sd", ylim=(0, 1.05 * axes.get_ylim()[1]))
