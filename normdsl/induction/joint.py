"""The joint learner: a posterior over sets of norms, so that one norm can explain another's evidence away.

It learns from two sources. Its own rewards enter as a Bayesian linear regression of its losses on its breaches,
and the experts' moves through the choice model of `behaviour`. Each gives a Gaussian likelihood of the norms'
strengths, from which `posterior` finds the likeliest sets. A norm teaches through rewards only when it is
broken, so a learner probes: it breaks on purpose the norms that it is unsure of.

The choice model only approximates the experts' plans: it weighs each norm apart from the world's payoffs, and caps
its weight. So it can credit a look-alike that nobody enforces. Fines are direct evidence, and overrule it.

Other learners' moves are no evidence: they act on guesses, and agents who copy each other's guesses grow sure
of norms that nobody enforces.
"""

from __future__ import annotations

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.behaviour import SLACK, ChoiceModel
from normdsl.induction.game import Game
from normdsl.induction.learner import Flags, Learner, LossRegression, Observations
from normdsl.induction.posterior import Evidence, Posterior, integrate_out, search

REFIT_GROWTH = 1.2
"""Beliefs are worked out afresh when the history has grown by this factor, and at the last step."""
DOUBT = 0.1
"""A norm is tried again while the belief in it is further than this from both 0 and 1."""


class JointLearner(Learner):
    def __init__(self, game: Game) -> None:
        self._config = config = game.config
        self._stakes = game.stakes[: game.candidates]
        self._regression = LossRegression(game.learners, game.candidates) if config.practises else None
        self._behaviour = ChoiceModel(game) if game.watched else None
        self._posterior: Posterior | None = None
        self._fitted_at = 0

    def sample(self) -> Flags:
        if self._posterior is None:
            return super().sample()
        members, shares = self._posterior.members, self._posterior.shares
        learners = np.arange(len(self.belief))
        ranks = (shares.cumsum(axis=1)[:, :-1] < self.random.random((len(learners), 1))).sum(axis=1)
        sampled: Flags = members[learners % len(members), ranks]
        return sampled

    def learn(self, batch: Observations) -> None:
        sources = [source for source in (self._regression, self._behaviour) if source is not None]
        for source in sources:
            source.add(batch)
        if sources and batch.end >= min(self._fitted_at * REFIT_GROWTH, self._config.steps):
            self._refit()
            self._fitted_at = batch.end
            if self._regression and self._config.probing:
                untried = (self._regression.sums()[:, 0, 1:-1] == 0) & (self.belief < 1 - DOUBT)
                self.probes[:] = untried | (np.abs(self.belief - 0.5) < 0.5 - DOUBT)

    def _refit(self) -> None:
        evidence = [self._behaviour.evidence()] if self._behaviour else []
        if self._regression:
            evidence.append(self._reward_evidence(self._regression.sums()))
        # Learners who only watch all see the same, and share one search.
        starts = self._posterior.best if self._posterior else [()] * max(map(len, evidence))
        self._posterior = search(evidence, self._config.first_belief, len(self._stakes), starts)
        self.belief[:] = self._posterior.belief

    def _reward_evidence(self, sums: Floats) -> Evidence:
        """A regression: loss = constant + sum of strength x stake x breach + noise."""
        scale = np.concatenate([[1], self._stakes])
        products, with_loss = sums[:, :-1, :-1], sums[:, :-1, -1]
        # The noise is that of the tips, or more if losses are left that all the candidates cannot explain.
        fit = np.linalg.solve(products + 1e-6 * np.eye(len(scale)), with_loss[:, :, None])[:, :, 0]
        freedom = np.maximum(1, sums[:, 0, 0] - (products[:, 0] > 0).sum(axis=1))
        left = (sums[:, -1, -1] - np.vecdot(fit, with_loss)) / freedom
        least = max(self._config.tip**2 / 4, (scale.max() / 1000) ** 2)
        noise = np.maximum(left, least)[:, None]
        curvature, slope = products * np.outer(scale, scale) / noise[:, None], with_loss * scale / noise
        kind = _Overruling if self._behaviour else Evidence
        return kind(*integrate_out(curvature, slope, np.array([1 / scale.max() ** 2])))


class _Overruling(Evidence):
    """Evidence from fines, under which a norm's strength is at least `SLACK`.

    Otherwise a norm that is never fined could stay in a set, with a strength of 0, at a price of a few nats. Here it
    also pays the likelihood that it would cost to raise its strength to `SLACK`, in the fit of all the candidates.
    """

    def __init__(self, curvature: Floats, slope: Floats) -> None:
        super().__init__(curvature, slope)
        covariance = np.linalg.inv(self._precision[:, :-1, :-1])
        shortfall = np.maximum(0, SLACK - np.matvec(covariance, self._pull[:, :-1]))
        self._prices = np.pad(shortfall**2 / (2 * covariance.diagonal(0, 1, 2)), ((0, 0), (0, 1)))

    def score(self, learners: Ints, sets: Ints) -> tuple[Floats, Floats]:
        scores, gains = super().score(learners, sets)
        return scores - self._prices[learners[:, None], sets].sum(axis=1), gains - self._prices[learners, :-1]
