"""`normdsl.lint` and `normdsl.lint_diff`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from normdsl.diagnostics import error
from normdsl.language.loader import load
from normdsl.language.model import NormSet
from normdsl.linter.analysis import analyse, is_scenario
from normdsl.linter.diff import differences
from normdsl.linter.finding import RULES, LintResult, sift
from normdsl.linter.rules.unknown_code import advice_for
from normdsl.solver.session import Session

TIMEOUT = 300.0

Norms = NormSet | str | Path


def lint(*norms: Norms, timeout: float = TIMEOUT, allow: Collection[str] = ()) -> LintResult:
    """Find which norms clash, add nothing or can never matter. Each argument is studied on its own.

    The solver has `timeout` seconds in all, and a tenth of that for one question. `allow` silences codes.
    """
    session, allowed = _session(timeout), _codes(allow)
    loaded = [_loaded(one) for one in norms]
    findings = [finding for one in loaded for finding in analyse(one, session)]
    studied = tuple(norm for one in loaded for norm in one)
    return LintResult(studied, *sift(findings, allowed), sum(map(is_scenario, loaded)))


def lint_diff(old: Norms, new: Norms, *, timeout: float = TIMEOUT, allow: Collection[str] = ()) -> LintResult:
    """What the new norms forbid that the old ones allowed, and the reverse, with an example of each."""
    session, allowed = _session(timeout), _codes(allow)
    before, after = _loaded(old), _loaded(new)
    return LintResult(after.norms, *sift(differences(before, after, session), allowed))


def _loaded(norms: Norms) -> NormSet:
    return norms if isinstance(norms, NormSet) else load(norms)


def _session(timeout: float) -> Session:
    if not timeout > 0:
        raise error(f"the time-out must be above 0 seconds, not {timeout:g}")
    return Session(timeout)


def _codes(allow: Collection[str]) -> Sequence[str]:
    codes = [allow] if isinstance(allow, str) else list(allow)
    for code in codes:
        if code not in RULES:
            raise error(f"there is no finding `{code}` to allow", help=advice_for(code))
    return codes
