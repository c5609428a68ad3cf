"""An `unless` clause in a chain that never decides, because it cannot hold or a later one holds whenever it does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from normdsl.diagnostics import Span
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Norm, NormSet
from normdsl.language.syntax import ast
from normdsl.linter.finding import Finding
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.footprint import footprint
from normdsl.solver.session import Session
from normdsl.solver.space import prover_for


def find(norms: NormSet, session: Session) -> Iterator[Finding]:
    def never(norm: Norm, *conditions: Node) -> bool:
        narrowed = replace(norm, condition=build.all_of([norm.condition, *conditions]))
        grounding = Grounding([narrowed], norms.vocabulary)
        if grounding.left_out:
            return False
        condition = grounding.norms[0].condition
        # Where a later condition is unknown, an earlier clause still has a say.
        if footprint(condition).partial or footprint(condition).optional:
            return False
        prover = prover_for([norm], grounding.vocabulary, session)
        return prover.find(condition).never and grounding.suffices(applying=[narrowed])

    for norm in (norm for norm in norms if not norm.every):
        conditions = [defeater.condition for defeater in norm.chain.defeaters] if norm.chain else []
        for index, condition in enumerate(conditions):
            later = build.any_of(conditions[index + 1 :])
            if not never(norm, condition, build.negate(later)) or never(norm):
                continue
            if later is core.FALSE or never(norm, condition):
                reason, advice = (
                    "its condition is false wherever the norm applies",
                    "remove it, or mend its condition",
                )
            else:
                reason = "wherever it holds, so does a later one"
                advice = "the last `unless` that holds decides, so put the narrower case last"
            claim = f"`unless` clause {index + 1} of `{norm.name}` never decides: {reason}"
            yield Finding("dead-exception", claim, _place(norms, norm, index), (norm,), advice)


def _place(norms: NormSet, norm: Norm, index: int) -> Span:
    """The clause, unless a space generated the norm."""
    for declaration in (declaration for file in norms.files for declaration in file.declarations):
        if isinstance(declaration, ast.Norm) and declaration.name.span == norm.span:
            return [clause.span for clause in declaration.rule.clauses if clause.keyword == "unless"][index]
    return norm.span
