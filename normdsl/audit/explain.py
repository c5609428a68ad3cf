"""One agent's timeline under one norm, with the reason for each verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from normdsl.audit.anonymous import AnonymousReasons
from normdsl.audit.parts import Audit, Audits, Part, each_part, spans_agents
from normdsl.audit.reasons import Reasons
from normdsl.display import Displayed
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.judge import VERDICTS, Judgement
from normdsl.language import core
from normdsl.language.model import Norm, NormSet, Verdict, Vocabulary
from normdsl.language.periodic import split_condition
from normdsl.logs import ids

T = TypeVar("T")

MOST_SUGGESTED = 2_000
EXCERPT_BEFORE = 4
EXCERPT_AFTER = 6


@dataclass(frozen=True)
class ExplainedStep:
    """A step, or the start of one of a duty's periods. `states` has those of the norm's states that it records."""

    time: str
    actions: tuple[str, ...]
    states: dict[str, str]
    verdict: Verdict | None
    reason: str


@dataclass(frozen=True)
class Explanation(Displayed):
    """`omitted` counts the rows left out before and after `steps`, in an excerpt."""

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
    def violators(norm: Norm, part: Part) -> np.ndarray:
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
    codes = judgement.codes()
    # A row is a step or a period, as its index; a step of a periodic duty has no verdict of its own.
    rows = [(step, None if norm.every else step) for step in range(*part.histories.starts[own : own + 2])]
    if norm.every:
        periods = [(None, period) for period in range(*judgement.starts[own : own + 2])]
        rows = sorted([*periods, *rows], key=lambda row: _time(row, part, judgement))  # type: ignore[list-item]
    first, stop = 0, len(rows)
    if excerpt:
        violated = VERDICTS.index(Verdict.VIOLATED) + 1
        centre = next(
            place
            for place, (_, occasion) in enumerate(rows)
            if occasion is not None and codes[occasion] == violated
        )
        first, stop = max(0, centre - EXCERPT_BEFORE), min(stop, centre + EXCERPT_AFTER + 1)
    reasons = Reasons(part.evaluator, vocabulary, norm.agent)
    if not identify:
        reasons = AnonymousReasons(part.evaluator, vocabulary, norm, int(part.histories.starts[own]))
    states = {node.name: node.type for node in norm.nodes if isinstance(node, core.State)}
    steps = []
    for step, occasion in rows[first:stop]:
        verdict = VERDICTS[codes[occasion] - 1] if occasion is not None and codes[occasion] else None
        if step is None:
            steps.append(_period(norm, verdict, reasons, judgement, occasion or 0))
        else:
            recorded = (core.State(name, kind, False, False) for name, kind in states.items())
            values = {
                state.name: value for state in recorded if (value := reasons.value(state, step)) is not None
            }
            reason = _reason(norm, verdict, reasons, step) if verdict else ""
            steps.append(ExplainedStep(reasons.time(step), reasons.actions(step), values, verdict, reason))
    agent = str(part.histories.agents[own]) if identify else ""
    return Explanation(norm, agent, steps, (first, len(rows) - stop))


def _time(row: tuple[int | None, int | None], part: Part, judgement: Judgement) -> int:
    step, period = row
    return int(judgement.time[period] if step is None else part.histories.time[step])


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
        formulas = (norm.requirement, norm.unless, norm.otherwise)
        unsure = [(f, step) for f in formulas for step in steps]
        if bits.has(periods.condition.unknown, period):
            _, standing, opening = split_condition(norm.condition)
            unsure = [(part, int(periods.step[period])) for part in standing.values()]
            unsure += [(part, int(periods.opening[period])) for part in opening.values()]
        told = (reasons.why(*case) for case in unsure if reasons.holds(*case) is None)
        reason = next(told, f"`{reasons.show(norm.condition)}` has no finite value to compare")
    else:
        reason = f"no step in this period has {duty}" if verdict else ""
    start = reasons.time(int(periods.step[period]), int(periods.time[period]))
    return ExplainedStep(start, ("(a period starts)",), {}, verdict, reason)
