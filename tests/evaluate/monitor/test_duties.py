import copy
import gc
import pickle
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normdsl
from normdsl.evaluate.monitor.verdicts import Occasion
from support.case import Rule
from support.outcomes import checked, counted, monitored
from support.strategies import crowd_cases, duty_cases, varied_cases, walking_cases

WORDS = """
action Does({Order, Sign, Review})
role Chief
role Assistant
state dose: number
state ward: text carried
holidays = {"2024-04-01"}
"""
SIGNED = "Does(a, Order) -> later[0, 3] Does(a, Sign)"
INSTANT = timedelta(microseconds=1)


def monitor(formula, clauses="", **options):
    return normdsl.Monitor(normdsl.parse(f"{WORDS} norm N {{ forall a ({formula}) {clauses} }}"), **options)


def due(m, agent=None):
    return [duty[3:] for duty in m.duties(agent)]


def test_duties_come_soonest_first_for_one_agent_or_for_all():
    norms = normdsl.parse(f"""{WORDS}
        norm reviewed {{ forall a (Does(a, Order) -> later Does(a, Review)) }}
        norm spaced {{ forall a (Does(a, Order) -> not later[0, 5] Does(a, Order)) }}
        norm signed {{ forall a ({SIGNED}) }}
    """)
    m = normdsl.Monitor(norms)
    assert m.duties() == []
    m.step(7, 1, "Order")
    m.step("y", 2, "Order")
    assert m.duties("7.0") == [
        ("signed", 7, 1, 4, "obligation", False),
        ("spaced", 7, 1, 6, "prohibition", False),
        ("reviewed", 7, 1, None, "obligation", False),
    ]
    assert [duty.deadline for duty in m.duties()] == [4, 5, 6, 7, None, None]
    assert copy.copy(m).duties() == pickle.loads(pickle.dumps(m)).duties() == m.duties()
    assert m.duties("nobody") == []
    m.close()
    assert m.duties() == []


def test_a_step_inside_a_nested_window_moves_the_deadline():
    m = monitor("Does(a, Order) -> later[0, 3] (Does(a, Review) and later[0, 2] Does(a, Sign))")
    m.step("x", 1, "Order")
    assert due(m) == [(4, "obligation", False)]
    m.step("x", 4, "Review")
    assert due(m) == [(6, "obligation", False)]


def test_the_repair_is_due_once_the_last_chance_is_spent():
    m = monitor(SIGNED, "otherwise later[0, 9] Does(a, Review)")
    m.step("x", 1, "Order")
    m.advance(4)
    assert due(m) == [(4, "obligation", False)]
    m.step("x", 4)
    assert due(m) == [(10, "obligation", True)]


@pytest.mark.parametrize(("dose", "listed"), [(0, 0), (5, 1), (None, 1)])
def test_only_a_true_exception_lifts_a_duty(dose, listed):
    m = monitor(SIGNED, "unless a.dose < 1")
    m.step("x", 1, "Order", states={"dose": dose})
    assert len(m.duties()) == listed


def test_an_occasion_is_no_duty_until_its_condition_is_true():
    m = monitor("Does(a, Order) and not later[0, 1] Does(a, Review) -> later[0, 3] Does(a, Sign)")
    m.step("x", 1, "Order")
    assert due(m) == []
    m.step("x", 2)
    assert due(m) == [(4, "obligation", False)]


@pytest.mark.parametrize(("formula", "kind"), [("eventually", "obligation"), ("always", "prohibition")])
def test_a_missing_value_leaves_a_duty_its_kind(formula, kind):
    m = monitor(f"Does(a, Order) -> {formula}[0, 3] a.dose < 2")
    m.step("x", 1, "Order")
    assert due(m) == [(4, kind, False)]


@pytest.mark.parametrize("stop", ["false", "last"])
def test_a_periodic_duty_is_listed_from_the_start_of_each_period_until_it_is_met(stop):
    m = monitor('a.ward = "ICU" -> Does(a, Review)', f"every 3 from Does(a, Order) until {stop}")
    m.step("x", 1, "Order", states={"ward": "ICU"})
    assert m.duties() == [("N", "x", 1, 3, "obligation", False)]
    m.step("x", 2, "Review")
    assert m.duties() == []
    m.advance(4)
    assert m.duties("x") == [("N", "x", 4, 6, "obligation", False)]


def test_endless_periods_do_not_keep_an_endless_duty_waiting():
    norms = normdsl.parse(f"""{WORDS}
        norm daily {{ forall a (Does(a, Review)) every 2 from first until false per "bed" }}
        norm seen {{ forall a (Does(a, Order) -> exists b: Chief (later Does(b, Sign))) }}
    """)
    m = normdsl.Monitor(norms)
    m.step("x", 1, "Order", "Chief", per={"bed": 9})
    assert m.duties("x") == [("seen", "x", 1, None, "obligation", False)]
    assert m.duties(9) == [("daily", 9, 1, 2, "obligation", False)]


@pytest.mark.parametrize(
    ("window", "midnight"),
    [("0 days", (3, 29)), ("4 days", (4, 2)), ("1 workdays", (4, 2)), ("2 workdays", (4, 3))],
)
def test_a_window_in_days_ends_at_a_local_midnight(window, midnight):
    zone = ZoneInfo("Europe/Amsterdam")  # The clocks go forward on 31 March, and 1 April is a holiday.
    m = monitor(f"Does(a, Order) -> later[0, {window}] Does(a, Sign)", timezone=zone)
    m.step("x", "2024-03-28T09:00Z", "Order")
    assert due(m) == [(datetime(2024, *midnight, tzinfo=zone) - INSTANT, "obligation", False)]


def test_a_duty_that_others_keep_belongs_to_the_agent_who_is_judged():
    m = monitor("Does(a, Order) -> exists b: Chief (later[0, 2] Does(b, Sign))")
    m.step("y", 1, role="Chief")
    m.step("x", 1, "Order", "Assistant")
    assert (due(m, "x"), due(m, "y")) == ([(3, "obligation", False)], [])


def test_settled_occasions_are_not_kept():
    def kept():
        gc.collect()
        return sum(type(one) is Occasion for one in gc.get_objects())

    m, before = monitor(SIGNED), kept()
    for time in range(200):
        m.step("x", time, "Order")
    assert kept() - before == 4


ANY_CASE = varied_cases() | crowd_cases() | duty_cases() | walking_cases()


@settings(max_examples=60)
@given(ANY_CASE)
def test_asking_changes_no_verdict_and_one_agent_s_duties_are_among_all(case):
    def ask(monitor, row):
        owner = case.owner(row)
        assert monitor.duties(owner) == [duty for duty in monitor.duties() if duty.agent == owner]

    assert monitored(case, ask) == checked(case)


class Truths:
    """When one formula settles at each occasion, by a monitor of its own that is only ever given steps and times."""

    def __init__(self, case, rule, rows, now):
        self.monitor = normdsl.Monitor(replace(case, rule=rule).norms(), start=case.start)
        settled = [one for row in rows for one in self.monitor.step(**row.as_step())]
        self.now = {key[:2]: key[2] for key in counted(settled + self.monitor.advance(now))}

    def by(self, time, occasion):
        return {key[:2]: key[2] for key in counted(copy.copy(self.monitor).advance(time))}.get(occasion)


@settings(max_examples=120)
@given(ANY_CASE, st.data())
def test_duties_are_the_occasions_that_wait_and_settle_just_after_their_deadlines(case, data):
    rule = case.rule
    if rule.every:
        spell = rule.every[0], ("Does", "a", "A"), ("false",)
        rule = replace(rule, condition=("true",), every=spell, unless=None, otherwise=None)
    untied = list({(case.owner(row), row.time): row for row in case.rows}.values())
    rows = untied[: data.draw(st.integers(1, len(untied)))]
    instant, long = (1, 500) if isinstance(rows[0].time, int) else (INSTANT, timedelta(days=60))
    now = rows[-1].time + instant
    whole = Truths(case, rule, rows, now)
    bare = Rule(("true",), ("true",), every=rule.every, unit=rule.unit, per_team=rule.per_team)
    condition, requirement, unless, otherwise = (
        Truths(case, replace(bare, requirement=part or ("false",)), rows, now)
        for part in (rule.condition, rule.requirement, rule.unless, rule.otherwise)
    )
    duties = {(duty.agent, duty.time): duty for duty in whole.monitor.duties()}
    for occasion, duty in duties.items():
        assert duty.repair == (requirement.now.get(occasion) == "violated")
        part = otherwise if duty.repair else requirement
        assert occasion not in part.now and occasion not in whole.now
        assert part.by(now + long if duty.deadline is None else duty.deadline, occasion) is None
        if duty.deadline is not None:
            truth = part.by(duty.deadline + instant, occasion)
            assert truth in ("undecided", "violated" if duty.kind == "obligation" else "satisfied")
    if rule.every:
        last = {(one.agent, one.time) for one in copy.copy(whole.monitor).close()}
        assert duties.keys() == last
    else:
        applies = {occasion for occasion, truth in condition.now.items() if truth == "satisfied"}
        applies -= {occasion for occasion, truth in unless.now.items() if truth == "satisfied"}
        awaited = {
            one: otherwise if requirement.now.get(one) == "violated" else requirement for one in applies
        }
        assert duties.keys() == {one for one in applies - whole.now.keys() if one not in awaited[one].now}


@pytest.mark.parametrize("day", [(3, 30), (10, 26)])
def test_a_deadline_in_days_follows_the_zone_of_the_times_when_the_clocks_change(day):
    noon = datetime(2024, *day, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    m = monitor("Does(a, Order) -> later[0, 2 days] Does(a, Sign)")
    m.step("p", noon, "Order")
    [duty] = m.duties()
    assert duty.deadline == noon + timedelta(days=2, hours=12) - INSTANT
    assert m.would_violate("p", duty.deadline, "Sign") == []
    assert m.would_violate("p", duty.deadline + INSTANT, "Sign") != []


def test_a_deadline_past_the_last_date_is_none():
    m = monitor("Does(a, Order) -> later[0, 4000000 days] Does(a, Sign)")
    m.step("p", "2024-03-29", "Order")
    assert due(m) == [(None, "obligation", False)]
