"""Smallest sets of norms that, in some situation, cannot all be kept.

"There is a situation such that every way to go on fails" has two quantifiers, so two solvers take turns. One
proposes a situation that defeats all plans so far. The other answers with a new plan, or finds that there is
none. A conflict is reported only once that is proved for continuations of any length, and there is proved to
be no other only once the plans are shown to cover histories of any length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from normdsl.reason.escapes import Escapes, Plan, doomed
from normdsl.reason.history import History
from normdsl.reason.links import best_choices, wants_steps
from normdsl.reason.prover import Outcome, Prover, depths
from normdsl.reason.shape import breach, joint, shape
from normdsl.reason.situations import Lessons, Situations, none_by_axioms, none_by_stretch
from normdsl.reason.solver import HEAVY_EFFORT, NoAnswer, OutOfTime
from normdsl.semantics.model import Norm

_MOST_NEW_PLANS = 24
_HARDEST = 3


@dataclass(frozen=True)
class Conflict:
    """The situation's last step is the one whose actions are still to be chosen.

    If the conflict is not `proved`, no way to go on with up to `further` more steps keeps the norms.
    """

    norms: tuple[Norm, ...]
    situation: History
    proved: bool
    further: int


@dataclass
class Conflicts:
    """`outcome` says whether there are others: NEVER, EXAMPLE if the list was cut short, or else unknown.

    CHECKED means that no other set of up to `size` norms conflicts at any of the first `steps` steps.
    """

    found: list[Conflict] = field(default_factory=list)
    outcome: Outcome = Outcome.CHECKED
    steps: int = 0
    size: int = 0


def find_conflicts(prover: Prover, norms: Sequence[Norm], most: int, deepest: float = math.inf) -> Conflicts:
    """The conflicts among some norms. Given one norm, whether it conflicts with itself."""
    search = _Search(prover, norms, most, tidy=False)
    result = search.run(deepest)
    names = [{norm.name for norm in conflict.norms} for conflict in result.found if conflict.proved]
    smallest = [
        one for one in result.found if not any(other < {norm.name for norm in one.norms} for other in names)
    ]
    result.found = [_tidied(prover, conflict) for conflict in smallest]
    return result


def _tidied(prover: Prover, conflict: Conflict) -> Conflict:
    again = _Search(prover, conflict.norms, 1, tidy=True).run(len(conflict.situation.steps) - 1).found
    same = (one for one in again if len(one.norms) == len(conflict.norms) and one.proved >= conflict.proved)
    return next(same, conflict)


class _Search:
    def __init__(self, prover: Prover, norms: Sequence[Norm], most: int, *, tidy: bool) -> None:
        self.prover, self.norms, self.most, self.tidy = prover, norms, most, tidy
        self.violations = [breach(norm) for norm in norms]
        self.lessons = Lessons([Plan(frozenset(name for name, good in best_choices(norms).items() if good))])
        self.result = Conflicts(size=len(norms))

    def run(self, deepest: float) -> Conflicts:
        try:
            self.result.outcome = self._deepen(deepest)
        except NoAnswer:
            self.result.outcome = Outcome.UNSETTLED
        return self.result

    def _deepen(self, deepest: float) -> Outcome:
        result, outline = self.result, joint(map(shape, self.violations))
        needed = sum(sorted(shape(violation).steps for violation in self.violations)[-_HARDEST:])
        spanned = sum(outline.reach(self.prover.setting.whole))
        limit = max(needed + 1 if needed else 0, spanned if math.isfinite(spanned) else 0)
        if none_by_stretch(self.prover, self.violations, self.lessons, 0):
            return Outcome.NEVER
        tried = 0
        for depth in depths(int(min(limit, deepest))):
            try:
                # Up to the steps that the formulas need, a search must finish. Beyond, it may tire.
                size = self._exhaust(depth, 0 if depth <= needed else HEAVY_EFFORT)
            except OutOfTime:
                raise
            except NoAnswer:
                size = 0
            if len(result.found) >= self.most:
                return Outcome.EXAMPLE
            if not size:
                return Outcome.CHECKED if result.steps > 1 else Outcome.UNSETTLED
            result.steps, result.size = depth + 1, size
            if size == len(self.norms):
                if none_by_stretch(self.prover, self.violations, self.lessons, depth):
                    return Outcome.NEVER
                if (
                    depth
                    and tried < len(self.lessons)
                    and none_by_axioms(self.prover, self.violations, self.lessons)
                ):
                    return Outcome.NEVER
                tried = len(self.lessons) if depth else 0
        return Outcome.CHECKED

    def _exhaust(self, depth: int, effort: int) -> int:
        """Find the conflicts at a depth, the smaller first. Gives the size up to which none is left."""
        situations, done = Situations(self.prover, self.violations, depth), 0
        for size in sorted({min(size, self.result.size) for size in (2, 3, len(self.norms))}):
            known = len(self.lessons.plans)
            while len(self.result.found) < self.most:
                situations.teach(self.lessons)
                proposal = situations.find(size, tidy=self.tidy, effort=effort)
                if proposal is None:
                    break
                # Norms about one step need no more plans than their actions allow, so they are seen through.
                if len(self.lessons.plans) - known >= _MOST_NEW_PLANS * (
                    1 if wants_steps(self.norms) else 10
                ):
                    del self.lessons.plans[known:]
                    return done
                self._answer(*proposal)
            done = size
        return done

    def _answer(self, situation: History, chosen: list[int]) -> None:
        """Learn a plan that serves in a situation, or that there is none."""
        further = 2 if wants_steps(self.norms) else 0
        while True:
            escapes = Escapes(self.prover, self.norms, situation, further)
            if escapes.exist(chosen):
                self.lessons.plans.append(escapes.plan(chosen))
                return
            core = escapes.core(chosen)
            norms = tuple(self.norms[place] for place in core)
            proved = doomed(self.prover, norms, situation)
            if proved or further >= 2 * sum(shape(self.violations[place]).steps for place in core) + len(
                situation.steps
            ):
                break
            further = max(1, 2 * further)
        if len(core) == 1 < len(self.norms):
            if self.lessons.fragile.get(core[0]) == further:
                raise NoAnswer
            self.lessons.fragile[core[0]] = further
            return
        self.lessons.reported.append(core)
        if not self._replays(norms, situation):
            raise NoAnswer
        self.result.found.append(Conflict(norms, situation, proved, further))

    def _replays(self, norms: Sequence[Norm], situation: History) -> bool:
        """Whether the evaluator agrees that nothing is broken so far, and that something is if nothing is done."""
        setting, violations = self.prover.setting, [breach(norm) for norm in norms]
        *past, now = situation.steps
        if past and any(setting.replay([History(situation.role, tuple(past))], violations, end=now.time - 1)):
            return False
        return any(setting.replay([situation], violations))
