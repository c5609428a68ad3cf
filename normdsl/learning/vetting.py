"""Whether an action's rules survive the plain explanations: who the agent is, when, habit, and the states.

All the rules go into one logistic regression with those. The weakest is dropped until each that is left stands out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.bits import Bits, Flags, Floats, Indices
from normdsl.learning.regression import Fit, Sample, fit
from normdsl.learning.rules import Kind, Rule, in_force
from normdsl.learning.settings import Settings
from normdsl.learning.steps import Steps
from normdsl.semantics import core
from normdsl.semantics.core import Node, Type
from normdsl.semantics.model import StateDecl

LEAST_Z = 4.0

_TIME_BLOCKS = 12
_HABIT_STEPS = (1, 4, 16)
# Of the steps that are alike in the action and in the rules in force, a sample of this many is enough.
_MOST_PER_CELL = 5_000


@dataclass(frozen=True)
class Effect:
    """How much a rule adds to its compliance, all else being equal, and how sure that is."""

    lift: float
    z: float


class Vetting:
    def __init__(self, steps: Steps, states: Sequence[StateDecl], settings: Settings) -> None:
        self._log, self._states, self._settings = steps, states, settings

    def survivors(self, target: Node, rules: Sequence[Rule], steps: Steps) -> dict[Rule, Effect]:
        if not rules:
            return {}
        size, truth = steps.evaluator.size, steps.evaluator.truth(target)
        rows, done = in_force(rules, steps), bits.unpack(truth.true, size)
        places, weights, offsets = self._sample(rows, done, (truth.true | truth.false) & steps.within)
        active = [bits.unpack(row, size)[places] for row in rows]
        habits, others = self._habits(done, places), self._circumstances(rules, places)
        design = np.array([*active, *habits, *others], dtype=np.float64).T
        sample = Sample(np.ascontiguousarray(design), done[places], offsets, self._agent[places])
        is_habit = np.isin(np.arange(design.shape[1]), np.arange(len(habits)) + len(rules))
        model = fit(sample, np.ones(design.shape[1], dtype=np.bool_))
        while model.used[: len(rules)].any():
            # Habit is doing again what one has just done. The reverse is what many norms ask for.
            if (contrary := is_habit & (model.slopes < 0)).any():
                model = fit(sample, model.used & ~contrary, model)
                continue
            effects = {
                column: _effect(rules[column], column, model, sample, weights, steps)
                for column in np.flatnonzero(model.used[: len(rules)]).tolist()
            }
            margins = {
                column: min(effect.lift / max(self._settings.min_lift, 1e-9), effect.z / LEAST_Z)
                for column, effect in effects.items()
            }
            if margins[weakest := min(margins, key=margins.__getitem__)] >= 1:
                return {rules[column]: effect for column, effect in effects.items()}
            model = fit(sample, model.without(weakest), model)
        return {}

    def _sample(self, rows: Bits, done: Flags, known: Bits) -> tuple[Indices, Floats, Floats]:
        """Some steps, how many each stands for, and the shift in log odds that undoes the sampling."""
        size = len(done)
        cells = done.astype(np.int16)
        for place, row in enumerate(rows, 1):
            cells += bits.unpack(row, size) * np.int16(1 << place)
        places = bits.steps_of(known)
        cells = cells[places]
        shares = np.minimum(1, _MOST_PER_CELL / np.maximum(1, np.bincount(cells, minlength=2 << len(rows))))
        drawn = self._draws[: len(places)] < shares[cells]
        cells = cells[drawn]
        return places[drawn], 1 / shares[cells], np.log(shares[cells | 1] / shares[cells & ~1])

    @cached_property
    def _draws(self) -> Floats:
        return np.random.default_rng(self._settings.seed).random(self._log.evaluator.size)

    @cached_property
    def _agent(self) -> Indices:
        return self._log.evaluator.values(core.AgentId()).astype(np.int64)

    def _habits(self, done: Flags, places: Indices) -> list[Floats]:
        """How often the agent did the action in its last few steps."""
        so_far = np.concatenate([[0], np.cumsum(done, dtype=np.int32)])
        first = self._log.evaluator.timeline().first_of[places]
        return [(so_far[places] - so_far[np.maximum(first, places - span)]) / span for span in _HABIT_STEPS]

    def _circumstances(self, rules: Sequence[Rule], places: Indices) -> list[Floats | Flags]:
        """The role, the stretch of time, and smooth terms in the states."""
        steps, time = self._log, self._log.histories.time[places]
        columns: list[Floats | Flags] = [
            bits.unpack(row, steps.evaluator.size)[places] for row in steps.strata
        ]
        blocks = np.searchsorted(np.quantile(time, np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS), time)
        columns += [blocks == block for block in range(1, _TIME_BLOCKS)]
        named = {
            node.name for rule in rules for node in core.walk(*rule.parts) if isinstance(node, core.State)
        }
        for state, values in self._values.items():
            own = values[places]
            if state.type is Type.NUMBER:
                columns += _smooth(own)
                if not steps.events and not state.carried:
                    recorded = core.Known(core.State(state.name, state.type, False, False))
                    columns.append(bits.unpack(steps.true(recorded), len(values))[places])
            elif state.name not in named:
                codes, sizes = np.unique(own[~np.isnan(own)], return_counts=True)
                columns += [own == code for code in codes[np.argsort(-sizes, kind="stable")[1:6]]]
        return [column for place, column in enumerate(columns) if place == 0 or column.min() != column.max()]

    @cached_property
    def _values(self) -> dict[StateDecl, Floats]:
        """Each state's latest value. An event's own attributes give it away, so there it is the value before."""
        steps, values = self._log, {}
        for state in self._states:
            if not (steps.events and state.type is Type.TEXT):
                latest = steps.evaluator.values(core.State(state.name, state.type, True, False))
                if steps.events:
                    latest = np.roll(latest, 1)
                    latest[steps.histories.starts[:-1]] = np.nan
                values[state] = latest
        return values


def _smooth(values: Floats) -> list[Floats]:
    """The value, and a cubic in its rank. A missing one counts as the median."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[0] == known[-1]:
        return []
    low, middle, high = np.quantile(known, [0.005, 0.5, 0.995])
    values = np.where(np.isnan(values), middle, values)
    grid = np.unique(known[:: 1 + len(known) // 200])
    rank = 2 * np.interp(values, grid, np.searchsorted(known, grid) / len(known)) - 1
    level = 4 * (values.clip(low, high) - middle) / (high - low or 1)
    return [level, rank, rank**2, rank**3]


def _effect(rule: Rule, column: int, model: Fit, sample: Sample, weights: Floats, steps: Steps) -> Effect:
    """Compare the compliance with what it would be if the action went at its usual rate where the rule is in force."""
    active = sample.design[:, column] > 0
    slope = model.slopes[column]
    odds = model.log_odds[active] - sample.offsets[active]
    seen = weights[active] @ sample.done[active] + 0.5
    usual = weights[active] @ (1 / (1 + np.exp(slope - odds))) + 0.5
    applies, met = steps.true(rule.condition) & steps.within, steps.evaluator.truth(rule.requirement)
    kept, broken = bits.count(applies & met.true), bits.count(applies & met.false)
    rate = (kept + 0.5) / (kept + broken + 1)
    without = {
        Kind.DO: rate * usual / seen,
        Kind.AVOID: 1 - (1 - rate) * usual / seen,
        Kind.DEADLINE: 1 - (1 - rate) ** min(usual / seen, 2),
        Kind.BAN: rate ** (usual / seen),
        Kind.ONLY: kept / (kept + usual),
    }[rule.kind]
    effect = Effect(
        float(rate - without), float((1 if rule.kind.raises else -1) * slope / model.errors[column])
    )
    if 0 < effect.z < LEAST_Z and abs(slope) > 2:
        # Wald's test fails where a rule is hardly ever broken. The likelihood ratio does not.
        loss = model.score - fit(sample, model.without(column), model).score
        return replace(effect, z=float(np.sqrt(2 * max(loss, 0))))
    return effect
