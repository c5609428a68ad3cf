"""Which rows make which steps of which history, in which order.

Rows are never moved. A `Layout` is a permutation of their numbers, with offsets that cut it into steps and the
steps into histories, as in a compressed sparse row matrix. Histories come in the order of their agents' first rows.
Every sort is stable, so rows with the same time keep the file's order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.language.core import SECOND
from normdsl.language.model import Clock
from normdsl.logs.cells.coded import Coded, Codes, Item, Mask, look_up
from normdsl.logs.cells.times import Times
from normdsl.logs.histories import Indices


@dataclass(frozen=True)
class Layout:
    """`order` lists the rows history by history, and `firsts` says where in it each step starts.

    `order` is None where the rows are in order already, and `firsts` where each row is a step. `size` is the
    number of rows in it. History `i` is that of `agents[i]`, and has the steps from `starts[i]` up to
    `starts[i + 1]`. `time` has an entry for each step.
    """

    agents: pl.Series
    starts: Indices
    time: Times
    size: int
    order: Indices | None = None
    firsts: Indices | None = None

    def ordered(self, values: NDArray[Item]) -> NDArray[Item]:
        return values if self.order is None else values.take(self.order)

    def rows_at(self, places: Indices) -> Indices:
        return places if self.order is None else self.order.take(places)

    def steps_at(self, places: Indices) -> Indices:
        return places if self.firsts is None else self.firsts.searchsorted(places, "right") - 1

    def first(self, values: NDArray[Item]) -> NDArray[Item]:
        """Each step's value, from its first row."""
        if self.firsts is None:
            return self.ordered(values)
        return values.take(self.rows_at(self.firsts))

    def merged(self, values: NDArray[Item], how: np.ufunc) -> NDArray[Item]:
        """Each step's value, from all its rows."""
        ordered = self.ordered(values)
        return ordered if self.firsts is None else how.reduceat(ordered, self.firsts)

    def clash(self, values: NDArray[np.generic], missing: Mask) -> tuple[int, int] | None:
        """Two rows of one step that have different values."""
        if self.firsts is None:
            return None
        ordered, later = self.ordered(values), np.ones(self.size, bool)
        later[self.firsts] = False
        places = np.flatnonzero(~self.ordered(missing)) if missing.any() else None
        if places is not None:
            ordered, later = ordered[places], ~changes(np.cumsum(~later, dtype=np.int32)[places])
        clashes = later & changes(ordered)
        if not clashes.any():
            return None
        pair = clashes.argmax() + np.array([-1, 0])
        pair = pair if places is None else places[pair]
        first, second = self.rows_at(pair)
        return int(first), int(second)


def changes(values: NDArray[np.generic]) -> Mask:
    """Where a value is not the one before it, as the first is not."""
    result = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=result[1:])
    return result


def stable_order(keys: Codes) -> Indices:
    """A stable argsort. Sorting the keys with the rows packed under them is several times faster, where they fit."""
    low, bits = int(keys.min()), len(keys).bit_length()
    if (int(keys.max()) - low).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed: Indices = np.subtract(keys, low, dtype=np.int64)
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _by_appearance(agents: Coded) -> tuple[Indices | None, Mask, pl.Series]:
    """The order that puts each agent's rows together, where each history starts in it, and the agents."""
    new = changes(agents.codes)
    runs = agents.codes[new]
    if len(runs) == agents.values.len():
        return None, new, agents.values.gather(runs)
    seen = pl.Series(runs).unique(maintain_order=True).to_numpy()
    ranks = np.empty(agents.values.len(), agents.codes.dtype)
    ranks[seen] = np.arange(len(seen))
    order = stable_order(look_up(ranks, agents.codes))
    return order, changes(agents.codes.take(order)), agents.values.gather(seen)


def by_time(time: NDArray[np.int64], new_agent: Mask) -> Indices | None:
    """The order that sorts each history by time, if one is not sorted."""
    falls = np.append(False, time[1:] < time[:-1]) > new_agent
    if not falls.any():
        return None
    starts = np.flatnonzero(new_agent)
    unsorted = np.logical_or.reduceat(falls, starts)
    if unsorted.mean() > 0.5:
        return _sorted(time, new_agent)
    rows = np.flatnonzero(np.repeat(unsorted, np.diff(starts, append=len(time))))
    order = np.arange(len(time))
    order[rows] = rows[_sorted(time[rows], new_agent[rows])]
    return order


def _sorted(time: NDArray[np.int64], new_agent: Mask) -> Indices:
    # Whole seconds leave more room for the rows under the keys.
    keys = time // SECOND if not (time[:1000] % SECOND).any() and not (time % SECOND).any() else time
    order = stable_order(keys)
    return order.take(stable_order(np.cumsum(new_agent, dtype=np.int32).take(order)))


def _leaders(visits: Codes, new_agent: Mask) -> Indices:
    """For each row, the first row of its agent's visit. A row of no visit leads itself."""
    rows = pl.DataFrame({"agent": np.cumsum(new_agent), "visit": visits, "row": np.arange(len(visits))})
    leader = pl.when(pl.col("visit") < 0).then("row").otherwise(pl.col("row").min().over("agent", "visit"))
    return rows.select(leader).to_series().to_numpy()


def _then(order: Indices | None, further: Indices | None) -> Indices | None:
    return further if order is None else order if further is None else order.take(further)


def lay_out(
    agents: Coded, time: Times | None, visits: Codes | None, merge_ties: bool, kept: Indices | None
) -> Layout:
    """Group rows by agent, sort each group by time with ties in file order, and merge the rows of a step."""
    order, new_agent, names = _by_appearance(agents if kept is None else agents.take(kept))
    order = _then(kept, order)
    if time is not None:
        time = time.take(order)
        in_time = by_time(time.values, new_agent)
        order, time = _then(order, in_time), time.take(in_time)
    new_step = None
    if visits is not None:
        leaders = _leaders(visits if order is None else visits[order], new_agent)
        together = stable_order(leaders)
        order, leaders = _then(order, together), leaders[together]
        time, new_step = time and time.take(leaders), changes(leaders)
    if time is not None and (merge_ties or time.clock is Clock.WHOLE):
        new_step = changes(time.values) | new_agent
    firsts = None if new_step is None or new_step.all() else np.flatnonzero(new_step)
    opens = new_agent if firsts is None else new_agent.take(firsts)
    starts = np.append(np.flatnonzero(opens), len(opens))
    if time is None:
        numbers = np.arange(1, len(opens) + 1) - np.repeat(starts[:-1], np.diff(starts))
        time = Times(numbers, Clock.WHOLE)
    else:
        time = time.take(firsts)
    return Layout(names.alias("agent"), starts, time, len(new_agent), order, firsts)


def nearest_agents(agents: Codes, keys: Codes, time: NDArray[np.int64], within: int | None) -> Codes:
    """The agents, with each blank one replaced by that of the nearest history with the same key, if it is in reach.

    A history lasts from the first to the last of the rows that name it. Of two as near, the later one is taken.
    """
    rows = (
        pl.DataFrame({"agent": agents, "key": keys, "time": time})
        .with_row_index("row")
        .filter(pl.col("key") >= 0)
    )
    named = rows.filter(pl.col("agent") >= 0)
    spans = named.group_by("agent").agg(
        start=pl.col("time").min(), end=pl.col("time").max(), row=pl.col("row").min()
    )
    spans = named.select("agent", "key").unique().join(spans, "agent").sort("start", "row")
    reach = pl.col("end").cum_max()
    last_to_end = pl.when(pl.col("end") == reach).then("agent").forward_fill()
    begun = spans.select("key", "start", reach=reach.over("key"), begun=last_to_end.over("key"))
    coming = spans.select("key", opens="start", coming="agent")
    behind, ahead = (pl.col("time") - pl.col("reach")).clip(0), pl.col("opens") - pl.col("time")
    found = (
        rows.filter(pl.col("agent") < 0)
        .sort("time")
        .join_asof(begun, left_on="time", right_on="start", by="key", check_sortedness=False)
        .join_asof(
            coming, left_on="time", right_on="opens", by="key", strategy="forward", check_sortedness=False
        )
        .select(
            "row",
            agent=pl.when(behind.is_null() | (ahead <= behind)).then("coming").otherwise("begun"),
            distance=pl.min_horizontal(behind, ahead),
        )
        .filter(pl.col("distance").is_not_null() if within is None else pl.col("distance") <= within)
    )
    result = agents.copy()
    result[found["row"].to_numpy()] = found["agent"].to_numpy()
    return result
