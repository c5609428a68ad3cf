"""The world's side of a conflict: a situation in which each of some plans breaks one of the chosen norms.

A situation is a history that has broken none of the chosen norms, and the time and states of one more step.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from normdsl.language.core import Node
from normdsl.solver import smt
from normdsl.solver.axiomatic import SymbolicHistory, Unbounded, proof_script, same_step
from normdsl.solver.bmc import Segment, open_end, optional_slots
from normdsl.solver.cegis.verifier import Continuation
from normdsl.solver.footprint import footprint
from normdsl.solver.history import Trace
from normdsl.solver.prover import Prover
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, Script
from normdsl.solver.signature import Signature
from normdsl.solver.smt import NO, YES
from normdsl.solver.tidy import has_dense_model, make_tidy


@dataclass
class Lessons:
    """What a search has learnt. Norms are given by their places.

    `reported` sets need not be found again. A `fragile` norm can be past saving on its own, so it takes part
    in a conflict only where it is not; its value is how many further steps saving it may take.
    """

    plans: list[Continuation] = field(default_factory=list)
    reported: list[Sequence[int]] = field(default_factory=list)
    fragile: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.plans) + len(self.reported) + len(self.fragile)


def _not_reported(chosen: Sequence[str], reported: Iterable[Sequence[int]]) -> str:
    return smt.both(*(smt.negate(smt.both(*(chosen[place] for place in places))) for places in reported))


class Situations:
    """Those with up to `depth` earlier steps or, if `open`, with any number, of which so many are seen.

    The open form is for proofs, and needs a depth that holds every step whose verdict may still be pending.
    """

    def __init__(self, prover: Prover, violations: Sequence[Node], depth: int, *, open: bool = False) -> None:
        self.violations = violations
        self.script = Script(prover.session)
        self.signature = signature = Signature(self.script, prover.setting, violations)
        self.open = open
        self.past = optional_slots(signature, depth)[::-1]
        self.now = signature.free_slot(YES, dict.fromkeys(signature.actions, False))
        self.slots = [*self.past, self.now]
        before = open_end(signature, self.slots[0]) if open else NO
        self.so_far = Segment(signature, self.past, before=before, end=self.now.time)
        self.chosen = [self.script.fresh("Bool") for _ in violations]
        self._taught = Lessons()
        self.script.require(signature.in_order(self.slots))
        for chosen, violation in zip(self.chosen, violations, strict=True):
            self.script.require(smt.implies(chosen, smt.negate(self.so_far.somewhere(violation))))

    def teach(self, lessons: Lessons) -> None:
        signature, taught = self.signature, self._taught
        for plan in lessons.plans[len(taught.plans) :]:
            steps = plan.slots(signature, self.now, lambda back: self.slots[max(0, len(self.past) - back)])
            going_on = Segment(signature, self.past + steps, before=self.so_far.before, trunk=self.so_far)
            broken = (
                smt.both(chosen, self._broken(going_on, place)) for place, chosen in enumerate(self.chosen)
            )
            self.script.require(smt.either(*broken))
        self.script.require(_not_reported(self.chosen, lessons.reported[len(taught.reported) :]))
        for place, further in lessons.fragile.items() - taught.fragile.items():
            slots = [*self.past, replace(self.now, actions=signature.free_actions())]
            slots += optional_slots(signature, further)
            after = open_end(signature, slots[-1]) if self.open else NO
            alone = Segment(signature, slots, before=self.so_far.before, after=after, trunk=self.so_far)
            kept = smt.negate(self._broken(alone, place))
            self.script.require(signature.in_order(slots), smt.implies(self.chosen[place], kept))
        self._taught = Lessons(list(lessons.plans), list(lessons.reported), dict(lessons.fragile))

    def _broken(self, going_on: Segment, place: int) -> str:
        violation = self.violations[place]
        pending = min(len(self.past), footprint(violation).reach(going_on.whole)[1])
        return going_on.somewhere(violation, range(len(self.past) - int(pending), len(going_on.slots)))

    def find(self, most: int, *, tidy: bool, effort: int) -> tuple[Trace, list[int]] | None:
        """A situation, with at most so many chosen norms."""
        few = f"((_ at-most {most}) {' '.join(self.chosen)})" if most < len(self.chosen) else YES
        if not (has_dense_model(self.signature, self.slots, few) or self.script.check(few, effort=effort)):
            return None
        if tidy:
            make_tidy(self.signature, self.slots, [few])
        chosen = [place for place, name in enumerate(self.chosen) if self.script.value(name)]
        return self.signature.history(self.slots), chosen


def none_by_stretch(prover: Prover, violations: Sequence[Node], lessons: Lessons, depth: int) -> bool:
    """Whether the last steps of a history prove that one of the plans always serves."""
    if any(footprint(violation).reach(prover.setting.whole)[1] > depth for violation in violations):
        return False
    situations = Situations(prover, violations, depth, open=True)
    situations.teach(lessons)
    return situations.script.refutes(effort=HEAVY_EFFORT)


def none_by_axioms(prover: Prover, violations: Sequence[Node], lessons: Lessons) -> bool:
    """Whether it is proved that one of the plans serves after a history of any length."""
    script = proof_script(prover.session)
    signature = Signature(script, prover.setting, violations)
    timeline = SymbolicHistory.free(signature)
    length = timeline.length
    now = timeline.slot(length)
    so_far = Unbounded(signature, timeline, end=now.time)
    chosen = [script.fresh("Bool") for _ in violations]
    script.require(f"(>= {length} 0)", _not_reported(chosen, lessons.reported))
    for name, violation in zip(chosen, violations, strict=True):
        script.require(so_far.everywhere(smt.implies(name, smt.negate(so_far.true(violation, "j")))))
    for plan in lessons.plans:
        steps = plan.slots(signature, now, lambda back: timeline.slot(f"(- {length} {back})"))
        going_on = Unbounded(signature, timeline.followed_by(script, steps), trunk=so_far)
        at = script.fresh("Int")
        script.require(
            *(going_on.step(one) for one in (at, *(f"(+ {length} {k})" for k in range(len(steps)))))
        )
        script.require(
            smt.either(
                *(smt.both(x, going_on.true(one, at)) for x, one in zip(chosen, violations, strict=True))
            )
        )
    for place in lessons.fragile:
        own = SymbolicHistory.free(signature, timeline.named)
        alone = Unbounded(signature, own, trunk=so_far)
        script.require(so_far.everywhere(same_step(own.slot("j"), timeline.slot("j"))))
        alone.name_extremes()
        script.require(alone.step(length), same_step(own.slot(length), now, actions=False))
        script.require(
            alone.everywhere(smt.implies(chosen[place], smt.negate(alone.true(violations[place], "j"))))
        )
    return script.refutes(effort=2 * LIGHT_EFFORT)
