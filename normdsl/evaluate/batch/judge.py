"""From the truth of a norm's formulas to its verdicts, as one bit set for each verdict.

An occasion whose condition is false has no verdict, and every other one has exactly one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.evaluate.batch import bits, offers, variables
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.periods import Periods
from normdsl.evaluate.batch.readings import MOST_PAIRS, Readings, TooManyPairs
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core, printer
from normdsl.language.model import Norm, Verdict, Vocabulary

VERDICTS = tuple(Verdict)


@dataclass(frozen=True)
class Judgement:
    """A norm's verdicts on its occasions, which are a log's steps.

    For a periodic duty they are its `periods` instead, and for a norm with variables in its head its `bindings`.
    Each occasion has a time, and history `k` has those from `starts[k]` up to `starts[k + 1]`.
    """

    verdicts: dict[Verdict, Bits]
    time: Indices
    starts: Indices
    periods: Periods | None = None
    bindings: Readings | None = None

    @property
    def is_by_step(self) -> bool:
        """Whether occasion `k` is step `k`."""
        return self.periods is None and self.bindings is None

    def among(self, occasions: Bits) -> Judgement:
        return replace(
            self, verdicts={verdict: where & occasions for verdict, where in self.verdicts.items()}
        )

    def codes(self) -> NDArray[np.uint8]:
        """For each occasion, 0 if it has no verdict, and else 1 more than the verdict's place in `VERDICTS`."""
        codes = np.zeros(len(self.time), dtype=np.uint8)
        for code, verdict in enumerate(VERDICTS, start=1):
            if self.verdicts[verdict].any():
                codes += bits.unpack(self.verdicts[verdict], len(codes)).view(np.uint8) * np.uint8(code)
        return codes

    def steps(self, occasions: Indices) -> Indices:
        """The steps that stand for occasions. For a period, that is the last step up to its start."""
        return occasions if self.is_by_step else self.all_steps[occasions]

    def bound(self, norm: Norm, occasions: Indices | slice = slice(None)) -> Floats:
        """A row for each occasion, with a column for each variable of the norm's head."""
        if self.bindings is None:
            return np.empty((len(self.time[occasions]), 0))
        return np.column_stack([self.bindings.held[variable][occasions] for variable, _ in norm.variables])

    @property
    def all_steps(self) -> Indices:
        if self.bindings is not None:
            return self.bindings.steps
        return np.arange(len(self.time)) if self.periods is None else self.periods.step


def judge(
    norm: Norm, evaluator: Evaluator, ended: Flags | None = None, bindings: Readings | None = None
) -> Judgement:
    """A norm's verdicts, on the `bindings` of its head if those are known already.

    In the histories that have `ended`, a periodic duty stops at the last step if not before.
    """
    evaluator.tidy()
    try:
        if norm.every:
            periods = Periods(norm.every, norm.condition, evaluator, norm.span, ended)
            return _judge_periods(norm, periods, evaluator)
        if norm.variables:
            return _judge_bindings(norm, evaluator, bindings)
        if not norm.kinds.isdisjoint(variables.COSTLY):
            evaluator = _where_it_may_apply(norm.condition, evaluator)
        return Judgement(_at_each_step(norm, evaluator), evaluator.histories.time, evaluator.histories.starts)
    except TooManyPairs as excess:
        shown = printer.show(
            excess.node, norm.vocabulary or Vocabulary(), evaluator.histories.clock, norm.agent
        )
        message = f"in this log, `{shown}` needs over {MOST_PAIRS:,} pairs of a value and a step"
        advice = (
            "give its windows an end, or let each time operator look for an action that has its variables. "
            "A missing argument pairs with every value, so it may also help to leave such rows out with `where`"
        )
        raise error(message, norm.span, advice) from None


def _judge_bindings(norm: Norm, evaluator: Evaluator, bindings: Readings | None) -> Judgement:
    if bindings is None:
        bindings = offers.occasions(evaluator, norm)
    verdicts = _at_each_step(norm, evaluator.at(bindings))
    histories, steps = evaluator.histories, bindings.steps
    return Judgement(verdicts, histories.time[steps], steps.searchsorted(histories.starts), bindings=bindings)


def _at_each_step(norm: Norm, evaluator: Evaluator) -> dict[Verdict, Bits]:
    if not evaluator.size:
        return dict.fromkeys(VERDICTS, evaluator.nowhere)
    condition, requirement = evaluator.truth(norm.condition), evaluator.truth(norm.requirement)
    if norm.unless is norm.otherwise is core.FALSE and condition.is_certain and requirement.is_certain:
        satisfied = condition.true & requirement.true
        verdicts = {Verdict.SATISFIED: satisfied, Verdict.VIOLATED: condition.true ^ satisfied}
    else:
        verdicts = _verdicts(
            condition, requirement, evaluator.truth(norm.unless), evaluator.truth(norm.otherwise)
        )
    return dict.fromkeys(VERDICTS, evaluator.nowhere) | verdicts


def _judge_periods(norm: Norm, periods: Periods, evaluator: Evaluator) -> Judgement:
    requirement, unless, otherwise = (
        periods.at_any_step(evaluator.truth(node)) for node in (norm.requirement, norm.unless, norm.otherwise)
    )
    unless |= Truth(periods.everywhere, periods.cut_short)
    verdicts = _verdicts(periods.condition, requirement, unless, otherwise)
    return Judgement(verdicts, periods.time, periods.starts, periods)


def _where_it_may_apply(condition: core.Node, evaluator: Evaluator) -> Evaluator:
    """An evaluator that skips costly work wherever the cheap parts of a condition already make it false."""
    cheap = build.all_of(part for part in build.conjuncts(condition) if not variables.is_worth_skipping(part))
    needed = evaluator.truth(cheap).possible
    # If most steps are needed, the whole result is worth having, since other norms may share it.
    return evaluator.only_at(needed) if 2 * bits.count(needed) <= evaluator.size else evaluator


def _verdicts(condition: Truth, requirement: Truth, unless: Truth, otherwise: Truth) -> dict[Verdict, Bits]:
    satisfied = condition.true & requirement.true
    unmet = condition.possible ^ satisfied
    breached = condition.true & ~(requirement.possible | unless.possible)
    excused, repaired, violated = unmet & unless.true, breached & otherwise.true, breached & otherwise.false
    undecided = unmet ^ excused ^ repaired ^ violated
    return dict(zip(VERDICTS, (satisfied, violated, repaired, excused, undecided), strict=True))
