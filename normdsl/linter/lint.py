"""Linting sets of norms, or the change from one set to another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from normdsl.diagnostics import error
from normdsl.language.model import NormSet
from normdsl.linter.analysis import analyse, is_scenario
from normdsl.linter.diff import differences
from normdsl.linter.finding import RULES, LintResult, sift
from normdsl.linter.patience import Settled, patiently
from normdsl.linter.rules.unknown_code import advice_for
from normdsl.runner.stage_kind import StageKinds
from normdsl.solver.session import Session

# With no time-out given: the seconds in all, and of those the most for passes after the first. Such passes
# often end with the same question open, so only a user who asks for it waits long for them.
_SECONDS, _EXTRA_SECONDS = 300.0, 15.0


def lint(
    scopes: Iterable[NormSet], kinds: StageKinds, timeout: float | None, allow: Collection[str]
) -> LintResult:
    """Lint each set of norms on its own, with `timeout` seconds of solver time for all of them."""
    session, allowed = _session(timeout), _codes(allow)
    loaded = list(scopes)
    jobs = [partial(analyse, one, kinds, session, Settled(session)) for one in loaded]
    findings = patiently(jobs, session, timeout or _EXTRA_SECONDS)
    studied = tuple(norm for one in loaded for norm in one)
    kept, silenced = sift(findings, allowed)
    return LintResult(studied, kept, silenced, sum(map(is_scenario, loaded)))


def lint_diff(old: NormSet, new: NormSet, timeout: float | None, allow: Collection[str]) -> LintResult:
    """Find the histories that only one of two sets of norms forbids."""
    session, allowed = _session(timeout), _codes(allow)
    findings = patiently([partial(differences, old, new, session)], session, timeout or _EXTRA_SECONDS)
    kept, silenced = sift(findings, allowed)
    return LintResult(new.norms, kept, silenced)


def _session(timeout: float | None) -> Session:
    if timeout is None:
        return Session(_SECONDS)
    if not timeout > 0:
        raise error(f"the time-out must be above 0 seconds, not {timeout:g}")
    return Session(timeout)


def _codes(allow: Collection[str]) -> Sequence[str]:
    codes = [allow] if isinstance(allow, str) else list(allow)
    for code in codes:
        if code not in RULES:
            raise error(f"there is no finding `{code}` to allow", help=advice_for(code))
    return codes
