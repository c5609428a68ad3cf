"""Compliance across a sweep: against the first swept key, with a line for each value of the others."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter

from normdsl.induction.config import InductionConfig
from normdsl.induction.report.figures import LIMITS, add_legend
from normdsl.induction.report.setting import at_the_end, founded
from normdsl.induction.report.world_figures import MOST_NORMS, measured
from normdsl.report.blocks import Figure
from normdsl.report.style import COLOURS, colour, subplots
from normdsl.runner.stage_runs import Cell, StageRuns

_FEWEST_VALUES = 3
_WIDE_RANGE = 20
"""An axis whose largest value is this many times its least is logarithmic."""


def across_the_sweep(stage: StageRuns[InductionConfig]) -> Iterator[Figure]:
    """Nothing, unless the first swept key is a number or the mix of policies, and has enough values for a curve."""
    cells = stage.cells
    key, *others = cells[0].parameters
    norms = list(
        dict.fromkeys([*measured(cells), *(name for cell in cells for name in founded(cell.config))])
    )
    label, places = _axis(stage, key)
    names = [
        ", ".join(f"{_short(stage, other)} = {cell.parameters[other]}" for other in others) for cell in cells
    ]
    if not norms or len(set(places)) < _FEWEST_VALUES or len(set(names)) > len(COLOURS):
        return
    norms = norms[:MOST_NORMS]
    by_fine = key == f"{stage.name}.detection"
    figure, axes = subplots(
        len(norms), 1 + by_fine, height=1.4 + 2.2 * len(norms), sharey=True, squeeze=False
    )
    for norm, plots in zip(norms, axes, strict=True):
        _draw_panel(plots[0], cells, norm, places, names, label)
        plots[0].set_ylabel(f"{norm}: compliance")
        if by_fine:
            fines = [_mean_fine(cell.config, norm) for cell in cells]
            _draw_panel(plots[1], cells, norm, fines, names, "mean fine for a breach: detection times stake")
    add_legend(figure)
    caption = (
        "Compliance over the last fifth of the run: the learners', or everyone's where there are none. A point is "
        "the mean of a cell's runs, and its bar spans them."
    )
    yield Figure("sweep", figure, caption)


def _mean_fine(config: InductionConfig, name: str) -> float:
    last = at_the_end(config)
    return sum(last.detection_of(norm) * last.stake_of(norm) for norm in last.enforced if norm.name == name)


def _draw_panel(
    plot: Axes,
    cells: Sequence[Cell[InductionConfig]],
    norm: str,
    places: Sequence[float],
    lines: Sequence[str],
    label: str,
) -> None:
    """Each cell has a place on the axis, and the name of its line."""
    for number, name in enumerate(dict.fromkeys(lines)):
        points = [
            (place, cell) for place, cell, line in zip(places, cells, lines, strict=True) if line == name
        ]
        _draw_line(plot, points, norm, name, colour(number))
    plot.set(xlabel=label, ylim=LIMITS)
    plot.yaxis.set_major_formatter(PercentFormatter(1))
    if 0 < min(places) * _WIDE_RANGE <= max(places):
        plot.set_xscale("log")
        plot.xaxis.set_major_formatter("{x:g}")
        plot.xaxis.set_minor_formatter(NullFormatter())


def _short(stage: StageRuns[InductionConfig], key: str) -> str:
    return key.removeprefix(f"{stage.name}.")


def _axis(stage: StageRuns[InductionConfig], key: str) -> tuple[str, list[float]]:
    """The axis's label and each cell's place on it, or no places if the key is no quantity."""
    if key == f"{stage.name}.policies":
        policy = next((name for cell in stage.cells for name in cell.config.policies), "")
        return f"% of the agents with the policy {policy}", [
            _percent_with(cell.config, policy) for cell in stage.cells
        ]
    values = [cell.parameters[key] for cell in stage.cells]
    numbers = [float(value) for value in values if not isinstance(value, str)]
    return _short(stage, key), numbers if len(numbers) == len(values) else []


def _percent_with(config: InductionConfig, policy: str) -> float:
    everyone = sum(sum(headcount.values()) for _, headcount in config.headcounts)
    return 100 * sum(config.policies.get(policy, {}).values()) / everyone


def _draw_line(
    plot: Axes, points: Sequence[tuple[float, Cell[InductionConfig]]], norm: str, label: str, shade: str
) -> None:
    places, means = [], []
    for place, cell in sorted(points, key=lambda point: point[0]):
        if rates := [rate for rate in cell.metric(f"compliance.{norm}") if rate is not None]:
            places.append(place)
            means.append(statistics.fmean(rates))
            plot.vlines(place, min(rates), max(rates), color=shade, alpha=0.5)
    plot.plot(places, means, "o-", color=shade, label=label or None, markersize=4)
