"""Two Declare constraints that ask one event to be different activities.

Elsewhere a step may have any set of actions, so the other rules see no clash in that.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from normdsl.language import build, core
from normdsl.language.model import Norm
from normdsl.linter.finding import Finding
from normdsl.linter.rules import conflict
from normdsl.linter.study import Study, unsettled
from normdsl.solver.conflict import find_conflicts
from normdsl.solver.footprint import breach, footprint
from normdsl.solver.polarity import polarity
from normdsl.solver.prover import ProofStatus


def find(study: Study) -> Iterator[Finding]:
    for pair in combinations(filter(_fixes_an_event, study.at(*study.sensible)), 2):
        first, second = (footprint(norm.condition).actions for norm in pair)
        if first != second and first.isdisjoint(second):
            continue
        search = find_conflicts(study.prover, [*pair, _one_at_a_time(pair)], 1)
        for found in search.found:
            if len(found.norms) > len(pair):
                finding = conflict.finding(study, replace(found, norms=pair))
                yield replace(finding, help="they ask for different activities, and an event has only one")
        if search.status is ProofStatus.UNSETTLED:
            yield unsettled(pair, f"`{pair[0].name}` and `{pair[1].name}` ask too much of one event")


def _fixes_an_event(norm: Norm) -> bool:
    """`Init`, `End` and `Chain Response`."""
    duty = footprint(norm.requirement)
    return (
        norm.span.source.name.lower().endswith(".decl")
        and not duty.looks_back
        and not norm.requirement.contains([core.Reach])
        and any((action, True) in polarity(breach(norm)).signs for action in duty.actions)
    )


def _one_at_a_time(norms: tuple[Norm, Norm]) -> Norm:
    actions = map(core.Action, sorted({name for norm in norms for name in footprint(breach(norm)).actions}))
    together = build.any_of(map(build.all_of, combinations(actions, 2)))
    return Norm("", core.TRUE, build.negate(together), norms[0].span)
