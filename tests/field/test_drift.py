"""Drift that is fast for its diffusion: the cell Peclet number runs from 0.5 to infinity."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from normdsl.field import simulation
from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate
from normdsl.runner.config.base import Invalid

PECLET = [0.5, 1.5, 2, 3, 4, 10, 40, 1e4, np.inf]
PAIR = "exp(-(x + 4.7)^2 / 0.18) + exp(-(x + 3.3)^2 / 0.18)"
# Its cells are 0.04 wide, as the default's are.
LINE = {"domain": [-10, 10], "cells": 500, "migration": 0}
SPIKE = {"weights": [0.99, 0.01], "means": [0.008, 0.03], "sds": [0.008, 0.06]}


def solve(**keys):
    return simulate(FieldConfig(**{"frames": 2, "readings": 2} | keys))


def bump(x, mean, start, variance):
    """What became of a Gaussian of height 1 and variance `start`."""
    return np.sqrt(start / variance) * np.exp(-((x - mean) ** 2) / (2 * variance))


def error(solution, exact):
    truth = exact(*solution.grid.points)
    return np.abs(solution.final - truth).sum() / truth.sum()


def error_against_a_fine_grid(solution, keys):
    fine = solve(**keys | {"cells": 4 * solution.grid.size})
    return error(solution, CubicSpline(fine.grid.axes[0].centres, fine.final))


def test_two_clusters_that_drift_across_the_default_grid_stay_two():
    initial = "exp(-(x + 10.7)^2 / 0.18) + exp(-(x + 9.3)^2 / 0.18)"
    solution = simulate(
        FieldConfig(migration=0, diffusion=0.001, potential="-x", duration=20, initial=initial)
    )
    last = solution.readings[-1]
    assert (last.peaks, solution.grid.size) == (2, 1000)
    assert (last.mean, last.sd) == pytest.approx((10, np.sqrt(0.62)), abs=1e-4)


@pytest.mark.parametrize("peclet", PECLET)
def test_constant_drift(peclet):
    d = 0.04 / peclet
    solution = solve(**LINE, initial=PAIR, potential="-x", diffusion=d, duration=6)
    assert error(solution, lambda x: sum(bump(x, mean, 0.09, 0.09 + 12 * d) for mean in (1.3, 2.7))) < 4e-3
    assert solution.mass_error < 1e-10


@pytest.mark.parametrize(
    "keys", [{"boundary": "periodic"}, {"boundary": "mirror"}, {"cells": 125, "tolerance": 1e-3}], ids=str
)
def test_leftward_drift_under_other_settings(keys):
    solution = solve(**LINE | keys, initial="exp(-(x - 4)^2 / 0.18)", potential="x", diffusion=0, duration=10)
    assert error(solution, lambda x: bump(x, -6, 0.09, 0.09)) < 4e-3
    assert solution.grid.size == 500


def test_a_cliff_of_the_potential_at_a_periodic_seam_does_not_upset_a_faint_background():
    keys = {"boundary": "periodic", "initial": "1e-7 + exp(-(x + 4)^2 / 0.18)", "potential": "-x"}
    solution = solve(**LINE, **keys, diffusion=0.001, duration=8, refine=1)
    assert error(solution, lambda x: bump(x, 4, 0.09, 0.106)) < 4e-3


@pytest.mark.parametrize("d", [0.01, 0.001, 0])
@pytest.mark.parametrize(("k", "start"), [(0.05, -6), (-0.05, 1)])
def test_drift_that_squeezes_or_stretches(k, start, d):
    solution = solve(
        **LINE, initial=f"exp(-(x - {start})^2 / 0.5)", potential=f"{k} * x^2", diffusion=d, duration=8
    )
    scale = np.exp(-16 * k)
    variance = 0.25 * scale**2 + d / (2 * k) * (1 - scale**2)
    assert error(solution, lambda x: bump(x, start * scale, 0.25, variance)) < 4e-3


def test_a_smooth_potential_needs_no_diffusion_to_hide_its_detail():
    solution = solve(**LINE, initial="exp(-x^2 / 0.5)", potential="cos(x / 2) / 2", diffusion=0, duration=4)

    def exact(x):
        # Along each path, tan(x / 4) grows at the rate 1/8.
        start = 4 * np.arctan2(np.sin(x / 4) * np.exp(-0.5), np.cos(x / 4))
        return np.exp(-(start**2) / 0.5) * np.sin(start / 2) / np.sin(x / 2)

    assert error(solution, exact) < 1e-3
    assert solution.grid.size == 500


def test_a_light_narrow_cluster_on_a_heavy_broad_one_keeps_its_height():
    initial = "exp(-(x + 9)^2 / 32) + 0.1 * exp(-(x + 9)^2 / 0.02)"
    solution = solve(
        domain=[-30, 30], cells=1500, migration=0, initial=initial, potential="-x", diffusion=0, duration=16
    )
    (x,) = solution.grid.points
    assert np.abs(solution.final - bump(x, 7, 16, 16) - 0.1 * bump(x, 7, 0.01, 0.01)).max() < 0.02


def test_a_long_rest_after_a_fast_drift_takes_few_steps():
    keys = {"initial": "exp(-(x + 2)^2 / 0.5)", "potential": "0.05 * x^2", "diffusion": 0.001}
    solution = solve(**LINE, **keys, duration=1e6)
    assert error(solution, lambda x: bump(x, 0, 0.25, 0.01)) < 4e-3
    assert solution.central
    assert solution.steps < 5000


@pytest.mark.parametrize("d", [0.03, 0.001, 0])
def test_drift_across_a_plane(d):
    keys = {"domain": [[-5, 5], [-4, 4]], "cells": [80, 32], "migration": 0, "potential": "-x + y / 2"}
    solution = solve(**keys, initial="exp(-((x + 1)^2 + (y - 0.5)^2) / 0.72)", diffusion=d, duration=2)
    variance = 0.36 + 4 * d
    assert error(solution, lambda x, y: bump(x, 1, 0.36, variance) * bump(y, -0.5, 0.36, variance)) < 8e-3
    assert solution.grid.shape == (80, 64)


@pytest.mark.parametrize(
    "keys",
    [
        {"migration": 0.2, "diffusion": 0.004, "potential": "-x"},
        {"migration": -1, "diffusion": 0, "potential": "-x - 0.4 * sin(x)", "duration": 3},
        # The drift is the agents' own.
        {"migration": -10, "diffusion": 0.002, "initial": "exp(-x^2)"},
        # Clusters that hold their shape, and that upwind fluxes would slow down.
        {
            "cells": 400,
            "initial": "0.4 * exp(-(x + 5)^2 / 0.63) + 0.14 * exp(-(x + 2.3)^2 / 0.16)",
            "potential": "-0.26 * x * cos(0.065 * t)",
            "kernel": {"sigma": 0.66, "mu": 0.8},
            "migration": 1.7,
            "diffusion": 0.01,
            "duration": 21.7,
        },
    ],
    ids=range(4),
)
def test_with_migration_the_answer_is_a_fine_grids(keys):
    keys = LINE | {"initial": PAIR, "duration": 5} | keys
    assert error_against_a_fine_grid(solve(**keys), keys) < 4e-3


def test_an_error_that_shows_only_in_the_next_phase_needs_no_finer_grid():
    keys = {"initial": "exp(-(x + 4)^2 / 0.1)", "potential": "-x / 10", "diffusion": 0, "duration": 4}
    solution = solve(**LINE, **keys, phases=[{"at": 0.1, "potential": "-x"}], refine=1)
    assert error(solution, lambda x: bump(x, -0.09, 0.05, 0.05)) < 4e-3


def test_phases_before_a_fast_drift_keep_their_fluxes_and_those_after_it_change_at_once(monkeypatch):
    made, attempt = [], simulation._Run.solve
    monkeypatch.setattr(simulation._Run, "solve", lambda run: made.append(set(run.central)) or attempt(run))
    phases = [{"at": 1, "potential": "-x"}, {"at": 3, "potential": "x"}]
    solve(**LINE, initial=PAIR, diffusion=0.001, phases=phases, duration=5)
    assert made == [set(), {1, 2}]


@pytest.mark.parametrize("potential", [0, "-x"])
def test_weak_guidance_does_not_smear(potential):
    guided = {"target": {"weights": [1], "means": [3], "sds": 1}, "guidance_strength": 0.5}
    keys = LINE | guided | {"initial": PAIR, "potential": potential, "diffusion": 0.001, "duration": 2}
    assert error_against_a_fine_grid(solve(**keys), keys) < 4e-3


@pytest.mark.parametrize(
    ("keys", "attempts"),
    [
        # Two clusters merge fast, and the errors that this makes are gone by the next reading.
        (
            LINE
            | {"migration": 1.5, "diffusion": 0.06, "initial": "4 * exp(-(x - 2)^2) + 4 * exp(-(x + 2)^2)"},
            1,
        ),
        ({"duration": 1e11}, 1),
        ({"target": SPIKE, "duration": 20}, 1),
        # Caught on its way, so a finer grid must confirm it.
        ({"target": SPIKE, "duration": 0.4, "guidance_strength": 1000, "frames": 3, "readings": 3}, 2),
    ],
    ids=range(4),
)
def test_a_run_that_is_not_smeared_is_not_done_again(keys, attempts, monkeypatch):
    made, attempt = [], simulation._Run.solve
    monkeypatch.setattr(simulation._Run, "solve", lambda run: made.append(run) or attempt(run))
    simulate(FieldConfig(**keys))
    assert len(made) == attempts


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cells": 250, "refine": 1}, "has smeared the density on 250 cells; it needs at least 500"),
        ({"duration": 20}, "pile up at the domain's edge .* on 500 cells; it needs at least 16,000"),
        ({"potential": "x^2", "diffusion": 0, "duration": 20, "refine": 2}, "it needs at least 2,000"),
    ],
)
def test_what_no_allowed_grid_can_carry_is_refused(keys, message):
    with pytest.raises(Invalid, match=message):
        solve(**LINE | {"initial": PAIR, "potential": "-x", "diffusion": 0.001, "duration": 8} | keys)
