import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
FRESH_TIMES = 10
# For `pytest --hypothesis-profile=fresh`, outside CI: other examples on each run, and more of them.
settings.register_profile(
    "fresh",
    settings.get_profile("seeded"),
    derandomize=False,
    max_examples=FRESH_TIMES * settings.get_profile("seeded").max_examples,
    print_blob=True,
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules happen to be imported, so one seed would give other
# examples on each worker. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_modifyitems(config, items):
    """A test's own `max_examples` would override a profile's, so the fresh profile multiplies each test's."""
    if config.getoption("--hypothesis-profile") != "fresh":
        return
    for test in {item.function for item in items if is_hypothesis_test(item.function)}:
        own = test._hypothesis_internal_use_settings
        if own is not settings.default:
            test._hypothesis_internal_use_settings = settings(
                own, max_examples=FRESH_TIMES * own.max_examples
            )


@pytest.fixture(scope="session")
def test_data():
    """The folder of public logs and reference solutions, which are not part of the project."""
    folder = os.environ.get("NORMDSL_TEST_DATA")
    if not folder:
        pytest.skip("needs outside data: set NORMDSL_TEST_DATA to its folder")
    return Path(folder).resolve()
