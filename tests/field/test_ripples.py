"""Migration grows clusters from faint ripples, so neither the fluxes nor the time steps may damp those."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from normdsl.field import ripples
from normdsl.field.clusters import find_clusters
from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate

SIGMA, GROWING = 0.3, {"diffusion": 0.005, "migration": 0.15}
LINE = {"domain": [-16, 16], "cells": 800, "kernel": {"sigma": SIGMA, "mu": 0}}


def solve(**keys):
    return simulate(FieldConfig(**{"frames": 2, "readings": 2} | keys))


def hump(height, centre=0):
    return f"exp(-((x - {centre}) / 4)^2) * (1 + {height} * cos(4 * (x - {centre})))"


def spectral(x, height, duration):
    """What `GROWING` makes of the hump at rest, by Fourier series and Runge-Kutta steps."""
    omega = 2 * np.pi * np.fft.rfftfreq(len(x), x[1] - x[0])
    pull = GROWING["migration"] * 1j * omega * np.exp(-((SIGMA * omega) ** 2) / 2)

    def rate(_, density):
        spectrum = np.fft.rfft(density)
        flux = np.fft.rfft(density * np.fft.irfft(pull * spectrum))
        return np.fft.irfft(-GROWING["diffusion"] * omega**2 * spectrum - 1j * omega * flux)

    start = np.exp(-((x / 4) ** 2)) * (1 + height * np.cos(4 * x))
    return solve_ivp(rate, (0, duration), start, "DOP853", rtol=1e-10, atol=1e-12).y[:, -1]


def assert_near(solution, truth, limit=2e-3):
    assert np.abs(solution.final - truth).sum() < limit * truth.sum()
    assert solution.readings[-1].peaks == len(find_clusters(solution.grid, truth.ravel()))


@pytest.mark.parametrize(
    ("height", "speed", "duration"), [(1e-4, 0, 8), (1e-5, 0, 9), (1e-3, 0.5, 4), (1e-4, 0.2, 8)]
)
def test_ripples_on_a_moving_hump_grow_as_on_one_at_rest(height, speed, duration):
    start = hump(height, -speed * duration)
    solution = solve(**LINE, **GROWING, initial=start, potential=f"-{speed} * x", duration=duration)
    assert_near(solution, spectral(*solution.grid.points, height, duration))


def test_clusters_grow_from_ripples_that_drifted_in_an_earlier_phase():
    carried = {"migration": 0, "diffusion": 0, "potential": "-x / 2", "initial": hump(1e-3, -0.5)}
    solution = solve(**LINE, **carried, phases=[GROWING | {"at": 1, "potential": 0}], duration=7)
    assert_near(solution, spectral(*solution.grid.points, 1e-3, 6))


@pytest.mark.parametrize(
    "keys",
    [
        # They drift under a wide kernel and no migration, before a later phase grows them.
        LINE
        | {
            "initial": hump(1e-4),
            "potential": "-0.4 * x",
            "migration": 0,
            "diffusion": 0.008,
            "duration": 7.5,
        }
        | {
            "kernel": {"sigma": 4, "mu": 0},
            "phases": [
                {"at": 1, "potential": 0, "migration": 0.16, "diffusion": 0.035, "kernel": {"sigma": 0.18}}
            ],
        },
        # They are all that there is at first, until a potential raises a hump under them.
        LINE
        | GROWING
        | {"initial": "1 + 1e-5 * cos(pi * x)", "potential": "sin(pi * x / 16)", "boundary": "periodic"}
        | {"duration": 11},
        # They run along a narrow stripe.
        {"domain": [[-3, 3], [0, 6]], "cells": [48, 32], "boundary": "periodic", "duration": 38}
        | {"initial": "2 * exp(-x^2 / 0.7) * (1 + 1e-5 * cos(pi * y / 3))"},
    ],
    ids=range(3),
)
def test_hidden_ripples_grow_as_under_much_shorter_steps(keys):
    assert_near(solve(**keys), solve(**keys, tolerance=1e-9).final, 1e-3)


@pytest.mark.parametrize(
    ("keys", "most"),
    [
        # The walls disturb the density at once.
        ({"duration": 20}, 1),
        # Diffusion is too strong for ripples.
        (LINE | {"initial": hump(0), "migration": 0.1, "duration": 5}, 1),
        # Guidance wipes them out before migration can grow them.
        (LINE | GROWING | {"initial": hump(0), "target": {"weights": [1], "means": [0], "sds": 3}}, 1),
        # Nothing varies along y.
        ({"domain": [[-5, 5]] * 2, "cells": [80, 12], "boundary": "mirror", "initial": "exp(-x^2)"}, 1),
        # There are no ripples to follow.
        (
            LINE
            | GROWING
            | {"initial": "1 + cos(pi * x / 16) / 2", "kernel": {"sigma": 0.05}, "boundary": "periodic"},
            2.5,
        ),
    ],
    ids=range(5),
)
def test_steps_are_not_shortened_for_nothing(keys, most, monkeypatch):
    keys = {"duration": 0.2} | keys
    steps = solve(**keys).steps
    monkeypatch.setattr(ripples.Ripples, "tolerance_share", lambda *_: 1.0)
    assert steps <= most * solve(**keys).steps


@pytest.mark.parametrize(
    "keys",
    [
        # The drift that holds a peak together carries nothing along.
        {"potential": "0.01 * (x - 5)^2", "duration": 1000},
        LINE | {"initial": hump(0), "potential": "-x", "diffusion": 0.01, "migration": 0.005, "duration": 1},
        # Guidance drives fronts, but leaves no ripples to damp.
        {
            "target": {"weights": [1], "means": [10], "sds": 2},
            "phases": [{"at": 1, "rule": "fixed"}],
            "duration": 1.1,
        },
    ],
    ids=range(3),
)
def test_fluxes_that_damp_no_ripple_are_kept(keys):
    assert not solve(**keys).central
