"""A norm that applies, but that no history violates."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.language import core
from normdsl.language.model import Norm
from normdsl.linter.finding import Finding, about
from normdsl.linter.study import Study, left_open
from normdsl.solver.prover import ProofStatus


def find(study: Study) -> Iterator[Finding]:
    for norm, applicable, violable in zip(study.norms, study.applicable, study.violable, strict=True):
        if violable.never and not applicable.never:
            yield about(
                [norm], "always-holds", f"`{norm.name}` always holds: no history violates it", _advice(norm)
            )
        elif applicable.status is ProofStatus.EXAMPLE or (
            violable.status is ProofStatus.UNSETTLED and not applicable.never
        ):
            yield from left_open([norm], violable, f"`{norm.name}` can be violated", "violates it")


def _advice(norm: Norm) -> str:
    if norm.unless is not core.FALSE or norm.otherwise is not core.FALSE:
        return "wherever it applies, it is met, or excused by `unless`, or repaired by `otherwise`"
    if norm.requirement.contains([core.Reach]):
        return "its requirement is met wherever it applies; `once` and `eventually` include the present step"
    return "its requirement is met wherever it applies"
