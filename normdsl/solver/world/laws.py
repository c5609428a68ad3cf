"""A world as *laws*: core formulas that hold at every step of an agent's history.

Draws become states that may be anything, and so do the counts of other agents (see `population`). So every history
that the world can give to an agent obeys the `own` laws, and what they rule out never happens. A history that also
obeys the laws `of_crowds` is one that the world can really give, with some chance above 0.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from normdsl.diagnostics import Span
from normdsl.language import build, core
from normdsl.language.core import Node, Type
from normdsl.language.model import Clock, StateDecl, Vocabulary
from normdsl.language.world import World, WorldState
from normdsl.solver.footprint import Footprint, footprint, is_count, joint, number_in
from normdsl.solver.history import Domain
from normdsl.solver.world.linear import linear
from normdsl.solver.world.population import Population, copy_name, hidden_state, is_hidden, original_name

_BACK = core.Window(forward=False)
# True at a step that follows a time with none.
GAP = build.all_of(
    [build.negate(build.FIRST), build.negate(build.neighbour(core.Window(False, 1, 1), core.TRUE))]
)
_UNKNOWN = core.Arithmetic("/", build.whole(1), build.whole(0))
_TIE = build.neighbour(core.Window(False, 0, 0), core.TRUE)


class Kind(enum.Enum):
    START = "a state has its first value"
    RANGE = "a state is a whole number within its bounds"
    CHANGE = "a state has the value that the step before gave it"
    PERMISSION = "no action is done where it is closed"
    GIVEN = "times, roles, counts and missing values are as in every world"


class Law(NamedTuple):
    """`broken` is true at the steps that break it. `line` is the world's line that states it, if one does."""

    kind: Kind
    broken: Node
    line: Span | None = None


class Laws:
    """The laws of a world, for questions about some `formulas`, which must be read through `lowered`.

    - `own`, `of_crowds`: see the module. `crowds` has the role of each crowd.
    - `cast`: the roles that an agent may have. They are all that are declared, unless given.
    - `domain`: the declared names and the hidden states.
    - `permissions`: for each action that has a `can` line, the formula that is true where it is open.
    - `inputs`: the states that no law sets. Those that are `late` are settled only once the agent has moved.
    - `whole_numbers`: the states that have no fractions.
    - `is_exact`: whether the solver sees into every term. If not, the laws give proofs but no examples.
    """

    def __init__(
        self,
        world: World,
        vocabulary: Vocabulary,
        clock: Clock,
        formulas: Sequence[Node],
        cast: Collection[str] = (),
    ) -> None:
        self.cast = tuple(cast or vocabulary.roles)
        self.world, self._vocabulary = world, vocabulary
        self._owned = {state.name for state in world.states}
        self._bounded = {state.name: state.bounds for state in world.states if state.bounds}
        self._stand_ins: dict[Node, core.State] = {}
        self._optional = joint(map(footprint, (*world.formulas, *formulas))).optional - self._owned
        self._population = population = Population({state.name for state in world.states if state.shared})
        self._draws: set[str] = set()
        asked = [self.lowered(formula) for formula in formulas]
        stated = list(self._stated(self.lowered, world.states))
        counts = list(population.others.values())
        self.crowds = [role for role in vocabulary.roles if any(role in count.roles for count in counts)]
        self.of_crowds = [
            *(Law(Kind.GIVEN, _differs(count.state, count.exactly)) for count in counts),
            *(law for role in self.crowds for law in self._of_crowd(role)),
        ]
        read = [*asked, *(law.broken for law in stated)]
        self.own = [*stated, *self._given(read, clock)]
        copied = joint(footprint(law.broken) for law in self.of_crowds)
        self.of_crowds += _present(copied, ())
        self.is_exact = not self._stand_ins and not any(footprint(formula).opaque for formula in read)
        self.permissions = {
            action: build.all_of(
                self._sure(self.lowered(one.condition)) for one in world.permissions if one.action == action
            )
            for action in dict.fromkeys(one.action for one in world.permissions)
        }
        copies = (copy_name(name, role) for name in self._bounded for role in self.crowds)
        self.whole_numbers = {*self._bounded, *copies, *(count.state.name for count in counts)}
        self.late = self._late()
        own_states = {state.name for state in joint(map(footprint, read)).states}
        self.inputs = own_states - self._owned
        self.domain = Domain(self._with_hidden_states(asked), clock)

    def lowered(self, node: Node) -> Node:
        """A formula or term of the world, or one of the `formulas`, in the terms of the laws."""
        return self._population.own(self._plain(node))

    def of_kind(self, *kinds: Kind) -> list[Law]:
        return [law for law in self.own if law.kind in kinds]

    def state(self, name: str) -> core.State:
        declared = self._vocabulary.states[name]
        return core.State(name, declared.type, declared.carried, False)

    def _plain(self, node: Node) -> Node:
        return linear(self._drawn(node), self._bounded, self._stand_in)

    def _stand_in(self, term: Node) -> Node:
        """A number that may be anything, and is known where a term is."""
        state = self._stand_ins.setdefault(term, hidden_state(f"product {len(self._stand_ins)}", Type.NUMBER))
        self._draws.add(state.name)
        return build.choice(core.Known(term), state, _UNKNOWN) if self._may_be_unknown(term) else state

    def _drawn(self, node: Node) -> Node:
        """A node with a hidden state for each toss of a coin."""
        if not node.contains([core.Chance, core.Pick]):
            return node
        match node := node.map(self._drawn):
            case core.Chance(site, chance):
                possible = build.all_of([self._coin(site, 0), _less(build.whole(0), chance)])
                return build.any_of([possible, build.negate(_less(chance, build.whole(1)))])
            case core.Pick(site, options):
                picked = options[0]
                for number, option in enumerate(options[1:]):
                    picked = build.choice(self._coin(site, number), option, picked)
                return picked
        return node

    def _coin(self, site: int, number: int) -> core.State:
        coin = hidden_state(f"draw {site}.{number}", Type.BOOL)
        self._draws.add(coin.name)
        return coin

    def _stated(self, read: Callable[[Node], Node], states: Sequence[WorldState]) -> Iterator[Law]:
        """The laws of the `can` lines and of some states, for the agent in whose history `read` puts a node."""
        for state in states:
            now = read(self.state(state.name))
            first = self._held(read(state.initial), state)
            yield Law(Kind.START, build.all_of([build.FIRST, _differs(now, first)]), state.span)
            if state.bounds:
                low, high = map(build.whole, state.bounds)
                outside = build.any_of([_less(now, low), _less(high, now), _has_fraction(now)])
                yield Law(Kind.RANGE, outside, state.span)
            following = self._following(now, read(state.next), state) if state.next else now
            given = build.neighbour(_BACK, following) if core.is_formula(now) else core.Prior(following)
            changed = build.all_of([build.negate(build.FIRST), _differs(now, given)])
            yield Law(Kind.CHANGE, changed, state.next_span or state.span)
        for permission in self.world.permissions:
            closed = build.negate(self._sure(read(permission.condition)))
            done = read(core.Action(permission.action))
            yield Law(Kind.PERMISSION, build.all_of([done, closed]), permission.span)

    def _of_crowd(self, role: str) -> Iterator[Law]:
        own_states = [state for state in self.world.states if not state.shared]
        return self._stated(lambda node: self._population.in_crowd(self._plain(node), role), own_states)

    def _following(self, now: Node, term: Node, state: WorldState) -> Node:
        """A state's value at the next step."""
        held = self._held(term, state)
        if not self._may_be_unknown(term):
            return held
        return (build.either_way if core.is_formula(now) else build.choice)(core.Known(term), held, now)

    def _held(self, term: Node, state: WorldState) -> Node:
        """A term rounded half up and clamped, if the state has bounds."""
        if not state.bounds:
            return term
        low, high = map(build.whole, state.bounds)
        if not self._is_whole(term):
            raised = core.Arithmetic("+", term, core.Const(0.5, Type.NUMBER))
            term = core.Arithmetic("div", raised, build.whole(1))
        return build.choice(_less(term, low), low, build.choice(_less(high, term), high, term))

    def _is_whole(self, term: Node) -> bool:
        """Whether a term surely needs no rounding, which is hard for the solver."""
        match term:
            case core.Const(_, kind):
                return kind is Type.WHOLE
            case core.State(name):
                return name in self._bounded or term in (
                    one.state for one in self._population.others.values()
                )
            case core.Arithmetic("+" | "-" | "*", left, right) | core.If(_, left, right):
                return self._is_whole(left) and self._is_whole(right)
            case core.Let(_, _, body):
                return self._is_whole(body)
        return isinstance(term, core.Tally) or is_count(term)

    def _may_be_unknown(self, node: Node) -> bool:
        reads = footprint(node)
        return reads.partial or any(state.name in self._optional for state in reads.states)

    def _sure(self, formula: Node) -> Node:
        """True where a formula is, and false where it is false or unknown."""
        return build.all_of([formula, core.Known(formula)]) if self._may_be_unknown(formula) else formula

    def _given(self, read: Sequence[Node], clock: Clock) -> Iterator[Law]:
        yield Law(Kind.GIVEN, GAP if clock is Clock.WHOLE else _TIE)
        if clock is Clock.WHOLE and any(formula.contains([core.Now]) for formula in read):
            yield Law(Kind.GIVEN, build.all_of([build.FIRST, _differs(core.Now(False), build.whole(1))]))
        if self.cast:
            yield Law(Kind.GIVEN, build.negate(core.Role(tuple(sorted(self.cast)))))
        for count in self._population.others.values():
            yield Law(
                Kind.GIVEN, build.any_of([_less(count.state, build.whole(0)), _has_fraction(count.state)])
            )
        yield from _present(joint(map(footprint, read)), self._optional)

    def _late(self) -> set[str]:
        """The draws that decide the next states, and the counts that this step's moves or draws may change."""
        starts = joint(footprint(law.broken) for law in self.of_kind(Kind.START))
        late = self._draws - {state.name for state in starts.states}
        for count in self._population.others.values():
            reads = footprint(count.exactly)
            names = {state.name for state in reads.states}
            if (
                reads.actions
                or names & self._population.action_copies
                or late & set(map(original_name, names))
            ):
                late.add(count.state.name)
        return late

    def _with_hidden_states(self, asked: Sequence[Node]) -> Vocabulary:
        reads = joint(map(footprint, [*asked, *(law.broken for law in (*self.own, *self.of_crowds))]))
        hidden = {
            state.name: StateDecl(state.name, state.type, state.name, state.carried, self.world.span)
            for state in sorted(reads.states, key=lambda state: state.name)
            if is_hidden(state.name)
        }
        return replace(self._vocabulary, states={**self._vocabulary.states, **hidden})


def _present(reads: Footprint, excused: Collection[str]) -> Iterator[Law]:
    """The laws that states have a value, for those that the solver would otherwise let be missing."""
    for state in sorted(reads.states, key=lambda state: state.name):
        if state.name in reads.optional and state.name not in excused:
            yield Law(Kind.GIVEN, build.negate(core.Known(state)))


def _less(left: Node, right: Node) -> Node:
    first, second = number_in(left), number_in(right)
    if first is not None and second is not None:
        return core.Const(first < second, Type.BOOL)
    return core.Compare("<", left, right, False)


def _differs(left: Node, right: Node) -> Node:
    same = build.iff(left, right) if core.is_formula(left) else core.Compare("=", left, right, False)
    return build.negate(same)


def _has_fraction(number: Node) -> Node:
    return _differs(core.Arithmetic("mod", number, build.whole(1)), build.whole(0))
