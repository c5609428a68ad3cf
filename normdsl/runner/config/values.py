"""From the syntax of a setting to the plain value that pydantic reads."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from normdsl.diagnostics import Diagnostic, InputError, error
from normdsl.language.operators import OPERATORS, finite
from normdsl.language.syntax import ast
from normdsl.runner.config.base import Mixture, Quoted
from normdsl.runner.config.selection import BareName
from normdsl.runner.config.settings import items_of, without_repeats

_CONSTANTS = {"true": True, "false": False, "pi": math.pi}


def dotted_name(reference: ast.Dotted) -> str:
    return ".".join(part.text for part in reference.parts)


def references(tree: ast.Expr) -> Iterator[ast.Dotted]:
    """Each `STAGE.RESULT` in a value. A `where` formula has none: its dotted names are a log's."""
    if isinstance(tree, ast.Dotted):
        yield tree
    for inner in (*operands_of(tree), *(item for key, item in items_of(tree) if key.text != "where")):
        yield from references(inner)


def operands_of(tree: ast.Expr) -> tuple[ast.Expr, ...]:
    match tree:
        case ast.Operation(operands=inner) | ast.Call(arguments=inner) | ast.ListOf(items=inner):
            return inner
    return ()


def worked_out(tree: ast.Expr, number: Callable[[ast.Expr], float | None]) -> ast.Expr:
    """The tree with its constant arithmetic done. `number` gives the value of any part that it knows."""
    if (known := number(tree)) is not None:
        return ast.Number(tree.span, known)
    if not isinstance(tree, ast.Operation | ast.Call):
        return tree
    inner = tuple(worked_out(operand, number) for operand in operands_of(tree))
    numbers = [constant for operand in inner if (constant := _constant(operand)) is not None]
    scalar = _scalar(tree)
    if scalar is None or len(numbers) < len(inner):
        return (
            replace(tree, operands=inner)
            if isinstance(tree, ast.Operation)
            else replace(tree, arguments=inner)
        )
    if (value := finite(scalar, *numbers)) is None:
        raise error("this arithmetic has no finite result", tree.span)
    return ast.Number(tree.span, value)


def _scalar(tree: ast.Operation | ast.Call) -> Callable[..., float] | None:
    """The function that gives an operation's value, if it is arithmetic."""
    match tree:
        case ast.Operation(operator="-", operands=(_,)):
            return operator.neg
        case ast.Operation(operator=symbol) if symbol in OPERATORS:
            return OPERATORS[symbol].scalar
        case ast.Call() if function := tree.function:
            return function.scalar
    return None


def _constant(tree: ast.Expr) -> float | None:
    if isinstance(tree, ast.Number):
        return tree.value
    return math.pi if isinstance(tree, ast.Name) and tree.text == "pi" else None


@dataclass(frozen=True)
class ValueReader:
    """Reads values, given the working folder and the results of earlier stages by their dotted names.

    Before anything has run, `results` is None, and a value that depends on one reads as None. So does a
    key's value that cannot be read, which is kept in `failures`.
    """

    folder: Path
    results: Mapping[str, Any] | None = None
    failures: dict[ast.Expr, InputError] = field(default_factory=dict)

    def value(self, tree: ast.Expr) -> Any:
        match tree:
            case ast.Number():
                return tree.value
            case ast.Duration():
                return timedelta(microseconds=tree.microseconds)
            case ast.Name(text=text) if text in _CONSTANTS:
                return _CONSTANTS[text]
            case ast.Name():
                word = BareName(tree.text)
                word.span = tree.span
                return word
            case ast.Text():
                quoted = Quoted(tree.text)
                quoted.folder = self.folder / Path(tree.span.source.name).parent
                return quoted
            case ast.ListOf():
                return [self.value(item) for item in tree.items]
            case ast.MapOf():
                return self._map(tree)
            case ast.Call(name=ast.Name(text="mixture")):
                if tree.arguments:
                    advice = "write `mixture(weights = [0.3, 0.7], means = [-6, 4], sds = 1)`"
                    raise error("a mixture's arguments need names", tree.arguments[0].span, advice)
                return self._map(tree)
        if self.results is None and any(references(tree)):
            return None
        if isinstance(tree, ast.Dotted):
            return self._result(tree)
        worked = worked_out(tree, self._number)
        return worked.value if isinstance(worked, ast.Number) else worked

    def _map(self, tree: ast.Expr) -> dict[str, Any]:
        problems: list[Diagnostic] = []
        items = without_repeats(items_of(tree), problems)
        if problems:
            raise InputError(*problems)
        return {key.text: item if key.text == "where" else self._value_of_key(item) for key, item in items}

    def _value_of_key(self, tree: ast.Expr) -> Any:
        try:
            return self.value(tree)
        except InputError as problem:
            self.failures[tree] = problem
            return None

    def is_incomplete(self, tree: ast.Expr) -> bool:
        """Whether some part of a value read as None."""
        parts = (*operands_of(tree), *(item for _, item in items_of(tree)))
        waiting = self.results is None and isinstance(tree, ast.Dotted)
        return waiting or tree in self.failures or any(map(self.is_incomplete, parts))

    def _result(self, reference: ast.Dotted) -> Any:
        name = dotted_name(reference)
        found = (self.results or {}).get(name)
        if found is None:
            raise error(f"the stage `{reference.parts[0].text}` gave no `{name}` in this run", reference.span)
        return found

    def _number(self, tree: ast.Expr) -> float | None:
        if not isinstance(tree, ast.Dotted):
            return None
        found = self._result(tree)
        if not isinstance(found, int | float):
            kind = "a mixture" if isinstance(found, Mixture) else "not a number"
            raise error(f"`{dotted_name(tree)}` is {kind}, so it cannot be used in arithmetic", tree.span)
        return found
