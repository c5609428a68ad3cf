"""The learner of the paper: one belief per norm (Eq. 16 to 18), smoothed (B.21 to B.23).

This is a mean-field learner: each norm is weighed alone against there being no norm, so a norm that merely
resembles an enforced one gains belief too. At each step, Bayes' rule on the other agents' moves gives a new
belief, and smoothing moves towards it as the Adam optimiser would, without its bias correction. Every
`practice_every` steps, a ridge regression of the learner's losses on its breaches decides which norms' odds
rise until the next round and which fall. Beliefs stay between `LOWEST` and `HIGHEST`.

docs/papers/induction.md lists the reading taken wherever the paper leaves something open.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Floats
from normdsl.induction.game import Game
from normdsl.induction.learner import Flags, Learner, LossRegression, Observations
from normdsl.jit import njit

LOWEST, HIGHEST = 0.01, 0.99
RIDGE = 0.1
EPSILON = 1e-8


class PublishedLearner(Learner):
    def __init__(self, game: Game) -> None:
        self._config = game.config
        shape = (game.learners, game.candidates)
        self._moments = np.zeros((2, *shape))
        self._drift = np.ones(shape)
        self._regression = LossRegression(*shape)
        self._breaches = np.zeros(shape)

    def learn(self, batch: Observations) -> Floats:
        config = self._config
        path = np.empty((len(batch.moves), *self.belief.shape))
        rates = (config.learning_rate, config.momentum, config.variance_decay)
        _observe(
            batch.choices.log_ratios,
            batch.choices.cells,
            self._drift,
            config.smoothing,
            rates,
            self.belief,
            self._moments,
            path,
        )
        if config.practises:
            self._regression.add(batch)
            if batch.end % config.practice_every == 0:
                self._practise()
                if config.probing:
                    self.probes[:] = self._to_test(batch.follows)
        return path

    def _to_test(self, follows: Flags) -> Flags:
        """For each learner, one of the norms that it follows and has not broken since the last round."""
        breaches = self._regression.sums()[:, 0, 1:-1].copy()
        untested = follows & (breaches == self._breaches)
        self._breaches = breaches
        draws = self.random.random(follows.shape) * untested
        chosen: Flags = untested & (draws == draws.max(axis=1, keepdims=True))
        return chosen

    def _practise(self) -> None:
        """Regress each learner's loss on its breaches, and spread Eq. 18 over the steps to the next round."""
        config, sums = self._config, self._regression.sums()
        ridge = np.diag([0, *[RIDGE] * self.belief.shape[1]])
        losses = np.linalg.solve(sums[:, :-1, :-1] + ridge, sums[:, :-1, -1:])[:, 1:, 0]
        direction = np.where(losses > config.confirm_above, -1, 1)
        self._drift = config.practice_factor ** (direction / config.practice_every)


@njit(cache=True, error_model="numpy")
def _observe(
    log_ratios: Floats,
    cells: NDArray[np.int32],
    drift: Floats,
    smoothing: bool,
    rates: tuple[float, float, float],
    belief: Floats,
    moments: Floats,
    path: Floats,
) -> None:
    """Update `belief` and Adam's `moments` in place for each step, and write the beliefs after each to `path`.

    A cell's log ratio is how much likelier its move is under its norm alone (Eq. 17) than under no norm.
    """
    rate, momentum, decay = rates
    steps, learners, norms = path.shape
    for step in range(steps):
        for norm in range(norms):
            everyone = 0.0
            for agent in range(cells.shape[1]):
                everyone += log_ratios[cells[step, agent, norm]]
            for agent in range(learners):
                old = belief[agent, norm]
                others = everyone - log_ratios[cells[step, agent, norm]] if cells.shape[1] else 0.0
                new = old / (old + (1 - old) * np.exp(-others))
                if smoothing:
                    gradient = new - old
                    mean = momentum * moments[0, agent, norm] + (1 - momentum) * gradient
                    square = decay * moments[1, agent, norm] + (1 - decay) * gradient * gradient
                    moments[0, agent, norm], moments[1, agent, norm] = mean, square
                    new = min(max(old + rate * mean / (np.sqrt(square) + EPSILON), 0.0), 1.0)
                new = new * drift[agent, norm] / (new * drift[agent, norm] + 1 - new)
                belief[agent, norm] = path[step, agent, norm] = min(max(new, LOWEST), HIGHEST)
