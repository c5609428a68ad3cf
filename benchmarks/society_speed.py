"""How the cost of a society grows from 1,000 agents to 10,000, in CPU time."""

import time

from threadpoolctl import threadpool_limits

from benchmarks.society_quality import CUSTOMS, FOUNDERS, VILLAGE, games

STEPS, REPEATS = 300, 3


def cpu_time(agents: int, **network: object) -> float:
    """One run with sanctions, generations and 20 candidates, the making of its network included."""
    keys = VILLAGE | FOUNDERS | {"agents": agents, "sanctions": {}, "steps": STEPS, "record_every": 30}
    start = time.process_time()
    next(games(CUSTOMS, range(1), **keys, **network))
    return time.process_time() - start


if __name__ == "__main__":
    threadpool_limits(1)
    for network in ("small_world", "scale_free", "pairs"):
        cpu_time(100, network=network)  # Loads the compiled code.
        times = [[cpu_time(agents, network=network) for agents in (1000, 10_000)] for _ in range(REPEATS)]
        few, many = map(min, zip(*times, strict=True))
        print(
            f"{network}: 1,000 agents {few:.2f} s, 10,000 agents {many:.2f} s, {many / few:.1f} times",
            flush=True,
        )
