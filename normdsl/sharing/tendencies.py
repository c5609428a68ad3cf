"""Tendencies from rows of data, and the norm that they make.

A tendency is the Shannon diversity of an agent's actions, or a ratio of two sums. The norm is a Gaussian
mixture of the tendencies: the elbow method chooses the number of groups, exact k-means finds them, and EM
refines them. Tied values need care at each of those steps, since a group of equal values has no spread to fit.
"""

import numpy as np
import polars as pl

from normdsl.diagnostics import counted
from normdsl.runner.config.base import Invalid
from normdsl.sharing.config import SharingConfig
from normdsl.sharing.grouping import MOST_ELBOW_GROUPS, elbow, elbow_curve, k_means_mixture
from normdsl.sharing.histograms import likeliest
from normdsl.sharing.mixtures import MEAN, SD, Floats, by_mean
from normdsl.sharing.rounding import scale_of, tally

_KEYS = ("period", "agent")
# Groups without spread are given an sd of this share of the least gap between them, so that none overlap.
_NOMINAL_SD = 0.1
# With a smaller share of strays than this, a listener hears too few to learn the spread that they make.
_RARE_STRAYS = 0.1
_SEVERAL = 3


def diversity(rows: pl.DataFrame) -> pl.DataFrame:
    """The Shannon index, in nats, of each `agent`'s `action`s in each `period`."""
    counts = rows.group_by(*_KEYS, "action").len()
    # Sorting fixes the order of the sum, so that equal habits give equal tendencies to the last bit.
    index = pl.col("len").sort().entropy().abs()
    return counts.group_by(_KEYS).agg(tendency=index, rows=pl.col("len").sum()).sort(_KEYS)


def ratio(rows: pl.DataFrame) -> pl.DataFrame:
    """The sum of `value` over the sum of `per`, for each `agent` in each `period`. It may not be finite."""
    quotient = pl.col("value").sort().sum() / pl.col("per").sort().sum()
    return rows.group_by(_KEYS).agg(tendency=quotient, rows=pl.len()).sort(_KEYS)


def overall(tendencies: pl.DataFrame) -> pl.DataFrame:
    """Each agent's mean tendency over its periods."""
    return tendencies.group_by("agent").agg(pl.col("tendency").sort().mean()).sort("agent")


def _most_groups(values: Floats) -> int:
    """A group takes two different values, or one that several agents share."""
    counts = tally(values)[1]
    return max(len(counts) // 2, int((counts > 1).sum()), 1)


def choose_groups(config: SharingConfig, values: Floats, samples: list[Floats]) -> int:
    """The number of groups in `values`. An elbow is sought only among numbers that every sample can fill."""
    if config.groups != "elbow":
        return config.groups
    most = min(MOST_ELBOW_GROUPS, *map(_most_groups, [values, *samples]))
    scale = scale_of(values)
    # Without the scatter that rounding hides, a group for every point of the scale would fit perfectly.
    groups = elbow(elbow_curve(values, most) + scale.hidden_scatter, len(values))
    if groups == 1:
        return min(scale.evident_groups, most)
    return min(3, most) if _are_three_distinct_groups(values) else groups


def _are_three_distinct_groups(values: Floats) -> bool:
    """Whether there are three values, each of several agents, and no two are nearly tied."""
    distinct, counts = tally(values)
    gaps = np.diff(distinct)
    return bool(len(distinct) == 3 and counts.min() >= _SEVERAL and gaps.min() > _NOMINAL_SD * gaps.max())


def groups_lack_spread(values: Floats, groups: int) -> bool:
    """Whether the members of each group have one tendency, but for rare strays that stay near it."""
    counts = np.sort(tally(values)[1])
    if len(counts) == groups:
        return True
    if groups == 1 or counts[:-groups].sum() > _RARE_STRAYS * len(values):
        return False
    mixture = k_means_mixture(values, groups)
    return bool(mixture[SD, 0] < _nominal_sd(mixture))


def _nominal_sd(mixture: Floats) -> float:
    return float(_NOMINAL_SD * np.diff(mixture[MEAN]).min())


def norm_of(config: SharingConfig, values: Floats, groups: int, where: str) -> Floats:
    """The mixture that the k-means groups lead to. `where` names the values in a message."""
    distinct = len(tally(values)[0])
    have = f"{where} has {counted(len(values), 'agent')}"
    if distinct < groups:
        differing = "" if distinct == len(values) else f" but only {distinct} different tendencies"
        advice = f"set `groups` to {distinct} or less, or to `elbow`"
        raise Invalid(f"{have}{differing}, too few for {groups} groups", "groups", advice)
    if distinct == 1 and config.group_sd is None:
        problem = f"{have}, all with the tendency {values[0]:.4g}, so the norm has no spread"
        raise Invalid(problem, "data", "give it one with `group_sd`")
    mixture = k_means_mixture(values, groups)
    if config.group_sd is not None:
        mixture[SD] = config.group_sd
    elif groups_lack_spread(values, groups):
        # The spread that is heard from such agents is that of their messages, and the little that strays add.
        heard = config.individual_sd if config.agents is None else None
        mixture[SD] = np.hypot(mixture[SD], heard or _nominal_sd(mixture))
    elif config.fit == "em":
        # K-means cuts overlapping groups apart, which leaves dips in the density that no listener will find.
        mixture = by_mean(likeliest(values, np.ones(len(values)), mixture, True, mixture[SD, 0] / 1000))
    return mixture
