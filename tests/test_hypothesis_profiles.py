"""The `fresh` profile takes effect in a test that has settings of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

PROBE = """
from hypothesis import given, settings, strategies as st

@settings(max_examples=3)
@given(st.integers())
def test_probe(number):
    assert (settings().max_examples, settings().derandomize) == (30, False)

@given(st.booleans())
def test_probe_with_no_settings(flag):
    assert (settings().max_examples, settings().derandomize) == (1000, False)
"""


def test_the_fresh_profile_draws_more_examples_from_new_seeds(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_probe.py").write_text(PROBE)
    command = [sys.executable, "-m", "pytest", "-q", "--hypothesis-profile=fresh"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
