"""The verifier of CEGIS: from one concrete situation, is there a plan that keeps some norms?

`Verifier` looks for one by bounded model checking. It generalises the model into a `Plan`, whose times and states
are relative to earlier steps, so that one counterexample rules out many situations. That choice only affects speed:
any plan is a legal way to go on from any situation.

A bounded search that fails proves nothing about longer plans. `proves_no_plan` does, by an open unrolling or the
axioms.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from normdsl.language.core import Known
from normdsl.language.model import Norm
from normdsl.solver import smt
from normdsl.solver.axiomatic import (
    QUICK_STRATEGIES,
    THOROUGH_STRATEGIES,
    AxiomaticEncoder,
    Strategy,
    SymbolicHistory,
    proof_script,
    same_step,
)
from normdsl.solver.bmc import BoundedEncoder, open_end, optional_slots
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.history import Reading, Trace, TraceStep
from normdsl.solver.polarity import pure_actions, wants_steps
from normdsl.solver.prover import Prover
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, Script
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import TRUE, Term, Value

_MOST_WISHES = 30


@dataclass(frozen=True)
class Move:
    """A further step, `delay` after the step `anchor`. Steps are counted from the present one, either way.

    A state is `copied` from such a step, or is `given`, or else is missing.
    """

    anchor: int
    delay: int
    actions: frozenset[str]
    copied: Mapping[str, int]
    given: Mapping[str, Reading]


@dataclass(frozen=True)
class Plan:
    """A way to go on that makes sense in any situation: the present step's actions, and further steps."""

    actions: frozenset[str]
    moves: tuple[Move, ...] = ()

    def slots(self, signature: Signature, now: Slot, back: Callable[[int], Slot]) -> list[Slot]:
        """The steps from the present one on. `back(k)` is the step k before it, and `now` has the triggers."""
        slots = [with_actions(now, signature.fixed_actions(self.actions))]

        def step(offset: int) -> Slot:
            return slots[offset] if offset >= 0 else back(-offset)

        for move in self.moves:
            wanted = smt.add(step(move.anchor).time, move.delay)
            earliest = smt.add(slots[-1].time, 1 if signature.domain.whole else 0)
            time = signature.script.share(smt.maximum(wanted, earliest))
            states = signature.fixed_states(move.given)
            states |= {name: step(offset).states[name] for name, offset in move.copied.items()}
            for name in (name for name, state in signature.states.items() if state.carried):
                known = smt.or_(states[name].known, slots[-1].states[name].known)
                states[name] = Value(states[name].term, known)
            slots.append(Slot(TRUE, time, signature.fixed_actions(move.actions), states))
        return slots


def with_actions(now: Slot, chosen: Mapping[str, Term]) -> Slot:
    """The present step, with some actions besides the triggers that it has."""
    return replace(now, actions={name: smt.or_(done, chosen[name]) for name, done in now.actions.items()})


def _continued(signature: Signature, situation: Trace, further: int, fixed: dict[str, bool]) -> list[Slot]:
    """A situation's steps, the last with more actions still to choose, and up to so many more."""
    slots = [signature.fixed_slot(step) for step in situation.steps]
    slots[-1] = with_actions(slots[-1], signature.free_actions(fixed))
    slots += optional_slots(signature, further, fixed)
    signature.script.require(signature.in_order(slots), signature.is_role(situation.role))
    return slots


class Verifier:
    """Searches the plans with at most `further` steps after the present one. Norms are given by their indices."""

    def __init__(self, prover: Prover, norms: Sequence[Norm], situation: Trace, further: int) -> None:
        self.norms, self.situation = norms, situation
        self.script = Script(prover.session)
        self.signature = Signature(
            self.script, prover.domain, [part for norm in norms for part in norm.formulas]
        )
        self.now = len(situation.steps) - 1
        self.encoder = BoundedEncoder(
            self.signature, _continued(self.signature, situation, further, pure_actions(norms))
        )

    def _kept(self, chosen: Sequence[int]) -> list[Term]:
        return [self.encoder.nowhere(breach(self.norms[index])) for index in chosen]

    def has_plan(self, chosen: Sequence[int]) -> bool:
        return self.script.check(*self._kept(chosen))

    def minimal_core(self, chosen: Sequence[int]) -> list[int]:
        """Of norms that cannot all be kept, a minimal subset that cannot, found by deleting one at a time."""
        needed = list(chosen)
        for index in reversed(chosen):
            rest = [other for other in needed if other != index]
            needed = needed if self.has_plan(rest) else rest
        return needed

    def plan(self, chosen: Sequence[int]) -> Plan:
        """After `has_plan` held: a way to go on that is likely to serve in many other situations too."""
        slots, signature = self.encoder.slots, self.signature
        bounds = {bound for window in signature.footprint.windows for bound in (window.low, window.high or 0)}
        delays = sorted({0, 1, *bounds, *(bound + 1 for bound in bounds)})
        self.script.prefer(self._kept(chosen), self._wishes(chosen, delays))
        steps, moves = list(self.situation.steps), []
        for slot in (slot for slot in slots[self.now + 1 :] if self.script.value(slot.present)):
            step = signature.read_step(slot)
            moves.append(self._move(step, steps, delays))
            steps.append(step)
        return Plan(signature.read_actions(slots[self.now]) - self.situation.steps[-1].actions, tuple(moves))

    def _move(self, step: TraceStep, before: Sequence[TraceStep], delays: list[int]) -> Move:
        """A step, described as far as it can be by the latest steps before it that explain its time and states."""
        earlier = dict(enumerate(before, -self.now))
        anchor = max((at for at, one in earlier.items() if step.time - one.time in delays), default=0)
        copied = {
            name: at
            for at, one in earlier.items()
            for name in self.signature.states
            if one.states.get(name) == step.states.get(name)
        }
        return Move(anchor, step.time - earlier[anchor].time, step.actions, copied, step.states)

    def _wishes(self, chosen: Sequence[int], delays: list[int]) -> Iterator[Term]:
        """What makes a plan general: duties met, few steps, times and states tied to earlier ones, few actions."""
        slots = self.encoder.slots
        further = range(self.now + 1, len(slots))
        # Doing what is not asked for here covers the situations in which it is.
        duties = [self.norms[index] for index in chosen]
        duties += (norm for norm in self.norms if not further or wants_steps([norm]))
        yield from (self.encoder.true(norm.requirement, self.now) for norm in duties[:_MOST_WISHES])
        yield from (smt.not_(slots[at].present) for at in reversed(further))
        for at in (at for at in further if self.script.value(slots[at].present)):
            slot = slots[at]
            for others in ([slots[at - 1]], [slots[self.now]], slots[:at]):
                yield smt.or_(
                    *(smt.eq(slot.time, smt.add(one.time, delay)) for one in others for delay in delays)
                )
                for name, state in slot.states.items():
                    yield smt.or_(*(smt.eq(state.term, one.states[name].term) for one in others))
        yield from (smt.not_(done) for slot in slots[self.now :] for done in slot.actions.values())


def proves_no_plan(prover: Prover, norms: Sequence[Norm], situation: Trace) -> bool:
    """Whether it is proved that every way to go on, however long, violates one of the norms."""
    violations = [breach(norm) for norm in norms]
    reads = joint(map(footprint, violations))
    # Another norm may have let a state be missing. Assuming it present would prove anything.
    missing = (
        state for state in reads.states if any(state.name not in step.states for step in situation.steps)
    )
    mentioned = [*violations, *map(Known, missing)]

    def by_unrolling(further: int) -> bool:
        signature = Signature(Script(prover.session), prover.domain, mentioned)
        slots = _continued(signature, situation, further, {})
        encoder = BoundedEncoder(signature, slots, after=open_end(signature, slots[-1]))
        signature.script.require(*(encoder.nowhere(violation) for violation in violations))
        return signature.script.refutes(effort=HEAVY_EFFORT)

    def by_axioms(strategy: Strategy) -> bool:
        script = proof_script(prover.session)
        signature = Signature(script, prover.domain, mentioned)
        history = SymbolicHistory.free(signature)
        encoder = AxiomaticEncoder(signature, history, weight=strategy.weight)
        script.require(signature.is_role(situation.role))
        for at, step in enumerate(situation.steps):
            past = at + 1 < len(situation.steps)
            same = same_step(history.slot(at), signature.fixed_slot(step), actions=past)
            script.require(encoder.has_step(at), same)
        now = len(situation.steps) - 1
        triggers = situation.steps[now].actions
        script.require(*(done for name, done in history.slot(now).actions.items() if name in triggers))
        script.require(*map(encoder.nowhere, violations))
        if strategy.extremes:
            encoder.name_extremes()
        return script.refutes(effort=LIGHT_EFFORT)

    if by_unrolling(0) or any(map(by_axioms, QUICK_STRATEGIES + THOROUGH_STRATEGIES)):
        return True
    spanned = 2 * reads.reach(prover.domain.whole)[1]
    return any(by_unrolling(int(further)) for further in (reads.steps, spanned) if math.isfinite(further))
