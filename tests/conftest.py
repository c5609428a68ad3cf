import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of public logs and reference solutions, which are not part of the project."""
    folder = os.environ.get("NORMDSL_TEST_DATA")
    if not folder:
        pytest.skip("needs outside data: set NORMDSL_TEST_DATA to its folder")
    return Path(folder).resolve()
