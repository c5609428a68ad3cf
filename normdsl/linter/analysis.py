"""Every rule, run over a set of norms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from normdsl.language.model import Norm, NormSet, Vocabulary
from normdsl.language.syntax import ast
from normdsl.linter import plain
from normdsl.linter.finding import Finding
from normdsl.linter.lifting import lifted, limits
from normdsl.linter.patience import Settled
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


def analyse(norms: NormSet, kinds: StageKinds, session: Session, settled: Settled) -> Iterator[Finding]:
    """One pass over the rules. The parts that an earlier pass `settled` are not worked out again."""
    yield from plain.find(norms)
    yield from unproved.find(norms)
    found = list(periodic.find(norms, session))
    for number, group in enumerate(comparable([norm for norm in norms if not norm.every])):
        found += settled.findings(number, partial(_in_group, group, norms.vocabulary, session))
    yield from found
    yield from settled.findings("claims", partial(claim.find, norms, session))
    yield from settled.findings("exceptions", partial(dead_exception.find, norms, session))
    enforced: set[str] = set()
    if is_scenario(norms):
        # Only a scenario needs pydantic.
        from normdsl.linter.rules import scenario

        stages = list(scenario.stages_of(norms, kinds))
        enforced = {norm.name for stage in stages for norm in stage.config.enforced}
        yield from settled.findings("stages", partial(scenario.find, norms, stages, session))
    if norms.world:
        from normdsl.linter.rules import world
        from normdsl.linter.world_study import Game

        in_world = partial(
            world.find, norms.world, norms.vocabulary, norms.norms, found, session, Game(), enforced
        )
        errors = frozenset(finding.message for finding in found if finding.severity == "error")
        yield from settled.findings(("world", errors), in_world)


def _in_group(group: Sequence[Norm], vocabulary: Vocabulary, session: Session) -> Iterator[Finding]:
    grounding = Grounding(group, vocabulary)
    study = Study(prover_for(grounding.norms, grounding.vocabulary, session), grounding.norms)
    for rule in _SOLVER_RULES:
        yield from lifted(grounding, study.prover, rule.find(study))
    yield from limits(grounding)
