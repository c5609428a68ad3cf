"""What every sheet offers, whatever its format: ids, placeholders, duplicate rows and columns of odd types."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.columns import Column
from normdsl.logs.readers.formats import open_sheet
from normdsl.logs.readers.sheets import TableFormat
from normdsl.logs.tables import Table, read_table
from support.logs import instant, norms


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


ARROW = {
    "offset": pa.array([0, 0], pa.timestamp("us", "+05:30")),
    "unknown zone": pa.array([0, 0], pa.timestamp("us", "Mars/Olympus")),
    "list of offsets": pa.array([[0], [0]], pa.list_(pa.timestamp("us", "+05:30"))),
    "far": pa.array([2**62] * 2, pa.timestamp("ms")),
    "wide decimal": pa.array([Decimal(1)] * 2, pa.decimal256(50, 2)),
    "uuid": pa.array([b"\xff" * 16] * 2, pa.uuid()),
    "map": pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
    "json": pa.array(["{}"] * 2, pa.json_()),
    "half": pa.array([1.0] * 2, pa.float16()),
    "nothing": pa.nulls(2),
    "period": pa.array(pd.PeriodIndex(["2020-01"] * 2, freq="M").array),
    "duration": pa.array([-5] * 2, pa.duration("s")),
}
PANDAS = {
    "complex": [1j, 1j],
    "bins": pd.cut([1, 1], 2),
    "sparse": pd.arrays.SparseArray([1, 1]),
    "period": pd.PeriodIndex(["2020-01"] * 2, freq="M"),
    "arrays": [np.ones(2), np.ones(2)],
    "surrogates": pd.Series(["\ud800"] * 2, dtype=object),
    "mixed categories": pd.Categorical([1, 1], [1, "a"]),
    "infinite": [Decimal("Infinity")] * 2,
    "far": pd.Series([timedelta.max] * 2, dtype=object),
}
USUAL = {"agent": ["a", "a"], "time": [1, 1], "action": ["Order", "Order"]}


def assert_only_a_reader_is_stopped(source):
    assert len(normdsl.read_log(source).histories(norms())) == 1
    assert "agent" in normdsl.read_log(source).vocabulary()
    table = read_table(source)
    assert table.duplicates(np.arange(2)).tolist() == [False, True]
    for read in (Column.texts, Column.numbers, Column.times, Column.bools):
        with suppress(InputError):
            read(table["odd"])


@pytest.mark.parametrize("name", ARROW)
def test_an_arrow_column_that_no_norm_reads(tmp_path, name):
    pq.write_table(pa.table({"odd": ARROW[name], **USUAL}), tmp_path / "log.parquet")
    assert_only_a_reader_is_stopped(tmp_path / "log.parquet")
    assert_only_a_reader_is_stopped(
        pd.DataFrame({"odd": pd.arrays.ArrowExtensionArray(ARROW[name]), **USUAL})
    )


@pytest.mark.parametrize("name", PANDAS)
def test_a_pandas_column_that_no_norm_reads(name):
    assert_only_a_reader_is_stopped(pd.DataFrame({"odd": PANDAS[name], **USUAL}))


def test_each_of_pandas_objects_is_read_by_its_type():
    column = read_table(pd.DataFrame({"x": [1.125, "2,5", np.int32(3), Decimal("1.125"), True]}))["x"]
    assert column.numbers().tolist() == [1.125, 2.5, 3, 1.125, 1]


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.Decimal(38, 2), pl.String])
def test_a_whole_number_that_a_float_would_round_is_refused(dtype):
    def numbers(value):
        return read_table(pl.DataFrame({"x": pl.Series([1, value]).cast(dtype)}))["x"].numbers()

    assert numbers(2**53 + 2)[1] == 2**53 + 2
    with pytest.raises(InputError, match=r"(?s)9007199254740993.*row 2.*`text`"):
        numbers(2**53 + 1)


def test_a_large_measurement_is_no_id():
    assert read_table(pl.DataFrame({"x": ["6.022e23"]}))["x"].numbers()[0] == 6.022e23


@pytest.mark.parametrize("cells", [[1, -999], [1.0, -999.0], ["1", "-999.0"], ["1", " N.D."], ["1", "-"]])
def test_further_missing_texts(cells):
    column = Table.of(open_sheet(pl.DataFrame({"x": cells}), TableFormat(missing=("-999", "n.d.", "-"))))["x"]
    np.testing.assert_array_equal(column.numbers(), [1, np.nan])
    np.testing.assert_array_equal(column.bools(), [1, np.nan])


def test_a_parquet_file_with_a_list_view(tmp_path):
    odd = pa.array([[1], [1]], pa.list_view(pa.int8()))
    pq.write_table(pa.table({"odd": odd, **USUAL}), tmp_path / "log.parquet")
    assert_only_a_reader_is_stopped(tmp_path / "log.parquet")


def test_ids_that_parquet_stores_as_bytes(tmp_path):
    uuid = UUID(int=2**128 - 2)
    columns = {"uuid": pa.array([uuid.bytes], pa.uuid()), "text": [b"p1"]}
    pq.write_table(pa.table(columns), tmp_path / "log.parquet")
    assert [column.texts()[0] for column in read_table(tmp_path / "log.parquet")] == [str(uuid), "p1"]
