"""Detects lattice pinning: a narrow peak that sticks to the grid when it should move.

Agents' pulls on each other cancel, so away from the boundary the mean opinion moves at exactly the mean of
-grad V. Under a faint potential even a peak several cells wide can snag on the grid and break that law. The
speed that the law gives is integrated by the trapezoidal rule, and compared with how far the mean has moved.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from normdsl.field.equation import Equation, Parameters
from normdsl.field.grid import Array, Grid
from normdsl.field.kernel import reach
from normdsl.field.resolution import UnresolvedError


class _Motion(NamedTuple):
    """The mean opinion at a time, and the speed that the potential should give it."""

    t: float
    mean: float
    speed: float


class LagWatch:
    """Adds up, step by step, how far the mean falls behind that law along one axis."""

    def __init__(self, grid: Grid, index: int, total: float) -> None:
        self._grid, self._index, self._total = grid, index, total
        self._axis = grid.axes[index]
        self._potential = self._forces = self._places = np.empty(0)
        self._last: _Motion | None = None
        self._lag = self._travel = 0.0

    def restart(self, p: Parameters) -> None:
        """The forces have just changed, so the last speed says nothing about the next step."""
        axis, self._last = self._axis, None
        edge = math.ceil(reach(p.sigma, p.mu) / axis.spacing) if axis.boundary == "mirror" else 1
        x = np.broadcast_to(self._grid.points[self._index], self._grid.shape).ravel()
        near_an_end = np.minimum(x - axis.low, axis.high - x) < edge * axis.spacing
        self._places = np.array([x, near_an_end * (p.diffusion / axis.spacing)]) / self._total

    def check(self, equation: Equation, density: Array, t: float) -> None:
        """Call after each step. Raises `UnresolvedError` once the lag is over a cell and 1% of the way travelled."""
        last, now = self._last, self._measure(equation, density, t)
        self._last = now
        if last is None or now is None:
            return
        expected = (last.speed + now.speed) / 2 * (now.t - last.t)
        self._lag += expected - (now.mean - last.mean)
        self._travel += abs(expected)
        if abs(self._lag) > max(self._axis.spacing, self._travel / 100):
            factors = [2 if other == self._index else 1 for other in range(len(self._grid.axes))]
            raise UnresolvedError(f"by t = {t:.3g} a narrow peak has stuck to the grid", factors)

    def _measure(self, equation: Equation, density: Array, t: float) -> _Motion | None:
        """None if the law cannot be relied on now, as when the density presses on a boundary."""
        p, spacing = equation.parameters, self._axis.spacing
        assert p.potential is not None
        if (potential := p.potential(t)) is not self._potential:
            force = -np.gradient(potential.reshape(self._grid.shape), spacing, axis=self._index).ravel()
            self._potential, self._forces = potential, np.array([force, np.abs(force)]) / self._total
        speed, gross = (self._forces @ density).tolist()
        # Where opposed forces nearly balance, what is left of them is only the error of the sum.
        if abs(speed) <= gross / 2:
            return None
        mean, pressure = (self._places @ density).tolist()
        return None if pressure > abs(speed) / 1000 else _Motion(t, mean, speed)
