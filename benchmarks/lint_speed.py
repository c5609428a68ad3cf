"""The whole `normdsl lint` command, against the time that Python takes to import the libraries it is built on."""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import NORMDSL, command_time, run_command

IMPORTS = [sys.executable, "-c", "import lark, pydantic, numpy, polars, z3"]

PERIODIC = """
import std.vertigo
space periodic for r in {Chief, Assistant}, x in Test, m in 2..73 {
  forall a, t (t mod m = 0 and Role(a, r) -> Uses(a, x))
}
"""


def mixed_space(size: int, seed: int) -> str:
    """Duties, bans, deadlines, thresholds and rules about recent history, over one action for every 10 norms."""
    draws = random.Random(seed)
    actions = [f"A{number}" for number in range(size // 10)]
    lines = ["role Doctor = {Chief, Assistant}", f"action Does({{{', '.join(actions)}}})"]
    lines += [f"state s{number}: number" for number in range(10)]
    for number in range(size):
        x, y = (f"Does(a, {action})" for action in draws.sample(actions, 2))
        role = f"Role(a, {draws.choice(['Chief', 'Assistant', 'Doctor'])})"
        k, state = draws.randint(2, 30), f"a.s{draws.randrange(10)}"
        rules = [
            f"t mod {k} = 0 and {role} -> {x}",
            f"{state} > {k} and {role} -> {x}",
            f"not earlier[0, {k}] {x} and {role} -> {x}",
            f"previous {y} and {role} -> {x}",
            f"{y} and {role} -> eventually[0, {k}] {x}",
            f"{state} < {k} and {role} -> not {x}",
        ]
        lines.append(f"norm R{number} {{ forall a, t ({draws.choices(rules, [5, 5, 4, 3, 2, 1])[0]}) }}")
    return "\n".join(lines)


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    baseline = command_time(IMPORTS, repeats=5)
    print(f"importing the libraries: {baseline:.3g} s", flush=True)

    def show(label: str, seconds: float, target: int) -> None:
        print(
            f"{label}: {seconds:.3g} s, {seconds / baseline:.3g} times as long (target {target})", flush=True
        )

    show("std.vertigo, 32 norms", command_time([*NORMDSL, "lint", "std.vertigo"]), 8)
    with tempfile.TemporaryDirectory() as folder:
        for label, text in (
            ("periodic, 1,008 norms", PERIODIC),
            ("mixed, 1,000 norms", mixed_space(1000, seed)),
        ):
            path = Path(folder) / "space.norm"
            path.write_text(text, encoding="utf-8")
            seconds, megabytes = run_command([*NORMDSL, "lint", path], statuses=(0, 1, 3))
            show(f"{label}, {megabytes:.0f} MB", seconds, 100)


if __name__ == "__main__":
    main()
