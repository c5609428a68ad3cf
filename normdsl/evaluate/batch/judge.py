"""From the truth of a norm's formulas to its verdicts, as one bit set for each verdict.

An occasion whose condition is false has no verdict, and every other one has exactly one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from normdsl.evaluate.batch import bits, let_binding
from normdsl.evaluate.batch.bits import Bits, Flags, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.periods import Periods
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core
from normdsl.language.model import Norm, Verdict

VERDICTS = tuple(Verdict)


@dataclass(frozen=True)
class Judgement:
    """A norm's verdicts on its occasions, which are a log's steps or, for a periodic duty, its periods.

    Each occasion has a time, and history `k` has those from `starts[k]` up to `starts[k + 1]`.
    """

    verdicts: dict[Verdict, Bits]
    time: Indices
    starts: Indices
    periods: Periods | None = None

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
        return occasions if self.periods is None else self.periods.step[occasions]


def judge(norm: Norm, evaluator: Evaluator, ended: Flags | None = None) -> Judgement:
    """A norm's verdicts. In the histories that have `ended`, a periodic duty stops at the last step if not before."""
    evaluator.tidy()
    if norm.every:
        return _judge_periods(
            norm, Periods(norm.every, norm.condition, evaluator, norm.span, ended), evaluator
        )
    if not norm.kinds.isdisjoint(let_binding.COSTLY):
        evaluator = _where_it_may_apply(norm.condition, evaluator)
    condition, requirement = evaluator.truth(norm.condition), evaluator.truth(norm.requirement)
    if norm.unless is norm.otherwise is core.FALSE and condition.is_certain and requirement.is_certain:
        satisfied = condition.true & requirement.true
        verdicts = {Verdict.SATISFIED: satisfied, Verdict.VIOLATED: condition.true ^ satisfied}
    else:
        verdicts = _verdicts(
            condition, requirement, evaluator.truth(norm.unless), evaluator.truth(norm.otherwise)
        )
    histories = evaluator.histories
    return Judgement(dict.fromkeys(VERDICTS, evaluator.nowhere) | verdicts, histories.time, histories.starts)


def _judge_periods(norm: Norm, periods: Periods, evaluator: Evaluator) -> Judgement:
    requirement, unless, otherwise = (
        periods.at_any_step(evaluator.truth(node)) for node in (norm.requirement, norm.unless, norm.otherwise)
    )
    unless |= Truth(periods.everywhere, periods.cut_short)
    verdicts = _verdicts(periods.condition, requirement, unless, otherwise)
    return Judgement(verdicts, periods.time, periods.starts, periods)


def _where_it_may_apply(condition: core.Node, evaluator: Evaluator) -> Evaluator:
    """An evaluator that skips costly work wherever the cheap parts of a condition already make it false."""
    parts = condition.operands if isinstance(condition, core.And) else (condition,)
    cheap = build.all_of(part for part in parts if not let_binding.is_worth_skipping(part))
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
