"""The figures of a `field` stage's report."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.colors import PowerNorm, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from normdsl.field.config import FieldConfig
from normdsl.field.grid import Array, Axis
from normdsl.field.targets import cell_shares
from normdsl.report.style import BLUE, GREEN, GREY, INK, ORANGE, SEQUENTIAL, subplots
from normdsl.runner.stage_runs import Cell, Run

FieldRun = Run[FieldConfig]


def _frames(run: FieldRun) -> tuple[Array, Array]:
    """The frames' times, and their densities as one array."""
    table = run.table("density")
    values = table["density"].to_numpy().reshape(-1, *run.values["shape"])
    return table["t"].to_numpy()[:: values[0].size], values


def _x_axis(run: FieldRun) -> Axis:
    low, high = run.config.domain[0]
    return Axis(low, high, run.values["shape"][0], run.config.boundary[0])


def _scale(values: Array) -> PowerNorm:
    """Colour that still shows the background beside a tall peak, and shows no pattern in rounding noise."""
    low, high = float(values.min()), float(values.max())
    return PowerNorm(0.4 if high > 10 * values.mean() else 1, low, max(high, low * (1 + 1e-9)))


def _mark_phases(run: FieldRun, draw_line: Callable[..., object], colour: str = GREY) -> None:
    for phase in run.config.phases:
        draw_line(phase.at, color=colour, linestyle=":", linewidth=1.2)


def _tallest(values: Array, most: int) -> Array:
    """At most this many columns, each the highest of those that it stands for, so that no spike is lost."""
    starts = np.unique(np.linspace(0, values.shape[1], most, endpoint=False).astype(int))
    return np.maximum.reduceat(values, starts, axis=1)


def space_time(run: FieldRun) -> Figure:
    times, values = _frames(run)
    axis = _x_axis(run)
    values = values.reshape(len(times), axis.cells, -1).mean(axis=2)
    figure, (blank, flat) = subplots(1, 2, height=4.2)
    blank.remove()
    solid = figure.add_subplot(1, 2, 1, projection="3d")
    scale, coarse = _scale(values), _tallest(values, 160)
    x, t = np.meshgrid(Axis(axis.low, axis.high, coarse.shape[1], axis.boundary).centres, times)
    solid.plot_surface(x, t, coarse, rcount=101, ccount=160, cmap=SEQUENTIAL, norm=scale, antialiased=False)
    solid.set(xlabel="opinion x", ylabel="time")
    solid.view_init(32, -68)
    solid.locator_params(nbins=5)
    half = (times[1] - times[0]) / 2
    extent = (axis.low, axis.high, -half, times[-1] + half)
    image = flat.imshow(_tallest(values, 400), origin="lower", aspect="auto", extent=extent, norm=scale)
    flat.set(xlabel="opinion x", ylabel="time", ylim=(0, times[-1]))
    flat.grid(False)
    _mark_phases(run, flat.axhline, "white")
    figure.colorbar(image, ax=flat, label="density")
    return figure


def profiles(run: FieldRun) -> Figure:
    times, values = _frames(run)
    axis, last = _x_axis(run), run.config.timeline()[-1]
    figure, (whole, near) = subplots(1, 2, height=3)
    shown = values[-1]
    for axes in (whole, near):
        axes.plot(axis.centres, values[0], color=GREY, linewidth=1, label="t = 0")
        axes.plot(axis.centres, values[-1], color=BLUE, label=f"t = {times[-1]:g}")
        axes.set(xlabel="opinion x")
    for name, mixture, colour in (("target", last.target, ORANGE), ("observed", last.observed, GREEN)):
        if mixture is not None:
            goal = cell_shares(mixture, axis) * shown.sum()
            for axes in (whole, near):
                axes.plot(axis.centres, goal, color=colour, linestyle="--", label=f"{name}, as cell averages")
    top = int(shown.argmax())
    low = np.flatnonzero(shown < shown[top] / 2)
    width = 5 * max(np.abs(low - top).min() if len(low) else axis.cells, 2) * axis.spacing
    limits = max(axis.centres[top] - width, axis.low), min(axis.centres[top] + width, axis.high)
    near.set(title="Round the highest peak", xlim=limits, ylim=(0, 1.25 * shown[top]))
    whole.set(title="The whole domain", ylabel="density")
    # A target narrower than a cell would flatten everything else.
    highest = values[[0, -1]].max()
    whole.set_ylim(0, np.clip(whole.get_ylim()[1], 1.1 * highest, 1.5 * highest))
    figure.legend(*whole.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def frames(run: FieldRun) -> Figure:
    times, values = _frames(run)
    chosen = np.unique(np.linspace(0, len(times) - 1, 9).round().astype(int))
    rows = math.ceil(len(chosen) / 3)
    figure, panels = subplots(rows, 3, height=2.5 * rows, squeeze=False)
    (left, right), (bottom, top), *_ = run.config.domain
    for axes, index in zip(panels.flat, chosen, strict=False):
        plane = values[index].reshape(*values.shape[1:3], -1).max(axis=2).T
        extent = (left, right, bottom, top)
        image = axes.imshow(plane, origin="lower", aspect="auto", extent=extent, norm=_scale(plane))
        axes.set(title=f"t = {times[index]:g}", xlabel="x", ylabel="y")
        axes.grid(False)
        figure.colorbar(image, ax=axes)
    for axes in panels.flat[len(chosen) :]:
        axes.remove()
    return figure


def history(run: FieldRun) -> Figure:
    series = run.table("series")
    figure, (clusters, kernel, energy) = subplots(1, 3, height=3.1)
    clusters.step(series["t"], series["peaks"], where="post")
    clusters.set(title="Clusters", ylim=(0, 1.05 * series["peaks"].to_numpy().max(initial=1)))
    clusters.yaxis.set_major_locator(MaxNLocator(integer=True))
    switched = series.filter(series["potential_on"] & ~series["potential_on"].shift())
    if len(switched):
        clusters.plot(switched["t"], switched["peaks"], "o", color=ORANGE, label="potential on")
    kernel.step(series["t"], series["sigma"], where="pre", label="σ")
    kernel.step(series["t"], series["mu"], where="pre", label="μ", linestyle="--")
    kernel.set(title="Kernel")
    figure.legend(loc="outside lower center", ncols=3)
    energy.plot(series["t"], series["energy"], color=GREEN)
    energy.set(title="Free energy")
    for axes in (clusters, kernel, energy):
        axes.set(xlabel="time")
        _mark_phases(run, axes.axvline)
    return figure


def distances(run: FieldRun) -> Figure:
    figure, axes = subplots(height=3.4)
    lines = [("series", "distance", "true distance W1"), ("series", "paper_distance", "paper's distance D")]
    if "published" in run.tables:
        lines.append(("published", "paper_distance", "D under the printed rule"))
    for (table, column, label), style in zip(lines, ("-", "-", "--"), strict=False):
        series = run.table(table).drop_nulls(column)
        axes.plot(series["t"], series[column], label=label, linestyle=style)
    if any(settings.target and settings.observed for settings in run.config.timeline()):
        series = run.table("series")
        axes.plot(series["t"], series["observed_distance"], ":", label="W1 to the observed mixture")
    if run.config.paper and (printed := run.config.paper.distance):
        axes.plot(
            run.config.duration, printed, "*", color=INK, markersize=11, label=f"the paper's {printed:.4g}"
        )
    axes.set(xlabel="time", ylabel="distance", yscale="log")
    low, high = axes.get_ylim()
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    axes.yaxis.set_major_formatter(plain)
    axes.yaxis.set_minor_formatter(plain if high < 12 * low else NullFormatter())
    _mark_phases(run, axes.axvline)
    axes.legend()
    return figure


def stability(run: FieldRun) -> Figure:
    growth, band, compression = (
        run.table("growth"),
        run.values["stability"]["band"],
        run.values["compression"],
    )
    figure, axes = subplots(height=3.1)
    omegas, rates = run.values["growth_curve"]
    axes.axhline(0, color=GREY, linewidth=1)
    if band:
        axes.axvspan(*band, color=ORANGE, alpha=0.08, label="unstable band")
    axes.plot(omegas, rates, label="predicted")
    if abs(compression) > 1e-9:
        axes.plot(
            omegas, np.add(rates, compression), "--", color=GREY, linewidth=1, label="Eq. 7, with its 2k"
        )
    axes.plot(growth["omega"], growth["measured"], "o", color=ORANGE, markersize=4, label="measured")
    axes.set(xlabel="wavenumber ω", ylabel="growth rate")
    axes.legend()
    return figure


def perception(run: FieldRun) -> Figure:
    seen = run.table("perception")
    figure, axes = subplots(height=3.4)
    colours = to_rgba_array(BLUE, seen["weight"].to_numpy().clip(0, 1) / 3)
    axes.vlines(seen["x"], seen["mean"] - seen["sd"], seen["mean"] + seen["sd"], colours, linewidth=0.8)
    axes.scatter(seen["x"], seen["mean"], s=1.5, color=to_rgba_array(INK, colours[:, 3]))
    axes.set(xlabel="the agent's opinion x", ylabel="perceived norm", ylim=run.config.domain[0])
    return figure


def sweep(cells: Sequence[Cell[FieldConfig]]) -> Figure:
    figure, axes = subplots(height=3.4)
    for cell in cells:
        series = cell.runs[0].table("series")
        axes.step(series["t"], series["peaks"], where="post", label=cell.label)
    axes.set(xlabel="time", ylabel="clusters", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    if len(cells) <= 8:
        axes.legend()
    return figure
