"""How the kernel changes at an update: the paper's two rules, and narrowing.

Each rule is a pure function from one `KernelState` to the next. No rule takes sigma or mu out of its range, or
further from it if it began outside.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from normdsl.field.config import PhaseKeys
from normdsl.field.grid import Array, Grid
from normdsl.field.kernel import Convolution

_NARROWING = 0.85


@dataclass(frozen=True)
class KernelState:
    sigma: float
    mu: float
    narrowing: bool = False


def follow_distance(kernel: KernelState, settings: PhaseKeys, distance: float) -> KernelState:
    """Section 5.1: while the distance D is above tau, add eta D to both sigma and mu.

    They only ever grow, which widens the peak, so this rule cannot reach a narrow target.
    """
    if distance <= settings.tau:
        return kernel
    return _moved(kernel, settings, settings.eta * distance, settings.eta * distance)


def narrow(
    kernel: KernelState, settings: PhaseKeys, distance: float, peaks: int, x: Array, density: Array
) -> KernelState:
    """Follow section 5.1 until everyone is in one cluster and in sight of each other, and then shrink the kernel."""
    near = np.abs(x - np.average(x, weights=density)) <= 1.5 * max(kernel.sigma, kernel.mu)
    gathered = peaks == 1 and kernel.mu > 0 and density[near].sum() >= 0.99 * density.sum()
    if distance <= settings.tau or not (gathered or kernel.narrowing):
        return follow_distance(kernel, settings, distance)
    scale = min(max(_NARROWING, settings.narrowest / kernel.sigma), 1)
    moved = _moved(kernel, settings, (scale - 1) * kernel.sigma, (scale - 1) * kernel.mu)
    return KernelState(moved.sigma, moved.mu, narrowing=True)


def drift(kernel: KernelState, settings: PhaseKeys, grid: Grid, density: Array) -> KernelState:
    """Section 5.2: an outside effect moves the kernel, faster while the perceived gradient G is strong."""
    seen = Convolution(grid, kernel.sigma, kernel.mu, 1.0)(density).reshape(grid.shape)
    squares = sum(
        np.square(np.gradient(seen, axis.spacing, axis=i)).sum() for i, axis in enumerate(grid.axes)
    )
    adaptation = (1 + math.tanh(math.sqrt(squares * grid.cell_volume) - 0.5)) / 2
    amount = settings.effect * adaptation * settings.update_every * (1 + 0.01 * settings.update_every)
    return _moved(kernel, settings, amount * settings.gain.sigma, amount * settings.gain.mu)


def _moved(kernel: KernelState, settings: PhaseKeys, by_sigma: float, by_mu: float) -> KernelState:
    def within(value: float, change: float, bounds: tuple[float, float]) -> float:
        # A value that was set outside its range is not made to jump into it.
        return min(max(value + change, min(bounds[0], value)), max(bounds[1], value))

    sigma = within(kernel.sigma, by_sigma, settings.sigma_range)
    return KernelState(sigma, within(kernel.mu, by_mu, settings.mu_range), kernel.narrowing)
