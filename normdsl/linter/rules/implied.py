"""A norm that follows from another, or from a smallest set of others."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.linter.finding import Finding, about, named, names_all
from normdsl.linter.study import Study, left_open, unsettled
from normdsl.solver.implication import SET_EFFORT, Implication, implied_by_sets, related, see_lone_breaches
from normdsl.solver.prover import FEW_PREMISES, ProofStatus


def find(study: Study) -> Iterator[Finding]:
    original = study.original
    for claim in study.implications:
        conclusion, premise = claim.conclusion, claim.premises[0]
        if original.get(conclusion, conclusion) != original.get(premise, premise):
            yield from _findings(study, claim)
    too_large = []
    for claim in _by_sets(study):
        if claim.answer.status is ProofStatus.TOO_LARGE or (
            claim.answer.status is ProofStatus.CHECKED and len(claim.premises) > FEW_PREMISES
        ):
            too_large += study.at(claim.conclusion)
        elif claim.premises:
            yield from _findings(study, claim)
    if too_large:
        yield unsettled(too_large, f"other norms together imply {named(too_large)}")


def _candidates(study: Study) -> dict[int, list[int]]:
    """For each norm that no other implies alone, the norms that may together.

    A copy of an earlier norm is left out, and so is a premise that the norm allows by name to imply it.
    """
    distinct = [index for index in study.sensible if index not in study.original]
    singles = [claim for claim in study.implications if claim.premises[0] not in study.original]
    allowed = {(claim.conclusion, claim.premises[0]) for claim in singles if _is_allowed(study, claim)}
    covered = {claim.conclusion for claim in singles if not _is_allowed(study, claim)}
    return {
        index: [other for other in others if (index, other) not in allowed]
        for index, others in related(study, distinct).items()
        if index not in covered
    }


def _by_sets(study: Study) -> Iterator[Implication]:
    """Claims with several premises. Where a set will not be shown, another is sought without its last norm."""
    candidates, session = _candidates(study), study.prover.session
    effort = session.scaled(SET_EFFORT)
    spent = session.work + effort
    see_lone_breaches(study, candidates, effort // 2)
    while candidates := {index: others for index, others in candidates.items() if len(others) > 1}:
        retries = {}
        for index, claim in implied_by_sets(study, candidates, spent - session.work).items():
            vacuous = claim.answer.never and _is_vacuous(study, claim)
            if vacuous or (claim.answer.never and _is_allowed(study, claim)):
                retries[index] = [other for other in candidates[index] if other != claim.premises[-1]]
            if not vacuous:
                yield claim
        candidates = retries


def _is_allowed(study: Study, claim: Implication) -> bool:
    """Whether a norm allows by name that these imply it. That must not hide others that do."""
    return names_all(study.norms[claim.conclusion].allow_with, "implied", study.at(*claim.premises))


def _is_vacuous(study: Study, claim: Implication) -> bool:
    """Norms that conflict wherever another applies imply it, but only the conflict is worth knowing."""
    names = {norm.name for norm in study.at(*claim.premises)}
    conflicts = (conflict for report in study.conflicts for conflict in report.found)
    cut_short = any(report.status is not ProofStatus.NEVER for report in study.conflicts)
    if cut_short or any(names >= {norm.name for norm in conflict.norms} for conflict in conflicts):
        return study.find(study.norms[claim.conclusion].condition, claim.premises).never
    return False


def _findings(study: Study, claim: Implication) -> Iterator[Finding]:
    norms = study.at(claim.conclusion, *claim.premises)
    name, premises = f"`{norms[0].name}`", named(norms[1:])
    them = "that one" if len(norms) == 2 else "those"
    if claim.answer.never:
        together = " together" if len(norms) > 2 else ""
        advice = f"it adds nothing beside {them}: remove it, or add `allow implied` to it"
        yield about(norms, "implied", f"{name} is implied by {premises}{together}", advice)
    yield from left_open(norms, claim.answer, f"{name} is implied by {premises}", f"violates {name} alone")
