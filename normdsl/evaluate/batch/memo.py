"""What an evaluator remembers: the result of each node, so that norms share the work on what they have in common.

Nodes are interned, so a result is found by the node's identity. The modules for variables and for other agents
ask for their operands through `read` and `derive`. They need only this class, and so do not depend on the `Evaluator`
that calls them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from normdsl.evaluate.batch import bits, numbers
from normdsl.evaluate.batch.bits import Bits, Floats
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.evaluate.batch.readings import Readings
from normdsl.evaluate.batch.timeline import Timeline
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import core, dates
from normdsl.language.arrays import Values, day_number
from normdsl.language.core import Node
from normdsl.logs.histories import Histories

T = TypeVar("T")

# A term takes up to 32 times the memory of a formula, so only the latest few are remembered.
TERMS_KEPT = 4
INDEXES_KEPT = 16

_CHEAP = core.Not | core.And | core.Or
_CHEAP_TERMS = core.Arithmetic | core.Hour | core.Weekday
_MAY_READ_DATES = core.Compare | core.Let

# Gives a node's value from elsewhere, or None to have it worked out.
Lookup = Callable[[Node], Truth | Values | None]


class Memo(ABC):
    """The results of nodes over some histories. A subclass says how a node is worked out from its children."""

    def __init__(self, histories: Histories, outside: OutsideLog) -> None:
        self.histories, self.outside = histories, outside
        self.size = len(histories)
        self._whole_log: Memo | None = None
        self._lookup: Lookup | None = None
        self._results: dict[Node, Truth | Values] = {}
        self._cheap: list[Node] = []
        self._terms: deque[Node] = deque()
        self._kept: dict[Hashable, Any] = {}
        self._timelines: dict[core.Days | None, Timeline] = {}

    @abstractmethod
    def _work_out(self, node: Node) -> Truth | Values:
        """A node's result. That of a formula may be an array of 1, 0 and NaN."""

    @abstractmethod
    def _over(self, histories: Histories) -> Self:
        """A fresh evaluator with the same settings, over other histories."""

    @abstractmethod
    def at(self, readings: Readings) -> Memo:
        """An evaluator whose step `k` is reading `k`."""

    @abstractmethod
    def open_at(self, window: core.Window) -> Bits | None:
        """The steps whose window may hold steps that the log does not have. None if there are none."""

    @property
    def whole_log(self) -> Memo:
        """The evaluator of the real log, at the start of any chain of `derive`."""
        return self._whole_log or self

    @cached_property
    def bare_states(self) -> frozenset[str]:
        """The time states that are a bare date somewhere in the log."""
        return frozenset(self.whole_log.histories.state_bare)

    def derive(self, histories: Histories, lookup: Lookup | None = None) -> Self:
        """An evaluator over histories made from this log's. It asks `lookup` before it works a node out."""
        derived = self._over(histories)
        derived._whole_log, derived._lookup = self.whole_log, lookup
        return derived

    def truth(self, formula: Node) -> Truth:
        """Where a formula is true, false and unknown."""
        truth = self.evaluate(formula)
        assert isinstance(truth, Truth)
        return truth

    def result(self, term: Node) -> Values:
        """A term in its own type: integers if it is never unknown, and with no axis if it is a constant."""
        values = self.evaluate(term)
        assert not isinstance(values, Truth)
        return values

    def values(self, node: Node) -> Floats:
        """A term, or a formula as 1 and 0, as a float for each step, with NaN for unknown."""
        result = self.evaluate(node)
        if isinstance(result, Truth):
            return result.as_floats(self.size)
        return np.broadcast_to(result.astype(np.float64, copy=False), self.size)

    def read(self, node: Node, readings: Readings) -> Floats:
        """The same at some readings, which give values to the node's variables."""
        return self.at(readings).values(node) if len(readings) else np.empty(0)

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, such as an index. The ones that were last asked for are remembered."""
        self._kept[key] = found = self._kept.pop(key) if key in self._kept else make()
        if len(self._kept) > INDEXES_KEPT:
            del self._kept[next(iter(self._kept))]
        return cast(T, found)

    def evaluate(self, node: Node) -> Truth | Values:
        """The `truth` of a formula, or the `result` of a term."""
        if (result := self._results.get(node)) is not None:
            return result
        if self._lookup:
            result = self._lookup(node)
        if result is None and isinstance(node, _MAY_READ_DATES):
            dated = dates.by_day(node, self.bare_states)
            result = None if dated is node else self.evaluate(dated)
        if result is None:
            result = self._work_out(node)
            if not isinstance(result, Truth) and core.is_formula(node):
                result = Truth.of_floats(result)
        self._remember(node, result)
        return result

    def _remember(self, node: Node, result: Truth | Values) -> None:
        self._results[node] = result
        if isinstance(node, _CHEAP):
            self._cheap.append(node)
        elif not isinstance(result, Truth) and result.ndim:
            self._terms.append(node)
            if len(self._terms) > TERMS_KEPT:
                del self._results[self._terms.popleft()]

    def tidy(self) -> None:
        """Forget what is quicker to work out again than to find fresh memory for."""
        for node in self._cheap:
            del self._results[node]
        self._cheap.clear()
        for node in [node for node in self._terms if isinstance(node, _CHEAP_TERMS)]:
            self._terms.remove(node)
            del self._results[node]

    @cached_property
    def everywhere(self) -> Bits:
        return bits.full(self.size)

    @cached_property
    def nowhere(self) -> Bits:
        return np.zeros_like(self.everywhere)

    def timeline(self, days: core.Days | None = None) -> Timeline:
        """The steps on the axis of their times, or of their day numbers in a calendar of `days`."""
        if days not in self._timelines:
            axis = self.histories.time
            if days is not None:
                # A date as written can fall when offsets differ. Each history is lifted above the one before.
                axis = day_number(self.result(core.Now(True)), days)
                lift = self.timeline().first_of * 2**20
                axis = np.maximum.accumulate(axis + lift) - lift
            self._timelines[days] = Timeline(
                numbers.narrowed(axis, self.histories.starts), self.histories.starts
            )
        return self._timelines[days]
