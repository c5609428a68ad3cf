"""What the two built-in learners have beyond a user's."""

from __future__ import annotations

import numpy as np

from normdsl.induction.game import Game
from normdsl.induction.learner import Learner


class BuiltInLearner(Learner):
    """It is given the whole game, of which it reads only what everyone knows.

    `unexplained` is each learner's belief that it is fined for something that is no candidate, and `rate` how
    often it takes a breach of each candidate to be punished, if there is such a norm.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self.unexplained = np.full(game.learners, np.nan)
        self.rate = np.ones((game.learners, game.candidates))

    def enter(self, game: Game, step: int) -> None:
        """A new phase begins after this step."""
        self._game = game
