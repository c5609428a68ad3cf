"""`let`, the freeze quantifier of timed temporal logic: a value is held while the body reads other steps.

The body's result depends on the value held, so it cannot be worked out once for the log. Instead the stretch of a
history that the body can see from a step, its horizon, is copied, and the copies are evaluated together as one log
in which the variable is an ordinary column. Steps that hold the same values and whose stretches overlap share a
copy. So the cost is the total length of the copies: at worst, the number of steps times the horizon.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from normdsl.evaluate.batch import ranges
from normdsl.evaluate.batch.bits import Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import core
from normdsl.language.analysis.horizon import Look, looks
from normdsl.language.arrays import Values
from normdsl.language.core import Node
from normdsl.logs.histories import Histories

M = TypeVar("M", bound=Memo)

STEPS_AT_ONCE = 500_000

COSTLY = (core.Let, core.Agents, core.LogWide, core.Aggregate)


def is_worth_skipping(node: Node) -> bool:
    """Whether a node is costly at each step, and is read at no step but the one where its value is wanted."""
    return not isinstance(node, core.Reach | core.Neighbour | core.Prior) and node.contains(COSTLY)


def bindings(let: core.Let) -> tuple[dict[core.Var, Node], Node]:
    """The terms of a `let` and of those directly inside it, which can all be held in one copy, and their body."""
    terms, body = {let.variable: let.value}, let.body
    while isinstance(body, core.Let) and body.value.free.isdisjoint(terms) and body.variable not in terms:
        terms[body.variable], body = body.value, body.body
    return terms, body


def read(evaluator: Memo, body: Node, steps: Indices, held: Mapping[core.Var, Floats]) -> Floats:
    """`body` at each of `steps`, with its own values of the variables. A step may come more than once."""
    if not held:
        return evaluator.values(body)[steps]
    # As bits, NaN equals NaN, so steps that hold an unknown can share a copy too.
    keys = [np.ascontiguousarray(values).view(np.int64) for values in held.values()]
    order = np.lexsort([steps, *keys])
    steps = steps[order]
    plan = _plan(steps, _seen_from(evaluator, body, steps), [key[order] for key in keys])
    result = np.empty(len(steps))
    for low, high in pairwise(ranges.cuts(plan.starts, STEPS_AT_ONCE)):
        starts = plan.starts[low : high + 1] - plan.starts[low]
        copied = ranges.joined(plan.firsts[low:high], np.diff(starts))
        values = {variable: column[order[plan.heads[low:high]]] for variable, column in held.items()}
        copies = _copies(evaluator, copied, starts, values)
        served = slice(plan.heads[low], plan.heads[high])
        result[order[served]] = copies.values(body)[plan.places[served] - plan.starts[low]]
    return result


class _Plan(NamedTuple):
    """The copies that serve some readings, laid end to end.

    Copy `k` starts at step `firsts[k]` of the log and at `starts[k]` among the copies, and serves the readings
    from `heads[k]` up to `heads[k + 1]`. `places` has the place of each reading's step among the copies.
    """

    firsts: Indices
    starts: Indices
    heads: Indices
    places: Indices


def _plan(steps: Indices, seen: _Stretches, keys: list[Indices]) -> _Plan:
    """For readings that are sorted by the values that they hold, the `keys`, and then by step."""
    opens_copy = np.ones(len(steps), dtype=np.bool_)
    opens_copy[1:] = np.logical_or.reduce(
        [seen.first[1:] >= seen.stop[:-1], *(np.diff(key) != 0 for key in keys)]
    )
    heads = np.append(np.flatnonzero(opens_copy), len(steps))
    firsts = seen.first[heads[:-1]]
    starts = ranges.starts_of(seen.stop[heads[1:] - 1] - firsts)
    return _Plan(firsts, starts, heads, (starts[:-1] - firsts)[opens_copy.cumsum() - 1] + steps)


def around(evaluator: M, node: core.Let, step: int, value: float) -> tuple[M, int]:
    """The copy in which a `let` is read at one step, and the step at which that copy starts."""
    [first], [stop] = _seen_from(evaluator, node.body, np.array([step]))
    held = {node.variable: np.array([value])}
    return _copies(evaluator, np.arange(first, stop), np.array([0, stop - first]), held), int(first)


def only_times(histories: Histories, steps: Indices, starts: Indices) -> Histories:
    """New histories, divided at `starts`, of empty steps at the times of `steps`."""
    empty = replace(histories, action_bits=histories.action_bits[:0], roles=None, activity=None)
    empty = replace(empty, states={}, state_offsets={}, state_bare={}, columns={})
    return empty.take(steps, starts, histories.agents)


def _copies(evaluator: M, copied: Indices, starts: Indices, held: Mapping[core.Var, Floats]) -> M:
    """An evaluator over the `copied` steps, with one value of each variable for each copy."""

    def lookup(node: Node) -> Truth | Values | None:
        if isinstance(node, core.Var) and node in held:
            values = np.repeat(held[node], np.diff(starts))
            return Truth.of_floats(values) if core.is_formula(node) else values
        if not node.free.isdisjoint(held):
            return None
        original = evaluator.evaluate(node)
        if isinstance(original, Truth):
            return original.take(copied)
        return original[copied] if original.ndim else original

    return evaluator.derive(only_times(evaluator.histories, copied, starts), lookup)


class _Stretches(NamedTuple):
    """For each of some steps, the range of steps from `first` up to `stop`."""

    first: Indices
    stop: Indices

    def hull(self, other: _Stretches) -> _Stretches:
        return _Stretches(np.minimum(self.first, other.first), np.maximum(self.stop, other.stop))


def _seen_from(evaluator: Memo, body: Node, steps: Indices) -> _Stretches:
    """The horizon of `body` around each step, counting only the parts that read a variable.

    The other parts are evaluated once, on the whole log, and their values are copied.
    """
    seen = _Stretches(steps, steps + 1)
    needed = {body: seen}
    # Parents come first, so all that is needed of a node is known when its turn comes.
    for node in reversed(list(core.walk(body))):
        if node not in needed or not node.free or isinstance(node, core.ACROSS_HISTORIES):
            continue
        own = needed.pop(node)
        widened = {look.operand: _widened(evaluator, look, own) for look in looks(node) if look.operand.free}
        for stretches in widened.values():
            seen = seen.hull(stretches)
        for child in node.children:
            if child.free:
                stretches = widened.get(child, own)
                needed[child] = needed[child].hull(stretches) if child in needed else stretches
    return seen


def _widened(evaluator: Memo, look: Look, stretches: _Stretches) -> _Stretches:
    """The steps of some stretches, with those that a look from any of them may read."""
    (first, stop), window = stretches, look.window
    if look.adjacent:
        # The adjacent step is needed even outside the window, since its absence would leave the window open.
        firsts, stops = evaluator.timeline().bounds(core.Window(window.forward))
        if window.forward:
            return _Stretches(first, np.minimum(stop + 1, stops[stop - 1]))
        return _Stretches(np.maximum(first - 1, firsts[first]), stop)
    firsts, stops = evaluator.timeline(window.days).bounds(core.Window(window.forward, 0, window.high))
    return _Stretches(first, stops[stop - 1]) if window.forward else _Stretches(firsts[first], stop)
