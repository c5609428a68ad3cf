"""The loop of CEGIS over one group of norms.

The synthesiser proposes a situation that defeats all the plans so far. The verifier answers with a new plan, or finds
that there is none, and then shrinks the chosen norms to a minimal set. Situations are searched by iterative
deepening, and the smaller sets first. Where the norms have small automata, `exploration` finishes the search.

Invariants:

- A conflict is `proved` only once every plan, of any length, has been ruled out.
- The status is `NEVER` only once it is proved that no other conflict arises after a history of any length.
- The evaluator has replayed every conflict's situation, and agrees that nothing is violated before its last step.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from normdsl.language.model import Norm
from normdsl.solver.cegis.synthesiser import (
    Refinements,
    Synthesiser,
    plans_cover_by_axioms,
    plans_cover_by_unrolling,
)
from normdsl.solver.cegis.verifier import Plan, Verifier, proves_no_plan
from normdsl.solver.exploration import Exploration
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.history import Trace
from normdsl.solver.polarity import pure_actions, wants_steps
from normdsl.solver.prover import ProofStatus, Prover, depths
from normdsl.solver.session import NoAnswer, OutOfTime
from normdsl.solver.triggers import all_triggers, triggers_of

_MOST_NEW_PLANS, _MOST_READINGS = 24, 3000
_MOST_REFINEMENTS_IN_PROOF = 16
_HARDEST = 3
_MOST_EXPLORED, _EXPLORED_AFTER = 6, 2
_DEEP_EFFORT = 1_500_000


@dataclass(frozen=True)
class Conflict:
    """The situation's last step has the triggers, if any. Its other actions are still to be chosen.

    If the conflict is not `proved`, no way to go on with up to `further` more steps keeps the norms. One norm's
    conflict is `between_branches` if one of them asks for what another bans.
    """

    norms: tuple[Norm, ...]
    situation: Trace
    proved: bool
    further: int
    between_branches: bool = False

    @property
    def names(self) -> frozenset[str]:
        return frozenset(norm.name for norm in self.norms)

    @property
    def triggers(self) -> frozenset[str]:
        return self.situation.steps[-1].actions


@dataclass
class ConflictReport:
    """The conflicts that were `found` among some `norms`. `status` says whether there are others:

    - `NEVER`: it is proved that there are none.
    - `EXAMPLE`: the list was cut short.
    - `CHECKED`: no other set of up to `size` norms conflicts at any of the first `steps` steps.
    - `TOO_LARGE`, `UNSETTLED`: that is not known.
    """

    norms: Sequence[Norm]
    found: list[Conflict] = field(default_factory=list)
    status: ProofStatus = ProofStatus.CHECKED
    steps: int = 0
    size: int = 0


class Search:
    """The CEGIS loop over one group of norms, which are given by their indices.

    It stops at `most` conflicts, and leaves out the sets that hold one that is `known` by its names. Taken `as_one`,
    the norms may have any of their triggers, only the whole set counts, and `exhaust` is the only way to search.
    """

    def __init__(
        self,
        prover: Prover,
        norms: Sequence[Norm],
        most: int,
        known: Iterable[frozenset[str]] = (),
        *,
        tidy: bool = False,
        use_axioms: bool = True,
        as_one: bool = False,
    ) -> None:
        self.prover, self.norms, self.most, self.tidy = prover, norms, most, tidy
        self.violations = [breach(norm) for norm in norms]
        self.wants_steps = wants_steps(norms)
        self.refinements = Refinements(
            [Plan(frozenset(name for name, good in pure_actions(norms).items() if good))]
        )
        self.indices = {norm.name: index for index, norm in enumerate(norms)}
        self.known = [
            {self.indices[name] for name in names} for names in known if names <= self.indices.keys()
        ]
        self.refinements.reported += map(sorted, self.known)
        self.result = ConflictReport(norms, size=len(norms))
        self.use_axioms = use_axioms
        self.triggers = all_triggers(norms) if as_one and len(norms) > 1 else None
        self.explored = self.cut_short = False
        self.refinements_in_last_proof = 0

    def run(self, first_step_only: bool) -> ConflictReport:
        try:
            self.result.status = self._first_step() if first_step_only else self._deepen()
        except NoAnswer:
            self.result.status = ProofStatus.UNSETTLED
        settled = self.result.status in (ProofStatus.NEVER, ProofStatus.EXAMPLE)
        if not (settled and all(one.proved for one in self.result.found)) and self._explore(first_step_only):
            self.result.status = ProofStatus.NEVER
        return self.result

    def _explore(self, first_step_only: bool = False) -> bool:
        """Find the remaining conflicts by visiting every state, if those are few enough."""
        if self.explored or 2 ** len(self.norms) > self.prover.session.scaled(2**_MOST_EXPLORED):
            return False
        self.explored = True
        found = [conflict for conflict in self.result.found if conflict.proved]
        known = self.known + [{self.indices[name] for name in conflict.names} for conflict in found]
        try:
            exploration = Exploration(self.prover.domain, self.prover.session, self.violations)
            for among, situation in exploration.conflicts(
                known, self._triggers_of, first_step_only=first_step_only
            ):
                norms = self._at(among)
                if not replays(self.prover, norms, situation):
                    return False
                found.append(Conflict(norms, situation, proved=True, further=0))
                self.result.found.append(found[-1])
                self.refinements.reported.append(among)
        except NoAnswer:
            return False
        self.result.found = found
        return True

    def _at(self, indices: Sequence[int]) -> tuple[Norm, ...]:
        return tuple(self.norms[index] for index in indices)

    def _triggers_of(self, indices: Sequence[int]) -> frozenset[str]:
        return triggers_of(self._at(indices)) if self.triggers is None else self.triggers

    def _first_step(self) -> ProofStatus:
        return ProofStatus.NEVER if self.exhaust(0, 0) else ProofStatus.UNSETTLED

    def _deepen(self) -> ProofStatus:
        result = self.result
        if plans_cover_by_unrolling(self.prover, self.norms, self.refinements, 0):
            return ProofStatus.NEVER
        for depth in depths(self._depth_limit()):
            # The shortest histories are searched to the end. A deeper search has a limit on its effort.
            try:
                size = self.exhaust(depth, _DEEP_EFFORT if depth > 1 else 0)
            except OutOfTime:
                raise
            except NoAnswer:
                if not result.steps:
                    raise
                size = 0
            # Two norms have no other set that could conflict.
            if len(self.norms) == 2 and any(conflict.proved for conflict in result.found):
                return ProofStatus.NEVER
            if len(result.found) >= self.most:
                return ProofStatus.EXAMPLE
            self.cut_short |= size < len(self.norms)
            if not size:
                return ProofStatus.CHECKED if result.steps else ProofStatus.TOO_LARGE
            result.steps, result.size = depth + 1, size
            if size == len(self.norms) and self._plans_cover(depth):
                return ProofStatus.NEVER
            if depth >= _EXPLORED_AFTER and self._explore():
                return ProofStatus.NEVER
        return ProofStatus.CHECKED

    def _depth_limit(self) -> int:
        """How many earlier steps to search: what the hardest norms take to set up, or what bounded windows span."""
        needed = sum(sorted(footprint(violation).steps for violation in self.violations)[-_HARDEST:])
        spanned = sum(joint(map(footprint, self.violations)).reach(self.prover.domain.whole))
        return int(max(needed + 1 if needed else 0, spanned if math.isfinite(spanned) else 0))

    def _plans_cover(self, depth: int) -> bool:
        """Whether it is proved that no other conflict arises, after a history of any length."""
        if plans_cover_by_unrolling(self.prover, self.norms, self.refinements, depth):
            return True
        # The axioms do not depend on the depth, so they are tried again only with something new.
        most = len(self.known) + self.prover.session.scaled(_MOST_REFINEMENTS_IN_PROOF)
        worth_trying = self.refinements_in_last_proof < len(self.refinements) <= most
        if not (self.use_axioms and depth and worth_trying):
            return False
        self.refinements_in_last_proof = len(self.refinements)
        return plans_cover_by_axioms(self.prover, self.norms, self.refinements)

    def exhaust(self, depth: int, effort: int) -> int:
        """Find the conflicts at a depth, the smaller first. Gives the size up to which none is left."""
        synthesiser, done = Synthesiser(self.prover, self.norms, depth, triggers=self.triggers), 0
        session = self.prover.session
        # Without further steps, plans are only as many as the sets of actions, so more are worth waiting for.
        most_plans = min(_MOST_NEW_PLANS, _MOST_READINGS // len(self.norms)) * (1 if self.wants_steps else 10)
        for size in sorted({min(size, self.result.size) for size in (2, 3, len(self.norms))}):
            known, left = len(self.refinements.plans), effort
            while len(self.result.found) < self.most:
                synthesiser.refine(self.refinements)
                started = session.counted
                proposal = synthesiser.propose(size, tidy=self.tidy, effort=max(1, left) if effort else 0)
                left -= (session.counted - started) // session.patience
                if proposal is None:
                    break
                if len(self.refinements.plans) - known >= session.scaled(most_plans):
                    del self.refinements.plans[known:]
                    return done
                self._verify(*proposal)
            done = size
        return done

    def _verify(self, situation: Trace, chosen: list[int]) -> None:
        """Learn a plan that serves in a situation, or that there is none. Longer plans are tried in turn."""
        further = 2 if self.wants_steps else 0
        while True:
            verifier = Verifier(self.prover, self.norms, situation, further)
            if verifier.has_plan(chosen):
                self.refinements.plans.append(verifier.plan(chosen))
                return
            core = verifier.minimal_core(chosen)
            norms = self._at(core)
            proved = proves_no_plan(self.prover, norms, situation)
            longest = 2 * sum(footprint(self.violations[index]).steps for index in core) + len(
                situation.steps
            )
            if proved or further >= longest:
                # The triggers of the norms that were dropped do not hurt those that are left.
                *past, now = situation.steps
                now = replace(now, actions=now.actions & self._triggers_of(core))
                self._record(core, Conflict(norms, replace(situation, steps=(*past, now)), proved, further))
                return
            further = max(1, 2 * further)

    def _record(self, core: list[int], conflict: Conflict) -> None:
        """Keep the synthesiser from proposing this again. One norm that fails alone is no conflict of the group."""
        if len(core) < len(self.norms) and (len(core) == 1 or self.triggers is not None):
            if self.refinements.fragile.get(tuple(core)) == conflict.further:
                raise NoAnswer
            self.refinements.fragile[tuple(core)] = conflict.further
            return
        self.refinements.reported.append(core)
        if not replays(self.prover, conflict.norms, conflict.situation):
            raise NoAnswer
        self.result.found.append(conflict)


def replays(prover: Prover, norms: Sequence[Norm], situation: Trace) -> bool:
    """Whether the evaluator agrees that nothing is broken so far, and that something is if no more is done."""
    domain, violations = prover.domain, [breach(norm) for norm in norms]
    *past, now = situation.steps
    if not situation.fits_a_log:
        return False
    if past and any(domain.replay([Trace(situation.role, tuple(past))], violations, end=now.time - 1)):
        return False
    return any(domain.replay([situation], violations))
