"""States that are drawn afresh for each agent at each step, as further lines of a world."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from normdsl.language import core
from normdsl.language.core import Type
from normdsl.language.model import StateDecl, fold
from normdsl.language.world import World, WorldState

Values = Sequence[bool | float | str]
"""A bool's chance by itself, or equally likely values."""


def with_drawn_states(world: World | None, states: Mapping[StateDecl, Values]) -> World | None:
    if not states:
        return world
    # The sites of a world's own draws count up from 0.
    drawn = [
        WorldState(
            state.name,
            False,
            _draw(-2 * k - 1, state, values),
            None,
            _draw(-2 * k - 2, state, values),
            state.span,
            None,
        )
        for k, (state, values) in enumerate(states.items())
    ]
    texts = [value for values in states.values() for value in values if isinstance(value, str)]
    world = world or World("a", (), (), (), (), drawn[0].span, None, None)
    spellings = {fold(text): text for text in reversed(texts)} | dict(world.spellings)
    return replace(world, states=(*world.states, *drawn), spellings=tuple(spellings.items()))


def _draw(site: int, state: StateDecl, values: Values) -> core.Node:
    if state.type is Type.BOOL:
        chance = sum(map(float, values)) / len(values)
        return core.Chance(site, core.Const(chance, Type.NUMBER))
    options = (core.Const(fold(value) if isinstance(value, str) else value, state.type) for value in values)
    return core.Pick(site, tuple(options))
