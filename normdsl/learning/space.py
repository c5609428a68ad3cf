"""Candidates from a user's own space of norms.

Every norm is screened by its raw rates, as in `counting`, and the best few hundred for each target are passed on. The
prior is alike for all norms, less one nat for each part of a condition. A space may be large, so the formulas' truths
are kept only up to a bound on memory.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import core
from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.learning.counting import screen
from normdsl.learning.rules import Rule, rule_of
from normdsl.learning.selection import rounds
from normdsl.learning.settings import LearnOptions
from normdsl.learning.steps import Steps

_MOST_KEPT, _KEPT_PER_GROUP = 400, 12
# The evaluator keeps each formula's truth, so it is replaced once it holds about this many bytes of them.
_MOST_BYTES = 300_000_000


class SpaceCandidates:
    """A space's norms by their target. The `unconditional` have no condition but a role: they may be habits."""

    def __init__(self, steps: Steps, norms: Sequence[Norm], settings: LearnOptions) -> None:
        self.unconditional: list[Norm] = []
        self._settings = settings
        self._rules: dict[Node, list[Rule]] = defaultdict(list)
        self._scratch = Evaluator(steps.histories)
        self._held: set[Node] = set()
        # Conditions recur from one target to the next, and one row of each is enough.
        self._true = lru_cache(_MOST_BYTES // steps.within.nbytes)(
            lambda part: self._truth(part).true & steps.closed(part)
        )
        # About three norms are expected, however large the space, and no more than one in twenty.
        cost = math.log(max(20, len(norms) / 3))
        for norm in norms:
            rule = rule_of(norm, cost)
            if all(isinstance(part, core.Role) for part in rule.parts) and rule.target not in core.walk(
                norm.condition
            ):
                self.unconditional.append(norm)
            else:
                self._rules[rule.target].append(replace(rule, cost=cost + len(rule.parts)))
        self.targets = list(self._rules)

    def candidates(self, target: Node, steps: Steps) -> list[Rule]:
        """The target's norms whose raw rates could make a norm at these steps."""
        rules = self._rules[target]
        counts = np.empty((len(rules), 4), dtype=np.int64)
        alike: dict[Node, list[int]] = defaultdict(list)
        for place, rule in enumerate(rules):
            alike[rule.requirement].append(place)
        for requirement, places in alike.items():
            true, false = self._truth(requirement)
            closed = steps.within & steps.closed(requirement)
            met, decided = true & closed, (true | false) & closed
            counts[places, 2:] = bits.count(met), bits.count(decided)
            for place in places:
                applies = reduce(np.bitwise_and, map(self._true, rules[place].all_parts), steps.within)
                counts[place, :2] = bits.count(applies & met), bits.count(applies & decided)
        scores, rates, admitted = screen(
            counts[:, 0], counts[:, 1], counts[:, 2], counts[:, 3], self._settings
        )
        scores *= admitted
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        return _diversified([replace(rules[place], compliance=rates[place]) for place in best])

    def _truth(self, formula: Node) -> Truth:
        if len(self._held) * 3 * 2 * self._scratch.everywhere.nbytes > _MOST_BYTES:
            self._scratch, self._held = Evaluator(self._scratch.histories), set()
        self._held.add(formula)
        return self._scratch.truth(formula)


def _diversified(best: list[Rule]) -> list[Rule]:
    """The best few about each set of actions and states, so that one strong norm's proxies crowd out no other norm."""
    if len(best) <= _MOST_KEPT:
        return best
    turns = rounds(((rule.kind, rule.subjects) for rule in best), _KEPT_PER_GROUP)
    return [best[place] for place in np.argsort(turns, kind="stable")[:_MOST_KEPT]]
