"""Explicit-state model checking: breadth-first search of the product of some formulas' automata.

This decides what induction cannot: a claim that holds only because some state is never reached, and one that
only a very long history refutes. It needs whole-number times, and raises `NoAnswer` where the states are too many.

A `Configuration` is the agent's role, the time modulo the formulas' period, and a state of each automaton. A move is
one unit of time, with a step or without. The steps are finitely many because the automata see only actions and
*facts*, which are formulas about one step's time, role and states. Z3 enumerates the combinations of facts that can
hold together, with an example of each. Every history is therefore a path, and every path is a history.

An example is a path to a configuration that may end the right way. A conflict is found by backward reachability: it
is a reachable configuration, and facts and triggers for the next step, such that no choice of actions leads to a
*viable* configuration, from which the history can be finished with every norm kept.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Node
from normdsl.solver import smt
from normdsl.solver.automaton import BROKEN, START, Automaton
from normdsl.solver.bmc import BoundedEncoder
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import LIGHT_EFFORT, NoAnswer, Script, Session
from normdsl.solver.signature import Signature

_MOST_ACTIONS, _MOST_VALUATIONS = 7, 400
_MOST_MOVES, _MOST_NEW_MOVES = 400_000, 30_000
_EFFORT_PER_MOVE = 10


class Configuration(NamedTuple):
    """Just before a time, of which only the `phase` in the formulas' period matters."""

    role: str | None
    phase: int
    states: tuple[int, ...]


class Transition(NamedTuple):
    """An example of a step, and the inputs that it gives to each automaton."""

    step: TraceStep
    inputs: tuple[frozenset[Node], ...]


# How each configuration was first reached: from which, and by what move. Histories start at those with None.
Routes = dict[Configuration, tuple[Configuration, Transition | None] | None]


def _period(node: Node) -> int:
    """After how long a fact about the time repeats."""
    match node:
        case core.Arithmetic(
            "mod",
            core.Now() | core.Arithmetic("+" | "-", core.Now(), core.Const(int(), _)),
            core.Const(int(divisor), _),
        ):
            return abs(divisor)
        case core.Now():
            raise NoAnswer
    return math.lcm(*map(_period, node.children))


def has_finite_states(formulas: Sequence[Node]) -> bool:
    """Whether, on whole-number times, only a lack of room or time can keep these from being explored."""
    try:
        for formula in formulas:
            Automaton(formula)
            _period(formula)
    except NoAnswer:
        return False
    return True


def _distinct(rows: Sequence[Sequence[Transition]], among: Sequence[int]) -> list[Transition]:
    """Of the transitions that some automata cannot tell apart, the first."""
    backwards = (move for row in reversed(rows) for move in reversed(row))
    return list({tuple(move.inputs[one] for one in among): move for move in backwards}.values())


class Exploration:
    """The product of some formulas' automata. Formulas are given by their indices."""

    def __init__(self, domain: Domain, session: Session, formulas: Sequence[Node]) -> None:
        if not domain.whole:
            raise NoAnswer
        self.session = session
        self.automata = [Automaton(formula) for formula in formulas]
        self.period = math.lcm(*map(_period, formulas))
        self._moves = 0
        # For each role and phase: for each valuation of the facts, a transition for each choice of actions.
        self._transitions: dict[tuple[str | None, int], list[list[Transition]]] = {}
        signature = Signature(Script(session), domain, formulas)
        choices_allowed, self._most_valuations = map(session.scaled, (2**_MOST_ACTIONS, _MOST_VALUATIONS))
        if 2 ** len(signature.actions) > choices_allowed or self.period > self._most_valuations:
            raise NoAnswer
        sizes = range(len(signature.actions) + 1)
        choices = [frozenset(some) for size in sizes for some in combinations(signature.actions, size)]
        for role, example, facts in self._valuations(signature):
            transitions = [self._transition(replace(example, actions=done), facts) for done in choices]
            self._transitions.setdefault((role, example.time), []).append(transitions)

    def _transition(self, step: TraceStep, facts: frozenset[Node]) -> Transition:
        true = facts.union(map(core.Action, step.actions))
        return Transition(step, tuple(true.intersection(one.inputs) for one in self.automata))

    def _valuations(self, signature: Signature) -> Iterator[tuple[str | None, TraceStep, frozenset[Node]]]:
        """Each way that the facts can be at each role and phase, with an example."""
        script, slot = signature.script, signature.free_slot(smt.TRUE)
        encoder = BoundedEncoder(signature, [slot])
        inputs = (node for one in self.automata for node in one.inputs if not isinstance(node, core.Action))
        facts = {node: script.constant(encoder.true(node, 0)) for node in inputs}
        script.require(smt.le(0, slot.time, self.period - 1))
        if not any(node.contains([core.Role]) for node in facts):
            script.require(smt.eq(signature.role, 0))
        for _ in range(self._most_valuations):
            if not script.check(effort=LIGHT_EFFORT):
                return
            example = signature.read_trace([slot])
            true = frozenset(node for node, name in facts.items() if script.value(name))
            yield example.role, example.steps[0], true
            same = [name if node in true else smt.not_(name) for node, name in facts.items()]
            same += (smt.eq(name, int(script.value(name))) for name in (slot.time, signature.role))
            script.require(smt.not_(smt.and_(*same)))
        raise NoAnswer

    def _after(
        self, configuration: Configuration, among: Sequence[int], move: Transition | None
    ) -> Configuration:
        self._moves += 1
        if self._moves % 1000 == 0:
            self.session.counted += 1000 * _EFFORT_PER_MOVE
            self.session.allowance()
            new, scaled = sum(map(len, self.automata)), self.session.scaled
            if self._moves > scaled(_MOST_MOVES) or new > scaled(_MOST_NEW_MOVES):
                raise NoAnswer
        states = [
            self.automata[one].after(state, move.inputs[one] if move else None)
            for one, state in zip(among, configuration.states, strict=True)
        ]
        return Configuration(configuration.role, (configuration.phase + 1) % self.period, tuple(states))

    def _walk(
        self, among: Sequence[int], routes: Routes, spared: int = 0
    ) -> Iterator[tuple[Configuration, Configuration]]:
        """Each move that breaks no automaton but the first `spared`, the earliest first. Fills in `routes`."""
        routes |= {
            Configuration(role, phase, (START,) * len(among)): None
            for role, phase in sorted(self._transitions, key=str)
        }
        todo = list(routes)
        options = {key: _distinct(rows, among) for key, rows in self._transitions.items()}
        for configuration in todo:
            for move in (None, *options[configuration.role, configuration.phase]):
                following = self._after(configuration, among, move)
                if BROKEN not in following.states[spared:]:
                    if following not in routes:
                        routes[following] = configuration, move
                        todo.append(following)
                    yield configuration, following

    def _may_end(self, configuration: Configuration, among: Sequence[int]) -> list[bool]:
        return [
            self.automata[one].may_end(state) for one, state in zip(among, configuration.states, strict=True)
        ]

    def _history(
        self, routes: Routes, configuration: Configuration, last: Sequence[Transition] = ()
    ) -> Trace:
        moves: list[Transition | None] = list(last)
        while route := routes[configuration]:
            configuration, move = route
            moves.append(move)
        timed = enumerate(reversed(moves), configuration.phase or self.period)
        return Trace(configuration.role, tuple(replace(move.step, time=time) for time, move in timed if move))

    def example(self) -> Trace | None:
        """A history in which the first formula is true at some step, and the others are at none."""
        among = range(len(self.automata))
        routes: Routes = {}
        for _, configuration in self._walk(among, routes, spared=1):
            missed, *avoided = self._may_end(configuration, among)
            if not missed and all(avoided):
                return self._history(routes, configuration)
        return None

    def _viable(self, among: Sequence[int], routes: Routes) -> set[Configuration]:
        """The configurations from which a history can be finished with none of these formulas ever true."""
        sources: dict[Configuration, list[Configuration]] = {}
        for configuration, following in self._walk(among, routes):
            sources.setdefault(following, []).append(configuration)
        todo = [configuration for configuration in routes if all(self._may_end(configuration, among))]
        viable = set(todo)
        for configuration in todo:
            new = set(sources.get(configuration, ())) - viable
            viable |= new
            todo += new
        return viable

    def conflicts(
        self,
        known: Sequence[set[int]],
        triggers_of: Callable[[Sequence[int]], frozenset[str]],
        *,
        first_step_only: bool,
    ) -> Iterator[tuple[Sequence[int], Trace]]:
        """The smallest sets, other than the `known`, of which one formula must come true after some situation.

        Among several formulas, a situation does not count if one of them must come true on its own. Its last
        step may have any of the `triggers_of` the set.
        """
        count, reported = len(self.automata), list(known)
        alone = {one: self._viable([one], {}) for one in range(count)} if count > 1 else {}
        for size in range(min(2, count), count + 1):
            for among in combinations(range(count), size):
                if any(smaller <= set(among) for smaller in reported):
                    continue
                if situation := self._dead_end(among, alone, triggers_of(among), first_step_only):
                    reported.append(set(among))
                    yield among, situation

    def _dead_end(
        self,
        among: Sequence[int],
        alone: Mapping[int, set[Configuration]],
        triggers: frozenset[str],
        first_step_only: bool,
    ) -> Trace | None:
        """A situation that is not viable for these formulas together, though it is for each that is in `alone`."""
        routes: Routes = {}
        viable = self._viable(among, routes)
        for configuration, route in routes.items():
            if first_step_only and route:
                continue
            for choices in self._choices(configuration, among, triggers, viable):
                if not self._can_enter(viable, configuration, among, choices) and all(
                    self._can_enter(alone[one], configuration._replace(states=(state,)), [one], choices)
                    for one, state in zip(among, configuration.states, strict=True)
                    if one in alone
                ):
                    return self._history(routes, configuration, choices[:1])
        return None

    def _choices(
        self, start: Configuration, among: Sequence[int], triggers: frozenset[str], viable: set[Configuration]
    ) -> Iterator[list[Transition]]:
        """For each valuation and set of triggers that may be a dead end, the steps that have both, the least first."""
        for row in self._transitions[start.role, start.phase]:
            if not self._can_enter(
                viable, start, among, [one for one in row if one.step.actions >= triggers]
            ):
                for done in (one.step.actions for one in row if one.step.actions <= triggers):
                    yield [one for one in row if one.step.actions >= done]

    def _can_enter(
        self,
        goal: set[Configuration],
        start: Configuration,
        among: Sequence[int],
        choices: Sequence[Transition],
    ) -> bool:
        return any(self._after(start, among, move) in goal for move in choices)
