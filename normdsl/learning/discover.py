"""From candidates to the vetted rules of every action."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from normdsl.evaluate import bits
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Kind, Rule, in_force
from normdsl.learning.search import Choice, search
from normdsl.learning.settings import Settings
from normdsl.learning.space import Space
from normdsl.learning.steps import Steps
from normdsl.learning.vetting import Effect, Vetting
from normdsl.semantics import core
from normdsl.semantics.core import Node

# A deadline is cut to the shortest that keeps this share of the occasions on which it was met.
_TIGHT = 0.95


@dataclass(frozen=True)
class Finding:
    """A vetted rule. Its deadline may be shorter than that of the `choice` that the search made."""

    rule: Rule
    choice: Choice
    effect: Effect


def discover(
    source: Grammar | Space, vetting: Vetting, steps: Steps, settings: Settings, advance: Callable[[], None]
) -> list[Finding]:
    """The findings, best supported first. `advance` is called as each target is done."""
    pools: dict[Node, list[Rule]] = {}

    def explain(target: Node) -> list[Finding]:
        choices = {choice.rule: choice for choice in search(target, pools[target], steps)}
        effects = vetting.survivors(target, list(choices), steps)
        return [Finding(rule, choices[rule], effect) for rule, effect in effects.items()]

    found: dict[Node, list[Finding]] = {}
    for target in source.targets:
        pools[target] = source.candidates(target, steps)
        found[target] = explain(target)
        advance()
    while echo := _converse([finding for group in found.values() for finding in group], steps):
        target, cause = echo
        pools[target] = [rule for rule in pools[target] if cause not in _same_step(rule)]
        found[target] = explain(target)
    findings = [finding for group in found.values() for finding in group]
    if isinstance(source, Grammar):
        findings = [
            replace(one, rule=_tightened(one.rule, source.highs, steps, settings)) for one in findings
        ]
    return sorted(findings, key=lambda finding: -finding.choice.evidence)


def merged(searches: Sequence[Sequence[Finding]], steps: Steps) -> list[Finding]:
    """The findings of several searches, less those that are in force much where an earlier one is."""
    kept = list(searches[0])
    for finding in sorted(chain(*searches[1:]), key=lambda finding: -finding.choice.evidence):
        rule = finding.rule
        alike = [
            k.rule for k in kept if k.rule.target is rule.target and k.rule.kind.raises == rule.kind.raises
        ]
        own, *others = in_force([rule, *alike], steps)
        repeated = any(2 * bits.count(own & other) > bits.count(own) for other in others)
        if not repeated and all(rule.theme != other.theme for other in alike):
            kept.append(finding)
    return kept


def tally(rule: Rule, steps: Steps) -> tuple[int, int]:
    """The occasions on which a rule was kept, and those on which it was kept or broken."""
    applies, (true, false) = (
        steps.true(*rule.all_parts) & steps.within,
        steps.evaluator.truth(rule.requirement),
    )
    return bits.count(applies & true), bits.count(applies & (true | false))


def _same_step(rule: Rule) -> list[Node]:
    """The actions whose link with the target, at one and the same step, the rule draws on."""
    if rule.kind is Kind.ONLY or (rule.reach and rule.reach.window.strict):
        return []
    return [part for part in rule.parts if isinstance(part, core.Action)]


def _converse(findings: Sequence[Finding], steps: Steps) -> tuple[Node, Node] | None:
    """Two actions that go together each seem to call for the other. The weaker claim's target and cause, if any."""

    def strength(finding: Finding) -> tuple[int, float]:
        kept, judged = tally(finding.rule, steps)
        return -len(finding.rule.parts), kept / judged

    links = {(one.rule.target, cause): one for one in findings for cause in _same_step(one.rule)}
    mutual = [(target, cause) for target, cause in links if (cause, target) in links]
    return min(mutual, key=lambda link: strength(links[link]), default=None)


def _tightened(rule: Rule, highs: Sequence[int | None], steps: Steps, settings: Settings) -> Rule:
    """The search stretches a deadline over the last stragglers, where a reader wants the usual one."""
    if rule.kind is not Kind.DEADLINE or not rule.reach:
        return rule
    kept, _ = tally(rule, steps)
    for high in reversed(highs[: highs.index(rule.reach.window.high)]):
        still_kept, judged = tally(rule.with_deadline(high), steps)
        if still_kept < max(_TIGHT * kept, settings.min_compliance * judged):
            break
        rule = rule.with_deadline(high)
    return rule
