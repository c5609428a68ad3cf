"""Which spellings of an id are one agent, and which are refused."""

from decimal import Decimal

import polars as pl
import pytest

import normdsl
from support.command import normdsl_command
from support.logs import histories, refusal

TABLES = """log {
  agent = "stay"
  table admissions { does = Order  time = "admitted" }
  table labs { does = Give  time = "taken" }
}"""


def table(ids):
    return pl.DataFrame({"agent": ids, "t": range(len(ids)), "action": "Order"})


def agents(values, **flags):
    return histories(table(values), **flags).agents.to_list()


def tables(admitted, tested):
    return {
        "admissions": pl.DataFrame({"stay": admitted, "admitted": 1}),
        "labs": pl.DataFrame({"stay": tested, "taken": 2}),
    }


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["7", "7.0", "7.00", "7,0", " 7 ", "007", "7.5"], ["7", "007", "7.5"]),
        (["100000", "1e+05", "-3", "-3.0"], ["100000", "-3"]),
        (["123456789012", "1.23456789012E+11"], ["123456789012"]),
        (["1", "1,000", "1.000", "2", "2.000", "2.001"], None),
        (["1", "1.000"], None),
        (["1", "1.000", "2.000"], ["1", "2"]),
        (["NA", "12E45", "1.10", "1.1", "[x]", "{3F2504E0-4F89}"], None),
        (["9007199254740993", "9007199254740992", "1000000000000000"], None),
        (["1234567890123450", "2234567890123450"], None),
    ],
)
def test_one_whole_number_is_one_agent(ids, expected):
    assert agents(ids) == (expected or ids)


@pytest.mark.parametrize(
    "stored", [[101.0, 102.0], ["101.0", "102.0"], [Decimal("101.00"), Decimal("102.00")]]
)
def test_tables_join_however_they_store_a_number(stored):
    log = histories(tables([101, 102], stored), before=TABLES)
    assert (log.agents.to_list(), log.starts.tolist()) == (["101", "102"], [0, 2, 4])


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        (["7", "1.23457E+11"], "rounded"),
        (["1,23457E+11"], "rounded"),
        (["1.2E+07"], "rounded"),
        (["1.234567890123457e+18"], "rounded"),
        ([2.0**60], "rounded"),
        (["123456789012345000", "223456789012345000"], "rounded"),
        (["p1", "q", "P1"], "only in letter case"),
    ],
)
def test_damaged_ids_are_refused_with_the_key_that_accepts_them(ids, words):
    message = refusal(table(ids))
    assert words in message
    assert "ids = exact" in message
    assert len(agents(ids, ids="exact")) == len(ids)


def test_letter_case_need_not_count():
    assert agents(["p1", "q", "P1"], ids="caseless") == ["P1", "q"]


@pytest.mark.parametrize("shared", [0, 1])
def test_tables_that_share_next_to_no_ids_are_refused(shared):
    source = tables([f"H{n}" for n in range(20)], [f"{'H' * (n < shared)}{n}" for n in range(20)])
    message = refusal(source, before=TABLES)
    assert f"of the 20 ids in column `stay`, {shared}" in message
    assert "ids = exact" in message
    assert len(histories(source, before=TABLES, ids="exact").agents) == 40 - shared


def test_two_pairs_of_tables_that_share_no_ids_are_refused():
    source = {
        name: pl.DataFrame({"stay": [stay], name: 1})
        for name, stay in zip("abcd", ["7", "7", "007", "007"], strict=True)
    }
    blocks = "".join(f'table {name} {{ does = Order  time = "{name}" }}' for name in source)
    assert "ids such as `007`" in refusal(source, before=f'log {{ agent = "stay"  {blocks} }}')


@pytest.mark.parametrize(
    ("wards", "distinct"), [(["101", "101.0", "102.0"], 2), (["250", "250.0", "250.1"], 3)]
)
def test_a_text_state_has_one_word_for_a_number_unless_it_holds_codes(wards, distinct):
    log = histories(table(["p", "q", "r"]).with_columns(ward=pl.Series(wards)), "known(a.ward)")
    assert len(set(log.states["ward"])) == distinct


def test_a_small_table_or_another_months_is_not_refused():
    assert len(histories(tables(range(1000), [5]), before=TABLES).agents) == 1000
    assert len(histories(tables(range(20), range(18, 38)), before=TABLES).agents) == 38
    months = {"january": table(["a"]), "february": table(["b"])}
    assert len(histories(months, before="log { table january { }  table february { } }").agents) == 2


def test_ids_that_differ_in_case_are_refused_across_the_files_of_a_folder(tmp_path):
    table(["p1"]).write_csv(tmp_path / "a.csv")
    table(["P1"]).write_csv(tmp_path / "b.csv")
    norms = normdsl.parse("action Does({Order})\nnorm n { forall a (Does(a, Order)) }")
    with pytest.raises(normdsl.InputError, match="differ in letter case"):
        normdsl.check(norms, tmp_path, jobs=1)
    assert normdsl.check(norms, normdsl.read_log(tmp_path, ids="exact"), jobs=1).agents == 2


def test_a_row_with_no_agent_finds_its_patient_however_the_number_is_stored():
    rows = {"agent": ["s1", None, "s2", None], "patient": ["7", "7.0", "NULL", "NULL"], "t": [1, 2, 3, 4]}
    log = histories(
        pl.DataFrame(rows).with_columns(Order=1), before='log { blank_agent = nearest("patient") }'
    )
    assert log.starts.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("signer", [1234567890, 9434765919], "text"),
        ("Staff ID", [3, 12], "text"),
        ("nurse", [104, 2210], "text"),
        ("zip", ["02139", "10001"], "text"),
        ("ref", [5, 2**53 + 1], "text"),
        ("staff", [3, 12], "number"),
        ("amount", [1500000, 2750000], "number"),
        ("cents", [15, 27500000000], "number"),
    ],
)
def test_init_drafts_ids_as_text(tmp_path, name, values, kind):
    table(["p", "q"]).with_columns(pl.Series(name, values)).write_csv(tmp_path / "log.csv")
    [state] = normdsl.parse(normdsl_command("init", tmp_path / "log.csv").out).vocabulary.states.values()
    assert state.type == kind


def test_a_lookup_matches_a_number_however_it_is_written_and_never_matches_null():
    source = {
        "labs": pl.DataFrame({"agent": "p", "t": [1, 2], "item": ["50912.0", "NULL"]}),
        "items": pl.DataFrame({"item": ["50912", "NULL"], "dose": [3, 4]}),
    }
    log = histories(source, "a.dose > 1", 'log { table labs { lookup items { on = "item" } } }')
    assert pl.Series(log.states["dose"]).fill_nan(None).to_list() == [3, None]


def test_floats_as_java_and_databases_write_them():
    assert agents(["10000001", "1.0000001E7", "1.0E7"]) == ["10000001", "10000000"]
    assert agents(["101", "101.000", "1020.000"]) == ["101", "1020"]
    assert "rounded" in refusal(table(["1.2345678901234568E18"]))
