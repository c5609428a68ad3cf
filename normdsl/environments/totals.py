"""The least that an agent's move can cost, over all the joint moves of the others.

An agent's breaches depend on the others only through a few counts, such as how many fish. So the search is over
the totals of those counts, and never over joint moves. It is a branch and bound on *boxes*, which give each total a
range:

1. Interval arithmetic bounds the cost in a box, and each agent's flags. A count inside another is no special case,
   since the inner total is part of the box.
2. A box is dropped if it cannot beat the best cost so far, or the flags are seen not to add up to it.
3. A box in which the cost or a flag still varies is halved, along the widest range that it depends on.
4. Any other box has one cost, which counts if some joint move has its totals in the box.

With k counts and n agents there are at most 2(n + 1)^k boxes, and a comparison with a threshold needs about log n.
Since that can be far too many, the searches of one step share a `Budget`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error, listed
from normdsl.environments.intervals import FIXED, bound
from normdsl.environments.probe import Trial
from normdsl.environments.reach import Reach
from normdsl.game.interpreter import Floats, Ints

_LANES_AT_ONCE = 2048
"""With more, the search would spread over many boxes before it got to the bottom of one."""

MOST_OPERATIONS = 50_000_000
"""For all the searches of one step. It is a count and not a time, so that a seed gives the same run on any machine."""
_OPERATIONS_IN_A_PROGRAMME = 100_000
"""About as many as take the time of one of `Reach`'s integer programmes."""


class Budget:
    """The operations that one step's searches have taken. `names` are those of the norms that they are for."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._spent = names, 0

    def spend(self, operations: int) -> None:
        self._spent += operations
        if self._spent > MOST_OPERATIONS:
            raise error(
                f"the action mask needs more than {MOST_OPERATIONS:,} operations at this step, to search the counts"
                f" of agents in {listed(self._names)}",
                help="give `mask=False`, which changes no reward, verdict or duty, or tie fewer counts together",
            )


class Crowd(NamedTuple):
    """All the agents, by *kind*: those of one kind have the same flags to choose from."""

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

    def take(self, which: NDArray[Any]) -> _Boxes:
        return _Boxes(self.question[which], self.low[:, which], self.high[:, which])


def least_costs(
    trial: Trial,
    reach: Reach,
    budget: Budget,
    prices: Floats,
    crowd: Crowd,
    questions: Questions,
    known: Floats,
) -> Floats:
    """By question, the least sum of the trial's roots times their `prices`, or the `known` cost if that is less."""
    floors = np.zeros((len(prices), len(known)))
    if len(prices) > 1:
        # What one norm must cost is found alone, or it would be proved again in each box of the other norms' counts.
        for root, alone in enumerate(np.diag(prices)):
            floors[root] = _Search(trial, reach, budget, alone, crowd, questions, floors * 0).least(known)
    return _Search(trial, reach, budget, prices, crowd, questions, floors).least(known)


class _Search(NamedTuple):
    trial: Trial
    reach: Reach
    budget: Budget
    prices: Floats
    crowd: Crowd
    questions: Questions
    floors: Floats
    """[root, question]: what the root is known to cost at least."""

    def least(self, known: Floats) -> Floats:
        """Depth first, with a few boxes of each question at a time."""
        best, shape = known.copy(), (len(self.trial.counts), len(known))
        boxes = _Boxes(np.arange(len(known)), np.zeros(shape), np.full(shape, float(self.crowd.sizes.sum())))
        at_once, floor = max(1, _LANES_AT_ONCE // self.crowd.moves.size), self.floors.sum(axis=0)
        while len((boxes := boxes.take((floor < best)[boxes.question])).question):
            boxes = boxes.take(boxes.question.argsort(kind="stable"))
            depth = np.arange(len(boxes.question)) - boxes.question.searchsorted(boxes.question)
            order = depth.argsort(kind="stable")
            halves, rest = self._examine(boxes.take(order[:at_once]), best), boxes.take(order[at_once:])
            boxes = _Boxes(*(np.concatenate(parts, axis=-1) for parts in zip(halves, rest, strict=True)))
        return best

    def _examine(self, boxes: _Boxes, best: Floats) -> _Boxes:
        """Lower `best` by the boxes that have one cost, and give the halves of those that are still in doubt."""
        trial, reach, budget, prices, crowd, questions, floors = self
        asked, (kinds, options) = boxes.question, crowd.moves.shape
        # In each box, the agent who asks is one more kind, the last, all of whose options are its move.
        given = np.concatenate(
            [np.repeat(crowd.given[:, None], len(asked), axis=1), questions.given[:, asked, None]], axis=2
        )
        shape = (len(asked), kinds + 1, options)
        moves, sizes = np.empty(shape, np.int64), np.tile(np.append(crowd.sizes, 1), (len(asked), 1))
        moves[:, :-1], moves[:, -1] = crowd.moves, questions.moves[asked, None]
        sizes[np.arange(len(asked)), questions.kinds[asked]] -= 1
        # A round with few lanes takes nearly as long as a full one.
        budget.spend(len(trial.program.gates) * max(moves.size, _LANES_AT_ONCE))
        intervals = bound(
            trial,
            np.repeat(given, options, axis=2).reshape(len(given), moves.size),
            moves.ravel(),
            *(np.repeat(ends, moves[0].size, axis=1) for ends in (boxes.low, boxes.high)),
        )

        def gathered(slots: Ints) -> list[Floats]:
            parts = zip(*(intervals[slot] for slot in slots), strict=True)
            return [np.reshape(part, (-1, *shape)) for part in parts]

        breaches, _, blames = (part[:, :, -1, 0] for part in gathered(trial.roots))
        flags, most_flags, flag_blames = gathered(trial.flags.astype(np.int64))
        cost = np.maximum(prices[:, None] * breaches, floors[:, asked]).sum(axis=0)
        fewest, most = (flags.min(axis=3) * sizes).sum(axis=2), (most_flags.max(axis=3) * sizes).sum(axis=2)
        low, high = np.maximum(boxes.low, fewest), np.minimum(boxes.high, most)
        possible = (low <= high).all(axis=0) & ~reach.rules_out((flags, most_flags), sizes, low, high)
        binds = (low > fewest) | (high < most)
        blame = blames[prices > 0].max(axis=0, initial=FIXED)
        blame = np.where(
            blame == FIXED, flag_blames.max(axis=(2, 3)).max(axis=0, where=binds, initial=FIXED), blame
        )
        for box in np.flatnonzero(possible & (blame == FIXED)):
            if possible[box] and cost[box] < best[asked[box]]:
                # Agents change a single count by one at a time, so it skips no value.
                is_tied = binds[:, box].sum() > 1
                budget.spend(_OPERATIONS_IN_A_PROGRAMME if is_tied else 0)
                ranges = low[:, box], high[:, box], binds[:, box]
                if not is_tied or reach.can_add_up(flags[:, box], sizes[box], *ranges):
                    best[asked[box]] = cost[box]
                else:  # There may be a new cut.
                    possible &= ~reach.rules_out((flags, most_flags), sizes, low, high)
        in_doubt = possible & (blame != FIXED) & (cost < best[asked])
        return _halves(_Boxes(asked, low, high).take(in_doubt), blame[in_doubt] % len(low))


def _halves(boxes: _Boxes, counts: Ints) -> _Boxes:
    places = np.arange(len(counts))
    middle = (boxes.low[counts, places] + boxes.high[counts, places]) // 2
    halves = boxes.take(np.repeat(places, 2))
    halves.high[counts, 2 * places], halves.low[counts, 2 * places + 1] = middle, middle + 1
    return halves.take(np.flatnonzero((halves.low <= halves.high).all(axis=0)))
