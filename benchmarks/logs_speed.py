"""How fast logs are read, beside hand-written Polars and the other XES readers.

python -m benchmarks.logs_speed [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import normdsl
from benchmarks.measure import best_time, data_folder, run_command, show_ratio

ACTIONS = [f"Task{number}" for number in range(12)]
NORMS = f"""
role Staff = {{Chief, Assistant}}
action Does({{{", ".join(ACTIONS)}}})
state level: number
norm reads_all {{ forall a (Role(a, Chief) and a.level > 2 -> Does(a, {" or ".join(ACTIONS)})) }}
"""
STAMP = "%Y-%m-%d %H:%M:%S"
WITH_OFFSET = "%Y-%m-%dT%H:%M:%S%.3f%:z"
DAY_FIRST = "%d/%m/%Y %H:%M:%S"
UNPADDED = "%-m/%-d/%Y %-H:%M"


def events(rows: int, seed: int = 0) -> pl.DataFrame:
    """Agents of 30 rows each, whose histories overlap in time."""
    random = np.random.default_rng(seed)
    agent = np.arange(rows) // 30
    opening = random.integers(0, 3 * 10**10, agent[-1] + 1)[agent]
    frame = pl.DataFrame({"agent": agent, "gap": random.integers(1000, 10**7, rows), "opening": opening})
    milliseconds = pl.col("opening") + pl.col("gap").cum_sum().over("agent") + 1_600_000_000_000
    return frame.select(
        agent=pl.format("case{}", "agent"),
        time=milliseconds.cast(pl.Datetime("ms", "Europe/Amsterdam")),
        action=pl.Series(ACTIONS).gather(random.integers(0, len(ACTIONS), rows)),
        role=pl.Series(["Chief", "Assistant"]).gather(agent % 2),
        level=pl.Series(random.normal(2, 1, rows).round(2)),
    )


def written(frame: pl.DataFrame, layout: str) -> pl.DataFrame:
    """Times with no offset are in UTC, so that a sorted file stays sorted when the clocks go back."""
    time = pl.col("time") if "z" in layout else pl.col("time").dt.convert_time_zone("UTC")
    return frame.with_columns(time.dt.strftime(layout))


def by_hand(path: Path, layout: str | None, ordered: bool) -> pl.DataFrame:
    """What a script must do before it can count: parse the columns, and sort them unless it knows that they are."""
    types = {"action": pl.Enum(ACTIONS), "role": pl.Categorical, "agent": pl.Categorical}
    frame = pl.scan_csv(path, schema_overrides=types)
    frame = frame.select(pl.exclude("^other.*$"))
    if layout:
        frame = frame.with_columns(pl.col("time").str.to_datetime(layout, cache=False))
    if not ordered:
        frame = frame.sort(pl.col("agent").to_physical(), "time", maintain_order=True)
    return frame.collect()


def csv_files(folder: Path, rows: int) -> None:
    norms, base = normdsl.parse(NORMS), events(rows)
    steps = base.with_columns(
        time=pl.int_range(pl.len()) % 30 // 3, level=pl.col("level").first().over("agent")
    )
    flags = [(pl.col("action") == action).cast(pl.Int8).alias(action) for action in ACTIONS]
    unread = {f"other{place}": pl.nth(1 + place % 4) for place in range(12)}
    cases = {
        "timestamps": (lambda: written(base, STAMP), STAMP, True),
        "in time order": (lambda: written(base.sort("time"), STAMP), STAMP, False),
        "shuffled": (lambda: written(base.sample(fraction=1, shuffle=True, seed=0), STAMP), STAMP, False),
        "offsets": (lambda: written(base, WITH_OFFSET), WITH_OFFSET, True),
        "day first": (lambda: written(base, DAY_FIRST), DAY_FIRST, True),
        "month first, unpadded": (lambda: written(base, UNPADDED), UNPADDED, True),
        "12 unread columns": (lambda: written(base, STAMP).with_columns(**unread), STAMP, True),
        "whole numbers, 3 rows a step": (lambda: steps, None, True),
        "wide": (lambda: written(base, STAMP).with_columns(flags).drop("action"), STAMP, True),
    }
    path = folder / "log.csv"
    for label, (make, layout, ordered) in cases.items():
        make().write_csv(path)
        ours = best_time(lambda: normdsl.read_log(path, norms=norms), 2)
        show_ratio(f"CSV, {label}", ours, best_time(lambda: by_hand(path, layout, ordered), 2))  # noqa: B023


def xes_file() -> None:
    import gzip

    from lxml import etree

    path = data_folder() / "logs" / "bpic2012.xes.gz"
    norms = normdsl.parse("action A_SUBMITTED norm opens { forall a (first -> A_SUBMITTED(a)) }")
    ours = best_time(lambda: normdsl.read_log(path, norms=norms), 2)
    show_ratio(
        "BPIC 2012 against lxml's bare parse",
        ours,
        best_time(lambda: etree.fromstring(gzip.decompress(path.read_bytes())), 1),
    )
    try:
        import r4pm
    except ImportError:
        print("r4pm is not installed")
    else:
        show_ratio("BPIC 2012 against r4pm", ours, best_time(lambda: r4pm.df.import_xes(str(path)), 2))


def memory(folder: Path, rows: int) -> None:
    (folder / "log.norm").write_text(NORMS)
    script = "import normdsl, sys; normdsl.read_log(sys.argv[1], norms=normdsl.load(sys.argv[2]))"
    # A child starts with its parent's peak, so another child writes the file.
    write = (
        "from benchmarks.logs_speed import *; written(events(int(sys.argv[2])), STAMP).write_csv(sys.argv[1])"
    )
    run_command([sys.executable, "-c", write, folder / "big.csv", str(rows)], (0,))
    seconds, megabytes = run_command(
        [sys.executable, "-c", script, folder / "big.csv", folder / "log.norm"], (0,)
    )
    print(f"{rows:,} rows in a new process: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
    with tempfile.TemporaryDirectory() as scratch:
        memory(Path(scratch), count * 10 // 3)
        csv_files(Path(scratch), count)
    xes_file()
