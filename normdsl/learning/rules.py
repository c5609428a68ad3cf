"""Norms of every shape as one thing: a claim that an action, the *target*, is more or less likely at certain steps.

Those are the steps at which the rule is *in force*. This view lets one model of the target's rate at each step weigh
duties, deadlines, bans and preconditions against each other. A rule's *occasions* are something else: the steps at
which its condition holds, from which its compliance is counted. Formulas are interned, so they compare by identity.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits
from normdsl.language import build, core
from normdsl.language.core import Node, Window
from normdsl.language.model import Norm
from normdsl.learning.settings import FEWEST_OCCASIONS
from normdsl.learning.steps import Steps

_OFTEN_MISSING = 0.1


class RuleKind(enum.StrEnum):
    """With C for the condition and B for the target."""

    DO = "duty"  # C -> B
    AVOID = "prohibition"  # C -> not B
    DEADLINE = "deadline"  # C -> later[0, d] B
    BAN = "ban"  # C -> not later[0, d] B
    ONLY = "precondition"  # B and C -> earlier[0, d] A

    @property
    def raises(self) -> bool:
        """Whether such a rule makes its target more likely."""
        return self in (RuleKind.DO, RuleKind.DEADLINE)


class KeptOfJudged(NamedTuple):
    """Of some occasions, how many were kept, and how many were kept or broken."""

    kept: int
    judged: int


@dataclass(frozen=True)
class Rule:
    """A candidate. `parts` are the conjuncts of its condition, less the target if it is a precondition.

    `cost` is minus the log of its prior odds. `norm` is the user's norm that it stands for, if any.
    `compliance` is its rate at the steps that are searched.
    """

    kind: RuleKind
    target: Node
    parts: tuple[Node, ...]
    requirement: Node
    cost: float = 0.0
    norm: Norm | None = None
    compliance: float = 1.0

    @property
    def all_parts(self) -> tuple[Node, ...]:
        return (self.target, *self.parts) if self.kind is RuleKind.ONLY else self.parts

    @property
    def condition(self) -> Node:
        return build.all_of(self.all_parts)

    @cached_property
    def reach(self) -> core.Reach | None:
        """The time operator whose window is the rule's deadline."""
        plain = build.negate(self.requirement) if self.kind is RuleKind.BAN else self.requirement
        return (
            plain
            if self.kind not in (RuleKind.DO, RuleKind.AVOID) and isinstance(plain, core.Reach)
            else None
        )

    @property
    def key_without_deadline(self) -> tuple[RuleKind, Node, frozenset[Node], Node]:
        """What rules share that differ only in their deadline."""
        return (
            self.kind,
            self.target,
            frozenset(self.parts),
            (self.reach.goal if self.reach else self.requirement),
        )

    @property
    def antecedents(self) -> tuple[Node, ...]:
        """The formulas that say where the rule is in force."""
        return (*self.parts, self.requirement) if self.kind is RuleKind.ONLY else self.parts

    @cached_property
    def subjects(self) -> frozenset[Node]:
        """The actions, roles, states and patterns of time in the `antecedents`."""
        kinds = core.Action | core.Role | core.State | core.Arithmetic | core.Hour | core.Weekday | core.Prime
        return frozenset(node for node in core.walk(*self.antecedents) if isinstance(node, kinds))

    def counts(self, steps: Steps) -> KeptOfJudged:
        """The counts of the occasions whose window has closed."""
        return self._counts(steps.true(*self.all_parts), steps)

    def rate(self, steps: Steps) -> float:
        """NaN, which passes no test, if there are too few occasions to tell."""
        kept, judged = self.counts(steps)
        return kept / judged if judged >= FEWEST_OCCASIONS else np.nan

    def counts_elsewhere(self, steps: Steps) -> KeptOfJudged:
        """The same for its requirement, at the log's own steps where its condition, as it is written, is false."""
        return self._counts(steps.evaluator.truth(self.written_condition(steps)).false & steps.real, steps)

    def _counts(self, at: Bits, steps: Steps) -> KeptOfJudged:
        formulas = self.norm.formulas if self.norm else (*self.parts, self.requirement)
        at = at & steps.within & steps.closed(*formulas)
        true, false = steps.evaluator.truth(self.requirement)
        return KeptOfJudged(bits.count(at & true), bits.count(at & (true | false)))

    def written_condition(self, steps: Steps) -> Node:
        return self.norm.condition if self.norm else build.all_of(_guarded(self.all_parts, steps))

    def with_deadline(self, high: int | None) -> Rule:
        assert self.reach
        reach = build.sometime(replace(self.reach.window, high=high), self.reach.goal)
        return replace(self, requirement=build.negate(reach) if self.kind is RuleKind.BAN else reach)


def rule_of(norm: Norm, cost: float = 0.0) -> Rule:
    """A norm as a rule. A requirement of no known shape is itself the target."""
    parts = build.conjuncts(build.all_of([norm.condition, build.negate(norm.unless)]))
    negated = isinstance(norm.requirement, core.Not)
    plain = build.negate(norm.requirement) if negated else norm.requirement
    kind, target = (RuleKind.AVOID if negated else RuleKind.DO), plain
    acts = [part for part in parts if isinstance(part, core.Action)]
    match plain:
        case core.Reach(Window(forward=True, low=0, days=None), core.TRUE, goal):
            kind, target = (RuleKind.BAN if negated else RuleKind.DEADLINE), goal
        case _ if acts and not _reads_own_step(plain):
            kind, target = RuleKind.ONLY, acts[0]
            parts = tuple(part for part in parts if part is not target)
    return Rule(kind, target, parts, norm.requirement, cost, norm)


def disjuncts(formula: Node) -> tuple[Node, ...]:
    return formula.operands if isinstance(formula, core.Or) else (formula,)


def actions_in(*formulas: Node) -> set[Node]:
    return {node for node in core.walk(*formulas) if isinstance(node, core.Action)}


def same_step(rule: Rule) -> list[Node]:
    """The actions whose link with the target, at one and the same step, the rule draws on."""
    if rule.kind is RuleKind.ONLY or (rule.reach and rule.reach.window.strict):
        return []
    return [part for part in rule.parts if isinstance(part, core.Action)]


def is_often_missing(part: Node, beside: Sequence[Node], steps: Steps) -> bool:
    """Whether a part of a condition often lacks a value where the other parts hold."""
    reached = steps.true(*beside) & steps.real
    true, false = steps.evaluator.truth(part)
    return bits.count(reached & ~(true | false)) > _OFTEN_MISSING * bits.count(reached)


def _guarded(parts: Sequence[Node], steps: Steps) -> Iterator[Node]:
    """With `known` before a state that is often missing, as `check` would leave those steps undecided."""
    for part in parts:
        if is_often_missing(part, [other for other in parts if other is not part], steps):
            yield from (core.Known(node) for node in core.walk(part) if isinstance(node, core.State))
        yield part


def _reads_own_step(formula: Node) -> bool:
    """Whether a formula is about what is done at this step or after it."""
    if isinstance(formula, core.Reach | core.Neighbour):
        return formula.window.forward
    return isinstance(formula, core.Action) or any(map(_reads_own_step, formula.children))


def in_force(rules: Sequence[Rule], steps: Steps) -> Bits:
    """For each rule, the steps at which it bears on its target.

    A deadline does from its trigger until the target is done or time is up; a ban throughout its window;
    a precondition wherever it is unmet.
    """
    rows = np.empty((len(rules), len(steps.within)), dtype=np.uint64)
    by_trigger: dict[tuple[Rule, bool], dict[int, Window]] = defaultdict(dict)
    for place, rule in enumerate(rules):
        if rule.kind in (RuleKind.DEADLINE, RuleKind.BAN) and rule.reach:
            window = rule.reach.window
            alike = Rule(rule.kind, rule.target, rule.parts, core.TRUE)
            by_trigger[alike, window.strict][place] = Window(False, 0, window.high, True)
        else:
            unmet = [build.negate(rule.requirement)] if rule.kind is RuleKind.ONLY else []
            rows[place] = steps.true(*rule.parts, *unmet)
    for (rule, strict), windows in by_trigger.items():
        trigger = steps.true(*rule.parts)
        undone = steps.true(build.negate(rule.target)) if rule.kind is RuleKind.DEADLINE else None
        waiting = trigger if strict or undone is None else trigger & undone
        for place, row in zip(windows, steps.reach(list(windows.values()), undone, waiting), strict=True):
            rows[place] = row if strict else row | trigger
    return rows & steps.within
