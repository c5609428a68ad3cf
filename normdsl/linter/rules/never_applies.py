"""A condition that is true in no history."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.language.model import Norm
from normdsl.linter.finding import Finding, about
from normdsl.linter.study import Study, left_open
from normdsl.solver.prover import Answer


def find(study: Study) -> Iterator[Finding]:
    for norm, answer in zip(study.norms, study.applicable, strict=True):
        yield from judge(norm, answer)


def judge(norm: Norm, applicable: Answer) -> Iterator[Finding]:
    if applicable.never:
        advice = "look for parts of the condition that rule each other out"
        yield about(
            [norm],
            "never-applies",
            f"`{norm.name}` never applies: no history makes its condition true",
            advice,
        )
    yield from left_open([norm], applicable, f"`{norm.name}` ever applies", "makes its condition true")
