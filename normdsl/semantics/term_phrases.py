"""Core terms as English noun phrases."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, assert_never

from normdsl.language import build, core, printer
from normdsl.language.core import Node, Type
from normdsl.language.model import Clock
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.semantics import phrases
from normdsl.semantics.phrases import quoted

if TYPE_CHECKING:
    from normdsl.semantics.speaker import Speaker

_AGGREGATES = {"sum": "total", "min": "lowest", "max": "highest", "mean": "mean", "latest": "latest"}
_CALENDAR = {
    "hour": "the hour of the day",
    "weekday": "the day of the week (Monday is 1)",
    "day": "the number of the date",
    "workday": "the number of the working day",
}


@dataclass(frozen=True)
class Term:
    """A `simple` one is a short name or a value, which needs no brackets."""

    text: str
    simple: bool = True

    @property
    def operand(self) -> str:
        return self.text if self.simple else f"({self.text})"


def say_term(speaker: Speaker, node: Node) -> Term:
    if next(speaker.said) > printer.MAX_SHOWN:
        return Term("…")
    match node:
        case core.Const(str(text)):
            return Term(quoted(text))
        case core.Const(int(amount), Type.DURATION):
            return Term(phrases.length(amount, Clock.TIMESTAMPS))
        case core.Const():
            return Term(printer.show(node, speaker.vocabulary, speaker.clock).strip('"'))
        case core.State(name, _, carried):
            owner = f"{speaker.who}'s " if speaker.others else "the " * carried
            return Term(
                owner + "latest " * carried + (name if name.isalnum() else quoted(name.replace("_", " ")))
            )
        case core.Now():
            return Term("the time")
        case core.AgentId():
            return Term(speaker.who)
        case core.Var():
            value, holder = speaker.held[node]
            term = holder.term(value)
            if holder.here == speaker.here or isinstance(value, core.AgentId):
                return term
            return Term(f"{term.operand} at {holder.from_afar}", False)
        case core.Let():
            return speaker.holding(node).term(node.body)
        case core.Arithmetic(symbol, left, right):
            return Term(
                f"{speaker.term(left).operand} {OPERATORS[symbol].english} {speaker.term(right).operand}",
                False,
            )
        case core.Apply(name, arguments):
            function, words = FUNCTIONS[name], [speaker.term(argument).operand for argument in arguments]
            return Term(function.filled(function.english, words), False)
        case core.Hour(time) | core.Weekday(time) | core.DayNumber(time):
            of = "" if isinstance(time, core.Now) else f" of {speaker.term(time).operand}"
            return Term(_CALENDAR[printer.function_name(node)] + of, not of)
        case core.Prior(operand):
            inner, naming = speaker.at_another_step(operand)
            return Term(f"{_fetched(inner, operand)} at the {speaker.adjacent(False)}{naming}", False)
        case core.Tally(cases):
            return Term(
                f"the number of these that hold ({'; '.join(speaker.say(c).inline for c in cases)})", False
            )
        case core.Aggregate():
            return Term(_aggregate(speaker, node), False)
        case core.Agents("count", roles, body):
            inner, person = speaker.other(roles)
            whom = f"for whom, at that time, {_clause(inner, body)}"
            return Term(f"the number of agents in the role {person} {whom}", False)
        case core.LogWide(body) if not core.is_formula(body):
            return Term(f"{speaker.term(body).operand} over the steps of all agents together", False)
        case (
            core.Action() | core.Role() | core.Not() | core.And() | core.Or() | core.Known() | core.Compare()
            | core.Like() | core.Prime() | core.Neighbour() | core.Reach() | core.Agents() | core.LogWide()
        ):  # fmt: skip
            return Term(f"whether {_clause(speaker, node)}", False)
    assert_never(node)


def _fetched(speaker: Speaker, node: Node) -> str:
    """A term that is read at other steps, where a bool is held as a tally of one."""
    is_bool = isinstance(node, core.Tally) and len(node.operands) == 1
    return speaker.term(node.children[0] if is_bool else node).operand


def _clause(speaker: Speaker, formula: Node) -> str:
    phrase = speaker.say(formula)
    return phrase.inline if phrase.closed or phrase.items else f"({phrase.text})"


def _aggregate(speaker: Speaker, node: core.Aggregate) -> str:
    inner, naming = speaker.at_another_step(node.operand, node.where)
    period, each = phrases.period(node.window, speaker.clock, speaker.here), naming.replace(" it ", " each ")
    if node.function == "sum" and node.operand is build.whole(1):
        where = "" if node.where is core.TRUE else f" at which {_clause(inner, node.where)}"
        return f"the number of steps {period}{each}{where}"
    value = _fetched(inner, node.operand)
    of = "of " if value.startswith(("the ", "that ", "(")) else ""
    aggregate = f"the {_AGGREGATES[node.function]} {of}{value} {period}"
    if printer.has_default_filter(node):
        return aggregate + f" over steps{each}" * bool(each)
    return f"{aggregate} over the steps{each} at which {_clause(inner, node.where)}"
