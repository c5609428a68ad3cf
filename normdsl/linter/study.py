"""What the solver has to say about norms that read the same histories. Rules share its answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

from normdsl.diagnostics import counted
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Clock, Norm, fold
from normdsl.linter.conflicts import ConflictList
from normdsl.linter.finding import Finding, Witness, about
from normdsl.solver.cegis.search import ConflictReport
from normdsl.solver.exploration import has_finite_states
from normdsl.solver.footprint import breach, footprint
from normdsl.solver.history import Trace
from normdsl.solver.implication import Implication, implied_by_one
from normdsl.solver.prover import Answer, ProofStatus, Prover
from normdsl.solver.space import Space, clock_of

_PATIENCE = "give it longer with `--timeout`, or lint fewer norms with `--space`"
_SEEN = Answer(ProofStatus.EXAMPLE)


class Study(Space):
    """The solver's answers about a space, each worked out when a rule first asks for it.

    Norms are given by their indices. An answer of `EXAMPLE` has no history if a sample settled the question.
    """

    def __init__(self, prover: Prover, norms: Sequence[Norm], excluded: Sequence[Node] = ()) -> None:
        super().__init__(prover, norms, excluded)
        self.indices = range(len(norms))

    def at(self, *indices: int) -> list[Norm]:
        return [self.norms[index] for index in indices]

    def witness(self, history: Trace | None, norms: Sequence[Norm]) -> Witness | None:
        """A history as the rows of a log, to be shown with a finding about some norms."""
        if history is None:
            return None
        domain, groupings = self.prover.domain, [norm.per for norm in norms if norm.per]
        read = {state.name for norm in norms for state in footprint(breach(norm)).states}
        role = ["role"] if any(breach(norm).contains([core.Role]) for norm in norms) else []
        columns = role + [state.column for name, state in domain.vocabulary.states.items() if name in read]
        unread = [column for column in groupings if fold(column) not in map(fold, columns)]
        witness = Witness(row | dict.fromkeys(unread, row["agent"]) for row in domain.rows(history))
        witness.columns = columns
        return witness

    @cached_property
    def violable(self) -> list[Answer]:
        """For each norm, whether any history violates it."""
        answers = [
            _SEEN if self.broken[index] else self.find(self.violations[index]) for index in self.indices
        ]
        self.see([answer.example for answer in answers if answer.example])
        return answers

    @cached_property
    def applicable(self) -> list[Answer]:
        """For each norm, whether any history makes its condition true."""
        pairs = zip(self.norms, self.violable, strict=True)
        return [
            _SEEN if answer.status is ProofStatus.EXAMPLE else self.find(norm.condition)
            for norm, answer in pairs
        ]

    @cached_property
    def violated(self) -> list[int]:
        """The norms that some history is known to violate or, being opaque, are not proved to always hold."""
        return [
            index
            for index, answer in enumerate(self.violable)
            if answer.status is ProofStatus.EXAMPLE or (index in self.opaque and not answer.never)
        ]

    @cached_property
    def satisfiable(self) -> dict[int, Answer]:
        """Whether a step at which a norm applies can be satisfied, excused or repaired."""
        met = [
            build.all_of([norm.condition, build.any_of([norm.requirement, norm.unless, norm.otherwise])])
            for norm in self.norms
        ]
        seen = self.sampled(met)
        return {index: _SEEN if index in seen else self.find(met[index]) for index in self.violated}

    @cached_property
    def keepable(self) -> dict[int, Answer]:
        """Whether any history at all keeps a norm."""
        return {
            index: _SEEN
            if 0 < self.broken[index].bit_count() < len(self.seen)
            else self.find(core.TRUE, [index])
            for index in self.violated
        }

    @cached_property
    def sensible(self) -> list[int]:
        """The norms worth comparing. One that always holds follows from all, and an impossible one clashes with all."""
        return [
            index
            for index in self.violated
            if not self.keepable[index].never
            and (not self.satisfiable[index].never or "impossible" in self.norms[index].allow)
        ]

    @cached_property
    def implications(self) -> list[Implication]:
        """The claims that one norm implies another, which are proved or at least not refuted."""
        return implied_by_one(self, self.sensible)

    @cached_property
    def original(self) -> dict[int, int]:
        """For each norm that is equivalent to an earlier one, the earliest."""
        proved = {(claim.conclusion, claim.premises[0]) for claim in self.implications if claim.answer.never}
        mutual = sorted((pair for pair in proved if pair[1] < pair[0] and pair[::-1] in proved), reverse=True)
        return dict(mutual)

    @cached_property
    def conflicts(self) -> list[ConflictReport]:
        """What was found in each norm that could conflict with itself, and in each group that could."""
        clear = [index for index in self.sensible if index not in self.opaque]
        return ConflictList(self, clear, lambda: self.implications).reports()


def left_open(norms: Sequence[Norm], answer: Answer, question: str, absent: str) -> list[Finding]:
    """The finding, if any, for a question that was not decided. `absent` ends "no history of up to n steps"."""
    if answer.status is ProofStatus.UNSETTLED:
        return [unsettled(norms, question)]
    # An opaque norm has one note of its own, in place of one for each question.
    if answer.status is not ProofStatus.CHECKED or any(footprint(breach(norm)).opaque for norm in norms):
        return []
    reason = f"no history of up to {counted(answer.steps, 'step')} {absent}"
    if answer.steps:
        return [checked_so_far(norms, f"not proved whether {question}: {reason}")]
    reason = "it turns on numbers too close together, or too large, for the evaluator to tell apart"
    return [about(norms, "unproved", f"not proved whether {question}: {reason}")]


def checked_so_far(
    norms: Sequence[Norm], claim: str, help: str | None = None, witness: Witness | None = None
) -> Finding:
    """The finding for a bounded search: `unsettled` if automata would decide it given room, else `unproved`."""
    violations = [breach(norm) for norm in norms]
    bounded = all(math.isfinite(sum(footprint(one).reach(whole=True))) for one in violations)
    if clock_of(norms) is Clock.WHOLE and bounded and has_finite_states(violations):
        return about(norms, "unsettled", claim, _PATIENCE, witness)
    return about(norms, "unproved", claim, help, witness)


def unsettled(norms: Sequence[Norm], question: str) -> Finding:
    return about(norms, "unsettled", f"the solver did not settle whether {question}", _PATIENCE)
