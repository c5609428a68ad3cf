"""Runs the discovery on the whole log and on each period, and merges what is found.

The agents that are held out are hidden from every search. A finding is kept only if its raw rates still pass once they
are counted in. One that comes from a single period is added only if its rate differs between periods, and it repeats
no finding that is already kept.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from threadpoolctl import threadpool_limits

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits
from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import Norm, StateDecl
from normdsl.learning import atoms, habits
from normdsl.learning.discover import VettedRule, discover
from normdsl.learning.figures import periods_of
from normdsl.learning.grammar import Grammar
from normdsl.learning.rules import Rule, disjuncts, in_force
from normdsl.learning.settings import LearnOptions
from normdsl.learning.space import SpaceCandidates
from normdsl.learning.steps import Steps
from normdsl.learning.ticks import with_ticks
from normdsl.learning.vetting import VettingContext

# Is told how many targets are done, and how many there are.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Found:
    """`counted` is the number of candidates. `unordered` names actions whose order among each other is arbitrary."""

    findings: Sequence[VettedRule] = ()
    habits: Sequence[Rule] = ()
    counted: int = 0
    unordered: Sequence[str] = ()


def from_vocabulary(
    steps: Steps,
    actions: Sequence[Node],
    states: Sequence[StateDecl],
    dated: Collection[Node],
    cuts: Sequence[int],
    settings: LearnOptions,
    progress: Progress,
) -> Found:
    """The norms and habits of these actions, with candidates from the grammar. `cuts` divide the periods."""
    searched = with_ticks(steps, settings.seed)
    grammar = Grammar(searched, actions, states, atoms.lengths(steps), dated, settings)
    findings = _findings(grammar, searched, dated, VettingContext(searched, states, settings), cuts, progress)
    usual = habits.habits(actions, [finding.rule for finding in findings], steps, settings)
    unordered = sorted(
        {action.name for action in chain(*grammar.unordered) if isinstance(action, core.Action)}
    )
    return Found(findings, usual, grammar.counted, unordered)


def from_space(
    steps: Steps,
    norms: Sequence[Norm],
    states: Sequence[StateDecl],
    dated: Collection[Node],
    cuts: Sequence[int],
    settings: LearnOptions,
    progress: Progress,
) -> Found:
    """The same, with the user's `norms` as the candidates."""
    space = SpaceCandidates(steps, norms, settings)
    findings = _findings(space, steps, dated, VettingContext(steps, states, settings), cuts, progress)
    return Found(findings, habits.followed(space.unconditional, steps, settings), len(norms))


def _findings(
    source: Grammar | SpaceCandidates,
    steps: Steps,
    dated: Collection[Node],
    context: VettingContext,
    cuts: Sequence[int],
    progress: Progress,
) -> list[VettedRule]:
    settings = context.settings
    parts = [steps.within, *(periods_of(steps.histories, cuts).values() if cuts else ())]
    seen, done = ~steps.of_agents(steps.held_out(settings.held_out, settings.seed)), count(1)

    def advance() -> None:
        progress(next(done), len(parts) * len(source.targets))

    def kept_in(part: Bits) -> Iterator[VettedRule]:
        """Those that are kept well enough once the agents that were held out are counted in."""
        for finding in discover(source, steps.among(part & seen), dated, context, advance):
            if _stands_out(finding.rule, steps.among(part & steps.real), settings):
                yield finding

    def changes(finding: VettedRule) -> bool:
        rates = [finding.rule.rate(steps.among(part)) for part in parts[1:]]
        return bool(np.nanmax(rates) - np.nanmin(rates) >= settings.min_lift)

    # The regressions are small, so further threads only wait for each other: for long, on a busy machine.
    with threadpool_limits(1, "blas"):
        findings, *by_period = (list(kept_in(part)) for part in parts)
    # A rule that is kept alike in every period, yet was not found in the whole log, is a proxy of one that was.
    passing = filter(changes, chain(*by_period))
    for finding in sorted(passing, key=lambda finding: -finding.choice.evidence):
        if not _repeats(finding.rule, [known.rule for known in findings], steps):
            findings.append(finding)
    return findings


def _stands_out(rule: Rule, steps: Steps, settings: LearnOptions) -> bool:
    """Whether it is kept well enough, and better than at the log's other real steps.

    Compared with ticks alone, every action would seem to need working hours.
    """
    rate, (met, others) = rule.rate(steps), rule.counts_elsewhere(steps)
    return bool(others and rate > met / others and settings.admits(np.array(rate), np.array(met / others)))


def _repeats(rule: Rule, known: Sequence[Rule], steps: Steps) -> bool:
    """Whether a rule is in force mostly where one that is known is, to the same end."""
    alike = [
        other
        for other in known
        if set(disjuncts(other.target)) & set(disjuncts(rule.target))
        and other.kind.raises == rule.kind.raises
    ]
    own, *others = in_force([rule, *alike], steps)
    overlapping = any(2 * bits.count(own & other) > bits.count(own) for other in others)
    return overlapping or any(rule.key_without_deadline == other.key_without_deadline for other in alike)
