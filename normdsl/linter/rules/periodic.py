"""What can be said of periodic duties, whose verdicts belong to periods and not to steps."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.language import build, core
from normdsl.language.model import Norm, NormSet
from normdsl.language.periodic import conjuncts
from normdsl.linter.finding import Finding
from normdsl.linter.rules import equivalent, never_applies
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for


def find(norms: NormSet, session: Session) -> Iterator[Finding]:
    seen: dict[object, Norm] = {}
    for norm in norms:
        if norm.every:
            # Carried states may have changed since the spell opened, so the two moments are asked about apart.
            fixed, standing, _ = conjuncts(norm.condition)
            prover = prover_for([norm], norms.vocabulary, session)
            answer = prover.find(build.all_of([norm.every.start, fixed]))
            if not answer.never and standing is not core.TRUE and (later := prover.find(standing)).never:
                answer = later
            yield from never_applies.judge(norm, answer)
            if (earliest := seen.setdefault(meaning(norm), norm)) is not norm:
                yield equivalent.finding(norm, earliest)


def meaning(norm: Norm) -> object:
    """Norms with equal meanings have the same verdicts."""
    return norm.formulas, norm.every, norm.per, norm.clock
