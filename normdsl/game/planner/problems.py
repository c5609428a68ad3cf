"""Planning problems: a set of actions, and the part of the game that bears on them.

An action *bears on* a norm, a payoff or a permission if it can change it at this step or, through registers, at any
later one. Where no action bears on two such things, their values add up, and planning them apart is exact.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product
from operator import or_

import numpy as np

from normdsl.diagnostics import InputError, error
from normdsl.game.compiler.formulas import Draw
from normdsl.game.gates import Gate, Op, cone
from normdsl.game.interpreter import Floats
from normdsl.game.model import Line, Model
from normdsl.game.program import Program, reads_only_clock
from normdsl.language import core
from normdsl.language.model import Norm

MOST_OUTCOMES = 1024
"""A step whose draws have more outcomes than this is planned on a sample of them."""
MOST_LISTED = 1 << 18
"""So is a step of a plan that looks ahead, if its outcomes times its gates are more than this."""
SAMPLED_OUTCOMES = 64
LONGEST_TAIL = 20_000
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


def tied(masks: Iterable[int]) -> list[int]:
    """The smallest sets of actions, as bits, such that each of the masks lies within one."""
    groups: list[int] = []
    for mask in filter(None, masks):
        joined = mask | sum(group for group in groups if group & mask)
        groups = [*(group for group in groups if not group & mask), joined]
    return groups


class Problems:
    """Makes a model's problems. `gains` are by action: what it earns on average besides the world's payoffs.

    Without `tails`, nothing counts past a plan's depth.
    """

    def __init__(self, model: Model, stakes: Sequence[float], gains: Sequence[float], tails: bool) -> None:
        circuit = model.circuit
        self.model, self._stakes, self._tails = model, stakes, tails
        extra = (Line(circuit.scale(circuit.action(k), gain), True) for k, gain in enumerate(gains) if gain)
        self._lines = [*model.lines, *extra]
        self.bearing_on = cache(self._bearing_on)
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
        """Long enough for a chain in which keeping each norm brings a duty under the next."""
        return (
            min(LONGEST_TAIL, sum(self.model.judgements[norm].reach for norm in norms)) if self._tails else 0
        )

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
        masks = {norm: self.bearing_on(self.model.losses[norm]) for norm in norms if self._stakes[norm]}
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
        fines = circuit.sum(circuit.scale(losses[norm], self._stakes[norm]) for norm in norms)
        reward = self._if_open(circuit.subtract(circuit.sum(lines), fines), actions, limited)
        if not any(self.bearing_on(gate) for gate in self._cone([reward]) if gate.op is Op.REGISTER):
            return self._assemble(purpose, norms, actions, reward, look_ahead=False)
        if not (length := self.tail_length(norms)):
            return self._assemble(purpose, norms, actions, reward)

        useful = actions & self._useful(norms, lines, limited)
        costs = (
            circuit.minimum(circuit.subtract(line, circuit.when_idle(line)), circuit.false)
            for line in lines
            if line.actions & useful
        )
        owed = self._if_open(circuit.subtract(circuit.sum(costs), fines), useful, limited)
        program = Program([owed, circuit.true], self._as_input, circuit.following)
        medians = np.full((1, len(program.section(Op.DRAW))), 0.5)
        tail = Problem(purpose, norms, useful, program, owed, circuit.true, medians, look_ahead=True)
        return self._assemble(purpose, norms, actions, reward, tail=tail, tail_length=length)

    def _if_open(self, reward: Gate, actions: int, limited: dict[int, Gate]) -> Gate:
        circuit = self.model.circuit
        closed = (
            circuit.less(flag, circuit.action(action.bit_length() - 1))
            for action, flag in limited.items()
            if action & actions
        )
        finite = circuit.or_else(reward, circuit.false)
        return circuit.select(circuit.either(*closed), circuit.constant(-math.inf), finite)

    def _useful(self, norms: Sequence[int], lines: Sequence[Gate], limited: dict[int, Gate]) -> int:
        """The actions that could lower what a tail costs. The others only bring duties, so it need not try them."""
        model = self.model
        asked = {name for norm in norms for name in _asked_for(model.norms[norm])}
        useful = sum(1 << place for place, name in enumerate(model.setting.actions) if name in asked)
        read = set(self._cone(model.losses[norm] for norm in norms))
        useful = reduce(
            or_, (self.bearing_on(state.gate) for state in model.states if state.gate in read), useful
        )
        links = [*limited.items(), *((line.actions, line) for line in lines)]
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
        following = self.model.circuit.following if look_ahead else None
        roots = [reward, *(tail.program.section(Op.REGISTER) if tail else ())]
        unweighted = Program(roots, self._as_input, following)
        draws = [self.model.draws[int(gate.parameter)] for gate in unweighted.section(Op.DRAW)]
        affordable = max(SAMPLED_OUTCOMES, MOST_LISTED // len(unweighted.gates)) if look_ahead else math.inf
        sampled = math.prod(draw.options or 2 for draw in draws) > min(MOST_OUTCOMES, affordable) or any(
            len(draw.probabilities) > 1 or draw.recalled for draw in draws
        )
        outcomes, weight = self._sample(draws) if sampled else self._list(draws)
        program = Program([*roots, weight], self._as_input, following)
        problem = Problem(
            purpose, norms, actions, program, reward, weight, outcomes, look_ahead, sampled, tail, tail_length
        )
        if problem.lanes > MOST_LANES:
            raise self.too_large(problem)
        return problem

    def _list(self, draws: Sequence[Draw]) -> tuple[Floats, Gate]:
        """A uniform of 0 makes a chance true, and one of 1 makes it false."""
        circuit, choices = self.model.circuit, []
        weight = circuit.constant(1 / math.prod(draw.options or 1 for draw in draws))
        for draw in draws:
            choices.append([(k + 0.5) / draw.options for k in range(draw.options)] or [0.0, 1.0])
            for probability in draw.probabilities:
                chance = circuit.clamp(circuit.or_else(probability, circuit.false), 0, 1)
                weight = circuit.multiply(
                    weight, circuit.select(draw.uniform, circuit.negate(chance), chance)
                )
        return np.array(list(product(*choices)), np.float64), weight

    def _sample(self, draws: Sequence[Draw]) -> tuple[Floats, Gate]:
        """A Latin hypercube, which gives each draw by itself very nearly its true chances."""
        strata = np.tile((np.arange(SAMPLED_OUTCOMES)[:, None] + 0.5) / SAMPLED_OUTCOMES, len(draws))
        weight = self.model.circuit.constant(1 / SAMPLED_OUTCOMES)
        return np.random.default_rng(0).permuted(strata, axis=0), weight


def _asked_for(norm: Norm) -> Iterator[str]:
    """The actions that can help to keep a norm, by their polarity. One inside a term may help or harm."""
    waiting = [(norm.condition, False), *((part, True) for part in norm.formulas[1:])]
    waiting += [(part, False) for part in norm.formulas[4:]]
    seen = set(waiting)
    while waiting:
        node, helps = waiting.pop()
        if isinstance(node, core.Action) and helps:
            yield node.name
        if isinstance(node, core.And | core.Or | core.Reach | core.Neighbour | core.Not):
            parts = {(child, helps != isinstance(node, core.Not)) for child in node.children}
        else:
            parts = set(product(node.children, (True, False)))
        waiting += parts - seen
        seen |= parts
