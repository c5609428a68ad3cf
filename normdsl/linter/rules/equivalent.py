"""Two norms that the same histories keep."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.language.model import Norm
from normdsl.linter.finding import Finding, about
from normdsl.linter.study import Study


def find(study: Study) -> Iterator[Finding]:
    return (finding(*study.at(later, earliest)) for later, earliest in sorted(study.original.items()))


def finding(later: Norm, earliest: Norm) -> Finding:
    claim = f"`{later.name}` is equivalent to `{earliest.name}`: the same histories keep both"
    return about([later, earliest], "equivalent", claim, "keep one, or add `allow equivalent` to either")
