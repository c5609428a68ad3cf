"""Working on while time is left: what a pass leaves open is tried again with higher limits on effort."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from normdsl.linter.finding import Finding
from normdsl.solver.session import Session

_GROWTH = 4
# Where higher limits lead to no more work, pass after pass, it is not they that stop the solver.
_MORE_WORK, _MOST_IDLE_PASSES = 1.1, 3

Job = Callable[[], Iterable[Finding]]


class _Pass(NamedTuple):
    findings: list[Finding]
    is_open: bool
    work: int
    idle_passes: int = 0


def patiently(jobs: Sequence[Job], session: Session) -> list[Finding]:
    """The findings of each job's last whole pass. Every job has its first pass before any has a second."""
    latest = [_run(job, session) for job in jobs]
    while waiting := [
        at for at, one in enumerate(latest) if one.is_open and one.idle_passes < _MOST_IDLE_PASSES
    ]:
        session.patience *= _GROWTH
        for at in waiting:
            again = _run(jobs[at], session) if session.seconds_left > 0 else None
            if again is None or (again.is_open and session.seconds_left <= 0):
                return _findings(latest)
            is_idle = again.work <= _MORE_WORK * latest[at].work
            latest[at] = again._replace(idle_passes=latest[at].idle_passes + 1 if is_idle else 0)
    return _findings(latest)


def _run(job: Job, session: Session) -> _Pass:
    session.stopped_short, before = False, session.work
    findings = list(job())
    is_open = session.stopped_short or any(finding.code == "unsettled" for finding in findings)
    return _Pass(findings, is_open, session.work - before)


def _findings(passes: Sequence[_Pass]) -> list[Finding]:
    return [finding for one in passes for finding in one.findings]
