"""The values of open sorts that have to be tried: by a quantifier, and for the variables of a norm's head.

They come from the tuples of the formula's guards (`analysis.guards`). A tuple offers its value to the readings whose
windows hold it, up to the next tuple with that value, or until the way to it is broken. So a file that has been
closed is not tried again. All the history's values are tried only where there are no guards, or where a guard may
hold of any value, because an argument is missing or its window is open.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits, slices
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.readings import (
    MOST_PAIRS,
    UNLIMITED,
    UNSEEN,
    Budget,
    Keys,
    Readings,
    TooManyPairs,
    in_order,
    in_parts,
    values_in_parts,
)
from normdsl.evaluate.batch.relations import Relation, Spans, as_truth, relation, search
from normdsl.language import build, core
from normdsl.language.analysis.guards import Guard, Guards, Leg, guards_of, head_guards
from normdsl.language.core import Node, Var, Window
from normdsl.logs.layout import changes


class Cases(NamedTuple):
    """Readings with further variables bound, and for each the number of the reading that it comes from."""

    owners: Indices
    readings: Readings

    def take(self, chosen: Indices | Flags) -> Cases:
        return Cases(self.owners[chosen], self.readings[chosen])

    @staticmethod
    def distinct(parts: Sequence[Cases]) -> Cases:
        """Each case once, in order of their owners, and else as they come."""
        cases = Cases(
            np.concatenate([one.owners for one in parts]), Readings.joined([one.readings for one in parts])
        )
        if (cases.owners[1:] > cases.owners[:-1]).all():
            return cases
        keys = Keys([cases.owners, *cases.readings.held.values()], len(cases.owners)).own
        order = in_order(keys)
        firsts = np.sort(order[changes(keys[order])])
        return cases.take(firsts[in_order(cases.owners[firsts])])


def occasions(log: Memo, condition: Node, variables: Sequence[Var]) -> Readings:
    """Each step with each binding of a head's variables for which the condition is not false, in order of steps."""
    plain = log.truth(build.all_of(part for part in build.conjuncts(condition) if not part.free))
    readings = Readings(bits.steps_of(plain.possible), {})
    # Where a value is missing, or the past is, a binding whose way is broken may still be undecided.
    events = [node for node in core.walk(condition) if isinstance(node, core.Event)]
    cut = log.outside.start is None and not any(relation(log, event).has_gaps for event in events)

    def applying(some: Readings, budget: Budget) -> Readings:
        bound = _bound(log, condition, variables, some, cut, budget).readings
        holds = log.read(condition, bound) != 0
        return bound if holds.all() else bound[holds]

    found = Readings.joined([part for _, part in in_parts(condition, readings, log.size, applying)])
    return found[in_order(found.steps)]


def _bound(
    log: Memo, condition: Node, unbound: Sequence[Var], readings: Readings, cut: bool, budget: Budget
) -> Cases:
    parts = []
    for guard in head_guards(condition, unbound):
        cases = _offered(
            log, guard, [one for one in unbound if one in guard.event.free], readings, cut, budget
        )
        if rest := [variable for variable in unbound if variable not in guard.event.free]:
            further = _bound(log, condition, rest, cases.readings, cut, budget)
            cases = Cases(cases.owners[further.owners], further.readings)
        parts.append(cases)
    return Cases.distinct(parts)


def _offered(
    log: Memo, guard: Guard, variables: Sequence[Var], readings: Readings, cut: bool, budget: Budget
) -> Cases:
    """The values that a guard's tuples give some variables. With `cut`, only as far as the way is unbroken."""
    rows = relation(log, _keeping(guard.event, {*variables, *readings.held}))
    owners, steps = np.arange(len(readings)), readings.steps
    last = guard.legs[-1] if guard.legs and not guard.legs[-1].adjacent else None
    for leg in guard.legs[: -1 if last else None]:
        kept, steps = budget.expand(*_reached(log, leg, steps))
        owners = owners[kept]
    here = readings[owners].at(steps) if guard.legs else readings
    if last is None or not len(here):
        kept, matched = rows.join(here, Spans(steps, steps + 1), budget)
        fit, values = _values_in(rows, matched, variables)
        kept = kept[fit]
    else:
        kept, values = _in_reach(log, rows, last, variables, here, cut, budget)
    offered = readings[owners := owners[kept]]
    return Cases(owners, Readings(offered.steps, {**offered.held, **values}))


def _keeping(event: core.Event, variables: set[Var]) -> core.Event:
    """An event with any value in place of its other variables."""
    kept = (None if isinstance(one, Var) and one not in variables else one for one in event.arguments)
    return core.Event(event.name, tuple(kept))


def _reached(log: Memo, leg: Leg, steps: Indices) -> Spans:
    first, stop = slices.window_at(log, leg.window, steps)
    if not leg.adjacent:
        return Spans(first, stop)
    adjacent = steps + (1 if leg.window.forward else -1)
    return Spans(adjacent, adjacent + ((first <= adjacent) & (adjacent < stop)))


def _values_in(
    rows: Relation, matched: Indices, variables: Sequence[Var]
) -> tuple[Flags | slice, dict[Var, Floats]]:
    """Which rows can bind the variables, as one that has two values for a variable cannot, and to what."""
    values: dict[Var, Floats] = {}
    fit: Flags | slice = slice(None)
    for variable, column in zip(rows.variables, rows.columns, strict=True):
        if variable in values:
            same = ~(np.abs(values[variable] - column[matched]) > 0)
            fit = same if isinstance(fit, slice) else fit & same
            values[variable] = np.fmax(values[variable], column[matched])
        elif variable in variables:
            values[variable] = column[matched]
    return fit, {variable: column[fit] for variable, column in values.items()}


def _in_reach(
    log: Memo, rows: Relation, leg: Leg, variables: Sequence[Var], here: Readings, cut: bool, budget: Budget
) -> tuple[Indices, dict[Var, Floats]]:
    """Each reading with each distinct binding that the rows in its window give.

    Sorted by binding and step, the readings that have a row in their window are a range. So are those that have it
    before the way breaks, and the ranges of one value's rows are trimmed so as not to overlap.
    """
    window, known = leg.window, {*variables, *here.held}
    parts = [part for part in build.conjuncts(leg.through) if cut and part.free <= known]
    through, spans = build.all_of(parts), _reached(log, leg, here.steps)
    read = {name: values for name, values in here.held.items() if name in (*rows.variables, *through.free)}
    sliced = slices.Slices(log, Readings(here.steps, read), spans, budget)
    heads, matched = rows.join(sliced.heads, sliced.spans, budget)
    fit, values = _values_in(rows, matched, variables)
    heads, steps = heads[fit], rows.steps[matched[fit]]
    order, base = sliced.order, sliced.head_base[heads]
    low, high = (search((sliced.base + edge)[order], base + steps + 1) for edge in spans[::-1])
    if through is not core.TRUE:
        tuples = Readings(steps, {**sliced.heads[heads].held, **values})
        onward = slices.window_at(log, Window(not window.forward, strict=True), steps)
        broken = slices.nearest(log, build.negate(through), tuples, onward, not window.forward, budget).sure
        place = base + broken + (window.strict != window.forward)
        limit = search((sliced.base + here.steps)[order], place)
        low, high = (np.maximum(low, limit), high) if window.forward else (low, np.minimum(high, limit))
    lift = Keys(list(values.values()), len(steps)).own * (len(here) + 1)
    turns = in_order(lift + low)
    low, high, lift = low[turns], high[turns], lift[turns]
    low[1:] = np.maximum(low[1:], np.maximum.accumulate(lift + high)[:-1] - lift[1:])
    offering, places = budget.expand(low, high)
    return order[places], {variable: column[turns[offering]] for variable, column in values.items()}


def quantified(log: Memo, node: core.DataQuantifier, readings: Readings) -> Floats:
    """`exists` or `count` over an open sort. The offered values decide where it is true, and the others only doubt."""
    guards = guards_of(node)
    if guards is None:
        values = _over_all_values(log, node, readings, decisive=1)
        doubtful = _may_hide(log, node, readings.steps)
    else:
        values = _over_offered(log, node, guards, readings)
        doubtful = _may_hold_of_any(log, node, guards, readings)
    open_ = np.flatnonzero(doubtful & (values == 0 if node.function == "exists" else ~np.isnan(values)))
    unknown = log.read(node.body, readings[open_].holding(node.variable, UNSEEN)) != 0
    values[open_[unknown]] = np.nan
    if guards is not None:
        rest = open_[~unknown]
        values[rest[np.isnan(_over_all_values(log, node, readings[rest], decisive=np.nan))]] = np.nan
    return values


def cases(log: Memo, node: core.DataQuantifier, readings: Readings, budget: Budget) -> Cases:
    """The values for which a quantifier's body may be true."""
    if (guards := guards_of(node)) is None:
        domain = _domain(log, node)
        owners, places = budget.expand(*_own_part(log, domain, readings.steps))
        return Cases(owners, readings[owners].holding(node.variable, domain.held[node.variable][places]))
    offered = [_offered(log, guard, [node.variable], readings, True, budget) for guard in guards]
    found = Cases.distinct(offered)
    return found.take(~np.isnan(found.readings.held[node.variable]))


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
            open_[open_] = _of_nearest(log, node, guard, readings[open_]) != 1
    values[open_] = values_in_parts(node, readings[open_], log.size, outcome)
    return values


def _of_nearest(log: Memo, node: core.DataQuantifier, guard: Guard, readings: Readings) -> Floats:
    """The quantifier over the values of the nearest step that has the guard's event."""
    [leg], rows = guard.legs, relation(log, _keeping(guard.event, {node.variable, *readings.held}))
    spans = _reached(log, leg, readings.steps)
    steps = rows.nearest(readings, spans, leg.window.forward).possible
    found = np.flatnonzero(steps != spans.beyond(leg.window.forward))

    def outcome(some: Readings, budget: Budget) -> Floats:
        there = some.at(some.held[_THERE].astype(np.int64))
        offered = _offered(log, Guard(guard.event), [node.variable], there, False, budget)
        offered = offered.take(~np.isnan(offered.readings.held[node.variable]))
        return _outcome(
            log, node, Cases(offered.owners, offered.readings.at(some.steps[offered.owners])), len(some)
        )

    values = np.zeros(len(readings))
    values[found] = values_in_parts(
        node, readings[found].holding(_THERE, steps[found].astype(float)), log.size, outcome
    )
    return values


_THERE = Var("@there", core.Type.WHOLE)


def _may_hold_of_any(log: Memo, node: core.DataQuantifier, guards: Guards, readings: Readings) -> Flags:
    """Where the body may be unknown of a value that no tuple offers."""
    formulas = []
    for guard in guards:
        formula: Node = _keeping(guard.event, {node.variable, *readings.held})
        if relation(log, formula).has_gaps or any(log.open_at(leg.window) is not None for leg in guard.legs):
            for leg in reversed(guard.legs):
                formula = (core.Neighbour if leg.adjacent else build.sometime)(leg.window, formula)
            formulas.append(formula)
    doubtful = log.read(build.any_of(formulas), readings.holding(node.variable, UNSEEN)) != 0
    if not any(isinstance(part, core.Known) and part.free for part in core.walk(node.body)):
        # What is false of an unknown value is false of every value.
        doubtful[doubtful] = log.read(node.body, readings[doubtful].holding(node.variable, np.nan)) != 0
    return doubtful


def _over_all_values(log: Memo, node: core.DataQuantifier, readings: Readings, decisive: float) -> Floats:
    """The quantifier over the history's values, in batches that double, until a reading's value is `decisive`."""
    values, open_, done, tried = np.zeros(len(readings)), np.arange(len(readings)), 0, 0
    if not len(readings):
        return values
    domain = _domain(log, node)
    first, stop = _own_part(log, domain, readings.steps)
    while len(open_ := open_[first[open_] + done < stop[open_]]):
        batch = max(1, min(done, 2 * log.size // len(open_)))
        owners, places = UNLIMITED.expand(first[open_] + done, np.minimum(first + done + batch, stop)[open_])
        found = readings[open_[owners]].holding(node.variable, domain.held[node.variable][places])
        more, so_far = _outcome(log, node, Cases(owners, found), len(open_)), values[open_]
        is_count = node.function == "count"
        values[open_] = so_far = so_far + more if is_count else np.where(more == 1, 1, so_far + more)
        open_ = open_[~np.isnan(so_far) if is_count or decisive != 1 else so_far != 1]
        done, tried = done + batch, tried + len(owners)
        if (
            tried > MOST_PAIRS // 10
            and (left := int((stop - first - done)[open_].clip(0).sum())) > MOST_PAIRS
        ):
            raise TooManyPairs(node, tried + left)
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
