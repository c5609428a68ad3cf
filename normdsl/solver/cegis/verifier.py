"""The agent's side of a conflict: from one situation, is there a way to go on that keeps some norms?"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from normdsl.language.core import Known
from normdsl.language.model import Norm
from normdsl.solver import smt
from normdsl.solver.axiomatic import ATTEMPTS, SymbolicHistory, Unbounded, proof_script, same_step
from normdsl.solver.bmc import Segment, open_end, optional_slots
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.history import Reading, Trace
from normdsl.solver.polarity import best_choices, wants_steps
from normdsl.solver.prover import Prover
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, Script
from normdsl.solver.signature import Signature, Slot
from normdsl.solver.smt import NO, YES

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
class Continuation:
    """A way to go on that makes sense in any situation: the present step's actions, and further steps."""

    actions: frozenset[str]
    moves: tuple[Move, ...] = ()

    def slots(self, signature: Signature, now: Slot, back: Callable[[int], Slot]) -> list[Slot]:
        """The steps from the present one on. `back(k)` is the step k before it."""
        slots = [replace(now, actions=signature.fixed_actions(self.actions))]

        def step(offset: int) -> Slot:
            return slots[offset] if offset >= 0 else back(-offset)

        for move in self.moves:
            wanted = f"(+ {step(move.anchor).time} {move.delay})"
            earliest = f"(+ {slots[-1].time} {int(signature.setting.whole)})"
            time = signature.script.share(f"(ite (< {wanted} {earliest}) {earliest} {wanted})", "Int")
            states = signature.fixed_states(move.given)
            states |= {name: step(offset).states[name] for name, offset in move.copied.items()}
            for name in (name for name, state in signature.states.items() if state.carried):
                known = smt.either(states[name].known, slots[-1].states[name].known)
                states[name] = states[name]._replace(known=known)
            slots.append(Slot(YES, time, signature.fixed_actions(move.actions), states))
        return slots


def _going_on(signature: Signature, situation: Trace, further: int, fixed: dict[str, bool]) -> list[Slot]:
    """A situation's steps, the last with its actions still to choose, and up to so many more."""
    slots = [signature.fixed_slot(step) for step in situation.steps]
    slots[-1] = replace(slots[-1], actions=signature.free_actions(fixed))
    slots += optional_slots(signature, further, fixed)
    signature.script.require(signature.in_order(slots), signature.is_role(situation.role))
    return slots


class Escapes:
    """The ways to go on with at most `further` steps after the present one."""

    def __init__(self, prover: Prover, norms: Sequence[Norm], situation: Trace, further: int) -> None:
        self.norms, self.situation = norms, situation
        self.script = Script(prover.session)
        self.signature = Signature(
            self.script, prover.setting, [part for norm in norms for part in norm.formulas]
        )
        self.now = len(situation.steps) - 1
        self.segment = Segment(
            self.signature, _going_on(self.signature, situation, further, best_choices(norms))
        )

    def _kept(self, chosen: Sequence[int]) -> list[str]:
        return [smt.negate(self.segment.somewhere(breach(self.norms[place]))) for place in chosen]

    def exist(self, chosen: Sequence[int]) -> bool:
        return self.script.check(*self._kept(chosen))

    def core(self, chosen: Sequence[int]) -> list[int]:
        """Of norms that cannot all be kept, some that still cannot, though without any one the rest can."""
        needed = list(chosen)
        for place in reversed(chosen):
            rest = [other for other in needed if other != place]
            needed = needed if self.exist(rest) else rest
        return needed

    def plan(self, chosen: Sequence[int]) -> Continuation:
        """After `exist` held: a way to go on that is likely to serve in many other situations too."""
        slots, signature = self.segment.slots, self.signature
        bounds = {bound for window in signature.shape.windows for bound in (window.low, window.high or 0)}
        delays = sorted({0, 1, *bounds, *(bound + 1 for bound in bounds)})
        self.script.prefer(self._kept(chosen), self._wishes(chosen, delays))
        steps, moves = list(self.situation.steps), []
        for slot in (slot for slot in slots[self.now + 1 :] if self.script.value(slot.present)):
            step = signature.moment(slot)
            earlier = {place - self.now: steps[place] for place in range(len(steps))}
            anchor = max((at for at, one in earlier.items() if step.time - one.time in delays), default=0)
            copied = {
                name: at
                for at, one in earlier.items()
                for name in signature.states
                if one.states.get(name) == step.states.get(name)
            }
            moves.append(Move(anchor, step.time - earlier[anchor].time, step.actions, copied, step.states))
            steps.append(step)
        return Continuation(signature.done(slots[self.now]), tuple(moves))

    def _wishes(self, chosen: Sequence[int], delays: list[int]) -> Iterator[str]:
        slots = self.segment.slots
        further = range(self.now + 1, len(slots))
        # Doing what is not asked for here covers the situations in which it is.
        duties = [self.norms[place] for place in chosen]
        duties += (norm for norm in self.norms if not further or wants_steps([norm]))
        yield from (self.segment.true(norm.requirement, self.now) for norm in duties[:_MOST_WISHES])
        yield from (smt.negate(slots[at].present) for at in reversed(further))
        for at in (at for at in further if self.script.value(slots[at].present)):
            slot = slots[at]
            for others in ([slots[at - 1]], [slots[self.now]], slots[:at]):
                yield smt.either(
                    *(f"(= {slot.time} (+ {one.time} {delay}))" for one in others for delay in delays)
                )
                for name, state in slot.states.items():
                    yield smt.either(*(f"(= {state.text} {one.states[name].text})" for one in others))
        yield from (smt.negate(done) for slot in slots[self.now :] for done in slot.actions.values())


def doomed(prover: Prover, norms: Sequence[Norm], situation: Trace) -> bool:
    """Whether it is proved that every way to go on, however long, violates one of the norms."""
    violations = [breach(norm) for norm in norms]
    outline = joint(map(footprint, violations))
    # Another norm may have let a state be missing. Assuming it present would prove anything.
    missing = (
        state for state in outline.states if any(state.name not in step.states for step in situation.steps)
    )
    mentioned = [*violations, *map(Known, missing)]

    def by_stretch(further: int) -> bool:
        signature = Signature(Script(prover.session), prover.setting, mentioned)
        slots = _going_on(signature, situation, further, {})
        segment = Segment(signature, slots, before=NO, after=open_end(signature, slots[-1]))
        signature.script.require(*(smt.negate(segment.somewhere(violation)) for violation in violations))
        return signature.script.refutes(effort=HEAVY_EFFORT)

    def by_axioms(weight: int, thorough: bool) -> bool:
        script = proof_script(prover.session)
        signature = Signature(script, prover.setting, mentioned)
        history = Unbounded(signature, SymbolicHistory.free(signature), weight=weight)
        script.require(signature.is_role(situation.role))
        for at, step in enumerate(situation.steps):
            past = at + 1 < len(situation.steps)
            same = same_step(history.timeline.slot(str(at)), signature.fixed_slot(step), actions=past)
            script.require(history.step(str(at)), same)
        script.require(*(history.everywhere(smt.negate(history.true(one, "j"))) for one in violations))
        if thorough:
            history.name_extremes()
        return script.refutes(effort=LIGHT_EFFORT)

    if by_stretch(0) or any(by_axioms(*attempt) for attempt in ATTEMPTS):
        return True
    spanned = 2 * outline.reach(prover.setting.whole)[1]
    return any(by_stretch(int(further)) for further in (outline.steps, spanned) if math.isfinite(further))
