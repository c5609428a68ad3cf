"""Comparisons with a bare date, which stands for its whole day, rewritten as comparisons of instants.

This is interval arithmetic. A term has a least and a greatest value; one term is less than another if its greatest
is less than the other's least, and the two are equal if they overlap. Whether a state is a bare date is known only
at each step, so a comparison that reads one chooses there between that rule and the ordinary one. The rule reads
local clocks, on which every day has 24 hours.

Norms keep the formulas that were written. An evaluator calls `by_day` with the states that may be bare, so a log
with none pays nothing.
"""

from __future__ import annotations

from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from normdsl.language import build, core
from normdsl.language.core import DAY, Arithmetic, Compare, Const, Node, Type

Lets = tuple[core.Let, ...]


class _Reading(NamedTuple):
    """A term's least value (an `edge` of -1), its value as stored (0) or its greatest (1), on either clock."""

    edge: int = 0
    local: bool = False


_STORED = _Reading()
_READINGS = tuple(_Reading(edge, local) for local in (False, True) for edge in (0, -1, 1))


def is_bare_date(text: str) -> bool:
    """Whether an ISO 8601 text is a date with no time of day."""
    try:
        date.fromisoformat(text.strip())
    except ValueError:
        return False
    return True


def bare_flag(name: str, carried: bool = False) -> core.State:
    """The bool state that says whether a time state is a bare date. It is missing where that state is."""
    return core.State(f"{name}.bare", Type.BOOL, carried, False)


@lru_cache(maxsize=1 << 12)
def by_day(node: Node, bare: frozenset[str]) -> Node:
    """The node with its dates compared by day, where the `bare` states may be dates. Doing it twice adds nothing."""
    return _Rewriter(bare).read(node, _STORED, ()) if reads_dates(node, bare) else node


def local_range(term: Node, bare: frozenset[str]) -> tuple[Node, Node]:
    """A term's least and greatest value on the local clock. They are one node if it cannot involve a bare date."""
    read = _Rewriter(bare).read
    return read(term, _Reading(-1, True), ()), read(term, _Reading(1, True), ())


def reads_dates(node: Node, bare: frozenset[str]) -> bool:
    return any(
        _is_quoted(part, Type.DATE)
        or (isinstance(part, core.State) and part.type is Type.TIME and part.name in bare)
        for part in core.walk(node)
    )


def _is_quoted(node: Node, kind: Type) -> bool:
    return isinstance(node, Const) and node.type is kind


def quotes(term: Node, kind: Type) -> bool:
    """Whether a term is worked out from a constant of this type."""
    match term:
        case Arithmetic() | core.Apply("abs"):
            return any(quotes(part, kind) for part in term.children)
    return _is_quoted(term, kind)


class _Rewriter:
    def __init__(self, bare: frozenset[str]) -> None:
        self._bare = bare
        self.read = cache(self._read)

    def _read(self, node: Node, reading: _Reading, lets: Lets) -> Node:
        if core.is_formula(node) and reading != _STORED:
            return self.read(node, _STORED, lets)
        match node:
            case Const(int(first), Type.DATE):
                return Const(first + (DAY - 1) * (reading.edge > 0), Type.TIME)
            case core.Now(local):
                return core.Now(local or reading.local)
            case core.State(type=Type.TIME):
                return self._state(node, reading)
            case core.Var():
                return self._variable(node, reading, lets)
            case core.Let():
                return self._let(node, reading, lets)
            case Compare():
                return self._comparison(node, lets)
            case Arithmetic(operator, left, right) if signs := _slopes(node):
                sides = (
                    self.read(side, reading._replace(edge=sign * reading.edge), lets)
                    for side, sign in zip((left, right), signs, strict=True)
                )
                return Arithmetic(operator, *sides)
            case core.Apply("abs", (operand,)) if reading.edge:
                least, greatest = self._range(operand, reading.local, lets)
                return (
                    build.absolute(least) if least is greatest else _magnitude(least, greatest, reading.edge)
                )
            case core.If() | core.Prior() | core.LogWide() | core.Aggregate("min" | "max" | "latest"):
                return node.map(lambda child: self.read(child, reading, lets))
        # Anything else, such as a sum or `hour`, takes a date as its first instant.
        return node.map(lambda child: self.read(child, reading._replace(edge=0), lets))

    def _range(self, term: Node, local: bool, lets: Lets) -> tuple[Node, Node]:
        return self.read(term, _Reading(-1, local), lets), self.read(term, _Reading(1, local), lets)

    def _state(self, state: core.State, reading: _Reading) -> Node:
        is_bare = state.name in self._bare
        # As a whole number, it is not taken for a date again.
        kind = Type.WHOLE if is_bare else Type.TIME
        first = core.State(state.name, kind, state.carried, state.local or reading.local)
        if not is_bare or reading.edge <= 0:
            return first
        flag = core.Tally((bare_flag(state.name, state.carried),))
        return Arithmetic("+", first, Arithmetic("*", flag, build.whole(DAY - 1)))

    def _variable(self, variable: core.Var, reading: _Reading, lets: Lets) -> core.Var:
        """Each reading of a held value that differs from the others has a variable of its own."""
        place = max((place for place, let in enumerate(lets) if let.variable is variable), default=None)
        if place is None:
            return variable
        values = [self.read(lets[place].value, each, lets[:place]) for each in _READINGS]
        number = values.index(values[_READINGS.index(reading)])
        return core.Var(f"{variable.name}.{number}", variable.type) if number else variable

    def _let(self, let: core.Let, reading: _Reading, lets: Lets) -> Node:
        inner = (*lets, let)
        node = self.read(let.body, reading, inner)
        for each in _READINGS:
            if (variable := self._variable(let.variable, each, inner)) in node.free:
                node = core.Let(variable, self.read(let.value, each, lets), node)
        return node

    def _comparison(self, node: Compare, lets: Lets) -> Node:
        ordinary = node.map(lambda side: self.read(side, _STORED, lets))
        # A quoted time has already chosen the clock: the local one, unless it has an offset.
        local = not any(quotes(side, kind) for side in node.children for kind in (Type.TIME, Type.INSTANT))
        left, right = (self._range(side, local, lets) for side in (node.left, node.right))
        dated = _before(left[1], right[0])
        if node.operator == "=":
            dated = build.negate(build.any_of([dated, _before(right[1], left[0])]))
        if any(quotes(side, Type.DATE) for side in node.children):
            return dated
        is_bare = build.any_of(_before(*side) for side in (left, right) if side[0] is not side[1])
        return build.any_of([build.all_of([is_bare, dated]), build.all_of([build.negate(is_bare), ordinary])])


def _before(left: Node, right: Node) -> Node:
    return Compare("<", left, right, True)


def _slopes(node: Arithmetic) -> tuple[int, int] | None:
    """Whether the result rises (1) or falls (-1) with each side, where that is certain."""
    match node:
        case Arithmetic("+" | "-" as operator):
            return 1, 1 if operator == "+" else -1
        case Arithmetic("*" | "/", _, Const(int(factor) | float(factor))):
            return 1 if factor >= 0 else -1, 0
        case Arithmetic("div", _, Const(1)):  # A scaled duration is rounded so.
            return 1, 0
        case Arithmetic("*", Const(int(factor) | float(factor))):
            return 0, 1 if factor >= 0 else -1
    return None


def _magnitude(least: Node, greatest: Node, edge: int) -> Node:
    """An edge of `abs` over a range: the middle's distance from 0, less or plus half the width, and not below 0."""
    operator = "+" if edge > 0 else "-"
    twice = Arithmetic(
        operator, build.absolute(Arithmetic("+", least, greatest)), Arithmetic("-", greatest, least)
    )
    return Arithmetic("/", Arithmetic("+", twice, build.absolute(twice)), build.whole(4))
