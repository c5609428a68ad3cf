"""A scenario's formulas on a grid. They are computed straight from the parse tree; no text is run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from normdsl.field.config import AXES
from normdsl.field.grid import Array, Grid
from normdsl.language.arrays import elementwise
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.language.syntax import ast
from normdsl.runner.config.base import Formula, Invalid


def _compute(tree: ast.Expr, names: Mapping[str, Array | float]) -> Any:
    match tree:
        case ast.Number():
            return np.float64(tree.value)
        case ast.Name():
            return names[tree.text]
        case ast.Operation(operator="-", operands=(operand,)):
            return -_compute(operand, names)
        case ast.Operation():
            return elementwise(OPERATORS[tree.operator])(
                *(_compute(operand, names) for operand in tree.operands)
            )
        case ast.Call():
            return elementwise(FUNCTIONS[tree.name.text])(
                *(_compute(argument, names) for argument in tree.arguments)
            )
    raise TypeError(f"not arithmetic: {tree}")


def place(points: Sequence[Array], values: Array, index: np.intp) -> str:
    """The coordinates of one of the values, in words."""
    coordinates = [np.broadcast_to(point, values.shape).flat[index] for point in points]
    return ", ".join(
        f"{name} = {round(value, 12):.4g}" for name, value in zip(AXES, coordinates, strict=False)
    )


def evaluate(formula: Formula, key: str, points: Sequence[Array], t: float = 0.0) -> Array:
    """The formula's values at the points. `key` is blamed if one is not finite."""
    with np.errstate(all="ignore"):
        values = _compute(formula.tree, {"pi": np.pi, "t": t, **dict(zip(AXES, points, strict=False))})
    values = np.broadcast_to(values, np.broadcast_shapes(*(point.shape for point in points)))
    finite = np.isfinite(values)
    if not finite.all():
        index = finite.argmin()
        what = "not a number" if np.isnan(values.flat[index]) else "infinite"
        when = f", t = {t:.4g}" if "t" in formula.variables else ""
        raise Invalid(f"`{formula}` is {what} at {place(points, values, index)}{when}", key)
    return np.array(values, dtype=float)


def hidden_detail(function: Callable[[Sequence[Array]], Array], grid: Grid, index: int) -> Array:
    """What each cell's centre misses along one axis.

    That is the gap between the function's mean across the cell, and the mean that the centres imply.
    """
    axis, centres = grid.axes[index], grid.points
    parts = (64, 8, 4)[len(grid.axes) - 1]
    # Simpson's rule takes in the cell's faces, which is where round numbers, and so spikes, tend to fall.
    weights = np.array([1, *itertools.islice(itertools.cycle((4, 2)), parts - 1), 1]) / (3 * parts)
    offsets = np.linspace(-0.5, 0.5, parts + 1).reshape(-1, *[1] * len(centres)) * axis.spacing
    across = np.clip(centres[index] + offsets, axis.low, axis.high)
    values = function([*centres[:index], across, *centres[index + 1 :]])
    middle = values[parts // 2]
    ends = [(1, 1) if other == index else (0, 0) for other in range(len(centres))]
    implied = middle + np.pad(np.diff(middle, 2, axis=index), ends, mode="edge") / 24
    gap: Array = np.abs(np.tensordot(weights, values, 1) - implied)
    return gap
