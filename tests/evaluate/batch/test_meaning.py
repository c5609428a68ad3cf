"""Worked cases for each rule of the language. Random ones are in test_evaluators.py."""

import numpy as np
import pytest

import normdsl
from normdsl.audit import parts as audit
from normdsl.evaluate.batch import numbers, readings
from support.checking import checked, frame, verdicts

S, V, R, E, U = "satisfied", "violated", "repaired", "excused", "undecided"


def test_the_verdict_is_the_first_row_that_fits():
    rows = """agent,t,action,x,ok
        p,1,B,0,no
        p,2,A,1,yes
        p,3,A,0,yes
        p,4,A,-1,no
        p,5,A,0,no
        p,6,A,,no"""
    assert verdicts("Does(a, A) -> a.x > 0", rows, "unless a.ok otherwise a.x < 0") == [S, E, R, V, U]


def test_a_window_includes_both_ends_and_strict_forms_leave_this_step_out():
    rows = "agent,t,action\np,1,A\np,3,B\np,4,B\np,5,B\np,5,A"
    assert verdicts("Does(a, B) -> once[2, 3] Does(a, A)", rows) == [S, S, V]
    assert verdicts("Does(a, B) -> once[0, 2] Does(a, A)", rows) == [S, V, S]
    assert verdicts("Does(a, B) -> earlier[0, 2] Does(a, A)", rows) == [S, V, V]


def test_a_deadline_is_undecided_until_the_log_reaches_it():
    rule, rows = "Does(a, A) -> eventually[0, 3] Does(a, B)", "agent,t,action\np,1,A\nq,2,A\nr,4,C"
    assert verdicts(rule, rows) == [V, U]
    assert verdicts(rule, rows, as_of="5") == [V, V]
    assert verdicts("Does(a, A) -> eventually Does(a, B)", rows) == [V, V]
    assert verdicts("Does(a, A) -> eventually Does(a, B)", rows, open=True) == [U, U]


def test_numbers_compare_within_a_tolerance_and_times_exactly():
    assert verdicts("a.x - 0.9 >= 0.3", "agent,t,x\np,1,1.2") == [S]
    assert verdicts("t = 1700000000000", "agent,t,x\np,1700000000001,0") == [V]
    assert verdicts("1 / a.x > 0", "agent,t,x\np,1,0") == [U]


def test_a_huge_value_does_not_spoil_later_sums():
    rows = "agent,t,x\np,1,1e30\n" + "".join(f"p,{t},0.1\n" for t in range(2, 200))
    assert verdicts("t > 100 -> sum[0, 69] (a.x) = 7", rows) == [S] * 99


@pytest.mark.parametrize("operation", [np.add, np.minimum, np.maximum])
def test_wide_ranges_reduce_as_plain_slices_do(operation):
    generator = np.random.default_rng(1)
    values = generator.normal(size=5000)
    first = np.sort(generator.integers(0, 2500, 300))
    stop = np.maximum.accumulate(first + generator.integers(1, 10, 300) + np.arange(300) ** 2 // 40)
    expected = [operation.reduce(values[low:high]) for low, high in zip(first, stop, strict=True)]
    np.testing.assert_allclose(numbers.reduce_ranges(operation, values, first, stop), expected, atol=1e-9)


def test_large_primes():
    assert verdicts("prime(t)", "agent,t,x\np,3215031751,0\np,999999999989,0") == [V, S]


def test_a_carried_state_holds_within_its_history_only():
    rows = "agent,t,age\np,1,90\np,2,\nq,1,"
    assert verdicts("a.age > 80", rows, declarations="state age: number carried") == [S, S, U]


def test_like_matches_a_whole_text_in_any_case():
    rows = "agent,t,unit\np,1,CefAZOLin 1g\np,2,Amoxicillin\np,3,[x] Ceftin\np,4,"
    assert verdicts('a.unit like {"cef*", "*cill?n"}', rows) == [S, S, V, U]
    assert verdicts('a.unit like "[x]*"', rows) == [V, V, S, U]


def test_a_time_state_and_a_quoted_date():
    rows = "agent,time,due\np,2024-03-01 10:00+01:00,2024-03-01 09:00Z\np,2024-03-02 00:30+01:00,2024-03-01 09:00Z"
    assert verdicts("t <= a.due", rows, declarations="state due: time") == [S, V]
    assert verdicts('t < "2024-03-02"', rows) == [S, V]


def test_calendar_days_and_working_days():
    rows = """agent,time,action
        p,2024-12-20 23:00,A
        p,2024-12-22 01:00,B
        q,2024-12-24 09:00,A
        q,2024-12-27 17:00,B
        z,2025-01-30 09:00,C"""
    within = "Does(a, A) -> eventually[0, {}] Does(a, B)".format
    assert verdicts(within("2d"), rows) == [S, V]
    assert verdicts(within("1 days"), rows) == [V, V]
    assert verdicts(within("2 workdays"), rows) == [S, V]
    assert verdicts(within("2 workdays"), rows, declarations='holidays = {"2024-12-25"}') == [S, S]
    assert verdicts("Does(a, A) -> weekday(t) = 5 and hour(t) = 23", rows) == [S, V]


def test_a_periodic_duty_has_a_verdict_for_periods_without_a_row():
    rows = """agent,time,action
        p,2024-01-01 08:00,A
        p,2024-01-01 09:00,B
        p,2024-01-03 08:00,B
        p,2024-01-04 12:00,C
        q,2024-01-03 09:00,A"""
    result = checked("Does(a, B)", rows, "every 24h from Does(a, A) until Does(a, C)")
    assert result.verdicts["verdict"].to_list() == [S, V, S, E, V, U]
    assert str(result.verdicts["time"][1]) == "2024-01-02 08:00:00"


@pytest.mark.parametrize(
    "signed",
    ["exists b: Chief (eventually[0, 1] Does(b, B))", "eventually[0, 1] exists b: Chief (Does(b, B))"],
)
def test_an_order_that_a_chief_signs_a_step_later_is_satisfied(signed):
    rows = "agent,role,t,action\np,Assistant,1,A\nk,Chief,2,B\np,Assistant,5,A\nq,Assistant,6,B\nk,Chief,9,C"
    assert verdicts(f"Does(a, A) -> {signed}", rows) == [S, V]


def test_a_reporting_period_keeps_the_whole_log_in_view_and_an_extract_does_not():
    rule, rows = "Does(a, B) -> once[0, 5] Does(a, A)", "agent,t,action\np,8,A\np,11,B\np,20,B\np,30,B"
    assert verdicts(rule, rows, since=10, before=30) == [S, V]
    cut = rows.replace("p,8,A\n", "")
    assert verdicts(rule, cut) == [V, V, V]
    assert verdicts(rule, cut, start=10) == [U, V, V]


def test_a_norm_may_group_by_its_own_column():
    rows = "agent,patient,t,action\ns1,p,1,A\ns1,p,2,B\ns2,p,5,A\ns3,q,40,A"
    rule = "Does(a, B) -> not later[0, 30] Does(a, A)"
    assert (verdicts(rule, rows), verdicts(rule, rows, 'per "patient"')) == ([S], [V])


def test_verdicts_that_rest_on_the_order_of_tied_rows_are_counted():
    rows = "agent,time,action\np,2024-01-01,A\np,2024-01-01,B\nq,2024-01-01,A\nq,2024-01-02,B"
    result = checked("Does(a, B) -> once Does(a, A)", rows)
    assert result.summary["tie_dependent"].to_list() == [1]
    assert any("--step time" in note.help for note in result.notes if note.code == "tied-rows")


def test_a_log_gives_the_same_in_parts(monkeypatch):
    generator = np.random.default_rng(0)
    rows = "agent,t,action,x\n" + "".join(
        f"p{generator.integers(30)},{t},{'ABC'[generator.integers(3)]},{generator.integers(4)}\n"
        for t in range(900)
    )
    rule = "Does(a, A) -> let v = a.x (later[0, 90] (a.x = v))"
    whole = checked(rule, rows)
    expected = whole.verdicts, whole.by("agent"), whole.over_time()
    monkeypatch.setattr(audit, "STEPS_AT_ONCE", 100)
    monkeypatch.setattr(readings, "PAIRS_AT_ONCE", 20)
    parts = checked(rule, rows)
    assert parts.summary.equals(whole.summary)
    assert all(
        a.equals(b)
        for a, b in zip((parts.verdicts, parts.by("agent"), parts.over_time()), expected, strict=True)
    )


@pytest.mark.parametrize(
    ("pattern", "kept", "broken"),
    [
        ("response(A, B)", "ACB", "BAC"),
        ("response_within(A, B, 1)", "AB", "ACB"),
        ("response_between(A, B, 2, 3)", "ACB", "ABCC"),
        ("response_next(A, B)", "AB", "ACB"),
        ("response_before(A, B, C)", "ABC", "ACB"),
        ("response_each_time(A, B)", "ABAB", "AAB"),
        ("response_one_to_one(A, B)", "AABB", "AAB"),
        ("response_one_to_one_within(A, B, 2)", "AABB", "AABCB"),
        ("repeated_within(A, 1)", "AA", "ACA"),
        ("precedence(A, B)", "ACB", "BA"),
        ("precedence_within(A, B, 1)", "AB", "ACB"),
        ("precedence_directly(A, B)", "AB", "ACB"),
        ("precedence_each_time(A, B)", "ABAB", "ABB"),
        ("accompanied(A, B)", "BA", "AC"),
        ("accompanied_within(A, B, 1)", "BA", "BCAC"),
        ("never(A)", "BC", "BA"),
        ("never_after(A, B)", "BA", "ACB"),
        ("never_within(A, B, 1)", "ACB", "AB"),
        ("never_between(A, C, B)", "ACB", "ABC"),
        ("never_both(A, B)", "AC", "BCA"),
        ("spaced_by(A, 1)", "ACA", "AA"),
        ("at_most_per(A, 2, 2)", "AACA", "AAA"),
        ("starts_with(A)", "AB", "BA"),
        ("ends_with(A)", "BA", "AB"),
        ("at_least(A, 2)", "ABA", "AB"),
        ("at_most(A, 1)", "AB", "AA"),
        ("exactly(A, 1)", "AB", "B"),
        ("four_eyes(A, B, t mod 2)", "AB", "ACB"),
    ],
)
def test_each_pattern_tells_two_histories_apart(pattern, kept, broken):
    formula = pattern.translate({ord(name): f"Does(a, {name})" for name in "ABC"})
    norms = normdsl.parse(
        f"import std.patterns\naction Does({{A, B, C}})\nnorm n {{ forall a, t ({formula}) }}"
    )

    def violations(actions):
        rows = "agent,t,action\n" + "".join(f"p,{t},{action}\n" for t, action in enumerate(actions))
        return normdsl.check(norms, normdsl.read_log(frame(rows))).summary["violated"][0]

    assert (violations(kept), violations(broken) > 0) == (0, True)


def test_ties_and_missing_values_are_counted_alike_among_many_plain_histories():
    rule = "Does(a, B) -> once Does(a, A) and (a.ok or later[0, 1h] Does(a, C))"
    rows = "agent,time,action,ok\np,2024-01-01,A,\np,2024-01-01,B,\nq,2024-01-09,A,no\nq,2024-01-09,B,no\n"
    plain = "".join(f"r{number},2024-01-02,A,yes\n" for number in range(9))
    for log in (rows, rows + plain):
        counts = checked(rule, log).compliance["n"].counts
        assert (counts.undecided, counts.doubtful["missing-values"], counts.doubtful["tied-rows"]) == (
            2,
            1,
            2,
        )


def test_a_due_date_needs_no_zone_beside_times_with_offsets():
    rows = "agent,time,due\np,2024-03-01 23:30-05:00,2024-03-01\nq,2024-03-02 00:30+09:00,2024-03-01"
    assert verdicts("t <= a.due", rows, declarations="state due: time") == [S, V]
