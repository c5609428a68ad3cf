"""Facts about a world's states that hold at every step, found by the Houdini algorithm.

Induction alone cannot show that a state never has some value, unless that is the very thing asked. So many small
facts are guessed. Those that fail at the first step are dropped, and then any that a step can break while all the
others hold, until none can. What is left holds at every step, by induction.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.solver import smt
from normdsl.solver.footprint import footprint, number_in
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Session
from normdsl.solver.world.laws import Kind, Law, Laws
from normdsl.solver.world.runs import Situation

_MOST_VALUES, _MOST_PAIRED = 128, 16

# A fact is a clause: at least one of these tests has the truth value beside it.
_Clause = tuple[tuple[Node, bool], ...]


def invariants(laws: Laws, used: Sequence[Law], formulas: Sequence[Node], session: Session) -> list[Law]:
    """Further laws that follow from the `used` ones, about the tests of states that those and `formulas` make."""
    tests = _tests(laws, [*(law.broken for law in laws.of_kind(Kind.PERMISSION, Kind.CHANGE)), *formulas])
    clauses = [*_single(laws, tests), *_paired(tests[:_MOST_PAIRED])]
    try:
        for inductive in (False, True):
            situation = Situation(laws, session, formulas, int(inductive), open=inductive)
            situation.script.require(situation.so_far.obeys(used))
            clauses = _surviving(situation, clauses, inductive)
    except NoAnswer:
        return []
    alone = {clause[0] for clause in clauses if len(clause) == 1}
    needed = (clause for clause in clauses if len(clause) == 1 or alone.isdisjoint(clause))
    return [
        Law(Kind.GIVEN, build.all_of(build.negate(test) if true else test for test, true in clause))
        for clause in needed
    ]


def _tests(laws: Laws, formulas: Sequence[Node]) -> list[Node]:
    """The simplest formulas that read the world's states at one step, and nothing else but the role."""
    owned = {laws.state(state.name) for state in laws.world.states}

    def is_test(node: Node) -> bool:
        reads = footprint(node)
        simple = isinstance(node, core.Compare | core.State | core.Role) and core.is_formula(node)
        local = not (
            reads.windows or reads.actions or reads.partial or node.free or node.contains([core.Now])
        )
        return simple and local and reads.states <= owned

    return list(filter(is_test, core.walk(*formulas)))


def _single(laws: Laws, tests: Sequence[Node]) -> Iterator[_Clause]:
    """Each test never changes; a number never passes its first value; a bounded one never takes some value."""
    yield from (((test, true),) for test in tests for true in (True, False))
    for state in laws.world.states:
        now = laws.state(state.name)
        if now.type is Type.NUMBER and number_in(state.initial) is not None:
            yield ((core.Compare("<", now, state.initial, False), False),)
            yield ((core.Compare("<", state.initial, now, False), False),)
        if state.bounds and state.bounds[1] - state.bounds[0] <= _MOST_VALUES:
            for value in range(state.bounds[0], state.bounds[1] + 1):
                yield ((core.Compare("=", now, build.whole(value), False), False),)


def _paired(tests: Sequence[Node]) -> Iterator[_Clause]:
    """Two tests of different states never have some pair of values."""
    for first, second in combinations(tests, 2):
        if footprint(first).states != footprint(second).states:
            yield from product(*(((test, True), (test, False)) for test in (first, second)))


def _surviving(situation: Situation, clauses: list[_Clause], inductive: bool) -> list[_Clause]:
    """The most clauses that hold at the present step, given that they held at the one before if `inductive`."""
    script, encoder, now = situation.script, situation.so_far, situation.now
    tests = dict.fromkeys(test for clause in clauses for test, _ in clause)
    flags = {test: script.constant(encoder.true(test, now)) for test in tests}

    def holds(clause: _Clause, at: int) -> smt.Term:
        return smt.or_(*(encoder.true(test if true else build.negate(test), at) for test, true in clause))

    script.require(situation.slots[0].present if inductive else smt.TRUE)
    before = {clause: script.share(holds(clause, now - 1)) if inductive else smt.TRUE for clause in clauses}
    after = {clause: script.share(holds(clause, now)) for clause in clauses}
    while script.check(
        smt.and_(*map(before.__getitem__, clauses), smt.not_(smt.and_(*map(after.__getitem__, clauses)))),
        effort=HEAVY_EFFORT,
    ):
        values = {test: script.value(flag) for test, flag in flags.items()}
        clauses = [clause for clause in clauses if any(values[test] == true for test, true in clause)]
    return clauses
