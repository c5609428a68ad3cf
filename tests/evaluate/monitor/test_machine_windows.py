"""The state machine forgets steps that cannot matter. Its truths must still be those of the whole history."""

import random

import pytest

import normdsl
from normdsl.evaluate.monitor.machine import Machine


@pytest.mark.parametrize(
    ("formula", "low", "high", "holds"),
    [
        ("once[3, 4] A(a)", 3, 4, any),
        ("once[6, 6] A(a)", 6, 6, any),
        ("once[5, 8] A(a)", 5, 8, any),
        ("count[2, 6] (A(a)) >= 2", 2, 6, lambda window: sum(window) >= 2),
        ("count[3, 5] (A(a)) = 1", 3, 5, lambda window: sum(window) == 1),
        ("mean[0, 6] (2 where A(a)) < 3 and count[0, 6] (A(a)) > 0", 0, 6, any),
    ],
)
def test_a_window_that_starts_some_steps_back(formula, low, high, holds):
    machine = Machine([normdsl.parse(f"action A  norm n {{ forall a ({formula}) }}")["n"].requirement])
    draw, state, done = random.Random(0), machine.start, []
    for time in range(300):
        done.append(draw.random() < 0.4)
        [truth], state = machine.step(state, {"A"} if done[-1] else set(), time=time)
        assert truth == holds(done[max(0, time - high) : max(0, time - low + 1)]), time
