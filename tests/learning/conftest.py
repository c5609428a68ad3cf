import numpy as np
import polars as pl
import pytest


def clinic(seed=0, agents=20, steps=300, start=1):
    """Scan follows Order within 3 steps, no Discharge above a fever of 39, and from `start` chiefs Teach every 7."""
    draw = np.random.default_rng(seed)
    shape, time = (agents, steps), np.arange(1, steps + 1)
    chief = np.arange(agents)[:, None] % 2 == 0
    fever = draw.normal(38.5, 1, shape).round(1)
    order, scan = draw.random(shape) < 0.08, draw.random(shape) < 0.05
    who, when = np.nonzero(order[:, :-3] & (draw.random((agents, steps - 3)) < 0.85))
    scan[who, when + draw.integers(1, 4, len(who))] = True
    columns = {
        "agent": np.arange(agents)[:, None],
        "t": time,
        "role": np.where(chief, "Chief", "Intern"),
        "fever": fever,
        "Order": order,
        "Scan": scan,
        "Discharge": draw.random(shape) < np.where(fever > 39, 0.1, 0.55),
        "Teach": draw.random(shape) < np.where(chief & (time % 7 == 0) & (time >= start), 0.9, 0.15),
        "Wash": draw.random(shape) < 0.9,
    }
    return pl.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


@pytest.fixture(scope="session")
def make_clinic():
    return clinic


@pytest.fixture
def clinic_csv(tmp_path):
    path = tmp_path / "clinic.csv"
    clinic().write_csv(path)
    return path
