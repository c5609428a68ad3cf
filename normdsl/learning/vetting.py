"""Whether an action's rules survive the plain explanations: who the agent is, habit, and the circumstances.

All the rules go into one logistic regression with those. The weakest is dropped until each that is left stands out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language import build, core
from normdsl.language.core import Node
from normdsl.language.model import StateDecl
from normdsl.learning.atoms import recency
from normdsl.learning.circumstances import Covariate, circumstances, roles
from normdsl.learning.regression import LogisticFit, Sample, fit
from normdsl.learning.rules import Rule, RuleKind, in_force
from normdsl.learning.settings import LearnOptions
from normdsl.learning.steps import Steps

LEAST_Z = 4.0

_HABIT_STEPS = (1, 4, 16)
# Of the steps that are alike in the action and in the rules in force, a sample of this many is enough.
_MOST_PER_CELL = 2_000
_WINDOWS_SAMPLED = 200
_MOODS = 5
# In log odds.
_STEEP = 2


@dataclass(frozen=True)
class Effect:
    """How much a rule adds to its compliance, all else being equal, and how sure that is."""

    lift: float
    z: float

    def stands_out(self, settings: LearnOptions) -> bool:
        return self.lift >= settings.min_lift and self.z >= LEAST_Z


class Background:
    """What the vettings of all actions share."""

    def __init__(self, steps: Steps, states: Sequence[StateDecl], settings: LearnOptions) -> None:
        self.settings = settings
        self.roles, self.circumstances = roles(steps), list(circumstances(steps, states))
        self.agent = steps.evaluator.values(core.AgentId()).astype(np.int32)
        self.draws = np.random.default_rng(settings.seed).random(steps.evaluator.size, dtype=np.float32)


class Vetting:
    """`effects` has each rule's, beside the rules that were left when it was dropped, or at the end."""

    def __init__(self, target: Node, rules: Sequence[Rule], steps: Steps, background: Background) -> None:
        self._steps, self._background, self._rules = steps, background, rules
        size, truth = steps.evaluator.size, steps.evaluator.truth(target)
        self._done, self._known = bits.unpack(truth.true, size), (truth.true | truth.false) & steps.within
        active = [bits.unpack(row, size) for row in in_force(rules, steps)]
        places, self._weights, offsets = self._draw(active)
        habits = self._habits(target)
        named = {node.name for rule in rules for node in rule.subjects if isinstance(node, core.State)}
        self._plain = [
            *habits,
            *(column for column in background.circumstances if column.level_of not in named),
        ]
        aftermaths = self._aftermaths(active)
        columns = [*map(Covariate, active), *self._plain, *background.roles, *aftermaths.values()]
        self._aftermath = dict(
            zip(aftermaths, range(len(columns) - len(aftermaths), len(columns)), strict=True)
        )
        design = np.array([column.at(places) for column in columns])
        self._sample = Sample(design, self._done[places], offsets, background.agent[places])
        self._model = fit(self._sample, np.ones(len(columns), dtype=np.bool_))
        self._tallies = [rule.tally(steps) for rule in rules]
        self._window_sizes = [
            self._chances(rule) if rule.reach and rule.kind is not RuleKind.ONLY else 1 for rule in rules
        ]
        self.effects: dict[Rule, Effect] = {}
        self._weed(range(len(rules), len(rules) + len(habits)))

    def moods(self) -> list[Bits]:
        """The steps in bands, by how likely the plain explanations make the action."""
        leaning = np.zeros(len(self._background.agent), dtype=np.float32)
        for column, slope in zip(self._plain, self._model.slopes[len(self._rules) :].tolist(), strict=False):
            leaning += slope * column.at(slice(None))
        effects = np.zeros(len(self._steps.histories.agents), dtype=np.float32)
        effects[np.unique(self._sample.agent)] = self._model.effects
        leaning += effects[self._background.agent]
        some = leaning[bits.steps_of(self._known)[:: 1 + len(leaning) // 50_000]]
        edges = [-np.inf, *np.unique(np.quantile(some, np.arange(1, _MOODS) / _MOODS)), np.inf]
        return [bits.pack((low < leaning) & (leaning <= high)) for low, high in pairwise(edges)]

    def _weed(self, habits: range) -> None:
        while True:
            # Habit is doing again what one has just done. The reverse is what many norms ask for.
            while contrary := [column for column in habits if self._model.slopes[column] < 0]:
                self._model = fit(self._sample, self._model.without(*contrary), self._model)
            left = np.flatnonzero(self._model.used[: len(self._rules)]).tolist()
            effects = {column: self._effect(column) for column in left}
            self.effects |= {self._rules[column]: effect for column, effect in effects.items()}
            weak = [column for column in left if not effects[column].stands_out(self._background.settings)]
            if not weak or len(left) == 1:
                return
            # Two rules may share one effect, and then the later in the list is the echo.
            idle = [column for column in weak if effects[column].z < LEAST_Z]
            weakest = min(idle, key=lambda column: effects[column].z) if idle else weak[-1]
            rest = self._model.without(weakest, self._aftermath.get(weakest, weakest))
            self._model = fit(self._sample, rest, self._model)

    def _aftermaths(self, active: Sequence[Flags]) -> dict[int, Covariate]:
        """For each deadline, the rest of its window once it is met. What its trigger set going may still come then."""
        deadlines = {
            place: Rule(RuleKind.BAN, rule.target, rule.parts, build.negate(rule.requirement))
            for place, rule in enumerate(self._rules)
            if rule.kind is RuleKind.DEADLINE and rule.reach and rule.reach.window.high
        }
        windows = in_force(list(deadlines.values()), self._steps)
        return {
            place: Covariate(bits.unpack(row, len(self._done)) & ~active[place])
            for place, row in zip(deadlines, windows, strict=True)
        }

    def _draw(self, active: Sequence[Flags]) -> tuple[Indices, Floats, Floats]:
        """Some steps, how many each stands for, and the shift in log odds that undoes the sampling."""
        cells = self._done.astype(np.int16)
        for place, flags in enumerate(active, 1):
            cells += flags * np.int16(1 << place)
        places = bits.steps_of(self._known)
        cells = cells[places]
        shares = np.minimum(1, _MOST_PER_CELL / np.maximum(1, np.bincount(cells, minlength=2 << len(active))))
        drawn = self._background.draws[: len(places)] < shares[cells]
        cells = cells[drawn]
        return places[drawn], 1 / shares[cells], np.log(shares[cells | 1] / shares[cells & ~1])

    def _habits(self, target: Node) -> list[Covariate]:
        """How often the agent did the action in its last few steps."""
        steps, size = self._steps, len(self._done)
        so_far = np.cumsum(self._done, dtype=np.int32) - self._done
        at_start = so_far[steps.evaluator.timeline().first_of]
        columns = []
        # A rule to do what was not just done is the first of these turned round, and no regression can part them.
        previous = (
            (rule, part) for rule in self._rules for part in rule.parts if isinstance(part, core.Neighbour)
        )
        mirrored = any(recency(part, target) == (-1 if rule.kind.raises else 1) for rule, part in previous)
        for span in _HABIT_STEPS[mirrored:]:
            before = np.concatenate([np.zeros(span, dtype=np.int32), so_far])[:size]
            columns.append(Covariate((so_far - np.maximum(before, at_start)).astype(np.float32) / span))
        # Where a state calls for doing a thing again, it must add to how often that is done anyway.
        again = [
            replace(rule, parts=(target,))
            for rule in self._rules
            if rule.kind.raises and target in rule.parts
        ]
        return [*columns, *(Covariate(bits.unpack(row, size)) for row in in_force(again, steps))]

    def _effect(self, column: int) -> Effect:
        rule, model = self._rules[column], self._model
        slope = model.slopes[column]
        z = float((1 if rule.kind.raises else -1) * slope / model.errors[column])
        if 0 < z < LEAST_Z and abs(slope) > _STEEP:
            # Wald's test fails where a rule is hardly ever broken. The likelihood ratio does not.
            z = float(
                np.sqrt(2 * max(model.score - fit(self._sample, model.without(column), model).score, 0))
            )
        return Effect(self._lift(rule, column, model), z)

    def _lift(self, rule: Rule, column: int, model: LogisticFit) -> float:
        """The compliance, less what it would be if the action went at its usual rate where the rule is in force."""
        active = self._sample.design[column] > 0
        odds, weights = model.log_odds[active] - self._sample.offsets[active], self._weights[active]
        # How many times the action is expected there, with the rule and without it.
        fitted, usual = (
            float(weights @ (1 / (1 + np.exp(shift - odds)))) for shift in (0, model.slopes[column])
        )
        # In a sample of a large log an agent has few steps, and its effect follows them too closely. That skews both.
        seen, total = float(weights @ self._sample.done[active]), max(float(weights.sum()), 1)
        skew = (seen + 0.5) / (total - seen + 0.5) * (total - fitted + 0.5) / (fitted + 0.5)
        rates = [skew * times / (skew * times + total - times) for times in (fitted, usual)]
        kept, judged = self._tallies[column]
        if rule.kind is RuleKind.ONLY:
            return kept / judged - kept / (kept + rates[1] * total + 0.5)
        undone = [float(np.mean((1 - rate) ** self._window_sizes[column])) for rate in rates]
        modelled, without = (1 - share if rule.kind.raises else share for share in undone)
        # Where agents differ much, the model can fall short of the compliance for reasons that are not the rule's.
        return min(kept / judged, modelled) - without

    def _chances(self, rule: Rule) -> Indices:
        """How many steps some of the rule's windows hold. Among events, the others mark the passing of time."""
        assert rule.reach
        histories, window = self._steps.histories, rule.reach.window
        triggers = bits.steps_of(self._steps.true(*rule.parts) & self._steps.within)
        counts = []
        for step in triggers[:: 1 + len(triggers) // _WINDOWS_SAMPLED].tolist():
            first, stop = step + window.strict, histories.starts[self._background.agent[step] + 1]
            if window.high is not None:
                stop = first + histories.time[first:stop].searchsorted(
                    histories.time[step] + window.high, "right"
                )
            counts.append(
                stop - first - (np.count_nonzero(self._done[first:stop]) if self._steps.events else 0)
            )
        return np.array(counts)
