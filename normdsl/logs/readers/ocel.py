"""Object-centric event logs (OCEL 2.0) as one table: a row for each event, and a column of lists for each object type.

`ocel_json` and `ocel_sqlite` read their formats into the same `Ocel`, which is checked here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from normdsl.diagnostics import error
from normdsl.logs.cells import typed
from normdsl.logs.histories import Indices
from normdsl.logs.readers.headers import loose
from normdsl.logs.readers.sheets import Changes, Sheet, TableFormat

EVENT_ID = "ocel:eid"
_OWN_COLUMNS = (EVENT_ID, "ocel:activity", "ocel:timestamp")


class Change(NamedTuple):
    """From a time on, an object's attribute has a value."""

    owner: object
    time: object
    value: object


@dataclass
class Ocel:
    """Events as (id, type, time), objects as (id, type), and the `links` between them as (event's id, object's id).

    `attributes` has each event attribute's values by event id, and `changes` each object attribute's by name.
    """

    object_types: list[str] = field(default_factory=list)
    events: list[tuple[object, object, object]] = field(default_factory=list)
    objects: list[tuple[object, object]] = field(default_factory=list)
    links: list[tuple[object, object]] = field(default_factory=list)
    attributes: dict[str, dict[object, object]] = field(default_factory=dict)
    changes: dict[str, list[Change]] = field(default_factory=dict)


def _texts(records: Sequence[Sequence[object]], place: int) -> pl.Series:
    return typed.as_text(typed.from_values([record[place] for record in records]))


class OcelSheet(Sheet):
    """An event attribute that is named like an object type is the column `event:NAME`."""

    def __init__(self, name: str, log: Ocel, form: TableFormat) -> None:
        self.name, self._log = name, log
        self._events = self._identified("event", log.events)
        self._objects = self._identified("object", log.objects)
        self._types = list(
            dict.fromkeys([*log.object_types, *self._objects["type"].unique(maintain_order=True)])
        )
        self._links = self._resolved()
        self._made: dict[int, pl.Series] = {}
        taken = set(map(loose, [*_OWN_COLUMNS, *self._types]))
        self._keys = sorted(log.attributes)
        own = [f"event:{key}" if loose(key) in taken else key for key in self._keys]
        super().__init__(name, [*_OWN_COLUMNS, *self._types, *own], form)

    def _identified(self, kind: str, records: Sequence[Sequence[object]]) -> pl.DataFrame:
        found = pl.DataFrame({"id": _texts(records, 0), "type": _texts(records, 1)})
        for key in found.columns:
            if (lacking := found[key].is_null().arg_true()).len():
                raise error(f"this {kind} has no {key}", f"{self.name}, {kind} {lacking[0] + 1}")
        if (repeated := found["id"].filter(found["id"].is_duplicated())).len():
            raise error(f"two {kind}s have the id `{repeated[0]}`", self.name, "give each an id of its own")
        return found

    def _resolved(self) -> pl.DataFrame:
        """Each link's row, object and type. Those that differ only in their qualifiers are one."""
        links = (
            pl.DataFrame({"event": _texts(self._log.links, 0), "id": _texts(self._log.links, 1)})
            .unique(maintain_order=True)
            .join(
                self._events.select(event="id").with_row_index("row"), "event", "left", maintain_order="left"
            )
            .join(self._objects, "id", "left", maintain_order="left")
        )
        for key, lacks in ("row", "event"), ("type", "object"):
            for event, other in links.filter(pl.col(key).is_null()).select("event", "id").head(1).rows():
                message = f"event `{event}` is linked to object `{other}`, but the log has no such {lacks}"
                raise error(message, self.name, f"add the {lacks}, or remove the link")
        return links

    def __len__(self) -> int:
        return self._events.height

    def read(self, places: Sequence[int], rows: Indices | slice | None = None) -> list[pl.Series]:
        return [self._column(place) if rows is None else self._column(place)[rows] for place in places]

    def _column(self, place: int) -> pl.Series:
        if place not in self._made:
            events, kinds = self._log.events, place - len(_OWN_COLUMNS)
            if place < self._events.width:
                cells = self._events.to_series(place)
            elif kinds < 0:
                cells = typed.from_values([time for _, _, time in events])
            elif kinds < len(self._types):
                links = self._links.filter(type=self._types[kinds])
                cells = typed.grouped(links["id"], links["row"].to_numpy(), len(events))
            else:
                values = self._log.attributes[self._keys[kinds - len(self._types)]]
                cells = typed.from_values([values.get(event) for event, _, _ in events])
            self._made[place] = cells
        return self._made[place]

    def locate(self, row: int) -> str:
        return f"{self.name}, event `{self._events['id'][row]}`"

    def _is_type(self, place: int) -> bool:
        return 0 <= place - len(_OWN_COLUMNS) < len(self._types)

    def may_serve(self, place: int, key: str) -> bool:
        """An event has its own time and type, whatever its attributes are called. An object can only be the agent."""
        if key in ("time", "action"):
            return place < len(_OWN_COLUMNS)
        return key == "agent" or not self._is_type(place)

    def attributes(self, place: int) -> Mapping[str, Changes]:
        if not self._is_type(place):
            return {}
        own = self._objects.filter(type=self._types[place - len(_OWN_COLUMNS)])["id"].implode()
        found = {}
        for name, changes in sorted(self._log.changes.items()):
            objects = _texts(changes, 0)
            if (kept := objects.is_in(own)).any():
                chosen = [changes[place] for place in kept.arg_true()]
                times = _texts(chosen, 1)
                # The standard dates an initial value to 1970-01-01, which programs write on any clock, or as 0.
                initial = times.str.contains("^(1970-01-01|1969-12-31|0$)").fill_null(True)
                values = typed.from_values([change.value for change in chosen])
                found[name] = Changes(objects.filter(kept), times.set(initial, None), values)
        return found
