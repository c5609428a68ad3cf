"""One agent's timeline under one norm, with the reason for each verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from normdsl.audit.anonymous import AnonymousReasons
from normdsl.audit.parts import Audit, Audits, Part, each_part, spans_agents
from normdsl.audit.reasons import Reasons
from normdsl.display import Displayed
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Indices
from normdsl.evaluate.batch.judge import VERDICTS, Judgement
from normdsl.evaluate.batch.periods import Periods
from normdsl.language import core
from normdsl.language.model import Norm, NormSet, Verdict, Vocabulary
from normdsl.language.periodic import split_condition
from normdsl.logs import ids
from normdsl.logs.histories import Histories

T = TypeVar("T")

MOST_SUGGESTED = 2_000
EXCERPT_BEFORE = 4
EXCERPT_AFTER = 6


@dataclass(frozen=True)
class ExplainedStep:
    """One row of a timeline: a step, or the start of one of a periodic duty's periods.

    `time` is written out as text. `states` has the values that the step records of the states that the norm reads.
    Where the norm does not apply, `verdict` is None and `reason` is empty.
    """

    time: str
    actions: tuple[str, ...]
    states: dict[str, str]
    verdict: Verdict | None
    reason: str


@dataclass(frozen=True)
class Explanation(Displayed):
    """One agent's timeline under one norm, with the reason for each verdict. Print it, or read its `steps`.

    In an excerpt, `omitted` counts the rows that are left out before and after `steps`.
    """

    norm: Norm
    agent: str
    steps: list[ExplainedStep]
    omitted: tuple[int, int] = (0, 0)

    def __str__(self) -> str:
        lines = [f"{self.norm.name}, agent {self.agent}"]
        for step in self.steps:
            states = [f"{name} = {value}" for name, value in step.states.items()]
            lines.append(f"  {step.time}  {', '.join([*step.actions, *states])}")
            if step.verdict:
                lines.append(f"      {step.verdict}: {step.reason}")
        return "\n".join(lines)


def explain_agent(norms: NormSet, agent: str, audits: Audits) -> Explanation | list[str]:
    """The explanation for the one norm, or else some of the agents that the log does have."""
    [norm] = norms
    agents = audits[norm.per].histories.agents.cast(pl.String)
    history = agents.index_of(ids.canonical(pl.Series([agent]))[0])
    if history is None:
        return agents.head(MOST_SUGGESTED).to_list()
    return explain_history(norm, norms.vocabulary, audits[norm.per], history, excerpt=False)


def sample_violations(
    norms: NormSet, count: int, identify: bool, audits: Audits
) -> dict[str, list[Explanation]]:
    def violators(norm: Norm, part: Part) -> Indices:
        judgement = part.judge(norm)
        return part.first + np.flatnonzero(part.segments(judgement).hit(judgement.verdicts[Verdict.VIOLATED]))

    found = each_part(norms, audits, violators)
    return {
        norm.name: [
            explain_history(
                norm, norms.vocabulary, audits[norm.per], history, excerpt=True, identify=identify
            )
            for history in spread(np.concatenate(found[norm.name]).tolist(), count)
        ]
        for norm in norms
    }


def spread(items: list[T], count: int) -> list[T]:
    """So many of the items, evenly spaced."""
    return [items[int(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


class _Row(NamedTuple):
    """A step, or the start of a period, by its index. A step of a periodic duty has no verdict of its own."""

    time: int
    is_period: bool
    number: int
    verdict: Verdict | None


def explain_history(
    norm: Norm, vocabulary: Vocabulary, audit: Audit, history: int, excerpt: bool, identify: bool = True
) -> Explanation:
    """With `excerpt`, only the rows around the first violation. Unless it may `identify`, no id and no date."""
    part = (
        Part(audit, 0, len(audit.histories.agents))
        if spans_agents(norm)
        else Part(audit, history, history + 1)
    )
    judgement, own = part.judge(norm), history - part.first
    rows = _rows(part.histories, judgement, own)
    first, stop = 0, len(rows)
    if excerpt:
        centre = next(place for place, row in enumerate(rows) if row.verdict is Verdict.VIOLATED)
        first, stop = max(0, centre - EXCERPT_BEFORE), min(stop, centre + EXCERPT_AFTER + 1)
    reasons = Reasons(part.evaluator, vocabulary, norm.agent)
    if not identify:
        reasons = AnonymousReasons(part.evaluator, vocabulary, norm, int(part.histories.starts[own]))
    types = {node.name: node.type for node in norm.nodes if isinstance(node, core.State)}
    recorded = [core.State(name, kind, False, False) for name, kind in types.items()]
    steps = [
        _period(norm, row.verdict, reasons, judgement, row.number)
        if row.is_period
        else _step(norm, row.verdict, reasons, recorded, row.number)
        for row in rows[first:stop]
    ]
    agent = str(part.histories.agents[own]) if identify else ""
    return Explanation(norm, agent, steps, (first, len(rows) - stop))


def _rows(histories: Histories, judgement: Judgement, history: int) -> list[_Row]:
    """A history's rows in order of time. A period comes before a step at its start."""
    first, stop = judgement.starts[history : history + 2].tolist()
    times, codes = judgement.time[first:stop].tolist(), judgement.codes()[first:stop].tolist()
    is_periodic, verdicts = judgement.periods is not None, (None, *VERDICTS)
    occasions = [
        _Row(time, is_periodic, number, verdicts[code])
        for number, time, code in zip(range(first, stop), times, codes, strict=True)
    ]
    if not is_periodic:
        return occasions
    steps = range(histories.starts[history], histories.starts[history + 1])
    plain = [_Row(int(histories.time[step]), False, step, None) for step in steps]
    return sorted([*occasions, *plain], key=lambda row: row.time)


def _step(
    norm: Norm, verdict: Verdict | None, reasons: Reasons, states: list[core.State], step: int
) -> ExplainedStep:
    values = {state.name: value for state in states if (value := reasons.value(state, step)) is not None}
    reason = _reason(norm, verdict, reasons, step) if verdict else ""
    return ExplainedStep(reasons.time(step), reasons.actions(step), values, verdict, reason)


def _reason(norm: Norm, verdict: Verdict, reasons: Reasons, step: int) -> str:
    requirement = reasons.why(norm.requirement, step)
    if verdict is Verdict.UNDECIDED:
        parts = (norm.condition, norm.requirement, norm.unless, norm.otherwise)
        return reasons.why(next(part for part in parts if reasons.holds(part, step) is None), step)
    if verdict is Verdict.EXCUSED:
        return f"the exception holds: {reasons.why(norm.unless, step)}"
    if verdict is Verdict.SATISFIED or norm.otherwise is core.FALSE:
        return requirement
    repair = "repair" if verdict is Verdict.REPAIRED else "no repair"
    return f"{requirement}; {repair}: {reasons.why(norm.otherwise, step)}"


def _period(
    norm: Norm, verdict: Verdict | None, reasons: Reasons, judgement: Judgement, period: int
) -> ExplainedStep:
    periods = judgement.periods
    assert periods is not None
    steps = periods.steps_in(period).tolist()
    duty = f"`{reasons.show(norm.requirement)}`"
    deciding = {
        Verdict.SATISFIED: norm.requirement,
        Verdict.EXCUSED: norm.unless,
        Verdict.REPAIRED: norm.otherwise,
    }
    formula = deciding.get(verdict or Verdict.VIOLATED, core.FALSE)
    found = next((step for step in steps if reasons.holds(formula, step)), None)
    if found is not None:
        reason = f"`{reasons.show(formula)}` holds at {reasons.time(found)}"
    elif verdict is Verdict.EXCUSED:
        reason = "the duty ended before this period did"
    elif verdict is Verdict.UNDECIDED and bits.has(periods.pending, period):
        reason = f"this period is not over at the log's end, and no step in it has {duty} yet"
    elif verdict is Verdict.UNDECIDED:
        reason = _why_unknown(norm, reasons, periods, period)
    else:
        reason = f"no step in this period has {duty}" if verdict else ""
    start = reasons.time(int(periods.step[period]), int(periods.time[period]))
    return ExplainedStep(start, ("(a period starts)",), {}, verdict, reason)


def _why_unknown(norm: Norm, reasons: Reasons, periods: Periods, period: int) -> str:
    """The reason for the first unknown part of a period's condition, or else of what it asks for."""
    if bits.has(periods.condition.unknown, period):
        _, standing, opening = split_condition(norm.condition)
        read = [(part, int(periods.step[period])) for part in standing.values()]
        read += [(part, int(periods.opening[period])) for part in opening.values()]
    else:
        steps = periods.steps_in(period).tolist()
        read = [(part, step) for part in (norm.requirement, norm.unless, norm.otherwise) for step in steps]
    told = (reasons.why(part, step) for part, step in read if reasons.holds(part, step) is None)
    return next(told, f"`{reasons.show(norm.condition)}` has no finite value to compare")
