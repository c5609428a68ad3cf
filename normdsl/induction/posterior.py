"""A posterior over sets of norms, found by a best-first search.

This is Bayesian variable selection with a spike-and-slab prior. Each norm is in the set independently, with the
prior's chance. Each norm in a set has a strength, which is 1 if it has just the effect that its stake suggests.
Evidence is a Gaussian likelihood of all the strengths, so a set's marginal likelihood has a closed form. One
Cholesky factorisation gives it, and also that of every set with one norm more.

There are too many sets to list. The search keeps at most `MOST_SETS`, all within `WINDOW` nats of the best
(Occam's window), and beliefs are averaged over those. It is a local search, so it may miss a distant set. A set
is a sorted tuple of the candidates' numbers.
"""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from normdsl.game.interpreter import Floats, Ints

STRENGTH_SD = 0.5
"""The prior of a strength is normal, with mean 1."""
WINDOW = 5.0
"""Sets this many nats below the best are left out."""
MOST_SETS = 16

NormSubset = tuple[int, ...]


class Evidence:
    """The log likelihood `slope . x - x . curvature . x / 2` of the strengths x."""

    def __init__(self, curvature: Floats, slope: Floats) -> None:
        # One more norm, with no effect on anything, pads the smaller sets of a batch.
        self.norms = norms = len(slope)
        self._precision = np.zeros((norms + 1, norms + 1))
        self._precision[:-1, :-1] = curvature + np.eye(norms) / STRENGTH_SD**2
        self._pull = np.append(slope + 1 / STRENGTH_SD**2, 0)

    def score(self, sets: Ints) -> tuple[Floats, Floats]:
        """The log Bayes factor of each set against no norm, and what adding each other norm adds to it."""
        padding, rows = sets == self.norms, self._precision[sets]
        inner = np.take_along_axis(rows, sets[:, None, :], axis=2) + padding[:, None] * np.eye(sets.shape[1])
        root = np.linalg.cholesky(inner)
        whiten = np.linalg.inv(root)
        links, pull = whiten @ rows[:, :, :-1], whiten @ self._pull[sets][:, :, None]
        price = np.log(STRENGTH_SD) + 0.5 / STRENGTH_SD**2
        score = (pull[:, :, 0] ** 2 / 2 - np.log(root.diagonal(0, 1, 2)) - price * ~padding).sum(axis=1)
        spare = np.maximum(self._precision.diagonal()[:-1] - (links**2).sum(axis=1), 1 / STRENGTH_SD**2)
        unexplained = self._pull[:-1] - (links * pull).sum(axis=1)
        return score, unexplained**2 / (2 * spare) - np.log(spare) / 2 - price


def integrate_out(curvature: Floats, slope: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The other parameters' likelihood, if the first few have normal priors around 0 of this precision."""
    n = len(precision)
    shares = np.linalg.solve(curvature[:n, :n] + np.diag(precision), curvature[:n, n:]).T
    schur_complement = curvature[n:, n:] - shares @ curvature[:n, n:]
    return schur_complement, slope[n:] - shares @ slope[:n]


class Posterior(NamedTuple):
    """The likeliest set, and the belief in each norm."""

    best: NormSubset
    belief: Floats


def search(evidence: Evidence, prior: float, start: NormSubset) -> Posterior:
    """From a start, add, drop and swap norms until the likeliest sets stay the same."""
    found: dict[NormSubset, float] = {}
    odds: dict[NormSubset, Floats] = {}
    leaders, best = [start], -np.inf
    while True:
        # A set's drops are the sets one smaller, and its swaps are additions to those.
        wanted = (base for one in leaders for base in (one, *combinations(one, max(0, len(one) - 1))))
        batch = [base for base in dict.fromkeys(wanted) if base not in odds]
        if not batch:
            return Posterior(leaders[0], _beliefs(leaders, found, odds))
        scores, gains = _score(evidence, prior, batch)
        larger = scores[:, None] + gains
        best = max(best, scores.max(), larger.max())
        odds.update(zip(batch, gains, strict=True))
        for base, score in zip(batch, scores.tolist(), strict=True):
            found.setdefault(base, score)
        rows, added = np.nonzero(larger > best - WINDOW)
        for row, norm, score in zip(rows.tolist(), added.tolist(), larger[rows, added].tolist(), strict=True):
            found.setdefault(tuple(sorted((*batch[row], norm))), score)
        top = heapq.nlargest(MOST_SETS, found, key=found.__getitem__)
        # While the best set is new the search is still climbing, and the runners-up will not last.
        leaders = [one for one in top if found[one] > found[top[0]] - WINDOW] if top[0] in odds else top[:1]


def _score(evidence: Evidence, prior: float, bases: Sequence[NormSubset]) -> tuple[Floats, Floats]:
    """Each set's log posterior, and the log odds of adding each norm to it (-inf for its own)."""
    width, norms = max(1, *map(len, bases)), evidence.norms
    sets = np.array([base + (norms,) * (width - len(base)) for base in bases])
    prior_odds = np.log(prior / (1 - prior))
    scores, gains = evidence.score(sets)
    gains = np.column_stack([gains + prior_odds, np.zeros(len(sets))])
    np.put_along_axis(gains, sets, -np.inf, axis=1)
    # Rounding makes ties exact, or the search would wander among sets that differ only by rounding errors.
    return (scores + prior_odds * (sets < norms).sum(axis=1)).round(6), gains[:, :-1].round(6)


def _beliefs(
    leaders: Sequence[NormSubset], found: Mapping[NormSubset, float], odds: Mapping[NormSubset, Floats]
) -> Floats:
    """A belief is the mean, over the likeliest sets, of the norm's chance given the rest of the set.

    Unlike a count of the sets that hold the norm, that leaves the prior standing where there is no evidence.
    """
    log_odds = np.array([odds[chosen] for chosen in leaders])
    for rank, chosen in enumerate(leaders):
        for place, norm in enumerate(chosen):
            log_odds[rank, norm] = odds[chosen[:place] + chosen[place + 1 :]][norm]
    shares = np.exp([found[chosen] - found[leaders[0]] for chosen in leaders])
    return np.asarray(np.minimum(shares @ np.exp(-np.logaddexp(0, -log_odds)) / shares.sum(), 1))
