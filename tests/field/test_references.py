"""The solver against answers found by other methods: see each file in references/."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy

from normdsl.field import kernel, stability
from normdsl.field.config import FieldConfig
from normdsl.field.equation import Parameters
from normdsl.field.grid import Axis, Grid
from normdsl.field.simulation import simulate


def reference(name):
    return json.loads((Path(__file__).parent / "references" / f"{name}.json").read_text())


def solve(problem, **changes):
    keys = {
        "domain": problem["domain"],
        "boundary": "mirror" if problem["boundary_key"] == "mirror" else "walls",
        "initial": problem["initial"],
        "diffusion": problem["d"],
        "migration": problem["c"],
        "kernel": {"sigma": problem["sigma"], "mu": problem["mu"]},
        "potential": f"{problem['k']} * (x - {problem['x_target']})^2",
        "duration": problem["T"],
    }
    return simulate(FieldConfig(**keys | changes))


@pytest.mark.parametrize(
    "name", ["baseline_k0", "baseline_k0_mirror", "root_k001_T150", "avoidance_exp1_phase1", "stiff_spike"]
)
def test_default_settings_match_the_reference(name):
    expected = reference(name)
    solution = solve(expected["problem"])
    error = np.abs(solution.final - expected["P"]).sum() / sum(expected["P"])
    assert error < (1e-2 if name == "stiff_spike" else 1e-3)
    assert solution.readings[-1].peaks == expected["summary"]["n_peaks"]


@pytest.mark.parametrize("row", reference("ornstein_uhlenbeck")["rows"], ids=lambda row: row["T"])
def test_without_migration_a_gaussian_relaxes_as_ornstein_uhlenbeck(row):
    problem = reference("ornstein_uhlenbeck")["problem"]
    last = solve(problem, initial="40 * exp(-(x + 3)^2 / 2) / sqrt(2 * pi)", duration=row["T"]).readings[-1]
    assert (last.mean, last.sd**2) == pytest.approx((row["mean"], row["variance"]), abs=5e-4)


def test_the_potential_compresses_background_and_ripple_together():
    expected = reference("compression_2k")
    solution = solve(expected["problem"], cells=3000, tolerance=1e-9, frames=2, readings=2)
    x, summary = solution.grid.axes[0].centres, expected["summary"]
    exact = summary["background"] + summary["amplitude"] * np.cos(summary["omega"] * x)
    assert np.abs(solution.final - exact)[np.abs(x) < 5].max() < 0.01 * summary["amplitude"]


@pytest.mark.parametrize("boundary", ["periodic", "mirror"])
def test_ripples_grow_at_the_reference_rates(boundary):
    for row in reference("linear_growth")["rows"]:
        sigma, mu, omega = row["sigma"], row["mu"], row["omega"]
        config = FieldConfig(
            boundary=boundary,
            initial=f"1 + 1e-6 * cos({omega} * (x + 20))",
            kernel={"sigma": sigma, "mu": mu},
            duration=1,
            frames=2,
            readings=2,
        )
        first, last = simulate(config).frames.values()
        measured = np.log((last - 1) @ (first - 1) / ((first - 1) @ (first - 1)))
        assert measured == pytest.approx(row["growth_rate"], abs=1e-4)
        predicted = stability.growth_rate(omega, Parameters(0.2, 1, sigma, mu), 1)
        assert predicted == pytest.approx(row["growth_rate"], abs=1e-12)


def test_q_is_the_integral_that_the_paper_defines():
    y, omega, sigma, mu = sympy.Symbol("y", real=True), kernel.OMEGA, kernel.SIGMA, kernel.MU
    normal = sympy.exp(-(y**2) / (2 * sigma**2)) / (sympy.sqrt(2 * sympy.pi) * sigma)
    # Each of Eq. 3's Gaussians is shifted to the origin, and the sine is shifted the other way.
    sines = sympy.expand_trig(sympy.sin(omega * y + omega * mu) - sympy.sin(omega * y - omega * mu))
    derived = sympy.integrate(sines * normal / (2 * mu * omega), (y, -sympy.oo, sympy.oo))
    closed = kernel.transform().replace(sympy.sinc, lambda angle: sympy.sin(angle) / angle)
    assert sympy.simplify(derived - closed) == 0


def test_stability_finds_the_band_and_the_clusters():
    grid = Grid((Axis(-20, 20, 1000, "walls"),))
    parameters = Parameters(0.2, 1, 1, 0)
    linear = stability.analyse(grid, parameters, 1)
    assert linear.band == pytest.approx((0, np.sqrt(2 * np.log(5))))
    assert linear.growth_rate == pytest.approx(
        stability.growth_rate(np.linspace(0, 2, 9999), parameters, 1).max()
    )
    assert round(stability.analyse(grid, Parameters(0.2, 1, 1, 0.5), 1).clusters) == 7
    assert stability.analyse(grid, Parameters(2, 1, 1, 0.5), 1).band is None
    assert stability.analyse(grid, Parameters(0.2, 1, 1, -0.5), 1).band is None
    # Avoidance at a distance is unstable too, but not at long wavelengths.
    assert stability.analyse(grid, Parameters(0.2, 1, 0.1, -5), 1).band[0] > np.pi / 5
