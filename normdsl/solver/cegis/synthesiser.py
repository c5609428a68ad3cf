"""The synthesiser of CEGIS: a situation and a choice of norms, such that each known plan violates a chosen norm.

A Boolean selector for each norm says whether it is chosen. The situation is a closed unrolling, read as a history
that is still going on, and each plan is a branch from it that ends. Each new plan adds one constraint.

When no proposal is left at a depth, there is no further conflict that early in a history. The two `plans_cover_`
functions put the same constraints on an over-approximation of all histories, so that if they cannot hold there is no
further conflict at all.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from normdsl.language.core import Node
from normdsl.language.model import Norm
from normdsl.solver import smt
from normdsl.solver.axiomatic import AxiomaticEncoder, SymbolicHistory, proof_script, same_step
from normdsl.solver.bmc import BoundedEncoder, open_end, optional_slots
from normdsl.solver.cegis.verifier import Plan, with_actions
from normdsl.solver.footprint import breach, footprint
from normdsl.solver.history import Trace
from normdsl.solver.prover import Prover
from normdsl.solver.session import HEAVY_EFFORT, LIGHT_EFFORT, Script
from normdsl.solver.signature import Signature
from normdsl.solver.smt import FALSE, TRUE, Term
from normdsl.solver.tidy import has_dense_model, make_tidy
from normdsl.solver.triggers import hurts, triggers_of


@dataclass
class Refinements:
    """What the verifier's answers have ruled out. Norms are given by their indices.

    - `plans`: the counterexamples, each of which a proposal must defeat.
    - `reported`: sets of norms that need not be found again, and nor need their supersets.
    - `fragile`: the sets that cannot be kept in some situation, and yet are no conflict, such as a single norm. Such a
      set is chosen only where it can be kept on its own, with at most so many further steps.
    """

    plans: list[Plan] = field(default_factory=list)
    reported: list[Sequence[int]] = field(default_factory=list)
    fragile: dict[tuple[int, ...], int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.plans) + len(self.reported) + len(self.fragile)


def _not_reported(chosen: Sequence[Term], reported: Iterable[Sequence[int]]) -> Term:
    return smt.and_(*(smt.not_(smt.and_(*(chosen[index] for index in indices))) for indices in reported))


def _may_be_done(norms: Sequence[Norm], chosen: Sequence[Term]) -> Mapping[str, Term]:
    """`triggers_of` the chosen norms: for each action that may be one, whether it is."""
    if len(norms) <= 2:
        return dict.fromkeys(sorted(triggers_of(norms)), TRUE)
    triggering: dict[str, list[Term]] = {}
    forbidding: dict[str, list[Term]] = {}
    for norm, flag in zip(norms, chosen, strict=True):
        own = hurts(norm)
        for names, flags in ((own.triggers, triggering), (own.only_forbidden, forbidding)):
            for name in sorted(names):
                flags.setdefault(name, []).append(flag)
    return {
        name: smt.and_(smt.or_(*flags), smt.not_(smt.or_(*forbidding.get(name, ()))))
        for name, flags in triggering.items()
    }


def _only(allowed: Mapping[str, Term], actions: Mapping[str, Term]) -> Term:
    return smt.and_(*(smt.implies(done, allowed.get(name, FALSE)) for name, done in actions.items()))


class Synthesiser:
    """Searches the situations with up to `depth` earlier steps or, if `open`, with any number.

    The open form is for proofs. It sees the last `depth` steps, which must hold every verdict that is still pending.
    If `triggers` are given, all the norms are chosen, and the present step may have any of those.
    """

    def __init__(
        self,
        prover: Prover,
        norms: Sequence[Norm],
        depth: int,
        *,
        open: bool = False,
        triggers: Iterable[str] | None = None,
    ) -> None:
        self.violations = violations = [breach(norm) for norm in norms]
        self.script = Script(prover.session)
        self.signature = signature = Signature(self.script, prover.domain, violations)
        self.open = open
        self.past = optional_slots(signature, depth)[::-1]
        self.chosen = [self.script.fresh("Bool") for _ in violations]
        allowed = _may_be_done(norms, self.chosen) if triggers is None else dict.fromkeys(triggers, TRUE)
        self.now = signature.free_slot(
            TRUE, {name: False for name in signature.actions if name not in allowed}
        )
        self.slots = [*self.past, self.now]
        before = open_end(signature, self.slots[0]) if open else FALSE
        self.so_far = BoundedEncoder(signature, self.past, before=before, end=self.now.time)
        self._applied = Refinements()
        self.script.require(signature.in_order(self.slots), _only(allowed, self.now.actions))
        self.script.require(*(() if triggers is None else self.chosen))
        for chosen, violation in zip(self.chosen, violations, strict=True):
            self.script.require(smt.implies(chosen, self.so_far.nowhere(violation)))

    def refine(self, refinements: Refinements) -> None:
        """Add the constraints that are new since the last call."""
        applied = self._applied
        for plan in refinements.plans[len(applied.plans) :]:
            self._require_defeat(plan)
        self.script.require(_not_reported(self.chosen, refinements.reported[len(applied.reported) :]))
        for indices, further in sorted(refinements.fragile.items() - applied.fragile.items()):
            self._require_keepable(indices, further)
        self._applied = Refinements(
            list(refinements.plans), list(refinements.reported), dict(refinements.fragile)
        )

    def _require_defeat(self, plan: Plan) -> None:
        steps = plan.slots(self.signature, self.now, lambda back: self.slots[max(0, len(self.past) - back)])
        branch = BoundedEncoder(
            self.signature, self.past + steps, before=self.so_far.before, trunk=self.so_far
        )
        broken = (smt.and_(chosen, self._broken(branch, index)) for index, chosen in enumerate(self.chosen))
        self.script.require(smt.or_(*broken))

    def _require_keepable(self, indices: Sequence[int], further: int) -> None:
        """If some norms are chosen, some way to go on keeps them, whatever becomes of the others."""
        signature = self.signature
        slots = [*self.past, with_actions(self.now, signature.free_actions())]
        slots += optional_slots(signature, further)
        after = open_end(signature, slots[-1]) if self.open else FALSE
        branch = BoundedEncoder(signature, slots, before=self.so_far.before, after=after, trunk=self.so_far)
        chosen = smt.and_(*(self.chosen[index] for index in indices))
        broken = smt.or_(*(self._broken(branch, index) for index in indices))
        self.script.require(signature.in_order(slots), smt.implies(chosen, smt.not_(broken)))

    def _broken(self, branch: BoundedEncoder, index: int) -> Term:
        """A norm is violated at a step whose verdict was still pending, or at a later one."""
        violation = self.violations[index]
        pending = min(len(self.past), footprint(violation).reach(branch.whole)[1])
        return branch.somewhere(violation, range(len(self.past) - int(pending), len(branch.slots)))

    def propose(self, most: int, *, tidy: bool, effort: int) -> tuple[Trace, list[int]] | None:
        """A situation that defeats every plan, and the norms chosen for it, which are at most `most`."""
        few = smt.at_most(most, self.chosen) if most < len(self.chosen) else TRUE
        if not (has_dense_model(self.signature, self.slots, few) or self.script.check(few, effort=effort)):
            return None
        if tidy:
            make_tidy(self.signature, self.slots, [few])
        chosen = [index for index, flag in enumerate(self.chosen) if self.script.value(flag)]
        return self.signature.read_trace(self.slots), chosen


def plans_cover_by_unrolling(
    prover: Prover, norms: Sequence[Norm], refinements: Refinements, depth: int
) -> bool:
    """Whether the last `depth` steps of a history, whatever came before, prove that some plan always serves."""
    if any(footprint(breach(norm)).reach(prover.domain.whole)[1] > depth for norm in norms):
        return False
    synthesiser = Synthesiser(prover, norms, depth, open=True)
    synthesiser.refine(refinements)
    return synthesiser.script.refutes(effort=HEAVY_EFFORT)


def plans_cover_by_axioms(prover: Prover, norms: Sequence[Norm], refinements: Refinements) -> bool:
    """Whether it is proved that one of the plans serves after a history of any length."""
    script, violations = proof_script(prover.session), [breach(norm) for norm in norms]
    signature = Signature(script, prover.domain, violations)
    history = SymbolicHistory.free(signature)
    so_far = AxiomaticEncoder(signature, history, end=history.time(history.length))
    chosen = [script.fresh("Bool") for _ in violations]
    script.require(smt.ge(history.length, 0), _not_reported(chosen, refinements.reported))
    script.require(_only(_may_be_done(norms, chosen), history.slot(history.length).actions))
    for flag, violation in zip(chosen, violations, strict=True):
        script.require(so_far.nowhere(violation, given=flag))
    for plan in refinements.plans:
        _require_defeat(so_far, plan, zip(chosen, violations, strict=True))
    for index in sorted({index for indices in refinements.fragile for index in indices}):
        _require_keepable(so_far, chosen[index], violations[index])
    return script.refutes(effort=2 * LIGHT_EFFORT)


def _require_defeat(so_far: AxiomaticEncoder, plan: Plan, norms: Iterable[tuple[Term, Node]]) -> None:
    """A plan violates a chosen norm. Each norm is given as its selector and its violation."""
    script, history, length = so_far.script, so_far.history, so_far.history.length
    steps = plan.slots(
        so_far.signature, history.slot(length), lambda back: history.slot(smt.sub(length, back))
    )
    branch = AxiomaticEncoder(so_far.signature, history.followed_by(script, steps), trunk=so_far)
    at = script.fresh("Int")
    script.require(branch.has_step(at), *(branch.has_step(smt.add(length, k)) for k in range(len(steps))))
    script.require(smt.or_(*(smt.and_(chosen, branch.true(violation, at)) for chosen, violation in norms)))


def _require_keepable(so_far: AxiomaticEncoder, chosen: Term, violation: Node) -> None:
    """If a norm is chosen, some history that goes on from the situation keeps it."""
    script, history, length = so_far.script, so_far.history, so_far.history.length
    own = SymbolicHistory.free(so_far.signature, history.named)
    branch = AxiomaticEncoder(so_far.signature, own, trunk=so_far)
    script.require(so_far.everywhere(lambda at: same_step(own.slot(at), history.slot(at))))
    branch.name_extremes()
    script.require(branch.has_step(length), same_step(own.slot(length), history.slot(length), actions=False))
    triggers = history.slot(length).actions
    script.require(*(smt.implies(triggers[name], done) for name, done in own.slot(length).actions.items()))
    script.require(branch.nowhere(violation, given=chosen))
