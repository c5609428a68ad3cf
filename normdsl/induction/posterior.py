"""A posterior over sets of norms, found by a best-first search, for many learners at once.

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
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.learner import Flags

STRENGTH_SD = 0.5
"""The prior of a strength is normal, with mean 1."""
WINDOW = 5.0
"""Sets this many nats below the best are left out."""
MOST_SETS = 16

NormSubset = tuple[int, ...]


class Evidence:
    """The log likelihood `slope . x - x . curvature . x / 2` of the strengths x, by learner or for all."""

    def __init__(self, curvature: Floats, slope: Floats) -> None:
        # One more norm, with no effect on anything, pads the smaller sets of a batch.
        count, norms = slope.shape
        self._precision = np.zeros((count, norms + 1, norms + 1))
        self._precision[:, :-1, :-1] = curvature + np.eye(norms) / STRENGTH_SD**2
        self._pull = np.zeros((count, norms + 1))
        self._pull[:, :-1] = slope + 1 / STRENGTH_SD**2

    def __len__(self) -> int:
        return len(self._pull)

    def score(self, learners: Ints, sets: Ints) -> tuple[Floats, Floats]:
        """The log Bayes factor of each set against no norm, and what adding each other norm adds to it."""
        owners = learners[:, None] % len(self)
        padding = sets == self._pull.shape[1] - 1
        rows = self._precision[owners, sets]
        inner = np.take_along_axis(rows, sets[:, None, :], axis=2) + padding[:, None] * np.eye(sets.shape[1])
        root = np.linalg.cholesky(inner)
        whiten = np.linalg.inv(root)
        links, pull = whiten @ rows[:, :, :-1], whiten @ self._pull[owners, sets][:, :, None]
        price = np.log(STRENGTH_SD) + 0.5 / STRENGTH_SD**2
        score = (pull[:, :, 0] ** 2 / 2 - np.log(root.diagonal(0, 1, 2)) - price * ~padding).sum(axis=1)
        spare = self._precision.diagonal(0, 1, 2)[owners[:, 0], :-1] - (links**2).sum(axis=1)
        spare = np.maximum(spare, 1 / STRENGTH_SD**2)
        unexplained = self._pull[owners[:, 0], :-1] - (links * pull).sum(axis=1)
        return score, unexplained**2 / (2 * spare) - np.log(spare) / 2 - price


def integrate_out(curvature: Floats, slope: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The other parameters' likelihood, if the first few have normal priors around 0 of this precision."""
    n = len(precision)
    shares = np.linalg.solve(curvature[..., :n, :n] + np.diag(precision), curvature[..., :n, n:]).mT
    schur_complement = curvature[..., n:, n:] - shares @ curvature[..., :n, n:]
    return schur_complement, slope[..., n:] - np.matvec(shares, slope[..., :n])


@dataclass(frozen=True)
class Posterior:
    """Each learner's likeliest sets as `members[learner, rank, norm]`, their shares, and its beliefs."""

    members: Flags
    shares: Floats
    belief: Floats

    @property
    def best(self) -> list[NormSubset]:
        return [tuple(np.flatnonzero(row).tolist()) for row in self.members[:, 0]]


def search(evidence: Sequence[Evidence], prior: float, norms: int, starts: Sequence[NormSubset]) -> Posterior:
    """From each learner's start, add, drop and swap norms until its likeliest sets stay the same."""
    found: list[dict[NormSubset, float]] = [{} for _ in starts]
    odds: dict[tuple[int, NormSubset], Floats] = {}
    leaders = [[start] for start in starts]
    best = np.full(len(starts), -np.inf)
    while True:
        # A set's drops are the sets one smaller, and its swaps are additions to those.
        wanted = dict.fromkeys(
            (learner, base)
            for learner, sets in enumerate(leaders)
            for members in sets
            for base in (members, *combinations(members, max(0, len(members) - 1)))
        )
        batch = [key for key in wanted if key not in odds]
        if not batch:
            return _summarise(leaders, found, odds, norms)
        learners = np.array([learner for learner, _ in batch])
        scores, gains = _score(evidence, prior, norms, learners, [base for _, base in batch])
        larger = scores[:, None] + gains
        np.maximum.at(best, learners, np.maximum(scores, larger.max(axis=1)))
        odds.update(zip(batch, gains, strict=True))
        for (learner, base), score in zip(batch, scores.tolist(), strict=True):
            found[learner].setdefault(base, score)
        rows, added = np.nonzero(larger > best[learners, None] - WINDOW)
        for row, norm, score in zip(rows.tolist(), added.tolist(), larger[rows, added].tolist(), strict=True):
            learner, base = batch[row]
            found[learner].setdefault(tuple(sorted((*base, norm))), score)
        for learner in set(learners.tolist()):
            scored = found[learner]
            top = heapq.nlargest(MOST_SETS, scored, key=scored.__getitem__)
            # While the best set is new the search is still climbing, and the runners-up will not last.
            climbing = (learner, top[0]) not in odds
            leaders[learner] = (
                top[:1] if climbing else [s for s in top if scored[s] > scored[top[0]] - WINDOW]
            )


def _score(
    evidence: Sequence[Evidence], prior: float, norms: int, learners: Ints, bases: Sequence[NormSubset]
) -> tuple[Floats, Floats]:
    """Each set's log posterior, and the log odds of adding each norm to it (-inf for its own)."""
    width = max(1, *map(len, bases))
    sets = np.array([base + (norms,) * (width - len(base)) for base in bases])
    prior_odds = np.log(prior / (1 - prior))
    scores, gains = prior_odds * (sets < norms).sum(axis=1), np.full((len(sets), norms + 1), prior_odds)
    for source in evidence:
        score, gain = source.score(learners, sets)
        scores += score
        gains[:, :-1] += gain
    np.put_along_axis(gains, sets, -np.inf, axis=1)
    # Rounding makes ties exact, or the search would wander among sets that differ only by rounding errors.
    return scores.round(6), gains[:, :-1].round(6)


def _summarise(
    leaders: Sequence[Sequence[NormSubset]],
    found: Sequence[dict[NormSubset, float]],
    odds: dict[tuple[int, NormSubset], Floats],
    norms: int,
) -> Posterior:
    """A belief is the mean, over the likeliest sets, of the norm's chance given the rest of the set.

    Unlike a count of the sets that hold the norm, that leaves the prior standing where there is no evidence.
    """
    shape = (len(leaders), max(map(len, leaders)))
    members, log_odds = np.zeros((*shape, norms), np.bool_), np.zeros((*shape, norms))
    scores = np.full(shape, -np.inf)
    for learner, sets in enumerate(leaders):
        for rank, chosen in enumerate(sets):
            scores[learner, rank] = found[learner][chosen]
            log_odds[learner, rank] = odds[learner, chosen]
            for place, norm in enumerate(chosen):
                members[learner, rank, norm] = True
                log_odds[learner, rank, norm] = odds[learner, chosen[:place] + chosen[place + 1 :]][norm]
    shares = np.exp(scores - scores[:, :1])
    shares /= shares.sum(axis=1, keepdims=True)
    belief = np.vecmat(shares, np.exp(-np.logaddexp(0, -log_odds)))
    return Posterior(members, shares, np.minimum(belief, 1))
