"""The monitor's options where they meet: a roster, `per`, a zone, copies and crowds."""

import copy
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest

import normdsl

WORDS = "action Does({Order, Sign})  role Chief  role Nurse  state due: time  state dose: number\n"


def monitor(*bodies, **options):
    norms = "".join(f"norm N{number} {{ {body} }}\n" for number, body in enumerate(bodies))
    return normdsl.Monitor(normdsl.parse(WORDS + norms), **options)


def test_one_step_joins_two_histories_with_its_role_and_time():
    rule = "forall a (Role(a, Chief) -> earlier Does(a, Order) or later Does(a, Sign))"
    both = monitor(rule, f'{rule} per "patient"')
    settled = [
        *both.step("dr", 1, "Order", "Nurse", per={"patient": "p"}),
        *both.step("dr", 2, (), "Chief", per={"patient": "q"}),
        *both.step("other", 3, (), "Chief", per={"patient": "p"}),
        *both.step("other", 4, "Sign", "Nurse", per={"patient": "r"}),
        *both.close(),
    ]
    assert sorted(settled) == [
        ("N0", "dr", 2, "satisfied"),
        ("N0", "other", 3, "satisfied"),
        ("N1", "p", 3, "satisfied"),
        ("N1", "q", 2, "violated"),
    ]


def test_a_roster_lists_agents_and_not_the_histories_of_another_column():
    crowd = monitor(
        'forall a (count b: Chief (true) = 1) per "patient"', agents={"dr": "Chief", "idle": "Chief"}
    )
    assert crowd.step("dr", 1, per={"patient": "p"}) + crowd.close() == [("N0", "p", 1, "satisfied")]


def test_a_copy_keeps_the_roster():
    twin = copy.copy(monitor("forall a (Role(a, Chief))", agents={"dr": "Chief"}))
    assert twin.step("dr", 1) == [("N0", "dr", 1, "satisfied")]


@pytest.mark.parametrize("form", [np.int64, np.int32, float])
def test_a_whole_time_in_any_form(form):
    clock = monitor("forall a, t (t = 7)")
    assert clock.step("p", form(7)) == [("N0", "p", 7, "satisfied")]


@pytest.mark.parametrize("order", [1, -1])
def test_times_with_and_without_an_offset_do_not_mix(order):
    first, second = ["", "+00:00"][::order]
    clock = monitor("forall a (true)")
    clock.step("p", f"2024-01-01 09:00{first}")
    with pytest.raises(normdsl.InputError, match="each earlier one was"):
        clock.step("p", f"2024-01-01 10:00{second}")


def test_a_time_state_is_of_the_kind_of_the_steps_time():
    with pytest.raises(normdsl.InputError, match="the state `due` is a timestamp with no offset"):
        monitor("forall a, t (t < a.due)").step(
            "p", "2024-01-01 09:00+02:00", states={"due": "2024-01-01 10:00"}
        )


@pytest.mark.parametrize(
    ("due", "verdict"),
    [("2024-01-01 09:30", "satisfied"), ("2024-01-01 08:30", "violated"), ("20240101T0830", "violated")],
)
def test_a_time_state_is_read_in_the_monitors_zone(due, verdict):
    clock = monitor("forall a, t (t <= a.due)", timezone="+10:00")
    assert [one.verdict for one in clock.step("p", "2024-01-01 09:00", states={"due": due})] == [verdict]


def test_a_periods_start_is_given_in_the_zone_of_its_opening():
    zone = timezone(timedelta(hours=10))
    duty = monitor("forall a (Does(a, Sign)) every 1h from first until false")
    duty.step("p", datetime(2024, 1, 1, 9, tzinfo=zone))
    [settled] = duty.advance(datetime(2024, 1, 1, 10, 30, tzinfo=zone))
    assert settled.time.isoformat() == "2024-01-01T09:00:00+10:00"


def test_a_date_keeps_its_day_across_a_change_of_clocks():
    days = monitor("forall a (previous[24h, 24h] true)", timezone="Europe/Amsterdam")
    settled = [one for day in (30, 31) for one in days.step("p", date(2024, 3, day))] + days.step(
        "p", date(2024, 4, 1)
    )
    assert [(one.time.date().day, one.time.year, one.verdict) for one in settled] == [
        (30, 2024, "violated"),
        (31, 2024, "satisfied"),
        (1, 2024, "satisfied"),
    ]


@pytest.mark.parametrize(("dose", "is_exact"), [(2**53 + 2, True), (2**53 + 1, False), (1e20, True)])
def test_a_large_number_is_refused_only_if_it_would_be_rounded(dose, is_exact):
    limit = monitor("forall a (a.dose > 0)")
    if is_exact:
        assert limit.step("p", 1, states={"dose": dose}) == [("N0", "p", 1, "satisfied")]
    else:
        with pytest.raises(normdsl.InputError, match="too long a whole number"):
            limit.step("p", 1, states={"dose": dose})


def test_a_missing_action_is_no_action():
    assert monitor("forall a (not Does(a, Order))").step("p", 1, None) == [("N0", "p", 1, "satisfied")]
