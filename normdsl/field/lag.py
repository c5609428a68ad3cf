"""Catches a peak that the grid holds back.

Agents' pulls on each other cancel, so away from the boundary the mean opinion moves at exactly the mean of
-grad V. Under a faint potential even a peak several cells wide can snag on the grid and break that law.
"""

from __future__ import annotations

import math

import numpy as np

from normdsl.field.equation import Equation, Parameters
from normdsl.field.grid import Array, Grid
from normdsl.field.kernel import reach
from normdsl.field.resolution import UnresolvedError


class LagWatch:
    """Adds up, step by step, how far the mean falls behind that law along one axis."""

    def __init__(self, grid: Grid, index: int, total: float) -> None:
        self._grid, self._index, self._total = grid, index, total
        self._axis = grid.axes[index]
        self._potential = self._forces = self._places = np.empty(0)
        self._last: tuple[float, float, float] | None = None
        self._lag = self._travel = 0.0

    def restart(self, p: Parameters) -> None:
        """The forces have just changed, so the last speed says nothing about the next step."""
        axis, self._last = self._axis, None
        edge = math.ceil(reach(p.sigma, p.mu) / axis.spacing) if axis.boundary == "mirror" else 1
        x = np.broadcast_to(self._grid.points[self._index], self._grid.shape).ravel()
        near_an_end = np.minimum(x - axis.low, axis.high - x) < edge * axis.spacing
        self._places = np.array([x, near_an_end * (p.diffusion / axis.spacing)]) / self._total

    def check(self, equation: Equation, density: Array, t: float) -> None:
        last, self._last = self._last, self._measure(equation, density, t)
        if last is None or self._last is None:
            return
        (start, old_mean, old_speed), (_, mean, speed) = last, self._last
        expected = (old_speed + speed) / 2 * (t - start)
        self._lag += expected - (mean - old_mean)
        self._travel += abs(expected)
        if abs(self._lag) > max(self._axis.spacing, self._travel / 100):
            factors = [2 if other == self._index else 1 for other in range(len(self._grid.axes))]
            raise UnresolvedError(f"by t = {t:.3g} a narrow peak has stuck to the grid", factors)

    def _measure(self, equation: Equation, density: Array, t: float) -> tuple[float, float, float] | None:
        """The time, the mean and the speed that it should have, if the law can be relied on now."""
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
        return None if pressure > abs(speed) / 1000 else (t, mean, speed)
