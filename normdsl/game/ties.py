"""The network as a circuit reads it, for `linked`: sums over the agents to whom each has a link, either way."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from normdsl.game.gates import SEEN_BY, SEES, Op
from normdsl.game.interpreter import Code, Floats, Ints, run
from normdsl.game.kernels import entry


class Ties(NamedTuple):
    """Agent a is tied to `others[row, starts[row, a] : starts[row, a + 1]]`, each in the way that `kinds` gives.

    A kind is `SEES`, `SEEN_BY`, or both as bits. A network that changes has a row for each step from `first` on,
    counting from 0, and a fixed one has one row. There is none if the circuit reads no links.
    """

    starts: Ints
    others: Ints
    kinds: Ints
    first: int = 0

    @staticmethod
    def fixed(starts: Ints, neighbours: Ints) -> Ties:
        """From whom each agent sees, in compressed sparse row form, with no loops and no repeats."""
        agents = len(starts) - 1
        viewers = np.arange(agents).repeat(np.diff(starts))
        forward, backward = viewers * agents + neighbours, neighbours * agents + viewers
        keys = np.union1d(forward, backward)
        kinds = SEES * np.isin(keys, forward) + SEEN_BY * np.isin(keys, backward)
        return Ties(keys.searchsorted(np.arange(agents + 1) * agents)[None], keys[None] % agents, kinds)

    @staticmethod
    def mutual(starts: Ints, others: Ints, first: int) -> Ties:
        """From a row for each step from `first` on, in which every link goes both ways."""
        return Ties(starts, others, np.full(others.shape[1], SEES | SEEN_BY), first)


NO_TIES = Ties(np.zeros((0, 0), np.int64), np.zeros((0, 0), np.int64), np.zeros(0, np.int64))


@entry
def run_tied(code: Code, start: int, stop: int, slots: Floats, ties: Ties, step: int) -> None:
    """As `run`, where the lanes are all the agents, and with the links of a step."""
    agents, row = slots.shape[1], step - ties.first if len(ties.starts) > 1 else 0
    for gate in range(start, stop if len(ties.starts) else start):
        if code[gate, 0] == Op.OTHERS and code[gate, 3]:
            run(code, start, gate, slots, agents)
            flags, wanted, start = slots[code[gate, 1]], code[gate, 3], gate + 1
            for agent in range(agents):
                total = 0.0
                for tie in range(ties.starts[row, agent], ties.starts[row, agent + 1]):
                    if wanted >> ties.kinds[tie] & 1:
                        total += flags[ties.others[row, tie]]
                slots[gate, agent] = total
    run(code, start, stop, slots, agents)
