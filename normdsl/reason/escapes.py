"""The agent's side of a conflict: from one situation, is there a way to go on that keeps some norms?"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from normdsl.reason import smt
from normdsl.reason.history import History, Reading
from normdsl.reason.links import best_choices
from normdsl.reason.prover import Prover
from normdsl.reason.segment import Segment, open_end, optional_slots
from normdsl.reason.shape import breach, joint, shape
from normdsl.reason.signature import Signature, Slot
from normdsl.reason.smt import NO, YES
from normdsl.reason.solver import HEAVY_EFFORT, LIGHT_EFFORT, Script
from normdsl.reason.unbounded import ATTEMPTS, Timeline, Unbounded, proof_script, same_step
from normdsl.semantics.model import Norm

_MOST_WISHES = 30


@dataclass(frozen=True)
class Move:
    """A further step, `delay` after the step that is `anchor` steps from the present one.

    The states that it does not list are as they are at present.
    """

    anchor: int
    delay: int
    actions: frozenset[str]
    states: Mapping[str, Reading | None]


@dataclass(frozen=True)
class Plan:
    """A way to go on that makes sense in any situation: the present step's actions, and further steps."""

    actions: frozenset[str]
    moves: tuple[Move, ...] = ()

    def slots(self, signature: Signature, now: Slot, time_back: Callable[[int], str]) -> list[Slot]:
        """The steps from the present one on. `time_back(k)` is the time k steps before it."""
        slots = [replace(now, actions=signature.fixed_actions(self.actions))]
        for move in self.moves:
            anchor = slots[move.anchor].time if move.anchor >= 0 else time_back(-move.anchor)
            wanted, earliest = (
                f"(+ {anchor} {move.delay})",
                f"(+ {slots[-1].time} {int(signature.setting.whole)})",
            )
            time = signature.script.share(f"(ite (< {wanted} {earliest}) {earliest} {wanted})", "Int")
            given = signature.fixed_states(
                {name: value for name, value in move.states.items() if value is not None}
            )
            states = {name: (given if name in move.states else now.states)[name] for name in now.states}
            for name in (name for name, state in signature.states.items() if state.carried):
                states[name] = states[name]._replace(
                    known=smt.either(states[name].known, slots[-1].states[name].known)
                )
            slots.append(Slot(YES, time, signature.fixed_actions(move.actions), states))
        return slots


def _going_on(signature: Signature, situation: History, further: int, fixed: dict[str, bool]) -> list[Slot]:
    """A situation's steps, the last with its actions still to choose, and up to so many more."""
    slots = [signature.fixed_slot(step) for step in situation.steps]
    slots[-1] = replace(slots[-1], actions=signature.free_actions(fixed))
    slots += optional_slots(signature, further, fixed)
    signature.script.require(signature.in_order(slots), signature.is_role(situation.role))
    return slots


class Escapes:
    """The ways to go on with at most `further` steps after the present one."""

    def __init__(self, prover: Prover, norms: Sequence[Norm], situation: History, further: int) -> None:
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

    def plan(self, chosen: Sequence[int]) -> Plan:
        """After `exist` held: a way to go on that is likely to serve in many other situations too."""
        slots, signature = self.segment.slots, self.signature
        further = range(self.now + 1, len(slots))
        bounds = {bound for window in signature.shape.windows for bound in (window.low, window.high or 0)}
        delays = sorted({0, 1, *bounds, *(bound + 1 for bound in bounds)})
        # Meeting what is not asked for here covers the situations in which it is.
        wishes = [self.segment.true(norm.requirement, self.now) for norm in self.norms[:_MOST_WISHES]]
        wishes += (smt.negate(slots[at].present) for at in reversed(further))
        for at in further:
            for anchors in ([at - 1], [self.now], range(at)):
                times = (
                    f"(= {slots[at].time} (+ {slots[one].time} {delay}))"
                    for one in anchors
                    for delay in delays
                )
                wishes.append(smt.either(*times))
            wishes += (
                f"(= {state.text} {slots[self.now].states[name].text})"
                for name, state in slots[at].states.items()
            )
        self.script.prefer(self._kept(chosen), wishes)
        steps = [
            *self.situation.steps,
            *(signature.moment(slots[at]) for at in further if self.script.value(slots[at].present)),
        ]
        now, moves = steps[self.now], []
        for at in range(self.now + 1, len(steps)):
            step = steps[at]
            fitting = (one for one in reversed(range(at)) if step.time - steps[one].time in delays)
            anchor = next(fitting, self.now)
            changed = {
                name: step.states.get(name)
                for name in signature.states
                if step.states.get(name) != now.states.get(name)
            }
            moves.append(Move(anchor - self.now, step.time - steps[anchor].time, step.actions, changed))
        return Plan(signature.done(slots[self.now]), tuple(moves))


def doomed(prover: Prover, norms: Sequence[Norm], situation: History) -> bool:
    """Whether it is proved that every way to go on, however long, violates one of the norms."""
    violations = [breach(norm) for norm in norms]

    def by_stretch(further: int) -> bool:
        signature = Signature(Script(prover.session), prover.setting, violations)
        slots = _going_on(signature, situation, further, {})
        segment = Segment(signature, slots, before=NO, after=open_end(signature, slots[-1]))
        signature.script.require(*(smt.negate(segment.somewhere(violation)) for violation in violations))
        return signature.script.refutes(effort=HEAVY_EFFORT)

    def by_axioms(generations: int, thorough: bool) -> bool:
        script = proof_script(prover.session, generations)
        signature = Signature(script, prover.setting, violations)
        history = Unbounded(signature, Timeline.free(signature))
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
    outline = joint(map(shape, violations))
    spanned = 2 * outline.reach(prover.setting.whole)[1]
    return any(by_stretch(int(further)) for further in (outline.steps, spanned) if math.isfinite(further))
