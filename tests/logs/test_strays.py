"""A few rows far beyond the rest."""

from datetime import date, timedelta

import pytest

import normdsl
from support.checking import VOCABULARY, checked, summary

PAID = "Does(a, A) -> eventually[0, 30d] Does(a, B)"
DAILY = "every 24h from Does(a, A) until Does(a, C)"
STAYS = """agent,time,action
    p,2024-01-01 10:00,A
    p,2024-01-01 11:00,B
    p,2024-01-03 09:00,C
    q,{admitted},A
    q,2024-01-01 11:00,B
    q,{discharged},C"""


def invoices(*more):
    """One a day. All are paid after 20 days, but for the last 20, which are not due yet."""
    days = [date(2024, 1, 1) + timedelta(days=number) for number in range(200)]
    rows = [f"c{n},{day},A" for n, day in enumerate(days)] + [
        f"c{n},{day},B" for n, day in enumerate(days[20:])
    ]
    return "\n".join(["agent,time,action", *rows, *more])


def strays(times):
    """The notes on stray rows of a log with these times."""
    result = checked("true", "agent,time,action\n" + "".join(f"p{n},{t},A\n" for n, t in enumerate(times)))
    return [note.message.split(" with")[0] for note in result.notes if note.code == "stray-times"]


def days(count, every=1, start=date(2024, 1, 1)):
    return [start + timedelta(days=every * number) for number in range(count)]


@pytest.mark.parametrize(
    "rows", [["x,2042-01-05,C", "y,1948-01-05,C"], ["x,9999-12-31,C"], ["x,0001-01-01,C", "y,2027-01-01,C"]]
)
def test_strays_set_neither_the_logs_end_nor_the_bins_of_a_trend(rows):
    clean, messy = checked(PAID, invoices()), checked(PAID, invoices(*rows))
    assert messy.summary["violated", "undecided"].row(0) == (0, 20)
    assert messy.summary.equals(clean.summary)
    assert messy.over_time().equals(clean.over_time())
    assert messy.coverage == clean.coverage


def test_strays_can_be_kept_or_dropped():
    rows = invoices("x,2042-01-05,C", "y,1948-01-05,A")
    kept, dropped = (summary(PAID, rows, read={"stray": ruling}) for ruling in ("keep", "drop"))
    assert (kept.violated, dropped.violated, kept.codes | dropped.codes) == (21, 0, set())
    assert summary(PAID, invoices("x,9999-12-31,C"), read={"stray": "keep"}).violated == 20
    with pytest.raises(normdsl.InputError, match="`9999-12-31` in column `time` is out of range"):
        summary(PAID, "agent,time,action\nx,9999-12-31,C")


@pytest.mark.parametrize("rows", [["x,1948-01-05,A", "x,2024-02-01,B"], ["x,2024-02-01,A", "x,2042-02-03,B"]])
def test_a_verdict_that_rests_on_a_stray_time_is_in_doubt(rows):
    result = checked(PAID, invoices(*rows))
    assert result.summary["violated", "doubtful", "rate_max"].row(0) == (1, 1, 1)
    assert result.over_time()["period"].drop_nulls().min().year == 2024


@pytest.mark.parametrize("placeholder", ["1900-01-01", "9999-12-31"])
@pytest.mark.parametrize("period", [{}, {"since": "2024-01-01", "before": "2025-01-01"}])
@pytest.mark.parametrize(
    "rows", [["{},A"], ["2024-02-01,A", "{},B", "2024-06-01,C"], ["2024-01-01,C", "2024-02-01,A", "{},B"]]
)
def test_many_placeholders_leave_a_target_unsettled(placeholder, period, rows):
    log = invoices(*(f"x{n},{row.format(placeholder)}" for n in range(170) for row in rows))
    row = summary(PAID, log, "target 90%", **period)
    assert (row.range, row.target_met, row.status) == ((0.5, 1), None, 3)


def test_a_norm_that_reads_no_time_judges_a_stray_row_as_any_other():
    row = summary("not Does(a, C)", invoices("x,2042-01-05,C"))
    assert (row.violated, row.too_recent, row.doubtful) == (1, 0, 0)


def test_a_placeholder_opens_no_century_of_duties_and_its_line_is_named(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        STAYS.format(admitted="1900-01-01 00:00", discharged="2024-01-02 09:00").replace("  ", "") + "\n"
    )
    result = normdsl.check(normdsl.parse(f"{VOCABULARY}norm n {{ forall a (Does(a, B)) {DAILY} }}"), path)
    assert result.verdicts["agent", "verdict"].rows() == [("p", "satisfied"), ("p", "excused")]
    assert [note.place for note in result.notes if note.code == "stray-times"] == [f"{path}, line 5"]


def test_a_placeholder_discharge_leaves_a_stay_running_to_the_logs_end():
    rows = STAYS.format(admitted="2024-01-01 08:00", discharged="9999-12-31 00:00")
    verdicts = checked("Does(a, B)", rows, DAILY).verdicts.filter(agent="q")
    assert verdicts["verdict"].to_list() == ["satisfied", "violated", "undecided"]


@pytest.mark.parametrize(
    ("times", "found"),
    [
        ([*days(2), "1900-01-01"], 1),
        ([*days(60), *["1900-01-01"] * 30], 30),
        ([*days(500, every=7, start=date(2014, 1, 1)), "1970-01-01", "2042-01-01"], 2),
        ([*days(300), *days(6, every=40, start=date(1948, 1, 1))], 6),
        ([*days(100), "2026-06-01"], 1),
        ([*days(10), "2014-01-01"], 1),
        ([*days(10), "1948-01-01", "1949-02-02", "1950-03-03"], 3),
        ([*days(1), *["1900-01-01", "1899-12-30", "1970-01-01", "2099-12-31"] * 2], 8),
        ([*days(220), *days(6, start=date(2042, 1, 1))], 6),
        ([*days(3650, start=date(2014, 1, 1)), "2033-01-01"], 1),
        ([*days(200), "2026-03-01", "2042-01-01"], 1),
        *(([*days(11), *[day] * 8], 8) for day in ("1969-12-31", "1901-01-01", "1904-01-01", "1960-01-01")),
        ([*range(100), 99_999], 1),
        ([*range(1_700_000_000, 1_700_100_000, 1000), 0], 1),
    ],
)
def test_these_are_strays(times, found):
    assert strays(times) == [f"found {found} row{'s' * (found > 1)}"]


@pytest.mark.parametrize(
    "times",
    [
        pytest.param([*days(5), "2030-01-01"], id="small"),
        pytest.param(["2024-01-01", "1948-01-01"], id="no majority"),
        pytest.param([*days(10), *days(4, start=date(1995, 1, 1))], id="a small cohort"),
        pytest.param(days(300, every=365, start=date(1850, 1, 1)), id="centuries"),
        pytest.param([date(year, 1, 1) for year in range(1880, 2020)], id="new years"),
        pytest.param([*days(9, every=2000, start=date(2131, 1, 5)), "2190-12-31"], id="a shifted new year"),
        pytest.param([*days(6), *days(2, every=5, start=date(2060, 3, 1))], id="one far stay"),
        pytest.param([*days(4), "2060-03-01 08:00", "2060-03-01 09:00"], id="one far visit"),
        pytest.param(["1990-01-01", "1995-01-01", "2000-01-01", "2024-01-01"], id="sparse"),
        pytest.param([*days(100), "2025-09-01"], id="a late follow-up"),
        pytest.param(
            [*days(500, every=7, start=date(2010, 1, 1)), "2024-01-01"], id="a gap shorter than the log"
        ),
        pytest.param(
            [*days(300), *(date(2025, 1, 1) + timedelta(days=2**k) for k in range(13))], id="thinning"
        ),
        pytest.param([*days(200), *days(40, start=date(1995, 1, 1))], id="two cohorts"),
        pytest.param(days(100, start=date(1970, 1, 1)), id="all in 1970"),
        pytest.param([*range(100), 5000], id="whole numbers"),
        pytest.param([1, 2, 3, 10**9], id="few whole numbers"),
    ],
)
def test_these_have_none(times):
    assert strays(times) == []


def test_a_folder_has_the_strays_of_its_files_joined(tmp_path):
    (tmp_path / "a.csv").write_text(invoices() + "\n")
    (tmp_path / "b.csv").write_text("agent,time,action\nx,2042-01-05,C\ny,9999-12-31,C\n")
    (tmp_path / "c.csv").write_text("agent,time,action\nw,1948-01-05,A\nw,2024-02-01,B\n")
    whole = checked(PAID, invoices("x,2042-01-05,C", "y,9999-12-31,C", "w,1948-01-05,A", "w,2024-02-01,B"))
    folder = normdsl.check(whole.norms, tmp_path, jobs=1)
    assert folder.summary.equals(whole.summary)
    assert folder.over_time().equals(whole.over_time())
    assert folder.coverage == whole.coverage


def test_as_of_does_not_take_a_placeholder_for_a_late_time():
    row = summary(PAID, invoices("x,2024-02-01,A", "x,9999-12-31,B"), as_of="2024-07-01")
    assert (row.violated, row.doubtful, row.rate_max) == (1, 1, 1)
    assert checked(PAID, invoices("x,2042-01-05,C"), as_of="2025-01-01").steps == 380
