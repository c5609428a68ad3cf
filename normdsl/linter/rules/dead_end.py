"""A situation in which a world leaves no way to keep one norm, or several that conflict only because of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from normdsl.diagnostics import Span, counted
from normdsl.language import core
from normdsl.language.model import Norm
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.world_study import WorldStudy
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.session import NoAnswer
from normdsl.solver.world.dead_ends import (
    LARGEST_SET,
    WIDEST_WINDOW,
    DeadEnd,
    find_dead_end,
    is_within_reach,
    suspects,
)
from normdsl.solver.world.examples import DEPTHS

_MOST_CONFLICTS = 40


def find(study: WorldStudy, norms: Sequence[Norm], conflicts: Sequence[Sequence[str]]) -> Iterator[Finding]:
    """`conflicts` names the sets of norms that conflict in any world."""
    if not study.laws.is_exact:
        unclear = [norm for norm in norms if not study.laws_for([norm]).is_exact]
        if bound := list(filter(study.binds, unclear)):
            claim = f"not checked whether the world has a dead end for {named(bound)}"
            yield about(
                bound, "unproved", f"{claim}: that turns on a term that the solver cannot reason about"
            )
        norms = [norm for norm in norms if norm not in unclear]
    if not norms:
        return
    indices = {norm.name: index for index, norm in enumerate(norms)}
    known = [[indices[name] for name in names] for names in conflicts if indices.keys() >= set(names)]
    suspected = suspects(study.laws, study.prover.invariants(), norms, known, study.session, _MOST_CONFLICTS)
    for among in suspected.sets:
        yield _confirmed(study, among)
    study.session.allowance()
    if suspected.size < min(LARGEST_SET, len(norms)):
        what = f"conflicts of {suspected.size + 1} or more among" if suspected.size else "a dead end for"
        claim = f"not proved whether the world has {what} {named(norms)}: the search stopped short"
        yield about(norms, "unproved", claim, "lint fewer norms at a time with `--space`")
    if wide := [norm for norm in norms if study.binds(norm) and not is_within_reach(norm)]:
        claim = f"not proved whether the world has a dead end for {named(wide)}"
        yield about(wide, "unproved", f"{claim}: the search looks only {WIDEST_WINDOW} steps ahead")


def _confirmed(study: WorldStudy, norms: Sequence[Norm]) -> Finding:
    reason = "the solver gave up"
    with suppress(NoAnswer):
        if found := find_dead_end(study.laws_for(norms), norms, study.session):
            return _finding(study, found)
        reason = f"no example was found in the first {DEPTHS[-1] + 1} steps"
    what = f"makes {named(norms)} conflict" if len(norms) > 1 else f"has a dead end for {named(norms)}"
    return about(norms, "unproved", f"not proved whether the world {what}: {reason}")


def _finding(study: WorldStudy, found: DeadEnd) -> Finding:
    norms, example = found.norms, found.example
    time = len(example.history.steps)
    moment = f"at {study.moment(time)}" + (
        f", after {counted(time - 1, 'step')} with no violation" if time > 1 else ""
    )
    kept = {1: "it", 2: "both"}.get(len(norms), "them all")
    lines = _with_origins(study, found)
    notes = []
    if example.others:
        notes.append(
            f"it depends on the others: the example needs {counted(len(example.others), 'other agent')}"
        )
    if any(step.actions for step in example.history.steps):
        notes.append("the agent's own earlier moves lead there")
    terms = (state.next for state in study.world.states if state.next and state.next_span in lines)
    if any(term.contains([core.Chance, core.Pick]) for term in terms):
        notes.append("chance plays a part")
    if len(norms) > 1:
        code, claim = "conflict", f"{named(norms)} conflict in this world"
        notes.append("narrow a condition, or say with `unless` which norm gives way")
    else:
        code, claim = "dead-end", f"the world can leave no way to keep {named(norms)}"
        if _is_avoidable(study, norms[0]):
            claim += ", though an agent that does nothing never violates it"
        notes.append("excuse such a situation with `unless`, or add `allow dead-end`")
    message = f"{claim}: {moment}, no choice of actions, now or later, keeps {kept}"
    return study.finding(norms, code, message, lines, "; ".join(notes), example)


def _with_origins(study: WorldStudy, found: DeadEnd) -> list[Span]:
    """The lines that leave no way on, and the `next` lines that changed a state which their `can` lines read."""
    world, steps = study.world, found.example.history.steps
    reads = joint(footprint(one.condition) for one in world.permissions if one.span in found.lines)
    changed = {
        one.name for one in reads.states if steps[0].states.get(one.name) != steps[-1].states.get(one.name)
    }
    origins = (state.next_span for state in world.states if state.name in changed and state.next_span)
    return sorted({*found.lines, *origins}, key=lambda line: line.start)


def _is_avoidable(study: WorldStudy, norm: Norm) -> bool:
    violation = study.laws.lowered(breach(norm))
    reads = joint(map(footprint, [violation, *(law.broken for law in study.laws.own)]))
    return study.prover.find(violation, [core.Action(name) for name in sorted(reads.actions)]).never
