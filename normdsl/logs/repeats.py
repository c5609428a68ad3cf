"""Rows that say the same thing twice: duplicates, and the repeats that merging a step's rows would hide."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from normdsl.logs.cells.coded import Codes, Mask
from normdsl.logs.histories import Indices
from normdsl.logs.layout import Layout, changes, stable_order

# Which of some ascending rows equal an earlier one of them, in every column of their file.
AreDuplicates = Callable[[Indices], Mask]

# Groups of up to so many rows are searched by comparing neighbours, which is quicker than sorting.
_SMALL_GROUP = 8


def duplicates(layout: Layout, actions: Callable[[], Codes], are_duplicates: AreDuplicates) -> Indices:
    """The duplicate rows of a log in which each row is a step. `actions` gives a code for what each row does."""
    tied = ~changes(layout.time.values)
    tied[layout.starts[:-1]] = False
    if not tied.any():
        return np.zeros(0, np.int64)
    places, _ = _alike(tied, layout.ordered(actions()))
    suspects = np.sort(layout.rows_at(places))
    return suspects[are_duplicates(suspects)]


def repeats(
    layout: Layout,
    actions: Codes,
    arguments: Callable[[Indices], Iterable[Codes]],
    are_duplicates: AreDuplicates,
) -> tuple[Indices, Indices]:
    """The places in a merged layout's order of the rows that repeat one of their step, and which repeat each is.

    A row repeats another if it has the same action and `arguments`, which gives their codes at some rows. With no
    action, which is code -1, it must be a duplicate.
    """
    assert layout.firsts is not None
    ordered = layout.ordered(actions)
    joins = np.ones(len(ordered), bool)
    joins[layout.firsts] = False
    places, turns = _alike(joins, ordered)
    # Rows that are alike so far stand together, in their order, and each argument parts them further.
    kept = np.arange(len(places))
    for codes in arguments(layout.rows_at(places)) if len(places) else ():
        alike, turns = _alike(turns > 0, codes[kept])
        kept = kept[alike]
    places = places[kept]
    if (idle := np.flatnonzero(ordered[places] < 0)).size:
        idle = idle[np.argsort(layout.rows_at(places[idle]))]
        turns[idle] *= are_duplicates(layout.rows_at(places[idle]))
    return places[turns > 0], turns[turns > 0]


def with_steps_for(layout: Layout, places: Indices, turns: Indices) -> Layout:
    """The same layout, with the first repeats of each step's rows as a further step at its time, and so on."""
    assert layout.firsts is not None
    width = int(turns.max()) + 1
    keys = np.repeat(np.arange(len(layout.firsts)) * width, np.diff(layout.firsts, append=layout.size))
    keys[places] += turns
    order = stable_order(keys)
    firsts = np.flatnonzero(changes(keys[order]))
    steps = keys[order[firsts]] // width
    starts = np.searchsorted(steps, layout.starts)
    return replace(
        layout, starts=starts, time=layout.time.take(steps), order=layout.rows_at(order), firsts=firsts
    )


def _alike(joins: Mask, codes: Codes) -> tuple[Indices, Indices]:
    """The places that share their code with another of their group, and how many such come before each.

    `joins` marks the places that are in the group of the place before.
    """
    if not _may_be_alike(joins, codes):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    places = np.flatnonzero(joins | np.roll(joins, -1))
    keys = np.cumsum(~joins[places]) * (int(codes.max()) + 2) + codes[places]
    order = stable_order(keys)
    opens = changes(keys[order])
    counter = np.arange(len(order))
    turns = counter - np.maximum.accumulate(counter * opens)
    shared = ~(opens & np.roll(opens, -1))
    return places[order[shared]], turns[shared]


def _may_be_alike(joins: Mask, codes: Codes) -> bool:
    together = joins[1:]
    for distance in range(1, _SMALL_GROUP):
        if not together.any():
            return False
        if (together & (codes[distance:] == codes[:-distance])).any():
            return True
        together = together[:-1] & joins[distance + 1 :]
    return True
