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
from normdsl.language import build
from normdsl.language.core import Matched, Window
from normdsl.language.model import Claim, Norm, NormSet, Verdict
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.lifting import extent
from normdsl.linter.study import Study, unsettled
from normdsl.linter.tuples import NO_LOG, is_split, with_tuples
from normdsl.solver.data.columns import agreements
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
        read = [claim.ban, *(norm for norm in norms if norm.name in timely)]
        self.grounding = Grounding([*read, *agreements(read, norms.vocabulary)], norms.vocabulary)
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
        written = [norm for norm in self.norms if any(norm.name == one.name for one in premises)]
        norms = [ban, *written]
        keeping = f" that keeps {named(written)}" if written else ""
        reason = f"no history{keeping} has such a step"
        if not grounding.generalises(self.study.prover, ban, premises):
            return self._unproved(f"{reason} with {extent(grounding, [ban, *premises])}")
        if not self.claim.possible:
            return about(norms, "claim-proved", f"{self.name} never happens, as claimed: {reason}")
        which = "that norm" if len(written) == 1 else "one of those norms"
        advice = f"relax {which}, or give it an `unless`" if written else "its formula contradicts itself"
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
        ground = self.grounding.norms
        if any(Matched in norm.kinds for norm in ground):
            example = self._pruned(example)
        witness = with_tuples(self.grounding, self.study.witness(example, ground), ground)
        if not witness or is_split(witness, ground):
            return self._unproved(NO_LOG)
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
        """Histories that have such a step, the most readable first. The solver does not read periodic duties.

        So last come one in which no spell opens, and one in which each spell ends and each step does its duty.
        """
        prover = self.study.prover
        target, *avoided = self.study.violations
        if tidy := prover.find(target, avoided, tidy=True).example:
            yield tidy
        yield rough
        spells = [(norm, norm.every) for norm in self.periodic if norm.every]
        opened = [every.start for _, every in spells]
        neglected = [build.negate(norm.requirement) for norm, _ in spells]
        for _, every in spells:
            ended = build.sometime(Window(forward=True, high=every.length, strict=True), every.stop)
            neglected.append(build.all_of([every.start, build.negate(ended)]))
        for unwanted in (opened, neglected) if spells else ():
            if example := prover.find(target, [*avoided, *unwanted], tidy=True).example:
                yield example

    def _pruned(self, example: Trace) -> Trace:
        """An example from which no action can be dropped. The solver cannot tidy one that rests on `matched`."""
        domain, target = self.study.prover.domain, self.study.violations[0]
        pruned = example
        for at, step in reversed(list(enumerate(example.steps))):
            for name in sorted(step.actions, reverse=True):
                steps = list(pruned.steps)
                steps[at] = replace(step, actions=steps[at].actions - {name})
                fewer = replace(pruned, steps=tuple(steps))
                if all(domain.replay([fewer], [target])) and not self._violated(fewer):
                    pruned = fewer
        return example if pruned is example else self._pruned(pruned)

    def _violated(self, history: Trace) -> list[Norm]:
        """The norms that a history violates, if all its steps have one value in each `per` column."""
        # A spell that never ends has a whole period with no step by then.
        longest = max((norm.every.length for norm in self.periodic if norm.every), default=0)
        log = self.study.prover.domain.log([history], history.steps[-1].time + 2 * longest)
        evaluator = Evaluator(log, OutsideLog(closed=True))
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
