"""Deadlines that any of several actions can meet."""

import numpy as np
import polars as pl
import pytest

import normdsl
from support.learning import cases, fines, formulas, notes, titles


def test_a_fine_is_sent_or_paid():
    log = cases(fines).with_columns(pl.col("time").dt.date())
    result = normdsl.learn(log)
    assert titles(result) == {"Fine comes first", "Send or Pay follows Fine within 60d"}
    assert normdsl.check(result.norms, normdsl.read_log(log)).summary["violated"].to_list() == [0, 0]


@pytest.mark.parametrize("ending", [[], [("Archive", 200)]], ids=["nothing else", "archived"])
def test_a_choice_is_found_where_some_cases_make_none(ending):
    log = cases(lambda draw: ([("Fine", 0)] if draw.random() < 0.12 else fines(draw)) + ending)
    assert [title for title in titles(normdsl.learn(log)) if title.endswith("follows Fine within 60d")] == [
        "Send or Pay follows Fine within 60d"
    ]


def test_a_choice_is_found_where_a_case_has_no_other_events_to_set_it_against():
    def course(draw):
        return [("Fine", 0), ("Pay" if draw.random() < 0.3 else "Send", 1 + int(draw.lognormal(1.5, 1.8)))]

    assert "Send or Pay follows Fine" in titles(normdsl.learn(cases(course, 1000)))


def test_three_even_branches_make_one_norm():
    def claim(draw):
        ending = draw.choice(["Accept", "Refuse", "Withdraw"])
        return [("Open", 0), ("Review", 20), (str(ending), 20 + draw.uniform(0, 7)), ("File", 60)]

    (title,) = (title for title in titles(normdsl.learn(cases(claim, timed=True))) if " or " in title)
    choice, _, rest = title.partition(" follows ")
    assert (set(choice.split(" or ")), rest) == ({"Accept", "Refuse", "Withdraw"}, "Review within 7d")


def test_an_action_that_only_delays_another_is_no_alternative():
    def ticket(draw):
        if draw.random() < 0.25:
            return [
                ("Open", 0),
                ("Wait", draw.uniform(0, 2)),
                ("Solve", draw.uniform(2, 10)),
                *notes(draw, 30),
            ]
        return [("Open", 0), ("Solve", draw.uniform(0, 2)), *notes(draw, 30)]

    assert "Solve follows Open within 10d" in titles(normdsl.learn(cases(ticket, timed=True)))


def orders(answer):
    """`answer(draw, chief)` says, for each order, whether a scan and whether a call follow within 3 steps."""
    draw, shape = np.random.default_rng(0), (30, 400)
    done = {name: draw.random(shape) < 0.05 for name in ("Order", "Scan", "Call", "Note")}
    who, when = np.nonzero(done["Order"][:, :-3])
    for name, follows in zip(("Scan", "Call"), answer(draw.random((2, len(who))), who % 2 == 0), strict=True):
        done[name][who[follows], when[follows] + draw.integers(1, 4, follows.sum())] = True
    agent, time = np.indices(shape)
    columns = {"agent": agent, "t": time, "role": np.where(agent % 2, "Intern", "Chief"), **done}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def within_3(target, role=""):
    return f"forall a (Does(a, Order){role and f' and Role(a, {role})'} -> later[0, 3] Does(a, {target}))"


ANSWERS = {
    "either": (lambda u, chief: (u[0] < 0.5, u[0] > 0.6), {within_3("Scan or Call")}),
    "either, for chiefs": (
        lambda u, chief: (chief & (u[0] < 0.55), chief & (u[0] > 0.65)),
        {within_3("Scan or Call", "Chief")},
    ),
    "both": (lambda u, chief: u < 0.7, {within_3("Scan"), within_3("Call")}),
    "one for each role": (
        lambda u, chief: (chief & (u[0] < 0.85), ~chief & (u[0] < 0.85)),
        {within_3("Scan", "Chief"), within_3("Call", "Intern")},
    ),
}


@pytest.mark.parametrize(("answer", "norms"), ANSWERS.values(), ids=ANSWERS)
def test_only_actions_that_stand_in_for_each_other_are_alternatives(answer, norms):
    assert formulas(normdsl.learn(orders(answer))) == norms


@pytest.mark.parametrize(("least", "found"), [(0.55, True), (0.6, False)])
def test_an_alternative_is_not_added_until_a_rule_just_passes(least, found):
    log = cases(
        lambda draw: ([("Fine", 0)] if draw.random() < 0.37 else fines(draw)[:2]) + notes(draw, 200), 1500
    )
    result = normdsl.learn(log, min_compliance=least)
    assert any(title.startswith("Send or Pay") for title in titles(result)) is found
