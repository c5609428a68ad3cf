"""Planning problems: a set of actions, and the part of the game that bears on them.

An action *bears on* a norm, a payoff or a permission if it can change it at this step or, through registers, at any
later one. Where no action bears on two such things, their values add up, and planning them apart is exact.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from operator import or_

import numpy as np

from normdsl.diagnostics import InputError, error
from normdsl.game.gates import Gate, Op, cone
from normdsl.game.interpreter import Floats
from normdsl.game.model import Line, Model, State
from normdsl.game.planner import tails
from normdsl.game.planner.outcomes import can_be_weighed, coupled, expected, outcomes_of
from normdsl.game.planner.tails import tied
from normdsl.game.program import Program, reads_only_clock

MOST_LANES = 1 << 20
"""The limit on a problem's moves times its outcomes. One plan of that size takes seconds."""


class Purpose(enum.Enum):
    JOINT = "the norms together, with the world"
    ALONE = "one norm, with the states that it reads and the actions' steady gains"
    BREACH = "which open moves break one norm at this step"


@dataclass(frozen=True, eq=False)
class Problem:
    """One step of the `actions` (as bits), which has a lane for each subset of them and each row of `outcomes`.

    `reward` is minus infinity for a move that is not open, and `weight` is the outcome's chance. If the moves have
    no later effect, the problem does not `look_ahead`. `tail` is the problem of the `tail_length` steps after a plan.
    """

    purpose: Purpose
    norms: tuple[int, ...]
    actions: int
    program: Program
    reward: Gate
    weight: Gate
    outcomes: Floats
    look_ahead: bool
    sampled: bool = False
    tail: Problem | None = None
    tail_length: int = 0

    @property
    def lanes(self) -> int:
        return len(self.outcomes) << self.actions.bit_count()


class Problems:
    """Makes a model's problems. `gains` are by action: what it earns on average besides the world's payoffs.

    Unless it `has_tails`, nothing counts past a plan's depth.
    """

    def __init__(
        self, model: Model, stakes: Sequence[float], gains: Sequence[float], has_tails: bool
    ) -> None:
        circuit = model.circuit
        self.model, self.stakes, self._has_tails = model, stakes, has_tails
        extra = (Line(circuit.scale(circuit.action(k), gain), True) for k, gain in enumerate(gains) if gain)
        self._lines = [*(line._replace(amount=expected(model, line.amount)) for line in model.lines), *extra]
        self.bearing_on = cache(self._bearing_on)
        self._idle, self._twin = cache(self._when_idle), cache(self._new_twin)
        self._draws, self._coupled = list(model.draws), cache(self._couple)
        self.originals: dict[Gate, Gate] = {}
        """For each twin register of a tail, the one whose value it starts with."""
        self.problem, self.alone = cache(self._problem), cache(self._alone)
        self._limited = {
            1 << place: flag for place, flag in enumerate(model.permitted) if flag is not circuit.true
        }
        self._world = [
            *(self.bearing_on(line.amount) for line in model.lines if not line.steady),
            *(action | self.bearing_on(flag) for action, flag in self._limited.items()),
        ]

    @cached_property
    def gains(self) -> Floats:
        """By action, the sum of its steady payoffs. An action in no problem is chosen by this alone."""
        gains = np.zeros(len(self.model.setting.actions))
        for amount in (line.amount for line in self._lines if line.steady and line.amount.actions):
            gains[amount.actions.bit_length() - 1] += (
                amount.bounds.low + amount.bounds.high
            )  # One of them is 0.
        return gains

    @property
    def longest_tail(self) -> int:
        return self.tail_length(range(len(self.model.norms)))

    def tail_length(self, norms: Iterable[int]) -> int:
        """Long enough for a chain in which keeping each norm brings a duty under the next.

        A duty may also come by a state that the norms read, and its cost by a state or a past that a payoff reads.
        """
        model, norms = self.model, list(norms)
        if not (self._has_tails and norms):
            return 0
        losses = [model.losses[norm] for norm in norms]
        actions = reduce(or_, map(self.bearing_on, losses))
        length = sum(model.judgements[norm].reach for norm in norms)
        if states := self._states_read(losses, actions):
            readers = self._cone(losses)
            length += sum(tails.countdown(model.circuit, state, readers) for state in states)
        idle = self._cone(self._idle(line.amount) for line in self._lines if not line.steady)
        paid_for = {self.originals[gate] for gate in idle if gate in self.originals}
        length += sum(
            state.gate in paid_for and self.bearing_on(state.gate) & actions != 0 for state in model.states
        )
        length += max(
            (line.reach for line in self._lines if self.bearing_on(line.amount) & actions), default=0
        )
        return min(tails.LONGEST_TAIL, length)

    def _states_read(self, gates: Sequence[Gate], actions: int) -> list[State]:
        """The states that bear on these gates, and that one of the actions bears on."""
        read = set(self._cone(gates)) if self.model.states else set()
        return [
            state
            for state in self.model.states
            if state.gate in read and self.bearing_on(state.gate) & actions
        ]

    def _as_input(self, gate: Gate) -> Op | None:
        """A plan takes the others' moves and the clock as given."""
        if reads_only_clock(gate) and gate in self.model.program.slot:
            return Op.STEP
        return Op.OTHERS if gate.op is Op.OTHERS else None

    def _cone(self, roots: Iterable[Gate]) -> list[Gate]:
        following = self.model.circuit.following
        return cone(
            roots,
            lambda gate: (
                (following[gate],) if gate in following else () if self._as_input(gate) else gate.operands
            ),
        )

    def _bearing_on(self, gate: Gate) -> int:
        return reduce(or_, (part.actions for part in self._cone([gate])))

    def together(self, norms: Sequence[int]) -> list[Problem]:
        """The problems of an agent who follows these norms. No two have an action in common."""
        masks = {norm: self.bearing_on(self.model.losses[norm]) for norm in norms}
        return [
            self.problem(Purpose.JOINT, tuple(norm for norm in masks if masks[norm] & actions), actions)
            for actions in tied([*self._world, *masks.values()])
        ]

    @cached_property
    def bare_world(self) -> list[Problem]:
        """The problems of an agent who follows no norm."""
        return self.together([])

    def _alone(self, norm: int) -> Problem:
        return self.problem(Purpose.ALONE, (norm,), self.bearing_on(self.model.losses[norm]))

    def breach(self, norm: int) -> Problem:
        return self.problem(Purpose.BREACH, (norm,), self.model.losses[norm].actions)

    def too_large(self, problem: Problem) -> InputError:
        """The refusal of a problem that is too large, at the line that ties the most actions together."""
        model = self.model
        lines = [
            *((model.losses[norm], model.norms[norm].span) for norm in problem.norms),
            *model.world_lines,
        ]

        def ties(gate: Gate) -> int:
            """The actions that it reads itself count twice, so a state's line comes before those that read it."""
            return sum((mask & problem.actions).bit_count() for mask in (gate.actions, self.bearing_on(gate)))

        _, span = max(lines, key=lambda line: ties(line[0]))
        return error(
            f"the game is too large to plan: this helps to tie {problem.actions.bit_count()} actions together, "
            f"and a step of them has {problem.lanes:,} moves and outcomes",
            span,
            "let each state and norm depend on fewer actions and draws, or shorten the windows",
        )

    def _problem(self, purpose: Purpose, norms: tuple[int, ...], actions: int) -> Problem:
        circuit, losses = self.model.circuit, self.model.losses
        limited = {} if purpose is Purpose.ALONE else self._limited
        if purpose is Purpose.BREACH:
            broken = self._if_open(circuit.less(circuit.false, losses[norms[0]]), actions, limited)
            return self._assemble(purpose, norms, actions, broken, look_ahead=False)
        lines = [
            line.amount
            for line in self._lines
            if self.bearing_on(line.amount) & actions and (line.steady or purpose is Purpose.JOINT)
        ]
        fines = circuit.sum(circuit.multiply(losses[norm], self._fine(norm, purpose)) for norm in norms)
        reward = self._if_open(circuit.subtract(circuit.sum(lines), fines), actions, limited)
        if not any(self.bearing_on(gate) for gate in self._cone([reward]) if gate.op is Op.REGISTER):
            return self._assemble(purpose, norms, actions, reward, look_ahead=False)
        length = self.tail_length(norms)
        tail = self._tail(purpose, norms, actions, lines, fines, limited) if length else None
        return self._assemble(purpose, norms, actions, reward, tail=tail, tail_length=length)

    def _fine(self, norm: int, purpose: Purpose) -> Gate:
        """An agent's own plan has the fine that it expects. A watcher knows only the declared stake."""
        model = self.model
        return (
            model.expected_fines[norm]
            if purpose is Purpose.JOINT
            else model.circuit.constant(self.stakes[norm])
        )

    def _tail(
        self,
        purpose: Purpose,
        norms: tuple[int, ...],
        actions: int,
        lines: Sequence[Gate],
        fines: Gate,
        limited: dict[int, Gate],
    ) -> Problem:
        circuit = self.model.circuit
        costs = tails.costs(circuit, lines, [self._idle(line) for line in lines])
        useful = actions & self._useful(norms, costs, limited)
        paid = circuit.sum(cost for cost in costs if self.bearing_on(cost) & useful)
        owed = self._if_open(circuit.subtract(paid, fines), useful, limited)
        return self._assemble(purpose, norms, useful, owed)

    def _when_idle(self, line: Gate) -> Gate:
        """A payoff to an agent who stands idle through a tail. Each register that its actions bear on gets a twin."""
        circuit, parts = self.model.circuit, self._cone([line])
        twins = {gate: self._twin(gate) for gate in parts if gate.op is Op.REGISTER and self.bearing_on(gate)}
        changes = twins | {gate: circuit.false for gate in parts if gate.op is Op.ACTION}
        for draw in (self._draws[int(gate.parameter)] for gate in reversed(parts) if gate.op is Op.DRAW):
            if can_be_weighed(draw):
                (probability,) = circuit.substituted(draw.probabilities, changes)
                if probability not in draw.probabilities:
                    changes[draw.uniform] = self._coupled(int(draw.uniform.parameter), probability)
        idle, *following = circuit.substituted([line, *(circuit.following[gate] for gate in twins)], changes)
        for twin, gate in zip(twins.values(), following, strict=True):
            circuit.connect(twin, gate)
        return idle

    def _couple(self, chance: int, probability: Gate) -> Gate:
        """The uniform of a twin's chance, where standing idle changes its probability."""
        draw, uniform = coupled(self.model.circuit, self._draws[chance], probability, len(self._draws))
        self._draws.append(draw)
        return uniform

    def _new_twin(self, register: Gate) -> Gate:
        twin = self.model.circuit.register(register, register.bounds)
        self.originals[twin] = register
        return twin

    def _if_open(self, reward: Gate, actions: int, limited: dict[int, Gate]) -> Gate:
        circuit = self.model.circuit
        closed = (
            circuit.less(flag, circuit.action(action.bit_length() - 1))
            for action, flag in limited.items()
            if action & actions
        )
        finite = circuit.or_else(reward, circuit.false)
        return circuit.select(circuit.either(*closed), circuit.constant(-math.inf), finite)

    def _useful(self, norms: Sequence[int], costs: Sequence[Gate], limited: dict[int, Gate]) -> int:
        """The actions that could lower what a tail costs. The others only bring duties, so it need not try them."""
        model = self.model
        asked = {name for norm in norms for name in tails.asked_for(model.norms[norm])}
        useful = sum(1 << place for place, name in enumerate(model.setting.actions) if name in asked)
        states = self._states_read([model.losses[norm] for norm in norms], -1)
        useful = reduce(or_, (self.bearing_on(state.gate) for state in states), useful)
        links = [*limited.items(), *((self.bearing_on(cost), cost) for cost in costs)]
        before = None
        while useful != before:
            before = useful
            useful = reduce(or_, [self.bearing_on(gate) for mask, gate in links if mask & useful], useful)
        return useful

    def _assemble(
        self,
        purpose: Purpose,
        norms: tuple[int, ...],
        actions: int,
        reward: Gate,
        look_ahead: bool = True,
        tail: Problem | None = None,
        tail_length: int = 0,
    ) -> Problem:
        following = self.model.circuit.following if look_ahead else {}
        handed_on = tail.program.section(Op.REGISTER) if tail else ()
        roots = [reward, *(self.originals.get(gate, gate) for gate in handed_on)]
        uniforms, weight, sampled = outcomes_of(
            self.model.circuit, self._draws, Program(roots, self._as_input, following), following, look_ahead
        )
        program = Program([*roots, weight], self._as_input, following)
        outcomes = np.column_stack([uniforms[gate] for gate in program.section(Op.DRAW)])
        problem = Problem(
            purpose, norms, actions, program, reward, weight, outcomes, look_ahead, sampled, tail, tail_length
        )
        if problem.lanes > MOST_LANES:
            raise self.too_large(problem)
        return problem
