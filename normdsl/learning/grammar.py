"""Candidates from a log's own vocabulary, by general-to-specific beam search, as in subgroup discovery.

A condition is a conjunction of members of the families in `atoms`, at most one of each family. Every condition of one
part is counted against every requirement. The best few, the beam, are then specialised in turn by a second part, by
finer thresholds and by a role. Preconditions have no condition but their target, so all of them are counted.

Only candidates whose raw rates could make a norm are passed on. Each has a `cost`, its description length in nats,
which is the search's prior.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache, cached_property
from itertools import product

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits
from normdsl.language import build, core
from normdsl.language.core import Node, Window
from normdsl.language.model import Clock, StateDecl
from normdsl.learning import atoms
from normdsl.learning.atoms import Family
from normdsl.learning.counting import ConditionBits, PairCounter, Requirement, Scored, screen
from normdsl.learning.rules import Rule, RuleKind, disjuncts, is_often_missing
from normdsl.learning.selection import rounds
from normdsl.learning.settings import LearnOptions
from normdsl.learning.steps import Steps, overlaps, union

# So many conditions are specialised in each direction, at windows up to so many places in `highs` from their own.
_BEAM_WIDTH, _NEAR = 4, 3
# A longer condition with less evidence stays in the running if it is so much better kept.
_BETTER_KEPT = 0.05
_FEWER_EXCEPTIONS = 2
# What a tuned threshold, or a set of alternatives, adds to the least compliance.
_CLEARLY = 0.05
# An action that is done at more than this share of steps is a habit.
_MOST_STEPS = 0.6
_MOST_KEPT, _KEPT_PER_GROUP = 160, 6
_MOST_PRECONDITIONS, _WINDOWS_PER_PRECONDITION = 40, 4


class Grammar:
    """`counted` is how many candidates have been counted so far. `highs` are the lengths of window to try.

    `promising` has, for each action, the conditions that it follows most clearly, whether or not often enough.
    `family` gives each part's family, and `steps` are the whole log's.
    """

    def __init__(
        self,
        steps: Steps,
        actions: Sequence[Node],
        states: Sequence[StateDecl],
        highs: Sequence[int | None],
        dated: Collection[Node],
        settings: LearnOptions,
    ) -> None:
        self.targets, self.counted = actions, 0
        self.highs = highs
        self.promising: dict[Node, list[tuple[Node, ...]]] = {}
        self._settings, self.steps = settings, steps
        self.unordered = atoms.unordered_pairs(steps, actions, dated)
        done = [Family([action]) for action in actions]
        first = atoms.usable([Family([build.FIRST])], steps)
        facts = atoms.usable(atoms.of_states(steps, states), steps)
        timestamps = steps.histories.clock is Clock.TIMESTAMPS
        times = atoms.usable(atoms.of_time(steps), steps) if timestamps or not steps.events else []
        roles = [Family(steps.roles)] if steps.roles else []
        if steps.events:
            # An event's own attributes say which event it is, so they only ever qualify a trigger.
            causes, triggers = first, done
            self._preconditions = [*times, *roles] if len(steps.strata) == 1 else times
        else:
            lately = atoms.usable(atoms.of_history(steps, actions, self.highs), steps)
            causes, triggers = [*done, *first, *facts, *times, *lately], [*done, *first, *facts]
            self._preconditions = []
        families = (*causes, *triggers, *facts, *times, *roles)
        self.family = {member: one for one in families for member in (*one.finer, *one.members)}
        self._family_cost = math.log(len(set(families)) + 1)
        self._causes, self._triggers, self._qualifiers, self._roles = (
            ConditionBits.of([family.members for family in group], steps)
            for group in (causes, triggers, facts, roles)
        )
        self._partners = self._causes
        if steps.events:
            # A state that only some first events have would give away which event came first.
            usual = (one for one in facts if not is_often_missing(one.members[0], [build.FIRST], steps))
            self._partners = ConditionBits.of([family.members for family in usual], steps)
        self._order = cache(conjunct_key)
        self.finer_bits = cache(lambda family: ConditionBits.of([family.finer], steps))

    def candidates(self, target: Node, steps: Steps) -> list[Rule]:
        """The rules about one action that are in the running at these steps."""
        # That an event is this one is set against the other events, not against the time between them.
        acts = steps.among(union(map(steps.true, self.targets), steps.within)) if steps.events else steps
        now = PairCounter([Requirement(target, steps.true(target))], acts, self._settings)
        soon = PairCounter(list(self._soon(target)), steps, self._settings)
        rules = [
            *self._grow(target, (RuleKind.DO, RuleKind.AVOID), now, self._causes, self._partners),
            *self._grow(target, (RuleKind.DEADLINE, RuleKind.BAN), soon, self._triggers, self._qualifiers),
            *self._precondition_rules(target, steps),
        ]
        self.counted += now.counted + soon.counted
        return list({(rule.key_without_deadline, rule.requirement): rule for rule in rules}.values())

    def deadlines(self, target: Node, triggers: Sequence[Node], steps: Steps) -> list[Rule]:
        """The same for a disjunction of actions, of which only deadlines from these triggers are tried."""
        soon = PairCounter(list(self._soon(target)), steps, self._settings)
        leads = ConditionBits.of([[trigger] for trigger in triggers], self.steps)
        rules = list(self._grow(target, (RuleKind.DEADLINE, RuleKind.BAN), soon, leads, self._qualifiers))
        self.counted += soon.counted
        return [rule for rule in rules if rule.kind is RuleKind.DEADLINE]

    def _soon(self, target: Node) -> Iterator[Requirement]:
        """That the target follows within each of the `highs`. In a log of steps, the trigger's own may count too."""
        steps = self.steps
        for strict in (True,) if steps.events else (True, False):
            windows = [Window(True, 0, high, strict) for high in self.highs]
            for window, met in zip(windows, steps.reach(windows, None, steps.true(target)), strict=True):
                formula = build.sometime(window, target)
                closed = steps.closed(formula)
                yield Requirement(
                    formula, met & closed, None if closed is steps.evaluator.everywhere else closed
                )

    def _grow(
        self,
        target: Node,
        kinds: tuple[RuleKind, RuleKind],
        counter: PairCounter,
        leads: ConditionBits,
        partners: ConditionBits,
    ) -> Iterator[Rule]:
        """The beam search. `leads` are a condition's first parts, and `partners` its second."""
        moves = _Specialiser(self, target, counter, leads)
        every = range(len(counter.wanted))
        tried = moves.count((), leads, every)
        tried += [one for role in self._roles.members for one in moves.count((role,), leads, every)]
        if len(every) > 1:
            # A trigger may show no effect until a state picks out its occasions.
            sparse, causes = every[1::3], [lead for lead in leads.members if isinstance(lead, core.Action)]
            picked = [one for cause in causes for one in moves.count((cause,), partners, sparse, (cause,))]
            tried += [one for seed in self._best_per_state(picked) for one in moves.refined(seed)]
        tried += [
            one for seed in self._beam(tried) if len(seed.parts) == 1 for one in moves.grown(seed, partners)
        ]
        tried += [one for seed in self._beam(tried) for one in moves.refined(seed)]
        tried += [
            one
            for seed in self._beam(tried)
            if len(seed.parts) == 2
            for one in moves.grown(seed, self._roles)
        ]
        if RuleKind.DEADLINE in kinds and target in self.targets:
            self.promising[target] = [seed.parts for seed in self._beam(tried) if seed.raises]

        raising, lowering = kinds
        for one in self._diversified(
            one for one in tried if one.admitted and self._passes_clearly(target, one)
        ):
            formula = counter.wanted[one.requirement].formula
            kind, requirement = (raising, formula) if one.raises else (lowering, build.negate(formula))
            yield self._rule(kind, target, one.parts, requirement, one.compliance)

    def _passes_clearly(self, target: Node, one: Scored) -> bool:
        """A threshold can be moved, or an alternative added, until a rule just passes. Such a rule needs a margin."""
        freedoms = isinstance(target, core.Or) + any(self.family[part].finer for part in one.parts)
        return one.compliance >= min(self._settings.min_compliance + _CLEARLY * freedoms, 1)

    def makes_sense(
        self, target: Node, parts: tuple[Node, ...], raises: bool, own_step: bool, windowed: bool
    ) -> bool:
        """Whether a candidate could be a norm. With `own_step`, its requirement takes in the trigger's own step."""
        if len(parts) > 1 and len({self.family[part] for part in parts}) < len(parts):
            return False
        if self.unordered and any(
            frozenset(pair) in self.unordered for pair in product(parts, disjuncts(target))
        ):
            return False
        if target in parts:
            # Doing a thing again is a habit, unless a state calls for it.
            return not own_step and (not raises or any(part.contains([core.State]) for part in parts))
        if build.FIRST in parts and not windowed and not raises:
            # What does not come first is not thereby forbidden to.
            return False
        if not raises and any(isinstance(build.negate(part), core.Reach) for part in parts):
            # "No B unless A came lately" is a precondition, and is tried as one.
            return False
        if own_step and self._has_habit(parts):
            return False
        return self.steps.events or all(
            atoms.recency(part, target) != (1 if raises else -1) for part in parts
        )

    def _has_habit(self, parts: Sequence[Node]) -> bool:
        """Whether the parts name an action that their role does at most steps. What goes with that is habit too."""
        roles = [part for part in parts if isinstance(part, core.Role)]
        usual = (self.steps.true(part, *roles) for part in parts if isinstance(part, core.Action))
        return any(bits.count(row) > _MOST_STEPS * bits.count(self.steps.true(*roles)) for row in usual)

    @cached_property
    def _before(self) -> tuple[list[Node], Bits]:
        """The requirements of preconditions, and where each is met."""
        steps, windows = self.steps, [Window(False, 0, high, True) for high in self.highs]
        earlier = [build.sometime(window, action) for action in self.targets for window in windows]
        given = [member for family in self._preconditions for member in family.members]
        met = (row for action in self.targets for row in steps.reach(windows, None, steps.true(action)))
        return [*earlier, *given], np.array([*met, *map(steps.true, given)])

    def _precondition_rules(self, target: Node, steps: Steps) -> list[Rule]:
        """What an action needs to have come before it, or to be so at the time."""
        done = steps.true(target) & steps.within
        formulas, met = self._before
        kept, totals = overlaps(met, np.array([done, steps.within])).T
        sizes = np.array(bits.count(done)), np.array(bits.count(steps.within))
        score, rate, admitted = screen(kept, sizes[0], totals, sizes[1], self._settings)
        # Much comes before an action by chance, so a precondition must at least halve the exceptions.
        admitted &= _FEWER_EXCEPTIONS * (1 - rate) <= 1 - (totals - kept) / max(1, sizes[1] - sizes[0])
        self.counted += len(kept)
        variants: dict[Hashable, list[Rule]] = defaultdict(list)
        for place in np.argsort(-score, kind="stable")[: np.count_nonzero(score)]:
            formula = formulas[place]
            cause = formula.goal if isinstance(formula, core.Reach) else None
            if admitted[place] and cause is not target and frozenset([cause, target]) not in self.unordered:
                rule = self._rule(RuleKind.ONLY, target, (), formula, rate[place])
                if len(variants[rule.key_without_deadline]) < _WINDOWS_PER_PRECONDITION or (
                    rule.reach and rule.reach.window.high is None
                ):
                    variants[rule.key_without_deadline].append(rule)
        return [rule for rules in variants.values() for rule in rules][:_MOST_PRECONDITIONS]

    def _group(self, one: Scored) -> tuple[bool, frozenset[Family]]:
        """What candidates share that differ only in their families' members and in their window."""
        return one.raises, frozenset(self.family[part] for part in one.parts)

    def _beam(self, tried: Iterable[Scored]) -> Iterator[Scored]:
        """The strongest in each direction, each with a family that no stronger one has."""
        best = {self._group(one): one for one in sorted(tried, key=lambda one: one.score)}
        for raises in (True, False):
            used: set[Family] = set()
            left = _BEAM_WIDTH
            for one in sorted(
                (one for one in best.values() if one.raises == raises), key=lambda one: -one.score
            ):
                own = {self.family[part] for part in one.parts if not isinstance(part, core.Role)}
                if left and not own <= used:
                    used, left = used | own, left - 1
                    yield one

    def _best_per_state(self, tried: Iterable[Scored]) -> list[Scored]:
        """The strongest two triggers for each of the strongest qualifiers. A state that moves everything has many."""
        best = {self._group(one): one for one in sorted(tried, key=lambda one: one.score)}
        groups: dict[tuple[bool, Family], list[Scored]] = defaultdict(list)
        for one in sorted(best.values(), key=lambda one: -one.score):
            groups[one.raises, self.family[one.parts[-1]]].append(one)
        return [one for group in list(groups.values())[: 2 * _BEAM_WIDTH] for one in group[:2]]

    def _diversified(self, tried: Iterable[Scored]) -> list[Scored]:
        """Each group's best come before any group's others, so one strong norm's proxies crowd out no other norm."""
        best = sorted(
            {(frozenset(t.parts), t.requirement): t for t in tried}.values(), key=lambda one: -one.score
        )
        turns = np.add(rounds(map(self._group, best), _KEPT_PER_GROUP), [len(one.parts) > 1 for one in best])
        return [best[place] for place in np.argsort(turns, kind="stable")[:_MOST_KEPT]]

    def _rule(
        self, kind: RuleKind, target: Node, parts: Sequence[Node], requirement: Node, compliance: float
    ) -> Rule:
        """Each choice that is made in writing a rule divides its prior odds."""
        rule = Rule(kind, target, tuple(sorted(parts, key=self._order)), requirement)
        cost = math.log(len(RuleKind)) + len(disjuncts(target)) * math.log(len(self.targets))
        cost += sum(self._family_cost + self.family[part].cost(part) for part in parts)
        if kind is RuleKind.ONLY:
            cost += self._family_cost
        if rule.reach and rule.reach.window.high is not None:
            cost += math.log(2 * len(self.highs))
        return replace(rule, cost=cost, compliance=compliance)


class _Specialiser:
    """The moves of one beam search: it counts conditions against one target's requirements."""

    def __init__(self, grammar: Grammar, target: Node, counter: PairCounter, leads: ConditionBits) -> None:
        self._grammar, self._target, self._counter, self._leads = grammar, target, counter, leads
        self._makes_sense = cache(grammar.makes_sense)
        # Whether each requirement takes in the trigger's own step, and whether it has a window.
        self._shapes = [
            (not one.formula.window.strict, True) if isinstance(one.formula, core.Reach) else (True, False)
            for one in counter.wanted
        ]

    def count(
        self, parts: Sequence[Node], more: ConditionBits, places: Sequence[int], among: Sequence[Node] = ()
    ) -> list[Scored]:
        """`PairCounter.count`, less the candidates that make no sense."""
        # A role's rule is set against the same role elsewhere, and a repeat against other repeats.
        among = among or [part for part in parts if isinstance(part, core.Role) or part is self._target]
        counted = self._counter.count(
            parts, more, places, among, rough=bool(parts) or more is not self._leads
        )
        return [
            one
            for one in counted
            if self._makes_sense(self._target, one.parts, one.raises, *self._shapes[one.requirement])
        ]

    def grown(self, seed: Scored, more: ConditionBits) -> list[Scored]:
        """The seed with one more part, where that adds to its score or clearly to its compliance."""
        longer = (one for one in self.count(seed.parts, more, self._near(seed)) if one.raises == seed.raises)
        return [
            one for one in longer if one.score > seed.score or one.compliance > seed.compliance + _BETTER_KEPT
        ]

    def refined(self, seed: Scored) -> Iterator[Scored]:
        """The seed at finer thresholds, and at nearby windows."""
        for part in seed.parts:
            rest, family = [other for other in seed.parts if other is not part], self._grammar.family[part]
            if family.finer:
                yield from self.count(rest, self._grammar.finer_bits(family), self._near(seed))
            elif part is seed.parts[-1]:
                yield from self.count(rest, ConditionBits.of([[part]], self._grammar.steps), self._near(seed))

    def _near(self, seed: Scored) -> list[int]:
        """The places of windows of about the same length, with and without the trigger's own step."""
        lengths = len(self._grammar.highs)
        places = range(len(self._counter.wanted))
        return [place for place in places if abs(place % lengths - seed.requirement % lengths) <= _NEAR]


# The kinds of node in conditions. Their order is that of a rule's conjuncts, and so fixes its name and its title.
# fmt: off
_NODE_ORDER = (
    core.Action, core.Role, core.Aggregate, core.And, core.Weekday, core.Hour, core.Arithmetic, core.Compare,
    core.Const, core.Neighbour, core.Not, core.Now, core.Or, core.Prime, core.Reach, core.State, core.Tally,
)
# fmt: on


def conjunct_key(part: object) -> tuple[object, ...]:
    """Sorts a condition's parts by their kind of node, and then by their fields. Plain values sort as spelt."""
    match part:
        case core.NodeBase():
            rank = _NODE_ORDER.index(type(part)) if type(part) in _NODE_ORDER else len(_NODE_ORDER)
            return rank, type(part).__name__, conjunct_key(part.fields)
        case Window():
            return conjunct_key(astuple(part))
        case tuple():
            return tuple(map(conjunct_key, part))
    return (repr(part),)
