"""Actions that are recorded by date alone, of which nothing finer than a day can be learnt."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.language import core
from normdsl.language.core import DAY, HOUR, Node
from normdsl.language.model import Clock
from normdsl.learning.rules import Rule
from normdsl.learning.steps import Steps

_NEARLY_ALL = 0.9


def date_only_actions(steps: Steps) -> frozenset[Node]:
    """The actions whose times are often bare dates, or nearly always at midnight.

    In a log whose steps nearly all have one time of day, that is every action.
    """
    histories = steps.histories
    if histories.clock is not Clock.TIMESTAMPS:
        return frozenset()
    actions = [core.Action(name) for name in histories.actions]
    of_day = steps.evaluator.result(core.Now(True)) % DAY
    # A local midnight that is written in UTC moves by an hour in summer.
    apart = (of_day - np.quantile(of_day, 0.5, method="lower") + HOUR) % DAY
    if np.isin(apart, [0, HOUR, 2 * HOUR]).mean() >= _NEARLY_ALL and _days_apart(steps):
        return frozenset(actions)
    bare = steps.evaluator.nowhere if histories.bare is None else bits.pack(histories.bare)
    # In a log of steps, midnight may be one of the shifts.
    midnight = bits.pack(of_day == 0) if steps.events else steps.evaluator.nowhere

    def is_dated(done: bits.Bits) -> bool:
        size = bits.count(done)
        return bits.count(done & bare) > (1 - _NEARLY_ALL) * size or (
            bits.count(done & midnight) > _NEARLY_ALL * size
        )

    return frozenset(action for action in actions if is_dated(steps.true(action)))


def _days_apart(steps: Steps) -> bool:
    """Steps at 8, 9 and 10 o'clock are not one time of day that has moved."""
    gaps = steps.gaps()
    return bool(np.isin(gaps, [HOUR, 2 * HOUR]).sum() <= (1 - _NEARLY_ALL) * len(gaps))


def within_resolution(rules: Iterable[Rule], dated: Collection[Node]) -> list[Rule]:
    """Less the rules that read the hour, or measure parts of a day, for an action that has only dates."""

    def is_too_fine(rule: Rule) -> bool:
        nodes = list(core.walk(rule.target, *rule.parts, rule.requirement))
        return any(node in dated for node in nodes) and any(map(_reads_the_clock, nodes))

    return [rule for rule in rules if not (dated and is_too_fine(rule))]


def _reads_the_clock(node: Node) -> bool:
    if isinstance(node, core.Reach | core.Neighbour | core.Aggregate) and node.window.days is None:
        return bool(node.window.low % DAY or (node.window.high or 0) % DAY)
    return isinstance(node, core.Hour)
