"""One agent's timeline under one norm, with the reason for each verdict."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    Where the norm does not apply, `verdict` is None and `reason` is empty. A norm with variables in its head has a
    row for each `binding` at a step, which gives their values as text.
    """

    time: str
    actions: tuple[str, ...]
    states: dict[str, str]
    verdict: Verdict | None
    reason: str
    binding: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation(Displayed):
    """One agent's timeline under one norm, with the reason for each verdict. Print it, or read its `steps`.

    In an excerpt or a reporting period, `omitted` counts the rows that are left out before and after `steps`.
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
    history = agents.index_of(ids.canonical_id(agent))
    if history is None:
        return some_agents(norm, audits)
    return explain_history(norm, norms.vocabulary, audits[norm.per], history, excerpt=False)


def some_agents(norm: Norm, audits: Audits) -> list[str]:
    return audits[norm.per].histories.agents.head(MOST_SUGGESTED).cast(pl.String).to_list()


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


class _Rows(NamedTuple):
    """The rows of a timeline. Each is at a step, and is an occasion or else has -1 there and no verdict."""

    steps: Indices
    times: Indices
    occasions: Indices
    codes: NDArray[np.uint8]


def explain_history(
    norm: Norm, vocabulary: Vocabulary, audit: Audit, history: int, excerpt: bool, identify: bool = True
) -> Explanation:
    """The rows of the reporting period or, with `excerpt`, those around its first violation.

    Unless it may `identify`, it has no id and no date.
    """
    part = (
        Part(audit, 0, len(audit.histories.agents))
        if spans_agents(norm)
        else Part(audit, history, history + 1)
    )
    judgement, own = part.judge(norm), history - part.first
    rows = _rows(part.histories, judgement, own)
    if excerpt:
        centre = int(np.argmax(rows.codes == VERDICTS.index(Verdict.VIOLATED) + 1))
        first, stop = max(0, centre - EXCERPT_BEFORE), min(len(rows.steps), centre + EXCERPT_AFTER + 1)
    else:
        first = 0 if audit.since is None else int(rows.times.searchsorted(audit.since))
        stop = len(rows.steps) if audit.before is None else int(rows.times.searchsorted(audit.before))
    reasons = Reasons(part.evaluator, vocabulary, norm.agent)
    if not identify:
        reasons = AnonymousReasons(part.evaluator, vocabulary, norm, int(part.histories.starts[own]))
    types = {node.name: node.type for node in norm.nodes if isinstance(node, core.State)}
    recorded = [core.State(name, kind, False, False) for name, kind in types.items()]

    def explained(step: int, occasion: int, code: int) -> ExplainedStep:
        verdict = VERDICTS[code - 1] if code else None
        if judgement.periods is not None and occasion >= 0:
            return _period(norm, verdict, reasons, judgement, occasion)
        if judgement.bindings is None or verdict is None:
            return _step(norm, verdict, reasons, recorded, step)
        held = {variable: float(values[occasion]) for variable, values in judgement.bindings.held.items()}
        return _bound_step(norm, verdict, reasons.bound(held), recorded, step)

    steps = list(
        map(explained, *(column[first:stop].tolist() for column in (rows.steps, rows.occasions, rows.codes)))
    )
    agent = str(part.histories.agents[own]) if identify else ""
    return Explanation(norm, agent, steps, (first, len(rows.steps) - stop))


def _rows(histories: Histories, judgement: Judgement, history: int) -> _Rows:
    """A history's rows in order of time. A period comes before a step at its start."""
    occasions = np.arange(*judgement.starts[history : history + 2])
    steps, times, codes = judgement.steps(occasions), judgement.time[occasions], judgement.codes()[occasions]
    if judgement.is_by_step:
        return _Rows(steps, times, occasions, codes)
    plain = np.arange(*histories.starts[history : history + 2])
    if judgement.periods is None:
        plain = plain[~np.isin(plain, steps)]
    steps, times = np.append(steps, plain), np.append(times, histories.time[plain])
    order = np.argsort(steps if judgement.periods is None else times, kind="stable")
    occasions, codes = np.pad(occasions, (0, len(plain)), constant_values=-1), np.pad(codes, (0, len(plain)))
    return _Rows(steps[order], times[order], occasions[order], codes[order])


def _step(
    norm: Norm, verdict: Verdict | None, reasons: Reasons, states: list[core.State], step: int
) -> ExplainedStep:
    values = {state.name: value for state in states if (value := reasons.value(state, step)) is not None}
    actions = reasons.actions(step)
    reason = _reason(norm, verdict, reasons, step) if verdict else ""
    return ExplainedStep(reasons.time(step), actions, values, verdict, reason)


def _bound_step(
    norm: Norm, verdict: Verdict, reasons: Reasons, states: list[core.State], step: int
) -> ExplainedStep:
    row = _step(norm, verdict, reasons, states, step)
    binding = {variable.name: reasons.value(variable, step) or "missing" for variable, _ in norm.variables}
    shown = ", ".join(f"{name} = {value}" for name, value in binding.items())
    return replace(row, reason=f"for {shown}: {row.reason}", binding=binding)


def _reason(norm: Norm, verdict: Verdict, reasons: Reasons, step: int) -> str:
    asked, lead, excuses = _in_force(norm, reasons, step)
    if verdict is Verdict.UNDECIDED:
        conditions = (
            [one.condition for one in reversed(norm.chain.defeaters)]
            if norm.chain and asked is norm.requirement
            else []
        )
        parts = (norm.condition, *conditions, asked, *excuses, norm.otherwise)
        unknown = next((part for part in parts if reasons.holds(part, step) is None), norm.requirement)
        return (lead if unknown is asked else "") + reasons.why(unknown, step)
    if verdict is Verdict.EXCUSED:
        excuse = next((part for part in excuses if reasons.holds(part, step)), norm.unless)
        return f"the exception holds: {reasons.why(excuse, step)}"
    requirement = lead + reasons.why(asked, step)
    if verdict is Verdict.SATISFIED or norm.otherwise is core.FALSE:
        return requirement
    repair = "repair" if verdict is Verdict.REPAIRED else "no repair"
    return f"{requirement}; {repair}: {reasons.why(norm.otherwise, step)}"


def _in_force(norm: Norm, reasons: Reasons, step: int) -> tuple[core.Node, str, list[core.Node]]:
    """The requirement that a chain gives at a step, the words that say why, and the exceptions that may excuse it.

    It is the whole chain, folded, where it is unknown which requirement that is.
    """
    if norm.chain is None:
        return norm.requirement, "", [norm.unless]
    excuses = []
    for condition, instead in reversed(norm.chain.defeaters):
        if instead is None:
            excuses.append(condition)
        elif (holds := reasons.holds(condition, step)) is None:
            return norm.requirement, "", [*excuses, norm.unless]
        elif holds:
            return instead, f"`unless {reasons.show(condition)}` decides: ", excuses
    return norm.chain.requirement, "", excuses


def _period(
    norm: Norm, verdict: Verdict | None, reasons: Reasons, judgement: Judgement, period: int
) -> ExplainedStep:
    periods = judgement.periods
    assert periods is not None
    steps = periods.steps_in(period).tolist()
    duty = _duty(norm, reasons)
    deciding = {
        Verdict.SATISFIED: norm.requirement,
        Verdict.EXCUSED: norm.unless,
        Verdict.REPAIRED: norm.otherwise,
    }
    formula = deciding.get(verdict or Verdict.VIOLATED, core.FALSE)
    found = next((step for step in steps if reasons.holds(formula, step)), None)
    if found is not None:
        lead = ""
        if verdict is Verdict.SATISFIED:
            formula, lead, _ = _in_force(norm, reasons, found)
        reason = f"{lead}`{reasons.show(formula)}` holds at {reasons.time(found)}"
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


def _duty(norm: Norm, reasons: Reasons) -> str:
    """What a periodic duty asks of a step, as it is written."""
    requirement, defeaters = norm.chain or (norm.requirement, ())
    others = [
        f"`{reasons.show(instead)}` where `unless {reasons.show(condition)}` decides"
        for condition, instead in defeaters
        if instead is not None
    ]
    return f"`{reasons.show(requirement)}`" + (f" (or instead {', or '.join(others)})" if others else "")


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
