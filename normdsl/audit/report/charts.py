"""The two charts of a compliance report, as small SVGs that stay legible on a phone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import polars as pl
from markupsafe import Markup
from numpy.typing import NDArray

from normdsl.language.printer import percent
from normdsl.report.html import fill, shown

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 420, 42, 412, 20, 180
_INSET = 28
_TAILS = (0.025, 0.001)

Floats = NDArray[np.float64]


class _Dot(TypedDict):
    x: float
    y: float
    title: str
    flagged: bool


@dataclass(frozen=True)
class _Axes:
    """From data to the picture. Rates run from `floor` up to 1."""

    first: float
    last: float
    floor: float

    def x(self, value: float) -> float:
        share = (value - self.first) / (self.last - self.first) if self.last > self.first else 0.5
        return round(LEFT + _INSET / 2 + share * (RIGHT - LEFT - 1.5 * _INSET), 1)

    def y(self, rate: float) -> float:
        return round(BOTTOM - (max(rate, self.floor) - self.floor) / (1 - self.floor) * (BOTTOM - TOP), 1)

    def points(self, values: Iterable[float], rates: Iterable[float]) -> str:
        return " ".join(f"{self.x(value)},{self.y(rate)}" for value, rate in zip(values, rates, strict=True))

    def band(self, values: Sequence[float], low: Sequence[float], high: Sequence[float]) -> str:
        return self.points([*values, *values[::-1]], [*low, *high[::-1]])

    def dot(self, value: float, rate: float, title: str, flagged: bool = False) -> _Dot:
        return {"x": self.x(value), "y": self.y(rate), "title": title, "flagged": flagged}

    def draw(self, label: str, axis: str = "", **parts: object) -> Markup:
        steps = 5 if self.floor == 0.5 else 4
        rates = [(self.y(rate), f"{rate:.0%}") for rate in np.linspace(self.floor, 1, steps + 1).tolist()]
        frame = {"width": WIDTH, "height": BOTTOM + (38 if axis else 24), "left": LEFT, "right": RIGHT}
        return fill(
            "audit/report/templates/rates.svg",
            **frame,
            bottom=BOTTOM,
            rates=rates,
            label=label,
            axis=axis,
            **parts,
        )


def _floor(rates: Iterable[float]) -> float:
    lowest = min(rates)
    return next(floor for floor in (0.8, 0.5, 0.0) if lowest >= floor)


def trend(periods: pl.DataFrame, target: float | None) -> Markup:
    """The rate in each period, in a band of its interval. Every row has a rate."""
    times = periods["period"].to_physical().cast(pl.Float64).to_list()
    rates, labels = periods["rate"].to_list(), [shown(period) for period in periods["period"]]
    axes = _Axes(times[0], times[-1], _floor([*rates, target or 1]))
    ticks: list[tuple[float, str]] = []
    for time, label in zip(times, labels, strict=True):
        if not ticks or axes.x(time) - ticks[-1][0] > 7.5 * max(map(len, labels)) + 18:
            ticks.append((axes.x(time), label))
    titles = [
        f"{label}: {percent(rate)} of {judged:,}"
        for label, rate, judged in zip(labels, rates, periods["rated"], strict=True)
    ]
    return axes.draw(
        "Compliance over time",
        ticks=[(x, label) for x, label in ticks if 3.3 * len(label) <= min(x, WIDTH - x)],
        bands=[axes.band(times, periods["low"].to_list(), periods["high"].to_list())],
        level=None if target is None else (axes.y(target), "target"),
        line=axes.points(times, rates),
        dots=list(map(axes.dot, times, rates, titles)),
    )


def control_limits(sizes: Floats, rate: float, tail: float) -> tuple[Floats, Floats]:
    """The rates below and above which chance puts a group of each size with at most `tail` probability.

    They are exact binomial limits, as the normal ones flag too many small groups when the rate is near 1.
    """
    from scipy.special import bdtrik

    low, high = (np.nan_to_num(bdtrik(tail, sizes, share)).clip(0) / sizes for share in (rate, 1 - rate))
    return low, 1 - high


def _round_sizes(least: float, most: float) -> list[float]:
    """The round numbers to mark on a logarithmic axis, as finely as there is room for."""
    decades = math.log10(most) - math.log10(least)
    leading = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.8 else (1, 1.5, 2, 3, 5, 7)
    sizes = (digit * 10**power for power in range(13) for digit in leading)
    return [size for size in sizes if size % 1 == 0 and least <= size <= most]


def funnel(groups: pl.DataFrame, rate: float) -> tuple[Markup, pl.DataFrame]:
    """A funnel plot of each group's rate against its size, and the groups outside the 99.8% limits."""
    sizes, rates = groups["rated"].cast(pl.Float64).to_numpy(), groups["rate"].to_numpy()
    low, high = control_limits(sizes, rate, _TAILS[-1])
    groups = groups.with_columns(flagged=pl.Series((rates < low - 1e-9) | (rates > high + 1e-9)))
    grid = np.geomspace(max(1, sizes.min() / 1.3), sizes.max() * 1.3, 50)
    logs = np.log10(grid).tolist()
    axes = _Axes(logs[0], logs[-1], _floor(rates))
    # Groups of one size and rate would be drawn on top of each other.
    spots = groups.group_by("rated", "rate", "flagged", maintain_order=True).agg(pl.first("group"), pl.len())
    dots = [
        axes.dot(
            math.log10(size),
            share,
            f"{shown(name)}{f' and {count - 1:,} more' if count > 1 else ''}: {percent(share)} of {size:,}",
            flagged,
        )
        for size, share, flagged, name, count in spots.iter_rows()
    ]
    drawing = axes.draw(
        "Funnel plot",
        "occasions judged",
        ticks=[(axes.x(math.log10(size)), shown(int(size))) for size in _round_sizes(grid[0], grid[-1])],
        bands=[
            axes.band(logs, *(limit.tolist() for limit in control_limits(grid, rate, tail)))
            for tail in _TAILS
        ],
        level=(axes.y(rate), "overall"),
        line="",
        dots=dots,
    )
    return drawing, groups.filter("flagged")
