"""The lake of `world_speed`, written by hand in NumPy and in Mesa. Neither imports normdsl.

`python benchmarks/world_peers.py numpy|mesa AGENTS STEPS [REPEATS]` prints the welfare, the rates and the best time.

Both keep only running totals, where normdsl keeps every agent's every step.
"""

import json
import sys
import time

FISH, RESTOCK, TIRE = 0.5, 0.3, 0.3
GAIN, COST = 1.0, 0.7
STAKES = {"give_back": 5, "rest": 2, "crowd": 1}


def by_numpy(agents: int, steps: int, seed: int) -> dict[str, float]:
    import numpy as np

    random = np.random.default_rng(seed)
    stock = most = 10 * agents
    tired, fished = np.zeros(agents, bool), np.zeros(agents, bool)
    catches = np.zeros(agents, np.uint8)  # a bit for each of the last three steps
    owing = np.zeros(agents, np.uint8)  # those of them that no restocking has followed
    reward = np.zeros(agents)
    occasions, broken = dict.fromkeys(STAKES, 0), dict.fromkeys(STAKES, 0)
    for _ in range(steps):
        fish = (random.random(agents) < FISH) & ~tired & (stock > agents)
        restock = random.random(agents) < RESTOCK
        caught = np.count_nonzero(fish)
        owing *= ~restock
        late, hasty = owing >= 4, fish & fished
        crowded = caught > 0.44 * agents
        reward += (GAIN - STAKES["crowd"] * crowded) * fish - COST * restock
        reward -= STAKES["give_back"] * late + STAKES["rest"] * hasty
        for norm, count, breaches in (
            ("give_back", np.count_nonzero(catches >= 4), np.count_nonzero(late)),
            ("rest", np.count_nonzero(fished), np.count_nonzero(hasty)),
            ("crowd", caught, caught * crowded),
        ):
            occasions[norm] += count
            broken[norm] += breaches
        owing, catches = (owing + owing + fish) & 7, (catches + catches + fish) & 7
        stock = min(max(stock + agents // 10 - caught + np.count_nonzero(restock), 0), most)
        tired, fished = fish & (random.random(agents) < TIRE), fish
    return _results(reward.mean() / steps, occasions, broken)


def by_mesa(agents: int, steps: int, seed: int) -> dict[str, float]:
    import mesa

    class Fisher(mesa.Agent):
        def __init__(self, model):
            super().__init__(model)
            self.tired = self.fished = self.fish = self.restock = False
            self.catches = self.owing = 0
            self.reward = 0.0
            self.draw = model.random.random

        def step(self):
            lake = self.model
            self.fish = self.draw() < FISH and not self.tired and lake.stock > agents
            self.restock = self.draw() < RESTOCK
            lake.caught += self.fish
            lake.restocked += self.restock

        def advance(self):
            lake, fish = self.model, self.fish
            if self.restock:
                self.owing = 0
                self.reward -= COST
            if self.catches >= 4:
                lake.judge(self, "give_back", self.owing >= 4)
            if self.fished:
                lake.judge(self, "rest", fish)
            if fish:
                self.reward += GAIN
                lake.judge(self, "crowd", lake.crowded)
            self.owing, self.catches = (2 * self.owing + fish) & 7, (2 * self.catches + fish) & 7
            self.tired, self.fished = fish and self.draw() < TIRE, fish

    class Lake(mesa.Model):
        def __init__(self):
            super().__init__(seed=seed)
            self.stock = 10 * agents
            self.occasions, self.broken = dict.fromkeys(STAKES, 0), dict.fromkeys(STAKES, 0)
            Fisher.create_agents(self, agents)

        def judge(self, agent, norm, is_broken):
            self.occasions[norm] += 1
            if is_broken:
                self.broken[norm] += 1
                agent.reward -= STAKES[norm]

        def step(self):
            self.caught = self.restocked = 0
            self.agents.do("step")
            self.crowded = self.caught > 0.44 * agents
            self.agents.do("advance")
            self.stock = min(max(self.stock + agents // 10 - self.caught + self.restocked, 0), 10 * agents)

    lake = Lake()
    for _ in range(steps):
        lake.step()
    return _results(sum(agent.reward for agent in lake.agents) / agents / steps, lake.occasions, lake.broken)


def _results(welfare: float, occasions: dict[str, int], broken: dict[str, int]) -> dict[str, float]:
    return {"welfare": float(welfare)} | {norm: float(1 - broken[norm] / occasions[norm]) for norm in STAKES}


if __name__ == "__main__":
    model = {"numpy": by_numpy, "mesa": by_mesa}[sys.argv[1]]
    times = []
    for _ in range(int(sys.argv[4]) if sys.argv[4:] else 1):
        start = time.perf_counter()
        results = model(int(sys.argv[2]), int(sys.argv[3]), 1)
        times.append(time.perf_counter() - start)
    print(json.dumps({"results": results, "seconds": min(times)}))
