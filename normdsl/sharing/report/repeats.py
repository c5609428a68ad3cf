"""Convergence over the repeats and cells of a sharing stage."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.ticker import MaxNLocator
from scipy import stats

from normdsl.report.blocks import Block, Figure, Folded, Heading, Table
from normdsl.report.style import BLUE, INK, ORANGE, PALE, colour, line_width, subplots
from normdsl.runner.stage_runs import Cell
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.fits import BOOTSTRAPS, FAMILIES, DistributionFit, can_fit, fit_all
from normdsl.sharing.mixtures import Floats
from normdsl.sharing.report.figures import share_axis

SharingCell = Cell[SharingConfig]

_LEAST_RUNS_TO_FIT = 20
_MOST_BOXES = 12


def values_of(cell: SharingCell, metric: str) -> Floats:
    return np.array(cell.metric(metric), dtype=np.float64)


def agents_of(cell: SharingCell) -> int:
    return int(values_of(cell, "agents")[0])


def censored(cell: SharingCell) -> int:
    return int((values_of(cell, "converged") == 0).sum())


def median_step(cell: SharingCell) -> str:
    """The step by which half of the runs had converged. Censored runs count, as later than all others."""
    step = np.quantile(values_of(cell, "convergence_step"), 0.5, method="inverted_cdf")
    return f"{step:,.0f}" if step <= cell.config.steps else f"not by {cell.config.steps:,}"


def half_width(samples: Floats) -> Floats:
    """Half of the 95% t interval for the mean along the first axis; 0 for a single sample."""
    if len(samples) < 2:
        return np.zeros(samples.shape[1:])
    return np.asarray(
        stats.t.ppf(0.975, len(samples) - 1) * samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    )


def fits_of(cell: SharingCell) -> list[DistributionFit]:
    times, config = values_of(cell, "convergence_step"), cell.config
    if len(times) < _LEAST_RUNS_TO_FIT or not can_fit(times, config.steps):
        return []
    return fit_all(times, config.steps, config.interval(agents_of(cell)))


def by_size(cells: Sequence[SharingCell]) -> dict[str, list[SharingCell]]:
    """Cells that differ only in their number of agents, in order of it, under what they share."""
    series: dict[str, list[SharingCell]] = {}
    for cell in sorted(cells, key=agents_of):
        shared = [(key.split(".")[-1], value) for key, value in cell.parameters.items()]
        label = ", ".join(f"{key} = {value}" for key, value in shared if key != "agents")
        series.setdefault(label, []).append(cell)
    return series


def blocks(cells: Sequence[SharingCell], fits: Sequence[Sequence[DistributionFit]]) -> Iterator[Block]:
    yield Heading("Convergence")
    series = by_size(cells)
    # A run that stops early ends with every agent converged, so its last share says nothing.
    if len(series) < len(cells) and not cells[0].config.stop_early:
        yield _shares(series)
    if len(cells) <= _MOST_BOXES and all(len(cell.runs) > 1 for cell in cells):
        yield _boxes(cells)
    yield _table(cells) if len(cells) <= _MOST_BOXES else Folded("Each cell", [_table(cells)])
    fitted = [(cell, found) for cell, found in zip(cells, fits, strict=True) if found]
    if fitted:
        yield Heading("Distributions of the convergence step")
        yield _histograms(fitted[:_MOST_BOXES])
        yield Folded("Every fit, with its AIC and KS test", [_fit_table(fitted)])


def _table(cells: Sequence[SharingCell]) -> Table:
    rows = [
        {
            "cell": cell.label or "all runs",
            "median step": median_step(cell),
            "runs": len(cell.runs),
            "censored": censored(cell),
            "converged agents": values_of(cell, "converged_share").mean(),
            "highest floor": values_of(cell, "floor").max(),
        }
        for cell in cells
    ]
    caption = "A run is censored if its agents were never all below the threshold. It counts in the median."
    return Table(pl.DataFrame(rows), caption, {"converged agents": ".1%", "highest floor": ".3f"})


def _shares(series: dict[str, list[SharingCell]]) -> Figure:
    figure, axes = subplots()
    lowest = 0.9
    for place, (label, cells) in enumerate(series.items()):
        shares = [values_of(cell, "converged_share") for cell in cells]
        means, widths = np.array([(share.mean(), half_width(share)) for share in shares]).T
        sizes = [agents_of(cell) for cell in cells]
        width = line_width(place, len(series))
        (line,) = axes.plot(sizes, means, marker="o", ms=2.5 * width, lw=width, label=label)
        low, high = np.clip([means - widths, means + widths], 0, 1)
        axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.2, lw=0)
        lowest = min(lowest, low.min())
    share_axis(axes)
    axes.set(xlabel="agents", title="Agents below the threshold at the last step", ylim=(lowest - 0.05, 1.02))
    if max(sizes) <= 50 * min(sizes):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    if len(series) > 1:
        axes.legend()
    return Figure("shares", figure, "The mean over repeats, with its 95% interval.")


def _boxes(cells: Sequence[SharingCell]) -> Figure:
    figure, axes = subplots(height=1.2 + 0.4 * len(cells))
    axes.boxplot(
        [values_of(cell, "convergence_step") for cell in cells],
        orientation="horizontal",
        tick_labels=[cell.label for cell in cells],
        widths=0.55,
        patch_artist=True,
        boxprops={"facecolor": PALE, "edgecolor": BLUE},
        medianprops={"color": INK, "lw": 1.7},
        flierprops={"markersize": 4, "markeredgecolor": BLUE},
    )
    for row, cell in enumerate(cells, 1):
        if count := censored(cell):
            axes.plot(cell.config.steps + 1, row, ">", color=ORANGE)
            place = {"xytext": (8, 0), "textcoords": "offset points", "va": "center"}
            axes.annotate(f"{count} censored", (cell.config.steps, row), color=ORANGE, **place)
    axes.invert_yaxis()
    axes.set(xlabel="step", title="When every agent had converged", xlim=(0, None))
    caption = "Censored runs are drawn at the last step; they lie beyond it."
    return Figure("steps", figure, caption if any(map(censored, cells)) else "")


def _histograms(fitted: Sequence[tuple[SharingCell, Sequence[DistributionFit]]]) -> Figure:
    columns = min(len(fitted), 2)
    rows = -(-len(fitted) // columns)
    figure, grid = subplots(rows, columns, squeeze=False, height=1 + 2.1 * rows)
    for axes, (cell, fits) in zip(grid.flat, fitted, strict=False):
        times, tick = values_of(cell, "convergence_step"), cell.config.interval(agents_of(cell))
        seen = times[times <= cell.config.steps]
        width = tick * np.ceil(np.ptp(seen) / tick / 12)
        edges = np.arange(seen.min() - tick / 2, seen.max() + width, width)
        counts, _, _ = axes.hist(seen, edges, color=PALE, edgecolor="white")
        x = np.linspace(max(edges[0] - width, 0), edges[-1] + width, 300)[1:]
        for fit in sorted(fits, key=lambda fit: FAMILIES.index(fit.family)):
            look = {
                "color": colour(FAMILIES.index(fit.family)),
                "ls": "-" if fit.family.heavy_tailed else "--",
            }
            axes.plot(x, fit.density(x) * width * len(times), lw=1.2, label=fit.family.name, **look)
        left_out = f" ({censored(cell)} censored)" if censored(cell) else ""
        axes.set(title=f"{cell.label}{left_out}".strip(), xlabel="step", ylabel="runs")
        axes.set_ylim(0, 1.4 * counts.max())
    for axes in grid.flat[len(fitted) :]:
        axes.remove()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=len(FAMILIES))
    return Figure(
        "fits", figure, "Solid lines are the paper's heavy-tailed families; dashed ones are light-tailed."
    )


def _fit_table(fitted: Sequence[tuple[SharingCell, Sequence[DistributionFit]]]) -> Table:
    rows = [
        {
            "cell": cell.label or "all runs",
            "family": fit.family.name,
            "tail": "heavy" if fit.family.heavy_tailed else "light",
            "AIC above the best": fit.aic - fits[0].aic,
            "KS": fit.ks,
            "p": fit.p,
            "SciPy parameters": ", ".join(f"{key} = {value:.3g}" for key, value in fit.arguments.items()),
        }
        for cell, fits in fitted
        for fit in fits
    ]
    caption = (
        "Maximum likelihood, with censored runs known only to lie past the last step. "
        f"p is from {BOOTSTRAPS} samples drawn from the fit and fitted again; a small p rejects the family."
    )
    return Table(pl.DataFrame(rows), caption, {"AIC above the best": ".1f", "KS": ".3f", "p": ".3f"})
