"""`learn` beside `check` on a million rows, and beside Declare4Py's and pm4py's discovery on two public logs.

NORMDSL_PEER_PYTHON=path/to/python python -m benchmarks.learn_speed [million] [public]
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import normdsl
from benchmarks.learn_logs import REPORTED, as_norms, make_log
from benchmarks.measure import NORMDSL, best_time, command_time, data_folder, run_command, show_ratio

# The peers take up to minutes on a whole log. Their time grows with the number of cases, so they get a sample.
PEER_CASES = {
    "sepsis": {"declare4py": 200, "declare4py-common": 1_050, "pm4py": 1_050},
    "bpic2012": {"declare4py": 100, "declare4py-common": 1_000, "pm4py": 4_000},
}

SPACE = """
sort Act = {%s}
action Does(Act)
role Staff = {R0, R1, R2}
state level: number
space periodic for r in {Staff, R0, R1, R2}, x in Act, m in 2..41, k in 0..24 {
  forall a, t (t mod m = k and Role(a, r) -> Does(a, x))
}
space deadlines for r in {Staff, R0, R1, R2}, x in Act, y in Act, d in 1..10 {
  forall a (Does(a, y) and Role(a, r) -> later[0, d] Does(a, x))
}
space bans for r in {Staff, R0, R1, R2}, x in Act, y in Act, d in 1..10 {
  forall a (Does(a, y) and Role(a, r) -> not later[0, d] Does(a, x))
}
space by_level for x in Act, y in Act, d in 1..10, v in 31..82 {
  forall a (Does(a, y) and a.level > v -> later[0, d] Does(a, x))
}
"""


def million(folder: Path) -> None:
    for name in ("factory", "ward"):
        world = REPORTED[name]
        log, norms = folder / f"{name}.csv", folder / f"{name}.norm"
        make_log(world, seed=1, rows=1_000_000)[0].write_csv(log)
        lists = (make_log(world, seed, rows=1)[1] for seed in itertools.count())
        norms.write_text(as_norms(world, list(itertools.islice(itertools.chain.from_iterable(lists), 32))))
        check = command_time([*NORMDSL, "check", norms, log])
        print(f"{name}, a million rows: check with 32 norms {check:.2f} s")
        commands = {"its own vocabulary": []}
        if name == "factory":
            (folder / "space.norm").write_text(SPACE % ", ".join(f"A{n}" for n in range(world.actions)))
            commands["a written space"] = ["--candidates", folder / "space.norm"]
        for source, flags in commands.items():
            saved = folder / "result.json"
            command = [
                "sh",
                "-c",
                'exec "$@" > "$0"',
                saved,
                *NORMDSL,
                "learn",
                log,
                *flags,
                "--format",
                "json",
            ]
            seconds, memory = run_command(command, statuses=[0])
            result = json.loads(saved.read_text())
            found = f"{len(result['norms'])} norms among {result['candidates']:,} candidates"
            print(
                f"  learn from {source}: {found}, {seconds:.1f} s, {seconds / check:.1f} times, {memory:,.0f} MB"
            )


def public(_: Path) -> None:
    for name, samples in PEER_CASES.items():
        path = data_folder() / "logs" / f"{name}.xes.gz"
        logs, results = [normdsl.read_log(path) for _ in range(2)], []
        ours = best_time(lambda logs=logs, results=results: results.append(normdsl.learn(logs.pop())), 2)
        result = results[0]
        whole = command_time([*NORMDSL, "learn", path], repeats=1)
        print(f"{name}: {len(result.norms)} norms in {ours:.2f} s; the whole command {whole:.2f} s")
        script = [os.environ["NORMDSL_PEER_PYTHON"], Path(__file__).with_name("learn_peers.py")]
        command = [*script, path, json.dumps(samples)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
        for peer, found in json.loads(printed.splitlines()[-1]).items():
            share = samples[peer] / result.agents
            seconds = found["seconds"] / share
            scaled = f" (scaled up from {samples[peer]:,} cases)" if share < 1 else ""
            show_ratio(f"  {peer}, {found['constraints']:,} constraints{scaled}", ours, seconds)
            show_ratio("    with imports and reading", whole, seconds + found["reading"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("million", "public"):
            {"million": million, "public": public}[part](Path(scratch))
