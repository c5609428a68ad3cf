"""Which totals of some counts the agents' moves can add up to.

Agents of one kind have the same flags to choose from, so this is a small integer programme in how many of each kind
take each option. Solving one takes milliseconds. But where even fractions of agents could not reach a box, a
hyperplane separates the two, and it is kept as a *cut* that rules out many more boxes at little cost (as in Benders'
decomposition).
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.game.interpreter import Floats, Ints

_MOST_CUTS = 32
_ROUNDING = 1e-6


class Reach:
    """A cut is only a direction, in which any crowd and any box can be compared. So it serves at later steps too."""

    def __init__(self, counts: int) -> None:
        self._cuts = np.zeros((0, counts))

    def rules_out(
        self, flags: tuple[Floats, Floats], sizes: Ints, low: Floats, high: Floats
    ) -> NDArray[np.bool_]:
        """By box, whether a cut shows it to be out of reach.

        `flags` has the least and the most of `[count, box, kind, option]`, `sizes` is `[box, kind]`, and the boxes'
        ends are `[count, box]`.
        """
        up, down = np.maximum(self._cuts, 0), np.minimum(self._cuts, 0)
        options = np.tensordot(up, flags[1], 1) + np.tensordot(down, flags[0], 1)
        furthest = (options.max(axis=3) * sizes).sum(axis=2)
        return np.asarray((furthest < up @ low + down @ high - _ROUNDING).any(axis=0))

    def can_add_up(
        self, flags: Floats, sizes: Ints, low: Floats, high: Floats, binds: NDArray[np.bool_]
    ) -> bool:
        """Whether each agent can take an option, with `flags[count, kind, option]`, so that the totals lie in a box.

        Each range lies within what its count can reach alone, and only those that are narrower are `binds`.
        """
        from scipy.optimize import (
            LinearConstraint,
            linprog,
            milp,
        )  # It is slow to import, and few games get this far.

        _, kinds, options = flags.shape
        sums, members = flags[binds].reshape(-1, kinds * options), np.repeat(np.eye(kinds), options, axis=1)
        constraints = [
            LinearConstraint(members, sizes, sizes),
            LinearConstraint(sums, low[binds], high[binds]),
        ]
        if milp(np.zeros(kinds * options), integrality=1, constraints=constraints).success:
            return True
        # The variables are the direction's positive and negative parts, and how far an agent of each kind can go in it.
        widest = linprog(
            np.concatenate([-low[binds], high[binds], sizes]),
            A_ub=np.vstack([sums, -sums, -members]).T,
            b_ub=np.zeros(kinds * options),
            bounds=[(0, 1)] * (2 * len(sums)) + [(-len(sums), len(sums))] * kinds,
        )
        if widest.fun < -_ROUNDING:
            cut = np.zeros(len(flags))
            cut[binds] = widest.x[: len(sums)] - widest.x[len(sums) : -kinds]
            self._cuts = np.vstack([cut, self._cuts])[:_MOST_CUTS]
        return False
