"""Smallest sets of norms that, in some situation, cannot all be kept.

"There is a situation such that every way to go on fails" has two quantifiers, so two solvers take turns. One
proposes a situation that defeats all plans so far. The other answers with a new plan, or finds that there is
none. A conflict is reported only once that is proved for continuations of any length, and there is proved to
be no other only once the plans are shown to cover histories of any length.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from normdsl.language.model import Norm
from normdsl.solver.cegis.synthesiser import Lessons, Situations, none_by_axioms, none_by_stretch
from normdsl.solver.cegis.verifier import Continuation, Escapes, doomed
from normdsl.solver.exploration import Exploration
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.history import Trace
from normdsl.solver.polarity import best_choices, likely_sets, wants_steps
from normdsl.solver.prover import ProofStatus, Prover, depths
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, OutOfTime
from normdsl.solver.tidy import roomier

_MOST_NEW_PLANS, _MOST_READINGS = 24, 3000
_MOST_LESSONS_IN_PROOF = 16
_MOST_SMALLER_SEARCHES = 100
_HARDEST = 3
_MOST_EXPLORED, _EXPLORED_AFTER = 6, 2
_MOST_TIDIED_STEPS = 40
_DEEP_EFFORT = 1_500_000


@dataclass(frozen=True)
class Conflict:
    """The situation's last step is the one whose actions are still to be chosen.

    If the conflict is not `proved`, no way to go on with up to `further` more steps keeps the norms.
    """

    norms: tuple[Norm, ...]
    situation: Trace
    proved: bool
    further: int


@dataclass
class Conflicts:
    """`outcome` says whether there are others: NEVER, EXAMPLE if the list was cut short, or else unknown.

    CHECKED means that no other set of up to `size` norms conflicts at any of the first `steps` steps.
    """

    found: list[Conflict] = field(default_factory=list)
    outcome: ProofStatus = ProofStatus.CHECKED
    steps: int = 0
    size: int = 0


def find_conflicts(
    prover: Prover, norms: Sequence[Norm], most: int, *, first_step_only: bool = False
) -> Conflicts:
    """Up to `most` conflicts among some norms. Given one norm, whether it conflicts with itself."""
    result = _Search(prover, norms, most).run(first_step_only)
    if result.outcome in (ProofStatus.CHECKED, ProofStatus.TANGLED, ProofStatus.UNSETTLED) and len(norms) > 2:
        # A few norms can be searched much deeper than a crowd.
        largest = max(2, len(norms) // 2) if result.steps > 2 else len(norms)
        for few in islice((one for one in likely_sets(norms) if len(one) <= largest), _MOST_SMALLER_SEARCHES):
            known = {_names(conflict) for conflict in result.found}
            if len(known) < most and frozenset(norm.name for norm in few) not in known:
                search = _Search(prover, few, most - len(known))
                # Here a proof could only end the search early, and with timestamps that is short anyway.
                search.by_axioms = prover.setting.whole
                found = search.run(first_step_only).found
                result.found += (conflict for conflict in found if _names(conflict) not in known)
    proved = [_names(conflict) for conflict in result.found if conflict.proved]
    smallest = [one for one in result.found if not any(other < _names(one) for other in proved)]
    result.found = [_tidied(prover, conflict) for conflict in smallest]
    return result


def _names(conflict: Conflict) -> frozenset[str]:
    return frozenset(norm.name for norm in conflict.norms)


def _tidied(prover: Prover, conflict: Conflict) -> Conflict:
    if len(conflict.situation.steps) > _MOST_TIDIED_STEPS:
        return conflict
    search = _Search(prover, conflict.norms, 1, tidy=True)
    with suppress(NoAnswer):
        search.exhaust(roomier(prover.setting, conflict.situation) - 1, HEAVY_EFFORT)
    same = (one for one in search.result.found if _names(one) == _names(conflict))
    return next((one for one in same if one.proved >= conflict.proved), conflict)


class _Search:
    def __init__(self, prover: Prover, norms: Sequence[Norm], most: int, *, tidy: bool = False) -> None:
        self.prover, self.norms, self.most, self.tidy = prover, norms, most, tidy
        self.violations = [breach(norm) for norm in norms]
        self.wants_steps = wants_steps(norms)
        self.lessons = Lessons(
            [Continuation(frozenset(name for name, good in best_choices(norms).items() if good))]
        )
        self.result = Conflicts(size=len(norms))
        self.explored, self.by_axioms = False, True

    def run(self, first_step_only: bool) -> Conflicts:
        try:
            self.result.outcome = self._first_step() if first_step_only else self._deepen()
        except NoAnswer:
            self.result.outcome = ProofStatus.UNSETTLED
        settled = self.result.outcome in (ProofStatus.NEVER, ProofStatus.EXAMPLE)
        if not (settled and all(one.proved for one in self.result.found)) and self._explore(first_step_only):
            self.result.outcome = ProofStatus.NEVER
        return self.result

    def _explore(self, first_step_only: bool = False) -> bool:
        """Find the remaining conflicts by visiting every state, if those are few enough."""
        if self.explored or len(self.norms) > _MOST_EXPLORED:
            return False
        self.explored = True
        found = [conflict for conflict in self.result.found if conflict.proved]
        places = {norm.name: place for place, norm in enumerate(self.norms)}
        known = [{places[name] for name in _names(conflict)} for conflict in found]
        try:
            exploration = Exploration(self.prover.setting, self.prover.session, self.violations)
            for among, situation in exploration.conflicts(known, first_step_only=first_step_only):
                norms = tuple(self.norms[place] for place in among)
                if not self._replays(norms, situation):
                    return False
                found.append(Conflict(norms, situation, proved=True, further=0))
                self.result.found.append(found[-1])
                self.lessons.reported.append(among)
        except NoAnswer:
            return False
        self.result.found = found
        return True

    def _first_step(self) -> ProofStatus:
        return ProofStatus.NEVER if self.exhaust(0, 0) else ProofStatus.UNSETTLED

    def _deepen(self) -> ProofStatus:
        result, proof = self.result, (self.prover, self.violations, self.lessons)
        if none_by_stretch(*proof, 0):
            return ProofStatus.NEVER
        needed = sum(sorted(footprint(violation).steps for violation in self.violations)[-_HARDEST:])
        spanned = sum(joint(map(footprint, self.violations)).reach(self.prover.setting.whole))
        limit = max(needed + 1 if needed else 0, spanned if math.isfinite(spanned) else 0)
        lessons_tried = 0
        for depth in depths(int(limit)):
            # The shortest histories are searched to the end. A deeper search may tire, and says how far it got.
            try:
                size = self.exhaust(depth, _DEEP_EFFORT if depth > 1 else 0)
            except OutOfTime:
                raise
            except NoAnswer:
                if not result.steps:
                    raise
                size = 0
            # No other set is a smallest one beside a pair that is all the norms.
            if len(self.norms) == 2 and any(conflict.proved for conflict in result.found):
                return ProofStatus.NEVER
            if len(result.found) >= self.most:
                return ProofStatus.EXAMPLE
            if not size:
                return ProofStatus.CHECKED if result.steps else ProofStatus.TANGLED
            result.steps, result.size = depth + 1, size
            if size == len(self.norms):
                if none_by_stretch(*proof, depth):
                    return ProofStatus.NEVER
                if self.by_axioms and depth and lessons_tried < len(self.lessons) <= _MOST_LESSONS_IN_PROOF:
                    lessons_tried = len(self.lessons)
                    if none_by_axioms(*proof):
                        return ProofStatus.NEVER
            if depth >= _EXPLORED_AFTER and self._explore():
                return ProofStatus.NEVER
        return ProofStatus.CHECKED

    def exhaust(self, depth: int, effort: int) -> int:
        """Find the conflicts at a depth, the smaller first. Gives the size up to which none is left."""
        situations, done = Situations(self.prover, self.violations, depth), 0
        session = self.prover.session
        # Without further steps, plans are only as many as the sets of actions, so more are worth waiting for.
        most_plans = min(_MOST_NEW_PLANS, _MOST_READINGS // len(self.norms)) * (1 if self.wants_steps else 10)
        for size in sorted({min(size, self.result.size) for size in (2, 3, len(self.norms))}):
            known, left = len(self.lessons.plans), effort
            while len(self.result.found) < self.most:
                situations.teach(self.lessons)
                started = session.counted
                proposal = situations.find(size, tidy=self.tidy, effort=effort and max(1, left))
                left -= session.counted - started
                if proposal is None:
                    break
                if len(self.lessons.plans) - known >= most_plans:
                    del self.lessons.plans[known:]
                    return done
                self._answer(*proposal)
            done = size
        return done

    def _answer(self, situation: Trace, chosen: list[int]) -> None:
        """Learn a plan that serves in a situation, or that there is none."""
        further = 2 if self.wants_steps else 0
        while True:
            escapes = Escapes(self.prover, self.norms, situation, further)
            if escapes.exist(chosen):
                self.lessons.plans.append(escapes.plan(chosen))
                return
            core = escapes.core(chosen)
            norms = tuple(self.norms[place] for place in core)
            proved = doomed(self.prover, norms, situation)
            if proved or further >= 2 * sum(footprint(self.violations[place]).steps for place in core) + len(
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

    def _replays(self, norms: Sequence[Norm], situation: Trace) -> bool:
        """Whether the evaluator agrees that nothing is broken so far, and that something is if nothing is done."""
        setting, violations = self.prover.setting, [breach(norm) for norm in norms]
        *past, now = situation.steps
        if not situation.fits_a_log:
            return False
        if past and any(setting.replay([Trace(situation.role, tuple(past))], violations, end=now.time - 1)):
            return False
        return any(setting.replay([situation], violations))
