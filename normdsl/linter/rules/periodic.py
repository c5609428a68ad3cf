"""What can be said of periodic duties, whose verdicts belong to periods and not to steps."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.linter.finding import Finding
from normdsl.linter.rules import equivalent, never_applies
from normdsl.reason.solver import Session
from normdsl.reason.space import prover_for
from normdsl.semantics import build
from normdsl.semantics.model import Norm, NormSet


def find(norms: NormSet, session: Session) -> Iterator[Finding]:
    seen: dict[object, Norm] = {}
    for norm in norms:
        if norm.every:
            opening = build.all_of([norm.every.start, norm.condition])
            yield from never_applies.judge(norm, prover_for([norm], norms.vocabulary, session).find(opening))
            if (earliest := seen.setdefault(meaning(norm), norm)) is not norm:
                yield equivalent.finding(norm, earliest)


def meaning(norm: Norm) -> object:
    """Norms with equal meanings have the same verdicts."""
    return norm.formulas, norm.every, norm.per, norm.clock
