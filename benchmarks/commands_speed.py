"""Every command and Python call, on a tiny input and on a large one, cold and warm.

python -m benchmarks.commands_speed
"""

import compileall
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.declare_speed import random_model
from benchmarks.logs_speed import ACTIONS, STAMP, events, written
from benchmarks.measure import NORMDSL, run_command

PACKAGE = Path(__file__).parents[1] / "normdsl"
SIZES = {"tiny": (300, 3), "large": (1_000_000, 100)}
SHAPES = [
    "Does(c, {0}) -> eventually[0, {2}h] Does(c, {1})",
    "Does(c, {0}) and c.level > 3 -> once[0, {2}h] Does(c, {1})",
    "Role(c, Chief) and Does(c, {0}) -> not later[0, {2}min] Does(c, {1})",
    "Does(c, {0}) -> max[0, {2}h] (c.level) < 5",
]
COMMANDS = [
    "--help",
    "init log.csv",
    "check rules.norm log.csv",
    "check rules.norm log.csv --by role --report r.html",
    "check rules.norm log.csv --verdicts v.parquet",
    "check model.decl log.csv",
    "explain rules.norm log.csv n0 case1",
    "learn log.csv --held-out 0",
    "lint rules.norm --timeout 20",
    "test rules.norm",
    "fmt --check rules.norm",
    "convert model.decl",
    "run audit.scenario --out audit --force",
]
CALLS = """
import time, normdsl
def timed(name, call):
    times = []
    for _ in range(2):
        start = time.perf_counter(); result = call(); times.append(time.perf_counter() - start)
    print(f"  {name:55}{times[0]:7.2f}{times[1]:7.2f}")
    return result
norms = timed("load", lambda: normdsl.load("rules.norm"))
log = timed("read_log", lambda: normdsl.read_log("log.csv"))
timed("check", lambda: normdsl.check(norms, log).summary)
timed("explain", lambda: normdsl.explain(norms, log, "n0", "case1"))
timed("test", lambda: normdsl.test(norms))
timed("Monitor", lambda: normdsl.Monitor(norms))
"""


def write_inputs(rows: int, count: int) -> None:
    chance = random.Random(7)
    written(events(rows, seed=7), STAMP).write_csv("log.csv")
    lines = [
        "role Staff = {Chief, Assistant}",
        f"action Does({{{', '.join(ACTIONS)}}})",
        "state level: number",
    ]
    for number in range(count):
        first, second = chance.sample(ACTIONS, 2)
        formula = SHAPES[number % len(SHAPES)].format(first, second, chance.randint(1, 48))
        lines.append(f"norm n{number} {{ forall c ({formula}) }}")
        if number % len(SHAPES) == 0:
            lines.append(f"example {{ at 0: {first}  at 1h: {second}  expect n{number} satisfied }}")
    Path("rules.norm").write_text("\n".join(lines))
    Path("model.decl").write_text(random_model(ACTIONS))
    names = ", ".join(f"n{number}" for number in range(count))
    Path("audit.scenario").write_text(
        f'import "rules.norm" scenario {{ check {{ log = "log.csv" norms = [{names}] }} }}'
    )


def forget_compiled_work(scratch: str) -> None:
    """As after a fresh install: there is bytecode, but no parser tables and nothing compiled by Numba."""
    for tables in PACKAGE.glob("grammars/__pycache__/*.lalr"):
        tables.unlink()
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=scratch)


if __name__ == "__main__":
    compileall.compile_dir(PACKAGE, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for size in sys.argv[1:] or SIZES:
            write_inputs(*SIZES[size])
            print("{}: {:,} rows, {} norms".format(size, *SIZES[size]).ljust(57), "  cold   warm", flush=True)
            for command in COMMANDS:
                forget_compiled_work(folder)
                cold, warm = (run_command([*NORMDSL, *command.split()], (0, 1, 3))[0] for _ in range(2))
                print(f"  normdsl {command:47}{cold:7.2f}{warm:7.2f}", flush=True)
            subprocess.run([sys.executable, "-c", CALLS], check=True)
