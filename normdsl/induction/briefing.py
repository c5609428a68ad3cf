"""What a user's learner or policy is told of the game before it starts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Briefing:
    """What everyone knows of a game. It does not say which norms are enforced.

    Attributes:
        actions: The names of the actions, in the order of their declarations.
        roles: Each agent's role, or "" if no roles are declared. The learners come first, then the experts, and
            then the agents of each policy.
        learners, experts: Their places among the agents, as slices.
        candidates: The names of the candidate norms.
        stakes: By candidate, what a breach would lose if the norm were enforced.
        prior: A newcomer's belief in each candidate.
        steps: The length of the game.
    """

    actions: tuple[str, ...]
    roles: NDArray[np.str_]
    learners: slice
    experts: slice
    candidates: tuple[str, ...]
    stakes: Floats
    prior: float
    steps: int
