"""Workbooks, whose cells have types of their own."""

import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from normdsl.logs.tables import read_table
from support.logs import histories, instant, refusal

HEADER = ["agent", "time", "action", "dose"]


@pytest.fixture
def book(tmp_path):
    def save(rows, merges=(), **options):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", options) as workbook:
            sheet = workbook.add_worksheet()
            layouts = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}
            for cells in merges:
                sheet.merge_range(cells, "")
            for number, row in enumerate(rows, 1):
                for place, cell in enumerate(row, 1):
                    sheet.write(
                        number, place, cell, workbook.add_format({"num_format": layouts.get(type(cell), "")})
                    )
        return tmp_path / "log.xlsx"

    return save


@pytest.mark.parametrize("flags", [{}, {"decimal": "comma"}])
def test_a_number_cell_is_not_read_again_as_text(book, flags):
    column = read_table(
        book([["id", "x"], [1, 1.125], [2, "2,5"], [3, 1e-12], [4, 1.25], [5, "NA"]]), **flags
    )["x"]
    np.testing.assert_array_equal(column.numbers(), [1.125, 2.5, 1e-12, 1.25, np.nan])
    assert str(column.kind()) == "number"


def test_number_cells_among_text_ids(book):
    column = read_table(book([["id", "x"], [101, 1], ["007", 1], [1234567890123456789, 1]]))["id"]
    assert column.texts().to_list() == ["101", "007", "1.234567890123457E+18"]


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_time_of_day_alone_is_no_timestamp(book, date_1904):
    rows = [["agent", "date", "time", "action"], ["a", date(2024, 3, 1), time(10), "Order"]]
    path = book([*rows, ["a", date(2024, 3, 9), time(0), "Give"]], date_1904=date_1904)
    assert all(words in refusal(path) for words in ("`10:00:00`", "--time date+time", "row 3"))
    log = histories(path, time="date+time")
    assert (log.time.tolist(), log.bare) == ([instant("2024-03-01 10:00"), instant("2024-03-09")], None)


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_midnight_is_a_bare_date_unless_its_cell_shows_the_time(book, date_1904):
    times = [date(2024, 3, 1), datetime(2024, 3, 1, 8), datetime(2024, 3, 2)]
    path = book([HEADER, *(["a", time, "Order"] for time in times)], date_1904=date_1904)
    assert histories(path).bare.tolist() == [True, False, False]


@pytest.mark.parametrize(("date_1904", "number"), [(False, 45292.5), (True, 43830.5)])
def test_day_numbers_count_from_the_workbooks_own_origin(book, date_1904, number):
    path = book([HEADER, ["a", number, "Order"]], date_1904=date_1904)
    assert histories(path, date_format="excel").time.tolist() == [instant("2024-01-01 12:00")]


def test_a_clock_cell_of_24_hours_ends_its_day():
    texts = pl.DataFrame(
        {"agent": ["a"], "date": "2024-01-31", "time": datetime(1900, 1, 1), "action": "Give"}
    )
    assert histories(texts, time="date+time").time.tolist() == [instant("2024-02-01 00:00")]


def test_neither_a_filter_nor_a_placeholder_hides_swapped_dates(book):
    rows = [HEADER, ["a", datetime(2024, 12, 1, 23, 50), "Order"], ["a", "13/01/2024 00:10", "Give"]]
    assert "swapped" in refusal(book(rows), before='log { where (action = "Order") }')
    assert "swapped" in refusal(book([*rows, ["a", date(9999, 12, 31), "Give"]]))
    swapped = [["a", date(2024, month, 1), "Order"] for month in range(2, 12)]
    assert "swapped" in refusal(book([*rows, *swapped, ["a", date(2024, 1, 20), "Give"]]))


@pytest.mark.parametrize("flags", [{}, {"date_format": "day-first"}, {"date_format": "%d/%m/%Y %H:%M"}])
def test_dates_that_a_spreadsheet_half_converted_are_refused(book, flags):
    rows = [HEADER, ["a", datetime(2024, 12, 1, 23, 50), "Order"], ["a", "13/01/2024 00:10", "Give"]]
    assert all(words in refusal(book(rows), **flags) for words in ("swapped its day and month", "row 3"))
    # A date cell with a day above 12 shows that the spreadsheet did not swap them.
    log = histories(book([*rows, ["a", datetime(2024, 12, 24, 8), "Give"]]), **flags)
    assert log.time.tolist() == list(
        map(instant, ["2024-01-13 00:10", "2024-12-01 23:50", "2024-12-24 08:00"])
    )


def test_half_converted_dates_beside_their_times(book):
    rows = [["agent", "date", "time"], ["a", date(2024, 12, 1), time(8)], ["a", "13/01/2024", time(9)]]
    assert "swapped its day and month" in refusal(book(rows), "true", time="date+time")


def test_a_day_number_among_date_cells(book):
    path = book(
        [HEADER, ["a", datetime(2024, 1, 1, 8), "Order"], ["a", 45323.5, "Give"], ["a", 45324, "Give"]]
    )
    assert "excel" in refusal(path)
    assert histories(path, date_format="excel").time[1] == instant("2024-02-01 12:00")


def test_a_second_header(book):
    rows = [
        [*HEADER, "weight"],
        ["a", 1, "Give", 5, 70],
        ["Weight", "site", "time", "agent", "dose", "action"],
    ]
    table = read_table(
        book([*rows, [71, "N", 2, "b", 6, "Give"], ["time", "agent", "action"], [3, "c", "Give"]])
    )
    assert table["agent"].texts().to_list() == ["a", "b", "c"]
    np.testing.assert_array_equal(table["dose"].numbers(), [5, 6, np.nan])
    assert table["site"].texts().to_list() == [None, "N", None]
    assert table.place(2).endswith("row 7")


def test_a_merged_cell_fills_its_rows(book):
    rows = [["Ward 3"], HEADER, ["a", 1, "Order", 5], [None, 2, "Give"], [None, 3, "Give"]]
    table = read_table(book(rows, merges=["B2:E2", "B4:B6", "E4:E5"]))
    assert table["agent"].texts().to_list() == ["a"] * 3
    np.testing.assert_array_equal(table["dose"].numbers(), [5, 5, np.nan])


def test_a_merged_cell_in_opendocument(tmp_path):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [cell("agent") + cell("action"), cell("a", 'table:number-rows-spanned="2"') + cell("Order")]
    rows += ["<table:covered-table-cell/>" + cell("Give")]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "log.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Log">'
            f'<table:table-row table:number-rows-repeated="2">{gap}</table:table-row>'
            + "".join(f"<table:table-row>{gap}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "log.ods")["agent"].texts().to_list() == ["a", "a"]


def test_a_row_that_is_wholly_merged_into_the_one_above_is_no_event(book):
    rows = [HEADER, ["a", datetime(2024, 1, 1, 8), "Order", 5], [], ["b", datetime(2024, 1, 1, 8), "Give", 1]]
    assert len(histories(book(rows, merges=["B3:B4", "C3:C4", "D3:D4", "E3:E4"]))) == 2


def test_a_text_that_a_spreadsheet_would_have_converted_shows_no_swap(book):
    path = book([HEADER, ["a", datetime(2024, 1, 2, 8), "Order"], ["a", "01/03/2024 08:00", "Give"]])
    assert histories(path, date_format="month-first").time[1] == instant("2024-01-03 08:00")


@pytest.mark.parametrize("clock", [0.25, 8.3])
def test_a_fraction_beside_a_date_is_no_time_of_day(book, clock):
    path = book([["agent", "date", "time", "action"], ["a", date(2024, 1, 2), clock, "Order"]])
    assert "is a number, not a time of day" in refusal(path, time="date+time")


def test_a_duration_beyond_all_bounds_is_a_message(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, 1e15, workbook.add_format({"num_format": "[h]:mm"}))
    assert "cannot be read" in refusal(tmp_path / "log.xlsx")


def test_one_date_typed_as_text_among_a_months_cells(book):
    cells = [["a", date(2024, 3, day), "Order"] for day in range(1, 14)]
    assert len(histories(book([HEADER, *cells, ["a", "15/03/2024", "Give"]]))) == 14


def test_day_zero_among_dates_is_a_stray(book):
    log = histories(book([HEADER, ["a", time(0), "Order"], ["a", datetime(2024, 3, 1, 8), "Give"]]))
    assert log.strays().tolist() == [True, False]


def test_a_null_does_not_give_a_column_of_midnights_times_of_day(book):
    path = book([["id", "x"], [1, datetime(2024, 3, 1)], [2, "NULL"]])
    assert read_table(path)["x"].times().bare.tolist() == [True, False]
