"""What must hold for any problem, in any number of dimensions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import make_interp_spline
from scipy.signal import find_peaks
from scipy.special import ndtr

from normdsl.field.clusters import find_clusters
from normdsl.field.config import FieldConfig
from normdsl.field.equation import Equation, Guidance, Parameters
from normdsl.field.grid import Axis, Grid
from normdsl.field.kernel import Convolution
from normdsl.field.simulation import simulate


def hundredths(low, high):
    return st.integers(round(100 * low), round(100 * high)).map(lambda n: n / 100)


@st.composite
def problems(draw):
    """Keys whose formulas hold `{x}`, so that they can be mirrored."""
    height, centre, width = draw(hundredths(0.5, 4)), draw(hundredths(-3, 3)), draw(hundredths(0.3, 3))
    bump = f"{height} * exp(-({{x}} - {centre})^2 / {width})"
    return {
        "domain": [-5, 5],
        "cells": draw(st.integers(120, 200)),
        "boundary": draw(st.sampled_from(["walls", "mirror", "periodic"])),
        "initial": f"{draw(hundredths(0, 1))} + {bump}",
        "diffusion": draw(hundredths(0.1, 1)),
        "migration": draw(hundredths(0, 2)),
        "kernel": {"sigma": draw(hundredths(0.4, 2)), "mu": draw(hundredths(-2, 2))},
        "potential": f"{draw(hundredths(0, 1))} * sin(pi * {{x}} / 5 + {draw(hundredths(0, 6))})",
        "duration": draw(hundredths(1, 30)),
        "frames": 2,
        "readings": 30,
    }


def solve(keys, x="x"):
    return simulate(FieldConfig(**keys | {name: keys[name].format(x=x) for name in ("initial", "potential")}))


@settings(max_examples=40)
@given(problems())
def test_mass_positivity_and_energy(keys):
    solution = solve(keys)
    assert solution.mass_error < 1e-10
    assert solution.clipped <= 1e-5
    assert solution.final.min() >= 0
    energy = np.array([reading.energy for reading in solution.readings])
    assert np.diff(energy).max() <= 1e-7 * np.abs(energy).max()


@settings(max_examples=40)
@given(problems())
def test_a_mirrored_problem_has_the_mirrored_answer(keys):
    # Rounding can give the two runs different time steps, and then they differ by about the tolerance.
    keys |= {"tolerance": 1e-8}
    final, mirrored = solve(keys).final, solve(keys, "(-x)").final[::-1]
    assert np.abs(mirrored - final).sum() < 1e-6 * final.sum()


@pytest.mark.parametrize("central", [False, True])
@pytest.mark.parametrize("boundary", ["walls", "mirror", "periodic"])
@pytest.mark.parametrize("shape", [(40,), (12, 9), (6, 7, 8)])
def test_the_jacobian_is_exact(shape, boundary, central):
    random = np.random.default_rng(1)
    grid = Grid(tuple(Axis(-3, 3, cells, boundary) for cells in shape))
    density, change, potential, target = random.uniform(0.5, 2, (4, grid.size))
    guidance = Guidance(target, 5) if len(shape) == 1 else None
    equation = Equation(grid, Parameters(0.3, 1, 1, 0.5, lambda _: potential, guidance, central))
    slope = (equation.rate(0.0, density + 1e-6 * change) - equation.rate(0.0, density - 1e-6 * change)) / 2e-6
    equation.rate(0.0, density)
    applied = np.empty(grid.size)
    equation.apply(change, applied)
    assert change - applied == pytest.approx(slope, abs=1e-6 * np.abs(slope).max())


@pytest.mark.parametrize("boundary", ["walls", "mirror", "periodic"])
@pytest.mark.parametrize(("dimensions", "axis"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
def test_a_problem_along_one_axis_gives_the_one_dimensional_answer(dimensions, axis, boundary):
    keys = {"initial": "1 + 0.2 * sin(0.2 * pi * {x})", "potential": "0.1 * cos(0.2 * pi * {x})"}
    keys |= {"duration": 8, "frames": 2, "readings": 2}
    line = solve(keys | {"domain": [-5, 5], "cells": 80, "boundary": boundary}).final
    # Walls across the other axes would thin the density beside them.
    boundaries, cells = ["periodic", "mirror", "periodic"][:dimensions], [4] * dimensions
    boundaries[axis], cells[axis] = boundary, 80
    box = solve(
        keys | {"domain": [[-5, 5]] * dimensions, "cells": cells, "boundary": boundaries}, "xyz"[axis]
    )
    assert np.abs(np.moveaxis(box.final, axis, -1) - line).max() < 1e-6 * line.max()


@pytest.mark.parametrize(("dimensions", "sizes"), [(2, (24, 48, 96)), (3, (20, 30, 45))])
def test_a_radial_problem_converges_at_fourth_order(dimensions, sizes):
    radius = " + ".join(f"{name}^2" for name in "xyz"[:dimensions])
    keys = {
        "domain": [[-4, 4]] * dimensions,
        "initial": f"2 * exp(-({radius}) / 2.5)",
        "boundary": "periodic",
    }
    keys |= {"duration": 0.5, "frames": 2, "readings": 2, "tolerance": 1e-6, "refine": 1}
    centres, results = Axis(-4, 4, sizes[0], "walls").centres[3:-3], []
    for cells in sizes:
        solution = simulate(FieldConfig(**keys, cells=cells))
        values = solution.final
        assert np.abs(values - values.T).max() < 1e-5 * values.max()
        for index, axis in enumerate(solution.grid.axes):
            values = make_interp_spline(axis.centres, values, 7, axis=index)(centres)
        results.append(values)
    coarse, fine = (np.abs(results[i] - results[i + 1]).sum() / results[2].sum() for i in range(2))
    assert fine < 1e-3
    assert np.log(coarse / fine) / np.log(sizes[1] / sizes[0]) > 3.5


@given(st.integers(0, 10**6))
def test_clusters_on_a_line_are_scipys_prominent_peaks(seed):
    density = np.abs(np.random.default_rng(seed).normal(size=60).cumsum()) + 3
    expected, _ = find_peaks(
        np.pad(density, 1, constant_values=density.min()), prominence=0.05 * density.max()
    )
    found = find_clusters(Grid((Axis(0, 1, 60, "walls"),)), density)
    assert found.tolist() == (expected - 1).tolist()


def test_a_cluster_across_a_periodic_corner_is_one():
    for boundary, count in (("periodic", 1), ("walls", 4)):
        grid = Grid((Axis(0, 2 * np.pi, 20, boundary),) * 2)
        x, y = grid.points
        assert len(find_clusters(grid, np.exp(np.cos(x) + np.cos(y)).ravel())) == count


@pytest.mark.parametrize(("sigma", "mu"), [(1, 0.5), (0.3, -2), (6, 9)])
@pytest.mark.parametrize("cells", [100, 3000])
def test_the_convolution_is_that_of_eq_3(cells, sigma, mu):
    """The coarse grid sums its neighbours, and the fine one uses FFTs."""
    axis = Axis(-5, 5, cells, "walls")
    density = np.random.default_rng(0).random(cells)
    y = axis.centres[::50, None] - axis.centres
    well = (ndtr((y + mu) / sigma) - ndtr((y - mu) / sigma)) / (2 * abs(mu))
    found = Convolution(Grid((axis,)), sigma, mu, 1)(density)[::50]
    np.testing.assert_allclose(found, well @ density * axis.spacing, atol=1e-10)
