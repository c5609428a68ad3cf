"""The types of terms, and the rules for computing with them and comparing them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import assert_never

from normdsl.diagnostics import Diagnostic, InputError, Span, error
from normdsl.language import build, core
from normdsl.language.core import Const, Node, Type
from normdsl.language.dates import is_bare_date, quotes
from normdsl.language.model import Clock, Sort, fold
from normdsl.language.operators import FUNCTIONS, OPERATORS, Function, Operator, finite

NOUNS = {
    Type.BOOL: "true or false",
    Type.WHOLE: "a number",
    Type.NUMBER: "a number",
    Type.TEXT: "a text",
    Type.TIME: "a time",
    Type.DURATION: "a duration",
}
PLAIN = (Type.WHOLE, Type.NUMBER)
MAX_TIME_CASES = 100
_CONSTANTS_ONLY = {Type.DATE: Type.TIME, Type.INSTANT: Type.TIME, Type.ID: Type.TEXT}


@dataclass(frozen=True)
class Typed:
    """A core node with its type. A time also has its `local` form, as written, for the clock functions.

    A time is `as_written` if it comes from a quoted one with no offset, which is on the log's local clock.

    An `if` between times that are not on one clock keeps its `cases`: the condition and the two branches. Comparisons
    and arithmetic go into each branch, which is then read on its own clock.

    A value may be known to be of a `sort`. A constant text keeps its `spelling`, in case it is meant as an id.
    """

    node: Node
    type: Type
    local: Node | None = None
    as_written: bool = False
    cases: tuple[Node, Typed, Typed] | None = None
    sort: Sort | None = None
    spelling: str | None = None

    def map(self, change: Callable[[Node], Node]) -> Typed:
        local = self.local and change(self.local)
        return Typed(change(self.node), self.type, local, self.as_written, sort=self.sort)

    def is_of(self, sort: Sort) -> bool:
        """Whether it is declared to be of a sort, or can only be one of its members."""
        return self.sort == sort or chooses_members(self.node, sort)

    @property
    def case_count(self) -> int:
        return self.cases[1].case_count + self.cases[2].case_count if self.cases else 1

    @property
    def is_zero(self) -> bool:
        return self.node is build.whole(0)


_NO_TIME = Typed(Const(0, Type.DURATION), Type.DURATION)


class Terms:
    """Types the terms of one norm, and learns on the way which kind of time it needs."""

    def __init__(self) -> None:
        self.clock: Clock | None = None
        self.clock_span: Span | None = None

    def need(self, clock: Clock, span: Span) -> None:
        if self.clock_span is None:
            self.clock, self.clock_span = clock, span
        elif self.clock is not clock:
            message = f"this needs {clock}, but `{self.clock_span.text}` needs {self.clock}"
            advice = "a log has one kind of time: use whole numbers throughout, or durations such as `15min`"
            raise InputError(Diagnostic(message, span, advice))

    def plain(self, term: Typed, span: Span) -> Typed:
        """A term as a plain number, which a time or a duration is only in a log of whole-number times."""
        if term.type in PLAIN:
            return term
        if term.type in (Type.BOOL, Type.TEXT):
            advice = "`count (F)` counts the steps at which F holds" if term.type is Type.BOOL else None
            if term.sort and term.sort.ordered:
                advice = f"members are only compared, as in `once {span.text} >= MEMBER`"
            raise error(f"expected a number, but found {NOUNS[term.type]}", span, advice)
        if isinstance(term.node, Const):
            raise error("a duration and a plain number do not mix", span, "give both a unit, or neither")
        self.need(Clock.WHOLE, span)
        return Typed(term.node, Type.WHOLE)

    def arithmetic(self, symbol: str, left: Typed, right: Typed, span: Span) -> Typed:
        if symbol in "+-" and right.is_zero and left.type not in (Type.BOOL, Type.TEXT):
            return left
        if symbol in "+-" and all(_is_literal(side.node) for side in (left, right) if side.type is Type.TEXT):
            left, right = self._as_times(left, right, span)
        if left.cases or right.cases:
            return self._in_each_case(partial(self.arithmetic, symbol), left, right, span)
        if symbol in "+-" and left.is_zero and right.type is Type.DURATION:
            left = _NO_TIME
        if symbol in "+-":
            left, right = _on_one_clock(left, right)
        operator = OPERATORS[symbol]
        kind = operator.timed.get((left.type, right.type))
        if kind is None:
            left, right = self.plain(left, span), self.plain(right, span)
            kind = (
                Type.WHOLE if left.type is right.type is Type.WHOLE and operator.keeps_whole else Type.NUMBER
            )
        if kind is Type.TIME:
            local = _folded(operator, left.local or left.node, right.local or right.node, kind)
            return Typed(
                _folded(operator, left.node, right.node, kind),
                kind,
                local,
                left.as_written or right.as_written,
            )
        node = _folded(operator, left.node, right.node, kind)
        inexact = symbol == "/" or Type.NUMBER in (left.type, right.type)
        if kind is Type.DURATION and inexact and self.clock is Clock.TIMESTAMPS:
            node = _to_microsecond(node)
        return Typed(node, kind)

    def apply(self, function: Function, arguments: Sequence[Typed], span: Span) -> Typed:
        if function.keeps_type and all(argument.type is Type.DURATION for argument in arguments):
            kind = Type.DURATION
        else:
            arguments = [self.plain(argument, span) for argument in arguments]
            whole = function.keeps_type and all(argument.type is Type.WHOLE for argument in arguments)
            kind = Type.WHOLE if whole else Type.NUMBER
        return Typed(core.Apply(function.name, tuple(argument.node for argument in arguments)), kind)

    def conditional(self, condition: Node, then: Typed, otherwise: Typed, span: Span) -> Typed:
        """`if`, between two formulas or two terms."""
        if then.type is otherwise.type is Type.BOOL:
            return Typed(build.either_way(condition, then.node, otherwise.node), Type.BOOL)
        if Type.TIME in (then.type, otherwise.type):
            then, otherwise = (
                self._quoted(branch, span)
                if branch.type is Type.TEXT and _is_literal(branch.node)
                else branch
                for branch in (then, otherwise)
            )
        term = self.one_of([then, otherwise], partial(build.choice, condition), "the branches of `if`", span)
        on_one_clock = then.as_written == otherwise.as_written and not any(
            branch.cases or quotes(branch.node, Type.INSTANT) for branch in (then, otherwise)
        )
        if term.type is not Type.TIME or on_one_clock:
            return term
        term = replace(term, cases=(condition, then, otherwise))
        if term.case_count > MAX_TIME_CASES:
            raise error(f"this chooses among more than {MAX_TIME_CASES} times", span)
        return term

    def _in_each_case(
        self, operation: Callable[[Typed, Typed, Span], Typed], left: Typed, right: Typed, span: Span
    ) -> Typed:
        """An operation on each branch of a side that has `cases`."""
        if left.cases:
            condition = left.cases[0]
            then, otherwise = (operation(branch, right, span) for branch in left.cases[1:])
        else:
            assert right.cases
            condition = right.cases[0]
            then, otherwise = (operation(left, branch, span) for branch in right.cases[1:])
        return self.conditional(condition, then, otherwise, span)

    def one_of(self, terms: Sequence[Typed], make: Callable[..., Node], what: str, span: Span) -> Typed:
        """The term that `make` builds to choose among these, once they are brought to one type."""
        if any(term.type is Type.DURATION for term in terms):
            terms = [_NO_TIME if term.is_zero else term for term in terms]
        kinds = {term.type for term in terms}
        if len(kinds) > 1:
            if kinds & {Type.BOOL, Type.TEXT} or kinds >= {Type.TIME, Type.DURATION}:
                first, second, *_ = dict.fromkeys(NOUNS[term.type] for term in terms)
                raise error(f"{what} must have one type, but one is {first} and another is {second}", span)
            terms = [self.plain(term, span) for term in terms]
        kind = Type.NUMBER if Type.NUMBER in kinds else terms[0].type
        if kind is not Type.TIME:
            sorts = [term.sort for term in terms if term.sort]
            if any(sort.kind == "id" for sort in sorts) and any(term.sort != sorts[0] for term in terms):
                raise error(f"{what} must all be ids of one sort, or none", span)
            shared = sorts[0] if sorts and all(term.is_of(sorts[0]) for term in terms) else None
            return Typed(make(*(term.node for term in terms)), kind, sort=shared)
        local = make(*(term.local or term.node for term in terms))
        if any(term.as_written for term in terms):
            return Typed(local, kind, local, as_written=True)
        return Typed(make(*(term.node for term in terms)), kind, local)

    def compare(self, symbol: str, left: Typed, right: Typed, span: Span) -> Node:
        if Type.TIME in (left.type, right.type):
            left, right = self._as_times(left, right, span)
        if left.cases or right.cases:
            return self._in_each_case(
                lambda *sides: Typed(self.compare(symbol, *sides), Type.BOOL), left, right, span
            ).node
        left, right = self._alike(left, right, span)
        if left.type in (Type.BOOL, Type.TEXT) and symbol not in ("=", "!="):
            raise error(f"`{symbol}` does not apply to {NOUNS[left.type]}", span, "use `=` or `!=`")
        exact = Type.NUMBER not in (left.type, right.type)
        if left.type is Type.BOOL:
            holds = build.iff(left.node, right.node)
        elif isinstance(left.node, Const) and isinstance(right.node, Const) and left.type is Type.TEXT:
            holds = core.TRUE if left.node is right.node else core.FALSE
        elif symbol in ("=", "!="):
            holds = core.Compare("=", left.node, right.node, exact)
        elif symbol in ("<", ">="):
            holds = core.Compare("<", left.node, right.node, exact)
        else:
            holds = core.Compare("<", right.node, left.node, exact)
        return build.negate(holds) if symbol in ("!=", ">=", "<=") else holds

    def _alike(self, left: Typed, right: Typed, span: Span) -> tuple[Typed, Typed]:
        if Type.TIME in (left.type, right.type):
            left, right = _on_one_clock(left, right)
        kinds = {left.type, right.type}
        if len(kinds) == 1 or (Type.DURATION in kinds and (left.is_zero or right.is_zero)):
            return left, right
        if kinds & {Type.BOOL, Type.TEXT} or kinds == {Type.TIME, Type.DURATION}:
            raise error(f"cannot compare {NOUNS[left.type]} with {NOUNS[right.type]}", span)
        return self.plain(left, span), self.plain(right, span)

    def _as_times(self, left: Typed, right: Typed, span: Span) -> tuple[Typed, Typed]:
        """Beside a time or a duration, a text is a quoted time."""
        if {left.type, right.type} in ({Type.TEXT, Type.TIME}, {Type.TEXT, Type.DURATION}):
            left, right = (
                self._quoted(side, span) if side.type is Type.TEXT else side for side in (left, right)
            )
        return left, right

    def _quoted(self, text: Typed, span: Span) -> Typed:
        if isinstance(text.node, core.If):
            then, otherwise = (self._quoted(Typed(branch, Type.TEXT), span) for branch in branches(text.node))
            return self.conditional(text.node.condition, then, otherwise, span)
        written = str(text.node.value).upper() if isinstance(text.node, Const) else ""
        try:
            moment = datetime.fromisoformat(written)
        except ValueError:
            raise error(
                "cannot compare a time with this text", span, 'a date is written "2024-03-01 14:30"'
            ) from None
        self.need(Clock.TIMESTAMPS, span)
        since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        kind = Type.DATE if is_bare_date(written) else Type.INSTANT if moment.tzinfo else Type.TIME
        instant = Const(since_epoch // timedelta(microseconds=1), kind)
        return Typed(instant, Type.TIME, as_written=moment.tzinfo is None)

    def calendar(self, function: str, time: Typed, holidays: tuple[int, ...], span: Span) -> Typed:
        if time.local is None:
            raise error(f"`{function}` takes a time, not {NOUNS[time.type]}", span)
        self.need(Clock.TIMESTAMPS, span)
        match function:
            case "hour":
                return Typed(core.Hour(time.local), Type.WHOLE)
            case "weekday":
                return Typed(core.Weekday(time.local), Type.WHOLE)
        days = core.Days(True, holidays) if function == "workday" else core.Days()
        return Typed(core.DayNumber(time.local, days), Type.WHOLE)


def _on_one_clock(left: Typed, right: Typed) -> tuple[Typed, Typed]:
    """Beside a time that is `as_written`, another is local."""
    if left.as_written or right.as_written:
        left, right = (replace(side, node=side.local or side.node) for side in (left, right))
    return left, right


def members_of(sort: Sort) -> tuple[Const, ...]:
    return tuple(Const(fold(member), Type.TEXT) for member in sort.members)


def outcomes(term: Node) -> list[Node]:
    """What a term may turn out to be, whichever way its `if` and `pick` go."""
    found = [term]
    for node in found:
        if isinstance(node, core.If | core.Pick):
            found += [branch for branch in dict.fromkeys(branches(node)) if branch not in found]
    return [node for node in found if not isinstance(node, core.If | core.Pick)]


def chooses_members(term: Node, sort: Sort) -> bool:
    """Whether a term is a member of a sort, or a choice among members."""
    return set(outcomes(term)) <= set(members_of(sort))


def _is_literal(node: Node) -> bool:
    """Whether a term is a constant, or an `if` between constants."""
    return all(map(_is_literal, branches(node))) if isinstance(node, core.If) else isinstance(node, Const)


def type_of(term: Node) -> Type:
    """The type of a core node, for showing its value. Whole numbers that are worked out count as numbers."""
    match term:
        case core.Const(type=kind) | core.State(type=kind) | core.Var(type=kind):
            return _CONSTANTS_ONLY.get(kind, kind)
        case core.Now():
            return Type.TIME
        case core.Prior(core.Tally((_,))) | core.Aggregate("latest", _, core.Tally((_,))):
            return Type.BOOL
        case (
            core.Prior(operand)
            | core.Aggregate(operand=operand)
            | core.Let(body=operand)
            | core.LogWide(operand)
        ):
            return type_of(operand)
        case core.Arithmetic(symbol, left, right):
            return OPERATORS[symbol].timed.get((type_of(left), type_of(right)), Type.NUMBER)
        case core.Apply(function, arguments):
            return type_of(arguments[0]) if FUNCTIONS[function].keeps_type else Type.NUMBER
        case core.If() | core.Pick():
            kinds = [type_of(branch) for branch in branches(term)]
            return next((kind for kind in kinds if kind not in PLAIN), Type.NUMBER)
        case core.Hour() | core.Weekday() | core.DayNumber() | core.Tally() | core.AgentId():
            return Type.NUMBER
        case core.Agents() | core.DataQuantifier():
            return Type.BOOL if core.is_formula(term) else Type.NUMBER
        case core.Action() | core.Role() | core.Not() | core.And() | core.Or() | core.Known() | core.Linked():
            return Type.BOOL
        case core.Event() | core.Matched():
            return Type.BOOL
        case core.Compare() | core.Like() | core.Prime() | core.Neighbour() | core.Reach() | core.Chance():
            return Type.BOOL
    assert_never(term)


def branches(term: core.If | core.Pick) -> tuple[Node, ...]:
    """The terms of which this is one."""
    return term.options if isinstance(term, core.Pick) else (term.then, term.otherwise)


def fixed_values(number: Node) -> Iterator[float]:
    """The value of a number that is worked out from constants, or of each such branch of it. NaN is no value."""
    values: dict[Node, float] = {}
    chosen = {number}
    nodes = list(core.walk(number))
    for node in nodes:
        match node:
            case Const(int(value) | float(value)):
                values[node] = value
            case core.Arithmetic(name) | core.Apply(name) if all(child in values for child in node.children):
                scalar = (OPERATORS.get(name) or FUNCTIONS[name]).scalar
                result = finite(scalar, *(values[child] for child in node.children))
                values[node] = math.nan if result is None else result
    for node in reversed(nodes):
        if node in chosen and isinstance(node, core.If | core.Pick):
            chosen.update(branches(node))
        elif node in chosen and node in values:
            yield values[node]


def _folded(operator: Operator, left: Node, right: Node, kind: Type) -> Node:
    """The operation's node, or a constant if it is a sum, difference or product of constants."""
    if isinstance(left, Const) and isinstance(right, Const) and operator.keeps_whole and not operator.divides:
        assert not isinstance(left.value, str) and not isinstance(right.value, str)
        value = operator.scalar(left.value, right.value)
        if abs(value) < core.MAX_WHOLE and Type.DATE not in (left.type, right.type):
            if kind is Type.TIME and Type.INSTANT in (left.type, right.type):
                kind = Type.INSTANT
            return Const(value, kind)
    return core.Arithmetic(operator.spelling, left, right)


def _to_microsecond(duration: Node) -> Node:
    """Rounds, so that `1.1 * 1h` is exactly `66min`."""
    match duration:
        case Const(int(value) | float(value)):
            return Const(math.floor(value + 0.5), Type.DURATION)
        case core.Arithmetic("/", Const(int(length)), Const(int(parts) | float(parts))) if abs(parts) >= 1:
            return Const(math.floor(length / parts + 0.5), Type.DURATION)
    return core.Arithmetic("div", core.Arithmetic("+", duration, Const(0.5, Type.NUMBER)), build.whole(1))
