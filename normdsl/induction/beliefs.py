"""The learners' beliefs over a run."""

from __future__ import annotations

import numpy as np

from normdsl.game.interpreter import Floats, Ints
from normdsl.induction.game import Game


class Beliefs:
    """`by_role[step, role, candidate]` is the sum of the beliefs of the role's learners, at every step from 0.
    `by_learner[record, learner, candidate]` has each one's own, at the `recorded` steps.
    """

    def __init__(self, game: Game, recorded: Ints, prior: Floats) -> None:
        self._game, self._recorded, self._latest = game, recorded, prior.copy()
        self.by_role = np.tile(game.learner_roles @ prior, (game.config.steps + 1, 1, 1))
        self.by_learner = np.tile(prior, (len(recorded), 1, 1))
        self.largest_jump = 0.0

    @property
    def mean(self) -> Floats:
        """[step, candidate], over all the learners."""
        mean: Floats = self.by_role.sum(axis=1) / self._game.learners
        return mean

    def replace(self, belief: Floats) -> None:
        """Newcomers have come. Their beliefs are recorded from the next step on, and are no jump."""
        self._latest = belief

    def add(self, start: int, end: int, path: Floats) -> None:
        """`path` has the beliefs after each of the last few steps up to `end`. Since `start`, they stood until then."""
        first, roles = end - len(path) + 1, self._game.learner_roles
        self.by_role[start + 1 : first] = roles @ self._latest
        self.by_role[first : end + 1] = roles @ path
        jump = np.abs(path[0] - self._latest).max()
        if len(path) > 1:
            jump = max(jump, np.abs(path[1:] - path[:-1]).max())
        self.largest_jump = max(self.largest_jump, float(jump))
        for record in range(*self._recorded.searchsorted([start + 1, end + 1]).tolist()):
            step = self._recorded[record]
            self.by_learner[record] = path[step - first] if step >= first else self._latest
        self._latest = path[-1].copy()
