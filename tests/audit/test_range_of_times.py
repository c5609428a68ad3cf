"""The range of one agent's rate where its rows have bare dates or stray times, in worked cases."""

from datetime import datetime, timedelta

import pytest

from support.checking import checked, summary

A, B, C = (f"Does(a, {action})" for action in "ABC")
OPEN, KEPT, BROKEN = (0, 1), (1, 1), (0, 0)
# They set the log's usual times, from January to July 2024.
OTHERS = [f"z{n},{datetime(2024, 1, 1, 9) + timedelta(days=n)},,Assistant" for n in range(200)]


def log(steps, *more):
    """Three agents have the same steps, so that no range depends on an agent's place in the log."""
    rows = [f"{agent},{step},Assistant" for agent in "pqr" for step in steps]
    return "\n".join(["agent,time,action,role", *OTHERS[:100], *rows, *more, *OTHERS[100:]])


def ranges(rule, rows, *arguments, **options):
    table = checked(rule, rows, *arguments, **options).by("agent")
    return [ends[1:] for ends in table["group", "rate_min", "rate_max"].rows() if ends[0] in "pqr"]


@pytest.mark.parametrize(
    ("rule", "steps", "range_"),
    [
        (f"{A} -> eventually[0, 5min] {B}", ["2024-02-03,A", "2024-02-04 09:17,B"], BROKEN),
        (f"{A} -> once[0, 5min] {B}", ["2024-02-03 09:17,B", "2024-02-04,A"], BROKEN),
        (f"{A} -> eventually[30h, 31h] {B}", ["2024-02-03,A", "2024-02-04 09:17,B"], OPEN),
        (f"{A} -> once[30h, 31h] {B}", ["2024-02-03 09:17,B", "2024-02-04,A"], OPEN),
        (
            f"{A} -> eventually[2h, 3h] {B}",
            ["2024-02-03,A", "2024-02-03 04:17,B", "2024-02-03 19:40,C"],
            OPEN,
        ),
        (
            f"{A} -> eventually[2h, 3h] {B}",
            ["2024-02-03,A", "2024-02-03 03:10,C", "2024-02-03 16:17,B"],
            OPEN,
        ),
        (
            f"{A} -> earlier {B} and later {C}",
            ["2024-02-03,A", "2024-02-03 09:17,B", "2024-02-03 09:18,C"],
            OPEN,
        ),
        (f"{A} -> earlier {B}", ["2024-02-03,A", "2024-02-03 23:17,B"], OPEN),
        (f"{B} -> t - latest(t where {A}) <= 2h", ["2024-02-03,A", "2024-02-04,B"], OPEN),
        (f"{B} -> t - latest(t where {A}) <= 2h", ["2024-02-03,A", "2024-02-05,B"], BROKEN),
        (
            f"{A} -> eventually[2h, 3h] {B} and not eventually[0, 125min] {B}",
            ["2024-02-03,A", "2024-02-03 16:17,B"],
            OPEN,
        ),
        (f"{A} -> eventually[0, 49h] {B}", ["2024-02-03,A", "2024-02-04,B"], KEPT),
    ],
)
def test_a_bare_date_may_be_anywhere_in_its_day_and_nowhere_else(rule, steps, range_):
    assert ranges(rule, log(steps)) == [range_] * 3


@pytest.mark.parametrize("spare", [0, 7])
@pytest.mark.parametrize(
    ("rule", "range_"),
    [
        (f"{A} -> eventually[2h, 4h] {B}", OPEN),
        (f"{A} -> once[2h, 4h] {B}", OPEN),
        (f"{A} -> eventually[0, 1h] {B}", OPEN),
        (f"{B} -> eventually[2h, 4h] {A}", OPEN),
        (f"{B} -> eventually[2h, 4h] {B} and once[0, 24h] {A}", BROKEN),
        (f"{B} -> once[23h, 80h] {C} or once[2h, 4h] {A}", KEPT),
        (f"{A} -> eventually[2h, 4h] ({A} or {C}) and eventually[0, 24h] {B}", BROKEN),
        (f"{A} and not eventually[0, 1h] {C} -> eventually[0, 24h] {B} or once[0, 24h] {B}", KEPT),
    ],
)
def test_two_actions_of_one_dated_step_may_be_hours_apart(rule, range_, spare):
    others = [f"z,2024-01-0{n + 1},A{n},Assistant" for n in range(spare)]
    rows = log(["2024-02-01,C", "2024-02-03,A", "2024-02-03,B"], *others)
    declared = "".join(f"action A{n}\n" for n in range(spare))
    assert ranges(rule, rows, "", declared, read={"step": "time"}) == [range_] * 3


def test_a_bare_date_may_follow_another_agents_exact_row():
    rule = f"{A} -> exists b: Chief (once Does(b, B))"
    assert ranges(rule, log(["2024-02-03,A"], "k,2024-02-03 09:17,B,Chief")) == [OPEN] * 3


def test_a_bare_date_may_fall_in_either_half_day_of_a_duty():
    rows = "agent,time,action\np,2024-02-01,A\np,2024-02-02,B\np,2024-02-03,C\nz,2024-03-01,B"
    row = summary(B, rows, f"every 12h from {A} until {C}")
    assert "bare-dates" in row.codes
    assert row.rate_min < row.rate == 0.25 < row.rate_max


def test_a_later_time_of_day_reopens_no_deadline_that_has_passed():
    row = summary(
        f"{A} -> eventually[0, 36h] {B}", "agent,time,action\np,2024-01-01,A", as_of="2024-01-02 13:00"
    )
    assert (row.violated, row.doubtful) == (1, 0)


@pytest.mark.parametrize("stray", ["1900-01-01 00:00", "2099-12-31 00:00"])
@pytest.mark.parametrize(
    ("rule", "range_"),
    [
        (f"{A} -> earlier ({B} and first)", OPEN),
        (f"{A} -> later ({B} and last)", OPEN),
        (f"{A} -> eventually[10d, 12d] {B}", OPEN),
        (f"{A} -> once[10d, 12d] {B}", OPEN),
        (f"{A} -> later {C}", KEPT),
    ],
)
def test_a_stray_row_may_be_at_either_end_of_its_history_or_beside_any_occasion(rule, range_, stray):
    steps = ["2024-01-05 09:00,C", "2024-02-01 09:00,A", "2024-04-01 09:00,A", "2024-06-01 09:00,C"]
    assert ranges(rule, log([*steps, f"{stray},B"])) == [range_] * 3


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (f"{A} -> hour(t) = 0", {}),
        (f"{A} -> not exists b: Chief (Does(b, B))", {}),
        (f"{A} -> not {B}", {"since": "2024-01-01"}),
        (f"{A} -> not {B}", {"before": "2100-01-01"}),
        (f"{A} -> eventually[0, 1h] {A}", {}),
    ],
)
def test_a_stray_rows_own_occasion_goes_either_way_if_its_time_matters(rule, options):
    row = summary(rule, log(["2099-12-31 00:00,A"]), **options)
    assert (row.rated, row.too_recent, row.doubtful, row.range) == (0, 0, 3, OPEN)
    assert "stray-times" in row.codes


def test_a_stray_row_may_have_opened_a_duty_whatever_the_reporting_period():
    rows = log(["2024-02-01 09:00,B", "2024-02-04 10:00,C", "1900-01-01 00:00,A"])
    row = summary(B, rows, f"every 24h from {A} until {C}", since="2024-01-01")
    # Opened just before the B, the duty has three full days, and only the first has a B.
    assert row.rate is None
    assert row.rate_min <= 1 / 3 <= row.rate_max
