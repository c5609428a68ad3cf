"""`exists` and `count` over an open sort.

Only a value that a guard `offers` can make the body true. The history's other values, its *active domain*, are tried
only where there are no guards, or where a guard may hold of any value, because an argument is missing or its window
is open.
"""

from __future__ import annotations

import numpy as np

from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.offers import Cases, offered, offered_nearest
from normdsl.evaluate.batch.readings import (
    MOST_PAIRS,
    UNLIMITED,
    UNSEEN,
    Budget,
    Readings,
    TooManyPairs,
    in_order,
    values_in_parts,
)
from normdsl.evaluate.batch.relations import Spans, as_truth, relation, search
from normdsl.language import build, core
from normdsl.language.analysis.guards import Guards, guards_of


def quantified(log: Memo, node: core.DataQuantifier, readings: Readings) -> Floats:
    """`exists` or `count` over an open sort. The offered values decide where it is true, and the others only doubt."""
    guards = guards_of(node)
    if guards is None:
        values = _over_all_values(log, node, readings)
        doubtful = _may_hide(log, node, readings.steps)
    else:
        values = _over_offered(log, node, guards, readings)
        doubtful = _may_hold_of_any(log, node, guards, readings)
    open_ = np.flatnonzero(doubtful & (values == 0 if node.function == "exists" else ~np.isnan(values)))
    unknown = log.read(node.body, readings[open_].holding(node.variable, UNSEEN)) != 0
    values[open_[unknown]] = np.nan
    if guards is not None:
        rest = open_[~unknown]
        values[rest[np.isnan(_over_all_values(log, node, readings[rest]))]] = np.nan
    return values


def cases(log: Memo, node: core.DataQuantifier, readings: Readings, budget: Budget) -> Cases:
    """The values for which a quantifier's body may be true."""
    if (guards := guards_of(node)) is None:
        domain = _domain(log, node)
        owners, places = budget.expand(*_own_part(log, domain, readings.steps))
        return Cases(owners, readings[owners].holding(node.variable, domain.held[node.variable][places]))
    found = [offered(log, guard, [node.variable], readings, True, budget) for guard in guards]
    return Cases.distinct(found).known(node.variable)


def _outcome(log: Memo, node: core.DataQuantifier, found: Cases, length: int) -> Floats:
    truth = log.read(node.body, found.readings)
    true, unknown = (
        np.bincount(found.owners[flags], minlength=length) for flags in (truth == 1, np.isnan(truth))
    )
    if node.function == "exists":
        return as_truth(true > 0, true + unknown > 0)
    return np.where(unknown > 0, np.nan, true)


def _over_offered(log: Memo, node: core.DataQuantifier, guards: Guards, readings: Readings) -> Floats:
    def outcome(some: Readings, budget: Budget) -> Floats:
        return _outcome(log, node, cases(log, node, some, budget), len(some))

    values, open_ = np.ones(len(readings)), np.ones(len(readings), np.bool_)
    # One witness is enough, and that of the nearest tuple usually is one.
    for guard in guards if node.function == "exists" else ():
        if len(guard.legs) == 1 and not guard.legs[0].adjacent:
            nearest = offered_nearest(log, guard, node.variable, some := readings[open_])
            open_[open_] = _outcome(log, node, nearest.known(node.variable), len(some)) != 1
    values[open_] = values_in_parts(node, readings[open_], log.size, outcome)
    return values


def _may_hold_of_any(log: Memo, node: core.DataQuantifier, guards: Guards, readings: Readings) -> Flags:
    """Where the body may be unknown of a value that no tuple offers."""
    known = {node.variable, *readings.held}
    formulas = [
        guard.formula(known)
        for guard in guards
        if relation(log, guard.event_over(known)).has_gaps
        or any(log.open_at(leg.window) is not None for leg in guard.legs)
    ]
    doubtful: Flags = log.read(build.any_of(formulas), readings.holding(node.variable, UNSEEN)) != 0
    if not any(isinstance(part, core.Known) and part.free for part in core.walk(node.body)):
        # What is false of an unknown value is false of every value.
        doubtful[doubtful] = log.read(node.body, readings[doubtful].holding(node.variable, np.nan)) != 0
    return doubtful


def _over_all_values(log: Memo, node: core.DataQuantifier, readings: Readings) -> Floats:
    """The quantifier over the history's values, in batches that double, until a reading's value is settled."""
    values, open_, done, tried = np.zeros(len(readings)), np.arange(len(readings)), 0, 0
    if not len(readings):
        return values
    domain, is_count = _domain(log, node), node.function == "count"
    # With guards, these values can only add doubt, so the first unknown case settles it.
    ends_at_unknown = is_count or guards_of(node) is not None
    first, stop = _own_part(log, domain, readings.steps)
    while len(open_ := open_[first[open_] + done < stop[open_]]):
        batch = max(1, min(done, 2 * log.size // len(open_)))
        owners, places = UNLIMITED.expand(first[open_] + done, np.minimum(first + done + batch, stop)[open_])
        found = readings[open_[owners]].holding(node.variable, domain.held[node.variable][places])
        more, so_far = _outcome(log, node, Cases(owners, found), len(open_)), values[open_]
        values[open_] = so_far = so_far + more if is_count else np.where(more == 1, 1, so_far + more)
        open_ = open_[~np.isnan(so_far) if ends_at_unknown else so_far != 1]
        done, tried = done + batch, tried + len(owners)
        # Most readings are soon decided, so what is left counts only after a fair try.
        if tried > MOST_PAIRS // 10 and (stop - first - done)[open_].clip(0).sum() > MOST_PAIRS:
            raise TooManyPairs(node)
    return values


def _arguments(log: Memo, node: core.DataQuantifier) -> Readings:
    """Every argument of the quantifier's sort in the log, at its step."""
    found = []
    for name, position in node.places:
        rows = relation(log, core.Event(name, (*[None] * position, node.variable)))
        found.append(Readings(rows.steps, {node.variable: rows.columns[0]}))
    return Readings.joined(found)


def _domain(log: Memo, node: core.DataQuantifier) -> Readings:
    """The distinct values of each history, at its first step."""

    def distinct() -> Readings:
        found = _arguments(log, node)
        found = found[in_order(found.steps)]
        found = found[~np.isnan(found.held[node.variable])]
        firsts = log.timeline().first_of[found.steps]
        return Cases.distinct([Cases(firsts, found.at(firsts))]).readings

    return log.kept((node.variable, node.places), distinct)


def _own_part(log: Memo, domain: Readings, steps: Indices) -> Spans:
    """The places in a domain of the values of each step's history."""
    firsts = log.timeline().first_of[steps]
    return Spans(search(domain.steps, firsts), search(domain.steps, firsts + 1))


def _may_hide(log: Memo, node: core.DataQuantifier, steps: Indices) -> Flags:
    """Whether the history of each step may have values that the log does not show."""
    if log.outside.open or log.outside.start is not None:
        return np.ones(len(steps), np.bool_)
    found, firsts = _arguments(log, node), log.timeline().first_of
    return np.isin(firsts[steps], firsts[found.steps[np.isnan(found.held[node.variable])]])
