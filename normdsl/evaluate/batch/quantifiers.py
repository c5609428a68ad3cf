"""Formulas that read other agents' histories, or the log's own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from normdsl.evaluate.batch import bits, let_binding
from normdsl.evaluate.batch.bits import Floats, Indices
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import build, core
from normdsl.language.analysis.horizon import looks
from normdsl.language.analysis.needs import need_of
from normdsl.language.arrays import Values
from normdsl.language.core import Node
from normdsl.logs.histories import Histories

if TYPE_CHECKING:
    from normdsl.evaluate.batch.evaluator import Evaluator

# The step is in the log, and is not an empty one put in to read an agent at another's time.
_LOGGED = core.State("@logged", core.Type.BOOL, False, False)
_ASKED_AT = core.Var("@time", core.Type.TIME)


def read(evaluator: Evaluator, node: core.Agents | core.LogWide, steps: Indices) -> Floats:
    """The node at each of `steps`. It depends only on a step's time and the values held there."""
    variables = list(node.free)
    columns = [
        evaluator.histories.time[steps],
        *(evaluator.values(v)[steps].view(np.int64) for v in variables),
    ]
    order = np.lexsort(columns)
    is_new = np.append(True, np.logical_or.reduce([np.diff(column[order]) != 0 for column in columns]))
    times, *values = (column[order[is_new]] for column in columns)
    asked = {variable: column.view(np.float64) for variable, column in zip(variables, values, strict=True)}
    log = evaluator.whole_log
    clock = _own_history(log.histories)
    if isinstance(node, core.LogWide):
        answers = let_binding.read(
            log.derive(clock, lambda _: None), node.body, np.searchsorted(clock.time, times), asked
        )
    else:
        answers = _over_agents(log, clock, node, times, asked)
    result = np.empty(len(steps))
    result[order] = answers[is_new.cumsum() - 1]
    return result


def _own_history(log: Histories) -> Histories:
    """An empty step at each time at which anyone has a step."""
    _, steps = np.unique(log.time, return_index=True)
    return let_binding.only_times(log, steps, np.array([0, len(steps)]))


def _over_agents(
    log: Evaluator, clock: Histories, node: core.Agents, times: Indices, asked: Mapping[core.Var, Floats]
) -> Floats:
    has_role = bits.Segments(log.histories.starts).hit(log.truth(core.Role(node.roles)).true)
    body = _hiding_empty_steps(node.body)
    if _ASKED_AT in body.free:
        asked = {**asked, _ASKED_AT: times.astype(np.float64)}
    total, unknown = np.zeros(len(times)), np.zeros(len(times), dtype=np.bool_)
    by_time, reach = np.argsort(times, kind="stable"), _reach(node.body)
    in_order = times[by_time]
    for agent in np.flatnonzero(has_role).tolist():
        near = by_time if reach is None else by_time[_within_reach(log, agent, in_order, *reach)]
        if not len(near):
            continue
        at = times[near]
        moments = np.searchsorted(clock.time, at[np.append(True, at[1:] != at[:-1])])
        history = _at_all_moments(log, agent, let_binding.only_times(clock, moments, np.array([0, 0])))
        first, stop = (np.searchsorted(history.histories.time, at, side) for side in ("left", "right"))
        question, heads = np.repeat(near, stop - first), np.cumsum(stop - first) - (stop - first)
        values = {variable: column[question] for variable, column in asked.items()}
        answers = let_binding.read(history, body, _ranges(first, stop), values)
        holds = np.logical_or.reduceat(answers == 1, heads)
        total[near] += holds
        unknown[near] |= np.logical_or.reduceat(np.isnan(answers), heads) & ~holds
    if node.function == "exists":
        return np.where(total > 0, 1, np.where(unknown, np.nan, 0))
    return np.where(unknown, np.nan, total)


def _reach(node: Node) -> tuple[int, int] | None:
    """How far back and ahead an agent must have a step, for a formula not to be false. None if it need have none."""
    need = need_of(node)
    return (int(need.back), int(need.ahead)) if need and need.back + need.ahead < 2**60 else None


def _within_reach(log: Evaluator, agent: int, times: Indices, back: int, ahead: int) -> Indices:
    """Which of the sorted times have a step of the agent within reach, or reach beyond what the log covers."""
    histories, start = log.histories, log.horizon.start
    own = histories.time[histories.starts[agent] : histories.starts[agent + 1]]
    tail = times.searchsorted(histories.end - ahead)
    head = 0 if start is None else min(tail, times.searchsorted(start + back, "right"))
    first = np.r_[0, times.searchsorted(own - ahead).clip(head, tail), tail]
    stop = np.r_[head, times.searchsorted(own + back, "right").clip(head, tail), len(times)]
    first[1:] = np.maximum(first[1:], stop[:-1])
    return _ranges(first, stop)


def _ranges(first: Indices, stop: Indices) -> Indices:
    """The numbers of some ranges, one after another."""
    ends = np.cumsum(stop - first)
    return np.arange(ends[-1]) + np.repeat(stop - ends, stop - first)


def _at_all_moments(log: Evaluator, agent: int, moments: Histories) -> Evaluator:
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
