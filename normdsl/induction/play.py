"""The inner loop: agents choose moves by Boltzmann's rule, and the norms judge them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.game import Rules
from normdsl.induction.planning import Floats, Ints
from normdsl.induction.tables import VIOLATED
from normdsl.jit import njit


@njit(cache=True, error_model="numpy")
def play(
    rules: Rules,
    first_step: int,
    follows: NDArray[np.bool_],
    probes: NDArray[np.bool_],
    memory: NDArray[np.int32],
    luck: Floats,
    moves: Ints,
    cells: NDArray[np.int32],
    weights: Floats,
    scratch: Ints,
) -> None:
    """Fill in `moves[step, agent]` and `cells[step, agent, norm]`, and keep `memory[agent, norm]` up to date.

    `cells` comes in holding the offsets of the states drawn.
    An agent plans under the norms that it `follows`. At each step it breaks the first of its `probes` that it
    can, and a probe is struck off once its norm is broken. `luck[step, agent, action]` is uniform on [0, 1).

    Actions that no norm ties together are independent, so each tied group is drawn apart, among its own
    subsets. That is the same distribution as one draw among all moves, at a fraction of the work.
    """
    row_start, column, next_memory, verdict, value, matters, breakable, preference, omission = rules
    steps, agents, norms = cells.shape
    heeded, rows = scratch[0], scratch[1]
    for step in range(steps):
        for agent in range(agents):
            count, probe, bound = 0, -1, 0
            for norm in range(norms):
                row = row_start[first_step + step, norm] + memory[agent, norm] + cells[step, agent, norm]
                cells[step, agent, norm] = row
                if probe < 0 and probes[agent, norm] and breakable[row]:
                    probe = norm
                if probe == norm or (follows[agent, norm] and matters[row]):
                    heeded[count], rows[count] = norm, row
                    count += 1
                    bound |= matters[row]

            move = decided = 0
            for action in range(luck.shape[2]):
                if not bound >> action & 1:
                    move |= (luck[step, agent, action] >= omission[action]) << action
                    continue
                if decided >> action & 1:
                    continue
                group, before = 1 << action, 0
                while group != before:
                    before = group
                    for k in range(count):
                        if matters[rows[k]] & group:
                            group |= matters[rows[k]]
                decided |= group

                options, part, top = 0, 0, -np.inf
                while part or not options:
                    score = preference[part]
                    for k in range(count):
                        if matters[rows[k]] & group:
                            cell = (
                                rows[k] + column[heeded[k], 0, part & 255] + column[heeded[k], 1, part >> 8]
                            )
                            if heeded[k] != probe:
                                score += value[cell]
                            elif verdict[cell] != VIOLATED:
                                score = -np.inf
                    weights[options] = score
                    if score > top:
                        top = score
                    options += 1
                    part = (part - group) & group  # The group's next subset, and after the last one 0.
                total = 0.0
                for option in range(options):
                    total += np.exp(weights[option] - top)
                    weights[option] = total
                for option in range(options - 1):
                    if weights[option] > luck[step, agent, action] * total:
                        break
                    part = (part - group) & group
                move |= part

            moves[step, agent] = move
            for norm in range(norms):
                cell = cells[step, agent, norm] + column[norm, 0, move & 255] + column[norm, 1, move >> 8]
                cells[step, agent, norm] = cell
                memory[agent, norm] = next_memory[cell]
                if probes[agent, norm] and verdict[cell] == VIOLATED:
                    probes[agent, norm] = False
