"""A box of opinion space, cut into equal cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    cells: int
    boundary: str

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def spacing(self) -> float:
        return self.length / self.cells

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, self.cells + 1)

    @property
    def centres(self) -> Array:
        return self.low + (np.arange(self.cells) + 0.5) * self.spacing


@dataclass(frozen=True)
class Grid:
    axes: tuple[Axis, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.cells for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def cell_volume(self) -> float:
        return math.prod(axis.spacing for axis in self.axes)

    @property
    def points(self) -> tuple[Array, ...]:
        """The cell centres, as one coordinate array per axis; they broadcast to the grid's shape."""
        return tuple(np.meshgrid(*(axis.centres for axis in self.axes), indexing="ij", sparse=True))

    def stride(self, index: int) -> int:
        """How far apart neighbours along an axis lie in a flat array."""
        return math.prod(self.shape[index + 1 :])

    def refined(self, factors: Sequence[int]) -> Grid:
        pairs = zip(self.axes, factors, strict=True)
        return Grid(tuple(replace(axis, cells=axis.cells * factor) for axis, factor in pairs))

    def __str__(self) -> str:
        return " × ".join(f"{cells:,}" for cells in self.shape) + " cells"
