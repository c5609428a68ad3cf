"""The leading term of the fluxes' truncation error where drift is steep, which `smear` adds up over time.

For Scharfetter-Gummel fluxes it is the numerical diffusion of upwinding, and for central ones it is a fourth
difference of the flux. It is taken from the net flux, so it vanishes in a steady state. Arrays and units are
those of `fluxes`.
"""

from typing import NamedTuple

import numpy as np

from normdsl.field.fluxes import compiled, gather
from normdsl.field.grid import Array

# Up to this |z|, Scharfetter-Gummel fluxes change the diffusion by under 0.04%.
_GENTLE = 1.0


class DriftError(NamedTuple):
    """The errors along one axis. Densities are summed over cells, and rates are per unit of time."""

    total: float
    """The L1 norm of the error in the density's rate."""
    worst: float
    """The largest error in one cell's rate."""
    lifetime: float
    """How long diffusion takes to even that error out."""
    shift: float
    """The sum of the fluxes' errors, which moves the whole density."""
    variation: float
    """The L1 change that a move of one cell makes."""
    diffusion: float
    """The diffusion that the fluxes add where the density is carried along, times that density."""


@compiled
def error_sums(
    density: Array, z: Array, expm1: Array, slopes: Array, stride: int, periodic: bool, central: bool
) -> tuple[float, float, float, float, float, float]:
    """The inflow errors' L1 norm and largest; the flux errors' L1 norm and sum; the total variation; and
    the added diffusion.
    """
    total = worst = size = net = variation = added = 0.0
    p, flux, errors = np.empty(z.shape[1] + 1), np.empty(z.shape[1] - 2), np.empty(z.shape[1] - 6)
    for line in range(len(z)):
        rise, slope, steep = z[line], slopes[line], 0
        for k in range(len(rise)):
            steep += abs(rise[k]) > _GENTLE
        if steep == 0:
            continue
        gather(density, line, stride, periodic, p)
        for k in range(len(flux)):
            flux[k] = (
                slope[0, k] * p[k] + slope[1, k] * p[k + 1] + slope[2, k] * p[k + 2] + slope[3, k] * p[k + 3]
            )
            variation += abs(p[k + 2] - p[k + 1])
        if central:
            _central_errors(flux, errors)
        else:
            added += _upwind_errors(p, flux, rise, expm1[line], errors)
        for k in range(len(errors)):
            size, net = size + abs(errors[k]), net + errors[k]
        for k in range(len(errors) - 1):
            gap = abs(errors[k + 1] - errors[k])
            total, worst = total + gap, max(worst, gap)
    return total, worst, size, net, variation, added


@compiled
def _upwind_errors(p: Array, flux: Array, rise: Array, fall: Array, errors: Array) -> float:
    """At faces 2 to n - 2. Even once corrected, a flux is that of a point `offset` cells upwind.

    Gives the sum of the diffusion that this adds, leaving out faces where drift only holds a peak together.
    """
    added = 0.0
    for k in range(len(errors)):
        size = abs(rise[k + 3])
        offset = -1 / fall[k + 3] - 1 / size - 0.5 - size / 12 / (1 + (size / 3) ** 4)
        # Only the density is taken from upwind; the speed is the face's own.
        change = (flux[k + 3] - flux[k + 1]) * rise[k + 3] - flux[k + 2] * (rise[k + 4] - rise[k + 2])
        errors[k] = -offset * change / (2 * size) if size > _GENTLE else 0.0
        if size > _GENTLE and abs(flux[k + 2]) > _GENTLE * p[k + 3]:
            added += abs(offset * flux[k + 2])
    return added


@compiled
def _central_errors(flux: Array, errors: Array) -> None:
    """At faces 2 to n - 2."""
    for k in range(len(errors)):
        errors[k] = (4 * (flux[k + 1] + flux[k + 3]) - flux[k] - 6 * flux[k + 2] - flux[k + 4]) / 30
