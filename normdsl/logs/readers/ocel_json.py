"""The JSON format of OCEL 2.0."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from normdsl.diagnostics import InputError, error
from normdsl.logs.readers.ocel import Change, Ocel

_Record = Mapping[str, Any]


def is_ocel(top: _Record) -> bool:
    return "ocel:events" in top or {"eventTypes", "objectTypes"} <= top.keys()


def read_ocel(top: _Record, name: str) -> Ocel:
    if "ocel:events" in top:
        raise error("this is an OCEL 1.0 log, and normdsl reads OCEL 2.0", name, "convert it to OCEL 2.0")
    log = Ocel()
    place = name
    try:
        log.object_types = [_text(kind, "name") for kind in _records(top, "objectTypes")]
        events, objects = _records(top, "events"), _records(top, "objects")
        for number, event in enumerate(events, 1):
            place, own = f"{name}, event {number}", _id(event, "id")
            log.events.append((own, _text(event, "type"), _text(event, "time")))
            log.links += [(own, _id(link, "objectId")) for link in _records(event, "relationships")]
            for entry in _records(event, "attributes"):
                values, value = log.attributes.setdefault(_text(entry, "name"), {}), entry.get("value")
                if values.setdefault(own, value) not in (value,):
                    raise error(f"the attribute `{entry['name']}` has two values", place)
        for number, thing in enumerate(objects, 1):
            place, own = f"{name}, object {number}", _id(thing, "id")
            log.objects.append((own, _text(thing, "type")))
            for entry in _records(thing, "attributes"):
                change = Change(own, entry.get("time"), entry.get("value"))
                log.changes.setdefault(_text(entry, "name"), []).append(change)
    except _Malformed as fault:
        raise fault.at(place) from None
    return log


class _Malformed(Exception):
    def at(self, place: str) -> InputError:
        return error(f"this is not OCEL 2.0: {self}", place)


def _records(record: _Record, key: str) -> list[_Record]:
    """Programs leave out an array that would be empty."""
    found = record.get(key) or []
    if type(found) is not list or not all(type(item) is dict for item in found):
        raise _Malformed(f"`{key}` is not an array of objects")
    return found


def _text(record: _Record, key: str) -> str:
    value = record.get(key)
    if type(value) is not str:
        raise _Malformed(f"`{key}` is missing" if value is None else f"`{key}` is not a text")
    return value


def _id(record: _Record, key: str) -> str:
    """The standard asks for a text, and some programs write a number."""
    return str(record[key]) if type(record.get(key)) is int else _text(record, key)
