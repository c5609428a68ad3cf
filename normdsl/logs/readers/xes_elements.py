"""The XML of an XES log as a flat table of its elements, in document order.

A file of plain tags is cut up by Polars (`scanned_elements`). Any other is parsed by lxml (`parsed_elements`), which
is slower and names the line of a fault.
"""

from __future__ import annotations

import io
import re
from typing import NamedTuple

import numpy as np
import polars as pl
from lxml import etree
from numpy.typing import NDArray

from normdsl.diagnostics import error
from normdsl.logs.cells.coded import Coded, categorical, look_up
from normdsl.logs.histories import Indices
from normdsl.logs.opening import POLARS_FAILURES

# A tag cut at its quotes, with `"` where the key and the value were, and the white space that follows it.
_PLAIN_TAG = re.compile(
    r'(?:/(?P<closes>[a-z]{1,20})|(?P<opens>[a-z]{1,20})(?P<key> +key *= *"(?P<value> +value *= *")?)? *(?P<empty>/)?)'
    r">[ \t\r\n]*"
)
# What XML does not take as written in a key or a value, and limits well below those at which lxml refuses a file.
_ODD = "[&\x00-\x1f\ufffe\uffff]"
_DEEPEST, _LONGEST = 100, 100_000
TRACE, EVENT, ATTRIBUTE = 1, 2, 3
_KINDS = {"trace": TRACE, "event": EVENT}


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
            rows.append((depth, _KINDS.get(tag, ATTRIBUTE), element.get("key"), element.get("value")))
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
    tags = _cut_tags(data, start)
    forms = None if tags is None else _tag_forms(tags.pieces)
    if tags is None or forms is None:
        return None
    step, written = look_up(forms.steps, forms.of_tags), look_up(forms.attributes, forms.of_tags)
    after = 1 + np.cumsum(step, dtype=np.int32)
    if _count_quotes(data, start) != 2 * written.sum() or not _is_nested(
        step, after, forms.names[forms.of_tags]
    ):
        return None
    # Polars gives null for an empty piece.
    key, value = tags.pieces["key"], tags.values
    if (empty := (written > 0) & (tags.keys.codes < 0)).any():
        key = key.scatter(np.flatnonzero(empty), "")
    if (empty := (written > 1) & value.is_null().to_numpy()).any():
        value = value.scatter(np.flatnonzero(empty), "")
    return pl.DataFrame(
        {"depth": after - (step > 0), "kind": forms.kinds[forms.of_tags], "key": key, "value": value}
    )


class _Tags(NamedTuple):
    """`pieces` has a row for each tag. `values` have had their entities replaced."""

    pieces: pl.DataFrame
    keys: Coded
    values: pl.Series


def _cut_tags(data: bytes, start: int) -> _Tags | None:
    """The tags from `start` on, or None if a key, a value or the file's head needs a real parser."""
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
    return _Tags(tags, keys, values)


class _Forms(NamedTuple):
    """A form is a tag without its key and value. `of_tags` gives each tag's, as a place in the other arrays.

    Those hold a number for the element's name, its kind, the change in depth, and how many of key and value it has.
    """

    of_tags: Indices
    names: NDArray[np.int32]
    kinds: NDArray[np.int8]
    steps: NDArray[np.int8]
    attributes: NDArray[np.int8]


def _tag_forms(tags: pl.DataFrame) -> _Forms | None:
    """None if a form is not plain, or if there may be very many."""
    parts = [Coded.of(tags[name]) for name in ("start", "middle", "end")]
    sizes = [part.values.len() + 1 for part in parts]
    if np.prod(sizes, dtype=float) > 1e6:
        return None
    forms = np.ravel_multi_index([part.codes + 1 for part in parts], sizes)
    counts = np.bincount(forms)
    kinds, steps, attributes = np.zeros((3, len(counts)), np.int8)
    names, known = np.zeros(len(counts), np.int32), {"log": 0}
    for form in np.flatnonzero(counts):
        codes = np.unravel_index(form, sizes)
        texts = [part.values[int(code) - 1] if code else "" for part, code in zip(parts, codes, strict=True)]
        while texts and not texts[-1]:
            texts.pop()
        if not (match := _PLAIN_TAG.fullmatch('"'.join(texts))):
            return None
        names[form] = known.setdefault(match["opens"] or match["closes"], len(known))
        kinds[form] = 0 if match["closes"] else _KINDS.get(match["opens"], ATTRIBUTE)
        steps[form] = -1 if match["closes"] else not match["empty"]
        attributes[form] = bool(match["key"]) + bool(match["value"])
    return _Forms(forms, names, kinds, steps, attributes)


def _count_quotes(data: bytes, start: int) -> int:
    """A block at a time, so that no mask is as large as the file."""
    text = np.frombuffer(data, np.uint8, offset=start)
    return sum(
        int(np.count_nonzero(block == ord('"'))) for block in np.array_split(text, len(text) // 2**18 + 1)
    )


def _is_plain_head(head: bytes) -> bool:
    """Whether what stands before the first trace opens a log in UTF-8, with no entities and no events of its own."""
    log = etree.fromstring(head + b"</log>", etree.XMLParser(resolve_entities=False))
    info = log.getroottree().docinfo
    return (
        info.encoding.upper() == "UTF-8"
        and not info.doctype
        and next(log.iter("{*}event", "{*}trace"), None) is None
    )


def _is_nested(step: NDArray[np.int8], after: NDArray[np.int32], names: NDArray[np.int32]) -> bool:
    """Whether each closing tag has the name of the latest open one, and the last tag alone closes the log."""
    if len(step) < 2 or after[-1] != 0 or names[-1] != 0 or after[:-1].min() < 1 or after.max() > _DEEPEST:
        return False
    tags = np.flatnonzero(step[:-1])
    # At any one depth, opening and closing tags take turns.
    depths = (after[tags] - (step[tags] > 0)).astype(np.int8)
    paired = names[tags[np.argsort(depths, kind="stable")]]
    return bool((paired[::2] == paired[1::2]).all())
