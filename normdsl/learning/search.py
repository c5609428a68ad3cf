"""The joint search: the few rules that together best explain when one action is done.

The model is a decision list. A step belongs to the first rule that is in force there, and each rule has a rate of its
own; the other steps have their role's base rate. Every rate has a uniform prior and is integrated out. So a candidate
gains only from steps that the list does not explain yet, and the echoes of a rule that is in the list gain nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.bits import Bits, Floats, Indices
from normdsl.learning.rules import Kind, Rule, in_force
from normdsl.learning.steps import Steps, overlaps, union
from normdsl.semantics import build, core
from normdsl.semantics.core import Node, Window

MOST_PER_ACTION = 8

# In a large log any small misfit outweighs a fixed prior, so each further part must also add this share of evidence.
# So must a precondition, which much of any deadline can be read backwards as.
_PER_PART = 0.07
# "B if C" and "no B unless C" can fit alike. The norm is taken to be the one that is the exception, and is better kept.
_PER_COVERAGE, _FOR_MAJORITY, _FOR_COMPLIANCE = 0.02, 0.1, 0.03
_MOST_COVERAGE, _FEWEST_SPELLS = 0.85, 10
_SWEEPS = 3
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
            if rule.kind is Kind.DEADLINE and rule.reach and rule.reach.window.high
        }
        rows, halved = np.split(in_force([*rules, *halves.values()], steps), [len(rules)])
        early = np.zeros_like(rows)
        early[list(halves)] = halved
        return Pool(rules, rows, early)

    def keeping(self, test: Callable[[Rule], bool]) -> Pool:
        places = [place for place, rule in enumerate(self.rules) if test(rule)]
        return Pool([self.rules[place] for place in places], self.rows[places], self.early[places])


@dataclass(frozen=True)
class Choice:
    """A rule of the best list, its `evidence` in nats, and the other rules that could nearly take its place.

    The `posterior` is given the rest of the list. It is of what the rule is about, at its best deadline.
    """

    rule: Rule
    evidence: float
    posterior: float
    rivals: tuple[tuple[Rule, float], ...]


def marginal(done: Indices, steps: Indices) -> Floats:
    """The log probability of a sequence in which so many steps have the action, at an unknown rate."""
    log_factorial = _log_factorials((int(np.max(steps)) + 1).bit_length())
    return np.asarray(log_factorial[done] + log_factorial[steps - done] - log_factorial[steps + 1])


def contrast(done: Indices, steps: Indices, other_done: Indices, others: Indices) -> Floats:
    """The log Bayes factor for two rates against one."""
    return marginal(done, steps) + marginal(other_done, others) - marginal(done + other_done, steps + others)


@cache
def _log_factorials(bit_length: int) -> Floats:
    return np.asarray(np.log(np.arange(2**bit_length).clip(1)).cumsum())


def habit_moods(target: Node, steps: Steps) -> list[Bits]:
    """If the action tends to repeat, the steps just after it are kept apart from the others."""
    again, done = steps.true(build.neighbour(Window(forward=False), target)), steps.true(target)
    moods = [steps.within & again, steps.within & ~again]
    after, otherwise = (bits.count(mood & done) / max(1, bits.count(mood)) for mood in moods)
    return moods if after > 1.1 * otherwise else [steps.within]


def search(target: Node, pool: Pool, steps: Steps, moods: Sequence[Bits]) -> list[Choice]:
    """Add the best rule while one gains; then let each give way to a better one, or to none; and repeat.

    Each role has a base rate in each of the `moods`, which divide the steps.
    """
    if not pool.rules:
        return []
    scorer = _Scorer(target, pool, steps, moods)
    chosen: list[int] = []
    for _ in range(_SWEEPS):
        before = chosen
        while len(chosen) < MOST_PER_ACTION and (scores := scorer.scores(chosen)).max() > 0:
            chosen = [*chosen, int(scores.argmax())]
        for place in list(chosen):
            others = [other for other in chosen if other != place]
            best = int(scorer.scores(others).argmax())
            chosen = max(chosen, others, [*others, best], [best, *others], key=scorer.total)
        if chosen == before:
            break
    return [_choice(rank, chosen, pool.rules, scorer) for rank in range(len(chosen))]


def _choice(rank: int, chosen: Sequence[int], rules: Sequence[Rule], scorer: _Scorer) -> Choice:
    """Weigh the list against the same without one rule, and with each plausible other in its stead."""
    ahead, place, behind = chosen[:rank], chosen[rank], chosen[rank + 1 :]
    scores = scorer.scores([*ahead, *behind])
    stand_ins = {rules[place].theme: place}
    for other in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > scores[place] - _PLAUSIBLE)]:
        stand_ins.setdefault(rules[other].theme, int(other))
    others = list(stand_ins.values())[:_MOST_WEIGHED]
    totals = [
        max(scorer.total([*ahead, one, *behind]), scorer.total([*ahead, *behind, one])) for one in others
    ]
    totals.append(scorer.total([*ahead, *behind]))
    odds = np.exp(np.array(totals) - max(totals))
    posterior, *shares = (odds / odds.sum()).tolist()
    rivals = sorted(zip(shares, others[1:], strict=False), reverse=True)[:3]
    near = tuple((rules[one], share) for share, one in rivals if share > _NEAR * posterior)
    return Choice(rules[place], scorer.total([*ahead, place]) - scorer.total(ahead), posterior, near)


class _Scorer:
    def __init__(self, target: Node, pool: Pool, steps: Steps, moods: Sequence[Bits]) -> None:
        truth, rules = steps.evaluator.truth(target), pool.rules
        self.done, self.known = truth.true, (truth.true | truth.false) & steps.within
        self.cells: Bits = np.array([steps.strata & mood & self.known for mood in moods])
        self.rows, self.early = pool.rows, pool.early
        self.costs = np.array([rule.cost for rule in rules])
        self.signs = np.array([1 if rule.kind.raises else -1 for rule in rules])
        sizes = overlaps(self.rows, self.known[None])[:, 0]
        roles = [tuple(part for part in rule.parts if isinstance(part, core.Role)) for rule in rules]
        room = {own: max(1, bits.count(steps.true(*own) & self.known)) for own in set(roles)}
        coverage = sizes / np.array([room[own] for own in roles])
        self.weights = np.array(list(map(_weight, rules, coverage)))
        # What is nearly always in force is a habit, and a few long stretches are only a few observations.
        habitual = (coverage > _MOST_COVERAGE) & np.array(
            [rule.kind is not Kind.ONLY and not steps.events for rule in rules]
        )
        continuing = ~steps.true(build.FIRST)
        spells = np.array([bits.count(row & ~(bits.from_earlier(row, 1) & continuing)) for row in self.rows])
        self.costs[habitual | (spells < _FEWEST_SPELLS)] = np.inf
        causes: dict[Node, int] = {}
        self.links = np.array([_link(rule, causes) for rule in rules])
        self._scores: dict[frozenset[int], Floats] = {}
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

    def _score(self, chosen: Sequence[int], some: slice) -> Floats:
        rows, cells = self.rows[some], self.cells & ~union(self.rows[list(chosen)], self.known)
        masks, shape = np.concatenate([cells, cells & self.done]), (2, *cells.shape[:2], -1)
        masks = masks.reshape(-1, masks.shape[-1])
        # By mood, stratum and rule.
        size, size_done = overlaps(masks, self.known[None]).reshape(shape)
        taken, done = overlaps(rows, masks).T.reshape(shape)
        left, left_done = size - taken, size_done - done
        gain = (marginal(left_done, left) - marginal(size_done, size)).sum(axis=(0, 1))
        # A rule may override habit or leave it at work, and a deadline may be met early or late.
        all_done, all_taken = done.sum(axis=(0, 1)), taken.sum(axis=(0, 1))
        free = np.bitwise_or.reduce(cells, axis=(0, 1))
        early_done, early = overlaps(self.early[some], np.array([free & self.done, free])).T
        by_mood = marginal(done.sum(axis=1), taken.sum(axis=1)).sum(axis=0)
        by_half = marginal(early_done, early) + marginal(all_done - early_done, all_taken - early)
        gain += np.maximum(by_mood, np.maximum(by_half, marginal(all_done, all_taken)))
        excess = (done - taken * (left_done + 0.5) / (left + 1)).sum(axis=(0, 1))
        # That "B comes only after A" adds little to "B follows A", nor the reverse.
        restates = np.isin(self.links[some], [-self.links[place] for place in chosen if self.links[place]])
        return np.where(
            (self.signs[some] * excess > 0) & ~restates, gain * self.weights[some] - self.costs[some], -np.inf
        )


def _link(rule: Rule, causes: dict[Node, int]) -> int:
    """A number for the action that a deadline starts from; its negative for other rules about that action; or 0."""
    actions = [one for one in rule.subjects if isinstance(one, core.Action) and one is not rule.target]
    sign = {Kind.DEADLINE: 1, Kind.BAN: 0}.get(rule.kind, -1)
    return sign * causes.setdefault(actions[0], len(causes) + 1) if len(actions) == 1 else 0


def _weight(rule: Rule, coverage: float) -> float:
    """The share of a rule's evidence that counts. It decides between rules that fit alike, whatever the log's size."""
    if rule.kind is Kind.ONLY:
        return (1 - _PER_PART) ** (len(rule.parts) + 1)
    # A ban's occasion is a whole window, so its compliance is lower than that of its own wording step by step.
    compliance = 1 if rule.kind is Kind.BAN else rule.compliance
    leaning = (
        _FOR_COMPLIANCE * (compliance - 1) - _PER_COVERAGE * coverage - _FOR_MAJORITY * (coverage > 0.55)
    )
    return (1 - _PER_PART) ** max(0, len(rule.parts) - 1) * (1 + leaning)
