"""The joint search: the few rules that together best explain when one action is done.

The model is a Bayesian decision list (a rule list). A step belongs to the first rule that is in force there, and each
rule has a rate of its own. The other steps have the base rate of their cell: one role in one stratum. Every rate is
integrated out, as in `evidence`. A rule's score is its log Bayes factor, discounted by `_weight`, less its prior cost.
The list is found by greedy forward selection, alternating with local search by removals and swaps.

A list is a sequence of places in a `Pool`, and sets of steps are packed bits. A candidate gains only from the steps
that the list does not explain yet, so the proxies of a rule that is in the list gain nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language import build, core
from normdsl.language.core import Node, Window
from normdsl.learning.evidence import log_marginal
from normdsl.learning.rules import Rule, RuleKind, actions_in, in_force
from normdsl.learning.steps import Steps, overlaps, union

MOST_PER_ACTION = 8

# In a large log any small misfit outweighs a fixed prior, so each further part must also add this share of evidence.
# So must a precondition: where B follows A, B is also often preceded by A.
_PER_PART = 0.07
# "B if C" and "no B unless C" can fit alike. The norm is taken to be the one that is the exception, and is better kept.
_FOR_MAJORITY, _FOR_COMPLIANCE = 0.1, 0.03
_MAJORITY = 0.55
# The discount on a precondition that only mirrors a deadline. A real one explains far more than that deadline does,
# as the action is done again after the deadline is met.
_FOR_BACKWARDS = 0.15
# A rule in force at more than this share of steps is a habit, and so few runs of steps are too few observations.
_MOST_COVERAGE, _FEWEST_RUNS = 0.85, 10
# An action tends to repeat if it is so many times as likely just after itself.
_REPEAT_RATIO = 1.1
# A rival is weighed if it is within so many nats, and is shown if it has this share of the rule's own score.
_PLAUSIBLE, _MOST_WEIGHED, _NEAR = 6.0, 8, 0.1


@dataclass(frozen=True)
class Pool:
    """Candidates. `rows` has where each is in force, and `early` the same for the first half of a deadline."""

    rules: Sequence[Rule]
    rows: Bits
    early: Bits

    @staticmethod
    def of(rules: Sequence[Rule], steps: Steps) -> Pool:
        halves = {
            place: rule.with_deadline(rule.reach.window.high // 2)
            for place, rule in enumerate(rules)
            if rule.kind is RuleKind.DEADLINE and rule.reach and rule.reach.window.high
        }
        rows, halved = np.split(in_force([*rules, *halves.values()], steps), [len(rules)])
        early = np.zeros_like(rows)
        early[list(halves)] = halved
        return Pool(rules, rows, early)

    def keeping(self, test: Callable[[Rule], bool]) -> Pool:
        places = [place for place, rule in enumerate(self.rules) if test(rule)]
        return Pool([self.rules[place] for place in places], self.rows[places], self.early[places])


class Rival(NamedTuple):
    rule: Rule
    posterior: float


@dataclass(frozen=True)
class Choice:
    """A rule of the best list, its `evidence` in nats, and the other rules that could nearly take its place.

    The `posterior` is the rule's share of the odds among itself, its rivals and no rule, with the rest of the list
    fixed. Rules that differ only in deadline count as one. The weights and the search make it a score, and not a
    calibrated probability.
    """

    rule: Rule
    evidence: float
    posterior: float
    rivals: tuple[Rival, ...]


def repeat_strata(target: Node, steps: Steps) -> list[Bits]:
    """Two strata if the action tends to repeat, which are the steps just after it and the others; or else one."""
    again, done = steps.true(build.neighbour(Window(forward=False), target)), steps.true(target)
    strata = [steps.within & again, steps.within & ~again]
    after, otherwise = (bits.count(stratum & done) / max(1, bits.count(stratum)) for stratum in strata)
    return strata if after > _REPEAT_RATIO * otherwise else [steps.within]


def search(target: Node, pool: Pool, steps: Steps, strata: Sequence[Bits]) -> list[Choice]:
    """The best list that is found, in order. Each role has a base rate in each of the `strata`, which are disjoint."""
    if not pool.rules:
        return []
    scorer = _Scorer(target, pool, steps, strata)
    chosen = _local_optimum(scorer)
    choices = [_choice(rank, chosen, pool.rules, scorer) for rank in range(len(chosen))]
    improved = _with_better_rivals(chosen, choices, pool.rules, scorer)
    if improved == chosen:
        return choices
    return [_choice(rank, improved, pool.rules, scorer) for rank in range(len(improved))]


def _local_optimum(scorer: _Scorer) -> list[int]:
    """Add the best rule while one gains; then let each give way to a better one, or to none; until nothing changes."""
    chosen: list[int] = []
    before = None
    while chosen != before:
        before = chosen
        while len(chosen) < MOST_PER_ACTION and (scores := scorer.scores(chosen)).max() > 0:
            chosen = [*chosen, int(scores.argmax())]
        for place in list(chosen):
            others = [other for other in chosen if other != place]
            best = int(scorer.scores(others).argmax())
            chosen = max(chosen, others, [*others, best], [best, *others], key=scorer.total)
    return chosen


def _with_better_rivals(
    chosen: list[int], choices: Sequence[Choice], rules: Sequence[Rule], scorer: _Scorer
) -> list[int]:
    """The swaps try a rule only at the list's ends, so a rival may still do better in a chosen rule's own place."""
    for rank, choice in enumerate(choices):
        if choice.rivals and choice.rivals[0].posterior > choice.posterior:
            rival = rules.index(choice.rivals[0].rule)
            chosen = max(chosen, [*chosen[:rank], rival, *chosen[rank + 1 :]], key=scorer.total)
    return chosen


def _choice(rank: int, chosen: Sequence[int], rules: Sequence[Rule], scorer: _Scorer) -> Choice:
    """Weigh the list against the same without one rule, and with each plausible other in its stead."""
    ahead, place, behind = chosen[:rank], chosen[rank], chosen[rank + 1 :]
    scores = scorer.scores([*ahead, *behind])
    substitutes = {rules[place].key_without_deadline: place}
    for other in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > scores[place] - _PLAUSIBLE)]:
        substitutes.setdefault(rules[other].key_without_deadline, int(other))
    others = list(substitutes.values())[:_MOST_WEIGHED]
    totals = [
        max(scorer.total([*ahead, one, *behind]), scorer.total([*ahead, *behind, one])) for one in others
    ]
    totals.append(scorer.total([*ahead, *behind]))
    odds = np.exp(np.array(totals) - max(totals))
    posterior, *shares = (odds / odds.sum()).tolist()
    rivals = sorted(zip(shares, others[1:], strict=False), reverse=True)[:3]
    near = tuple(Rival(rules[one], share) for share, one in rivals if share > _NEAR * posterior)
    return Choice(rules[place], scorer.total([*ahead, place]) - scorer.total(ahead), posterior, near)


class _Scorer:
    """Scores lists of a pool's rules, and remembers the scores. `cells` are indexed by stratum and role."""

    def __init__(self, target: Node, pool: Pool, steps: Steps, strata: Sequence[Bits]) -> None:
        truth, rules = steps.evaluator.truth(target), pool.rules
        self.done, self.known = truth.true, (truth.true | truth.false) & steps.within
        self.cells: Bits = np.array([steps.strata & stratum & self.known for stratum in strata])
        self.rows, self.early = pool.rows, pool.early
        self.halved = np.asarray(self.early.any(axis=1))
        self.signs = np.array([1 if rule.kind.raises else -1 for rule in rules])
        coverage = _coverage(pool, self.known, steps)
        self.weights = np.array(list(map(_weight, rules, coverage)))
        self.weights[_read_backwards(rules)] *= 1 - _FOR_BACKWARDS
        self.costs = np.where(_ineligible(pool, coverage, steps), np.inf, [rule.cost for rule in rules])
        self.restatements = _restatements(rules)
        self._scores: dict[frozenset[int], Floats] = {}
        self._unexplained = lru_cache(2)(self._steps_left)
        self._totals: dict[tuple[int, ...], float] = {}

    def scores(self, chosen: Sequence[int]) -> Floats:
        """For each rule, the log odds of the list with it at the end against the list as it is."""
        if (key := frozenset(chosen)) not in self._scores:
            self._scores[key] = self._score(chosen, slice(None))
        return self._scores[key]

    def total(self, chosen: Sequence[int]) -> float:
        """The log odds of a list against the empty one."""
        if not chosen:
            return 0.0
        if (key := tuple(chosen)) not in self._totals:
            *ahead, last = chosen
            known = self._scores.get(frozenset(ahead))
            gain = self._score(ahead, slice(last, last + 1))[0] if known is None else known[last]
            self._totals[key] = self.total(ahead) + float(gain)
        return self._totals[key]

    def _steps_left(self, chosen: frozenset[int]) -> tuple[Bits, Bits, Indices]:
        """The steps that a list leaves and those with the action, by cell and as a whole; and the cells' sizes."""
        cells = self.cells & ~union(self.rows[list(chosen)], self.known)
        masks = np.concatenate([cells, cells & self.done]).reshape(-1, cells.shape[-1])
        free = np.bitwise_or.reduce(cells, axis=(0, 1))
        return masks, np.array([free & self.done, free]), overlaps(masks, self.known[None])

    def _score(self, chosen: Sequence[int], some: slice) -> Floats:
        masks, free, sizes = self._unexplained(frozenset(chosen))
        # By stratum, role and rule.
        shape = (2, *self.cells.shape[:2], -1)
        size, size_done = sizes.reshape(shape)
        taken, done = overlaps(self.rows[some], masks).T.reshape(shape)
        left, left_done = size - taken, size_done - done
        # By role and rule, how much more often the action is done than the base rates predict.
        excess = (done - taken * (left_done + 0.5) / (left + 1)).sum(axis=0)
        gain = (log_marginal(left_done, left) - log_marginal(size_done, size)).sum(axis=(0, 1))
        gain += self._own_log_marginal(some, free, done, taken, excess)
        # That "B comes only after A" adds little to "B follows A", nor the reverse.
        restates = self.restatements[list(chosen), some].any(axis=0)
        allowed = (self.signs[some] * excess.sum(axis=0) > 0) & ~restates
        return np.where(allowed, gain * self.weights[some] - self.costs[some], -np.inf)

    def _own_log_marginal(
        self, some: slice, free: Bits, done: Indices, taken: Indices, excess: Floats
    ) -> Floats:
        """For the steps that each rule takes, the best of four models.

        They have one rate, or one for each stratum, for each role, or for each half of a deadline.
        """
        all_done, all_taken, all_excess = done.sum(axis=(0, 1)), taken.sum(axis=(0, 1)), excess.sum(axis=0)
        by_stratum, by_role = (log_marginal(done.sum(axis), taken.sum(axis)).sum(axis=0) for axis in (1, 0))
        # A rule is everyone's only if it moves each role at least half as much as it moves them all.
        unmoved = self.signs[some] * (2 * excess * all_taken - all_excess * taken.sum(axis=0)) < 0
        by_role[unmoved.any(axis=0)] = -np.inf
        early_done, early = halves = np.zeros((2, len(all_done)), dtype=np.int64)
        halves[:, self.halved[some]] = overlaps(self.early[some][self.halved[some]], free).T
        late_done, late = all_done - early_done, all_taken - early
        by_half = log_marginal(early_done, early) + log_marginal(late_done, late)
        # If the action is no likelier in the second half than at the base rates, the deadline is too long.
        by_half[late_done * all_taken <= (all_done - all_excess) * late] = -np.inf
        return np.asarray(np.max([by_stratum, by_role, by_half, log_marginal(all_done, all_taken)], axis=0))


def _coverage(pool: Pool, known: Bits, steps: Steps) -> Floats:
    """The share of its role's steps, or of all steps if it names no role, at which each rule is in force."""
    roles = [tuple(part for part in rule.parts if isinstance(part, core.Role)) for rule in pool.rules]
    sizes = {own: max(1, bits.count(steps.true(*own) & known)) for own in set(roles)}
    return np.asarray(overlaps(pool.rows, known[None])[:, 0] / np.array([sizes[own] for own in roles]))


def _ineligible(pool: Pool, coverage: Floats, steps: Steps) -> Flags:
    """The rules that are in force nearly always, or in only a few runs of consecutive steps."""
    may_be_habit = np.array([rule.kind is not RuleKind.ONLY and not steps.events for rule in pool.rules])
    continuing = ~steps.true(build.FIRST)
    runs = np.array([bits.count(row & ~(bits.from_earlier(row, 1) & continuing)) for row in pool.rows])
    return np.asarray((may_be_habit & (coverage > _MOST_COVERAGE)) | (runs < _FEWEST_RUNS))


def _restatements(rules: Sequence[Rule]) -> Flags:
    """Which pairs are a deadline and a rule that draws on its trigger, such as "B comes only after A"."""
    singled_out = cache(_singled_out)
    named = [set[Node]().union(*map(singled_out, rule.antecedents)) - {rule.target} for rule in rules]
    actions = list(set[Node]().union(*named))
    names = np.array([[action in own for action in actions] for own in named], dtype=np.bool_)
    deadlines = np.array([rule.kind is RuleKind.DEADLINE for rule in rules])
    others = ~deadlines & np.array([rule.kind is not RuleKind.BAN for rule in rules])
    pairs = (names @ names.T) & deadlines[:, None] & others
    return np.asarray(pairs | pairs.T)


def _singled_out(formula: Node) -> set[Node]:
    """The action that a formula is about. A count of many singles out none."""
    named = actions_in(formula)
    return named if len(named) == 1 else set()


def _read_backwards(rules: Sequence[Rule]) -> Flags:
    """The preconditions "B only within d of A" where "B follows A within d" is kept better."""
    forwards = {
        (rule.parts, rule.reach.window.high): rule.compliance
        for rule in rules
        if rule.kind is RuleKind.DEADLINE and rule.reach
    }
    return np.array(
        [
            rule.kind is RuleKind.ONLY
            and rule.reach is not None
            and forwards.get(((rule.reach.goal,), rule.reach.window.high), 0) > rule.compliance
            for rule in rules
        ]
    )


def _weight(rule: Rule, coverage: float) -> float:
    """The share of a rule's evidence that counts. It decides between rules that fit alike, whatever the log's size."""
    if rule.kind is RuleKind.ONLY:
        return (1 - _PER_PART) ** (len(rule.parts) + 1)
    # A ban is judged by whole windows, so it is kept less often than the same prohibition judged step by step.
    compliance = 1 if rule.kind is RuleKind.BAN else rule.compliance
    preference = _FOR_COMPLIANCE * (compliance - 1) - _FOR_MAJORITY * (coverage > _MAJORITY)
    # A window that takes in the trigger's own step makes a claim about that step too.
    claims = len(rule.parts) + bool(rule.reach and not rule.reach.window.strict)
    return (1 - _PER_PART) ** max(0, claims - 1) * (1 + preference)
