"""Whether any history makes one formula true at some step while others are true at none."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from normdsl.language.core import Node, walk
from normdsl.solver import smt
from normdsl.solver.axiomatic import ATTEMPTS, SymbolicHistory, Unbounded, proof_script
from normdsl.solver.bmc import Segment, open_end, optional_slots
from normdsl.solver.exploration import Exploration
from normdsl.solver.footprint import footprint, is_count, joint
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, NoAnswer, OutOfTime, Script, Session
from normdsl.solver.signature import Signature
from normdsl.solver.tidy import make_tidy, make_usual, roomier

_SHALLOW = 2
# More than a few premises are searched less deep, so that premises times steps stays near a fixed size.
FEW, _CROWD_SIZE = 5, 64
_MOST_LISTED = 50


class ProofStatus(enum.Enum):
    EXAMPLE = "there is such a history, and the evaluator agrees"
    NEVER = "it is proved that there is none, of any length"
    CHECKED = "there is none of up to so many steps"
    TANGLED = "too many norms bear on the question to put it"
    UNSETTLED = "the solver ran out of time"


@dataclass(frozen=True)
class Answer:
    outcome: ProofStatus
    example: Trace | None = None
    steps: int = 0

    @property
    def never(self) -> bool:
        return self.outcome is ProofStatus.NEVER


@dataclass(frozen=True)
class Prover:
    setting: Domain
    session: Session

    def find(
        self,
        target: Node,
        avoided: Sequence[Node] = (),
        *,
        tidy: bool = False,
        usual: TraceStep | None = None,
    ) -> Answer:
        """A history with a step at which `target` is true, and none at which an `avoided` formula is.

        A `tidy` one is easy to read. Otherwise its steps are like the `usual` one, where they can be.
        """
        try:
            return _Question(self, target, avoided, None if tidy else usual).answer(tidy)
        except NoAnswer:
            return Answer(ProofStatus.UNSETTLED)


def depths(limit: int) -> Iterator[int]:
    """0, 1, 2, 4, 8 and so on, and last the limit."""
    depth = 0
    while depth < limit:
        yield depth
        depth = max(1, 2 * depth)
    yield limit


class _Question:
    def __init__(
        self, prover: Prover, target: Node, avoided: Sequence[Node], usual: TraceStep | None
    ) -> None:
        self.setting, self.session = prover.setting, prover.session
        self.target, self.avoided, self.usual = target, avoided, usual
        self.formulas = [target, *avoided]
        self.shape = joint(map(footprint, self.formulas))

    def answer(self, tidy: bool) -> Answer:
        limit, checked = self._limit(), 0
        for depth in depths(limit):
            if self._refuted_by_stretch(depth, final=depth == limit):
                return Answer(ProofStatus.NEVER)
            example = self._short_example(depth, tidy=False)
            if example and self._replays(example):
                return Answer(ProofStatus.EXAMPLE, self._tidied(example, depth) if tidy else example)
            # The evaluator rejects an example that leans on what the solver cannot see into.
            if (example or depth == min(_SHALLOW, limit)) and self._refuted_by_axioms():
                return Answer(ProofStatus.NEVER)
            if example:
                break
            checked = depth + 1
            if depth == 2 * _SHALLOW and len(self.avoided) <= FEW and (answer := self._explored()):
                return answer
        return Answer(ProofStatus.CHECKED, steps=checked)

    def _explored(self) -> Answer | None:
        try:
            example = Exploration(self.setting, self.session, self.formulas).example()
        except OutOfTime:
            raise
        except NoAnswer:
            return None
        if example is None:
            return Answer(ProofStatus.NEVER)
        return Answer(ProofStatus.EXAMPLE, example) if self._replays(example) else None

    def _limit(self) -> int:
        """How many steps to look at on each side: all that the windows span, if that is bounded."""
        if not self.shape.windows:
            return 0
        own, others = footprint(self.target), joint(map(footprint, self.avoided))
        if len(self.avoided) > FEW:
            return max(_SHALLOW, 2 * own.steps, _CROWD_SIZE // len(self.avoided))
        spanned = max(own.reach(self.setting.whole)) + 2 * max(others.reach(self.setting.whole))
        return max(2 * _SHALLOW, 2 * self.shape.steps, int(spanned) if math.isfinite(spanned) else 0)

    def _around(self, depth: int, *, open: bool) -> tuple[Segment, int]:
        """The target's step with up to so many on each side that matters, and its place among them."""
        signature = Signature(Script(self.session), self.setting, self.formulas)
        past = optional_slots(signature, depth if self.shape.looks_back else 0)[::-1]
        slots = [*past, signature.free_slot(smt.YES)]
        slots += optional_slots(signature, depth if self.shape.looks_ahead else 0)
        before, after = (open_end(signature, slots[end]) if open else smt.NO for end in (0, -1))
        segment = Segment(signature, slots, before=before, after=after)
        signature.script.require(signature.in_order(slots), segment.true(self.target, len(past)))
        signature.script.require(*(smt.negate(segment.somewhere(formula)) for formula in self.avoided))
        return segment, len(past)

    def _short_example(self, depth: int, *, tidy: bool) -> Trace | None:
        segment, _ = self._around(depth, open=False)
        signature, slots = segment.signature, segment.slots
        if not segment.script.check():
            return None
        if tidy:
            make_tidy(signature, slots, [])
        else:
            make_usual(signature, slots, self.usual)
        return signature.history(slots, self.usual)

    def _replays(self, example: Trace) -> bool:
        expected = [1] + [0] * len(self.avoided)
        return example.fits_a_log and self.setting.replay([example], self.formulas) == expected

    def _tidied(self, example: Trace, depth: int) -> Trace:
        neat = self._short_example(depth + roomier(self.setting, example) - len(example.steps), tidy=True)
        return neat if neat and self._replays(neat) else example

    def _refuted_by_stretch(self, depth: int, final: bool) -> bool:
        """Induction: no stretch of steps can hold the first step at which the target is true."""
        segment, place = self._around(depth, open=True)
        if self.avoided:
            segment.script.require(smt.negate(segment.somewhere(self.target, range(place))))
        # At the depth that bounded windows span this is the proof, so only the clock may cut it short.
        decisive = (
            final and len(self.avoided) <= FEW and math.isfinite(sum(self.shape.reach(self.setting.whole)))
        )
        return segment.script.refutes(effort=0 if decisive else HEAVY_EFFORT)

    def _refuted_by_axioms(self) -> bool:
        if not self.shape.windows:
            return False
        most = min(footprint(self.target).steps, _MOST_LISTED)
        listed = {node: most for node in walk(self.target) if is_count(node)}
        attempts: list[tuple[int, bool, dict[Node, int]]] = [
            (weight, thorough, {}) for weight, thorough in ATTEMPTS
        ]
        attempts[2:2] = [(weight, False, listed) for weight, _ in ATTEMPTS[:2] if listed]
        return any(self._attempt(*attempt) for attempt in attempts[: 2 if len(self.avoided) > FEW else None])

    def _attempt(self, weight: int, thorough: bool, listed: dict[Node, int]) -> bool:
        script = proof_script(self.session)
        signature = Signature(script, self.setting, self.formulas)
        history = Unbounded(signature, SymbolicHistory.free(signature), weight=weight)
        history.listed = listed
        at = script.fresh("Int")
        script.require(history.step(at), history.true(self.target, at))
        for formula in self.avoided:
            script.require(history.everywhere(smt.negate(history.true(formula, "j"))))
        if not listed:
            # Induction. With counts, it would list more steps at each listed one.
            script.require(history.everywhere(smt.implies(history.true(self.target, "j"), f"(<= {at} j)")))
        if thorough:
            history.name_extremes()
        return script.refutes(effort=HEAVY_EFFORT if listed else LIGHT_EFFORT)
