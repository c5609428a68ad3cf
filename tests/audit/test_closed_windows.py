"""When a window closes, where the local clock, calendar days and periodic duties come into it."""

from datetime import datetime, timedelta

import pytest

from support.checking import summary

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
TIMES = [datetime(2024, 1, 1) + number * HOUR for number in range(5 * 24 + 4)]
END = TIMES[-1]


@pytest.mark.parametrize("offset", ["+10:00", "-08:00"])
@pytest.mark.parametrize(
    ("formula", "is_closed"),
    [
        ("eventually[0, 1 days] {}", lambda t: t.date() + DAY < END.date()),
        ("eventually[0, 6h] eventually[0, 1 days] {}", lambda t: (t + 6 * HOUR).date() + DAY < END.date()),
        ("eventually[0, 1 days] eventually[0, 6h] {}", lambda t: t.date() + DAY < (END - 6 * HOUR).date()),
        ("eventually[0, 0 days] {0} and eventually[0, 30h] {0}", lambda t: t + 30 * HOUR <= END),
        ("eventually[3h, 3h] {}", lambda t: t + 3 * HOUR <= END),
    ],
)
def test_calendar_days_close_by_the_local_clock_and_hours_by_the_instant(formula, is_closed, offset):
    rows = "agent,time,action\n" + "".join(f"p,{time}{offset},A\n" for time in TIMES)
    assert summary(formula.format("Does(a, A)"), rows).rated == sum(map(is_closed, TIMES))


@pytest.mark.parametrize("offset", ["", "+02:00"])
def test_the_last_instant_of_a_closed_date_is_counted(offset):
    times = ["2024-01-01 23:59:59.999999", "2024-01-02 00:00:00.000000", "2024-01-03 09:00:00.000000"]
    rows = "agent,time,action\n" + "".join(f"p,{time}{offset},A\n" for time in times)
    row = summary("eventually[0, 1 days] Does(a, A)", rows)
    assert (row.rated, row.too_recent) == (1, 2)


def test_a_log_before_1970_has_recent_occasions_too():
    rows = "agent,time,action\n" + "".join(f"p,1960-01-0{day} 12:00,A\n" for day in range(1, 10))
    assert summary("eventually[0, 2d] Does(a, A)", rows).rated == 7
    assert summary("eventually[0, 2 days] Does(a, A)", rows).rated == 6


@pytest.mark.parametrize(
    ("formula", "last", "options", "rated"),
    [
        # The periods are 1 to 3, 4 to 6 and 7 to 9.
        ("Does(a, A)", 8, {}, 2),
        ("Does(a, A)", 9, {}, 3),
        ("eventually[0, 2] Does(a, A)", 10, {}, 2),
        ("eventually[0, 2] Does(a, A)", 11, {}, 3),
        ("eventually Does(a, A)", 9, {}, 3),
        ("eventually Does(a, A)", 9, {"open": True}, 0),
    ],
)
def test_a_period_closes_with_the_window_of_its_last_step(formula, last, options, rated):
    rows = "agent,t,action\n" + "".join(f"p,{t},A\n" for t in range(1, last + 1))
    assert summary(formula, rows, "every 3 from first until false", **options).rated == rated


def test_a_recent_occasion_and_one_that_waits_inside_an_endless_window_are_both_too_recent():
    rule = "first -> always (Does(a, A) -> eventually[0, 3] Does(a, B))"
    row = summary(rule, "agent,t,action\np,1,A\np,2,B\nq,1,C\nq,9,A\nr,9,C")
    assert (row.rated, row.too_recent, row.doubtful) == (1, 2, 0)


def test_an_occasion_that_lacks_the_past_is_in_doubt_and_not_too_recent():
    rule = "Does(a, B) -> once[0, 5] Does(a, A) or eventually Does(a, C)"
    row = summary(rule, "agent,t,action\np,1,A\np,2,B\nq,2,B", start=0)
    assert (row.too_recent, row.range, row.codes - {"absent-name"}) == (0, (0.5, 1), {"before-extract"})
