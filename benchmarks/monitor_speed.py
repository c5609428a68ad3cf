"""The monitor's time per step beside Reelay and RTAMT, and how its time and memory grow.

NORMDSL_MONITOR_PYTHON names a Python that has reelay and rtamt.
"""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import tracemalloc
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import normdsl
from benchmarks.check_rules import ACTIONS
from benchmarks.check_speed import make_log
from benchmarks.measure import best_time, show_ratio

STEPS = 5000
SHAPES = {
    "past": "Does(a, A) -> Does(a, B) since[2, WIDTH] Does(a, Rare)",
    "aggregate": "a.x <= mean[0, WIDTH] (a.x) + max[0, WIDTH] (a.x)",
    "deadline": "Does(a, A) -> eventually[0, WIDTH] Does(a, Rare)",
    "nested deadlines": "always[0, WIDTH] (Does(a, A) -> later[0, WIDTH] Does(a, Rare))",
}
COUNTERSIGNED = "exists b: Chief (b.ward = a.ward and eventually[0, 1h] Does(b, Sign))"


def compiled(formula: str, width: int):
    rule = formula.replace("WIDTH", str(width))
    return normdsl.parse(f"action Does({{A, B, Rare}}) state x: number norm N {{ forall a ({rule}) }}")


def feed(monitor, times: range) -> None:
    """Give a monitor one agent's random steps at these times."""
    chance = random.Random(times.start).random
    for t in times:
        actions = {name for name, share in (("A", 0.5), ("B", 0.99), ("Rare", 0.0001)) if chance() < share}
        monitor.step("x", t, actions, states={"x": chance()})


def run_peer(peer: str, log: Path) -> dict:
    """What `monitor_peers` prints: the peer's `seconds`, and how often each norm was `violated`."""
    command = [os.environ["NORMDSL_MONITOR_PYTHON"], "-m", "benchmarks.monitor_peers", peer, log]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def beside_peers(folder: Path) -> None:
    """The time per step under the norms of `std.vertigo`, whose violations each peer must count as we do."""
    norms, log = normdsl.load("std.vertigo"), make_log(STEPS, seed=1)
    log.write_csv(folder / "log.csv")
    steps = [(r["agent"], r["t"], {a for a in ACTIONS if r[a]}, r["role"]) for r in log.iter_rows(named=True)]

    def replay(method: str) -> None:
        call = getattr(normdsl.Monitor(norms), method)
        for step in steps:
            call(*step)

    seconds = {method: best_time(lambda m=method: replay(m), 5) for method in ("step", "would_violate")}
    for method, total in seconds.items():
        print(f"32 norms, {method}: {total / STEPS * 1e6:.1f} µs, {STEPS / total:,.0f} a second")
    monitor = normdsl.Monitor(norms)
    ours = Counter(v.norm for step in steps for v in monitor.step(*step) if v.verdict == "violated")
    for peer in ("reelay", "rtamt"):
        result = run_peer(peer, folder / "log.csv")
        assert result["violated"] == [ours[norm.name] for norm in norms], peer
        show_ratio(f"{STEPS:,} steps, {peer}", seconds["step"], result["seconds"])


def growth() -> None:
    """For each shape of norm, the time per step as its window widens, and the memory as its history grows."""
    for label, formula in SHAPES.items():
        costs = []
        for width in (10, 10_000):
            norms = compiled(formula, width)
            seconds = best_time(lambda n=norms: feed(normdsl.Monitor(n), range(30_000)), 1)
            costs.append(f"{seconds / 30_000 * 1e6:.1f} µs at width {width:,}")
        monitor, sizes = normdsl.Monitor(compiled(formula, 100)), []
        tracemalloc.start()
        for times in (range(2000), range(2000, 20_000)):
            feed(monitor, times)
            gc.collect()
            sizes.append(f"{tracemalloc.get_traced_memory()[0] / 1000:.0f} kB after {times.stop:,} steps")
        tracemalloc.stop()
        print(f"{label}: {', '.join(costs)}; at width 100, {', '.join(sizes)}", flush=True)


def newcomers() -> None:
    """A step every five minutes and a new agent every five steps, of whom one in three is a chief."""
    norms = normdsl.parse(f"""
        role Chief  role Nurse  action Does({{Order, Sign}})  state ward: text carried
        norm N {{ forall a (Does(a, Order) -> {COUNTERSIGNED}) }}
    """)

    def replay(steps: int) -> None:
        monitor, draws = normdsl.Monitor(norms), random.Random(0)
        for step in range(steps):
            agent, time = step // 5, datetime(2024, 1, 1) + timedelta(minutes=5 * step)
            action, role = draws.choice(["Order", "Order", "Sign"]), "Nurse" if agent % 3 else "Chief"
            monitor.step(agent, time, action, role, states={"ward": agent % 4})
        monitor.close()

    costs = (
        f"{best_time(lambda n=n: replay(n)) / n * 1e6:.0f} µs over {n:,} steps" for n in (200, 2000, 20_000)
    )
    print(f"a quantifier over agents: {', '.join(costs)}")


if __name__ == "__main__":
    if "NORMDSL_MONITOR_PYTHON" not in os.environ:
        sys.exit("Set NORMDSL_MONITOR_PYTHON to a Python that has reelay and rtamt.")
    with tempfile.TemporaryDirectory() as scratch:
        beside_peers(Path(scratch))
    growth()
    newcomers()
