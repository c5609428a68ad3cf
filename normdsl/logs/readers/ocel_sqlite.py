"""The SQLite format of OCEL 2.0. The database is never written to."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from normdsl.diagnostics import error
from normdsl.logs.opening import File
from normdsl.logs.readers.ocel import Change, Ocel

_ID, _TIME, _CHANGED = "ocel_id", "ocel_time", "ocel_changed_field"
_Row = tuple[Any, ...]


def read_ocel(file: File) -> Ocel:
    try:
        with closing(_connect(file)) as connection:
            return _Database(connection, str(file)).log()
    except sqlite3.Error as problem:
        raise error(f"this SQLite database cannot be read: {problem}", str(file)) from None


def _connect(file: File) -> sqlite3.Connection:
    if file.piped is not None or file.gzipped:
        connection = sqlite3.connect(":memory:")
        connection.deserialize(file.read_bytes())
        return connection
    path = file.path.resolve()
    # Even to read, SQLite may make files beside a database, unless it is told that nothing has it open.
    in_use = any(Path(f"{path}-{end}").exists() for end in ("wal", "journal"))
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={int(not in_use)}", uri=True)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _Database:
    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self._name = connection, name
        # A view is a program, which might never end.
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {table.lower() for (table,) in tables}

    def log(self) -> Ocel:
        if self._tables.isdisjoint(("event_object", "event_map_type")):
            advice = 'export a table, as in `sqlite3 -header -csv FILE "select * from events" > log.csv`'
            raise error("this SQLite database is not an OCEL 2.0 log", self._name, advice)
        log = Ocel(
            objects=self._select("object", [_ID, "ocel_type"]),
            links=self._select("event_object", ["ocel_event_id", "ocel_object_id"]),
        )
        self._read_events(log)
        for kind, table in self._types("object"):
            log.object_types.append(str(kind))
            if table.lower() in self._tables:
                self._read_changes(log, table)
        return log

    def _read_events(self, log: Ocel) -> None:
        events = self._select("event", [_ID, "ocel_type"])
        times: dict[tuple[object, object], object] = {}
        used = {kind for _, kind in events}
        for kind, table in self._types("event"):
            for event, time in self._select(table, [_ID, _TIME]) if kind in used else ():
                if times.setdefault((event, kind), time) != time:
                    raise error(f"event `{event}` has two times in the table `{table}`", self._name)
            for name, rows in self._attributes(table, [_ID]) if kind in used else ():
                if values := {event: value for event, value in rows if value is not None}:
                    log.attributes.setdefault(name, {}).update(values)
        for event, kind in events:
            if times.get((event, kind)) is None:
                advice = (
                    f"it needs a row with an `{_TIME}` in the table that `event_map_type` gives for `{kind}`"
                )
                raise error(f"event `{event}` has no time", self._name, advice)
            log.events.append((event, kind, times[event, kind]))

    def _read_changes(self, log: Ocel, table: str) -> None:
        """A row that names a changed field gives only that one, even as null. Any other gives those that it has."""
        keys = [key if key in map(str.lower, self._columns(table)) else None for key in (_TIME, _CHANGED)]
        for name, rows in self._attributes(table, [_ID, *keys]):
            log.changes.setdefault(name, []).extend(
                Change(thing, time, value)
                for thing, time, changed, value in rows
                if (changed == name if changed else value is not None)
            )

    def _types(self, kind: str) -> list[tuple[object, str]]:
        """Each type of event or of object, with the name of its table."""
        rows = self._select(f"{kind}_map_type", ["ocel_type", "ocel_type_map"])
        return [(name, f"{kind}_{suffix}") for name, suffix in rows]

    def _attributes(self, table: str, keys: Sequence[str | None]) -> Iterator[tuple[str, list[_Row]]]:
        """Each attribute's name, and its values after some other columns'. SQLite stores a bool as 1 or 0."""
        for name, kind in self._columns(table).items():
            if name.lower() not in (_ID, _TIME, _CHANGED):
                rows = self._select(table, [*keys, name])
                if kind.upper() == "BOOLEAN":
                    rows = [(*row[:-1], bool(row[-1])) if row[-1] in (0, 1) else row for row in rows]
                yield name, rows

    def _columns(self, table: str) -> dict[str, str]:
        """The columns' declared types, by their names."""
        if table.lower() not in self._tables:
            raise error(f"this is not OCEL 2.0: it has no table `{table}`", self._name)
        return dict(self._connection.execute("SELECT name, type FROM pragma_table_info(?)", [table]))

    def _select(self, table: str, columns: Sequence[str | None]) -> list[_Row]:
        """In the order of the table's rows, and not of an index. None gives a column of nulls."""
        present = set(map(str.lower, self._columns(table)))
        for column in filter(None, columns):
            # SQLite would take the quoted name for a text.
            if column.lower() not in present:
                raise error(f"this is not OCEL 2.0: the table `{table}` has no column `{column}`", self._name)
        names = ", ".join("NULL" if column is None else _quoted(column) for column in columns)
        return self._connection.execute(f"SELECT {names} FROM {_quoted(table)} NOT INDEXED").fetchall()
