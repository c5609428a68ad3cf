"""Adaptive time steps by backward differentiation formulas (BDF) of order 1 to 5, implicit in the nonlocal term too.

Each step extrapolates a prediction from the last few steps, and then corrects it. The prediction is already
within the tolerance of the step's answer, so one Newton iteration with the exact Jacobian is enough. Its linear
system needs only a digit or two, which a few iterations of a preconditioned, matrix-free Krylov method give:
generalised conjugate residuals (GCR). The size of the correction estimates the step's error.

The history is kept as backward differences at equal steps, in the quasi-constant step size form: row j is the
j-th difference, and row 0 the density. Errors are in the L1 norm, relative to the density's departure from
uniformity. Whatever mass the inexact solve loses is put back, so every step keeps mass to rounding.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from normdsl.field.equation import Equation
from normdsl.field.fluxes import compiled
from normdsl.field.grid import Array

MAX_ORDER = 5
MAX_ITERATIONS = 16
# The linear solve may leave this share of the step's error allowance.
_RESIDUAL_SHARE = 0.1
# Errors are measured against the departure from uniformity, down to this share of the mass.
_FAINTEST = 1e-8
_MOST_STEPS = 200_000
# Orders over 2 are not A-stable. Under undamped drift they ring, and that keeps steps short after all real
# motion has ended. So they are left when a step changes the density by less than this many allowances.
_AT_REST = 100


class StalledError(Exception):
    """Accuracy needs steps too short to get anywhere."""


class Stepper:
    """Advances a density from `start`, never past `end`, in steps of at most `longest`."""

    def __init__(
        self, equation: Equation, density: Array, start: float, end: float, tolerance: float, longest: float
    ) -> None:
        self.equation, self.t, self.tolerance = equation, start, tolerance
        self.steps = self.iterations = 0
        self._end, self._longest = end, longest
        self._mean = float(density.mean())
        self._order, self._equal_steps = 1, 0
        self._history = np.zeros((MAX_ORDER + 3, len(density)))
        self._predicted, self._known, self._residual, self._change = np.empty((4, len(density)))
        self._directions, self._images = np.empty((2, MAX_ITERATIONS, len(density)))
        rate = equation.rate(start, density)
        allowed = self._allowance(float(np.abs(density - self._mean).sum()))
        self._step = min(10 * allowed / max(float(np.abs(rate).sum()), 1e-300), longest, (end - start) / 100)
        self._history[0], self._history[1] = density, self._step * rate

    @property
    def density(self) -> Array:
        return self._history[0]  # type: ignore[no-any-return]

    @property
    def finished(self) -> bool:
        return self.t == self._end

    def run_to(self, t: float) -> Iterator[None]:
        """Step until `t` is reached or passed, pausing after each step."""
        while self.t < t:
            self._advance()
            yield

    def at(self, t: float) -> Array:
        """The density at a time within the last step."""
        weights = _newton_basis(np.array([(t - self.t) / self._step]), self._order)[0]
        return weights @ self._history[: self._order + 1]  # type: ignore[no-any-return]

    def _allowance(self, departure: float) -> float:
        return self.tolerance * max(departure, _FAINTEST * self._mean * len(self._change))

    def _advance(self) -> None:
        while True:
            left = self._end - self.t
            if self._step > left * (1 + 1e-9):
                self._resize(left / self._step)
            t = self._end if self._step >= left * (1 - 1e-9) else self.t + self._step
            if t == self.t or self.steps > _MOST_STEPS:
                raise StalledError
            allowed, error = self._attempt(t)
            if error <= allowed:
                break
            # A failed solve, or numbers that are not finite, leave no estimate to go by.
            shrink = 0.8 * (allowed / error) ** (1 / (self._order + 1)) if math.isfinite(error) else 0.4
            self._resize(max(shrink, 0.2))
        self.t = t
        self.steps += 1
        self._equal_steps += 1
        _accept(self._history, self._order, self._change, self._known)
        if self._equal_steps > self._order:
            self._choose_step(allowed)

    def _attempt(self, t: float) -> tuple[float, float]:
        """Solve for the change from the prediction; give the error allowed and the error made."""
        equation, residual, change = self.equation, self._residual, self._change
        departure, lead = _predict(self._history, self._order, self._mean, self._predicted, self._known)
        allowed = self._allowance(departure)
        equation.linearise(t, self._predicted, self._step / lead, self._known)
        residual[:] = self._known
        change.fill(0)
        for count in range(MAX_ITERATIONS):
            direction = self._directions[count]
            direction[:] = residual
            equation.precondition(direction)
            equation.apply(direction, self._images[count])
            left, size = _minimise_residual(self._directions, self._images, count, residual, change)
            self.iterations += 1
            if left <= _RESIDUAL_SHARE * allowed:
                return allowed, size / (self._order + 1)
        return allowed, math.inf

    def _choose_step(self, allowed: float) -> None:
        """Move to the neighbouring order that allows the longest step."""
        highest = MAX_ORDER
        if self.equation.parameters.central and np.abs(self._history[1]).sum() < _AT_REST * allowed:
            self._order, highest = min(self._order, 2), 2
        sizes = np.abs(self._history[self._order : self._order + 3]).sum(axis=1).tolist()
        growth, order = max(
            ((allowed * (order + 1) / max(size, 1e-20 * allowed)) ** (1 / (order + 1)), order)
            for order, size in enumerate(sizes, self._order - 1)
            if 1 <= order <= highest
        )
        self._order = order
        self._resize(min(0.8 * growth, 10.0, self._longest / self._step))

    def _resize(self, factor: float) -> None:
        """Sample the history's polynomial at the new step, and difference it again."""
        rows = self._history[1 : self._order + 1]
        rows[:] = _resampling(factor, self._order) @ rows
        self._step *= factor
        self._equal_steps = 0


@compiled
def _newton_basis(offsets: Array, order: int) -> Array:
    """The weights of the backward differences at times given in steps from the newest."""
    basis = np.empty((len(offsets), order + 1))
    for i in range(len(offsets)):
        basis[i, 0] = 1
        for j in range(order):
            basis[i, j + 1] = basis[i, j] * (offsets[i] + j) / (j + 1)
    return basis


@compiled
def _resampling(factor: float, order: int) -> Array:
    """The matrix that turns backward differences into those at `factor` times the step."""
    back = -np.arange(order + 1.0)
    differences, values = _newton_basis(back, order), _newton_basis(factor * back, order)
    change = np.zeros((order, order))
    for i in range(order):
        for j in range(order):
            for k in range(order + 1):
                change[i, j] += differences[i + 1, k] * values[k, j + 1]
    return change


@compiled
def _predict(history: Array, order: int, mean: float, predicted: Array, known: Array) -> tuple[float, float]:
    """Extrapolate, and fill in the formula's known terms.

    Gives the prediction's L1 departure from the mean, and the formula's leading coefficient.
    """
    lead = harmonic = departure = 0.0
    for j in range(1, order + 1):
        lead += 1 / j
    for i in range(len(known)):
        predicted[i], known[i] = history[0, i], 0.0
    for j in range(1, order + 1):
        harmonic += 1 / j
        for i in range(len(known)):
            predicted[i] += history[j, i]
            known[i] -= harmonic / lead * history[j, i]
    for i in range(len(known)):
        departure += abs(predicted[i] - mean)
    return departure, lead


@compiled
def _accept(history: Array, order: int, change: Array, known: Array) -> None:
    # The step's matrix keeps mass, so an exact change would have that of the system's known side. The residual
    # shows the same shortfall, but with the rounding of every iteration.
    owed = mass = 0.0
    for i in range(len(change)):
        owed += known[i] - change[i]
        mass += history[0, i]
    newest, beyond = history[order + 1], history[order + 2]
    for i in range(len(change)):
        change[i] += owed / mass * history[0, i]
        beyond[i], newest[i] = change[i] - newest[i], change[i]
    for j in range(order, -1, -1):
        row, higher = history[j], history[j + 1]
        for i in range(len(change)):
            row[i] += higher[i]


@compiled
def _minimise_residual(
    directions: Array, images: Array, count: int, residual: Array, change: Array
) -> tuple[float, float]:
    """One iteration of generalised conjugate residuals. Gives the L1 norms of the residual and the change."""
    direction, image, n = directions[count], images[count], len(change)
    for j in range(count):
        old_direction, old_image, overlap = directions[j], images[j], 0.0
        for i in range(n):
            overlap += old_image[i] * image[i]
        for i in range(n):
            image[i] -= overlap * old_image[i]
            direction[i] -= overlap * old_direction[i]
    square = along = left = size = 0.0
    for i in range(n):
        square += image[i] * image[i]
        along += image[i] * residual[i]
    unit = 1 / math.sqrt(square) if square > 0 else 0.0
    along *= unit
    for i in range(n):
        image[i] *= unit
        direction[i] *= unit
        residual[i] -= along * image[i]
        change[i] += along * direction[i]
        left += abs(residual[i])
        size += abs(change[i])
    return left, size
