"""Deadlines that any one of several actions can meet: "Send or Pay follows Fine".

Any two actions together follow a trigger more often than one alone, so that is no evidence. An action counts as an
alternative only if it *stands in* for the others: where they fail to follow, it follows clearly more often than
where they do, and than it would without the trigger. A set is grown by that test, in greedy forward selection.
The search then treats its disjunction like any other action.

The tests are Bayes factors for two rates against one, on a fixed sample of steps. For each window and action, a row of
packed bits says at which of those steps the action follows. An action or a window is given by its place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from normdsl.evaluate.batch import bits
from normdsl.evaluate.batch.bits import Bits, Flags, Floats, Indices
from normdsl.language import build, core
from normdsl.language.core import Node, Window
from normdsl.learning.counting import PROMISING
from normdsl.learning.evidence import log_bayes_factor
from normdsl.learning.rules import Rule, RuleKind, actions_in, disjuncts
from normdsl.learning.settings import FEWEST_OCCASIONS, LearnOptions
from normdsl.learning.steps import Steps

# A sample of so many steps is enough.
_MOST_SAMPLED = 2_000
# An action rules out another if that one is so many times as likely without it.
_EXCLUSIVE = 3


class _Follows(NamedTuple):
    """At some steps, as bits: which actions follow, by window and action; and which windows have closed."""

    met: Bits
    closed: Bits

    def split(self, members: Sequence[int]) -> tuple[Bits, Bits]:
        """By window, the steps that none of these actions follows, and those that one does."""
        some = np.bitwise_or.reduce(self.met[:, members], axis=1)
        return self.closed & ~some, self.closed & some

    def rate(self, members: Sequence[int]) -> Floats:
        """By window, how often one of these actions follows."""
        return _count(self.split(members)[1]) / np.maximum(_count(self.closed), 1)

    def counts(self, among: Bits) -> tuple[Indices, Indices]:
        """By window and action, how many of these steps the action follows; and how many they are."""
        return _count(self.met & among[:, None]), _count(among[:, None])


@dataclass(frozen=True)
class _Trigger:
    """What follows the steps at which a trigger holds, and what follows the others."""

    here: _Follows
    elsewhere: _Follows
    least: float

    @cached_property
    def brings_on(self) -> Flags:
        """By window and action, whether the action follows the trigger more often than other steps."""
        here, elsewhere = (side.counts(side.closed) for side in (self.here, self.elsewhere))
        return _above(here, elsewhere, 0) > 0

    def calls_for(self, members: Sequence[int]) -> Floats:
        """By window and action, the evidence that the trigger brings it on where none of the members follows."""
        here, elsewhere = (side.counts(side.split(members)[0]) for side in (self.here, self.elsewhere))
        return _above(here, elsewhere, self.least)

    def stands_in(self, members: Sequence[int]) -> Floats:
        """The same, if the action is also that much rarer where a member does follow."""
        without, beside = map(self.here.counts, self.here.split(members))
        if not (evidence := _above(without, beside, self.least)).any():
            return evidence
        # A cause that moves two actions in opposite ways passes those tests, but neither of these.
        exclusive = without[0] * beside[1] >= _EXCLUSIVE * beside[0] * without[1]
        return np.minimum(evidence, self.calls_for(members)) * (exclusive | self.brings_on)

    def makes_up(self, action: int, members: Sequence[int], window: int) -> bool:
        """Whether another member follows more often where this action does not. It asks for no evidence beyond that."""
        without, beside = (
            met / np.maximum(size, 1) for met, size in map(self.here.counts, self.here.split([action]))
        )
        return bool((without - beside)[window, members].max() >= self.least)

    def is_only_late(self, action: int, window: int, longer: int) -> bool:
        """Whether the trigger still brings on an action in a longer window, where it did not follow in this one."""
        here, elsewhere = (
            side.counts(side.closed & ~side.met[window, action]) for side in (self.here, self.elsewhere)
        )
        return bool(_above(here, elsewhere, self.least)[longer, action])

    def is_choice(self, members: Sequence[int]) -> Flags:
        """By window, whether each member stands in for those before it, and the first is called for as well."""
        tests = [self.stands_in(members[:place])[:, members[place]] for place in range(1, len(members))]
        return np.asarray(np.all([self.calls_for(members[1:])[:, members[0]], *tests], axis=0))


def _above(ours: Sequence[Indices], theirs: Sequence[Indices], least: float) -> Floats:
    """The log Bayes factor for one rate, as two counts, above another; or 0 unless it is clearly so by `least`."""
    gap = ours[0] / np.maximum(ours[1], 1) - theirs[0] / np.maximum(theirs[1], 1)
    enough = (ours[0] >= FEWEST_OCCASIONS) & (gap > 0) & (gap >= least)
    evidence = log_bayes_factor(*ours, *theirs) if enough.any() else 0
    return np.where(enough & (evidence > PROMISING), evidence, 0.0)


class Alternatives:
    """Proposes and confirms such deadlines, beside the rules that were `found` for single actions."""

    def __init__(
        self,
        steps: Steps,
        actions: Sequence[Node],
        highs: Sequence[int | None],
        found: Sequence[Rule],
        settings: LearnOptions,
    ) -> None:
        self._steps, self._actions, self._highs = steps.among(steps.real), list(actions), list(highs)
        self._settings = settings
        self._found = found
        self._places = [bits.steps_of(steps.true(action)) for action in actions]
        self._closed = [steps.closed(_later(high, core.TRUE)) for high in highs]
        self._anywhere = self._sample(self._steps.within)
        self._usually = self._follows(self._anywhere)

    def proposals(self, promising: Iterable[tuple[Node, ...]]) -> dict[Node, list[Node]]:
        """Each disjunction of actions, with the triggers that may call for it. Those that add most come first.

        The conditions tried are every action, those of the deadlines that were found, and the `promising` ones.
        """
        found = (rule.parts for rule in self._found if rule.kind is RuleKind.DEADLINE)
        conditions = dict.fromkeys([*((action,) for action in self._actions), *found, *promising])
        sets = [(gain, members, parts) for parts in conditions for gain, members in self._sets(parts)]
        targets: dict[frozenset[int], Node] = {}
        triggers: dict[Node, dict[Node, None]] = defaultdict(dict)
        for _, members, parts in sorted(sets, key=lambda one: -one[0]):
            target = build.any_of(self._actions[member] for member in members)
            trigger = next(part for part in parts if not isinstance(part, core.Role))
            triggers[targets.setdefault(frozenset(members), target)][trigger] = None
        return {target: list(own) for target, own in triggers.items()}

    def replaced(self, rule: Rule) -> list[Rule] | None:
        """The rules of single actions that a disjunctive deadline explains. None if it does not hold itself.

        It must hold beyond the occasions of the deadlines that it does not explain: "A if ill" and "B if well"
        leave no choice.
        """
        members, window = [self._actions.index(one) for one in disjuncts(rule.target)], self._window(rule)
        replaced, taken = [], np.zeros_like(self._steps.within)
        for single in (one for one in self._found if one.target in disjuncts(rule.target) and one.reach):
            if single.kind is RuleKind.ONLY and self._is_read_backwards(rule, single):
                replaced.append(single)
            elif single.kind is RuleKind.DEADLINE and triggers_of(single.parts) & triggers_of(rule.parts):
                shared = replace(rule, parts=(*rule.parts, *single.parts))
                trigger, own = self._trigger(shared.parts), self._actions.index(single.target)
                makes_up = trigger.makes_up(own, members, window)
                if makes_up and not trigger.is_only_late(own, window, self._window(single)):
                    replaced.append(single)
                elif not (makes_up and self._is_better_kept(shared, single)):
                    taken |= self._steps.true(*single.parts)
        return replaced if self._trigger(rule.parts, less=taken).is_choice(members)[window] else None

    def _is_read_backwards(self, rule: Rule, precondition: Rule) -> bool:
        """Whether a precondition only mirrors the deadline: it names its trigger, and is kept less well."""
        assert precondition.reach
        return precondition.reach.goal in rule.parts and precondition.rate(self._steps) < rule.rate(
            self._steps
        )

    def _is_better_kept(self, rule: Rule, other: Rule) -> bool:
        ours, theirs = (list(map(np.array, one.counts(self._steps))) for one in (rule, other))
        return bool(_above(ours, theirs, 0))

    def _window(self, rule: Rule) -> int:
        assert rule.reach
        return self._highs.index(rule.reach.window.high)

    def _sets(self, parts: Sequence[Node]) -> Iterator[tuple[float, list[int]]]:
        """Sets of alternatives, each with how much more often it follows than elsewhere.

        A set starts with its commonest action, and is grown at the window in which the second best stands in for it.
        """
        trigger = self._trigger(parts)
        sizes = trigger.here.counts(trigger.here.closed)[0]
        others = np.array([action not in parts for action in self._actions])
        for lead in np.flatnonzero(trigger.calls_for([]).any(axis=0) & others).tolist():
            evidence = trigger.stands_in([lead]) * others
            members, window = [lead], int(evidence.max(axis=1).argmax())
            while evidence[window].any():
                members.append(int(evidence[window].argmax()))
                evidence = trigger.stands_in(members) * others
            if len(members) > 1 and sizes[window, lead] == sizes[window, members].max():
                rate, elsewhere = (side.rate(members) for side in (trigger.here, trigger.elsewhere))
                holds = trigger.is_choice(members) & self._settings.admits(rate, elsewhere)
                if holds.any():
                    yield (rate - elsewhere)[holds].max(), members

    def _trigger(self, parts: Sequence[Node], less: Bits | None = None) -> _Trigger:
        """A role's trigger is set against the same role elsewhere."""
        steps = self._steps
        holds = steps.true(*parts) & steps.within
        others = steps.true(*(part for part in parts if isinstance(part, core.Role))) & ~holds
        elsewhere = self._usually.closed & bits.pack(_at(others, self._anywhere))
        here = self._follows(self._sample(holds if less is None else holds & ~less))
        return _Trigger(here, _Follows(self._usually.met, elsewhere), self._settings.min_lift)

    @staticmethod
    def _sample(steps: Bits) -> Indices:
        places = bits.steps_of(steps)
        if len(places) <= _MOST_SAMPLED:
            return places
        return np.sort(np.random.default_rng(0).choice(places, _MOST_SAMPLED, replace=False))

    def _follows(self, sample: Indices) -> _Follows:
        time, starts = self._steps.histories.time, self._steps.histories.starts
        stops = starts[starts.searchsorted(sample, "right")]
        waits = np.full((len(self._actions), len(sample)), np.nan, dtype=np.float32)
        for row, places in zip(waits, self._places, strict=True):
            if len(places):
                nearest = places.take(places.searchsorted(sample, "right"), mode="clip")
                follows = (sample < nearest) & (nearest < stops)
                row[follows] = (time[nearest] - time[sample])[follows]
        highs = np.array([np.inf if high is None else high for high in self._highs], dtype=np.float32)
        closed = np.array([_at(row, sample) for row in self._closed])
        return _Follows(_packed(waits <= highs[:, None, None]), _packed(closed))


def triggers_of(condition: Sequence[Node]) -> set[Node]:
    """The action that sets a deadline off or, with none, the states or the start that do."""
    parts = [part for part in condition if not isinstance(part, core.Role)]
    return (
        actions_in(*parts) or {node for node in core.walk(*parts) if isinstance(node, core.State)} or {*parts}
    )


def _later(high: int | None, target: Node) -> Node:
    return build.sometime(Window(True, 0, high, True), target)


def _at(row: Bits, steps: Indices) -> Flags:
    return np.asarray(row.view(np.uint8)[steps >> 3] >> (steps & 7).astype(np.uint8) & 1, dtype=np.bool_)


def _packed(flags: Flags) -> Bits:
    """`bits.pack`, along the last axis."""
    packed = np.zeros((*flags.shape[:-1], (flags.shape[-1] + 63) // 64), dtype=np.uint64)
    packed.view(np.uint8)[..., : (flags.shape[-1] + 7) // 8] = np.packbits(flags, axis=-1, bitorder="little")
    return packed


def _count(rows: Bits) -> Indices:
    return np.asarray(np.bitwise_count(rows).sum(axis=-1, dtype=np.int64))
