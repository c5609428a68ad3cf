"""A log as the evaluator reads it: plain arrays, with the steps of each history side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from normdsl.diagnostics import Diagnostic
from normdsl.language.model import Clock
from normdsl.logs.texts import Texts

if TYPE_CHECKING:
    import polars as pl

Indices = NDArray[np.int64]
STEP_COLUMN = "normdsl:step"
"""Says which rows are one step, in the logs that we write."""
NO_ITEM = -np.inf
"""The argument of a tuple whose cell holds an empty list. It is known, and equals no value."""


@dataclass(frozen=True)
class Labels:
    """A text for each step, as a place in `names`, or -1 where it is missing. No two names fold alike."""

    codes: NDArray[np.signedinteger[Any]]
    names: Sequence[str]

    def __getitem__(self, steps: slice | Indices) -> Labels:
        return Labels(self.codes[steps], self.names)


@dataclass(frozen=True)
class Tuples:
    """An action's data arguments: tuple `k` is at step `steps[k]`, and has the value `values[p][k]` at position `p`.

    `steps` never falls, and a tuple may stand twice. A value is as a state's: a number or a text's code, and NaN
    where it is missing. It is `NO_ITEM` for an empty list. A tuple counts only where its step has the action.
    """

    steps: Indices
    values: tuple[NDArray[np.float64], ...]

    def take(self, steps: slice | Indices, size: int) -> Tuples:
        """At some of a log's `size` steps, numbered afresh."""
        if isinstance(steps, slice):
            first, stop, _ = steps.indices(size)
            chosen = slice(*self.steps.searchsorted([first, stop]))
            return Tuples(self.steps[chosen] - first, tuple(column[chosen] for column in self.values))
        per_step = np.bincount(self.steps, minlength=size)
        counts = per_step[steps]
        rows = np.repeat(per_step.cumsum()[steps] - counts.cumsum(), counts) + np.arange(counts.sum())
        return Tuples(np.repeat(np.arange(len(steps)), counts), tuple(column[rows] for column in self.values))


@dataclass(frozen=True)
class Histories:
    """History `k` belongs to `agents[k]` and has the steps from `starts[k]` up to `starts[k + 1]`, in order.

    Every history has a step. Each array below has one entry per step.

    - `time`: whole numbers, or microseconds since 1970 in UTC, all within 2**53 of 0. A log with no time
      column is not `timed`, and counts 1, 2, 3 in each history. `end` is the latest time, or `--as-of`.
    - `offset`: the seconds to add to a timestamp to get it as it was written; None if all are 0.
      `end_offset` is the same for `end`, and `state_offsets` for the time states that have any.
    - `bare`: the steps whose time is a date with no time of day; None if there are none. `state_bare` is the
      same for the time states that have any.
    - `usual`: the first and the last time that is no stray, if any step's time lies outside them.
    - `action_bits`: action `actions[i]` holds at step `s` if `action_bits[i // 8, s] & (1 << i % 8)`.
    - `states`: as recorded, not carried, with NaN where missing. A bool is 1 or 0; a time is like `time`;
      a text is a place in `words`, which all text states share and in which no two fold alike.
    - `ids`: the values of `id` sorts, in which letter case counts. The code of `ids[k]` is `len(words) + k`.
      There may be as many words and ids as steps: `Texts.of` gives either as Polars series, spelt and folded.
    - `tuples`: the arguments of the actions that take data, as far as the norms read them. One that they
      always leave as `_` is missing throughout.
    - `activity`: a long log's action column as written, declared or not. It is only shown.
    - `columns`: the columns asked for to break results down by.
    - `zoned`, `lifecycle`: whether the times have offsets, even of 0, and the lifecycle value of the rows.
    - `notes`: what the user should know of how the log was read.
    """

    agents: pl.Series
    starts: Indices
    time: Indices
    clock: Clock
    end: int
    actions: Sequence[str]
    action_bits: NDArray[np.uint8]
    timed: bool = True
    offset: NDArray[np.int32] | None = None
    end_offset: int = 0
    bare: NDArray[np.bool_] | None = None
    usual: tuple[int, int] | None = None
    roles: Labels | None = None
    states: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    state_offsets: Mapping[str, NDArray[np.int32]] = field(default_factory=dict)
    state_bare: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    words: Sequence[str] = ()
    activity: Labels | None = None
    columns: Mapping[str, Labels] = field(default_factory=dict)
    zoned: bool = False
    lifecycle: str | None = None
    notes: tuple[Diagnostic, ...] = ()
    ids: Sequence[str] = ()
    tuples: Mapping[str, Tuples] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    def spellings(self, codes: pl.Series) -> pl.Series:
        """The texts or ids that have these codes, as the log spells them. A code may be null."""
        return Texts.of(self.words).spelt.clone().append(Texts.of(self.ids).spelt).gather(codes)

    def strays(self) -> NDArray[np.bool_] | None:
        """The steps whose times lie far beyond the rest. None if the log has none."""
        return None if self.usual is None else self.are_stray(self.time)

    def are_stray(self, times: Indices) -> NDArray[np.bool_]:
        """Which times lie far beyond the log's. A periodic duty's may run on to a later end that `--as-of` gives."""
        if self.usual is None:
            return np.zeros(len(times), bool)
        return (times < self.usual[0]) | (times > max(self.usual[1], self.end))

    def part(self, first: int, stop: int) -> Histories:
        """The histories from `first` up to `stop`, sharing this log's memory and its end."""
        starts = self.starts[first : stop + 1]
        return self.take(slice(starts[0], starts[-1]), starts - starts[0], self.agents[first:stop])

    def only_times(self, steps: Indices) -> Histories:
        """One history of empty steps, at the times of some of these."""
        empty = replace(self, action_bits=self.action_bits[:0], roles=None, activity=None, tuples={})
        empty = replace(empty, states={}, state_offsets={}, state_bare={}, columns={})
        return empty.take(steps, np.array([0, len(steps)]), self.agents)

    def take(self, steps: slice | Indices, starts: Indices, agents: pl.Series) -> Histories:
        """Some of the steps, cut into new histories."""
        return replace(
            self,
            agents=agents,
            starts=starts,
            time=self.time[steps],
            action_bits=self.action_bits[:, steps],
            offset=None if self.offset is None else self.offset[steps],
            bare=None if self.bare is None else self.bare[steps],
            roles=self.roles and self.roles[steps],
            states={name: values[steps] for name, values in self.states.items()},
            state_offsets={name: values[steps] for name, values in self.state_offsets.items()},
            state_bare={name: flags[steps] for name, flags in self.state_bare.items()},
            activity=self.activity and self.activity[steps],
            columns={name: labels[steps] for name, labels in self.columns.items()},
            tuples={name: tuples.take(steps, len(self)) for name, tuples in self.tuples.items()},
        )
