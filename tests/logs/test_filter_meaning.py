"""A row filter keeps exactly the rows at which the same formula holds in a norm."""

import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.language.operators import COMPARISONS, FUNCTIONS
from support.logs import histories, refusal

WORDS = """
action Give  holidays = {"2024-03-29", "2024-04-01"}
state x: number  state y: number  state ok: bool  state late: bool  state ward: text
state start: time  state due: time
"""
DATES = ["2024-03-29", "2024-03-31", "2024-04-02"]
TIMES = ["2024-03-28 23:30", "2024-03-30 08:00", "2024-03-31 00:00", "2024-03-31 23:30", "2024-04-02 01:06"]
CELLS = {
    "x": ["0", "1", "2", "7", "-3", "0.3", "1000", None],
    "y": ["0", "2", "3", "-0.5", "0.1", None],
    "ok": ["true", "false", None],
    "late": ["true", "false", "false", None, "true"],
    "ward": ["ICU", "icu ", "Ward A", None],
    "start": [*TIMES, None, TIMES[1]],
    "due": [*DATES, *TIMES, None],
}
COUNT = 120
ROWS = pl.DataFrame(
    {
        "agent": [f"p{row}" for row in range(COUNT)],
        "time": TIMES[0],
        "action": "Give",
        **{
            name: pl.Series(cells).sample(COUNT, with_replacement=True, seed=seed)
            for seed, (name, cells) in enumerate(CELLS.items())
        },
    }
)


def form(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


def one(*texts):
    return st.sampled_from(texts)


column_times = one("a.start", "a.due", "(a.due + 1d)", "(a.start - 90min)")
quoted_times = st.sampled_from(DATES + TIMES).map('"{}"'.format)
conditions = one("a.ok", '(a.ward = "icu")', "(a.x > 1)")
chosen_times = form("(if {} then {} else {})", conditions, column_times, column_times | quoted_times)
texts = one("a.ward", '"icu"', '"Ward A"')
chosen_texts = form("(if {} then {} else {})", conditions, texts, texts)
durations = st.recursive(
    one("1h", "1d", "66min") | form("({} - {})", column_times, column_times | quoted_times),
    lambda inner: (
        form("abs({})", inner)
        | form("(-{})", inner)
        | form("({} {} {})", inner, one("+", "-", "mod"), inner)
        | form("({} {} {})", inner, one("*", "/"), one("2", "1.1", "-2", "a.y"))
    ),
    max_leaves=2,
)
numbers = st.recursive(
    one("a.x", "a.y", "0", "2", "0.1", "3")
    | form("{}({})", one("hour", "weekday", "day", "workday"), column_times)
    | one("(workday(a.due) - workday(a.start))")
    | form("({} / 1d)", durations),
    lambda inner: (
        form("({} {} {})", inner, one("+", "-", "*", "/", "mod", "^"), inner)
        | form("(-{})", inner)
        | form("(1 + (if {} then {} else {}))", conditions, inner, inner)
        | form("{}({})", one(*FUNCTIONS), inner)
    ),
    max_leaves=3,
)
comparison = one(*COMPARISONS)
formulas = st.recursive(
    form("({} {} {})", numbers, comparison, numbers)
    | form("({} {} {})", durations, comparison, durations | one("0"))
    | form("({} {} {})", column_times, comparison, column_times | quoted_times)
    | form("({} - {} > 1d)", column_times, chosen_times)
    | form("({} {})", chosen_texts, one('= "icu"', "!= a.ward", 'like "w*"'))
    | form("({} in {{1, 2, a.y}})", numbers)
    | form("prime({})", numbers)
    | form("known({})", numbers | durations | column_times)
    | one("a.ok", "a.late", "true", '(a.ward = "icu")', '(a.ward like "w*")'),
    lambda inner: (
        form("({} {} {})", inner, one("and", "or", "->", "<->", "=", "!="), inner)
        | form("(if {} then {} else {})", inner, inner, inner)
        | form("(not {})", inner)
        | form("known({})", inner)
    ),
    max_leaves=3,
)


@settings(max_examples=60)
@given(formulas, one("", 'timezone = "Europe/Amsterdam"'))
def test_a_filter_keeps_the_rows_at_which_a_norm_holds(formula, zone):
    def read(test, where):
        norms = normdsl.parse(f"{WORDS} log {{ {zone} where ({where}) }} norm n {{ forall a ({test}) }}")
        return norms, normdsl.read_log(ROWS, norms=norms)

    verdicts = normdsl.check(*read(f"true -> {formula}", "true")).verdicts
    written = re.sub(r"\ba\.", "", formula)
    for verdict, where in (("satisfied", written), ("violated", f"not {written}")):
        # A log with no rows is refused, so one is always kept.
        norms, log = read("Give(a)", f'{where} or agent = "p0"')
        assert set(log.histories(norms).agents) == {"p0", *verdicts.filter(verdict=verdict)["agent"]}


DAYS = "agent,time,stop,action\na,2024-01-02 07:00,2024-01-04 07:00,Give\nb,2024-01-01 09:00,2024-01-01 10:00,Give\n"


@pytest.mark.parametrize(
    "formula", ["time mod 1d < 8h", '(time + stop) / 2 > "2024-01-03 06:00"', "time / 1d > 19724"]
)
def test_a_filter_may_use_a_time_as_a_length(saved, formula):
    assert histories(saved(DAYS), before=f"log {{ where ({formula}) }}").agents.to_list() == ["a"]


def test_a_clock_function_reads_numbers_by_the_date_format(saved):
    path = saved("agent,time,stop,action\na,45300,45300.25,Give\nb,45300,45300.75,Give\n")
    log = histories(path, before="log { where (hour(stop) = 6) }", date_format="excel")
    assert log.agents.to_list() == ["a"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("sqrt(stop - time) > 1", "`sqrt` takes a number"),
        ("prime(time)", "`prime` takes a number"),
        ("hour(3) = 1", "`hour` takes a time"),
        ("(stop - time) ^ 2 > 1", "mixes a time or a duration with a number"),
        ("sqrt(1, 2) > 1", "cannot stand in a row filter"),
        ("prior(time) < time", "cannot stand in a row filter"),
    ],
)
def test_terms_that_make_no_sense(saved, formula, words):
    assert words in refusal(saved(DAYS), before=f"log {{ where ({formula}) }}")


@pytest.mark.parametrize(("holidays", "days"), [("", 2), ('holidays = {"2024-01-03"}', 1)])
def test_workdays_leave_out_the_files_holidays(saved, holidays, days):
    before = f"log {{ where (workday(stop) - workday(time) = {days}) }} {holidays}"
    assert histories(saved(DAYS), before=before).agents.to_list() == ["a"]


def test_a_long_table_is_filtered_to_its_end():
    rows = pl.DataFrame({"agent": range(100_000), "action": "Give"}).with_columns(size=pl.col("agent"))
    kept = histories(rows, before="log { where (size mod 33333 = 0) }").agents
    assert kept.to_list() == ["0", "33333", "66666", "99999"]
