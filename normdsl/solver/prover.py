"""Whether any history makes a *target* formula true at some step, while *avoided* formulas are true at none.

The linter's questions about single norms, and every implication, have this form. The prover deepens a bound k
through 0, 1, 2, 4 and so on, up to a limit that follows from the formulas. At each k it tries, in order:

1. k-induction, which can prove that there is no such history. It unrolls k steps on each side of a step at which the
   target is true, and leaves both ends open, so the base case and the inductive step are one query. The induction
   hypothesis, that the target was false before, is asserted only where there are avoided formulas.
2. Bounded model checking, which can find one. The unrolling is the same, with both ends closed.
3. At k = 2, the axiomatic encoding, which can prove that there is none.
4. At k = 4, explicit-state search of the formulas' automata, which decides the question where it applies.

The evaluator replays every example. If it disagrees, the example rests on something that the encoding leaves open,
and a deeper search would only find it again: the axioms get one try, and otherwise the question stays open.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from normdsl.language.core import Node, walk
from normdsl.solver import smt
from normdsl.solver.axiomatic import (
    QUICK_STRATEGIES,
    THOROUGH_STRATEGIES,
    AxiomaticEncoder,
    Strategy,
    SymbolicHistory,
    proof_script,
)
from normdsl.solver.bmc import BoundedEncoder, open_end, optional_slots
from normdsl.solver.exploration import Exploration
from normdsl.solver.footprint import footprint, is_count, joint
from normdsl.solver.history import Domain, Trace, TraceStep
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, NoAnswer, OutOfTime, Script, Session
from normdsl.solver.signature import Signature
from normdsl.solver.tidy import make_tidy, make_usual, tidy_length

_AXIOMS_DEPTH, _AUTOMATA_DEPTH = 2, 4
# With more than a few premises the search is less deep, so that premises times steps stays near a fixed size.
FEW_PREMISES, _PREMISES_TIMES_STEPS = 5, 64
_MOST_LISTED = 50


class ProofStatus(enum.Enum):
    EXAMPLE = "there is such a history, and the evaluator agrees"
    NEVER = "it is proved that there is none, of any length"
    CHECKED = "there is none of up to so many steps"
    TOO_LARGE = "too many norms bear on the question to put it"
    UNSETTLED = "the solver ran out of time"


@dataclass(frozen=True)
class Answer:
    """With `CHECKED`, `steps` is the length up to which there is no example."""

    status: ProofStatus
    example: Trace | None = None
    steps: int = 0

    @property
    def never(self) -> bool:
        return self.status is ProofStatus.NEVER


@dataclass(frozen=True)
class Prover:
    """Answers questions about the histories of one domain, within one session's budget."""

    domain: Domain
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
        self.domain, self.session = prover.domain, prover.session
        self.target, self.avoided, self.usual = target, avoided, usual
        self.formulas = [target, *avoided]
        self.footprint = joint(map(footprint, self.formulas))
        self.many_premises = len(avoided) > FEW_PREMISES

    def answer(self, tidy: bool) -> Answer:
        limit, checked = self._limit(), 0
        for depth in depths(limit):
            if self._refuted_by_induction(depth, final=depth == limit):
                return Answer(ProofStatus.NEVER)
            example = self._bounded_example(depth, tidy=False)
            if example and self._replays(example):
                return Answer(ProofStatus.EXAMPLE, self._tidied(example, depth) if tidy else example)
            if (example or depth == _AXIOMS_DEPTH) and self._refuted_by_axioms():
                return Answer(ProofStatus.NEVER)
            if example:
                break
            checked = depth + 1
            if (
                depth == _AUTOMATA_DEPTH
                and not self.many_premises
                and (answer := self._decided_by_automata())
            ):
                return answer
        return Answer(ProofStatus.CHECKED, steps=checked)

    def _decided_by_automata(self) -> Answer | None:
        try:
            example = Exploration(self.domain, self.session, self.formulas).example()
        except OutOfTime:
            raise
        except NoAnswer:
            return None
        if example is None:
            return Answer(ProofStatus.NEVER)
        return Answer(ProofStatus.EXAMPLE, example) if self._replays(example) else None

    def _limit(self) -> int:
        """How many steps to look at on each side: all that the windows span, if that is bounded."""
        if not self.footprint.windows:
            return 0
        own, others = footprint(self.target), joint(map(footprint, self.avoided))
        if self.many_premises:
            affordable = self.session.scaled(_PREMISES_TIMES_STEPS) // len(self.avoided)
            return max(_AXIOMS_DEPTH, 2 * own.steps, affordable)
        spanned = max(own.reach(self.domain.whole)) + 2 * max(others.reach(self.domain.whole))
        return max(_AUTOMATA_DEPTH, 2 * self.footprint.steps, int(spanned) if math.isfinite(spanned) else 0)

    def _unrolled(self, depth: int, *, open: bool) -> tuple[BoundedEncoder, int]:
        """The target's step with up to `depth` steps on each side that a formula looks at, and its index."""
        signature = Signature(Script(self.session), self.domain, self.formulas)
        past = optional_slots(signature, depth if self.footprint.looks_back else 0)[::-1]
        slots = [*past, signature.free_slot(smt.TRUE)]
        slots += optional_slots(signature, depth if self.footprint.looks_ahead else 0)
        before, after = (open_end(signature, slots[end]) if open else smt.FALSE for end in (0, -1))
        encoder = BoundedEncoder(signature, slots, before=before, after=after)
        signature.script.require(signature.in_order(slots), encoder.true(self.target, len(past)))
        signature.script.require(*(encoder.nowhere(formula) for formula in self.avoided))
        return encoder, len(past)

    def _bounded_example(self, depth: int, *, tidy: bool) -> Trace | None:
        encoder, _ = self._unrolled(depth, open=False)
        signature, slots = encoder.signature, encoder.slots
        if not encoder.script.check():
            return None
        if tidy:
            make_tidy(signature, slots, [])
        else:
            make_usual(signature, slots, self.usual)
        return signature.read_trace(slots, self.usual)

    def _replays(self, example: Trace) -> bool:
        """Whether the evaluator agrees that the target is true in an example, and no avoided formula is."""
        expected = [1] + [0] * len(self.avoided)
        return example.fits_a_log and self.domain.replay([example], self.formulas) == expected

    def _tidied(self, example: Trace, depth: int) -> Trace:
        neat = self._bounded_example(
            depth + tidy_length(self.domain, example) - len(example.steps), tidy=True
        )
        return neat if neat and self._replays(neat) else example

    def _refuted_by_induction(self, depth: int, final: bool) -> bool:
        """Whether no run of consecutive steps can surround the first step at which the target is true."""
        encoder, centre = self._unrolled(depth, open=True)
        if self.avoided:
            encoder.script.require(encoder.nowhere(self.target, range(centre)))
        # At the depth that bounded windows span this is the proof, so only the clock may cut it short.
        decisive = (
            final and not self.many_premises and math.isfinite(sum(self.footprint.reach(self.domain.whole)))
        )
        return encoder.script.refutes(effort=0 if decisive else HEAVY_EFFORT)

    def _refuted_by_axioms(self) -> bool:
        if not self.footprint.windows:
            return False
        if any(map(self._refuted_with, QUICK_STRATEGIES)):
            return True
        if self.many_premises:
            return False
        most = min(footprint(self.target).steps, _MOST_LISTED)
        listed = {node: most for node in walk(self.target) if is_count(node)}
        if listed and any(self._refuted_with(strategy, listed) for strategy in QUICK_STRATEGIES):
            return True
        return any(map(self._refuted_with, THOROUGH_STRATEGIES))

    def _refuted_with(self, strategy: Strategy, listed: Mapping[Node, int] | None = None) -> bool:
        script = proof_script(self.session)
        signature = Signature(script, self.domain, self.formulas)
        encoder = AxiomaticEncoder(
            signature, SymbolicHistory.free(signature), weight=strategy.weight, listed=listed
        )
        first = script.fresh("Int")
        script.require(encoder.has_step(first), encoder.true(self.target, first))
        for formula in self.avoided:
            script.require(encoder.nowhere(formula))
        if not listed:
            # The induction hypothesis. With listed counts, it would list more steps at each listed one.
            script.require(
                encoder.everywhere(lambda at: smt.implies(encoder.true(self.target, at), smt.le(first, at)))
            )
        if strategy.extremes:
            encoder.name_extremes()
        return script.refutes(effort=HEAVY_EFFORT if listed else LIGHT_EFFORT)
