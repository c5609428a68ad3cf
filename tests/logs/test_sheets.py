"""What every sheet offers, whatever its format: ids, placeholder dates and duplicate rows."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from normdsl.logs.tables import read_table
from support.logs import instant


@pytest.mark.parametrize("copies", [1, 600])
@pytest.mark.parametrize(
    ("values", "dtype", "texts"),
    [
        ([101, 2**64 - 1], pl.UInt64, ["101", "18446744073709551615"]),
        ([101.0, 2.0**53 - 1], pl.Float64, ["101", "9007199254740991"]),
        ([1.5, 1234567890123456789.0], pl.Float64, ["1.5", "1.2345678901234568E+18"]),
        ([2.0**24 - 1, 123456789.0], pl.Float32, ["16777215", "1.2345679E+08"]),
        ([Decimal("100.00"), Decimal(10**24 + 1)], pl.Decimal(38, 2), ["100", str(10**24 + 1)]),
        (["101.0", "007"], pl.String, ["101.0", "007"]),
    ],
)
def test_a_typed_whole_number_is_its_digits(values, dtype, texts, copies):
    column = read_table(pl.DataFrame({"id": pl.Series([*values, None] * copies, dtype=dtype), "x": 1}))["id"]
    assert column.coded().texts().to_list() == [*texts, None] * copies


def test_placeholder_dates_are_read(saved, tmp_path):
    days = [date(2024, 1, 1), date(9999, 12, 31), date(1, 1, 1)]
    meant = [instant(day.isoformat()) for day in days]
    dates = pl.DataFrame({"x": days})
    sources = [
        (saved(dates.write_csv()), {}),
        (pl.DataFrame({"x": ["13/01/2024", "31/12/9999", "01/01/0001"]})[1:], {}),
        (dates, {}),
        (dates.cast(pl.Datetime("ms", "UTC")), {}),
        (dates, {"timezone": "UTC"}),
        (dates.select(pl.col("x").dt.epoch("s")), {"date_format": "epoch-s"}),
        (dates.select(pl.col("x").dt.strftime("%Y%m%d")), {"date_format": "%Y%m%d"}),
        (pd.DataFrame({"x": np.array(days, "datetime64[s]")}), {}),
    ]
    for source, flags in sources:
        assert read_table(source, **flags)["x"].times().values.tolist()[-2:] == meant[-2:]
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet().write_column(0, 0, ["x", datetime(9999, 12, 31)])
    assert read_table(tmp_path / "log.xlsx")["x"].times().values[0] == meant[1]


def test_duplicates_are_equal_in_columns_that_were_not_read(saved):
    table = read_table(saved("agent,t,note\na,1,x\n\nb,1,x\na,1,y\na,1,x\na,1,\na,1,\n"))
    assert table.duplicates(np.array([0, 2, 3, 4, 5])).tolist() == [False, False, True, False, True]
    assert table.duplicates(np.array([2, 3])).tolist() == [False, False]
    assert table.duplicates(np.array([], int)).tolist() == []


@pytest.mark.parametrize(
    "odd",
    [
        pl.Series([[1], [2], [1]]),
        pl.Series([{"a": [1]}, {"a": [2]}, {"a": [1]}]),
        pl.Series([b"\xff", b"\xfe", b"\xff"]),
        pl.Series([np.nan, 1, np.nan]),
        pl.Series([{1}, {2}, {1}], dtype=pl.Object),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_duplicates_among_odd_columns(odd):
    frames = [pl.DataFrame({"agent": ["a"] * 3, "odd": odd}), pd.DataFrame({"agent": "a", "odd": list(odd)})]
    for frame in frames:
        assert read_table(frame).duplicates(np.arange(3)).tolist() == [False, False, True]
