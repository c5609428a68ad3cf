"""The attributes of the objects that are a log's agents, as they stood at each of their events."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from normdsl.logs.cells import times
from normdsl.logs.cells.times import Times
from normdsl.logs.columns import Column
from normdsl.logs.readers.headers import loose
from normdsl.logs.readers.sheets import Changes, FrameSheet, Sheet
from normdsl.logs.tables import Table


def attribute_columns(table: Table, lists: Column, objects: Column, time: Times) -> Iterator[Column]:
    """A column for each attribute of the `objects`, which are items of the column `lists`, one for each row.

    A change counts from its own time on. An attribute that is named like one of the table's columns is `TYPE:NAME`.
    """
    if not (attributes := lists.sheet.attributes(lists.place)):
        return
    rows = (
        pl.DataFrame({"object": objects.coded().texts(), "time": time.values}).with_row_index().sort("time")
    )
    for name, changes in attributes.items():
        sheet = _sheet(lists.sheet, f"{lists.name}:{name}" if table.get(name) else name, changes)
        # An initial value has no time, which sorts before any.
        since = np.full(len(sheet), times.NO_TIME)
        if changes.times.count():
            both = [time.take(slice(1)), Column(sheet, 1).times()]
            since = times.concatenate(both, f"the events and the changes of `{name}`").values[1:]
        made = pl.DataFrame({"object": changes.objects, "time": since}).with_row_index("change")
        found = rows.join_asof(made.sort("time", "change"), on="time", by="object", check_sortedness=False)
        yield Column(sheet, 0, found.sort("index")["change"].cast(pl.Int64).fill_null(-1).to_numpy())


def owner_of(attribute: str, table: Table) -> str | None:
    """The first object type that has an attribute."""
    owners = (
        column for column in table if loose(attribute) in map(loose, column.sheet.attributes(column.place))
    )
    return next((column.name for column in owners), None)


def _sheet(log: Sheet, name: str, changes: Changes) -> Sheet:
    return FrameSheet(
        log.name,
        pl.DataFrame({"value": changes.values, "time": changes.times}),
        log.form,
        lambda row: f"{log.name}, object `{changes.objects[row]}`",
        [name, f"time of {name}"],
    )
