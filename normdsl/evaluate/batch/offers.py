"""The values that actions give to variables, and with them the occasions of a norm that has variables in its head.

They come from the tuples of a formula's guards (`analysis.guards`). A tuple *offers* its value to the readings whose
windows hold it, up to the next tuple with that value, or until the way to it is broken. So each reading gets each
value once, and a file that has been closed is not tried again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from normdsl.diagnostics import InputError, error
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Flags, Floats, Indices
from normdsl.evaluate.batch.memo import Memo
from normdsl.evaluate.batch.nearest import nearest
from normdsl.evaluate.batch.readings import (
    Budget,
    Keys,
    Readings,
    in_order,
    in_parts,
    is_sorted,
)
from normdsl.evaluate.batch.relations import Relation, Spans, relation, search
from normdsl.evaluate.batch.slices import Slices
from normdsl.evaluate.batch.temporal import window_at
from normdsl.language import build, core
from normdsl.language.analysis.guards import Guard, Guards, Leg, head_guards
from normdsl.language.core import Node, Var, Window
from normdsl.language.model import Norm
from normdsl.logs.layout import changes

# Occasions are all held at once, and each takes over 100 bytes. One for each of the log's tuples comes on top.
MOST_OCCASIONS = 20_000_000


class Cases(NamedTuple):
    """Readings with further variables bound, and for each the number of the reading that it comes from."""

    owners: Indices
    readings: Readings

    def take(self, chosen: Indices | Flags) -> Cases:
        return Cases(self.owners[chosen], self.readings[chosen])

    def known(self, variable: Var) -> Cases:
        return self.take(~np.isnan(self.readings.held[variable]))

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


def occasions(log: Memo, norm: Norm) -> Readings:
    """Each step with each binding of a head's variables for which the condition is not false, in order of steps."""
    condition, variables = norm.condition, [variable for variable, _ in norm.variables]
    parts = [
        core.Action(one.name) if isinstance(one, core.Event) else one for one in build.conjuncts(condition)
    ]
    plain = log.truth(build.all_of(part for part in parts if not part.free))
    readings = Readings(bits.steps_of(plain.possible), {})

    def applying(some: Readings, budget: Budget) -> Readings:
        bound = _bound(log, condition, variables, some, budget).readings
        holds = log.read(condition, bound) != 0
        return bound if holds.all() else bound[holds]

    kept, room = [], MOST_OCCASIONS + sum(len(tuples.steps) for tuples in log.histories.tuples.values())
    for _, part in in_parts(condition, readings, log.size, applying):
        kept.append(part)
        if (room := room - len(part)) < 0:
            raise _too_many_occasions(norm)
    found = Readings.joined(kept)
    return found if is_sorted(found.steps) else found[in_order(found.steps)]


def _too_many_occasions(norm: Norm) -> InputError:
    advice = (
        "a value that an earlier step binds is judged again at each later step. "
        "Let the condition also ask for an action at this step, or for `last`"
    )
    return error(f"in this log, `{norm.name}` has over {MOST_OCCASIONS:,} occasions", norm.span, advice)


def _ends_where_broken(log: Memo, guards: Guards) -> bool:
    """Whether a binding whose way is broken is false until a tuple offers it again.

    It may be unknown instead if a guard lacks a value, or if another guard or leg reaches before an extract.
    """
    is_one_way = len(guards) == 1 and len(guards[0].legs) == 1
    return (is_one_way or log.outside.start is None) and not any(
        relation(log, guard.event).has_gaps for guard in guards
    )


def _bound(log: Memo, condition: Node, unbound: Sequence[Var], readings: Readings, budget: Budget) -> Cases:
    parts, guards = [], head_guards(condition, unbound)
    cut = any(guard.legs for guard in guards) and _ends_where_broken(log, guards)
    for guard in guards:
        cases = offered(
            log, guard, [one for one in unbound if one in guard.event.free], readings, cut, budget
        )
        if rest := [variable for variable in unbound if variable not in guard.event.free]:
            further = _bound(log, condition, rest, cases.readings, budget)
            cases = Cases(cases.owners[further.owners], further.readings)
        parts.append(cases)
    return Cases.distinct(parts)


def offered(
    log: Memo, guard: Guard, variables: Sequence[Var], readings: Readings, cut: bool, budget: Budget
) -> Cases:
    """The values that a guard's tuples give some variables. With `cut`, only as far as the way is unbroken."""
    rows = relation(log, guard.event_over({*variables, *readings.held}))
    owners, steps = np.arange(len(readings)), readings.steps
    last = guard.legs[-1] if guard.legs and not guard.legs[-1].adjacent else None
    for leg in guard.legs[: -1 if last else None]:
        kept, steps = budget.expand(*_reached(log, leg, steps))
        owners = owners[kept]
    here = readings[owners].at(steps) if guard.legs else readings
    if last is None or not len(here):
        kept, matched = rows.rows_at(here, budget)
        fit, values = _values_in(rows, matched, variables)
        kept = kept[fit]
    else:
        kept, values = _in_reach(log, rows, last, variables, here, cut, budget)
    return _cases(readings, owners[kept], values)


def offered_nearest(log: Memo, guard: Guard, variable: Var, readings: Readings) -> Cases:
    """The value of the nearest tuple alone, for a guard with one leg."""
    [leg], rows = guard.legs, relation(log, guard.event_over({variable, *readings.held}))
    owners, matched = rows.nearest_rows(readings, _reached(log, leg, readings.steps), leg.window.forward)
    fit, values = _values_in(rows, matched, [variable])
    return _cases(readings, owners[fit], values)


def _cases(readings: Readings, owners: Indices, values: Mapping[Var, Floats]) -> Cases:
    chosen = readings[owners]
    return Cases(owners, Readings(chosen.steps, {**chosen.held, **values}))


def _reached(log: Memo, leg: Leg, steps: Indices) -> Spans:
    first, stop = window_at(log, leg.window, steps)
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
    sliced = Slices(log, Readings(here.steps, read), spans, budget)
    heads, matched = rows.join(sliced.heads, sliced.spans, budget)
    fit, values = _values_in(rows, matched, variables)
    heads, steps = heads[fit], rows.steps[matched[fit]]
    order, base = sliced.order, sliced.head_base[heads]
    low, high = (search((sliced.base + edge)[order], base + steps + 1) for edge in spans[::-1])
    if through is not core.TRUE:
        tuples = Readings(steps, {**sliced.heads[heads].held, **values})
        onward = window_at(log, Window(not window.forward, strict=True), steps)
        broken = nearest(log, build.negate(through), tuples, onward, not window.forward, budget).sure
        place = base + broken + (window.strict != window.forward)
        limit = search((sliced.base + here.steps)[order], place)
        low, high = (np.maximum(low, limit), high) if window.forward else (low, np.minimum(high, limit))
    lift = Keys(list(values.values()), len(steps)).own * (len(here) + 1)
    turns = in_order(lift + low)
    low, high, lift = low[turns], high[turns], lift[turns]
    low[1:] = np.maximum(low[1:], np.maximum.accumulate(lift + high)[:-1] - lift[1:])
    offering, places = budget.expand(low, high)
    return order[places], {variable: column[turns[offering]] for variable, column in values.items()}
