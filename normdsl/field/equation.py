"""Eq. 1 on a grid, as the gradient flow P_t = div(d grad P - P grad phi) with phi = c s W*P - V.

This is an aggregation-diffusion (McKean-Vlasov) equation. P is the density of opinions, d the diffusion, c the
migration and V the potential. W is the kernel's own potential and s its sign; see `kernel`. Finite volumes turn
it into one ordinary differential equation for each cell, P' = f(t, P), which `stepper` integrates (the method
of lines). Densities are flat arrays, phi is held divided by d, and f keeps the total mass to rounding.

Guidance to a target T is not in the paper. It adds d log T - c s W*T to phi, which makes T a steady state, and
kappa times the integral of the gap between the distribution functions of P and T, which moves mass between T's
modes.

The Jacobian of f is dense, because of the convolution, and is never formed. `Equation.apply` multiplies by it,
and `Equation.precondition` solves with its banded, local part. Both use what the last `linearise` left behind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from normdsl.field import fluxes
from normdsl.field.grid import Array, Grid
from normdsl.field.kernel import Convolution
from normdsl.field.truncation import DriftError, error_sums

# The well that guidance digs is log(T + this share of T's peak), so it has a finite depth.
_WELL_FLOOR = 1e-8
# Fluxes are in units of d. This stands in for a d of 0, and spreads nothing by as much as a rounding error.
_LEAST_DIFFUSION = 1e-40


@dataclass(frozen=True)
class Guidance:
    """A target density T with the population's mass, and kappa, the strength of the pull towards it."""

    target: Array
    strength: float


@dataclass(frozen=True)
class Parameters:
    """What is fixed between two updates. `potential` gives V at the cell centres at a time."""

    diffusion: float
    migration: float
    sigma: float
    mu: float
    potential: Callable[[float], Array] | None = None
    guidance: Guidance | None = None
    central: bool = False
    """Whether fluxes are central, rather than Scharfetter-Gummel."""

    @property
    def unit(self) -> float:
        """The diffusion, as a number to divide by."""
        return max(self.diffusion, _LEAST_DIFFUSION)


class _Lines:
    """The grid's lines along one axis, and their work arrays."""

    def __init__(self, grid: Grid, index: int, diffusion: float) -> None:
        axis = grid.axes[index]
        count = grid.size // axis.cells
        self.cells, self.periodic = axis.cells, axis.boundary == "periodic"
        self.stride = grid.stride(index)
        self.rate = diffusion / axis.spacing**2
        self.z, self.falls = np.empty((2, count, axis.cells + 3))
        self.slopes = np.empty((count, 7, axis.cells + 1))
        self.factors = np.empty((count, axis.cells, 5))


class Equation:
    """The right-hand side f, and the matrix I - step * f' that an implicit step solves with."""

    def __init__(self, grid: Grid, parameters: Parameters) -> None:
        self.grid, self.parameters = grid, parameters
        self._lines = [_Lines(grid, index, parameters.unit) for index in range(len(grid.axes))]
        self._convolve = Convolution(
            grid, parameters.sigma, parameters.mu, parameters.migration / parameters.unit
        )
        self._step = self._pull = 0.0
        self._steering: Array | None = None
        if guidance := parameters.guidance:
            target = guidance.target
            self._pull = guidance.strength * grid.cell_volume / (parameters.unit * target.sum())
            self._steering = _wells(target) - self._interaction(target)

    def _interaction(self, density: Array) -> Array:
        """The part of phi / d that is linear in the density."""
        phi = self._convolve(density)
        if self._pull:
            # Centring keeps the sums small; the constant cancels against the target's.
            excess = np.cumsum(density - density.mean())
            if self._lines[0].periodic:
                excess -= excess.mean()
            phi[1:] += self._pull * np.cumsum(excess[:-1])
        return phi

    def linearise(self, t: float, density: Array, step: float, total: Array) -> None:
        """Add step * f(t, density) to `total`, and set the point at which `apply` and `precondition` work."""
        self._step = step
        phi = self._interaction(density)
        if self._steering is not None:
            phi += self._steering
        if self.parameters.potential is not None:
            phi -= self.parameters.potential(t) / self.parameters.unit
        central = self.parameters.central
        for lines in self._lines:
            stride, periodic, scale = lines.stride, lines.periodic, step * lines.rate
            fluxes.rises(phi, stride, periodic, lines.z, lines.falls)
            np.expm1(lines.falls, out=lines.falls)
            fluxes.linearise(
                density, lines.z, lines.falls, stride, periodic, central, scale, total, lines.slopes
            )
            fluxes.factorise(lines.slopes, scale, self._pull, lines.factors)

    def apply(self, change: Array, out: Array) -> None:
        """out = (I - step * f') change, the non-local term included."""
        phi = self._interaction(change)
        out[:] = change
        for lines in self._lines:
            scale = self._step * lines.rate
            fluxes.add_outflow(change, phi, lines.slopes, lines.stride, lines.periodic, scale, out)

    def precondition(self, values: Array) -> None:
        """Roughly undo `apply` in place, one axis after another."""
        for lines in self._lines:
            fluxes.solve_lines(lines.factors, lines.stride, values)

    def rate(self, t: float, density: Array) -> Array:
        """f(t, density). It also moves the point at which the equation is linearised."""
        total = np.zeros_like(density)
        self.linearise(t, density, 1.0, total)
        return total

    def sharpness(self, density: Array, floor: float) -> list[float]:
        """(h / sd)^2 of the narrowest peak along each axis."""
        return [
            fluxes.sharpness(density, lines.cells, lines.stride, lines.periodic, floor)
            for lines in self._lines
        ]

    def drift_errors(self, t: float, density: Array) -> Iterator[tuple[int, DriftError]]:
        """After a step to here, each axis along which drift makes errors in f, and those errors."""
        central = self.parameters.central
        if central:
            # The step was linearised at its prediction, whose small error would count as a flux.
            self.rate(t, density)
        for axis, lines in enumerate(self._lines):
            total, worst, size, net, variation, added = error_sums(
                density, lines.z, lines.falls, lines.slopes, lines.stride, lines.periodic, central
            )
            if total:
                # Diffusion damps a ripple at d k^2, and k h is about total / size.
                rate, lifetime = lines.rate, (size / total) ** 2 / lines.rate
                diffusion = self.parameters.unit * added
                yield axis, DriftError(rate * total, rate * worst, lifetime, rate * net, variation, diffusion)

    def wall_peclet(self, density: Array, least: float) -> list[float]:
        """Along each axis, the largest |z| towards an end whose cell stands `least` above its neighbour."""
        found = []
        for index, lines in enumerate(self._lines):
            rows = np.moveaxis(density.reshape(self.grid.shape), index, -1).reshape(-1, lines.cells)
            piled = rows[:, [0, -1]] - rows[:, [1, -2]] > least
            found.append(float((lines.z[:, [2, -3]] * [-1, 1])[piled].max(initial=0)))
        return found

    def free_energy(self, t: float, density: Array) -> float:
        """The integral of d P log P - P (c s W*P) / 2 + P V, which the flow runs down.

        Under guidance the first two terms are taken relative to the target.
        """
        p = self.parameters
        excess = density - p.guidance.target if p.guidance else density
        total = xlogy(density, density).sum() - excess @ self._interaction(excess) / 2
        if p.guidance:
            total -= density @ _wells(p.guidance.target)
        potential = 0.0 if p.potential is None else density @ p.potential(t)
        return float((p.unit * total + potential) * self.grid.cell_volume)


def _wells(target: Array) -> Array:
    """The phi / d under which diffusion alone settles on the target."""
    wells: Array = np.log(target + _WELL_FLOOR * target.max())
    return wells
