"""What `normdsl run` adds to the work of its stages, and what it gains from more cores.

The peer is a bare joblib loop over the same stage and seeds that saves nothing and draws no report.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from joblib import cpu_count

from benchmarks.measure import NORMDSL, command_time, show_ratio

SWEEP = """
scenario "A sweep" {
  repeat = 16
  sharing {
    agents = 1000
    steps = 1000
    objective = mixture(weights = [0.3, 0.4, 0.3], means = [0.6, 1.5, 2.4], sds = 0.08)
  }
  sweep sharing.individual_sd in [0.03, 0.05]
}
"""

BARE_LOOP = """
import sys
from joblib import Parallel, delayed
import normdsl
from normdsl.runner.compiler import compile_scenario
from normdsl.stages import KINDS
from normdsl.runner.stage_kind import StageContext
from normdsl.sharing.stage import run

scenario = compile_scenario(normdsl.load(sys.argv[1]), KINDS)
Parallel(-1)(
    delayed(run)(scenario.config(scenario.stages[0], each, {}), StageContext(each.seed, scenario.norms))
    for each in scenario.plan()
)
"""


def tables(folder: Path) -> dict[str, list[tuple]]:
    return {path.name: pl.read_parquet(path).rows() for path in (folder / "tables").iterdir()}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (sweep := folder / "sweep.scenario").write_text(SWEEP)

        def seconds(scenario: str | Path, out: str, *flags: str, repeats: int = 1) -> float:
            return command_time([*NORMDSL, "run", scenario, "--out", folder / out, *flags], repeats)

        seconds(sweep, "warm-up", "--set", "repeat=1", "--jobs", "1")
        one, every = seconds(sweep, "one", "--jobs", "1"), seconds(sweep, "every")
        print(
            f"32 runs: one job {one:.3g} s, {cpu_count()} jobs {every:.3g} s, {one / every:.3g} times as fast"
        )
        print("identical tables:", tables(folder / "one") == tables(folder / "every"))
        show_ratio(
            "against a bare joblib loop", every, command_time([sys.executable, "-c", BARE_LOOP, sweep], 1)
        )
        print(f"the same command again, with every run saved: {seconds(sweep, 'every'):.3g} s")

        tiny = ["--jobs", "1", "--set", "sharing.agents=10", "--set", "sharing.steps=10"]
        few, many = (
            seconds(sweep, f"tiny{repeat}", *tiny, "--set", f"repeat={repeat}") for repeat in (50, 250)
        )
        print(
            f"tiny runs: 100 in {few:.3g} s, 500 in {many:.3g} s, {1000 * (many - few) / 400:.3g} ms for each more"
        )
        print(f"ward_audit with its report: {seconds('ward_audit', 'ward', '--force', repeats=3):.3g} s")


if __name__ == "__main__":
    main()
