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

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.briefing import Flags
from normdsl.induction.built_in import BuiltInLearner
from normdsl.induction.game import Game
from normdsl.induction.learner import Observations
from normdsl.jit import njit

LOWEST, HIGHEST = 0.01, 0.99
RIDGE = 0.1
EPSILON = 1e-8


class _LossRegression:
    """The sufficient statistics of each learner's regression of its loss on its breaches.

    They are the Gram matrix of the columns (1, its breach of each candidate, its loss), over all steps so far.
    """

    _BATCH = 256

    def __init__(self, learners: int, candidates: int) -> None:
        self._sums = np.zeros((learners, candidates + 2, candidates + 2))
        self._pending: list[Observations] = []
        self._summed_to = 0

    def add(self, batch: Observations) -> None:
        self._pending.append(batch)
        if batch.end - self._summed_to >= self._BATCH:
            self.sums()

    def sums(self) -> Floats:
        """[learner, column, column]. Row 0 holds the number of steps, the counts of breaches and the total loss."""
        if self._pending:
            end = self._pending[-1].end
            rows = np.ones((end - self._summed_to, *self._sums.shape[:2]))
            np.concatenate([batch.breaches for batch in self._pending], out=rows[:, :, 1:-1])
            np.concatenate([_all_fines(batch) for batch in self._pending], out=rows[:, :, -1])
            self._sums += rows.transpose(1, 2, 0) @ rows.transpose(1, 0, 2)
            self._pending, self._summed_to = [], end
        return self._sums

    def forget(self, learners: Ints) -> None:
        self.sums()[learners] = 0


def _all_fines(batch: Observations) -> Floats:
    return batch.loss + batch.sanctions.sum(axis=2) if batch.sanctions.any() else batch.loss


class PublishedLearner(BuiltInLearner):
    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._config = game.config
        shape = (game.learners, game.candidates)
        self._moments = np.zeros((2, *shape))
        self._drift = np.ones(shape)
        self._regression = _LossRegression(*shape)
        self._breaches = np.zeros(shape)

    def forget(self, learners: Ints) -> None:
        super().forget(learners)
        self._regression.forget(learners)
        self._moments[:, learners], self._drift[learners], self._breaches[learners] = 0, 1, 0

    def learn(self, batch: Observations) -> Floats:
        config = self._config
        path = np.empty((len(batch.moves), *self.belief.shape))
        rates = (config.learning_rate, config.momentum, config.variance_decay)
        cells, _, log_ratios, links = batch.choices
        on_network = cells.size and not links.is_complete
        _observe(
            log_ratios,
            cells,
            links.sums(log_ratios.take(cells)) if on_network else np.zeros((0, 0, 0)),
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
        ridge = np.diag([1e-12, *[RIDGE] * self.belief.shape[1]])
        losses = np.linalg.solve(sums[:, :-1, :-1] + ridge, sums[:, :-1, -1:])[:, 1:, 0]
        direction = np.where(losses > config.confirm_above, -1, 1)
        self._drift = config.practice_factor ** (direction / config.practice_every)


@njit(cache=True, error_model="numpy")
def _observe(
    log_ratios: Floats,
    cells: NDArray[np.int32],
    from_neighbours: Floats,
    drift: Floats,
    smoothing: bool,
    rates: tuple[float, float, float],
    belief: Floats,
    moments: Floats,
    path: Floats,
) -> None:
    """Update `belief` and Adam's `moments` in place for each step, and write the beliefs after each to `path`.

    A cell's log ratio is how much likelier its move is under its norm alone (Eq. 17) than under no norm. On a
    network, `from_neighbours` has their sums. Otherwise a learner weighs everyone else's.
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
                if len(from_neighbours):
                    others = from_neighbours[step, agent, norm]
                new = old / (old + (1 - old) * np.exp(-others))
                if smoothing:
                    gradient = new - old
                    mean = momentum * moments[0, agent, norm] + (1 - momentum) * gradient
                    square = decay * moments[1, agent, norm] + (1 - decay) * gradient * gradient
                    moments[0, agent, norm], moments[1, agent, norm] = mean, square
                    new = min(max(old + rate * mean / (np.sqrt(square) + EPSILON), 0.0), 1.0)
                new = new * drift[agent, norm] / (new * drift[agent, norm] + 1 - new)
                belief[agent, norm] = path[step, agent, norm] = min(max(new, LOWEST), HIGHEST)
