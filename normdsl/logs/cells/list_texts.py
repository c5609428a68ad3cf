"""Lists that were saved as text: as JSON, Python, NumPy or R writes them, or with a separator that the user names."""

from __future__ import annotations

import json
import warnings
from ast import literal_eval
from contextlib import suppress

import polars as pl

_DOUBLE_QUOTED = r'"(?:[^"\\]|\\.)*"'
_QUOTED = rf"{_DOUBLE_QUOTED}|'(?:[^'\\]|\\.)*'"
_NOTHING = ("null", "None", "nan", "NaN", "<NA>", "NA")
_PLAIN = rf"{_QUOTED}|[+-]?[0-9]+\.?[0-9]*(?:[eE][+-]?[0-9]+)?|{'|'.join(_NOTHING)}"
# In a Python list, NumPy's scalars are written as `np.int64(1)`.
_ITEM = rf"np\.[a-z0-9_]+\((?:{_PLAIN})\)|{_PLAIN}"
# NumPy writes no commas.
_ITEMS = rf"\s*(?:(?:{_ITEM})(?:(?:\s*,\s*|\s+)(?:{_ITEM}))*\s*,?\s*)?"
_EMPTY = r"(?:frozen)?set\(\)|(?:character|integer|numeric)\(0\)"
_CALL = rf"c\(\s*(?:{_ITEM})\s*,{_ITEMS}\)|frozenset\(\{{{_ITEMS}\}}\)|{_EMPTY}"
_LIST = rf"^\s*(?:\[{_ITEMS}\]|\{{{_ITEMS}\}}|\(\s*(?:{_QUOTED})\s*,{_ITEMS}\)|\((?:[0-9]+,)?\)|{_CALL})\s*$"
# Numbers in round brackets may be a point, or a debt, so these count only among other lists.
_TUPLE = rf"^\s*\(\s*(?:{_ITEM})\s*,{_ITEMS}\)\s*$"
_OPENS = r"^\s*(?:[\[{(]|[a-z]+\()"
# Items without quotes, or a list that is cut short or holds more than single values.
_LIKE_A_LIST = (
    r"""^\s*(?:\[\s*(?:u?['"]|[\[{])|c\(\s*"|\[[^\[\]]*[,; ][^\[\]]*\]\s*$|\{[^{}:]*,[^{}:]*\}\s*$)"""
)
_CUT_SHORT = r"^\s*[\[{][^\]}]*$"
_BRACKETED = r"(?s)^\s*(?:\[(.*)\]|\{(.*)\})\s*$"
_CLOSED_EARLY = r"(?s)^\s*(?:\[[^\[\]]*\].*\]|\{[^{}]*\}.*\})\s*$"


def may_be_lists(texts: pl.Series) -> bool:
    return texts.str.contains(_OPENS).any()


def parse(texts: pl.Series) -> pl.Series:
    """The items of each text that is a list in one of the usual notations, and null for any other."""
    found = texts.str.contains(_LIST)
    if found.any() and not found.all():
        found |= texts.str.contains(_TUPLE)
    return (
        texts.set(~found, None)
        .str.replace(rf"^\s*(?:{_EMPTY})", "")
        .str.extract_all(_ITEM)
        .list.eval(pl.element().str.replace(r"(?s)^np\.[a-z0-9_]+\((.*)\)$", "$1"))
    )


def unclear(texts: pl.Series, lists: pl.Series) -> pl.Series:
    """Which texts look like lists, though `parse` found none in them. Among lists, brackets are enough."""
    pattern = f"{_LIKE_A_LIST}|{_BRACKETED}|{_CUT_SHORT}" if lists.count() else _LIKE_A_LIST
    return texts.str.contains(pattern) & lists.is_null()


def split(texts: pl.Series, separator: str) -> pl.Series:
    """The items between separators, less any brackets around them all. Blank ones are none.

    An item may be in double quotes, as PostgreSQL writes it. A text such as `{a};{b}` shows that this column's
    brackets belong to its items, so then they all stay.
    """
    if not texts.str.contains(_CLOSED_EARLY).any():
        texts = texts.str.replace(_BRACKETED, "$1$2")
    item = pl.element().str.strip_chars()
    if not texts.str.contains('"', literal=True).any():
        return texts.str.split(separator).list.eval(item.filter(item != ""))
    ended = rf"(?s)(?:\s*{_DOUBLE_QUOTED}\s*?|.*?){pl.escape_regex(separator)}"
    item = pl.element().str.strip_suffix(separator).str.strip_chars()
    inner = item.str.slice(1).str.head(-1).str.replace_all(r'\\([\\"])', "$1")
    bare = pl.when(item.str.contains(f"^{_DOUBLE_QUOTED}$")).then(inner).otherwise(item)
    return (texts + separator).str.extract_all(ended).list.eval(bare.filter(item != ""))


def unquoted(items: pl.Series) -> pl.Series:
    """The items that `parse` found, as the texts that they stand for."""
    quoted = items.str.contains("^['\"]").fill_null(False)
    # NumPy writes the float 3 as `3.`.
    bare = items.set(items.is_in(_NOTHING), None).str.strip_suffix(".")
    texts = items.str.slice(1).str.head(-1).zip_with(quoted, bare)
    if not texts.str.contains("\\", literal=True).any():
        return texts
    simple = r"""\\([\\'"/])"""
    rare = texts.str.replace_all(simple, "").str.contains("\\", literal=True).arg_true()
    texts = texts.str.replace_all(simple, "$1")
    if rare.len() == 0:
        return texts
    written = items.gather(rare)
    return texts.scatter(rare, written.replace({item: _unescaped(item) for item in written.unique()}))


def _unescaped(item: str) -> str:
    """A text that is neither JSON's nor Python's, such as a Windows path typed in quotes, stays as it is."""
    with warnings.catch_warnings(action="error"):
        for read in (json.loads, literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(read(item)).encode(errors="backslashreplace").decode()
    return item[1:-1]
