"""From candidates to the vetted rules of every action."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from normdsl.evaluate import bits
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Kind, Rule
from normdsl.learning.search import Choice, Pool, habit_moods, search
from normdsl.learning.settings import Settings
from normdsl.learning.space import Space
from normdsl.learning.steps import Steps
from normdsl.learning.vetting import LEAST_Z, Background, Effect, Vetting
from normdsl.semantics import build, core
from normdsl.semantics.core import Node

# A deadline is cut to the shortest that keeps this share of the occasions on which it was met.
_TIGHT = 0.95
_ROUNDS = 3


@dataclass(frozen=True)
class Finding:
    """A vetted rule. Its deadline may differ from that of the `choice` that the search made."""

    rule: Rule
    choice: Choice
    effect: Effect


def discover(
    source: Grammar | Space, steps: Steps, background: Background, advance: Callable[[], None]
) -> list[Finding]:
    """The findings, best supported first. `advance` is called as each target is done."""
    candidates: dict[Node, list[Rule]] = {}
    found: dict[Node, list[Finding]] = {}
    for target in source.targets:
        candidates[target] = source.candidates(target, steps)
        found[target] = _explain(target, candidates[target], steps, background)
        advance()
    while echo := _converse(list(chain(*found.values())), steps):
        target, cause = echo
        candidates[target] = [rule for rule in candidates[target] if cause not in _same_step(rule)]
        found[target] = _explain(target, candidates[target], steps, background)
    findings = list(chain(*found.values()))
    if isinstance(source, Grammar):
        findings = [
            replace(f, rule=_plainest(f.rule, source.highs, steps, background.settings)) for f in findings
        ]
    return sorted(findings, key=lambda finding: -finding.choice.evidence)


def _explain(target: Node, rules: Sequence[Rule], steps: Steps, background: Background) -> list[Finding]:
    """A rule that fails the vetting may have hidden a better one, and so may the plain explanations.
    So the search is run again without it, and with base rates that allow for what the vetting found."""
    pool = Pool.of(rules, steps)
    moods = by_habit = habit_moods(target, steps)
    findings: list[Finding] = []
    for rounds_left in reversed(range(_ROUNDS)):
        choices = {choice.rule: choice for choice in search(target, pool, steps, moods)}
        effects = {finding.rule: finding.effect for finding in findings}
        if not pool.rules or (rounds_left < _ROUNDS - 1 and choices.keys() <= effects.keys()):
            return [Finding(rule, choice, effects[rule]) for rule, choice in choices.items()]
        vetting = Vetting(target, list(choices), steps, background)
        failed = {
            rule: one for rule, one in vetting.effects.items() if not one.stands_out(background.settings)
        }
        findings = [
            Finding(rule, choices[rule], one) for rule, one in vetting.effects.items() if rule not in failed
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


def _same_step(rule: Rule) -> list[Node]:
    """The actions whose link with the target, at one and the same step, the rule draws on."""
    if rule.kind is Kind.ONLY or (rule.reach and rule.reach.window.strict):
        return []
    return [part for part in rule.parts if isinstance(part, core.Action)]


def _converse(findings: Sequence[Finding], steps: Steps) -> tuple[Node, Node] | None:
    """Two actions that go together each seem to call for the other. The weaker claim's target and cause, if any."""

    def strength(finding: Finding) -> tuple[int, float]:
        kept, judged = finding.rule.tally(steps)
        return -len(finding.rule.parts), kept / judged

    links = {(one.rule.target, cause): one for one in findings for cause in _same_step(one.rule)}
    mutual = [(target, cause) for target, cause in links if (cause, target) in links]
    return min(mutual, key=lambda link: strength(links[link]), default=None)


def _plainest(rule: Rule, highs: Sequence[int | None], steps: Steps, settings: Settings) -> Rule:
    """The window that a reader expects, of those that fit alike: the usual deadline, and otherwise no limit at all."""
    if not rule.reach:
        return rule
    kept, judged = rule.tally(steps)
    endless = rule.with_deadline(None)
    if rule.kind is Kind.BAN:
        still_kept, still_judged = endless.tally(steps)
        return endless if still_kept / still_judged >= kept / judged - 0.005 else rule
    if rule.kind is Kind.ONLY:
        unmet, still_unmet = (
            bits.count(steps.true(build.negate(one.requirement))) for one in (rule, endless)
        )
        return endless if still_unmet >= _TIGHT * unmet else rule
    for high in reversed(highs[: highs.index(rule.reach.window.high)]):
        still_kept, judged = rule.with_deadline(high).tally(steps)
        if still_kept < max(_TIGHT * kept, settings.min_compliance * judged):
            break
        rule = rule.with_deadline(high)
    return rule
