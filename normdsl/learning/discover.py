"""From candidates to the vetted rules of every action.

For each target, `search` and `vetting` alternate for a few rounds: a round drops the rules that failed, and stratifies
the next search by the regression's prognostic score. Where two actions each seem to call for the other at one step,
the weaker claim is then withdrawn. Rules from the grammar also get their simplest window, and are joined by
disjunctive deadlines. Every rule that is returned has an effect that stands out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.language import build
from normdsl.language.core import Node
from normdsl.learning.alternatives import Alternatives, triggers_of
from normdsl.learning.dates import within_resolution
from normdsl.learning.evidence import log_bayes_factor
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Rule, RuleKind, disjuncts, same_step
from normdsl.learning.search import Choice, Pool, repeat_strata, search
from normdsl.learning.settings import LearnOptions
from normdsl.learning.space import SpaceCandidates
from normdsl.learning.steps import Steps
from normdsl.learning.vetting import LEAST_Z, Effect, Vetting, VettingContext

# A deadline is cut to the shortest that keeps this share of the occasions on which it was met.
_TIGHT = 0.95
_ROUNDS = 3
# Alternatives cannot be vetted if under this share of a case's later events are other actions.
_FEW_OTHERS = 0.1


@dataclass(frozen=True)
class VettedRule:
    """A vetted rule. Its deadline may differ from that of the `choice` that the search made."""

    rule: Rule
    choice: Choice
    effect: Effect


def discover(
    source: Grammar | SpaceCandidates,
    steps: Steps,
    dated: Collection[Node],
    context: VettingContext,
    advance: Callable[[], None],
) -> list[VettedRule]:
    """The findings, best supported first. `advance` is called as each target is done."""
    candidates: dict[Node, list[Rule]] = {}
    found: dict[Node, list[VettedRule]] = {}
    for target in source.targets:
        candidates[target] = within_resolution(source.candidates(target, steps), dated)
        found[target] = _search_and_vet(target, candidates[target], steps, context, _ROUNDS)
        advance()
    while converse := _weaker_converse(list(chain(*found.values())), steps):
        target, cause = converse
        candidates[target] = [rule for rule in candidates[target] if cause not in same_step(rule)]
        found[target] = _search_and_vet(target, candidates[target], steps, context, _ROUNDS)
    findings = list(chain(*found.values()))
    if isinstance(source, Grammar):
        findings = [
            _with_simplest_window(one, source.highs, steps, dated, context.settings) for one in findings
        ]
        findings = _with_alternatives(findings, source, steps, dated, context)
    return sorted(findings, key=lambda finding: -finding.choice.evidence)


def _with_alternatives(
    findings: list[VettedRule],
    grammar: Grammar,
    steps: Steps,
    dated: Collection[Node],
    context: VettingContext,
) -> list[VettedRule]:
    """Disjunctive deadlines are added, and take the place of the rules that they explain.

    In a branching process, any actions from different branches are alternatives. So a trigger gets at most one set
    of them, and an action leads at most one set, as its commonest member.
    """
    settings, taken, leads = context.settings, set[Node](), set[Node]()
    alternatives = Alternatives(
        steps, grammar.targets, grammar.highs, [one.rule for one in findings], settings
    )
    for target, triggers in alternatives.proposals(chain(*grammar.promising.values())).items():
        lead, free = disjuncts(target)[0], [one for one in triggers if taken.isdisjoint(triggers_of([one]))]
        if lead in leads or not free:
            continue
        rules = within_resolution(grammar.deadlines(target, free, steps.among(steps.real)), dated)
        if _is_all_that_happens(target, steps):
            best = _best_unadjusted(rules, steps, settings)
        else:
            best = _search_and_vet(target, rules, steps, context, rounds=1)
        for found in best:
            finding = _with_simplest_window(found, grammar.highs, steps, dated, settings)
            if (replaced := alternatives.replaced(finding.rule)) is not None:
                findings = [*(one for one in findings if one.rule not in replaced), finding]
                taken |= triggers_of(finding.rule.parts)
                leads.add(lead)
    return findings


def _is_all_that_happens(target: Node, steps: Steps) -> bool:
    """Whether too few other events follow the start of a case for the search to set these actions against."""
    later = steps.true(build.negate(build.FIRST)) & steps.real
    return steps.events and bits.count(later & ~steps.true(target)) < _FEW_OTHERS * bits.count(later)


def _best_unadjusted(rules: Sequence[Rule], steps: Steps, settings: LearnOptions) -> list[VettedRule]:
    """The rule whose rate stands highest above the rate elsewhere, if that is high enough. Nothing is adjusted for."""
    findings = []
    for rule in rules:
        kept, judged, met, others = map(np.array, (*rule.counts(steps), *rule.counts_elsewhere(steps)))
        gain = float(log_bayes_factor(kept, judged, met, others))
        if others and gain > rule.cost:
            choice = Choice(rule, gain - rule.cost, 1 / (1 + math.exp(rule.cost - gain)), ())
            findings.append(
                VettedRule(rule, choice, Effect(float(kept / judged - met / others), math.sqrt(2 * gain)))
            )
    passing = (finding for finding in findings if finding.effect.stands_out(settings))
    return sorted(passing, key=lambda finding: -finding.choice.evidence)[:1]


def _search_and_vet(
    target: Node, rules: Sequence[Rule], steps: Steps, context: VettingContext, rounds: int
) -> list[VettedRule]:
    """The target's rules that pass the vetting, within so many rounds.

    A rule that fails may have hidden a better one, and so may the confounders. So the search is run again without
    it, and with base rates that allow for what the vetting found.
    """
    if not rules:
        return []
    pool = Pool.of(rules, steps)
    strata = by_repeat = repeat_strata(target, steps)
    findings: list[VettedRule] = []
    for rounds_left in reversed(range(rounds)):
        choices = {choice.rule: choice for choice in search(target, pool, steps, strata)}
        effects = {finding.rule: finding.effect for finding in findings}
        if not pool.rules or (rounds_left < rounds - 1 and choices.keys() <= effects.keys()):
            return [VettedRule(rule, choice, effects[rule]) for rule, choice in choices.items()]
        vetting = Vetting(target, list(choices), steps, context)
        failed = {rule: one for rule, one in vetting.effects.items() if not one.stands_out(context.settings)}
        findings = [
            VettedRule(rule, choices[rule], one)
            for rule, one in vetting.effects.items()
            if rule not in failed
        ]
        if (findings and not failed) or not rounds_left:
            break
        pool = pool.keeping(partial(_stays, choices.keys() - failed.keys(), failed))
        strata = [
            one & other for one in vetting.prognostic_strata() for other in by_repeat if (one & other).any()
        ]
    return findings


def _stays(passed: Collection[Rule], failed: Mapping[Rule, Effect], rule: Rule) -> bool:
    """Not a variant of a rule that failed, nor one that builds on a rule that had no effect at all."""
    return rule in passed or not any(
        rule.kind is other.kind
        and (other.subjects <= rule.subjects if effect.z < LEAST_Z else other.subjects == rule.subjects)
        for other, effect in failed.items()
    )


def _weaker_converse(findings: Sequence[VettedRule], steps: Steps) -> tuple[Node, Node] | None:
    """Two actions that go together each seem to call for the other. The weaker claim's target and cause, if any."""

    def strength(finding: VettedRule) -> tuple[int, float]:
        kept, judged = finding.rule.counts(steps)
        return -len(finding.rule.parts), kept / judged

    links = {(one.rule.target, cause): one for one in findings for cause in same_step(one.rule)}
    mutual = [(target, cause) for target, cause in links if (cause, target) in links]
    return min(mutual, key=lambda link: strength(links[link]), default=None)


def _with_simplest_window(
    finding: VettedRule,
    highs: Sequence[int | None],
    steps: Steps,
    dated: Collection[Node],
    settings: LearnOptions,
) -> VettedRule:
    """With the window that a reader expects, of those that fit alike: a short deadline, or else no limit at all."""
    rule = finding.rule
    if not rule.reach:
        return finding
    if rule.kind is RuleKind.DEADLINE:
        shorter = map(rule.with_deadline, highs[: highs.index(rule.reach.window.high)])
        return replace(finding, rule=_tightest(rule, within_resolution(shorter, dated), steps, settings))
    endless = rule.with_deadline(None)
    return replace(finding, rule=endless) if _fits_as_well(endless, rule, steps) else finding


def _fits_as_well(endless: Rule, rule: Rule, steps: Steps) -> bool:
    """Whether a precondition or a ban loses next to nothing when its window has no limit."""
    if rule.kind is RuleKind.ONLY:
        unmet, still_unmet = (
            bits.count(steps.true(build.negate(one.requirement))) for one in (rule, endless)
        )
        return still_unmet >= _TIGHT * unmet
    closed = steps.among(steps.closed(rule.requirement))
    return endless.rate(closed) >= rule.rate(closed)


def _tightest(rule: Rule, shorter: Sequence[Rule], steps: Steps, settings: LearnOptions) -> Rule:
    """The shortest deadline that is nearly as well kept. `shorter` is in order of length."""
    # Windows are compared on the same occasions.
    closed = steps.among(steps.closed(rule.requirement))
    rate = rule.rate(closed)
    for other in reversed(shorter):
        if other.rate(closed) < _TIGHT * rate or not other.rate(steps) >= settings.min_compliance:
            break
        rule = other
    return rule
