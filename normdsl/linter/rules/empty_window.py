"""A window that can hold no step."""

from __future__ import annotations

from collections.abc import Iterator

from normdsl.diagnostics import Span
from normdsl.language import core
from normdsl.language.model import Clock, Norm, NormSet
from normdsl.language.syntax import ast
from normdsl.linter.finding import Finding

_WITH_WINDOWS = (core.Neighbour, core.Reach, core.Matched, core.Aggregate)


def find(norms: NormSet) -> Iterator[Finding]:
    rules = [*norms, *(claim.ban for claim in norms.claims)]
    whole = {norm.clock for norm in rules} - {None} == {Clock.WHOLE}
    for norm in rules:
        timed = (node for node in norm.nodes if isinstance(node, _WITH_WINDOWS))
        for window in dict.fromkeys(node.window for node in timed):
            if window.high is not None and window.low > window.high:
                advice = "its lower bound is above its upper bound: write `[low, high]`"
            elif whole and window.strict and window.high == 0:
                advice = "it leaves this step out, and on whole-number times no other step has the same time"
            else:
                continue
            yield Finding(
                "empty-window",
                f"a window of `{norm.name}` holds no step",
                _place(norms, norm, window),
                (norm,),
                advice,
            )


def _place(norms: NormSet, norm: Norm, window: core.Window) -> Span:
    """The window, if the norm itself spells it out, and else the norm."""
    rules = (
        declaration.rule
        for file in norms.files
        for declaration in file.declarations
        if isinstance(declaration, ast.Norm | ast.Claim) and declaration.name.span == norm.span
    )
    written = (getattr(expr, "window", None) for rule in rules for expr in ast.walk(rule.formula))
    bounds = window.low, window.high
    return next(
        (one.span for one in written if one and (_bound(one.low), _bound(one.high)) == bounds), norm.span
    )


def _bound(expr: ast.Expr | None) -> object:
    return expr.microseconds if isinstance(expr, ast.Duration) else getattr(expr, "value", None)
