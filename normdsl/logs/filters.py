"""The `where (...)` of a table: a formula over one row's columns, in three values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, error, suggest
from normdsl.logs import cells, times
from normdsl.logs.columns import Column
from normdsl.logs.tables import Table
from normdsl.semantics.core import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE, Type
from normdsl.semantics.model import fold, matcher
from normdsl.syntax import ast

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "mod": operator.mod,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_HELP = 'a row filter compares columns, as in `where (itemid = 50912 and column("org:group") like "A*")`'


def column_name(node: ast.Node) -> str | None:
    match node:
        case ast.Name(text=name) if name not in ("true", "false"):
            return name
        case ast.Call(name=ast.Name(text="column"), arguments=(ast.Text(text=name),)):
            return name
    return None


def columns_in(node: ast.Expr) -> Iterator[str]:
    return filter(None, map(column_name, ast.walk(node)))


def _terms(node: ast.Expr) -> Iterator[ast.Expr]:
    """What a term's arithmetic works on."""
    if column_name(node) or not isinstance(node, ast.Operation | ast.Call):
        yield node
        return
    for part in node.operands if isinstance(node, ast.Operation) else node.arguments:
        yield from _terms(part)


class Filter:
    """A column is read as what it is compared with: a number, a text, a time, or a bool where it stands alone."""

    def __init__(self, table: Table, length: int) -> None:
        self._table, self._length = table, length
        self.notes: list[Diagnostic] = []
        # Whether the comparison at hand has a quoted time with no offset, which is meant on the log's own clock.
        self._as_written = False

    def truth(self, node: ast.Expr) -> pl.Series:
        """True, false or null for each row."""
        if column := self._column(node):
            return pl.Series(column.bools(), nan_to_null=True) == 1
        match node:
            case ast.Name(text=word):
                return pl.repeat(word == "true", self._length, eager=True)
            case ast.Operation(operator="and" | "or" as word, operands=operands):
                return reduce(operator.and_ if word == "and" else operator.or_, map(self.truth, operands))
            case ast.Operation(operator="not", operands=(operand,)):
                return ~self.truth(operand)
            case ast.Operation(operator="->", operands=(left, right)):
                return ~self.truth(left) | self.truth(right)
            case ast.Call(name=ast.Name(text="known"), arguments=(operand,)) if column := self._column(
                operand
            ):
                text = column.coded()
                blank = cells.tidy(text.values).is_null() if column.kind() is not Type.TEXT else None
                return pl.Series(~(text.blank() if blank is None else text.spread(blank, True)))
            case ast.Operation(operator="in", operands=(left, ast.SetOf(items=items))) if items:
                return reduce(operator.or_, (self._compare("=", left, item) for item in items))
            case ast.Operation(operator="like", operands=(left, right)) if column := self._column(left):
                return self._like(column, right.items if isinstance(right, ast.SetOf) else (right,))
            case ast.Operation(operator=word, operands=(left, right)) if word in _COMPARISONS:
                return self._compare(word, left, right)
        raise error("this cannot stand in a row filter", node.span, _HELP)

    def _column(self, node: ast.Expr) -> Column | None:
        name = column_name(node)
        return None if name is None else self._table.attribute(name) or self._table.column(name, node.span)

    def _texts(self, column: Column, test: Callable[[str], object]) -> pl.Series:
        labels = column.labels()
        passes = np.array([*(bool(test(fold(name))) for name in labels.names), np.nan])
        return pl.Series(passes[labels.codes], nan_to_null=True) == 1

    def _like(self, column: Column, patterns: tuple[ast.Expr, ...]) -> pl.Series:
        texts = [fold(pattern.text) for pattern in patterns if isinstance(pattern, ast.Text)]
        if len(texts) < len(patterns):
            raise error("a pattern is a quoted text", patterns[0].span, _HELP)
        matches = self._texts(column, matcher(texts).match)
        if not matches.any():
            message = f"no text in column `{column.name}` of {self._table.name} matches this"
            advice = "a pattern matches a whole text, and `*` is any run of characters"
            self.notes.append(Diagnostic(message, patterns[0].span, advice, "warning"))
        return matches

    def _compare(self, word: str, left: ast.Expr, right: ast.Expr) -> pl.Series:
        compare = _COMPARISONS[word]
        columns = [column for side in (left, right) if (column := self._column(side))]
        if word in ("=", "!=") and columns:
            other = right if column_name(left) else left
            if isinstance(other, ast.Name) and len(columns) == 1:
                return compare(self.truth(left), self.truth(right))  # type: ignore[no-any-return]
            if isinstance(other, ast.Text) and columns[0].kind() is not Type.TIME:
                return self._is_text(columns[0], other) ^ (word == "!=")
            if len(columns) == 2 and any(column.kind() is Type.TEXT for column in columns):
                both = cells.merge_labels([column.labels() for column in columns])
                first, second = (pl.Series(labels.codes).replace(-1, None) for labels in both)
                return compare(first, second)  # type: ignore[no-any-return]
        self._as_written = any(
            isinstance(node, ast.Text) and self._literal(node).offset is None
            for side in (left, right)
            for node in _terms(side)
        )
        (a, a_is_time), (b, b_is_time) = self._term(left), self._term(right)
        if a_is_time != b_is_time:
            raise error("this compares a time or a duration with a number", left.span, _HELP)
        a, b = np.broadcast_to(a, self._length), np.broadcast_to(b, self._length)
        if not a_is_time:
            a = np.where(np.isclose(a, b, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE), b, a)
        return pl.Series(np.where(np.isfinite(a - b), compare(a, b), np.nan), nan_to_null=True) == 1

    def _is_text(self, column: Column, text: ast.Text) -> pl.Series:
        equal = self._texts(column, fold(text.text).__eq__)
        if not equal.any():
            message = f"column `{column.name}` of {self._table.name} never has this value"
            advice = suggest(text.text, column.labels().names[:10_000])
            self.notes.append(Diagnostic(message, text.span, advice, "warning"))
        return equal

    def _literal(self, node: ast.Text) -> times.Times:
        form = next(iter(self._table)).sheet.form
        return times.literal(node.text, form.date_format, form.timezone, node.span)

    def _term(self, node: ast.Expr) -> tuple[Any, bool]:
        """A term's values, and whether they are microseconds."""
        if column := self._column(node):
            if column.kind() is not Type.TIME:
                return column.numbers(), False
            stamps = column.times()
            return (replace(stamps, values=stamps.local()) if self._as_written else stamps).floats(), True
        match node:
            case ast.Number(value=value):
                return np.float64(value), False
            case ast.Duration(microseconds=value):
                return np.float64(value), True
            case ast.Text():
                return np.float64(self._literal(node).values[0]), True
            case ast.Operation(operator="-", operands=(operand,)):
                values, is_time = self._term(operand)
                return -values, is_time
            case ast.Call(name=ast.Name(text="abs"), arguments=(operand,)):
                values, is_time = self._term(operand)
                return np.abs(values), is_time
            case ast.Operation(operator=word, operands=(left, right)) if word in _ARITHMETIC:
                (a, a_is_time), (b, b_is_time) = self._term(left), self._term(right)
                if word in "+-" and a_is_time != b_is_time:
                    raise error(
                        "this mixes a time or a duration with a number", node.span, "write a unit: `2h`"
                    )
                with np.errstate(all="ignore"):
                    return _ARITHMETIC[word](
                        a, b
                    ), a_is_time != b_is_time if word == "/" else a_is_time or b_is_time
        raise error("this cannot stand in a row filter", node.span, _HELP)
