"""The monitor on norms over data, where all files differ: python -m benchmarks.monitor_data [EVENTS]

If NORMDSL_MONITOR_PYTHON names a Python that has reelay, that runs as a peer.
"""

import gc
import json
import os
import subprocess
import sys
from types import FunctionType, ModuleType

import normdsl
from benchmarks.data_speed import ACCESS, CLOSING
from benchmarks.measure import show_ratio
from benchmarks.monitor_data_peers import by_hand, events, timed

FILES = 'log { agent = none }  sort File from "file"  action Open(File)  action Close(File)'
# For each policy: its source, and whether its log has users.
POLICIES = {
    "close": (CLOSING["arguments"], False),
    "close, with `let`": (CLOSING["let"], False),
    "access": (ACCESS, True),
    "deadline": (f"{FILES} norm n {{ forall a, f: File (Open(a, f) -> eventually Close(a, f)) }}", False),
    "matched": (
        f"{FILES} norm n {{ forall a, f: File (Open(a, f) -> Open(a, f) matched Close(a, f)) }}",
        False,
    ),
}


def judge(source: str, monitor: normdsl.Monitor | None = None):
    """A function that gives a monitor an event, and says how many violations that settles."""
    step = (monitor or normdsl.Monitor(normdsl.parse(source))).step

    def with_arguments(time: int, event: tuple[str, ...]) -> int:
        return [one.verdict for one in step(None, time, [event])].count("violated")

    def with_a_state(time: int, event: tuple[str, ...]) -> int:
        return [one.verdict for one in step(None, time, event[0], states={"file": event[1]})].count(
            "violated"
        )

    return with_a_state if "state file" in source else with_arguments


def growth(size: int) -> dict[str, tuple[float, int]]:
    """Each policy's time as the events grow tenfold. It gives the seconds and the violations of the longest run."""
    found = {}
    for name, (source, access) in POLICIES.items():
        costs = []
        for count in (size // 100, size // 10, size):
            found[name] = timed(judge(source), events(count, access))
            costs.append(f"{found[name][0]:.3g} s for {count:,}")
        print(f"{name}: {', '.join(costs)}; {found[name][0] / size * 1e6:.1f} µs an event", flush=True)
    return found


def beside_peers(size: int, ours: dict[str, tuple[float, int]]) -> None:
    """Each peer must count the violations that we do."""
    assert ours["close"][1] == ours["close, with `let`"][1] > 0
    for name in ("close", "access"):
        peers = {"a dict, by hand": timed(by_hand(name), events(size, POLICIES[name][1]))}
        if python := os.environ.get("NORMDSL_MONITOR_PYTHON"):
            command = [python, "-m", "benchmarks.monitor_data_peers", name, str(size)]
            peers["reelay"] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        for peer, (seconds, violated) in peers.items():
            assert violated == ours[name][1], peer
            show_ratio(f"{name}, {peer}", ours[name][0], seconds)


def size_of(root: object) -> int:
    """The bytes of all the objects that one leads to, but not through code. `tracemalloc` is too slow here."""
    seen, todo, total = set(), [root], 0
    while todo:
        one = todo.pop()
        if id(one) not in seen and not isinstance(one, type | FunctionType | ModuleType):
            seen.add(id(one))
            total += sys.getsizeof(one)
            todo += [*one, *one.values()] if type(one) is dict else gc.get_referents(one)
    return total


def memory(source: str, access: bool, count: int, open_files: int) -> str:
    """The most that a monitor has gained, of twenty looks during a run."""
    monitor = normdsl.Monitor(normdsl.parse(source))
    take, empty, most = judge(source, monitor), size_of(monitor), 0
    for time, event in enumerate(events(count, access, open_files), 1):
        take(time, event)
        if time % (count // 20) == 0:
            most = max(most, size_of(monitor) - empty)
    return f"{most / 1e6:.2f} MB"


def memories(size: int) -> None:
    for name, (source, access) in POLICIES.items():
        runs = [
            (size // 100, 1000),
            (size // 10, 1000),
            (size, 1000),
            (size // 10, 100),
            (size // 10, 10_000),
        ]
        sizes = (f"{memory(source, access, *run)} ({run[0]:,} events, {run[1]:,} open)" for run in runs)
        print(f"memory, {name}: {', '.join(sizes)}", flush=True)


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    beside_peers(total, growth(total))
    memories(total)
