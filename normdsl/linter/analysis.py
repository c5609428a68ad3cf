"""Every rule, run over a set of norms."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.language.model import NormSet
from normdsl.language.syntax import ast
from normdsl.linter import plain
from normdsl.linter.finding import Finding
from normdsl.linter.lifting import lifted, limits
from normdsl.linter.rules import (
    always_holds,
    claim,
    conflict,
    dead_exception,
    equivalent,
    implied,
    impossible,
    never_applies,
    one_activity,
    periodic,
    unproved,
)
from normdsl.linter.study import Study
from normdsl.runner.stage_kind import StageKinds
from normdsl.solver.data.grounding import Grounding
from normdsl.solver.session import Session
from normdsl.solver.space import comparable, prover_for

# The gravest first, in case time runs out.
_SOLVER_RULES = (never_applies, always_holds, impossible, conflict, one_activity, equivalent, implied)


def is_scenario(norms: NormSet) -> bool:
    return any(isinstance(node, ast.Scenario) for file in norms.files[-1:] for node in file.declarations)


def analyse(norms: NormSet, kinds: StageKinds, session: Session) -> Iterator[Finding]:
    yield from plain.find(norms)
    yield from unproved.find(norms)
    found = list(periodic.find(norms, session))
    for group in comparable([norm for norm in norms if not norm.every]):
        grounding = Grounding(group, norms.vocabulary)
        study = Study(prover_for(grounding.norms, grounding.vocabulary, session), grounding.norms)
        for rule in _SOLVER_RULES:
            found += lifted(grounding, study.prover, rule.find(study))
        found += limits(grounding)
    yield from found
    yield from claim.find(norms, session)
    yield from dead_exception.find(norms, session)
    enforced: set[str] = set()
    if is_scenario(norms):
        # Only a scenario needs pydantic.
        from normdsl.linter.rules import scenario

        stages = list(scenario.stages_of(norms, kinds))
        enforced = {norm.name for stage in stages for norm in stage.config.enforced}
        yield from scenario.find(norms, stages, session)
    if norms.world:
        from normdsl.linter.rules import world
        from normdsl.linter.world_study import Game

        yield from world.find(norms.world, norms.vocabulary, norms.norms, found, session, Game(), enforced)
