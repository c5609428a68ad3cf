"""Candidates from a log's own vocabulary.

Every condition of one part is counted against every requirement. Longer ones are grown from the most promising,
and thresholds are refined there. Only those whose raw rates could make a norm are passed on to the search.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from normdsl.evaluate import bits
from normdsl.evaluate.bits import Bits, Floats, Indices
from normdsl.learning import atoms
from normdsl.learning.atoms import Family
from normdsl.learning.rules import Kind, Rule
from normdsl.learning.search import contrast
from normdsl.learning.settings import FEWEST_OCCASIONS, Settings
from normdsl.learning.steps import Steps, overlaps
from normdsl.semantics import build, core
from normdsl.semantics.core import Node, Window
from normdsl.semantics.model import Clock, StateDecl

_SEEDS = 4
_KEPT_PER_FAMILY = 10
_MOST_KEPT = 160
# In nats: a contrast that is worth growing from.
_PROMISING = 8.0


@dataclass(frozen=True)
class _Conditions:
    """Families side by side: family `k` has the rows from `starts[k]` up to `starts[k + 1]`."""

    members: list[Node]
    rows: Bits
    starts: list[int]

    @staticmethod
    def of(families: Sequence[Sequence[Node]], steps: Steps) -> _Conditions:
        members = [member for family in families for member in family]
        rows = np.array([steps.true(member) for member in members], dtype=np.uint64)
        starts = np.cumsum([0, *map(len, families)]).tolist()
        return _Conditions(members, rows.reshape(len(members), len(steps.within)), starts)


@dataclass(frozen=True)
class _Requirements:
    """Formulas, with where each is true, and where it is decided (None if that is everywhere)."""

    formulas: list[Node]
    met: list[Bits]
    decided: list[Bits | None]


@dataclass(frozen=True)
class _Tried:
    parts: tuple[Node, ...]
    requirement: int
    raises: bool
    score: float
    admitted: bool


class Grammar:
    """`counted` is how many candidates have been counted so far."""

    def __init__(
        self, steps: Steps, actions: Sequence[Node], states: Sequence[StateDecl], settings: Settings
    ) -> None:
        self.targets, self.counted = actions, 0
        self.highs = atoms.lengths(steps)
        self._settings, self._steps = settings, steps
        done = [Family([action]) for action in actions]
        first = atoms.usable(iter([Family([build.FIRST])]), steps)
        facts = atoms.usable(atoms.of_states(steps, states), steps)
        timestamps = steps.histories.clock is Clock.TIMESTAMPS
        times = atoms.usable(atoms.of_time(steps), steps) if timestamps or not steps.events else []
        roles = [Family(steps.roles)] if steps.roles else []
        if steps.events:
            # An event's own attributes say which event it is, so they only ever qualify a trigger.
            causes, triggers = first, done
            self._preconditions = [*times, *roles * (len(steps.strata) == 1)]
        else:
            lately = atoms.usable(atoms.of_history(steps, actions, self.highs), steps)
            causes, triggers = [*done, *first, *facts, *times, *lately], [*done, *first, *facts]
            self._preconditions = []
        self._families = {
            member: family
            for family in (*causes, *triggers, *facts, *times, *roles)
            for member in (*family.finer, *family.members)
        }
        self._causes, self._triggers, self._qualifiers, self._roles = (
            _Conditions.of([family.members for family in group], steps)
            for group in (causes, triggers, facts, roles)
        )
        self._choices = math.log(len(set(map(id, self._families.values()))) + 1)
        self._open = {high: steps.evaluator.open_at(Window(True, 0, high)) for high in self.highs}
        self._before: _Requirements | None = None

    def candidates(self, target: Node, steps: Steps) -> list[Rule]:
        """The rules about one action that are in the running at these steps."""
        self._steps = steps
        now = _Requirements([target], [steps.true(target)], [None])
        partners = self._qualifiers if steps.events else self._causes
        rules = list(self._grow(target, (Kind.DO, Kind.AVOID), now, self._causes, partners))
        rules += self._grow(
            target, (Kind.DEADLINE, Kind.BAN), self._soon(target), self._triggers, self._qualifiers
        )
        return list({(rule.theme, rule.requirement): rule for rule in [*rules, *self._only(target)]}.values())

    def _soon(self, target: Node) -> _Requirements:
        steps, formulas, met, decided = self._steps, [], [], []
        for strict in (True,) if steps.events else (True, False):
            windows = [Window(True, 0, high, strict) for high in self.highs]
            for window, true in zip(windows, steps.reach(windows, None, steps.true(target)), strict=True):
                unsettled = self._open[window.high]
                formulas.append(build.sometime(window, target))
                met.append(true)
                decided.append(None if unsettled is None else true | ~unsettled)
        return _Requirements(formulas, met, decided)

    def _grow(
        self,
        target: Node,
        kinds: tuple[Kind, Kind],
        wanted: _Requirements,
        leads: _Conditions,
        partners: _Conditions,
    ) -> Iterator[Rule]:
        def count(parts: tuple[Node, ...], more: _Conditions, places: Sequence[int]) -> list[_Tried]:
            return [one for one in self._count(parts, more, wanted, places) if makes_sense(one)]

        def makes_sense(one: _Tried) -> bool:
            formula = wanted.formulas[one.requirement]
            return target not in one.parts or (isinstance(formula, core.Reach) and formula.window.strict)

        def near(seed: _Tried) -> range:
            return range(max(0, seed.requirement - 2), min(len(wanted.met), seed.requirement + 3))

        def grown(seed: _Tried, more: _Conditions) -> list[_Tried]:
            longer = count(seed.parts, more, near(seed))
            return [
                one
                for one in longer
                if one.raises == seed.raises and (one.score > seed.score or not seed.admitted)
            ]

        every = range(len(wanted.met))
        tried = count((), leads, every)
        if len(every) == 1:
            tried += [one for role in self._roles.members for one in count((role,), leads, every)]
        tried += [one for seed in self._seeds(tried) for one in grown(seed, partners)]
        for seed in self._seeds(tried):
            for part in seed.parts:
                if finer := self._families[part].finer:
                    rest = tuple(other for other in seed.parts if other is not part)
                    tried += count(rest, _Conditions.of([finer], self._steps), near(seed))
        for seed in self._seeds(tried):
            if not set(seed.parts) & set(self._roles.members):
                tried += grown(seed, self._roles)
        best = sorted((one for one in tried if one.admitted), key=lambda one: -one.score)
        for one in self._varied(best):
            formula = wanted.formulas[one.requirement]
            choices = 4 * len(self.targets) * len(wanted.formulas)
            kind, requirement = (kinds[0], formula) if one.raises else (kinds[1], build.negate(formula))
            yield self._rule(kind, target, one.parts, requirement, choices)

    def _only(self, target: Node) -> Iterator[Rule]:
        """What an action needs to have come before it, or to be so at the time."""
        steps = self._steps
        if self._before is None:
            windows = [Window(False, 0, high, True) for high in self.highs]
            formulas = [build.sometime(window, action) for action in self.targets for window in windows]
            met = [row for action in self.targets for row in steps.reach(windows, None, steps.true(action))]
            given = [member for family in self._preconditions for member in family.members]
            self._before = _Requirements([*formulas, *given], [*met, *map(steps.true, given)], [])
        wanted, done = self._before, steps.true(target) & steps.within
        totals = np.array([bits.count(row & steps.within) for row in wanted.met])
        kept = np.array([bits.count(row & done) for row in wanted.met])
        score, admitted = self._judge(kept, bits.count(done), totals, bits.count(steps.within))
        self.counted += len(kept)
        found = [
            self._rule(Kind.ONLY, target, (), wanted.formulas[place], len(self.targets) * len(kept))
            for place in np.argsort(-score, kind="stable")
            if admitted[place] and target not in core.walk(wanted.formulas[place])
        ]
        themes = [rule.theme for rule in found]
        yield from [rule for place, rule in enumerate(found) if themes[:place].count(themes[place]) < 4][:40]

    def _count(
        self, parts: tuple[Node, ...], more: _Conditions, wanted: _Requirements, places: Sequence[int]
    ) -> Iterator[_Tried]:
        """Each of `more`, joined to the parts, against some requirements and their negations."""
        steps = self._steps
        # A role's rule is set against the same role elsewhere.
        compared = steps.true(*(part for part in parts if isinstance(part, core.Role))) & steps.within
        applies = steps.true(*parts) & steps.within
        always = overlaps(more.rows, applies)
        kept, judged = (np.empty((len(more.rows), len(places)), dtype=np.int64) for _ in range(2))
        all_kept, all_judged = (np.empty(len(places), dtype=np.int64) for _ in range(2))
        for column, place in enumerate(places):
            met, decided = wanted.met[place], wanted.decided[place]
            kept[:, column] = overlaps(more.rows, applies & met)
            judged[:, column] = always if decided is None else overlaps(more.rows, applies & decided)
            all_kept[column] = bits.count(compared & met)
            all_judged[column] = bits.count(compared if decided is None else compared & decided)
        self.counted += 2 * kept.size
        for raises in (True, False):
            counts = (kept, all_kept) if raises else (judged - kept, all_judged - all_kept)
            score, admitted = self._judge(counts[0], judged, counts[1], all_judged)
            for first, stop in pairwise(more.starts):
                own = score[first:stop].ravel()
                if own.max() < _PROMISING or any(self._related(more.members[first], part) for part in parts):
                    continue
                passing = np.flatnonzero(admitted[first:stop])
                for cell in {
                    int(own.argmax()),
                    *passing[np.argsort(-own[passing])[:_KEPT_PER_FAMILY]].tolist(),
                }:
                    row, column = divmod(cell + first * len(places), len(places))
                    outcome = float(score[row, column]), bool(admitted[row, column])
                    yield _Tried((*parts, more.members[row]), places[column], raises, *outcome)

    def _related(self, one: Node, other: Node) -> bool:
        return self._families[one] is self._families[other]

    def _judge(
        self, kept: Indices, judged: Indices | int, all_kept: Indices, all_judged: Indices | int
    ) -> tuple[Floats, bits.Flags]:
        """How strongly each rate stands above the rate elsewhere, and whether it could be a norm's."""
        rest_kept, rest = all_kept - kept, all_judged - judged
        rate, elsewhere = kept / np.maximum(judged, 1), rest_kept / np.maximum(rest, 1)
        enough = (judged >= FEWEST_OCCASIONS) & (rest >= FEWEST_OCCASIONS) & (rate > elsewhere)
        score = np.where(enough, contrast(kept, judged, rest_kept, rest), 0)
        return score, (score > _PROMISING) & self._settings.admits(rate, elsewhere)

    def _idea(self, one: _Tried) -> tuple[object, ...]:
        return one.raises, frozenset(id(self._families[part]) for part in one.parts)

    def _seeds(self, tried: list[_Tried]) -> list[_Tried]:
        """The strongest in each direction, and the strongest that are in the running, each of other families."""
        best = {self._idea(one): one for one in sorted(tried, key=lambda one: one.score)}
        ranked = sorted(best.values(), key=lambda one: -one.score)
        seeds: list[_Tried] = []
        for raises in (True, False):
            used: set[int] = set()
            for one in (one for one in ranked if one.raises == raises):
                own = {id(self._families[part]) for part in one.parts if not isinstance(part, core.Role)}
                if sum(seed.raises == raises for seed in seeds) < _SEEDS and not own <= used:
                    seeds.append(one)
                    used |= own
        return seeds

    def _varied(self, best: list[_Tried]) -> list[_Tried]:
        """Each idea's best comes before any idea's second best, so one strong norm's echoes crowd out no other."""
        seen: dict[tuple[object, ...], int] = {}
        turns = []
        for one in best:
            seen[self._idea(one)] = seen.get(self._idea(one), -1) + 1
            turns.append(seen[self._idea(one)] // 3 + 2 * (len(one.parts) - 1))
        return [best[place] for place in np.argsort(turns, kind="stable")[:_MOST_KEPT]]

    def _rule(
        self, kind: Kind, target: Node, parts: tuple[Node, ...], requirement: Node, choices: int
    ) -> Rule:
        """Each choice that is made in writing a rule divides its prior odds."""
        cost = math.log(choices) + sum(self._choices + self._families[part].cost(part) for part in parts)
        order = (core.Action, core.Role)
        ordered = sorted(
            parts, key=lambda part: (*(not isinstance(part, kind) for kind in order), repr(part))
        )
        return Rule(kind, target, tuple(ordered), requirement, cost)
