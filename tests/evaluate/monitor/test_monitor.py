import gc
import json
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import normdsl

WORDS = """
action Does({Order, Sign, Review})
role Doctor = {Chief, Assistant}
state dose: number from "Dose (mg)"
state urgent: bool
state due: time
"""


def compiled(formula, clauses="", before=""):
    return normdsl.parse(f"{WORDS}{before}\nnorm N {{ forall a, t ({formula}) {clauses} }}")


def monitor(formula, clauses="", **options):
    return normdsl.Monitor(compiled(formula, clauses), **options)


def test_the_vertigo_clinic():
    clinic = normdsl.Monitor(normdsl.load("std.vertigo").select("core"))
    assert clinic.would_violate("dr7", 62, {"Romberg"}, role="Chief") == ["N1", "N2"]
    settled = clinic.step("dr7", 62, {"romberg", " Hallpike", "StepTest"}, role="chief")
    assert settled == [("N1", "dr7", 62, "satisfied"), ("N2", "dr7", 62, "violated")]
    assert clinic.advance(70) == clinic.close() == clinic.close() == []


def test_a_deadline_settles_when_the_clock_is_strictly_past_it():
    m = monitor("Does(a, Order) -> eventually[0, 3] Does(a, Sign)")
    assert m.step("x", 1, "Order") == m.step("y", 1, "Order") == m.advance(4) == []
    assert m.step("y", 4, "Sign") == [("N", "y", 1, "satisfied")]
    assert m.step("z", 5) == [("N", "x", 1, "violated")]


@pytest.mark.parametrize(("end", "verdict"), [(3, "undecided"), (4, "violated")])
def test_close_ends_the_log_at_the_clock(end, verdict):
    m = monitor("Does(a, Order) -> eventually[0, 3] Does(a, Sign)")
    assert m.step("x", 1, "Order") + m.advance(end) + m.close() == [("N", "x", 1, verdict)]


def test_would_violate_sees_an_earlier_step_s_prohibition():
    m = monitor("Does(a, Order) -> not later[0, 5] Does(a, Order)")
    m.step("x", 1, "Order")
    assert [m.would_violate("x", time, "Order") for time in (7, 6)] == [[], ["N"]]
    assert m.would_violate("x", 2, "Sign") == m.would_violate("y", 2, "Order") == []


def test_periods_pass_without_steps():
    m = monitor("Does(a, Review)", "every 24h from Does(a, Order) until Does(a, Sign)")
    day = [datetime(2024, 3, 1, 9) + timedelta(days=k) for k in range(3)]
    assert m.step("x", day[0], {"Order", "Review"}) == [("N", "x", day[0], "satisfied")]
    assert m.advance(day[2] - timedelta(seconds=1)) == []
    assert m.advance(day[2]) == [("N", "x", day[1], "violated")]
    assert m.step("x", day[2], "Sign") == [("N", "x", day[2], "excused")]


def test_a_quantifier_settles_without_a_roster_where_no_newcomer_can_matter():
    m = monitor("Does(a, Order) -> later[0, 2] exists b: Chief (Does(b, Sign))")
    assert m.step("x", 1, "Order", "Assistant") == []
    assert m.step("y", 2, "Sign", "Chief") == [("N", "x", 1, "satisfied")]
    assert m.step("x", 3, "Order", "Assistant") + m.advance(6) == [("N", "x", 3, "violated")]


def test_a_roster_settles_what_a_newcomer_could_change():
    formula = "Does(a, Order) -> forall b: Chief (once Does(b, Sign))"
    for agents, at_once in [(None, []), ({"x": "Chief"}, [("N", "x", 1, "satisfied")])]:
        m = monitor(formula, agents=agents)
        assert m.step("x", 1, {"Order", "Sign"}, "Chief") + m.advance(2) == at_once
        assert at_once + m.close() == [("N", "x", 1, "satisfied")]


def test_per_follows_another_column():
    m = monitor("Does(a, Order) -> not earlier Does(a, Order)", 'per "patient"')
    m.step("stay1", 1, "Order", per={"patient": 7})
    assert m.would_violate("stay2", 2, "Order", per={"patient": 7}) == ["N"]
    assert m.step("stay2", 2, "Order", per={"patient": 7}) == [("N", 7, 2, "violated")]


@pytest.mark.parametrize("form", [str, datetime.fromisoformat, np.datetime64, pd.Timestamp])
def test_timestamps_in_any_form(form):
    m = monitor("t <= a.due")
    (settled,) = m.step("x", form("2024-03-01T09:00"), states={"due": form("2024-03-01T08:59")})
    assert settled == ("N", "x", datetime(2024, 3, 1, 9), "violated")


def test_the_log_block_s_zone_carries_a_window_across_a_change_of_clocks():
    zone = 'log { timezone = "Europe/Amsterdam" }'
    m = normdsl.Monitor(compiled("Does(a, Order) -> later[0, 1h] Does(a, Sign)", before=zone))
    m.step("x", "2024-03-31 01:30", "Order")
    assert [each.verdict for each in m.step("x", "2024-03-31 03:30", "Sign")] == ["satisfied"]


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, "NA", ""])
def test_missing_values_leave_a_verdict_undecided(missing):
    m = monitor("a.urgent -> a.dose < 5")
    assert m.step("x", 1, states={"urgent": "yes", "Dose (mg)": missing})[0].verdict == "undecided"
    assert m.step("x", 2, states={"urgent": np.True_, "dose": np.float32(7)})[0].verdict == "violated"


def test_a_near_miss_of_an_action_is_warned_of():
    with pytest.warns(UserWarning, match="did you mean `Order`") as caught:
        assert monitor("not Does(a, Order)").step("x", 1, {"Ordr", "Lunch"})[0].verdict == "satisfied"
    assert [Path(warning.filename).name for warning in caught] == ["test_monitor.py"]


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (("y", 4), {}, "the time 4 is before 5"),
        (("x", 5), {}, "already has a step at 5"),
        (("x", 6.5), {}, "is not a time"),
        (("x", pd.NaT), {}, "is not a time"),
        (("x", "2024-03-01"), {}, "each earlier one was a whole number"),
        ((" ", 9), {}, "cannot name an agent"),
        (([], 9), {}, "cannot name an agent"),
        (("x", 9, {"Sign": False}), {}, "a set of names"),
        (("x", 9, [3]), {}, "is a text"),
        (("x", 9, [["Sign"]]), {}, "is a text"),
        (("x", 9), {"states": {"doze": 1}}, "did you mean `dose`"),
        (("x", 9), {"states": {"dose": "high"}}, "is a finite number"),
        (("x", 9), {"states": {"dose": 2**53 + 1}}, "declare it as `text`"),
        (("x", 9), {"states": {"urgent": 2}}, "is true or false"),
    ],
)
def test_misuse_is_refused_and_changes_nothing(step, options, message):
    m = monitor("Does(a, Order) -> next[0, 1] Does(a, Sign)")
    m.step("x", 5, "Order")
    with pytest.raises(normdsl.InputError, match=message):
        m.step(*step, **options)
    assert m.step("x", 6, "Sign") == [("N", "x", 5, "satisfied")]


def test_other_misuse():
    closed, by_day = monitor("true"), monitor("later[0, 1 days] true")
    periodic = monitor("true", "every 1 from first until false")
    periodic.step("x", 1)
    closed.close()
    by_day.advance("2024-03-02T00:30+01:00")
    for call, message in [
        (lambda: closed.advance(1), "is closed"),
        (lambda: periodic.advance(10**12), "more than 1,000,000 periods"),
        (lambda: by_day.advance("2024-03-01T23:45+00:00"), "in one zone"),
        (lambda: normdsl.Monitor("std.vertigo"), "normdsl.load"),
        (lambda: normdsl.Monitor(normdsl.parse("import std.vertigo")), "no norms"),
        (lambda: monitor("once[0, 1h] true").step("x", 1), "needs timestamps"),
        (lambda: monitor("true", 'per "ward"').step("x", 1), "histories of `ward`"),
        (lambda: monitor("true", agents={"x": "Chief"}).step("y", 1), "not among"),
        (lambda: monitor("true", agents={"x": "Chief"}).step("x", 1, role="Assistant"), "has the role"),
    ]:
        with pytest.raises(normdsl.InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("formula", "clauses"),
    [
        ("count (Does(a, Order)) < max(a.dose) + mean(a.dose) and (a.dose > 0 since Does(a, Sign))", ""),
        (
            "always[0, 9] (Does(a, Order) -> a.dose > 0 until[2, 5] Does(a, Review)) and once next Does(a, Sign)",
            "",
        ),
        ("let v = a.dose (previous earlier[0, 5] (a.dose = v) or later[0, 5] (a.dose > v))", ""),
        ("exists b: Chief (b != a and later[0, 3] Does(b, Review))", ""),
        ("once[0, 4] exists b: Chief (Does(b, Sign))", ""),
        ("Does(a, Sign)", "every 3 from first until false"),
    ],
)
def test_memory_stays_flat(formula, clauses):
    m = monitor(formula, clauses)
    m.step("idle", 0, role="Chief")

    def blocks_after(times):
        for time in times:
            m.step("x", time, {("Order", "Sign")[time % 2]}, "Chief", states={"dose": time % 7 + 1})
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(range(1, 400))
    assert blocks_after(range(400, 1900)) - before < 700


def test_the_sepsis_log_gives_the_expected_counts(test_data):
    examples = Path(__file__).parents[2] / "examples"
    norms = normdsl.load(examples / "sepsis.norm")
    log = pd.read_csv(test_data / "logs/sepsis.csv", sep=";", keep_default_na=False, dtype=str)
    log["time"] = pd.to_datetime(log["Complete Timestamp"])
    m, counts = normdsl.Monitor(norms), Counter()
    columns = [state.column for state in norms.vocabulary.states.values()]
    for row in log.sort_values("time", kind="stable").to_dict("records"):
        settled = m.step(row["Case ID"], row["time"], row["Activity"], states={c: row[c] for c in columns})
        counts.update((each.norm, each.verdict) for each in settled)
    counts.update((each.norm, each.verdict) for each in m.close())
    for expected in json.loads((examples / "sepsis.expected.json").read_text()):
        assert {v: counts[expected["name"], v] for v in normdsl.Verdict} == {
            v: expected[v] for v in normdsl.Verdict
        }


def test_an_unknown_until_does_not_hold_back_a_dutys_verdicts():
    norms = normdsl.parse("""
        action Does({Admit, Lab})
        state lactate: number
        norm n { forall c (Does(c, Lab)) every 10 from Does(c, Admit) until (c.lactate < 2) }""")
    monitor = normdsl.Monitor(norms)
    monitor.step("p", 0, {"Admit"})
    assert [settled.time for settled in monitor.advance(35)] == [0, 10, 20]
