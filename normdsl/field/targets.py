"""A target mixture on a grid, and Wasserstein distances to it.

On a line, the distance W1 is the integral of |F - G|, where F and G are the two distribution functions. Between
two knots where F - G keeps its sign, that is a difference of integrated distribution functions, which mixtures
have in closed form however narrow they are.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from normdsl.field.grid import Array, Axis
from normdsl.runner.config.base import Invalid, Mixture

_MOST_OUTSIDE = 1e-3


def cell_shares(target: Mixture, axis: Axis) -> Array:
    """The target's probability in each cell."""
    below = ndtr((axis.edges[:, None] - target.means) / target.sds) @ target.weights
    shares: Array = np.maximum(np.diff(below), 0)
    return shares


def reachable_shares(target: Mixture, key: str, axis: Axis) -> Array:
    """The cells' shares, scaled to a sum of 1. A target that lies partly outside the domain is refused."""
    shares = cell_shares(target, axis)
    if shares.sum() < 1 - _MOST_OUTSIDE:
        message = (
            f"{1 - shares.sum():.1%} of the target lies outside the domain [{axis.low:g}, {axis.high:g}]"
        )
        raise Invalid(message, key, "widen the `domain`")
    return shares / shares.sum()  # type: ignore[no-any-return]


def normal_areas(knots: Array, means: Array, sds: Array) -> Array:
    """The integral of each normal's distribution function up to each knot: a row for each normal."""
    z = (knots - means[:, None]) / sds[:, None]
    return sds[:, None] * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))  # type: ignore[no-any-return]


def knots_for(target: Mixture, evenly: Array, per_component: int) -> Array:
    """Even knots, more within each of the target's components, and one far out in each tail."""
    within = np.array(target.means)[:, None] + np.outer(target.sds, np.linspace(-4, 4, per_component))
    knots = np.union1d(evenly, within)
    width = knots[-1] - knots[0]
    return np.concatenate([[knots[0] - 10 * width], knots, [knots[-1] + 10 * width]])


def distances_from_areas(areas: Array, target: Mixture, knots: Array) -> Array:
    goal = target.weights @ normal_areas(knots, np.array(target.means), np.array(target.sds))
    return np.abs(np.diff(areas - goal)).sum(axis=-1)  # type: ignore[no-any-return]


def true_distance(density: Array, axis: Axis, target: Mixture) -> float:
    """W1 from the density, taken as constant within each cell, to the target."""
    knots = knots_for(target, axis.edges, 129)
    below = np.interp(knots, axis.edges, np.append(0, density.cumsum()) / density.sum())
    areas = np.append(0, np.cumsum((below[1:] + below[:-1]) / 2 * np.diff(knots)))
    return float(distances_from_areas(areas, target, knots))
