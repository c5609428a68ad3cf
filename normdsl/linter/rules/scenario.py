"""Mistakes in a game: candidates that no behaviour could tell apart, and enforced norms that conflict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from normdsl.diagnostics import Span
from normdsl.induction.config import InductionConfig
from normdsl.induction.kind import InductionKind
from normdsl.language import build, core
from normdsl.language.model import Clock, Norm, NormSet, fold
from normdsl.language.world import World
from normdsl.linter.finding import Finding, named
from normdsl.linter.rules import conflict, impossible, world
from normdsl.linter.study import Study, left_open
from normdsl.linter.world_study import Game, WorldStudy
from normdsl.runner.compiler import compile_scenario
from normdsl.runner.config.base import ConfigContext
from normdsl.runner.config.settings import items_of
from normdsl.runner.config.validate import validate
from normdsl.runner.config.values import ValueReader
from normdsl.runner.stage_kind import StageKinds
from normdsl.solver.footprint import breach
from normdsl.solver.history import Domain
from normdsl.solver.implication import implied_by_one
from normdsl.solver.prover import Prover
from normdsl.solver.session import Session
from normdsl.solver.space import comparable
from normdsl.solver.world.laws import GAP

_MOST_RUNS = 500


class Stage(NamedTuple):
    """One run's game, and where it lists any candidates."""

    place: Span | None
    config: InductionConfig


def find(norms: NormSet, stages: Sequence[Stage], session: Session) -> Iterator[Finding]:
    games: dict[tuple[Span, tuple[str, ...]], list[Sequence[Norm]]] = {}
    enforced: dict[tuple[tuple[str, ...], Game], Sequence[Norm]] = {}
    for place, config in stages:
        cast = set(map(fold, config.roles))
        roles = tuple(role for role in norms.vocabulary.roles if fold(role) in cast)
        if place:
            games.setdefault((place, roles), []).append(config.candidates)
        # The length of the game plays no part, so a sweep over it asks nothing twice.
        game = Game(roles, replace(config.timetable, steps=1))
        enforced[tuple(norm.name for norm in config.enforced), game] = config.enforced
    for (place, roles), draws in games.items():
        outsiders = [build.negate(core.Role(roles))] if roles else []
        candidates = list({norm.name: norm for draw in draws for norm in draw}.values())
        for prover, group in _by_clock(candidates, norms, session):
            study = Study(prover, group, [GAP, *outsiders] if prover.domain.whole else outsiders)
            yield from _never_violated(study, place)
            yield from _indistinguishable_pairs(study, draws, place)
            if norms.world:
                yield from _never_violated_in(norms.world, study, roles, place)
    for (_, game), rules in enforced.items():
        found: list[Finding] = []
        for prover, group in _by_clock(rules, norms, session):
            study = Study(prover, group)
            found += (*impossible.find(study), *conflict.find(study))
        yield from found
        if norms.world:
            yield from world.find(norms.world, norms.vocabulary, rules, found, session, game)


def _by_clock(group: Sequence[Norm], scope: NormSet, session: Session) -> Iterator[tuple[Prover, list[Norm]]]:
    """The norms that can be compared, each lot with its prover. What holds of timestamps holds for every tick."""
    for alike in comparable([norm for norm in group if not norm.every]):
        clock = next((norm.clock for norm in alike if norm.clock), Clock.WHOLE)
        yield Prover(Domain(scope.vocabulary, clock), session), alike


def stages_of(norms: NormSet, kinds: StageKinds) -> Iterator[Stage]:
    """A game that waits for an earlier stage is left out."""
    scenario = compile_scenario(norms, kinds)
    for stage in (stage for stage in scenario.stages if isinstance(stage.kind, InductionKind)):
        for run in scenario.plan()[:_MOST_RUNS]:
            settings = scenario.cells[run.cell].settings(stage)
            if config := validate(
                InductionConfig, settings, ValueReader(scenario.folder), ConfigContext(norms, run.seed)
            ):
                listed = (value.span for key, value in items_of(settings) if key.text == "candidates")
                yield Stage(next(listed, None), config)


def _never_violated(study: Study, place: Span) -> Iterator[Finding]:
    for norm, violable in zip(study.norms, study.violable, strict=True):
        if violable.never:
            claim = f"no agent of this game can violate `{norm.name}`, so nothing could show whether it is enforced"
            yield Finding(
                "indistinguishable", claim, place, (norm,), "drop it, or add agents to whom it applies"
            )
        yield from left_open(
            [norm], violable, f"an agent of this game can violate `{norm.name}`", "violates it"
        )


def _never_violated_in(
    setting: World, study: Study, roles: tuple[str, ...], place: Span
) -> Iterator[Finding]:
    """The candidates that only the world keeps from being violated."""
    clock = study.prover.domain.clock
    if setting.clock not in (None, clock):
        return
    norms = [norm for norm, violable in zip(study.norms, study.violable, strict=True) if not violable.never]
    in_world = WorldStudy(
        setting, study.prover.domain.vocabulary, clock, norms, study.prover.session, Game(roles)
    )
    for norm in norms:
        violation = in_world.laws.lowered(breach(norm))
        if in_world.prover.find(violation).never:
            claim = f"this world lets no agent violate `{norm.name}`, so nothing could show whether it is enforced"
            lines = in_world.prover.cause(violation)
            yield replace(in_world.finding([norm], "indistinguishable", claim, lines, "drop it"), place=place)


def _indistinguishable_pairs(study: Study, draws: Sequence[Sequence[Norm]], place: Span) -> Iterator[Finding]:
    """The equivalent candidates that some run draws together."""
    together = {frozenset(norm.name for norm in draw) for draw in draws}
    # Only those that the samples do not tell apart are worth a question.
    alike: dict[int, list[int]] = {}
    for index in study.sensible:
        alike.setdefault(study.broken_together[index], []).append(index)
    claims = {
        (claim.conclusion, claim.premises[0]): claim.answer
        for indices in alike.values()
        for claim in implied_by_one(study, indices)
    }
    for (later, earlier), answer in claims.items():
        pair, converse = study.at(later, earlier), claims.get((earlier, later))
        if earlier < later and converse and any(names >= {norm.name for norm in pair} for names in together):
            if answer.never and converse.never:
                claim = (
                    f"no behaviour in this game could tell {named(pair)} apart: the same histories keep both"
                )
                yield Finding(
                    "indistinguishable", claim, place, tuple(pair), "keep one of them as a candidate"
                )
            weaker = converse if answer.never else answer
            yield from left_open(pair, weaker, f"this game can tell {named(pair)} apart", "does")
