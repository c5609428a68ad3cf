"""`check` with the 32 norms of std.vertigo on synthetic logs, beside hand-written Polars, Reelay and RTAMT.

NORMDSL_MONITOR_PYTHON=path/to/python python -m benchmarks.check_speed [evaluation] [command] [growth] [doubt]
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import normdsl
from benchmarks import check_polars, logs_speed
from benchmarks.check_rules import ACTIONS
from benchmarks.measure import NORMDSL, best_time, command_time, show_ratio

MILLION = 1_000_000


def make_log(steps: int, length: int = 5000, gaps: bool = False, seed: int = 0) -> pl.DataFrame:
    """A wide log in which each action is done at 40% of the steps, and one agent in five is a chief."""
    random = np.random.default_rng(seed)
    agent = np.arange(steps) // length
    t = random.integers(1, 4 if gaps else 2, (steps // length, length)).cumsum(axis=1).ravel()
    roles = pl.Series(["Chief", *["Assistant"] * 4]).gather(agent % 5)
    actions = {action: (random.random(steps) < 0.4).astype(np.int8) for action in ACTIONS}
    frame = pl.DataFrame({"agent": agent, "t": t.astype(np.int32), "role": roles, **actions})
    return frame.with_columns(agent=pl.format("dr{}", "agent"))


def long_form(wide: pl.DataFrame, rows: int) -> pl.DataFrame:
    done = wide.with_row_index().unpivot(
        ACTIONS, index=["index", "agent", "t", "role"], variable_name="action"
    )
    return done.filter(value=1).sort("index", maintain_order=True).drop("index", "value").head(rows)


def our_counts(norms, log) -> list[tuple[int, int]]:
    return normdsl.check(norms, log).summary.select("satisfied", "violated").rows()


def evaluation(folder: Path) -> None:
    norms = normdsl.load("std.vertigo")
    shapes = {
        "200 agents": {},
        "200 agents, with gaps": {"gaps": True},
        "20,000 agents, with gaps": {"gaps": True, "length": 50},
    }
    seconds = {}
    for label, shape in shapes.items():
        frame = make_log(MILLION, **shape)
        log = normdsl.read_log(frame, norms=norms)
        steps = frame.with_columns(
            pl.col("agent").rle_id(),
            pl.col("role").cast(check_polars.ROLES),
            pl.col(ACTIONS).cast(pl.Boolean),
        ).rechunk()
        assert check_polars.counts(steps) == our_counts(norms, log)
        seconds[label] = best_time(lambda log=log: our_counts(norms, log), 15)
        summary = normdsl.check(norms, log).summary
        same = summary.select("satisfied", "violated", "applicable_agents", "violating_agents").rows()
        assert check_polars.counts(steps, agents=True) == same
        for agents, work in ((True, "the same summary"), (False, "counting steps only")):
            engines = (
                partial(check_polars.counts, steps, engine, agents) for engine in ("in-memory", "streaming")
            )
            show_ratio(
                f"a million steps, {label}, Polars {work}",
                seconds[label],
                min(best_time(e, 7) for e in engines),
            )
    sample = make_log(20_000, length=20_000)
    sample.write_csv(folder / "sample.csv")
    for peer in ("reelay", "rtamt"):
        command = [
            os.environ["NORMDSL_MONITOR_PYTHON"],
            "-m",
            "benchmarks.check_peers",
            peer,
            folder / "sample.csv",
        ]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assert result["violated"] == [violated for _, violated in our_counts(norms, normdsl.read_log(sample))]
        scaled = result["seconds"] * MILLION / len(sample)
        show_ratio(f"a million steps, {peer}, scaled from {len(sample):,}", seconds["200 agents"], scaled)


def command(folder: Path) -> None:
    path, norms = folder / "log.csv", normdsl.load("std.vertigo")
    for form in ("wide", "long"):
        frame = make_log(3 * MILLION if form == "wide" else MILLION, gaps=True)
        (frame if form == "wide" else long_form(frame, 3 * MILLION)).write_csv(path)
        assert check_polars.counts(check_polars.read(str(path), form)) == our_counts(
            norms, normdsl.read_log(path)
        )
        ours = command_time([*NORMDSL, "check", "std.vertigo", path], 5)
        peer = command_time([sys.executable, "-m", "benchmarks.check_polars", path, form], 5)
        show_ratio(f"the whole command, 3 million rows, {form}", ours, peer)
    make_log(100, length=10).write_csv(path)
    imports = command_time([sys.executable, "-c", "import lark, numpy, polars, pydantic, rich, typer"], 5)
    small = command_time([*NORMDSL, "check", "std.vertigo", path], 5)
    print(
        f"the whole command, 100 rows: {small:.3f} s, {small / imports:.2f} times the import of its dependencies"
    )


def growth(folder: Path) -> None:
    norms = normdsl.load("std.vertigo")
    for steps in (MILLION // 10, MILLION, 10 * MILLION):
        frame = make_log(steps, gaps=True)
        log = normdsl.read_log(frame, norms=norms)
        print(
            f"{steps:,} steps: {best_time(lambda log=log: our_counts(norms, log)) / steps * 1e9:.1f} ns a step"
        )
    frame.write_csv(folder / "large.csv")
    del frame, log
    # A child's peak memory starts from its parent's, so it is measured from a fresh process.
    measure = "import sys; from benchmarks.measure import run_command; print(*run_command(sys.argv[1:]))"
    fresh = [sys.executable, "-c", measure, *NORMDSL, "check", "std.vertigo", folder / "large.csv"]
    seconds, megabytes = map(float, subprocess.check_output(fresh).split())
    print(f"the whole command, ten million rows: {seconds:.1f} s, {megabytes:.0f} MB")
    frame = make_log(MILLION, length=MILLION // 2, gaps=True).with_columns(
        x=np.random.default_rng(0).random(MILLION)
    )
    for formula in (
        "earlier[0, {}] Uses(a, Saccade)",
        "count[0, {}] (Uses(a, Saccade)) > 3",
        "max[0, {}] (a.x) > 0.9",
    ):
        times = []
        for width in (10, 100, 10_000, 500_000):
            norm = normdsl.parse(
                f"import std.vertigo state x: number norm n {{ forall a ({formula.format(width)}) }}"
            )
            log = normdsl.read_log(frame, norms=norm)
            times.append(f"{width:,}: {best_time(lambda n=norm, log=log: our_counts(n, log)) * 1000:.1f} ms")
        print(formula.format("w"), *times, sep="  ")


def doubt(folder: Path) -> None:
    """What the range of doubt costs, as the times of one log are written ever less exactly."""
    norms = normdsl.parse(f"""
        action Does({{{", ".join(logs_speed.ACTIONS)}}})
        norm follows {{ forall a (Does(a, Task1) -> eventually[0, 1h] Does(a, Task2)) }}
        norm precedes {{ forall a (Does(a, Task3) -> earlier Does(a, Task4)) }}
    """)
    events = logs_speed.events(MILLION)
    exact, dates = (logs_speed.written(events, layout) for layout in (logs_speed.STAMP, "%F"))
    logs = {
        "to the second": exact,
        "to the hour": logs_speed.written(events, "%F %H:00"),
        "dates alone": dates,
        "one action with dates alone": exact.with_columns(
            time=pl.when(pl.col("action") == "Task2").then(dates["time"]).otherwise("time")
        ),
    }
    path = folder / "log.csv"
    for label, frame in logs.items():
        frame.write_csv(path)
        default, settled = (
            best_time(
                lambda keys=keys: normdsl.check(norms, normdsl.read_log(path, norms=norms, **keys)).summary
            )
            for keys in ({}, {"ties": "file", "duplicates": "keep", "dates": "midnight"})
        )
        print(f"{label}: {default:.2f} s, and {settled:.2f} s with the doubts settled", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (evaluation, command, growth, doubt):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(Path(scratch))
