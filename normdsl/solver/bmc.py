"""Formulas unrolled over a fixed number of consecutive steps, for bounded model checking and k-induction.

The steps are a list of slots, each with its own SMT constants for the time, the actions and the states. A slot
may be absent, so that one unrolling covers all shorter ones too. A time operator becomes a conjunction,
disjunction or sum over the slots that its window can reach.

Invariants:

- The present slots are consecutive steps, with no absent slot between them. The caller asserts
  `Signature.in_order`.
- `before` and `after` are formulas that say whether the history has steps beyond the slots.
- A *closed* unrolling has both false. It is a whole history and is read exactly, so a model is a candidate
  example. This is bounded model checking.
- In an *open* unrolling, whatever the unseen steps would contribute is a fresh, unconstrained value. Every run of
  consecutive steps of every history is then a model, so what is unsatisfiable here holds in no history, however
  long. A model of an open unrolling shows nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver import smt
from normdsl.solver.encoder import Bindings, Encoder
from normdsl.solver.footprint import footprint, is_count
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import FALSE, TRUE, Sort, Term, Value, and_, implies, ite, not_, or_


def optional_slots(signature: Signature, number: int, fixed: Mapping[str, bool] | None = None) -> list[Slot]:
    """Free slots, each present only if the one before it in the list is."""
    slots: list[Slot] = []
    for _ in range(number):
        present = signature.script.fresh("Bool")
        signature.script.require(implies(present, slots[-1].present if slots else TRUE))
        slots.append(signature.free_slot(present, fixed))
    return slots


def open_end(signature: Signature, last: Slot) -> Term:
    """A free flag for whether the history goes on beyond a slot."""
    more = signature.script.fresh("Bool")
    signature.script.require(implies(more, last.present))
    return more


class _Case(NamedTuple):
    """A step's value in an aggregate, and whether the aggregate uses it."""

    used: Term
    value: Value


class BoundedEncoder(Encoder[int]):
    """A position is an index into `slots`.

    An unrolling may branch from a `trunk`, whose slots are its own first ones. The two then share the encoding of
    every formula that does not look ahead.
    """

    def __init__(
        self,
        signature: Signature,
        slots: list[Slot],
        *,
        before: Term = FALSE,
        after: Term = FALSE,
        end: Term | None = None,
        trunk: BoundedEncoder | None = None,
    ) -> None:
        super().__init__(signature, end)
        self.slots = slots
        self.before = before
        self.after = after
        self._trunk = trunk
        self._read: dict[tuple[Node, int, frozenset[tuple[core.Var, Value]] | None], Value] = {}

    def somewhere(self, formula: Node, positions: Iterable[int] | None = None) -> Term:
        """The formula is true at one of these steps, or at any step."""
        positions = range(len(self.slots)) if positions is None else positions
        return or_(*[and_(self.slots[at].present, self.true(formula, at)) for at in positions])

    def nowhere(self, formula: Node, positions: Iterable[int] | None = None) -> Term:
        return not_(self.somewhere(formula, positions))

    def read(self, node: Node, at: int, bindings: Bindings) -> Value:
        if self._trunk and at < len(self._trunk.slots) and not footprint(node).looks_ahead:
            return self._trunk.read(node, at, bindings)
        bound = frozenset((variable, bindings[variable]) for variable in node.free) if node.free else None
        key = node, at, bound
        value = self._read.get(key)
        if value is None:
            term, known = self.encode(node, at, bindings)
            value = self._read[key] = Value(self.script.share(term), self.script.share(known))
        return value

    def time(self, at: int) -> Term:
        return self.slots[at].time

    def action(self, name: str, at: int) -> Term:
        return self.slots[at].actions[name]

    def state(self, name: str, at: int) -> Value:
        return self.slots[at].states[name]

    def unconstrained(self, sort: Sort, at: int, bindings: Bindings) -> Value:
        return Value(self.script.fresh(sort), self.script.fresh("Bool"))

    def is_prime(self, number: Term) -> Term:
        claim = super().is_prime(number)
        self.script.watch_prime(number, claim)
        return claim

    def neighbour(self, node: core.Neighbour, at: int, bindings: Bindings) -> Value:
        window = node.window
        other = at + 1 if window.forward else at - 1
        if 0 <= other < len(self.slots):
            exists = self.slots[other].present
            inside = and_(exists, self.within(window, at, other))
            value = self.read(node.operand, other, bindings)
        else:
            exists = inside = self._spills(window, at)
            certain = node.operand is core.TRUE and window.high is None and not window.low
            value = Value(TRUE) if certain or inside is FALSE else self._unseen(node, "Bool", bindings)
        to_come = and_(not_(exists), self.pending(window, at))
        return smt.kleene(and_(inside, value.true), or_(and_(inside, value.possible), to_come))

    def reach(self, node: core.Reach, at: int, bindings: Bindings) -> Value:
        # The ways for it to be true and to be possible, and whether `through` has been so at each step so far.
        sure, maybe = [], []
        sure_way = maybe_way = TRUE
        for other in self._side(node.window, at):
            present = self.slots[other].present
            inside = and_(present, self.within(node.window, at, other))
            goal, through = self.read(node.goal, other, bindings), self.read(node.through, other, bindings)
            sure.append(and_(inside, sure_way, goal.true))
            maybe.append(and_(inside, maybe_way, goal.possible))
            sure_way = self.script.share(and_(sure_way, implies(present, through.true)))
            maybe_way = self.script.share(and_(maybe_way, implies(present, through.possible)))
        if (spills := self._spills(node.window, at)) is not FALSE:
            rest = self._unseen(node, "Bool", bindings)
            sure.append(and_(spills, sure_way, rest.true))
            maybe.append(and_(spills, maybe_way, rest.possible))
        maybe.append(and_(self.pending(node.window, at), maybe_way))
        return smt.kleene(or_(*sure), or_(*maybe))

    def prior(self, node: core.Prior, at: int, bindings: Bindings) -> Value:
        if at:
            return self.read(node.operand, at - 1, bindings).only_if(self.slots[at - 1].present)
        sort = self.read(node.operand, at, bindings).sort
        return self._unseen(node.operand, sort, bindings).only_if(self.before)

    def aggregate(self, node: core.Aggregate, at: int, bindings: Bindings) -> Value:
        cases = [self._case(node, at, other, bindings) for other in self._side(node.window, at)]
        sort = self.read(node.operand, at, bindings).sort
        if node.function == "sum":
            seen = _sum(cases, sort)
        elif node.function == "mean":
            seen = self._mean(cases, sort)
        else:
            seen = self._selected(node.function, cases, sort)
        spills = self._spills(node.window, at)
        if node.function == "latest":
            spills = and_(spills, *(not_(case.used) for case in cases))
        if spills is FALSE:
            return seen
        rest = self._unseen(node, seen.sort, bindings)
        overall = rest.term
        if is_count(node):
            self.script.require(smt.ge(rest.term, 0))
            overall = smt.add(seen.term, rest.term)
        return Value(ite(spills, overall, seen.term), ite(spills, rest.known, seen.known))

    def _case(self, node: core.Aggregate, at: int, other: int, bindings: Bindings) -> _Case:
        where, value = self.read(node.where, other, bindings), self.read(node.operand, other, bindings)
        used = and_(self.slots[other].present, self.within(node.window, at, other), where.possible)
        return _Case(self.script.share(used), value.only_if(where.known))

    def _mean(self, cases: Sequence[_Case], sort: Sort) -> Value:
        total = _sum(cases, sort)
        number = self.script.share(smt.count(case.used for case in cases))
        # A case for each divisor keeps the arithmetic linear.
        mean = dividend = self.script.share(smt.to_real(total.term))
        for divisor in range(2, len(cases) + 1):
            mean = ite(smt.eq(number, divisor), smt.divide(dividend, smt.real(divisor)), mean)
        return Value(mean, and_(smt.gt(number, 0), total.known))

    def _selected(self, function: str, cases: Sequence[_Case], sort: Sort) -> Value:
        """The `latest`, `min` or `max` of some cases, which are given the latest first."""
        share = self.script.share
        best, found, latest_known = self.script.fresh(sort), FALSE, FALSE
        for used, value in reversed(cases):
            beats = (
                TRUE if function == "latest" else (smt.lt if function == "min" else smt.gt)(value.term, best)
            )
            best = share(ite(and_(used, implies(found, beats)), value.term, best))
            found = share(or_(found, used))
            latest_known = share(ite(used, value.known, latest_known))
        return Value(best, latest_known if function == "latest" else and_(found, _all_known(cases)))

    def _side(self, window: Window, at: int) -> range:
        """The slots that a window may hold or pass through, the nearest first."""
        farthest = min(self._room(window, at), self._most_steps(window))
        direction = 1 if window.forward else -1
        nearest = at + direction if window.strict else at
        return range(nearest, at + direction * (farthest + 1), direction)

    def _room(self, window: Window, at: int) -> int:
        """How many slots lie on the window's side of this one."""
        return len(self.slots) - 1 - at if window.forward else at

    def _most_steps(self, window: Window) -> int:
        return window.high if self.whole and window.high is not None and not window.days else len(self.slots)

    def _spills(self, window: Window, at: int) -> Term:
        """Whether there are unseen steps, near enough that the window may hold some."""
        more, edge = (self.after, self.slots[-1]) if window.forward else (self.before, self.slots[0])
        if window.high is None or more is FALSE:
            return more
        if window.low > window.high or self._room(window, at) >= self._most_steps(window):
            return FALSE
        distance = self.distance(window, self.time(at), edge.time)
        near = smt.lt if self.whole and not window.days else smt.le
        return and_(more, near(distance, window.high))

    def _unseen(self, node: Node, sort: Sort, bindings: Bindings) -> Value:
        """What a node comes to where unseen steps decide it: anything, but known if it always is."""
        reads = footprint(node)
        may_be_unknown = (
            reads.partial
            or any(state.name in self.signature.footprint.optional for state in reads.states)
            or any(bindings[variable].known is not TRUE for variable in node.free)
            or (self.end is not None and reads.looks_ahead)
        )
        return Value(self.script.fresh(sort), self.script.fresh("Bool") if may_be_unknown else TRUE)


def _all_known(cases: Iterable[_Case]) -> Term:
    return and_(*(implies(used, value.known) for used, value in cases))


def _sum(cases: Sequence[_Case], sort: Sort) -> Value:
    zero = smt.zero(sort)
    return Value(smt.total((ite(used, value.term, zero) for used, value in cases), sort), _all_known(cases))
