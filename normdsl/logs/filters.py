"""The `where (...)` of a table: a formula over one row's columns, which is true, false or unknown at each row.

Connectives and tests of texts are worked out here, on Polars' nullable booleans, which follow Kleene's rules. What
reads numbers or times is left to `filter_terms`.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
import polars as pl

from normdsl.diagnostics import Diagnostic, error, suggest
from normdsl.language.core import Type
from normdsl.language.model import fold, matcher
from normdsl.language.syntax import ast
from normdsl.logs.cells import parsing, stamps, times
from normdsl.logs.cells.coded import Coded
from normdsl.logs.columns import Column
from normdsl.logs.filter_cells import are_missing, known, known_labels
from normdsl.logs.filter_terms import HELP, RowTerms, column_name, column_of, out_of_place
from normdsl.logs.missing import NO_TEXT, NO_VALUE
from normdsl.logs.tables import Table

_COMPARISONS: dict[str, Callable[[pl.Series, pl.Series], pl.Series]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# A float holds every whole number of so many digits.
_FLOAT_DIGITS = 15
_CONNECTIVES = ("not", "and", "or", "->", "<->")


def columns_in(node: ast.Expr) -> Iterator[str]:
    return filter(None, map(column_name, ast.walk(node)))


def _is_formula(node: ast.Expr) -> bool:
    """Whether an expression is true or false whatever the columns hold."""
    match node:
        case ast.Name(text="true" | "false") | ast.Call(name=ast.Name(text="known" | "prime")):
            return True
        case ast.Operation(operator="if", operands=(_, then, otherwise)):
            return _is_formula(then) or _is_formula(otherwise)
        case ast.Operation(operator=word):
            return word in (*_CONNECTIVES, *_COMPARISONS, "in", "like")
    return False


def _holds_times(column: Column, text: ast.Text) -> bool:
    """Whether a column that is tested for a text has dates, or numbers that its date format makes dates of."""
    if (kind := column.kind()) is Type.NUMBER and column.sheet.form.date_format:
        return _is_date(text)
    return kind is Type.TIME


def _is_date(text: ast.Text) -> bool:
    return re.match(stamps.DATE, text.text.strip().lower()) is not None


class Filter:
    """A column is read as what it is compared with: a number, a text, a time, or a bool where it stands alone."""

    def __init__(self, table: Table, length: int, time: Column | None) -> None:
        """`time` is the table's own column of times, which may be written as numbers."""
        self._table, self._length, self._time = table, length, time
        self._holidays: tuple[int, ...] = ()
        self.notes: list[Diagnostic] = []

    def truth(self, node: ast.Expr) -> pl.Series:
        """True, false or null for each row."""
        if column := self._column(node):
            return pl.Series(column.bools(), nan_to_null=True) == 1
        match node:
            case ast.WithHolidays(formula=formula, holidays=holidays):
                self._holidays = holidays
                return self.truth(formula)
            case ast.Name(text=word):
                return pl.repeat(word == "true", self._length, eager=True)
            case ast.Operation(operator="and" | "or" as word, operands=operands):
                return reduce(operator.and_ if word == "and" else operator.or_, map(self.truth, operands))
            case ast.Operation(operator="not", operands=(operand,)):
                return ~self.truth(operand)
            case ast.Operation(operator="->", operands=(left, right)):
                return ~self.truth(left) | self.truth(right)
            case ast.Operation(operator="<->", operands=(left, right)):
                return self.truth(left) == self.truth(right)
            case ast.Operation(operator="if", operands=(condition, then, otherwise)):
                holds = self.truth(condition)
                return (~holds | self.truth(then)) & (holds | self.truth(otherwise))
            case ast.Call(name=ast.Name(text="known"), arguments=(operand,)):
                return self._known(operand)
            case ast.Call(name=ast.Name(text="prime"), arguments=(operand,)):
                return self._terms().prime(operand)
            case ast.Operation(operator="in", operands=(left, ast.SetOf(items=items))) if items:
                return reduce(operator.or_, (self._compare("=", left, item) for item in items))
            case ast.Operation(operator="like", operands=(left, right)):
                return self._like(left, right.items if isinstance(right, ast.SetOf) else (right,))
            case ast.Operation(operator=word, operands=(left, right)) if word in _COMPARISONS:
                return self._compare(word, left, right)
        raise out_of_place(node)

    def _column(self, node: ast.Expr) -> Column | None:
        return column_of(self._table, node)

    def _terms(self) -> RowTerms:
        return RowTerms(self._table, self._length, self._time, self._holidays, self.truth)

    def _by_branch(self, term: ast.Expr, test: Callable[[ast.Expr], pl.Series]) -> pl.Series | None:
        """A test of an `if`'s chosen branch, so that each is read in its own way. None for any other term."""
        if not isinstance(term, ast.Operation) or term.operator != "if" or _is_formula(term):
            return None
        condition, then, otherwise = term.operands
        holds = self.truth(condition)
        return pl.select(pl.when(holds).then(test(then)).when(~holds).then(test(otherwise))).to_series()

    def _known(self, operand: ast.Expr) -> pl.Series:
        if (chosen := self._by_branch(operand, self._known)) is not None:
            return chosen.fill_null(False)
        if isinstance(operand, ast.Text):
            return pl.repeat(True, self._length, eager=True)
        if column := self._column(operand):
            return pl.Series(known(column))
        return self.truth(operand).is_not_null() if _is_formula(operand) else self._terms().known(operand)

    def _texts(self, column: Column, test: Callable[[str], object]) -> pl.Series:
        labels = known_labels(column)
        passes = np.array([*(bool(test(fold(name))) for name in labels.names), np.nan])
        return pl.Series(passes[labels.codes], nan_to_null=True) == 1

    def _like(self, subject: ast.Expr, patterns: tuple[ast.Expr, ...]) -> pl.Series:
        if (chosen := self._by_branch(subject, lambda branch: self._like(branch, patterns))) is not None:
            return chosen
        texts = [fold(pattern.text) for pattern in patterns if isinstance(pattern, ast.Text)]
        if len(texts) < len(patterns):
            raise error("a pattern is a quoted text", patterns[0].span, HELP)
        if isinstance(subject, ast.Text):
            return pl.repeat(bool(matcher(texts).match(fold(subject.text))), self._length, eager=True)
        if (column := self._column(subject)) is None:
            raise out_of_place(subject)
        matches = self._texts(column, matcher(texts).match)
        if self._length and not matches.any():
            message = f"no text in column `{column.name}` of {self._table.name} matches this"
            advice = "a pattern matches a whole text, and `*` is any run of characters"
            self.notes.append(Diagnostic(message, patterns[0].span, advice, "warning"))
        return matches

    def _compare(self, word: str, left: ast.Expr, right: ast.Expr) -> pl.Series:
        if (chosen := self._by_branch(left, lambda branch: self._compare(word, branch, right))) is not None:
            return chosen
        if (chosen := self._by_branch(right, partial(self._compare, word, left))) is not None:
            return chosen
        if word in ("=", "!=") and (equal := self._equal_as_bools_or_texts(left, right)) is not None:
            return equal if word == "=" else ~equal
        if digits := self._long_numbers(left, right):
            return _COMPARISONS[word](*digits)
        return self._terms().compare(word, left, right)

    def _equal_as_bools_or_texts(self, left: ast.Expr, right: ast.Expr) -> pl.Series | None:
        """Where two sides are equal, or None if they are to be read as numbers or times."""
        columns = [column for side in (left, right) if (column := self._column(side))]
        if (
            isinstance(left, ast.Text)
            and isinstance(right, ast.Text)
            and not (_is_date(left) and _is_date(right))
        ):
            return pl.repeat(fold(left.text) == fold(right.text), self._length, eager=True)
        other = right if column_name(left) else left
        if columns and isinstance(other, ast.Text) and not _holds_times(columns[0], other):
            return self._equals_text(columns[0], left, right, other)
        kinds = {column.kind() for column in columns} if len(columns) == 2 else set()
        if Type.TEXT in kinds:
            both = parsing.merge_labels([known_labels(column) for column in columns])
            first, second = (pl.Series(labels.codes).replace(-1, None) for labels in both)
            return first == second
        if _is_formula(left) or _is_formula(right) or kinds == {Type.BOOL}:
            return self.truth(left) == self.truth(right)
        return None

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
                missing = are_missing(part, column, NO_VALUE) if column else np.zeros(1, np.bool_)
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
            if are_missing(pl.Series([text.text]), column, NO_TEXT)[0]:
                message = "this text stands for a missing value, and a comparison with one leaves its row out"
                advice = "ask for a value with `known(COLUMN)`"
            self.notes.append(Diagnostic(message, text.span, advice, "warning"))
        return equal
