"""Other orders and times that a log's steps may really have had."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.model import Norm
from normdsl.logs.histories import Histories
from normdsl.logs.layout import by_time


def elapsed_windows(norm: Norm) -> list[core.Window]:
    timed = core.Reach | core.Neighbour | core.Matched | core.Aggregate
    return list(
        {node.window: None for node in norm.nodes if isinstance(node, timed) and not node.window.days}
    )


def telling_distances(norm: Norm) -> list[int]:
    """How far from another step to try one: next to it and in the middle of each window, on both sides."""
    middles = ((w.low + w.high) // 2 if w.high else w.low + 1 for w in elapsed_windows(norm))
    return [sign * distance for distance in dict.fromkeys([1, *middles]) for sign in (1, -1)]


class Excerpt:
    """The histories that a doubt concerns, as they stand. `steps` are their places in the log; None if all.

    Where they are much of the log, they are all of it: the log has been judged already, and they have not.
    """

    def __init__(self, log: Evaluator, chosen: Flags) -> None:
        self.evaluator, self.steps = log, None
        starts = log.histories.starts
        firsts, lengths = starts[:-1][chosen], np.diff(starts)[chosen]
        if 2 * lengths.sum() < log.size:
            starts = ranges.starts_of(lengths)
            self.steps = ranges.joined(firsts, lengths)
            own = log.histories.take(self.steps, starts, log.histories.agents.filter(chosen))
            self.evaluator = Evaluator(own, log.outside, log.lexicon)
        self.histories = replace(self.evaluator.histories, columns={})

    @cached_property
    def owners(self) -> Indices:
        """The history of each step."""
        return ranges.owners(self.histories.starts)

    def reordered(self, origin: Indices) -> Arrangement:
        """With tied steps in another order."""
        histories = self.histories.take(origin, self.histories.starts, self.histories.agents)
        return Arrangement(self._evaluator(histories), origin, self.evaluator.nowhere)

    def retimed(self, histories: Histories, origin: Indices | None = None) -> Arrangement:
        """Of these histories with other times, not yet in order. An `origin` is needed if steps were added."""
        opens = np.zeros(len(histories), bool)
        opens[histories.starts[:-1]] = True
        moved: Bits | None = self.evaluator.nowhere if origin is None else None
        if (order := by_time(histories.time, opens)) is not None:
            histories = histories.take(order, histories.starts, histories.agents)
            if origin is None:
                moved = bits.pack(self.histories.time[order] != self.histories.time)
            origin = order if origin is None else origin[order]
        return Arrangement(self._evaluator(histories), origin, moved)

    def _evaluator(self, histories: Histories) -> Evaluator:
        return Evaluator(histories, self.evaluator.outside, self.evaluator.lexicon)


@dataclass(frozen=True)
class Arrangement:
    """An excerpt's steps, rearranged. `origin` has the place that each came from, or is None if none has moved.

    `moved` marks the places that now hold a step from another time. It is None if the places do not match.
    """

    evaluator: Evaluator
    origin: Indices | None
    moved: Bits | None
