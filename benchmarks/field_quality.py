"""The field solver's accuracy: references, convergence, fast drift, guidance on fresh targets, and the experiments."""

import json
import secrets
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

import normdsl
from benchmarks.field_speed import DEFAULTS, REFERENCES, our_solver, relative_error
from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate
from normdsl.runner.config.base import Invalid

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


def fast_drift():
    """Two clusters of sd 0.3 cross half of the default domain, at a speed of 1."""
    keys = {"initial": "exp(-(x + 10.7)^2 / 0.18) + exp(-(x + 9.3)^2 / 0.18)", "potential": "-x"}
    for peclet in (0.5, 1, 1.5, 2, 4, 10, 40, 400, np.inf):
        solution = simulate(FieldConfig(**keys, migration=0, diffusion=0.04 / peclet, duration=20))
        (x,), variance = solution.grid.points, 0.09 + 1.6 / peclet
        exact = sum(np.exp(-((x - mean) ** 2) / (2 * variance)) for mean in (9.3, 10.7)) * 0.3 / variance**0.5
        print(
            f"cell Peclet number {peclet:g}: {relative_error(solution.final, exact):.1e} on {solution.grid}"
        )


def log_uniform(random, low, high):
    return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.2g}")


def random_drift(random):
    between = partial(log_uniform, random)
    speed = between(0.2, 2)
    bumps = [
        f"{between(0.1, 1)} * exp(-(x + {between(1, 6)})^2 / {between(0.08, 2)})"
        for _ in range(random.integers(1, 4))
    ]
    shapes = ["-x", "(x - 3)^2 / 16", "-x - 0.4 * sin(x)", f"-x * cos(t * {speed / 4})"]
    return {
        "domain": [-10, 10],
        "boundary": str(random.choice(["walls", "mirror", "periodic"])),
        "initial": " + ".join(bumps),
        "potential": f"{speed} * ({random.choice(shapes)})",
        "diffusion": between(0.001, 0.05),
        "migration": between(0.03, 4) * float(random.choice([-1, 1])),
        "kernel": {"sigma": between(0.4, 1.6), "mu": random.uniform(-1, 1)},
        "duration": between(2, 7) / speed,
    }


def fast_drift_with_migration(seed, count=60):
    random, errors = np.random.default_rng(seed), []
    for keys in (random_drift(random) for _ in range(count)):
        try:
            solution = simulate(FieldConfig(**keys, **QUIET, cells=400))
        except Invalid:
            continue
        fine = simulate(FieldConfig(**keys, **QUIET, cells=3 * solution.grid.size))
        errors.append(relative_error(solution.final, fine.final[1::3]))
    print(
        f"{count} random drifts with migration (seed {seed}), against three times the cells: "
        f"median {np.median(errors):.1e}, worst {max(errors):.1e}, {count - len(errors)} refused"
    )


def growing_ripples(seed, count=40):
    """A hump whose faint ripples grow into clusters as it drifts, against the same hump at rest."""
    between, errors = partial(log_uniform, np.random.default_rng(seed)), []
    for _ in range(count):
        sigma, migration, height, way = (
            between(0.2, 0.6),
            between(0.01, 0.3),
            between(1e-4, 0.03),
            between(1, 8),
        )
        omega, diffusion = between(0.7, 1.4) / sigma, migration * between(0.03, 0.3)
        growth = omega**2 * (migration * np.exp(-((sigma * omega) ** 2) / 2) - diffusion)
        duration = np.log(between(0.1, 1) / height) / growth
        keys = {"migration": migration, "diffusion": diffusion, "kernel": {"sigma": sigma, "mu": 0}, **QUIET}
        hump = f"exp(-(X / {between(3, 4)})^2) * (1 + {height} * cos({omega} * X))"
        keys |= {"initial": hump.replace("X", f"(x + {way})"), "duration": duration}
        moved = simulate(FieldConfig(**keys, potential=f"-{way / duration} * x"))
        keys |= {"initial": hump.replace("X", "x"), "cells": 3 * moved.grid.size, "tolerance": 1e-9}
        errors.append(relative_error(moved.final, simulate(FieldConfig(**keys)).final[1::3]))
    print(f"{count} rippled humps (seed {seed}): median {np.median(errors):.1e}, worst {max(errors):.1e}")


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
    fast_drift()
    fast_drift_with_migration(secrets.randbelow(10**6))
    growing_ripples(secrets.randbelow(10**6))
    guidance(secrets.randbelow(10**6))
    experiments()
