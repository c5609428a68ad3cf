"""XES event logs as a table: a row for each event, with its trace's attributes in the columns `case:KEY`."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from lxml import etree

from normdsl.diagnostics import Diagnostic, counted, error
from normdsl.logs.cells import Coded, categorical
from normdsl.logs.opening import open_bytes
from normdsl.logs.sheets import Format, Sheet

TRACE_NAME = "case:concept:name"
_OF_EVENTS = ("concept:", "time:", "lifecycle:")

# A tag cut at its quotes, with `"` where the key and the value were.
_PLAIN_TAG = re.compile(
    r'(?P<closes>/)?(?P<name>\w+)(?:\s+key\s*=\s*"(?:\s+value\s*=\s*")?)?\s*(?P<empty>/)?>\s*', re.ASCII
)
_TRACE, _EVENT, _ATTRIBUTE = 1, 2, 3
_KINDS = {"trace": _TRACE, "event": _EVENT}


def parsed_elements(data: bytes, name: str) -> pl.DataFrame:
    """The elements inside the log, in order: their depth, their kind, and an attribute's key and value."""
    rows, depth = [], -1
    try:
        for what, element in etree.iterparse(io.BytesIO(data), ("start", "end"), resolve_entities="internal"):
            if what == "end":
                depth -= 1
                element.clear()
                continue
            depth += 1
            tag = element.tag.rpartition("}")[2]
            if depth == 0 and tag != "log":
                raise error(f"this is not an XES log: it starts with `<{tag}>`, not `<log>`", name)
            rows.append((depth, _KINDS.get(tag, _ATTRIBUTE), element.get("key"), element.get("value")))
    except etree.XMLSyntaxError as problem:
        raise error(f"the XML cannot be read: {problem.msg}", f"{name}, line {problem.lineno or 1}") from None
    schema = {"depth": pl.Int32, "kind": pl.Int8, "key": pl.String, "value": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def scanned_elements(data: bytes) -> pl.DataFrame | None:
    """The same from the first trace on, but faster; or None unless every tag there is of the plainest form."""
    start = data.find(b"<trace")
    parser = etree.XMLParser(resolve_entities=False)
    pieces = {name: categorical() for name in ("start", "key", "middle", "value", "end")}
    try:
        head = etree.fromstring(data[:start] + b"</log>", parser) if start > 0 else None
        if (
            head is None
            or head.getroottree().docinfo.encoding.upper() != "UTF-8"
            or head.getroottree().docinfo.doctype
        ):
            return None
        tags = pl.read_csv(
            data,
            has_header=False,
            separator='"',
            eol_char="<",
            quote_char=None,
            skip_lines=data.count(b"<", 0, start) + 1,
            schema=pl.Schema({**pieces, "value": pl.String()}),
            missing_columns="insert",
        )
        odd = tags["value"].filter(tags["value"].str.contains("[&\t\r\n]")).unique()
        if odd.len():
            meant = [etree.fromstring(f'<a b="{text}"/>', parser).get("b") for text in odd]
            tags = tags.with_columns(pl.col("value").replace(odd, meant))
    except (etree.XMLSyntaxError, pl.exceptions.PolarsError):
        return None

    parts = [Coded.of(tags[name]) for name in ("start", "middle", "end")]
    sizes = [part.values.len() + 1 for part in parts]
    if np.prod(sizes, dtype=float) > 1e6 or Coded.of(tags["key"]).values.str.contains("[&\t\r\n]").any():
        return None
    shapes = np.ravel_multi_index([part.codes + 1 for part in parts], sizes)
    counts = np.bincount(shapes)
    kinds, opens, closes = np.zeros((3, len(counts)), np.int8)
    unclosed = {"log": 1}
    for shape in np.flatnonzero(counts):
        codes = np.unravel_index(shape, sizes)
        texts = [part.values[int(code) - 1] for part, code in zip(parts, codes, strict=True) if code]
        if not (match := _PLAIN_TAG.fullmatch('"'.join(texts))):
            return None
        closes[shape], opens[shape] = bool(match["closes"]), not (match["closes"] or match["empty"])
        kinds[shape] = 0 if match["closes"] else _KINDS.get(match["name"], _ATTRIBUTE)
        change = int(opens[shape] - closes[shape]) * int(counts[shape])
        unclosed[match["name"]] = unclosed.get(match["name"], 0) + change
    after = 1 + np.cumsum((opens - closes)[shapes], dtype=np.int32)
    if any(unclosed.values()) or after[:-1].min() < 1:
        return None
    return tags.select("key", "value").with_columns(depth=after - opens[shapes], kind=kinds[shapes])


class XesSheet(Sheet):
    """Values stay text, so that offsets are kept as written. Attributes nested in attributes are not columns."""

    def __init__(self, path: Path, form: Format) -> None:
        with open_bytes(path) as file:
            data = file.read()
        elements = scanned_elements(data)
        if elements is None:
            elements = parsed_elements(data, str(path)).cast({"key": categorical()})
        depth, kind = elements["depth"].to_numpy(), elements["kind"].to_numpy()
        traces, events = (depth == 1) & (kind == _TRACE), kind == _EVENT
        in_trace, in_event = (
            _inside(traces, (depth == 1) & (kind > 0)),
            _inside(events, (depth == 2) & (kind > 0)),
        )
        if (events & ~(in_trace & (depth == 2))).any():
            raise error("the log has events outside its traces", str(path), "put each event in a `<trace>`")
        trace_of, event_of = np.cumsum(traces, dtype=np.int32) - 1, np.cumsum(events, dtype=np.int32) - 1
        self._traces, self._values = trace_of[events], elements["value"].rechunk().extend_constant(None, 1)
        keys = Coded.of(elements["key"])
        attributes = (kind == _ATTRIBUTE) & in_trace & (keys.codes >= 0)

        # For each column: its elements, the trace or event of each, and whether they are traces.
        self._sources: dict[str, tuple[np.ndarray, np.ndarray, bool]] = {}
        for prefix, level, owners in (
            ("", (depth == 3) & in_event, event_of),
            ("case:", depth == 2, trace_of),
        ):
            found = np.flatnonzero(attributes & level)
            found = found[np.argsort(keys.codes[found], kind="stable")]
            groups = np.split(found, np.flatnonzero(np.diff(keys.codes[found])) + 1) if len(found) else []
            for group in sorted(groups, key=lambda group: group[0]):
                self._sources[prefix + keys.values[int(keys.codes[group[0]])]] = (
                    group,
                    owners[group],
                    bool(prefix),
                )
        self._keys = list(dict.fromkeys([TRACE_NAME, *self._sources]))
        super().__init__(str(path), self._keys, form)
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
            message = f"traces that share a name, such as `{repeated[0]}`, are read as one history"
            self.notes.append(Diagnostic(message, self.name, severity="warning"))

    def scan(self, places: Sequence[int]) -> pl.LazyFrame:
        return pl.LazyFrame({str(place): self._column(self._keys[place]) for place in places})

    def locate(self, row: int) -> str:
        trace = self._traces[row]
        return f"{self.name}, trace {trace + 1}, event {row - np.searchsorted(self._traces, trace) + 1}"


def _inside(chosen: np.ndarray, siblings: np.ndarray) -> np.ndarray:
    """Whether the latest of the siblings, at each element, is a chosen one."""
    inside: np.ndarray = np.append(False, chosen[siblings])[np.cumsum(siblings, dtype=np.int32)]
    return inside
