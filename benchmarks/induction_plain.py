"""The published learner as a plain Python loop over agents: the peer of the speed benchmark.

It is handed the same planned values and transition tables, as lists, and is not charged for them.
"""

import math
import random
from operator import add

import numpy as np

from normdsl.induction.game import Game, columns_of
from normdsl.induction.tables import VIOLATED


class PlainGame:
    def __init__(self, game: Game) -> None:
        rules, moves = game.rules, np.arange(len(game.cost))
        self.game, self.config = game, game.config
        self.preference = rules.preference.tolist()
        self.tip_chance = game.tip_chance.tolist()
        self.fines = (game.stakes * game.enforced).tolist()
        self.row_start = rules.row_start.tolist()
        self.value, self.support, self.broken, self.memory = {}, {}, {}, {}
        start = 0
        for plan in game.plans:
            for row in range(start, start + plan.cells, plan.table.width):
                cells = row + columns_of(moves, plan.table.actions)
                value = rules.value[cells]
                shift = np.logaddexp.reduce(rules.preference + value) - np.logaddexp.reduce(rules.preference)
                self.value[row], self.support[row] = value.tolist(), (value - shift).tolist()
                self.broken[row] = (rules.verdict[cells] == VIOLATED).tolist()
                self.memory[row] = rules.memory[cells].tolist()
            start += plan.cells

    def play(self, seed: int) -> list[float]:
        """The mean belief in each norm at the last step."""
        config, draws = self.config, random.Random(seed)
        agents = [Agent(self, memory, draws) for memory in self.game.first_memory().tolist()]
        for step, starts in enumerate(self.row_start):
            for agent in agents:
                if step % config.resample_every == 0:
                    agent.follows = [n for n, belief in enumerate(agent.belief) if draws.random() < belief]
                agent.act(starts)
            for agent in agents:
                agent.observe([other.support for other in agents if other is not agent])
                if (step + 1) % config.practice_every == 0:
                    agent.practise()
        return np.mean([agent.belief for agent in agents], axis=0).tolist()


class Agent:
    def __init__(self, world: PlainGame, memory: list[int], draws: random.Random) -> None:
        self.world, self.memory, self.draws = world, memory, draws
        norms = len(memory)
        self.belief = [world.config.first_belief] * norms
        self.mean, self.square, self.drift = [0.0] * norms, [0.0] * norms, [1.0] * norms
        self.follows, self.support, self.notes, self.probe = [], [], [], None
        self.sums = np.zeros((norms + 2, norms + 2))

    def act(self, starts: list[int]) -> None:
        world = self.world
        rows = list(map(add, starts, self.memory))
        scores = world.preference
        for norm in self.follows:
            scores = list(map(add, scores, world.value[rows[norm]]))
        weights = list(map(math.exp, scores))
        if self.probe is not None and any(breaks := world.broken[rows[self.probe]]):
            weights = [weight * broken for weight, broken in zip(weights, breaks, strict=True)]
            self.probe = None
        (move,) = self.draws.choices(range(len(weights)), weights)
        breaches = [world.broken[row][move] for row in rows]
        luck = world.config.tip * ((self.draws.random() < world.tip_chance[move]) - world.tip_chance[move])
        fines = sum(fine for fine, broken in zip(world.fines, breaches, strict=True) if broken)
        self.notes.append([1, *breaches, fines - luck])
        self.support = [world.support[row][move] for row in rows]
        self.memory = [world.memory[row][move] for row in rows]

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
