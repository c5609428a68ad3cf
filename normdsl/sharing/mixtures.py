"""One-dimensional Gaussian mixtures: density, expectation-maximisation (EM) and Kullback-Leibler (KL) divergence.

A mixture is an array of three rows (weights, means, standard deviations) with a column per component. Data are
cells: rows of (count, mean, sum of squared deviations). A single point is the cell (1, x, 0), so one EM serves
both raw messages and histograms.

EM changes a mixture in place. It keeps each weight at `LEAST_WEIGHT` or more, and shrinks no standard deviation
below `least_sd`, so no component can collapse on one point. With `tied`, all components share one standard
deviation.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from normdsl.jit import njit

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

WEIGHT, MEAN, SD = 0, 1, 2
COUNT, CENTRE, SCATTER = 0, 1, 2
# A component that nothing supports keeps this weight, so that every logarithm stays finite.
LEAST_WEIGHT = 1e-12

# exp(-36) is lost to rounding beside the nearest component.
_NEGLIGIBLE = 36.0
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_MOST_EM_STEPS = 200
_KL_REACH = 4.8
_KL_SPACING = 0.6
_KL_MOST_NODES = 200


def points(values: ArrayLike) -> Floats:
    """Raw values as cells."""
    column = np.asarray(values, dtype=np.float64)
    return np.column_stack([np.ones_like(column), column, np.zeros_like(column)])


def by_mean(mixtures: Floats) -> Floats:
    """One mixture or a stack of them, with the components in order of their means."""
    order = np.argsort(mixtures[..., MEAN : MEAN + 1, :], axis=-1, kind="stable")
    return np.take_along_axis(mixtures, order, axis=-1)


def mean_of(mixtures: Floats) -> Floats:
    return np.asarray((mixtures[..., WEIGHT, :] * mixtures[..., MEAN, :]).sum(axis=-1))


def density(mixture: Floats, x: Floats) -> Floats:
    z = (x[:, None] - mixture[MEAN]) / mixture[SD]
    return np.asarray(np.exp(-0.5 * z * z - _LOG_ROOT_TAU) @ (mixture[WEIGHT] / mixture[SD]))


def weight_kl(perceptions: Floats, objective: Floats) -> Floats:
    """The paper's Eq. 10, which compares weights alone. Components are paired in order of their means."""
    weights = by_mean(perceptions)[..., WEIGHT, :]
    terms = weights * np.log(weights / by_mean(objective)[WEIGHT])
    return np.asarray(np.maximum(terms.sum(axis=-1), 0.0))


@njit(cache=True, error_model="numpy", inline="always")
def responsibilities(x: float, mixture: Floats, shares: Floats) -> tuple[float, float]:
    """Put each component's posterior at x (Eq. 9) in `shares`, and return the density as (total, scale).

    It is in proportion to total * exp(-scale), a form that does not underflow far from every component.
    """
    scale = math.inf
    for k in range(len(shares)):
        z = (x - mixture[MEAN, k]) / mixture[SD, k]
        shares[k] = 0.5 * z * z
        scale = min(scale, shares[k])
    total = 0.0
    for k in range(len(shares)):
        excess = shares[k] - scale
        shares[k] = 0.0
        if excess < _NEGLIGIBLE:
            shares[k] = mixture[WEIGHT, k] / mixture[SD, k] * (math.exp(-excess) if excess else 1.0)
            total += shares[k]
    inverse = 1 / total
    for k in range(len(shares)):
        shares[k] *= inverse
    return total, scale


@njit(cache=True, error_model="numpy")
def log_likelihood(cells: Floats, mixture: Floats) -> float:
    """The logarithm of Eq. 4. It is exact for points; a wider cell also pays for its spread."""
    shares = np.empty(mixture.shape[1])
    penalties = np.empty(len(shares))
    for k in range(len(shares)):
        penalties[k] = 0.5 / (mixture[SD, k] * mixture[SD, k])
    result = 0.0
    for i in range(len(cells)):
        total, scale = responsibilities(cells[i, CENTRE], mixture, shares)
        result += cells[i, COUNT] * (math.log(total) - scale - _LOG_ROOT_TAU)
        for k in range(len(shares)):
            result -= shares[k] * cells[i, SCATTER] * penalties[k]
    return result


@njit(cache=True, error_model="numpy")
def em_step(cells: Floats, mixture: Floats, tied: bool, least_sd: float) -> float:
    """One EM iteration in place (Eq. 6 to 9). Returns the largest move of a weight, or of a mean in sds."""
    groups = mixture.shape[1]
    shares = np.empty(groups)
    # Moments are taken about the old means: Eq. 8 as printed cancels badly far from zero.
    moments = np.zeros((3, groups))
    count = 0.0
    for i in range(len(cells)):
        responsibilities(cells[i, CENTRE], mixture, shares)
        count += cells[i, COUNT]
        for k in range(groups):
            share = shares[k]
            gap = cells[i, CENTRE] - mixture[MEAN, k]
            moments[0, k] += share * cells[i, COUNT]
            moments[1, k] += share * cells[i, COUNT] * gap
            moments[2, k] += share * (cells[i, COUNT] * gap * gap + cells[i, SCATTER])
    moved = pooled = 0.0
    for k in range(groups):
        weight = max(moments[0, k] / count, LEAST_WEIGHT)
        moved = max(moved, abs(weight - mixture[WEIGHT, k]))
        mixture[WEIGHT, k] = weight
        if weight > LEAST_WEIGHT:
            shift = moments[1, k] / moments[0, k]
            scatter = max(moments[2, k] - shift * moments[1, k], 0.0)
            pooled += scatter
            moved = max(moved, abs(shift) / mixture[SD, k])
            mixture[MEAN, k] += shift
            mixture[SD, k] = max(math.sqrt(scatter / moments[0, k]), least_sd)
    if tied:
        for k in range(groups):
            mixture[SD, k] = max(math.sqrt(pooled / count), least_sd)
    return moved


@njit(cache=True)
def em(cells: Floats, mixture: Floats, tied: bool, least_sd: float, tolerance: float) -> None:
    """EM in place, until a step moves less than the tolerance."""
    for _ in range(_MOST_EM_STEPS):
        if em_step(cells, mixture, tied, least_sd) < tolerance:
            break


@njit(cache=True, error_model="numpy")
def density_kl(perceptions: Floats, objective: Floats) -> Floats:
    """KL(perception || objective) between densities, for each of a stack of mixtures.

    Each component is integrated on its own grid, finer than the narrowest component on either side, so a
    collapsed component cannot slip between the nodes.
    """
    result = np.empty(len(perceptions))
    own, other = np.empty(perceptions.shape[2]), np.empty(objective.shape[1])
    for agent in range(len(perceptions)):
        mixture = perceptions[agent]
        narrowest = min(mixture[SD].min(), objective[SD].min())
        divergence = 0.0
        for k in range(len(own)):
            nodes = math.ceil(
                min(_KL_REACH / _KL_SPACING * mixture[SD, k] / narrowest - 0.01, _KL_MOST_NODES)
            )
            integral = mass = 0.0
            for node in range(-nodes, nodes + 1):
                z = _KL_REACH * node / nodes
                x = mixture[MEAN, k] + z * mixture[SD, k]
                p, p_scale = responsibilities(x, mixture, own)
                q, q_scale = responsibilities(x, objective, other)
                height = math.exp(-0.5 * z * z)
                integral += height * (math.log(p / q) + q_scale - p_scale)
                mass += height
            divergence += mixture[WEIGHT, k] * integral / mass
        result[agent] = max(divergence, 0.0)
    return result
