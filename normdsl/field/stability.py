"""Linear stability of the uniform density (section 4.2.1), and the same rates measured from the solver.

On a uniform density P_h, a faint ripple of wavenumber omega grows at the rate omega^2 (c s P_h Q(omega) - d).
That is the dispersion relation. The wavenumber at which it is greatest sets the spacing of the first clusters,
and so their number. As a check, `measure_growth` puts faint ripples of many wavenumbers through the solver at
once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy
from scipy.optimize import brentq, minimize_scalar

from normdsl.field.equation import Equation, Parameters
from normdsl.field.grid import Array, Axis, Grid
from normdsl.field.kernel import MU, OMEGA, SIGMA, polarity, transform
from normdsl.field.stepper import Stepper

DIFFUSION, LEVEL = sympy.symbols("d P_h", positive=True)
MIGRATION, POLARITY = sympy.symbols("c s", real=True)

# The room that a cluster takes, in wavelengths: on a line, a hexagonal lattice and a body-centred cubic one.
_ROOM = (1, 2 / math.sqrt(3), math.sqrt(2))
_PROBE_CELLS = 4000


@dataclass(frozen=True)
class Stability:
    """The fastest-growing ripple, and the band of wavenumbers round it that grow. None if none does."""

    growth_rate: float = 0.0
    omega: float | None = None
    band: tuple[float, float] | None = None
    clusters: float = 0.0


def growth_formula() -> sympy.Expr:
    """Eq. 7 without its 2k, which compresses the background along with the ripple and is no instability."""
    return OMEGA**2 * (MIGRATION * POLARITY * LEVEL * transform() - DIFFUSION)


@cache
def _compiled_growth() -> Callable[..., Array]:
    symbols = (OMEGA, DIFFUSION, MIGRATION, POLARITY, LEVEL, SIGMA, MU)
    return sympy.lambdify(symbols, growth_formula(), [np])  # type: ignore[no-any-return]


def growth_rate(omega: Array | float, p: Parameters, level: float) -> Array:
    return _compiled_growth()(omega, p.diffusion, p.migration, polarity(p.mu), level, p.sigma, p.mu)


def analyse(grid: Grid, parameters: Parameters, level: float) -> Stability:
    """Find the fastest ripple on a uniform density of `level`: scan the wavenumbers, and then refine the best."""

    def rate(omega: float) -> float:
        return float(growth_rate(omega, parameters, level))

    strength = abs(parameters.migration) * level / parameters.unit
    if strength <= 1:
        return Stability()
    # Beyond this, Q's Gaussian factor alone keeps every ripple from growing.
    limit = 1.01 * math.sqrt(2 * math.log(strength)) / parameters.sigma
    omegas = np.linspace(0, limit, int(min(2000 + 20 * limit * abs(parameters.mu), 1e6)))
    rates = growth_rate(omegas, parameters, level)
    best = int(rates.argmax())
    if rates[best] <= 0:
        return Stability()
    bounds = omegas[best - 1], omegas[best + 1]
    omega = minimize_scalar(lambda w: -rate(w), bounds=bounds, options={"xatol": 1e-9 * limit}).x
    before, after = np.flatnonzero(rates[:best] <= 0)[-1], best + np.flatnonzero(rates[best:] <= 0)[0]
    band = brentq(rate, omegas[before], omegas[before + 1]), brentq(rate, omegas[after - 1], omegas[after])
    waves = math.prod(axis.length * omega / (2 * math.pi) for axis in grid.axes)
    return Stability(rate(omega), float(omega), band, float(waves / _ROOM[len(grid.axes) - 1]))


def measure_growth(
    spacing: float, parameters: Parameters, level: float, linear: Stability
) -> tuple[Array, Array]:
    """Some wavenumbers, and how fast the solver grows faint ripples of them on a long line of such cells."""
    axis = Axis(0, _PROBE_CELLS * spacing, _PROBE_CELLS, "mirror")
    highest = 1.3 * linear.band[1] if linear.band else 2 / max(parameters.sigma, abs(parameters.mu))
    wanted = np.append(np.linspace(0, highest, 25)[1:], linear.omega or highest)
    modes = np.unique((wanted * axis.length / np.pi).round().clip(1, _PROBE_CELLS // 4))
    omegas = modes * np.pi / axis.length
    ripples = np.cos(np.outer(omegas, axis.centres))
    free = replace(parameters, potential=None, guidance=None)
    duration = 0.5 / max(float(np.abs(growth_rate(omegas, free, level)).max()), 1e-6)
    equation = Equation(Grid((axis,)), free)
    amplitude = 1e-7 * level
    stepper = Stepper(equation, level + amplitude * ripples.sum(axis=0), 0.0, duration, 1e-7, math.inf)
    for _ in stepper.run_to(duration):
        pass
    return omegas, np.log(ripples @ (stepper.density - level) / (amplitude * axis.cells / 2)) / duration
