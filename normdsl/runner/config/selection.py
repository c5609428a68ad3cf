"""Lists of norms in a scenario: names, spaces, `+` and `sample(SPACE, n)`."""

from __future__ import annotations

import random

from normdsl.diagnostics import InputError, Span
from normdsl.language.model import Norm, NormSet
from normdsl.language.syntax import ast
from normdsl.runner.config.invalid import Invalid


class BareName(str):
    """A bare name in a scenario, which knows where it stands."""

    span: Span


def select_norms(value: object, scope: NormSet, seed: str) -> tuple[Norm, ...]:
    """The norms in order, each once. A sample leaves out the norms that are listed before it."""
    chosen: dict[str, Norm] = {}
    _add(value, scope, random.Random(seed), chosen)
    return tuple(chosen.values())


def _add(value: object, scope: NormSet, draws: random.Random, chosen: dict[str, Norm]) -> None:
    match value:
        case (
            ((list() | tuple()) as items)
            | ast.ListOf(items=items)
            | ast.SetOf(items=items)
            | ast.Operation(operator="+", operands=items)
        ):
            for item in items:
                _add(item, scope, draws, chosen)
        case (str() as name) | ast.Name(text=name) | ast.Text(text=name):
            try:
                chosen.update({norm.name: norm for norm in scope.select(name)})
            except InputError as problem:
                found = problem.diagnostics[0]
                advice = found.help if scope.known else "define norms in this file, or `import` them"
                raise Invalid(found.message, help=advice, span=getattr(value, "span", None)) from None
        case ast.Call(
            name=ast.Name(text="sample"), arguments=(space, ast.Number(value=int(count))), keywords=()
        ):
            pool: dict[str, Norm] = {}
            _add(space, scope, draws, pool)
            names = [name for name in pool if name not in chosen]
            if not 0 <= count <= len(names):
                raise Invalid(f"cannot draw {count} norms from {len(names)}", span=value.span)
            drawn = set(draws.sample(names, count))
            chosen.update({name: pool[name] for name in names if name in drawn})
        case _:
            advice = "write a list such as `[N1, N2]`, a space, or `sample(SPACE, 6)`; `+` joins them"
            raise Invalid("these are not norms", help=advice, span=getattr(value, "span", None))
