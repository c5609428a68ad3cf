"""A norm that follows from another, or from a smallest set of others."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.linter.finding import Finding, about, named
from normdsl.linter.study import Study, left_open
from normdsl.reason.implication import Implication, by_several, related
from normdsl.reason.prover import Outcome


def find(study: Study) -> Iterator[Finding]:
    original = study.original
    for claim in study.implications:
        conclusion, premise = claim.conclusion, claim.premises[0]
        if original.get(conclusion, conclusion) != original.get(premise, premise):
            yield from _findings(study, claim)
    for claim in _by_sets(study):
        yield from _findings(study, claim)


def _by_sets(study: Study) -> Iterator[Implication]:
    """For the norms that no one other implies, their equivalents apart."""
    distinct = [place for place in study.sensible if place not in study.original]
    covered = {claim.conclusion for claim in study.implications if claim.premises[0] not in study.original}
    candidates = {place: others for place, others in related(study, distinct).items() if place not in covered}
    while candidates := {place: others for place, others in candidates.items() if len(others) > 1}:
        retries = {}
        for place, claim in by_several(study, candidates).items():
            if claim.answer.never and _is_hollow(study, claim):
                retries[place] = [other for other in candidates[place] if other != claim.premises[-1]]
            else:
                yield claim
        candidates = retries


def _is_hollow(study: Study, claim: Implication) -> bool:
    """Norms that conflict wherever another applies imply it, but only the conflict is worth knowing."""
    names = {norm.name for norm in study.at(*claim.premises)}
    conflicts = (conflict for _, search in study.conflicts for conflict in search.found)
    cut_short = any(search.outcome is not Outcome.NEVER for _, search in study.conflicts)
    if cut_short or any(names >= {norm.name for norm in conflict.norms} for conflict in conflicts):
        return study.find(study.norms[claim.conclusion].condition, claim.premises).never
    return False


def _findings(study: Study, claim: Implication) -> Iterator[Finding]:
    norms = study.at(claim.conclusion, *claim.premises)
    if len(norms) == 1:
        return
    name, premises = f"`{norms[0].name}`", named(norms[1:])
    them = "that one" if len(norms) == 2 else "those"
    if claim.answer.never:
        together = " together" if len(norms) > 2 else ""
        advice = f"it adds nothing beside {them}: remove it, or add `allow implied` to it"
        yield about(norms, "implied", f"{name} is implied by {premises}{together}", advice)
    yield from left_open(norms, claim.answer, f"{name} is implied by {premises}", f"violates {name} alone")
