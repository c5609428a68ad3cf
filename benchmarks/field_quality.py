"""The field solver's accuracy: references, convergence, guidance on fresh targets, and the experiments."""

import json
import secrets
import tempfile
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

import normdsl
from benchmarks.field_speed import DEFAULTS, REFERENCES, our_solver, relative_error
from normdsl.configs.field import FieldConfig
from normdsl.engines.field.simulation import simulate

QUIET = {"frames": 2, "readings": 2}


def references():
    for path in sorted(REFERENCES.glob("*.json")):
        reference = json.loads(path.read_text())
        if "P" in reference:
            _, density = our_solver(reference["problem"], *DEFAULTS)()
            print(f"{path.stem}: relative L1 error {relative_error(density, reference['P']):.1e}")


def growth_rates():
    gaps = []
    for row in json.loads((REFERENCES / "linear_growth.json").read_text())["rows"]:
        keys = {"initial": f"1 + 1e-6 * cos({row['omega']} * x)", "boundary": "periodic", "duration": 1}
        config = FieldConfig(**keys, **QUIET, kernel={"sigma": row["sigma"], "mu": row["mu"]})
        first, last = (frame - 1 for frame in simulate(config).frames.values())
        gaps.append(abs(np.log(last @ first / (first @ first)) - row["growth_rate"]))
    print(f"growth rates: worst gap {max(gaps):.1e} over {len(gaps)} ripples")


def convergence():
    for names, sizes in (("xy", (32, 64, 128)), ("xyz", (24, 36, 54))):
        radius = " + ".join(f"{name}^2" for name in names)
        keys = {"domain": [[-5, 5]] * len(names), "initial": f"2 * exp(-({radius}) / 2.5)", "duration": 0.5}
        results = []
        for cells in sizes:
            solution = simulate(FieldConfig(**keys, **QUIET, cells=cells, refine=1, tolerance=1e-7))
            values = solution.final
            for index, axis in enumerate(solution.grid.axes):
                values = make_interp_spline(axis.centres, values, 7, axis=index)(np.linspace(-3, 3, 14))
            results.append(values)
        coarse, fine = (relative_error(results[i], results[i + 1]) for i in range(2))
        order = np.log(coarse / fine) / np.log(sizes[1] / sizes[0])
        print(
            f"radial, {len(names)}-D, {sizes} cells a side: gaps {coarse:.1e}, {fine:.1e}; order {order:.1f}"
        )


def guidance(seed):
    def distance(target):
        return simulate(FieldConfig(target=target, **QUIET)).readings[-1].distance

    azithromycin = {"means": [0.00737, 0.0082, 0.0321], "sds": [0.00362, 0.00925, 0.0567]}
    print(f"guidance to azithromycin: {distance({'weights': [0.3663, 0.6229, 0.0108], **azithromycin}):.4f}")
    random, found = np.random.default_rng(seed), []
    for modes in random.integers(1, 6, 40):
        means, sds = random.uniform(-14, 14, modes), random.uniform(0.1, 1.5, modes)
        found.append(distance({"weights": random.dirichlet([2] * modes), "means": means, "sds": sds}))
    print(
        f"guidance to 40 random targets (seed {seed}): median {np.median(found):.4f}, worst {max(found):.4f}"
    )


def experiments():
    for number in (1, 2, 3):
        with tempfile.TemporaryDirectory() as folder:
            result = normdsl.run(f"field_experiment{number}", out=Path(folder) / "out")
            metrics = result.metrics.row(0, named=True)
            at_700 = result.table("field.series").filter(t=700)["paper_distance"].item()
        names = ("peaks", "paper_distance", "published_distance", "distance")
        shown = ", ".join(
            f"{name} {metrics[key]:.4g}" for name in names if (key := f"field.{name}") in metrics
        )
        print(f"experiment {number}: {shown}; D at t = 700 {at_700:.4g}")


if __name__ == "__main__":
    references()
    growth_rates()
    convergence()
    guidance(secrets.randbelow(10**6))
    experiments()
