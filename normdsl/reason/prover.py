"""Whether any history makes one formula true at some step while others are true at none."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from normdsl.reason import smt
from normdsl.reason.history import History, Setting
from normdsl.reason.segment import Segment, open_end, optional_slots
from normdsl.reason.shape import is_count, joint, shape
from normdsl.reason.signature import Signature
from normdsl.reason.solver import HEAVY_EFFORT, LIGHT_EFFORT, NoAnswer, Script, Session
from normdsl.reason.tidy import make_plausible, make_tidy, roomier
from normdsl.reason.unbounded import ATTEMPTS, Timeline, Unbounded, proof_script
from normdsl.semantics.core import Node, walk

_SHALLOW = 2
_HARDEST = 6
_MOST_LISTED = 50


class Outcome(enum.Enum):
    EXAMPLE = "there is such a history, and the evaluator agrees"
    NEVER = "it is proved that there is none, of any length"
    CHECKED = "there is none of up to so many steps"
    UNSETTLED = "the solver ran out of time"


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    example: History | None = None
    steps: int = 0

    @property
    def never(self) -> bool:
        return self.outcome is Outcome.NEVER

    @property
    def open(self) -> bool:
        return self.outcome in (Outcome.CHECKED, Outcome.UNSETTLED)


@dataclass(frozen=True)
class Prover:
    setting: Setting
    session: Session

    def find(self, target: Node, avoided: Sequence[Node] = (), *, tidy: bool = False) -> Answer:
        """A history with a step at which `target` is true, and none at which an `avoided` formula is."""
        try:
            return _Question(self, target, avoided).answer(tidy)
        except NoAnswer:
            return Answer(Outcome.UNSETTLED)


def depths(limit: int) -> Iterator[int]:
    """0, 1, 2, 4, 8 and so on, and last the limit."""
    depth = 0
    while depth < limit:
        yield depth
        depth = max(1, 2 * depth)
    yield limit


class _Question:
    def __init__(self, prover: Prover, target: Node, avoided: Sequence[Node]) -> None:
        self.setting, self.session = prover.setting, prover.session
        self.target, self.avoided = target, avoided
        self.formulas = [target, *avoided]
        self.shape = joint(map(shape, self.formulas))

    def answer(self, tidy: bool) -> Answer:
        limit, checked = self._limit(), 0
        for depth in depths(limit):
            if self._refuted_by_stretch(depth, final=depth == limit):
                return Answer(Outcome.NEVER)
            example = self._short_example(depth, make_plausible)
            if example and self._replays(example):
                return Answer(Outcome.EXAMPLE, self._tidied(example, depth) if tidy else example)
            # The evaluator rejects an example that leans on what the solver cannot see into.
            if (example or depth == min(_SHALLOW, limit)) and self._refuted_by_axioms():
                return Answer(Outcome.NEVER)
            if example:
                break
            checked = depth + 1
        return Answer(Outcome.CHECKED, steps=checked)

    def _limit(self) -> int:
        """How many steps to look at on each side: all that the windows span, if that is bounded."""
        own, others = shape(self.target), joint(map(shape, self.avoided))
        needed = 2 * (own.steps + sum(sorted(shape(formula).steps for formula in self.avoided)[-_HARDEST:]))
        spanned = max(own.reach(self.setting.whole)) + 2 * max(others.reach(self.setting.whole))
        if not self.shape.windows:
            return 0
        return max(2 * _SHALLOW, needed, int(spanned) if math.isfinite(spanned) else 0)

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

    def _short_example(self, depth: int, improve: Callable[..., object]) -> History | None:
        segment, _ = self._around(depth, open=False)
        if not segment.script.check():
            return None
        improve(segment.signature, segment.slots, [])
        return segment.signature.history(segment.slots)

    def _replays(self, example: History) -> bool:
        return self.setting.replay([example], self.formulas) == [1] + [0] * len(self.avoided)

    def _tidied(self, example: History, depth: int) -> History:
        neat = self._short_example(depth + roomier(self.setting, example) - len(example.steps), make_tidy)
        return neat if neat and self._replays(neat) else example

    def _refuted_by_stretch(self, depth: int, final: bool) -> bool:
        """Induction: no stretch of steps can hold the first step at which the target is true."""
        segment, place = self._around(depth, open=True)
        if self.avoided:
            segment.script.require(smt.negate(segment.somewhere(self.target, range(place))))
        # At the depth that bounded windows span this is the proof, so only the clock may cut it short.
        decisive = final and math.isfinite(sum(self.shape.reach(self.setting.whole)))
        return segment.script.refutes(effort=0 if decisive else HEAVY_EFFORT)

    def _refuted_by_axioms(self) -> bool:
        if not self.shape.windows:
            return False
        most = min(shape(self.target).steps, _MOST_LISTED)
        listed = {node: most for node in walk(self.target) if is_count(node)}
        attempts = [(generations, thorough, {}) for generations, thorough in ATTEMPTS]
        attempts[1:1] = [(ATTEMPTS[0][0], False, listed)] if listed else []
        return any(self._attempt(*attempt) for attempt in attempts)

    def _attempt(self, generations: int, thorough: bool, listed: dict[Node, int]) -> bool:
        script = proof_script(self.session, generations)
        signature = Signature(script, self.setting, self.formulas)
        history = Unbounded(signature, Timeline.free(signature))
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
