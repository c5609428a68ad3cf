"""Mistakes in a game: candidates that no behaviour could tell apart, and enforced norms that conflict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from normdsl.diagnostics import Span
from normdsl.induction.config import InductionConfig
from normdsl.induction.kind import InductionKind
from normdsl.language import build, core
from normdsl.language.model import Clock, Norm, NormSet, fold
from normdsl.linter.finding import Finding, named
from normdsl.linter.rules import conflict, impossible
from normdsl.linter.study import Study, left_open
from normdsl.runner.compiler import compile_scenario
from normdsl.runner.config.base import ConfigContext
from normdsl.runner.config.settings import items_of
from normdsl.runner.config.validate import validate
from normdsl.runner.config.values import ValueReader
from normdsl.runner.stage_kind import StageKinds
from normdsl.solver.history import Domain
from normdsl.solver.prover import Prover
from normdsl.solver.session import Session

_MOST_RUNS = 500

# The game has a step at every time.
_GAP = build.all_of(
    [build.negate(build.FIRST), build.negate(build.neighbour(core.Window(False, 1, 1), core.TRUE))]
)


def find(norms: NormSet, kinds: StageKinds, session: Session) -> Iterator[Finding]:
    prover = Prover(Domain(norms.vocabulary, Clock.WHOLE), session)
    games: dict[tuple[Span, frozenset[str]], list[Sequence[Norm]]] = {}
    enforced: dict[tuple[str, ...], Sequence[Norm]] = {}
    for place, config in _games(norms, kinds):
        cast = frozenset(
            fold(role) for heads in (config.agents, config.experts) for role in heads if heads[role]
        )
        games.setdefault((place, cast), []).append(config.candidates)
        enforced[tuple(norm.name for norm in config.enforced)] = config.enforced
    for (place, cast), draws in games.items():
        roles = tuple(role for role in norms.vocabulary.roles if fold(role) in cast)
        excluded = [_GAP, *([build.negate(core.Role(roles))] if roles else [])]
        candidates = list({norm.name: norm for draw in draws for norm in draw}.values())
        study = Study(prover, candidates, excluded)
        yield from _never_violated(study, place)
        yield from _indistinguishable_pairs(study, draws, place)
    for group in filter(None, enforced.values()):
        study = Study(prover, group)
        yield from impossible.find(study)
        yield from conflict.find(study)


def _games(norms: NormSet, kinds: StageKinds) -> Iterator[tuple[Span, InductionConfig]]:
    """Each run's game, and where it lists its candidates. One that waits for an earlier stage is left out."""
    scenario = compile_scenario(norms, kinds)
    for stage in (stage for stage in scenario.stages if isinstance(stage.kind, InductionKind)):
        for run in scenario.plan()[:_MOST_RUNS]:
            settings = scenario.cells[run.cell].settings(stage)
            if config := validate(
                InductionConfig, settings, ValueReader(scenario.folder), ConfigContext(norms, run.seed)
            ):
                yield (
                    next(value.span for key, value in items_of(settings) if key.text == "candidates"),
                    config,
                )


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


def _indistinguishable_pairs(study: Study, draws: Sequence[Sequence[Norm]], place: Span) -> Iterator[Finding]:
    """The equivalent candidates that some run draws together."""
    together = {frozenset(norm.name for norm in draw) for draw in draws}
    claims = {(claim.conclusion, claim.premises[0]): claim.answer for claim in study.implications}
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
