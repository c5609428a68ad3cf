"""A row filter reads each column as what it is compared with."""

import pytest

from support.logs import histories, refusal, said


def kept(path, formula, keys="", **flags):
    return histories(path, before=f"log {{ {keys} where ({formula}) }}", **flags).agents.to_list()


@pytest.mark.parametrize("formula", ['time >= "2024-01-01"', 'time = "2024-01-09"', "stop - time < 2d"])
@pytest.mark.parametrize(
    ("date_format", "times"),
    [
        ("excel", (45300, 45301, 45200, 45301)),
        ("epoch-s", (1704790800, 1704794400, 1604790800, 1704794400)),
        ("%Y%m%d", (20240109, 20240110, 20231231, 20240110)),
    ],
)
def test_dates_that_are_written_as_numbers(saved, formula, date_format, times):
    path = saved("agent,time,stop,action\na,{},{},Give\nb,{},{},Give\n".format(*times))
    assert kept(path, formula, date_format=date_format) == ["a"]


def test_numbers_stay_numbers_under_a_date_format(saved):
    path = saved("agent,time,stay,action\na,45300,3,Give\nb,45200,3,Give\n")
    assert kept(path, "time > 45250", date_format="excel") == ["a"]
    assert "with a number" in refusal(path, before="log { where (stay > 2d) }", date_format="excel")
    assert "`date_format`" in refusal(path, before='log { where (time > "2024-01-01") }')


def test_a_column_of_dates_that_is_empty(saved):
    assert "no rows" in refusal(saved("agent,time,action\n"), before='log { where (time > "2024-01-01") }')
    path = saved("agent,time,stop,action\na,2024-01-02,,Give\n")
    assert kept(path, "not known(stop) or stop - time > 1h") == ["a"]


def test_a_slip_among_dates_is_named(saved):
    path = saved("agent,time,stop,action\na,2024-01-02,2024-01-03,Give\na,2024-01-02,soon,Give\n")
    assert "`soon` in column `stop`" in refusal(path, before="log { where (stop - time > 1h) }")


@pytest.mark.parametrize(
    ("code", "cells"), [("-999", ("1", "-999.0")), ("1900-01-01", ("2024-01-01 08:00", "1900-01-01 00:00"))]
)
def test_what_is_listed_as_missing_is_not_known(saved, code, cells):
    path = saved("agent,x,t,action\na,{},1,Give\nb,{},1,Give\n".format(*cells))
    assert kept(path, "known(x)", f'missing = ["{code}"]') == ["a"]


def test_a_comparison_with_null_points_to_known(saved):
    path = saved("agent,ward,action\na,ICU,Give\nb,NULL,Give\n")
    assert "known(COLUMN)" in said(histories(path, before='log { where (ward != "NULL") }'))


@pytest.mark.parametrize(
    ("date_format", "rows"),
    [
        ("excel", "a,45292.3,45292\nb,45293.3,45292"),
        ("epoch-s", "a,1704096000.5,1704096001.5\nb,1704096000.5,1704095999.5"),
    ],
)
def test_numbers_that_are_compared_with_the_tables_time_are_times(saved, date_format, rows):
    path = saved("agent,time,stop,action\n" + rows.replace("\n", ",Give\n") + ",Give\n")
    assert kept(path, "stop >= time", date_format=date_format) == ["a"]


def test_a_slip_does_not_make_texts_of_dates(saved):
    path = saved(
        "agent,stop,time,action\na,2024-01-02 10:00,1,Give\nb,2024-01-02,1,Give\n"
        "c,pending,1,Give\nd,2024-01-02 rerun,1,Give\n"
    )
    assert kept(path, 'stop = "2024-01-02"') == ["a", "b"]
    assert kept(path, 'stop != "2024-01-02"') == ["c", "d"]
    assert kept(path, 'stop = "pending"') == ["c"]


def test_a_file_with_no_rows_does_not_blame_the_filter(saved):
    assert "never has" not in refusal(saved("agent,time,action\n"), before='log { where (action = "Give") }')
