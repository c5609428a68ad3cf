"""Reasons that tell what happened in a history, but not to whom or on which date."""

from __future__ import annotations

import math
from collections import Counter

from normdsl.audit.reasons import Reasons
from normdsl.audit.values import argument_variable, is_local_time, sources_of
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.language import core
from normdsl.language.core import DAY, SECOND, Node, Type
from normdsl.language.lowering.terms import type_of
from normdsl.language.model import Clock, Norm, Vocabulary, fold, matcher
from normdsl.language.printer import show_elapsed, show_text

_YEAR = 365.25 * DAY


class AnonymousReasons(Reasons):
    """Times are counted from the history's `first` step.

    Any state or argument may be a name or an id. So a text is shown only if the norm quotes it, and a number
    only if the norm quotes it or works with its size. Other values are numbered in the order shown.
    """

    def __init__(self, evaluator: Evaluator, vocabulary: Vocabulary, norm: Norm, first: int) -> None:
        super().__init__(evaluator, vocabulary, norm.agent)
        self._start = int(self.histories.time[first])
        self._offset = 0 if self.histories.offset is None else int(self.histories.offset[first]) * SECOND
        self._lets: dict[Node, list[Node]] = {}
        for let in (node for node in norm.nodes if isinstance(node, core.Let)):
            self._lets.setdefault(let.variable, []).append(let.value)
        self._quoted = {node.value for node in norm.nodes if isinstance(node, core.Const)}
        self._patterns = [
            like for node in norm.nodes if isinstance(node, core.Like) for like in node.patterns
        ]
        reused, sized = _reused(norm), (self._sources(node) for node in norm.nodes if _reads_size(node))
        self._quantities = {
            datum for nodes in sized if reused.isdisjoint(nodes) for datum in self._data(nodes)
        }
        self._quantities |= {
            argument_variable(vocabulary, node.name, position).name
            for node in norm.nodes
            if isinstance(node, core.Event)
            for position, argument in enumerate(node.arguments)
            if argument and self._data({argument}) & self._quantities
        }
        self._aliases: dict[str, int] = {}

    def time(self, step: int, instant: int | None = None) -> str:
        return self._since_start(
            (int(self.histories.time[step]) if instant is None else instant) - self._start
        )

    def value(self, term: Node, step: int) -> str | None:
        value, kind, sources = self._at(term, step), type_of(term), self._sources(term)
        if math.isnan(value):
            return None
        if kind is Type.TIME:
            offset = self._offset if any(map(is_local_time, sources)) else 0
            return self._since_start(int(value) - self._start - offset)
        if self._is_a_date(term) or (kind is Type.DURATION and any(map(_is_quoted_time, sources))):
            return "not shown"
        if kind is Type.DURATION and abs(value) > _YEAR and self.histories.clock is Clock.TIMESTAMPS:
            return self._elapsed(int(value))
        shown = super().value(term, step)
        if kind is Type.TEXT and shown:
            text = fold(spelt := self.evaluator.lexicon.text(int(value)))
            like = [f" (like {show_text(like)})" for like in self._patterns if matcher([like]).match(text)]
            is_quoted = not self._quoted.isdisjoint((text, spelt))
            return shown if is_quoted else self._alias(shown) + "".join(like[:1])
        if (
            kind is Type.NUMBER
            and shown
            and value not in self._quoted
            and self._data(sources) - self._quantities
        ):
            return self._alias(shown)
        return shown

    def _alias(self, shown: str) -> str:
        return f"#{self._aliases.setdefault(shown, len(self._aliases) + 1)}"

    def _since_start(self, elapsed: int) -> str:
        return f"+{self._elapsed(elapsed)}" if elapsed >= 0 else self._elapsed(elapsed)

    def _elapsed(self, length: int) -> str:
        """Years are rounded, or a date of birth could be worked out."""
        if self.histories.clock is Clock.TIMESTAMPS and abs(length) > _YEAR:
            return f"{length / _YEAR:.{0 if abs(length) > 10 * _YEAR else 1}f} years"
        return show_elapsed(length, self.histories.clock)

    def _sources(self, term: Node) -> set[Node]:
        """The nodes that a term's value comes from, through any variables."""
        found, unread = set[Node](), [term]
        while unread:
            fresh = sources_of(unread.pop()) - found
            found |= fresh
            unread += [value for node in fresh for value in self._lets.get(node, ())]
        return found

    def _data(self, nodes: set[Node]) -> set[str]:
        """The names of the states, and of the variables that take their values from arguments."""
        variables = {
            f"@{node.name.lstrip('@')}"
            for node in nodes
            if isinstance(node, core.Var) and node not in self._lets
        }
        return variables | {node.name for node in nodes if isinstance(node, core.State)}

    def _is_a_date(self, term: Node, depth: int = 0) -> bool:
        """Whether a number counts the days to a date, which a difference or a weekday no longer does."""
        match term:
            case core.Var() if term in self._lets and depth < len(self._lets):
                return any(self._is_a_date(value, depth + 1) for value in self._lets[term])
            case core.Prior(operand) | core.Aggregate(operand=operand):
                return self._is_a_date(operand, depth)
            case core.Arithmetic("+" | "-", left, right):
                return self._is_a_date(left, depth) != self._is_a_date(right, depth)
            case core.If(_, then, otherwise):
                return self._is_a_date(then, depth) or self._is_a_date(otherwise, depth)
            case core.Apply(_, arguments):
                return any(self._is_a_date(argument, depth) for argument in arguments)
        return isinstance(term, core.DayNumber)


def _reused(norm: Norm) -> set[Node]:
    """The variables whose name stands for different things in a norm, of which one may be an id and one a size."""
    meanings = {
        (node.variable, node.value if isinstance(node, core.Let) else node.sort)
        for node in norm.nodes
        if isinstance(node, core.Let | core.DataQuantifier)
    }
    return {variable for variable, count in Counter(one for one, _ in meanings).items() if count > 1}


def _reads_size(node: Node) -> bool:
    if isinstance(node, core.Compare):
        return node.operator == "<"
    return isinstance(node, core.Arithmetic | core.Hour | core.Weekday) or (
        isinstance(node, core.Aggregate) and node.function != "latest"
    )


def _is_quoted_time(node: Node) -> bool:
    return isinstance(node, core.Const) and node.type in (Type.TIME, Type.INSTANT)
