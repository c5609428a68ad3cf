"""An `allow` clause that silences nothing, because its code is misspelt."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.diagnostics import listed, suggest
from normdsl.language.model import NormSet
from normdsl.linter.finding import RULES, Finding, about


def find(norms: NormSet) -> Iterator[Finding]:
    for norm in norms:
        for code in sorted({*norm.allow, *(code for code, _ in norm.allow_with)} - RULES.keys()):
            yield about([norm], "unknown-code", f"there is no finding `{code}` to allow", advice_for(code))


def advice_for(code: str) -> str | None:
    return suggest(code, RULES, f"the codes are {listed(RULES, most=len(RULES))}")
