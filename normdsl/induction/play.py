"""The inner loop: agents choose moves by Boltzmann's rule (softmax), and the world moves on.

A move's chance is in proportion to the exponential of its score, which is its steady gains plus its entry in each of
the agent's rows (see `game.planner.rows`).

Actions that no row ties together are independent, so each tied group is drawn apart, among its own subsets.
That is the same distribution as one draw among all moves, at a fraction of the work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.game.gates import Op
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.kernels import entry, inlined, inner
from normdsl.game.planner.rows import FULL, Rows, find_row, next_subset, place_of
from normdsl.game.population import Machine, Moves, Record, advance

ROW, ACTIONS, MATTERS = range(3)
"""The columns of `Players.heeded`."""


class Players(NamedTuple):
    """The agents who plan, which are the first ones. A problem is its number in the planner."""

    problems: Ints
    """[agent, place]: the problems whose rows it adds up, and then -1."""
    probes: NDArray[np.bool_]
    """[learner, candidate]. It breaks the first of these that it can, and one is struck off once it is broken."""
    breach_problems: Ints
    watched_problems: Ints
    first_watched: int
    depth: int
    replan_every: int
    omission: Floats
    """By action: the chance that it is left out where no row bears on it."""
    heeded: Ints
    """Room for the rows that bear on one move, as `weights` is for its scores."""
    weights: Floats


class Batch(NamedTuple):
    """Some steps, of which the first is `start`. `play` fills in `cells` and `losses`."""

    start: int
    uniforms: Floats
    """[step, agent, 1 + action]: random numbers for the choices. The first of each is for the tip."""
    draws: Floats
    slips: Ints
    """[step, expert]: a move that is made by mistake, or -1. It has no columns if experts make no mistakes."""
    cells: NDArray[np.int32]
    """[step, watched agent, watched problem]: where its move lies in that problem's row."""
    losses: Floats


@entry
def play(
    rows: Rows, machine: Machine, record: Record, players: Players, batch: Batch, start: int, stop: int
) -> int:
    """Play from one step up to another. If the rows are full it stops early, and gives the step still to come."""
    problems, heeded, probes = rows.bench.problems, players.heeded, players.probes
    for step in range(start, stop):
        at, depth = step - batch.start, players.depth - step % players.replan_every
        depth = depth if depth > 1 else 1
        for agent in range(len(players.problems)):
            # List the rows that bear on this move: those of the agent's problems, and of one probe.
            count, place, candidate = 0, 0, 0 if agent < len(probes) else probes.shape[1]
            while True:
                number = players.problems[agent, place]
                if number >= 0:
                    place += 1
                else:
                    while candidate < probes.shape[1] and not probes[agent, candidate]:
                        candidate += 1
                    if candidate == probes.shape[1]:
                        break
                    number = players.breach_problems[candidate]
                    candidate += 1
                row = find_row(rows, machine, number, agent, step, depth)
                if row == FULL:
                    return step
                if rows.matters[row]:
                    heeded[count, ROW], heeded[count, MATTERS] = row, rows.matters[row]
                    heeded[count, ACTIONS] = problems[number]["actions"]
                    count += 1
                    if problems[number]["is_breach"]:
                        break
            uniforms = batch.uniforms[at, agent, 1:]
            move = _choose(
                heeded[:count], rows.scores, rows.preference, players.omission, uniforms, players.weights
            )
            record.moves[step, agent] = move

        for expert in range(batch.slips.shape[1]):
            if batch.slips[at, expert] >= 0:
                record.moves[step, len(probes) + expert] = batch.slips[at, expert]

        if not _watch(rows, machine, record.moves[step], players, batch.cells[at], step, depth):
            return step
        advance(machine, record, step, batch.draws[at], batch.losses[at])
        for agent in range(len(probes)):
            for candidate in range(probes.shape[1]):
                probes[agent, candidate] &= batch.losses[at, agent, candidate] == 0
    return stop


@inlined
def _watch(
    rows: Rows,
    machine: Machine,
    moves: Moves,
    players: Players,
    cells: NDArray[np.int32],
    step: int,
    depth: int,
) -> bool:
    """Fill in one step of `Batch.cells`. False if the rows are full."""
    first, slots, code = players.first_watched, machine.slots, rows.bench.code
    for agent in range(first, first + len(cells)):
        moves[agent] &= np.int64(slots[machine.open_actions, agent])
    for place in range(len(players.watched_problems)):
        number, row = players.watched_problems[place], FULL
        problem = rows.bench.problems[number]
        actions, inputs = problem["actions"], problem["fixed"]
        # Agents come by role, so where a problem reads nothing else, most have the row of the one before.
        by_role = inputs == 0 or (inputs == 1 and code[problem["first"], 0] == Op.ROLE)
        roles = slots[code[problem["first"], 1]] if by_role and inputs else slots[0, :0]
        for agent in range(first, first + len(cells)):
            if row == FULL or not by_role or (inputs and roles[agent] != roles[agent - 1]):
                row = find_row(rows, machine, number, agent, step, depth)
                if row == FULL:
                    return False
            cells[agent - first, place] = row + place_of(moves[agent], actions)
    return True


@inner
def _choose(
    heeded: Ints, scores: Floats, preference: Floats, omission: Floats, uniforms: Floats, weights: Floats
) -> int:
    """Draw a move: a free action by itself, and a bound one with all that are tied to it."""
    move = decided = bound = 0
    for k in range(len(heeded)):
        bound |= heeded[k, MATTERS]
    for action in range(len(uniforms)):
        if not bound >> action & 1:
            move |= (uniforms[action] >= omission[action]) << action
        elif not decided >> action & 1:
            group = _tied_actions(action, heeded)
            decided |= group
            options, part, top = 0, 0, -np.inf
            while part or not options:
                score = preference[part]
                for k in range(len(heeded)):
                    if heeded[k, MATTERS] & group:
                        score += scores[heeded[k, ROW] + place_of(part, heeded[k, ACTIONS])]
                weights[options] = score
                if score > top:
                    top = score
                options += 1
                part = next_subset(part, group)
            move |= _draw_subset(group, weights, options, top, uniforms[action])
    return move


@inner
def _tied_actions(action: int, heeded: Ints) -> int:
    """As bits, the action and all those that a chain of rows links to it."""
    group, before = 1 << action, 0
    while group != before:
        before = group
        for k in range(len(heeded)):
            if heeded[k, MATTERS] & group:
                group |= heeded[k, MATTERS]
    return group


@inner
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
        subset = next_subset(subset, group)
    return subset
