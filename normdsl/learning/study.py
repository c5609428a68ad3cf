"""The whole of a log searched: all at once and period by period, without the agents that are held out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count

from normdsl.evaluate import bits
from normdsl.learning import atoms, habits
from normdsl.learning.discover import Finding, discover
from normdsl.learning.figures import periods_of
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Rule, in_force
from normdsl.learning.settings import Settings
from normdsl.learning.space import Space
from normdsl.learning.steps import Steps
from normdsl.learning.ticks import with_ticks
from normdsl.learning.vetting import Background
from normdsl.semantics import core
from normdsl.semantics.core import Node
from normdsl.semantics.model import Norm, StateDecl

# Is told how many targets are done, and how many there are.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Found:
    """`counted` is the number of candidates. `unordered` names actions whose order among each other is arbitrary."""

    findings: Sequence[Finding] = ()
    habits: Sequence[Rule] = ()
    counted: int = 0
    unordered: Sequence[str] = ()


def from_vocabulary(
    steps: Steps,
    actions: Sequence[Node],
    states: Sequence[StateDecl],
    cuts: Sequence[int],
    settings: Settings,
    progress: Progress,
) -> Found:
    searched = with_ticks(steps, settings.seed)
    grammar = Grammar(searched, actions, states, atoms.lengths(steps), settings)
    findings = _findings(grammar, searched, Background(searched, states, settings), cuts, progress)
    usual = habits.habits(actions, [finding.rule for finding in findings], steps, settings)
    unordered = sorted(
        {action.name for action in chain(*grammar.unordered) if isinstance(action, core.Action)}
    )
    return Found(findings, usual, grammar.counted, unordered)


def from_space(
    steps: Steps,
    norms: Sequence[Norm],
    states: Sequence[StateDecl],
    cuts: Sequence[int],
    settings: Settings,
    progress: Progress,
) -> Found:
    space = Space(steps, norms, settings)
    findings = _findings(space, steps, Background(steps, states, settings), cuts, progress)
    return Found(findings, habits.followed(space.standing, steps, settings), len(norms))


def _findings(
    source: Grammar | Space, steps: Steps, background: Background, cuts: Sequence[int], progress: Progress
) -> list[Finding]:
    settings = background.settings
    parts = [steps.within, *(periods_of(steps.histories, cuts).values() if cuts else ())]
    seen, done = ~steps.held_out(settings.held_out, settings.seed), count(1)

    def advance() -> None:
        progress(next(done), len(parts) * len(source.targets))

    def still_kept(finding: Finding, part: Steps) -> bool:
        kept, judged = finding.rule.tally(part)
        return kept >= settings.min_compliance * judged

    searches = [
        [
            one
            for one in discover(source, steps.among(part & seen), background, advance)
            if still_kept(one, steps.among(part))
        ]
        for part in parts
    ]
    return _merged(searches, steps)


def _merged(searches: Sequence[Sequence[Finding]], steps: Steps) -> list[Finding]:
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
