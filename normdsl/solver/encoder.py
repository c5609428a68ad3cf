"""What core formulas mean at one step, in SMT-LIB. Subclasses say what the other steps are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar, assert_never

from normdsl.language import core, dates
from normdsl.language.core import Node, Window
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.solver import numbers, smt
from normdsl.solver.footprint import is_encodable, number_in, small_power
from normdsl.solver.signature import Signature
from normdsl.solver.smt import NO, YES, Sort, Value

Place = TypeVar("Place", int, str)
_Operation = (
    core.Not
    | core.And
    | core.Or
    | core.Known
    | core.Compare
    | core.Like
    | core.Prime
    | core.Calculation
    | core.Tally
)
Held = Mapping[core.Var, Value]


class Encoder(ABC, Generic[Place]):
    """Reads formulas in one history. With `end`, the history goes on, with a step at that time."""

    def __init__(self, signature: Signature, end: str | None) -> None:
        self.signature = signature
        self.script = signature.script
        self.whole = signature.setting.whole
        self.end = end

    @abstractmethod
    def read(self, node: Node, at: Place, held: Held) -> Value:
        """`meaning`, remembered and given a short name."""

    @abstractmethod
    def time(self, at: Place) -> str: ...

    @abstractmethod
    def action(self, name: str, at: Place) -> str: ...

    @abstractmethod
    def state(self, name: str, at: Place) -> Value: ...

    @abstractmethod
    def neighbour(self, node: core.Neighbour, at: Place, held: Held) -> Value: ...

    @abstractmethod
    def reach(self, node: core.Reach, at: Place, held: Held) -> Value: ...

    @abstractmethod
    def prior(self, node: core.Prior, at: Place, held: Held) -> Value: ...

    @abstractmethod
    def aggregate(self, node: core.Aggregate, at: Place, held: Held) -> Value: ...

    @abstractmethod
    def anything(self, sort: Sort, at: Place, held: Held) -> Value:
        """A value about which nothing is assumed, not even that it is known."""

    def is_prime(self, number: str) -> str:
        return numbers.prime(number, self.signature.prime)

    def true(self, node: Node, at: Place) -> str:
        return self.read(node, at, {}).true

    def distance(self, window: Window, here: str, there: str) -> str:
        """How far the time `there` lies from `here`, in the window's direction and unit."""
        if window.days:
            here, there = numbers.day_number(here, window.days), numbers.day_number(there, window.days)
        return f"(- {there} {here})" if window.forward else f"(- {here} {there})"

    def within(self, window: Window, at: Place, other: Place) -> str:
        """Whether a step on the window's side of this one, or this one itself, lies in it."""
        if at == other:
            return NO if window.low else YES
        distance = self.distance(window, self.time(at), self.time(other))
        far_enough = f"(>= {distance} {window.low})" if window.low else YES
        return smt.both(far_enough, YES if window.high is None else f"(<= {distance} {window.high})")

    def pending(self, window: Window, at: Place) -> str:
        """Whether the window may hold steps that are still to come."""
        if self.end is None or not window.forward or (window.high is not None and window.low > window.high):
            return NO
        if window.high is None:
            return YES
        return f"(<= {self.distance(window, self.time(at), self.end)} {window.high})"

    def meaning(self, node: Node, at: Place, held: Held) -> Value:
        match node:
            case core.Compare() | core.Let() if (
                dated := dates.by_day(node, self.signature.bare_states)
            ) is not node:
                return self.read(dated, at, held)
            case core.Const(value, kind):
                return self.signature.literal(value, kind)
            case core.Action(name):
                return Value(self.action(name, at))
            case core.Role(names):
                return Value(self.signature.has_role(names))
            case core.State(name) if name in self.signature.bare_flags:
                return Value(self.state(name, at).true)
            case core.State(name, _, _, _):
                return self.state(name, at)
            case core.Now():
                return Value(self.time(at), "Int")
            case core.Var():
                return held[node]
            case core.Let(variable, value, body):
                return self.read(body, at, {**held, variable: self.read(value, at, held)})
            case core.Neighbour():
                return self.neighbour(node, at, held)
            case core.Reach():
                return self.reach(node, at, held)
            case core.Prior():
                return self.prior(node, at, held)
            case core.Aggregate():
                return self.aggregate(node, at, held)
            case core.Agents() | core.LogWide() | core.AgentId():
                return self.anything("Bool" if core.is_formula(node) else "Real", at, held)
        return self._operation(node, [self.read(child, at, held) for child in node.children], at, held)

    def _operation(self, node: _Operation, parts: list[Value], at: Place, held: Held) -> Value:
        known = smt.both(*(part.known for part in parts))
        match node:
            case core.Not():
                return Value(smt.negate(parts[0].text), "Bool", known)
            case core.And() | core.Or():
                join = smt.both if isinstance(node, core.And) else smt.either
                return smt.kleene(
                    join(*(part.true for part in parts)), join(*(part.possible for part in parts))
                )
            case core.Known():
                return Value(known)
            case core.Compare(operator, _, _, _):
                left, right = numbers.alike(*parts)
                return Value(f"({operator} {left.text} {right.text})", "Bool", known)
            case core.Like(_, patterns):
                matches = (self.signature.like(parts[0].text, one) for one in patterns)
                return Value(smt.either(*matches), "Bool", known)
            case core.Prime():
                whole = YES if parts[0].sort == "Int" else f"(is_int {parts[0].text})"
                return Value(smt.both(whole, self.is_prime(_floor(parts[0]))), "Bool", known)
            case core.Arithmetic() | core.Apply() if not is_encodable(node):
                return self.anything("Real", at, held)
            case core.Arithmetic("^", _, exponent):
                return Value(
                    smt.call("*", "1", *[parts[0].text] * small_power(exponent)), parts[0].sort, known
                )
            case core.Arithmetic(symbol, _, right_side):
                return numbers.arithmetic(OPERATORS[symbol], parts[0], parts[1], number_in(right_side))
            case core.Apply(function):
                return numbers.apply(FUNCTIONS[function], parts)
            case core.Hour():
                return Value(numbers.hour(_floor(parts[0])), "Int", known)
            case core.Weekday():
                return Value(numbers.weekday(_floor(parts[0])), "Int", known)
            case core.DayNumber(_, days):
                return Value(numbers.day_number(_floor(parts[0]), days), "Int", known)
            case core.Tally():
                return Value(smt.total(smt.choose(part.text, "1", "0") for part in parts), "Int", known)
        assert_never(node)


def _floor(number: Value) -> str:
    return number.text if number.sort == "Int" else f"(to_int {number.text})"
