"""What can be said of periodic duties, whose verdicts belong to periods and not to steps."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from normdsl.language import build, core
from normdsl.language.model import Norm, NormSet
from normdsl.language.periodic import conjuncts
from normdsl.linter.finding import Finding
from normdsl.linter.lifting import lifted
from normdsl.linter.rules import equivalent, never_applies
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.prover import Answer, Prover
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for


def find(norms: NormSet, session: Session) -> Iterator[Finding]:
    seen: dict[Hashable, Norm] = {}
    for norm in norms:
        if norm.every:
            grounding = Grounding([norm], norms.vocabulary)
            for ground in grounding.norms:
                prover = prover_for([ground], grounding.vocabulary, session)
                yield from lifted(grounding, prover, never_applies.judge(ground, _applicable(ground, prover)))
            if (earliest := seen.setdefault(meaning(norm), norm)) is not norm:
                yield equivalent.finding(norm, earliest)


def _applicable(norm: Norm, prover: Prover) -> Answer:
    """Whether a spell of the duty can open, and its standing condition can hold."""
    assert norm.every
    # Carried states may have changed since the spell opened, so the two moments are asked about apart.
    fixed, standing, _ = conjuncts(norm.condition)
    opens = prover.find(build.all_of([norm.every.start, fixed]))
    if not opens.never and standing is not core.TRUE and (later := prover.find(standing)).never:
        return later
    return opens


def meaning(norm: Norm) -> Hashable:
    """Norms with equal meanings have the same verdicts."""
    return norm.formulas, norm.variables, norm.every, norm.per, norm.clock
