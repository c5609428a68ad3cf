"""Timing, peak memory and result lines, shared by the benchmarks."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

NORMDSL = [sys.executable, "-m", "normdsl"]


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(command: Sequence[str | Path], statuses: Sequence[int] = (0, 1)) -> tuple[float, float]:
    """Run a command to its end, and give its wall time in seconds and its peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}")
    return seconds, usage.ru_maxrss / 1024


def command_time(command: Sequence[str | Path], repeats: int = 3) -> float:
    """The shortest wall time of several runs of a command, in seconds, with normdsl compiled as pip leaves it."""
    compileall.compile_dir(Path(__file__).parents[1] / "normdsl", quiet=1)
    return min(run_command(command)[0] for _ in range(repeats))


def show_ratio(label: str, ours: float, peer: float) -> None:
    print(f"{label}: normdsl {ours:.4g} s, peer {peer:.4g} s, {peer / ours:.3g} times as fast", flush=True)


def data_folder() -> Path:
    """The folder of public logs that NORMDSL_TEST_DATA names."""
    folder = os.environ.get("NORMDSL_TEST_DATA")
    if not folder:
        sys.exit("This benchmark reads outside data: set NORMDSL_TEST_DATA to its folder.")
    return Path(folder)
