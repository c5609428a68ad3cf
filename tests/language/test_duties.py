"""A periodic duty's condition reads carried states at each period's start."""

import pytest

import normdsl
from normdsl.semantics.english import english
from support.checking import frame

WORDS = "action Does({Admit, Cr, Move, Out})  state ward: text carried  state dose: number\n"
STAY = """
    case,time,activity,ward,dose
    A,2024-01-01 08:00,Admit,ICU,1
    A,2024-01-01 09:00,Cr,,
    A,2024-01-01 20:00,Move,Gen,
"""
OUT = "A,2024-01-05 08:00,Out,,"


def duty(condition, start="Does(c, Admit)"):
    rule = f"forall c ({condition} -> Does(c, Cr)) every 24h from ({start}) until Does(c, Out)"
    return normdsl.parse(f"{WORDS}norm N {{ {rule} }}")


@pytest.mark.parametrize(
    ("condition", "back", "expected"),
    [
        ('c.ward = "ICU"', "", {1: "satisfied"}),
        ('c.ward = "ICU"', "A,2024-01-04 08:00,Move,ICU,\n", {1: "satisfied", 4: "violated", 5: "excused"}),
        ('c.ward = "ICU"', "A,2024-01-04 08:01,Move,ICU,\n", {1: "satisfied", 5: "excused"}),
        (
            'Does(c, Admit) and c.dose = 1 and c.ward = "Gen"',
            "A,2024-01-02 09:00,Move,ICU,\n",
            {2: "violated"},
        ),
        ('latest(c.ward) = "Gen"', "", {}),
    ],
)
def test_a_duty_follows_the_ward(condition, back, expected):
    norms, rows = duty(condition), frame(STAY + back + OUT)
    verdicts = normdsl.check(norms, normdsl.read_log(rows)).verdicts
    assert {time.day: verdict for time, verdict in verdicts.select("time", "verdict").rows()} == expected
    monitor, settled = normdsl.Monitor(norms), []
    for case, time, activity, ward, dose in rows.rows():
        settled += monitor.step(case, time, activity, states={"ward": ward, "dose": dose})
    assert {each.time.day: each.verdict for each in settled + monitor.close()} == expected


def test_an_undecided_period_names_the_state_that_was_missing_at_its_start():
    rows = frame(STAY.replace("ICU", "") + OUT)
    steps = normdsl.check(duty('c.ward = "Gen"'), normdsl.read_log(rows)).explain("N", "A").steps
    judged = [(step.verdict, step.reason) for step in steps if step.verdict]
    assert judged[0] == ("undecided", "`c.ward` has not been recorded yet")
    assert judged[1][0] == "violated"


def test_the_english_says_when_each_part_is_read():
    norms = duty('c.dose = 1 and c.ward = "ICU" and (c.ward = "x" or Does(c, Move))')
    text = english(norms["N"], norms.vocabulary)
    assert "It counts only if, at its start, dose is 1." in text
    assert "A period counts only if, at its own start, the latest ward is “icu”." in text
    assert "with carried states as at its own start and all else as at the spell's, the latest ward" in text


@pytest.mark.parametrize(
    ("condition", "never"),
    [('c.ward = "Gen"', False), ('c.ward = "Gen" and c.ward = "ICU"', True), ("not Does(c, Admit)", True)],
)
def test_lint_knows_that_a_carried_state_may_change_after_the_opening(condition, never):
    findings = normdsl.lint(
        duty(condition, 'Does(c, Admit) and c.ward = "ICU"'), allow=["unused", "unproved"]
    ).findings
    assert [finding.code for finding in findings] == ["never-applies"] * never
