"""From candidates to the vetted rules of every action."""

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
from normdsl.learning.dates import tellable
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Rule, RuleKind, disjuncts, same_step
from normdsl.learning.search import Choice, Pool, contrast, habit_moods, search
from normdsl.learning.settings import LearnOptions
from normdsl.learning.space import SpaceCandidates
from normdsl.learning.steps import Steps
from normdsl.learning.vetting import LEAST_Z, Background, Effect, Vetting

# A deadline is cut to the shortest that keeps this share of the occasions on which it was met.
_TIGHT = 0.95
_ROUNDS = 3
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
    background: Background,
    advance: Callable[[], None],
) -> list[VettedRule]:
    """The findings, best supported first. `advance` is called as each target is done."""
    candidates: dict[Node, list[Rule]] = {}
    found: dict[Node, list[VettedRule]] = {}
    for target in source.targets:
        candidates[target] = tellable(source.candidates(target, steps), dated)
        found[target] = _explain(target, candidates[target], steps, background, _ROUNDS)
        advance()
    while echo := _converse(list(chain(*found.values())), steps):
        target, cause = echo
        candidates[target] = [rule for rule in candidates[target] if cause not in same_step(rule)]
        found[target] = _explain(target, candidates[target], steps, background, _ROUNDS)
    findings = list(chain(*found.values()))
    if isinstance(source, Grammar):
        findings = [_plainest(one, source.highs, steps, dated, background.settings) for one in findings]
        findings = _with_alternatives(findings, source, steps, dated, background)
    return sorted(findings, key=lambda finding: -finding.choice.evidence)


def _with_alternatives(
    findings: list[VettedRule],
    grammar: Grammar,
    steps: Steps,
    dated: Collection[Node],
    background: Background,
) -> list[VettedRule]:
    """Disjunctive deadlines are added, and take the place of the rules that they explain.

    In a branching process, any actions from different branches are alternatives. So a trigger gets one set of them,
    and an action is the commonest in one.
    """
    settings, taken, leads = background.settings, set[Node](), set[Node]()
    alternatives = Alternatives(
        steps, grammar.targets, grammar.highs, [one.rule for one in findings], settings
    )
    for target, triggers in alternatives.proposals(chain(*grammar.promising.values())).items():
        lead, free = disjuncts(target)[0], [one for one in triggers if taken.isdisjoint(triggers_of([one]))]
        if lead in leads or not free:
            continue
        rules = tellable(grammar.deadlines(target, free, steps.among(steps.real)), dated)
        if _is_all_that_happens(target, steps):
            best = _by_occasions(rules, steps, settings)
        else:
            best = _explain(target, rules, steps, background, rounds=1)
        for found in best:
            finding = _plainest(found, grammar.highs, steps, dated, settings)
            if (replaced := alternatives.replaced(finding.rule)) is not None:
                findings = [*(one for one in findings if one.rule not in replaced), finding]
                taken |= triggers_of(finding.rule.parts)
                leads.add(lead)
    return findings


def _is_all_that_happens(target: Node, steps: Steps) -> bool:
    """Whether too few other events follow the start of a case for the search to set these actions against."""
    later = steps.true(build.negate(build.FIRST)) & steps.real
    return steps.events and bits.count(later & ~steps.true(target)) < _FEW_OTHERS * bits.count(later)


def _by_occasions(rules: Sequence[Rule], steps: Steps, settings: LearnOptions) -> list[VettedRule]:
    """The rule whose rate stands highest above the rate elsewhere, if that is high enough. Nothing is adjusted for."""
    findings = []
    for rule in rules:
        kept, judged, met, others = map(np.array, (*rule.tally(steps), *rule.tally_elsewhere(steps)))
        gain = float(contrast(kept, judged, met, others))
        if others and gain > rule.cost:
            choice = Choice(rule, gain - rule.cost, 1 / (1 + math.exp(rule.cost - gain)), ())
            findings.append(
                VettedRule(rule, choice, Effect(float(kept / judged - met / others), math.sqrt(2 * gain)))
            )
    passing = (finding for finding in findings if finding.effect.stands_out(settings))
    return sorted(passing, key=lambda finding: -finding.choice.evidence)[:1]


def _explain(
    target: Node, rules: Sequence[Rule], steps: Steps, background: Background, rounds: int
) -> list[VettedRule]:
    """A rule that fails the vetting may have hidden a better one, and so may the plain explanations.
    So the search is run again without it, and with base rates that allow for what the vetting found."""
    if not rules:
        return []
    pool = Pool.of(rules, steps)
    moods = by_habit = habit_moods(target, steps)
    findings: list[VettedRule] = []
    for rounds_left in reversed(range(rounds)):
        choices = {choice.rule: choice for choice in search(target, pool, steps, moods)}
        effects = {finding.rule: finding.effect for finding in findings}
        if not pool.rules or (rounds_left < rounds - 1 and choices.keys() <= effects.keys()):
            return [VettedRule(rule, choice, effects[rule]) for rule, choice in choices.items()]
        vetting = Vetting(target, list(choices), steps, background)
        failed = {
            rule: one for rule, one in vetting.effects.items() if not one.stands_out(background.settings)
        }
        findings = [
            VettedRule(rule, choices[rule], one)
            for rule, one in vetting.effects.items()
            if rule not in failed
        ]
        if (findings and not failed) or not rounds_left:
            break
        pool = pool.keeping(partial(_stays, choices.keys() - failed.keys(), failed))
        moods = [mood & other for mood in vetting.moods() for other in by_habit if (mood & other).any()]
    return findings


def _stays(passed: Collection[Rule], failed: Mapping[Rule, Effect], rule: Rule) -> bool:
    """Not a variant of a rule that failed, nor one that builds on a rule that had no effect at all."""
    return rule in passed or not any(
        rule.kind is other.kind
        and (other.subjects <= rule.subjects if effect.z < LEAST_Z else other.subjects == rule.subjects)
        for other, effect in failed.items()
    )


def _converse(findings: Sequence[VettedRule], steps: Steps) -> tuple[Node, Node] | None:
    """Two actions that go together each seem to call for the other. The weaker claim's target and cause, if any."""

    def strength(finding: VettedRule) -> tuple[int, float]:
        kept, judged = finding.rule.tally(steps)
        return -len(finding.rule.parts), kept / judged

    links = {(one.rule.target, cause): one for one in findings for cause in same_step(one.rule)}
    mutual = [(target, cause) for target, cause in links if (cause, target) in links]
    return min(mutual, key=lambda link: strength(links[link]), default=None)


def _plainest(
    finding: VettedRule,
    highs: Sequence[int | None],
    steps: Steps,
    dated: Collection[Node],
    settings: LearnOptions,
) -> VettedRule:
    """With the window that a reader expects, of those that fit alike: the usual deadline, or else no limit at all."""
    rule = finding.rule
    if not rule.reach:
        return finding
    endless = rule.with_deadline(None)
    if rule.kind is RuleKind.ONLY:
        unmet, still_unmet = (
            bits.count(steps.true(build.negate(one.requirement))) for one in (rule, endless)
        )
        return replace(finding, rule=endless) if still_unmet >= _TIGHT * unmet else finding
    # Windows are compared on the same occasions.
    closed = steps.among(steps.closed(rule.requirement))
    rate = rule.rate(closed)
    if rule.kind is RuleKind.BAN:
        return replace(finding, rule=endless) if endless.rate(closed) >= rate else finding
    for shorter in tellable(map(rule.with_deadline, highs[: highs.index(rule.reach.window.high)]), dated)[
        ::-1
    ]:
        if shorter.rate(closed) < _TIGHT * rate or not shorter.rate(steps) >= settings.min_compliance:
            break
        rule = shorter
    return replace(finding, rule=rule)
