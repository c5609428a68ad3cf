"""Eq. 13 and 14 for one norm: what each move is worth to an agent who follows it and plans a few steps ahead.

The paper approaches these values by real-time dynamic programming (RTDP). Here they are exact to the depth of a
plan, by backward induction (finite-horizon value iteration) over the norm's automaton. Each norm is planned as
if it were the only one, and `play` adds the values up. The highest value of each row is 0.

A norm may read the time, so its table has phases: classes of steps that it cannot tell apart. Steps that have
the same phases ahead of them have the same values, which are worked out once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normdsl.induction.config import InductionConfig
from normdsl.induction.tables import VIOLATED, NormTable

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def subsets(actions: int) -> Floats:
    """A row of 0s and 1s for each subset of so many actions, in the order of their bits."""
    return (np.arange(1 << actions)[:, None] >> np.arange(actions) & 1).astype(np.float64)


@dataclass(frozen=True)
class ValueTable:
    """An outlook is the run of phases from a step to the end of its plan. Like outlooks share values.

    `levels[d]` lists the outlooks of d + 1 steps, each as its first phase and the outlook left after it.
    They are numbered through all levels; `outlook` has each step's, and `phase` each outlook's first phase.
    """

    table: NormTable
    discount: float
    levels: tuple[tuple[Ints, Ints], ...]
    outlook: Ints

    @property
    def phase(self) -> Ints:
        return np.concatenate([phases for phases, _ in self.levels])

    @property
    def cells(self) -> int:
        return len(self.phase) * int(self.table.verdict[0].size)

    def values(self, stake: float, gains: Floats | None = None) -> Floats:
        """What the norm adds to the Q of each move, less the most that it adds to any, by outlook and situation.

        `gains` is each action's expected reward with no norm. Without it, actions are free.
        """
        table = self.table
        base = (
            np.zeros(table.width)
            if gains is None
            else subsets(len(table.actions)) @ gains[list(table.actions)]
        )
        best = np.zeros((1, table.verdict.shape[1]))
        chances, parts = table.draw_chances, []
        for phases, rests in self.levels:
            ahead = best[rests[:, None, None], table.following[phases]]
            values = self.discount * ahead - stake * (table.verdict[phases] == VIOLATED)
            # An agent cannot foresee its next states, so a memory is worth the mean over their draws.
            best = (values + base).max(axis=2).reshape(len(phases), -1, len(chances)) @ chances - base.max()
            parts.append(values.reshape(-1, table.width))
        rows = np.concatenate(parts)
        # Rounding keeps equal values equal, so that actions which make no difference are seen to make none.
        rounded: Floats = np.round(rows - rows.max(axis=1, keepdims=True), 10)
        return rounded


def make_plan(table: NormTable, config: InductionConfig) -> ValueTable:
    """Number the distinct outlooks, the shortest first, and find each step's."""
    steps_left = np.maximum(
        1, config.depth - np.arange(config.steps) % min(config.replan_every, config.steps)
    )
    outlook = np.zeros(config.steps, np.int64)
    rest = np.zeros(len(table.phase), np.int64)
    levels, count = [], 0
    for length in range(1, config.depth + 1):
        kinds = rest.max() + 1
        distinct, found = np.unique(table.phase[: len(rest)] * kinds + rest, return_inverse=True)
        levels.append(np.divmod(distinct, kinds))
        np.copyto(outlook, count + found[: config.steps], where=steps_left == length)
        count += len(distinct)
        rest = found[1:]
    return ValueTable(table, config.discount, tuple(levels), outlook)
