"""The joint search: the few rules that together best explain when one action is done.

The model is a decision list. A step belongs to the first rule that is in force there, and each rule has a rate of its
own; the other steps have their role's base rate. Every rate has a uniform prior and is integrated out. So a candidate
gains only from steps that the list does not explain yet, and the echoes of a rule that is in the list gain nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from normdsl.evaluate import bits
from normdsl.evaluate.bits import Bits, Floats
from normdsl.learning.rules import Rule, in_force
from normdsl.learning.steps import Steps, overlaps, union
from normdsl.semantics.core import Node

MOST_PER_ACTION = 8

# In a large log any small misfit outweighs a fixed prior, so each further part must also add this share of evidence.
_PER_PART = 0.07
# "B if C" and "no B unless C" can fit alike. The norm is taken to be the one that is in force less often.
_PER_COVERAGE, _FOR_DUTY = 0.03, 0.004
_SWEEPS = 3
_NEAR = 0.1


@dataclass(frozen=True)
class Choice:
    """A rule of the best list, its `evidence` in nats, and the other rules that could nearly take its place.

    The `posterior` is given the rest of the list, and is summed over the rule's possible deadlines.
    """

    rule: Rule
    evidence: float
    posterior: float
    rivals: tuple[tuple[Rule, float], ...]


def marginal(done: ArrayLike, steps: ArrayLike) -> Floats:
    """The log probability of a sequence in which so many steps have the action, at an unknown rate."""
    done, steps = np.asarray(done, dtype=np.float64), np.asarray(steps, dtype=np.float64)
    return _log_factorial(done) + _log_factorial(steps - done) - _log_factorial(steps + 1)


def contrast(done: ArrayLike, steps: ArrayLike, other_done: ArrayLike, others: ArrayLike) -> Floats:
    """The log Bayes factor for two rates against one."""
    pooled = marginal(np.add(done, other_done), np.add(steps, others))
    return marginal(done, steps) + marginal(other_done, others) - pooled


def _log_factorial(count: Floats) -> Floats:
    """Stirling's series, good to 0.003: importing SciPy for this would take longer than a small log's search."""
    shifted = count + 1
    return (shifted - 0.5) * np.log(shifted) - shifted + 0.5 * np.log(2 * np.pi) + 1 / (12 * shifted)


def search(target: Node, rules: Sequence[Rule], steps: Steps) -> list[Choice]:
    """Add the best rule while one gains; then let each give way to a better one, or to none; and repeat."""
    if not rules:
        return []
    scorer = _Scorer(target, rules, steps)
    chosen: list[int] = []
    for _ in range(_SWEEPS):
        before = set(chosen)
        while len(chosen) < MOST_PER_ACTION and (scores := scorer.scores(chosen)).max() > 0:
            chosen.append(int(scores.argmax()))
        for place in list(chosen):
            chosen.remove(place)
            if (scores := scorer.scores(chosen)).max() > 0:
                chosen.append(int(scores.argmax()))
        if set(chosen) == before:
            break
    choices = (
        _choice(place, rules, scorer.scores([one for one in chosen if one != place])) for place in chosen
    )
    return [choice for choice in choices if choice.evidence > 0]


def _choice(place: int, rules: Sequence[Rule], scores: Floats) -> Choice:
    top = max(scores.max(), 0)
    odds = np.exp(scores - top)
    odds /= odds.sum() + np.exp(-top)
    shares: dict[tuple[object, ...], float] = defaultdict(float)
    best: dict[tuple[object, ...], Rule] = {}
    for other in np.argsort(-odds, kind="stable"):
        shares[rules[other].theme] += float(odds[other])
        best.setdefault(rules[other].theme, rules[other])
    own = shares.pop(rules[place].theme)
    rivals = tuple((best[theme], share) for theme, share in shares.items() if share > _NEAR * own)
    return Choice(rules[place], float(scores[place]), min(own, 1.0), rivals[:3])


class _Scorer:
    def __init__(self, target: Node, rules: Sequence[Rule], steps: Steps) -> None:
        truth = steps.evaluator.truth(target)
        self.done, self.known = truth.true, (truth.true | truth.false) & steps.within
        self.strata = steps.strata
        self.rows: Bits = in_force(rules, steps)
        self.costs = np.array([rule.cost for rule in rules])
        self.signs = np.array([1 if rule.kind.raises else -1 for rule in rules])
        coverage = overlaps(self.rows, self.known) / max(1, bits.count(self.known))
        extra = np.array([max(0, len(rule.parts) - 1) for rule in rules])
        self.weights = (1 - _PER_PART) ** extra * (
            1 - _PER_COVERAGE * coverage + _FOR_DUTY * (self.signs > 0)
        )
        self._scores: dict[frozenset[int], Floats] = {}

    def scores(self, chosen: Sequence[int]) -> Floats:
        """For each rule, the log odds of the list with it at the end against the list as it is."""
        if (key := frozenset(chosen)) not in self._scores:
            self._scores[key] = self._score(self.known & ~union(self.rows[list(chosen)], self.known))
        return self._scores[key]

    def _score(self, free: Bits) -> Floats:
        gain, claimed, done, expected = np.zeros((4, len(self.rows)))
        for stratum in self.strata & free:
            size, size_done = bits.count(stratum), bits.count(stratum & self.done)
            taken, taken_done = overlaps(self.rows, stratum), overlaps(self.rows, stratum & self.done)
            gain += marginal(size_done - taken_done, size - taken) - marginal(size_done, size)
            expected += taken * (size_done - taken_done + 0.5) / (size - taken + 1)
            claimed += taken
            done += taken_done
        gain += marginal(done, claimed)
        return np.where(self.signs * (done - expected) > 0, gain * self.weights - self.costs, -np.inf)
