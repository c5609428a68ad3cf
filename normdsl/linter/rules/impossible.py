"""A norm that applies, and then nothing can satisfy it."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.linter.finding import Finding, about
from normdsl.linter.study import Study, left_open
from normdsl.solver.prover import ProofStatus

ENDLESS = (
    "a history ends, so a duty that renews itself is left undone at last; `every` states a periodic duty"
)


def find(study: Study) -> Iterator[Finding]:
    for index in study.violated:
        norm, satisfiable, keepable = study.norms[index], study.satisfiable[index], study.keepable[index]
        if satisfiable.never and study.violable[index].status is ProofStatus.EXAMPLE:
            reason = "where it applies, nothing can satisfy it"
            advice = (
                "its requirement contradicts itself or its condition; to forbid something, write `-> not ...`"
            )
        elif keepable.never:
            reason = "every history violates it"
            advice = f"no step comes before the first, and {ENDLESS}"
        else:
            yield from left_open([norm], satisfiable, f"`{norm.name}` can be satisfied", "satisfies it")
            yield from left_open([norm], keepable, f"any history keeps `{norm.name}`", "does")
            continue
        witness = study.witness(study.find(study.violations[index], tidy=True).example, [norm])
        yield about([norm], "impossible", f"`{norm.name}` is impossible: {reason}", advice, witness)
