"""The range of a rate against every order of its tied rows, each judged as the true one."""

from itertools import permutations, product

import pytest

from support.checking import checked, summary

A, B, C = (f"Does(a, {action})" for action in "ABC")
# Enough agents without ties that those with some are judged apart from the rest of the log.
UNTIED = [f"z{n},2024-03-01 12:00,,0,{n}" for n in range(400)]


def log(runs):
    """An agent for each run of tied rows. `x` is 1 at an A, 2 at a B and missing otherwise."""
    values = {"A": 1, "B": 2}
    rows = [
        f"{run},2024-01-01 {time},{action},{values.get(action, '')},{number}"
        for run in runs
        for number, (time, action) in enumerate([("08:00", ""), *(("09:00", one) for one in run)])
    ]
    return "\n".join(["agent,time,action,x,row", *UNTIED[:200], *rows, *UNTIED[200:]])


def ranges(rule, rows, clauses, **options):
    table = checked(rule, rows, clauses, 'state y: number from "x" carried', **options).by("agent")
    return {run: ends for run, *ends in table["group", "rate_min", "rate_max"].rows() if run[0] != "z"}


@pytest.mark.parametrize(
    ("rule", "clauses", "options"),
    [
        (f"{A} -> next ({B} and next {C})", "", {}),
        (f"{A} -> earlier {B} and later {C}", "", {}),
        (f"{A} -> earlier (a.x = 2) and later (not known(a.x))", "", {"read": {"incomplete": "skip"}}),
        (f"{A} -> previous {B} and not last", "", {}),
        (f"{A} -> previous {B} and later not {A}", "", {}),
        (f"{A} -> ({A} until {B}) and ({A} since[0, 0] (not {A} and not {B}))", "", {}),
        (f"{C} -> a.y = 1", "", {}),
        (f"{C} -> prior(a.x) = 1", "", {}),
        (f"{A} -> next (a.x = 2)", "", {}),
        (f"{A} -> later {B}", f"otherwise earlier {B}", {}),
        (f"{A} -> later ({B} or {C})", "", {}),
        (f"{A} -> earlier {B}", "", {"start": "2024-01-01"}),
        (f"{A} -> earlier {B} and later {B}", "", {}),
        (f"{A} -> count[0, 1h] ({B}) = 1", "", {}),
        (f"{A} -> earlier {B} and not last", "", {}),
        (f"{B} -> last", "", {}),
        (f"{B} -> later (not {B})", "", {}),
        (f"not {B} -> later {B}", "", {}),
    ],
)
@pytest.mark.parametrize("actions", ["ABC", "ABB", "AAB"])
def test_three_tied_rows_span_the_rates_of_their_six_orders(actions, rule, clauses, options):
    rows = log(dict.fromkeys(map("".join, permutations(actions))))
    as_written = ranges(
        rule, rows, clauses, **{**options, "read": {"ties": "file", **options.get("read", {})}}
    )
    ends = [end for own in as_written.values() for end in own if end is not None]
    assert ranges(rule, rows, clauses, **options) == {run: [min(ends), max(ends)] for run in as_written}


@pytest.mark.parametrize("spare", [0, 7])
def test_a_long_run_is_tried_with_all_of_one_action_before_all_of_another(spare):
    """With seven spare actions between them, A and B lie in different bytes of a step's actions."""
    runs = ["".join(run) for run in product("AB", repeat=5) if len(set(run)) == 2]
    others = [f"A{n}" for n in range(spare)]
    rows = "\n".join([log(runs), *(f"z,2024-02-0{n + 1} 09:00,{one},,0" for n, one in enumerate(others))])
    table = checked(f"{A} -> later {B}", rows, declarations="".join(f"action {one}\n" for one in others)).by(
        "agent"
    )
    assert table["group", "rate_min", "rate_max"].rows() == [(run, 0, 1) for run in runs]


def test_a_tie_that_can_only_lose_an_occasion_changes_one_verdict():
    rows = log(["AB"])
    row = summary(f"{A} and later {B} -> false", rows)
    assert (row.violated, row.tie_dependent) == (1, 1)


def test_an_order_moves_only_its_own_occasions():
    rows = "agent,time,action\np,2024-01-01 09:00,A\np,2024-01-01 09:00,B\nq,2024-01-01 09:00,A\nq,2024-01-01 10:00,B"
    assert summary(f"{A} -> later {B}", rows).range == (0.5, 1)


def test_an_order_that_leaves_a_breach_undecided_may_make_it_no_breach():
    row = summary(f"{A} -> next (a.x = 2)", log(["CA"]))
    assert (row.violated, row.range) == (1, (0, 1))


def test_what_lies_before_an_extract_is_unknown_in_every_order():
    row = summary(f"{A} -> earlier {B}", log(["AA"]), start="2024-01-01")
    assert (row.undecided, row.tie_dependent) == (2, 0)


def test_a_tie_in_a_duty_belongs_to_the_period_that_it_changes():
    steps = ["01 09:00,A", "01 10:00,B", "02 10:00,B", "02 10:00,C"]
    rows = "agent,time,action\n" + "".join(f"p,2024-01-{step}\n" for step in steps)
    duty = f"every 24h from {A} until {C}"
    periods = [{"before": "2024-01-02"}, {"since": "2024-01-02"}]
    assert [summary(B, rows, duty, **period).tie_dependent for period in periods] == [0, 1]


@pytest.mark.parametrize("rule", ["later", "earlier", "once", "eventually"])
def test_three_tied_steps_with_several_actions_span_their_six_orders(rule):
    for steps in product(["1,0", "0,1", "1,1"], repeat=3):
        runs = list(permutations(steps))
        rows = [
            f"{agent},2024-01-01 09:00,{step},0,{row}"
            for agent, run in enumerate(runs)
            for row, step in enumerate(run)
        ]
        text, norm = "\n".join(["agent,time,A,B,C,row", *rows]), f"{A} -> {rule} {B}"
        rates = checked(norm, text, read={"ties": "file"}).by("agent")["rate"]
        found = checked(norm, text).by("agent")["rate_min", "rate_max"].rows()
        assert set(found) <= {(rates.min(), rates.max())}, steps
