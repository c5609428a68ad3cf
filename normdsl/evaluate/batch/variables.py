"""Formulas with free variables, which `let`, a quantifier over an open sort or a norm's head has given values.

They are evaluated at `Readings`. An evaluator is derived whose steps are those readings, so that whatever reads one
step is worked out just as it is for a log. It is handed the rest: what has no variable is gathered from the log's own
results, and events, time operators and quantifiers are answered from the matching rows.
"""

from __future__ import annotations

from functools import partial
from typing import TypeVar

import numpy as np

from normdsl.evaluate.batch import domains, matching, quantifiers, temporal
from normdsl.evaluate.batch.bits import Floats
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import UNSEEN, Readings, values_in_parts
from normdsl.evaluate.batch.relations import relation
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import core, dates
from normdsl.language.arrays import Values
from normdsl.language.core import Node

M = TypeVar("M", bound=Memo)

Binder = core.Let | core.DataQuantifier | core.Agents | core.LogWide
COSTLY = (core.Let, core.DataQuantifier, core.Matched, core.Agents, core.LogWide, core.Aggregate)


def is_worth_skipping(node: Node) -> bool:
    """Whether a node is costly at each step, and is read at no step but the one where its value is wanted."""
    is_timed = isinstance(node, core.Reach | core.Neighbour | core.Prior)
    return not is_timed and node.contains(COSTLY)


def evaluator_at(log: M, readings: Readings) -> M:
    """An evaluator whose step `k` is reading `k`."""

    def lookup(node: Node) -> Truth | Values | None:
        if not node.free:
            whole = log.evaluate(node)
            if isinstance(whole, Truth):
                return whole.take(readings.steps)
            return whole[readings.steps] if whole.ndim else whole
        if isinstance(node, core.Var):
            values = np.where(readings.held[node] == UNSEEN, np.nan, readings.held[node])
        elif isinstance(node, Binder | core.Event | core.Temporal):
            values = work_out(log, node, readings.of(node))
        else:
            return None
        return Truth.of_floats(values) if core.is_formula(node) else values

    return log.derive(log.histories.only_times(readings.steps), lookup)


def work_out(log: Memo, node: Binder | core.Event | core.Temporal, readings: Readings) -> Floats:
    """A node that binds a variable, or that reads other steps or the step's tuples."""
    match node:
        case core.Let() if (dated := dates.by_day(node, log.bare_states)) is not node:
            return log.read(dated, readings)
        case core.Let(variable, value, body):
            return log.read(body, readings.holding(variable, log.read(value, readings)))
        case core.Event():
            return relation(log, node).holds(readings)
        case core.DataQuantifier():
            return domains.quantified(log, node, readings)
        case core.Agents() | core.LogWide():
            return quantifiers.read(log, node, readings)
        case core.Neighbour() | core.Prior():
            return temporal.neighbour(log, node, readings)
        case core.Reach():
            work = partial(temporal.reach, log, node)
        case core.Aggregate():
            work = partial(temporal.aggregate, log, node)
        case core.Matched():
            work = partial(matching.matched, log, node)
    return values_in_parts(node, readings, log.size, work)
