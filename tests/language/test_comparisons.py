"""Bare dates compare by day and whole numbers exactly, in every evaluator."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import normdsl
from normdsl.semantics.english import english
from normdsl.semantics.latex import latex
from support.linting import linted

WORDS = "action Ship  state due: time  state staff: number  state other: number\n"


def compiled(formula, before=""):
    return normdsl.parse(f"{WORDS}{before}\nnorm N {{ forall c, t ({formula}) }}")


def log(time, **states):
    row = {"case": "x", "time": time, "activity": "Ship", **states}
    return normdsl.read_log(pl.DataFrame([row, {"case": "y", "time": time, "activity": "Ship"}]))


def everywhere(formula, time, before="", **states):
    """Whether a formula holds of one step, by `check`, the monitor and a row filter."""
    norms = compiled(formula, before)
    checked = normdsl.check(norms, log(time, **states)).verdicts["verdict"][0]
    (monitored,) = normdsl.Monitor(norms).step("x", time, states=states)
    where = formula.replace("c.", "").replace("t ", "time ")
    filtered = compiled("true", f'{before} log {{ where ({where} or case = "y") }}')
    kept = normdsl.check(filtered, log(time, **states)).verdicts["agent"].to_list()
    assert checked == monitored.verdict == ("satisfied" if "x" in kept else "violated")
    return checked == "satisfied"


TIMES = [
    "2024-12-30 23:59",
    "2024-12-31 00:00",
    "2024-12-31 23:59:59",
    "2025-01-02 23:59",
    "2025-01-03 00:00",
]


@pytest.mark.parametrize(
    ("formula", "truths"),
    [
        ("t < c.due", "10000"),
        ('t <= "2024-12-31"', "11100"),
        ('t in {c.due, "2025-01-03"}', "01101"),
        ('t <= "2024-12-31" + 2d', "11110"),
        ("t - c.due <= 2d", "11110"),
        ("(t - c.due) / 1d <= 2", "11110"),
        ("abs(t - c.due) > 0s", "10011"),
    ],
)
def test_a_bare_date_stands_for_its_whole_day(formula, truths):
    found = [everywhere(formula, time, due="2024-12-31") for time in TIMES]
    assert found == [truth == "1" for truth in truths]


def test_a_midnight_that_is_written_out_is_an_instant():
    assert not everywhere("t <= c.due", "2024-12-31 09:30", due="2024-12-31 00:00")
    assert not everywhere('t <= "2024-12-31 00:00"', "2024-12-31 09:30")


@pytest.mark.parametrize(
    ("time", "due", "holds"),
    [("2024-10-27 23:30", "2024-10-27", True), ("2024-04-01 00:30", "2024-03-31", False)],
)
def test_a_day_on_which_the_clocks_change_is_still_one_day(time, due, holds):
    zone = 'log { timezone = "Europe/Amsterdam" }'
    assert everywhere("t <= c.due", time, zone, due=due) is holds
    assert everywhere(f't <= "{due}"', time, zone) is holds


@pytest.mark.parametrize("due", [date(2024, 12, 31), np.datetime64("2024-12-31"), " 2024-12-31"])
@pytest.mark.parametrize("time", ["2024-12-31T23:30", "2024-12-31T23:30-05:00"])
def test_the_monitor_takes_a_bare_date_in_any_form(due, time):
    assert (
        normdsl.Monitor(compiled("t = c.due")).step("x", time, states={"due": due})[0].verdict == "satisfied"
    )


def test_an_example_may_give_a_bare_date():
    example = 'example { at "2024-12-31 09:30": due = "2024-12-31" expect N satisfied }'
    assert normdsl.test(compiled("t <= c.due", example)).status == 0


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("t < c.due", "`t` is 2024-12-31 09:30:00; `c.due` is 2024-12-31"),
        ("t - c.due <= 1h", "`t - c.due` is between -14h 30min and 9h 30min"),
        ("let v = c.due (once t = v)", "`let v = c.due (once t = v)` holds"),
    ],
)
def test_an_explanation_shows_the_day(formula, reason):
    result = normdsl.check(compiled(formula), log("2024-12-31 09:30", due="2024-12-31"))
    assert result.explain("N", "x").steps[0].reason == reason


def test_a_quoted_date_is_printed_as_it_was_written():
    norms = compiled('t = "2024-12-31" or t > "2025-01-05 00:00"')
    text = english(norms["N"], norms.vocabulary)
    assert "the time is on 2024-12-31 or the time is after 2025-01-05 00:00:00" in text
    assert r"t = \text{“2024-12-31”}" in latex(norms["N"], norms.vocabulary)


@pytest.mark.parametrize(
    ("condition", "never"),
    [
        ('t <= "2024-12-31" and t > "2024-12-31 12:00"', False),
        ('t <= "2024-12-31" and t >= "2025-01-01"', True),
        ("t = a.due and t + 1h = a.due", False),
        ("t = a.due and t + 1d = a.due", True),
        ("a.n mod 1 = 0 and a.n = 1234567890 and a.n = 1234567891", True),
        ("a.n mod 1 = 0 and a.n = 1234567890 and a.n != 1234567891", False),
    ],
)
def test_lint_compares_as_the_evaluators_do(condition, never):
    assert [finding.code for finding in linted(f"{condition} -> X")] == ["never-applies"] * never


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        ("c.staff != c.other", True),
        ("c.staff < c.other", True),
        ("c.staff = 1234567891", False),
        ("1234567890.0 = 1234567891.0", False),
        ("c.staff + 0.5 = c.other", True),
    ],
)
def test_whole_numbers_compare_exactly(formula, holds):
    assert everywhere(formula, 1, staff=1234567890, other=1234567891.0) is holds


def kept(where, **columns):
    rows = pl.DataFrame({"case": list("abcd"), "time": 1, "activity": "Ship", **columns})
    return "".join(
        normdsl.check(compiled("true", f"log {{ where ({where}) }}"), normdsl.read_log(rows)).verdicts[
            "agent"
        ]
    )


@pytest.mark.parametrize("form", [int, str])
def test_a_row_filter_tells_ids_apart_that_floats_cannot(form):
    ids = [form(1234567890123456789 + k) for k in range(4)]
    assert kept("id = 1234567890123456790", id=ids) == "b"
    assert kept("id != 1234567890123456790", id=[*ids[:3], None]) == "ac"
    assert kept("id < other", id=ids, other=ids[::-1]) == "ab"


@pytest.mark.parametrize("where", ["known(unit)", 'unit != "ER"', 'unit like "*"', "unit != activity"])
def test_a_row_filter_takes_null_for_a_missing_text(where):
    assert kept(where, unit=["ICU", " NULL", "#N/A", "NA"]) == "ad"


def test_a_whole_number_that_a_float_would_round_is_refused_in_a_norm():
    def compiled(number):
        return normdsl.parse(f"state x: number norm n {{ forall a (a.x = {number}) }}")

    assert len(compiled(2**53 + 2)) == 1
    with pytest.raises(normdsl.InputError, match="too long a whole number"):
        compiled(2**53 + 1)
