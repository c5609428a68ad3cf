"""Compliance rates, and how far chance and doubt leave them open.

Chance is shown by Wilson's score interval: the true rates from which the observed one lies within 1.96 standard
errors. Unlike the usual normal (Wald) interval, it stays within 0 and 1 and does not shrink to a point at a rate of
0 or 1, where compliance rates often are. It takes occasions to be independent, which those of one agent may not be.
"""

from __future__ import annotations

import polars as pl

# The 97.5th percentile of the normal distribution.
_Z = 1.959964
# A range of doubt is shown where it is over half a point wide.
WIDE = 0.005


def is_wide(least: float | None, most: float | None) -> bool:
    return least is not None and most is not None and most - least > WIDE + 1e-12


def wilson(rate: pl.Expr, occasions: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The ends of a rate's 95% Wilson interval, which are null where the rate is."""
    centre = rate + _Z**2 / (2 * occasions)
    spread = _Z * (rate * (1 - rate) / occasions + (_Z / (2 * occasions)) ** 2).sqrt()
    low, high = ((centre + sign * spread) / (1 + _Z**2 / occasions) for sign in (-1, 1))
    return low.clip(0, rate), high.clip(rate, 1)
