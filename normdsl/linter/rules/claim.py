"""`possible` and `never`: whether a history that keeps all the norms can have a step where a formula is true.

The history is over, and all its deadlines have passed. So an example leaves no duty open that it might fail later.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from normdsl.diagnostics import counted
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.judge import judge
from normdsl.evaluate.batch.outside import OutsideLog
from normdsl.language.model import Claim, Norm, NormSet, Verdict
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.lifting import extent, with_tuples
from normdsl.linter.study import Study, unsettled
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.history import Trace
from normdsl.solver.implication import SET_EFFORT, Implication, implied_by_sets
from normdsl.solver.prover import ProofStatus
from normdsl.solver.session import Session
from normdsl.solver.space import comparable, prover_for


def find(norms: NormSet, session: Session) -> Iterator[Finding]:
    return (replace(_Question(claim, norms, session).finding(), claim=claim) for claim in norms.claims)


class _Question:
    """One claim, beside the norms. Its ban is the first norm of `study`, and the others are no periodic duties."""

    def __init__(self, claim: Claim, norms: NormSet, session: Session) -> None:
        self.claim, self.norms, self.name = claim, norms, f"`{claim.ban.name}`"
        groups = comparable([replace(norm, per=None) for norm in (claim.ban, *norms)])
        timely = {norm.name for norm in next(one for one in groups if one[0].name == claim.ban.name)}
        self.grounding = Grounding(
            [claim.ban, *(norm for norm in norms if norm.name in timely)], norms.vocabulary
        )
        ground = self.grounding.norms
        self.periodic = [norm for norm in ground if norm.every]
        prover = prover_for(ground, self.grounding.vocabulary, session)
        self.study = Study(prover, [norm for norm in ground if not norm.every])

    def finding(self) -> Finding:
        if self.claim.ban in self.grounding.left_out:
            return self._unproved("it has too many combinations of values")
        ruled_out = self._implication()
        answer = ruled_out.answer
        if answer.never:
            return self._without_example(self.study.at(*ruled_out.premises))
        if answer.example:
            return self._with_example(answer.example)
        if answer.status is ProofStatus.CHECKED and answer.steps:
            values = (
                self.grounding.sizes(self.study.norms)
                and f", with {extent(self.grounding, self.study.norms)},"
            )
            steps = counted(answer.steps, "step")
            return self._unproved(
                f"no history of up to {steps}{values or ''} keeps the norms and has such a step"
            )
        if answer.status is ProofStatus.CHECKED:
            return self._unproved("it turns on what the solver cannot reason about")
        return unsettled([self.claim.ban], f"the claim {self.name} holds")

    def _implication(self) -> Implication:
        """Whether the norms imply the ban. One with `per` reads other histories, and so cannot help to prove it."""
        study = self.study
        premises = tuple(index for index in study.indices[1:] if not study.norms[index].per)
        found = implied_by_sets(study, {0: premises}, study.prover.session.scaled(SET_EFFORT))[0]
        if found.answer.status is not ProofStatus.TOO_LARGE:
            return found
        answer = study.find(study.violations[0], premises)
        if answer.never:
            for spare in premises:
                fewer = tuple(index for index in premises if index != spare)
                premises = fewer if study.find(study.violations[0], fewer).never else premises
        return Implication(0, premises, answer)

    def _without_example(self, premises: Sequence[Norm]) -> Finding:
        grounding, ban = self.grounding, self.claim.ban
        norms = [ban, *(grounding.written[norm.name] for norm in premises)]
        keeping = f" that keeps {named(premises)}" if premises else ""
        reason = f"no history{keeping} has such a step"
        if not grounding.generalises(self.study.prover, ban, premises):
            return self._unproved(f"{reason} with {extent(grounding, norms)}")
        if not self.claim.possible:
            return about(norms, "claim-proved", f"{self.name} never happens, as claimed: {reason}")
        which = "that norm" if len(premises) == 1 else "one of those norms"
        advice = f"relax {which}, or give it an `unless`" if premises else "its formula contradicts itself"
        return about(norms, "claim-refuted", f"{self.name} is not possible: {reason}", advice)

    def _with_example(self, rough: Trace) -> Finding:
        read = {norm.name for norm in self.grounding.norms}
        if unread := [norm for norm in self.norms if norm.name not in read]:
            return self._unproved(
                f"some history has such a step, but {named(unread)} could not be read in it"
            )
        for example in self._examples(rough):
            if not self._violated(example):
                break
        else:
            broken = named(self._violated(rough))
            return self._unproved(
                f"some history has such a step, but none was found that also keeps {broken}"
            )
        witness = with_tuples(self.grounding, self.study.witness(example, self.grounding.norms))
        reason = "this history keeps all the norms and has such a step"
        reason += ", though the world may not allow it" if self.norms.world else ""
        if self.claim.possible:
            return about(
                [self.claim.ban],
                "claim-proved",
                f"{self.name} is possible, as claimed: {reason}",
                witness=witness,
            )
        advice = "no norm rules the example out: add one, or look at the `unless` clauses that excuse it"
        return about([self.claim.ban], "claim-refuted", f"{self.name} can happen: {reason}", advice, witness)

    def _examples(self, rough: Trace) -> Iterator[Trace]:
        """Histories that have such a step, the most readable first. Last comes one in which no spell opens."""
        study = self.study
        target, *avoided = study.violations
        if tidy := study.prover.find(target, avoided, tidy=True).example:
            yield tidy
        yield rough
        starts = [norm.every.start for norm in self.periodic if norm.every]
        if starts and (idle := study.prover.find(target, [*avoided, *starts], tidy=True).example):
            yield idle

    def _violated(self, history: Trace) -> list[Norm]:
        """The norms that a history violates, if all its steps have one value in each `per` column."""
        evaluator = Evaluator(self.study.prover.domain.log([history]), OutsideLog(closed=True))
        return [
            norm
            for norm in self.grounding.norms[1:]
            if judge(norm, evaluator).verdicts[Verdict.VIOLATED].any()
        ]

    def _unproved(self, reason: str) -> Finding:
        return about(
            [self.claim.ban],
            "claim-unproved",
            f"the claim {self.name} is neither proved nor refuted: {reason}",
        )
