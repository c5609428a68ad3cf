"""Every state that histories of any length can bring some automata to.

This decides what induction cannot: a claim that holds only because some state is never reached, and one that
only a very long history refutes. It raises `NoAnswer` where the states are too many.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from normdsl.language import core
from normdsl.language.core import Node
from normdsl.solver import smt
from normdsl.solver.automaton import BROKEN, START, Automaton
from normdsl.solver.bmc import Segment
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import LIGHT_EFFORT, NoAnswer, Script, Session
from normdsl.solver.signature import Signature

_MOST_ACTIONS, _MOST_CIRCUMSTANCES = 7, 400
_MOST_MOVES, _MOST_NEW_MOVES = 400_000, 30_000


class Configuration(NamedTuple):
    """Just before a time, of which only the `phase` in the formulas' period matters."""

    role: str | None
    phase: int
    states: tuple[int, ...]


class Transition(NamedTuple):
    """An example of a step, and the inputs that it gives to each automaton."""

    moment: TraceStep
    inputs: tuple[frozenset[Node], ...]


# How each place was first reached: from which, and by what step. Histories start at those with None.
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


class Exploration:
    """Formulas are given by their places."""

    def __init__(self, setting: Domain, session: Session, formulas: Sequence[Node]) -> None:
        if not setting.whole:
            raise NoAnswer
        self.session = session
        self.automata = [Automaton(formula) for formula in formulas]
        self.period = math.lcm(*map(_period, formulas))
        self._moves = 0
        # For each role and phase: for each way that the states can be, a step for each choice of actions.
        self._steps: dict[tuple[str | None, int], list[list[Transition]]] = {}
        signature = Signature(Script(session), setting, formulas)
        if len(signature.actions) > _MOST_ACTIONS or self.period > _MOST_CIRCUMSTANCES:
            raise NoAnswer
        sizes = range(len(signature.actions) + 1)
        choices = [frozenset(some) for size in sizes for some in combinations(signature.actions, size)]
        for role, moment, facts in self._circumstances(signature):
            steps = [self._step(replace(moment, actions=done), facts) for done in choices]
            self._steps.setdefault((role, moment.time), []).append(steps)

    def _step(self, moment: TraceStep, facts: frozenset[Node]) -> Transition:
        true = facts.union(map(core.Action, moment.actions))
        return Transition(moment, tuple(true.intersection(one.inputs) for one in self.automata))

    def _circumstances(self, signature: Signature) -> Iterator[tuple[str | None, TraceStep, frozenset[Node]]]:
        """Each way that the facts can be at each role and phase, with an example."""
        script, slot = signature.script, signature.free_slot(smt.YES)
        segment = Segment(signature, [slot])
        inputs = (node for one in self.automata for node in one.inputs if not isinstance(node, core.Action))
        facts = {node: script.constant(segment.true(node, 0)) for node in inputs}
        script.require(f"(<= 0 {slot.time} {self.period - 1})")
        if not any(node.contains([core.Role]) for node in facts):
            script.require(f"(= {signature.role} 0)")
        for _ in range(_MOST_CIRCUMSTANCES):
            if not script.check(effort=LIGHT_EFFORT):
                return
            example = signature.history([slot])
            true = frozenset(node for node, name in facts.items() if script.value(name))
            yield example.role, example.steps[0], true
            same = [name if node in true else smt.negate(name) for node, name in facts.items()]
            same += (f"(= {name} {script.value(name)})" for name in (slot.time, signature.role))
            script.require(smt.negate(smt.both(*same)))
        raise NoAnswer

    def _after(self, place: Configuration, among: Sequence[int], step: Transition | None) -> Configuration:
        self._moves += 1
        if self._moves % 1000 == 0:
            self.session.allowance()
            new, scaled = sum(map(len, self.automata)), self.session.scaled
            if self._moves > scaled(_MOST_MOVES) or new > scaled(_MOST_NEW_MOVES):
                raise NoAnswer
        states = [
            self.automata[one].after(state, step and step.inputs[one])
            for one, state in zip(among, place.states, strict=True)
        ]
        return Configuration(place.role, (place.phase + 1) % self.period, tuple(states))

    def _walk(
        self, among: Sequence[int], routes: Routes, spared: int = 0
    ) -> Iterator[tuple[Configuration, Configuration]]:
        """Each move that breaks no automaton but the first `spared`, the earliest first. Fills in `routes`."""
        routes |= {
            Configuration(role, phase, (START,) * len(among)): None
            for role, phase in sorted(self._steps, key=str)
        }
        todo = list(routes)
        options = {
            key: list(
                {
                    tuple(step.inputs[one] for one in among): step for row in rows[::-1] for step in row[::-1]
                }.values()
            )
            for key, rows in self._steps.items()
        }
        for place in todo:
            for step in (None, *options[place.role, place.phase]):
                following = self._after(place, among, step)
                if BROKEN not in following.states[spared:]:
                    if following not in routes:
                        routes[following] = place, step
                        todo.append(following)
                    yield place, following

    def _may_end(self, place: Configuration, among: Sequence[int]) -> list[bool]:
        return [self.automata[one].may_end(state) for one, state in zip(among, place.states, strict=True)]

    def _history(self, routes: Routes, place: Configuration, last: Sequence[Transition] = ()) -> Trace:
        steps: list[Transition | None] = list(last)
        while route := routes[place]:
            place = route[0]
            steps.append(route[1])
        timed = enumerate(reversed(steps), place.phase or self.period)
        return Trace(place.role, tuple(replace(step.moment, time=time) for time, step in timed if step))

    def example(self) -> Trace | None:
        """A history in which the first formula is true at some step, and the others are at none."""
        among = range(len(self.automata))
        routes: Routes = {}
        for _, place in self._walk(among, routes, spared=1):
            missed, *avoided = self._may_end(place, among)
            if not missed and all(avoided):
                return self._history(routes, place)
        return None

    def _hopeful(self, among: Sequence[int], routes: Routes) -> set[Configuration]:
        """The places from which a history can be finished with none of these formulas ever true."""
        sources: dict[Configuration, list[Configuration]] = {}
        for place, following in self._walk(among, routes):
            sources.setdefault(following, []).append(place)
        todo = [place for place in routes if all(self._may_end(place, among))]
        hopeful = set(todo)
        for place in todo:
            new = set(sources.get(place, ())) - hopeful
            hopeful |= new
            todo += new
        return hopeful

    def conflicts(
        self, known: Sequence[set[int]], *, first_step_only: bool
    ) -> Iterator[tuple[Sequence[int], Trace]]:
        """The smallest sets, other than the `known`, of which one formula must come true after some situation.

        Among several formulas, a situation does not count if one of them must come true on its own.
        """
        count, reported = len(self.automata), list(known)
        alone = [self._hopeful([one], {}) for one in range(count)] if count > 1 else []

        def serves(
            steps: list[Transition], place: Configuration, among: Sequence[int], hopeful: set[Configuration]
        ) -> bool:
            return any(self._after(place, among, step) in hopeful for step in steps)

        def doom(among: Sequence[int]) -> Trace | None:
            routes: Routes = {}
            hopeful = self._hopeful(among, routes)
            for place in (place for place in routes if not (first_step_only and routes[place])):
                for steps in self._steps[place.role, place.phase]:
                    if not serves(steps, place, among, hopeful) and all(
                        serves(steps, place._replace(states=(state,)), [one], alone[one])
                        for one, state in zip(among, place.states, strict=True)
                        if alone
                    ):
                        return self._history(routes, place, steps[:1])
            return None

        for size in range(min(2, count), count + 1):
            for among in combinations(range(count), size):
                if not any(smaller <= set(among) for smaller in reported) and (situation := doom(among)):
                    reported.append(set(among))
                    yield among, situation
