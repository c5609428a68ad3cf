"""The joint search: the few rules that together best explain when one action is done.

The model is a decision list. A step belongs to the first rule that is in force there, and each rule has a rate of its
own; the other steps have their role's base rate. Every rate has a uniform prior and is integrated out. So a candidate
gains only from steps that the list does not explain yet, and the echoes of a rule that is in the list gain nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language import build, core
from normdsl.language.core import Node, Window
from normdsl.learning.rules import Rule, RuleKind, actions_in, in_force
from normdsl.learning.steps import Steps, overlaps, union

MOST_PER_ACTION = 8

# In a large log any small misfit outweighs a fixed prior, so each further part must also add this share of evidence.
# So must a precondition, which much of any deadline can be read backwards as.
_PER_PART = 0.07
# "B if C" and "no B unless C" can fit alike. The norm is taken to be the one that is the exception, and is better kept.
_FOR_MAJORITY, _FOR_COMPLIANCE = 0.1, 0.03
_MAJORITY = 0.55
# A real precondition explains far more than its deadline: the action goes on after it was first done.
_FOR_BACKWARDS = 0.15
_MOST_COVERAGE, _FEWEST_SPELLS = 0.85, 10
# An action tends to repeat if it is so many times as likely just after itself.
_HABIT = 1.1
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


@dataclass(frozen=True)
class Choice:
    """A rule of the best list, its `evidence` in nats, and the other rules that could nearly take its place.

    The `posterior` is given the rest of the list. It is of what the rule is about, at its best deadline. The weights
    and the search make it a score, and not a calibrated probability.
    """

    rule: Rule
    evidence: float
    posterior: float
    rivals: tuple[tuple[Rule, float], ...]


def marginal(done: Indices, steps: Indices) -> Floats:
    """The log probability of a sequence in which so many steps have the action, at an unknown rate."""
    log_factorial = _log_factorials((int(steps.max()) + 1).bit_length())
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
    return moods if after > _HABIT * otherwise else [steps.within]


def search(target: Node, pool: Pool, steps: Steps, moods: Sequence[Bits]) -> list[Choice]:
    """Add the best rule while one gains; then let each give way to a better one, or to none; until nothing changes.

    Each role has a base rate in each of the `moods`, which divide the steps.
    """
    if not pool.rules:
        return []
    scorer = _Scorer(target, pool, steps, moods)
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
    choices = [_choice(rank, chosen, pool.rules, scorer) for rank in range(len(chosen))]
    # The sweeps try only the list's ends, so a rival may still do better in a rule's own place.
    settled = chosen
    for rank, choice in enumerate(choices):
        if choice.rivals and choice.rivals[0][1] > choice.posterior:
            rival = pool.rules.index(choice.rivals[0][0])
            settled = max(settled, [*settled[:rank], rival, *settled[rank + 1 :]], key=scorer.total)
    if settled == chosen:
        return choices
    return [_choice(rank, settled, pool.rules, scorer) for rank in range(len(settled))]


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
        self.halved = np.asarray(self.early.any(axis=1))
        self.costs = np.array([rule.cost for rule in rules])
        self.signs = np.array([1 if rule.kind.raises else -1 for rule in rules])
        sizes = overlaps(self.rows, self.known[None])[:, 0]
        roles = [tuple(part for part in rule.parts if isinstance(part, core.Role)) for rule in rules]
        room = {own: max(1, bits.count(steps.true(*own) & self.known)) for own in set(roles)}
        coverage = sizes / np.array([room[own] for own in roles])
        self.weights = np.array(list(map(_weight, rules, coverage)))
        self.weights[_read_backwards(rules)] *= 1 - _FOR_BACKWARDS
        # What is nearly always in force is a habit, and a few long stretches are only a few observations.
        habitual = (coverage > _MOST_COVERAGE) & np.array(
            [rule.kind is not RuleKind.ONLY and not steps.events for rule in rules]
        )
        continuing = ~steps.true(build.FIRST)
        spells = np.array([bits.count(row & ~(bits.from_earlier(row, 1) & continuing)) for row in self.rows])
        self.costs[habitual | (spells < _FEWEST_SPELLS)] = np.inf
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
        # By mood, stratum and rule.
        shape = (2, *self.cells.shape[:2], -1)
        size, size_done = sizes.reshape(shape)
        taken, done = overlaps(self.rows[some], masks).T.reshape(shape)
        left, left_done = size - taken, size_done - done
        gain = (marginal(left_done, left) - marginal(size_done, size)).sum(axis=(0, 1))
        # A rule may override habit and roles or leave them at work, and a deadline may be met early or late.
        all_done, all_taken = done.sum(axis=(0, 1)), taken.sum(axis=(0, 1))
        early_done, early = halves = np.zeros((2, len(gain)), dtype=np.int64)
        halves[:, self.halved[some]] = overlaps(self.early[some][self.halved[some]], free).T
        by_mood, by_role = (marginal(done.sum(axis), taken.sum(axis)).sum(axis=0) for axis in (1, 0))
        by_half = marginal(early_done, early) + marginal(all_done - early_done, all_taken - early)
        own_excess = (done - taken * (left_done + 0.5) / (left + 1)).sum(axis=0)
        excess = own_excess.sum(axis=0)
        # A rule is everyone's only if it moves each role at least half as much as it moves them all.
        unmoved = self.signs[some] * (2 * own_excess * all_taken - excess * taken.sum(axis=0)) < 0
        by_role[unmoved.any(axis=0)] = -np.inf
        # If the action is no likelier in the second half, the deadline is too long.
        by_half[(all_done - early_done) * all_taken <= (all_done - excess) * (all_taken - early)] = -np.inf
        gain += np.max([by_mood, by_role, by_half, marginal(all_done, all_taken)], axis=0)
        # That "B comes only after A" adds little to "B follows A", nor the reverse.
        restates = self.restatements[list(chosen), some].any(axis=0)
        return np.where(
            (self.signs[some] * excess > 0) & ~restates, gain * self.weights[some] - self.costs[some], -np.inf
        )


def _restatements(rules: Sequence[Rule]) -> Flags:
    """Which pairs are a deadline and a rule that draws on its trigger, such as "B comes only after A"."""
    singled_out = cache(_singled_out)
    named = [set[Node]().union(*map(singled_out, rule.grounds)) - {rule.target} for rule in rules]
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
    # A ban's occasion is a whole window, so its compliance is lower than that of its own wording step by step.
    compliance = 1 if rule.kind is RuleKind.BAN else rule.compliance
    leaning = _FOR_COMPLIANCE * (compliance - 1) - _FOR_MAJORITY * (coverage > _MAJORITY)
    # A window that takes in the trigger's own step makes a claim about that step too.
    claims = len(rule.parts) + bool(rule.reach and not rule.reach.window.strict)
    return (1 - _PER_PART) ** max(0, claims - 1) * (1 + leaning)
