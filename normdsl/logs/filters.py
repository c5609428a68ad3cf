"""The `where (...)` of a table: a formula over one row's columns, in three values."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, error, suggest
from normdsl.language.core import ABSOLUTE_TOLERANCE, DAY, RELATIVE_TOLERANCE, Type
from normdsl.language.lowering.terms import TIMED
from normdsl.language.model import Clock, fold, matcher
from normdsl.language.syntax import ast
from normdsl.logs import cells, stamps, times
from normdsl.logs.cells import Coded, Mask
from normdsl.logs.columns import Column
from normdsl.logs.histories import Labels
from normdsl.logs.missing import NO_TEXT, NO_VALUE
from normdsl.logs.tables import Table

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
# A float holds every whole number of so many digits.
_FLOAT_DIGITS = 15
_NUMBERS_HELP = "write a duration with a unit, as in `2h`; to read numbers as dates, give a `date_format`"
_HELP = 'a row filter compares columns, as in `where (itemid = 50912 and column("org:group") like "A*")`'


class _Term(NamedTuple):
    """A term's value in each row, and whether that is in microseconds.

    Where a bare date stands for its whole day, `days` has the least and the greatest value, on the local clock.
    """

    values: Any
    is_time: bool
    local: Any
    days: tuple[Any, Any] | None = None

    @staticmethod
    def of(read: times.Times, as_written: bool) -> _Term:
        instants = read.floats()
        local = instants if read.offset is None else replace(read, values=read.local()).floats()
        days = None if read.bare is None else (local, local + read.bare * (DAY - 1))
        is_time = read.clock is Clock.TIMESTAMPS or bool(read.missing().all())
        return _Term(local if as_written else instants, is_time, local, days)

    @property
    def range(self) -> tuple[Any, Any]:
        return self.days or (self.local, self.local)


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


def _holds_times(column: Column, text: ast.Text) -> bool:
    """Whether a column that is tested for a text has dates, or numbers that its date format makes dates of."""
    if (kind := column.kind()) is Type.NUMBER and column.sheet.form.date_format:
        return _is_date(text)
    return kind is Type.TIME


def _is_date(text: ast.Text) -> bool:
    return re.match(stamps.DATE, text.text.strip().lower()) is not None


def _are_missing(texts: pl.Series, column: Column, spellings: frozenset[str]) -> Mask:
    """Which texts are blank, or are among these spellings of a missing value or those that the table lists."""
    return cells.spelt_as(texts, ["", *spellings, *(column.sheet.form.missing or ())])


def _known(column: Column) -> Mask:
    text, kind, missing = column.coded(), column.kind(), column.sheet.form.missing
    if kind is Type.TEXT:
        return ~text.spread(_are_missing(text.values, column, NO_TEXT), True)
    written = cells.tidy(text.values, missing)
    known = written.is_not_null().to_numpy()
    if kind is Type.TIME and missing:
        known = known & ~column.are_placeholders(
            stamps.parse(text.values, column.sheet.form.date_format).local
        )
    return text.spread(known, False)


def _type(node: ast.Expr, timed: Collection[str]) -> Type | None:
    """A term's type if these columns are times and the others numbers, or None if it then makes no sense."""
    if name := column_name(node):
        return Type.TIME if name in timed else Type.NUMBER
    match node:
        case ast.Text():
            return Type.TIME
        case ast.Duration():
            return Type.DURATION
        case ast.Operation(operands=(operand,)) | ast.Call(arguments=(operand,)):
            return _type(operand, timed)
        case ast.Operation(operator=word, operands=(left, right)):
            a, b = _type(left, timed), _type(right, timed)
            return a if a is b is Type.NUMBER else a and b and TIMED.get((a, word, b))
    return Type.NUMBER


def _labels(column: Column) -> Labels:
    """A column's texts, less those that stand for a missing value."""
    labels = column.labels()
    missing = _are_missing(pl.Series(labels.names, dtype=pl.String), column, NO_TEXT)
    if not missing.any():
        return labels
    return Labels(np.where(np.append(missing, True)[labels.codes], -1, labels.codes), labels.names)


class Filter:
    """A column is read as what it is compared with: a number, a text, a time, or a bool where it stands alone."""

    def __init__(self, table: Table, length: int, time: Column | None) -> None:
        """`time` is the table's own column of times, which may be written as numbers."""
        self._table, self._length, self._time = table, length, time
        self.notes: list[Diagnostic] = []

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
                return pl.Series(_known(column))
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
        labels = _labels(column)
        passes = np.array([*(bool(test(fold(name))) for name in labels.names), np.nan])
        return pl.Series(passes[labels.codes], nan_to_null=True) == 1

    def _like(self, column: Column, patterns: tuple[ast.Expr, ...]) -> pl.Series:
        texts = [fold(pattern.text) for pattern in patterns if isinstance(pattern, ast.Text)]
        if len(texts) < len(patterns):
            raise error("a pattern is a quoted text", patterns[0].span, _HELP)
        matches = self._texts(column, matcher(texts).match)
        if self._length and not matches.any():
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
            if isinstance(other, ast.Text) and not _holds_times(columns[0], other):
                return self._equals_text(columns[0], left, right, other) ^ (word == "!=")
            if len(columns) == 2 and any(column.kind() is Type.TEXT for column in columns):
                both = cells.merge_labels([_labels(column) for column in columns])
                first, second = (pl.Series(labels.codes).replace(-1, None) for labels in both)
                return compare(first, second)  # type: ignore[no-any-return]
        if digits := self._long_numbers(left, right):
            return compare(*digits)  # type: ignore[no-any-return]
        # A quoted time with no offset is meant on the log's own clock.
        as_written = any(
            isinstance(node, ast.Text) and self._literal(node).offset is None
            for side in (left, right)
            for node in _terms(side)
        )
        timed = self._timed(left, right)
        a, b = self._term(left, as_written, timed), self._term(right, as_written, timed)
        if a.is_time != b.is_time:
            raise error("this compares a time or a duration with a number", left.span, _NUMBERS_HELP)
        gap = np.broadcast_to(a.values - b.values, self._length)
        if not a.is_time:
            close = np.isclose(a.values, b.values, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
            whole = (a.values == np.floor(a.values)) & (b.values == np.floor(b.values))
            gap = np.where(close & ~whole, 0, gap)
        if a.days or b.days:
            (a_least, a_greatest), (b_least, b_greatest) = a.range, b.range
            apart = np.minimum(a_greatest - b_least, 0) + np.maximum(a_least - b_greatest, 0)
            gap = np.where((a_least < a_greatest) | (b_least < b_greatest), apart, gap)
        return pl.Series(np.where(np.isfinite(gap), compare(gap, 0), np.nan), nan_to_null=True) == 1

    def _timed(self, left: ast.Expr, right: ast.Expr) -> Collection[str]:
        """The columns to read as times: those of dates, and one or two more if the comparison needs them.

        Those may be empty, have a slip in them, or be written as numbers.
        """
        nodes = {column_name(node): node for side in (left, right) for node in _terms(side)}
        columns = {name: column for name, node in nodes.items() if name and (column := self._column(node))}
        dated = {name for name, column in columns.items() if column.kind() is Type.TIME}
        others = [name for name in columns if name not in dated]
        own = {name for name in others if self._is_own_time(columns[name])}
        choices = [dated.union(more) for count in range(3) for more in combinations(others, count)]
        for timed in sorted(choices, key=lambda choice: not own <= choice):
            if (kind := _type(left, timed)) and kind is _type(right, timed):
                return timed
        return dated

    def _is_own_time(self, column: Column) -> bool:
        time = self._time
        if time is None or not time.sheet.form.date_format:
            return False
        return column.sheet is time.sheet and column.place == time.place

    def _long_numbers(self, *sides: ast.Expr) -> list[pl.Series] | None:
        """Each side as integers, if both are whole columns or constants, and some are too long for floats."""
        if not all(column_name(side) or isinstance(side, ast.Number) for side in sides):
            return None
        columns = [self._column(side) for side in sides]
        texts = [
            column.coded() if column else Coded(np.zeros(self._length, np.int8), pl.Series([side.span.text]))
            for side, column in zip(sides, columns, strict=True)
        ]
        if not any((text.values.str.len_bytes() > _FLOAT_DIGITS).any() for text in texts):
            return None
        numbers = []
        for text, column in zip(texts, columns, strict=True):
            whole = text.values.str.strip_chars().cast(pl.Int128, strict=False)
            # The first value rules out most columns, such as those of times, at little cost.
            for part in (text.values.head(1), text.values):
                missing = _are_missing(part, column, NO_VALUE) if column else np.zeros(1, np.bool_)
                if (whole.head(len(part)).is_null().to_numpy() & ~missing).any():
                    return None
            rows = np.where(text.spread(missing, True), -1, text.codes)
            numbers.append(whole.gather(pl.Series(rows).replace(-1, None)))
        return numbers

    def _equals_text(self, column: Column, left: ast.Expr, right: ast.Expr, text: ast.Text) -> pl.Series:
        """A date is compared as one with the cells that are dates, even if others hold words such as `pending`."""
        if not _is_date(text):
            return self._is_text(column, text)
        coded = column.coded()
        stamped = stamps.parse(coded.values, column.sheet.form.date_format).local != times.NO_TIME
        if not (dated := coded.spread(stamped, False)).any():
            return self._is_text(column, text)
        dates = Filter(self._table.take(np.where(dated, np.arange(self._length), -1)), self._length, None)
        return dates._compare("=", left, right).zip_with(
            pl.Series(dated), self._texts(column, lambda _: False)
        )

    def _is_text(self, column: Column, text: ast.Text) -> pl.Series:
        equal = self._texts(column, fold(text.text).__eq__)
        if self._length and not equal.any():
            message = f"column `{column.name}` of {self._table.name} never has this value"
            advice = suggest(text.text, column.labels().names[:10_000])
            if _are_missing(pl.Series([text.text]), column, NO_TEXT)[0]:
                message = "this text stands for a missing value, and a comparison with one leaves its row out"
                advice = "ask for a value with `known(COLUMN)`"
            self.notes.append(Diagnostic(message, text.span, advice, "warning"))
        return equal

    def _literal(self, node: ast.Text) -> times.Times:
        form = next(iter(self._table)).sheet.form
        time = times.literal(node.text, form.date_format, form.timezone, node.span)
        is_bare = time.clock is Clock.TIMESTAMPS and time.local()[0] % DAY == 0 and ":" not in node.text
        return replace(time, bare=np.ones(1, np.bool_) if is_bare else None)

    def _term(self, node: ast.Expr, as_written: bool, timed: Collection[str]) -> _Term:
        if column := self._column(node):
            if column_name(node) in timed:
                return _Term.of(column.times(), as_written)
            values = column.numbers()
            return _Term(values, False, values)
        match node:
            case ast.Number(value=value) | ast.Duration(microseconds=value):
                constant = np.float64(value)
                return _Term(constant, isinstance(node, ast.Duration), constant)
            case ast.Text():
                return _Term.of(self._literal(node), as_written)
            case ast.Operation(operator="-", operands=(operand,)):
                a = self._term(operand, as_written, timed)
                return _Term(-a.values, a.is_time, -a.local, a.days and (-a.days[1], -a.days[0]))
            case ast.Call(name=ast.Name(text="abs"), arguments=(operand,)):
                a = self._term(operand, as_written, timed)
                least, greatest = a.range
                days = a.days and (np.maximum(np.maximum(least, -greatest), 0), np.maximum(-least, greatest))
                return _Term(np.abs(a.values), a.is_time, np.abs(a.local), days)
            case ast.Operation(operator=word, operands=(left, right)) if word in _ARITHMETIC:
                a, b = self._term(left, as_written, timed), self._term(right, as_written, timed)
                if word in "+-" and a.is_time != b.is_time:
                    raise error("this mixes a time or a duration with a number", node.span, _NUMBERS_HELP)
                with np.errstate(all="ignore"):
                    return _arithmetic(word, a, b)
        raise error("this cannot stand in a row filter", node.span, _HELP)


def _arithmetic(word: str, a: _Term, b: _Term) -> _Term:
    """As in a norm, the range of a bare date passes through sums, differences and scaling by a constant."""
    apply = _ARITHMETIC[word]
    values, days = apply(a.values, b.values), None
    scales = (word in "*/" and not np.ndim(b.values)) or (word == "*" and not np.ndim(a.values))
    if (a.days or b.days) and (word in "+-" or scales):
        corners = [apply(x, y) for x in a.range for y in b.range]
        days = reduce(np.minimum, corners), reduce(np.maximum, corners)
    is_time = a.is_time != b.is_time if word == "/" else a.is_time or b.is_time
    local = values if a.local is a.values and b.local is b.values else apply(a.local, b.local)
    return _Term(values, is_time, local, days)
