"""The one look of all figures. Reports are made inside `styled()`; nothing here touches pyplot."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

# Told apart with any common colour blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, GOLD = "#1f66ad", "#d55e00", "#00876c", "#a8559b", "#56b4e9", "#e0a100"
INK, GREY, PALE = "#1c2530", "#6b7785", "#e3e7ec"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, GOLD, GREY, INK)
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_SETTINGS: Any = {
    # Users' names go into labels, and a `$` in one is not mathematics. Write Greek letters as they are.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "image.cmap": SEQUENTIAL,
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS)


def subplots(
    rows: int = 1, columns: int = 1, *, height: float | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its axes as `Figure.subplots` gives them. The height is in inches."""
    width = 7.5 if columns == 1 else 9
    figure = Figure(figsize=(width, height or 0.8 + 2.5 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_width(place: int, count: int) -> float:
    """Earlier lines are wider, so that they still show where later ones lie on top of them."""
    return 1.5 + 1.5 * (count - 1 - place) / max(1, count - 1)
