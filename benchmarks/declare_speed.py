"""Declare constraints on two public logs, beside Declare4Py and pm4py.

NORMDSL_PEER_PYTHON=path/to/python python -m benchmarks.declare_speed
"""

import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import normdsl
from benchmarks.measure import NORMDSL, best_time, command_time, data_folder, show_ratio

# The templates that all three tools have and read alike.
UNARY = ["Init", "Existence1", "Absence1", "Exactly1"]
BINARY = [
    "Responded Existence",
    "Response",
    "Precedence",
    "Alternate Response",
    "Chain Response",
    "Chain Precedence",
]
EACH = 4


def random_model(activities: list[str]) -> str:
    chance = random.Random(1)
    pairs = [", ".join(pair) for pair in itertools.permutations(activities, 2)]
    lines = [f"activity {activity}" for activity in activities]
    lines += [f"{template}[{one}] | |" for template in UNARY for one in chance.sample(activities, EACH)]
    lines += [f"{template}[{pair}] | | |" for template in BINARY for pair in chance.sample(pairs, EACH)]
    return "\n".join(lines)


def run_peer(peer: str, model: Path, log: Path, repeats: int) -> tuple[dict, float]:
    script = Path(__file__).with_name("declare_peers.py")
    command = [os.environ["NORMDSL_PEER_PYTHON"], script, peer, model, log, str(repeats)]
    start = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(printed.splitlines()[-1]), time.perf_counter() - start


def compare(path: Path, model: Path) -> None:
    # The peers take the file's rows as they stand, so the same work has no doubts to weigh.
    log = normdsl.read_log(path, lifecycle="all", ties="file", duplicates="keep")
    model.write_text(random_model(sorted(normdsl.parse(log.vocabulary()).vocabulary.actions)))
    norms = normdsl.load(model)
    violating = normdsl.check(norms, log).summary["violating_agents"].to_list()
    evaluation = best_time(lambda: normdsl.check(norms, log).summary, 10)
    doubted = normdsl.read_log(path, lifecycle="all")
    with_doubts = best_time(lambda: normdsl.check(norms, doubted).summary, 3)
    print(f"{path.name}, evaluating with ranges of doubt: {with_doubts * 1000:.0f} ms")
    command = command_time([*NORMDSL, "check", model, path, "--lifecycle", "all"])
    for peer in ("declare4py", "pm4py"):
        result, whole = run_peer(peer, model, path, 1)
        assert result["violating"] == violating, (peer, result["violating"], violating)
        fastest = run_peer(peer, model, path, 3)[0]["seconds"] if result["seconds"] < 1 else result["seconds"]
        show_ratio(f"{path.name}, {len(norms)} constraints, evaluating, {peer}", evaluation, fastest)
        show_ratio(f"{path.name}, whole command, {peer}", command, whole)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in ("sepsis.xes.gz", "bpic2012.xes.gz"):
            compare(data_folder() / "logs" / name, Path(folder, "model.decl"))
