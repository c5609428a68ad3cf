"""Norms that always apply. A base rate absorbs them, so nothing can show that they are norms: they are listed apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits
from normdsl.language import build
from normdsl.language.core import Node, Window
from normdsl.language.model import Norm
from normdsl.learning.rules import Rule, RuleKind, disjuncts, in_force, rule_of
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps, union

_NEARLY_ALL, _HARDLY_EVER, _OFTEN = 0.9, 0.01, 0.1
_MANY_TIMES = 4


def habits(
    actions: Sequence[Node], found: Sequence[Rule], steps: Steps, settings: LearnOptions
) -> list[Rule]:
    """What everyone, or a role, usually does or never does. Among events, what nearly every case has."""
    if steps.events:
        return list(_in_every_history(actions, steps, settings))
    # A norm that often applies must not pass for a habit as well.
    free = {
        action: steps.within
        & ~union(in_force([r for r in found if action in disjuncts(r.target)], steps), steps.within)
        for action in actions
    }

    def rate(action: Node, *role: Node) -> float:
        return _share(steps.true(action), steps.true(*role) & free[action])

    groups: list[tuple[Node, ...]] = [(role,) for role in steps.roles]
    shared = [a for a in actions if all(rate(a, *role) >= settings.min_compliance for role in [(), *groups])]
    rules = list(_together((), shared, steps, settings))
    for role in groups:
        own = [a for a in actions if a not in shared and rate(a, *role) >= settings.min_compliance]
        rules += _together(role, own, steps, settings)
        others = build.negate(role[0])
        shunned = (a for a in actions if rate(a, *role) <= _HARDLY_EVER and rate(a, others) >= _OFTEN)
        rules += [Rule(RuleKind.AVOID, action, role, build.negate(action)) for action in shunned]
    return rules


def followed(norms: Sequence[Norm], steps: Steps, settings: LearnOptions) -> list[Rule]:
    """Those of a space's unconditional norms that are usually kept."""
    return [rule for rule in map(rule_of, norms) if rule.rate(steps) >= settings.min_compliance]


def _share(steps: Bits, among: Bits) -> float:
    """NaN, which passes no test, if there are too few to tell."""
    size = bits.count(among)
    return bits.count(steps & among) / size if size >= FEWEST_OCCASIONS else float("nan")


def _together(
    role: tuple[Node, ...], actions: Sequence[Node], steps: Steps, settings: LearnOptions
) -> Iterator[Rule]:
    """One habit for actions that are usually all done at once."""
    bundles: list[list[Node]] = []
    for action in actions:
        fitting = (
            b for b in bundles if _share(steps.true(*b, action), steps.true(*role)) >= settings.min_compliance
        )
        if (bundle := next(fitting, None)) is None:
            bundles.append([action])
        else:
            bundle.append(action)
    return (Rule(RuleKind.DO, whole, role, whole) for whole in map(build.all_of, bundles))


def _in_every_history(actions: Sequence[Node], steps: Steps, settings: LearnOptions) -> Iterator[Rule]:
    """Events that nearly every case has. One that a history has many times says only that the history is long."""
    firsts = steps.true(build.FIRST)
    for action in actions:
        sometime = build.sometime(Window(forward=True), action)
        seldom = bits.count(steps.true(action)) < _MANY_TIMES * bits.count(firsts)
        if seldom and _share(steps.true(sometime), firsts) >= max(_NEARLY_ALL, settings.min_compliance):
            yield Rule(RuleKind.DEADLINE, action, (build.FIRST,), sometime)
