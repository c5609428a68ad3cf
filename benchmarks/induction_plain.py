"""The published learner as a plain Python loop over agents: the peer of the speed benchmark.

It is handed normdsl's planned values and transitions, as lists. They are made in a first game, which is not timed.
"""

import math
import random
from functools import cache
from itertools import count, repeat
from operator import add
from typing import NamedTuple

import numpy as np

from normdsl.game.gates import Op
from normdsl.game.planner.planner import Planner, Planning, places_in_row
from normdsl.game.planner.rows import FULL, plan_row
from normdsl.game.population import Population
from normdsl.game.program import evaluate
from normdsl.induction.game import Game


class Row(NamedTuple):
    """What one norm makes of each move, in one situation."""

    value: list[float]
    support: list[float]
    broken: list[bool]
    memory: list[tuple[float, ...]]


class PlainGame:
    def __init__(self, game: Game) -> None:
        self.game, self.config = game, game.config
        config, random = game.config, np.random.default_rng(0)
        self.population = Population(
            game.model, game.role_of, game.stakes, random, lately=1, ahead=config.depth
        )
        planning = Planning(config.depth, config.discount, config.temperature, config.effort)
        self.planner = Planner(game.problems, self.population, planning)
        self.problems = [game.problems.alone(norm) for norm in range(game.candidates)]
        self.preference, self.tip_chance = self.planner.rows.preference.tolist(), game.tip_chance.tolist()
        self.fines = (game.stakes * game.enforced).tolist()
        self.first_memory = [
            tuple(self.population.read(gate)[0] for gate in problem.program.section(Op.REGISTER))
            for problem in self.problems
        ]
        self.like_steps = list(zip(*map(self.first_like_steps, self.problems), strict=True))
        self.row = cache(self.planned_row)

    def depth(self, step: int) -> int:
        return max(1, self.config.depth - step % self.config.replan_every)

    def first_like_steps(self, problem) -> list[int]:
        """For each step, the first one from which the norm has the same times ahead."""
        gates, first = self.game.model.program.section(Op.STEP), {}
        clock = self.population.machine.clock[:, list(map(gates.index, problem.program.section(Op.STEP)))]
        ahead = (
            (self.depth(step), clock[step : step + self.depth(step)].tobytes())
            for step in range(self.config.steps)
        )
        return [first.setdefault(outlook, step) for step, outlook in enumerate(ahead)]

    def planned_row(self, norm: int, step: int, role: int, memory: tuple[float, ...]) -> Row:
        model, problem, moves = self.game.model, self.problems[norm], np.arange(len(self.preference))
        registers = problem.program.section(Op.REGISTER)
        given = dict(zip(registers, memory, strict=True)) | dict.fromkeys(
            problem.program.section(Op.ROLE), role
        )
        for gate, value in given.items():
            self.population.read(gate)[0] = value
        where = (self.population.machine, self.planner.number(problem), 0, step, self.depth(step))
        while (row := plan_row(self.planner.rows, *where)) == FULL:
            self.planner.make_room()
        cells, rows = row + places_in_row(moves, problem.actions), self.planner.rows
        losses, *following = evaluate(
            [model.losses[norm], *(model.circuit.following[gate] for gate in registers)],
            len(moves),
            lambda gate: (
                moves >> int(gate.parameter) & 1 if gate.op is Op.ACTION else given.get(gate, step + 1)
            ),
        ).tolist()
        memories = list(zip(*following, strict=True)) or [()] * len(moves)
        return Row(
            rows.scores[cells].tolist(), rows.log_ratios[cells].tolist(), list(map(bool, losses)), memories
        )

    def play(self, seed: int) -> list[float]:
        """The mean belief in each norm at the last step."""
        config, draws = self.config, random.Random(seed)
        agents = [Agent(self, role, draws) for role in self.game.role_of.tolist()]
        for step, like_steps in enumerate(self.like_steps):
            for agent in agents:
                if step % config.resample_every == 0:
                    agent.follows = [n for n, belief in enumerate(agent.belief) if draws.random() < belief]
                agent.act(like_steps)
            for agent in agents:
                agent.observe([other.support for other in agents if other is not agent])
                if (step + 1) % config.practice_every == 0:
                    agent.practise()
        return np.mean([agent.belief for agent in agents], axis=0).tolist()


class Agent:
    def __init__(self, world: PlainGame, role: int, draws: random.Random) -> None:
        self.world, self.role, self.memory, self.draws = world, role, world.first_memory, draws
        norms = len(self.memory)
        self.belief = [world.config.first_belief] * norms
        self.mean, self.square, self.drift = [0.0] * norms, [0.0] * norms, [1.0] * norms
        self.follows, self.support, self.notes, self.probe = [], [], [], None
        self.sums = np.zeros((norms + 2, norms + 2))

    def act(self, like_steps: tuple[int, ...]) -> None:
        world = self.world
        rows = list(map(world.row, count(), like_steps, repeat(self.role), self.memory))
        scores = world.preference
        for norm in self.follows:
            scores = list(map(add, scores, rows[norm].value))
        weights = list(map(math.exp, scores))
        if self.probe is not None and any(breaks := rows[self.probe].broken):
            weights = [weight * broken for weight, broken in zip(weights, breaks, strict=True)]
            self.probe = None
        (move,) = self.draws.choices(range(len(weights)), weights)
        breaches = [row.broken[move] for row in rows]
        luck = world.config.tip * ((self.draws.random() < world.tip_chance[move]) - world.tip_chance[move])
        fines = sum(fine for fine, broken in zip(world.fines, breaches, strict=True) if broken)
        self.notes.append([1, *breaches, fines - luck])
        self.support = [row.support[move] for row in rows]
        self.memory = [row.memory[move] for row in rows]

    def observe(self, others: list[list[float]]) -> None:
        config = self.world.config
        rate, momentum, decay = config.learning_rate, config.momentum, config.variance_decay
        for norm, support in enumerate(map(sum, zip(*others, strict=True))):
            old = self.belief[norm]
            gradient = old / (old + (1 - old) * math.exp(-support)) - old
            self.mean[norm] = momentum * self.mean[norm] + (1 - momentum) * gradient
            self.square[norm] = decay * self.square[norm] + (1 - decay) * gradient**2
            new = old + rate * self.mean[norm] / (math.sqrt(self.square[norm]) + 1e-8)
            odds = new / (1 - new) * self.drift[norm]
            self.belief[norm] = min(max(odds / (1 + odds), 0.01), 0.99)

    def practise(self) -> None:
        config, notes = self.world.config, np.array(self.notes)
        self.sums += notes.T @ notes
        self.notes = []
        ridge = np.diag([0] + [0.1] * len(self.belief))
        losses = np.linalg.solve(self.sums[:-1, :-1] + ridge, self.sums[:-1, -1])[1:]
        step = config.practice_factor ** (1 / config.practice_every)
        self.drift = [1 / step if loss > config.confirm_above else step for loss in losses]
        untested = [norm for norm in self.follows if not notes[:, 1 + norm].any()]
        self.probe = self.draws.choice(untested) if untested else None
