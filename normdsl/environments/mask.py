"""The action mask of a world: it removes closed moves, and those that make a breach certain whatever the others do.

Norms that read no move of another agent are worked out for every move. For the rest, a few joint moves are tried first,
since one that spares the agent is proof enough. Only the moves that none of them spares are left to the search.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.environments.game import Game
from normdsl.environments.probe import Trial
from normdsl.environments.reach import Reach
from normdsl.environments.totals import Budget, Crowd, Questions, least_costs
from normdsl.game.gates import Gate, Op, Reads, cone
from normdsl.game.interpreter import Floats, Ints
from normdsl.game.model import MOST_SLOTS

Flags = NDArray[np.bool_]
_MOST_REMEMBERED = 1 << 24
"""In bytes of the searches' keys."""


class Masker:
    """Only the actions that an enforced norm reads tell moves apart, so `_moves` has just the sets of those."""

    def __init__(self, game: Game) -> None:
        model, agents = game.model, len(game.agents)
        prices: dict[Gate, float] = {}
        for norm in np.flatnonzero(game.enforced):
            judgement, stake = model.judgements[norm], game.stakes[norm]
            for gate, share in (
                (judgement.breached, game.repair_share),
                (judgement.violated, 1 - game.repair_share),
            ):
                prices[gate] = prices.get(gate, 0) + stake * share
        social = {gate: price for gate, price in prices.items() if _counts_moves(gate)}
        own = {gate: price for gate, price in prices.items() if gate not in social}
        self._own, self._prices = Trial(game, list(own)), np.array(list(own.values()))
        self._others = _Others(game, social) if social else None
        self._open = model.program.slot[model.open_actions]
        self._all = np.arange(1 << len(model.setting.actions))
        everything = Trial(game, list(prices))
        self._moves, self._place = np.unique(self._all & everything.actions, return_inverse=True)
        size = agents * max(len(self._all), len(self._moves) * len(everything.program.gates))
        if size > MOST_SLOTS:
            raise error(
                f"the mask is too large: agents x moves x operations is {size:,}, and the limit is {MOST_SLOTS:,}",
                help="declare fewer actions, or give `mask=False`",
            )
        self._lanes = np.tile(self._moves, agents)

    def mask(self, slots: Floats) -> NDArray[np.int8]:
        """[agent, move], in a new array, from the model's slots before the moves."""
        permitted, moves, own = slots[self._open].astype(np.int64), self._moves, self._own
        closed = ~permitted[:, None]
        is_open = moves & closed == 0
        breaches = own.together(slots[own.given].repeat(len(moves), axis=1), self._lanes)[own.roots]
        keep = is_open & ~breaches.any(axis=0).reshape(is_open.shape)
        if self._others:
            self._others.begin_step()
            keep &= self._others.can_spare(slots, permitted, moves, keep)
        if not (has_one := keep.any(axis=1)).all():
            # If every move makes a breach certain, the cheapest stay, since a policy needs one to choose.
            asking = is_open & ~has_one[:, None]
            fines = np.where(asking, (self._prices @ breaches).reshape(is_open.shape), np.inf)
            if self._others:
                fines += self._others.least_fines(slots, permitted, moves, asking)
            keep |= asking & np.isclose(fines, fines.min(axis=1, keepdims=True), rtol=1e-12, atol=0)
        mask: NDArray[np.int8] = (keep[:, self._place] & (self._all & closed == 0)).astype(np.int8, order="C")
        return mask


def _counts_moves(root: Gate) -> bool:
    gates = cone([root], lambda gate: gate.operands)
    return any(gate.op is Op.OTHERS and gate.reads & Reads.MOVE for gate in gates)


class _Others:
    """The breaches that depend on the others' moves. Answers are `[agent, move]`, and hold where it is `asking`."""

    def __init__(self, game: Game, prices: dict[Gate, float]) -> None:
        self._trial = trial = Trial(game, list(prices))
        self._prices = np.array(list(prices.values()))
        counted = Trial(game, trial.counted)
        self._kind_slots = counted.given
        self._inner_flags = trial.slots_of(trial.program, counted.counted)
        self._options = np.unique(np.arange(counted.actions + 1) & counted.actions)
        singles = [
            1 << place for place in range(counted.actions.bit_length()) if counted.actions >> place & 1
        ]
        self._crowd_moves = list(dict.fromkeys([0, counted.actions, *singles]))
        self._reach = Reach(len(trial.counts))
        self._remembered: dict[bytes, Floats] = {}
        self._names = [
            norm.name
            for norm, one, enforced in zip(
                game.model.norms, game.model.judgements, game.enforced, strict=True
            )
            if enforced and (one.breached in prices or one.violated in prices)
        ]
        self.begin_step()

    def begin_step(self) -> None:
        self._budget = Budget(self._names)

    def can_spare(self, slots: Floats, permitted: Ints, moves: Ints, asking: Flags) -> Flags:
        """Whether some joint move of the others leaves the agent with no breach."""
        return np.logical_not(self._least(np.ones_like(self._prices), 1, slots, permitted, moves, asking))

    def least_fines(self, slots: Floats, permitted: Ints, moves: Ints, asking: Flags) -> Floats:
        return self._least(self._prices, np.inf, slots, permitted, moves, asking)

    def _least(
        self, prices: Floats, cap: float, slots: Floats, permitted: Ints, moves: Ints, asking: Flags
    ) -> Floats:
        trial, least = self._trial, np.where(asking, float(cap), 0)
        given, (agents, places) = slots[trial.given], asking.nonzero()
        for move in self._crowd_moves:
            crowd = trial.together(given, move & permitted)
            tried = trial.with_others(given[:, agents], moves[places], crowd[trial.counts][:, agents])
            costs = prices @ tried[trial.roots]
            if len(self._inner_flags):  # A move that changes an inner count may change the others' flags too.
                costs[(tried[self._inner_flags] != crowd[self._inner_flags][:, agents]).any(axis=0)] = np.inf
            least[agents, places] = np.minimum(least[agents, places], costs)
            agents, places = least.nonzero()
            if not len(agents):
                return least
        least[agents, places] = self._search(
            prices, slots, permitted, agents, moves[places], least[agents, places]
        )
        return least

    def _search(
        self, prices: Floats, slots: Floats, permitted: Ints, agents: Ints, moves: Ints, known: Floats
    ) -> Floats:
        """Ask each distinct question once, and remember the answers: in a small game the same ones come again."""
        trial, given = self._trial, slots[self._trial.given]
        kinds, first, kind_of = _distinct(np.vstack([slots[self._kind_slots], permitted & self._options[-1]]))
        crowd = Crowd(given[:, first], self._options & permitted[first, None], np.bincount(kind_of))
        moves = moves & trial.actions
        asked, first, answer_of = _distinct(np.vstack([given[:, agents], moves, kind_of[agents], known]))
        key = b"".join(part.tobytes() for part in (np.array(len(kinds)), prices, kinds, crowd.sizes, asked))
        if key not in self._remembered:
            if len(self._remembered) * len(key) > _MOST_REMEMBERED:
                self._remembered.clear()
            questions = Questions(given[:, agents[first]], moves[first], kind_of[agents[first]])
            self._remembered[key] = least_costs(
                trial, self._reach, self._budget, prices, crowd, questions, known[first]
            )
        return self._remembered[key][answer_of]


def _distinct(table: Floats) -> tuple[NDArray[np.void], Ints, Ints]:
    """The distinct columns, where each first stands, and which of them each column is. As bytes, NaN equals NaN."""
    columns = np.ascontiguousarray(table.T).view(f"V{table.itemsize * len(table)}").ravel()
    return np.unique(columns, return_index=True, return_inverse=True)
