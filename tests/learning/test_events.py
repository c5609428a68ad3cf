"""Norms that are planted in a log of cases, where each step is one event."""

import numpy as np
import polars as pl
import pytest

import normdsl
from support.learning import cases, notes, titles


def test_a_true_or_false_state_picks_out_a_triggers_occasions():
    def course(draw):
        urgent = draw.random() < 0.4
        return [
            ("Open", 0),
            ("Urgent" if urgent else "Plain", 10),
            *notes(draw, 60),
            ("Call", draw.uniform(10, 12) if urgent else draw.uniform(0, 60)),
        ]

    log = cases(course, 400, timed=True).with_columns(
        action=pl.col("action").replace({"Urgent": "Refer", "Plain": "Refer"}),
        routine=pl.col("action").replace_strict({"Urgent": False, "Plain": True}, default=None),
    )
    assert "Call follows Refer within 2d when not routine" in titles(normdsl.learn(log))


@pytest.mark.parametrize(("share", "is_dated"), [(0.05, False), (0.15, True)])
def test_an_action_has_dates_alone_if_a_tenth_of_its_times_are_bare(share, is_dated):
    log = cases(lambda draw: [("Open", 0), ("Call", draw.uniform(2, 9))], 200, timed=True)
    bare = (log["action"] == "Call") & pl.Series(np.random.default_rng(0).random(len(log)) < share)
    written = (
        pl.when(bare).then(pl.col("time").dt.strftime("%F")).otherwise(pl.col("time").dt.strftime("%F %T"))
    )
    said = [note.message for note in normdsl.learn(log.with_columns(time=written)).notes]
    assert any("the times of `Call` are dates alone" in message for message in said) == is_dated
