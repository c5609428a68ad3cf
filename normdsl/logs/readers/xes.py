"""XES event logs as a table: a row for each event, with its trace's attributes in the columns `case:KEY`.

The XML first becomes a flat table of its elements, in document order, from which the columns are drawn. A file of
plain tags is cut up by Polars (`scanned_elements`). Any other is parsed by lxml (`parsed_elements`), which is slower
and names the line of a fault.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from lxml import etree

from normdsl.diagnostics import Diagnostic, counted, error
from normdsl.logs.cells.coded import Coded, categorical, look_up
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES, File
from normdsl.logs.readers.sheets import Sheet, TableFormat

TRACE_NAME = "case:concept:name"
_OF_EVENTS = ("concept:", "time:", "lifecycle:")

# A tag cut at its quotes, with `"` where the key and the value were, and the white space that follows it.
_PLAIN_TAG = re.compile(
    r'(?:/(?P<closes>[a-z]{1,20})|(?P<opens>[a-z]{1,20})(?P<key> +key *= *"(?P<value> +value *= *")?)? *(?P<empty>/)?)'
    r">[ \t\r\n]*"
)
# What XML does not take as written in a key or a value, and limits well below those at which lxml refuses a file.
_ODD = "[&\x00-\x1f\ufffe\uffff]"
_DEEPEST, _LONGEST = 100, 100_000
_TRACE, _EVENT, _ATTRIBUTE = 1, 2, 3
_KINDS = {"trace": _TRACE, "event": _EVENT}


def parsed_elements(data: bytes, name: str) -> pl.DataFrame:
    """The log's elements in order: their depth, their kind, and an attribute's key and value."""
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
    """The same from the first trace on, with rows of kind 0 for closing tags, but faster; or else None.

    It takes only a well-formed file in which every tag from there on is of the plainest form. Polars cuts the text
    into tags at each `<`, and a tag into pieces at each `"`. Few pieces are distinct, apart from the values, so each
    form of tag is looked at once.
    """
    start = data.find(b"<trace")
    # Polars would drop a last `<`, and a carriage return at the end of a value.
    if start < 0 or data.endswith(b"<") or (b"\r" in data and b'\r"' in data):
        return None
    pieces = {name: categorical() for name in ("start", "key", "middle", "value", "end")}
    try:
        if not _is_plain_head(data[:start]):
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
        keys, values = Coded.of(tags["key"]), tags["value"]
        too_long = any((texts.str.len_bytes() > _LONGEST).any() for texts in (keys.values, values))
        if too_long or keys.values.str.contains(_ODD).any():
            return None
        if (odd := values.filter(values.str.contains(_ODD)).unique()).len():
            values = values.replace(odd, [etree.fromstring(f'<a b="{text}"/>').get("b") for text in odd])
    except (etree.XMLSyntaxError, *POLARS_FAILURES):
        return None

    parts = [Coded.of(tags[name]) for name in ("start", "middle", "end")]
    sizes = [part.values.len() + 1 for part in parts]
    if np.prod(sizes, dtype=float) > 1e6:
        return None
    shapes = np.ravel_multi_index([part.codes + 1 for part in parts], sizes)
    counts = np.bincount(shapes)
    kinds, steps, attributes = np.zeros((3, len(counts)), np.int8)
    names, known = np.zeros(len(counts), np.int32), {"log": 0}
    for shape in np.flatnonzero(counts):
        codes = np.unravel_index(shape, sizes)
        texts = [part.values[int(code) - 1] if code else "" for part, code in zip(parts, codes, strict=True)]
        while texts and not texts[-1]:
            texts.pop()
        if not (match := _PLAIN_TAG.fullmatch('"'.join(texts))):
            return None
        names[shape] = known.setdefault(match["opens"] or match["closes"], len(known))
        kinds[shape] = 0 if match["closes"] else _KINDS.get(match["opens"], _ATTRIBUTE)
        steps[shape] = -1 if match["closes"] else not match["empty"]
        attributes[shape] = bool(match["key"]) + bool(match["value"])
    step, written = look_up(steps, shapes), look_up(attributes, shapes)
    after = 1 + np.cumsum(step, dtype=np.int32)
    text = np.frombuffer(data, np.uint8, offset=start)
    quotes = sum(
        np.count_nonzero(block == ord('"')) for block in np.array_split(text, len(text) // 2**18 + 1)
    )
    if quotes != 2 * (counts @ attributes) or not _is_nested(step, after, names[shapes]):
        return None
    # Polars gives null for an empty piece.
    key, value = tags["key"], values
    if (empty := (written > 0) & (keys.codes < 0)).any():
        key = key.scatter(np.flatnonzero(empty), "")
    if (empty := (written > 1) & values.is_null().to_numpy()).any():
        value = values.scatter(np.flatnonzero(empty), "")
    return pl.DataFrame({"depth": after - (step > 0), "kind": kinds[shapes], "key": key, "value": value})


def _is_plain_head(head: bytes) -> bool:
    """Whether what stands before the first trace opens a log in UTF-8, with no entities and no events of its own."""
    log = etree.fromstring(head + b"</log>", etree.XMLParser(resolve_entities=False))
    info = log.getroottree().docinfo
    return (
        info.encoding.upper() == "UTF-8"
        and not info.doctype
        and next(log.iter("{*}event", "{*}trace"), None) is None
    )


def _is_nested(step: np.ndarray, after: np.ndarray, names: np.ndarray) -> bool:
    """Whether each closing tag has the name of the latest open one, and the last tag alone closes the log."""
    if len(step) < 2 or after[-1] != 0 or names[-1] != 0 or after[:-1].min() < 1 or after.max() > _DEEPEST:
        return False
    tags = np.flatnonzero(step[:-1])
    # At any one depth, opening and closing tags take turns.
    depths = (after[tags] - (step[tags] > 0)).astype(np.int8)
    paired = names[tags[np.argsort(depths, kind="stable")]]
    return bool((paired[::2] == paired[1::2]).all())


class XesSheet(Sheet):
    """Values stay text, so that offsets are kept as written. Attributes nested in attributes are not columns."""

    def __init__(self, file: File, form: TableFormat) -> None:
        data = file.read_bytes()
        elements = scanned_elements(data)
        if elements is None:
            elements = parsed_elements(data, str(file)).cast({"key": categorical()})
        depth, kind = elements["depth"].to_numpy(), elements["kind"].to_numpy()
        traces, events = (depth == 1) & (kind == _TRACE), kind == _EVENT
        in_trace, in_event = (
            _inside(traces, (depth == 1) & (kind > 0)),
            _inside(events, (depth == 2) & (kind > 0)),
        )
        if (events & ~(in_trace & (depth == 2))).any():
            raise error("the log has events outside its traces", str(file), "put each event in a `<trace>`")
        trace_of, event_of = np.cumsum(traces, dtype=np.int32) - 1, np.cumsum(events, dtype=np.int32) - 1
        self._traces, self._values = trace_of[events], elements["value"].rechunk().extend_constant(None, 1)
        keys = Coded.of(elements["key"])
        attributes = (kind == _ATTRIBUTE) & in_trace & (keys.codes >= 0)

        nested = np.flatnonzero((depth > 3) & (kind > 0) & in_event)
        self._nested = elements.select("depth", "key", "value")[nested].with_columns(event=event_of[nested])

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
