"""A smallest set of norms that, in some situation, cannot all be kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from normdsl.diagnostics import counted
from normdsl.language.printer import show_time
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.rules.impossible import ENDLESS
from normdsl.linter.study import Study, checked_so_far, unsettled
from normdsl.solver.cegis.search import Conflict, ConflictReport
from normdsl.solver.polarity import connected_components, wants_steps
from normdsl.solver.prover import ProofStatus


def find(study: Study) -> Iterator[Finding]:
    findings = [finding(study, conflict) for report in study.conflicts for conflict in report.found]
    yield from findings
    for report in _merged(study):
        names = {norm.name for norm in report.norms}
        yield from _what_is_left(report, [one for one in findings if names.issuperset(one.norms)])


def _merged(study: Study) -> Iterator[ConflictReport]:
    """The reports, with one in place of bounded searches that share a norm. It claims what the least of them does."""
    bounded = []
    for report in study.conflicts:
        if report.status is ProofStatus.CHECKED and len(report.norms) > 1:
            bounded.append(report)
        else:
            yield report
    for group in connected_components([[norm.name for norm in one.norms] for one in bounded]):
        reports = [bounded[at] for at in group]
        names = {norm.name for one in reports for norm in one.norms}
        yield ConflictReport(
            [norm for norm in study.norms if norm.name in names],
            steps=min(one.steps for one in reports),
            size=min((one.size for one in reports if one.size < len(one.norms)), default=len(names)),
        )


def finding(study: Study, conflict: Conflict) -> Finding:
    norms, steps = conflict.norms, conflict.situation.steps
    when = show_time(steps[-1].time, study.prover.domain.clock)
    moment = f"at t = {when}" if study.prover.domain.whole else f"at {when}"
    if len(steps) > 1:
        moment += f", after {counted(len(steps) - 1, 'step')} with no violation"
    kept = {1: "it", 2: "both"}.get(len(norms), "them all")
    witness = study.witness(conflict.situation, norms)
    when_done = _once(conflict)
    if not conflict.proved:
        ways = f"no way to go on of up to {conflict.further + 1} steps"
        claim = f"{named(norms)} may conflict{when_done}: {moment}, {ways} keeps {kept}"
        return checked_so_far(norms, claim, "longer ways to go on were not ruled out", witness)
    claim = f"{named(norms)} conflict"
    advice = "narrow a condition, or say with `unless` which norm gives way"
    if len(norms) == 1:
        claim = f"{named(norms)} conflicts with itself"
        advice = "it asks for things that exclude each other, or for a state that no action changes"
        advice += f"; also, {ENDLESS}" if wants_steps(norms) else ""
    if conflict.between_branches:
        advice = "one of its branches asks for what another bans, and the two can be in force together"
    other = "other " if conflict.triggers else ""
    return about(
        norms,
        "conflict",
        f"{claim}{when_done}: {moment}, no choice of {other}actions, now or later, keeps {kept}",
        advice,
        witness,
    )


def _once(conflict: Conflict) -> str:
    """The phrase that names a conflict's triggers, if it has any."""
    names = [f"`{name}`" for name in sorted(conflict.triggers)]
    if len(names) > 1:
        return f" once {', '.join(names[:-1])} and {names[-1]} occur together"
    return f" once {names[0]} occurs" if names else ""


def _what_is_left(report: ConflictReport, found: Sequence[Finding]) -> Iterator[Finding]:
    """What to say if other conflicts than those `found` in a group were not ruled out."""
    group = report.norms
    other = " in any other way" if found else ""
    question = (
        f"{named(group)} conflict{other}" if len(group) > 1 else f"{named(group)} conflicts with itself"
    )
    if report.status is ProofStatus.UNSETTLED:
        yield unsettled(group, question)
    elif report.status is ProofStatus.EXAMPLE and len(group) > 2:
        claim = f"the search among {named(group)} stopped at {len(found)} conflicts"
        silenced = all(one.is_silenced for one in found)
        # With none of them shown, a note alone would pass for clean.
        yield about(group, "unsettled" if silenced else "unproved", claim, "resolve these, and lint again")
    elif report.status is ProofStatus.TOO_LARGE:
        claim = f"not settled whether {question}: they are so many that only parts were searched"
        yield about(group, "unsettled", claim, "lint fewer norms at a time with `--space`")
    elif report.status is ProofStatus.CHECKED:
        sets = f"no set of up to {report.size} of them does" if report.size < len(group) else "none arises"
        extent = f"{sets} in the first {counted(report.steps, 'step')} of a history"
        yield checked_so_far(group, f"not proved whether {question}: {extent}")
