"""Time zones, bare dates, and columns whose timestamps are written in several ways."""

from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normdsl.diagnostics import InputError
from normdsl.logs.cells import times
from normdsl.logs.readers import delimited
from normdsl.logs.readers.formats import open_sheet
from normdsl.logs.readers.sheets import TableFormat
from normdsl.logs.tables import Table, read_table
from support.logs import histories, instant, refusal, said


def read(cells, **flags):
    return read_table(pl.DataFrame({"id": range(len(cells)), "x": cells}), **flags)["x"].times()


def bare(cells, **flags):
    found = read(cells, **flags).bare
    return None if found is None else found.tolist()


def zoned(texts, zone):
    return pl.Series(texts).str.to_datetime().dt.replace_time_zone(zone)


@pytest.mark.parametrize(
    ("cells", "date_format"),
    [
        (["2024-06-10T02:00:00Z"], None),
        (["2024-06-10 04:00+02:00"], None),
        (["2024-06-09 22:00"], None),
        ([1717984800], "epoch-s"),
        (["1717984800000"], "epoch-ms"),
        (zoned(["2024-06-10 11:00"], "Asia/Tokyo"), None),
    ],
)
def test_a_zone_gives_its_own_clock_to_every_time(cells, date_format):
    result = read(cells, date_format=date_format, timezone="America/New_York")
    assert (result.values[0], result.local()[0]) == (instant("2024-06-10 02:00"), instant("2024-06-09 22:00"))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024-02-29 24:00", "2024-03-01 00:00"),
        ("2024-12-31T24:00:00.000+01:00", "2025-01-01 00:00+01:00"),
        ("31/01/2024 24:00", "2024-02-01 00:00"),
        ("2024-03-01 10:24:00", "2024-03-01 10:24"),
        ("2024-03-01T10:00+01:00[Europe/Paris]", "2024-03-01 10:00+01:00"),
        ("2024-07-01T10:00[Europe/Paris]", "2024-07-01 10:00+02:00"),
        ("2024-07-01 10:00:00 (America/St_Johns)", "2024-07-01 10:00-02:30"),
        ("2024-03-01T10:00Z[UTC][u-ca=iso8601]", "2024-03-01 10:00+00:00"),
        ("2024-03-01 10:00:00 +0100 (CET)", "2024-03-01 10:00+01:00"),
        ("Mar 1 2024 10:00:00 GMT+0545 (Nepal Time)", "2024-03-01 10:00+05:45"),
        ("2024-03-01 10:00:00 +0100 CET", "2024-03-01 10:00+01:00"),
        ("1900-06-01T00:10:00+00:19:32", "1900-06-01 00:10+00:19:32"),
        ("2024-03-31T24:00[Europe/Paris]", "2024-04-01 00:00+02:00"),
        ("4 Sept 2024 0:30\u202fam", "2024-09-04 00:30"),
    ],
)
def test_more_spellings(text, meant):
    result = read([text])
    assert (result.values[0], result.local()[0]) == (instant(meant), instant(meant[:16]))
    assert result.bare is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2024-03-01 24:01", "no readable time of day"),
        ("2024-03-01 10:00 (CST)", "may stand for several"),
        ("2024-03-01T10:00[Europe/Pariss]", "no known time zone"),
        ("2024-03-31T02:30[Europe/Paris]", "never came in Europe/Paris"),
    ],
)
def test_times_that_are_not_guessed(text, words):
    with pytest.raises(InputError, match=words):
        read([text])


def test_a_named_zones_repeated_hour_is_pointed_out(saved):
    assert "showed twice" in said(
        histories(saved("agent,time,action\na,2024-10-27T02:30[Europe/Paris],Order\n"))
    )


@pytest.mark.parametrize("cells", [["2018-11-04"], [date(2018, 11, 4)], [datetime(2018, 11, 4)]])
def test_a_date_whose_midnight_was_skipped_is_its_first_instant(cells):
    result = read(cells, timezone="America/Sao_Paulo")
    assert (result.values[0], result.offset[0]) == (instant("2018-11-04 01:00-02:00"), -7200)
    assert result.bare[0]


@pytest.mark.parametrize("minutes", [330, -210, 345, 60, -30])
def test_any_fixed_offset(tmp_path, minutes):
    moment = datetime(2024, 1, 1, 8, tzinfo=timezone(timedelta(minutes=minutes)))
    frame = pd.DataFrame({"id": [1, 2], "x": pd.to_datetime([moment, None])})
    frame.to_parquet(tmp_path / "log.parquet")
    for source in (
        frame,
        frame.astype(object),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        tmp_path / "log.parquet",
    ):
        result = read_table(source, date_format="%d/%m/%y")["x"].times()
        assert result.values.tolist() == [instant(moment.isoformat()), times.NO_TIME]
        assert result.offset[0] == 60 * minutes


MIDNIGHTS = ["2024-01-01 00:00", "2024-01-02 00:00", "2024-01-03 00:00"]


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        (["2024-01-01", "2024-01-01 00:00", None, "2024-01-02 09.30"], {}, [True, False, False, False]),
        (["13/01/2024", "13/01/2024 08:00"], {"timezone": "Asia/Tokyo"}, [True, False]),
        (
            ["01/02/24", "01/02/24 00:00", "01/02/24 08:00"],
            {"date_format": "%d/%m/%y %H:%M"},
            [True, False, False],
        ),
        ([20240201], {"date_format": "%Y%m%d"}, [True]),
        (["202402010000"], {"date_format": "%Y%m%d%H%M"}, None),
        ([45323.0, 45324.0, 45323.5], {"date_format": "excel"}, [True, True, False]),
        ([45323.0, 45323.5], {"date_format": "excel"}, None),
        ([datetime(1970, 1, 1), datetime(1970, 1, 1, 8)], {}, None),
        ([datetime(2000, 1, 1, 8), datetime(2000, 1, 2)], {}, None),
        ([f"2024-01-0{day} 00:00:00" for day in "123"] + ["9999-12-31 23:59:59"], {}, [True] * 3 + [False]),
        ([date(2024, 1, 1), None], {}, [True, False]),
        ([datetime(2024, 1, 1), None], {}, [True, False]),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 8)], {}, None),
        (zoned(MIDNIGHTS[:1], "Asia/Tokyo"), {}, [True]),
        (MIDNIGHTS, {}, [True] * 3),
        (MIDNIGHTS[:2] * 2, {}, None),
        ([*MIDNIGHTS * 2, "2024-01-03 00:01"], {}, None),
        ([*MIDNIGHTS * 5, "2024-01-03 00:01"], {}, [True] * 15 + [False]),
        ([f"{text[:10]} 23:00Z" for text in MIDNIGHTS], {"timezone": "Europe/Paris"}, [True] * 3),
        ([1, 2, 3], {}, None),
    ],
)
def test_bare_dates(cells, flags, expected):
    assert bare(cells, **flags) == expected


def test_dates_that_were_stored_as_midnights_in_utc_keep_their_days():
    result = read(zoned(MIDNIGHTS, "UTC"), timezone="America/New_York")
    assert result.local().tolist() == list(map(instant, MIDNIGHTS))
    assert result.bare.all()


def test_a_filter_makes_no_date_of_a_real_midnight():
    table = read_table(pl.DataFrame({"x": [datetime(2024, 1, 1), datetime(2024, 1, 1, 8)]}))
    assert table.filter(np.array([True, False]))["x"].times().bare is None


def test_bare_dates_in_joined_and_spare_columns(saved):
    path = saved(
        "agent,day,clock,seen,action\na,2024-01-01,,,Order\na,2024-01-02,00.00,2024-01-03 08:00,Give\n"
    )
    assert histories(path, time="day+clock").bare.tolist() == [True, False]
    assert histories(path, before='log { time = ["seen", "day"] }').bare.tolist() == [True, False]


def test_a_bare_literal():
    assert times.literal("2024-01-01", None, "Asia/Tokyo").bare.tolist() == [True]
    assert times.literal("2024-01-01 00:00", None, None).bare is None


def test_a_bare_date_among_offsets_needs_a_zone():
    with pytest.raises(InputError, match="--timezone"):
        read(["2024-01-01", "2024-01-01 08:00Z"])


@pytest.mark.parametrize(
    "clock",
    [time(10), timedelta(hours=10), datetime(1899, 12, 30, 10), "10:00"],
    ids=lambda cell: type(cell).__name__,
)
def test_a_time_of_day_alone_is_no_timestamp(clock):
    columns = {"agent": ["a"], "date": [date(2024, 3, 1)], "time": [clock], "action": ["Order"]}
    for frame in (pl.DataFrame(columns), pd.DataFrame(columns)):
        assert "--time date+time" in refusal(frame)
        assert histories(frame, time="date+time").time[0] == instant("2024-03-01 10:00")


@pytest.mark.parametrize("layout", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_late_row_settles_the_order_of_all(saved, monkeypatch, layout):
    monkeypatch.setattr(delimited, "_BATCH_ROWS", 5)
    moments = [datetime(2024, 1, day, 8) for day in range(1, 14)]
    path = saved("agent,time,action\n" + "".join(f"a,{moment:{layout}},Order\n" for moment in moments))
    assert histories(path).time.tolist() == [instant(moment.isoformat()) for moment in moments]


def test_placeholders_that_are_named_as_missing():
    form = TableFormat(missing=("9999-12-31", "n.d.", "-999"))
    columns = [
        (["2024-01-01 08:00", "9999-12-31 00:00:00", " N.D."], [False, True, True]),
        ([date(2024, 1, 1), date(9999, 12, 31)], [False, True]),
        ([7, -999], [False, True]),
        (["7", "-999", "n.d."], [False, True, True]),
    ]
    for cells, missing in columns:
        assert (
            Table.of(open_sheet(pl.DataFrame({"x": cells}), form))["x"].times().missing().tolist() == missing
        )


LAYOUTS = ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f"]
LAYOUTS += ["%d-%b-%Y %H:%M", "%B %d, %Y %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "%d.%m.%Y"]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)),
            st.sampled_from(LAYOUTS),
            st.sampled_from(["Z", "+02:00", " -0930"]),
        ),
        min_size=1,
        max_size=6,
    ),
    st.booleans(),
)
def test_each_cell_of_a_column_may_have_its_own_spelling(cells, with_offsets):
    written = [
        (
            moment.strftime(layout) + offset * with_offsets,
            layout + offset[: offset[0] == " "] * with_offsets + "%z" * with_offsets,
        )
        for moment, layout, offset in cells
    ]
    meant = [instant(datetime.strptime(text, layout).isoformat()) for text, layout in written]
    assert read([text for text, _ in written]).values.tolist() == meant


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024-03-14 09:05:07,5", "2024-03-14 09:05:07.5"),
        ("2024-03-14 09:05:07,1234", "2024-03-14 09:05:07.1234"),
        ("2024-03-14 09:05+5:30", "2024-03-14 09:05+05:30"),
        ("2024-03-14 09:05 GMT-3", "2024-03-14 09:05-03:00"),
        ("2024-03-14 09:05 (UTC+01:00)", "2024-03-14 09:05+01:00"),
        ("2024-03-14 09:05 [Japan]", "2024-03-14 09:05+09:00"),
    ],
)
def test_rarer_fractions_and_zones(text, meant):
    assert read([text]).values[0] == instant(meant)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("2024-06-10T02:00:00Z", "%Y-%m-%dT%H:%M:%SZ"),
        ("10/06/24 02:00 UTC", "%d/%m/%y %H:%M UTC"),
        ("2024-06-10T04:00:00+02:00", "%+"),
        ("1717984800", "%s"),
    ],
)
def test_a_pattern_that_gives_the_instant_keeps_it_in_any_zone(text, pattern):
    result = read([text], date_format=pattern, timezone="America/New_York")
    assert (result.values[0], result.offset[0]) == (instant("2024-06-10 02:00"), -4 * 3600)


@pytest.mark.parametrize("text", ["2018-11-04 00:00", "2018-11-03 24:00"])
def test_a_midnight_that_was_skipped_is_the_start_of_its_day(text):
    assert read([text], timezone="America/Sao_Paulo").values[0] == instant("2018-11-04 01:00-02:00")


def test_minutes_that_lost_their_zero_are_not_guessed():
    with pytest.raises(InputError, match=r"8\.3`"):
        read(["2024-01-02 9.45", "2024-01-02 8.3"])


@pytest.mark.parametrize("clock", ["{0.hour}:{0:%M}", "{1}:{0:%M:%S %p}"])
def test_dates_whose_fields_have_no_fixed_width(clock):
    moments = [datetime(2024, 1, 1) + timedelta(minutes=777 * step) for step in range(700)]
    texts = [f"{m.month}/{m.day}/{m.year} {clock.format(m, m.hour % 12 or 12)}" for m in moments]
    result = read([*texts, None, "2/3/2024"])
    meant = [instant(moment.isoformat()) for moment in moments]
    assert result.values.tolist() == [*meant, times.NO_TIME, instant("2024-02-03")]
    with pytest.raises(InputError, match="row 701"):
        read([*texts, "2/30/2024 8:00"])


@pytest.mark.parametrize(
    ("text", "flags", "meant"),
    [
        ("2024-01-15 03:00", {"timezone": "+05:30"}, "2024-01-15 03:00+05:30"),
        ("2024-01-15 03:00Z", {"timezone": "-03:30"}, "2024-01-14 23:30-03:30"),
        ("202401312400", {"date_format": "%Y%m%d%H%M"}, "2024-02-01 00:00"),
        (
            "Jan 15 03:00 UTC 2024",
            {"date_format": "%b %d %H:%M UTC %Y", "timezone": "America/New_York"},
            "2024-01-14 22:00-05:00",
        ),
    ],
)
def test_zones_and_ends_of_days_by_flags(text, flags, meant):
    result = read([text], **flags)
    assert (result.values[0], result.local()[0]) == (instant(meant), instant(meant[:16]))


@pytest.mark.parametrize("day", ["1899-12-30", "1900-01-01", "1904-01-01"])
def test_times_on_a_programs_day_zero_have_no_date(saved, day):
    assert "has no date" in refusal(saved(f"agent,time,action\na,{day} 08:00,Give\na,{day} 09:00,Give\n"))
