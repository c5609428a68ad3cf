"""The steps that a search looks at, and counts over them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import polars as pl

from normdsl.audit.censoring import Cutoff, cutoff
from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Indices
from normdsl.evaluate.batch.evaluator import Evaluator
from normdsl.evaluate.batch.timeline import NARROW
from normdsl.language import core
from normdsl.language.core import Node, Window
from normdsl.language.model import Vocabulary, fold
from normdsl.logs.histories import Histories

MOST_ROLES = 12
FEWEST_AGENTS_TO_HOLD_OUT = 5

_ODD_STEPS, _OFTEN_CHANGED = 0.02, 0.05
# This many 64-bit words fit in the processor's cache.
_WORDS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Steps:
    """The steps `within` a log.

    It is a log of `events` if nearly every step is one action. `roles` are the commonest ones. Each of the
    `strata` has a base rate of its own: they are the roles, unless those only say who carried out an event.
    The `real` steps are the log's own, and not ticks.
    """

    evaluator: Evaluator
    within: Bits
    events: bool
    roles: tuple[core.Role, ...]
    strata: Bits
    real: Bits
    _closed: dict[Cutoff, Bits] = field(default_factory=dict)

    @staticmethod
    def of(histories: Histories, vocabulary: Vocabulary) -> Steps:
        evaluator = Evaluator(histories)
        actions = np.bitwise_count(histories.action_bits).sum(axis=0, dtype=np.int16)
        long_form = histories.activity is not None and (histories.activity.codes >= 0).mean() > 1 - _ODD_STEPS
        events = bool((long_form and (actions > 1).mean() < _ODD_STEPS) or (actions != 1).mean() < _ODD_STEPS)
        roles = _common_roles(evaluator, vocabulary)
        strata = strata_of(evaluator, () if events and _roles_change(histories) else roles)
        return Steps(evaluator, evaluator.everywhere, events, roles, strata, evaluator.everywhere)

    @property
    def histories(self) -> Histories:
        return self.evaluator.histories

    def among(self, steps: Bits) -> Steps:
        """The same log, narrowed to those of its steps that are in this set too."""
        return replace(self, within=self.within & steps)

    def true(self, *formulas: Node) -> Bits:
        """Where all the formulas are true, in the whole log. The evaluator keeps each, but not their conjunction."""
        truths = (self.evaluator.truth(formula).true for formula in formulas)
        return reduce(np.bitwise_and, truths) if formulas else self.evaluator.everywhere

    def closed(self, *formulas: Node) -> Bits:
        """Where the formulas' windows have closed by the log's end. No rate counts the other steps."""
        if (limit := cutoff(formulas, self.histories)) not in self._closed:
            closed = limit.closed(self.histories.time, self.histories.offset)
            self._closed[limit] = self.evaluator.everywhere if closed is None else closed
        return self._closed[limit]

    def gaps(self) -> Indices:
        """The times between one step of a history and the next."""
        return np.delete(np.diff(self.histories.time), self.histories.starts[1:-1] - 1)

    def reach(self, windows: Sequence[Window], through: Bits | None, goal: Bits) -> list[Bits]:
        """`Timeline.reach` for windows from 0 that differ only in length, with one scan for all the wide ones."""
        timeline, shape = self.evaluator.timeline(), windows[0]
        if sum(window.high is None or window.high > NARROW for window in windows) < 2:
            return [timeline.reach(window, through, goal) for window in windows]
        ever = timeline.reach(replace(shape, high=None), through, goal)
        # Each goal is the nearest for a run of steps. Beyond the outermost, `ever` is false and any time will do.
        axis, goals = timeline.axis, bits.steps_of(goal)
        runs = np.diff(goals + (shape.strict != shape.forward), prepend=0, append=len(axis))
        nearest = np.repeat(np.insert(axis[goals], len(goals) if shape.forward else 0, 0), runs)
        wait = nearest - axis if shape.forward else axis - nearest
        return [ever if window.high is None else ever & bits.pack(wait <= window.high) for window in windows]

    def held_out(self, share: float, seed: int) -> pl.Series:
        """The agents to test on: a random `share` of each role's, or none if the log has too few agents."""
        histories = self.histories
        count = len(histories.agents)
        if count < FEWEST_AGENTS_TO_HOLD_OUT:
            return histories.agents.clear()
        order = np.random.default_rng(seed).permutation(histories.agents.cast(str).arg_sort().to_numpy())
        if histories.roles is not None:
            names = np.array([*map(fold, histories.roles.names), ""])
            order = order[np.argsort(names[histories.roles.codes[histories.starts[order]]], kind="stable")]
        chosen = np.empty(count, dtype=np.bool_)
        chosen[order] = np.diff(np.floor(np.arange(count + 1) * share + 1e-9)) > 0
        return histories.agents.filter(chosen)

    def of_agents(self, agents: pl.Series) -> Bits:
        """All the steps of these agents."""
        chosen = self.histories.agents.is_in(agents.implode()).to_numpy()
        return bits.pack(np.repeat(chosen, np.diff(self.histories.starts)))


def overlaps(rows: Bits, masks: Bits) -> Indices:
    """How many steps each row shares with each mask: a matrix product of bit sets, done in blocks."""
    counts = np.empty((len(rows), len(masks)), dtype=np.int64)
    # Narrow sums are quicker.
    total = np.uint16 if 64 * masks.shape[1] < 2**16 else np.uint32
    wide = max(1, _WORDS_AT_ONCE // masks.shape[1])
    for left in range(0, len(masks), wide):
        some = masks[left : left + wide]
        tall = max(1, _WORDS_AT_ONCE // some.size)
        for top in range(0, len(rows), tall):
            shared = np.bitwise_count(rows[top : top + tall, None] & some)
            counts[top : top + tall, left : left + wide] = shared.sum(axis=2, dtype=total)
    return counts


def union(rows: Iterable[Bits], like: Bits) -> Bits:
    return reduce(np.bitwise_or, rows, np.zeros_like(like))


def strata_of(evaluator: Evaluator, roles: Sequence[Node]) -> Bits:
    """The steps of each role, and the rest."""
    rows = [evaluator.truth(role).true for role in roles]
    rest = reduce(np.bitwise_xor, rows, evaluator.everywhere)
    return np.array([*rows, rest] if rest.any() else rows)


def _common_roles(evaluator: Evaluator, vocabulary: Vocabulary) -> tuple[core.Role, ...]:
    lowest = [core.Role(names) for names in vocabulary.roles.values() if len(names) == 1]
    sizes = {role: bits.count(evaluator.truth(role).true) for role in lowest}
    common = sorted((role for role in lowest if sizes[role]), key=lambda role: (-sizes[role], role.names))
    return tuple(role for role in common[:MOST_ROLES] if sizes[role] < evaluator.size)


def _roles_change(histories: Histories) -> bool:
    """Whether the role changes so often within a history that it belongs to the event, not to the agent."""
    if histories.roles is None:
        return False
    changes = np.diff(histories.roles.codes) != 0
    changes[histories.starts[1:-1] - 1] = False
    return bool(changes.sum() > _OFTEN_CHANGED * len(histories))
