"""The joint learner, in which one norm can explain another's evidence away.

It has three sources. Its own fines and sanctions say how often each norm's breach is punished (`rates`), and allow
for norms that change. The experts' moves give a posterior over sets of norms (`behaviour` and `posterior`). In a
society, the neighbours' moves are a hint. The last two are hearsay: they multiply a norm's odds, by less with each time
that the learner has broken the norm and seen for itself, unless what it saw leaves the matter open.

Neighbours act on guesses, and agents who copy each other's guesses grow sure of norms that nobody holds. So their moves
can never take the prior above a half.

A norm teaches through fines only when it is broken, so a learner probes: it breaks on purpose the norms that it has
never broken, those that it doubts, and those that it believes but has not tested for a long time.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.behaviour import ChoiceModel
from normdsl.induction.briefing import Flags
from normdsl.induction.built_in import BuiltInLearner
from normdsl.induction.game import Game
from normdsl.induction.learner import Observations
from normdsl.induction.posterior import NormSubset, search
from normdsl.induction.rates import Rates

REFIT_GROWTH, LONGEST_WAIT = 1.2, 250
"""The experts' moves are weighed afresh when they have grown by this factor or by so many steps, and at the end."""
DOUBT = 0.1
"""A norm is tried again while the belief in it is further than this from both 0 and 1."""
KEEPING_TRIALS = 1 / 3
"""The share of draws at which a doubted norm is kept as if it were always fined. Norms that are all fined too seldom to
be worth keeping would otherwise always be broken together, and never be told apart."""
STALE = 200
"""A norm that is believed to be always fined is tried again after so many steps, and one fined less often sooner."""
HEARSAY = 0.5
"""What is left of the weight of others' moves after each breach of one's own."""
STRONGEST_HEARSAY = 12.0
MOST_FROM_NEIGHBOURS = 0.45
NEIGHBOURS_MEMORY = 100
"""In steps."""


class JointLearner(BuiltInLearner):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._prior = game.config.first_belief
        self._from_neighbours = np.zeros((game.learners, game.candidates))
        self._is_new = np.ones(game.learners, np.bool_)
        self._watch_afresh(0)

    def _watch_afresh(self, step: int) -> None:
        self._behaviour = ChoiceModel(self._game) if self._game.watches_experts else None
        self._from_experts = np.zeros(self._game.candidates)
        self._best: NormSubset = ()
        self._watched_from = self._fitted_at = step

    def start(self) -> None:
        self._rates = Rates(self.belief, self._prior, self.game.stakes)
        self.unexplained, self.rate = self._rates.unexplained, self._rates.rate

    def enter(self, game: Game, step: int) -> None:
        before = self._game
        super().enter(game, step)
        self._rates.restake(self.game.stakes)
        if game.problems is not before.problems or game.config.temperature != before.config.temperature:
            self._watch_afresh(step)

    def forget(self, learners: Ints) -> None:
        super().forget(learners)
        self._rates.forget(learners)
        self._from_neighbours[learners], self._is_new[learners] = 0, True

    def sample(self) -> Flags:
        """Only a newcomer follows a norm on a faint belief. Later such draws teach nothing, and each needs a plan."""
        if self._game.config.probing and self._game.config.practises:
            tests = (self.belief < 1 - DOUBT) & (self.random.random(self.belief.shape) < KEEPING_TRIALS)
            self.fines = np.where(tests, np.maximum(self.fines, self.game.stakes), self.fines)
        return super().sample() & ((self.belief >= DOUBT) | self._is_new[:, None])

    def learn(self, batch: Observations) -> None:
        config, rates = self._game.config, self._rates
        self._is_new[:] = False
        if config.practises:
            rates.add(batch, config.tip)
        self.belief = rates.belief.copy()
        if self._game.watched:
            hearsay = self._weigh_experts(batch) + self._weigh_neighbours(batch)
            is_open = 4 * rates.belief * (1 - rates.belief) * (rates.tried > 0)
            factor = np.exp(hearsay * np.maximum(HEARSAY**rates.tried, is_open))
            self.belief *= factor / (self.belief * factor + 1 - self.belief)
        self.fines = np.where(rates.tried > 0, rates.rate * rates.size, self.game.stakes)
        if config.practises and config.probing:
            is_stale = (self.belief > 0.5) & (rates.idle >= STALE * rates.rate)
            self.probes = (rates.tried == 0) | is_stale | (np.abs(self.belief - 0.5) < 0.5 - DOUBT)

    def _weigh_experts(self, batch: Observations) -> Floats:
        """By candidate, the log of the factor by which the experts' moves multiply its odds."""
        if self._behaviour is None:
            return self._from_experts
        self._behaviour.add(batch)
        seen = self._fitted_at - self._watched_from
        if batch.end >= min(self._fitted_at + min(seen * (REFIT_GROWTH - 1), LONGEST_WAIT), self.game.steps):
            evidence = self._behaviour.evidence()
            if self._behaviour.since > self._watched_from:
                self._watched_from = self._behaviour.since
            posterior = search(evidence, self._prior, self._best)
            self._best, self._fitted_at = posterior.best, batch.end
            odds = _logit(posterior.belief.clip(1e-12, 1 - 1e-12)) - _logit(self._prior)
            self._from_experts = odds.clip(-STRONGEST_HEARSAY, STRONGEST_HEARSAY)
        return self._from_experts

    def _weigh_neighbours(self, batch: Observations) -> Floats:
        """By learner and candidate, the same for how much likelier the neighbours' moves are with the norm."""
        game, choices = self._game, batch.choices
        if not game.watches_neighbours:
            return self._from_neighbours
        cells = choices.cells[:, :, : game.candidates]
        if len(choices.links.starts) > 1:
            ratios = choices.log_ratios.take(cells)
        else:  # The links are the same at every step.
            ratios = np.asarray(reduce(np.add, map(choices.log_ratios.take, cells)))[None]
        self._from_neighbours *= np.exp(-len(batch.loss) / NEIGHBOURS_MEMORY)
        self._from_neighbours += choices.links.sums(ratios).sum(axis=0)[: game.learners]
        most = max(0.0, float(_logit(MOST_FROM_NEIGHBOURS) - _logit(self._prior)))
        return self._from_neighbours.clip(0, most)


def _logit(chance: Floats | float) -> Floats:
    return np.asarray(np.log(chance / (1 - chance)))
