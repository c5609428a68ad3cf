"""Histories that a world can really give: found with crowds of other agents, and replayed through the evaluator."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from normdsl.language.core import Node
from normdsl.solver import smt
from normdsl.solver.history import Trace, TraceStep
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Session
from normdsl.solver.smt import Term
from normdsl.solver.world.laws import Laws
from normdsl.solver.world.population import copy_name, is_hidden, size_of
from normdsl.solver.world.proofs import OPENING_STEPS
from normdsl.solver.world.runs import Situation

# How many earlier steps a search takes, in turn.
DEPTHS = (1, 3, 7, 15, 31)
_LARGEST_CROWD = 100


class Example(NamedTuple):
    """An agent's `history`, with the hidden states, and the history of each of the `others`."""

    history: Trace
    others: Sequence[Trace]


def make_real(situation: Situation) -> None:
    """Require that the counts of other agents are those of crowds that obey the world too."""
    situation.script.require(situation.so_far.obeys(situation.laws.of_crowds))
    for role, size in situation.sizes.items():
        situation.script.require(smt.le(size, _LARGEST_CROWD if role in situation.laws.cast else 0))


def make_tidy(situation: Situation, assumptions: Sequence[Term]) -> None:
    """After a check that held: move to few steps, few agents, a role with none below it and few actions."""
    script, signature = situation.script, situation.signature
    granted = list(assumptions)
    for number, least in ((situation.time, 1), *((size, 0) for size in situation.sizes.values())):
        script.minimise(granted, number, least, 1)
        granted.append(smt.le(number, int(script.value(number))))
    roles = signature.domain.vocabulary.roles
    plain = signature.has_role(name for name in roles if len(roles[name]) == 1)
    present = (slot for slot in situation.slots if script.value(slot.present))
    script.prefer(granted, [plain, *(smt.not_(done) for slot in present for done in slot.actions.values())])


def lawful_example(situation: Situation) -> Example | None:
    """The latest model's history, if the evaluator agrees that it obeys the world."""
    laws, history = situation.laws, situation.history()
    broken = [law.broken for law in (*laws.own, *laws.of_crowds)]
    if not (laws.is_exact and history.fits_a_log) or any(laws.domain.replay([history], broken)):
        return None
    sizes = {role: int(history.steps[0].states[size_of(role).name]) for role in laws.crowds}
    members = {role: _member(laws, history, role) for role in sizes}
    return Example(history, [members[role] for role, size in sizes.items() for _ in range(size)])


def _member(laws: Laws, history: Trace, role: str) -> Trace:
    """The history of one of a crowd. A state of which it has no copy is shared, or else nothing reads it."""

    def step_of(step: TraceStep) -> TraceStep:
        actions = (name for name in laws.domain.vocabulary.actions if step.states.get(copy_name(name, role)))
        states = {
            name: step.states.get(copy_name(name, role), value)
            for name, value in step.states.items()
            if not is_hidden(name)
        }
        return TraceStep(step.time, frozenset(actions), states)

    return Trace(role, tuple(map(step_of, history.steps)))


def find_example(laws: Laws, target: Node, session: Session) -> Example | None:
    """A short history in which a lowered formula is certain to be true at some step."""
    with suppress(NoAnswer):
        for depth in (*DEPTHS, OPENING_STEPS):
            situation = Situation(laws, session, [target], depth)
            situation.script.require(situation.so_far.obeys(laws.own), situation.so_far.somewhere(target))
            make_real(situation)
            if situation.script.check(effort=HEAVY_EFFORT):
                make_tidy(situation, [])
                example = lawful_example(situation)
                return example if example and any(laws.domain.replay([example.history], [target])) else None
    return None
