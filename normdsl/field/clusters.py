"""Clusters: the peaks of a density that stand out, in any number of dimensions.

A peak's topographic prominence is how far one must descend from it before one can climb to a higher peak. All
prominences are found in one pass over the cells from the highest down, with a union-find structure whose roots
are the summits. This is the 0-dimensional persistence of the density's superlevel sets.
"""

import numpy as np
from numpy.typing import NDArray

from normdsl.field.fluxes import compiled
from normdsl.field.grid import Array, Grid

PROMINENCE = 0.05

Indices = NDArray[np.intp]


def find_clusters(grid: Grid, density: Array) -> Indices:
    """The flat indices of peaks that rise 5% of the highest density above every way to a higher peak.

    A peak against a wall counts. The highest is measured from the lowest density, so a flat field has none.
    """
    least = PROMINENCE * density.max()
    if np.ptp(density) < least:
        return np.empty(0, np.intp)
    periodic = np.array([axis.boundary == "periodic" for axis in grid.axes])
    return np.flatnonzero(
        _prominences(density, np.argsort(-density), np.array(grid.shape), periodic) >= least
    )


@compiled
def _prominences(density: Array, order: Indices, shape: Indices, periodic: NDArray[np.bool_]) -> Array:
    """Lower a water level. Where two islands join, the lower summit's prominence is its height above it."""
    summit = np.full(len(density), -1)
    prominence = np.zeros(len(density))
    for cell in order:
        summit[cell] = own = cell
        stride = len(density)
        for axis in range(len(shape)):
            cells = shape[axis]
            stride //= cells
            position = cell // stride % cells
            for beside in (position - 1, position + 1):
                if not (periodic[axis] or 0 <= beside < cells):
                    continue
                other = cell + (beside % cells - position) * stride
                if summit[other] < 0:
                    continue
                while summit[other] != other:
                    summit[other] = summit[summit[other]]
                    other = summit[other]
                if other != own:
                    lower, own = (other, own) if density[other] < density[own] else (own, other)
                    summit[lower] = own
                    prominence[lower] = density[lower] - density[cell]
    prominence[own] = density[own] - density[order[-1]]
    return prominence
