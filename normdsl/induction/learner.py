"""What a learner is shown and what it must answer. Only the loss depends on which norms are enforced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.briefing import Briefing, Flags, Floats

__all__ = ["Choices", "Flags", "Learner", "LossRegression", "Observations"]


class Choices(NamedTuple):
    """For the built-in learners: `cells[step, watched agent, problem]` is each move's cell in the planner's rows."""

    cells: NDArray[np.int32]
    scores: Floats
    log_ratios: Floats


@dataclass(frozen=True)
class Observations:
    """A batch of steps, of which the last is step `end`. Nothing in it changes afterwards.

    Attributes:
        actions: Each action's name, with whether it was taken, as `[step, agent]`. All agents are in it.
        breaches: `[step, learner, candidate]`: how many of the learner's breaches of the candidate became certain at
            the step, whether or not it is enforced. Under `otherwise`, a breach counts as `repair_share` of one, and
            as the rest once the repair is missed.
        loss: `[step, learner]`: its fines, less any tip above what the move earns on average. So it is the sum of
            `stake x breaches` over the enforced norms, plus noise with a mean of 0.
        follows: `[learner, candidate]`: the norms that it followed in these steps.
    """

    end: int
    breaches: Floats
    loss: Floats
    follows: Flags
    moves: NDArray[np.uint16]
    action_names: tuple[str, ...]
    choices: Choices

    @cached_property
    def actions(self) -> Mapping[str, Flags]:
        return {name: self.moves >> place & 1 == 1 for place, name in enumerate(self.action_names)}


class Learner:
    """A way to learn norms. Subclass it, and hand the class to `normdsl.run(scenario, using={"mine": Mine})`.

    One object stands for all the learners of a run, which the scenario asks for with `learner = mine`. It keeps the
    beliefs, and the game plans each learner's moves under the norms that `sample` gives.

        class Counting(normdsl.Learner):
            def learn(self, batch):
                unfined = (batch.breaches > 0) & (batch.loss <= 0)[:, :, None]
                self.belief[unfined.any(axis=0)] = 0

    The run sets these attributes before it calls `start`:

    Attributes:
        game: What everyone knows of the game: a `Briefing`.
        random: The NumPy generator to draw from, so that a seed repeats the run.
        belief: `[learner, candidate]`: the chance that the norm is enforced. It begins at the `prior`.
        probes: `[learner, candidate]`: set one to True, and the learner breaks that norm at its next chance.
    """

    game: Briefing
    random: np.random.Generator
    belief: Floats
    probes: Flags

    def start(self) -> None:
        """Called once, before the first step."""

    def sample(self) -> Flags:
        """`[learner, candidate]`: the norms to follow for the next `resample_every` steps.

        By default, each is followed with the chance of the belief in it (Thompson sampling).
        """
        return self.random.random(self.belief.shape) < self.belief

    def learn(self, batch: Observations) -> Floats | None:
        """Update `belief` from a batch of at most `resample_every` steps.

        It may return the beliefs after each of the steps, as `[step, learner, candidate]`. If not, they are recorded
        as changing at the batch's last step.
        """
        raise NotImplementedError(f"`{type(self).__name__}` needs a method `learn(self, batch)`")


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
