"""Keeps time steps short enough for the faint ripples from which migration grows clusters.

A step's error is measured against the whole departure from uniformity. Ripples on a broad hump may be no higher
than that error, and yet they will set the clusters' places and number. So their height is estimated, from
fourth differences at the kernel's width, and the tolerance is lowered in proportion while they are faint and
can grow.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from normdsl.field.config import PhaseKeys
from normdsl.field.fluxes import compiled, line_start
from normdsl.field.grid import Array, Grid

# From this roughness up, the usual tolerance follows the ripples. Below it, the tolerance falls in step.
_ROUGH = 0.3
# But it falls to no less than this share, for a density may have no ripples at all.
_LEAST_SHARE = 1e-3
# Less roughness than this share of the mass is rounding error: the density does not vary along that axis.
_FLAT = 1e-11


class Ripples:
    """The ripples that could grow in the first of `phases`, where the kernel is `sigma` wide, or in a later one."""

    def __init__(self, grid: Grid, mean: float, sigma: float, phases: Sequence[PhaseKeys]) -> None:
        free = list(takewhile(lambda each: not each.guided, phases))
        later = [each.kernel.sigma for each in free[1:] if "sigma" in each.kernel.model_fields_set]
        self.sigma, self._mean = min([sigma, *later]), mean
        levels = [each.diffusion / abs(each.migration) for each in free if each.migration]
        self._critical = min(levels, default=math.inf)
        self._lines = [
            (axis.cells, grid.stride(index), math.ceil(self.sigma / axis.spacing), axis.boundary == "walls")
            for index, axis in enumerate(grid.axes)
        ]

    def can_grow(self, density: Array) -> bool:
        """Growth needs |c| P > d."""
        return bool(density.max() > self._critical)

    def tolerance_share(self, density: Array) -> float:
        """The share of the usual tolerance that follows them along every axis."""
        share = min(_roughness(density, self._mean, *lines) for lines in self._lines) / _ROUGH
        return max(share, _LEAST_SHARE) if share < 1 and self.can_grow(density) else 1.0


@compiled
def _roughness(density: Array, mean: float, cells: int, stride: int, gap: int, walls: bool) -> float:
    """Fourth differences of cells `gap` apart along an axis, over the departure from uniformity."""
    p = np.empty((cells + gap - 1) // gap)
    rough = departure = mass = 0.0
    for line in range(len(density) // cells):
        start = line_start(line, cells, stride)
        for i in range(len(p)):
            p[i] = density[start + i * gap * stride]
            departure, mass = departure + abs(p[i] - mean), mass + p[i]
        for i in range(len(p) - 4):
            rough += abs(p[i] + p[i + 4] - 4 * (p[i + 1] + p[i + 3]) + 6 * p[i + 2])
        if walls:
            # Agents see a wall as a cliff.
            rough += p[0] + p[-1]
    return rough / departure if rough > _FLAT * mass else math.inf
