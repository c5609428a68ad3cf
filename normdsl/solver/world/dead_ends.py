"""Situations in which a world leaves no way to keep some norms, though without it there would be one.

As in `solver.conflict`, "there is a situation in which every plan fails" is solved by counterexample-guided inductive
synthesis. Here a plan also says how draws fall and what other agents do, so those count in the agent's favour,
however many agents it takes.

The search has two stages. The first takes any run of steps that obeys the laws and the invariants, with an open past.
If no set of norms is stuck there, none is in any history. The second looks for a real history, from the first step
and with crowds of other agents, in which a set that the first stage suspects is stuck. The evaluator replays it.

One norm counts as stuck only over a duty that the agent has not put off, or else most deadlines would.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from normdsl.diagnostics import Span
from normdsl.language.model import Norm
from normdsl.solver import smt
from normdsl.solver.footprint import breach, footprint, joint
from normdsl.solver.polarity import polarity
from normdsl.solver.session import HEAVY_EFFORT, NoAnswer, Session
from normdsl.solver.smt import TRUE, Term, Value
from normdsl.solver.world.examples import DEPTHS, Example, lawful_example, make_real, make_tidy
from normdsl.solver.world.laws import Kind, Law, Laws
from normdsl.solver.world.proofs import fewest_lines
from normdsl.solver.world.runs import Branch, Situation, literal

LARGEST_SET, WIDEST_WINDOW = 3, 12
_MOST_PLANS, _LONGEST_ALONE, _LEAST_AHEAD = 80, 7, 3


class _Plan(NamedTuple):
    """For each step from the present one, the actions to do where they are open; and the values of the inputs."""

    actions: tuple[frozenset[str], ...]
    inputs: Mapping[tuple[int, str], Value]


@dataclass(frozen=True)
class DeadEnd:
    """At the last step of the `example`, these `lines` of the world leave no way to keep the `norms`."""

    norms: tuple[Norm, ...]
    example: Example
    lines: list[Span]


class Reach(NamedTuple):
    """How many steps before and after the present one a search looks at."""

    back: int
    further: int


def is_within_reach(norm: Norm) -> bool:
    """Whether a search looks as far ahead as a norm does."""
    return footprint(breach(norm)).horizon.future <= WIDEST_WINDOW


def _reach_of(norms: Sequence[Norm]) -> Reach:
    horizons = [footprint(breach(norm)).horizon for norm in norms]
    further = int(max(min(one.future, WIDEST_WINDOW) for one in horizons))
    # What one norm asks for now may close what another asks for a little later.
    further = max(further, _LEAST_AHEAD if len(norms) > 1 else 0)
    back = int(max((min(one.past, WIDEST_WINDOW) for one in horizons if math.isfinite(one.past)), default=0))
    return Reach(back + further + 1, further)


def _oldest_duty(norm: Norm) -> float:
    """For how many steps a duty can have been open without the agent having put it off."""
    windows = polarity(breach(norm)).deadlines
    opening = [start for window in windows if (start := max(window.low, window.strict)) != window.high]
    # A duty that the agent's own move raises first shows at the step after.
    provoked = bool(footprint(norm.condition).actions)
    return max(provoked, min(opening, default=math.inf))


class _Duties:
    """A situation, and the terms that say whether a way to go on from it keeps a norm. Norms go by their indices."""

    def __init__(self, laws: Laws, norms: Sequence[Norm], session: Session, depth: int, open: bool) -> None:
        self.laws = laws
        self.violations = [laws.lowered(breach(norm)) for norm in norms]
        self.situation = Situation(laws, session, self.violations, depth, open=open)
        self.script = self.situation.script
        self._ages = [_oldest_duty(norm) for norm in norms]

    def keeps(self, branch: Branch, index: int, alone: Term) -> Term:
        """No violation is certain in a branch. Where a norm is `alone`, duties that were put off are left out."""
        first, violation = int(max(0, self.situation.now - self._ages[index])), self.violations[index]
        fresh = branch.encoder.nowhere(violation, range(first, branch.positions.stop))
        older = TRUE if alone is TRUE else smt.or_(alone, branch.encoder.nowhere(violation, range(first)))
        return smt.and_(fresh, older)

    def free_branch(self, further: int) -> Branch:
        """A way to go on that is bound by none of the world's lines."""
        branch = Branch(self.situation, further)
        self.script.require(branch.obeys(self.laws.of_kind(Kind.GIVEN)))
        return branch

    @property
    def binding(self) -> list[Law]:
        """The laws that limit a way to go on."""
        return self.laws.of_kind(Kind.CHANGE, Kind.PERMISSION)


class _Verifier(_Duties):
    """Looks for a plan in one situation."""

    def __init__(self, laws: Laws, norms: Sequence[Norm], session: Session, reach: Reach, open: bool) -> None:
        super().__init__(laws, norms, session, reach.back, open)
        self.branch = self.free_branch(reach.further)
        self._unknowns = self.situation.unknowns
        steps = list(enumerate(self.branch.steps))
        self._always = {
            name: self.script.constant(
                smt.and_(*(smt.eq(step.actions[name], self.branch.is_open(name, at)) for at, step in steps))
            )
            for name in self.situation.signature.actions
        }

    def _asked(self, values: Sequence[Term], chosen: Sequence[int]) -> list[Term]:
        same = smt.and_(*map(smt.eq, self._unknowns, values))
        return [same, *(self.keeps(self.branch, index, smt.boolean(len(chosen) == 1)) for index in chosen)]

    def plan(self, values: Sequence[Term], chosen: Sequence[int]) -> _Plan | None:
        """A plan that keeps the chosen norms where the situation's unknowns have these values, if there is one."""
        script = self.script
        asked = [*self._asked(values, chosen), self.branch.obeys(self.binding)]
        if not script.check(*asked, effort=HEAVY_EFFORT):
            return None
        script.prefer(asked, self._wishes(chosen))
        inputs = {
            key: Value(*(literal(script.value(part)) for part in state))
            for key, state in self.branch.inputs.items()
        }
        return _Plan(self._actions(), inputs)

    def _wishes(self, chosen: Sequence[int]) -> Iterator[Term]:
        """What makes a plan serve in many situations: no help, and each action always or never."""
        branch = self.branch
        counts = (state for (_, name), state in branch.inputs.items() if name in self.laws.whole_numbers)
        yield smt.and_(*(smt.eq(count.term, 0) for count in counts))
        for name in sorted(joint(footprint(self.violations[index]) for index in chosen).actions):
            yield self._never(name)
            yield self._always[name]
        yield from map(self._never, self._always)

    def _never(self, action: str) -> Term:
        return smt.not_(smt.or_(*(step.actions[action] for step in self.branch.steps)))

    def _actions(self) -> tuple[frozenset[str], ...]:
        """The latest model's actions. One that it does wherever it is open is meant at every step."""
        steps = [self.situation.signature.read_actions(step) for step in self.branch.steps]
        always = {name for name in set().union(*steps) if self.script.value(self._always[name])}
        return tuple(actions | always for actions in steps)

    def cause(self, values: Sequence[Term], chosen: Sequence[int]) -> list[Span]:
        """The lines that leave no plan, where there is none."""
        asked = self._asked(values, chosen)
        return fewest_lines(
            self.binding,
            lambda used: self.script.refutes(*asked, self.branch.obeys(used), effort=HEAVY_EFFORT),
        )


class _Synthesiser(_Duties):
    """Proposes a situation and a set of norms in which every plan so far fails.

    Nothing is violated so far, there is a way to go on without the world's lines, and there is one that keeps all
    but any one of the set.
    """

    def __init__(
        self, laws: Laws, norms: Sequence[Norm], session: Session, reach: Reach, open: bool, most: int
    ) -> None:
        super().__init__(laws, norms, session, reach.back, open)
        script, situation, self._further = self.script, self.situation, reach.further
        self.verifier = _Verifier(laws, norms, session, reach, open)
        self._plans: list[_Plan] = []
        # The members of the set in rising order. A place that is not used has -1.
        self._places = [script.fresh("Int") for _ in range(most)]
        script.require(*(smt.le(-1, place, len(norms) - 1) for place in self._places))
        for place, following in pairwise(self._places):
            script.require(smt.or_(smt.eq(following, -1), smt.le(0, place, smt.sub(following, 1))))
        self.chosen = [
            script.constant(smt.or_(*(smt.eq(place, index) for place in self._places)))
            for index in range(len(norms))
        ]
        self._alone = script.constant(smt.eq(self._places[1], -1)) if most > 1 else TRUE
        script.require(situation.so_far.obeys(laws.own))
        script.require(*(smt.not_(done) for done in situation.slots[-1].actions.values()))
        for flag, violation in zip(self.chosen, self.violations, strict=True):
            script.require(smt.implies(flag, situation.past.nowhere(violation)))
        script.require(self._keeps_chosen(self.free_branch(reach.further)))
        for place in self._places if most > 1 else ():
            branch = self.free_branch(reach.further)
            script.require(branch.obeys(self.binding))
            script.require(smt.or_(self._alone, smt.eq(place, -1), self._keeps_chosen(branch, but=place)))

    def _keeps_chosen(self, branch: Branch, but: Term | None = None) -> Term:
        return smt.and_(
            *(
                smt.or_(
                    smt.not_(flag),
                    smt.FALSE if but is None else smt.eq(but, index),
                    self.keeps(branch, index, self._alone),
                )
                for index, flag in enumerate(self.chosen)
            )
        )

    def rule_out(self, among: Sequence[int], *, supersets: bool) -> None:
        members = smt.and_(*(self.chosen[index] for index in among))
        self.script.require(smt.not_(members if supersets else smt.and_(members, self._has_size(len(among)))))

    def _has_size(self, size: int) -> Term:
        unused = (smt.eq(place, -1) for place in self._places[size:])
        return smt.and_(smt.ge(self._places[size - 1], 0), *unused)

    def _learn(self, plan: _Plan) -> None:
        """From now on, this plan must fail."""
        self._plans.append(plan)
        branch = Branch(self.situation, self._further)
        for offset, (step, actions) in enumerate(zip(branch.steps, plan.actions, strict=True)):
            for name, done in step.actions.items():
                self.script.require(
                    smt.eq(done, branch.is_open(name, offset) if name in actions else smt.FALSE)
                )
        for key, state in branch.inputs.items():
            self.script.require(*map(smt.eq, state, plan.inputs[key]))
        self.script.require(branch.obeys(self.laws.of_kind(Kind.CHANGE, Kind.GIVEN)))
        self.script.require(smt.not_(self._keeps_chosen(branch)))

    def values(self) -> list[Term]:
        """The situation in the latest model."""
        return [literal(self.script.value(unknown)) for unknown in self.situation.unknowns]

    def stuck(self, size: int, *assumptions: Term, tidy: bool = False) -> tuple[list[int], bool] | None:
        """A set for which the latest model has a situation with no plan, and whether that is proved.

        It is not if a plan both fails and serves, which happens where the encoding leaves something open.
        """
        asked = [self._has_size(size), *assumptions]
        while self.script.check(*asked, effort=HEAVY_EFFORT):
            if tidy:
                make_tidy(self.situation, asked)
            chosen = [index for index, flag in enumerate(self.chosen) if self.script.value(flag)]
            plan = self.verifier.plan(self.values(), chosen)
            if plan is None or plan in self._plans:
                return chosen, plan is None
            if len(self._plans) >= _MOST_PLANS:
                raise NoAnswer
            self._learn(plan)
        return None


@dataclass
class Suspects:
    """The `sets` of norms that may be stuck in some history. No other set of up to `size` norms is."""

    sets: list[tuple[Norm, ...]] = field(default_factory=list)
    size: int = 0


def suspects(
    laws: Laws,
    invariants: Sequence[Law],
    norms: Sequence[Norm],
    known: Sequence[Sequence[int]],
    session: Session,
    most: int,
) -> Suspects:
    """The first stage. It passes over the sets that hold a `known` one, and stops at `most` sets of several norms."""
    found, largest = Suspects(), min(LARGEST_SET, len(norms))
    try:
        search = _Synthesiser(laws, norms, session, _reach_of(norms), open=True, most=largest)
        search.script.require(search.situation.so_far.obeys(invariants))
        for among in known:
            search.rule_out(among, supersets=True)
        for size in range(1, largest + 1):
            while stuck := search.stuck(size):
                if sum(len(one) > 1 for one in found.sets) >= most:
                    return found
                search.rule_out(stuck[0], supersets=size > 1)
                found.sets.append(tuple(norms[index] for index in stuck[0]))
            found.size = size
    except NoAnswer:
        pass
    return found


def find_dead_end(laws: Laws, norms: Sequence[Norm], session: Session) -> DeadEnd | None:
    """The second stage: a history of up to `DEPTHS[-1]` earlier steps. A short one of a lone agent is preferred."""
    reach = _reach_of(norms)

    @cache
    def search_to(depth: int) -> _Synthesiser:
        search = _Synthesiser(laws, norms, session, reach._replace(back=depth), False, len(norms))
        make_real(search.situation)
        return search

    tries = [(depth, True) for depth in DEPTHS if laws.crowds and depth <= _LONGEST_ALONE]
    for depth, alone in (*tries, *((depth, False) for depth in DEPTHS)):
        search = search_to(depth)
        company = search.situation.is_alone if alone else TRUE
        if search.stuck(len(norms), company):
            return _dead_end(search, norms, company)
    return None


def _dead_end(search: _Synthesiser, norms: Sequence[Norm], company: Term) -> DeadEnd | None:
    stuck = search.stuck(len(norms), company, tidy=True)
    if not (stuck and stuck[1] and (example := lawful_example(search.situation))):
        return None
    history = example.history
    past = replace(history, steps=history.steps[:-1])
    if past.steps and any(search.laws.domain.replay([past], search.violations, end=len(past.steps))):
        return None
    return DeadEnd(tuple(norms), example, search.verifier.cause(search.values(), stuck[0]))
