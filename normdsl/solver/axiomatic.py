"""Formulas over a history of any length, by an axiomatic encoding. It can only prove that none exists.

Steps are numbered from 0, and times, actions and states are uninterpreted functions of the number. Each time
operator is such a function too. Its axioms use Skolem functions to name the few steps that decide it: the nearest
goal, the first break in the way, the edge of a window. So the size of a proof does not depend on a window's width.

Z3 instantiates the axioms by E-matching, at the steps named so far, and stops after a few generations.

Invariants:

- Every axiom is true of every real history, for some choice of the Skolem functions. A contradiction is therefore
  a proof. The axioms are incomplete and only partly instantiated, so a model shows nothing.
- Each node is defined once, as a function of the step `i` and of the values that `let` has bound. The methods for
  time operators are therefore only ever called at the position `i`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver import smt
from normdsl.solver.encoder import Bindings, Encoder
from normdsl.solver.footprint import footprint, is_count
from normdsl.solver.session import Script, Session
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import (
    TRUE,
    Number,
    Sort,
    Symbol,
    Term,
    Value,
    add,
    and_,
    eq,
    ge,
    gt,
    implies,
    ite,
    le,
    lt,
    not_,
    or_,
    sub,
)

# The step at which a node is read, and the steps over which axioms range.
_I, _J, _K = (smt.variable(name, "Int") for name in "ijk")


class Strategy(NamedTuple):
    """How freely a proof may name steps. More steps prove more, and take longer.

    - `weight`: of the axioms that name new steps. Z3 stops when the weights along a chain of instances add up to
      10, so a lower weight names more.
    - `extremes`: the first and last step are named, and the first and last with each action.
    """

    weight: int
    extremes: bool = False


QUICK_STRATEGIES = (Strategy(4), Strategy(2))
THOROUGH_STRATEGIES = (Strategy(4, extremes=True), Strategy(1), Strategy(2, extremes=True))


def proof_script(session: Session) -> Script:
    """A script in which Z3 instantiates quantifiers by E-matching alone."""
    return Script(session, {"auto_config": False, "mbqi": False})


def _for_ordered_steps(function: Symbol, claim: Term) -> Term:
    """A claim about any steps j <= k to which a function is applied."""
    return smt.for_all([_J, _K], smt.guarded(le(_J, _K), claim), [function(_J), function(_K)])


class PartialFunction(NamedTuple):
    """A function whose result may be unknown. With no `known`, it never is."""

    value: Symbol
    known: Symbol | None

    def __call__(self, *arguments: Number) -> Value:
        return Value(self.value(*arguments), self.known(*arguments) if self.known else TRUE)


@dataclass(frozen=True)
class SymbolicHistory:
    """A history's length, and the functions that give its steps.

    `named` is true of every number. It serves as a trigger: the axioms apply at each step that it is applied to.
    """

    named: Symbol
    length: Term
    time: Symbol
    actions: Mapping[str, Symbol]
    states: Mapping[str, PartialFunction]

    @staticmethod
    def free(signature: Signature, named: Symbol | None = None) -> SymbolicHistory:
        """Any history. Two that share `named` have their axioms applied at the same steps."""
        script = signature.script
        if named is None:
            named = script.function("Bool", "Int")
            script.require(smt.for_all([_J], named(_J), [named(_J)]))
        states = {}
        for name, state in signature.states.items():
            known = script.function("Bool", "Int") if name in signature.footprint.optional else None
            value = script.function(signature.sort(state.type), "Int")
            states[name] = PartialFunction(value, known)
            if state.type is core.Type.TEXT and (signature.patterns or signature.domain.members(name)):
                script.require(smt.for_all([_J], signature.is_text(name, value(_J)), [value(_J)]))
        actions = {name: script.function("Bool", "Int") for name in signature.actions}
        length, time = script.fresh("Int"), script.function("Int", "Int")
        least_gap = sub(_K, _J) if signature.domain.whole else 0
        script.require(_for_ordered_steps(time, ge(sub(time(_K), time(_J)), least_gap)))
        return SymbolicHistory(named, length, time, actions, states)

    def slot(self, at: Number) -> Slot:
        actions = {name: function(at) for name, function in self.actions.items()}
        return Slot(
            TRUE, self.time(at), actions, {name: function(at) for name, function in self.states.items()}
        )

    def followed_by(self, script: Script, slots: Sequence[Slot]) -> SymbolicHistory:
        """This history with some more steps."""

        def extended(function: Symbol, values: list[Term]) -> Symbol:
            added = values[-1]
            for offset in reversed(range(len(values) - 1)):
                added = ite(eq(_I, add(self.length, offset)), values[offset], added)
            return script.define([_I], ite(lt(_I, self.length), function(_I), added))

        states = {}
        for name, state in self.states.items():
            values = [slot.states[name] for slot in slots]
            known = extended(state.known, [value.known for value in values]) if state.known else None
            states[name] = PartialFunction(extended(state.value, [value.term for value in values]), known)
        return replace(
            self,
            length=add(self.length, len(slots)),
            time=extended(self.time, [slot.time for slot in slots]),
            actions={
                name: extended(function, [slot.actions[name] for slot in slots])
                for name, function in self.actions.items()
            },
            states=states,
        )


class AxiomaticEncoder(Encoder[Term]):
    """A position is a term for a step's number.

    A history may branch from a `trunk`, whose steps are its own first ones. For each count in `listed`, so many of
    the latest steps that it counts are named.
    """

    def __init__(
        self,
        signature: Signature,
        history: SymbolicHistory,
        *,
        weight: int = 2,
        listed: Mapping[Node, int] | None = None,
        end: Term | None = None,
        trunk: AxiomaticEncoder | None = None,
    ) -> None:
        super().__init__(signature, end)
        self.history = history
        self._listed = listed or {}
        self._weight = weight
        self._trunk = trunk
        self._functions: dict[tuple[Node, tuple[Value, ...]], PartialFunction] = {}
        self._prefix_sums: dict[tuple[Node, Node], Symbol] = {}
        self._edges: dict[tuple[core.Days | None, int], Term] = {}

    def has_step(self, at: Number) -> Term:
        """Whether the history has a step of this number. Asking names the step, so that the axioms apply to it."""
        return and_(self.history.named(at), le(0, at), lt(at, self.history.length))

    def everywhere(self, claim: Callable[[Term], Term]) -> Term:
        """A claim about a step holds at every step."""
        return smt.for_all([_J], implies(self.has_step(_J), claim(_J)), [self.history.named(_J)])

    def nowhere(self, formula: Node, given: Term = TRUE) -> Term:
        """If `given` holds, the formula is true at no step."""
        return self.everywhere(lambda at: implies(given, not_(self.true(formula, at))))

    def name_extremes(self) -> None:
        """A history ends, so it has a first step and a last, and so does each action that it has."""
        formulas: list[Node] = [core.TRUE, *map(core.Action, self.signature.actions)]
        for formula, order in product(formulas, (le, ge)):
            self._name_extreme(formula, order)

    def _name_extreme(self, formula: Node, order: Callable[[Term, Term], Term]) -> None:
        extreme = self.script.fresh("Int")
        claim = and_(order(extreme, _J), self.has_step(extreme), self.true(formula, extreme))
        self.script.require(self.everywhere(lambda at: implies(self.true(formula, at), claim)))

    def read(self, node: Node, at: Term, bindings: Bindings) -> Value:
        if not node.children:
            return self.encode(node, at, bindings)
        variables = sorted(node.free, key=lambda variable: (variable.name, variable.type))
        actual = {variable: bindings[variable] for variable in variables}
        formal = {variable: _parameter(number, actual[variable]) for number, variable in enumerate(variables)}
        key = node, tuple(formal.values())
        if key not in self._functions:
            self._functions[key] = self._define(node, formal)
        return self._functions[key](at, *_flattened(actual))

    def _define(self, node: Node, formal: Bindings) -> PartialFunction:
        term, known = self.encode(node, _I, formal)
        timed = isinstance(node, core.Neighbour | core.Reach | core.Aggregate)
        if self._trunk and timed and not footprint(node).looks_ahead:
            shared, past = self._trunk.read(node, _I, formal), lt(_I, self._trunk.history.length)
            term, known = ite(past, shared.term, term), ite(past, shared.known, known)
        parameters = [_I, *_flattened(formal)]
        is_known = None if known is TRUE else self.script.define(parameters, known)
        return PartialFunction(self.script.define(parameters, term), is_known)

    def time(self, at: Term) -> Term:
        return self.history.time(at)

    def action(self, name: str, at: Term) -> Term:
        return self.history.actions[name](at)

    def state(self, name: str, at: Term) -> Value:
        return self.history.states[name](at)

    def unconstrained(self, sort: Sort, at: Term, bindings: Bindings) -> Value:
        return Value(self._skolem(sort, bindings), self._skolem("Bool", bindings))

    def neighbour(self, node: core.Neighbour, at: Term, bindings: Bindings) -> Value:
        other = add(at, 1) if node.window.forward else sub(at, 1)
        inside = and_(self.has_step(other), self.within(node.window, at, other))
        value = self.read(node.operand, other, bindings)
        to_come = and_(not_(self.has_step(other)), self.pending(node.window, at))
        return smt.kleene(and_(inside, value.true), or_(and_(inside, value.possible), to_come))

    def prior(self, node: core.Prior, at: Term, bindings: Bindings) -> Value:
        return self.read(node.operand, sub(at, 1), bindings).only_if(self.has_step(sub(at, 1)))

    def reach(self, node: core.Reach, at: Term, bindings: Bindings) -> Value:
        sure, unbroken = self._reached(node, bindings, lambda value: value.true)
        maybe = sure
        if any(self.read(part, at, bindings).known is not TRUE for part in (node.through, node.goal)):
            maybe, unbroken = self._reached(node, bindings, lambda value: value.possible)
        return smt.kleene(sure, or_(maybe, and_(self.pending(node.window, at), unbroken)))

    def _reached(
        self, node: core.Reach, bindings: Bindings, accepts: Callable[[Value], Term]
    ) -> tuple[Term, Term]:
        """Whether the goal is reached, and whether the way is unbroken to the history's end.

        `nearest` is the nearest step that meets the goal, and `stop` the nearest at which `through` fails.
        """
        window = node.window
        up_to, short_of = (le, lt) if window.forward else (ge, gt)
        from_here = short_of if window.strict else up_to
        reached, nearest = self._skolem("Bool", bindings), self._skolem("Int", bindings)
        stop = None if node.through is core.TRUE else self._skolem("Int", bindings)

        def holds(part: Node, at: Term) -> Term:
            return accepts(self.read(part, at, bindings))

        def is_goal(at: Term) -> Term:
            on_way = and_(from_here(_I, at), up_to(at, stop) if stop else TRUE)
            return and_(self.has_step(at), on_way, self.within(window, _I, at), holds(node.goal, at))

        self._axiom(bindings, reached, implies(reached, is_goal(nearest)))
        self._axiom_for_each_step(bindings, reached, implies(is_goal(_J), and_(reached, up_to(nearest, _J))))
        if stop is None:
            return reached, TRUE
        broken = and_(from_here(_I, stop), implies(self.has_step(stop), not_(holds(node.through, stop))))
        self._axiom(bindings, reached, broken)
        passed = and_(self.has_step(_J), from_here(_I, _J), short_of(_J, stop))
        self._axiom_for_each_step(bindings, reached, implies(passed, holds(node.through, _J)))
        return reached, not_(self.has_step(stop))

    def aggregate(self, node: core.Aggregate, at: Term, bindings: Bindings) -> Value:
        operand, where = self.read(node.operand, at, bindings), self.read(node.where, at, bindings)
        sort = "Real" if node.function == "mean" else operand.sort
        if and_(operand.known, where.known) is not TRUE or node.window.strict:
            return self.unconstrained(sort, at, bindings)
        result, found = self._skolem(sort, bindings), self._skolem("Bool", bindings)
        self._choose_step(node, bindings, result, found)
        if node.function == "mean":
            self._bound_mean(node, bindings, result, found)
        if node.function != "sum":
            return Value(result, found)
        self._axiom(bindings, result, implies(not_(found), eq(result, 0)))
        if not node.free and (node.window.high is None or node.window.low <= node.window.high):
            self._sum_by_prefixes(node, result)
        return Value(result)

    def _uses(self, node: core.Aggregate, other: Term, bindings: Bindings) -> Term:
        """Whether the aggregate at the step `i` uses another step."""
        inside = and_(self.has_step(other), le(other, _I), self.within(node.window, _I, other))
        return and_(inside, self.read(node.where, other, bindings).term)

    def _choose_step(self, node: core.Aggregate, bindings: Bindings, result: Term, found: Term) -> None:
        """`found` says that some step is used. One is named: that of the `min` or `max`, or else the latest."""
        chosen = self._skolem("Int", bindings)
        each = self.read(node.operand, _J, bindings).term
        unbeaten = {"min": le(result, each), "max": ge(result, each)}.get(node.function, ge(chosen, _J))
        selects = node.function in ("min", "max", "latest")
        taken = eq(result, self.read(node.operand, chosen, bindings).term) if selects else TRUE
        for trigger in (result, found):
            self._axiom(bindings, trigger, implies(found, and_(self._uses(node, chosen, bindings), taken)))
            self._axiom_for_each_step(
                bindings, trigger, implies(self._uses(node, _J, bindings), and_(found, unbeaten))
            )

    def _bound_mean(self, node: core.Aggregate, bindings: Bindings, mean: Term, found: Term) -> None:
        """A mean lies between two of the values that it is taken of."""
        for order in (le, ge):
            some = self._skolem("Int", bindings)
            bounded = order(mean, smt.to_real(self.read(node.operand, some, bindings).term))
            self._axiom(bindings, mean, implies(found, and_(self._uses(node, some, bindings), bounded)))

    def _sum_by_prefixes(self, node: core.Aggregate, result: Term) -> None:
        """A sum over a window is the difference of the prefix sums at its edges."""
        window, prefix = node.window, self._prefix_sum(node, result.sort)
        near = prefix(self._edge(window, window.low - 1) if window.low else _I)
        far = 0 if window.high is None else prefix(self._edge(window, window.high))
        self._axiom({}, result, eq(result, sub(near, far)))
        later = add(_I, 1)
        for rank in range(self._listed.get(node, 0)):
            counted = self._skolem("Int", {})
            claim = and_(
                self._uses(node, counted, {}), eq(prefix(counted), sub(near, rank)), lt(counted, later)
            )
            self._axiom({}, result, implies(gt(result, rank), claim))
            later = counted

    def _prefix_sum(self, node: core.Aggregate, sort: Sort) -> Symbol:
        """The function that sums an aggregate's operand from the history's start."""
        key = node.operand, node.where
        if key in self._prefix_sums:
            return self._prefix_sums[key]
        total = self._prefix_sums[key] = self.script.function(sort, "Int")

        def added(at: Term) -> Term:
            return ite(self.true(node.where, at), self.read(node.operand, at, {}).term, 0)

        self.script.require(eq(total(-1), 0))
        self.script.require(self.everywhere(lambda at: eq(total(at), add(total(sub(at, 1)), added(at)))))
        gain, some = sub(total(_K), total(_J)), self.script.fresh("Int")
        falls = and_(self.has_step(some), lt(added(some), 0))
        grows = le(0, gain, sub(_K, _J)) if is_count(node) else or_(le(0, gain), falls)
        self.script.require(_for_ordered_steps(total, grows))
        return total

    def _edge(self, window: Window, distance: int) -> Term:
        """The latest step that lies more than a distance before the step `i`, or -1."""
        key = window.days, distance
        if key not in self._edges:
            edge = self._edges[key] = self._skolem("Int", {})
            near, after = Window(False, 0, distance, days=window.days), add(edge, 1)
            outside = implies(self.has_step(edge), not_(self.within(near, _I, edge)))
            inside = and_(self.has_step(after), self.within(near, _I, after))
            self._axiom({}, edge, and_(le(-1, edge, sub(_I, 1)), outside, inside))
        return self._edges[key]

    def _skolem(self, sort: Sort, bindings: Bindings) -> Term:
        """A new function, applied to the step `i` and the bound values."""
        arguments = [_I, *_flattened(bindings)]
        return self.script.function(sort, *(argument.sort for argument in arguments))(*arguments)

    def _axiom(self, bindings: Bindings, trigger: Term, claim: Term) -> None:
        """A claim about the step `i`, which is instantiated wherever `trigger` is mentioned."""
        self._quantify([_I, *_flattened(bindings)], claim, [trigger], self._weight)

    def _axiom_for_each_step(self, bindings: Bindings, trigger: Term, claim: Term) -> None:
        """As `_axiom`, for a claim that is also about each named step `j`."""
        self._quantify([_I, *_flattened(bindings), _J], claim, [trigger, self.history.named(_J)], 1)

    def _quantify(self, variables: list[Term], claim: Term, triggers: list[Term], weight: int) -> None:
        if claim is not TRUE:
            body = implies(and_(le(0, _I), lt(_I, self.history.length)), claim)
            self.script.require(smt.for_all(variables, body, triggers, weight))


def _parameter(number: int, like: Value) -> Value:
    """The formal parameters that stand for a bound value."""
    known = TRUE if like.known is TRUE else smt.variable(f"k{number}", "Bool")
    return Value(smt.variable(f"x{number}", like.sort), known)


def _flattened(bindings: Bindings) -> list[Term]:
    """Bound values as arguments: their terms, and then whether each is known, where that is in doubt."""
    values = bindings.values()
    return [value.term for value in values] + [value.known for value in values if value.known is not TRUE]


def same_step(left: Slot, right: Slot, *, actions: bool = True) -> Term:
    """Two slots have the same time and states, and the same actions too unless those are left out."""
    facts = [eq(left.time, right.time)]
    if actions:
        facts += (eq(done, right.actions[name]) for name, done in left.actions.items())
    for name, state in left.states.items():
        other = right.states[name]
        facts += [eq(state.known, other.known), implies(state.known, eq(state.term, other.term))]
    return and_(*facts)
