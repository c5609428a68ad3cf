"""Whether a grid can hold a problem, and what to do when it cannot.

A peak narrower than about two cells moves too slowly, and then freezes, with no sign in the time steps' error
estimate. So everything that could be too fine for the grid is checked: the initial density, the potential, the
kernel, the peaks and the boundary layers. A check that fails raises `UnresolvedError`, which says how much
finer each axis must be. The run then starts again on `finer_grid`, or is refused if that would pass a limit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from normdsl.field.config import MOST_GROWTH, FieldConfig
from normdsl.field.equation import Equation
from normdsl.field.formulas import evaluate, hidden_detail, place
from normdsl.field.grid import Array, Axis, Grid
from normdsl.field.kernel import Convolution, padded_shape
from normdsl.field.stepper import MAX_ITERATIONS
from normdsl.runner.config.base import Formula, Invalid

# (h / sd)^2 of a peak whose standard deviation is two cells.
_SHARPEST = 0.25
# The share of the mass, and the energy in units of d, that may hide between cell centres.
_HIDDEN_MASS, _HIDDEN_ENERGY = 1e-3, 0.1


class UnresolvedError(Exception):
    """The grid is too coarse: each axis needs at least its factor times as many cells."""

    def __init__(self, cause: str, factors: Sequence[int], advice: str = "") -> None:
        super().__init__(cause)
        self.factors, self.advice = factors, advice


def first_grid(config: FieldConfig) -> Grid:
    count = len(config.domain)
    cells = config.cells or ((1000, 128, 48)[count - 1],)
    return Grid(
        tuple(
            Axis(low, high, cells[index % len(cells)], config.boundary[index % len(config.boundary)])
            for index, (low, high) in enumerate(config.domain)
        )
    )


def finer_grid(config: FieldConfig, grid: Grid, problem: UnresolvedError) -> Grid:
    """The grid to try next. If that is out of bounds, the run is refused."""
    finer = grid.refined(problem.factors)
    needed = _gigabytes(config, finer, config.kernel.sigma, config.kernel.mu)
    growth = [cells // given for cells, given in zip(finer.shape, first_grid(config).shape, strict=True)]
    too_fine = max(growth) > config.refine if config.refine else math.prod(growth) > MOST_GROWTH
    if too_fine:
        advice = "raise `cells` or `refine`, or narrow the `domain`"
    elif needed > config.memory_gb:
        advice = f"that takes about {needed:.3g} GB: raise `memory_gb`, or narrow the `domain`"
    else:
        return finer
    raise Invalid(f"{problem} on {grid}; it needs at least {finer}", "cells", advice + problem.advice)


def _gigabytes(config: FieldConfig, grid: Grid, sigma: float, mu: float) -> float:
    count = len(grid.axes)
    solver = 24 + 2 * MAX_ITERATIONS + 15 * count
    # A frame is held as an array, and again as rows of a table.
    frames = config.frame_count * (count + 4)
    padded = math.prod(map(float, padded_shape(grid, sigma, mu)))
    return 8e-9 * (math.prod(map(float, grid.shape)) * (solver + frames) + 5 * padded)


def check_memory(config: FieldConfig, grid: Grid, sigma: float, mu: float) -> None:
    needed = _gigabytes(config, grid, sigma, mu)
    if needed <= config.memory_gb:
        return
    cost = f"needs about {needed:.3g} GB, and the limit is {config.memory_gb:g} GB"
    if _gigabytes(config, grid, 0, 0) > config.memory_gb:
        message = f"a grid of {grid} with {config.frame_count} frames {cost}"
        raise Invalid(message, "cells", "lower `cells` or `frames`, or raise `memory_gb`")
    message = f"a kernel that reaches so far beyond the walls {cost}"
    raise Invalid(message, "kernel", "narrow the kernel, lower `cells`, or raise `memory_gb`")


def initial_density(formula: Formula, grid: Grid) -> Array:
    def density(points: Sequence[Array]) -> Array:
        values = evaluate(formula, "initial", points)
        # A formula that only touches zero may come out a rounding error below it.
        if values.min() < -1e-12 * values.max():
            where = place(points, values, values.argmin())
            raise Invalid(f"the initial density is negative: {values.min():.4g} at {where}", "initial")
        return np.maximum(values, 0)

    values = density(grid.points)
    if values.max() > 1e100:
        raise Invalid(f"the initial density reaches {values.max():.3g}, which is too large", "initial")
    hidden = [hidden_detail(density, grid, index).sum() for index in range(len(grid.axes))]
    _require(
        "the initial density has detail that is lost", [gap > _HIDDEN_MASS * values.sum() for gap in hidden]
    )
    if values.max() < 1e-100:
        raise Invalid("the initial density is zero all over the domain", "initial")
    return values.ravel()


def check_potential(
    formula: Formula, key: str, grid: Grid, span: tuple[float, float], diffusion: float
) -> None:
    """Detail matters if diffusion does not swamp it, and it has the time to move anyone across a cell."""
    start, end = span
    too_coarse = [
        hidden_detail(lambda points: evaluate(formula, key, points, start), grid, index).max()
        > _HIDDEN_ENERGY * max(diffusion, axis.spacing**2 / (end - start))
        for index, axis in enumerate(grid.axes)
    ]
    _require("the potential has detail that is lost", too_coarse)


def check_kernel(equation: Equation, density: Array) -> None:
    """The kernel must be a cell wide, along each axis that the density varies along."""
    grid, sigma = equation.grid, equation.parameters.sigma
    factors = [
        2 ** math.ceil(math.log2(axis.spacing) - math.log2(sigma))
        if sigma < axis.spacing and np.ptp(density.reshape(grid.shape), index).max() > 1e-6 * density.max()
        else 1
        for index, axis in enumerate(grid.axes)
    ]
    if max(factors) > 1 and equation.parameters.migration:
        raise UnresolvedError(f"the kernel's sigma of {sigma:.3g} is less than a cell", factors)


def check_peaks(equation: Equation, density: Array, mean: float, t: float) -> None:
    sharpness = equation.sharpness(density, mean / 10)
    guidance = equation.parameters.guidance
    # A target may be narrower than a cell, and is then rightly reached as cell averages.
    wanted = 2 * max(equation.sharpness(guidance.target, mean / 10)) if guidance else 0.0
    if max(sharpness) > max(_SHARPEST, wanted):
        _check_walls(equation, density, _SHARPEST * mean / 10, t)
        # An axis that is nearly too coarse would only stop the next attempt.
        factors = [2 if value > _SHARPEST / 2 else 1 for value in sharpness]
        cause = f"at t = {t:.3g} a peak is narrower than two cells"
        raise UnresolvedError(cause, factors, _consensus_advice(equation, mean))


def _check_walls(equation: Equation, density: Array, least: float, t: float) -> None:
    """A layer against a wall is diffusion / speed thick, so the grids that would fail need not be tried."""
    factors = [2 ** int(math.log2(np.clip(z, 1, 1e6))) for z in equation.wall_peclet(density, least)]
    if max(factors) > 2 and not equation.parameters.guidance:
        cause = f"at t = {t:.3g} opinions pile up at the domain's edge in a layer thinner than a cell"
        raise UnresolvedError(cause, factors, ". The layer is `diffusion` / speed thick")


def _consensus_advice(equation: Equation, mean: float) -> str:
    """The cells that one peak with all the mass would need, from sd^2 = d / (c M g'(0))."""
    grid, p = equation.grid, equation.parameters
    if not p.diffusion:
        return ". With no `diffusion`, a peak can narrow without end"
    spike = np.zeros(grid.shape)
    middle = tuple(cells // 2 for cells in grid.shape)
    spike[middle] = mean * grid.size
    phi = Convolution(grid, p.sigma, p.mu, p.migration / p.unit)(spike.ravel()).reshape(grid.shape)
    bends = [2 * (phi[middle] - np.roll(phi, 1, index)[middle]) for index in range(len(middle))]
    if max(bends) < _SHARPEST:
        return ""
    needed = grid.refined([math.ceil(math.sqrt(max(bend / _SHARPEST, 1))) for bend in bends])
    return f". If everyone gathers in one peak, it needs about {needed}"


def _require(cause: str, too_coarse: Sequence[bool]) -> None:
    if any(too_coarse):
        raise UnresolvedError(cause, [2 if coarse else 1 for coarse in too_coarse])
