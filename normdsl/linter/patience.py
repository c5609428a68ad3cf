"""Working on while time is left: what a pass leaves open is tried again with higher limits on effort."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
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


def patiently(jobs: Sequence[Job], session: Session, extra_seconds: float) -> list[Finding]:
    """The findings of each job's last whole pass.

    Every job has its first pass before any has a second. The later ones share at most `extra_seconds`.
    """
    latest = [_run(job, session) for job in jobs]
    session.end_within(extra_seconds)
    while waiting := [
        at for at, one in enumerate(latest) if one.is_open and one.idle_passes < _MOST_IDLE_PASSES
    ]:
        session.patience *= _GROWTH
        for at in waiting:
            again = _run(jobs[at], session) if session.seconds_left > 0 else None
            if again is None or session.seconds_left <= 0:
                return _findings(latest)
            is_idle = again.work <= _MORE_WORK * latest[at].work
            latest[at] = again._replace(idle_passes=latest[at].idle_passes + 1 if is_idle else 0)
    return _findings(latest)


class Settled:
    """The findings of the parts of a job that left nothing open."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._known: dict[Hashable, list[Finding]] = {}

    def findings(self, name: Hashable, part: Job) -> list[Finding]:
        if name not in self._known:
            done = _run(part, self._session)
            if done.is_open:
                return done.findings
            self._known[name] = done.findings
        return self._known[name]


def _run(job: Job, session: Session) -> _Pass:
    stops, before = session.stops, session.work
    findings = list(job())
    is_open = session.stops > stops or any(finding.code == "unsettled" for finding in findings)
    return _Pass(findings, is_open, session.work - before)


def _findings(passes: Sequence[_Pass]) -> list[Finding]:
    return [finding for one in passes for finding in one.findings]
