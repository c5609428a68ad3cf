"""Steps a second of `normdsl.environment`, by the number of agents and by what the infos hold.

python -m benchmarks.environment_speed
"""

from __future__ import annotations

import time
from typing import Any

import numpy as np

import normdsl

LAKE = """
role Fisher
action Does({Fish, Restock})
state stock: number
state tired: bool

world for a {
  shared stock in 0..20 = 20
  own tired = false
  next stock = a.stock + 1 - count b: Fisher (Does(b, Fish)) + 2 * count b: Fisher (Does(b, Restock))
  next tired = Does(a, Fish) and chance(0.3)
  can Fish when not a.tired and a.stock > 0
  pay 1 when Does(a, Fish)
  pay -0.7 when Does(a, Restock)
}

norm give_back { forall a (Does(a, Fish) -> later[0, 3] Does(a, Restock)) penalty 5 }
norm take_turns { forall a (Does(a, Fish) -> count b: Fisher (Does(b, Fish)) <= a.stock / 4) }
"""
AGENTS = (2, 20, 100, 1000)
STEPS = 100
OPTIONS: dict[str, dict[str, Any]] = {
    "everything, with all duties read": {"read_duties": True},
    "everything": {},
    "`duties=False`": {"duties": False},
    "and `verdicts=False`": {"duties": False, "verdicts": False},
    "and `mask=False`": {"duties": False, "verdicts": False, "mask": False},
}


def steps_a_second(agents: int, read_duties: bool = False, **options: Any) -> float:
    """In CPU time, over whole episodes of random moves, with their resets."""
    env = normdsl.environment(normdsl.parse(LAKE), agents, steps=STEPS, **options)
    drawn = np.random.default_rng(0).integers(4, size=(STEPS, agents))
    moves = [dict(zip(env.possible_agents, row, strict=True)) for row in drawn.tolist()]
    env.reset(seed=0)
    env.step(moves[0])  # This loads the compiled code.
    start, steps = time.process_time(), 0
    while time.process_time() - start < 1:
        env.reset()
        for move in moves:
            infos = env.step(move)[4]
            for info in infos.values() if read_duties else ():
                len(info["duties"])
        steps += STEPS
    return steps / (time.process_time() - start)


if __name__ == "__main__":
    print("| Keywords |", " | ".join(f"{agents:,} agents" for agents in AGENTS), "|")
    for name, options in OPTIONS.items():
        print(
            f"| {name} |", " | ".join(f"{steps_a_second(agents, **options):,.0f}" for agents in AGENTS), "|"
        )
