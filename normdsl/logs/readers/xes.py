"""XES event logs as a table: a row for each event, with its trace's attributes in the columns `case:KEY`.

The columns are drawn from the flat table of the XML's elements that `xes_elements` makes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normdsl.diagnostics import Diagnostic, counted, error
from normdsl.logs.cells.coded import Coded, Mask, categorical
from normdsl.logs.histories import Indices
from normdsl.logs.opening import File
from normdsl.logs.readers.sheets import Sheet, TableFormat
from normdsl.logs.readers.xes_elements import ATTRIBUTE, EVENT, TRACE, parsed_elements, scanned_elements

TRACE_NAME = "case:concept:name"
_OF_EVENTS = ("concept:", "time:", "lifecycle:")


class _Source(NamedTuple):
    """The elements that hold a column's values, and the trace or the event that each belongs to."""

    elements: Indices
    owners: NDArray[np.int32]
    of_traces: bool


def _by_key(keys: Coded, chosen: Mask) -> list[tuple[str, Indices]]:
    """The chosen elements of each key, with the keys in the order in which they first appear."""
    found = np.flatnonzero(chosen)
    found = found[np.argsort(keys.codes[found], kind="stable")]
    groups = np.split(found, np.flatnonzero(np.diff(keys.codes[found])) + 1) if len(found) else []
    return [
        (keys.values[int(keys.codes[group[0]])], group)
        for group in sorted(groups, key=lambda group: group[0])
    ]


class XesSheet(Sheet):
    """Values stay text, so that offsets are kept as written. Attributes nested in attributes are not columns."""

    def __init__(self, file: File, form: TableFormat) -> None:
        data = file.read_bytes()
        elements = scanned_elements(data)
        if elements is None:
            elements = parsed_elements(data, str(file)).cast({"key": categorical()})
        depth, kind = elements["depth"].to_numpy(), elements["kind"].to_numpy()
        traces, events = (depth == 1) & (kind == TRACE), kind == EVENT
        in_trace, in_event = (
            _inside(traces, (depth == 1) & (kind > 0)),
            _inside(events, (depth == 2) & (kind > 0)),
        )
        if (events & ~(in_trace & (depth == 2))).any():
            raise error("the log has events outside its traces", str(file), "put each event in a `<trace>`")
        trace_of, event_of = np.cumsum(traces, dtype=np.int32) - 1, np.cumsum(events, dtype=np.int32) - 1
        self._traces, self._values = trace_of[events], elements["value"].rechunk().extend_constant(None, 1)
        keys = Coded.of(elements["key"])
        attributes = (kind == ATTRIBUTE) & in_trace & (keys.codes >= 0)

        nested = np.flatnonzero((depth > 3) & (kind > 0) & in_event)
        self._nested = elements.select("depth", "key", "value")[nested].with_columns(event=event_of[nested])

        self._sources: dict[str, _Source] = {}
        for key, group in _by_key(keys, attributes & (depth == 3) & in_event):
            self._sources[key] = _Source(group, event_of[group], of_traces=False)
        for key, group in _by_key(keys, attributes & (depth == 2)):
            self._sources[f"case:{key}"] = _Source(group, trace_of[group], of_traces=True)
        self._keys = list(dict.fromkeys([TRACE_NAME, *self._sources]))
        super().__init__(str(file), self._keys, form)
        self._note_traces(int(traces.sum()))

    def _column(self, key: str) -> pl.Series:
        # A trace's own name, time or lifecycle is not that of its events.
        if f"case:{key}" in self._sources and not key.startswith(_OF_EVENTS):
            return self._written(key).fill_null(self._written(f"case:{key}"))
        return self._written(key)

    def _written(self, key: str) -> pl.Series:
        if key not in self._sources:
            return pl.Series(self._traces + 1).cast(pl.String)
        elements, owners, of_traces = self._sources[key]
        chosen = np.full(max(len(self._traces), self._traces.max(initial=0) + 1, owners[-1] + 1), -1)
        chosen[owners] = elements
        return self._values.gather(chosen[self._traces] if of_traces else chosen[: len(self._traces)])

    def _note_traces(self, count: int) -> None:
        firsts = np.flatnonzero(np.diff(self._traces, prepend=-1))
        if empty := count - len(firsts):
            self.notes.append(
                Diagnostic(f"left out {counted(empty, 'trace')} with no events", self.name, severity="note")
            )
        names = self._column(TRACE_NAME).gather(firsts).drop_nulls()
        if (repeated := names.filter(names.is_duplicated())).len():
            message = "traces that share a name are read as one history"
            self.notes.append(
                Diagnostic(message, self.name, severity="warning", detail=f"such as `{repeated[0]}`")
            )

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        columns = (self._column(self._keys[place]) for place in places)
        return [cells if rows is None else cells[rows] for cells in columns]

    def _beside_columns(self, rows: Indices) -> list[pl.Series]:
        nested = self._nested.group_by("event").agg(pl.struct("depth", "key", "value").alias("nested"))
        events = pl.DataFrame({"event": pl.Series(rows, dtype=pl.Int32)})
        return [events.join(nested, "event", "left", maintain_order="left")["nested"]]

    def locate(self, row: int) -> str:
        trace = self._traces[row]
        return f"{self.name}, trace {trace + 1}, event {row - np.searchsorted(self._traces, trace) + 1}"


def _inside(chosen: np.ndarray, siblings: np.ndarray) -> np.ndarray:
    """Whether the latest of the siblings, at each element, is a chosen one."""
    inside: np.ndarray = np.append(False, chosen[siblings])[np.cumsum(siblings, dtype=np.int32)]
    return inside
