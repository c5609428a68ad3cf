"""The translation of core formulas into SMT terms: what a formula comes to at one step of a symbolic history.

This class encodes all that is local to a step. Its subclasses say what a position is, and encode the operators that
look at other steps: `bmc.BoundedEncoder` unrolls them, and `axiomatic.AxiomaticEncoder` states axioms about them.

**Three values.** Formulas follow Kleene's logic, as in the evaluator, and a number may be unknown too. A node is
encoded as a `Value`, which is a pair of terms: `known`, and a `term` that means nothing unless `known` holds.
Connectives and time operators are monotone, so each is encoded twice, over its operands' `true` and over their
`possible` (true or unknown), and `smt.kleene` joins the two. Any other operation is known only where all its
operands are, and division also needs a divisor other than 0. Where nothing can be unknown, `known` folds to `TRUE`
and the encoding is the two-valued one.

**Open windows.** Without `end` the history is over, and every window has closed. With it the history goes on, with
a step at that time, and a forward operator is unknown while a step to come could still change it.

**The invariant.** Take any history that the linter's assumptions admit (see `signature`). Then the constraints have
a model that agrees with that history, and in which each encoded node has the value that the evaluator gives it,
if the evaluator's arithmetic were exact. The encoding may have other models too: it over-approximates. It never
lacks one. `tests/solver/test_encodings.py` checks this against the evaluator on random formulas.

**What is over-approximated.**

- Other agents' histories, general powers and functions with no SMT term are `unconstrained`.
- So are an action's arguments and the quantifiers over them, unless `data` has grounded them first.
- `matched` needs its trigger and a reply in the window. After another trigger, it is otherwise unconstrained.
- `like` is an uninterpreted predicate, of which only the relations between two patterns are stated.
- `prime` is exact below 121. Above, it is uninterpreted but for small factors, and `Script.check` refines it.
- The steps beyond an open unrolling may be unconstrained, and the axioms leave sums and means partly open.

**What is under-approximated.** A closed unrolling holds only the histories that fit its slots. The encoders
themselves leave nothing else out.

**Why the answers are sound.** "No such history" is concluded only from an unsatisfiable over-approximation, which is
an open unrolling or the axioms, or else by the automata, which do not use this encoding.
An unsatisfiable closed unrolling is reported only as "none of up to n steps". A model is
never trusted, for it may rest on an unconstrained value, or on numbers that floats cannot tell apart: it counts as
an example only after the evaluator has replayed it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar, assert_never

from normdsl.language import build, core, dates
from normdsl.language.core import Node, Window
from normdsl.language.operators import FUNCTIONS, OPERATORS
from normdsl.solver import numbers, smt
from normdsl.solver.footprint import is_encodable, number_in, small_power
from normdsl.solver.signature import Signature
from normdsl.solver.smt import FALSE, TRUE, Sort, Term, Value

Position = TypeVar("Position", int, Term)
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
    | core.If
)
# The values that the enclosing `let`s have bound.
Bindings = Mapping[core.Var, Value]


class Encoder(ABC, Generic[Position]):
    """Reads formulas in one history. With `end`, the history goes on, with a step at that time."""

    def __init__(self, signature: Signature, end: Term | None) -> None:
        self.signature = signature
        self.script = signature.script
        self.whole = signature.domain.whole
        self.end = end

    @abstractmethod
    def read(self, node: Node, at: Position, bindings: Bindings) -> Value:
        """`encode`, memoised, and given a name so that each use of the node is short."""

    @abstractmethod
    def time(self, at: Position) -> Term: ...

    @abstractmethod
    def action(self, name: str, at: Position) -> Term: ...

    @abstractmethod
    def state(self, name: str, at: Position) -> Value: ...

    @abstractmethod
    def neighbour(self, node: core.Neighbour, at: Position, bindings: Bindings) -> Value: ...

    @abstractmethod
    def reach(self, node: core.Reach, at: Position, bindings: Bindings) -> Value: ...

    @abstractmethod
    def prior(self, node: core.Prior, at: Position, bindings: Bindings) -> Value: ...

    @abstractmethod
    def aggregate(self, node: core.Aggregate, at: Position, bindings: Bindings) -> Value: ...

    @abstractmethod
    def unconstrained(self, sort: Sort, at: Position, bindings: Bindings) -> Value:
        """A value about which nothing is assumed, not even that it is known."""

    def is_prime(self, number: Term) -> Term:
        return numbers.prime(number, self.signature.prime)

    def true(self, node: Node, at: Position) -> Term:
        """Whether a formula is true at a step, and not false or unknown."""
        return self.read(node, at, {}).true

    def distance(self, window: Window, here: Term, there: Term) -> Term:
        """How far the time `there` lies from `here`, in the window's direction and unit."""
        if window.days:
            here, there = numbers.day_number(here, window.days), numbers.day_number(there, window.days)
        return smt.sub(there, here) if window.forward else smt.sub(here, there)

    def within(self, window: Window, at: Position, other: Position) -> Term:
        """Whether a step on the window's side of this one, or this one itself, lies in it."""
        if at == other:
            return FALSE if window.low else TRUE
        if not window.low and window.high is None:
            return TRUE
        distance = self.distance(window, self.time(at), self.time(other))
        far_enough = smt.ge(distance, window.low) if window.low else TRUE
        return smt.and_(far_enough, TRUE if window.high is None else smt.le(distance, window.high))

    def pending(self, window: Window, at: Position) -> Term:
        """Whether the window may hold steps that are still to come."""
        if self.end is None or not window.forward or (window.high is not None and window.low > window.high):
            return FALSE
        if window.high is None:
            return TRUE
        return smt.le(self.distance(window, self.time(at), self.end), window.high)

    def encode(self, node: Node, at: Position, bindings: Bindings) -> Value:
        match node:
            case core.Compare() | core.Let() if (
                dated := dates.by_day(node, self.signature.bare_states)
            ) is not node:
                return self.read(dated, at, bindings)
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
                return Value(self.time(at))
            case core.Var():
                return bindings[node]
            case core.Let(variable, value, body):
                return self.read(body, at, {**bindings, variable: self.read(value, at, bindings)})
            case core.Neighbour():
                return self.neighbour(node, at, bindings)
            case core.Reach():
                return self.reach(node, at, bindings)
            case core.Prior():
                return self.prior(node, at, bindings)
            case core.Aggregate():
                return self.aggregate(node, at, bindings)
            case core.Matched():
                return self._matched(node, at, bindings)
            case (
                core.Agents()
                | core.LogWide()
                | core.AgentId()
                | core.Linked()
                | core.Chance()
                | core.Pick()
                | core.Event()
                | core.DataQuantifier()
            ):
                return self.unconstrained("Bool" if core.is_formula(node) else "Real", at, bindings)
        return self._operation(
            node, [self.read(child, at, bindings) for child in node.children], at, bindings
        )

    def _matched(self, node: core.Matched, at: Position, bindings: Bindings) -> Value:
        """The first trigger gets any reply in its window. Whether one is left for a later trigger is not encoded."""
        answered = build.all_of([node.trigger, build.sometime(node.window, node.reply)])
        earlier = build.sometime(Window(forward=False, strict=True), node.trigger)
        needed, first = (self.read(one, at, bindings) for one in (answered, build.negate(earlier)))
        left = self.unconstrained("Bool", at, bindings)
        return smt.kleene(
            smt.and_(needed.true, smt.or_(first.true, left.true)),
            smt.and_(needed.possible, smt.or_(first.true, left.possible)),
        )

    def _operation(self, node: _Operation, parts: list[Value], at: Position, bindings: Bindings) -> Value:
        """An operation on values at one step."""
        known = smt.and_(*[part.known for part in parts])
        terms = [part.term for part in parts]
        match node:
            case core.Not():
                return Value(smt.not_(terms[0]), known)
            case core.And() | core.Or():
                join = smt.and_ if isinstance(node, core.And) else smt.or_
                return smt.kleene(
                    join(*[part.true for part in parts]), join(*[part.possible for part in parts])
                )
            case core.Known():
                return Value(known)
            case core.Compare(operator, _, _, _):
                return Value(smt.compare(operator, *numbers.in_one_sort(*terms)), known)
            case core.Like(_, patterns):
                return Value(smt.or_(*(self.signature.like(terms[0], one) for one in patterns)), known)
            case core.Prime():
                return Value(smt.and_(smt.is_int(terms[0]), self.is_prime(smt.floor(terms[0]))), known)
            case core.Arithmetic() | core.Apply() if not is_encodable(node):
                return self.unconstrained("Real", at, bindings)
            case core.Arithmetic("^", _, exponent):
                return Value(smt.mul(1, *[terms[0]] * small_power(exponent)), known)
            case core.Arithmetic(symbol, _, right_side):
                return numbers.arithmetic(OPERATORS[symbol], parts[0], parts[1], number_in(right_side))
            case core.Apply(function):
                return Value(numbers.apply(FUNCTIONS[function], terms), known)
            case core.Hour():
                return Value(numbers.hour(smt.floor(terms[0])), known)
            case core.Weekday():
                return Value(numbers.weekday(smt.floor(terms[0])), known)
            case core.DayNumber(_, days):
                return Value(numbers.day_number(smt.floor(terms[0]), days), known)
            case core.Tally():
                return Value(smt.count(terms), known)
            case core.If():
                condition, then, otherwise = parts
                return Value(
                    smt.ite(condition.term, *numbers.in_one_sort(then.term, otherwise.term)),
                    smt.and_(condition.known, smt.ite(condition.term, then.known, otherwise.known)),
                )
        assert_never(node)
