"""The monitor reads agents, states and times as `check` reads them in a log."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import normdsl
from normdsl.evaluate.monitor import inputs

WORDS = "action Does({Order, Sign})  role Chief  state dose: number  state unit: text  state ok: bool\n"
SIGNED = "Does(a, Order) -> eventually[0, 3] Does(a, Sign)"


def compiled(formula, clauses="", before=""):
    return normdsl.parse(f"{WORDS}{before}\nnorm N {{ forall a, t ({formula}) {clauses} }}")


def both(formula, before="", time=1, role="Chief", **states):
    """One step's verdict, on which the monitor and `check` must agree."""
    norms = compiled(formula, before=before)
    cells = {"agent": "x", "time": time, "action": "Order", "role": role, **states}
    rows = pl.DataFrame(
        {name: [value] if type(value) is Decimal else np.array([value]) for name, value in cells.items()}
    )
    (settled,) = normdsl.Monitor(norms).step("x", time, "Order", role, states=states)
    assert normdsl.check(norms, normdsl.read_log(rows)).verdicts["verdict"].to_list() == [settled.verdict]
    return settled.verdict


@pytest.mark.parametrize("form", [np.float32, np.float64, Decimal, str])
def test_a_number_counts_as_it_is_printed(form):
    assert both("a.dose >= 1.3 and a.dose <= 1.3", dose=form("1.3")) == "satisfied"


@pytest.mark.parametrize("shape", [(), (1,)])
def test_an_array_of_one_value_is_that_value(shape):
    states = {"dose": np.full(shape, 1.3, np.float32), "unit": np.full(shape, 7.0)}
    monitor = normdsl.Monitor(compiled('a.dose >= 1.3 and a.unit = "7"'))
    assert monitor.step("x", 1, states=states)[0].verdict == "satisfied"


@pytest.mark.parametrize("dose", ["1_3", np.zeros(2)])
def test_what_is_not_one_number_is_refused(dose):
    with pytest.raises(normdsl.InputError, match="was given"):
        normdsl.Monitor(compiled("a.dose > 0")).step("x", 1, states={"dose": dose})


@pytest.mark.parametrize("seven", [7, 7.0, np.int8(7), np.float32(7), Decimal("7.00"), np.str_("7")])
def test_a_whole_number_in_a_text_state_has_no_point(seven):
    assert both('a.unit = "7"', unit=seven) == "satisfied"


@pytest.mark.parametrize("true", [np.True_, np.float32(1), Decimal("1.00")])
def test_bools_in_any_form(true):
    assert both("a.ok", ok=true) == "satisfied"


@pytest.mark.parametrize(
    ("text", "is_text"), [("NULL", False), (" #n/a", False), ("\\N", False), ("NA", True)]
)
def test_missing_texts(text, is_text):
    expected = "satisfied" if is_text else "undecided"
    for formula, role, states, verdict in [
        ('a.unit != "ICU"', None, {"unit": text}, expected),
        ("not Role(a, Chief)", text, {}, expected),
        ("a.dose < 0", None, {"dose": text}, "undecided"),
    ]:
        assert normdsl.Monitor(compiled(formula)).step("x", 1, (), role, states=states)[0].verdict == verdict


@pytest.mark.parametrize("code", [-9, -9.0, "-9", np.int8(-9)])
def test_a_code_that_the_log_block_lists_is_missing(monkeypatch, code):
    monkeypatch.setattr(inputs, "log_settings", lambda *_: inputs.Settings(missing=frozenset({"-9"})))
    monitor = normdsl.Monitor(
        compiled("known(a.unit) or known(a.dose) or known(a.ok) or known(Role(a, Chief))")
    )
    assert (
        monitor.step("x", 1, (), "-9", states=dict.fromkeys(["unit", "dose", "ok"], code))[0].verdict
        == "violated"
    )
    assert monitor.step("x", 2, states={"dose": "-9.00"})[0].verdict == "violated"


SEVENS = [7, "7", 7.0, "7.0", np.int64(7), np.float32(7), Decimal("7.0"), " 7 "]


@pytest.mark.parametrize(("first", "second"), [*pairwise(SEVENS), (" P1", "P1")])
def test_spellings_of_one_agent(first, second):
    plain, rostered = (
        normdsl.Monitor(compiled(SIGNED), agents=agents) for agents in (None, {second: "Chief"})
    )
    per = normdsl.Monitor(compiled(SIGNED, 'per "patient"'))
    for monitor in (plain, rostered, per):
        monitor.step(first, 1, "Order", per={"patient": first})
        assert monitor.would_violate(second, 5, per={"patient": second}) == ["N"]
        (settled,) = monitor.step(second, 2, "Sign", per={"patient": second})
        assert settled.agent is first
        assert settled.verdict == "satisfied"


@pytest.mark.parametrize(("first", "second"), [(7, "007"), (7, 7.5), ("p1", "P1"), (2**53, 2**53 + 1)])
def test_spellings_of_two_agents(first, second):
    monitor = normdsl.Monitor(compiled(SIGNED))
    assert monitor.step(first, 1, "Order") + monitor.step(second, 1, "Sign") == []


def test_one_agent_cannot_have_two_roles_in_a_roster():
    with pytest.raises(normdsl.InputError, match="twice, with different roles"):
        normdsl.Monitor(compiled(SIGNED), agents={7: "Chief", "7": None})


@pytest.mark.parametrize(
    "time",
    [
        "2024-06-10T02:00:00Z",
        "2024-06-10T04:00+02:00",
        "2024-06-09 22:00",
        datetime(2024, 6, 10, 2, tzinfo=UTC),
    ],
)
@pytest.mark.parametrize("form", [lambda time: time, pd.Timestamp])
def test_a_zone_gives_the_local_clock_of_any_time(time, form):
    formula = 'hour(t) = 22 and weekday(t) = 7 and t = "2024-06-09"'
    by_block = normdsl.Monitor(compiled(formula, before='log { timezone = "America/New_York" }'))
    by_keyword = normdsl.Monitor(compiled(formula, before='log { timezone = "UTC" }'), timezone="-04:00")
    for monitor in (by_block, by_keyword):
        assert monitor.step("x", form(time))[0].verdict == "satisfied"


@pytest.mark.parametrize(
    ("zone", "hour"), [(ZoneInfo("Asia/Tokyo"), 11), (timezone(timedelta(hours=-1)), 1), (UTC, 2), ("", 2)]
)
def test_a_zone_may_be_an_object(zone, hour):
    monitor = normdsl.Monitor(compiled(f"hour(t) = {hour}"), timezone=zone)
    assert monitor.step("x", "2024-06-10T02:00Z")[0].verdict == "satisfied"


def test_a_time_that_the_clocks_skipped_is_refused_and_one_that_they_repeated_is_not():
    monitor = normdsl.Monitor(compiled("hour(t) = 1"), timezone="America/New_York")
    with pytest.raises(normdsl.InputError, match="never came in America/New_York"):
        monitor.step("x", "2024-03-10 02:30")
    for time in (datetime(2024, 11, 3, 1, 50), datetime(2024, 11, 3, 1, 10, fold=1)):
        assert monitor.step("x", time)[0].verdict == "satisfied"


def test_a_zone_that_does_not_exist_is_refused():
    with pytest.raises(normdsl.InputError, match="America/New_York"):
        normdsl.Monitor(compiled("true"), timezone="America/NewYork")


@pytest.mark.parametrize("form", [str, date.fromisoformat, np.datetime64])
def test_a_date_whose_midnight_was_skipped_reads(form):
    monitor = normdsl.Monitor(compiled('t = "2018-11-04" and weekday(t) = 7'), timezone="America/Sao_Paulo")
    assert monitor.step("x", form("2018-11-04"))[0].verdict == "satisfied"


def test_between_dates_alone_a_day_has_24_hours():
    norms = compiled("Does(a, Order) -> eventually[0, 2d] Does(a, Sign)")
    monitor = normdsl.Monitor(norms, timezone="Europe/Amsterdam")
    monitor.step("x", date(2024, 10, 26), "Order")
    assert monitor.step("x", date(2024, 10, 28), "Sign")[0].verdict == "satisfied"
