"""The tables of verdicts: one row each, by group and by period."""

from datetime import UTC, datetime

import pytest
from scipy.stats import binomtest

from support.checking import checked


def wilson(kept, occasions):
    return pytest.approx(tuple(binomtest(kept, occasions).proportion_ci(method="wilson")), abs=1e-6)


def test_verdicts_name_their_norm_and_give_times_with_offsets_in_utc():
    verdicts = checked("Does(a, A)", "agent,time,action\np,2024-01-01 09:00+02:00,A").verdicts
    assert verdicts.rows() == [("n", "p", datetime(2024, 1, 1, 7, tzinfo=UTC), "satisfied")]


def test_a_group_has_its_counts_rate_and_interval_whatever_the_letter_case():
    rows = "agent,t,action,ward\np,1,A,ICU\np,2,A,icu\nq,1,A,Icu\nq,2,B,icu\nr,1,B,ER\nr,2,B,ER"
    table = checked("Does(a, A)", rows, by="ward").by("ward")
    assert table["norm", "group", "satisfied", "violated", "rated", "rate"].rows() == [
        ("n", "ER", 0, 2, 2, 0),
        ("n", "ICU", 3, 1, 4, 0.75),
    ]
    assert table["low", "high"].rows() == [wilson(0, 2), wilson(3, 4)]


def test_an_interval_holds_a_rate_of_none_or_all_despite_rounding():
    rows = "".join(
        f"{action}{size},{t},{action}\n" for action in "AB" for size in range(40) for t in range(size)
    )
    table = checked("Does(a, A)", "agent,t,action\n" + rows).by("agent")
    assert all(0 <= low <= rate <= high <= 1 for low, rate, high in table["low", "rate", "high"].rows())


def test_a_log_with_no_roles_is_one_group_by_role():
    table = checked("Does(a, A)", "agent,t,action\np,1,A\nq,1,B").by("role")
    assert table["group", "rated", "rate"].rows() == [(None, 2, 0.5)]


def test_a_group_with_a_verdict_only_in_another_order_is_not_listed():
    rows = "agent,time,action,unit\np,2024-01-01 09:00,A,x\np,2024-01-01 09:00,B,y"
    table = checked("first -> Does(a, A)", rows, by="unit").by("unit")
    assert table["group"].to_list() == ["x"]


@pytest.mark.parametrize(
    ("last", "width"), [(39, 1), (40, 2), (79, 2), (80, 5), (199, 5), (200, 10), (400, 20)]
)
def test_whole_times_are_cut_at_the_least_round_width_that_gives_at_most_40_periods(last, width):
    rows = "agent,t,action\n" + "".join(f"p,{t},A\n" for t in range(last + 1))
    assert checked("Does(a, A)", rows).over_time()["period", "rated"].rows() == [
        (start, min(width, last + 1 - start)) for start in range(0, last + 1, width)
    ]


def test_periods_follow_the_clock_that_the_log_was_written_by():
    rows = "agent,time,action\np,2024-03-01 00:30+10:00,A\np,2024-03-20 23:30-08:00,B"
    assert checked("Does(a, A)", rows).over_time()["period", "rate"].rows() == [
        (datetime(2024, 3, 1), 1),
        (datetime(2024, 3, 20), 0),
    ]


def test_a_log_of_fifty_years_is_cut_every_five():
    rows = "agent,time,action\n" + "".join(f"p,{year}-06-01 09:00,A\n" for year in range(1975, 2025))
    assert checked("Does(a, A)", rows).over_time()["rated"].to_list() == [5] * 10
