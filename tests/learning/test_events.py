"""Norms that are planted in a log of cases, where each step is one event."""

import numpy as np
import polars as pl
import pytest

import normdsl
from support.learning import cases, events, notes, titles


def test_a_true_or_false_state_picks_out_a_triggers_occasions():
    def course(draw):
        urgent = draw.random() < 0.4
        return [
            ("Open", 0),
            ("Urgent" if urgent else "Plain", 10),
            *notes(draw, 60),
            ("Call", draw.uniform(10, 12) if urgent else draw.uniform(0, 60)),
        ]

    log = cases(course, 250, timed=True).with_columns(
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


def test_dates_of_one_action_do_not_hide_a_short_deadline_of_others():
    dated = pl.when(action="Call").then(pl.col("time").dt.truncate("1d")).otherwise("time")
    assert "Pay follows Bill within 2h" in titles(normdsl.learn(events(agents=10).with_columns(time=dated)))


def test_with_no_other_events_the_lift_of_a_choice_is_over_its_rate_elsewhere():
    def course(draw):
        return [("Fine", 0), ("Pay" if draw.random() < 0.3 else "Send", 1 + int(draw.lognormal(1.5, 1.8)))]

    [row] = normdsl.learn(cases(course)).summary.filter(title="Send or Pay follows Fine").to_dicts()
    # Every fine has one of the two, and nothing follows those.
    assert (row["rate"], row["elsewhere"], row["lift"], row["posterior"]) == pytest.approx((1, 0, 1, 1))
