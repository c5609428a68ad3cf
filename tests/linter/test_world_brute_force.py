"""Findings in small random worlds, against every short history."""

from hypothesis import given, settings
from hypothesis import strategies as st

from support.small_worlds import SmallWorld, check_is_true, world_findings


@st.composite
def worlds(draw):
    return SmallWorld.drawn(lambda options: draw(st.sampled_from(options)))


@settings(max_examples=15)
@given(worlds())
def test_no_finding_is_false(world):
    for finding in world_findings(world):
        check_is_true(world, finding)
