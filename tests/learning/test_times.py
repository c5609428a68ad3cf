"""Dates with no time of day, stray times, working hours and the end of a log."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import normdsl
from support.learning import cases, events, fines, formulas, notes, titles

TIME = pl.col("time")
DATES = {
    "bare": TIME.dt.to_string("%F"),
    "at noon": TIME + timedelta(hours=12),
    "local midnights in UTC": TIME.dt.replace_time_zone("Europe/Rome").dt.convert_time_zone("UTC"),
}


def same_day(draw):
    """Most answers come on the day of the request, which only the times of day could measure in hours."""
    return [("Ask", 0), ("Answer", 0 if draw.random() < 0.4 else 1), *notes(draw, 6)]


@pytest.mark.parametrize("time", DATES.values(), ids=DATES)
def test_nothing_finer_than_a_day_is_learnt_from_dates(time):
    space = normdsl.parse("""
        action Does({Ask, Answer})
        space soon for d in {26h, 2d} { forall a (Does(a, Ask) -> later[0, d] Does(a, Answer)) }
    """)
    result = normdsl.learn(cases(same_day).with_columns(time), space=space)
    assert formulas(result) == {"forall a (Does(a, Ask) -> later[0, 2d] Does(a, Answer))"}
    assert any("dates alone" in note.message for note in result.notes)


@pytest.mark.parametrize("pattern", ["%F", "%F 00:00:00"])
def test_an_action_with_dates_alone_has_no_hour_and_no_place_in_its_day(pattern):
    def stay(draw):
        admitted, left = draw.uniform(0, 1), draw.uniform(3, 9)
        return [
            ("Admit", admitted),
            ("Scan", admitted + draw.uniform(0, 0.08)),
            ("Bill", left),
            ("Leave", left),
        ]

    written = pl.when(action="Leave").then(TIME.dt.to_string(pattern)).otherwise(TIME.dt.to_string("%F %T"))
    found = titles(normdsl.learn(cases(stay).with_columns(written)))
    assert "Scan follows Admit within 2h" in found
    assert not any("Leave" in title and ("hour" in title or "Bill" in title) for title in found)


def test_a_shift_at_midnight_is_no_date(make_clinic):
    hours = pl.col("t") * 8
    log = make_clinic().select(
        "agent",
        "Wash",
        time=datetime(2024, 1, 1) + pl.duration(hours=hours),
        Round=(hours % 24 == 0) & pl.col("Wash"),
    )
    (title,) = titles(normdsl.learn(log.drop("Wash")))
    assert title.startswith("Round when hour")


def test_working_hours_that_all_actions_keep_are_no_norm():
    log = events(agents=20).filter(TIME.dt.hour().is_between(7, 18))
    result = normdsl.learn(log)
    assert "Pay follows Bill within 2h" in titles(result)
    assert not any("hour" in title for title in titles(result))


def test_stray_times_set_no_periods_lengths_or_ticks():
    log = events(agents=12).with_columns(TIME + timedelta(20_000))
    strays = log.filter(action="Call").unique("agent", keep="first", maintain_order=True)
    both = pl.concat([log, strays.with_columns(time=datetime(1900, 1, 1))])
    ours, theirs = (normdsl.learn(rows, periods=2) for rows in (log, both))
    assert len(ours.norms) == 2
    assert ours.summary["formula", "z"].equals(theirs.summary["formula", "z"])
    assert ours.periods.equals(theirs.periods)


def referrals(share):
    """So many are seen within days, and the others never. Most windows of 90 days are still open at the end."""

    def course(draw):
        return [("Refer", 0), *[("Seen", draw.uniform(1, 5))] * (draw.random() < share), *notes(draw, 8)]

    return cases(course, 900, days=140)


SEEN = """
action Does({Refer, Seen})
norm seen { forall a (Does(a, Refer) -> later[0, 90d] Does(a, Seen)) }
norm standing { forall a (not Does(a, Refer) or later[0, 90d] Does(a, Seen)) }
"""


def test_successes_that_are_too_recent_do_not_make_a_norm():
    result = normdsl.learn(referrals(0.5), space=normdsl.parse(SEEN), min_compliance=0.65)
    assert result.summary.is_empty()


def test_every_rate_counts_closed_windows_only():
    log = referrals(0.8)
    result = normdsl.learn(log, space=normdsl.parse(SEEN), periods=2)
    end = log["time"].max() - timedelta(90)
    log = log.sort("case", "time", maintain_order=True)
    seen = pl.col("action").eq("Seen").cum_sum(reverse=True).shift(-1, fill_value=0).over("case") > 0
    steps = log.with_columns(seen=seen, closed=end >= TIME)
    referred, others = steps.filter(action="Refer"), steps.filter(pl.col("action") != "Refer", "closed")
    closed = referred.filter("closed")
    (row,) = result.summary.to_dicts()
    assert (row["occasions"], row["satisfied"]) == (len(closed), closed["seen"].sum())
    assert (row["too_recent"], row["rate"]) == (900 - len(closed), closed["seen"].mean())
    assert row["elsewhere"] == others["seen"].mean()
    assert row["held_out_occasions"] < len(closed) / 3
    assert result.periods["occasions"].to_list() == [len(closed), 0]
    assert result.habits["occasions"].to_list() == [steps["closed"].sum()]


def test_a_deadline_is_not_lengthened_to_gain_recent_successes():
    log = cases(fines, days=100).filter(datetime(2022, 4, 1) > TIME, pl.col("action") != "Pay")
    assert not any("Send follows" in title for title in titles(normdsl.learn(log, min_compliance=0.8)))


def test_occasions_at_stray_times_enter_no_rate_as_in_check():
    lost = (pl.col("action") == "Fine") & (pl.col("case").str.slice(4).cast(int) < 20)
    log = cases(fines).with_columns(time=pl.when(lost).then(datetime(1900, 1, 1)).otherwise(TIME))
    result = normdsl.learn(log)
    (row,) = result.summary.filter(title="Send or Pay follows Fine within 60d").to_dicts()
    assert (row["rate"], row["occasions"] + row["too_recent"]) == (1, 580)
    checked = normdsl.check(result.norms, normdsl.read_log(log)).summary
    assert result.summary["name", "rate", "too_recent"].equals(checked["name", "rate", "too_recent"])
