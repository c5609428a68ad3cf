"""Tendencies from rows of data, and the norm that they make."""

import numpy as np
import polars as pl

from normdsl.configs.base import Invalid
from normdsl.configs.sharing import SharingConfig
from normdsl.diagnostics import counted
from normdsl.engines.sharing.grouping import MOST_ELBOW_GROUPS, elbow, elbow_curve, k_means_mixture
from normdsl.engines.sharing.histograms import likeliest
from normdsl.engines.sharing.mixtures import SD, Floats, by_mean

_KEYS = ("period", "agent")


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


def _distinct(values: Floats) -> int:
    """How many values differ by more than rounding."""
    ordered = np.sort(values)
    return 1 + int((np.diff(ordered) > 1e-12 * np.abs(ordered[1:])).sum())


def choose_groups(config: SharingConfig, values: Floats, samples: list[Floats]) -> int:
    """The number of groups in `values`. An elbow is sought only among numbers that every sample can fill."""
    if config.groups != "elbow":
        return config.groups
    most = min(MOST_ELBOW_GROUPS, *(_distinct(sample) // 2 for sample in [values, *samples]))
    return elbow(elbow_curve(values, max(most, 1)), len(values))


def norm_of(config: SharingConfig, values: Floats, groups: int, where: str) -> Floats:
    """The mixture that the k-means groups lead to. `where` names the values in a message."""
    distinct = _distinct(values)
    have = f"{where} has {counted(len(values), 'agent')}"
    if distinct < groups:
        differing = "" if distinct == len(values) else f" but only {distinct} different tendencies"
        advice = f"set `groups` to {distinct} or less, or to `elbow`"
        raise Invalid(f"{have}{differing}, too few for {groups} groups", "groups", advice)
    if distinct == groups and config.group_sd is None:
        cause = f"all with the tendency {values[0]:.4g}" if groups == 1 else f"in {groups} groups of equals"
        advice = "give the groups a spread with `group_sd`" + (", or use fewer groups" if groups > 1 else "")
        raise Invalid(f"{have}, {cause}, so the norm has no spread", "data", advice)
    mixture = k_means_mixture(values, groups)
    if config.group_sd is not None:
        mixture[SD] = config.group_sd
    elif config.fit == "em":
        # K-means cuts overlapping groups apart, which leaves dips in the density that no listener will find.
        mixture = by_mean(likeliest(values, np.ones(len(values)), mixture, True, mixture[SD, 0] / 1000))
    return mixture
