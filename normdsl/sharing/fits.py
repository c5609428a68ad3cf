"""Distributions fitted to convergence times, where runs that never converged count as censored.

Each family is fitted by maximum likelihood with right censoring: a run that converged adds its density, and one
that did not adds the chance of lasting past the horizon. Families are ranked by AIC, and each is tested by
Kolmogorov-Smirnov with a parametric bootstrap. The bootstrap's samples are the rows of one array and are fitted
in one optimisation. Its seed is fixed, so the same times always give the same p.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from normdsl.sharing.mixtures import Floats

LEAST_CONVERGED = 10
BOOTSTRAPS = 199

_NUDGE = 1e-6
_WORST = 1e6


@dataclass(frozen=True)
class DistributionFamily:
    """A SciPy distribution, and its arguments from free parameters and the samples' least times.

    Times come scaled to a median of 1. The free parameters are logarithms of a centre and of a spread
    relative to the sample's own, so that zero is a good start and the optimum is well conditioned.
    """

    name: str
    heavy_tailed: bool
    distribution: stats.rv_continuous
    free: int
    arguments: Callable[[Floats, float, Floats], dict[str, Floats]]
    parameters: int = 2


def _burr(p: Floats, spread: float, _: Floats) -> dict[str, Floats]:
    c, d = 1.8 / (spread * p[1]), p[2]
    return {"c": c, "d": d, "scale": p[0] ** spread / np.expm1(np.log(2) / d) ** (1 / c)}


def _gamma(p: Floats, spread: float, _: Floats) -> dict[str, Floats]:
    shape = (spread * p[1]) ** -2
    return {"a": shape, "scale": p[0] ** spread / shape}


FAMILIES = (
    DistributionFamily(
        "lognormal", True, stats.lognorm, 2, lambda p, s, _: {"s": s * p[1], "scale": p[0] ** s}
    ),
    # Pareto's likelihood is greatest with its scale at the least time.
    DistributionFamily(
        "Pareto", True, stats.pareto, 1, lambda p, s, least: {"b": 1 / (s * p[0]), "scale": least}
    ),
    DistributionFamily("Burr", True, stats.burr12, 3, _burr, parameters=3),
    DistributionFamily("gamma", False, stats.gamma, 2, _gamma),
    DistributionFamily(
        "Gumbel", False, stats.gumbel_r, 2, lambda p, s, _: {"loc": p[0] ** s, "scale": s * p[1]}
    ),
)


@dataclass(frozen=True)
class DistributionFit:
    family: DistributionFamily
    arguments: dict[str, float]
    aic: float
    ks: float
    p: float

    def density(self, times: Floats) -> Floats:
        return np.asarray(self.family.distribution.pdf(times, **self.arguments))


def can_fit(times: Floats, horizon: float) -> bool:
    """Whether enough runs converged, at enough different times and all after step 0, for a fit to mean anything."""
    seen = times[times <= horizon]
    return len(seen) >= LEAST_CONVERGED and len(np.unique(seen)) >= 4 and bool(seen.min() > 0)


def fit_all(
    times: Floats, horizon: float, resolution: float, bootstraps: int = BOOTSTRAPS
) -> list[DistributionFit]:
    """Every family's fit, best AIC first. A time past the horizon is known only to be past it.

    Fitted parameters make the KS table far too lenient, so p comes from samples that are drawn from the
    fit, then rounded up to the resolution, censored and fitted as the real one was.
    """
    unit = float(np.median(times[times <= horizon]))
    sample, end, tick = times[None, :] / unit, horizon / unit, resolution / unit
    spread = float(np.log(np.minimum(sample, end)).std())
    fits = []
    for family in FAMILIES:
        found, cost = _fit(family, sample, end, spread)
        distance = _ks(family, found, sample, end)[0]
        rng = np.random.default_rng(0)
        drawn = family.distribution.rvs(**found, size=(bootstraps, len(times)), random_state=rng)
        drawn = np.maximum(np.ceil(drawn / tick), 1) * tick
        distances = _ks(family, _fit(family, drawn, end, spread)[0], drawn, end)
        arguments = {k: v.item() * (unit if k in ("loc", "scale") else 1) for k, v in found.items()}
        aic = 2 * family.parameters + 2 * (cost[0] + (times <= horizon).sum() * np.log(unit))
        p = (1 + (distances >= distance).sum()) / (bootstraps + 1)
        fits.append(DistributionFit(family, arguments, float(aic), float(distance), float(p)))
    return sorted(fits, key=lambda fit: fit.aic)


def _fit(
    family: DistributionFamily, samples: Floats, end: float, spread: float
) -> tuple[dict[str, Floats], Floats]:
    """Maximum likelihood for every row at once: the arguments, and minus the log-likelihood of each row."""
    seen = samples <= end
    times, censored = np.minimum(samples, end), (~seen).sum(axis=1)
    # A hair below, so that rounding never puts the least time outside Pareto's support.
    least = times.min(axis=1, keepdims=True) * (1 - 1e-12)

    def arguments(flat: Floats) -> dict[str, Floats]:
        return family.arguments(np.exp(flat.reshape(family.free, -1, 1)), spread, least)

    def costs(flat: Floats) -> Floats:
        given = arguments(flat)
        with np.errstate(all="ignore"):
            total = np.where(seen, family.distribution.logpdf(times, **given), 0).sum(axis=1)
            if censored.any():
                total += np.where(censored, censored * family.distribution.logsf(end, **given)[:, 0], 0)
        return np.asarray(np.fmin(-total, _WORST))

    def cost_and_slope(flat: Floats) -> tuple[float, Floats]:
        # Rows are independent, so one nudge of a parameter in all rows gives its slope in each.
        here = costs(flat)
        nudges = np.repeat(np.eye(family.free), len(samples), axis=1) * _NUDGE
        return here.sum(), np.concatenate([(costs(flat + nudge) - here) / _NUDGE for nudge in nudges])

    start = np.zeros(family.free * len(samples))
    best = optimize.minimize(
        cost_and_slope,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(-3, 4),
        options={"maxiter": 60},
    )
    return arguments(best.x), costs(best.x)


def _ks(family: DistributionFamily, arguments: dict[str, Floats], samples: Floats, end: float) -> Floats:
    """The largest gap between each row's empirical and fitted distributions, up to the horizon."""
    ordered = np.sort(samples, axis=1)
    seen = ordered <= end
    with np.errstate(over="ignore"):
        fitted = family.distribution.cdf(np.minimum(ordered, end), **arguments)
    after = np.cumsum(seen, axis=1) / samples.shape[1]
    before = after - seen / samples.shape[1]
    return np.asarray(np.maximum(after - fitted, fitted - before).max(axis=1))
