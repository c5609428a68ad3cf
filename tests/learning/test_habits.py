"""What a role does at most steps, or never, is listed as a habit."""

import numpy as np
import polars as pl

import normdsl


def test_habits_are_shared_or_a_roles_own_and_joined_where_they_go_together():
    draw, shape = np.random.default_rng(0), (10, 200)
    chief = np.arange(10)[:, None] % 2 == 0
    # Each is the rate of chiefs and that of interns. Only Greet and Wash are together at over 60% of the steps.
    rates = {
        "Greet": (0.95, 0.95),
        "Wash": (0.85, 0.85),
        "Note": (0.66, 0.66),
        "Sign": (0.8, 0.3),
        "Carry": (0, 0.15),
    }
    done = {name: draw.random(shape) < np.where(chief, *rate) for name, rate in rates.items()}
    columns = {
        "agent": np.arange(10)[:, None],
        "t": np.arange(200),
        "role": np.where(chief, "Chief", "Intern"),
        **done,
    }
    log = pl.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})
    result = normdsl.learn(log)
    assert result.summary.is_empty()
    assert set(result.habits["title", "satisfied", "occasions"].rows()) == {
        ("Greet and Wash at every step", (done["Greet"] & done["Wash"]).sum(), 2000),
        ("Note at every step", done["Note"].sum(), 2000),
        ("Sign when the role is Chief", (done["Sign"] & chief).sum(), 1000),
        ("No Carry when the role is Chief", 1000, 1000),
    }
