"""Nothing too fine, too large or meaningless gives a picture."""

import numpy as np
import pytest
from pydantic import ValidationError

from normdsl.field.config import FieldConfig
from normdsl.field.simulation import simulate
from normdsl.runner.config.base import Invalid

TARGET = {"weights": [1], "means": [0], "sds": 1}
FAR = {"weights": [1], "means": [1], "sds": 3}
SPIKE = {"initial": "40 * exp(-x^2 / 0.08) / (0.2 * sqrt(2 * pi))", "kernel": {"sigma": 0.1, "mu": 0.5}}


@pytest.mark.parametrize(
    ("cells", "sd", "k", "cause"),
    [(400, 0.2, 0.01, "narrower than two cells"), (1000, 0.11, 1e-7, "stuck to the grid")],
)
def test_a_peak_that_would_freeze_is_resolved_or_refused(cells, sd, k, cause):
    keys = {**SPIKE, "cells": cells, "potential": f"{k} * (x - 5)^2", "duration": 0.5 / k, "readings": 2}
    keys["initial"] = f"40 * exp(-(x / {sd})^2 / 2) / ({sd} * sqrt(2 * pi))"
    solution = simulate(FieldConfig(**keys))
    assert solution.readings[-1].mean == pytest.approx(5 * (1 - np.exp(-1)), rel=2e-3)
    assert cause in solution.refinements[-1]
    with pytest.raises(Invalid, match=f"{cause}.* on {cells:,} cells; it needs at least {2 * cells:,} cells"):
        simulate(FieldConfig(**keys, refine=1))


def test_a_spike_between_cell_centres_keeps_its_mass():
    solution = simulate(FieldConfig(initial="1 + 50 * exp(-x^2 / 0.001)", cells=400, duration=1, frames=2))
    mass = solution.final.sum() * solution.grid.cell_volume
    assert mass == pytest.approx(40 + 50 * np.sqrt(0.001 * np.pi), rel=1e-4)


def test_only_the_axis_that_needs_it_is_refined():
    keys = {"domain": [[-4, 4], [-4, 4]], "boundary": "mirror", "initial": "exp(-y^2)", "duration": 0.1}
    assert simulate(FieldConfig(**keys, cells=16)).grid.shape == (16, 32)


@pytest.mark.parametrize(
    ("keys", "key", "message"),
    [
        ({"initial": "sin(x)"}, "initial", "is negative: -1 at x = "),
        ({"initial": "sqrt(x)"}, "initial", "not a number at x = -19.98"),
        ({"initial": "exp(x^4)"}, "initial", "infinite"),
        ({"initial": "9^9^9^9"}, "initial", "infinite"),
        ({"initial": 0}, "initial", "zero all over"),
        ({"initial": "1 + 1000 * exp(-x^2 / 1e-8)"}, "cells", "initial density has detail"),
        ({"potential": "-5 * exp(-x^2 / 1e-8)"}, "cells", "potential has detail"),
        ({"phases": [{"at": 5, "potential": "log(x)"}]}, "phases.0.potential", "not a number"),
        ({"kernel": {"sigma": 1e-6}}, "cells", "sigma of 1e-06 is less than a cell"),
        ({"kernel": {"sigma": 1e9}}, "kernel", "the limit is 4 GB"),
        ({"domain": [[-1, 1]] * 3, "cells": 1000}, "cells", "the limit is 4 GB"),
        ({**SPIKE, "cells": 400, "memory_gb": 0.003}, "cells", "needs at least 800 cells"),
        (
            {**SPIKE, "cells": 400, "refine": 1, "target": FAR, "guidance_strength": 1e-3},
            "cells",
            "two cells",
        ),
        ({"target": {**TARGET, "means": [20]}}, "target", "50.0% of the target lies outside"),
    ],
)
def test_a_run_is_refused_with_the_cause(keys, key, message):
    with pytest.raises(Invalid, match=message) as refusal:
        simulate(FieldConfig(**keys))
    assert refusal.value.key == key


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"domain": [3, -3]}, "the low end comes first"),
        ({"cells": [10, 10]}, "the domain is 1-D"),
        ({"initial": "1 + y^2"}, "cannot use `y`"),
        ({"initial": "1 + t"}, "cannot use `t`"),
        ({"rule": "narrowing"}, "needs a `target`"),
        ({"target": TARGET, "domain": [[-5, 5]] * 2}, "needs a 1-D domain"),
        ({"observed": TARGET, "domain": [[-5, 5]] * 2}, "needs a 1-D domain"),
        ({"observed": TARGET, "rule": "guidance"}, "needs a `target`"),
        ({"phases": [{"at": 200}]}, "the run ends at 150"),
        ({"phases": [{"at": 20}, {"at": 10}]}, "the next phase starts at 10"),
        ({"effect": 2}, "`effect` does nothing"),
        ({"rule": "drift", "update_every": 1e-6}, "more than 100,000 updates"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        FieldConfig(**keys)
