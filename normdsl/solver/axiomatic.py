"""Formulas over a history of any length, for proofs.

Steps are numbered from 0, and times, actions and states are functions of the number. Each time operator is
a function too, with axioms that name the few steps that decide it: the nearest goal, the first break in the
way, the edge of a window. Z3 applies the axioms to the steps named so far, for a few generations. Every
axiom is true of every real history, so a contradiction is a proof; a model means nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.solver import smt
from normdsl.solver.encoder import Encoder, Held
from normdsl.solver.footprint import footprint, is_count
from normdsl.solver.session import Script, Session
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import YES, Sort, Value, both, call, implies, negate

# Z3 stops applying axioms when their weights along a chain add up to 10, so the heavier the axioms that name
# new steps, the fewer are named. Proofs are tried with these weights, and with or without the extremes named.
ATTEMPTS = ((4, False), (2, False), (4, True), (1, False), (2, True))


def proof_script(session: Session) -> Script:
    return Script(session, {"auto_config": False, "mbqi": False})


def _for_all(variables: str, claim: str, trigger: str, weight: int = 1) -> str:
    return f"(forall ({variables}) (! {claim} :pattern ({trigger}) :weight {weight}))"


@dataclass(frozen=True)
class SymbolicHistory:
    """A history's length, and the names of the functions that give its steps.

    `named` is true of every number. It is there to be mentioned: the axioms apply wherever it is.
    """

    named: str
    length: str
    time: str
    actions: Mapping[str, str]
    states: Mapping[str, Value]

    @staticmethod
    def free(signature: Signature, named: str | None = None) -> SymbolicHistory:
        script = signature.script
        if named is None:
            named = script.fresh("Bool", "Int")
            script.require(_for_all("(j Int)", f"({named} j)", f"({named} j)"))
        states = {}
        for name, state in signature.states.items():
            sort = signature.sort(state.type)
            known = script.fresh("Bool", "Int") if name in signature.shape.optional else YES
            states[name] = Value(script.fresh(sort, "Int"), sort, known)
            text = call(states[name].text, "j")
            if state.type is core.Type.TEXT and signature.patterns:
                script.require(_for_all("(j Int)", signature.is_text(text), text))
        actions = {name: script.fresh("Bool", "Int") for name in signature.actions}
        timeline = SymbolicHistory(named, script.fresh("Int"), script.fresh("Int", "Int"), actions, states)
        least = "(- k j)" if signature.setting.whole else "0"
        later = f"(=> (<= j k) (>= (- ({timeline.time} k) ({timeline.time} j)) {least}))"
        script.require(_for_all("(j Int) (k Int)", later, f"({timeline.time} j) ({timeline.time} k)"))
        return timeline

    def slot(self, at: str) -> Slot:
        actions = {name: call(function, at) for name, function in self.actions.items()}
        return Slot(YES, call(self.time, at), actions, {name: self.state(name, at) for name in self.states})

    def state(self, name: str, at: str) -> Value:
        function, sort, known = self.states[name]
        return Value(call(function, at), sort, known if known == YES else call(known, at))

    def followed_by(self, script: Script, slots: Sequence[Slot]) -> SymbolicHistory:
        """This history with some more steps."""

        def extended(function: str, sort: Sort, values: list[str]) -> str:
            text = values[-1]
            for offset in reversed(range(len(values) - 1)):
                text = smt.choose(f"(= i (+ {self.length} {offset}))", values[offset], text)
            return script.define(f"(ite (< i {self.length}) ({function} i) {text})", sort, "(i Int)")

        states = {}
        for name, (function, sort, known) in self.states.items():
            values = [slot.states[name] for slot in slots]
            known = known if known == YES else extended(known, "Bool", [value.known for value in values])
            states[name] = Value(extended(function, sort, [value.text for value in values]), sort, known)
        return replace(
            self,
            length=f"(+ {self.length} {len(slots)})",
            time=extended(self.time, "Int", [slot.time for slot in slots]),
            actions={
                name: extended(function, "Bool", [slot.actions[name] for slot in slots])
                for name, function in self.actions.items()
            },
            states=states,
        )


class Unbounded(Encoder[str]):
    """Each node is defined once, as a function of the step `i` and of the values held by `let`.

    A history may branch from a `trunk`, whose steps are its own first ones. A count in `listed` names so
    many of the latest steps that it counts.
    """

    def __init__(
        self,
        signature: Signature,
        timeline: SymbolicHistory,
        *,
        weight: int = 2,
        end: str | None = None,
        trunk: Unbounded | None = None,
    ) -> None:
        super().__init__(signature, end)
        self.timeline = timeline
        self.listed: dict[Node, int] = {}
        self._weight = weight
        self._trunk = trunk
        self._functions: dict[tuple[Any, ...], Value] = {}
        self._helpers: dict[tuple[Any, ...], str] = {}

    def step(self, at: str) -> str:
        """Whether the history has a step of this number, which is hereby named."""
        return f"(and ({self.timeline.named} {at}) (<= 0 {at}) (< {at} {self.timeline.length}))"

    def everywhere(self, claim: str) -> str:
        """A claim about the step `j` holds at every step."""
        return _for_all("(j Int)", implies(self.step("j"), claim), f"({self.timeline.named} j)")

    def name_extremes(self) -> None:
        """A history ends, so it has a first step and a last, and so does each action that it has."""
        formulas: list[Node] = [core.TRUE, *map(core.Action, self.signature.actions)]
        for formula, order in product(formulas, ("<=", ">=")):
            extreme = self.script.fresh("Int")
            claim = both(f"({order} {extreme} j)", self.step(extreme), self.true(formula, extreme))
            self.script.require(self.everywhere(implies(self.true(formula, "j"), claim)))

    def read(self, node: Node, at: str, held: Held) -> Value:
        if not node.children:
            return self.meaning(node, at, held)
        variables = sorted(node.free, key=lambda variable: (variable.name, variable.type))
        formal = {
            variable: Value(
                f"x{number}", held[variable].sort, YES if held[variable].known == YES else f"k{number}"
            )
            for number, variable in enumerate(variables)
        }
        key = node, *formal.values()
        if key not in self._functions:
            self._functions[key] = self._define(node, formal)
        function, sort, known = self._functions[key]
        arguments = [at, *(text for text, _ in _flat({variable: held[variable] for variable in variables}))]
        return Value(call(function, *arguments), sort, known if known == YES else call(known, *arguments))

    def _define(self, node: Node, formal: Held) -> Value:
        text, sort, known = self.meaning(node, "i", formal)
        if self._trunk and hasattr(node, "window") and not footprint(node).looks_ahead:
            shared, past = self._trunk.read(node, "i", formal), f"(< i {self._trunk.timeline.length})"
            text, known = smt.choose(past, shared.text, text), smt.choose(past, shared.known, known)
        parameters = _parameters(formal)
        known = known if known == YES else self.script.define(known, "Bool", parameters)
        return Value(self.script.define(text, sort, parameters), sort, known)

    def time(self, at: str) -> str:
        return call(self.timeline.time, at)

    def action(self, name: str, at: str) -> str:
        return call(self.timeline.actions[name], at)

    def state(self, name: str, at: str) -> Value:
        return self.timeline.state(name, at)

    def anything(self, sort: Sort, at: str, held: Held) -> Value:
        return Value(self._function(sort, held), sort, self._function("Bool", held))

    def neighbour(self, node: core.Neighbour, at: str, held: Held) -> Value:
        other = "(+ i 1)" if node.window.forward else "(- i 1)"
        inside = both(self.step(other), self.within(node.window, at, other))
        value = self.read(node.operand, other, held)
        to_come = both(negate(self.step(other)), self.pending(node.window, at))
        return smt.kleene(both(inside, value.true), smt.either(both(inside, value.possible), to_come))

    def prior(self, node: core.Prior, at: str, held: Held) -> Value:
        value = self.read(node.operand, "(- i 1)", held)
        return value._replace(known=both(self.step("(- i 1)"), value.known))

    def reach(self, node: core.Reach, at: str, held: Held) -> Value:
        sure, unbroken = self._reached(node, held, "true")
        maybe = sure
        if any(self.read(part, at, held).known != YES for part in (node.through, node.goal)):
            maybe, unbroken = self._reached(node, held, "possible")
        return smt.kleene(sure, smt.either(maybe, both(self.pending(node.window, at), unbroken)))

    def _reached(self, node: core.Reach, held: Held, degree: str) -> tuple[str, str]:
        """Whether the goal is reached, and whether the way is unbroken to the history's end."""
        window = node.window
        up_to, short_of = ("<=", "<") if window.forward else (">=", ">")
        from_here = short_of if window.strict else up_to

        def holds(part: Node, at: str) -> str:
            return str(getattr(self.read(part, at, held), degree))

        reached, nearest = self._function("Bool", held), self._function("Int", held)
        stop = None if node.through is core.TRUE else self._function("Int", held)

        def is_goal(at: str) -> str:
            on_way = both(f"({from_here} i {at})", f"({up_to} {at} {stop})" if stop else YES)
            return both(self.step(at), on_way, self.within(window, "i", at), holds(node.goal, at))

        self._axiom(held, reached, implies(reached, is_goal(nearest)))
        self._axiom(held, reached, implies(is_goal("j"), both(reached, f"({up_to} {nearest} j)")), each=True)
        if not stop:
            return reached, YES
        broken = both(f"({from_here} i {stop})", implies(self.step(stop), negate(holds(node.through, stop))))
        self._axiom(held, reached, broken)
        passed = both(self.step("j"), f"({from_here} i j)", f"({short_of} j {stop})")
        self._axiom(held, reached, implies(passed, holds(node.through, "j")), each=True)
        return reached, negate(self.step(stop))

    def aggregate(self, node: core.Aggregate, at: str, held: Held) -> Value:
        operand, where = self.read(node.operand, at, held), self.read(node.where, at, held)
        sort = "Real" if node.function == "mean" else operand.sort
        if both(operand.known, where.known) != YES or node.window.strict:
            return self.anything(sort, at, held)

        def used(other: str) -> str:
            inside = both(self.step(other), f"(<= {other} i)", self.within(node.window, "i", other))
            return both(inside, self.read(node.where, other, held).text)

        def term(other: str) -> str:
            return self.read(node.operand, other, held).text

        result, found, chosen = (self._function(one, held) for one in (sort, "Bool", "Int"))
        best = {"min": f"(<= {result} {term('j')})", "max": f"(>= {result} {term('j')})"}
        taken = f"(= {result} {term(chosen)})" if node.function in ("min", "max", "latest") else YES
        for trigger in (result, found):
            self._axiom(held, trigger, implies(found, both(used(chosen), taken)))
            claim = both(found, best.get(node.function, f"(>= {chosen} j)"))
            self._axiom(held, trigger, implies(used("j"), claim), each=True)
        if node.function == "mean":
            for order in ("<=", ">="):
                some = self._function("Int", held)
                bounds = f"({order} {result} {self.read(node.operand, some, held).real().text})"
                self._axiom(held, result, implies(found, both(used(some), bounds)))
        if node.function != "sum":
            return Value(result, sort, found)
        self._axiom(held, result, implies(negate(found), f"(= {result} 0)"))
        if not node.free and (node.window.high is None or node.window.low <= node.window.high):
            running = self._running_total(node, sort)
            near = self._edge(node.window, node.window.low - 1) if node.window.low else "i"
            far = (
                "0" if node.window.high is None else call(running, self._edge(node.window, node.window.high))
            )
            self._axiom(held, result, f"(= {result} (- ({running} {near}) {far}))")
            later = "(+ i 1)"
            for rank in range(self.listed.get(node, 0)):
                counted = self._function("Int", held)
                ranked = f"(= ({running} {counted}) (- ({running} {near}) {rank}))"
                claim = both(used(counted), ranked, f"(< {counted} {later})")
                self._axiom(held, result, implies(f"(> {result} {rank})", claim))
                later = counted
        return Value(result, sort)

    def _running_total(self, node: core.Aggregate, sort: Sort) -> str:
        """The function that sums a term from the history's start."""
        key = node.operand, node.where
        if key not in self._helpers:
            total = self._helpers[key] = self.script.fresh(sort, "Int")

            def added(at: str) -> str:
                return smt.choose(self.true(node.where, at), self.read(node.operand, at, {}).text, "0")

            self.script.require(f"(= ({total} (- 1)) 0)")
            self.script.require(self.everywhere(f"(= ({total} j) (+ ({total} (- j 1)) {added('j')}))"))
            gain, some = f"(- ({total} k) ({total} j))", self.script.fresh("Int")
            falls = both(self.step(some), f"(< {added(some)} 0)")
            grows = f"(<= 0 {gain} (- k j))" if is_count(node) else smt.either(f"(<= 0 {gain})", falls)
            self.script.require(
                _for_all("(j Int) (k Int)", f"(=> (<= j k) {grows})", f"({total} j) ({total} k)")
            )
        return self._helpers[key]

    def _edge(self, window: Window, distance: int) -> str:
        """The latest step that lies more than a distance before the step `i`, or -1."""
        key = window.days, distance
        if key not in self._helpers:
            edge = self._helpers[key] = self._function("Int", {})
            near, after = Window(False, 0, distance, days=window.days), f"(+ {edge} 1)"
            outside = implies(self.step(edge), negate(self.within(near, "i", edge)))
            inside = both(self.step(after), self.within(near, "i", after))
            self._axiom({}, edge, both(f"(<= (- 1) {edge} (- i 1))", outside, inside))
        return self._helpers[key]

    def _function(self, sort: Sort, held: Held) -> str:
        """A new function, applied to the step `i` and the held values."""
        arguments = _flat(held)
        name = self.script.fresh(sort, "Int", *(sort for _, sort in arguments))
        return call(name, "i", *(text for text, _ in arguments))

    def _axiom(self, held: Held, trigger: str, claim: str, *, each: bool = False) -> None:
        """A claim about the step `i`, wherever `trigger` is mentioned; with `each`, for each named step `j`."""
        variables = _parameters(held) + (" (j Int)" if each else "")
        pattern = trigger + (f" ({self.timeline.named} j)" if each else "")
        if claim != YES:
            body = implies(f"(and (<= 0 i) (< i {self.timeline.length}))", claim)
            self.script.require(_for_all(variables, body, pattern, 1 if each else self._weight))


def _flat(held: Held) -> list[tuple[str, Sort]]:
    values: list[tuple[str, Sort]] = [(value.text, value.sort) for value in held.values()]
    return values + [(value.known, "Bool") for value in held.values() if value.known != YES]


def _parameters(formal: Held) -> str:
    return " ".join(["(i Int)", *(f"({name} {sort})" for name, sort in _flat(formal))])


def same_step(left: Slot, right: Slot, *, actions: bool = True) -> str:
    """Two slots have the same time and states, and the same actions too unless those are left out."""
    facts = [f"(= {left.time} {right.time})"]
    facts += (f"(= {done} {right.actions[name]})" for name, done in left.actions.items() if actions)
    for name, state in left.states.items():
        other = right.states[name]
        facts += [f"(= {state.known} {other.known})", implies(state.known, f"(= {state.text} {other.text})")]
    return both(*facts)
