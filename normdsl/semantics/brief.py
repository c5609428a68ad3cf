"""Core formulas in a few words, for titles and names.

Only the simple tests of which learnt conditions are made have words of their own. Any other is given as the language
writes it, less the agent. Unlike `speaker`, this does not keep every scope plain.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Clock, Vocabulary
from normdsl.language.printer.formulas import function_name, show, show_briefly
from normdsl.semantics import time_words, words


@dataclass(frozen=True)
class BriefSpeaker:
    """`in_steps` says that the log's steps are all 1 apart, so that a length of time is a number of steps."""

    vocabulary: Vocabulary
    clock: Clock | None
    in_steps: bool

    def when(self, parts: Iterable[Node]) -> str:
        """What follows a title to give its condition: empty if there are no parts."""
        clauses = " and ".join(map(self.clause, parts))
        return clauses and f" when {clauses}"

    def clause(self, part: Node) -> str:
        if part is build.FIRST:
            return "the history starts"
        negated = isinstance(part, core.Not)
        no = "no " if negated else ""
        match build.negate(part) if negated else part:
            case core.Action(name):
                return f"there is {no}{name}"
            case core.Role(names):
                return words.role_is(" or ".join(names))
            case core.Neighbour(_, core.Action(name)):
                return f"the previous step had {name}"
            case core.Neighbour(_, core.Not(core.Action(name))):
                return f"the previous step had no {name}"
            case core.Neighbour(_, test):
                return self._count(test)
            case core.Reach(core.Window(high=int(high)), _, goal):
                return f"there was {no}{topic(goal)} in the last {self.length(high)}"
            case core.Compare("=", core.Arithmetic("mod", core.Now(), core.Const(period)), core.Const(0)):
                return f"t is {words.multiple_of(period)}"
            case core.Compare("=", core.Weekday(), core.Const(int(day))):
                return f"it is {words.weekday(day)}"
            case core.And((core.Not(core.Compare("<", term, start)), core.Compare("<", _, stop))):
                return f"the {topic(term)} is from {self._shown(start)} up to {self._shown(stop)}"
            case core.Compare("<", core.Weekday(), core.Const(6)):
                return "it is the weekend" if negated else "it is a weekday"
        return show_briefly(part, self.vocabulary, self.clock)

    def _count(self, test: Node) -> str:
        """A test of a count, as it stood at the previous step."""
        bound = ">=" if isinstance(test, core.Not) else "<"
        match build.negate(test) if isinstance(test, core.Not) else test:
            case core.Compare("<", core.Tally(), core.Const(number)):
                return f"the previous step had {words.how_many(bound, number)} actions"
            case core.Compare(
                "<", core.Aggregate(_, core.Window(high=int(high)), _, done), core.Const(number)
            ):
                return f"{topic(done)} was lately done {words.how_many(bound, number)} times in {self.length(high)}"
        return f"previous {self._shown(test)}"

    def length(self, length: int) -> str:
        return time_words.short_length(length, self.clock, self.in_steps)

    def _shown(self, formula: Node) -> str:
        return show(formula, self.vocabulary, self.clock)


def topic(node: Node) -> str:
    """The word for what a formula is about."""
    match node:
        case build.FIRST:
            return "start"
        case core.Action(name) | core.Event(name) | core.State(name):
            return name
        case core.Role(names):
            return names[0]
        case core.Tally():
            return "count"
        case core.Prime():
            return "prime"
        case core.Const():
            return ""
        case core.Hour() | core.Weekday() | core.DayNumber():
            return function_name(node)
    if isinstance(node, core.Arithmetic) and isinstance(node.right, core.Const):
        return f"every {node.right.value}"
    return " ".join(dict.fromkeys(filter(None, map(topic, node.children))))
