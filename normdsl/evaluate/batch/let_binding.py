"""Formulas under `let`.

The part of a history that a formula can see from a step is copied once for each value held there, and the
copies are evaluated together as one log, in which the variable is just a column.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from normdsl.evaluate.batch.bits import Floats, Indices
from normdsl.evaluate.batch.truth import Truth
from normdsl.language import core
from normdsl.language.analysis.horizon import Look, looks
from normdsl.language.arrays import Values
from normdsl.language.core import Node
from normdsl.logs.histories import Histories

if TYPE_CHECKING:
    from normdsl.evaluate.batch.evaluator import Evaluator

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


def read(evaluator: Evaluator, body: Node, steps: Indices, held: Mapping[core.Var, Floats]) -> Floats:
    """`body` at each of `steps`, with its own values of the variables. A step may come more than once."""
    if not held:
        return evaluator.values(body)[steps]
    # As bits, NaN equals NaN, so steps that hold an unknown can share a copy too.
    keys = [np.ascontiguousarray(values).view(np.int64) for values in held.values()]
    order = np.lexsort([steps, *keys])
    steps = steps[order]
    first, stop = _seen_from(evaluator, body, steps)
    opens_copy = np.ones(len(steps), dtype=np.bool_)
    opens_copy[1:] = np.logical_or.reduce(
        [first[1:] >= stop[:-1], *(np.diff(key[order]) != 0 for key in keys)]
    )
    heads = np.append(np.flatnonzero(opens_copy), len(steps))
    copy_first = first[heads[:-1]]
    starts = np.append(0, np.cumsum(stop[heads[1:] - 1] - copy_first))
    places = (starts[:-1] - copy_first)[opens_copy.cumsum() - 1] + steps
    result = np.empty(len(steps))
    for low, high in pairwise(cuts(starts, STEPS_AT_ONCE)):
        copied = np.repeat(copy_first[low:high] - starts[low:high], np.diff(starts[low : high + 1]))
        copied += np.arange(starts[low], starts[high])
        values = {variable: column[order[heads[low:high]]] for variable, column in held.items()}
        copies = _copies(evaluator, copied, starts[low : high + 1] - starts[low], values)
        served = slice(heads[low], heads[high])
        result[order[served]] = copies.values(body)[places[served] - starts[low]]
    return result


def around(evaluator: Evaluator, node: core.Let, step: int, value: float) -> tuple[Evaluator, int]:
    """The copy in which a `let` is read at one step, and the step at which that copy starts."""
    [first], [stop] = _seen_from(evaluator, node.body, np.array([step]))
    held = {node.variable: np.array([value])}
    return _copies(evaluator, np.arange(first, stop), np.array([0, stop - first]), held), int(first)


def cuts(starts: Indices, size: int) -> list[int]:
    """Places at which to cut a row of histories into parts of about `size` steps."""
    inner = np.searchsorted(starts, np.arange(size, starts[-1], size))
    return sorted({0, *inner.tolist(), len(starts) - 1})


def only_times(histories: Histories, steps: Indices, starts: Indices) -> Histories:
    """New histories of empty steps, at the times of some of these."""
    empty = replace(histories, action_bits=histories.action_bits[:0], roles=None, activity=None)
    return replace(empty, states={}, state_offsets={}, state_bare={}, columns={}).take(
        steps, starts, histories.agents
    )


def _copies(
    evaluator: Evaluator, copied: Indices, starts: Indices, held: Mapping[core.Var, Floats]
) -> Evaluator:
    def lookup(node: Node) -> Truth | Values | None:
        if isinstance(node, core.Var) and node in held:
            values = np.repeat(held[node], np.diff(starts))
            return Truth.of_floats(values) if core.is_formula(node) else values
        if not node.free.isdisjoint(held):
            return None
        original = evaluator.result(node)
        if isinstance(original, Truth):
            return original.take(copied)
        return original[copied] if original.ndim else original  # type: ignore[no-any-return]

    return evaluator.derive(only_times(evaluator.histories, copied, starts), lookup)


class _Stretches(NamedTuple):
    """For each of some steps, the range of steps from `first` up to `stop`."""

    first: Indices
    stop: Indices

    def hull(self, other: _Stretches) -> _Stretches:
        return _Stretches(np.minimum(self.first, other.first), np.maximum(self.stop, other.stop))


def _seen_from(evaluator: Evaluator, body: Node, steps: Indices) -> _Stretches:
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


def _widened(evaluator: Evaluator, look: Look, stretches: _Stretches) -> _Stretches:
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
