"""The inner loop: agents choose moves by Boltzmann's rule (softmax), and the norms judge them.

A move's chance is in proportion to the exponential of its score, which is its expected reward plus what each
norm that the agent follows adds, all over the temperature. Moves, rows and cells are those of `game`.

Actions that no norm ties together are independent, so each tied group is drawn apart, among its own subsets.
That is the same distribution as one draw among all moves, at a fraction of the work.
"""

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
    uniforms: Floats,
    moves: Ints,
    cells: NDArray[np.int32],
    weights: Floats,
    scratch: Ints,
) -> None:
    """Fill in `moves[step, agent]` and `cells[step, agent, norm]`, and keep `memory[agent, norm]` up to date.

    `cells` comes in holding the offsets of the states drawn. An agent plans under the norms that it `follows`.
    At each step it breaks the first of its `probes` that it can, and a probe is struck off once its norm is
    broken. `uniforms[step, agent, action]` are random numbers in [0, 1). `weights` and `scratch` are work
    arrays.
    """
    row_start, column, next_memory, verdict, value, matters, breakable, preference, omission = rules
    steps, agents, norms = cells.shape
    heeded, rows = scratch[0], scratch[1]
    for step in range(steps):
        for agent in range(agents):
            # Find each norm's row, and list the norms that bear on this move.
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

            # Draw the move: a free action by itself, and a bound one with all that are tied to it.
            move = decided = 0
            for action in range(uniforms.shape[2]):
                if not bound >> action & 1:
                    move |= (uniforms[step, agent, action] >= omission[action]) << action
                elif not decided >> action & 1:
                    group = _tied_actions(action, matters, rows, count)
                    decided |= group
                    options, part, top = 0, 0, -np.inf
                    while part or not options:
                        score = preference[part]
                        for k in range(count):
                            if matters[rows[k]] & group:
                                cell = rows[k] + _place(column, heeded[k], part)
                                if heeded[k] != probe:
                                    score += value[cell]
                                elif verdict[cell] != VIOLATED:
                                    score = -np.inf
                        weights[options] = score
                        if score > top:
                            top = score
                        options += 1
                        part = _next_subset(part, group)
                    move |= _draw_subset(group, weights, options, top, uniforms[step, agent, action])

            # Let each norm judge it.
            moves[step, agent] = move
            for norm in range(norms):
                cell = cells[step, agent, norm] + _place(column, norm, move)
                cells[step, agent, norm] = cell
                memory[agent, norm] = next_memory[cell]
                if probes[agent, norm] and verdict[cell] == VIOLATED:
                    probes[agent, norm] = False


@njit(cache=True)
def _place(column: NDArray[np.int32], norm: int, move: int) -> int:
    """Where a move's cell lies in a row of the norm."""
    return int(column[norm, 0, move & 255] + column[norm, 1, move >> 8])


@njit(cache=True)
def _next_subset(subset: int, group: int) -> int:
    """The subsets of a group of bits in increasing order. After the last one comes 0."""
    return (subset - group) & group


@njit(cache=True)
def _tied_actions(action: int, matters: NDArray[np.int32], rows: Ints, count: int) -> int:
    """As bits, the action and all those that a chain of the first `count` rows links to it."""
    group, before = 1 << action, 0
    while group != before:
        before = group
        for k in range(count):
            if matters[rows[k]] & group:
                group |= matters[rows[k]]
    return group


@njit(cache=True, error_model="numpy")
def _draw_subset(group: int, scores: Floats, options: int, top: float, uniform: float) -> int:
    """A softmax draw among the group's subsets. `top` is the highest of their `scores`, which are overwritten."""
    total = 0.0
    for option in range(options):
        total += np.exp(scores[option] - top)
        scores[option] = total
    subset = 0
    for option in range(options - 1):
        if scores[option] > uniform * total:
            break
        subset = _next_subset(subset, group)
    return subset
