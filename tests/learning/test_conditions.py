"""Each kind of condition that the manual lists is learnt as it was planted, and put into words."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import normdsl

AGENTS, STEPS = 10, 400
SHAPE, TIME = (AGENTS, STEPS), np.arange(1, STEPS + 1)
HOURS = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(STEPS)]


def planted(applies, rates=(0.95, 0.1), stamped=False):
    """A log in which B is done at the first rate where the condition `applies`, and else at the second."""
    draw = np.random.default_rng(0)
    step = SimpleNamespace(
        A=draw.random(SHAPE) < 0.2,
        C=draw.random(SHAPE) < 0.3,
        dose=draw.integers(0, 10, SHAPE),
        level=draw.uniform(0, 1, SHAPE),
        ward=draw.choice(["east", "north", "south", "west"], SHAPE),
        role=np.where(np.arange(AGENTS)[:, None] % 2, "Chief", "Intern"),
    )
    columns = {
        "agent": np.arange(AGENTS)[:, None],
        "t": np.array(HOURS, "M8[us]") if stamped else TIME,
        **vars(step),
    }
    step.t, step.hour, step.weekday = TIME, (TIME - 1) % 24, (TIME - 1) // 24 % 7 + 1
    columns["B"] = draw.random(SHAPE) < np.where(applies(step), *rates)
    return pl.DataFrame({name: np.broadcast_to(values, SHAPE).ravel() for name, values in columns.items()})


def before(values, steps=1):
    return np.pad(values, ((0, 0), (steps, 0)))[:, :STEPS]


def lately(values, steps):
    """How many of so many steps before this one have a flag."""
    return sum(before(values, back).astype(int) for back in range(1, steps + 1))


def titles(log):
    return normdsl.learn(log).summary["title"].to_list()


@pytest.mark.parametrize(
    ("applies", "title"),
    [
        (lambda s: s.A & s.C, "B when there is A and there is C"),
        (lambda s: s.A & (s.role == "Chief"), "B when there is A and the role is Chief"),
        (lambda s: (s.ward == "east") & (s.level > 0.5), 'B when level > 0.5 and ward = "east"'),
        (lambda s: s.level > 0.75, "B when level > 0.75"),
        (lambda s: s.level < 0.3, "B when level < 0.3"),
        (lambda s: s.ward == "south", 'B when ward = "south"'),
        (lambda s: s.t % 12 == 11, "B when t mod 12 = 11"),
        (lambda s: s.t % 60 == 0, "B when t is a multiple of 60"),
        (lambda s: np.array([sum(t % n == 0 for n in range(1, t + 1)) == 2 for t in s.t]), "B when prime(t)"),
        (lambda s: before(s.A) & s.C, "B when there is C and the previous step had A"),
        (lambda s: (lately(s.A, 4) > 0) & s.C, "B when there is C and there was A in the last 4 steps"),
        (lambda s: lately(s.C, 5) >= 3, "B when C was lately done at least 3 times in 4 steps"),
    ],
)
def test_a_duty_is_learnt_with_its_condition(applies, title):
    assert titles(planted(applies)) == [title]


@pytest.mark.parametrize(
    ("applies", "title"),
    [
        (lambda s: s.weekday == 7, "B when it is Sunday"),
        (lambda s: s.weekday >= 6, "B when it is the weekend"),
        (
            lambda s: (s.hour >= 7) & (s.hour < 19) & (s.level > 0.5),
            "B when the hour is from 7 up to 19 and level > 0.5",
        ),
        (lambda s: (s.hour < 6) | (s.hour >= 22), "B when hour < 6 or hour >= 22"),
        (lambda s: s.hour < 12, "B when hour < 12"),
    ],
)
def test_a_duty_is_learnt_with_its_hours_or_days(applies, title):
    assert titles(planted(applies, stamped=True)) == [title]


@pytest.mark.parametrize(
    ("applies", "wordings"),
    [
        (lambda s: s.dose >= 7, {"No B when dose >= 7", "No B when dose > 6"}),
        (lambda s: s.dose <= 2, {"No B when dose <= 2", "No B when dose < 3"}),
        (
            lambda s: lately(s.A, 2) > 0,
            {"No B within 2 steps after A", "No B when there was A in the last 2 steps"},
        ),
    ],
)
def test_a_prohibition_is_learnt_with_its_condition(applies, wordings):
    [title] = titles(planted(applies, (0.02, 0.5)))
    assert title in wordings


def test_hours_are_those_of_the_clock_that_the_log_was_written_by():
    log = planted(lambda s: (s.hour >= 9) & (s.hour < 17), stamped=True)
    assert titles(log.with_columns(pl.col("t").dt.strftime("%FT%T+10:00"))) == [
        "B when the hour is from 9 up to 17"
    ]
