import polars as pl
import pytest

import normdsl
from support.checking import checked

ROWS = """agent,role,time,action,x,unit
    p,Chief,2024-03-01 10:00+01:00,A,1.5,ICU
    p,Chief,2024-03-01 12:14+01:00,B,,Ward
    p,Chief,2024-03-01 12:14+01:00,C,3,ICU"""


@pytest.mark.parametrize(
    ("formula", "verdict", "reason"),
    [
        (
            "Does(a, A) -> eventually[0, 1h] Does(a, B)",
            "violated",
            "no step within 1h after has `Does(a, B)`; the nearest is 2h 14min later, at 2024-03-01 12:14:00+01:00",
        ),
        (
            "Does(a, C) -> earlier Does(a, B)",
            "satisfied",
            "`Does(a, B)` holds at the same time, in an earlier row",
        ),
        ("Does(a, A) -> Does(a, {A, B, C})", "violated", "B and C are not done"),
        ("Does(a, A) -> a.x > 2 or Role(a, Assistant)", "violated", "`a.x` is 1.5; the role is Chief"),
        ("Does(a, A) -> previous true", "violated", "there is no previous step"),
        ("Does(a, A) -> next[0, 15min] true", "violated", "the next step is 2h 14min later"),
        ("Does(a, A) -> Does(a, A) until Does(a, C)", "violated", "`Does(a, A)` fails 2h 14min later"),
        (
            "Does(a, C) -> let u = a.unit (not earlier a.unit = u)",
            "violated",
            "`a.unit = u` holds 2h 14min earlier",
        ),
        ("Does(a, C) -> t - min(t) < 1h", "violated", "`t - min(t)` is 2h 14min"),
        ("Does(a, B) -> a.x + 1 > 2", "undecided", "`a.x` is missing"),
        ("Does(a, A) -> next a.x > 2", "undecided", "`a.x` is missing at 2024-03-01 12:14:00+01:00"),
        ("Does(a, A) -> 1 / (a.x - 1.5) > 2", "undecided", "has no finite value"),
        ("Does(a, C) -> later[0, 1h] Does(a, A)", "undecided", "the deadline has not come"),
        ("Does(a, C) -> exists b: Chief (later[0, 1h] Does(b, A))", "undecided", "does not have yet"),
    ],
)
def test_a_verdict_has_its_reason(formula, verdict, reason):
    [step] = [step for step in checked(formula, ROWS).explain("n", "p").steps if step.verdict]
    assert step.verdict == verdict
    assert reason in step.reason


def test_a_periodic_duty_shows_its_periods_among_the_steps():
    explanation = checked("Does(a, B)", ROWS, "every 1h from Does(a, A) until Does(a, C)").explain("n", "p")
    assert [(step.time[11:16], step.verdict) for step in explanation.steps] == [
        ("10:00", "violated"),
        ("10:00", None),
        ("11:00", "violated"),
        ("12:00", "satisfied"),
        ("12:14", None),
        ("12:14", None),
    ]


def test_a_sample_is_an_excerpt_around_the_first_violation():
    rows = "agent,t,x\nq,1,0\n" + "".join(f"p,{t},{int(t == 50)}\n" for t in range(100))
    [sample] = checked("a.x = 0", rows).samples(["n"])["n"]
    assert (sample.agent, sample.omitted, sample.steps[4].verdict) == ("p", (46, 43), "violated")


def test_a_let_is_explained_with_its_value_and_the_steps_beyond_its_window():
    rows = "agent,t,action,x\np,1,C,\np,20,A,3\np,21,B,4\np,40,A,5\np,43,B,9"
    formula = "Does(a, A) -> let v = a.x (once Does(a, C) and later[0, 2] a.x > v)"
    steps = checked(formula, rows).explain("n", "p").steps
    assert all(part in steps[1].reason for part in ("19 earlier, at 1", "1 later, at 21", "`v` is 3"))
    assert steps[3].reason == "no step within 2 after has `v < a.x`; the nearest is 3 later, at 43; `v` is 5"


def test_a_recalled_truth_about_all_agents_is_told_as_a_truth():
    norms = normdsl.parse(
        "role Chief\naction Signs\naction Asks\nnorm n { forall a (Asks(a) -> prior(exists b: Chief (Signs(b)))) }"
    )
    log = pl.DataFrame({"agent": ["c", "d"], "role": "Chief", "t": [1, 2], "action": "Asks"})
    (step,) = normdsl.explain(norms, log, "n", "d").steps
    assert step.reason.endswith("is false")
