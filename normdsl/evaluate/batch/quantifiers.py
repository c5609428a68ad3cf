"""Quantifiers over agents, and formulas that are read in the log's own history.

Such a node depends only on a step's time and on the values held there, so each distinct *question* of a time and
values is answered once. For each agent with the role, empty steps are put into its history at the times asked, and
the body is read there. The body is first rewritten so that one question does not see the empty steps of another.
An agent is asked only about the times near which it has a step, if the body needs one (`analysis.needs`).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from normdsl.evaluate.batch import bits, ranges
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import Readings
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core
from normdsl.language.analysis.horizon import looks
from normdsl.language.analysis.needs import need_of
from normdsl.language.arrays import Values
from normdsl.language.core import Node
from normdsl.logs.histories import Histories

# The step is in the log, and is not an empty one put in to read an agent at another's time.
_LOGGED = core.State("@logged", core.Type.BOOL, False, False)
_ASKED_AT = core.Var("@time", core.Type.TIME)


def read(evaluator: Memo, node: core.Agents | core.LogWide, readings: Readings) -> Floats:
    """The node at each reading."""
    variables, steps = list(node.free), readings.steps
    columns = [evaluator.histories.time[steps], *((readings.held[v] + 0.0).view(np.int64) for v in variables)]
    order = np.lexsort(columns)
    is_new = np.append(True, np.logical_or.reduce([np.diff(column[order]) != 0 for column in columns]))
    times, *values = (column[order[is_new]] for column in columns)
    asked = {variable: column.view(np.float64) for variable, column in zip(variables, values, strict=True)}
    log = evaluator.whole_log
    clock = _own_history(log.histories)
    if isinstance(node, core.LogWide):
        answers = log.derive(clock).read(node.body, Readings(np.searchsorted(clock.time, times), asked))
    else:
        answers = _over_agents(log, clock, node, times, asked)
    result = np.empty(len(steps))
    result[order] = answers[is_new.cumsum() - 1]
    return result


def _own_history(log: Histories) -> Histories:
    """An empty step at each time at which anyone has a step."""
    _, steps = np.unique(log.time, return_index=True)
    return log.only_times(steps)


def _over_agents(
    log: Memo,
    clock: Histories,
    node: core.Agents,
    times: Indices,
    asked: Mapping[core.Var, Floats],
) -> Floats:
    """The answer to each question, which is one of `times` with its values of the variables."""
    has_role = bits.Segments(log.histories.starts).hit(log.truth(core.Role(node.roles)).true)
    body = _hiding_empty_steps(node.body)
    if _ASKED_AT in body.free:
        asked = {**asked, _ASKED_AT: times.astype(np.float64)}
    total, unknown = np.zeros(len(times)), np.zeros(len(times), dtype=np.bool_)
    by_time, needed = np.argsort(times, kind="stable"), _needed_within(node.body)
    in_order = times[by_time]
    for agent in np.flatnonzero(has_role).tolist():
        near = (
            by_time
            if needed is None
            else by_time[_near_steps(log.histories, agent, in_order, *needed, log.outside.start)]
        )
        if len(near):
            values = {variable: column[near] for variable, column in asked.items()}
            holds, unsure = _of_agent(log, clock, agent, body, times[near], values)
            total[near] += holds
            unknown[near] |= unsure
    if node.function == "exists":
        return np.where(total > 0, 1, np.where(unknown, np.nan, 0))
    return np.where(unknown, np.nan, total)


def _of_agent(
    log: Memo, clock: Histories, agent: int, body: Node, times: Indices, asked: Mapping[core.Var, Floats]
) -> tuple[Flags, Flags]:
    """For questions in order of time, where the body holds of one agent, and where that is unknown.

    An agent with several steps at a time is read at each, and has the body if any of them has.
    """
    moments = np.searchsorted(clock.time, times[np.append(True, times[1:] != times[:-1])])
    history = _at_all_moments(log, agent, clock.only_times(moments))
    first = np.searchsorted(history.histories.time, times, "left")
    tied = np.searchsorted(history.histories.time, times, "right") - first
    values = {variable: np.repeat(column, tied) for variable, column in asked.items()}
    answers = history.read(body, Readings(ranges.joined(first, tied), values))
    heads = tied.cumsum() - tied
    holds = np.logical_or.reduceat(answers == 1, heads)
    return holds, np.logical_or.reduceat(np.isnan(answers), heads) & ~holds


def _needed_within(node: Node) -> tuple[int, int] | None:
    """How far back and ahead an agent must have a step, for a formula not to be false. None if it need have none."""
    need = need_of(node)
    return (int(need.back), int(need.ahead)) if need and need.back + need.ahead < 2**60 else None


def _near_steps(
    log: Histories, agent: int, times: Indices, back: int, ahead: int, start: int | None
) -> Indices:
    """Which of the sorted times have a step of the agent from `back` before to `ahead` after, or may have.

    They may where that span reaches outside the log: before `head`, and from `tail` on.
    """
    own = log.time[log.starts[agent] : log.starts[agent + 1]]
    tail = times.searchsorted(log.end - ahead)
    head = 0 if start is None else min(tail, times.searchsorted(start + back, "right"))
    first = np.r_[0, times.searchsorted(own - ahead).clip(head, tail), tail]
    stop = np.r_[head, times.searchsorted(own + back, "right").clip(head, tail), len(times)]
    first[1:] = np.maximum(first[1:], stop[:-1])
    return ranges.joined(first, stop - first)


def _at_all_moments(log: Memo, agent: int, moments: Histories) -> Memo:
    """An agent's history, with an empty step at each of the moments at which it has none."""
    own = log.histories.part(agent, agent + 1)
    absent = ~np.isin(moments.time, own.time)
    places = np.searchsorted(own.time, moments.time[absent])
    logged = np.insert(np.ones(len(own), dtype=np.bool_), places, False)
    filled = own.take(np.maximum(logged.cumsum() - 1, 0), np.array([0, len(logged)]), own.agents)
    filled.time[~logged] = moments.time[absent]
    if filled.offset is not None and moments.offset is not None:
        filled.offset[~logged] = moments.offset[absent]
    filled.action_bits[:, ~logged] = 0
    for values in filled.states.values():
        values[~logged] = np.nan

    def lookup(node: Node) -> Truth | Values | None:
        if node is _LOGGED:
            return Truth.of_floats(logged.astype(np.float64))
        return np.asarray(agent) if isinstance(node, core.AgentId) else None

    return log.derive(filled, lookup)


def _hiding_empty_steps(body: Node) -> Node:
    """`body`, changed so that a reading at one empty step sees none of the others.

    Time operators that all look one way meet that step only as their own, so they can pass over every empty
    step and all readings can share the work. Otherwise each reading has to be told which step is its own.
    """
    directions = {look.window.forward for node in core.walk(body) for look in looks(node)}
    seen: Node = _LOGGED
    if len(directions) > 1 or body.contains([core.Aggregate]):
        seen = build.any_of([seen, core.Compare("=", core.Now(False), _ASKED_AT, True)])

    @cache
    def hiding(node: Node) -> Node:
        match node if isinstance(node, core.Agents | core.LogWide) else node.map(hiding):
            case core.Neighbour(window, operand):
                return core.Reach(window, build.negate(seen), build.all_of([seen, operand]))
            case core.Matched(window, trigger, reply):
                return core.Matched(window, build.all_of([seen, trigger]), build.all_of([seen, reply]))
            case core.Prior(operand):
                return core.Aggregate("latest", core.Window(False, strict=True), operand, seen)
            case core.Aggregate(function, window, operand, where):
                return core.Aggregate(function, window, operand, build.all_of([seen, where]))
            case core.Reach(window, through, goal):
                way, end = build.implies(seen, through), build.all_of([seen, goal])
                beyond = core.Reach(replace(window, strict=True), way, end)
                if window.strict:
                    return beyond
                return build.any_of(
                    [goal if window.low == 0 else core.FALSE, build.all_of([through, beyond])]
                )
            case other:
                return other

    return hiding(body)
