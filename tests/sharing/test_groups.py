"""How many groups are found in tied values."""

import numpy as np
import pytest

from normdsl.sharing.config import SharingConfig
from normdsl.sharing.tendencies import choose_groups


def groups_in(values):
    return choose_groups(SharingConfig.model_construct(), np.asarray(values, float), [])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.1, 0.3), (-2500, 1e6)])
@pytest.mark.parametrize(
    ("values", "counts", "groups"),
    [
        ([0, 1], [30, 30], 2),
        ([0, 1], [55, 5], 2),
        ([0, 1], [59, 1], 1),
        ([1, 2, 3], [20, 20, 20], 3),
        ([1, 2, 3], [18, 24, 18], 3),
        ([1, 3, 5], [30, 18, 12], 3),
        ([1, 2, 3], [15, 30, 15], 1),
        ([0, 4, 10], [12, 36, 12], 3),
        ([0, 1, 5], [7, 7, 6], 3),
        ([0, 1, 5], [12, 2, 6], 2),
        ([0, 1, 1.01], [10, 6, 4], 2),
        ([1, 4, 6, 12], [15] * 4, 4),
        ([1, 2, 4, 5], [15] * 4, 2),
        ([0, 0.1, 0.45, 0.9, 1], [30, 1, 1, 1, 30], 2),
        ([1, 2, 3, 4, 5], [40, 8, 4, 8, 40], 2),
        ([1, 2, 3, 4, 5], [30, 3, 30, 3, 30], 3),
        ([1, 2, 3, 4, 5], [50, 250, 400, 250, 50], 1),
        ([1, 2, 3, 4, 5], [20, 50, 130, 300, 500], 1),
        ([1, 2, 3, 4, 5], [20] * 5, 1),
        pytest.param([1, 2, 3, 3.07, 4, 5], [50, 250, 400, 90, 250, 50], 1, id="the mean fills gaps"),
        pytest.param(
            [4, 5, 6, 10, 11, 12, 14, 15, 16, 18, 19, 20, 24, 25, 26],
            np.outer([1, 2, 3, 3, 1], [4, 22, 4]).ravel(),
            5,
            id="three of five groups are evenly spaced",
        ),
        pytest.param([0.67, 1, 1.33, 1.67, 2], [50, 250, 400, 250, 50], 1, id="thirds"),
    ],
)
def test_camps_are_groups_and_the_points_of_a_scale_are_not(values, counts, groups, scale, shift):
    assert groups_in(np.repeat(values, counts) * scale + shift) == groups


@pytest.mark.parametrize("means", [[125], [100, 190]])
@pytest.mark.parametrize("sd", [6, 10, 15])
@pytest.mark.parametrize("heaped", [0.3, 0.7, 0.9, 1])
def test_rounding_to_tens_adds_no_groups(means, sd, heaped):
    rng = np.random.default_rng(0)
    values = rng.normal(np.repeat(means, 1000), sd)
    assert groups_in(np.where(rng.random(len(values)) < heaped, values.round(-1), values.round())) == len(
        means
    )


@pytest.mark.parametrize(
    ("means", "sizes"),
    [([10, 20, 30], [60, 180, 60]), ([5, 10, 15, 20], 75), ([6, 11, 15, 19, 24], [30, 60, 90, 90, 30])],
)
def test_narrow_groups_at_even_gaps_are_not_taken_for_heaps(means, sizes):
    assert groups_in(np.random.default_rng(0).normal(np.repeat(means, sizes), 0.5).round()) == len(means)


def test_a_few_round_answers_hide_no_groups():
    values = np.random.default_rng(0).normal(np.repeat([10, 35, 65, 90], 100), 2)
    assert groups_in([*values, *np.repeat([0, 50, 100], [8, 60, 8])]) >= 4
