"""Perception, the kernel rules, phases and guidance."""

import numpy as np
import pytest
from scipy.stats import norm, wasserstein_distance

from normdsl.field import rules
from normdsl.field.config import FieldConfig, PhaseKeys
from normdsl.field.grid import Axis, Grid
from normdsl.field.perception import Observer
from normdsl.field.simulation import simulate
from normdsl.field.targets import true_distance
from normdsl.runner.config.base import Mixture

AXIS = Axis(-20, 20, 1000, "walls")
X = AXIS.centres
AZITHROMYCIN = Mixture(
    weights=[0.3663, 0.6229, 0.0108], means=[0.00737, 0.0082, 0.0321], sds=[0.00362, 0.00925, 0.0567]
)
BIMODAL = Mixture(weights=[0.3, 0.7], means=[-6, 4], sds=[1, 0.5])
TWO_PEAKS = 0.3 * norm.pdf(X, -6, 1) + 0.7 * norm.pdf(X, 4, 0.5)


@pytest.mark.parametrize(
    ("target", "limit"),
    [
        (AZITHROMYCIN, 0.02),
        (Mixture(weights=[1], means=[5], sds=0.5), 0.01),
        (BIMODAL, 0.01),
        (Mixture(weights=[0.2, 0.5, 0.3], means=[-12, 0, 9], sds=[0.3, 1, 0.5]), 0.01),
    ],
)
@pytest.mark.parametrize("boundary", ["walls", "periodic"])
def test_guidance_is_the_default_and_reaches_the_target(target, limit, boundary):
    solution = simulate(FieldConfig(target=target, boundary=boundary, frames=2, readings=6))
    assert solution.readings[-1].distance < limit
    assert solution.mass_error < 1e-12
    assert np.diff([reading.energy for reading in solution.readings]).max() < 1e-6


def test_the_true_distance_is_scipys():
    density, fine = 1 + np.sin(X), np.linspace(-20, 20, 40001)
    goal = 0.3 * norm.pdf(fine, -6, 1) + 0.7 * norm.pdf(fine, 4, 0.5)
    expected = wasserstein_distance(X, fine, density, goal)
    assert true_distance(density, AXIS, BIMODAL) == pytest.approx(expected, rel=1e-4)


def test_initial_perception_reads_peaks_heights_and_half_widths():
    seen = Observer(AXIS, 200).perceive(TWO_PEAKS, np.array([500]), sigma=2, mu=0, initial=True)
    assert seen.means == pytest.approx([-6, 4], abs=1e-3)
    assert seen.weights == pytest.approx([0.3 / 1.7, 1.4 / 1.7], rel=2e-3)
    assert seen.sds == pytest.approx(np.sqrt(2 * np.log(2)) * np.array([1, 0.5]), rel=2e-3)


@pytest.mark.parametrize(
    "density", [np.exp(-((X / 5) ** 20)), 1.0 * (abs(X) < 4) + (abs(X) < 6)], ids=range(2)
)
def test_a_flat_top_is_one_peak_at_its_middle_and_a_ledge_is_none(density):
    seen = Observer(AXIS, 200).perceive(density, np.array([500]), sigma=2, mu=0, initial=True)
    assert seen.means == pytest.approx([0], abs=1e-9)


def test_a_window_with_no_peak_gives_its_highest_point():
    seen = Observer(AXIS, 200).perceive(21 + X, np.array([0, 500]), sigma=0.2, mu=0, initial=True)
    assert seen.means == pytest.approx([X[25], X[525]])


def test_later_perception_smooths_at_silvermans_bandwidth_within_the_window():
    seen = Observer(AXIS, 200).perceive(TWO_PEAKS, np.array([600]), sigma=0.6, mu=0, initial=False)
    assert seen.means == pytest.approx([4], abs=1e-3)
    smoothed = 0.5 * np.hypot(1, 1.06 * 200**-0.2)
    assert seen.sds == pytest.approx([np.sqrt(2 * np.log(2)) * smoothed], rel=2e-3)


def test_the_papers_distance_on_one_gaussian_has_a_closed_form():
    target = Mixture(weights=[1], means=[0], sds=1e-6)
    sd = np.sqrt(2 * np.log(2)) * np.hypot(1, 1.06 * 200**-0.2)
    distance = Observer(AXIS, 200).distance(norm.pdf(X), target, sigma=5, mu=0, initial=False)
    assert distance == pytest.approx(sd * np.sqrt(2 / np.pi), rel=2e-3)


def test_sampled_perception_is_seeded_and_near_the_expected():
    def distance(generator):
        return Observer(AXIS, 200, generator).distance(TWO_PEAKS, BIMODAL, sigma=1, mu=0, initial=False)

    first, again, other = (distance(np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert first == pytest.approx(distance(None), rel=0.02)


def test_the_printed_rule_adds_eta_d_above_tau_and_clips():
    kernel = rules.KernelState(1, 4.9)
    assert rules.follow_distance(kernel, PhaseKeys(), 2) == rules.KernelState(1.2, 5)
    assert rules.follow_distance(kernel, PhaseKeys(), 0.3) == kernel


def test_drift_follows_section_5_2():
    grid = Grid((Axis(0, 2 * np.pi, 400, "periodic"),))
    strength = np.exp(-0.5) * np.sqrt(np.pi)
    amount = -2 * (1 + np.tanh(strength - 0.5)) / 2 * 10 * 1.1
    moved = rules.drift(rules.KernelState(1, 0), PhaseKeys(effect=-2), grid, 1 + np.sin(grid.points[0]))
    assert (moved.sigma, moved.mu) == pytest.approx((1 + 0.003 * amount, 0.015 * amount), rel=1e-3)


def test_the_printed_rule_cannot_steer():
    target = Mixture(weights=[1], means=[5], sds=0.2)
    config = FieldConfig(target=target, rule="published", cells=400, duration=200, frames=2, readings=2)
    assert abs(simulate(config).readings[-1].mean) < 0.5


def test_a_phase_changes_only_the_keys_that_it_names():
    phases = [{"at": 1, "kernel": {"mu": -1}}, {"at": 2, "diffusion": 1}]
    config = FieldConfig(kernel={"sigma": 2}, migration=0.5, phases=phases, duration=3)
    kernels = {reading.t: (reading.sigma, reading.mu) for reading in simulate(config).readings}
    assert [kernels[t] for t in (1, 2, 3)] == [(2, 0.5), (2, -1), (2, -1)]
    assert [(each.migration, each.diffusion) for each in config.timeline()] == [
        (0.5, 0.2),
        (0.5, 0.2),
        (0.5, 1),
    ]


def test_the_potential_switches_on_at_an_update_and_stays_on():
    readings = simulate(
        FieldConfig(potential="0.01 * (x - 5)^2", switch_at_clusters=2, duration=200)
    ).readings
    assert all(reading.potential_on == (reading.t > 10) for reading in readings)
    assert readings[-1].peaks == 1


def test_a_short_pulse_of_the_potential_is_not_stepped_over():
    keys = {"initial": "exp(-x^2)", "migration": 0, "diffusion": 0.02, "cells": 400, "duration": 100}
    last = simulate(FieldConfig(**keys, potential="-x * exp(-(t - 71)^2 / 0.04)")).readings[-1]
    assert last.mean == pytest.approx(0.2 * np.sqrt(np.pi), rel=1e-3)
