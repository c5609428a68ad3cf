"""Reasons that tell what happened in a history, but not to whom or on which date."""

from __future__ import annotations

import copy
import math

from normdsl.evaluate.batch import Evaluator
from normdsl.evaluate.reasons import Reasons
from normdsl.semantics import core
from normdsl.semantics.core import SECOND, Node, Type
from normdsl.semantics.model import Norm, Vocabulary
from normdsl.semantics.show import show_elapsed
from normdsl.semantics.terms import type_of


class AnonymousReasons(Reasons):
    """Times are counted from the history's `first` step.

    A state that the norm only matches with itself, as `four_eyes` does a member of staff, may be a name or an id.
    Its values are numbered in the order in which they are shown.
    """

    def __init__(self, evaluator: Evaluator, vocabulary: Vocabulary, norm: Norm, first: int) -> None:
        super().__init__(evaluator, vocabulary, norm.agent)
        self._start = int(self.histories.time[first])
        self._offset = 0 if self.histories.offset is None else int(self.histories.offset[first]) * SECOND
        self._held = {node.variable: node.value for node in norm.nodes if isinstance(node, core.Let)}
        self._identities = self._only_matched(norm)
        self._aliases: dict[str, int] = {}

    def over(self, evaluator: Evaluator) -> Reasons:
        inner = copy.copy(self)
        Reasons.__init__(inner, evaluator, self.vocabulary, self.agent)
        return inner

    def time(self, step: int, instant: int | None = None) -> str:
        return self._since_start(
            (int(self.histories.time[step]) if instant is None else instant) - self._start
        )

    def value(self, term: Node, step: int) -> str | None:
        value, kind, sources = self._at(term, step), type_of(term), self._sources(term)
        if math.isnan(value):
            return None
        if kind is Type.TIME:
            is_local = any(getattr(node, "local", False) for node in sources)
            return self._since_start(int(value) - self._start - self._offset * is_local)
        shown = super().value(term, step)
        if self._is_a_date(term):
            return "a date"
        if kind is not Type.BOOL and shown and not self._identities.isdisjoint(_states(sources)):
            return f"#{self._aliases.setdefault(shown, len(self._aliases) + 1)}"
        return shown

    def _since_start(self, elapsed: int) -> str:
        return f"{'+' * (elapsed >= 0)}{show_elapsed(elapsed, self.histories.clock)}"

    def _sources(self, term: Node) -> set[Node]:
        """The nodes that a term's value comes from, through any variables."""
        found, unread = set[Node](), [term]
        while unread:
            fresh = set(core.walk(unread.pop())) - found
            found |= fresh
            unread += [
                self._held[node] for node in fresh if isinstance(node, core.Var) and node in self._held
            ]
        return found

    def _is_a_date(self, term: Node, depth: int = 0) -> bool:
        """Whether a number counts the days to a date, which a difference or a weekday no longer does."""
        match term:
            case core.Var() if term in self._held and depth < len(self._held):
                return self._is_a_date(self._held[term], depth + 1)
            case core.Prior(operand) | core.Aggregate(operand=operand):
                return self._is_a_date(operand, depth)
            case core.Arithmetic("+" | "-", left, right):
                return self._is_a_date(left, depth) != self._is_a_date(right, depth)
        return isinstance(term, core.DayNumber)

    def _only_matched(self, norm: Norm) -> set[str]:
        """The texts that are never set against a quoted one, and the numbers that are only tested for equality."""
        matched, judged = set[str](), set[str]()
        for node in norm.nodes:
            if isinstance(node, core.Compare | core.Like | core.Arithmetic):
                is_match = isinstance(node, core.Compare) and node.operator == "="
                is_match = is_match and not any(isinstance(side, core.Const) for side in node.children)
                (matched if is_match else judged).update(_states(self._sources(node)))
        texts = (node for node in norm.nodes if isinstance(node, core.State) and node.type is Type.TEXT)
        return (matched | {state.name for state in texts}) - judged


def _states(nodes: set[Node]) -> set[str]:
    return {node.name for node in nodes if isinstance(node, core.State)}
