"""Whether an action's rules keep their effect once it is adjusted for confounders.

The method is logistic regression with backward elimination. The outcome is whether the action is done at a step. The
design's variables are, in order:

1. for each rule, whether it is in force, so that a rule's place in the list is also its variable's;
2. the lagged outcomes: how often the agent did the action in its last few steps;
3. the shared `covariates`, and then the roles;
4. for each deadline, a post-fulfilment covariate: the rest of its window once it is met.

Each agent has a random intercept. The model is fitted to a stratified case-control sample of the steps, with offsets
that undo the sampling. The weakest rule is dropped, and the model refitted, until each that is left stands out or only
one is left.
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
from normdsl.learning.covariates import Covariate, confounders, roles
from normdsl.learning.regression import LogisticFit, Sample, fit
from normdsl.learning.rules import Rule, RuleKind, in_force
from normdsl.learning.settings import LearnOptions
from normdsl.learning.steps import Steps

LEAST_Z = 4.0

_LAGS = (1, 4, 16)
# Of the steps that are alike in the action and in the rules in force, a sample of this many is enough.
_MOST_PER_CELL = 2_000
_WINDOWS_SAMPLED = 200
_PROGNOSTIC_STRATA = 5
# In log odds: a slope beyond which Wald's test is not trusted.
_STEEP = 2


@dataclass(frozen=True)
class Effect:
    """`lift` is how much a rule adds to its compliance, all else being equal, and `z` its test statistic."""

    lift: float
    z: float

    def stands_out(self, settings: LearnOptions) -> bool:
        return self.lift >= settings.min_lift and self.z >= LEAST_Z


class VettingContext:
    """What the vettings of all actions share: the covariates, each step's agent, and random numbers for sampling."""

    def __init__(self, steps: Steps, states: Sequence[StateDecl], settings: LearnOptions) -> None:
        self.settings = settings
        self.roles, self.confounders = roles(steps), list(confounders(steps, states))
        self.agent = steps.evaluator.values(core.AgentId()).astype(np.int32)
        self.draws = np.random.default_rng(settings.seed).random(steps.evaluator.size, dtype=np.float32)


class Vetting:
    """`effects` has each rule's effect in the last model that held the rule."""

    def __init__(self, target: Node, rules: Sequence[Rule], steps: Steps, context: VettingContext) -> None:
        self._steps, self._context, self._rules = steps, context, rules
        size, truth = steps.evaluator.size, steps.evaluator.truth(target)
        self._done, self._known = bits.unpack(truth.true, size), (truth.true | truth.false) & steps.within
        self._counts = [rule.counts(steps) for rule in rules]
        self._window_sizes = [
            self._steps_per_window(rule) if rule.reach and rule.kind is not RuleKind.ONLY else 1
            for rule in rules
        ]

        active = [bits.unpack(row, size) for row in in_force(rules, steps)]
        lagged = self._lagged_outcomes(target)
        self._confounders = [*lagged, *self._shared_confounders()]
        columns = [*map(Covariate, active), *self._confounders, *context.roles]
        self._post_fulfilment_column: dict[int, int] = {}
        for place, covariate in self._post_fulfilment_covariates(active).items():
            self._post_fulfilment_column[place] = len(columns)
            columns.append(covariate)

        places, self._weights, offsets = self._case_control_sample(active)
        design = np.array([column.at(places) for column in columns])
        self._sample = Sample(design, self._done[places], offsets, context.agent[places])
        self._model = fit(self._sample, np.ones(len(columns), dtype=np.bool_))
        self.effects: dict[Rule, Effect] = {}
        self._eliminate_backwards(range(len(rules), len(rules) + len(lagged)))

    def prognostic_strata(self) -> list[Bits]:
        """The steps in quantiles of their prognostic score: the log odds from the confounders and the agent alone."""
        score = np.zeros(len(self._context.agent), dtype=np.float32)
        for column, slope in zip(
            self._confounders, self._model.slopes[len(self._rules) :].tolist(), strict=False
        ):
            score += slope * column.at(slice(None))
        intercepts = np.zeros(len(self._steps.histories.agents), dtype=np.float32)
        intercepts[np.unique(self._sample.agent)] = self._model.effects
        score += intercepts[self._context.agent]
        some = score[bits.steps_of(self._known)[:: 1 + len(score) // 50_000]]
        shares = np.arange(1, _PROGNOSTIC_STRATA) / _PROGNOSTIC_STRATA
        edges = [-np.inf, *np.unique(np.quantile(some, shares)), np.inf]
        return [bits.pack((low < score) & (score <= high)) for low, high in pairwise(edges)]

    def _eliminate_backwards(self, lagged: range) -> None:
        while True:
            # A tendency to repeat is a confounder. A tendency not to is what many norms ask for, so it is left to them.
            while negative := [column for column in lagged if self._model.slopes[column] < 0]:
                self._model = fit(self._sample, self._model.without(*negative), self._model)
            left = np.flatnonzero(self._model.used[: len(self._rules)]).tolist()
            effects = {column: self._effect(column) for column in left}
            self.effects |= {self._rules[column]: effect for column, effect in effects.items()}
            weak = [column for column in left if not effects[column].stands_out(self._context.settings)]
            if not weak or len(left) == 1:
                return
            # Two significant rules may share one effect, and then the later in the list is taken for the proxy.
            insignificant = [column for column in weak if effects[column].z < LEAST_Z]
            weakest = min(insignificant, key=lambda column: effects[column].z) if insignificant else weak[-1]
            rest = self._model.without(weakest, self._post_fulfilment_column.get(weakest, weakest))
            self._model = fit(self._sample, rest, self._model)

    def _shared_confounders(self) -> list[Covariate]:
        """Less the levels of the states that the rules name, which would be collinear with those rules."""
        named = {node.name for rule in self._rules for node in rule.subjects if isinstance(node, core.State)}
        return [column for column in self._context.confounders if column.level_of not in named]

    def _post_fulfilment_covariates(self, active: Sequence[Flags]) -> dict[int, Covariate]:
        """By a deadline's place, the rest of its window once it is met. Its trigger may still raise the rate there."""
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

    def _case_control_sample(self, active: Sequence[Flags]) -> tuple[Indices, Floats, Floats]:
        """Some steps, their sampling weights, and the offsets in log odds that undo the sampling.

        A step's cell has a bit for the outcome, the lowest, and one for each rule. Large cells are thinned.
        """
        cells = self._done.astype(np.int16)
        for place, flags in enumerate(active, 1):
            cells += flags * np.int16(1 << place)
        places = bits.steps_of(self._known)
        cells = cells[places]
        shares = np.minimum(1, _MOST_PER_CELL / np.maximum(1, np.bincount(cells, minlength=2 << len(active))))
        drawn = self._context.draws[: len(places)] < shares[cells]
        cells = cells[drawn]
        return places[drawn], 1 / shares[cells], np.log(shares[cells | 1] / shares[cells & ~1])

    def _lagged_outcomes(self, target: Node) -> list[Covariate]:
        """How often the agent did the action in its last few steps."""
        steps, size = self._steps, len(self._done)
        so_far = np.cumsum(self._done, dtype=np.int32) - self._done
        at_start = so_far[steps.evaluator.timeline().first_of]
        columns = []
        # A rule to do what was not just done is collinear with the shortest lag, which is then left out.
        previous = (
            (rule, part) for rule in self._rules for part in rule.parts if isinstance(part, core.Neighbour)
        )
        mirrored = any(recency(part, target) == (-1 if rule.kind.raises else 1) for rule, part in previous)
        for span in _LAGS[1:] if mirrored else _LAGS:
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
            # Wald's test loses its power where a rule is hardly ever broken (the Hauck-Donner effect).
            # The likelihood-ratio test does not.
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
        # In a sample of a large log an agent has few steps, and its intercept overfits them. So both rates are
        # recalibrated by the odds ratio of the observed count to the fitted one.
        seen, total = float(weights @ self._sample.done[active]), max(float(weights.sum()), 1)
        skew = (seen + 0.5) / (total - seen + 0.5) * (total - fitted + 0.5) / (fitted + 0.5)
        fitted_rate, usual_rate = (skew * times / (skew * times + total - times) for times in (fitted, usual))
        kept, judged = self._counts[column]
        if rule.kind is RuleKind.ONLY:
            return kept / judged - kept / (kept + usual_rate * total + 0.5)
        undone = [
            float(np.mean((1 - rate) ** self._window_sizes[column])) for rate in (fitted_rate, usual_rate)
        ]
        modelled, without = (1 - share if rule.kind.raises else share for share in undone)
        # Where agents differ much, the model can fall short of the compliance for reasons that are not the rule's.
        return min(kept / judged, modelled) - without

    def _steps_per_window(self, rule: Rule) -> Indices:
        """The sizes of a sample of the rule's windows. Among events, the target's own steps are not counted."""
        assert rule.reach
        histories, window = self._steps.histories, rule.reach.window
        triggers = bits.steps_of(self._steps.true(*rule.parts) & self._steps.within)
        counts = []
        for step in triggers[:: 1 + len(triggers) // _WINDOWS_SAMPLED].tolist():
            first, stop = step + window.strict, histories.starts[self._context.agent[step] + 1]
            if window.high is not None:
                stop = first + histories.time[first:stop].searchsorted(
                    histories.time[step] + window.high, "right"
                )
            counts.append(
                stop - first - (np.count_nonzero(self._done[first:stop]) if self._steps.events else 0)
            )
        return np.array(counts)
