"""What a learner is shown and what it must answer. Only the loss depends on which norms are enforced."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.planning import Floats, Ints

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Observations:
    """A batch of steps of play, ending at time `end`. Arrays are by step, agent and candidate."""

    end: int
    moves: Ints
    cells: NDArray[np.int32]
    breaches: Flags
    """The learners' own, as is `loss`."""
    loss: Floats
    """How far the reward fell short of what the move earns on average with no norm."""


class Learner(Protocol):
    """All the learners of a game at once. Arrays are by learner and candidate."""

    belief: Floats

    def sample(self) -> Flags:
        """The norms to follow from now on."""

    def learn(self, batch: Observations, follows: Flags, probes: Flags) -> Floats:
        """Give the beliefs after each step, and mark in `probes` the norms to break on purpose."""


class LossRegression:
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
            np.concatenate([batch.loss for batch in self._pending], out=rows[:, :, -1])
            self._sums += rows.transpose(1, 2, 0) @ rows.transpose(1, 0, 2)
            self._pending, self._summed_to = [], end
        return self._sums
