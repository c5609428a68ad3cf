"""What a learner is shown and what it must answer. Only the loss depends on which norms are enforced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.briefing import Briefing, Flags, Floats

if TYPE_CHECKING:
    from normdsl.induction.links import Links


class Choices(NamedTuple):
    """For the built-in learners: `cells[step, watched agent, problem]` is each move's cell in the planner's rows."""

    cells: NDArray[np.int32]
    scores: Floats
    log_ratios: Floats
    links: Links


@dataclass(frozen=True)
class Observations:
    """A batch of steps, of which the last is step `end`. Nothing in it changes afterwards.

    Attributes:
        actions: Each action's name, with whether it was taken, as `[step, agent]`. All agents are in it.
        seen: Each action's name, with how many of each learner's neighbours took it, as `[step, learner]`.
            `neighbours` is how many it had at each step. A link counts by its weight, if the network has weights.
        breaches: `[step, learner, candidate]`: how many of the learner's breaches of the candidate became certain at
            the step, whether or not it is enforced. Under `otherwise`, a breach counts as `repair_share` of one, and
            as the rest once the repair is missed.
        loss: `[step, learner]`: its fines, less any tip above what the move earns on average. So it is the sum of
            `stake x breaches` over the enforced norms whose breach was detected, plus noise with a mean of 0.
        sanctions: `[step, learner, candidate]`: what its neighbours fined it for each norm, which is no part of `loss`.
        follows: `[learner, candidate]`: the norms that it followed in these steps.
    """

    end: int
    breaches: Floats
    loss: Floats
    sanctions: Floats
    follows: Flags
    moves: NDArray[np.uint16]
    action_names: tuple[str, ...]
    choices: Choices

    @cached_property
    def actions(self) -> Mapping[str, Flags]:
        return {name: self.moves >> place & 1 == 1 for place, name in enumerate(self.action_names)}

    @cached_property
    def seen(self) -> Mapping[str, Floats]:
        return {name: self._among_neighbours(taken) for name, taken in self.actions.items()}

    @cached_property
    def neighbours(self) -> Floats:
        return self._among_neighbours(np.ones(self.moves.shape, np.bool_))

    def _among_neighbours(self, flags: Flags) -> Floats:
        return self.choices.links.sums(flags[:, :, None].astype(np.float64))[:, : self.loss.shape[1], 0]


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
        belief: `[learner, candidate]`: the chance that the norm is enforced. It begins at the `prior`, or at 1 for
            one of the `believers`.
        fines: `[learner, candidate]`: what it expects a breach to cost, if there is such a norm. It begins at
            the stake.
        probes: `[learner, candidate]`: set one to True, and the learner breaks that norm at its next chance.
    """

    game: Briefing
    random: np.random.Generator
    belief: Floats
    fines: Floats
    probes: Flags

    def start(self) -> None:
        """Called once, before the first step."""

    def sample(self) -> Flags:
        """`[learner, candidate]`: the norms to follow for the next `resample_every` steps.

        By default, each is followed with the chance of the belief in it (Thompson sampling).
        """
        return self.random.random(self.belief.shape) < self.belief

    def forget(self, learners: NDArray[np.int64]) -> None:
        """Newcomers have taken these learners' places. Extend this to clear whatever else you keep of them."""
        self.belief[learners], self.fines[learners], self.probes[learners] = (
            self.game.prior,
            self.game.stakes,
            False,
        )

    def learn(self, batch: Observations) -> Floats | None:
        """Update `belief` from a batch of at most `resample_every` steps.

        It may return the beliefs after each of the steps, as `[step, learner, candidate]`. If not, they are recorded
        as changing at the batch's last step.
        """
        raise NotImplementedError(f"`{type(self).__name__}` needs a method `learn(self, batch)`")
