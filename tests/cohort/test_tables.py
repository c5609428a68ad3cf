"""Tables as users have them: each gives the right result, or a message that names the cause."""

import re
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from normdsl.cohort.paper_table import PERIOD_STARTS
from normdsl.diagnostics import InputError
from normdsl.runner.config.base import Invalid


@pytest.fixture(scope="module")
def clean(analysed, small):
    return analysed(small)


def assert_same(result, clean, tables=("propensity", "projections", "comparisons", "effects")):
    for name in tables:
        assert_frame_equal(result.tables[name], clean.tables[name])


def said(result):
    return "\n".join(note.message for note in result.notes)


def test_a_european_spreadsheet_s_csv(analysed, small, clean, tmp_path):
    text = small.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y", line_terminator="\r\n")
    (tmp_path / "t.csv").write_bytes(f"Выгрузка;;\r\n\r\n{text};;;;;;;;;;\r\n".encode("utf-8-sig"))
    assert_same(analysed(tmp_path / "t.csv"), clean)


@pytest.mark.parametrize(("name", "write"), [("t.xlsx", "write_excel"), ("t.parquet", "write_parquet")])
def test_other_formats(analysed, small, clean, tmp_path, name, write):
    getattr(small, write)(tmp_path / name)
    assert_same(analysed(tmp_path / name), clean)


def test_other_spellings_and_order(analysed, small, clean):
    table = small.reverse().with_columns(
        pl.col("^.*_control$").replace_strict({0: "No", 1: "YES"}), t_point=pl.format("t_{}", "t_point")
    )
    assert_same(analysed(table), clean)


def test_a_case_is_one_whether_or_not_its_id_has_a_point(analysed, small, clean):
    point = pl.when(pl.col("t_point") == 0).then(pl.lit(".0")).otherwise(pl.lit(""))
    assert_same(analysed(small.with_columns(case=pl.col("case").rank("dense").cast(str) + point)), clean)


def test_headers_in_words(analysed, small, clean):
    result = analysed(small.rename(lambda name: name.replace("_", " ").title()), control="prednisolone")
    assert result.tables["effects"]["p"].equals(clean.tables["effects"]["p"])


def test_repeated_rows_count_once(analysed, small, clean):
    result = analysed(pl.concat([small, small.tail(400)]))
    assert_same(result, clean)
    assert "repeat another row, and are left out: 400" in said(result)


def test_roles_from_keys(analysed, small, clean):
    names = ["id", "week", "a", "b", "c", "ast", "rr", "age", "died", "day", "in"]
    columns = {"case": "ID", "time": "week", "admission": "in", "duration": "day", "controls": list("abc")}
    columns |= {"static_facts": ["age"], "dynamic_facts": ["ast", "rr"]}
    result = analysed(small.rename(dict(zip(small.columns, names, strict=True))), columns=columns)
    assert result.tables["effects"]["p"].equals(clean.tables["effects"]["p"])
    assert "no role: `died`" in said(result)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"x_fact": pl.lit(7)}, "left out as constant: `x_fact`"),
        ({"x_fact": pl.lit(None, pl.Int64)}, "every value is missing: `x_fact`"),
        ({"x_control": pl.lit(None, pl.Int64)}, "every value is missing: `x_control`"),
        ({"x_fact": pl.col("AST_dinam_fact")}, "`x_fact` is a duplicate of `AST_dinam_fact`"),
        ({"x_fact": 1.8 * pl.col("RR_dinam_fact") + 32}, "follows from earlier facts.*`x_fact`"),
        ({"x_fact": pl.col("admission_date") > date(2021, 1, 10)}, "constant within each period: `x_fact`"),
        ({"x_control": pl.lit(0)}, "nothing drives: `x_control`"),
    ],
)
def test_a_column_that_says_nothing_is_named_and_changes_no_effect(analysed, small, clean, column, message):
    result = analysed(small.with_columns(**column))
    assert_same(result, clean, ["effects"])
    assert re.search(message, said(result))


def test_a_fact_with_two_labels(analysed, small):
    result = analysed(
        small.with_columns(
            sex_stat_fact=pl.when(pl.col("case").hash() % 2 == 0).then(pl.lit("m")).otherwise(pl.lit("F"))
        )
    )
    assert "`F`, `m`" in [note.detail for note in result.notes] and "`F`" not in said(result)
    assert "sex_stat_fact" in result.tables["effects"]["fact"]


@pytest.mark.parametrize("method", ["corrected", "published"])
def test_cases_of_one_row(analysed, small, method):
    result = analysed(small.filter(t_point=0), method=method)
    assert result.metrics["cases"] == 300
    assert result.tables["effects"]["p"].is_between(0, 1).all()


def test_a_table_without_facts(analysed, small):
    result = analysed(small.drop("^.*_fact$"))
    assert result.tables["comparisons"].is_empty()
    assert result.metrics["net_effect"] == 0


def test_an_empty_period_is_skipped_unless_it_is_asked_for(analysed, small, clean):
    starts = [*PERIOD_STARTS, "2022-01-01"]
    result = analysed(small, period_starts=starts)
    assert_same(result, clean)
    assert "period 6, from 2022-01-01, is empty" in said(result)
    with pytest.raises(Invalid, match="period 6, from 2022-01-01, is empty"):
        analysed(small, period_starts=starts, compare=[[5, 6]])


def test_periods_start_at_events_and_cases_outside_them_are_counted(analysed, small):
    keys = {
        "events": {"Alpha": "2021-01-11"},
        "period_starts": ["2020-12-10", "Alpha"],
        "period_end": "2021-02-08",
    }
    result = analysed(small, effects=None, **keys)
    assert result.tables["periods"]["cases"].to_list() == [84, 69]
    assert "before 2020-12-10: 124" in said(result)
    assert "after 2021-02-08: 23" in said(result)


def one_cell(name, value):
    return lambda table: table.with_columns(table[name].cast(pl.String).scatter(4, value))


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda table: table.clear(), {}, "no rows"),
        (lambda table: table.drop("admission_date"), {}, "no `admission_date` column"),
        (lambda table: table.drop("^.*_control$"), {}, "no control columns"),
        (
            lambda table: table.drop("current_process_duration"),
            {"method": "published"},
            "no `current_process",
        ),
        (one_cell("case", None), {}, r"column `case` cannot be used\s.*line 6"),
        (one_cell("case", "NULL"), {}, r"column `case` cannot be used\s.*line 6"),
        (one_cell("case", "1.23457E+15"), {}, r"has rounded.*\s.*line 6"),
        (one_cell("admission_date", None), {}, r"column `admission_date` cannot be used\s.*line 6"),
        (one_cell("AST_dinam_fact", "high"), {}, r"`high` in column `AST_dinam_fact` is not a number"),
        (
            lambda table: table.with_columns(sex_fact=pl.Series([*"FMFU", *"M" * (len(table) - 4)])),
            {},
            r"`U` in column `sex_fact` is one of 3 labels.*\s.*line 5",
        ),
        (one_cell("AST_dinam_fact", "1e200"), {}, "is too large"),
        (one_cell("Omeprazole_stat_control", "20"), {}, "`20` in column `Omeprazole_stat_control`"),
        (lambda table: table.with_columns(admission_date=pl.lit("01/02/2021")), {}, "`date_format = "),
        (lambda table: table, {"control": "aspirin"}, "no control `aspirin`"),
        (lambda table: table, {"columns": {"controls": ["aspirin"]}}, "no column `aspirin`"),
        (lambda table: table, {"effects": [3, 9]}, "no period 9"),
        (lambda table: table, {"period_starts": PERIOD_STARTS[::-1]}, "must start in order"),
    ],
)
def test_mistakes_are_named(analysed, small, change, keys, message):
    with pytest.raises((InputError, Invalid, ValidationError), match=message):
        analysed(change(small), **keys)


def test_a_lone_patient_is_never_described(analysed, small):
    """Neither as a period, nor as a component of the paper's mixture."""
    first = pl.col("case") == small["case"][0]
    alone = small.with_columns(
        admission_date=pl.when(first).then(date(2022, 2, 2)).otherwise("admission_date")
    )
    result = analysed(alone, period_starts=[*PERIOD_STARTS, "2022-01-01"])
    assert "too few cases to describe: 1" in said(result)
    assert 6 not in result.tables["propensity"]["period"]

    brief = small.filter(~first | (pl.col("t_point") == 0)).with_columns(
        pl.when(first).then(1).otherwise(pl.col("^.*_control$", "current_process_duration")).name.keep()
    )
    tables = analysed(brief, method="published", max_components=3).tables
    lone = tables["mixtures"].filter(cases=1)
    assert len(lone) and lone["mean"].is_null().all()
    assert tables["projections"].join(lone, on=["period", "component"]).is_empty()


def test_no_week_dates_a_lone_admission(analysed, small):
    cases = small["case"].unique().sort()[:7]
    days = [date(2021, 1, day) for day in (5, 6, 7, 13, 20, 27)] + [date(2021, 2, 17)]
    few = small.filter(pl.col("case").is_in(cases.implode()))
    few = few.with_columns(admission_date=pl.col("case").replace_strict(cases, days))
    result = analysed(few, period_starts=["2021-01-01", "2021-06-01"], effects=None)
    assert result.tables["admissions"].rows() == [(date(2020, 12, 28), 3, 2), (date(2021, 1, 11), 4, 6)]
    assert not any("2021-02" in f"{note.message} {note.help}" for note in result.notes)


def test_the_control_and_the_comparisons_in_effect_are_given(clean):
    assert clean.settings == {"control": clean.values["control"], "compare": [(1, 2), (2, 3), (3, 4), (4, 5)]}
