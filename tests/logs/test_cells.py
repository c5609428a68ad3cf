"""Numbers, bools and times in their usual spellings."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.diagnostics import InputError
from normdsl.logs.readers.sheets import SAMPLE_ROWS
from normdsl.logs.tables import read_table
from support.logs import histories, instant

NAN = np.nan


def column(*texts, **flags):
    return read_table(pl.DataFrame({"id": range(len(texts)), "x": texts}), **flags)["x"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.5", " 2 ", "1e3", "-.5", "+4"], [1.5, 2, 1000, -0.5, 4]),
        (["1", "", None, "NA", "NaN", "n/a"], [1, NAN, NAN, NAN, NAN, NAN]),
        (["1,5", "1,234", "1.234,5"], [1.5, 1.234, 1234.5]),
        (["1,234.5", "1,234", "2.5"], [1234.5, 1234, 2.5]),
        (["1\u00a0234,5", "−3", "１２"], [1234.5, -3, 12]),
        (["0,125"], [0.125]),
        (["1.234"], [1.234]),
    ],
)
def test_numbers(texts, expected):
    np.testing.assert_array_equal(column(*texts).numbers(), expected)


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["1", "high"], ["`high` in column `x` is not a number", "row 2"]),
        (["1", "inf"], ["`inf`", "row 2"]),
        (["1", "1e999"], ["not a finite number"]),
        (["7", "1,234"], ["`1,234`", "--decimal"]),
        (["1.5", "2.5", "2,5"], ["`2,5`", "decimal point"]),
    ],
)
def test_unreadable_numbers(texts, words):
    with pytest.raises(InputError) as caught:
        column(*texts).numbers()
    assert all(word in str(caught.value) for word in words)


def test_the_decimal_flag_settles_a_doubt(saved):
    path = saved("a;x\n1;1.234\n2;7\n")
    with pytest.raises(InputError, match="--decimal"):
        read_table(path)["x"].numbers()
    assert read_table(path, decimal="comma")["x"].numbers().tolist() == [1234, 7]
    assert read_table(path, decimal="point")["x"].numbers().tolist() == [1.234, 7]


def test_single_precision_keeps_its_written_value():
    assert read_table(pl.DataFrame({"x": pl.Series([0.3], dtype=pl.Float32)}))["x"].numbers()[0] == 0.3


def test_bools():
    values = column("TRUE", "no", " Yes", "1.0", "0", "NA", "").bools()
    np.testing.assert_array_equal(values, [1, 0, 1, 1, 0, NAN, NAN])
    for bad in (["1", "2"], ["true", "maybe"]):
        with pytest.raises(InputError, match=f"`{bad[1]}` in column `x` is not a bool"):
            column(*bad).bools()


def test_texts_match_whatever_their_case_spaces_and_accents():
    labels = column("Café", " CAFE\u0301 ", "NA", " ", None).labels()
    assert labels.codes.tolist() == [0, 0, 1, -1, -1]
    assert labels.names[1] == "NA"


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024-03-14", "2024-03-14"),
        ("2024/03/14 09:05:07.250", "2024-03-14 09:05:07.250"),
        ("2024-3-14 9:05", "2024-03-14 09:05"),
        ("2024-03-14T09:05:07Z", "2024-03-14 09:05:07+00:00"),
        ("2024-03-14 09:05:07 UTC", "2024-03-14 09:05:07+00:00"),
        ("2024-03-14T09:05:07.123456789+05:30", "2024-03-14 09:05:07.123456+05:30"),
        ("2024-03-14 09:05:07-0330", "2024-03-14 09:05:07-03:30"),
        ("2024-03-14 09:05+01", "2024-03-14 09:05+01:00"),
        ("2024-03-14 09:05:07 PM", "2024-03-14 21:05:07"),
        ("14/03/2024 09:05", "2024-03-14 09:05"),
        ("3/14/2024 12:05 AM", "2024-03-14 00:05"),
        ("3/14/2024 12:05:07 pm", "2024-03-14 12:05:07"),
        ("01.02.2024 09:05", "2024-02-01 09:05"),
        ("14-03-2024:09.05", "2024-03-14 09:05"),
        ("4-Mar-2024 09:05", "2024-03-04 09:05"),
        ("March 4, 2024, 9:05", "2024-03-04 09:05"),
    ],
)
def test_timestamps(text, meant):
    for cells in (column(text), column("NA", text)):
        assert cells.times().values[-1] == instant(meant)


@pytest.mark.parametrize(
    ("text", "date_format", "meant"),
    [
        ("01/02/2024 08:00", "day-first", "2024-02-01 08:00"),
        ("01/02/2024 08:00", "month-first", "2024-01-02 08:00"),
        ("01/02/24 08:00", "%d/%m/%y %H:%M", "2024-02-01 08:00"),
        ("01/02/24 08:00:01.5 +0100", "%d/%m/%y %H:%M:%S.%f %z", "2024-02-01 08:00:01.5+01:00"),
        ("01/02/24 08:00:01,5", "%d/%m/%y %H:%M:%S,%f", "2024-02-01 08:00:01.5"),
        ("20240201", "%Y%m%d", "2024-02-01"),
        ("2024-02-01", "%d/%m/%y", "2024-02-01"),
        ("1706774400", "epoch-s", "2024-02-01 08:00"),
        ("1706774400250", "epoch-ms", "2024-02-01 08:00:00.250"),
        ("45323.333333", "excel", "2024-02-01 08:00"),
    ],
)
def test_date_formats(text, date_format, meant):
    assert column(text, date_format=date_format).times().values[0] == instant(meant)


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["01/01/2024 08:00", "01/02/2024 08:00"], ["`01/02/2024 08:00`", "--date-format day-first"]),
        (["13/01/2024", "14/01/2024", "01/13/2024"], ["`01/13/2024`", "not a day-first date"]),
        (["24-01-02"], ["four-digit year"]),
        (["2024-01-02", "24-01-02"], ["`24-01-02`", "four-digit year"]),
        (["2024-01-01", "2024-02-30"], ["`2024-02-30`", "row 2"]),
        (["2024-01-01 25:00"], ["time of day"]),
        (["2024-01-01 10:00:00+99:00"], ["time of day"]),
        (["10:30"], ["--time date+time"]),
        (["2024-01-01 08:00:00 EST"], ["time of day"]),
        (["2024-01-01", "soon"], ["`soon`", "not a date"]),
        (["2024-01-01 08:00:00+01:00", "2024-01-01 09:00:00"], ["has no offset", "--timezone"]),
        (["1", "2.5"], ["`2.5`", "neither a whole number nor a date"]),
    ],
)
def test_unreadable_times(texts, words):
    with pytest.raises(InputError) as caught:
        column(*texts).times()
    assert all(word in str(caught.value) for word in words)


def test_a_wrong_pattern_is_not_mended_by_guessing():
    with pytest.raises(InputError, match="`01/13/2024` in column `x` does not fit"):
        column("01/02/2024", "01/13/2024", date_format="%d/%m/%Y").times()


def test_a_zone_gives_offsets():
    times = column(
        "2024-01-01 08:00", "2024-07-01 08:00", "2024-07-01 08:00Z", timezone="Europe/Amsterdam"
    ).times()
    assert times.offset.tolist() == [3600, 7200, 7200]
    assert times.values[1] == instant("2024-07-01 06:00")


def test_the_hours_that_a_zone_skips_and_repeats():
    with pytest.raises(InputError, match="never came in Europe/Amsterdam"):
        column("2024-03-31 02:30", timezone="Europe/Amsterdam").times()
    repeated = column("2024-10-27 02:30", timezone="Europe/Amsterdam")
    assert repeated.times().offset[0] == 7200
    assert "showed twice" in repeated.sheet.notes[0].message


def test_dates_are_those_written():
    dates = column("2024-01-01T00:30+02:00", "").dates()
    assert dates.astype(str).tolist() == ["2024-01-01", "NaT"]


def test_a_cell_unlike_the_first_ones_is_still_read(saved):
    usual = "a,2024-01-01 08:00:00,Order,1.5\n" * (SAMPLE_ROWS + 1)
    log = histories(saved(f"agent,time,action,dose\n{usual}a,2024-01-02T08:00:00.5,Give,NA\n"), "a.dose > 0")
    assert log.time[-1] == instant("2024-01-02 08:00:00.5")
    assert log.states["dose"][0] == 1.5
    assert np.isnan(log.states["dose"][-1])


@settings(max_examples=40)
@given(
    st.lists(
        st.datetimes().map(lambda moment: moment.replace(2000 + moment.year % 50 * 4)), min_size=1, max_size=5
    ),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S.%f", "%Y/%m/%d %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%d %B %Y %I:%M:%S.%f %p"]
    ),
    st.sampled_from(["", "+02:00", "-09:30"]),
)
def test_times_agree_with_the_standard_library(moments, layout, offset):
    times = column(*(moment.strftime(layout) + offset for moment in moments)).times()
    assert times.values.tolist() == [instant(moment.isoformat() + offset) for moment in moments]
    assert times.local().tolist() == [instant(moment.isoformat()) for moment in moments]
