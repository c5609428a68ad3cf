"""Tendencies that adapt: `python -m benchmarks.sharing_meetings`.

The scenario `sharing_meetings` on seeds that played no part in choosing its settings, with each supposed cause
turned off. Then the effect of `memory`, and how the time grows with agents and steps.
"""

import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

import normdsl
from benchmarks.sharing_controls import result
from benchmarks.sharing_quality import FIRST_SEED, NORM

SEEDS = 100
# Changes to the text of the scenario.
VARIANTS = {
    "as bundled": {},
    "no adaptation": {"[0.15]": "[0]"},
    "all heard equally": {"directed = true": "directed = true weight = none"},
    "towards the own group": {"steps = 17": "steps = 17 reference_group = own"},
    "adaptation of 0.05": {"[0.15]": "[0.05]"},
    "adaptation of 0.3": {"[0.15]": "[0.3]"},
}
COMMUNITY = {"objective": NORM, "individual_sd": 0.05, "adaptation": 0.05}


def meetings(changes: dict[str, str]) -> pl.DataFrame:
    """A row for each run: the share of the sd that is left, and how the senior chief and the assistants moved."""
    scenarios = files("normdsl.scenarios")
    text = (scenarios / "sharing_meetings.scenario").read_text(encoding="utf-8")
    usual = {'"data/': f'"{scenarios}/data/', "[0, 0.15]": "[0.15]", "repeat = 10": f"repeat = {SEEDS}"}
    for old, new in (usual | changes).items():
        assert old in text
        text = text.replace(old, new)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "meetings.scenario")
        path.write_text(text, encoding="utf-8")
        agents = normdsl.run(path, seed=FIRST_SEED, out=Path(folder, "out"), jobs=1).table("sharing.agents")
    change, agent = pl.col("tendency") - pl.col("first_tendency"), pl.col("agent")
    return agents.group_by("run").agg(
        spread=pl.std("tendency") / pl.std("first_tendency"),
        chief=change.filter(agent == "chief 1").mean(),
        assistants=change.filter(agent.str.starts_with("assistant")).mean(),
    )


def doctors() -> None:
    chief, assistants = pl.col("chief"), pl.col("assistants")
    for name, changes in VARIANTS.items():
        runs = meetings(changes)
        print(name)
        for column in ("spread", "chief", "assistants"):
            print(f"  {column}: median, 5% and 95%", np.quantile(runs[column], [0.5, 0.05, 0.95]).round(2))
        told = runs.filter(pl.col("spread") < 0.5, chief < 0, -chief < assistants / 2)
        print(f"  as the paper tells it in {len(told)} of {len(runs)}", flush=True)


def memories() -> None:
    for memory in (25, 50, 100, 200, "unlimited"):
        runs = [
            result(seed, agents=110, steps=3000, memory=memory, **COMMUNITY).metrics for seed in range(20)
        ]
        step = np.median([run["convergence_step"] for run in runs])
        settled = sum(run["converged_share"] == 1 for run in runs)
        print(f"memory {memory}: median step {step:.0f}; all below at the end in {settled} of 20", flush=True)


def speed() -> None:
    for agents, steps in ((1000, 1000), (10_000, 1000), (100_000, 1000), (1000, 4000), (1000, 16_000)):
        times = []
        for rate in (0.05, None):
            start = time.process_time()
            result(0, agents=agents, steps=steps, measure_every=100, **COMMUNITY | {"adaptation": rate})
            times.append(f"{(time.process_time() - start) / agents / steps * 1e9:.0f} ns")
        print(f"{agents} agents, {steps} steps, with and without adaptation:", *times, flush=True)


if __name__ == "__main__":
    doctors()
    memories()
    speed()
