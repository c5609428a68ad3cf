"""A norm that a world never lets apply, or never lets be kept. The entry point for all the rules about a world."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

from normdsl.diagnostics import counted
from normdsl.game.setting import Timetable
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import Clock, Norm, Vocabulary
from normdsl.language.world import World
from normdsl.linter.finding import Finding, about, named
from normdsl.linter.rules import dead_end
from normdsl.linter.study import unsettled
from normdsl.linter.ticks import norm_in_steps, world_in_steps
from normdsl.linter.world_study import Game, WorldStudy
from normdsl.solver.footprint import breach, footprint, is_over_data
from normdsl.solver.prover import Answer, ProofStatus
from normdsl.solver.session import OutOfTime, Session
from normdsl.solver.world.examples import Example, find_example

# A norm with one of these findings needs no more.
_FINAL = ("impossible", "never-applies", "always-holds")


def find(
    world: World,
    vocabulary: Vocabulary,
    norms: Sequence[Norm],
    found: Sequence[Finding],
    session: Session,
    game: Game,
    staged: Collection[str] = (),
) -> Iterator[Finding]:
    """What the world adds to the findings that were `found` without it.

    `staged` names the norms that are also read with a stage's times, and so need no note that those are unknown.
    """
    done = {finding.norms[0] for finding in found if finding.code in _FINAL}
    conflicts = [finding.norms for finding in found if finding.code == "conflict"]
    groups: dict[tuple[World, Clock], list[Norm]] = {}
    apart = []
    for norm in (norm for norm in norms if norm.name not in done):
        read_in, read, clock = _reading(world, norm, game.timetable)
        if is_over_data(norm):
            yield about(
                [norm], "unproved", f"the world was not applied to `{norm.name}`: its moves have no data"
            )
        elif norm.per or read_in.clock not in (None, clock):
            apart.append(norm)
        else:
            groups.setdefault((read_in, clock), []).append(read)
    if apart:
        reason = "a world has one history for each agent, and one kind of time"
        yield about(apart, "unproved", f"the world was not applied to {named(apart)}: {reason}")
    for (read_in, clock), group in groups.items():
        try:
            study = WorldStudy(read_in, vocabulary, clock, group, session, game)
            yield from _in_one_clock(study, conflicts, staged)
        except OutOfTime:
            yield unsettled(group, f"the world lets {named(group)} be kept")


def _reading(world: World, norm: Norm, timetable: Timetable | None) -> tuple[World, Norm, Clock]:
    """A world and a norm in whole steps where the tick allows it, and else as they are, with their kind of time."""
    if not timetable or timetable.clock is Clock.WHOLE:
        return world, norm, norm.clock or world.clock or Clock.WHOLE
    stepped, counted_norm = world_in_steps(world, timetable.tick), norm_in_steps(norm, timetable.tick)
    if stepped and counted_norm and Clock.WHOLE not in (world.clock, norm.clock):
        return stepped, counted_norm, Clock.WHOLE
    return world, norm, norm.clock or Clock.TIMESTAMPS


def _in_one_clock(
    study: WorldStudy, conflicts: Sequence[Sequence[str]], staged: Collection[str]
) -> Iterator[Finding]:
    keepable = []
    for norm in study.norms:
        findings = list(_alone(study, norm))
        yield from findings
        if not norm.every and not any(finding.code in _FINAL for finding in findings):
            keepable.append(norm)
    bound = list(filter(study.binds, keepable))
    if bound and study.clock is Clock.WHOLE:
        yield from dead_end.find(study, keepable, conflicts)
    elif untimed := [norm for norm in bound if norm.name not in staged]:
        claim = f"not checked whether the world has a dead end for {named(untimed)}"
        if study.game.timetable:
            yield about(untimed, "unproved", f"{claim}: the search cannot read the clock or the calendar")
        else:
            advice = "lint a scenario whose stage has a `tick` and enforces these norms"
            yield about(untimed, "unproved", f"{claim}: that depends on the times of a game's steps", advice)


def _alone(study: WorldStudy, norm: Norm) -> Iterator[Finding]:
    prover, name = study.prover, f"`{norm.name}`"
    condition, *ways = map(study.laws.lowered, norm.formulas[:4])
    opening = study.laws.lowered(norm.every.start) if norm.every else condition
    applicable = prover.find(opening)
    if applicable.never:
        claim = f"{name} never applies in this world: nothing that can happen makes its condition true"
        yield study.finding([norm], "never-applies", claim, prover.cause(opening))
        return
    # A period's condition and its requirement are read at different steps.
    occasion = core.TRUE if norm.every else build.all_of([condition, _has_room(study, norm)])
    met = build.all_of([occasion, build.any_of(ways)])
    satisfiable = prover.find(met)
    if satisfiable.never and not prover.find(occasion).never:
        claim = f"{name} is impossible in this world: where it applies, nothing can satisfy it"
        yield study.finding([norm], "impossible", claim, prover.cause(met), example=_violation(study, norm))
    elif finding := _inevitable(study, norm):
        yield finding
    elif applicable.status is not ProofStatus.EXAMPLE:
        yield from _left_open(study, norm, applicable, "apply")
    else:
        yield from _left_open(study, norm, satisfiable, "be satisfied")


def _has_room(study: WorldStudy, norm: Norm) -> Node:
    """The game goes on until the norm's windows close. That it ends in time is no way to keep a norm."""
    further = footprint(breach(norm)).horizon.future
    if study.clock is not Clock.WHOLE or not 0 < further < math.inf:
        return core.TRUE
    return build.sometime(core.Window(True, int(further), int(further)), core.TRUE)


def _inevitable(study: WorldStudy, norm: Norm) -> Finding | None:
    """The finding if every agent, or each one with some role, soon violates a norm whatever it does."""
    if norm.every or study.clock is not Clock.WHOLE:
        return None
    violation, roles = study.laws.lowered(breach(norm)), study.vocabulary.roles
    plain = study.game.cast or [role for role, below in roles.items() if len(below) == 1]
    doomed = tuple(
        sorted(role for role in plain if study.prover.is_inevitable(violation, core.Role((role,))))
    )
    if not (doomed if plain else study.prover.is_inevitable(violation, core.TRUE)):
        return None
    given = core.Role(doomed) if doomed else core.TRUE
    step, lines = study.prover.latest(violation, given)
    who = "agent" if len(doomed) == len(plain) else " or ".join(doomed)
    reason = f"every {who} violates it by {study.moment(step)}, whatever it does"
    claim = f"`{norm.name}` is impossible in this world: {reason}"
    return study.finding([norm], "impossible", claim, lines, example=_violation(study, norm, given))


def _violation(study: WorldStudy, norm: Norm, given: Node = core.TRUE) -> Example | None:
    laws = study.laws_for([norm])
    if norm.every or study.clock is not Clock.WHOLE or not laws.is_exact:
        return None
    return find_example(laws, build.all_of([given, laws.lowered(breach(norm))]), study.session)


def _left_open(study: WorldStudy, norm: Norm, answer: Answer, what: str) -> Iterator[Finding]:
    claim = f"not proved whether the world lets `{norm.name}` {what}"
    if answer.status is ProofStatus.UNSETTLED:
        study.session.allowance()
        yield about([norm], "unproved", f"{claim}: the solver gave up")
    elif answer.status is ProofStatus.CHECKED and answer.steps:
        yield about([norm], "unproved", f"{claim}: no history of up to {counted(answer.steps, 'step')} does")
    elif answer.status is ProofStatus.CHECKED:
        yield about([norm], "unproved", f"{claim}: it turns on what the solver cannot reason about")
