"""A norm with one change made to each of its formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from normdsl.language import core
from normdsl.language.model import Chain, Defeater, Norm


def rewritten(norm: Norm, rewrite: Callable[[core.Node], core.Node]) -> Norm:
    return replace(
        norm,
        condition=rewrite(norm.condition),
        requirement=rewrite(norm.requirement),
        unless=rewrite(norm.unless),
        otherwise=rewrite(norm.otherwise),
        every=norm.every
        and replace(norm.every, start=rewrite(norm.every.start), stop=rewrite(norm.every.stop)),
        chain=norm.chain and _chain(norm.chain, rewrite),
    )


def _chain(chain: Chain, rewrite: Callable[[core.Node], core.Node]) -> Chain:
    defeaters = (
        Defeater(rewrite(condition), instead and rewrite(instead)) for condition, instead in chain.defeaters
    )
    return Chain(rewrite(chain.requirement), tuple(defeaters))
