"""Detects numerical diffusion and dispersion: a density that the grid smears as it drifts.

Where the cell Peclet number (speed x cell width / diffusion) passes about 2, Scharfetter-Gummel fluxes turn
into upwind ones, which add a diffusion of their own. Central fluxes add next to none, but leave ripples behind
whatever is too narrow. Neither shows in a time step's error estimate. So the leading term of the fluxes'
truncation error is added up over time, and forgotten as fast as diffusion evens out a ripple of its
wavelength. Drift never enlarges an L1 error, so that sum estimates the density's error.

Migration does enlarge one: it grows clusters from ripples too faint to count in that sum. So the added
diffusion is totalled too, and may not have damped a ripple as fine as the kernel can grow.

Guidance drives shocks, at which the sum is far too high. There it only casts doubt, which a finer grid settles.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from normdsl.field.equation import Equation
from normdsl.field.grid import Array
from normdsl.field.resolution import UnresolvedError
from normdsl.field.ripples import Ripples
from normdsl.field.stepper import Stepper
from normdsl.field.truncation import DriftError

# Where diffusion damps nothing, time steps' errors add up and ring, so central fluxes need this tolerance.
# A smaller error in a step cannot be told from that noise.
CENTRAL_TOLERANCE = 1e-7
# The L1 error allowed along an axis, as a share of the mass.
_MOST_MISPLACED = 4e-3
# The error allowed in any one cell, as a share of the highest density. It keeps a light, narrow cluster.
_MOST_HEIGHT = 0.02
# The share of its height that the added diffusion may take from a ripple that could grow.
_MOST_DAMPED = 0.01
# Between readings, errors may be this many times as large. Those of two clusters that merge pass at once.
_UNSEEN = 4
# Errors change little from one step to the next, so they are measured once in this many.
STRIDE = 5
# Within this L1 distance of its target, a guided density has forgotten the errors made on its way.
_ARRIVED = 0.03
# Grids are compared through a blur of sd two cells: a narrower target is promised only as cell averages.
_BLUR = np.array([math.comb(16, k) for k in range(17)]) / 2**16


class SmearedError(UnresolvedError):
    """Central fluxes and shorter steps may do on this grid what the first attempt could not."""

    def __init__(self, t: float, cause: str, factors: Sequence[int], advice: str = "") -> None:
        super().__init__(cause, factors, advice)
        self.t = t


class _Tally:
    """The errors along one axis. `total` is the sum of the density over the cells."""

    def __init__(self, total: float) -> None:
        self._total, self._lifetime = total, math.inf
        self._t = self._misplaced = self._height = self._shift = self._variation = 0.0

    def add(self, t: float, elapsed: float, error: DriftError, highest: float) -> None:
        kept, acting = self._kept(t), min(elapsed, error.lifetime)
        old, new = self._misplaced * kept, acting * error.total / self._total
        self._lifetime = (
            (old * self._lifetime + new * error.lifetime) / (old + new) if old else error.lifetime
        )
        self._t, self._misplaced = t, old + new
        self._height = self._height * kept + acting * error.worst / highest
        # Diffusion does not undo an error in a cluster's position.
        self._shift += acting * error.shift / self._total
        self._variation = error.variation / self._total

    def share(self, t: float) -> float:
        """The error at a time, as a share of what is allowed."""
        kept = self._kept(t)
        misplaced = max(self._misplaced * kept, abs(self._shift) * self._variation)
        return max(misplaced / _MOST_MISPLACED, self._height * kept / _MOST_HEIGHT)

    def _kept(self, t: float) -> float:
        return math.exp(min(self._t - t, 0) / self._lifetime)


class SmearWatch:
    """Adds up the drift's errors as a run goes on."""

    def __init__(self, axes: int, total: float) -> None:
        self._total = total
        self._tallies = [_Tally(total) for _ in range(axes)]
        self._guided = self._blur = self._t = 0.0

    def add(self, stepper: Stepper, settled: bool) -> None:
        """Call once in `STRIDE` steps. A kink at the start is left out of account until it has `settled`."""
        equation, density, t = stepper.equation, stepper.density, stepper.t
        elapsed, self._t = t - self._t, t
        for axis, error in equation.drift_errors(t, density):
            if not equation.parameters.guidance:
                self._blur += elapsed * error.diffusion / self._total
            misplaced = min(elapsed, error.lifetime) * error.total / self._total
            if misplaced < STRIDE * CENTRAL_TOLERANCE:
                continue
            if equation.parameters.guidance and not equation.parameters.central:
                self._guided += misplaced
            else:
                self._tallies[axis].add(t, elapsed, error, density.max() if settled else math.inf)
                if settled or equation.parameters.guidance:
                    self.judge(t, _UNSEEN)

    def judge(self, t: float, allowed: float = 1.0) -> None:
        """Call at each reading."""
        shares = [tally.share(t) for tally in self._tallies]
        if max(shares) > allowed:
            # An axis that is nearly too coarse would only stop the next attempt.
            raise _smeared(t, [2 if share > max(shares) / 4 else 1 for share in shares])

    def judge_ripples(self, t: float, ripples: Ripples, density: Array) -> None:
        """Call at each reading. The fastest ripples have an omega^2 of about 2 / sigma^2."""
        if self._blur * 2 / ripples.sigma**2 > _MOST_DAMPED and ripples.can_grow(density):
            raise _smeared(t, [2] * len(self._tallies))

    def doubts(self, equation: Equation, density: Array) -> bool:
        """Whether guidance may have smeared this density."""
        guidance = equation.parameters.guidance
        if guidance and np.abs(density - guidance.target).sum() < _ARRIVED * self._total:
            self._guided = 0.0
        return self._guided > _MOST_MISPLACED


def compare_frames(frames: Mapping[float, Array], finer: Mapping[float, Array]) -> None:
    """Each frame, on a line, must agree with that of the same run on twice the cells."""
    for t, density in frames.items():
        gap = np.convolve(density - finer[t].reshape(-1, 2).mean(axis=1), _BLUR)
        if np.abs(gap).sum() > _MOST_MISPLACED * density.sum():
            raise _smeared(t, [2])


def _smeared(t: float, factors: list[int]) -> SmearedError:
    cause = f"by t = {t:.3g} drift that is fast for its diffusion has smeared the density"
    return SmearedError(t, cause, factors, ". More `diffusion` needs fewer cells")
