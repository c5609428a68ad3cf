"""The least that an agent's move can cost, over all the joint moves of the others.

An agent's breaches depend on the others only through a few counts, such as how many fish. So the search is over
the totals of those counts, and never over joint moves. It is a branch and bound on *boxes*, which give each total a
range:

1. Interval arithmetic bounds the cost in a box, and each agent's flags. A count inside another is no special case,
   since the inner total is part of the box.
2. A box is dropped if it cannot beat the best cost so far, or the flags cannot add up to it.
3. A box in which the cost or a flag still varies is halved, along the widest range that it depends on.
4. Any other box has one cost, which counts if some joint move has its totals in the box. Agents of one *kind* have the
   same flags to choose from, so that is a small integer programme in how many of each kind make each move.

With k counts and n agents there are at most 2(n + 1)^k boxes, and a comparison with a threshold needs about log n.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.environments.intervals import FIXED, bound
from normdsl.environments.probe import Trial
from normdsl.game.interpreter import Floats, Ints

_SLOTS_AT_ONCE = 1 << 20


class Crowd(NamedTuple):
    """All the agents, by kind."""

    given: Floats
    """[given gate, kind]: what one agent of the kind brings to the trial."""
    moves: Ints
    """[kind, option]: its open moves, some perhaps more than once."""
    sizes: Ints


class Questions(NamedTuple):
    """Agents of the crowd, each with one move."""

    given: Floats
    moves: Ints
    kinds: Ints


class _Boxes(NamedTuple):
    question: Ints
    low: Floats
    """[count, box], as is `high`."""
    high: Floats

    def take(self, which: slice | NDArray[Any]) -> _Boxes:
        return _Boxes(self.question[which], self.low[:, which], self.high[:, which])


def least_costs(trial: Trial, prices: Floats, crowd: Crowd, questions: Questions, known: Floats) -> Floats:
    """By question, the least sum of the trial's roots times their `prices`, or the `known` cost if that is less."""
    best, shape = known.copy(), (len(trial.counts), len(known))
    waiting = [_Boxes(np.arange(len(known)), np.zeros(shape), np.full(shape, float(crowd.sizes.sum())))]
    at_once = max(1, _SLOTS_AT_ONCE // (len(trial.program.gates) * (1 + crowd.moves.size)))
    while waiting:
        boxes = waiting.pop()
        if len(boxes.question) > at_once:
            waiting += [boxes.take(slice(at_once, None)), boxes.take(slice(at_once))]
        elif len(boxes.question):
            waiting.append(_examine(trial, prices, crowd, questions, boxes, best))
    return best


def _examine(
    trial: Trial, prices: Floats, crowd: Crowd, questions: Questions, boxes: _Boxes, best: Floats
) -> _Boxes:
    """Lower `best` by the boxes that have one cost, and give the halves of those that are still in doubt."""
    asked, (kinds, options) = boxes.question, crowd.moves.shape
    # In each box, the agent who asks is one more kind, the last, all of whose options are its move.
    given = np.concatenate(
        [np.repeat(crowd.given[:, None], len(asked), axis=1), questions.given[:, asked, None]], axis=2
    )
    shape = (len(asked), kinds + 1, options)
    moves, sizes = np.empty(shape, np.int64), np.tile(np.append(crowd.sizes, 1), (len(asked), 1))
    moves[:, :-1], moves[:, -1] = crowd.moves, questions.moves[asked, None]
    sizes[np.arange(len(asked)), questions.kinds[asked]] -= 1
    intervals = bound(
        trial,
        np.repeat(given, options, axis=2).reshape(len(given), moves.size),
        moves.ravel(),
        *(np.repeat(ends, moves[0].size, axis=1) for ends in (boxes.low, boxes.high)),
    )

    def gathered(slots: Ints) -> list[Floats]:
        return [
            np.reshape(part, (-1, *shape)) for part in zip(*(intervals[slot] for slot in slots), strict=True)
        ]

    breaches, _, blames = (part[:, :, -1, 0] for part in gathered(trial.roots))
    flags, most_flags, flag_blames = gathered(trial.flags.astype(np.int64))
    cost, blame = prices @ np.maximum(breaches, 0), blames.max(axis=0)
    blame = np.where(blame == FIXED, flag_blames.max(axis=(0, 2, 3)), blame)
    fewest, most = (flags.min(axis=3) * sizes).sum(axis=2), (most_flags.max(axis=3) * sizes).sum(axis=2)
    low, high = np.maximum(boxes.low, fewest), np.minimum(boxes.high, most)
    possible = (low <= high).all(axis=0)
    for box in np.flatnonzero(possible & (blame == FIXED)):
        if cost[box] < best[asked[box]]:
            bind = (low[:, box] > fewest[:, box]) | (high[:, box] < most[:, box])
            if _can_add_up(flags[bind, box], sizes[box], low[bind, box], high[bind, box]):
                best[asked[box]] = cost[box]
    in_doubt = possible & (blame != FIXED) & (cost < best[asked])
    return _halves(_Boxes(asked, low, high).take(in_doubt), blame[in_doubt] % len(low))


def _halves(boxes: _Boxes, counts: Ints) -> _Boxes:
    places = np.arange(len(counts))
    middle = (boxes.low[counts, places] + boxes.high[counts, places]) // 2
    halves = boxes.take(np.repeat(places, 2))
    halves.high[counts, 2 * places], halves.low[counts, 2 * places + 1] = middle, middle + 1
    return halves.take(np.flatnonzero((halves.low <= halves.high).all(axis=0)))


def _can_add_up(flags: Floats, sizes: Ints, low: Floats, high: Floats) -> bool:
    """Whether each agent can take an option, with `flags[count, kind, option]`, so that each total is in its range.

    Each range lies within what its count can reach alone.
    """
    if len(flags) < 2:  # Agents change a single count by one at a time, so it skips no value.
        return True
    # Most boxes that are out of reach are so by the sum or the difference of two counts, which is quick to see.
    signed, least = np.concatenate([flags, -flags]), np.concatenate([low, -high])
    if ((signed[:, None] + signed).max(axis=3) @ sizes < least[:, None] + least).any():
        return False
    from scipy.optimize import LinearConstraint, milp  # It is slow to import, and few games get this far.

    _, kinds, options = flags.shape
    constraints = [
        LinearConstraint(np.repeat(np.eye(kinds), options, axis=1), sizes, sizes),
        LinearConstraint(flags.reshape(len(flags), -1), low, high),
    ]
    return bool(milp(np.zeros(kinds * options), integrality=1, constraints=constraints).success)
