"""`expect`: a comparison of statistics of metrics over the repeats of a sweep's cell."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from normdsl.diagnostics import InputError, error, listed, suggest
from normdsl.language.core import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE
from normdsl.language.syntax import ast
from normdsl.runner.config.values import dotted_name, operands_of, worked_out

STATISTICS: Mapping[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}

Metrics = Mapping[str, float | None]


@dataclass(frozen=True)
class Comparison:
    """A side has no value, and the comparison fails, if any repeat lacks one of its metrics."""

    left: float | None
    right: float | None
    holds: bool


def check_form(tree: ast.Expr) -> None:
    """Refuse a side that is not arithmetic on numbers and statistics."""
    match tree:
        case ast.Number():
            pass
        case ast.Operation():
            for operand in tree.operands:
                check_form(operand)
        case ast.Call() if tree.function:
            for argument in tree.arguments:
                check_form(argument)
        case ast.Call(name=name) if name.text not in STATISTICS:
            advice = suggest(name.text, STATISTICS, f"choose from {listed(STATISTICS)}")
            raise error(f"there is no statistic `{name.text}`", name.span, advice)
        case ast.Call(arguments=(ast.Dotted(),), keywords=()):
            pass
        case ast.Call():
            raise error(f"`{tree.name.text}` takes one metric, written STAGE.METRIC", tree.span)
        case ast.Dotted():
            advice = f"write `median({tree.span.text})`, or `min`, `max` or `mean`"
            raise error(
                "a metric has a value for each repeat, so say which statistic is meant", tree.span, advice
            )
        case _:
            raise error("`expect` compares numbers and statistics such as `median(STAGE.METRIC)`", tree.span)


def compare(expect: ast.Expect, repeats: Sequence[Metrics]) -> Comparison:
    left, right = _side(expect.left, repeats), _side(expect.right, repeats)
    if left is None or right is None:
        return Comparison(left, right, False)
    whole = isinstance(left, int) and isinstance(right, int)
    equal = (
        left == right
        if whole
        else math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    )
    if expect.operator == "!=" or equal:
        return Comparison(left, right, not equal if expect.operator == "!=" else "=" in expect.operator)
    return Comparison(left, right, ("<" if left < right else ">") in expect.operator)


def _side(tree: ast.Expr, repeats: Sequence[Metrics]) -> float | None:
    def statistic(part: ast.Expr) -> float | None:
        if not isinstance(part, ast.Call) or not isinstance(metric := operands_of(part)[0], ast.Dotted):
            return None
        values = [value for metrics in repeats if (value := metrics.get(dotted_name(metric))) is not None]
        return STATISTICS[part.name.text](values) if values and len(values) == len(repeats) else None

    try:
        worked = worked_out(tree, statistic)
    except InputError:  # no finite result, as from a division by zero
        return None
    return worked.value if isinstance(worked, ast.Number) else None
