"""Turns each of the learner's tuned constants off, and names a test that then fails.

python -m benchmarks.learn_constants [module.CONSTANT ...]

Limits that only bound time and memory, such as the size of a sample, are not among them.
"""

import importlib
import math
import multiprocessing
import os
import sys
from pathlib import Path
from types import ModuleType

import pytest

# The value at which each has no effect or, for the size of a search, its least.
OFF = {
    "alternatives._EXCLUSIVE": 0,
    "atoms._MULTIPLES": range(1, 2),
    "atoms._MOST_GAPS": math.inf,
    "atoms._MOSTLY_COMMON": 0,
    "atoms._OFTEN_TIED": math.inf,
    "canonical._CLEAR_ORDER": 1,
    "covariates._MOST_LEVELS": 1,
    "covariates._TIME_BLOCKS": 1,
    "counting.PROMISING": 0,
    "dates._NEARLY_ALL": 1,
    "discover._FEW_OTHERS": 0,
    "discover._ROUNDS": 1,
    "discover._TIGHT": 1,
    "draft._CLEARLY_LESS": 0,
    "grammar._BETTER_KEPT": 1,
    "grammar._CLEARLY": 0,
    "grammar._FEWER_EXCEPTIONS": 0,
    "grammar._KEPT_PER_GROUP": 10**6,
    "grammar._MOST_STEPS": 1,
    "grammar._NEAR": 0,
    "grammar._BEAM_WIDTH": 1,
    "habits._HARDLY_EVER": 0,
    "habits._MANY_TIMES": math.inf,
    "habits._NEARLY_ALL": 0,
    "habits._OFTEN": 0,
    "regression._AGENTS": 1e-3,
    "regression._SLOPES": 1e-6,
    "rules._OFTEN_MISSING": 1,
    "search._FEWEST_RUNS": 0,
    "search._FOR_BACKWARDS": 0,
    "search._FOR_COMPLIANCE": 0,
    "search._FOR_MAJORITY": 0,
    "search._REPEAT_RATIO": math.inf,
    "search._MAJORITY": 1,
    "search._MOST_COVERAGE": 1,
    "search._NEAR": 0,
    "search._PER_PART": 0.0,
    "search._PLAUSIBLE": 0,
    "steps._ODD_STEPS": 1e-9,
    "steps._OFTEN_CHANGED": 1,
    "ticks._LEAST_UNEVEN": -1,
    "ticks._MOST_UNEVEN": math.inf,
    "ticks._PER_EVENT": 0,
    "vetting.LEAST_Z": 0,
    "vetting._LAGS": (),
    "vetting._PROGNOSTIC_STRATA": 1,
    "vetting._STEEP": math.inf,
}
TESTS = Path(__file__).parents[1] / "tests" / "learning"
FILES = [
    TESTS / f"test_{name}.py" for name in ("constants", "order", "alternatives", "times", "search", "command")
]


class _Failures(list):
    def pytest_runtest_logreport(self, report) -> None:
        if report.failed:
            self.append(report.head_line)


def located(name: str) -> tuple[ModuleType, str]:
    """The module that holds one of the constants, and its name there."""
    module_name, constant = name.split(".")
    module = importlib.import_module(f"normdsl.learning.{module_name}")
    assert hasattr(module, constant), f"there is no {name}"
    return module, constant


def failing_test(name: str | None) -> str | None:
    """It changes the module for good, so it needs a process of its own."""
    if name:
        module, constant = located(name)
        setattr(module, constant, OFF[name])
    os.environ.pop("NORMDSL_TEST_DATA", None)
    failures = _Failures()
    pytest.main([*map(str, FILES), "--maxfail=1", "-p", "no:terminal"], [failures])
    return failures[0] if failures else None


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        assert pool.apply(failing_test, [None]) is None, "a test fails with every constant on"
        idle = 0
        for name in sys.argv[1:] or OFF:
            test = pool.apply(failing_test, [name])
            idle += test is None
            print(f"{name}: {test or 'NO TEST FAILS'}", flush=True)
    sys.exit(idle > 0)
