"""Other orders of tied rows: those of one agent with the same time, whose order is often an accident of the export.

Trying every order would take too long. Reversing turns every pair round, and sorting by action puts all of one
action before all of another. Where more than pairs matter, rotations complete the six orders of three rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from normdsl.audit.doubt.arrangements import Arrangement, Excerpt
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.logs.histories import Histories
from normdsl.logs.layout import stable_order


def reads_order(norm: Norm) -> bool:
    if norm.every or not norm.kinds.isdisjoint(core.TEMPORAL):
        return True
    return any(isinstance(node, core.State) and node.carried for node in norm.nodes)


def _reads_only_pairs(norm: Norm) -> bool:
    """Whether the norm only asks if one action has another before it, or after it.

    Where no step has several actions, sorting by action then gives its best and its worst order. Any other norm may
    tell a middle row from the ends.
    """
    if not isinstance(norm.condition, core.Action) or norm.every:
        return False
    connectives = core.Const | core.Not | core.And | core.Or
    match [node for node in norm.nodes if node is not norm.condition and not isinstance(node, connectives)]:
        case [core.Action() as other, core.Reach(_, core.TRUE, goal)]:
            return goal is other
    return False


def _telling(norm: Norm) -> Node:
    """A formula about one step alone, which holds wherever a step's place among its ties could matter to the norm.

    That is where the norm may apply, and where a time operator may find something. Any other step is passed over.
    """
    if norm.every or any(_reads_every_step(node) for node in norm.nodes):
        return core.TRUE
    sought = [norm.condition]
    for node in norm.nodes:
        if isinstance(node, core.Reach):
            sought += [node.goal, build.negate(node.through)]
        elif isinstance(node, core.Aggregate):
            sought.append(node.where)
        elif isinstance(node, core.Matched):
            sought += node.children
    return build.any_of(map(_of_one_step, sought))


def _reads_every_step(node: Node) -> bool:
    carried = isinstance(node, core.State) and node.carried
    return carried or isinstance(node, core.Neighbour | core.Prior | core.Agents | core.LogWide)


def _of_one_step(formula: Node) -> Node:
    """A formula that holds wherever this one does, and reads no other step."""
    if isinstance(formula, core.And | core.Or):
        return (build.all_of if isinstance(formula, core.And) else build.any_of)(
            map(_of_one_step, formula.operands)
        )
    if isinstance(formula, core.Event):
        return core.Action(formula.name)
    return core.TRUE if formula.free or formula.contains(core.TEMPORAL) else formula


def _tied(histories: Histories) -> Flags:
    """The steps that have the time of the step before them."""
    flags = np.zeros(len(histories), dtype=np.bool_)
    np.equal(histories.time[1:], histories.time[:-1], out=flags[1:])
    flags[histories.starts[:-1]] = False
    return flags


class Ties:
    """The orders are made when a norm first needs them, and all norms share them and their evaluators.

    With `together`, the log is never cut down, as norms that read other agents need.
    """

    def __init__(self, log: Evaluator, together: bool) -> None:
        self._log, self._together = log, together
        self._tied = bits.pack(_tied(log.histories))

    def arrangements(self, norm: Norm) -> Iterator[tuple[Excerpt, Arrangement]]:
        if bits.is_empty(self._tied):
            return
        telling = self._log.truth(_telling(norm)).possible
        after_one = bits.from_earlier(bits.spread(telling, self._tied, to_earlier=False), 1) & self._tied
        if self._pairs is None or bits.is_empty(after_one & telling):
            return
        yield self._pairs.excerpt, self._pairs.reversed
        if (runs := self._longer_runs) is not None:
            sorting_is_enough = _reads_only_pairs(norm) and runs.have_single_actions
            orders = [*runs.by_action, *(() if sorting_is_enough else runs.rotated)]
            yield from ((runs.excerpt, order) for order in orders)

    @cached_property
    def _pairs(self) -> _Runs | None:
        return self._runs(self._tied)

    @cached_property
    def _longer_runs(self) -> _Runs | None:
        return self._runs(self._tied & bits.from_earlier(self._tied, 1))

    def _runs(self, steps: Bits) -> _Runs | None:
        if bits.is_empty(steps):
            return None
        return _Runs(
            Excerpt(self._log, bits.Segments(self._log.histories.starts).hit(steps) | self._together)
        )


class _Runs:
    """The runs of tied steps in an excerpt."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        tied = _tied(excerpt.histories)
        self._places = np.flatnonzero(tied | np.roll(tied, -1))
        heads = np.flatnonzero(~tied[self._places])
        lengths = np.diff(heads, append=len(self._places))
        self._first, self._length = np.repeat(self._places[heads], lengths), np.repeat(lengths, lengths)

    @cached_property
    def have_single_actions(self) -> bool:
        planes = self.excerpt.histories.action_bits[:, self._places]
        return bool((np.bitwise_count(planes).sum(axis=0) <= 1).all())

    def _with(self, steps: Indices) -> Arrangement:
        origin = np.arange(len(self.excerpt.histories))
        origin[self._places] = steps
        return self.excerpt.reordered(origin)

    @cached_property
    def reversed(self) -> Arrangement:
        return self._with(2 * self._first + self._length - 1 - self._places)

    @cached_property
    def rotated(self) -> list[Arrangement]:
        turn = self._places - self._first
        turns = (turn + 1, turn - 1, -turn, -turn - 2)
        return [self._with(self._first + new % self._length) for new in turns]

    @cached_property
    def by_action(self) -> list[Arrangement]:
        planes = self.excerpt.histories.action_bits[:, self._places]
        ranks = np.zeros(len(self._places), np.int64)
        for number, plane in enumerate(planes):
            ranks = np.where(plane > 0, number * 256 + plane.astype(np.int64), ranks)
        runs = self._first * 256 * (len(planes) + 1)
        return [self._with(self._places[stable_order(runs + sign * ranks)]) for sign in (1, -1)]
