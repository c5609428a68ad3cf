"""Figures of one sharing run."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from normdsl.report.blocks import Figure
from normdsl.report.style import BLUE, GREEN, GREY, INK, ORANGE, subplots
from normdsl.runner.stage_runs import Run
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.mixtures import MEAN, SD, density
from normdsl.sharing.simulation import as_array

_MOST_CURVES = 40
_MOST_TICKS = 500
_LEAST_KL = 1e-4


def share_axis(axes: Axes) -> None:
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def divergence(run: Run[SharingConfig], name: str) -> Figure:
    trace = run.table("trace").with_columns(pl.col("^.*kl_.*$").clip(_LEAST_KL))
    figure, (left, right) = subplots(1, 2, width_ratios=[3, 2], height=3.6)
    step = trace["step"]
    left.fill_between(step, trace["kl_min"], trace["kl_max"], color=BLUE, alpha=0.2, lw=0, label="all agents")
    left.plot(step, trace["kl_median"], color=BLUE, label="median agent")
    left.plot(step, trace["weight_kl_max"], color=GREEN, lw=1, label="Eq. 10, worst agent")
    left.axhline(run.config.threshold, color=ORANGE, ls="--", lw=1.2, label="threshold")
    left.axhline(max(run.metrics["floor"] or 0, _LEAST_KL), color=GREY, ls=":", label="floor")
    left.set(yscale="log", xlabel="step", title="KL divergence from the objective norm")
    # The default labels of a log axis are mathematics, which the style turns off.
    left.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    left.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside lower center", ncols=5)
    right.plot(step, trace["converged_share"])
    right.set(xlabel="step", title="Agents below the threshold")
    share_axis(right)
    caption = (
        "The KL of densities, and the paper's Eq. 10, which compares weights alone. The floor is the KL that "
        "endless listening would leave; chance can put an agent below it."
    )
    if run.config.adaptation:
        caption += " The norm moves with the tendencies, and the floor is that of the last step."
    return Figure(name, figure, caption)


def perceptions(run: Run[SharingConfig], name: str) -> Figure:
    objective, agents = as_array(run.values["objective"]), run.table("agents")
    groups = objective.shape[1]
    mixtures = run.table("mixtures").select("weight", "mean", "sd").to_numpy().reshape(-1, groups, 3)
    ranked = np.argsort(agents["kl"].to_numpy())
    shown = ranked[np.unique(np.linspace(0, len(ranked) - 1, _MOST_CURVES).astype(int))]
    around = objective[MEAN] + objective[SD] * np.linspace(-5, 5, 101)[:, None]
    x = np.union1d(around, np.linspace(around.min(), around.max(), 400))

    figure, axes = subplots()
    curves = np.column_stack([density(mixtures[agent].T, x) for agent in shown])
    axes.plot(x, curves, color=BLUE, alpha=0.3, lw=0.8)[0].set_label("perceptions (SINP)")
    norm = density(objective, x)
    axes.plot(x, norm, color=INK, label="objective norm (OBJ)")
    ticks = agents["tendency"].sort().gather_every(-(-len(agents) // _MOST_TICKS))
    axes.plot(ticks, np.full(len(ticks), -0.04 * norm.max()), "|", color=ORANGE, label="tendencies (MedT)")
    axes.set(xlabel="tendency", ylabel="density", title="What agents perceive at the end")
    axes.set_ylim(-0.09 * norm.max(), 1.05 * np.clip(curves.max(), norm.max(), 2 * norm.max()))
    figure.legend(loc="outside lower center", ncols=3)
    everyone = len(shown) == len(agents)
    return Figure(name, figure, "" if everyone else f"{len(shown)} agents, from the best KL to the worst.")
