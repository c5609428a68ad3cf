"""A norm with one change made to each of its formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from normdsl.language import core
from normdsl.language.model import Norm


def rewritten(norm: Norm, rewrite: Callable[[core.Node], core.Node]) -> Norm:
    return replace(
        norm,
        condition=rewrite(norm.condition),
        requirement=rewrite(norm.requirement),
        unless=rewrite(norm.unless),
        otherwise=rewrite(norm.otherwise),
        every=norm.every
        and replace(norm.every, start=rewrite(norm.every.start), stop=rewrite(norm.every.stop)),
    )
