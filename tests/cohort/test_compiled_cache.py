"""Results do not depend on whether Numba has just compiled the forest, or loaded it from its cache."""

import os
import subprocess
import sys

GROW = """
import hashlib
import numpy as np
from normdsl.cohort import forest

rng = np.random.default_rng(0)
x = rng.normal(size=(2500, 30))
y = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=2500)
draws = forest.bootstrap(np.arange(2500) < 2000, 100, rng)
predictions, _ = forest.grow(forest.Binned.of(x), y, draws, np.arange(2000, 2500), np.arange(20), 5)
print(hashlib.sha256(predictions.tobytes()).hexdigest())
"""


def test_the_first_run_after_an_install_is_like_the_next(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output([sys.executable, "-c", GROW], env=environment) for _ in range(2))
    assert first == second
