"""Durations as numbers of steps, for a game whose steps are a `tick` apart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.language.model import Clock, Norm
from normdsl.language.rewrite import rewritten
from normdsl.language.world import World
from normdsl.solver.footprint import footprint, joint


def norm_in_steps(norm: Norm, tick: int) -> Norm | None:
    """The same norm on whole-number times, or None if it reads the clock or the calendar."""
    if norm.every or not _only_has_windows(norm.formulas):
        return None
    return replace(rewritten(norm, partial(_in_steps, tick)), clock=Clock.WHOLE)


def world_in_steps(world: World, tick: int) -> World | None:
    """As `norm_in_steps`, but for the payoffs, which the linter does not read."""
    world, convert = replace(world, payoffs=()), partial(_in_steps, tick)
    if not _only_has_windows(world.formulas):
        return None
    return replace(
        world,
        states=tuple(replace(state, next=state.next and convert(state.next)) for state in world.states),
        permissions=tuple(replace(one, condition=convert(one.condition)) for one in world.permissions),
        clock=Clock.WHOLE,
    )


def _only_has_windows(formulas: Iterable[Node]) -> bool:
    parts = list(formulas)
    reads = joint(map(footprint, parts))
    dated = any(window.days for window in reads.windows) or any(
        one.type is core.Type.TIME for one in reads.states
    )
    return not dated and not any(part.contains([core.Now]) for part in parts)


def _in_steps(tick: int, node: Node) -> Node:
    def converted(window: Window) -> Window:
        high = None if window.high is None else window.high // tick
        return replace(window, low=-(-window.low // tick), high=high)

    match node := node.map(partial(_in_steps, tick)):
        case core.Neighbour(window, operand):
            return core.Neighbour(converted(window), operand)
        case core.Reach(window, through, goal):
            return core.Reach(converted(window), through, goal)
        case core.Matched(window, trigger, reply):
            return core.Matched(converted(window), trigger, reply)
        case core.Aggregate(function, window, operand, where):
            return core.Aggregate(function, converted(window), operand, where)
    return node
