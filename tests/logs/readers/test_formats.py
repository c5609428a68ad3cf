"""One log, saved in many ways, gives the same histories."""

import bz2
import gzip
import json
import os
import sqlite3
import sys
from contextlib import closing
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import normdsl
from normdsl.diagnostics import InputError
from normdsl.logs.tables import read_table
from support.logs import histories, instant, norms, refusal, said, steps

CLEAN = """agent,time,action,dose
007,2024-01-13 08:00:00,Order,1.5
NA,2024-01-13 09:00:00,Give,
007,2024-01-14 10:30:00,Give,20
"""
FORMULA = "Does(a, Order) and a.dose > 1"
FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
HEADER, *LINES = CLEAN.splitlines()


def assert_clean(source, **flags):
    """With the norms given at once, and with them given later."""
    rules = norms(FORMULA)
    for log in (histories(source, FORMULA, **flags), normdsl.read_log(source, **flags).histories(rules)):
        assert steps(log) == {
            "007": [(instant("2024-01-13 08:00"), "Order"), (instant("2024-01-14 10:30"), "Give")],
            "NA": [(instant("2024-01-13 09:00"), "Give")],
        }
        np.testing.assert_array_equal(log.states["dose"], [1.5, 20, np.nan])
    return log


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Order", '"Order"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Ward 3, January\n\n" + CLEAN,
    "padded title": "Ward 3,,,\nExported,2024-02-01,,\n,,,\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": f"{HEADER}\n\n{LINES[0]}\n,,,\n  \n{LINES[1]}\n{LINES[2]}\n,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + "".join(f"{line},,\n" for line in LINES),
    "other letter case": CLEAN.replace(HEADER, "Case_ID ,TIME,Activity,Dose").replace("Order", " ORDER"),
    "row numbers": f",{HEADER}\n" + "".join(f"{number},{line}\n" for number, line in enumerate(LINES)),
    "day first": CLEAN.replace("2024-01-13", "13/01/2024").replace("2024-01-14", "14/1/2024"),
    "inch marks": f'{HEADER},note\n{LINES[0]},5" cut\n{LINES[1]},\n{LINES[2]},6" cut\n',
    "line break in a cell": f'{HEADER},note\n{LINES[0]},"two\nlines"\n{LINES[1]},\n{LINES[2]},\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_csv_as_people_save_it(saved, form):
    assert_clean(saved(SAVED[form]))


def test_a_title_is_not_left_out_silently(saved):
    assert "left out 2 rows above the column names" in said(assert_clean(saved(SAVED["padded title"])))


def test_gzip_and_odd_names(saved):
    assert_clean(saved(gzip.compress(CLEAN.encode()), "Log [1]*.CSV.GZ"))


def test_another_encoding_is_named_not_guessed(saved):
    path = saved(CLEAN.encode("utf-16"))
    assert "--encoding" in refusal(path)
    assert_clean(path, encoding="utf-16")


def test_date_and_time_in_two_columns(saved):
    path = saved(CLEAN.replace(" ", ",").replace("time", "date,time"))
    assert_clean(path, time="date+time")
    assert len(histories(path, before='log { time = "date" + "time" }')) == 3


def test_parquet_and_frames(tmp_path):
    FRAME.write_parquet(tmp_path / "log.parquet")
    typed = FRAME.cast({"agent": pl.Categorical, "action": pl.Enum(["Unused", "Give", "Order"])})
    texts = pd.DataFrame(
        pl.read_csv(CLEAN.encode(), infer_schema=False).to_dict(as_series=False), dtype=object
    )
    for source in (tmp_path / "log.parquet", FRAME, FRAME.lazy(), typed.with_columns(extra=pl.lit([1]))):
        assert_clean(source)
    assert_clean(texts)
    assert_clean(pd.DataFrame(FRAME.to_dict(as_series=False)).set_index("agent"))


def test_frames_keep_their_offsets():
    written = ["2024-03-30 23:30+01:00", "2024-03-31 23:30+02:00"]
    mixed = pd.DataFrame(
        {"agent": "a", "time": [datetime.fromisoformat(text) for text in written], "action": "Order"}
    )
    zoned = mixed.assign(time=pd.to_datetime(written, utc=True).tz_convert("Europe/Amsterdam"))
    for frame in (mixed, zoned):
        log = histories(frame)
        assert (log.time.tolist(), log.offset.tolist()) == (list(map(instant, written)), [3600, 7200])
    assert histories(mixed.assign(time=pd.to_datetime(["2024-01-01 08:00+05:30"] * 2))).offset[0] == 19800


@pytest.mark.parametrize("rows", [1, 600])
def test_ids_that_a_blank_made_floats(rows):
    frame = pl.DataFrame({"agent": [7.0, np.nan, None] * rows, "action": "Order"})
    assert histories(frame, blank_agent="skip").agents.to_list() == ["7"]


def test_json_lines(saved):
    records = [row | {"time": row["time"].isoformat()} for row in FRAME.to_dicts()]
    assert_clean(saved("\r\n\r\n".join(map(json.dumps, records)), "log.jsonl"))
    assert_clean(saved(json.dumps(records, indent=2), "log.json"))
    records[1]["dose"] = float("nan")
    records[2] = {key.upper(): str(value) for key, value in records[2].items()}
    assert_clean(saved("\n".join(map(json.dumps, records)), "log.ndjson"))


def test_long_ids_in_json_stay_apart(saved):
    lines = [json.dumps({"agent": 10**24 + number, "action": "Order"}) for number in range(2)]
    assert len(histories(saved("\n".join(lines), "log.jsonl")).agents) == 2


def test_nested_json_and_its_faults(saved):
    table = read_table(saved('{"a": {"b": 1}}\n\n{"a": {"b": "high"}}\n', "log.jsonl"))
    with pytest.raises(InputError, match=r"(?s)`high` in column `a\.b`.*line 3"):
        table["a.b"].numbers()
    assert "line 2" in refusal(saved('{"agent": 1}\n{"agent": \n', "log.jsonl"))
    assert "not a JSON object" in refusal(saved("7\n", "log.jsonl"))
    assert "holds lists" in refusal(saved('{"agent": 1, "action": ["Order", "Give"]}', "log.jsonl"))


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_a_workbook_as_people_save_it(tmp_path):
    first, second, third = FRAME.rows()
    typed_in = [third[0], "2024-01-14 10:30", third[2], "20"]
    rows = [[], ["Ward 3"], [], FRAME.columns, first, [], second, typed_in]
    log = assert_clean(workbook(tmp_path / "log.xlsx", {"Read me": [["Notes"], ["None"]], "Data": rows}))
    assert "read only the sheet `Data`" in said(log)
    rows[-1][-1] = "high"
    assert "row 8" in refusal(workbook(tmp_path / "log.xlsx", {"Data": rows}), FORMULA)


def test_sheets_that_all_fit_need_a_choice(tmp_path):
    rows = [FRAME.columns, *FRAME.rows()]
    path = workbook(tmp_path / "log.xlsx", {"January": rows, "February": rows[:2]})
    assert "--sheet" in refusal(path)
    assert_clean(path, sheet="january")
    assert "did you mean `January`" in refusal(path, sheet="Januari")


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        ("", "log.csv", ["the file is empty"]),
        (HEADER + "\n", "log.csv", ["the log has no rows"]),
        (HEADER + "\n\n,,,\n", "log.csv", ["the log has no rows"]),
        (CLEAN + "8,2024-01-15 08:00:00,Order,1,5\n", "log.csv", ["5 cells", "line 5"]),
        (CLEAN + f"{LINES[0]}\n" * 300 + f"{LINES[0]},5\n", "log.csv", ["5 cells", "line 305"]),
        (CLEAN + '8,2024-01-15 08:00:00,"Order,1\n9,,,\n', "log.csv", ["cannot be read", "line 5"]),
        (
            f"{HEADER},note\n" + f"{LINES[0]},\n" * 300 + f'{LINES[0]},"5\n' * 2,
            "log.csv",
            ["cannot be read", "line 302"],
        ),
        (CLEAN + "Total,,,21.5\n", "log.csv", ["no time", "`Total`", "line 5"]),
        (
            "Title\n" + SAVED["line break in a cell"].replace("Give,20", "Give,x"),
            "log.csv",
            ["`x`", "line 6"],
        ),
        (CLEAN.replace("dose", "dose,dose"), "log.csv", ["2 columns are called `dose`"]),
        ((CLEAN + f"{LINES[0]}\n" * 9000).encode() + b"\xe9,,,\n", "log.csv", ["--encoding"]),
        (gzip.compress((CLEAN + f"{LINES[0]}\n" * 9000).encode())[:-20], "log.csv.gz", ["cannot be read"]),
        (bz2.compress(CLEAN.encode()), "log.csv", ["packed file"]),
        ("[]", "log.json", ["no records"]),
        ('{"data": [{"agent": "a"}, null]}', "log.json", ["not a JSON object", "record 2"]),
        (
            '{"agent": "a", "action": "Give", "dose": {"x": 1}}\n{"dose": 1}',
            "log.jsonl",
            ["not single values"],
        ),
        (b"PK\x03\x04" + bytes(26) + b"log.csv", "log.zip", ["zip archive"]),
        (b"ARROW1\0\0\xff", "log.feather", ["Feather"]),
        ('{"events": []}', "log.json", ["no records"]),
        (CLEAN, "log.parquet", ["not a Parquet file"]),
        (CLEAN, "log.xlsx", ["workbook cannot be read"]),
        (CLEAN, "log.xes", ["XML cannot be read"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_files(saved, content, name, words):
    message = refusal(saved(content, name), FORMULA)
    assert all(word in message for word in [name, *words])


def test_a_missing_file(saved):
    assert "did you mean `log.csv`" in refusal(saved(CLEAN).with_name("logs.csv"))


def test_a_table_by_itself(saved):
    table = read_table(saved("Survey\n\nAge;Smoker;Seen\n41,5;yes;2024-01-02\n;;\n38;no;\n"))
    assert (len(table), table.columns, table.find("AGE"), table.find("sex")) == (
        2,
        ["Age", "Smoker", "Seen"],
        "Age",
        None,
    )
    assert [str(column.kind()) for column in table] == ["number", "bool", "time"]
    assert table["age"].numbers().tolist() == [41.5, 38]
    assert table.filter(table["smoker"].bools() == 0).place(0).endswith("line 6")
    with pytest.raises(InputError, match="did you mean `Smoker`"):
        table["smokes"]


@pytest.mark.parametrize("row", ["a,1,Order,see,,below", "a,1,Order,see, below,", 'a,1,Order,"x,y",,'])
@pytest.mark.parametrize("above", [3, 30_000])
def test_a_long_row_is_found_though_its_first_surplus_cell_is_empty(saved, row, above):
    rows = 'a,0,Give,"two\nlines, one cell",\n' * above
    message = refusal(saved(f"agent,t,action,note,ward\n{rows}\n{row}\na,2,Give,,\n"))
    assert "has 6 cells" in message
    assert f"line {2 * above + 3}" in message


@pytest.mark.parametrize("above", [3, 300])
def test_a_file_that_is_cut_off_is_refused(saved, above):
    text = "agent,t,action,dose\n" + "a,1,Give,1\n" * above + "b,2,Ord"
    assert "cut off" in refusal(saved(text))
    assert len(histories(saved(text + "er\n"))) == 2
    assert len(histories(saved(text + "er\nb,3,Give"))) == 3


def test_a_query_that_fails_is_a_message():
    assert "its query failed" in refusal(FRAME.lazy().with_columns(pl.col("action").cast(pl.Int8)))
    assert "its query failed" in refusal(FRAME.lazy().select("nothing"))


def test_a_formulas_error_is_not_an_empty_cell(tmp_path):
    def saved_with(result):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([["Ward 3"], [*FRAME.columns, "unused"], *FRAME.rows()], 1):
                sheet.write_row(number, 1, row)
            sheet.write_formula(4, 4, "=1/0", None, result)
            sheet.write_formula(5, 5, "=1/0", None, "#REF!")
        return tmp_path / "log.xlsx"

    assert_clean(saved_with("#N/A"))
    message = refusal(saved_with("#DIV/0!"), FORMULA)
    assert all(part in message for part in ("`#DIV/0!` in column `dose`", "row 5"))


def test_exports_that_were_joined_with_their_headers(saved):
    log = assert_clean(saved("\n".join([HEADER, LINES[0], HEADER, *LINES[1:]])))
    assert "left out 1 more row of column names" in said(log)


@pytest.mark.parametrize("above", [1, 300])
@pytest.mark.parametrize(
    ("header", "row", "dose", "site"),
    [
        ("agent,time,action,weight,dose", "b,2024-01-02,Give,70,6", 6, None),
        ('\ufeff"Dose","Weight","Action","Time","Agent"', "6,70,Give,2024-01-02,b", 6, None),
        ("site,agent,time,action,weight,dose", "N,b,2024-01-02,Give,70,6", 6, "N"),
        ("agent,time,action,site,dose", "b,2024-01-02,Give,N,6", 6, "N"),
        ("agent,time,action,weight", "b,2024-01-02,Give,70", np.nan, None),
    ],
)
def test_a_second_header_is_read_by_its_names(saved, above, header, row, dose, site):
    path = saved(
        "agent,time,action,dose,weight\n" + "a,2024-01-01,Give,5,70\n" * above + f"{header}\n{row}\n"
    )
    for log in (histories(path, FORMULA), normdsl.read_log(path).histories(norms(FORMULA))):
        assert log.agents.to_list() == ["a", "b"]
        np.testing.assert_array_equal(log.states["dose"], [5] * above + [dose])
    table = read_table(path)
    assert (table.get("site") and table["site"].texts()[-1]) == site
    assert table.place(above).endswith(f"line {above + 3}")


def test_values_that_are_spelt_like_columns_make_no_header(saved):
    assert len(read_table(saved("agent,action,t,dose\na,Give,1,5\nagent,dose,2,6\n"))) == 2


def test_a_frame_with_a_header_in_another_order_is_refused():
    frame = pl.DataFrame({"agent": ["a", "action", "Give"], "action": ["Give", "agent", "b"]})
    assert "in another order" in refusal(frame)


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize(
    "rows",
    [
        ['a,1,Order,",x', "b,2,Order,North,x", 'b,3,Give,",x'],
        ['a,1,Order,North,"', 'b,3,Give,North,"'],
        ['",1,Order,North,x', '",3,Give,North,x'],
        ['a,1,Order,North,"big', "b,2,Order,North,x", 'b,3,Give,North,6"'],
        ['a,1,Order,5" cut,"', 'b,3,Give,North,"'],
        ['a,1,Order,","'],
        ['a,1,",North,"'],
        ['a,1,",North,x', 'b,3,Give,",x'],
        ['a,1,Order,"', 'b,3,Give,"'],
        ['ann,,Order,North,"big', "bob,,Order,North,x", "bob,,Order", 'cy,,Give,North,small"'],
    ],
)
def test_lone_quotes_that_swallow_rows_are_refused(saved, above, rows):
    lines = [
        "agent,t,action,ward,note",
        *['a,0,Give,North,"two\nlines"'] * above,
        *rows,
        "c,4,Give,North,x\n",
    ]
    message = refusal(saved("\n".join(lines)))
    assert "lone quote" in message
    assert message.count(f"log.csv, line {2 * above + 2}\n") == 1


def test_a_lone_quote_among_quoted_cells_is_refused(saved):
    rows = 'a,Give,"North"\n' * 300 + 'a,Give,"\nb,"Give",x\nb,Give,North,5"\n'
    assert "line 302" in refusal(saved(f"agent,action,ward\n{rows}"))


def test_a_long_last_row_with_no_line_break(saved):
    assert "4 cells" in refusal(saved("agent,action,ward\n" + "a,Give,\n" * 300 + "a,Give,now,"))


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize("after", ["", ",x"])
@pytest.mark.parametrize(
    "note",
    [
        "Seen.\nPale, tired, cold, thin\nGave a, b, c, d",
        "\nPale, tired, cold, thin\nGave a, b, c, ",
        "Readings\n120, 80, 72, 60, 1\n118, 79, 70, 61, 2",
        "Seen\na2, 2, ward round, stable",
        "{\n  x: [1, 2, 3, 4, 5],\n  y: 2\n}",
        "Paid\n1,200,000 and then 3,400,000,000\nin all\nso far",
        ",",
    ],
)
def test_a_note_with_many_commas_is_one_cell(saved, note, after, above):
    rows = f"a0,0,Give,{after}\n" * above + f'a1,1,Give,"{note}"{after}\na2,2,Give,{after}\n'
    table = read_table(saved(f"agent,t,action,note{after}\n{rows}"))
    assert table["note"].texts()[above] == note.strip()
    assert table.place(above + 1).endswith(f"line {above + 3 + note.count(chr(10))}")


def test_a_row_is_located_below_a_very_long_cell(saved):
    rows = "a,Give,\n" * 300 + 'a,Give,"' + "x, y\n" * 50_000 + '"\n\n,Give,\n'
    assert "line 50304" in refusal(saved(f"agent,action,note\n{rows}"))


@pytest.mark.parametrize("surplus", [1, 256])
def test_a_long_row_is_found_where_most_columns_are_not_parsed(saved, surplus):
    def rows(*widths):
        return "".join("a,Give" + "," * (width - 2) + "\n" for width in widths)

    head = "agent,action,c,d,e,f,g,h\n" + rows(8) * 300
    assert len(histories(saved(head + rows(7, 8)))) == 302
    assert "line 303" in refusal(saved(head + rows(7, 8 + surplus, 8)))


def test_ticked_boxes_that_repeat_their_columns_names_make_no_header(saved):
    path = saved("agent,action,Fever,Cough,Rash,Pain\nP1,Order,Fever,Cough,Rash,Pain\nP2,Give,,Cough,,\n")
    assert steps(histories(path)) == {"P1": [(1, "Order")], "P2": [(1, "Give")]}


@pytest.mark.parametrize("above", [1, 300])
def test_a_second_header_that_renames_the_actions_is_refused(saved, above):
    path = saved("agent,t,action\n" + "a,1,Give\n" * above + "agent,t,task\nb,2,Give\n")
    assert all(words in refusal(path) for words in ("has no `action`", f"line {above + 2}"))


@pytest.mark.parametrize("late", ["NA", "yes", "2"])
def test_a_wide_logs_late_odd_flag(saved, late):
    path = saved("agent,t,Order\n" + "".join(f"a,{t},0\n" for t in range(300)) + f"b,1,{late}\n")
    if late == "2":
        assert "line 302" in refusal(path)
    else:
        assert steps(histories(path))["b"] == [(1, "Order" * (late == "yes"))]


RECORDS = [row | {"time": row["time"].isoformat()} for row in FRAME.to_dicts()]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"count": 3, "tags": [{"a": 1}], "data": {"rows": RECORDS}}, indent=2),
        json.dumps({"events": RECORDS}),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
)
@pytest.mark.parametrize("name", ["log.json", "log.txt"])
def test_json_in_other_shapes(saved, text, name):
    assert_clean(saved(text, name))


def test_json_that_is_one_record(saved):
    assert len(histories(saved(json.dumps(RECORDS[0] | {"items": [{"a": 1}]}, indent=2), "log.json"))) == 1


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"ocel:events": {}, "ocel:objects": {}}, "OCEL 1.0"),
        ({"january": RECORDS, "february": RECORDS}, "--sheet"),
        ({"agent": ["a"], "action": ["Order"]}, 'orient="records"'),
        ({"agent": {"0": "a"}, "action": {"0": "Order"}}, 'orient="records"'),
        ([["a", "Order"]], "not a JSON object"),
    ],
)
def test_json_that_is_no_table_is_called_what_it_is(saved, value, words):
    assert words in refusal(saved(json.dumps(value, indent=2), "log.json"))


def test_a_json_number_is_not_read_again_as_text(saved):
    path = saved('{"x": 1.125}\n{"x": "2,5"}\n{"x": 3}\n{"x": 9007199254740993, "y": 1}\n', "log.jsonl")
    assert read_table(path).take(np.arange(3))["x"].numbers().tolist() == [1.125, 2.5, 3]
    assert read_table(path)["x"].texts()[3] == "9007199254740993"


@pytest.mark.parametrize("name", ["log.db", "log.csv", "log.json", "log"])
def test_a_sqlite_file_is_called_what_it_is(tmp_path, name):
    with closing(sqlite3.connect(tmp_path / name)) as database:
        database.execute("create table events (agent)")
    assert "SQLite database" in refusal(tmp_path / name)


@pytest.mark.parametrize("form", ["csv", "gzip", "json", "parquet", "xlsx"])
def test_a_pipe_is_read_once_for_every_use(tmp_path, form):
    FRAME.write_parquet(tmp_path / "parquet")
    workbook(tmp_path / "xlsx", {"Data": [FRAME.columns, *FRAME.rows()]})
    texts = {
        "csv": CLEAN.encode(),
        "gzip": gzip.compress(CLEAN.encode()),
        "json": json.dumps(RECORDS).encode(),
    }
    out, into = os.pipe()
    os.write(into, texts.get(form) or (tmp_path / form).read_bytes())
    os.close(into)
    log = normdsl.read_log(f"/dev/fd/{out}")
    os.close(out)
    assert len(log.histories(norms(FORMULA, 'log { timezone = "UTC" }'))) == 3


@pytest.mark.parametrize("odd", ["cut \ud83d", json.loads("[" * 300 + "]" * 300)], ids=["surrogate", "deep"])
def test_valid_json_that_strict_parsers_refuse(saved, odd):
    assert_clean(saved("\n".join(json.dumps(record | {"odd": odd}) for record in RECORDS), "log.jsonl"))


def test_texts_with_half_a_surrogate_pair_stay_apart(saved):
    path = saved('{"x": "a\\ud83d"}\n{"x": "a\\ud83e"}', "log.jsonl")
    assert read_table(path)["x"].texts().n_unique() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_path_that_is_not_utf8_is_named_as_the_cause(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.csv")
    path.write_text("case,time,activity\nA,1,Go\n")
    with pytest.raises(InputError, match="path is not UTF-8"):
        normdsl.read_log(path)


def test_a_file_is_gzipped_if_its_bytes_say_so(saved, tmp_path):
    FRAME.write_parquet(tmp_path / "log.parquet.gz", compression="gzip")
    assert_clean(tmp_path / "log.parquet.gz")
    assert_clean(saved(CLEAN, "log.csv.gz"))
    assert_clean(saved(gzip.compress(CLEAN.encode()), "log.csv"))


def test_one_record_is_not_taken_for_the_wrapper_of_its_links(saved):
    record = {"agent": "a", "time": 1, "action": "Give", "links": [{"agent": "b"}]}
    assert steps(histories(saved(json.dumps(record), "log.jsonl"))) == {"a": [(1, "Give")]}


def test_a_list_of_codes_on_its_own_line_is_no_row(saved):
    path = saved('agent,time,action,note\na,2024-01-01,Give,"codes:\nA41,I10,E11,N17"\nb,2024-01-02,Give,\n')
    assert histories(path).agents.to_list() == ["a", "b"]


@pytest.mark.parametrize("name", ["90d_mort", "2024"])
def test_a_later_header_may_have_a_new_name_with_digits(saved, name):
    path = saved(
        "agent,time,action,dose,weight,30d_mort\na,2024-01-01,Give,5,70,0\n"
        f"agent,time,action,weight,dose,{name}\nb,2024-01-01,Give,70,6,0\n"
    )
    log = histories(path, "a.dose < 10", 'log { where (action = "Give") }')
    assert log.states["dose"].tolist() == [5, 6]


@pytest.mark.parametrize(
    "unread", [pd.array(["x", "x", "y"], pd.ArrowDtype(pa.string_view())), np.array([1, 1, 2], ">i4")]
)
def test_duplicates_are_sought_in_columns_that_pandas_cannot_index(unread):
    frame = pd.DataFrame({"agent": "a", "time": "2024-01-01 08:00", "action": "Give", "unread": unread})
    assert len(histories(frame, duplicates="drop")) == 2


def test_a_text_that_a_norm_names_keeps_its_spelling(saved):
    rules = norms('a.ward = "1.0"')
    path = saved("agent,time,action,ward\na,1,Give,1.0\nb,1,Give,2\nc,1,Give,1\n")
    assert normdsl.check(rules, path).verdicts["verdict"][0] == "satisfied"


@pytest.mark.parametrize("text", ["#REF!", "STRASSE", "Straße"])
def test_formula_errors_and_listed_texts_are_missing_in_a_text(saved, text):
    log = histories(saved(f"agent,time,action,ward\na,1,Give,{text}\n"), "known(a.ward)", missing="Straße")
    assert np.isnan(log.states["ward"]).all()
